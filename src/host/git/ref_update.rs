//! Edits of refs that are checked and locked first, and made later.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use super::own_lock::OwnLock;
use super::{Error, Oid, RefEdit, Repo, Result};

/// Dropping it, or our death, ends git's input, and git then lets go of the refs unchanged.
pub struct RefUpdate<'a> {
    repo: &'a Repo,
    reflog: &'a str,
    lock: &'a File,
    git: Child,
    claimed: Vec<OwnLock>,
}

impl<'a> RefUpdate<'a> {
    /// Starts git, which is ready by the time that the caller is.
    pub fn open(repo: &'a Repo, reflog: &'a str, lock: &'a File) -> Result<Self> {
        Ok(Self {
            git: repo.update_ref(reflog).converse(lock)?,
            repo,
            reflog,
            lock,
            claimed: Vec::new(),
        })
    }

    /// After this nobody else can move these refs.
    pub fn prepare(&mut self, edits: &[RefEdit]) -> Result<()> {
        let script = self.repo.ref_script(edits) + "prepare\0";
        if self.ask(&script, "prepare: ok") {
            return Ok(());
        }
        // Its standard error was our lock, so the reason takes a second try.
        self.end();
        self.repo
            .update_ref(self.reflog)
            .input(script + "abort\0")
            .holding(self.lock)
            .run()?;
        self.git = self.repo.update_ref(self.reflog).converse(self.lock)?;
        self.ask(&(self.repo.ref_script(edits) + "prepare\0"), "prepare: ok")
            .then_some(())
            .ok_or_else(failed)
    }

    /// Notes that the locks on `branch` and on `HEAD` are ours. `HEAD` must point at that branch, which is prepared.
    pub fn claim_locks(&mut self, branch: &str) {
        self.claimed = self.repo.locks_to_move(branch);
        self.claimed.iter().for_each(OwnLock::claim);
    }

    pub fn commit(mut self) -> Result<()> {
        self.ask("commit\0", "commit: ok")
            .then_some(())
            .ok_or_else(failed)
    }

    fn ask(&mut self, script: &str, wanted: &str) -> bool {
        self.git
            .stdin
            .as_mut()
            .zip(self.git.stdout.as_mut())
            .is_some_and(|(input, output)| {
                input.write_all(script.as_bytes()).is_ok()
                    && BufReader::new(output)
                        .lines()
                        .map_while(Result::ok)
                        .any(|line| line == wanted)
            })
    }

    fn end(&mut self) {
        let _ = self.git.wait();
    }
}

impl Drop for RefUpdate<'_> {
    fn drop(&mut self) {
        self.end();
        for lock in &self.claimed {
            drop(lock.remove_if_ours());
        }
    }
}

fn failed() -> Error {
    Error::Command {
        command: "update-ref".to_owned(),
        stderr: "the branch could not be moved".to_owned(),
    }
}

impl Repo {
    /// Clears the locks of an update of ours that died with its machine while it moved the branch to `commit`.
    pub fn clear_dead_update(&self, commit: Oid) -> Result<()> {
        let Some(branch) = self.branch()? else {
            return Ok(());
        };
        self.locks_to_move(&branch)
            .iter()
            .try_for_each(OwnLock::remove_if_ours)?;
        // git writes a branch's new value into its lock, which proves whose that is even before it has a witness.
        let lock = OwnLock::of(self, &self.common_dir.join(branch)).path;
        if std::fs::read_to_string(&lock).is_ok_and(|text| text.trim() == commit.to_string()) {
            std::fs::remove_file(&lock).map_err(Error::io(lock))?;
        }
        Ok(())
    }

    /// The locks that git holds while it moves the current branch.
    fn locks_to_move(&self, branch: &str) -> Vec<OwnLock> {
        let mut files = match self.reftable {
            true => vec![
                self.common_dir.join("reftable/tables.list"),
                self.git_dir.join("reftable/tables.list"),
            ],
            false => vec![self.common_dir.join(branch), self.git_dir.join("HEAD")],
        };
        files.dedup();
        files.iter().map(|file| OwnLock::of(self, file)).collect()
    }
}
