//! The mark that `pre-commit` leaves. Moving `HEAD` while the user's editor is open would make their
//! commit fail, so passes hold back until `post-commit` clears it.

use std::path::PathBuf;
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};

use crate::host::disk;
use crate::host::git::Repo;

/// An aborted commit runs no hook. Where we know its process we see it end; elsewhere we can only wait.
const EXPIRES: Duration = Duration::from_secs(10 * 60);
const EXPIRES_WITH_PROCESS: Duration = Duration::from_secs(4 * 60 * 60);

pub struct CommitMark(PathBuf);

impl CommitMark {
    pub fn of(repo: &Repo) -> Self {
        Self(repo.git_dir.join("prose/committing"))
    }

    /// `process` is the `git commit`, if it is known.
    pub fn leave(&self, process: Option<i32>) -> std::io::Result<()> {
        disk::make_parent(&self.0)?;
        std::fs::write(
            &self.0,
            process.map(|id| id.to_string()).unwrap_or_default(),
        )
    }

    pub fn clear(&self) {
        let _ = std::fs::remove_file(&self.0);
    }

    pub fn is_live(&self) -> bool {
        let Ok(text) = std::fs::read_to_string(&self.0) else {
            return false;
        };
        let age = self
            .0
            .metadata()
            .and_then(|meta| meta.modified())
            .map(|time| time.elapsed().unwrap_or_default());
        match text.parse().ok().and_then(Pid::from_raw) {
            Some(process) => {
                test_kill_process(process) != Err(rustix::io::Errno::SRCH)
                    && age.is_ok_and(|age| age < EXPIRES_WITH_PROCESS)
            }
            None => age.is_ok_and(|age| age < EXPIRES),
        }
    }
}
