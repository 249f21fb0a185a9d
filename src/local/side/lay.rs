//! Computes a side branch's tip from its last one and its source's.
//!
//! Each of our commits there names the source commit that it was laid over. So what the branch adds is known
//! whatever has happened to the source since.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Side, Tips};
use crate::host::git::{Commit, Objects, Oid, Repo};
use crate::local::Result;
use crate::pure::inert::{as_written, inert};
use crate::pure::plan::Blocked;
use crate::pure::text::one_line;
use crate::store::merge::{self, Merged, Sides};
use crate::store::{self, TRAILER};

pub(super) const SOURCE: &str = "Prose-Source: ";
pub(super) const FOLLOW: &str = "prose: follow ";
const SET_ASIDE: &str = "Set aside: ";
/// How far back each branch is searched, along first parents.
const MAX_COMMITS: usize = 500;

#[derive(Clone, Serialize, Deserialize)]
pub struct Laid {
    pub commit: Oid,
    /// The source commit under it.
    pub source: Oid,
    /// The files in which a person's lines on the side branch have given way to the source's, since the branch was last merged.
    pub set_aside: Vec<String>,
    /// This shallow clone cannot see how the two branches are related.
    pub wants_history: bool,
    /// No ref holds the commit yet.
    pub(super) is_computed: bool,
    /// A ref must hold it, even if nothing renders.
    pub is_urgent: bool,
    /// It leaves out the earlier commits of the branch.
    starts_anew: bool,
    pub(super) is_unpushed: bool,
    /// It follows commits of the upstream that the local source lacks.
    pub(super) is_ahead: bool,
}

pub(super) fn message(side: &Side, set_aside: &[String]) -> String {
    let paths: String = set_aside
        .iter()
        .map(|path| format!("{SET_ASIDE}{}\n", inert(&one_line(path))))
        .collect();
    format!("{FOLLOW}{}\n\n{paths}", side.source)
}

/// The commits from `tip` back along first parents.
fn line(objects: &Objects, tip: Oid) -> impl Iterator<Item = Result<(Oid, Commit)>> {
    let mut next = Some(tip);
    let step = move || {
        let id = next.take()?;
        let found = objects.commit_if_here(id).transpose()?;
        next = found
            .as_ref()
            .ok()
            .and_then(|commit| commit.parents.first().copied());
        Some(found.map(|commit| (id, commit)).map_err(Into::into))
    };
    std::iter::from_fn(step).take(MAX_COMMITS)
}

pub(super) fn source_in(message: &str) -> Option<(Oid, String)> {
    let (id, name) = message
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix(SOURCE))?
        .split_once(' ')?;
    Some((id.parse().ok()?, as_written(name)))
}

/// What a side branch has taken in of its source.
pub(super) struct Footing {
    /// Our latest commit on the branch.
    pub commit: Oid,
    /// The source's name.
    pub name: String,
    /// The source commit that our latest commit was laid over.
    recorded: Oid,
    /// One that a person has merged since, as a forge's "update branch" does.
    merged: Option<Oid>,
}

pub(super) fn footing(objects: &Objects, tip: Oid) -> Result<Option<Footing>> {
    let mut merges = Vec::new();
    for commit in line(objects, tip) {
        let (
            id,
            Commit {
                message, parents, ..
            },
        ) = commit?;
        let Some((recorded, name)) = source_in(&message) else {
            merges.extend(parents.get(1).map(|merged| (*merged, message)));
            continue;
        };
        // git quotes the name of what it merges.
        let names_it = |message: &str| {
            message
                .split('\'')
                .nth(1)
                .is_some_and(|it| Path::new(it).ends_with(&name))
        };
        let merged = merges
            .iter()
            .find(|(_, message)| names_it(message))
            .map(|(commit, _)| *commit);
        return Ok(Some(Footing {
            commit: id,
            name,
            recorded,
            merged,
        }));
    }
    Ok(None)
}

/// Lays the local and the remote tip over the source, and makes one of them.
pub(super) fn join(repo: &Repo, side: &Side, tips: Tips) -> Result<Laid> {
    let Tips {
        local,
        remote,
        joined,
        ..
    } = tips;
    let layer = Layer { repo, side, tips };
    let (Some(local), Some(remote)) = (local, remote) else {
        let laid = layer.lay(local.or(remote))?;
        return Ok(Laid {
            is_unpushed: local.is_some() && layer.adds_anything(&laid)?,
            ..laid
        });
    };
    let reaches = |tip: Option<Oid>, commit| tip.map_or(Ok(false), |tip| repo.reaches(tip, commit));
    // Without `--sync`, what is known of the remote may be older than what was taken in.
    let is_stale = !side.is_synced && reaches(joined, remote)?;
    // A person has forced commits off the remote's branch, and the local one must not bring them back.
    let is_rewound = match joined.filter(|_| tips.is_remote_live) {
        Some(joined) => !repo.reaches(remote, joined)?,
        None => false,
    };
    if reaches(Some(remote), local)? || (reaches(joined, local)? && !is_stale) {
        return layer.lay(Some(remote));
    } else if !is_rewound && (reaches(Some(local), remote)? || reaches(joined, remote)?) {
        return Ok(Laid {
            is_unpushed: true,
            ..layer.lay(Some(local))?
        });
    }
    let (ours, theirs) = (layer.lay(Some(local))?, layer.lay(Some(remote))?);
    let base = layer
        .lay(joined.map_or_else(|| repo.merge_base(local, remote), |joined| Ok(Some(joined)))?)?;
    let tree = |laid: &Laid| repo.objects.commit(laid.commit).map(|commit| commit.tree);
    let sides = Sides {
        base: tree(&base)?,
        ours: ours.commit,
        theirs: theirs.commit,
        earlier: &[],
    };
    let Merged {
        tree: merged,
        conflicts: lost,
        ..
    } = merge::commits(repo, &sides)?;
    if merged == tree(&theirs)? {
        return Ok(theirs);
    }
    let mut parents = if theirs.is_computed {
        repo.objects.commit(theirs.commit)?.parents
    } else {
        vec![theirs.commit]
    };
    parents.extend((!ours.starts_anew && !is_rewound).then_some(local));
    let set_aside = [&theirs.set_aside, &ours.set_aside, &lost]
        .into_iter()
        .flatten()
        .cloned();
    let set_aside = set_aside.collect::<BTreeSet<_>>().into_iter().collect();
    Ok(Laid {
        is_urgent: true,
        is_unpushed: true,
        ..layer.computed(
            merged,
            &parents,
            Laid {
                set_aside,
                ..theirs
            },
        )?
    })
}

struct Layer<'a> {
    repo: &'a Repo,
    side: &'a Side,
    tips: Tips,
}

impl Layer<'_> {
    fn lay(&self, tip: Option<Oid>) -> Result<Laid> {
        let (repo, objects, source) = (self.repo, &self.repo.objects, self.tips.source);
        let mut laid = Laid {
            commit: source,
            source,
            set_aside: Vec::new(),
            wants_history: false,
            is_computed: false,
            is_urgent: false,
            starts_anew: false,
            is_unpushed: false,
            is_ahead: false,
        };
        let Some(tip) = tip else { return Ok(laid) };
        let taken_in = footing(objects, tip)?
            .into_iter()
            .flat_map(|it| [Some(it.recorded), it.merged]);
        let taken_in: Vec<_> = taken_in.flatten().collect();
        let fork = if taken_in.contains(&source) {
            Some(source)
        } else {
            repo.merge_base(tip, source)?
        };
        if fork == Some(tip) {
            return Ok(laid);
        } else if taken_in.is_empty() && fork.is_some() && !self.may_be_ours(tip)? {
            return Err(Blocked::NoSide(self.side.name.clone()).into());
        }
        // A commit that the branch took in, and that the source does not have.
        let mut dropped = None;
        for commit in taken_in.into_iter().filter(|commit| Some(*commit) != fork) {
            if dropped.is_none() && !repo.reaches(source, commit)? && repo.reaches(tip, commit)? {
                dropped = Some(commit);
            }
        }
        laid.wants_history = repo.is_shallow() && (dropped.is_some() || fork.is_none());
        let unrelated = || Blocked::Unrelated {
            side: self.side.name.clone(),
            followed: self.side.source.clone(),
        };
        let base = dropped.or(fork).ok_or_else(unrelated)?;
        if let (Some(commit), Some(upstream)) = (dropped, self.tips.upstream) {
            laid.is_ahead = repo.reaches(upstream, commit)? && !self.source_once_had(commit)?;
        }
        let before = self.unmerged(tip, base)?;
        laid.set_aside.clone_from(&before.set_aside);
        if base == source {
            return Ok(Laid {
                commit: tip,
                ..laid
            });
        }
        let sides = Sides {
            base: before.base,
            ours: tip,
            theirs: source,
            earlier: &before.trees,
        };
        let Merged {
            tree,
            conflicts,
            differs_from_git,
            ..
        } = merge::commits(repo, &sides)?;
        laid.starts_anew = dropped.is_some() && !laid.is_ahead;
        // Until a commit settles a conflict, git and the forge cannot merge the branch.
        laid.is_urgent = (dropped.is_some() || differs_from_git) && !laid.is_ahead;
        laid.set_aside.extend(conflicts);
        laid.set_aside.sort();
        laid.set_aside.dedup();
        self.computed(
            tree,
            &if dropped.is_some() {
                vec![source]
            } else {
                vec![tip, source]
            },
            laid,
        )
    }

    /// Whether a branch with no source on record may be a side branch. One that the first release pushed began with a
    /// commit of ours. A person may also have moved one onto the source, once that had its work.
    fn may_be_ours(&self, tip: Oid) -> Result<bool> {
        let first = self.repo.commits_beyond(tip, self.tips.source)?.pop();
        let is_begun_by_us = |id| {
            self.repo
                .objects
                .commit(id)
                .map(|it| it.message.contains(TRAILER))
        };
        let marks = [
            format!("--grep=^{SOURCE}"),
            "--grep=^prose: accept ".to_owned(),
            tip.to_string(),
        ];
        let has_landed = || {
            self.repo
                .git
                .command(["rev-list", "-1"])
                .args(marks)
                .text()
                .map(|found| !found.is_empty())
        };
        Ok(self.tips.is_kept || first.map_or(Ok(false), is_begun_by_us)? || has_landed()?)
    }

    /// Whether the local source has been at or past this commit, so that it was dropped here and is not yet to be pulled.
    fn source_once_had(&self, commit: Oid) -> Result<bool> {
        let name = format!("refs/heads/{}", self.side.source);
        let beyond = self
            .repo
            .git
            .command(["rev-list", "-g", "-n", "100", &name, "--"])
            .text()
            .unwrap_or_default();
        Ok(beyond.lines().any(|id| id == commit.to_string()))
    }

    fn adds_anything(&self, laid: &Laid) -> Result<bool> {
        Ok(self.repo.objects.commit(laid.commit)?.tree
            != self.repo.objects.commit(laid.source)?.tree)
    }

    /// The same for the same tips, so that asking twice gives one commit.
    fn computed(&self, tree: Oid, parents: &[Oid], laid: Laid) -> Result<Laid> {
        let time = self.repo.objects.commit(laid.source)?.time;
        let message = self
            .side
            .signed_off(&message(self.side, &laid.set_aside), laid.source);
        let commit = self.repo.commit(
            tree,
            parents,
            &format!("{message}\n\n{TRAILER} computed\n"),
            time,
        )?;
        Ok(Laid {
            commit,
            is_computed: true,
            ..laid
        })
    }

    /// Walks back to the latest of our commits that the source has had, by a merge, a squash or a rebase. That counts
    /// as the base even if the source has reverted it since, or else we would propose it again.
    fn unmerged(&self, tip: Oid, base: Oid) -> Result<Unmerged> {
        let objects = &self.repo.objects;
        let base_tree = objects.commit(base)?.tree;
        let mut found = Unmerged {
            base: base_tree,
            trees: Vec::new(),
            set_aside: Vec::new(),
        };
        let later = self.states_since(base)?;
        for commit in line(objects, tip) {
            let (id, commit) = commit?;
            if id == base {
                break;
            }
            let Some((source_under, _)) = source_in(&commit.message) else {
                found.trees.push(commit.tree);
                continue;
            };
            let Some(under) = objects.commit_if_here(source_under)? else {
                break;
            };
            // A source whose state has not moved since has had none of it, unless it adds nothing.
            let is_plainly_new = later.is_empty()
                && store::has_same_state(objects, under.tree, base_tree)?
                && !store::has_same_state(objects, under.tree, commit.tree)?;
            if !is_plainly_new {
                let delta = store::delta(objects, under.tree, commit.tree)?;
                if store::has_receipts(objects, base_tree, &delta)? {
                    break;
                }
                if later.iter().try_fold(false, |had, tree| {
                    Ok::<_, store::Error>(had || store::has_receipts(objects, *tree, &delta)?)
                })? {
                    found.base = objects.edit(Some(base_tree), &delta)?;
                    break;
                }
            }
            found.trees.push(commit.tree);
            // Each commit that follows the source lists all that is set aside so far.
            if found.set_aside.is_empty() {
                found.set_aside.extend(
                    commit
                        .message
                        .lines()
                        .filter_map(|it| it.strip_prefix(SET_ASIDE))
                        .map(as_written),
                );
            }
            // A commit that starts the branch stands right on the source.
            if commit.parents == [source_under] {
                break;
            }
        }
        Ok(found)
    }

    /// The trees of the source's commits since `base` that changed any state.
    fn states_since(&self, base: Oid) -> Result<Vec<Oid>> {
        let objects = &self.repo.objects;
        let mut trees = Vec::new();
        for id in if base == self.tips.source {
            Vec::new()
        } else {
            self.repo.commits_beyond(self.tips.source, base)?
        } {
            let commit = objects.commit(id)?;
            let parent = commit
                .parents
                .first()
                .map(|id| objects.commit_if_here(*id))
                .transpose()?
                .flatten();
            let changed = parent
                .map(|parent| objects.changed_paths(parent.tree, commit.tree))
                .transpose()?;
            if changed
                .is_none_or(|paths| paths.iter().any(|path| path.ends_with("/receipts.jsonl")))
            {
                trees.push(commit.tree);
            }
        }
        Ok(trees)
    }
}

/// What a side branch has that its source has never had.
struct Unmerged {
    /// The tree that it differs from.
    base: Oid,
    /// Those of its commits since.
    trees: Vec<Oid>,
    set_aside: Vec<String>,
}
