//! `status`.

use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::local::Branch;
use crate::ops::explain::{self, Overview, Summary};
use crate::ops::{by_hand, review};
use crate::pass::{self, Doubt, FailedAction};
use crate::pure::compile::{self, Edge, Severity};
use crate::pure::id::NodeName;
use crate::pure::ledger::{Answer, Question};
use crate::pure::text;

const RECENT: usize = 5;

/// Show how every node stands, and why
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose status
  git prose status --check -q      for a monitor")]
pub struct Args {
    /// Exit 1 if a node is failed, held or overdue (behind its inputs, or five minutes behind its clock), a page has outlived its source, or a translated block is in doubt
    #[arg(long)]
    check: bool,
}

/// Its id, its text and the start of its payload.
fn describe_question((node, question): &(NodeName, Question)) -> Vec<String> {
    const SHOWN: usize = 40;
    let node = text::one_line(node.as_str());
    let asked = text::excerpt(&question.text, 1000);
    let mut lines = vec![format!("{node} ({}): {asked}", question.id.short())];
    let payload = super::answer::payload_lines(question);
    let shown = Vec::from_iter(payload.iter().take(SHOWN).map(|it| text::cut(it, 400)));
    lines.extend(shown.iter().map(|line| format!("  {line}")));
    if shown != payload {
        lines.push("  (`git prose status --json` has all of it)".to_owned());
    }
    lines
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    super::reconcile::note_edited_contracts(&context, ui)?;
    for warning in Branch::current(&context).iter().flat_map(review::gave_way) {
        ui.warn(&warning);
    }
    let Overview {
        graph,
        nodes,
        problems,
        questions,
    } = Overview::of(&context)?;
    for problem in &problems {
        ui.alert(problem);
    }
    let store = context.snapshot()?;
    let tree = store.tree;
    let empty = explain::empty_globs(&store, graph.nodes(), tree)?;
    let diagnostics = graph
        .program
        .all_diagnostics()
        .chain(empty.iter().map(|(_, warning)| warning));
    let triggers: Vec<_> = graph
        .nodes()
        .iter()
        .flat_map(|node| node.triggers().map(|trigger| (&node.name, trigger)))
        .collect();
    let strays = by_hand::strays(&context, &store, &graph)?;
    let failed_actions = pass::failed_actions(&store, &graph)?;
    let doubts = Doubt::all(&graph, &store)?;
    let unused = store.unused_answers(context.settings.now())?;
    let recent = || {
        let dirs = super::log::all(&store)?;
        super::log::newest(&store, dirs, Some(RECENT))
    };
    if ui.json {
        let edges = compile::edges(&graph.program);
        let diagnostics = diagnostics.map(|found| {
            json!({ "severity": found.severity, "message": format!("{}: {}", found.code, found.message), "sourcePath": found.path, "line": found.line, "help": found.help })
        });
        let triggers: Vec<_> = triggers
            .iter()
            .map(|(node, trigger)| json!({ "node": node, "trigger": trigger }))
            .collect();
        let recent: Vec<_> = recent()?.into_iter().map(|(_, line)| line).collect();
        let (edges, diagnostics): (Vec<_>, Vec<_>) = (edges.collect(), diagnostics.collect());
        let mut value = json!({ "nodes": nodes, "edges": edges, "triggers": triggers, "diagnostics": diagnostics, "files": strays, "receipts": recent });
        if !failed_actions.is_empty() {
            value["failed_actions"] = json!(failed_actions);
        }
        if !doubts.is_empty() {
            value["doubts"] = json!(doubts);
        }
        if !questions.is_empty() {
            let asked = |(node, question)| json!({ "node": node, "question": question });
            value["questions"] = questions.into_iter().map(asked).collect();
        }
        if !unused.is_empty() {
            value["unused_answers"] = json!(unused);
        }
        ui.value(&value);
    } else {
        let width = nodes
            .iter()
            .map(|node| node.node.as_str().chars().count())
            .max()
            .unwrap_or(0)
            .min(40);
        for node in nodes
            .iter()
            .filter(|node| !ui.quiet || node.needs_attention())
        {
            let next = node
                .next_due
                .filter(|_| node.state == "current")
                .map(|at| format!("next due {at}"));
            let about: Vec<_> = [node.counts(), node.why.clone(), next]
                .into_iter()
                .flatten()
                .collect();
            ui.labelled(
                node.state,
                &format!(
                    "{:width$}  {}",
                    text::one_line(node.node.as_str()),
                    about.join("; ")
                ),
            );
        }
        if !doubts.is_empty() && !ui.quiet {
            ui.line("\nIn doubt (edit the block, or `git prose adopt JOB` if it is right)");
        }
        let indent = if ui.quiet { "" } else { "  " };
        doubts
            .iter()
            .for_each(|doubt| ui.line(&format!("{indent}{doubt}")));
        if ui.quiet {
            strays
                .iter()
                .filter(|stray| stray.is_stale)
                .for_each(|stray| ui.line(&stray.to_string()));
        } else {
            ui.section("Questions", questions.iter().flat_map(describe_question));
            ui.section("Unused answers", unused.iter().map(Answer::describe_unused));
            ui.section("Published files", strays.iter().map(ToString::to_string));
            let describe_action = |failed: &FailedAction| {
                let key = text::cut(&failed.key, 60);
                let why = failed.message.as_deref().unwrap_or("it failed");
                text::one_line(&format!("{}: {} {key}: {why}", failed.node, failed.action))
            };
            ui.section(
                "Failed actions (`git prose reconcile --retry NODE` tries them again)",
                failed_actions.iter().map(describe_action),
            );
            let edges = graph.nodes().iter().flat_map(|node| {
                let name = &node.name;
                let reads = move |edge: &Edge| format!("{name:width$}  reads {}", edge.slot());
                node.edges.iter().map(reads)
            });
            ui.section("Edges", edges);
            let triggers = triggers
                .iter()
                .map(|(node, trigger)| format!("{node:width$}  {trigger}"));
            ui.section("Triggers", triggers);
            let diagnostics = diagnostics
                .filter(|found| found.severity > Severity::Info)
                .map(|found| {
                    let path = context.root.path(&found.path);
                    format!("{path}:{}: {}: {}", found.line, found.code, found.message)
                });
            ui.section(
                "Diagnostics (`git prose compile` shows them in full)",
                diagnostics,
            );
            ui.section(
                "Recent receipts",
                recent()?
                    .iter()
                    .map(|(receipt, _)| super::log::describe(receipt)),
            );
        }
    }
    let has_stale_page = strays.iter().any(|stray| stray.is_stale);
    Ok(Exit::fault_if(
        args.check
            && (nodes.iter().any(Summary::needs_attention)
                || !problems.is_empty()
                || has_stale_page
                || !doubts.is_empty()),
    ))
}
