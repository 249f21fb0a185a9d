//! Computes a side branch's tip from its last one and its source's.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::refs::{Side, Tips};
use super::trail::{self, FOLLOW, Landing, SET_ASIDE, SOURCE};
use crate::host::git::{Oid, Repo};
use crate::local::context::Context;
use crate::pure::inert::as_written;
use crate::pure::plan::Blocked;
use crate::store::merge::{self, Sides};
use crate::store::{self, Error, Result, TRAILER};

#[derive(Clone, Serialize, Deserialize)]
pub struct Laid {
    pub commit: Oid,
    /// The source commit under it.
    pub source: Oid,
    pub notes: Notes,
}

/// What was found on the way to the tip.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Notes {
    /// The files in which a person's lines on the side branch have given way to the source's, since the branch was last merged.
    pub set_aside: BTreeSet<String>,
    /// This shallow clone cannot see how the two branches are related.
    pub wants_history: bool,
    /// An earlier tip whose work the source has dropped again, and which this clone lacks.
    pub wants_tip: Option<Oid>,
    /// A ref must hold the commit, even if nothing renders.
    pub is_urgent: bool,
    /// No ref holds it yet.
    pub(super) is_computed: bool,
    pub(super) is_unpushed: bool,
    /// It follows commits of the upstream that the local source lacks.
    pub(super) is_ahead: bool,
    /// For the next commit to record.
    pub(super) landing: Option<Landing>,
    /// The commits whose changes it holds. People's among them are replayed if it leaves them behind.
    pub(super) spans: Vec<Span>,
}

/// The commits that `tip` has and `known` lack.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Span {
    pub tip: Oid,
    pub known: Vec<Oid>,
}

impl Side {
    /// Its tip as things stand. `None` while the source has no commit.
    pub fn laid(&self, context: &Context) -> Result<Option<Laid>> {
        let Some(tips) = self.tips(&context.repo)? else {
            return Ok(None);
        };
        let cache = context.cache();
        let objects = &context.repo.objects;
        if let Some((known, laid)) = cache.load::<(Tips, Laid)>("side")
            && known == tips
            && objects.commit_if_here(laid.commit)?.is_some()
        {
            return Ok(Some(laid));
        }
        let laid = Layer::new(&context.repo, self, tips).join()?;
        // git itself is asked about history, so it must find the commit. A deeper clone may come to another result.
        let is_final = !laid.notes.wants_history && laid.notes.wants_tip.is_none();
        if objects.persist([laid.commit]).is_ok() && is_final {
            cache.save("side", &(tips, &laid));
        }
        Ok(Some(laid))
    }
}

pub(super) struct Layer<'a> {
    repo: &'a Repo,
    side: &'a Side,
    tips: Tips,
}

/// What a side branch has that its source has never had.
struct Unmerged {
    /// The tree that it differs from.
    base: Oid,
    /// Those of its commits since.
    trees: Vec<Oid>,
    set_aside: BTreeSet<String>,
}

impl<'a> Layer<'a> {
    pub fn new(repo: &'a Repo, side: &'a Side, tips: Tips) -> Self {
        Self { repo, side, tips }
    }

    pub fn tree(&self, commit: Oid) -> Result<Oid> {
        Ok(self.repo.objects.commit(commit)?.tree)
    }

    /// Lays the local and the remote tip over the source, and makes one of them.
    fn join(&self) -> Result<Laid> {
        let repo = self.repo;
        let Tips {
            source,
            local,
            remote,
            joined,
            exists,
            ..
        } = self.tips;
        let (Some(local), Some(remote)) = (local, remote) else {
            let mut laid = self.lay(local.or(remote))?;
            let adds_anything = self.tree(laid.commit)? != self.tree(source)?;
            laid.notes.is_unpushed = local.is_some() && adds_anything;
            return Ok(laid);
        };
        let was_joined = |commit| joined.map_or(Ok(false), |tip| repo.reaches(tip, commit));
        // Without `--sync`, what is known of the remote may be older than what was taken in.
        let is_stale = !self.side.is_synced && was_joined(remote)?;
        if repo.reaches(remote, local)? || (was_joined(local)? && !is_stale) {
            return self.lay(Some(remote));
        }
        // Commits were forced off the remote's branch, and the local one must not bring them back.
        let is_rewound = match joined {
            Some(joined) if self.side.is_synced && exists => !repo.reaches(remote, joined)?,
            _ => false,
        };
        let mut ours = self.lay(Some(local))?;
        if !is_rewound && (repo.reaches(local, remote)? || was_joined(remote)?) {
            ours.notes.is_unpushed = true;
            return Ok(ours);
        }
        let theirs = self.lay(Some(remote))?;
        let fork = if joined.is_some() {
            joined
        } else {
            repo.merge_base(local, remote)?
        };
        let sides = Sides {
            base: self.tree(self.lay(fork)?.commit)?,
            ours: ours.commit,
            theirs: theirs.commit,
            earlier: &[],
        };
        let merged = merge::commits(repo, &sides)?;
        if merged.tree == self.tree(theirs.commit)? {
            return Ok(theirs);
        }
        let mut parents = self.parents(&theirs)?;
        if !is_rewound && self.parents(&ours)?.contains(&local) {
            parents.push(local);
        }
        let mut notes = theirs.notes;
        notes.set_aside.extend(ours.notes.set_aside);
        notes.set_aside.extend(merged.conflicts);
        notes.landing = notes.landing.or(ours.notes.landing);
        for mut span in ours.notes.spans {
            span.known.extend(joined);
            notes.spans.push(span);
        }
        notes.is_urgent = true;
        notes.is_unpushed = true;
        self.computed(merged.tree, &parents, notes)
    }

    /// Those of a commit that goes on from this tip.
    fn parents(&self, laid: &Laid) -> Result<Vec<Oid>> {
        if laid.notes.is_computed {
            Ok(self.repo.objects.commit(laid.commit)?.parents)
        } else {
            Ok(vec![laid.commit])
        }
    }

    pub fn lay(&self, tip: Option<Oid>) -> Result<Laid> {
        let repo = self.repo;
        let objects = &repo.objects;
        let source = self.tips.source;
        let standing = |commit, notes| {
            Ok(Laid {
                commit,
                source,
                notes,
            })
        };
        let mut notes = Notes::default();
        let Some(tip) = tip else {
            return standing(source, notes);
        };
        let footing = trail::footing(objects, tip)?;
        let mut taken_in = footing.map(|it| it.taken_in).unwrap_or_default();
        let fork = if taken_in.contains(&source) {
            Some(source)
        } else {
            repo.merge_base(tip, source)?
        };
        let landing = Some(Landing { tip, source }).filter(|_| !taken_in.is_empty());
        if fork == Some(tip) {
            notes.landing = landing;
            return standing(source, notes);
        } else if taken_in.is_empty() && fork.is_some() && !self.may_be_ours(tip)? {
            return Err(Error::NoSide(self.side.name.clone()));
        }
        let past = trail::past(objects, tip)?;
        taken_in.extend(past.rebased_onto);
        // A commit that the branch took in, and that the source does not have.
        let mut dropped = None;
        for &commit in taken_in.iter().filter(|commit| Some(**commit) != fork) {
            if dropped.is_none() && !repo.reaches(source, commit)? && repo.reaches(tip, commit)? {
                dropped = Some(commit);
            }
        }
        let base = dropped.or(fork).ok_or_else(|| Blocked::Unrelated {
            side: self.side.name.clone(),
            followed: self.side.source.clone(),
        })?;
        let mut onto = source;
        if let Some(dropped) = dropped {
            notes.landing = past.landing;
            // What had landed in the commits that the source dropped waits again.
            if self.is_yet_to_pull(dropped)? {
                notes.is_ahead = true;
            } else if let Some(earlier) = past.landing
                && !repo.reaches(source, earlier.source)?
            {
                if objects.read_if_here(earlier.tip)?.is_none() {
                    notes.wants_tip = Some(earlier.tip);
                } else if self.still_has(earlier)? {
                    notes.landing = Some(Landing { source, ..earlier });
                } else if trail::footing(objects, earlier.tip)?.is_some() {
                    Laid {
                        commit: onto,
                        notes,
                        ..
                    } = self.lay(Some(earlier.tip))?;
                }
            }
            notes.wants_history = repo.is_shallow();
        }
        let before = self.unmerged(tip, base)?;
        notes.set_aside.extend(before.set_aside);
        notes.spans.insert(
            0,
            Span {
                tip,
                known: vec![base, source],
            },
        );
        if base == source {
            return standing(tip, notes);
        }
        let sides = Sides {
            base: before.base,
            ours: tip,
            theirs: onto,
            earlier: &before.trees,
        };
        let merged = merge::commits(repo, &sides)?;
        notes.set_aside.extend(merged.conflicts);
        let base_tree = self.tree(base)?;
        if !taken_in.contains(&base) || before.base != base_tree || self.has_taken_any(base, tip)? {
            notes.landing = landing;
        }
        if dropped.is_some() {
            notes.is_urgent = !notes.is_ahead;
            return self.computed(merged.tree, &[source], notes);
        }
        let adds_nothing = merged.tree == self.tree(source)? && notes.set_aside.is_empty();
        if adds_nothing && !store::has_same_state(objects, base_tree, self.tree(tip)?)? {
            notes.is_urgent = self.tips.exists;
            notes.landing = landing;
            return self.computed(merged.tree, &[source], notes);
        }
        // Until a commit settles a conflict, git and the forge cannot merge the branch. After a squash they would
        // merge from too old a base, and conflict or repeat what has landed.
        let misleads_git = merged.differs_from_git || before.base != base_tree;
        notes.is_urgent = misleads_git && (self.tips.exists || !adds_nothing);
        self.computed(merged.tree, &[tip, source], notes)
    }

    /// Whether the source has surely kept what it took from this tip and from earlier ones, whatever else it dropped.
    fn still_has(&self, landing: Landing) -> Result<bool> {
        let objects = &self.repo.objects;
        let source = self.tips.source;
        if self.repo.reaches(source, landing.source)? {
            return Ok(true);
        }
        let Some(footing) = trail::footing(objects, landing.tip)? else {
            return Ok(false);
        };
        let (Some(under), Some(_)) = (
            objects.commit_if_here(footing.taken_in[0])?,
            objects.commit_if_here(landing.source)?,
        ) else {
            return Ok(false);
        };
        let offered = store::delta(objects, under.tree, self.tree(landing.tip)?)?;
        let now = self.tree(source)?;
        for id in self.repo.commits_beyond(landing.source, source)? {
            let commit = objects.commit(id)?;
            let Some(parent) = objects.first_parent(&commit)? else {
                return Ok(false);
            };
            for (path, entry) in store::delta(objects, parent.tree, commit.tree)? {
                if offered.contains_key(&path) && objects.entry(now, &path)? != entry {
                    return Ok(false);
                }
            }
        }
        let earlier = trail::past(objects, landing.tip)?.landing;
        earlier.map_or(Ok(true), |earlier| self.still_has(earlier))
    }

    /// Whether the source has any file as the branch changed it since `base`.
    fn has_taken_any(&self, base: Oid, tip: Oid) -> Result<bool> {
        let objects = &self.repo.objects;
        let source = self.tree(self.tips.source)?;
        for (path, entry) in store::delta(objects, self.tree(base)?, self.tree(tip)?)? {
            if objects.entry(source, &path)? == entry {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a branch with no source on record may be a side branch. One that the first release pushed began with a
    /// commit of ours. A person may also have moved one onto the source, once that had its work.
    fn may_be_ours(&self, tip: Oid) -> Result<bool> {
        let repo = self.repo;
        if self.tips.is_kept {
            return Ok(true);
        } else if let Some(first) = repo.commits_beyond(tip, self.tips.source)?.pop()
            && repo.objects.commit(first)?.message.contains(TRAILER)
        {
            return Ok(true);
        }
        let ours = format!("--grep=^{SOURCE}");
        let search = [
            "rev-list",
            "-1",
            &ours,
            "--grep=^prose: accept ",
            &tip.to_string(),
        ];
        Ok(!repo.git.command(search).text()?.is_empty())
    }

    /// Whether the upstream has a commit that the local source has never been at, and so did not drop.
    fn is_yet_to_pull(&self, commit: Oid) -> Result<bool> {
        let Some(upstream) = self.tips.upstream else {
            return Ok(false);
        };
        let name = format!("refs/heads/{}", self.side.source);
        let reflog = self
            .repo
            .git
            .command(["rev-list", "-g", "-n", "100", &name, "--"]);
        let was_there = reflog
            .text()
            .is_ok_and(|it| it.contains(&commit.to_string()));
        Ok(!was_there && self.repo.reaches(upstream, commit)?)
    }

    /// The same for the same tips, so that asking twice gives one commit.
    fn computed(&self, tree: Oid, parents: &[Oid], mut notes: Notes) -> Result<Laid> {
        let source = self.tips.source;
        let time = self.repo.objects.commit(source)?.time;
        let message = self.side.signed_off(FOLLOW, source);
        let message = format!("{message}\n\n{TRAILER} computed\n");
        let commit = self.repo.commit(tree, parents, &message, time)?;
        notes.is_computed = true;
        Ok(Laid {
            commit,
            source,
            notes,
        })
    }

    /// Walks back to the latest of our commits that the source has had, by a merge, a squash or a rebase. That counts
    /// as the base even if the source has reverted it since, or else we would propose it again.
    fn unmerged(&self, tip: Oid, base: Oid) -> Result<Unmerged> {
        let objects = &self.repo.objects;
        let base_tree = self.tree(base)?;
        let mut found = Unmerged {
            base: base_tree,
            trees: Vec::new(),
            set_aside: BTreeSet::new(),
        };
        let later = self.states_since(base)?;
        for commit in trail::line(objects, tip) {
            let (id, commit) = commit?;
            if id == base {
                break;
            }
            let Some((source_under, _)) = trail::source_in(&commit.message) else {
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
                let mut delta = store::delta(objects, under.tree, commit.tree)?;
                if store::has_receipts(objects, base_tree, &delta)? {
                    break;
                }
                for &tree in &later {
                    if store::has_receipts(objects, tree, &delta)? {
                        // What people did on top may have landed with it.
                        for (path, entry) in store::delta(objects, commit.tree, self.tree(tip)?)? {
                            if objects.entry(tree, &path)? == entry {
                                delta.insert(path, entry);
                            }
                        }
                        found.base = objects.edit(Some(base_tree), &delta)?;
                        return Ok(found);
                    }
                }
            }
            found.trees.push(commit.tree);
            // Each commit that follows the source lists all that is set aside so far.
            if found.set_aside.is_empty() {
                found.set_aside = trail::values(&commit.message, SET_ASIDE)
                    .map(as_written)
                    .collect();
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
        if base == self.tips.source {
            return Ok(trees);
        }
        for id in self.repo.commits_beyond(self.tips.source, base)? {
            let commit = objects.commit(id)?;
            match objects.first_parent(&commit)? {
                Some(parent) if store::has_same_state(objects, parent.tree, commit.tree)? => {}
                _ => trees.push(commit.tree),
            }
        }
        Ok(trees)
    }
}
