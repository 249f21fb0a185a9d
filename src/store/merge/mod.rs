//! Applies [`crate::pure::merge`] to git's trees, without an index or a work tree. `resolve`, `--sync`, the side branch
//! and `plan` merge two commits here, a pass ends a fork in `join`, and `reject` takes renders back.

mod aside;
mod join;
mod meeting;

use std::collections::{BTreeMap, BTreeSet};

pub use self::aside::OtherSide;
pub use self::join::{Mended, find_published, join_regardless, mend, put_back};
use self::meeting::{Meeting, Versions};
use super::changes::{self, NodePath};
use super::logs::unite;
use super::memory::merge_memory;
pub use super::node::Aside;
use super::outputs::merge_file;
use super::{NodeFiles, Overlay, Result, Root, Snapshot};
use crate::host::git::{Edits, Entry, Objects, Oid, Repo, join};
use crate::pure::id::NodeDir;
use crate::pure::merge::{File, Merge, Rules, Side, Verdict};

pub struct Sides<'a> {
    /// A tree.
    pub base: Oid,
    /// Two commits.
    pub ours: Oid,
    pub theirs: Oid,
    /// Earlier trees of ours, newest first, from which they may have taken a version by a squash.
    pub earlier: &'a [Oid],
}

pub struct Merged {
    pub tree: Oid,
    /// The files in which people on both sides changed the same line, so that one side's is left out.
    pub conflicts: Vec<String>,
    /// A render was set aside, or git without our driver may not merge the two in this way.
    pub differs_from_git: bool,
    /// The directories and files of each group of nodes that both sides changed. They are taken together or not at all.
    pub groups: Vec<Vec<String>>,
}

/// Nodes that must take one side together, since files passed between them, with those files' paths in the project.
#[derive(Default)]
struct Group {
    dirs: BTreeSet<NodeDir>,
    paths: BTreeSet<String>,
}

pub fn commits(repo: &Repo, sides: &Sides) -> Result<Merged> {
    let objects = &repo.objects;
    let ours = objects.commit(sides.ours)?.tree;
    let theirs = objects.commit(sides.theirs)?.tree;
    let mut edits = Edits::new();
    let mut contested = BTreeSet::new();
    let mut later_base = Edits::new();
    let mut differs_from_git = false;
    for (path, mine) in changes::delta(objects, sides.base, ours)? {
        let old = objects.entry(sides.base, &path)?;
        let other = objects.entry(theirs, &path)?;
        if other == old {
            edits.insert(path, mine);
        } else if other == mine {
            continue;
        } else if NodePath::of(&path).is_some() {
            let [old, mine, other] = [old, mine, other].map(|entry| NodeFiles {
                objects,
                tree: entry.and_then(Entry::as_dir),
            });
            edits.insert(path.clone(), unite(old, mine, other)?.map(Entry::dir));
            differs_from_git = true;
            contested.insert(path);
        } else if path.contains(Root::MEMORIES) && changes::is_bookkeeping(&path) {
            let old = latest_shared(objects, &path, sides, other)?.or(old);
            let remembered = merge_memory(objects, &path, [old, mine, other])?;
            differs_from_git |= remembered != other;
            edits.insert(path, remembered);
        } else if !changes::is_bookkeeping(&path) {
            let shared = latest_shared(objects, &path, sides, other)?.or(old);
            differs_from_git |= shared != old;
            later_base.insert(path.clone(), shared);
            contested.insert(path);
        }
    }
    let mut merged = Merged {
        tree: theirs,
        conflicts: Vec::new(),
        differs_from_git,
        groups: Vec::new(),
    };
    merged.make(objects, edits)?;
    if contested.is_empty() {
        return Ok(merged);
    }
    let base = repo.commit(objects.edit(Some(sides.base), &later_base)?, &[], "", 0)?;
    for (root, groups) in groups(objects, sides.base, &[ours, theirs])? {
        let root = Root::new(&root);
        let at = |commit| Snapshot::at(repo, &root, Some(commit));
        let mut store = Overlay::from(at(repo.commit(
            merged.tree,
            &[sides.ours, sides.theirs],
            "",
            0,
        )?)?);
        let states = [at(base)?, at(sides.ours)?, at(sides.theirs)?];
        for group in groups {
            let dirs = group.dirs.iter().map(|dir| root.node(dir));
            let paths = dirs.chain(group.paths.iter().map(|path| join(&root.project, path)));
            let paths: Vec<_> = paths.collect();
            if paths.iter().filter(|path| contested.remove(*path)).count() > 0
                && group.has_more_than_logs(&states)?
            {
                merged.groups.push(paths);
                let settled = Meeting::of_states(&group, states.each_ref())?.settle(&mut store)?;
                merged.differs_from_git |= settled.is_due;
                merged.conflicts.extend(
                    settled
                        .conflicts
                        .iter()
                        .map(|path| join(&root.project, path)),
                );
            }
        }
        merged.make(objects, store.edits())?;
    }
    let mut edits = Edits::new();
    for path in contested
        .into_iter()
        .filter(|path| NodePath::of(path).is_none())
    {
        let versions = [
            later_base[&path],
            objects.entry(ours, &path)?,
            objects.entry(theirs, &path)?,
        ];
        edits.extend(merged.peoples_file(repo, path, versions));
    }
    merged.make(objects, edits)?;
    Ok(merged)
}

/// Puts the files of these nodes back as `source` has them, but for what people did to them here.
pub fn take_back(store: &mut Overlay, source: &Snapshot, dirs: &BTreeSet<NodeDir>) -> Result<()> {
    let groups = groups(store.objects(), source.tree, &[store.tree])?
        .remove(&store.root.dir)
        .unwrap_or_default();
    let mut wanted = groups.iter().filter(|group| !group.dirs.is_disjoint(dirs));
    wanted.try_for_each(|group| meeting::take_back(store, source, group))
}

impl Group {
    /// If not, its logs are united already, and a pass ends any fork.
    fn has_more_than_logs(&self, states: &[Snapshot]) -> Result<bool> {
        for (state, dir) in states
            .iter()
            .flat_map(|state| self.dirs.iter().map(move |dir| (state, dir)))
        {
            if state.node(dir)?.entry("calls")?.is_some() {
                return Ok(true);
            }
        }
        Ok(!self.paths.is_empty())
    }
}

impl Merged {
    /// A file of ours is left out where they have a file in the place of its directory.
    fn make(&mut self, objects: &Objects, mut edits: Edits) -> Result<()> {
        for path in edits.keys().cloned().collect::<Vec<_>>() {
            for (end, _) in path
                .match_indices('/')
                .filter(|_| NodePath::of(&path).is_none())
            {
                let dir = &path[..end];
                if objects
                    .entry(self.tree, dir)?
                    .is_some_and(|it| it.as_dir().is_none())
                    && !edits.contains_key(dir)
                {
                    self.conflicts
                        .extend(edits.remove(&path).flatten().map(|_| path.clone()));
                    self.differs_from_git = true;
                }
            }
        }
        self.tree = objects.edit(Some(self.tree), &edits)?;
        Ok(())
    }

    /// Merges a file that no render changed on either side.
    fn peoples_file(
        &mut self,
        repo: &Repo,
        path: String,
        [base, ours, theirs]: [Option<Entry>; 3],
    ) -> Edits {
        let side = |now: Option<Entry>| {
            let file = File {
                path: path.clone(),
                base: base.map(|it| it.id),
                renders: Vec::new(),
                now: now.map(|it| it.id),
            };
            Side {
                has_rendered: false,
                is_preferred: false,
                files: [(path.clone(), file)].into(),
            }
        };
        let merge = Merge {
            blobs: &Versions(repo),
            rules: Rules::default(),
        };
        let is_plain = [base, ours, theirs]
            .iter()
            .flatten()
            .all(|entry| entry.is_file());
        let files = match is_plain.then(|| merge.decide(&side(ours), &side(theirs))) {
            Some(Verdict::Merged { files, .. }) => files,
            Some(Verdict::Due {
                files, conflicts, ..
            }) => {
                self.differs_from_git = true;
                self.conflicts.extend(conflicts);
                files
            }
            Some(Verdict::Take(_)) => BTreeMap::new(),
            _ => {
                self.differs_from_git = true;
                self.conflicts.push(path.clone());
                BTreeMap::new()
            }
        };
        let entry = |id| {
            Some(Entry {
                id,
                ..theirs.or(ours)?
            })
        };
        files
            .into_iter()
            .map(|(path, id)| (path, id.and_then(entry)))
            .collect()
    }
}

/// The latest of our earlier versions of a file whose changes they have.
fn latest_shared(
    objects: &Objects,
    path: &str,
    sides: &Sides,
    theirs: Option<Entry>,
) -> Result<Option<Entry>> {
    let base = objects.entry(sides.base, path)?;
    for tree in sides.earlier.iter().filter(|_| theirs.is_some()) {
        let version = objects.entry(*tree, path)?;
        if version == theirs || merge_file(objects, base, version, theirs)? == theirs {
            return Ok(version);
        }
    }
    Ok(None)
}

/// For each root, the nodes that have new receipts on either side.
fn groups(objects: &Objects, base: Oid, sides: &[Oid]) -> Result<BTreeMap<String, Vec<Group>>> {
    let mut roots: BTreeMap<String, Vec<Group>> = BTreeMap::new();
    for side in sides {
        for news in changes::news(objects, base, *side)? {
            let mut group = Group {
                dirs: [news.dir].into(),
                paths: news.files_before,
            };
            group.dirs.extend(news.former_heirs);
            for receipt in news.receipts {
                group.dirs.extend(receipt.heir().map(|heir| heir.dir()));
                group.paths.extend(
                    receipt
                        .files
                        .into_keys()
                        .chain(receipt.edit.map(|edit| edit.path)),
                );
            }
            let groups = roots.entry(news.root).or_default();
            for other in groups
                .extract_if(.., |other| !other.dirs.is_disjoint(&group.dirs))
                .collect::<Vec<_>>()
            {
                group.dirs.extend(other.dirs);
                group.paths.extend(other.paths);
            }
            groups.push(group);
        }
    }
    Ok(roots)
}
