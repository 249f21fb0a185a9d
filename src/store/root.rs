//! Where the OpenProse root is, and the paths under it. All paths are relative to the repository's top.

use std::path::{Path, PathBuf};

use super::{Error, Result};
use crate::host::git::{self, File, Objects, Oid, Repo, join};
use crate::pure::id::NodeDir;

#[derive(Clone, Debug)]
pub struct Root {
    pub dir: String,
    /// What globs and scripts are relative to.
    pub project: String,
}

impl Root {
    pub const ATTACHED: &'static str = ".agents/prose";
    /// What holds the nodes' directories.
    pub const WORLD: &'static str = "state/world-model/";

    pub const ANSWERS: &'static str = "state/answers/";
    pub const MEMORIES: &'static str = "state/agents";

    pub fn new(dir: &str) -> Self {
        let holder = dir
            .strip_suffix(Self::ATTACHED)
            .filter(|holder| holder.is_empty() || holder.ends_with('/'));
        Self {
            dir: dir.to_owned(),
            project: holder
                .map_or(dir, |holder| holder.trim_end_matches('/'))
                .to_owned(),
        }
    }

    /// The root at `start` or, unless `exact`, the nearest above it; on disk or in `HEAD`.
    pub fn find(repo: &Repo, start: &str, exact: bool) -> Result<Self> {
        let head = repo
            .resolve("HEAD")?
            .map(|commit| repo.objects.commit(commit))
            .transpose()?;
        let tree = head.map_or(repo.objects.empty_tree(), |commit| commit.tree);
        let on_disk = |path: &str| repo.work_dir.as_ref().map(|top| top.join(path));
        let is_dir = |path: &str| {
            Ok::<_, Error>(
                on_disk(path).is_some_and(|dir| dir.is_dir())
                    || repo.objects.dir(tree, path)?.is_some(),
            )
        };
        let has_contracts = |path: &str, deep: bool| {
            let found =
                on_disk(path).is_some_and(|dir| contracts_on_disk(&dir, deep).next().is_some());
            Ok::<_, Error>(found || !contracts_in(&repo.objects, tree, path, deep)?.is_empty())
        };
        let mut dir = start;
        loop {
            let attached = join(dir, Self::ATTACHED);
            if is_dir(&attached)? {
                return Ok(Self::new(&attached));
            }
            let last = exact || dir.is_empty();
            let has_state = || is_dir(&join(dir, "state/world-model/@forme"));
            if has_state()?
                || has_contracts(&join(dir, "src"), true)?
                || (last && has_contracts(dir, false)?)
            {
                return Ok(Self::new(dir));
            }
            if last {
                return Err(Error::NoRoot(
                    on_disk(start)
                        .unwrap_or_else(|| repo.git_dir.clone())
                        .display()
                        .to_string(),
                ));
            }
            dir = dir.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
    }

    pub fn path(&self, inside: &str) -> String {
        join(&self.dir, inside)
    }

    /// The inverse of `path`.
    pub fn inside<'p>(&self, path: &'p str) -> Option<&'p str> {
        under(&self.dir, path)
    }

    pub fn in_project<'p>(&self, path: &'p str) -> Option<&'p str> {
        under(&self.project, path)
    }

    /// A diagnostic on one line, with its place and next step.
    pub fn describe(&self, problem: &crate::pure::compile::Diagnostic) -> String {
        format!(
            "{}:{}: {}; {}",
            self.path(&problem.path),
            problem.line,
            problem.message,
            problem.help
        )
    }

    pub fn world(&self) -> String {
        self.path(Self::WORLD.trim_end_matches('/'))
    }

    pub fn node(&self, dir: &NodeDir) -> String {
        join(&self.world(), dir.as_str())
    }

    /// The memory of a function, or of a node's agents.
    pub fn memory(&self, dir: &NodeDir) -> String {
        self.path(&format!("{}/{dir}", Self::MEMORIES))
    }

    /// Whether a path is state: this root's, or that of another in the same repository.
    pub fn is_state(&self, path: &str) -> bool {
        self.inside(path)
            .is_some_and(|inside| under("state", inside).is_some())
            || path.contains(Self::WORLD)
    }

    pub fn on_disk(&self, repo: &Repo) -> Option<PathBuf> {
        repo.work_dir.as_ref().map(|top| top.join(&self.dir))
    }

    /// The contracts in a tree: those under `src/`, or where it has none, those in the root itself.
    pub fn contracts(&self, objects: &Objects, tree: Oid) -> Result<Vec<File>> {
        let found = contracts_in(objects, tree, &self.path("src"), true)?;
        if found.is_empty() {
            contracts_in(objects, tree, &self.dir, false)
        } else {
            Ok(found)
        }
    }
}

pub fn is_contract(path: &str) -> bool {
    const ENDING: &[u8] = b".prose.md";
    path.len() > ENDING.len()
        && path.as_bytes()[path.len() - ENDING.len()..].eq_ignore_ascii_case(ENDING)
}

fn under<'p>(dir: &str, path: &'p str) -> Option<&'p str> {
    match path.strip_prefix(dir)? {
        rest if dir.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

fn contracts_in(objects: &Objects, tree: Oid, dir: &str, deep: bool) -> Result<Vec<File>> {
    let tree = objects.dir(tree, dir)?;
    Ok(objects.files_where(tree, dir, &|_| deep, &is_contract)?)
}

pub fn contracts_on_disk(dir: &Path, deep: bool) -> impl Iterator<Item = walkdir::DirEntry> {
    let walk = walkdir::WalkDir::new(dir).max_depth(if deep { usize::MAX } else { 1 });
    walk.into_iter().flatten().filter(|entry| {
        !entry.file_type().is_dir() && entry.file_name().to_str().is_some_and(is_contract)
    })
}

pub fn read_contract(path: &Path) -> Result<Vec<u8>> {
    Ok(std::fs::File::open(path)
        .and_then(crate::pure::contract::head_of)
        .map_err(git::Error::io(path))?)
}
