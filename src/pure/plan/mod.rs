//! Every decision about a node, with its reason. A pass, `--dry-run`, `status` and `why` all ask here, so they cannot disagree.
//!
//! [`decide`] says what a node's turn needs next. For one that is due, [`obtain`] says where its result comes from, and
//! [`admit`] has the last word when its render is about to start. Each takes more facts that are dearer to gather.

mod budget;
mod clock;
mod compare;
mod reasons;
#[cfg(test)]
mod tests;
mod turn;

pub use budget::{
    Amount, Budget, Cap, Caps, Forecast, Grant, Headway, Neighbours, Others, Share, Shortage, Want,
};
pub use clock::{Clock, lapse};
pub use compare::{Due, Position, Verdict, compare};
pub use reasons::{Blocked, Damage, Damaged, Deferral, Hold};
pub use turn::{Turn, Upstream};

use crate::pure::compile::Intent;
use crate::pure::id::{Instant, NodeName, Slot};
use crate::pure::ledger::{Key, Reason, Receipt, Standing, Status};

pub struct Facts<'a> {
    pub position: Position<'a>,
    pub producers: &'a [Upstream],
    /// The names that it watches and that are not UTF-8.
    pub not_text: Vec<String>,
    /// A producer whose truth no listed key vouches for.
    pub unvouched: Option<NodeName>,
    /// This shallow clone lacks commits that it reads.
    pub lacks_history: bool,
    /// Its directory, if that has uncommitted edits. Only a step that writes needs to know.
    pub uncommitted: Option<String>,
    /// The receipts that a revert took from it, oldest first, if its ledger does not say so yet.
    pub reverted: &'a [Receipt],
    /// Its producers that a revert took back too, and that have not moved since.
    pub reverted_producers: &'a [NodeName],
    /// A `valid_until` has passed that its fingerprints do not show.
    pub has_lapsed: bool,
    /// It was named, or sent a duplicate event.
    pub is_woken: bool,
}

/// What a node's turn needs next. After a step that appends a receipt, ask again.
#[derive(Debug)]
pub enum Step {
    Hold(Hold),
    Defer(Deferral),
    /// Put right what git did to its files.
    Mend,
    /// Record that a person took back the render that this key would ask for.
    Reject(Key),
    /// Record the receipts that a revert dropped, though its inputs have moved since.
    Account,
    Lapse,
    /// This producer, or one above it, has put a question to a person. Its truth may approve of older inputs.
    Await(NodeName),
    /// Record that it was woken to no effect, and then go by the verdict.
    Skip(Verdict),
    Follow(Verdict),
}

pub fn decide(facts: &Facts) -> Step {
    let standing = facts.position.standing;
    if let Some(why) = facts.producers.iter().find_map(Upstream::hold) {
        return Step::Hold(why);
    } else if !facts.not_text.is_empty() {
        return Step::Hold(Hold::NotText(facts.not_text.clone()));
    } else if let Some(producer) = &facts.unvouched {
        return Step::Hold(Hold::Unvouched(producer.clone()));
    } else if facts.lacks_history {
        return Step::Defer(Deferral::Shallow);
    } else if let Some(path) = &facts.uncommitted {
        return Step::Hold(Hold::Uncommitted(path.clone()));
    }
    match compare(&facts.position) {
        _ if standing.flaw.is_some() => Step::Mend,
        Verdict::Due(due) if was_reverted(&due.key, facts) => Step::Reject(due.key),
        _ if !facts.reverted.is_empty() => Step::Account,
        _ if facts.has_lapsed => Step::Lapse,
        _ if let Some(asking) = facts.producers.iter().find(|it| it.turn == Turn::Asking) => {
            Step::Await(asking.name.clone())
        }
        // An instant stays open while a producer is behind, since that may yet move.
        verdict @ Verdict::Idle(..) if facts.producers.iter().any(Upstream::is_behind) => {
            Step::Follow(verdict)
        }
        verdict @ Verdict::Idle(..) => Step::Skip(verdict),
        verdict if facts.is_woken || matches!(verdict, Verdict::CameBack) => Step::Skip(verdict),
        verdict => Step::Follow(verdict),
    }
}

/// Whether no input has moved since the last reverted render but by the revert, and no event has come that those
/// renders did not take.
fn was_reverted(key: &Key, facts: &Facts) -> bool {
    let Facts {
        reverted,
        reverted_producers,
        position,
        ..
    } = facts;
    let Some(last) = reverted
        .iter()
        .rfind(|receipt| receipt.is_render())
        .map(Receipt::key)
    else {
        return false;
    };
    let is_excused = |slot: &Slot| {
        let is_reverted = |(name, _)| {
            reverted_producers
                .iter()
                .any(|producer| producer.as_str() == name)
        };
        slot.as_str() == Slot::EVENTS || slot.edge().is_some_and(is_reverted)
    };
    last.contract == key.contract
        && key.moved_since(Some(&last)).all(is_excused)
        && position.standing.pending.iter().all(|event| {
            reverted
                .iter()
                .any(|receipt| receipt.consumed.contains(event))
        })
}

impl Step {
    /// Whether it leads to a receipt.
    pub fn writes(&self) -> bool {
        match self {
            Self::Hold(_) | Self::Defer(_) | Self::Await(_) => false,
            Self::Follow(verdict) => matches!(verdict, Verdict::Due(_)),
            _ => true,
        }
    }
}

/// What this clone has, and lacks, for a node that is due.
#[derive(Default)]
pub struct Means {
    /// This clone's history ends at a revert of state.
    pub ends_at_revert: bool,
    /// A producer, or a publisher of its files, that is deferred.
    pub behind: Option<NodeName>,
    /// One of its published files that has uncommitted changes.
    pub uncommitted: Option<String>,
    /// Set if a result is to be had without a render, with what stands in the way of its files.
    pub kept: Option<Option<Obstacle>>,
    /// Why the name of the file that it is likely to publish cannot be used.
    pub doomed: Option<String>,
    pub lacks: Vec<String>,
    /// Only commits that this shallow clone lacks can say what a person's edit of its page was meant for.
    pub lacks_history: bool,
}

/// What keeps a result's files out of the project.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// The render fails.
    Refused(Reason),
    /// It waits for a person to commit or drop their changes to this path.
    Uncommitted(String),
    /// A person has committed an edit since it started, so it must start again from that.
    Overtaken,
}

#[derive(Debug)]
pub enum Way {
    Hold(Hold),
    Defer(Deferral),
    Restore,
    /// Its kept render cannot land. That stays kept, and lands once the path is free.
    Fail(Reason),
    /// The state has moved, so the round must begin again.
    Abandon,
    Render,
}

pub fn obtain(means: Means) -> Way {
    if means.ends_at_revert {
        Way::Defer(Deferral::EndsAtRevert)
    } else if let Some(producer) = means.behind {
        Way::Defer(Deferral::Producer(producer))
    } else if let Some(path) = means.uncommitted {
        Way::Defer(Deferral::Uncommitted(path))
    } else if let Some(obstacle) = means.kept {
        match obstacle {
            None => Way::Restore,
            Some(Obstacle::Uncommitted(path)) => {
                Way::Defer(Deferral::Kept(Deferral::Uncommitted(path).into()))
            }
            Some(Obstacle::Refused(reason)) => Way::Fail(reason),
            Some(Obstacle::Overtaken) => Way::Abandon,
        }
    } else if means.lacks_history {
        Way::Defer(Deferral::Shallow)
    } else if let Some(why) = means.doomed {
        Way::Hold(Hold::Unpublishable(why))
    } else if !means.lacks.is_empty() {
        Way::Defer(Deferral::Lacks(means.lacks))
    } else {
        Way::Render
    }
}

/// How things stand when a render is about to start.
#[derive(Default)]
pub struct Moment<'a> {
    pub blocked: Option<&'a Blocked>,
    /// Why the agent cannot be used, if the render needs it.
    pub no_agent: Option<&'a Deferral>,
    /// Set if the render is likely to be paid for.
    pub budget: Option<&'a Budget>,
    pub want: Want<'a>,
}

pub fn admit(moment: &Moment) -> Result<(), Deferral> {
    let blocked = moment.blocked.cloned().map(Deferral::Blocked);
    let shortage = || moment.budget?.shortage(moment.want).map(Deferral::Budget);
    blocked
        .or_else(shortage)
        .or(moment.no_agent.cloned())
        .map_or(Ok(()), Err)
}

/// Whether `record: changes` lets an attempt go uncommitted: it was free, and it changed nothing or failed as the last did.
pub fn is_uneventful(due: &Due, standing: &Standing, receipt: &Receipt) -> bool {
    let is_same = match (&standing.failure, &receipt.reason) {
        (Some(last), Some(reason)) => {
            (&reason.code, &reason.message) == (&last.code, &last.message)
                && last.key.same_but_for_clock(&due.key)
        }
        (None, None) => {
            due.only_clock()
                && receipt.status == Status::Rendered
                && receipt.fingerprints == standing.fingerprints
                && receipt.files == standing.files
                && receipt.actions.is_empty()
        }
        _ => false,
    };
    is_same && !receipt.cost.is_paid()
}

/// With `record: changes`, what changed nothing is left out of the ledger, but not for more than a day.
pub fn may_forget(intent: &Intent, standing: &Standing, now: Instant) -> bool {
    intent.runtime.record_changes
        && standing
            .tip
            .is_some_and(|(_, as_of)| (as_of..as_of.plus(Instant::DAY)).contains(&now))
}
