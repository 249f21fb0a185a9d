//! What a clone must find out about side branches: those that it has not fetched, or has not been told of.

use super::lay::Laid;
use super::refs::Side;
use super::trail;
use crate::host::git::Repo;
use crate::local::context::Context;
use crate::store::{Error, Result, Snapshot};

impl Side {
    /// A clone of one branch does not know the remote's default. So before a branch that is there is first taken for a
    /// side branch, the remote is asked.
    pub fn check_there(&self, repo: &Repo, remote: &str) -> Result<()> {
        let Some(tip) = self.fetched_branch(repo)? else {
            return Ok(());
        };
        if trail::footing(&repo.objects, tip)?.is_some_and(|it| it.name == self.source) {
            return Ok(());
        }
        let ask = repo
            .networked()
            .args(["ls-remote", "--symref", "--", remote, "HEAD"]);
        if ask
            .may_prompt()
            .text()?
            .starts_with(&format!("ref: {}\t", self.branch_ref()))
        {
            return Err(Error::NoSide(self.name.clone()));
        }
        Ok(())
    }

    /// A clone of one branch does not fetch the side branch, and no clone fetches its keeper. It would buy again
    /// what waits there, so while it knows of none it asks the remote. One that cannot be reached is no error.
    /// A command that only reads asks once.
    pub fn look_for(&self, context: &Context, may_spend: bool) -> Result<()> {
        let repo = &context.repo;
        let Some((remote, _)) = &self.upstream else {
            return Ok(());
        };
        let refspecs = repo.config_all(&format!("remote.{remote}.fetch"));
        let fetches_all = refspecs.iter().any(|it| it.contains('*'));
        if self.local(repo)?.or(self.remote(repo)?).is_none()
            && (context.cache().is_first_time("side-looked-for") || (may_spend && !fetches_all))
        {
            let _ = repo.fetch(remote, &[], &self.refspecs(repo));
            if self.wants_history(context) {
                let _ = repo.fetch(remote, &["--deepen=1000"], &[]);
            }
        }
        Ok(())
    }

    /// Whether a deeper clone might come to another tip.
    pub fn wants_history(&self, context: &Context) -> bool {
        let is_clear = |laid: Option<Laid>| laid.is_none_or(|it| !it.notes.wants_history);
        context.repo.is_shallow() && !self.laid(context).is_ok_and(is_clear)
    }

    /// The local and remote-tracking branches with commits of a side branch that `store` lacks, each with its state.
    /// A branch is named as `--to` takes it.
    pub fn unmerged<'a>(
        context: &'a Context,
        store: &Snapshot,
    ) -> Result<Vec<(String, Snapshot<'a>)>> {
        let repo = &context.repo;
        let Some(head) = store.base else {
            return Ok(Vec::new());
        };
        let world_of = |tree| repo.objects.dir(tree, &context.root.world());
        let mut seen = foldhash::HashSet::from_iter([None, world_of(store.tree)?]);
        let mut found = Vec::new();
        for (prefix, steps) in [("refs/heads/", 2), ("refs/remotes/", 3)] {
            for (name, tip) in repo.refs_under(prefix)? {
                let Ok(commit) = repo.objects.commit(tip) else {
                    continue;
                };
                if seen.contains(&world_of(commit.tree)?) {
                    continue;
                }
                let Some(footing) = trail::footing(&repo.objects, tip)? else {
                    continue;
                };
                if !repo.reaches(head, footing.commit)? {
                    seen.insert(world_of(commit.tree)?);
                    let name = name.splitn(steps + 1, '/').last().unwrap_or_default();
                    found.push((name.to_owned(), context.snapshot_at(Some(tip))?));
                }
            }
        }
        Ok(found)
    }
}
