//! What our commits on a side branch say of themselves, in their messages.
//!
//! Each names the source commit that it was laid over. So what the branch adds is known whatever has happened to the source since.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::host::git::{Commit, Objects, Oid};
use crate::pure::inert::as_written;
use crate::store::Result;

pub const FOLLOW: &str = "prose: follow ";
pub const SOURCE: &str = "Prose-Source: ";
/// Marks the first commit of a branch. Its parent is a commit of the source, even after a rebase.
pub const BEGINS: &str = "Begins the branch.";
pub const LANDED: &str = "Landed: ";
pub const SET_ASIDE: &str = "Set aside: ";
/// Names an unpushed commit of a person's that the branch has left behind, and whose text its files may still hold.
pub const MADE_FROM: &str = "Made from: ";
/// Names a copy that we made of a person's commit.
pub const REPLAYED: &str = "Replayed: ";
/// How far back each branch is searched, along first parents.
const MAX_COMMITS: usize = 500;

/// What a side branch has taken in of its source.
pub struct Footing {
    /// Our latest commit on the branch.
    pub commit: Oid,
    /// The source's name.
    pub name: String,
    /// The source commit that our latest commit was laid over, and one that a person has merged since, as a forge's
    /// "update branch" does.
    pub taken_in: Vec<Oid>,
}

/// An earlier tip of the branch, and a commit of the source that had taken work from it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Landing {
    pub tip: Oid,
    pub source: Oid,
}

/// What a branch has noted since it last began.
#[derive(Default)]
pub struct Past {
    pub landing: Option<Landing>,
    /// The commit that a person has rebased the branch onto.
    pub rebased_onto: Option<Oid>,
}

/// The commits from `tip` back along first parents.
pub fn line(objects: &Objects, tip: Oid) -> impl Iterator<Item = Result<(Oid, Commit)>> {
    let mut next = Some(tip);
    let step = move || {
        let id = next.take()?;
        let found = objects.commit_if_here(id).transpose()?;
        next = found
            .as_ref()
            .ok()
            .and_then(|it| it.parents.first().copied());
        Some(found.map(|commit| (id, commit)).map_err(Into::into))
    };
    std::iter::from_fn(step).take(MAX_COMMITS)
}

/// The rest of each line that starts with the label.
pub fn values<'m>(message: &'m str, label: &str) -> impl Iterator<Item = &'m str> {
    message
        .lines()
        .filter_map(move |line| line.strip_prefix(label))
}

pub fn ids(message: &str, label: &str) -> impl Iterator<Item = Oid> {
    let words = values(message, label).flat_map(|it| it.split(' '));
    words.filter_map(|id| id.parse().ok())
}

pub fn source_in(message: &str) -> Option<(Oid, String)> {
    let (id, name) = values(message, SOURCE).last()?.split_once(' ')?;
    Some((id.parse().ok()?, as_written(name)))
}

pub fn footing(objects: &Objects, tip: Oid) -> Result<Option<Footing>> {
    let mut merges = Vec::new();
    for found in line(objects, tip) {
        let (id, commit) = found?;
        let Some((recorded, name)) = source_in(&commit.message) else {
            merges.extend(
                commit
                    .parents
                    .get(1)
                    .map(|merged| (*merged, commit.message)),
            );
            continue;
        };
        // git quotes the name of what it merges.
        let merged = merges.iter().find(|(_, message)| {
            let quoted = message.split('\'').nth(1);
            quoted.is_some_and(|it| Path::new(it).ends_with(&name))
        });
        let mut taken_in = vec![recorded];
        taken_in.extend(merged.map(|(commit, _)| commit));
        return Ok(Some(Footing {
            commit: id,
            name,
            taken_in,
        }));
    }
    Ok(None)
}

pub fn past(objects: &Objects, tip: Oid) -> Result<Past> {
    let mut past = Past::default();
    for found in line(objects, tip) {
        let (
            _,
            Commit {
                message, parents, ..
            },
        ) = found?;
        let Some((under, _)) = source_in(&message) else {
            continue;
        };
        if let [tip, source] = Vec::from_iter(ids(&message, LANDED))[..] {
            past.landing.get_or_insert(Landing { tip, source });
        }
        if message.contains(BEGINS) {
            past.rebased_onto = parents.first().copied().filter(|it| *it != under);
            break;
        }
    }
    Ok(past)
}
