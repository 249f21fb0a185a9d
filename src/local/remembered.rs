//! `record: changes`: attempts that were not worth a commit, remembered by this clone alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Cache, Context};
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::{Failure, Receipt, Rendered, Standing};

/// For each node, what came after the receipt named.
type Attempts = BTreeMap<NodeDir, (Digest, Option<Rendered>, Option<Box<Failure>>)>;

pub struct Remembered {
    cache: Cache,
    attempts: Attempts,
}

impl Remembered {
    pub fn load(context: &Context) -> Self {
        let cache = context.cache();
        Self {
            attempts: cache.load("remembered").unwrap_or_default(),
            cache,
        }
    }

    /// The standing as if those attempts had been committed. They are void once the ledger has moved on.
    pub fn over(&self, dir: &NodeDir, standing: Arc<Standing>) -> Arc<Standing> {
        match self.attempts.get(dir) {
            Some((tip, rendered, failure)) if standing.tip.is_some_and(|(id, _)| id == *tip) => {
                Arc::new(Standing {
                    rendered: rendered.clone(),
                    failure: failure.clone(),
                    ..Standing::clone(&standing)
                })
            }
            _ => standing,
        }
    }

    /// Keeps them in force past a receipt that was no attempt, such as a lapse.
    pub fn follow(&mut self, dir: &NodeDir, before: &Standing, receipt: &Receipt) {
        if let Some((tip, ..)) = self
            .attempts
            .get_mut(dir)
            .filter(|(tip, ..)| before.tip.is_some_and(|(id, _)| id == *tip))
        {
            *tip = receipt.id;
        }
    }

    pub fn note(&mut self, dir: &NodeDir, standing: &Standing, receipt: &Receipt) {
        let mut after = standing.clone();
        after.note_attempt(receipt);
        self.attempts.extend(
            after
                .tip
                .map(|(tip, _)| (dir.clone(), (tip, after.rendered, after.failure))),
        );
        self.cache.save("remembered", &self.attempts);
    }
}
