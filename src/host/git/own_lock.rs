//! Tells a lock file of ours from one of git's, so that a crash leaves none that we would have to guess about.
//!
//! While we hold a lock, a hard link to it is its witness. A lock that is the same file as its witness is ours.
//! Callers hold the commit lock, so a lock of ours that they find belongs to a process that is dead.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Error, Repo, Result};

pub(super) struct OwnLock {
    pub path: PathBuf,
    pub witness: PathBuf,
}

impl OwnLock {
    /// The lock that git takes to change `file`.
    pub fn of(repo: &Repo, file: &Path) -> Self {
        let name = blake3::hash(file.as_os_str().as_encoded_bytes()).to_hex();
        Self {
            path: file.with_added_extension("lock"),
            witness: repo.git_dir.join("prose/held").join(&name[..16]),
        }
    }

    /// Notes that the lock, as it is now, is ours. If that fails, a crash leaves a lock for a person to delete.
    pub fn claim(&self) {
        self.forget();
        let _ = std::fs::hard_link(&self.path, &self.witness);
    }

    /// Drops the witness, and makes sure that there is a directory for the next.
    pub fn forget(&self) {
        if std::fs::remove_file(&self.witness).is_err() {
            let _ = std::fs::create_dir(self.witness.with_file_name(""));
        }
    }

    pub fn remove_if_ours(&self) -> Result<()> {
        let identity = |path: &Path| {
            path.symlink_metadata()
                .ok()
                .map(|meta| (meta.dev(), meta.ino()))
        };
        if identity(&self.witness).is_some_and(|witness| identity(&self.path) == Some(witness)) {
            std::fs::remove_file(&self.path).map_err(Error::io(&self.path))?;
        }
        self.forget();
        Ok(())
    }
}
