//! Which files a confined render may read: all, less the places that are closed, plus what is opened inside those.
//!
//! Landlock can only allow. So a place is closed by allowing each of its neighbours, and those of each directory above it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The longest marked path that a file lies under decides. Paths are held with their links resolved.
#[derive(Default)]
pub(super) struct Readable(BTreeMap<PathBuf, Mark>);

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Open,
    Closed,
}

#[derive(Debug, PartialEq)]
pub(super) enum Grant {
    /// A file, or all that is under a directory.
    Contents(PathBuf),
    /// Only the names under a directory.
    Names(PathBuf),
}

impl Readable {
    /// The path need not exist yet. Some containers give `/` as the home directory, and that stays open.
    pub fn close(&mut self, path: &Path) {
        let in_real_parent = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let real = path.canonicalize().ok().or_else(in_real_parent);
        self.0.extend(
            real.filter(|real| real.parent().is_some())
                .map(|real| (real, Mark::Closed)),
        );
    }

    /// Opens a path inside a closed place, but never that place itself.
    pub fn open(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize()
            && !self.is_real_path_open(&real)
        {
            self.0.entry(real).or_insert(Mark::Open);
        }
    }

    /// Opens a path at the user's word. What is closed further down stays closed.
    pub fn allow(&mut self, path: &Path) {
        self.0
            .extend(path.canonicalize().map(|real| (real, Mark::Open)));
    }

    /// Opens a path with all that is under it.
    pub fn allow_whole(&mut self, path: &Path) {
        if let Ok(real) = path.canonicalize() {
            self.0.retain(|marked, _| !marked.starts_with(&real));
            self.0.insert(real, Mark::Open);
        }
    }

    pub fn is_open(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|real| self.is_real_path_open(&real))
    }

    /// Whether the path is one of the closed places, and not merely inside one.
    pub fn is_closed_itself(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|real| self.0.get(&real) == Some(&Mark::Closed))
    }

    fn is_real_path_open(&self, real: &Path) -> bool {
        real.ancestors().find_map(|above| self.0.get(above)) != Some(&Mark::Closed)
    }

    pub fn grants(&self) -> Vec<Grant> {
        let mut grants = Vec::new();
        self.grant(Path::new("/"), &mut grants);
        for (path, _) in self.0.iter().filter(|(_, mark)| **mark == Mark::Open) {
            self.grant(path, &mut grants);
        }
        grants
    }

    /// Grants an open path, less what is marked under it.
    fn grant(&self, path: &Path, grants: &mut Vec<Grant>) {
        let below = self
            .0
            .iter()
            .filter(|(marked, mark)| **mark == Mark::Closed && marked.starts_with(path));
        let closed: Vec<_> = below.map(|(marked, _)| marked).collect();
        if closed.is_empty() {
            return grants.push(Grant::Contents(path.to_owned()));
        }
        if !closed.iter().any(|marked| marked.is_dir()) {
            grants.push(Grant::Names(path.to_owned()));
        }
        for entry in path.read_dir().into_iter().flatten().flatten() {
            // A rule on a link would open its target, which is judged where it lies.
            let is_link = entry.file_type().map_or(true, |kind| kind.is_symlink());
            if !is_link && !self.0.contains_key(&entry.path()) {
                self.grant(&entry.path(), grants);
            }
        }
    }
}
