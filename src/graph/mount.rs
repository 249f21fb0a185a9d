//! A contract, mounted: a name and a directory of its own.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Error, Graph, Result};
use crate::pure::compile::{Intent, Pace};
use crate::pure::id::{Instant, NodeDir, NodeName};
use crate::pure::ledger::{Key, Receipt, Standing, Wake};
use crate::store::Snapshot;

#[derive(Clone)]
pub struct Mount {
    pub graph: Arc<Graph>,
    pub index: usize,
    pub name: NodeName,
    pub dir: NodeDir,
}

impl Mount {
    pub fn of(graph: &Arc<Graph>, index: usize) -> Self {
        let name = graph.nodes()[index].name.clone();
        Self {
            graph: graph.clone(),
            index,
            dir: name.dir(),
            name,
        }
    }

    pub fn all(graph: &Arc<Graph>) -> impl Iterator<Item = Self> {
        (0..graph.nodes().len()).map(|index| Self::of(graph, index))
    }

    /// The node that a person means: by its name in any letter case, its id, or its contract's path. A key may follow.
    pub fn named(graph: &Arc<Graph>, given: &str) -> Result<Self> {
        let (name, key) = NodeName::split(given);
        let means = |node: &Intent| {
            node.name.as_str().eq_ignore_ascii_case(name)
                || node.id.as_ref().is_some_and(|id| id.as_str() == name)
        };
        let index = graph
            .position(name)
            .or_else(|| graph.nodes().iter().position(means));
        let index = index.or_else(|| {
            graph
                .nodes()
                .iter()
                .position(|node| std::path::Path::new(name).ends_with(&node.path))
        });
        match (index.map(|index| Self::of(graph, index)), key) {
            (Some(mount), None) => Ok(mount),
            (Some(mount), Some(key)) if mount.is_family() => Ok(mount.instance(key)),
            _ => Err(Error::unknown(
                given,
                graph.nodes().iter().map(|node| &node.name),
            )),
        }
    }

    pub fn intent(&self) -> &Intent {
        &self.graph.nodes()[self.index]
    }

    /// Its intent, with the period that its present truth calls for. With no truth to read, the shortest stands.
    pub fn paced(&self, store: &Snapshot, now: Instant) -> Cow<'_, Intent> {
        let mut intent = Cow::Borrowed(self.intent());
        if !intent.paces.is_empty()
            && let Ok(Some(truth)) = store.node(&self.dir).and_then(|files| files.packed_truth())
        {
            intent.to_mut().timing.cadence_seconds =
                Pace::choose(&self.intent().paces, &truth, now);
        }
        intent
    }

    pub fn key(&self) -> Option<&str> {
        NodeName::split(self.name.as_str()).1
    }

    /// Whether it stands for all of a family's instances.
    pub fn is_family(&self) -> bool {
        self.intent().family && self.key().is_none()
    }

    pub fn instance(&self, key: &str) -> Self {
        let name = self.intent().name.instance(key);
        Self {
            graph: self.graph.clone(),
            index: self.index,
            dir: name.dir(),
            name,
        }
    }

    /// The node's next receipt: `skipped`, free, and with the key of its last attempt.
    pub fn receipt(&self, standing: &Standing, as_of: Instant, wake: Wake) -> Receipt {
        let blank = || Key {
            contract: self.intent().contract_fingerprint,
            inputs: Default::default(),
        };
        standing.next(
            &self.name,
            self.intent().id.as_ref(),
            as_of,
            standing.key().cloned().unwrap_or_else(blank),
            wake,
        )
    }

    pub fn producer(&self, name: &NodeName) -> Option<Self> {
        self.graph
            .position(name.as_str())
            .map(|index| Self::of(&self.graph, index))
    }
}

/// The truths of a family's instances, by key.
pub fn truths(store: &Snapshot, members: &[Mount]) -> Result<crate::pure::truth::Truth> {
    let entry = |member: &Mount| {
        Ok(store
            .node(&member.dir)?
            .truth()?
            .map(|truth| (member.key().unwrap_or_default().to_owned(), truth.into())))
    };
    members
        .iter()
        .map(entry)
        .filter_map(Result::transpose)
        .collect()
}
