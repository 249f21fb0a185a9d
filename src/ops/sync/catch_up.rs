//! Brings the local target onto what was fetched, keeping every receipt and event of both sides.

use super::{Error, Remote, Result};
use crate::host::git::Oid;
use crate::local::CommitLock;
use crate::pure::plan::Blocked;
use crate::pure::text;
use crate::store::{self, TRAILER, merge};

impl Remote<'_> {
    pub(super) fn follow(&self) -> Result<()> {
        if let Some(side) = &self.branch.side {
            self.fetch(&[])?;
            side.check_there(self.context)?;
            for deeper in ["--deepen=50", "--deepen=1000", "--unshallow"] {
                let is_clear = side
                    .laid(self.context)
                    .is_ok_and(|laid| laid.is_none_or(|laid| !laid.wants_history));
                if !is_clear && self.context.repo.is_shallow() {
                    self.fetch(&[deeper])?;
                }
            }
            // A branch that is refused must get no keeper, which would vouch for it the next time.
            side.laid(self.context)?;
            self.holds_back.set(side.choose_ref(self.context)?);
            self.keep_side_there();
        }
        self.branch.check()?;
        self.branch.recover()?;
        if self.branch.side.is_none() {
            self.fetch(&[])?;
        }
        let (upstream, state) = self.fetched_tips()?;
        self.pushed.set(Some(state.unwrap_or(upstream)));
        self.claims.borrow_mut().begin_wave(self)?;
        if self.branch.side.is_some() {
            return Ok(());
        }
        // A `trigger` may commit an event at any moment.
        let mut result = Ok(());
        for _ in 0..8 {
            result = self.replay_onto(upstream);
            match &result {
                Err(Error::Pass(crate::pass::Error::Store(store::Error::Overtaken))) => {}
                Err(Error::Pass(crate::pass::Error::Store(store::Error::Blocked(
                    Blocked::Shallow,
                )))) => {
                    self.fetch(&["--unshallow"])?;
                }
                _ => break,
            }
        }
        result
    }

    /// The upstream, and with `--to` that branch if it exists yet.
    pub(super) fn fetched_tips(&self) -> Result<(Oid, Option<Oid>)> {
        let repo = &self.context.repo;
        let state = self
            .branch
            .side
            .as_ref()
            .map(|side| side.remote(self.context))
            .transpose()?
            .flatten();
        Ok((
            repo.resolve(&self.fetched("upstream"))?
                .ok_or(store::Error::Unborn)?,
            state,
        ))
    }

    /// Fast-forwards; or, if we have commits that were not pushed, makes them one on top of the upstream.
    fn replay_onto(&self, upstream: Oid) -> Result<()> {
        let store = self.branch.snapshot()?;
        let local = store.base.ok_or(store::Error::Unborn)?;
        if local == upstream {
            return Ok(());
        }
        let ours = self.check_all_ours(local, upstream)?;
        let objects = store.objects();
        let Some(oldest) = ours.last() else {
            return Ok(self.branch.move_to(local, upstream)?);
        };
        // Our commits are a single line, so the parent of the oldest is the last that both sides have.
        let base = objects
            .commit(*oldest)?
            .parents
            .first()
            .copied()
            .unwrap_or(upstream);
        if base == upstream {
            return Ok(());
        }
        let sides = merge::Sides {
            base: objects.commit(base)?.tree,
            ours: local,
            theirs: upstream,
            earlier: &[],
        };
        let merge::Merged {
            tree, conflicts, ..
        } = merge::commits(store.repo, &sides)?;
        if !conflicts.is_empty() {
            return Err(Error::Conflict(
                self.state_branch().to_owned(),
                text::list(&conflicts, 5),
            ));
        }
        let messages = ours
            .iter()
            .rev()
            .map(|commit| Ok(objects.commit(*commit)?.message))
            .collect::<Result<Vec<_>>>()?;
        let lines = messages
            .iter()
            .flat_map(|message| message.lines())
            .filter(|line| !line.is_empty() && !line.starts_with(TRAILER));
        let message = lines.take(200).collect::<Vec<_>>().join("\n");
        let new = match tree == objects.commit(upstream)?.tree {
            true => upstream,
            false => self.write_commit(tree, &[upstream], &message)?,
        };
        // If both sides rendered a node, the join may want our truth, which only those commits have.
        store.repo.set_private_ref(
            &store.repo.private_ref("replaced"),
            local,
            &CommitLock::acquire(store.repo)?.0,
        )?;
        Ok(self.branch.move_to(local, new)?)
    }

    /// The commits that `there` lacks, newest first, unless one of them is the user's.
    pub(super) fn check_all_ours(&self, tip: Oid, there: Oid) -> Result<Vec<Oid>> {
        let repo = &self.context.repo;
        let commits = repo.commits_beyond(tip, there)?;
        let mut own = 0;
        for id in &commits {
            own += usize::from(
                repo.objects.commit(*id)?.parents.len() > 1 || !store::is_ours(&repo.objects, *id)?,
            );
        }
        let upstream = format!("{}/{}", self.name, self.upstream);
        if own > 0 {
            return Err(Error::OwnCommits(text::count(own, "commit"), upstream));
        }
        match self.first_rebased_off_own(&commits, there)? {
            Some(commit) => Err(Error::MadeFromOwn(
                format!("commit {:.7}", commit.to_string()),
                upstream,
            )),
            None => Ok(commits),
        }
    }

    /// Of our commits, one that a person has rebased or picked away from a commit of theirs whose changes `there` lacks.
    /// A reflog still has the commit as we first made it, with the same message.
    fn first_rebased_off_own(&self, commits: &[Oid], there: Oid) -> Result<Option<Oid>> {
        let repo = &self.context.repo;
        if commits.is_empty() {
            return Ok(None);
        }
        let reflog = [
            "rev-list",
            "-g",
            "-n",
            "1000",
            "--grep-reflog=^prose",
            "--branches",
        ];
        let made = repo.git.command(reflog).text().unwrap_or_default();
        let made: Vec<Oid> = made.lines().filter_map(|id| id.parse().ok()).collect();
        for copy in commits.iter().filter(|id| !made.contains(id)) {
            let message = repo.objects.commit(*copy)?.message;
            let is_original = |id: &&Oid| {
                repo.objects
                    .commit(**id)
                    .is_ok_and(|it| it.message == message)
            };
            let Some(original) = made.iter().find(is_original) else {
                continue;
            };
            let range = format!("{there}...{original}");
            let unpushed = repo
                .git
                .command([
                    "rev-list",
                    "--cherry-pick",
                    "--right-only",
                    "--no-merges",
                    &range,
                ])
                .text()?;
            for id in unpushed.lines() {
                if !store::is_ours(&repo.objects, id.parse()?)? {
                    return Ok(Some(*copy));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn write_commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        Ok(store::write_commit(
            &self.context.repo,
            &self.context.settings,
            tree,
            parents,
            message,
            None,
        )?)
    }
}
