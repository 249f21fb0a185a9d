//! One go over the graph: whose turn it is, which renders wait, and how each turn has ended.

use std::collections::VecDeque;
use std::sync::Arc;

use super::facts::actions;
use super::facts::moved::Causes;
use super::facts::sources::Sources;
use super::facts::turns::Turns;
use super::scope::Scope;
use super::tally::Tally;
use super::ways::memory::Memories;
use super::{Inputs, Outcome, Ready, Result, Row};
use crate::graph::{Graph, Mount};
use crate::local::{Context, Keepsake};
use crate::pure::id::{Instant, NodeName};
use crate::pure::ledger::{Paused, Standing};
use crate::pure::plan::{Clock, Deferral, Hold, Turn, Verdict};
use crate::pure::text;
use crate::store::{Snapshot, Watched};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Pass,
    Survey,
    /// A survey for a clone that lacks nothing.
    Supposition,
}

pub(super) struct Walk<'a> {
    pub graph: Arc<Graph>,
    pub now: Instant,
    pub scope: Scope,
    pub sources: Sources<'a>,
    pub tally: Tally,
    /// The nodes that wait for their renders to start.
    pub due: VecDeque<Ready>,
    /// The state has moved under the walk. What is running is let finish, and kept if it was paid.
    pub is_abandoned: bool,
    /// A node can render only in the next round, as after it has handed its files over.
    pub needs_another_round: bool,
    pub purpose: Purpose,
    pub turns: Turns,
    /// Paid renders that have just been recorded.
    pub unkept: Vec<Keepsake>,
    /// How many this walk has written.
    pub transcripts: usize,
    /// The notes of calls whose results are now in the transaction.
    pub used_journals: Vec<std::path::PathBuf>,
    pub memories: Memories,
}

impl<'a> Walk<'a> {
    /// `is_checked_out` says that commits go through the work tree.
    pub fn new(
        context: &'a Context,
        graph: Arc<Graph>,
        watched: Watched<'a>,
        purpose: Purpose,
        is_checked_out: bool,
    ) -> Self {
        Self {
            graph,
            now: context.settings.now(),
            scope: Scope::default(),
            sources: Sources::new(context, watched, is_checked_out),
            tally: Tally::new(),
            due: VecDeque::new(),
            is_abandoned: false,
            needs_another_round: false,
            purpose,
            turns: Turns::default(),
            unkept: Vec::new(),
            transcripts: 0,
            used_journals: Vec::new(),
            memories: Memories::default(),
        }
    }

    /// Ends the turn of a node that is not due.
    pub fn follow(
        &mut self,
        store: &Snapshot,
        mount: &Mount,
        standing: &Standing,
        inputs: &Inputs,
        verdict: &Verdict,
    ) {
        let is_survey = self.purpose != Purpose::Pass;
        match verdict {
            Verdict::Waiting => {
                let awaited = if inputs.producers.is_empty() {
                    "an event; send one with `git prose trigger`"
                } else {
                    "its producers"
                };
                let row = is_survey.then(|| {
                    Row::because(
                        &mount.name,
                        Outcome::Waiting,
                        format!("waiting for {awaited}"),
                    )
                });
                self.end(store, mount, Turn::Waiting, row);
            }
            Verdict::BackOff(retry_at) => {
                let when = retry_at.map_or("an input changes".to_owned(), |at| at.to_string());
                let why = standing
                    .failure
                    .as_ref()
                    .map_or("it failed", |failure| &failure.message);
                let row = Row::because(
                    &mount.name,
                    Outcome::Failed,
                    format!("{why} (next try: {when}, or now with `--retry`)"),
                );
                self.end(
                    store,
                    mount,
                    Turn::Failed,
                    Some(Row {
                        next_due: *retry_at,
                        ..row
                    }),
                );
            }
            Verdict::Asking => {
                // A side branch's tree stays the same when its source takes an answer from it.
                if store.has_unlanded_answers().unwrap_or(true) {
                    self.tally.at_rest = None;
                }
                let gate = standing.paused.as_ref().and_then(|it| it.asking());
                let row = Row::new(&mount.name, Outcome::Waiting).asking(gate);
                self.end(store, mount, Turn::Asking, Some(row));
            }
            Verdict::Hasty(until) => {
                let row = Row::deferred(&mount.name, Deferral::Hasty(*until));
                self.end(
                    store,
                    mount,
                    Turn::ClockDeferred,
                    Some(Row {
                        next_due: Some(*until),
                        ..row
                    }),
                );
            }
            // It stays current until its clock is due, or a producer moves.
            _ => {
                let paced = mount.paced(store, self.now);
                let clock = Clock::new(&paced, standing);
                self.tally.rest(&clock);
                // A node whose first render was reverted has no truth for its subscribers to read.
                let mut turn = if standing.world_model.is_some() {
                    Turn::Current
                } else {
                    Turn::Waiting
                };
                let mut row = is_survey.then(|| Row {
                    next_due: clock.next_due(),
                    ..Row::new(&mount.name, Outcome::Current)
                });
                if let Some(row) = &mut row {
                    let waits =
                        mount.intent().runtime.wakes_on_schedule && standing.rendered.is_some();
                    let may_wake = !waits || matches!(verdict, Verdict::Idle(..));
                    if may_wake
                        && let Some(producer) = self.turns.upstream(mount, inputs, Turn::Due)
                    {
                        turn = Turn::Due;
                        row.outcome = Outcome::Maybe;
                        row.reason = Some(format!("it renders if `{producer}` changes"));
                        if standing
                            .rendered
                            .as_ref()
                            .is_some_and(|last| last.paid.is_some())
                        {
                            row.expect(mount.intent(), standing, &self.sources.context.settings);
                        }
                    } else if matches!(verdict, Verdict::Rejected) {
                        row.reason = Some(rejected(mount));
                    } else if matches!(verdict, Verdict::Postponed) {
                        row.reason = Some(POSTPONED.to_owned());
                    }
                }
                self.end(store, mount, turn, row);
            }
        }
    }

    /// Ends the turn of a node below one that has put a question to a person.
    pub fn await_answer(&mut self, store: &Snapshot, mount: &Mount, producer: &NodeName) {
        let why = format!("its producer `{producer}` waits for an answer");
        let row = Row::because(&mount.name, Outcome::Waiting, why);
        let is_survey = self.purpose != Purpose::Pass;
        self.end(store, mount, Turn::Asking, is_survey.then_some(row));
    }

    pub fn hold(&mut self, store: &Snapshot, mount: &Mount, why: Hold) {
        self.end(
            store,
            mount,
            Turn::Held,
            Some(Row::because(&mount.name, Outcome::Held, why.to_string())),
        );
    }

    pub fn defer(&mut self, store: &Snapshot, ready: &Ready, why: Deferral) -> Result<()> {
        let reason = match &ready.standing.failure {
            Some(failure) => format!("{why}; it stands failed: {}", failure.message),
            None => why.to_string(),
        };
        let row = Row {
            reason: Some(reason),
            deferral: Some(why),
            ..self.due_row(store, ready, Outcome::Deferred)?
        };
        self.end(
            store,
            &ready.mount,
            if ready.due.only_clock() {
                Turn::ClockDeferred
            } else {
                Turn::Deferred
            },
            Some(row),
        );
        Ok(())
    }

    pub fn due_row(&self, store: &Snapshot, ready: &Ready, outcome: Outcome) -> Result<Row> {
        let paced = ready.mount.paced(store, self.now);
        let missed = if ready.due.only_clock() {
            Clock::new(&paced, &ready.standing).next_due()
        } else {
            None
        };
        let causes = Causes::of(ready, store)?;
        Ok(Row {
            cause: Some(causes.words),
            refs: causes.refs,
            next_due: missed.or(Some(self.now)),
            stands_failed: ready
                .standing
                .failure
                .as_ref()
                .is_some_and(|last| last.room.is_none()),
            due: Some(ready.due.clone()),
            answered: ready.resumed().and_then(Paused::asking),
            blocks: ready.way.blocks(),
            ..Row::new(&ready.mount.name, outcome)
        })
    }

    /// Ends a node's turn, so that its subscribers can have theirs. The row says how it stands.
    pub fn end(&mut self, store: &Snapshot, mount: &Mount, turn: Turn, row: Option<Row>) {
        if !matches!(turn, Turn::Current | Turn::Waiting | Turn::Asking) {
            self.tally.at_rest = None;
        }
        let has_truth = || {
            store
                .standing(&mount.dir)
                .is_ok_and(|it| it.world_model.is_some())
        };
        self.turns
            .end(mount, turn, turn == Turn::Held && has_truth());
        self.memories.end(mount);
        self.tally.standing.extend(row);
    }

    /// The nodes of this walk that have actions with no outcome, and how many.
    pub fn unsent(&self, store: &Snapshot) -> Result<Vec<(Mount, usize)>> {
        let mut all = Vec::new();
        for (index, intent) in self.graph.nodes().iter().enumerate() {
            // One that names no action any more may still have some waiting.
            let may_have = !intent.actions.is_empty() || self.sources.has_listed.contains(&index);
            if may_have
                && self
                    .turns
                    .of_contract(index)
                    .is_some_and(|turn| turn != Turn::Held)
            {
                all.extend(actions::waiting(store, &Mount::of(&self.graph, index))?);
            }
        }
        Ok(all)
    }
}

pub const POSTPONED: &str = "an input has changed, and it waits for its schedule";

pub fn rejected(mount: &Mount) -> String {
    let name = text::shell_word(mount.name.as_str());
    format!(
        "its last render was reverted or rejected, so it stands until an input moves; `git prose trigger {name}` renders it afresh"
    )
}
