//! Finds out before a render whether the remote would take its result.
//!
//! `git push --dry-run` runs none of the server's hooks, and nor does a push that changes nothing. Only a real one tells.

use super::claims::nonce;
use super::error::{Error, Result};
use super::link::{FETCHED_KEPT, Link, SHARED_KEPT, Tips};
use crate::host::git::{Push, Pushed};

const MESSAGE: &str = "prose: check that the remote takes pushes";

impl Link<'_> {
    /// Fails if a paid render could be left neither on the branch nor among the remote's kept renders.
    pub fn probe(&self) -> Result<()> {
        if self.takes_kept_renders()? {
            return Ok(());
        }
        // Some servers take only branches. An empty commit stays in the history, so a clone makes one only once.
        let cache = self.context.cache();
        let branch = format!("{}/{}", self.name, self.state_branch());
        if cache.load("pushable").as_ref() == Some(&branch) {
            return Ok(());
        }
        for _ in 0..8 {
            let Tips { upstream, state } = self.fetched_tips()?;
            let message = match &self.branch.side {
                Some(side) if state == upstream => side.signed_off(MESSAGE, upstream),
                _ => MESSAGE.to_owned(),
            };
            let tree = self.context.repo.objects.commit(state)?.tree;
            let empty = self.write_commit(tree, &[state], &message)?;
            match self.send(&[self.push_of(empty)])? {
                Pushed::Done => {
                    cache.save("pushable", &branch);
                    return Ok(());
                }
                Pushed::Overtaken => self.fetch(&[])?,
                Pushed::Refused(why) => {
                    return Err(
                        self.refused(why, "it keeps no renders either, so none was started")
                    );
                }
            }
        }
        Err(Error::Contended)
    }

    /// Pushes a ref beside the kept renders, and deletes it again.
    fn takes_kept_renders(&self) -> Result<bool> {
        let name = format!("{SHARED_KEPT}probe");
        let tree = self.context.repo.objects.edit(None, &Default::default())?;
        let message = format!("{MESSAGE}\n\nNonce: {:032x}", nonce());
        let commit = self.write_commit(tree, &[], &message)?;
        let there = self.context.repo.resolve(&format!("{FETCHED_KEPT}probe"))?;
        match self.send(&[Push::replacing(name.clone(), there, Some(commit))])? {
            // If it cannot be deleted, the next probe replaces it.
            Pushed::Done => drop(self.send(&[Push::replacing(name, Some(commit), None)])),
            // The remote has just taken another runner's probe.
            Pushed::Overtaken => {}
            Pushed::Refused(_) => return Ok(false),
        }
        Ok(true)
    }
}
