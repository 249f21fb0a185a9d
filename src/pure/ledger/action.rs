//! Actions and their outcomes, exactly as they are committed, and what a ledger's add up to.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::Receipt;
use crate::pure::id::Instant;
use crate::pure::truth::Truth;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub action: String,
    pub key: String,
    pub arguments: Truth,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acted {
    pub action: String,
    pub key: String,
    pub status: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// It failed because the contract no longer names it, so `--retry` leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Done,
    Failed,
}

/// Over every receipt of a node, on whichever side of a merge.
#[derive(Default)]
pub struct Outbox {
    /// Each action and key once, with the receipt that first listed it.
    listed: Vec<(Action, Rc<Receipt>)>,
    known: HashSet<(String, String)>,
    ended: HashMap<(String, String), Ended>,
}

/// An action's outcomes. It has several after a retry or a merge.
pub struct Ended {
    /// A success if it had one, or else the latest failure.
    pub outcome: Acted,
    pub as_of: Instant,
    pub count: usize,
}

impl Action {
    pub fn id(&self) -> (String, String) {
        (self.action.clone(), self.key.clone())
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}",
            self.action,
            crate::pure::text::cut(&self.key, 60)
        )
    }
}

impl Outbox {
    pub fn take_in(&mut self, mut receipt: Receipt) {
        for outcome in std::mem::take(&mut receipt.outcomes) {
            let id = (outcome.action.clone(), outcome.key.clone());
            let mut ended = Ended {
                outcome,
                as_of: receipt.as_of,
                count: 1,
            };
            if let Some(earlier) = self.ended.remove(&id) {
                let count = earlier.count + 1;
                let rank = |it: &Ended| (it.outcome.status == Ending::Done, it.as_of);
                ended = Ended {
                    count,
                    ..std::cmp::max_by_key(earlier, ended, rank)
                };
            }
            self.ended.insert(id, ended);
        }
        // What a rejected render listed is forgotten unless it was sent, so a later render may list it again.
        if !receipt.rejects.is_empty() {
            self.listed.retain(|(action, by)| {
                !receipt.rejects.contains(&by.id)
                    || self.ended.contains_key(&action.id())
                    || !self.known.remove(&action.id())
            });
        }
        let actions = std::mem::take(&mut receipt.actions);
        let receipt = Rc::new(receipt);
        for action in actions
            .into_iter()
            .filter(|action| self.known.insert(action.id()))
        {
            self.listed.push((action, receipt.clone()));
        }
    }

    pub fn knows(&self, action: &Action) -> bool {
        self.known.contains(&action.id()) || self.ended.contains_key(&action.id())
    }

    pub fn listed_with(&self, receipt: &Rc<Receipt>) -> Vec<&Action> {
        self.listed
            .iter()
            .filter(|(_, by)| Rc::ptr_eq(by, receipt))
            .map(|(action, _)| action)
            .collect()
    }

    pub fn ending(&self, action: &Action) -> Option<&Ended> {
        self.ended.get(&action.id())
    }

    /// When each action was listed.
    pub fn listings(self) -> Vec<(String, Instant)> {
        self.listed
            .into_iter()
            .map(|(action, by)| (action.action, by.as_of))
            .collect()
    }

    /// When each action was carried out.
    pub fn sendings(self) -> Vec<(String, Instant)> {
        self.ended
            .into_values()
            .map(|ended| (ended.outcome.action, ended.as_of))
            .collect()
    }

    /// Oldest first.
    pub fn listed(&self) -> &[(Action, Rc<Receipt>)] {
        &self.listed
    }

    /// Oldest first.
    pub fn pending(&self) -> impl Iterator<Item = &(Action, Rc<Receipt>)> {
        self.listed
            .iter()
            .filter(|(action, _)| !self.ended.contains_key(&action.id()))
    }
}
