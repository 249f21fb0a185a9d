//! The commits of people behind some commits of the side branch.

use std::collections::BTreeSet;

use super::trail::{self, FOLLOW, MADE_FROM, REPLAYED};
use crate::host::git::{Commit, Objects, Oid, Repo};
use crate::store::{self, Result, TRAILER};

pub struct Origins {
    /// The last of each run of people's commits in the history.
    pub held: BTreeSet<Oid>,
    /// Those that our commits name.
    pub named: BTreeSet<Oid>,
}

impl Origins {
    /// Of the commits that `tip` has and `known` lack.
    pub fn of(repo: &Repo, tip: Oid, known: &[Oid]) -> Result<Self> {
        let objects = &repo.objects;
        let mut held = BTreeSet::new();
        let mut named = BTreeSet::new();
        // Commits that another stands for: the next of their run, or the original of a replay.
        let mut covered = BTreeSet::new();
        for id in repo.commits_outside(&[tip], known)? {
            let commit = objects.commit(id)?;
            if let Some(source) = source_if_ours(objects, &commit)? {
                named.extend(trail::ids(&commit.message, MADE_FROM).chain([source]));
                covered.extend(trail::ids(&commit.message, REPLAYED));
            } else {
                held.insert(id);
                covered.extend(commit.parents);
            }
        }
        held.retain(|id| !covered.contains(id));
        let outside = repo.commits_outside(&Vec::from_iter(named.clone()), known)?;
        let is_missing = |id: &Oid| !matches!(objects.commit_if_here(*id), Ok(Some(_)));
        named.retain(|id| outside.contains(id) || is_missing(id));
        Ok(Self { held, named })
    }
}

/// The source commit under a commit of the side branch, unless a person made or amended that commit.
fn source_if_ours(objects: &Objects, commit: &Commit) -> Result<Option<Oid>> {
    let Some((source, _)) = trail::source_in(&commit.message) else {
        return Ok(None);
    };
    if !commit.message.contains(TRAILER) {
        return Ok(None);
    } else if commit.message.lines().any(|it| it.starts_with(FOLLOW)) {
        return Ok(Some(source));
    }
    let (Some(parent), Some(under)) = (
        objects.first_parent(commit)?,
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
