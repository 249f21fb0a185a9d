//! Which of the files that a pass would write have changes that are not committed.

use foldhash::HashSet;

use super::{CommitLock, Context, Result, leftovers};
use crate::host::git::join;
use crate::pure::id::NodeDir;
use crate::store::Snapshot;

/// The disk is compared first. Filters and sparse checkouts also make it differ, and only then is git asked, once.
pub struct Uncommitted<'a> {
    context: &'a Context,
    /// False where commits do not go through the work tree, so that nothing there is in the way.
    pub matters: bool,
    paths: Option<HashSet<String>>,
}

impl<'a> Uncommitted<'a> {
    pub fn new(context: &'a Context, matters: bool) -> Self {
        Self {
            context,
            matters,
            paths: None,
        }
    }

    /// To be called after a commit.
    pub fn forget(&mut self) {
        self.paths = None;
    }

    /// Whether a node's state has such changes.
    pub fn in_state(&mut self, store: &Snapshot, dir: &NodeDir) -> Result<bool> {
        let path = store.root.node(dir);
        if !self.matters
            || store.is_changed(dir)
            || store.repo.disk_equals(&path, store.node(dir)?.tree)?
        {
            return Ok(false);
        }
        self.is_any_under(&path)
    }

    /// The folder of a function's memory, if that has such changes, as it does after `run`.
    pub fn in_memory(&mut self, store: &Snapshot, dir: &NodeDir) -> Result<Option<String>> {
        let path = store.root.memory(dir);
        let committed = store.objects().dir(store.tree, &path)?;
        if !self.matters || store.repo.disk_equals(&path, committed)? {
            return Ok(None);
        }
        Ok(self.is_any_under(&path)?.then_some(path))
    }

    fn is_any_under(&mut self, dir: &str) -> Result<bool> {
        Ok(self.paths()?.iter().any(|file| {
            file.strip_prefix(dir)
                .is_some_and(|rest| rest.starts_with('/'))
        }))
    }

    /// The first of these files of the project that has such changes, by its path from the top.
    pub fn among<'p>(
        &mut self,
        store: &Snapshot,
        files: impl Iterator<Item = &'p String>,
    ) -> Result<Option<String>> {
        if !self.matters {
            return Ok(None);
        }
        for path in files.map(|path| join(&store.root.project, path)) {
            let committed = store.objects().entry(store.tree, &path)?;
            if store.repo.disk_has(&path, committed) {
                continue;
            }
            // git does not list an ignored file, and would replace it.
            let is_uncommitted = match committed {
                Some(_) => self.paths()?.contains(&path),
                None => !leftovers::all(self.context)?.covers(&path),
            };
            if is_uncommitted {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    fn paths(&mut self) -> Result<&HashSet<String>> {
        if self.paths.is_none() {
            let Context { repo, root, .. } = self.context;
            // An event that is being committed is in the index before it is on the branch.
            let _between_commits = CommitLock::acquire(repo).ok();
            let ours = leftovers::all(self.context)?;
            self.paths = Some(
                repo.uncommitted(&root.project)?
                    .into_iter()
                    .filter(|path| !ours.covers(path))
                    .collect(),
            );
        }
        Ok(self.paths.get_or_insert_default())
    }
}
