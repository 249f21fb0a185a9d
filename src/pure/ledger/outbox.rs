//! What a node's receipts say of its actions: which were listed, and how each ended.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{Acted, Action, Ending, Receipt};
use crate::pure::id::Instant;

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
