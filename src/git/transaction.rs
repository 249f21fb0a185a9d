//! Edits of refs that are checked and locked first, and made later.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::time::Duration;

use super::{Error, Oid, RefEdit, Repo, Result};

/// Dropping it, or our death, ends git's input, and git then lets go of the refs unchanged.
pub struct Transaction<'a> {
    repo: &'a Repo,
    reflog: &'a str,
    lock: &'a File,
    git: Child,
}

impl<'a> Transaction<'a> {
    /// Starts git, which is ready by the time that the caller is.
    pub fn open(repo: &'a Repo, reflog: &'a str, lock: &'a File) -> Result<Self> {
        Ok(Self { git: repo.update_ref(reflog).converse(lock)?, repo, reflog, lock })
    }

    /// After this nobody else can move these refs.
    pub fn prepare(&mut self, edits: &[RefEdit]) -> Result<()> {
        let script = self.repo.ref_script(edits) + "prepare\0";
        if self.ask(&script, "prepare: ok") {
            return Ok(());
        }
        // Its standard error was our lock, so the reason takes a second try.
        self.end();
        self.repo.update_ref(self.reflog).input(script + "abort\0").holding(self.lock).run()?;
        self.git = self.repo.update_ref(self.reflog).converse(self.lock)?;
        self.ask(&(self.repo.ref_script(edits) + "prepare\0"), "prepare: ok").then_some(()).ok_or_else(failed)
    }

    pub fn commit(mut self) -> Result<()> {
        self.ask("commit\0", "commit: ok").then_some(()).ok_or_else(failed)
    }

    fn ask(&mut self, script: &str, wanted: &str) -> bool {
        self.git.stdin.as_mut().zip(self.git.stdout.as_mut()).is_some_and(|(input, output)| {
            input.write_all(script.as_bytes()).is_ok()
                && BufReader::new(output).lines().map_while(Result::ok).any(|line| line == wanted)
        })
    }

    fn end(&mut self) {
        let _ = self.git.wait();
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.end();
    }
}

fn failed() -> Error {
    Error::Command { command: "update-ref".to_owned(), stderr: "the branch could not be moved".to_owned() }
}

impl Repo {
    /// Clears the locks of a transaction of ours that died with its machine. The branch's lock shows whose it is,
    /// for it names a commit with this tree; the others were made in the same moment.
    pub fn clear_dead_transaction(&self, tree: Oid, journal: &str) -> Result<()> {
        let Some(branch) = self.branch()? else { return Ok(()) };
        let lock = self.common_dir.join(format!("{branch}.lock"));
        let named = std::fs::read_to_string(&lock).ok().and_then(|text| text.trim().parse().ok());
        if named.is_none_or(|id| !self.objects.commit(id).is_ok_and(|commit| commit.tree == tree)) {
            return Ok(());
        }
        let made = |path: &std::path::Path| path.metadata().and_then(|meta| meta.modified()).ok();
        let (moment, common) = (made(&lock), &self.common_dir);
        let others =
            [self.git_dir.join("HEAD.lock"), common.join("packed-refs.lock"), common.join(format!("{journal}.lock"))];
        for path in others.into_iter().chain([lock]) {
            let gap =
                made(&path).zip(moment).map(|(a, b)| a.duration_since(b).unwrap_or_else(|early| early.duration()));
            if gap.is_some_and(|gap| gap < Duration::from_secs(2)) {
                std::fs::remove_file(&path).map_err(Error::io(path))?;
            }
        }
        Ok(())
    }
}
