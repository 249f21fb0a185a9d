//! Members that were renamed: which instance each had before, and how its files pass to the new one.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::names::{self, origin};
use crate::graph::Mount;
use crate::host::git::{File, join};
use crate::pass::Result;

use crate::pure::compile::paging;
use crate::pure::id::{Digest, Instant, NodeDir, Slot, Token};
use crate::pure::ledger::{Cost, Files, Key, Receipt, Source, Standing, Status, Wake};
use crate::store::merge::Aside;
use crate::store::{History, Listing, Looked, Overlay, Owners, Sketch, Snapshot, Watched};

/// The percentage that git, too, takes for a rename.
const MIN_LIKENESS: u32 = 50;
/// Every pair is compared, so only this many of the members that left most recently are.
const MAX_COMPARED: usize = 1000;
/// How far back a file is looked for whose instance recorded no sketch.
const MAX_COMMITS: usize = 200;

/// The instance that a member had under its old name.
#[derive(Clone)]
pub struct Predecessor {
    pub mount: Mount,
    pub standing: Arc<Standing>,
    /// Those of its published files that no member of the family has taken over.
    pub files: Files,
    /// Its old name is still a member's, with other content.
    pub is_displaced: bool,
}

#[derive(Default)]
pub struct Renames {
    /// By the keys of their successors.
    pub predecessors: HashMap<String, Predecessor>,
    /// The members whose instances must hand their files over before they render, with the keys that take those.
    pub waiting: HashMap<String, String>,
}

/// Whether the instance has no files of its own to start from.
pub fn is_newcomer(standing: &Standing) -> bool {
    standing.world_model.is_none()
        || standing
            .last_key()
            .is_none_or(|key| key.token(Slot::RENAMED).is_some())
}

/// Pairs newcomers with instances whose members have left: by a key that differs only in letter case, then by
/// equal content, then, if there are files to move, by similar content. A member whose content has been replaced
/// counts on both sides.
pub fn renames(
    family: &Mount,
    members: &[Mount],
    store: &Snapshot,
    watched: &mut Watched,
) -> Result<Renames> {
    let mut left = departed(family, members, store)?;
    let mut newcomers = Vec::new();
    for member in members {
        if is_newcomer(&*store.standing(&member.dir)?) {
            newcomers.extend(member.key());
        }
    }
    if !newcomers.is_empty() || !left.is_empty() {
        let mut replaced = Vec::new();
        for member in members {
            if let Some(old) = displaced(member, store, watched)? {
                newcomers.extend(member.key());
                replaced.push(old);
            }
        }
        left.splice(..0, replaced);
    }
    if left.is_empty() || newcomers.is_empty() {
        return Ok(Renames::default());
    }
    let origin = origin(family);
    let mut by_content: HashMap<Token, Vec<usize>> = HashMap::default();
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::default();
    for (place, old) in left.iter().enumerate() {
        by_name
            .entry(old.key().to_lowercase())
            .or_default()
            .extend((!old.is_displaced).then_some(place));
        if let Some(origin) = &origin
            && let Some(key) = store.standing(&origin.instance(old.key()).dir)?.last_key()
            && let Some(token) = key.token(&format!("files:{}", old.key()))
        {
            // Under a view, the token is not that of the file's bytes.
            let slot = format!("files:{}", old.key()).into();
            let looked =
                Looked::recorded(store.node(&origin.instance(old.key()).dir)?, &slot, token)?;
            let content = looked
                .and_then(|mut files| files.pop())
                .map(|it| Listing::token_of_content(it.file.entry));
            by_content
                .entry(content.unwrap_or_else(|| token.clone()))
                .or_default()
                .push(place);
        }
    }
    let mut sketches = Vec::new();
    if let Some(origin) = &origin {
        for (place, old) in left
            .iter()
            .enumerate()
            .filter(|(_, old)| !old.files.is_empty())
            .take(MAX_COMPARED)
        {
            sketches.extend(
                old_sketch(&origin.instance(old.key()), store)?.map(|sketch| (place, sketch)),
            );
            // The side that a merge did not choose may have read a later version.
            for aside in store.node(&old.mount.dir)?.asides(&Aside::Page)? {
                sketches.extend(Sketch::recorded(aside)?.map(|sketch| (place, sketch)));
            }
        }
    }

    // Each pair has a score: its likeness, or more than any likeness for the surer signs.
    let mut pairs = Vec::new();
    for key in newcomers {
        let mut scores: Vec<_> = by_name
            .get(&key.to_lowercase())
            .into_iter()
            .flatten()
            .map(|at| (*at, 300))
            .collect();
        if let Some(entry) = if origin.is_some() {
            watched.file(key)?
        } else {
            None
        } {
            let same = by_content
                .get(&Listing::token_of_content(entry))
                .into_iter()
                .flatten();
            scores.extend(same.take(MAX_COMPARED).map(|at| (*at, 200)));
            if !sketches.is_empty() {
                let sketch = Sketch::of(&store.objects().read(entry.id)?);
                scores.extend(
                    sketches
                        .iter()
                        .map(|(at, old)| (*at, old.likeness(&sketch))),
                );
            }
        }
        for (place, score) in scores
            .into_iter()
            .filter(|(at, score)| *score >= MIN_LIKENESS && left[*at].key() != key)
        {
            let ending = key
                .bytes()
                .rev()
                .zip(left[place].key().bytes().rev())
                .take_while(|(a, b)| a == b)
                .count();
            pairs.push((Reverse((score, ending)), place, key));
        }
    }
    if pairs.is_empty() {
        return Ok(Renames::default());
    }
    let mut owned = HashSet::default();
    for member in members {
        owned.extend(store.standing(&member.dir)?.files.keys().cloned());
    }
    pairs.sort_unstable();
    let mut paired = HashSet::default();
    let mut renames = HashMap::default();
    for (_, place, key) in pairs {
        if !renames.contains_key(key) && paired.insert(place) {
            let mut old = left[place].clone();
            old.files
                .retain(|path, _| old.is_displaced || !owned.contains(path));
            renames.insert(key, old);
        }
    }
    in_turn(family, &renames, store)
}

/// Where names have shifted, as from `a` to `b` and from `b` to `c`, the last moves first and the others wait for it.
/// Members that only swapped names cannot move so, and files that a person moved with their members need not.
fn in_turn(
    family: &Mount,
    pairs: &HashMap<&str, Predecessor>,
    store: &Snapshot,
) -> Result<Renames> {
    let mut renames = Renames::default();
    let taken: HashSet<_> = pairs.values().map(Predecessor::key).collect();
    for (&key, first) in pairs.iter().filter(|(key, _)| !taken.contains(**key)) {
        let chain: Vec<_> =
            std::iter::successors(Some(first), |old| pairs.get(old.key())).collect();
        let successor = family.instance(key);
        let last = chain[chain.len() - 1];
        let is_new = is_newcomer(&*store.standing(&successor.dir)?);
        if first.is_displaced || !is_new {
            let arrived = first
                .files
                .keys()
                .filter(|_| is_new)
                .filter_map(|path| first.new_path(path, &successor));
            let arrived = store.own_files(&arrived.map(|path| (path, Digest::of(""))).collect())?;
            let is_whole =
                !last.files.is_empty() && store.own_files(&last.files)?.len() == last.files.len();
            if !arrived.is_empty() || !is_whole || (last.is_displaced && !is_new) {
                continue;
            }
        }
        let displaced = chain.iter().filter(|old| old.is_displaced);
        renames
            .waiting
            .extend(displaced.map(|old| (old.key().to_owned(), key.to_owned())));
        renames.predecessors.insert(key.to_owned(), first.clone());
    }
    Ok(renames)
}

/// A member's instance, if it has files and its member is now less than half of what they were made from.
fn displaced(
    member: &Mount,
    store: &Snapshot,
    watched: &mut Watched,
) -> Result<Option<Predecessor>> {
    let standing = store.standing(&member.dir)?;
    let key = member.key().unwrap_or_default();
    let token = standing
        .last_key()
        .and_then(|last| last.token(&format!("files:{key}")));
    if let Some(token) = token.filter(|_| standing.flaw.is_none() && !standing.files.is_empty())
        && let Some(entry) = watched
            .file(key)?
            .filter(|entry| Listing::token_of_content(*entry) != *token)
        && let Some(old) = Sketch::recorded(store.node(&member.dir)?)?
        && old.likeness(&Sketch::of(&store.objects().read(entry.id)?)) < MIN_LIKENESS
    {
        return Ok(Some(Predecessor {
            mount: member.clone(),
            files: standing.files.clone(),
            standing,
            is_displaced: true,
        }));
    }
    Ok(None)
}

/// The instances whose members have left and that have handed nothing over, the last to render first.
pub fn departed(family: &Mount, members: &[Mount], store: &Snapshot) -> Result<Vec<Predecessor>> {
    let present: HashSet<_> = members.iter().map(|member| &member.dir).collect();
    let mut left = Vec::new();
    for dir in store
        .instance_dirs(&family.intent().name.dir())?
        .into_iter()
        .filter(|dir| !present.contains(dir))
    {
        let standing = store.standing(&dir)?;
        if standing.flaw.is_some() || is_newcomer(&standing) {
            continue;
        }
        let mount = instance_in(family, &dir, &standing);
        left.extend(mount.map(|mount| Predecessor {
            mount,
            files: standing.files.clone(),
            standing,
            is_displaced: false,
        }));
    }
    left.sort_by_key(|old| Reverse(old.standing.rendered.as_ref().map(|last| last.as_of)));
    Ok(left)
}

/// The instance that has rendered in this directory.
pub fn instance_in(family: &Mount, dir: &NodeDir, standing: &Standing) -> Option<Mount> {
    // A directory's name may be cut short, but one of the slots spells out the key.
    let slots = standing
        .last_key()
        .into_iter()
        .flat_map(|key| key.inputs.keys());
    let keys = slots.flat_map(|slot| {
        let after_colon = slot.as_str().split_once(':').map(|(_, key)| key);
        let of_producer = slot
            .as_str()
            .split_once('@')
            .and_then(|(_, rest)| Some(rest.rsplit_once('#')?.0));
        after_colon.into_iter().chain(of_producer)
    });
    keys.map(|key| family.instance(key))
        .find(|mount| mount.dir == *dir)
}

/// The sketch of the file that an instance last read.
fn old_sketch(instance: &Mount, store: &Snapshot) -> Result<Option<Sketch>> {
    if let Some(sketch) = Sketch::recorded(store.node(&instance.dir)?)? {
        return Ok(Some(sketch));
    }
    let path = join(&store.root.project, instance.key().unwrap_or_default());
    match History::of(store.objects(), path, store.base, MAX_COMMITS).next()? {
        Some((_, entry)) if entry.is_file() => {
            Ok(Some(Sketch::of(&store.objects().read(entry.id)?)))
        }
        _ => Ok(None),
    }
}

impl Predecessor {
    pub fn key(&self) -> &str {
        self.mount.key().unwrap_or_default()
    }

    /// Where the successor's render finds one of these files, if the file is named after the member.
    pub fn new_path(&self, path: &str, successor: &Mount) -> Option<String> {
        names::renamed(path, self.key(), successor)
    }

    /// With `by: block`, a person may have renamed the page along with its source. It is then still this instance's.
    pub fn follow_page(&mut self, successor: &Mount, store: &Snapshot) -> Result<()> {
        let [Ok((_, old)), Ok((_, new))] =
            [&self.mount, successor].map(|it| paging::paths(it.intent(), it.key()))
        else {
            return Ok(());
        };
        // If the globs have changed too, they no longer tell where the page was.
        let only = self
            .files
            .first_key_value()
            .filter(|_| self.files.len() == 1);
        if let Some((path, &hash)) = self.files.get_key_value(&old).or(only)
            && store.project_file(path)?.is_none()
            && store.project_file(&new)?.is_some()
            && Owners::read(store)?.of(&new).is_empty()
        {
            if *path != old {
                self.files.clear();
            }
            self.files.insert(new, hash);
        }
        Ok(())
    }

    /// Deletes the files that the successor's receipt does not list, and records that this instance has none left.
    pub fn hand_over(&self, successor: &Receipt, store: &mut Overlay) -> Result<()> {
        let Some(mut key) = self.standing.last_key().cloned() else {
            return Ok(());
        };
        if self.files.is_empty() {
            return Ok(());
        }
        for File { path, .. } in store.own_files(&self.files)? {
            if !successor.files.contains_key(&path) {
                store.set_project_file(&path, None);
            }
        }
        key.inputs
            .insert(Slot::RENAMED.into(), Some(Token::of(successor.id)));
        key.inputs.remove(Slot::MERGED);
        store.drop_asides(&self.mount.dir)?;
        let mut receipt = free_receipt(&self.mount, &self.standing, key, successor.as_of);
        receipt.files.clear();
        receipt.wake.refs.push(successor.node.to_string());
        receipt.semantic_diff.summary = format!("its files moved to {}", successor.node);
        Ok(store.append(&self.mount.dir, &mut receipt, None)?)
    }
}

/// A receipt that changes an instance's files though nothing ran. Only a `rendered` one may change them.
pub fn free_receipt(mount: &Mount, standing: &Standing, key: Key, now: Instant) -> Receipt {
    let wake = Wake {
        source: Source::Input,
        refs: Vec::new(),
    };
    let mut receipt = standing.next(&mount.name, mount.intent().id.as_ref(), now, key, wake);
    receipt.status = Status::Rendered;
    receipt.cost = Cost::free(Cost::RENAME);
    receipt
}
