//! Gathers what `plan` decides on, from the state, from history and from what this clone keeps. It decides nothing.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

use super::edited::Corrections;
use super::inputs::{Inputs, Producer};
use super::publish::Publishing;
use super::returning;
use super::task::{Task, signs};
use super::turns::Turns;
use super::unreviewed::{self, SideBranches};
use super::vouching::Vouched;
use crate::graph::Mount;
use crate::local::{Attempt, Context, Kept, Remembered, Uncommitted};
use crate::pass::{Reader, Result};
use crate::pure::id::{Instant, NodeDir, NodeName, Slot};
use crate::pure::ledger::{Receipt, Standing};
use crate::pure::plan::{self, Facts, Means, Obstacle, Position, Turn, Upstream};
use crate::pure::truth::Fingerprints;
use crate::store::{self, Reverts, Snapshot, Watched};

pub struct Sources<'a> {
    pub context: &'a Context,
    pub reader: Reader<'a>,
    pub remembered: Remembered,
    pub uncommitted: Uncommitted<'a>,
    /// Nodes whose uncommitted state got in the way of an earlier round's commit.
    pub in_the_way: BTreeSet<NodeDir>,
    pub publishing: Publishing,
    pub vouched: Vouched,
    /// The contracts with a ledger that lists an action.
    pub has_listed: HashSet<usize>,
    /// For a side branch, the state of its source.
    pub followed: Option<Snapshot<'a>>,
    side_branches: SideBranches<'a>,
    kept: OnceCell<Kept<'a>>,
    reverts: OnceCell<Reverts>,
}

/// The facts of one node.
pub struct Gathered {
    pub standing: Arc<Standing>,
    pub inputs: Inputs,
    pub reverted: Vec<Receipt>,
    /// The instant at which a `valid_until` passed, and fingerprints that show it.
    pub lapse: Option<(Instant, Fingerprints)>,
    /// Set if it has `reverted` receipts: its producers that were reverted too, and have not moved since.
    reverted_producers: Vec<NodeName>,
    producers: Vec<Upstream>,
    unvouched: Option<NodeName>,
}

impl<'a> Sources<'a> {
    pub fn new(context: &'a Context, watched: Watched<'a>, is_checked_out: bool) -> Self {
        Self {
            context,
            reader: Reader::new(watched),
            remembered: Remembered::load(context),
            uncommitted: Uncommitted::new(context, is_checked_out),
            in_the_way: BTreeSet::new(),
            publishing: Publishing::default(),
            vouched: Vouched::default(),
            has_listed: HashSet::default(),
            followed: None,
            side_branches: SideBranches::default(),
            kept: OnceCell::new(),
            reverts: OnceCell::new(),
        }
    }

    pub fn gather(
        &mut self,
        store: &Snapshot,
        mount: &Mount,
        turns: &Turns,
        now: Instant,
    ) -> Result<Gathered> {
        let mut inputs = self.reader.inputs(mount, store)?;
        let committed = store.standing(&mount.dir)?;
        if let Some(paused) = &committed.paused {
            let token = store.answers(paused.occasion.id)?.token();
            inputs.tokens.insert(Slot::ANSWERS.into(), token);
        }
        let producers = inputs.producers.iter();
        let producers = producers.filter_map(|it| {
            Some(Upstream::new(
                &it.mount.name,
                turns.of(&it.mount)?,
                &it.standing,
                &it.facets,
            ))
        });
        self.has_listed
            .extend(committed.has_actions.then_some(mount.index));
        let truth = || store.node(&mount.dir).and_then(|files| store.truth(files));
        let reverted = self.reverts(store)?.dropped(store, &mount.dir)?;
        let mut reverted_producers = Vec::new();
        for Producer { mount, .. } in inputs.producers.iter().filter(|_| !reverted.is_empty()) {
            reverted_producers.extend(
                self.reverts(store)?
                    .stands_as_left(store, &mount.dir)?
                    .then(|| mount.name.clone()),
            );
        }
        Ok(Gathered {
            producers: producers.collect(),
            unvouched: self.vouched.first_unvouched(self.context, store, &inputs)?,
            reverted,
            reverted_producers,
            lapse: plan::lapse(&committed, &mount.intent().canonicalizer, now, truth)?,
            standing: self.remembered.over(&mount.dir, committed),
            inputs,
        })
    }

    pub fn has_uncommitted_state(&mut self, store: &Snapshot, mount: &Mount) -> Result<bool> {
        Ok(self.in_the_way.contains(&mount.dir) || self.uncommitted.in_state(store, &mount.dir)?)
    }

    /// `lacks` is what its way to render needs and cannot find. Also returns the result that is to be had without a render, if there is one.
    pub fn means(
        &mut self,
        store: &Snapshot,
        task: &Task,
        mut lacks: Vec<String>,
        turns: &Turns,
        now: Instant,
    ) -> Result<(Means, Option<Attempt>)> {
        let Task {
            mount,
            standing,
            inputs,
            due,
            own,
            ..
        } = task;
        let mut attempt = returning::undone(task, now, store)?;
        // Restoring signs it anew, and nobody may have vouched for the source's render.
        if let Some(source) = &self.followed
            && attempt.is_none()
            && !signs(self.context)
        {
            attempt = returning::withdrawn(task, now, store, source)?;
        }
        if attempt
            .as_ref()
            .map(|it| self.obstacle(store, task, it))
            .transpose()?
            .is_none_or(|obstacle| obstacle.is_some())
        {
            attempt =
                self.kept()?
                    .find(store, mount.intent(), &mount.dir, &due.key, standing, own)?;
        }

        // One that was withheld is for `adopt`, and a member that a check has not seen merged is no result.
        attempt = attempt.filter(|it| {
            let was_withheld =
                standing.failure.is_some() && !it.receipt.semantic_diff.dropped_edits.is_empty();
            !was_withheld && !mixes_unjudged(store, task, it)
        });
        if let Some(source) = &self.followed {
            lacks.extend(unreviewed::foreign_code(
                self.context,
                source,
                task,
                &mut self.reader.watched,
            )?);
        } else if self.context.settings.to.is_none()
            && let Some(why) = self.side_branches.holding(self.context, store, task)?
        {
            // Nor is a kept render restored, which would land it without its review.
            attempt = None;
            lacks = vec![why];
        }
        for function in task.callables.iter().flat_map(|it| it.rememberers()) {
            if let Some(path) = self.uncommitted.in_memory(store, &function.name.dir())? {
                lacks.push(format!(
                    "the memory in {path} has uncommitted changes; commit or remove them"
                ));
            }
        }
        let means = Means {
            ends_at_revert: self.reverts(store)?.is_cut_off,
            behind: turns
                .upstream(mount, inputs, Turn::Deferred)
                .cloned()
                .or_else(|| self.reader.successor(mount)),
            uncommitted: self.uncommitted.among(store, task.replaceable().iter())?,
            kept: attempt
                .as_ref()
                .map(|attempt| self.obstacle(store, task, attempt))
                .transpose()?,
            doomed: self
                .reader
                .refusal(mount, store)?
                .or_else(|| task.in_the_way(&self.reader)),
            lacks,
            lacks_history: task.lacks_history
                || (store.repo.is_shallow() && Corrections::of(task, store)?.lacks_history),
        };
        Ok((means, attempt))
    }

    /// What keeps an attempt's files out of the project.
    pub fn obstacle(
        &mut self,
        store: &Snapshot,
        task: &Task,
        attempt: &Attempt,
    ) -> Result<Option<Obstacle>> {
        if attempt.published.is_none() {
            return Ok(None);
        }
        if let Some(edit) = &attempt.receipt.edit {
            let outputs = attempt.published.as_ref().and_then(|it| it.outputs);
            if mixes_unjudged(store, task, attempt) || store.edited(edit, outputs)?.is_none() {
                return Ok(Some(Obstacle::Overtaken));
            } else if let Some(path) = self.uncommitted.among(store, [&edit.path].into_iter())? {
                return Ok(Some(Obstacle::Uncommitted(path)));
            }
        }
        self.publishing.obstacle(
            store,
            task,
            &attempt.receipt.files,
            &self.reader,
            &mut self.uncommitted,
        )
    }

    /// Lets file slots see what has been published in this round.
    pub fn show_published(&mut self, store: &Snapshot) -> Result<()> {
        let files = self
            .publishing
            .unseen
            .drain(..)
            .map(|path| Ok((path.clone(), store.project_file(&path)?)));
        let files = files.collect::<Result<Vec<_>>>()?;
        if !files.is_empty() {
            self.reader.watched.apply(files)?;
        }
        Ok(())
    }

    /// Lets a partial clone fetch the files of all renders that wait in one batch.
    pub fn expect_files(&mut self, store: &Snapshot, task: &Task) -> Result<()> {
        let objects = store.objects();
        let intent = task.mount.intent();
        if objects.is_partial() {
            let scripts = task.scripts(&mut self.reader.watched)?;
            objects.expect(
                task.inputs
                    .files()
                    .chain(&scripts)
                    .map(|file| file.entry.id),
            );
            objects.expect(
                self.reader
                    .watched
                    .file_in_repository(&store.root.path(&intent.path))?
                    .map(|entry| entry.id),
            );
        }
        Ok(())
    }

    pub fn kept(&self) -> store::Result<&Kept<'a>> {
        once(&self.kept, || Kept::load(self.context))
    }

    pub fn reverts(&self, store: &Snapshot) -> store::Result<&Reverts> {
        once(&self.reverts, || Reverts::read(store))
    }
}

/// Whether landing it would merge its edit of the member with a person's, where a check would have to see that.
fn mixes_unjudged(store: &Snapshot, task: &Task, attempt: &Attempt) -> bool {
    let Some(edit) = attempt.receipt.edit.as_ref().filter(|_| task.is_judged()) else {
        return false;
    };
    let now = store.project_file(&edit.path).ok().flatten();
    now.is_none_or(|now| now.id.to_string() != edit.from)
}

fn once<T>(cell: &OnceCell<T>, read: impl FnOnce() -> store::Result<T>) -> store::Result<&T> {
    cell.get()
        .map_or_else(|| read().map(|value| cell.get_or_init(|| value)), Ok)
}

impl Gathered {
    pub fn facts<'g>(
        &'g self,
        mount: &'g Mount,
        now: Instant,
        retry: bool,
        is_woken: bool,
    ) -> Facts<'g> {
        let Self {
            standing,
            inputs,
            producers,
            ..
        } = self;
        let producers_waiting = producers.len() == inputs.producers.len()
            && producers.iter().all(|it| it.turn == Turn::Waiting);
        Facts {
            position: Position {
                intent: mount.intent(),
                standing,
                inputs: &inputs.tokens,
                producers_waiting,
                now,
                retry,
            },
            producers,
            not_text: inputs
                .listings
                .iter()
                .flat_map(|listing| listing.not_text.clone())
                .collect(),
            unvouched: self.unvouched.clone(),
            lacks_history: inputs.lacks_history(),
            uncommitted: None,
            reverted: &self.reverted,
            reverted_producers: &self.reverted_producers,
            has_lapsed: self.lapse.is_some(),
            is_woken,
        }
    }
}
