//! `compile`.

use std::path::PathBuf;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::compile::{Diagnostic, Intent, Severity};
use crate::reconcile::{self, Context};
use crate::store::{Graph, ScratchFiles, Watched};
use crate::text;

/// Compile the contracts in the work tree, and show how they are wired
///
/// Writes dist/manifest.next.json, and commits nothing. A pass compiles by rule by itself, so this
/// is for seeing what it will understand.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose compile                show each node's inputs, and the words they came from
  git prose compile --check        in CI: fail on an error or an unresolved need")]
pub struct Args {
    /// The root, or any path inside it
    path: Option<PathBuf>,
    /// Write the manifest here instead of to dist/
    #[arg(long, value_name = "DIR", conflicts_with = "check")]
    out: Option<PathBuf>,
    /// Write nothing, and exit 1 if any node would be held
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_from(args.path.as_deref())?;
    let (mut graph, tree) = reconcile::work_tree(&context, &mut context.store()?, true)?;
    warn_of_empty_slots(&context, &mut graph, tree)?;
    let files = ScratchFiles::new(&context.repo, &context.root);
    let out = args.out.as_ref().map(|dir| std::path::absolute(dir).unwrap_or_else(|_| dir.clone()));
    let out = out.map(|dir| super::open::existing_part(&dir)).map(|(existing, rest)| existing.join(rest));
    let manifest = files.next_manifest(&graph, out.as_deref());

    if ui.json {
        ui.raw(&manifest);
    } else if !ui.quiet && !args.check {
        ui.raw(text::printable(&graph.nodes().iter().map(describe).collect::<String>()).as_bytes());
    }
    graph.program.all_diagnostics().for_each(|diagnostic| ui.diagnostic(diagnostic, &context.root));
    let errors = graph.program.all_diagnostics().filter(|diagnostic| diagnostic.severity == Severity::Error).count();
    let held = graph.nodes().iter().filter(|node| node.hold().is_some()).count();
    let edges = graph.nodes().iter().map(|node| node.edges.len()).sum();
    let summary = format!("{}, {}, {held} held", text::count(graph.nodes().len(), "node"), text::count(edges, "edge"));
    if errors > 0 {
        ui.alert(&format!(
            "{} in the contracts{}",
            text::count(errors, "error"),
            if args.check { "" } else { ", so no manifest was written" }
        ));
    } else if args.check {
        ui.done(&summary);
    } else {
        let path = files.write_next(&graph, &manifest, out.as_deref())?;
        let shown = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok()).unwrap_or(&path);
        ui.done(&format!("{summary}; wrote {}", shown.display()));
    }
    Ok(if errors > 0 || (args.check && held > 0) { Exit::Fault } else { Exit::Ok })
}

/// This depends on the files and not on the contracts, so it is no part of what is promoted.
fn warn_of_empty_slots(context: &Context, graph: &mut Graph, tree: crate::git::Oid) -> Result<()> {
    let mut watched = Watched::new(&context.repo, &context.root, tree);
    for node in &mut graph.program.nodes {
        for slot in &node.files {
            if watched.list(slot)?.files.is_empty() {
                let contract = context.repo.objects.file(tree, &context.root.path(&node.path))?.unwrap_or_default();
                let line = String::from_utf8_lossy(&contract)
                    .lines()
                    .nth(slot.line.saturating_sub(1))
                    .unwrap_or_default()
                    .to_owned();
                node.diagnostics.push(Diagnostic {
                    severity: Severity::Warning,
                    code: "slot_empty".to_owned(),
                    message: format!("`{}` matches no file", slot.glob),
                    help: "globs start at the project directory, and `**/` reaches into subdirectories".to_owned(),
                    path: node.path.clone(),
                    line: slot.line,
                    column: line.find(&slot.glob).map_or(0, |at| line[..at].chars().count()) + 1,
                    width: slot.glob.chars().count(),
                    source_line: text::cut(&line, 200).into_owned(),
                    holds: false,
                });
            }
        }
    }
    Ok(())
}

fn describe(node: &Intent) -> String {
    let by = if node.runtime.command.is_some() { "command" } else { "agent" };
    let mut lines = vec![format!("{} (by {by}{})", node.name, if node.hold().is_some() { ", held" } else { "" })];
    for edge in &node.edges {
        lines.push(format!(
            "  reads   {}  [{}: {}]",
            edge.slot(),
            edge.rule,
            text::cut(&text::one_line(&edge.words), 60)
        ));
    }
    lines.extend(node.files.iter().map(|slot| {
        slot.except.iter().fold(format!("  watches {}", slot.glob), |line, glob| format!("{line} !{glob}"))
    }));
    lines.extend(node.fed_by_events.then(|| "  takes   events".to_owned()));
    lines.extend(clocks(node).map(|clock| format!("  wakes   {clock}")));
    let canonicalizer = &node.canonicalizer;
    lines.extend(canonicalizer.rules.iter().map(|rule| format!("  rule    {rule}")));
    for facet in &canonicalizer.facets {
        lines
            .push(facet.rules.iter().fold(format!("  facet   {}", facet.name), |line, rule| format!("{line}; {rule}")));
    }
    let check = |condition: &crate::truth::Postcondition| match &condition.cel {
        Some(source) => format!("  checks  {source}"),
        None => format!("  attests {}", text::cut(&condition.text, 80)),
    };
    lines.into_iter().chain(node.postconditions.iter().map(check)).map(|line| line + "\n").collect()
}

pub fn clocks(node: &Intent) -> impl Iterator<Item = String> {
    let cadence = node
        .timing
        .cadence_seconds
        .map(|seconds| format!("every {:#}", jiff::SignedDuration::from_secs(seconds.cast_signed())));
    cadence
        .into_iter()
        .chain(node.timing.schedules.iter().map(|schedule| format!("at `{}` in {}", schedule.cron, schedule.zone)))
}
