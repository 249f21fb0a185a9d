//! One memory for a job: finds the pages that know a block, and lets only one page of a pass ask for it.
//!
//! The results stay in the pages and their records. The index holds only hashes, and is cached by the ids of the pages'
//! directories, so a pass reads the records that changed and the pages that have a block which is missing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::holder::{Holder, page_in};
use crate::graph::Mount;
use crate::host::git::Oid;
use crate::local::Context;
use crate::pass::Result;
use crate::pure::blocks::{Authors, Contents, Key, Known, Plan, Rank};
use crate::pure::compile::paging;
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::store::merge::Aside;
use crate::store::{self, NodeFiles, Snapshot, in_parallel};

/// Of the pages that have a block as their records say, so many with a usable result are read, best first.
const MAX_READ: usize = 3;
/// A page that would wait behind more pages than this, one after another, asks for their blocks itself.
const MAX_AHEAD: usize = 8;
/// A request takes its examples from so many of the pages that people have corrected, the nearest by name.
const MAX_CORRECTED: usize = 32;
/// No further one is read once the index lists so much of them, since each is cut and lined up.
const MAX_CORRECTED_BLOCKS: usize = 2000;

/// The memories of the jobs by block, for one round.
#[derive(Default)]
pub struct Memories {
    /// By the place of each job's contract. One is read only when a block is missing.
    indexes: HashMap<usize, Index>,
    /// The pages that are due and whose turns have not ended, each with the pages that wait for it.
    busy: HashMap<NodeDir, Vec<usize>>,
    /// The page that asks for some words, in a job and under a context.
    claims: HashMap<(usize, Digest, Key), NodeDir>,
    /// Each page that has had to wait, and for how many pages it still does.
    waiting: Vec<(Mount, usize)>,
    has_waited: HashSet<NodeDir>,
    /// Pages that buy a block themselves, since its claimant is too far back. That one finds it if they go first.
    overtaking: HashSet<NodeDir>,
    /// How many renders must end, one after another, before a page has all that it is lent.
    ahead: HashMap<NodeDir, usize>,
    resumed: VecDeque<Mount>,
    /// A page has begun to wait since the queue was last put in order.
    has_new_waiter: bool,
    /// On a side branch, the memories as its source has them.
    accepted: Option<Box<Self>>,
}

/// A page that lacks some blocks.
pub struct Seeker<'a> {
    pub mount: &'a Mount,
    /// The page whose results it has already, as after a rename.
    pub predecessor: Option<&'a NodeDir>,
    /// The `context` of its next record.
    pub context: Digest,
    pub authors: Authors,
}

#[derive(Default)]
pub struct Found {
    pub known: Vec<Known>,
    pub lacks_history: bool,
    /// No page has a result for one of the blocks.
    has_gap: bool,
}

struct Index {
    family: Mount,
    pages: Vec<Indexed>,
    /// The place in `pages` of each directory as it is now. Other places are out of date.
    places: HashMap<NodeDir, usize>,
    /// The number of a block or of its words, the place of a page that knows it, and the rank of that result.
    blocks: BTreeSet<(u64, usize, Rank)>,
    /// The pages whose turns have ended since they were indexed.
    ended: Vec<NodeDir>,
    /// The places of the pages that people have corrected, in the order of their names. Listed when first needed.
    corrected: Option<Vec<usize>>,
    unsaved: usize,
}

struct Indexed {
    dir: NodeDir,
    tree: Oid,
    listing: Option<Listing>,
    is_edited: Option<bool>,
    /// By the context that a model's results must have.
    read: HashMap<Digest, Arc<Holder>>,
    as_it_left: Option<Arc<Holder>>,
}

/// What is cached of one page's record.
#[derive(Serialize, Deserialize)]
struct Listing {
    key: String,
    /// `None` if pages are set aside, whose results only reading them can rank.
    record: Option<Recorded>,
    blocks: Vec<(u64, Rank)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Recorded {
    context: Digest,
    written: Digest,
}

impl Memories {
    /// What the job's other pages know of the blocks that a plan lacks, in the order of those pages.
    pub fn find(
        &mut self,
        context: &Context,
        seeker: &Seeker,
        plan: &Plan,
        store: &Snapshot,
    ) -> Result<Found> {
        let mut missing = plan.missing();
        let mut seen = HashSet::default();
        missing.retain(|missing| seen.insert(missing.key));
        let mut found = Found::default();
        if missing.is_empty() || seeker.mount.key().is_none() {
            return Ok(found);
        }
        let index = self.index(context, seeker.mount, store)?;
        let mut chosen = BTreeMap::new();
        let mut gaps = Vec::new();
        // The pages that have left, and whose text no other page has taken over yet.
        let mut forerunners = BTreeSet::new();
        for missing in &missing {
            let mut read = 0;
            let mut left = Vec::new();
            let keys = [missing.key, missing.words];
            for (place, is_edited) in index.holders(keys, seeker, store)? {
                if read >= MAX_READ && !is_edited {
                    continue;
                }
                let holder = index.read(context, place, seeker.context, store)?;
                let mut is_of_use = false;
                for (at, known) in holder.results_for(keys) {
                    if seeker.authors.include(known) && plan.can_use(missing, known) {
                        found.lacks_history |= holder.lacks_history && known.rank().is_persons;
                        chosen.insert((index.pages[place].dir.clone(), at), known.clone());
                        is_of_use = true;
                    }
                }
                read += usize::from(is_of_use);
                left.extend((is_of_use && holder.has_left).then_some(place));
            }
            if read == 0 {
                gaps.push(missing);
            } else if read == left.len() {
                forerunners.extend(left);
            }
        }
        found.has_gap = !gaps.is_empty();
        // No record lists what a person wrote along with the last edits of such a page's source.
        let mut given = BTreeMap::new();
        for place in forerunners.into_iter().filter(|_| !gaps.is_empty()) {
            let holder = index.read_as_it_left(context, place, store)?;
            found.lacks_history |= holder.lacks_history;
            for missing in &gaps {
                for (at, known) in holder.results_for([missing.key, missing.words]) {
                    if plan.can_use(missing, known) {
                        given.insert((index.pages[place].dir.clone(), at), known.clone());
                    }
                }
            }
        }
        found.known = chosen.into_values().chain(given.into_values()).collect();
        Ok(found)
    }

    /// A model's results in the other pages that have been accepted, for a page that is asked for after a rejection.
    /// There are none if they would leave nothing to ask for, since then it was they that were rejected.
    pub fn find_accepted(
        &mut self,
        context: &Context,
        seeker: &Seeker,
        plan: &Plan,
        store: &Snapshot,
    ) -> Result<Vec<Known>> {
        let Some(source) = store.source()? else {
            return Ok(Vec::new());
        };
        let seeker = Seeker {
            authors: Authors::All,
            ..*seeker
        };
        let accepted = self.accepted.get_or_insert_default();
        let Found {
            mut known, has_gap, ..
        } = accepted.find(context, &seeker, plan, &source)?;
        known.retain(|known| has_gap && !known.rank().is_persons);
        Ok(known)
    }

    /// Other pages of the job in which people wrote results, for a request to take its examples from.
    pub fn corrected_pages(
        &mut self,
        context: &Context,
        seeker: &Seeker,
        store: &Snapshot,
    ) -> Result<Vec<Arc<Holder>>> {
        if seeker.mount.key().is_none() {
            return Ok(Vec::new());
        }
        let index = self.index(context, seeker.mount, store)?;
        if index.corrected.is_none() {
            index.corrected = Some(index.list_corrected(store)?);
        }
        let all = index.corrected.as_deref().unwrap_or_default();
        let own = &seeker.mount.dir;
        let middle = all.partition_point(|place| index.pages[*place].dir < *own);
        let mut nearest = Vec::from_iter(0..all.len());
        nearest.sort_by_key(|at| at.abs_diff(middle));
        let mut near = Vec::new();
        let mut blocks = 0;
        for place in nearest.into_iter().map(|at| all[at]) {
            let page = &index.pages[place];
            if near.len() == MAX_CORRECTED || blocks >= MAX_CORRECTED_BLOCKS {
                break;
            } else if page.dir != *own {
                blocks += page.listing.as_ref().map_or(0, |it| it.blocks.len());
                near.push(place);
            }
        }
        let read = |place| index.read(context, place, seeker.context, store);
        near.into_iter().map(read).collect()
    }

    fn index(&mut self, context: &Context, mount: &Mount, store: &Snapshot) -> Result<&mut Index> {
        use std::collections::hash_map::Entry;
        let index = match self.indexes.entry(mount.index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => room.insert(Index::load(context, mount, store)?),
        };
        index.refresh(store)?;
        Ok(index)
    }

    /// Notes that a page is due, so that what its render leaves is found afterwards.
    pub fn begin(&mut self, dir: &NodeDir) {
        self.busy.entry(dir.clone()).or_default();
    }

    /// The page that is about to ask for these words, unless that is now this one. A page waits only once, and only for
    /// pages that came before it, so none waits for itself.
    pub fn claim(&mut self, seeker: &Seeker, words: Key) -> Option<NodeDir> {
        let Mount { index, dir, .. } = seeker.mount;
        let claimant = self
            .claims
            .entry((*index, seeker.context, words))
            .or_insert_with(|| dir.clone());
        if !self.busy.contains_key(claimant) {
            claimant.clone_from(dir);
        }
        let ahead = 1 + self.ahead.get(claimant).unwrap_or(&0);
        if claimant == dir || self.has_waited.contains(dir) {
            return None;
        }
        if ahead > MAX_AHEAD {
            self.overtaking.insert(dir.clone());
            return None;
        }
        let own = self.ahead.entry(dir.clone()).or_default();
        *own = ahead.max(*own);
        Some(claimant.clone())
    }

    /// Puts a page's turn off until those of its lenders have ended. False if it has none to wait for.
    pub fn wait(&mut self, mount: &Mount, lenders: &[NodeDir]) -> bool {
        let mut count = 0;
        for lender in lenders {
            if let Some(waiters) = self.busy.get_mut(lender) {
                waiters.push(self.waiting.len());
                count += 1;
            }
        }
        if count > 0 {
            self.waiting.push((mount.clone(), count));
            self.has_waited.insert(mount.dir.clone());
            self.has_new_waiter = true;
        }
        count > 0
    }

    /// Notes that a node's turn has ended.
    pub fn end(&mut self, mount: &Mount) {
        let Some(waiters) = self.busy.remove(&mount.dir) else {
            return;
        };
        if let Some(index) = self.indexes.get_mut(&mount.index) {
            index.ended.push(mount.dir.clone());
        }
        for waiter in waiters {
            let (mount, count) = &mut self.waiting[waiter];
            *count -= 1;
            if *count == 0 {
                self.resumed.push_back(mount.clone());
            }
        }
    }

    /// How many pages wait for this one, or count on it to go first.
    pub fn waiters(&self, dir: &NodeDir) -> usize {
        self.busy.get(dir).map_or(0, Vec::len) + usize::from(self.overtaking.contains(dir))
    }

    pub fn take_new_waiter(&mut self) -> bool {
        std::mem::take(&mut self.has_new_waiter)
    }

    pub fn pages_waiting(&self) -> usize {
        self.waiting
            .iter()
            .filter(|(_, lenders)| *lenders > 0)
            .count()
    }

    /// A page that waited, and can now have its turn.
    pub fn resumed(&mut self) -> Option<Mount> {
        self.resumed.pop_front()
    }

    /// Saves each index, unless the few records that are new to it are read faster than it is written.
    pub fn save(&mut self, context: &Context, store: &Snapshot) -> Result<()> {
        for index in self.indexes.values_mut() {
            if (index.unsaved + index.ended.len()) * 100 <= index.places.len() {
                continue;
            }
            index.refresh(store)?;
            let pages = index.places.values().map(|place| &index.pages[*place]);
            let listings = Vec::from_iter(pages.map(|page| (page.tree, &page.listing)));
            context.cache().save(&cache_name(&index.family), &listings);
        }
        Ok(())
    }
}

/// The numbers of the blocks that a job's pages have results for, or have retired.
pub fn remembered_blocks(context: &Context, job: &Mount, store: &Snapshot) -> Result<HashSet<u64>> {
    let index = Index::load(context, job, store)?;
    Ok(index.blocks.iter().map(|(number, ..)| *number).collect())
}

fn cache_name(mount: &Mount) -> String {
    format!(
        "blocks-{}",
        Digest::of(mount.intent().name.as_str()).short()
    )
}

impl Index {
    fn load(context: &Context, mount: &Mount, store: &Snapshot) -> Result<Self> {
        let family = Mount::of(&mount.graph, mount.index);
        let is_member = |dir: &NodeDir| NodeName::split(dir.as_str()).0 == family.dir.as_str();
        let mut trees = store.dirs()?;
        trees.retain(|(dir, _)| is_member(dir) && !store.is_changed(dir));
        let ended = store
            .changed_dirs()
            .filter(|dir| is_member(dir))
            .cloned()
            .collect();
        let cached: Vec<(Oid, Option<Listing>)> =
            context.cache().load(&cache_name(mount)).unwrap_or_default();
        let mut index = Self {
            family,
            pages: Vec::new(),
            places: HashMap::default(),
            blocks: BTreeSet::new(),
            ended,
            corrected: None,
            unsaved: 0,
        };
        index.add(trees, cached.into_iter().collect(), store)?;
        Ok(index)
    }

    fn list_corrected(&mut self, store: &Snapshot) -> Result<Vec<usize>> {
        let mut corrected = Vec::new();
        for &place in self.places.values() {
            let page = &mut self.pages[place];
            let mut listed = page.listing.iter().flat_map(|listing| &listing.blocks);
            let is_recorded = listed.any(|(_, rank)| rank.is_persons);
            if is_recorded || page.is_edited(&self.family, store)? {
                corrected.push(place);
            }
        }
        corrected.sort_by_key(|place| &self.pages[*place].dir);
        Ok(corrected)
    }

    fn refresh(&mut self, store: &Snapshot) -> Result<()> {
        let mut trees = Vec::new();
        for dir in std::mem::take(&mut self.ended) {
            let indexed = self.places.get(&dir).map(|place| self.pages[*place].tree);
            let tree = store.node(&dir)?.tree.filter(|tree| Some(*tree) != indexed);
            trees.extend(tree.map(|tree| (dir, tree)));
        }
        self.add(trees, HashMap::default(), store)
    }

    fn add(
        &mut self,
        trees: Vec<(NodeDir, Oid)>,
        mut listings: HashMap<Oid, Option<Listing>>,
        store: &Snapshot,
    ) -> Result<()> {
        let mut unknown = Vec::new();
        for (dir, tree) in trees
            .iter()
            .filter(|(_, tree)| !listings.contains_key(tree))
        {
            let mount = page_in(&self.family, dir, store)?;
            unknown.extend(mount.and_then(|mount| Some((*tree, mount.key()?.to_owned()))));
        }
        self.unsaved += unknown.len();
        let read = in_parallel(
            store.objects(),
            &unknown,
            |objects, (tree, key)| -> store::Result<_> {
                Ok((*tree, Listing::of(NodeFiles::at(objects, *tree), key)?))
            },
        )?;
        listings.extend(read);
        let mut blocks = Vec::new();
        for (dir, tree) in trees {
            let place = self.pages.len();
            let listing = listings.remove(&tree).flatten();
            let listed = listing.iter().flat_map(|listing| &listing.blocks);
            blocks.extend(listed.map(|(number, rank)| (*number, place, *rank)));
            self.places.insert(dir.clone(), place);
            self.pages.push(Indexed {
                dir,
                tree,
                listing,
                is_edited: None,
                read: HashMap::default(),
                as_it_left: None,
            });
        }
        if self.blocks.is_empty() {
            self.blocks = BTreeSet::from_iter(blocks);
        } else {
            self.blocks.extend(blocks);
        }
        Ok(())
    }

    /// The pages that may have a result for a block, which has this key and these words, best first. With each, whether
    /// a person has edited it since its record, which then does not say whose its results are.
    fn holders(
        &mut self,
        [key, words]: [Key; 2],
        seeker: &Seeker,
        store: &Snapshot,
    ) -> Result<Vec<(usize, bool)>> {
        let mut ranked = Vec::new();
        for wanted in BTreeSet::from([key, words]) {
            let from = (wanted.number(), 0, Rank::default());
            let listed = self
                .blocks
                .range(from..)
                .take_while(|(number, ..)| *number == wanted.number());
            for &(_, place, rank) in listed {
                let page = &mut self.pages[place];
                let is_own = page.dir == seeker.mount.dir || seeker.predecessor == Some(&page.dir);
                if is_own || self.places.get(&page.dir) != Some(&place) {
                    continue;
                }
                let record = page.listing.as_ref().and_then(|it| it.record);
                let is_current = record.is_some_and(|it| it.context == seeker.context);
                let is_edited = page.is_edited(&self.family, store)?;
                if is_edited || rank.is_persons || (is_current && seeker.authors == Authors::All) {
                    ranked.push((
                        Reverse((rank.is_persons, rank.revision, wanted == key, rank)),
                        place,
                        is_edited,
                    ));
                }
            }
        }
        ranked.sort_by_key(|(rank, place, _)| (*rank, &self.pages[*place].dir));
        let mut seen = HashSet::default();
        ranked.retain(|(_, place, _)| seen.insert(*place));
        Ok(ranked
            .into_iter()
            .map(|(_, place, is_edited)| (place, is_edited))
            .collect())
    }

    fn read(
        &mut self,
        context: &Context,
        place: usize,
        wanted: Digest,
        store: &Snapshot,
    ) -> Result<Arc<Holder>> {
        let page = &mut self.pages[place];
        if let Some(holder) = page.read.get(&wanted) {
            return Ok(holder.clone());
        }
        let Some(listing) = &page.listing else {
            return Ok(Arc::default());
        };
        let holder = Arc::new(Holder::read(
            context,
            &self.family.instance(&listing.key),
            wanted,
            store,
        )?);
        page.read.insert(wanted, holder.clone());
        Ok(holder)
    }

    fn read_as_it_left(
        &mut self,
        context: &Context,
        place: usize,
        store: &Snapshot,
    ) -> Result<Arc<Holder>> {
        let page = &mut self.pages[place];
        if let (None, Some(listing)) = (&page.as_it_left, &page.listing) {
            let mount = self.family.instance(&listing.key);
            page.as_it_left = Some(Arc::new(Holder::read_as_it_left(context, &mount, store)?));
        }
        Ok(page.as_it_left.clone().unwrap_or_default())
    }
}

impl Indexed {
    fn is_edited(&mut self, family: &Mount, store: &Snapshot) -> Result<bool> {
        if let Some(known) = self.is_edited {
            return Ok(known);
        }
        let Some(Listing { key, record, .. }) = &self.listing else {
            return Ok(false);
        };
        let Some(Recorded { written, .. }) = record else {
            return Ok(true);
        };
        let standing = store.standing(&self.dir)?;
        let target = paging::paths(family.intent(), Some(key))
            .ok()
            .map(|(_, target)| target);
        let mut is_edited = false;
        for (path, hash) in &standing.files {
            // A person may have moved the page to where it is now to be published.
            let now = store.project_file(path)?.map(|entry| entry.id.to_string());
            is_edited |= hash != written || target.as_ref() != Some(path);
            is_edited |= match standing.blobs.get(path) {
                Some(blob) => now.as_deref() != Some(blob.as_str()),
                None => store.project_hash(path)? != Some(*hash),
            };
        }
        Ok(*self.is_edited.insert(is_edited))
    }
}

impl Listing {
    fn of(files: NodeFiles, key: &str) -> store::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Calls<'a> {
            #[serde(borrow)]
            page: Contents<'a>,
        }
        let asides = files.asides(&Aside::Page)?;
        let mut listing = Self {
            key: key.to_owned(),
            record: None,
            blocks: Vec::new(),
        };
        for files in asides.iter().chain([&files]) {
            let calls = files.calls()?.unwrap_or_default();
            let Ok(Calls { page }) = serde_json::from_slice(&calls) else {
                continue;
            };
            listing.blocks.extend(page.list(key));
            listing.record = asides.is_empty().then_some(Recorded {
                context: page.context,
                written: page.written,
            });
        }
        Ok((!listing.blocks.is_empty()).then_some(listing))
    }
}
