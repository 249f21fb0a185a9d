//! What merging this branch would rewire and render: a survey of a merge that is made only in memory.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::graph::Graph;
use crate::host::git::Oid;
use crate::local::Context;
use crate::pass::{self, Error, Estimate, Outcome, Result, Row, Survey};
use crate::pure::id::NodeName;
use crate::store::{self, merge};

#[derive(Serialize)]
pub struct Preview {
    pub base: Oid,
    pub contracts: Changes<NodeName>,
    pub wiring: Changes<Wire>,
    /// What would render, may render, or would be held.
    pub nodes: Vec<Row>,
    pub estimate: Estimate,
    /// Nodes that are due on the base anyway, and are left out.
    pub already_due: Vec<NodeName>,
    /// Files that both sides changed. This branch's version stands for the merge.
    pub conflicts: Vec<String>,
}

#[derive(Serialize)]
pub struct Changes<T> {
    pub added: Vec<T>,
    pub removed: Vec<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<T>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Wire {
    pub node: NodeName,
    pub input: String,
}

impl Preview {
    pub fn of(context: &Context, base: Oid) -> Result<Self> {
        let repo = &context.repo;
        let objects = &context.repo.objects;
        let head = repo.resolve("HEAD")?.ok_or(store::Error::Unborn)?;
        let fork = repo.merge_base(base, head)?.ok_or_else(|| {
            Error::Refused(
                "this branch and the base share no history here; if the clone is shallow, run `git fetch --unshallow`"
                    .to_owned(),
            )
        })?;
        let sides = merge::Sides {
            base: objects.commit(fork)?.tree,
            ours: base,
            theirs: head,
            earlier: &[],
        };
        let merge::Merged {
            tree, conflicts, ..
        } = merge::commits(repo, &sides)?;
        let Survey {
            report: before,
            graph: old,
        } = pass::suppose(context, base)?;
        let Survey {
            report: after,
            graph: new,
        } = pass::suppose(context, repo.commit(tree, &[base, head], "", 0)?)?;

        let what = |row: &Row| (row.outcome, row.due.as_ref().map(|due| due.key.clone()));
        let anyway: foldhash::HashMap<_, _> =
            before.latest().map(|row| (&row.node, what(row))).collect();
        let stirring = after
            .latest()
            .filter(|row| matches!(row.outcome, Outcome::Due | Outcome::Maybe | Outcome::Held));
        let (same, mut nodes): (Vec<_>, Vec<_>) = stirring
            .cloned()
            .partition(|row| anyway.get(&row.node) == Some(&what(row)));
        // What may render on the base anyway is this branch's doing too, if its producer is.
        let mut ours: BTreeSet<_> = nodes.iter().map(|row| row.node.clone()).collect();
        for row in same
            .iter()
            .rev()
            .filter(|row| row.outcome == Outcome::Maybe)
        {
            if new
                .get(row.node.as_str())
                .is_some_and(|node| node.edges.iter().any(|edge| ours.contains(&edge.producer)))
            {
                ours.insert(row.node.clone());
                nodes.push(row.clone());
            }
        }
        let is_new = |row: &&Row| before.moves.iter().all(|it| it.node != row.node);
        nodes.extend(after.moves.iter().filter(is_new).cloned());
        nodes.sort_by(|a, b| a.node.cmp(&b.node));
        let already_due = same
            .iter()
            .rev()
            .filter(|row| row.outcome == Outcome::Due)
            .map(|row| row.node.clone())
            .collect();
        let differs = |node: &&crate::pure::compile::Intent| {
            old.get(node.name.as_str())
                .is_some_and(|old| old.contract_fingerprint != node.contract_fingerprint)
        };
        let changed = Some(
            new.nodes()
                .iter()
                .filter(differs)
                .map(|node| node.name.clone())
                .collect(),
        );
        let names = |graph: &Graph| graph.nodes().iter().map(|node| node.name.clone()).collect();
        let contracts = Changes {
            changed,
            ..Changes::between(&names(&old), &names(&new))
        };
        Ok(Self {
            base,
            contracts,
            wiring: Changes::between(&wires(&old), &wires(&new)),
            estimate: Estimate::of(&nodes),
            nodes,
            already_due,
            conflicts,
        })
    }
}

fn wires(graph: &Graph) -> BTreeSet<Wire> {
    graph
        .nodes()
        .iter()
        .flat_map(|node| {
            node.inputs().into_iter().map(|input| Wire {
                node: node.name.clone(),
                input,
            })
        })
        .collect()
}

impl<T: Ord + Clone> Changes<T> {
    fn between(old: &BTreeSet<T>, new: &BTreeSet<T>) -> Self {
        Self {
            added: new.difference(old).cloned().collect(),
            removed: old.difference(new).cloned().collect(),
            changed: None,
        }
    }
}
