//! All that a pass needs to know of a node's past, in a size that does not grow with it.

use serde::{Deserialize, Serialize};

use super::{Event, Gated, Key, Occasion, Question, Reason, Receipt, Status, Tokens, Wake};
use crate::pure::id::{BlobId, Digest, EventId, Instant, NodeId, NodeName, Slot};
use crate::pure::truth::{Canonicalizer, Fingerprints};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Standing {
    /// The newest receipt, and its time.
    pub tip: Option<(Digest, Instant)>,
    pub node_id: Option<NodeId>,
    pub fingerprints: Fingerprints,
    /// Set if its receipts leave the members out of those, which must then be read from the truth.
    pub member_rules: Option<Box<Canonicalizer>>,
    pub world_model: Option<Digest>,
    pub files: super::Files,
    /// The versions that its last render left, unless that was before 0.3.
    pub blobs: std::collections::BTreeMap<String, BlobId>,
    /// The render or lapse that made those fingerprints, and the instant they were taken at.
    pub fingerprinted: Option<(Digest, Instant)>,
    pub rendered: Option<Rendered>,
    /// Set if a person has taken back a render since.
    pub rejected: Option<Box<Rejected>>,
    /// Set while the last attempt stands failed.
    pub failure: Option<Box<Failure>>,
    /// Set if its last attempt met a gate, and did not render.
    pub paused: Option<Box<Paused>>,
    /// The last due instant since its render that a `skipped` receipt has used up.
    pub used_instant: Option<Instant>,
    /// Events not yet consumed, in the order that a render gets them.
    pub pending: Vec<EventId>,
    /// How many events its log has, and when the latest came.
    pub events: usize,
    pub latest_event: Option<Instant>,
    /// Each `valid_until` of the truth, in order.
    pub expiries: Vec<Instant>,
    /// Some receipt lists an action.
    pub has_actions: bool,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rendered {
    pub as_of: Instant,
    pub key: Key,
    /// What it cost, if it was paid.
    pub paid: Option<Tokens>,
    pub model: Option<String>,
    /// Paid renders in a row that the clock alone woke, each at an instant near the render before.
    pub hasty_in_a_row: u32,
}

impl Rendered {
    /// An instant that comes sooner than this after a render is near it.
    pub const NEAR: i64 = 60 * Instant::MINUTE;

    /// Hasty renders are counted up to this, at which the wait is at its longest.
    pub(super) const MAX_HASTY: u32 = 7;

    /// Whether the clock alone woke a paid render, at an instant near the one before, which had this time and key.
    pub(super) fn is_hasty(render: &Receipt, as_of: Instant, before: &Key) -> bool {
        let key = render.key();
        let is_woken =
            key.token(Slot::CLOCK) != before.token(Slot::CLOCK) && before.same_but_for_clock(&key);
        let due_at = key
            .token(Slot::CLOCK)
            .and_then(|token| token.as_str().parse::<Instant>().ok());
        render.cost.is_paid() && is_woken && due_at.is_some_and(|at| at < as_of.plus(Self::NEAR))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    pub as_of: Instant,
    pub key: Key,
    pub review: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub as_of: Instant,
    /// When this run of failures began.
    pub since: Instant,
    pub key: Key,
    /// The hash of all that its contract said. Other limits may let it pass.
    pub wording: Digest,
    /// Failures in a row with nothing but the clock moving.
    pub count: u32,
    pub paid_in_a_row: u32,
    pub cause: Cause,
    /// The room that it had, if a budget cut it short.
    pub room: Option<u64>,
    /// A server asked to be left alone until then.
    pub retry_after: Option<Instant>,
    pub code: String,
    pub message: String,
}

/// An occasion that has met a gate, and has not rendered yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Paused {
    pub occasion: Occasion,
    /// That of its last attempt.
    pub key: Key,
    /// The question that it waits at, as JSON, because the cache of standings cannot hold a value of any shape.
    question: Option<String>,
}

impl Paused {
    fn new(gated: &Gated, key: Key) -> Self {
        let as_text =
            |question: &Question| crate::pure::truth::json::to_value(question).to_string();
        Self {
            occasion: gated.occasion,
            key,
            question: gated.question.as_ref().map(as_text),
        }
    }

    pub fn is_asking(&self) -> bool {
        self.question.is_some()
    }

    /// The open question, with its occasion.
    pub fn asking(&self) -> Option<Gated> {
        let question = serde_json::from_str(self.question.as_ref()?).ok()?;
        Some(Gated {
            occasion: self.occasion,
            answers: Vec::new(),
            question: Some(question),
        })
    }

    /// Whether an attempt with this key goes on with the occasion. The clock does not end an open question.
    pub fn is_resumed_by(&self, key: &Key) -> bool {
        let may_move = |slot: &Slot| {
            slot.as_str() == Slot::ANSWERS || (self.is_asking() && slot.as_str() == Slot::CLOCK)
        };
        self.key.contract == key.contract && key.moved_since(Some(&self.key)).all(may_move)
    }
}

/// What kind of failure it was, as far as that decides when to try again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// It wrote over a file or an edit that is not its own. Time will not mend that.
    NotOwner,
    /// The gate refused the files that it wrote.
    Output,
    /// A budget stopped it, which is no fault of its own.
    Budget,
    /// Its provider stopped answering, which is no fault of its own either.
    Provider,
    Other,
    /// A Ctrl-C stopped it. It counts as a paid failure, since a job's time limit may do the same in each run.
    Interrupted,
}

/// Why a node's files cannot be taken as they stand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Flaw {
    /// The ledger has several tips, as after a merge.
    Forked,
    /// `published/` is not what the newest receipt names.
    Mismatch,
    /// A line cannot be read. The file is relative to the node's directory.
    BadLine {
        file: String,
        line: usize,
        what: String,
        future: bool,
    },
}

impl Standing {
    /// Takes in the next receipt of the chain.
    pub fn advance(&mut self, receipt: &Receipt) {
        self.tip = Some((receipt.id, receipt.as_of));
        self.node_id.clone_from(&receipt.node_id);
        self.fingerprints.clone_from(&receipt.fingerprints);
        self.member_rules.clone_from(&receipt.member_rules);
        self.world_model = receipt.world_model;
        self.has_actions |= !receipt.actions.is_empty();
        self.files.clone_from(&receipt.files);
        if !receipt.consumed.is_empty() && !self.pending.is_empty() {
            let consumed: foldhash::HashSet<_> = receipt.consumed.iter().collect();
            self.pending.retain(|id| !consumed.contains(id));
        }
        if receipt.is_render() {
            self.blobs.clone_from(&receipt.blobs);
        }
        if receipt.status == Status::Rendered {
            self.fingerprinted = Some((receipt.id, receipt.as_of));
        }
        self.note_attempt(receipt);
    }

    /// Takes in an event that is new. False if its place among those that are pending can be told only from the log.
    #[must_use]
    pub fn receive(&mut self, event: &Event) -> bool {
        let is_last = self.pending.is_empty() || self.latest_event <= Some(event.received_at);
        self.pending.push(event.id.clone());
        self.events += 1;
        self.latest_event = self.latest_event.max(Some(event.received_at));
        is_last
    }

    /// The part of `advance` that also holds for an attempt that is remembered and not committed.
    pub fn note_attempt(&mut self, receipt: &Receipt) {
        let paid = receipt.cost.is_paid();
        if receipt.is_unfinished() {
            let paused = |gated: &Gated| Box::new(Paused::new(gated, receipt.key()));
            self.paused = receipt.gate.as_deref().map(paused);
        } else if receipt.is_render() || !receipt.rejects.is_empty() {
            self.paused = None;
        }
        match receipt.status {
            Status::Skipped if receipt.question().is_some() => self.failure = None,
            Status::Rendered if !receipt.is_render() => {}
            Status::Rendered => {
                let hurried = self
                    .rendered
                    .as_ref()
                    .filter(|last| Rendered::is_hasty(receipt, last.as_of, &last.key));
                self.rendered = Some(Rendered {
                    as_of: receipt.as_of,
                    key: receipt.key_after(),
                    paid: paid.then_some(receipt.cost.tokens),
                    model: receipt.cost.model.clone(),
                    hasty_in_a_row: hurried
                        .map_or(0, |last| Rendered::MAX_HASTY.min(last.hasty_in_a_row + 1)),
                });
                self.failure = None;
                self.rejected = None;
                self.used_instant = None;
            }
            Status::Failed => {
                let key = receipt.key();
                let last = self.failure.as_deref();
                let paid_before = last.map_or(0, |last| last.paid_in_a_row);
                let cause = match receipt
                    .reason
                    .as_ref()
                    .filter(|it| !it.declared)
                    .map(|it| it.code.as_str())
                {
                    Some(Reason::NOT_OWNER | Reason::DROPPED_EDIT) => Cause::NotOwner,
                    Some(Reason::OUTPUT_INVALID) => Cause::Output,
                    Some(Reason::BUDGET) => Cause::Budget,
                    Some(Reason::UNAVAILABLE) => Cause::Provider,
                    Some(Reason::INTERRUPTED) => Cause::Interrupted,
                    _ => Cause::Other,
                };
                self.failure = Some(Box::new(Failure {
                    as_of: receipt.as_of,
                    wording: receipt.wording.unwrap_or(key.contract),
                    since: last.map_or(receipt.as_of, |last| last.since),
                    count: last
                        .filter(|last| last.key.same_but_for_clock(&key))
                        .map_or(1, |last| last.count.saturating_add(1)),
                    paid_in_a_row: match cause {
                        Cause::Budget | Cause::Provider => paid_before,
                        _ if paid => paid_before.saturating_add(1),
                        _ => 0,
                    },
                    cause,
                    room: receipt.reason.as_ref().and_then(|it| it.room),
                    retry_after: receipt.reason.as_ref().and_then(|it| it.retry_after),
                    code: receipt
                        .reason
                        .as_ref()
                        .map(|it| it.code.clone())
                        .unwrap_or_default(),
                    message: receipt
                        .reason
                        .as_ref()
                        .map_or("it failed".to_owned(), |it| it.message.clone()),
                    key,
                }));
            }
            Status::Skipped if !receipt.rejects.is_empty() => {
                let review = receipt
                    .review
                    .clone()
                    .or_else(|| self.rejected.take()?.review);
                self.rejected = Some(Box::new(Rejected {
                    as_of: receipt.as_of,
                    key: receipt.key(),
                    review,
                }));
                self.failure = None;
            }
            // A key that came back ends a failure, and so does dropping the event that caused it.
            Status::Skipped if self.failure.is_some() => {
                let came_back = receipt.joins.is_empty()
                    && self
                        .rendered
                        .as_ref()
                        .is_some_and(|last| last.key == receipt.key());
                if came_back || !receipt.consumed.is_empty() {
                    self.failure = None;
                }
            }
            Status::Skipped => {
                let clock = receipt
                    .input_fingerprints
                    .get(Slot::CLOCK)
                    .and_then(Option::as_ref);
                if clock != self.last_key().and_then(|key| key.token(Slot::CLOCK))
                    && let Some(at) =
                        clock.and_then(|token| token.as_str().parse::<jiff::Timestamp>().ok())
                {
                    self.used_instant = Some(Instant::from_unix(at.as_second()));
                }
            }
        }
    }

    /// The key of the last attempt.
    pub fn key(&self) -> Option<&Key> {
        self.failure
            .as_ref()
            .map(|failure| &failure.key)
            .or(self.last_key())
    }

    /// The key of the last render.
    pub fn last_key(&self) -> Option<&Key> {
        self.rendered.as_ref().map(|rendered| &rendered.key)
    }

    /// The next receipt of the chain, `skipped` and carrying the truth forward until changed.
    pub fn next(
        &self,
        node: &NodeName,
        node_id: Option<&NodeId>,
        as_of: Instant,
        key: Key,
        wake: Wake,
    ) -> Receipt {
        let mut receipt = Receipt::draft(node.clone(), node_id.cloned(), as_of, key, wake);
        receipt.prev = self.tip.map(|(id, _)| id);
        receipt.fingerprints = self.fingerprints.clone();
        receipt.member_rules.clone_from(&self.member_rules);
        receipt.world_model = self.world_model;
        receipt.files.clone_from(&self.files);
        receipt
    }
}
