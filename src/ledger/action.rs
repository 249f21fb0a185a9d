//! Actions and their outcomes, exactly as they are committed, and what a ledger's add up to.

use std::rc::Rc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::Receipt;
use crate::id::Instant;
use crate::truth::Truth;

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
    /// When each action was listed, and when each was carried out.
    pub listings: Vec<(String, Instant)>,
    pub sendings: Vec<(String, Instant)>,
    ended: HashSet<(String, String)>,
}

impl Action {
    pub fn id(&self) -> (String, String) {
        (self.action.clone(), self.key.clone())
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.action, crate::text::cut(&self.key, 60))
    }
}

impl Outbox {
    pub fn take_in(&mut self, mut receipt: Receipt) {
        for Acted { action, key, .. } in std::mem::take(&mut receipt.outcomes) {
            if self.ended.insert((action.clone(), key)) {
                self.sendings.push((action, receipt.as_of));
            }
        }
        let (actions, receipt) = (std::mem::take(&mut receipt.actions), Rc::new(receipt));
        for action in actions.into_iter().filter(|action| self.known.insert(action.id())) {
            self.listings.push((action.action.clone(), receipt.as_of));
            self.listed.push((action, receipt.clone()));
        }
    }

    pub fn knows(&self, action: &Action) -> bool {
        self.known.contains(&action.id()) || self.ended.contains(&action.id())
    }

    pub fn listed_with(&self, receipt: &Rc<Receipt>) -> Vec<&Action> {
        self.listed.iter().filter(|(_, by)| Rc::ptr_eq(by, receipt)).map(|(action, _)| action).collect()
    }

    /// Oldest first.
    pub fn pending(&self) -> impl Iterator<Item = &(Action, Rc<Receipt>)> {
        self.listed.iter().filter(|(action, _)| !self.ended.contains(&action.id()))
    }
}
