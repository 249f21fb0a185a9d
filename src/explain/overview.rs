//! How every node stands, for `status`, `graph` and `report`.

use std::sync::Arc;

use serde::Serialize;

use crate::id::{Instant, NodeName};
use crate::reconcile::{Context, Pass, Request, Result, Row};
use crate::store::Graph;

/// Cron may take this long to get to a due instant before a monitor should care.
const GRACE: i64 = 5 * Instant::MINUTE;

pub struct Overview {
    pub graph: Arc<Graph>,
    /// In the order of the graph's nodes.
    pub nodes: Vec<Summary>,
    pub problems: Vec<String>,
}

#[derive(Serialize)]
pub struct Summary {
    pub node: NodeName,
    pub state: &'static str,
    pub why: Option<String>,
    pub next_due: Option<Instant>,
    pub overdue: bool,
}

impl Overview {
    pub fn of(context: &Context) -> Result<Self> {
        let (report, graph) = Pass::new(context, &mut ()).survey(&Request::default())?;
        let mut nodes: Vec<_> = report.latest().map(|row| Summary::of(row, &graph, context.settings.now())).collect();
        nodes.sort_by(|a, b| a.node.cmp(&b.node));
        Ok(Self { graph, nodes, problems: report.problems })
    }

    /// Each producer and subscriber once, by their places in `nodes`, with what passes between them.
    pub fn links(&self) -> Vec<(usize, usize, Vec<&str>)> {
        let mut links = Vec::new();
        for (to, node) in self.graph.nodes().iter().enumerate() {
            for edges in node.edges.chunk_by(|a, b| a.producer == b.producer) {
                let facets = edges.iter().map(|edge| edge.facet.as_str()).collect();
                links.extend(self.graph.position(edges[0].producer.as_str()).map(|from| (from, to, facets)));
            }
        }
        links
    }
}

impl Summary {
    fn of(row: &Row, graph: &Graph, now: Instant) -> Self {
        // With `record: changes`, only the clone that polls knows of the polls of the last day.
        let unrecorded = graph.get(row.node.as_str()).is_some_and(|node| node.runtime.record_changes);
        let grace = if unrecorded { Instant::DAY + GRACE } else { GRACE };
        let overdue = row
            .due
            .as_ref()
            .is_some_and(|due| !due.only_clock() || row.next_due.is_some_and(|at| at.plus(grace) < now));
        let why = Some(Row { tokens: None, ..row.clone() }.describe()).filter(|why| !why.is_empty());
        Self { node: row.node.clone(), state: row.state(), why, next_due: row.next_due, overdue }
    }

    pub fn needs_attention(&self) -> bool {
        self.overdue || matches!(self.state, "failed" | "held")
    }

    /// Its state in a few words.
    pub fn label(&self) -> String {
        self.state.to_owned()
    }
}
