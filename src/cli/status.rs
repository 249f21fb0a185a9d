//! `status`.

use serde::Serialize;
use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::compile::Severity;
use crate::id::{Instant, NodeName};
use crate::reconcile::{Outcome, Pass, Request, Row};
use crate::store::Graph;
use crate::text;

/// Cron may take this long to get to a due instant before a monitor should care.
const GRACE: i64 = 5 * Instant::MINUTE;
const RECENT: usize = 5;

/// Show how every node stands, and why
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose status
  git prose status --check -q      for a monitor")]
pub struct Args {
    /// Exit 1 if a node is failed, held or overdue: behind its inputs, or five minutes behind its clock
    #[arg(long)]
    check: bool,
}

#[derive(Serialize)]
struct Node<'a> {
    node: &'a NodeName,
    state: &'static str,
    why: Option<String>,
    next_due: Option<Instant>,
    overdue: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    super::reconcile::note_edited_contracts(&context, ui, false)?;
    let (report, graph) = Pass::new(&context, &mut ()).survey(&Request::default())?;
    let now = context.settings.now();
    let mut nodes: Vec<_> = report.latest().map(|row| node(row, &graph, now)).collect();
    nodes.sort_by_key(|node| node.node);
    let needs_attention = |node: &Node| node.overdue || matches!(node.state, "failed" | "held");
    report.problems.iter().for_each(|problem| ui.alert(problem));

    let triggers = triggers(&graph);
    let recent = || super::log::newest(&mut context.store()?, None, Some(RECENT));
    if ui.json {
        let edges = graph.nodes().iter().flat_map(|node| {
            node.edges
                .iter()
                .map(|edge| json!({ "subscriber": node.name, "producer": edge.producer, "facet": edge.facet }))
        });
        let diagnostics = graph.program.all_diagnostics().map(|found| {
            json!({ "severity": found.severity, "message": format!("{}: {}", found.code, found.message), "sourcePath": found.path, "line": found.line, "help": found.help })
        });
        let triggers: Vec<_> =
            triggers.iter().map(|(node, trigger)| json!({ "node": node, "trigger": trigger })).collect();
        let recent: Vec<_> = recent()?.into_iter().map(|(_, line)| line).collect();
        let (edges, diagnostics): (Vec<_>, Vec<_>) = (edges.collect(), diagnostics.collect());
        ui.value(&json!({ "nodes": nodes, "edges": edges, "triggers": triggers, "diagnostics": diagnostics, "receipts": recent }));
    } else {
        let width = nodes.iter().map(|node| node.node.as_str().chars().count()).max().unwrap_or(0).min(40);
        for node in nodes.iter().filter(|node| !ui.quiet || needs_attention(node)) {
            let next = node.next_due.filter(|_| node.state == "current").map(|at| format!("next due {at}"));
            let about: Vec<_> = node.why.clone().into_iter().chain(next).collect();
            ui.labelled(node.state, &format!("{:width$}  {}", text::one_line(node.node.as_str()), about.join("; ")));
        }
        if !ui.quiet {
            if !triggers.is_empty() {
                ui.line("\nTriggers");
                triggers.iter().for_each(|(node, trigger)| ui.line(&format!("  {node:width$}  {trigger}")));
            }
            let diagnostics: Vec<_> =
                graph.program.all_diagnostics().filter(|found| found.severity > Severity::Info).collect();
            if !diagnostics.is_empty() {
                ui.line("\nDiagnostics (`git prose compile` shows them in full)");
                diagnostics.iter().for_each(|found| {
                    ui.line(&format!(
                        "  {}:{}: {}: {}",
                        context.root.path(&found.path),
                        found.line,
                        found.code,
                        found.message
                    ))
                });
            }
            let recent = recent()?;
            if !recent.is_empty() {
                ui.line("\nRecent receipts");
                recent.iter().for_each(|(receipt, _)| ui.line(&format!("  {}", super::log::describe(receipt))));
            }
        }
    }
    Ok(if args.check && (nodes.iter().any(needs_attention) || !report.problems.is_empty()) {
        Exit::Fault
    } else {
        Exit::Ok
    })
}

fn node<'a>(row: &'a Row, graph: &Graph, now: Instant) -> Node<'a> {
    let state = match row.outcome {
        Outcome::Held => "held",
        _ if row.is_bad() => "failed",
        Outcome::Due | Outcome::Deferred => "due",
        Outcome::Waiting => "waiting",
        _ => "current",
    };
    // With `record: changes`, only the clone that polls knows of the polls of the last day.
    let unrecorded = graph.get(row.node.as_str()).is_some_and(|node| node.runtime.record_changes);
    let grace = if unrecorded { Instant::DAY + GRACE } else { GRACE };
    let overdue =
        row.due.as_ref().is_some_and(|due| !due.only_clock() || row.next_due.is_some_and(|at| at.plus(grace) < now));
    let why = Some(Row { tokens: None, ..row.clone() }.describe()).filter(|why| !why.is_empty());
    Node { node: &row.node, state, why, next_due: row.next_due, overdue }
}

/// What wakes each node from outside the graph, other than files.
fn triggers(graph: &Graph) -> Vec<(&NodeName, String)> {
    let mut found = Vec::new();
    for node in graph.nodes() {
        let events = node.fed_by_events.then(|| "events".to_owned());
        let all = events.into_iter().chain(super::compile::clocks(node));
        found.extend(all.map(|trigger| (&node.name, trigger)));
    }
    found
}
