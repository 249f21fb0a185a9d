//! Earlier versions of a path. History may be shallow, so not finding one is no error.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::{NodeFiles, Result, Snapshot};
use crate::host::git::{Entry, Objects, Oid, join};
use crate::pure::id::{BlobId, Digest, NodeDir};

/// A page may have been edited long before its source changes.
const MAX_COMMITS: usize = 10_000;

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
    let mut stack = Vec::new();
    let mut seen = HashSet::default();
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

impl<'a> Snapshot<'a> {
    /// The versions of a project's file in the commits that lead to this one. No commit that was dropped is among them.
    pub fn source_versions(&self, path: &str) -> History<'a> {
        let path = join(&self.root.project, path);
        History::of(self.objects(), path, self.base, MAX_COMMITS)
    }

    /// The versions of a path, also in commits that a rebase or a sync replaced.
    fn versions(&self, path: String, max_commits: usize) -> Result<History<'a>> {
        let rebased = self.repo.resolve("ORIG_HEAD").unwrap_or_default();
        let replaced = self.repo.resolve(&self.repo.private_ref("replaced"))?;
        Ok(History::of(
            self.objects(),
            path,
            self.base.into_iter().chain(rebased).chain(replaced),
            max_commits,
        ))
    }

    /// The version of a project's file that a render wrote. This clone may lack its bytes. A receipt from before 0.3
    /// names no `blob`, so history is searched for the hash.
    pub fn written(
        &self,
        path: &str,
        wanted: Digest,
        blob: Option<&BlobId>,
    ) -> Result<Option<Oid>> {
        if let Some(blob) = blob {
            return Ok(blob.as_str().parse().ok());
        }
        let mut versions = self.versions(join(&self.root.project, path), MAX_COMMITS)?;
        while let Some((_, entry)) = versions.next()? {
            // A partial clone that is offline cannot read it.
            if hash(self.objects(), Some(entry)).is_ok_and(|hash| hash == Some(wanted)) {
                return Ok(Some(entry.id));
            }
        }
        Ok(None)
    }

    /// The latest version of a project's file from which both of these come.
    pub(super) fn last_shared(&self, path: &str, one: Oid, other: Oid) -> Result<Option<Oid>> {
        if one == other {
            return Ok(Some(one));
        }
        let path = join(&self.root.project, path);
        let mut commits = [None, None];
        let mut versions = self.versions(path.clone(), MAX_COMMITS)?;
        while let Some((commit, entry)) = versions.next()? {
            if let Some(side) = [one, other].iter().position(|id| *id == entry.id) {
                commits[side] = Some(commit);
            }
            if let [Some(one), Some(other)] = commits
                && let Some(fork) = self.repo.merge_base(one, other)?
            {
                return Ok(self
                    .objects()
                    .entry(self.objects().commit(fork)?.tree, &path)?
                    .map(|entry| entry.id));
            }
        }
        if self.repo.is_shallow() {
            Err(crate::pure::plan::Blocked::Shallow.into())
        } else {
            Ok(None)
        }
    }

    /// The latest state of a node's directory that is wanted, which may be the present one.
    pub(super) fn earlier_state(
        &self,
        dir: &NodeDir,
        is_wanted: &dyn Fn(NodeFiles) -> Result<bool>,
    ) -> Result<Option<NodeFiles<'a>>> {
        let mut files = self.node(dir)?;
        let mut versions = self.versions(self.root.node(dir), usize::MAX)?;
        while !is_wanted(files)? {
            let Some((_, entry)) = versions.next()? else {
                return Ok(None);
            };
            files.tree = entry.as_dir();
        }
        Ok(Some(files))
    }
}

pub(super) fn hash(objects: &Objects, entry: Option<Entry>) -> Result<Option<Digest>> {
    Ok(objects
        .read_entry(entry.filter(|entry| entry.is_file()))?
        .map(|bytes| Digest::of(&**bytes)))
}
