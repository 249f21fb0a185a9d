//! How every node stands, for `status`, `graph` and `report`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::graph::Graph;
use crate::local::Context;
use crate::pass::{self, Request, Result, Row, Survey};
use crate::pure::id::{Instant, NodeName};
use crate::pure::ledger::Question;

/// Cron may take this long to get to a due instant before a monitor should care.
const GRACE: i64 = 5 * Instant::MINUTE;

pub struct Overview {
    pub graph: Arc<Graph>,
    /// In the order of the graph's nodes.
    pub nodes: Vec<Summary>,
    pub problems: Vec<String>,
    /// What nodes and instances have asked a person, and is not answered yet.
    pub questions: Vec<(NodeName, Question)>,
}

#[derive(Serialize)]
pub struct Summary {
    pub node: NodeName,
    pub state: &'static str,
    pub why: Option<String>,
    pub next_due: Option<Instant>,
    pub overdue: bool,
    /// For a family, how many instances are in each state. The other fields are those of the one that needs most attention.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<BTreeMap<&'static str, usize>>,
}

impl Overview {
    pub fn of(context: &Context) -> Result<Self> {
        let Survey { report, graph } = pass::survey(context, &Request::default())?;
        let mut rows: Vec<Vec<_>> = graph.nodes().iter().map(|_| Vec::new()).collect();
        for row in report.latest() {
            graph
                .position(row.node.as_str())
                .into_iter()
                .for_each(|at| rows[at].push(Summary::of(row, &graph, context.settings.now())));
        }
        let nodes = rows
            .into_iter()
            .zip(graph.nodes())
            .map(|(all, node)| Summary::fold(node, all))
            .collect();
        let asked = |row: &Row| Some((row.node.clone(), row.gate.clone()?.question?));
        Ok(Self {
            questions: report.rows.iter().filter_map(asked).collect(),
            graph,
            nodes,
            problems: report.problems,
        })
    }

    /// Each producer and subscriber once, by their places in `nodes`, with what passes between them.
    pub fn links(&self) -> Vec<(usize, usize, Vec<&str>)> {
        let mut links = Vec::new();
        for (to, node) in self.graph.nodes().iter().enumerate() {
            for edges in node.edges.chunk_by(|a, b| a.producer == b.producer) {
                let facets = edges.iter().map(|edge| edge.facet.as_str()).collect();
                links.extend(
                    self.graph
                        .position(edges[0].producer.as_str())
                        .map(|from| (from, to, facets)),
                );
            }
            links.extend(
                node.after.iter().filter_map(|name| {
                    Some((self.graph.position(name.as_str())?, to, vec!["files"]))
                }),
            );
        }
        links
    }
}

impl Summary {
    fn of(row: &Row, graph: &Graph, now: Instant) -> Self {
        // With `record: changes`, only the clone that polls knows of the polls of the last day.
        let unrecorded = graph
            .get(row.node.as_str())
            .is_some_and(|node| node.runtime.record_changes);
        let grace = if unrecorded {
            Instant::DAY + GRACE
        } else {
            GRACE
        };
        let overdue = row.due.as_ref().is_some_and(|due| {
            !due.only_clock() || row.next_due.is_some_and(|at| at.plus(grace) < now)
        });
        let why = Some(
            Row {
                tokens: None,
                ..row.clone()
            }
            .describe(),
        )
        .filter(|why| !why.is_empty());
        Self {
            node: row.node.clone(),
            state: row.state(),
            why,
            next_due: row.next_due,
            overdue,
            instances: None,
        }
    }

    fn fold(node: &crate::pure::compile::Intent, all: Vec<Self>) -> Self {
        let mut counts = BTreeMap::new();
        let next_due = all.iter().filter_map(|it| it.next_due).min();
        let overdue = all.iter().any(|it| it.overdue);
        all.iter()
            .filter(|it| it.node != node.name)
            .for_each(|it| *counts.entry(it.state).or_default() += 1);
        let rank = |it: &Self| {
            (
                ["held", "failed", "due", "current", "waiting"]
                    .iter()
                    .position(|state| *state == it.state),
                it.why.is_none(),
                it.node.clone(),
            )
        };
        let worst = all.into_iter().min_by_key(rank);
        let why = worst.as_ref().and_then(|it| {
            it.why.as_ref().map(|why| {
                if it.node == node.name {
                    why.clone()
                } else {
                    format!("{}: {why}", crate::pure::text::one_line(it.node.as_str()))
                }
            })
        });
        Self {
            node: node.name.clone(),
            state: worst.map_or("waiting", |it| it.state),
            why,
            next_due,
            overdue,
            instances: node.family.then_some(counts),
        }
    }

    /// `3 current, 1 failed`.
    pub fn counts(&self) -> Option<String> {
        let counts: Vec<_> = self
            .instances
            .iter()
            .flatten()
            .map(|(state, count)| format!("{count} {state}"))
            .collect();
        (!counts.is_empty()).then(|| counts.join(", "))
    }

    pub fn needs_attention(&self) -> bool {
        self.overdue || matches!(self.state, "failed" | "held")
    }

    /// Its state in a few words.
    pub fn label(&self) -> String {
        self.counts().unwrap_or(self.state.to_owned())
    }
}
