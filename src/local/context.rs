//! Where a command runs, and the private refs that it keeps things under.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Cache, CommitLock, Result};
use crate::host::git::{Oid, Repo};
use crate::host::settings::Settings;
use crate::pure::id::{Digest, NodeDir};
use crate::store::{Root, Snapshot, Watched};

/// A repository with a root in it, and how this clone is set up.
pub struct Context {
    pub repo: Repo,
    pub root: Root,
    pub settings: Settings,
}

impl Context {
    pub fn snapshot_at(&self, commit: Option<Oid>) -> Result<Snapshot<'_>> {
        Snapshot::at(&self.repo, &self.root, commit)
    }

    /// The bytes of a plain file in a tree, by its path in the root.
    pub fn root_file(&self, tree: Oid, path: &str) -> Result<Option<Arc<Vec<u8>>>> {
        Ok(self.repo.objects.file(tree, &self.root.path(path))?)
    }

    pub fn cache(&self) -> Cache {
        Cache::of(&self.repo, &self.root)
    }

    /// Where a node's paid calls are noted while its script runs. It is outside `.git/prose/`, which may be deleted.
    pub fn call_journal(&self, dir: &NodeDir) -> PathBuf {
        self.repo.git_dir.join(format!(
            "prose-calls/{}.jsonl",
            Digest::of(self.root.node(dir)).short()
        ))
    }

    /// The project's files in a tree, with the walks that the last pass saved.
    pub fn watched(&self, tree: Oid) -> Watched<'_> {
        let mut watched = Watched::new(&self.repo, &self.root, tree);
        watched.walks = self.cache().load("globs").unwrap_or_default();
        watched
    }
}

/// A private ref that holds one tree, in a commit without parents.
pub(super) struct Holder<'a> {
    repo: &'a Repo,
    name: String,
    message: &'static str,
}

impl<'a> Holder<'a> {
    pub fn new(repo: &'a Repo, name: &str, message: &'static str) -> Self {
        Self {
            repo,
            name: repo.private_ref(name),
            message,
        }
    }

    pub fn tree(&self) -> Result<Option<Oid>> {
        self.repo
            .resolve(&self.name)?
            .map(|commit| Ok(self.repo.objects.commit(commit)?.tree))
            .transpose()
    }

    /// The commit that `set` makes of a tree, in memory.
    pub fn commit_of(&self, tree: Oid) -> Result<Oid> {
        Ok(self.repo.commit(tree, &[], self.message, 0)?)
    }

    pub fn set(&self, tree: Oid, lock: &CommitLock) -> Result<()> {
        self.point_at(self.commit_of(tree)?, lock)
    }

    pub fn point_at(&self, commit: Oid, lock: &CommitLock) -> Result<()> {
        self.repo.objects.persist([commit])?;
        Ok(self.repo.set_private_ref(&self.name, commit, &lock.0)?)
    }

    pub fn clear(&self, lock: &CommitLock) -> Result<()> {
        Ok(self.repo.remove_private_ref(&self.name, &lock.0)?)
    }
}
