//! What a round has done and found so far, and when that is worth a commit.

use std::time::Duration;

use super::{Outcome, Row};
use crate::pure::id::{Facet, Instant};
use crate::pure::plan::{Blocked, Clock, Deferral};
use crate::pure::text;
use crate::pure::truth::Fingerprints;

/// Free renders wait this long for company, since a commit costs far more than a `cat`.
const BATCH: Duration = Duration::from_secs(5);
/// A paid render is kept as soon as it ends, but only in this clone, so it waits less.
const PAID_BATCH: Duration = Duration::from_secs(3);
const BATCH_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(super) struct Tally {
    /// Rows whose receipts are not committed yet.
    pub batch: Vec<Row>,
    /// Uncommitted lapses, for the commit's message. A node that lapses is due, and gets its row for that.
    pub lapses: Vec<Row>,
    /// Rows that say how a node stands, which a later round would say again.
    pub standing: Vec<Row>,
    /// In a survey, the pages that a pass would delete or put back.
    pub moves: Vec<Row>,
    pub warnings: Vec<String>,
    /// The span in which every node that was visited stays as it is. `None` once one is not at rest.
    pub at_rest: Option<Span>,
    pub had_work: bool,
    bytes: usize,
    paid_since: Option<std::time::Instant>,
    since: Option<std::time::Instant>,
}

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(super) struct Span {
    pub from: Option<Instant>,
    pub until: Option<Instant>,
}

impl Tally {
    pub fn new() -> Self {
        Self {
            at_rest: Some(Span::default()),
            ..Self::default()
        }
    }

    /// Narrows the span to that in which this clock is neither due nor wrong.
    pub fn rest(&mut self, clock: &Clock) {
        if let Some(Span { from, until }) = &mut self.at_rest {
            *from = (*from).max(clock.trusted_from());
            *until = until.iter().copied().chain(clock.next_due()).min();
        }
    }

    /// Adds an attempt that has just ended, and that holds this many bytes in memory.
    pub fn add(&mut self, row: Row, bytes: usize) {
        if row.tokens.is_some() {
            self.paid_since.get_or_insert_with(std::time::Instant::now);
        }
        self.bytes += bytes;
        self.batch.push(row);
    }

    /// Whether the batch should not wait for the renders that are still running.
    pub fn wants_commit(&mut self) -> bool {
        let has_waited = !self.batch.is_empty()
            && self
                .since
                .get_or_insert_with(std::time::Instant::now)
                .elapsed()
                > BATCH;
        self.paid_since
            .is_some_and(|since| since.elapsed() > PAID_BATCH)
            || has_waited
            || self.bytes > BATCH_BYTES
    }

    /// Returns the rows of the batch, and starts the next.
    pub fn committed(&mut self) -> Vec<Row> {
        (self.bytes, self.paid_since, self.since) = (0, None, None);
        self.lapses.clear();
        std::mem::take(&mut self.batch)
    }

    /// Defers the nodes of a batch that cannot be committed.
    pub fn give_up(&mut self, why: &Blocked) {
        for row in self.committed() {
            let why = Deferral::Blocked(why.clone());
            let why = if row.tokens.is_some() {
                Deferral::Kept(why.into())
            } else {
                why
            };
            self.standing.push(Row {
                cause: row.cause,
                ..Row::deferred(&row.node, why)
            });
        }
    }

    /// The subject says what rendered, and the body why and at what cost.
    pub fn message(&self, compiled: bool) -> String {
        const MAX_LINES: usize = 100;
        let mut rows: Vec<_> = self.lapses.iter().chain(&self.batch).collect();
        rows.sort_by_key(|row| &row.node);
        let named = |outcome| {
            rows.iter()
                .filter(|row| row.outcome == outcome)
                .map(|row| text::one_line(row.node.as_str()))
                .collect::<Vec<_>>()
        };
        let verbs = [
            (Outcome::Rendered, "render"),
            (Outcome::Restored, "restore"),
            (Outcome::Failed, "record a failure of"),
            (Outcome::Waiting, "record a question of"),
            (Outcome::Skipped, "update"),
        ];
        let mut phrases = verbs
            .into_iter()
            .map(|(outcome, verb)| (verb, named(outcome)))
            .filter(|(_, names)| !names.is_empty());
        let subject = match phrases.next() {
            Some((verb, mut names)) => {
                names.dedup();
                let listed = names.join(", ");
                format!(
                    "{verb} {}",
                    if listed.len() <= 50 {
                        listed
                    } else {
                        text::count(names.len(), "node")
                    }
                )
            }
            None if compiled => "compile the contracts".to_owned(),
            None => "tidy the state".to_owned(),
        };
        let line = |row: &&Row| {
            format!(
                "{} {}: {}\n",
                row.outcome.as_str(),
                text::one_line(row.node.as_str()),
                text::cut(&row.describe(), 300)
            )
        };
        let more = rows
            .len()
            .checked_sub(MAX_LINES)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more\n"));
        format!(
            "prose: {subject}\n\n{}",
            rows.iter()
                .take(MAX_LINES)
                .map(line)
                .chain(more)
                .collect::<String>()
        )
    }
}

pub fn moved_facets(before: &Fingerprints, after: &Fingerprints) -> Vec<Facet> {
    let changed = after
        .iter()
        .filter(|(facet, token)| before.get(*facet) != Some(token))
        .map(|(facet, _)| facet);
    changed
        .chain(before.keys().filter(|facet| !after.contains_key(*facet)))
        .cloned()
        .collect()
}
