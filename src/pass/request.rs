//! What a pass is asked to do.

use serde::{Deserialize, Serialize};

use crate::pure::id::{EventId, NodeName};
use crate::pure::plan::Cap;

/// A request that is handed over to a running pass is left as a mark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    /// These nodes and their producers; `None` is all.
    pub nodes: Option<Vec<NodeName>>,
    pub retry: bool,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    /// Events that were duplicates, and are owed a `skipped` receipt.
    pub duplicates: Vec<(NodeName, EventId)>,
    /// A commit asked for it, which is no consent to run other people's code.
    #[serde(default)]
    pub by_hook: bool,
}

impl Request {
    pub(super) fn cap(&self) -> Cap {
        Cap {
            tokens: self.max_tokens,
            usd: self.max_cost,
        }
    }

    /// The same nodes, without what is owed only once.
    pub fn again(&self) -> Self {
        Self {
            nodes: self.nodes.clone(),
            by_hook: self.by_hook,
            ..Self::default()
        }
    }
}
