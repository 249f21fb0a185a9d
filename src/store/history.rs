//! Earlier versions of a path. History may be shallow, so not finding one is no error.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{Result, Snapshot};
use crate::outside::git::{Entry, Objects, Oid};

/// Walks back from some commits, nearest first, and yields each distinct entry at a path.
pub struct History<'a> {
    objects: &'a Objects,
    path: String,
    queue: VecDeque<Oid>,
    seen: HashSet<Oid>,
    commits_left: usize,
}

impl<'a> History<'a> {
    pub fn of(
        objects: &'a Objects,
        path: String,
        from: impl IntoIterator<Item = Oid>,
        max_commits: usize,
    ) -> Self {
        Self {
            objects,
            path,
            queue: from.into_iter().collect(),
            seen: HashSet::default(),
            commits_left: max_commits,
        }
    }

    /// The next version, and a commit that has it.
    pub fn next(&mut self) -> Result<Option<(Oid, Entry)>> {
        while self.commits_left > 0
            && let Some(id) = self.queue.pop_front()
        {
            self.commits_left -= 1;
            let Some(commit) = self.objects.commit_if_here(id)? else {
                continue;
            };
            self.queue.extend(
                commit
                    .parents
                    .into_iter()
                    .filter(|parent| self.seen.insert(*parent)),
            );
            if let Some(entry) = self
                .objects
                .entry(commit.tree, &self.path)?
                .filter(|entry| self.seen.insert(entry.id))
            {
                return Ok(Some((id, entry)));
            }
        }
        Ok(None)
    }
}

/// At a merge the side that lacks the path goes first, since the other may only have an older version of what that deleted.
pub(super) fn last_before_deletion(
    objects: &Objects,
    path: &str,
    tip: Option<Oid>,
) -> Result<Option<Entry>> {
    let (mut stack, mut seen) = (Vec::new(), HashSet::default());
    let mut ids = Vec::from_iter(tip);
    loop {
        let mut sides = Vec::new();
        for id in ids.into_iter().rev().filter(|id| seen.insert(*id)) {
            let Some(commit) = objects.commit_if_here(id)? else {
                continue;
            };
            sides.push((objects.entry(commit.tree, path)?, commit.parents));
        }
        sides.sort_by_key(|(entry, _)| entry.is_none());
        stack.extend(sides);
        match stack.pop() {
            Some((None, parents)) => ids = parents,
            found => return Ok(found.and_then(|(entry, _)| entry)),
        }
    }
}

/// Where to look for earlier versions: also in commits that a rebase or a sync replaced.
pub(super) fn tips_of_history(store: &Snapshot) -> Result<Vec<Oid>> {
    let rebased = store.repo.resolve("ORIG_HEAD").unwrap_or_default();
    let replaced = store.repo.resolve(&store.repo.private_ref("replaced"))?;
    Ok(store
        .base
        .into_iter()
        .chain(rebased)
        .chain(replaced)
        .collect())
}
