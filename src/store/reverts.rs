//! Finds the renders that a person has taken back.
//!
//! A revert is known by what it did. It takes ledgers back to what they once were, together with the files that their
//! renders published, and changes no path but those of the commits that it undoes. Any other commit only loses state.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet};

use super::Result;
use super::merge::OtherSide;
use super::node::{Log, NodeFiles};
use super::outputs::hash;
use super::snapshot::Snapshot;
use super::transaction::TRAILER;
use crate::host::git::{Commit, Objects, Oid, join};
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::{Cost, Receipt, Status};

/// The first pass after a revert records it, so this only has to span the commits between two passes.
const MAX_COMMITS: usize = 256;
/// How far a revert may be from what it undoes.
const MAX_REACH: usize = 10_000;

/// The reverts in recent history.
#[derive(Default)]
pub struct Reverts {
    /// For each node that a revert changed, its directory before. Nearest first.
    changes: HashMap<NodeDir, Vec<Option<Oid>>>,
    /// For each of those nodes, the tree of the nearest.
    left: HashMap<NodeDir, Oid>,
    /// This clone's history ends too soon to show what a likely revert took back.
    pub is_cut_off: bool,
    /// It ends at a person's commit, or before what one undid, so a deeper clone may find more.
    pub may_be_partial: bool,
}

/// A person's commit that changed ledgers.
struct Suspect {
    commit: Commit,
    /// The tree of its parent.
    before: Oid,
    ledgers: BTreeMap<NodeDir, Versions>,
    /// A later pass has had the chance to record it.
    is_old: bool,
}

/// The blobs of a ledger before and after a commit.
struct Versions {
    old: Option<Oid>,
    new: Option<Oid>,
}

enum Finding {
    Revert,
    Other,
    NeedsHistory,
}

impl Reverts {
    pub fn read(store: &Snapshot) -> Result<Self> {
        let objects = store.objects();
        let mut reverts = Self::default();
        let mut suspects = Vec::new();
        let mut is_old = false;
        for commit in ancestors(objects, store.base).take(MAX_COMMITS) {
            let commit = commit?;
            if commit.message.lines().any(|line| line.starts_with(TRAILER)) {
                is_old = store.source_tree.is_none();
            } else if let Some(parent) = objects.first_parent(&commit)? {
                let mut ledgers = changed_ledgers(store, parent.tree, commit.tree)?;
                ledgers.retain(|_, it| it.old.is_some());
                if let Some(first) = ledgers.values().next() {
                    objects.expect(first.old.into_iter().chain(first.new));
                    suspects.push(Suspect {
                        commit,
                        before: parent.tree,
                        ledgers,
                        is_old,
                    });
                }
            } else if !commit.parents.is_empty() {
                reverts.may_be_partial = true;
                reverts.is_cut_off |= commit.message.starts_with("Revert \"prose: ");
            }
        }
        for suspect in suspects {
            match suspect.judge(store)? {
                Finding::Revert => {
                    for dir in suspect.ledgers.into_keys() {
                        let path = store.root.node(&dir);
                        let after = suspect.commit.tree;
                        reverts.left.entry(dir.clone()).or_insert(after);
                        let before = objects.dir(suspect.before, &path)?;
                        reverts.changes.entry(dir).or_default().push(before);
                    }
                }
                Finding::Other => {}
                Finding::NeedsHistory => {
                    reverts.may_be_partial = true;
                    reverts.is_cut_off |= !suspect.is_old;
                }
            }
        }
        Ok(reverts)
    }

    /// Whether some ledger has yet to record a revert.
    pub fn has_unrecorded(&self, store: &Snapshot) -> Result<bool> {
        for dir in self.changes.keys() {
            if !self.dropped(store, dir)?.is_empty() || self.overtaken(store, dir)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The nodes that a revert changed.
    pub fn dirs(&self) -> impl Iterator<Item = &NodeDir> {
        self.changes.keys()
    }

    /// Whether a revert changed the node, and it has not rendered since.
    pub fn stands_as_left(&self, store: &Snapshot, dir: &NodeDir) -> Result<bool> {
        let Some(&tree) = self.left.get(dir) else {
            return Ok(false);
        };
        let tree = store.objects().dir(tree, &store.root.node(dir))?;
        let left = NodeFiles::at(store.objects(), tree).standing()?;
        Ok(left.fingerprinted == store.standing(dir)?.fingerprinted)
    }

    /// Where git has merged a revert with a later render, the page has the revert's lines and that render's record.
    /// Returns the render that was taken back, and the page and record that the revert left, until the ledger says so.
    pub fn overtaken(
        &self,
        store: &Snapshot,
        dir: &NodeDir,
    ) -> Result<Option<(Digest, OtherSide)>> {
        let (Some(&tree), Some(changes), None) =
            (self.left.get(dir), self.changes.get(dir), store.source_tree)
        else {
            return Ok(None);
        };
        let objects = store.objects();
        let left = NodeFiles::at(objects, objects.dir(tree, &store.root.node(dir))?);
        let standing = store.standing(dir)?;
        let before = NodeFiles::at(objects, changes[0]).standing()?;
        let (Some((taken, _)), Some((path, written)), None) = (
            before.fingerprinted,
            standing.files.first_key_value(),
            &standing.flaw,
        ) else {
            return Ok(None);
        };
        let (present, _) = store.node(dir)?.ledger()?;
        let tip = standing.tip.and_then(|(id, _)| present.get(id));
        let page = objects.entry(tree, &join(&store.root.project, path))?;
        let is_overtaken = tip.is_some_and(|tip| present.chain(tip).any(|it| it.id == taken))
            && !present
                .receipts()
                .iter()
                .any(|it| it.rejects.contains(&taken))
            && left.ledger()?.0.get(taken).is_none()
            && left.calls()?.is_some()
            && page.is_some()
            && store.project_hash(path)? != Some(*written);
        let other = OtherSide {
            state: left.tree,
            files: [(path.clone(), page)].into(),
            base: page.map(|it| it.id),
        };
        Ok(is_overtaken.then_some((taken, other)))
    }

    /// The receipts that the latest revert took from the node, oldest first, unless its ledger has recorded that since.
    pub fn dropped(&self, store: &Snapshot, dir: &NodeDir) -> Result<Vec<Receipt>> {
        let Some(changes) = self.changes.get(dir) else {
            return Ok(Vec::new());
        };
        let (present, _) = store.node(dir)?.ledger()?;
        let mut found = Vec::<Receipt>::new();
        for before in changes {
            let (ledger, _) = NodeFiles::at(store.objects(), *before).ledger()?;
            let Some(tip) = ledger.tips().first().copied() else {
                continue;
            };
            let mut dropped: Vec<_> = ledger
                .chain(tip)
                .take_while(|it| present.get(it.id).is_none())
                .cloned()
                .collect();
            // The side that a join passed over was paid for too.
            let mut known: HashSet<_> = present.receipts().iter().map(|it| it.id).collect();
            known.extend(ledger.chain(tip).map(|it| it.id));
            let passed_over = ledger.receipts().iter().rev();
            dropped.extend(
                passed_over
                    .filter(|it| it.cost.is_paid() && !known.contains(&it.id))
                    .cloned(),
            );
            let newest_of =
                |receipts: &[Receipt]| receipts.iter().position(|it| it.status == Status::Rendered);
            let Some(newest) = newest_of(&dropped).map(|at| &dropped[at]) else {
                continue;
            };
            let records =
                |it: &Receipt| it.attempt() == newest.attempt() || it.rejects.contains(&newest.id);
            // An earlier revert may have taken what came after that render, such as the outcomes of its actions.
            let is_wanted = newest_of(&found).is_none_or(|at| found[at].id == newest.id);
            if is_wanted && dropped.len() > found.len() && !present.receipts().iter().any(records) {
                found = dropped;
            }
        }
        found.reverse();
        Ok(found)
    }
}

impl Suspect {
    fn judge(&self, store: &Snapshot) -> Result<Finding> {
        let objects = store.objects();
        // Most such commits land a side branch, and so only add receipts. One ledger is enough to tell.
        if let Some(Versions {
            old: Some(old),
            new: Some(new),
        }) = self.ledgers.values().next()
            && objects.size(*new)? >= objects.size(*old)?
        {
            return Ok(Finding::Other);
        }
        let changed = HashSet::from_iter(objects.changed_paths(self.before, self.commit.tree)?);
        // To delete state is to start afresh, unless git says that it was a revert or it undoes just one whole commit.
        let is_by_git = self.commit.message.contains("This reverts commit ");
        let is_wiped = objects
            .dir(self.commit.tree, &store.root.world())?
            .is_none()
            && changed.iter().all(|path| store.root.is_state(path));
        if (is_wiped && !is_by_git) || self.leaves_files(store)? {
            return Ok(Finding::Other);
        }
        let mut wanted: HashMap<_, _> =
            self.ledgers.iter().map(|(dir, it)| (dir, it.new)).collect();
        let mut unexplained = changed.clone();
        let mut finding = Finding::Other;
        for undone in ancestors(objects, self.commit.parents.first().copied()).take(MAX_REACH) {
            let undone = undone?;
            let Some(parent) = objects.first_parent(&undone)? else {
                if !undone.parents.is_empty() {
                    finding = Finding::NeedsHistory;
                }
                continue;
            };
            let mut ledgers = changed_ledgers(store, parent.tree, undone.tree)?;
            ledgers.retain(|dir, _| wanted.contains_key(dir));
            if ledgers.is_empty() && unexplained.is_empty() {
                continue;
            }
            let paths = HashSet::from_iter(objects.changed_paths(parent.tree, undone.tree)?);
            // A person's own commit may be undone along with the render that it caused.
            let is_back = |path: &String| {
                objects.entry(parent.tree, path).ok() == objects.entry(self.commit.tree, path).ok()
            };
            if !ledgers.is_empty() || paths.iter().all(is_back) {
                unexplained.retain(|path| !paths.contains(path));
            } else if wanted.is_empty() {
                return Ok(Finding::Other);
            }
            ledgers.retain(|dir, it| wanted[dir] == it.old);
            let is_whole = undone.parents.len() > 1 || paths.is_subset(&changed);
            let is_deletion = |(dir, it): (&NodeDir, &Versions)| {
                it.old.is_none() && !(is_whole && it.new == self.ledgers[dir].old)
            };
            if !is_by_git && ledgers.iter().any(is_deletion) {
                return Ok(Finding::Other);
            }
            wanted.retain(|dir, _| !ledgers.contains_key(*dir));
            if wanted.is_empty() && unexplained.is_empty() {
                return Ok(Finding::Revert);
            }
        }
        Ok(finding)
    }

    /// Whether a file is still as one of the renders that the commit dropped wrote it.
    fn leaves_files(&self, store: &Snapshot) -> Result<bool> {
        let objects = store.objects();
        for dir in self.ledgers.keys() {
            let node_in = |tree| -> Result<_> {
                let tree = objects.dir(tree, &store.root.node(dir))?;
                Ok(NodeFiles { objects, tree })
            };
            let (old, new) = (node_in(self.before)?, node_in(self.commit.tree)?);
            let after = new.standing()?.files;
            for (path, written) in old.standing()?.files {
                let entry = objects.entry(self.commit.tree, &join(&store.root.project, &path))?;
                if after.get(&path) == Some(&written) || hash(objects, entry)? != Some(written) {
                    continue;
                }
                // A render that only recorded a person's version left nothing to take back.
                let ((dropped, _), (kept, _)) = (old.ledger()?, new.ledger()?);
                let wrote = |it: &Receipt| {
                    it.is_render()
                        && kept.get(it.id).is_none()
                        && (it.blobs.is_empty()
                            || it.from.contains_key(&path)
                            || it.cost.provider == Cost::MANUAL)
                };
                if !after.contains_key(&path) || dropped.receipts().iter().any(wrote) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// The commits that this clone has from `tip` back, nearest first.
fn ancestors(objects: &Objects, tip: Option<Oid>) -> impl Iterator<Item = Result<Commit>> {
    let mut queue = VecDeque::from_iter(tip);
    let mut seen = HashSet::default();
    std::iter::from_fn(move || {
        loop {
            match objects.commit_if_here(queue.pop_front()?) {
                Ok(Some(commit)) => {
                    queue.extend(commit.parents.iter().filter(|it| seen.insert(**it)));
                    return Some(Ok(commit));
                }
                Ok(None) => {}
                Err(error) => return Some(Err(error.into())),
            }
        }
    })
}

/// The ledgers that differ between two trees. No blob is read.
fn changed_ledgers(store: &Snapshot, old: Oid, new: Oid) -> Result<BTreeMap<NodeDir, Versions>> {
    let objects = store.objects();
    let world = store.root.world();
    let mut changed = BTreeMap::new();
    objects.compare(
        "",
        objects.dir(old, &world)?,
        objects.dir(new, &world)?,
        &|dir| !dir.contains('/'),
        &mut |path, old, new| {
            if let Some((dir, file)) = path.split_once('/')
                && file == Log::Receipts.file()
            {
                let [old, new] = [old, new].map(|entry| entry.map(|it| it.id));
                changed.insert(dir.into(), Versions { old, new });
            }
        },
    )?;
    Ok(changed)
}
