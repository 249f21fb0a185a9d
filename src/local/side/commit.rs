//! Moves a side branch: when that may happen, and the commits that it takes.

use std::fmt::Write;

use super::lay::{Laid, Span};
use super::origins::Origins;
use super::refs::{Side, Tips};
use super::trail::{self, BEGINS, FOLLOW, LANDED, MADE_FROM, REPLAYED, SET_ASIDE};
use crate::host::git::{Commit, Edits, Objects, Oid, RefEdit, Repo};
use crate::local::context::Context;
use crate::local::lock::CommitLock;
use crate::pure::plan::Blocked;
use crate::pure::text::one_line;
use crate::store::{self, Result, TRAILER};

pub struct Change<'m> {
    pub tree: Oid,
    pub message: &'m str,
    /// What this reaches is written to disk along with the commit.
    pub also: Option<Oid>,
}

impl Side {
    /// Fails if a commit would now disturb a person, or take the branch back to older inputs.
    pub fn check(&self, context: &Context) -> Result<()> {
        let repo = &context.repo;
        let here = match &repo.work_dir {
            Some(dir) if self.is_at_head(repo)? => Some(dir.display().to_string()),
            _ => None,
        };
        if let Some(dir) = here.or(repo.checkout_of(&self.branch_ref())?) {
            return Err(Blocked::SideCheckedOut(dir).into());
        }
        self.check_source(context)
    }

    /// Whether the work tree is that of the side branch, detached or under any name. Settings, tools and skills are
    /// read from the work tree, so they would be those that were pushed there.
    fn is_at_head(&self, repo: &Repo) -> Result<bool> {
        let current = repo.branch()?;
        if current == Some(self.branch_ref()) {
            return Ok(true);
        } else if current == Some(format!("refs/heads/{}", self.source)) {
            return Ok(false);
        }
        let Some(head) = repo.resolve("HEAD")? else {
            return Ok(false);
        };
        let Some(Tips {
            source,
            upstream,
            remote: Some(remote),
            ..
        }) = self.tips(repo)?
        else {
            return Ok(false);
        };
        // A `prose.config` there may have named a source that has this commit.
        let follows_default = self.remote_default(repo).is_none_or(|it| it == self.source);
        if current.is_none() && head == remote && !follows_default {
            return Ok(true);
        }
        let mut known = vec![source];
        known.extend(upstream.into_iter().chain(self.local_source(repo)?));
        Ok(repo.reaches(remote, head)? && !repo.commits_outside(&[head], &known)?.is_empty())
    }

    /// Fails if the local source is behind what the branch follows.
    pub fn check_source(&self, context: &Context) -> Result<()> {
        match self.laid(context)? {
            Some(laid) if laid.notes.is_ahead => Err(Blocked::Behind {
                side: self.name.clone(),
                followed: self.source.clone(),
            }
            .into()),
            _ => Ok(()),
        }
    }

    /// Commits a change on top of `head`, its computed tip, or with no change only that tip. `None` if it has moved.
    pub fn commit(
        &self,
        context: &Context,
        lock: &CommitLock,
        head: Oid,
        change: Option<Change>,
    ) -> Result<Option<Oid>> {
        let repo = &context.repo;
        let own = repo.resolve(&self.own())?;
        let Some(tips) = self.tips(repo)? else {
            return Ok(None);
        };
        let Some(laid) = self.laid(context)?.filter(|laid| laid.commit == head) else {
            return Ok(None);
        };
        let mut tip = head;
        if laid.notes.is_computed {
            tip = self.follow(context, tips, &laid)?;
        }
        let mut reflog = "prose";
        if let Some(change) = &change {
            tip = self.make(context, &laid, change.tree, &[tip], change.message)?;
            reflog = change.message.lines().next().unwrap_or(reflog);
        }
        let also = change.and_then(|change| change.also);
        repo.objects.persist(also.into_iter().chain([tip]))?;
        let mut edits = vec![RefEdit {
            name: self.own(),
            new: Some(tip),
            expected: Some(own),
        }];
        if !self.is_apart() {
            edits.push(RefEdit::set(self.keeper(), Some(tip)));
        }
        // Only `--sync` can tell a remote that went back from one that is out of date here.
        let is_stale = match (tips.joined, tips.remote) {
            (Some(joined), Some(remote)) => !self.is_synced && repo.reaches(joined, remote)?,
            (_, remote) => remote.is_none(),
        };
        if !is_stale {
            edits.push(RefEdit::set(self.joined(), tips.remote));
        }
        match repo.edit_refs(&edits, reflog, &lock.0) {
            Err(_) if repo.resolve(&self.own())? != own => Ok(None),
            moved => Ok(moved.map(|()| Some(tip))?),
        }
    }

    /// Makes a commit of ours, with the lines that `trail` reads.
    fn make(
        &self,
        context: &Context,
        laid: &Laid,
        tree: Oid,
        parents: &[Oid],
        message: &str,
    ) -> Result<Oid> {
        let mut message = format!("{}\n\n", message.trim_end());
        let begins = parents == [laid.source];
        if begins {
            let _ = writeln!(message, "{BEGINS}");
        }
        if let Some(landing) = laid.notes.landing.filter(|_| begins || parents.len() > 1) {
            let _ = writeln!(message, "{LANDED}{} {}", landing.tip, landing.source);
        }
        let message = self.signed_off(&message, laid.source);
        store::make_commit(&context.repo, &context.settings, tree, parents, &message)
    }

    /// Makes the commits that take the place of a computed tip. If it leaves people's commits behind, they are replayed
    /// on top of our work, with their own authors and messages.
    fn follow(&self, context: &Context, tips: Tips, laid: &Laid) -> Result<Oid> {
        let repo = &context.repo;
        let Commit { tree, parents, .. } = repo.objects.commit(laid.commit)?;
        let source_tree = repo.objects.commit(laid.source)?.tree;
        let mut message = format!("{FOLLOW}{}\n\n", self.source);
        for path in &laid.notes.set_aside {
            let _ = writeln!(message, "{SET_ASIDE}{}", one_line(path));
        }
        if tree == source_tree {
            return self.make(context, laid, tree, &parents, &message);
        }
        if let Some(local) = tips.local {
            let known = [
                tips.shared(),
                parents.clone(),
                Vec::from_iter(tips.upstream),
            ]
            .concat();
            let Origins { held, named } = Origins::of(repo, local, &known)?;
            for id in held.union(&named) {
                let _ = writeln!(message, "{MADE_FROM}{id}");
            }
        }
        // Each change is taken out of the final tree, newest first, which leaves the tree that it goes on top of.
        let mut replays = Vec::new();
        let mut below = tree;
        for commit in left_behind(repo, &laid.notes.spans, &parents)? {
            if let Some(without) = without(&repo.objects, below, &commit, source_tree)? {
                replays.push((commit, below));
                below = without;
            }
        }
        let mut tip = self.make(context, laid, below, &parents, &message)?;
        if replays.is_empty() {
            return Ok(tip);
        }
        for (commit, tree) in replays.iter().rev() {
            tip = repo.commit_again(commit, *tree, tip)?;
            let _ = writeln!(message, "{REPLAYED}{tip}");
        }
        self.make(context, laid, tree, &[tip], &message)
    }

    /// For a remote that refuses a forced push: makes its tip a parent of ours again. False if it is one already, or holds
    /// a commit that the source has dropped.
    pub fn rejoin(&self, context: &Context) -> Result<bool> {
        let Context { repo, settings, .. } = context;
        let lock = CommitLock::acquire(repo)?;
        let (Some(own), Some(there)) = (repo.resolve(&self.own())?, self.fetched_branch(repo)?)
        else {
            return Ok(false);
        };
        let (Some(ours), Some(theirs)) = (
            trail::footing(&repo.objects, own)?,
            trail::footing(&repo.objects, there)?,
        ) else {
            return Ok(false);
        };
        let source = ours.taken_in[0];
        let has_dropped = !repo
            .commits_outside(&theirs.taken_in, &[source])?
            .is_empty();
        if has_dropped || repo.reaches(own, there)? {
            return Ok(false);
        }
        let message = self.signed_off(&format!("{FOLLOW}{}", self.source), source);
        let tree = repo.objects.commit(own)?.tree;
        let tip = store::write_commit(repo, settings, tree, &[own, there], &message, None)?;
        let edit = RefEdit {
            name: self.own(),
            new: Some(tip),
            expected: Some(Some(own)),
        };
        repo.edit_refs(&[edit], "prose", &lock.0)?;
        Ok(true)
    }

    /// Moves the ref where that cannot wait for the next render: the source has dropped a commit that the branch holds,
    /// has taken all that waited, or would conflict, or this clone and the remote each have commits that the other lacks.
    /// Also keeps a person's commits.
    pub fn settle(&self, context: &Context) -> Result<()> {
        let repo = &context.repo;
        if let Some(laid) = self.laid(context)?.filter(|laid| laid.notes.is_urgent) {
            self.commit(context, &CommitLock::acquire(repo)?, laid.commit, None)?;
        }
        if let Some(own) = self.unkept(repo)? {
            repo.set_private_ref(&self.keeper(), own, &CommitLock::acquire(repo)?.0)?;
        }
        Ok(())
    }

    /// Whether `settle` would move a ref.
    pub fn is_unsettled(&self, context: &Context) -> Result<bool> {
        let is_urgent = self.laid(context)?.is_some_and(|it| it.notes.is_urgent);
        Ok(is_urgent || self.unkept(&context.repo)?.is_some())
    }

    /// The branch's tip, if the keeper has yet to take it.
    fn unkept(&self, repo: &Repo) -> Result<Option<Oid>> {
        let Some(own) = repo.resolve(&self.own())?.filter(|_| !self.is_apart()) else {
            return Ok(None);
        };
        // The source that the keeper names is believed, and a person may have pulled a commit that names another.
        let is_due = repo.resolve(&self.keeper())? != Some(own)
            && trail::footing(&repo.objects, own)?
                .is_none_or(|footing| footing.name == self.source);
        Ok(is_due.then_some(own))
    }
}

/// People's commits in these spans that `parents` lack, newest first.
fn left_behind(repo: &Repo, spans: &[Span], parents: &[Oid]) -> Result<Vec<Commit>> {
    let mut seen = foldhash::HashSet::default();
    let mut found = Vec::new();
    for span in spans.iter().filter(|span| !parents.contains(&span.tip)) {
        for id in repo.commits_outside(&[span.tip], &[parents, &span.known].concat())? {
            let commit = repo.objects.commit(id)?;
            if seen.insert(id) && commit.parents.len() == 1 && !commit.message.contains(TRAILER) {
                found.push(commit);
            }
        }
    }
    Ok(found)
}

/// `tree` without a commit's changes, as far as they can be told from later ones. `None` if the source has them all.
fn without(objects: &Objects, tree: Oid, commit: &Commit, source: Oid) -> Result<Option<Oid>> {
    let Some(parent) = objects.first_parent(commit)? else {
        return Ok(None);
    };
    let mut edits = Edits::new();
    for path in objects.changed_paths(parent.tree, commit.tree)? {
        let now = objects.entry(tree, &path)?;
        if now == objects.entry(source, &path)? {
            continue;
        }
        let before = objects.entry(parent.tree, &path)?;
        let after = objects.entry(commit.tree, &path)?;
        let undone = if now == after {
            before
        } else {
            store::merge_file(objects, after, before, now)?.or(now)
        };
        edits.insert(path, undone);
    }
    if edits.is_empty() {
        return Ok(None);
    }
    Ok(Some(objects.edit(Some(tree), &edits)?))
}
