//! Brings the local target onto what was fetched, keeping every receipt and event of both sides.

use super::error::{Error, Result};
use super::link::Link;
use crate::host::git::{Oid, Push};
use crate::local::{CommitLock, Side};
use crate::pass;
use crate::pure::plan::Blocked;
use crate::pure::text;
use crate::store::{self, TRAILER, merge};

impl Link<'_> {
    pub fn follow(&self) -> Result<()> {
        if let Some(side) = &self.branch.side {
            self.fetch_side(side)?;
        }
        self.branch.check()?;
        self.branch.recover()?;
        if self.branch.side.is_none() {
            self.fetch(&[])?;
        }
        let tips = self.fetched_tips()?;
        self.pushed.set(Some(tips.state));
        if self.branch.side.is_some() {
            return Ok(());
        }
        // A `trigger` may commit an event at any moment.
        for _ in 0..8 {
            match self.replay_onto(tips.upstream) {
                Err(Error::Pass(pass::Error::Store(store::Error::Overtaken))) => {}
                Err(Error::Pass(pass::Error::Store(store::Error::Blocked(Blocked::Shallow))))
                    if self.deepen()? => {}
                result => return result,
            }
        }
        Err(store::Error::Overtaken.into())
    }

    /// Takes a step again with more history, as long as this shallow clone lacks what it must read.
    pub fn deepening<T>(&self, step: impl Fn() -> pass::Result<T>) -> Result<T> {
        loop {
            match step() {
                Err(pass::Error::Store(store::Error::Blocked(Blocked::Shallow)))
                    if self.deepen()? => {}
                result => return Ok(result?),
            }
        }
    }

    /// Fetches all that the side branch's tip depends on, and chooses where to commit.
    fn fetch_side(&self, side: &Side) -> Result<()> {
        let context = self.context;
        self.fetch(&[])?;
        side.check_there(&context.repo, &self.name)?;
        while side.wants_history(context) && self.deepen()? {}
        // A branch that is refused fails here. It must get no keeper, which would vouch for it the next time.
        while let Some(tip) = side.laid(context)?.and_then(|laid| laid.notes.wants_tip) {
            // The remote has an earlier tip until it prunes it, and for good if a pull request showed it.
            if context
                .repo
                .fetch(&self.name, &[], &[tip.to_string()])
                .is_err()
            {
                break;
            }
        }
        self.holds_back.set(side.choose_ref(context)?);
        self.keep_there(side)
    }

    /// The push of our commits, if they hold any state that the remote lacks.
    pub fn unpushed(&self) -> Result<Option<Push>> {
        let repo = &self.context.repo;
        if let Some(side) = &self.branch.side {
            let Some(tip) = side.unpushed(self.context)? else {
                return Ok(None);
            };
            let mut push = self.push_of(tip);
            // The branch has started anew. The lease keeps a commit that a reviewer has pushed meanwhile.
            if let Some(there) = side.fetched_branch(repo)?
                && !repo.reaches(tip, there)?
            {
                push.lease = Some(Some(there));
            }
            return Ok(Some(push));
        }
        match (self.branch.tip()?, self.pushed.get()) {
            (Some(tip), Some(there)) if tip != there => {
                // The user may have committed while the pass ran.
                self.check_all_ours(tip, there)?;
                Ok(Some(self.push_of(tip)))
            }
            _ => Ok(None),
        }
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
        let mut messages = String::new();
        for commit in ours.iter().rev() {
            messages += &objects.commit(*commit)?.message;
        }
        let lines = messages
            .lines()
            .filter(|it| !it.is_empty() && !it.starts_with(TRAILER));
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
    fn check_all_ours(&self, tip: Oid, there: Oid) -> Result<Vec<Oid>> {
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
}
