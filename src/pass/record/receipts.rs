//! Turns what happened to a node into its next receipt.

use serde_json::Value;

use super::withheld::withhold;
use crate::graph::Mount;
use crate::local::{Attempt, Context, Kept, Run, ScratchFiles};
use crate::pass::facts::actions::Listings;
use crate::pass::facts::moved::Causes;
use crate::pass::facts::sources::Sources;
use crate::pass::facts::unreviewed;
use crate::pass::report::tail;
use crate::pass::walk::{POSTPONED, Walk, rejected};
use crate::pass::ways::job::{Done, Made};
use crate::pass::ways::way::Left;
use crate::pass::{Outcome, Ready, Result, Row, Task, moved_facets};
use crate::pure::id::{Digest, EventId, Instant};
use crate::pure::ledger::{Cost, Files, Key, Receipt, Source, Standing, Status, Tokens, Wake};
use crate::pure::plan::{self, Deferral, Obstacle, Turn, Verdict};
use crate::pure::text;
use crate::pure::truth::Fingerprints;
use crate::store::merge::{Aside, OtherSide};
use crate::store::{Overlay, Traces, Transaction};

/// Pruning reads every transcript's record, so it waits for so many more, or for the end of the round.
const PRUNE_EVERY: usize = 50;

pub enum Recorded {
    Done,
    AgentUnavailable(Deferral),
}

impl Walk<'_> {
    /// Records a render that has ended. `keep_recorded` must follow, whatever becomes of it.
    pub fn record(&mut self, store: &mut Transaction, done: Done) -> Result<Recorded> {
        let Done {
            ready,
            causes,
            made,
            transcript,
            left:
                Left {
                    traces,
                    unlanded,
                    calls,
                    gate,
                },
        } = done;
        let Task {
            mount, standing, ..
        } = &ready.task;
        let blank = ready.blank_receipt(self.now, causes.refs);
        let failed = |reason, cost| Attempt {
            receipt: blank.clone().failed(reason, cost),
            published: None,
            traces,
        };
        let mut stderr = Vec::new();
        let mut attempt = match made? {
            Made::Rendered(rendered) => {
                self.tally.warnings.extend(
                    rendered
                        .warnings
                        .iter()
                        .map(|warning| format!("{}: {warning}", mount.name)),
                );
                rendered.attempt(blank.clone(), &standing.pending, traces)
            }
            Made::Failed(reason, ..) if ready.way.has_fallback() => {
                store.drop_asides(&mount.dir)?;
                let why = format!(
                    "it starts again from a person's edit, since with its render merged in, {}",
                    reason.message
                );
                self.tally
                    .batch
                    .push(Row::because(&mount.name, Outcome::Skipped, why));
                self.needs_another_round = true;
                self.end(store, mount, Turn::Deferred, None);
                return Ok(Recorded::Done);
            }
            Made::Failed(reason, cost, said) => {
                stderr = said;
                failed(reason, cost)
            }
            Made::Deferred(why) => {
                let run = Run::new(
                    mount.name.as_str(),
                    Run::RENDER,
                    self.now,
                    Ok(Value::Null),
                    Tokens::default(),
                );
                self.leave_transcript(
                    store,
                    &Run {
                        outcome: "deferred".to_owned(),
                        ..run
                    },
                    transcript,
                );
                return self.defer(store, &ready, why).map(|()| Recorded::Done);
            }
            Made::AgentUnavailable(why) => {
                return self
                    .defer(store, &ready, why.clone())
                    .map(|()| Recorded::AgentUnavailable(why));
            }
        };
        let mut obstacle = self.sources.obstacle(store, &ready, &attempt)?;
        if !matches!(obstacle, Some(Obstacle::Refused(_))) {
            let listings = &mut self.sources.publishing.listings;
            obstacle = listings
                .admit(store, mount, &mut attempt.receipt.actions, self.now)?
                .map(Obstacle::Refused)
                .or(obstacle);
        }
        if let Some(Obstacle::Refused(reason)) = &obstacle {
            attempt = failed(reason.clone(), attempt.receipt.cost);
            attempt.traces = Traces {
                memory: None,
                ..unlanded.unwrap_or(traces)
            };
        }
        attempt.receipt.note_gate(gate);
        ready.note_versions(&mut attempt, store.objects())?;
        unreviewed::note_own_code(self.sources.context, store, &attempt)?;
        if attempt.receipt.cost.is_paid() {
            let kept = self.sources.kept()?;
            let keepsake = kept.keepsake(store, &mount.dir, standing, &ready.own, &attempt)?;
            self.unkept.push(keepsake);
        }
        let Receipt { reason, cost, .. } = &attempt.receipt;
        let result = reason.clone().map_or(Ok(Value::Null), Err);
        self.leave_transcript(
            store,
            &Run::new(
                mount.name.as_str(),
                Run::RENDER,
                self.now,
                result,
                cost.tokens,
            ),
            transcript,
        );
        match obstacle {
            Some(Obstacle::Uncommitted(path)) => {
                self.defer(store, &ready, Deferral::Uncommitted(path))?
            }
            Some(Obstacle::Overtaken) => self.is_abandoned = true,
            _ if self.is_abandoned => {}
            _ => {
                withhold(store, &ready, &mut attempt, unlanded)?;
                let row = Row {
                    calls,
                    blocks: ready.way.blocks(),
                    ..self.row_of(&attempt.receipt, standing, causes.words)
                };
                self.land(store, &ready, attempt, row, &stderr)?;
            }
        }
        Ok(Recorded::Done)
    }

    /// Keeps the paid renders that were recorded, and returns how many. Only then may the notes of their calls go.
    pub fn keep_recorded(&mut self) -> Result<usize> {
        let unkept = std::mem::take(&mut self.unkept);
        let journals = std::mem::take(&mut self.used_journals);
        if !unkept.is_empty() {
            self.sources.kept()?.keep(&unkept)?;
        }
        for journal in journals {
            // A render that made no call has none.
            let _ = std::fs::remove_file(journal);
        }
        Ok(unkept.len())
    }

    pub fn prune_transcripts(&self, store: &Overlay) {
        if self.transcripts > 0 {
            ScratchFiles::new(store.repo, store.root).prune_envelopes();
        }
    }

    /// A transcript that cannot be written is only a warning.
    fn leave_transcript(&mut self, store: &Overlay, run: &Run, transcript: Vec<u8>) {
        if transcript.is_empty() {
            return;
        }
        let files = vec![(Run::TRANSCRIPT.to_owned(), transcript)];
        self.transcripts += 1;
        if self.transcripts.is_multiple_of(PRUNE_EVERY) {
            self.prune_transcripts(store);
        }
        if let Err(error) = ScratchFiles::new(store.repo, store.root).add_envelope(run, files) {
            self.tally.warnings.push(format!(
                "{}: its transcript could not be written: {error}",
                run.subject
            ));
        }
    }

    /// Appends an attempt, or only remembers one that was uneventful, and ends the node's turn.
    fn land(
        &mut self,
        store: &mut Overlay,
        ready: &Ready,
        mut attempt: Attempt,
        mut row: Row,
        stderr: &[u8],
    ) -> Result<()> {
        let Task {
            mount,
            standing,
            due,
            ..
        } = &ready.task;
        if !stderr.trim_ascii().is_empty() {
            row.stderr_tail = tail(stderr);
            let run = Digest::of(attempt.receipt.clone().seal());
            row.log = ScratchFiles::new(store.repo, store.root)
                .write_run(self.now, run, stderr)
                .ok();
        }
        if plan::may_forget(mount.intent(), standing, self.now)
            && plan::is_uneventful(due, standing, &attempt.receipt)
        {
            self.sources
                .remembered
                .note(&mount.dir, standing, &attempt.receipt);
        } else {
            self.publish(store, ready, &mut attempt)?;
            if ready.way.makes_calls() || ready.target.is_some() {
                self.used_journals
                    .push(self.sources.context.call_journal(&mount.dir));
            }
        }
        let was_cut_short = (row.outcome == Outcome::Deferred).then(|| row.clone());
        self.tally.add(
            row,
            attempt.published.map_or(0, |published| published.bytes),
        );
        if was_cut_short.is_some() {
            self.end(store, mount, Turn::Deferred, was_cut_short);
        } else if attempt.receipt.question().is_some() {
            self.end(store, mount, Turn::Asking, None);
        } else if attempt.receipt.status == Status::Failed {
            self.end(store, mount, Turn::Failed, None);
        } else {
            let after = self
                .sources
                .remembered
                .over(&mount.dir, store.standing(&mount.dir)?);
            self.follow(store, mount, &after, &ready.inputs, &Verdict::Current);
        }
        Ok(())
    }

    /// Appends an attempt, and lets the rest of the round know of its files.
    fn publish(&mut self, store: &mut Overlay, task: &Task, attempt: &mut Attempt) -> Result<()> {
        let Sources {
            context,
            reader,
            publishing,
            ..
        } = &mut self.sources;
        super::landing::append(context, store, &reader.watched, task, attempt)?;
        let receipt = &attempt.receipt;
        self.needs_another_round |=
            receipt.is_render() && task.inputs.logs.iter().any(|log| log.has_more);
        publishing
            .unseen
            .extend(receipt.edit.iter().map(|edit| edit.path.clone()));
        publishing.note(&task.mount.dir, &task.standing.files, &receipt.files);
        if let Some(old) = &task.predecessor
            && receipt.status == Status::Rendered
        {
            self.needs_another_round |= old.is_displaced;
            publishing.note(&old.mount.dir, &old.files, &Files::new());
        }
        Ok(())
    }

    /// Publishes a kept attempt under today's `prev` and `wake`.
    pub fn restore(
        &mut self,
        store: &mut Overlay,
        ready: &Ready,
        mut attempt: Attempt,
    ) -> Result<()> {
        let Task { standing, due, .. } = &ready.task;
        ready.note_versions(&mut attempt, store.objects())?;
        let mut causes = Causes::of(ready, store)?;
        let receipt = &mut attempt.receipt;
        if receipt.is_unfinished() {
            receipt.fingerprints.clone_from(&standing.fingerprints);
        } else if receipt.consumed.len() < standing.pending.len() {
            let has =
                |events: &[EventId], cause: &str| events.iter().any(|id| id.as_str() == cause);
            causes
                .refs
                .retain(|cause| has(&receipt.consumed, cause) || !has(&standing.pending, cause));
        }
        receipt.prev = standing.tip.map(|(id, _)| id);
        receipt.wake = Wake {
            source: due.source,
            refs: causes.refs,
        };
        let first_id = receipt.id;
        receipt.seal();
        if receipt.cost.is_paid() && receipt.id != first_id {
            receipt.origin = Some(first_id);
        }
        if let Some(source) = &self.sources.followed
            && attempt.receipt.cost.provider == Cost::SOURCE
        {
            store.put_back_memory(&ready.mount.dir, source)?;
        }
        withhold(store, ready, &mut attempt, None)?;
        self.publish(store, ready, &mut attempt)?;
        let mut row = self.row_of(&attempt.receipt, standing, causes.words);
        if row.outcome == Outcome::Rendered {
            row.outcome = Outcome::Restored;
        }
        self.tally.batch.push(row);
        Ok(())
    }

    /// Records what these attempts cost, though the ledger will never have their results.
    pub fn account(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        attempts: &[Receipt],
    ) -> Result<()> {
        for attempt in attempts
            .iter()
            .filter(|it| it.cost.is_paid() || it.status == Status::Rendered)
        {
            let standing = store.standing(&mount.dir)?;
            let as_of = standing
                .tip
                .map_or(attempt.as_of, |(_, latest)| latest.max(attempt.as_of));
            let mut receipt = mount.receipt(
                &standing,
                as_of,
                Wake {
                    source: attempt.wake.source,
                    refs: Vec::new(),
                },
            );
            receipt.origin = Some(attempt.attempt());
            receipt.cost = attempt.cost.clone();
            self.note(
                store,
                mount,
                receipt,
                "recorded the cost of a render that is not published here",
            )?;
        }
        Ok(())
    }

    /// Records that a person has taken back these receipts, whose last render is the one that `key` would ask for.
    pub fn reject(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        key: Key,
        dropped: &[Receipt],
    ) -> Result<()> {
        let paid: Vec<_> = dropped
            .iter()
            .filter(|it| it.cost.is_paid())
            .cloned()
            .collect();
        self.account(store, mount, &paid)?;
        let mut receipt = mount.receipt(
            &*store.standing(&mount.dir)?,
            self.now,
            Wake::by(Source::External, "revert"),
        );
        receipt.set_key(key);
        receipt.rejects = dropped
            .iter()
            .flat_map(|it| it.origin.into_iter().chain([it.id]))
            .collect();
        // What was sent stays sent, and other clones must know that.
        receipt.outcomes = dropped.iter().flat_map(|it| it.outcomes.clone()).collect();
        self.note(store, mount, receipt, &rejected(mount))
    }

    /// Records the revert of a render that a later one built on. By the page that the revert `left`, the next render
    /// knows the blocks that went back for older results, and does not take them for corrections.
    pub fn reject_in_part(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        taken: Digest,
        left: &OtherSide,
    ) -> Result<()> {
        store.set_aside(&mount.dir, &Aside::Page, left)?;
        let mut receipt = mount.receipt(
            &*store.standing(&mount.dir)?,
            self.now,
            Wake::by(Source::External, "revert"),
        );
        receipt.rejects.push(taken);
        self.note(
            store,
            mount,
            receipt,
            "recorded the revert of an earlier render",
        )
    }

    pub fn lapse(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        standing: &Standing,
        lapse: &(Instant, Fingerprints),
    ) -> Result<()> {
        let (lapsed, fingerprints) = lapse;
        let mut receipt = mount.receipt(
            &*store.standing(&mount.dir)?,
            self.now,
            Wake::by(Source::Clock, lapsed),
        );
        receipt.status = Status::Rendered;
        receipt.cost = Cost::free(Cost::LAPSE);
        receipt.fingerprints.clone_from(fingerprints);
        receipt.semantic_diff.summary = format!("a valid_until lapsed at {lapsed}");
        store.append(&mount.dir, &mut receipt, None)?;
        self.sources
            .remembered
            .follow(&mount.dir, standing, &receipt);
        let row = Row::because(&mount.name, Outcome::Skipped, receipt.semantic_diff.summary);
        self.tally.lapses.push(Row {
            moved: moved_facets(&standing.fingerprints, fingerprints),
            ..row
        });
        Ok(())
    }

    /// Writes a `skipped` receipt for each thing that woke the node to no effect.
    pub fn skip(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        standing: &Standing,
        verdict: &Verdict,
    ) -> Result<()> {
        let mut key = standing.key();
        let mut skips = Vec::new();
        if let (Verdict::CameBack, Some(last), Some(failure)) =
            (verdict, standing.last_key(), &standing.failure)
        {
            let slots: Vec<_> = last.moved_since(Some(&failure.key)).collect();
            let source = if slots.iter().any(|slot| slot.is_external()) {
                Source::External
            } else {
                Source::Input
            };
            let wake = Wake {
                source,
                refs: slots.iter().map(ToString::to_string).collect(),
            };
            skips.push((
                wake,
                "its inputs are back to those of its last good render".to_owned(),
            ));
            key = Some(last);
        }
        if let Verdict::Idle(idle, source) = verdict {
            let refs = idle
                .token(crate::pure::id::Slot::CLOCK)
                .iter()
                .map(ToString::to_string)
                .collect();
            skips.push((
                Wake {
                    source: *source,
                    refs,
                },
                "it was due, and nothing had changed".to_owned(),
            ));
            key = Some(idle);
        }
        for (_, id) in self
            .scope
            .duplicates
            .extract_if(.., |(node, _)| *node == mount.name)
        {
            let why = format!("the event {} is a duplicate", text::cut(id.as_str(), 19));
            match plan::may_forget(mount.intent(), standing, self.now) {
                true => self
                    .tally
                    .batch
                    .push(Row::because(&mount.name, Outcome::Skipped, why)),
                false => skips.push((Wake::by(Source::External, id), why)),
            }
        }
        let is_named =
            self.scope.named.remove(&mount.name) && !self.scope.already_told.contains(&mount.name);
        if is_named && skips.is_empty() && matches!(verdict, Verdict::Current | Verdict::Rejected) {
            let why = "nothing changed; `git prose trigger` renders it regardless";
            skips.push((Wake::by(Source::External, "manual"), why.to_owned()));
        }
        if is_named && skips.is_empty() && matches!(verdict, Verdict::Postponed) {
            skips.push((Wake::by(Source::External, "manual"), POSTPONED.to_owned()));
        }
        for (wake, why) in skips {
            let mut receipt = mount.receipt(&*store.standing(&mount.dir)?, self.now, wake);
            key.into_iter().for_each(|key| receipt.set_key(key.clone()));
            self.note(store, mount, receipt, &why)?;
        }
        Ok(())
    }

    fn row_of(&self, receipt: &Receipt, before: &Standing, cause: String) -> Row {
        let outcome = match &receipt.reason {
            Some(reason) if reason.room.is_some() => Outcome::Deferred,
            _ if receipt.status == Status::Failed => Outcome::Failed,
            _ if receipt.question().is_some() => Outcome::Waiting,
            _ => Outcome::Rendered,
        };
        let row = Row {
            usd: receipt
                .cost
                .is_paid()
                .then(|| self.sources.context.settings.prices.of(&receipt.cost)),
            moved: moved_facets(&before.fingerprints, &receipt.fingerprints),
            reason: receipt
                .reason
                .as_ref()
                .map(|reason| format!("{}: {}", reason.to, reason.message)),
            cause: Some(cause),
            actions: receipt.actions.clone(),
            files: receipt.semantic_diff.files.clone(),
            dropped_edits: receipt.semantic_diff.dropped_edits.clone(),
            tokens: receipt.cost.is_paid().then_some(receipt.cost.tokens),
            ..Row::new(&receipt.node, outcome)
        };
        row.asking(receipt.gate.as_deref().cloned())
    }

    /// Appends a `skipped` receipt.
    fn note(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        mut receipt: Receipt,
        summary: &str,
    ) -> Result<()> {
        summary.clone_into(&mut receipt.semantic_diff.summary);
        store.append(&mount.dir, &mut receipt, None)?;
        self.tally
            .batch
            .push(Row::because(&mount.name, Outcome::Skipped, summary));
        Ok(())
    }
}

impl Done {
    /// Keeps a paid trial that passed, so that a pass with the same key restores it. Says whether it was kept.
    pub fn keep(&self, context: &Context, now: Instant) -> Result<bool> {
        let (Ok(Made::Rendered(rendered)), Some(_)) = (&self.made, self.spent()) else {
            return Ok(false);
        };
        // What is said on a terminal is not committed, so it cannot approve what a pass publishes.
        if self.left.gate.is_some() {
            return Ok(false);
        }
        let Task {
            mount,
            standing,
            own,
            ..
        } = &self.ready.task;
        // It signs the receipt, and is never committed.
        let store = Transaction::begin(context.snapshot()?);
        let blank = self.ready.blank_receipt(now, self.causes.refs.clone());
        let traces = self.left.traces;
        let mut attempt = rendered.clone().attempt(blank, &standing.pending, traces);
        if Listings::default()
            .admit(&store, mount, &mut attempt.receipt.actions, now)?
            .is_some()
        {
            return Ok(false);
        }
        self.ready.note_versions(&mut attempt, store.objects())?;
        let kept = Kept::load(context)?;
        // Two receipts that are the same would count as one cost.
        attempt.receipt.seal();
        if kept
            .receipts()?
            .iter()
            .any(|other| other.id == attempt.receipt.id)
        {
            return Ok(false);
        }
        kept.keep(&[kept.keepsake(&store, &mount.dir, standing, own, &attempt)?])?;
        Ok(true)
    }
}
