//! Whether the local side branch holds anything that came from a person's commit which the remote lacks.
//!
//! Such a commit is in the branch's history, or was until the branch started anew. The commit that starts it anew names
//! those that it leaves out, because its files may still hold what was made from them.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;

use super::{Side, Tips, lay};
use crate::host::git::{Commit, Oid, RefEdit, Repo};
use crate::local::{CommitLock, Context, Result};
use crate::store::{self, TRAILER};

const MADE_FROM: &str = "Made from: ";

/// The commits of people behind some commits of the side branch.
#[derive(Default)]
struct Origins {
    /// The last of each run of people's commits in the history.
    held: BTreeSet<Oid>,
    /// Those that our commits name.
    named: BTreeSet<Oid>,
}

impl Origins {
    /// Of the commits that `tip` has and `known` lack.
    fn of(repo: &Repo, tip: Oid, known: &[Oid]) -> Result<Self> {
        let mut origins = Self::default();
        if known.contains(&tip) {
            return Ok(origins);
        }
        let mut earlier = BTreeSet::new();
        for id in repo.commits_outside(&[tip], known)? {
            let commit = repo.objects.commit(id)?;
            if let Some(source) = source_if_ours(repo, &commit)? {
                origins.named.insert(source);
                let named = commit
                    .message
                    .lines()
                    .filter_map(|line| line.strip_prefix(MADE_FROM));
                origins
                    .named
                    .extend(named.filter_map(|id| id.parse::<Oid>().ok()));
            } else {
                origins.held.insert(id);
                earlier.extend(commit.parents);
            }
        }
        origins.held.retain(|id| !earlier.contains(id));
        origins.named.retain(|id| !known.contains(id));
        let outside =
            repo.commits_outside(&Vec::from_iter(origins.named.iter().copied()), known)?;
        let is_missing = |id: &Oid| !matches!(repo.objects.commit_if_here(*id), Ok(Some(_)));
        origins
            .named
            .retain(|id| outside.contains(id) || is_missing(id));
        Ok(origins)
    }
}

/// The source commit under a commit of the side branch, unless a person made or amended that commit.
fn source_if_ours(repo: &Repo, commit: &Commit) -> Result<Option<Oid>> {
    let objects = &repo.objects;
    let Some((source, _)) =
        lay::source_in(&commit.message).filter(|_| commit.message.contains(TRAILER))
    else {
        return Ok(None);
    };
    if commit.message.starts_with(lay::FOLLOW) {
        return Ok(Some(source));
    }
    let Some(parent) = commit.parents.first() else {
        return Ok(None);
    };
    let (Some(parent), Some(under)) = (
        objects.commit_if_here(*parent)?,
        objects.commit_if_here(source)?,
    ) else {
        return Ok(None);
    };
    // A rejection puts back the source's files, which no receipt may account for.
    for path in store::changed_by_people(objects, parent.tree, commit.tree)? {
        if objects.entry(commit.tree, &path)? != objects.entry(under.tree, &path)? {
            return Ok(None);
        }
    }
    Ok(Some(source))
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

impl Tips {
    /// Commits that the remote has, or had, when `source` is what `--sync` fetched.
    fn shared(&self) -> Vec<Oid> {
        [Some(self.source), self.remote, self.joined]
            .into_iter()
            .flatten()
            .collect()
    }
}

impl Side {
    /// Lines for the message of a commit with these parents, which name the unpushed commits that it leaves behind.
    pub(super) fn made_from(&self, context: &Context, parents: &[Oid]) -> Result<String> {
        let Some(tips) = self.tips(context)? else {
            return Ok(String::new());
        };
        let Some(local) = tips.local else {
            return Ok(String::new());
        };
        let known = [
            tips.shared(),
            parents.to_vec(),
            Vec::from_iter(tips.upstream),
        ]
        .concat();
        let Origins { held, named } = Origins::of(&context.repo, local, &known)?;
        Ok(held
            .union(&named)
            .map(|id| format!("{MADE_FROM}{id}\n"))
            .collect())
    }

    /// Under `--sync`: whether pushing the ref that commits go to would publish something of a person's.
    pub fn holds_unshared(&self, context: &Context) -> Result<bool> {
        self.tips(context)?
            .map_or(Ok(false), |tips| self.is_unshared(context, tips))
    }

    pub(super) fn is_unshared(&self, context: &Context, tips: Tips) -> Result<bool> {
        // Only `--sync` commits to the ref apart, and only on top of what it has fetched.
        let Some(local) = tips.local.filter(|_| !self.is_apart()) else {
            return Ok(false);
        };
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
        self.is_apart.store(true, Ordering::Relaxed);
        let apart = [self.own(), self.joined()];
        let has_apart = repo.resolve(&self.own())?.is_some();
        let is_apart_unpushed = has_apart && self.unpushed(context)?.is_some();
        self.is_apart.store(false, Ordering::Relaxed);
        if has_apart && !is_apart_unpushed {
            let edits = apart.map(|name| RefEdit::set(name, None));
            repo.edit_refs(&edits, "prose", &CommitLock::acquire(repo)?.0)?;
        }
        let mut is_unshared = self.holds_unshared(context)?;
        let local = Self {
            is_synced: false,
            ..self.clone()
        };
        if is_unshared && local.check(context).is_ok() && !repo.is_being_rebased(&self.branch_ref())
        {
            // The source may have been rebased and pushed since the last local pass.
            local.settle(context)?;
            is_unshared = self.holds_unshared(context)? && !self.drop_if_superseded(context)?;
        }
        self.is_apart
            .store(is_unshared || is_apart_unpushed, Ordering::Relaxed);
        Ok(is_unshared)
    }

    /// Moves the local branch to the remote's, if its history holds no commit of a person's and its files are the same.
    /// That ends the wait for a commit which was dropped, and so will never be pushed.
    fn drop_if_superseded(&self, context: &Context) -> Result<bool> {
        let repo = &context.repo;
        let Some(tips) = self.tips(context)? else {
            return Ok(false);
        };
        let Some(local) = tips.local else {
            return Ok(false);
        };
        if !Origins::of(repo, local, &tips.shared())?.held.is_empty() {
            return Ok(false);
        }
        let tree_of = |tips| -> Result<Oid> {
            Ok(repo
                .objects
                .commit(lay::join(repo, self, tips)?.commit)?
                .tree)
        };
        let ours = tree_of(Tips {
            remote: None,
            ..tips
        })?;
        let theirs = tree_of(Tips {
            local: None,
            ..tips
        })?;
        if repo
            .objects
            .changed_paths(ours, theirs)?
            .iter()
            .any(|path| !context.root.is_state(path))
        {
            return Ok(false);
        }
        let expected = Some(repo.resolve(&self.own())?.map(|_| local));
        let edits = [
            RefEdit {
                name: self.own(),
                new: tips.remote,
                expected,
            },
            RefEdit::set(self.keeper(), None),
        ];
        repo.edit_refs(
            &edits,
            "prose: go on from the remote's branch",
            &CommitLock::acquire(repo)?.0,
        )?;
        Ok(true)
    }
}
