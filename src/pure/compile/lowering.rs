//! What an agent decided about a contract's English, and how that is laid over what the rules found.
//! It is data, never code, and is stored in the node's intent.

use serde::{Deserialize, Serialize};

use super::Intent;
use super::diagnostic::{Code, Place, listed};
use crate::pure::id::{Digest, Facet, NodeId, NodeName};
use crate::pure::truth::{Rule, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lowering {
    /// The [`Intent::basis`] that the agent was asked about.
    pub basis: Digest,
    /// Why the answer could not be used. The rules' result then stands, and the agent is not asked again.
    pub refused: Option<String>,
    /// A JSON Schema for the truth, as text.
    pub schema: Option<String>,
    pub rules: Vec<Rule>,
    /// CEL for postconditions, by their ids.
    pub checks: Vec<(String, String)>,
    pub cadence_seconds: Option<u64>,
    pub needs: Vec<Wired>,
    /// Facets that it suggests for a node that has none.
    pub split: Vec<String>,
}

/// A lowering, with the node that it was made for.
#[derive(Clone, Debug, PartialEq)]
pub struct Lowered {
    pub name: NodeName,
    pub id: Option<NodeId>,
    pub lowering: Lowering,
}

impl Lowered {
    pub fn of(node: &Intent) -> Option<Self> {
        Some(Self {
            lowering: node.lowering.clone()?,
            name: node.name.clone(),
            id: node.id.clone(),
        })
    }
}

/// The answer for one need that the rules could not wire.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wired {
    /// The need's place among the node's needs.
    pub need: usize,
    pub words: String,
    /// Empty if nothing in the graph meets the need.
    pub edges: Vec<(NodeName, Facet)>,
    pub reason: String,
}

/// A need that is still unwired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenNeed {
    pub need: usize,
    pub words: String,
}

/// Lays a node's lowering over its intent, and says what there is to say of it.
pub(super) fn apply(intent: &mut Intent, place: &Place) {
    let Some(lowering) = intent.lowering.clone() else {
        return;
    };
    let mut say = |code, message: String, help: &str| {
        intent
            .diagnostics
            .push(place.say(&intent.path, code, message, help))
    };
    if lowering.basis != intent.basis {
        if lowering.has_effect() {
            // Falling back on the rules would drop its edges and rules in silence.
            let message =
                "what an agent lowered rests on sections that have changed since".to_owned();
            say(
                Code::LOWERING_STALE,
                message,
                "run `git prose compile`, check what it shows, and run `git prose promote`",
            );
        } else {
            intent.lowering = None;
        }
        return;
    }
    if let Some(why) = &lowering.refused {
        let help = "the rules' result stands; reword the contract, or run `git prose compile --retry` to ask again";
        say(
            Code::LOWERING_REFUSED,
            format!("the agent's answer was refused: {why}"),
            help,
        );
    }
    if !lowering.split.is_empty() {
        let message = format!("the agent suggests the facets {}", listed(&lowering.split));
        say(
            Code::SPLIT_SUGGESTED,
            message,
            "give each a `####` heading under `### Maintains`, so that subscribers wake only for theirs",
        );
    }
    lowering.lay_over(intent);
}

impl Lowering {
    pub fn empty(basis: Digest) -> Self {
        let (refused, schema, rules, checks, cadence_seconds, needs, split) = Default::default();
        Self {
            basis,
            refused,
            schema,
            rules,
            checks,
            cadence_seconds,
            needs,
            split,
        }
    }

    /// Whether it changes how the node runs, or what holds it.
    pub fn has_effect(&self) -> bool {
        self.digest().is_some() || !self.needs.is_empty()
    }

    /// Adds all but the edges, which only linking can draw.
    fn lay_over(&self, intent: &mut Intent) {
        intent
            .canonicalizer
            .rules
            .extend(self.rules.iter().cloned());
        for condition in intent
            .postconditions
            .iter_mut()
            .filter(|condition| condition.cel.is_none())
        {
            condition.cel = self
                .checks
                .iter()
                .find(|(id, _)| *id == condition.id)
                .map(|(_, cel)| cel.clone());
        }
        if intent.timing == super::Timing::default() {
            intent.timing.cadence_seconds = self.cadence_seconds;
        }
        let is_answered = |found: &super::Diagnostic| {
            (Code::MATERIALITY_ENGLISH.is(found) && !self.rules.is_empty())
                || (Code::TIMING_UNREADABLE.is(found)
                    && !found.holds
                    && self.cadence_seconds.is_some())
                || self.checks.iter().any(|(id, _)| {
                    found
                        .message
                        .starts_with(&super::postcondition::unchecked(id))
                })
        };
        intent.diagnostics.retain(|found| !is_answered(found));
        intent.provisional &= self.refused.is_some() && self.digest().is_none();
        if let Some(digest) = self.digest() {
            intent.cover(&format!("\0lowered\0{digest}"));
        }
    }

    /// Covers what it decided, and not its reasons. It is part of a contract's fingerprint, so a change in these
    /// bytes would render every lowered node again.
    pub fn digest(&self) -> Option<Digest> {
        let Self {
            schema,
            rules,
            checks,
            cadence_seconds,
            needs,
            basis: _,
            refused: _,
            split: _,
        } = self;
        let edges: Vec<_> = needs.iter().flat_map(|need| &need.edges).collect();
        let decides = schema.is_some()
            || !rules.is_empty()
            || !checks.is_empty()
            || cadence_seconds.is_some()
            || !edges.is_empty();
        decides.then(|| Digest::of(json::line(&(schema, rules, checks, cadence_seconds, edges))))
    }
}

impl Intent {
    /// The lowering that is in force.
    pub fn lowered(&self) -> Option<&Lowering> {
        self.lowering
            .as_ref()
            .filter(|lowering| lowering.basis == self.basis)
    }

    /// The schema that an agent's truth is held to. A command was written before any agent guessed at one.
    pub fn schema(&self) -> Option<&str> {
        self.lowered()?
            .schema
            .as_deref()
            .filter(|_| self.needs_agent() && self.scripted == super::Scripted::No)
    }

    /// Whether there is something to ask an agent that it has not been asked.
    pub fn wants_lowering(&self) -> bool {
        let is_broken = self
            .diagnostics
            .iter()
            .any(|found| found.severity == super::Severity::Error);
        let is_open = match self.lowered() {
            Some(lowering) => lowering.refused.is_none() && !self.open_needs.is_empty(),
            None => self.provisional || !self.open_needs.is_empty(),
        };
        is_open && !is_broken
    }
}
