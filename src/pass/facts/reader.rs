//! Reads what a node depends on, and which instances a family has.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::changes::{Changes, Judge};
use super::inputs::{Inputs, Producer, Roll};
use super::succession::{self, Predecessor, Renames};
use super::viewed::Viewer;
use super::{actions, names, steps};
use crate::graph::{self, Graph, Mount};
use crate::host::git::{File, Oid};
use crate::local::Context;
use crate::pass::{Error, Result};
use crate::pure::compile::{Edge, FileSlot, Scope, overlap, paging};
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Facet, NodeDir, NodeName, Slot, Token};
use crate::pure::ledger::Standing;
use crate::pure::plan::Hold;
use crate::pure::view::View;
use crate::render::perform::Callables;
use crate::store::{self, Commits, Listing, Snapshot, Watched};

const MAX_INSTANCES: usize = 100_000;

/// Reads inputs. What it learns of a node is kept, so ask only once that node has had its turn.
pub struct Reader<'a> {
    pub watched: Watched<'a>,
    pub viewer: Viewer,
    /// What the tags were before any were read, if some node reads history.
    pub tags_stamp: Option<Digest>,
    members: HashMap<usize, Arc<Vec<Mount>>>,
    rolls: HashMap<(usize, Facet), Arc<Roll>>,
    /// For publishers and families, by node and slot.
    listings: HashMap<(usize, usize), Arc<Listing>>,
    renames: HashMap<usize, Renames>,
    /// For each family that reads `changes`.
    judges: HashMap<usize, Judge>,
    /// For each family, the paths that its new instances could not publish.
    doomed: HashMap<usize, HashMap<String, String>>,
    /// What the last node may call, which all of its instances share.
    callables: Option<(usize, Option<Arc<Callables>>)>,
}

impl<'a> Reader<'a> {
    pub fn new(watched: Watched<'a>) -> Self {
        let (members, rolls, listings, renames, doomed) = Default::default();
        Self {
            watched,
            viewer: Viewer::default(),
            tags_stamp: None,
            members,
            rolls,
            listings,
            renames,
            doomed,
            judges: HashMap::default(),
            callables: None,
        }
    }

    /// The node that a name means. An instance must be in its family.
    pub fn find(
        context: &Context,
        graph: &Arc<Graph>,
        store: &Snapshot,
        name: &str,
    ) -> Result<Mount> {
        let mount = Mount::named(graph, name)?;
        if mount.key().is_some() {
            Reader::new(context.watched(store.tree)).expand(mount.clone(), store)?;
        }
        Ok(mount)
    }

    pub fn callables(
        &mut self,
        context: &Context,
        mount: &Mount,
        store: &Snapshot,
    ) -> Result<Option<Arc<Callables>>> {
        if self
            .callables
            .as_ref()
            .is_none_or(|(index, _)| *index != mount.index)
        {
            self.callables = Some((
                mount.index,
                graph::callables(context, mount.intent(), store, &mut self.watched)?.map(Arc::new),
            ));
        }
        Ok(self.callables.as_ref().and_then(|(_, found)| found.clone()))
    }

    /// From now on, reads the files of another tree.
    pub fn move_to(&mut self, tree: Oid) {
        self.watched.move_to(tree);
        self.members.clear();
        self.listings.clear();
    }

    /// The files alone.
    pub fn file_inputs(&mut self, mount: &Mount, store: &Snapshot) -> Result<Inputs> {
        let intent = mount.intent();
        let key = mount.key().unwrap_or_default();
        let mut inputs = Inputs::default();
        let mut with_views = Vec::new();
        for (place, slot) in intent.files.iter().enumerate() {
            let listing = self.list(mount, place, store)?;
            let own = || {
                listing
                    .files
                    .binary_search_by(|file| file.path.as_str().cmp(key))
                    .ok()
                    .map(|at| Listing::of_instance(&listing.files[at]).into())
            };
            let listing = if slot.each { own() } else { Some(listing) };
            match &slot.view {
                Some(view) => with_views.extend(listing.map(|listing| (slot, view, listing))),
                None => inputs.listings.extend(listing),
            }
        }
        inputs.tokens.extend(
            inputs
                .listings
                .iter()
                .map(|listing| (listing.slot.clone(), Some(listing.token.clone()))),
        );
        with_views.sort_by_key(|(slot, ..)| !slot.each);
        for (slot, view, mut listing) in with_views {
            // Files that are read in several ways have a slot for each.
            while inputs.tokens.contains_key(&listing.slot) {
                Arc::make_mut(&mut listing).slot = format!("{} as {view}", listing.slot).into();
            }
            let path = match view {
                View::Terms if intent.runtime.by_block => paging::paths(intent, mount.key())
                    .ok()
                    .map(|(source, _)| source),
                View::Terms => mount.key().filter(|_| !slot.each).map(str::to_owned),
                _ => slot.named.then(|| key.to_owned()),
            };
            let page = match path {
                Some(path) => self.watched.file(&path)?.map(|entry| File { path, entry }),
                None => None,
            };
            let viewed = self
                .viewer
                .view(store, slot, view, listing.clone(), page.as_ref())?;
            inputs.tokens.insert(
                listing.slot.clone(),
                Some(self.viewer.token(store, mount, &viewed)?),
            );
            inputs.listings.push(listing);
            inputs.views.push(viewed);
        }
        Ok(inputs)
    }

    pub fn inputs(&mut self, mount: &Mount, store: &Snapshot) -> Result<Inputs> {
        let mut inputs = self.inputs_but_changes(mount, store)?;
        if let Some((judge, viewer)) = self.judge(mount, store)? {
            let changes = judge.changes(mount, store, &mut viewer.view_cache)?;
            let token = Some(changes.token.clone());
            inputs.tokens.insert(changes.slot.clone(), token);
            inputs.changes = Some(changes);
        }
        Ok(inputs)
    }

    /// The judge of an instance's `changes` need, if it has one.
    fn judge(
        &mut self,
        mount: &Mount,
        store: &Snapshot,
    ) -> Result<Option<(&mut Judge, &mut Viewer)>> {
        let head = store.source_commit.or(store.base);
        let Some(head) = head.filter(|_| !mount.intent().changes.is_empty()) else {
            return Ok(None);
        };
        if !self.judges.contains_key(&mount.index) {
            let members = self.members(mount, store)?;
            let judge = Judge::new(mount, &members, head, store, &mut self.viewer.view_cache)?;
            self.judges.insert(mount.index, judge);
        }
        let judge = self.judges.get_mut(&mount.index);
        Ok(judge.map(|judge| (judge, &mut self.viewer)))
    }

    /// For a page that reads `changes` and is to be checked as a whole: has its render get the code that it names.
    pub fn show_code(
        &mut self,
        mount: &Mount,
        changes: &mut Changes,
        store: &Snapshot,
    ) -> Result<()> {
        let path = mount.key().unwrap_or_default().to_owned();
        let page = self.watched.file(&path)?.map(|entry| File { path, entry });
        match page.zip(self.judge(mount, store)?) {
            Some((page, (judge, viewer))) => judge.show_code(changes, &page, store, viewer),
            None => Ok(()),
        }
    }

    /// The size of what `show_code` would give a page.
    pub fn code_bytes(&mut self, mount: &Mount, store: &Snapshot) -> Result<u64> {
        let Some(mut changes) = self.inputs(mount, store)?.changes else {
            return Ok(0);
        };
        self.show_code(mount, &mut changes, store)?;
        let parts = changes.parts(store.objects())?;
        Ok(parts.values().map(|part| part.len() as u64).sum())
    }

    pub fn inputs_but_changes(&mut self, mount: &Mount, store: &Snapshot) -> Result<Inputs> {
        let intent = mount.intent();
        let key = mount.key().unwrap_or_default();
        let mut inputs = self.file_inputs(mount, store)?;
        if intent.runtime.by_block
            && let Some(place) = new_place(mount, &*store.standing(&mount.dir)?)
        {
            inputs.tokens.insert(Slot::PLACE.into(), Some(place));
        }
        if !intent.runtime.labels.is_empty() {
            let names = Token::of(Digest::of(intent.runtime.labels.join("\n")));
            inputs.tokens.insert(Slot::LABELS.into(), Some(names));
        }
        for pathspec in &intent.logs {
            let standing = store.standing(&mount.dir)?;
            if self.tags_stamp.is_none() {
                self.tags_stamp = Some(store.repo.tags_stamp()?);
            }
            let commits = Commits::read(
                store,
                pathspec,
                &intent.runtime.publish,
                mount.key().filter(|_| intent.keeps_a_changelog()),
                &standing,
                store.node(&mount.dir)?,
            )?;
            inputs
                .tokens
                .insert(commits.slot.clone(), commits.token.clone());
            if let Some(token) = commits.tags.token.clone() {
                inputs.tokens.insert(commits.tags.slot.clone(), Some(token));
            }
            inputs.logs.push(commits);
        }
        for edges in intent.edges.chunk_by(|a, b| {
            a.producer == b.producer && (a.scope == Scope::All) == (b.scope == Scope::All)
        }) {
            let Some(mount) = mount.producer(&edges[0].producer) else {
                continue;
            };
            let mount = if edges[0].scope == Scope::Instance {
                mount.instance(key)
            } else {
                mount
            };
            let standing = if mount.is_family() {
                Arc::default()
            } else {
                store.standing(&mount.dir)?
            };
            let mut producer = Producer {
                mount,
                standing,
                facets: Vec::new(),
                rolls: Vec::new(),
            };
            for Edge { facet, scope, .. } in edges {
                let facet = facet
                    .family()
                    .filter(|_| *scope == Scope::Member)
                    .map_or(facet.clone(), |stem| format!("{stem}:{key}").into());
                if *scope == Scope::All {
                    let roll = self.roll(&producer.mount, &facet, store)?;
                    inputs
                        .tokens
                        .insert(roll.slot.clone(), Some(roll.token.clone()));
                    producer.rolls.push(roll);
                } else {
                    inputs.tokens.insert(
                        [producer.mount.name.as_str(), "#", facet.as_str()]
                            .concat()
                            .into(),
                        token(&facet, &producer.standing),
                    );
                }
                producer.facets.push(facet);
            }
            inputs.producers.push(producer);
        }
        if inputs.logs.iter().any(|log| log.has_more) {
            inputs.heed_rejection(intent, &*store.standing(&mount.dir)?);
        }
        if intent.runtime.wakes_on_schedule {
            steps::note_returns(&mut inputs, &*store.standing(&mount.dir)?, store)?;
        }
        Ok(inputs)
    }

    /// A slot's files, less those that the node itself has published.
    fn list(&mut self, mount: &Mount, place: usize, store: &Snapshot) -> Result<Arc<Listing>> {
        let intent = mount.intent();
        let slot = &intent.files[place];
        if !intent.family && intent.runtime.publish.is_empty() {
            return Ok(self.watched.list(slot)?);
        } else if let Some(known) = self
            .listings
            .get(&(mount.index, place))
            .filter(|_| intent.family)
        {
            return Ok(known.clone());
        }
        let mut listing = self.watched.list(slot)?;
        if intent
            .runtime
            .publish
            .iter()
            .any(|glob| overlap(glob, &slot.glob) && !slot.except.contains(glob))
        {
            let mut own = HashSet::default();
            for dir in actions::dirs(store, mount)? {
                own.extend(store.standing(&dir)?.files.keys().cloned());
            }
            listing = listing.without(&|path| own.contains(path)).into();
        }
        if intent.edits(slot) {
            let owners = store::Owners::read(store)?;
            listing = listing.without(&|path| !owners.of(path).is_empty()).into();
        }
        if intent.runtime.by_block && slot.each {
            let published = published_by_others(mount, slot, store)?;
            if !published.is_empty() && !listing.files.iter().all(|it| published.contains(&it.path))
            {
                listing = listing.without(&|path| published.contains(path)).into();
            }
        }
        if slot.view == Some(View::Exports) {
            listing = self.viewer.exporting(store, slot, &listing)?.into();
        }
        self.listings.insert((mount.index, place), listing.clone());
        Ok(listing)
    }

    /// For a node whose files must be read again, since it has edited one.
    pub fn forget_listings(&mut self, mount: &Mount) {
        self.listings.retain(|(index, _), _| *index != mount.index);
    }

    /// A family's instances, in the order of their keys.
    pub fn members(&mut self, family: &Mount, store: &Snapshot) -> Result<Arc<Vec<Mount>>> {
        if let Some(known) = self.members.get(&family.index) {
            return Ok(known.clone());
        }
        // It stands for a while as having none, which ends a cycle.
        self.members.insert(family.index, Arc::default());
        let intent = family.intent();
        let mut keys = BTreeSet::new();
        for place in (0..intent.files.len()).filter(|place| intent.files[*place].each) {
            keys.extend(
                self.list(family, place, store)?
                    .files
                    .iter()
                    .map(|file| file.path.clone()),
            );
        }
        for edge in &intent.edges {
            match (
                family.producer(&edge.producer),
                edge.scope,
                edge.facet.family(),
            ) {
                (Some(producer), Scope::Instance, _) => keys.extend(
                    self.members(&producer, store)?
                        .iter()
                        .filter_map(Mount::key)
                        .map(str::to_owned),
                ),
                (Some(producer), Scope::Member, Some(stem)) => {
                    let is_whole = |facet: &&Facet| {
                        facet.family().is_some()
                            && producer
                                .intent()
                                .canonicalizer
                                .facets
                                .iter()
                                .any(|it| it.name == **facet)
                    };
                    let standing = store.standing(&producer.dir)?;
                    let members = standing
                        .fingerprints
                        .keys()
                        .filter(|facet| !is_whole(facet));
                    keys.extend(
                        members
                            .filter_map(|facet| {
                                facet.as_str().strip_prefix(stem)?.strip_prefix(':')
                            })
                            .map(str::to_owned),
                    );
                }
                _ => {}
            }
        }
        if keys.len() > MAX_INSTANCES {
            self.members.remove(&family.index);
            return Err(Error::Held(Hold::TooMany(intent.name.clone(), keys.len())));
        }
        let members = Arc::new(
            keys.iter()
                .map(|key| family.instance(key))
                .collect::<Vec<_>>(),
        );
        self.members.insert(family.index, members.clone());
        Ok(members)
    }

    /// The node itself, or all of a family. An instance must be in its family.
    pub fn expand(&mut self, mount: Mount, store: &Snapshot) -> Result<Vec<Mount>> {
        let members = if mount.intent().family {
            self.members(&mount, store)?
        } else {
            return Ok(vec![mount]);
        };
        match mount.key() {
            None => Ok(members.to_vec()),
            Some(_) if members.iter().any(|member| member.name == mount.name) => Ok(vec![mount]),
            Some(_) => Err(Error::unknown(
                mount.name.as_str(),
                members.iter().map(|member| &member.name),
            )),
        }
    }

    fn roll(&mut self, family: &Mount, facet: &Facet, store: &Snapshot) -> Result<Arc<Roll>> {
        if let Some(known) = self.rolls.get(&(family.index, facet.clone())) {
            return Ok(known.clone());
        }
        let mut instances = Vec::new();
        for member in self.members(family, store)?.iter() {
            instances.extend(
                token(facet, &*store.standing(&member.dir)?).map(|token| (member.clone(), token)),
            );
        }
        let token = Token::of(Digest::of(
            instances.iter().map(Roll::line).collect::<String>(),
        ));
        let roll = Arc::new(Roll {
            slot: format!("{}@*#{facet}", family.name).into(),
            token,
            instances,
        });
        self.rolls
            .insert((family.index, facet.clone()), roll.clone());
        Ok(roll)
    }

    /// For an instance whose member was renamed: the instance that the member had.
    pub fn predecessor(&mut self, mount: &Mount, store: &Snapshot) -> Result<Option<Predecessor>> {
        let Some(key) = mount.key() else {
            return Ok(None);
        };
        let standing = store.standing(&mount.dir)?;
        if !succession::is_newcomer(&standing) && standing.files.is_empty() {
            return Ok(None);
        }
        if !self.renames.contains_key(&mount.index) {
            let members = self.members(mount, store)?;
            self.renames.insert(
                mount.index,
                succession::renames(mount, &members, store, &mut self.watched)?,
            );
        }
        // One that has rendered in this round has taken over already.
        let is_waiting = |old: &&Predecessor| {
            store
                .standing(&old.mount.dir)
                .is_ok_and(|it| !succession::is_newcomer(&it))
        };
        Ok(self.renames[&mount.index]
            .predecessors
            .get(key)
            .filter(is_waiting)
            .cloned())
    }

    /// To be called when an instance that `predecessor` has returned gets a new receipt.
    pub fn forget_renames(&mut self, family: &Mount) {
        self.renames.remove(&family.index);
    }

    /// The instance that must render before this one, since this one's files go to it or make room for those that do.
    pub fn successor(&self, mount: &Mount) -> Option<NodeName> {
        Some(
            mount
                .instance(self.renames.get(&mount.index)?.waiting.get(mount.key()?)?)
                .name,
        )
    }

    /// Whether the file is that of a member of this family that was renamed.
    pub fn is_moving(&self, family: &Mount, path: &str) -> bool {
        self.renames.get(&family.index).is_some_and(|all| {
            all.predecessors
                .values()
                .any(|old| old.files.contains_key(path))
        })
    }

    /// Why a node that has never rendered would only fail the gate for the name of its file, if it would.
    pub fn refusal(&mut self, mount: &Mount, store: &Snapshot) -> Result<Option<String>> {
        if mount.intent().runtime.publish.is_empty()
            || store.standing(&mount.dir)?.rendered.is_some()
        {
            return Ok(None);
        }
        if let Some(stem) = names::unpublishable_stem(mount) {
            return Ok(Some(format!(
                "`{stem}` is a name that not every checkout can hold; change its `publish`"
            )));
        }
        let Some(path) = names::expected(mount) else {
            return Ok(None);
        };
        if !self.doomed.contains_key(&mount.index) {
            let members = self.members(mount, store)?;
            self.doomed
                .insert(mount.index, names::doomed(&members, store)?);
        }
        Ok(self.doomed[&mount.index].get(&path).map(|fault| {
        format!(
            "it would publish `{path}`, which {fault}; rename `{}`, or use `--retry` if its render chooses another name",
            mount.key().unwrap_or_default()
        )
    }))
    }
}

/// The files of the other jobs that may publish where this slot looks.
fn published_by_others(
    mount: &Mount,
    slot: &FileSlot,
    store: &Snapshot,
) -> Result<HashSet<String>> {
    let is_in_sight = |glob: &String| {
        overlap(glob, &slot.glob) && !slot.except.iter().any(|except| Glob(except).covers(glob))
    };
    let mut published = HashSet::default();
    for (index, job) in mount.graph.nodes().iter().enumerate() {
        if index == mount.index || !job.runtime.publish.iter().any(is_in_sight) {
            continue;
        }
        let own = job.name.dir();
        let is_of_job = |dir: &&NodeDir| NodeName::split(dir.as_str()).0 == own.as_str();
        let rendered_now = store.changed_dirs().filter(is_of_job).cloned();
        for dir in actions::dirs(store, &Mount::of(&mount.graph, index))?
            .into_iter()
            .chain(rendered_now)
        {
            published.extend(store.standing(&dir)?.files.keys().cloned());
        }
    }
    Ok(published)
}

/// The path of a page by block, once other globs have put it elsewhere than it was published.
fn new_place(mount: &Mount, standing: &Standing) -> Option<Token> {
    let intent = mount.intent();
    let last = standing.last_key()?;
    let is_noted = last.inputs.contains_key(Slot::PLACE);
    if !is_noted && (last.contract != intent.contract_fingerprint || standing.files.is_empty()) {
        return None;
    }
    let (_, target) = paging::paths(intent, mount.key()).ok()?;
    (is_noted || !standing.files.contains_key(&target)).then(|| Token::of(Digest::of(target)))
}

fn token(facet: &Facet, producer: &Standing) -> Option<Token> {
    match facet.as_str() {
        Facet::FILES => producer.world_model.map(Token::of),
        facet => producer.fingerprints.get(facet).map(Token::of),
    }
}
