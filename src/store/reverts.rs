//! Finds the renders that a person has taken back with `git revert`.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::{NodeFiles, Result, Snapshot, TRAILER};
use crate::host::git::Oid;
use crate::pure::id::NodeDir;
use crate::pure::ledger::{Receipt, Status};

/// The first pass after a revert records it, so this only has to span the commits between two passes.
const MAX_COMMITS: usize = 256;

/// The reverts in recent history.
#[derive(Default)]
pub struct Reverts {
    /// For each node that a revert changed, its directory before. Nearest first.
    changes: HashMap<NodeDir, Vec<Option<Oid>>>,
    /// For each of those nodes, its directory after the nearest.
    left: HashMap<NodeDir, Option<Oid>>,
    /// This clone's history ends at a revert of one of our commits, and so cannot show what that took back.
    pub is_cut_off: bool,
}

impl Reverts {
    pub fn read(store: &Snapshot) -> Result<Self> {
        let (objects, world) = (store.objects(), store.root.world());
        let mut reverts = Self::default();
        let (mut queue, mut seen) = (VecDeque::from_iter(store.base), HashSet::default());
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
            let Some(commit) = objects.commit_if_here(id)? else {
                continue;
            };
            queue.extend(commit.parents.iter().filter(|parent| seen.insert(**parent)));
            // git and the forges all put the word in the message. A commit that only loses state is no verdict.
            let says_so = commit.message.to_lowercase().contains("revert")
                && !commit.message.lines().any(|line| line.starts_with(TRAILER));
            let Some(&parent) = commit.parents.first().filter(|_| says_so) else {
                continue;
            };
            let Some(parent) = objects.commit_if_here(parent)? else {
                reverts.is_cut_off |= commit.message.starts_with("Revert \"prose: ");
                continue;
            };
            let (before, after) = (
                objects.dir(parent.tree, &world)?,
                objects.dir(commit.tree, &world)?,
            );
            let Some(before) = before.filter(|before| Some(*before) != after) else {
                continue;
            };
            for (dir, entry) in objects.children(before)? {
                let now = after
                    .map(|after| objects.dir(after, &dir))
                    .transpose()?
                    .flatten();
                if now != entry.as_dir() {
                    reverts.left.entry(dir.as_str().into()).or_insert(now);
                    reverts
                        .changes
                        .entry(dir.into())
                        .or_default()
                        .push(entry.as_dir());
                }
            }
        }
        Ok(reverts)
    }

    /// Whether a revert changed the node, and it has not rendered since.
    pub fn stands_as_left(&self, store: &Snapshot, dir: &NodeDir) -> Result<bool> {
        let Some(&tree) = self.left.get(dir) else {
            return Ok(false);
        };
        Ok(NodeFiles {
            objects: store.objects(),
            tree,
        }
        .standing()?
        .fingerprinted
            == store.standing(dir)?.fingerprinted)
    }

    /// The receipts that the latest revert took from the node, oldest first, unless its ledger has recorded that since.
    pub fn dropped(&self, store: &Snapshot, dir: &NodeDir) -> Result<Vec<Receipt>> {
        let Some(changes) = self.changes.get(dir) else {
            return Ok(Vec::new());
        };
        let (present, _) = store.node(dir)?.ledger()?;
        let mut found = Vec::<Receipt>::new();
        for before in changes {
            let (ledger, _) = NodeFiles {
                objects: store.objects(),
                tree: *before,
            }
            .ledger()?;
            let Some(tip) = ledger.tips().first().copied() else {
                continue;
            };
            let dropped: Vec<_> = ledger
                .chain(tip)
                .take_while(|it| present.get(it.id).is_none())
                .cloned()
                .collect();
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
