//! What a pass has to say: a row for each node, and a way to watch it work.

use std::path::PathBuf;

use serde::Serialize;

use crate::host::git::Oid;
use crate::host::settings::Settings;
use crate::pure::compile::{Diagnostic, Intent};
use crate::pure::id::{Facet, Instant, NodeName};
use crate::pure::ledger::{Action, Gated, Standing, Tokens};
use crate::pure::plan::{Deferral, Due, Headway};
use crate::pure::price::{Bill, Dollars};
use crate::pure::text;

#[derive(Default)]
pub struct Report {
    /// The last commit made.
    pub commit: Option<Oid>,
    pub rows: Vec<Row>,
    /// The nodes that still wait at a question which an earlier pass asked.
    pub asking: Vec<Row>,
    /// In a survey: the pages that a pass would delete or put back, with no render.
    pub moves: Vec<Row>,
    /// Spent by this pass. A restored render was paid for by another.
    pub bill: Bill,
    /// Faults that belong to no node.
    pub problems: Vec<String>,
    /// Why work that belongs to no node was left undone.
    pub put_off: Option<String>,
    /// A later row of the same node must not hide that.
    pub action_failed: bool,
    /// With `--propose`, the address of the pull request that is open.
    pub pull_request: Option<String>,
    /// With `-q`: the items of news that no row tells.
    pub news: Vec<String>,
    /// The side branch on which a render of this pass changed a file.
    pub waits_on: Option<String>,
    pub handed_over: bool,
    pub interrupted: bool,
}

#[derive(Clone, Serialize)]
pub struct Row {
    pub node: NodeName,
    pub outcome: Outcome,
    /// The facets whose fingerprints moved.
    pub moved: Vec<Facet>,
    /// The files of the project that its render changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// Those in which it did not keep a person's change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub dropped_edits: Vec<String>,
    /// Why it did not render, or why it failed.
    pub reason: Option<String>,
    /// What woke it.
    pub cause: Option<String>,
    /// What it spent; in a survey, what its last render did.
    pub tokens: Option<Tokens>,
    /// The same in dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd: Option<Dollars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<Calls>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Blocks>,
    /// Those that its render listed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// The question that it waits at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gated>,
    /// The question whose answer its next render goes on with.
    #[serde(skip)]
    pub answered: Option<Gated>,
    /// Where all of a failed render's standard error is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<PathBuf>,
    #[serde(skip)]
    pub stderr_tail: String,
    #[serde(skip)]
    pub next_due: Option<Instant>,
    /// Its last attempt failed, whatever it is to do next.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stands_failed: bool,
    /// It is about one of the node's actions, and not about the node.
    #[serde(skip)]
    pub is_action: bool,
    /// An earlier pass has told of this trouble, so `-q` does not.
    #[serde(skip)]
    pub was_told: bool,
    #[serde(skip)]
    pub due: Option<Due>,
    #[serde(skip)]
    pub deferral: Option<Deferral>,
    /// The causes that its receipt would list.
    #[serde(skip)]
    pub refs: Vec<String>,
}

/// The leaves of a script.
#[derive(Clone, Copy, Serialize)]
pub struct Calls {
    pub ran: usize,
    pub reused: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Rendered,
    Skipped,
    Failed,
    Restored,
    Deferred,
    Held,
    /// One of its actions was carried out.
    Acted,
    /// Only a survey has these: it would render; it will if a producer's render moves something; it
    /// would not; it has nothing to read yet.
    Due,
    Maybe,
    Current,
    Waiting,
}

/// Watches a pass. Rows come once they are committed.
pub trait Observer {
    fn started(&mut self, _node: &NodeName, _known: usize) {}
    fn finished(&mut self, _node: &NodeName) {}
    /// Called about twice a second while paid renders run. `noun` is what each of them makes.
    fn advanced(&mut self, _headway: Headway, _noun: &str) {}
    fn row(&mut self, _row: &Row) {}
    fn warn(&mut self, _text: &str) {}
    fn diagnostic(&mut self, _diagnostic: &Diagnostic) {}
}

/// Watches nothing.
impl Observer for () {}

impl Row {
    pub fn new(node: &NodeName, outcome: Outcome) -> Self {
        Self {
            node: node.clone(),
            outcome,
            moved: Vec::new(),
            files: Vec::new(),
            dropped_edits: Vec::new(),
            reason: None,
            cause: None,
            tokens: None,
            usd: None,
            calls: None,
            blocks: None,
            actions: Vec::new(),
            gate: None,
            answered: None,
            log: None,
            stderr_tail: String::new(),
            next_due: None,
            stands_failed: false,
            is_action: false,
            was_told: false,
            due: None,
            deferral: None,
            refs: Vec::new(),
        }
    }

    pub fn because(node: &NodeName, outcome: Outcome, reason: impl Into<String>) -> Self {
        Self {
            reason: Some(reason.into()),
            ..Self::new(node, outcome)
        }
    }

    /// Gives it the question of this gate as its reason, if there is one.
    pub fn asking(mut self, gate: Option<Gated>) -> Self {
        if let Some(question) = gate.as_ref().and_then(|it| it.question.as_ref()) {
            self.reason = Some(question.describe(&self.node));
            self.gate = gate;
        }
        self
    }

    pub fn deferred(node: &NodeName, why: Deferral) -> Self {
        Self {
            reason: Some(why.to_string()),
            deferral: Some(why),
            ..Self::new(node, Outcome::Deferred)
        }
    }

    /// Gives it the tokens of the node's last render, at the price of the model that would now be asked.
    pub(super) fn expect(&mut self, intent: &Intent, standing: &Standing, settings: &Settings) {
        let tokens = standing.rendered.as_ref().and_then(|last| last.paid);
        self.expect_tokens(tokens.unwrap_or_default(), intent, standing, settings);
    }

    pub(super) fn expect_tokens(
        &mut self,
        tokens: Tokens,
        intent: &Intent,
        standing: &Standing,
        settings: &Settings,
    ) {
        let last = standing.rendered.as_ref();
        let prices = &settings.prices;
        let named = settings.model_for(intent);
        let named = named.filter(|_| {
            intent.runtime.command.is_none()
                && !intent.runtime.is_built_in()
                && prices.find(named).is_some()
        });
        let usd = prices.of_tokens(
            named.or(last.and_then(|last| last.model.as_deref())),
            tokens,
        );
        (self.tokens, self.usd) = (
            Some(tokens),
            Some(if tokens == Tokens::default() {
                Dollars::UNPRICED
            } else {
                usd
            }),
        );
    }

    /// It says how the node stands, which may change before the pass ends.
    pub fn is_standing(&self) -> bool {
        matches!(self.outcome, Outcome::Held | Outcome::Deferred)
    }

    /// The node needs a person.
    pub fn is_bad(&self) -> bool {
        self.stands_failed || matches!(self.outcome, Outcome::Failed | Outcome::Held)
    }

    /// How the node stands, in the words of `status`.
    pub fn state(&self) -> &'static str {
        match self.outcome {
            Outcome::Held => "held",
            _ if self.is_bad() => "failed",
            Outcome::Due | Outcome::Deferred => "due",
            Outcome::Waiting => "waiting",
            _ => "current",
        }
    }

    /// One line for a person: why, and with what effect.
    pub fn describe(&self) -> String {
        let facets: Vec<_> = self
            .moved
            .iter()
            .filter(|facet| facet.as_str() != Facet::ATOMIC)
            .collect();
        let effect = match self.outcome {
            _ if facets.is_empty() && !self.files.is_empty() => None,
            Outcome::Rendered | Outcome::Restored if self.moved.is_empty() => {
                Some("its result is the same".to_owned())
            }
            Outcome::Rendered | Outcome::Restored if facets.is_empty() => {
                Some("its result changed".to_owned())
            }
            Outcome::Rendered | Outcome::Restored => {
                Some(format!("its result changed in {}", text::list(&facets, 4)))
            }
            _ => None,
        };
        let naming = |words: &str, paths: &[String]| {
            (!paths.is_empty()).then(|| format!("{words} {}", text::list(paths, 3)))
        };
        let files = naming("changed", &self.files);
        let dropped = naming("dropped a person's edit to", &self.dropped_edits);
        let calls = self
            .calls
            .filter(|it| it.ran + it.reused > 0)
            .map(|it| format!("{} made, {} reused", text::count(it.ran, "call"), it.reused));
        let blocks = self
            .blocks
            .map(|it| it.describe(!matches!(self.outcome, Outcome::Due | Outcome::Deferred)));
        let actions =
            (!self.actions.is_empty()).then(|| format!("listed {}", text::list(&self.actions, 3)));
        let about = if matches!(self.outcome, Outcome::Due | Outcome::Maybe) {
            "about "
        } else {
            ""
        };
        let usd = self
            .usd
            .filter(|usd| !usd.is_partial)
            .map(|usd| format!(", {usd}"))
            .unwrap_or_default();
        let cost = self.tokens.map(|tokens| match tokens {
            Tokens {
                fresh: 0,
                reused: 0,
                ..
            } => "cost unknown".to_owned(),
            tokens => format!("{about}{tokens}{usd}"),
        });
        text::one_line(
            &[
                self.cause.clone(),
                effect,
                files,
                dropped,
                self.reason.clone(),
                calls,
                blocks,
                actions,
                cost,
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; "),
        )
    }
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Rendered => "rendered",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Restored => "restored",
            Self::Deferred => "deferred",
            Self::Held => "held",
            Self::Acted => "acted",
            Self::Due => "due",
            Self::Maybe => "maybe",
            Self::Current => "current",
            Self::Waiting => "waiting",
        }
    }
}

impl Report {
    /// Each node's last word.
    pub fn latest(&self) -> impl Iterator<Item = &Row> {
        let mut seen = foldhash::HashSet::default();
        self.rows
            .iter()
            .rev()
            .filter(move |row| row.outcome != Outcome::Acted && seen.insert(&row.node))
    }

    pub fn has_faults(&self) -> bool {
        !self.problems.is_empty() || self.action_failed || self.latest().any(Row::is_bad)
    }

    /// Whether a node was deferred for commits that this shallow clone lacks.
    pub fn lacks_history(&self) -> bool {
        self.rows.iter().any(|row| {
            matches!(
                row.deferral,
                Some(Deferral::Shallow | Deferral::EndsAtRevert)
            )
        })
    }

    pub fn has_deferred(&self) -> bool {
        self.put_off.is_some() || self.latest().any(|row| row.outcome == Outcome::Deferred)
    }
}

/// What the rows of a survey would cost, going by their last renders.
#[derive(Default, Serialize)]
pub struct Estimate {
    pub due: Tokens,
    pub at_most: Tokens,
    /// `due` and `at_most` in dollars.
    pub usd: Dollars,
    pub usd_at_most: Dollars,
    /// Paid renders that have no count to go by.
    pub unknown: usize,
}

impl Estimate {
    pub fn of(rows: &[Row]) -> Self {
        Self {
            usd: rows
                .iter()
                .filter(|row| row.outcome == Outcome::Due)
                .filter_map(|row| row.usd)
                .sum(),
            usd_at_most: rows.iter().filter_map(|row| row.usd).sum(),
            due: rows
                .iter()
                .filter(|row| row.outcome == Outcome::Due)
                .filter_map(|row| row.tokens)
                .sum(),
            at_most: rows.iter().filter_map(|row| row.tokens).sum(),
            unknown: rows
                .iter()
                .filter(|row| row.tokens == Some(Tokens::default()))
                .count(),
        }
    }

    /// Nothing, if all of it is free.
    pub fn describe(&self) -> Option<String> {
        let unknown = (self.unknown > 0).then(|| {
            format!(
                ", and {} of unknown cost",
                text::count(self.unknown, "paid render")
            )
        });
        let dollars = match self.usd == self.usd_at_most {
            true => self.usd.to_string(),
            false => format!("{} to {}", self.usd, self.usd_at_most),
        };
        (self.at_most.fresh > 0 || unknown.is_some()).then(|| {
            format!(
                "by their last receipts: about {} fresh tokens, or {} if everything changes{}; {dollars}",
                self.due.fresh,
                self.at_most.fresh,
                unknown.unwrap_or_default()
            )
        })
    }
}

/// How many blocks a page has, and how many of them a render is asked for.
#[derive(Clone, Copy, Serialize)]
pub struct Blocks {
    pub asked: usize,
    pub total: usize,
}

impl Blocks {
    pub fn describe(self, is_done: bool) -> String {
        let total = text::count(self.total, "block");
        match (self.asked, is_done) {
            (0, true) => format!("asked for none of its {total}"),
            (0, false) => format!("free: none of its {total} to ask for"),
            (asked, true) => format!("asked for {asked} of {total}"),
            (asked, false) => format!("{asked} of {total} to ask for"),
        }
    }
}

/// The end of what a process wrote to its standard error.
pub fn tail(stderr: &[u8]) -> String {
    const TAIL_LINES: usize = 12;
    let said = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(2000)..]);
    let lines: Vec<_> = said.trim_end().lines().collect();
    lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")
}
