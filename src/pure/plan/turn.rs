//! How a node's turn ended, and what that means for its subscribers.

use super::Hold;
use crate::pure::id::{Facet, NodeName, Slot};
use crate::pure::ledger::Standing;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Current,
    Waiting,
    /// It waits for a person to answer a gate: its own, or one above it.
    Asking,
    Held,
    Failed,
    /// Its truth is known to be behind its inputs.
    Deferred,
    /// Only its clock is due, so its truth is still good to read.
    ClockDeferred,
    /// In a survey: it would render, or may.
    Due,
}

/// A producer whose turn is over.
pub struct Upstream {
    pub name: NodeName,
    pub turn: Turn,
    has_truth: bool,
    /// Its truth rests on a person's answer.
    was_approved: bool,
    /// A facet that is subscribed to, and that it has never published.
    lacks: Option<Facet>,
}

impl Upstream {
    /// Whether it has a render still to make.
    pub fn is_behind(&self) -> bool {
        !matches!(self.turn, Turn::Current | Turn::Waiting)
    }

    pub fn new(name: &NodeName, turn: Turn, standing: &Standing, facets: &[Facet]) -> Self {
        let lacks = |facet: &&Facet| {
            facet.as_str() != Facet::FILES && !standing.fingerprints.contains_key(facet.as_str())
        };
        Self {
            name: name.clone(),
            turn,
            has_truth: standing.world_model.is_some(),
            was_approved: standing
                .last_key()
                .is_some_and(|key| key.token(Slot::ANSWERS).is_some()),
            lacks: facets.iter().find(lacks).cloned(),
        }
    }

    /// Why it keeps its subscriber from running, if it does.
    pub fn hold(&self) -> Option<Hold> {
        match self.turn {
            Turn::Held => Some(Hold::ProducerHeld(self.name.clone())),
            Turn::Failed if !self.has_truth => Some(Hold::ProducerUnborn(self.name.clone())),
            Turn::Failed if self.was_approved => Some(Hold::ProducerUnapproved(self.name.clone())),
            Turn::Failed => Some(Hold::ProducerLacks(self.name.clone(), self.lacks.clone()?)),
            _ => None,
        }
    }
}

impl Turn {
    /// The one that matters more to a subscriber of both.
    pub fn and(self, other: Self) -> Self {
        [Self::Held, Self::Asking, Self::Deferred, Self::Due]
            .into_iter()
            .find(|grave| [self, other].contains(grave))
            .unwrap_or(if [self, other] == [Self::Waiting; 2] {
                Self::Waiting
            } else {
                Self::Current
            })
    }
}
