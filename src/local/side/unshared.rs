//! Keeps `--sync` from pushing anything that came from a person's commit which the remote lacks.
//!
//! Such a commit is in the branch's history, or was until the branch started anew. The commit that starts it anew names
//! those that it leaves out, because its files may still hold what was made from them.

use super::lay::Layer;
use super::origins::Origins;
use super::refs::{Side, Tips};
use crate::host::git::{Oid, RefEdit, Repo};
use crate::local::context::Context;
use crate::local::lock::CommitLock;
use crate::store::{self, Result};

impl Side {
    /// The local tip, if it holds anything that the remote lacks, and all of it may be pushed.
    pub fn unpushed(&self, context: &Context) -> Result<Option<Oid>> {
        // The tip is read first, since another command may commit while it is checked.
        let local = self.local(&context.repo)?;
        let is_unpushed = self.laid(context)?.is_some_and(|it| it.notes.is_unpushed);
        Ok(if is_unpushed && !self.holds_unshared(context)? {
            local
        } else {
            None
        })
    }

    /// Notes that the remote has taken this tip. One that only puts back a deleted branch may be ahead of the local tip.
    pub fn pushed(&self, repo: &Repo, tip: Oid) -> Result<()> {
        let lock = CommitLock::acquire(repo)?;
        if let Some(local) = self.local(repo)?
            && repo.reaches(local, tip)?
        {
            repo.set_private_ref(&self.joined(), tip, &lock.0)?;
        }
        Ok(repo.set_private_ref(&self.fetched_ref(repo), tip, &lock.0)?)
    }

    /// Under `--sync`: whether pushing the ref that commits go to would publish something of a person's.
    pub fn holds_unshared(&self, context: &Context) -> Result<bool> {
        let Some(
            tips @ Tips {
                local: Some(local), ..
            },
        ) = self.tips(&context.repo)?
        else {
            return Ok(false);
        };
        // Only `--sync` commits to the ref apart, and only on top of what it has fetched.
        if self.is_apart() {
            return Ok(false);
        }
        let origins = Origins::of(&context.repo, local, &tips.shared())?;
        for commit in origins.named {
            if !has_changes_of(context, tips.source, commit)? {
                return Ok(true);
            }
        }
        Ok(!origins.held.is_empty())
    }

    /// After a fetch, chooses where `--sync` commits. While the local branch holds anything that may not be pushed, that
    /// is a ref apart, which goes on from the remote's branch. Returns whether the local branch holds such work.
    pub fn choose_ref(&self, context: &Context) -> Result<bool> {
        let repo = &context.repo;
        self.set_apart(true);
        let has_apart = repo.resolve(&self.own())?.is_some();
        let is_apart_unpushed = has_apart && self.unpushed(context)?.is_some();
        if has_apart && !is_apart_unpushed {
            let edits = [self.own(), self.joined()].map(|name| RefEdit::set(name, None));
            repo.edit_refs(&edits, "prose", &CommitLock::acquire(repo)?.0)?;
        }
        self.set_apart(false);
        let mut is_unshared = self.holds_unshared(context)?;
        let local = self.unsynced();
        if is_unshared && local.check(context).is_ok() && !repo.is_being_rebased(&self.branch_ref())
        {
            // The source may have been rebased and pushed since the last local pass.
            local.settle(context)?;
            is_unshared = self.holds_unshared(context)? && !self.drop_if_superseded(context)?;
        }
        self.set_apart(is_unshared || is_apart_unpushed);
        Ok(is_unshared)
    }

    /// Moves the local branch to the remote's, if it holds no commit or `adopt` of a person's and its files are the same.
    /// That ends the wait for a commit which was dropped, and so will never be pushed.
    fn drop_if_superseded(&self, context: &Context) -> Result<bool> {
        let repo = &context.repo;
        let Some(
            tips @ Tips {
                local: Some(local), ..
            },
        ) = self.tips(repo)?
        else {
            return Ok(false);
        };
        let layer = Layer::new(repo, self, tips);
        let ours = layer.tree(layer.lay(tips.local)?.commit)?;
        let theirs = layer.tree(layer.lay(tips.remote)?.commit)?;
        let changed = repo.objects.changed_paths(ours, theirs)?;
        if changed.iter().any(|path| !context.root.is_state(path))
            || !Origins::of(repo, local, &tips.shared())?.held.is_empty()
            || store::gains_adoption(&repo.objects, theirs, ours)?
        {
            return Ok(false);
        }
        let expected = Some(repo.resolve(&self.own())?.and(tips.local));
        let edits = [
            RefEdit {
                name: self.own(),
                new: tips.remote,
                expected,
            },
            RefEdit::set(self.keeper(), None),
        ];
        let reflog = "prose: go on from the remote's branch";
        repo.edit_refs(&edits, reflog, &CommitLock::acquire(repo)?.0)?;
        Ok(true)
    }
}

/// Whether `upstream` has every change of a commit that it lacks, as it does after a rebase, a squash or a new message.
fn has_changes_of(context: &Context, upstream: Oid, commit: Oid) -> Result<bool> {
    let objects = &context.repo.objects;
    let Some(changed) = objects.commit_if_here(commit)? else {
        return Ok(false);
    };
    let Some(base) = context.repo.merge_base(upstream, commit)? else {
        return Ok(false);
    };
    let base = objects.commit(base)?.tree;
    let upstream = objects.commit(upstream)?.tree;
    for path in objects.changed_paths(base, changed.tree)? {
        let old = objects.entry(base, &path)?;
        let ours = objects.entry(changed.tree, &path)?;
        let theirs = objects.entry(upstream, &path)?;
        if ours == theirs || context.root.is_state(&path) {
            continue;
        }
        if theirs.is_none() || store::merge_file(objects, old, ours, theirs)? != theirs {
            return Ok(false);
        }
    }
    Ok(true)
}
