//! `compile`.

use std::fmt::Display;
use std::path::PathBuf;

use super::error::{Exit, Result};
use super::progress::Progress;
use super::ui::Ui;
use super::{Global, capabilities};
use crate::graph::lower::Lower;
use crate::graph::{self, Compiler, Graph};
use crate::host::git::Oid;
use crate::local::{Answers, Context, DailySpend, OwnSpend, ScratchFiles};
use crate::pure::compile::{self, Code, Intent, Scripted, Severity};
use crate::pure::text;
use crate::store::Snapshot;

/// Compile the contracts in the work tree, and show how they are wired
///
/// Writes dist/manifest.next.json, and commits nothing. A pass compiles by rule by itself, so this
/// is for seeing what it will understand. It exits 1 if this machine lacks a skill or a tool that a contract lists.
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
    /// Ask the agent again about contracts where its answer was refused
    #[arg(long, conflicts_with = "check")]
    retry: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_from(args.path.as_deref())?;
    let store = context.snapshot()?;
    let (mut graph, tree) = graph::work_tree(&context, &store)?;
    let mut put_off = None;
    if !args.check {
        (graph, put_off) = renew(&context, &store, graph, tree, args.retry, ui)?;
    }
    for (node, warning) in crate::ops::explain::empty_globs(&store, graph.nodes(), tree)? {
        graph.program.nodes[node].diagnostics.push(warning);
    }
    look_into_dependencies(&context, &store, &mut graph, tree)?;
    let files = ScratchFiles::new(&context.repo, &context.root);
    let out = args
        .out
        .as_ref()
        .map(|dir| std::path::absolute(dir).unwrap_or_else(|_| dir.clone()));
    let out = out
        .map(|dir| super::open::existing_part(&dir))
        .map(|(existing, rest)| existing.join(rest));
    let manifest = files.next_manifest(&graph.program, out.as_deref());

    if ui.json {
        ui.raw(&manifest);
    } else if !ui.quiet && !args.check {
        let nodes: String = graph.nodes().iter().map(describe).collect();
        ui.raw(text::printable(&(nodes + &describe_functions(&context, &graph, tree)?)).as_bytes());
    }
    graph
        .program
        .all_diagnostics()
        .for_each(|diagnostic| ui.diagnostic(diagnostic, &context.root));
    // `--check` judges the contracts, often on a machine that runs none of them.
    let severity = if args.check {
        Severity::Warning
    } else {
        Severity::Error
    };
    let mut lacks_a_capability = false;
    for source in &graph.program.sources {
        let bytes = context.root_file(tree, &source.path)?.unwrap_or_default();
        for found in capabilities::unresolved(&source.path, &bytes, &context.settings, severity) {
            lacks_a_capability |= found.severity == Severity::Error;
            ui.diagnostic(&found, &context.root);
        }
    }
    let errors = graph
        .program
        .all_diagnostics()
        .filter(|diagnostic| diagnostic.severity == Severity::Error)
        .count();
    let held = graph
        .nodes()
        .iter()
        .filter(|node| node.hold().is_some())
        .count();
    let edges = graph.nodes().iter().map(|node| node.edges.len()).sum();
    let summary = format!(
        "{}, {}, {held} held",
        text::count(graph.nodes().len(), "node"),
        text::count(edges, "edge")
    );
    if errors > 0 {
        ui.alert(&format!(
            "{} in the contracts{}",
            text::count(errors, "error"),
            if args.check {
                ""
            } else {
                ", so no manifest was written"
            }
        ));
    } else if args.check {
        ui.done(&summary);
    } else {
        let path = files.write_next(&graph.program, &manifest, out.as_deref())?;
        let shown = std::env::current_dir()
            .ok()
            .and_then(|here| path.strip_prefix(here).ok())
            .unwrap_or(&path);
        ui.done(&format!("{summary}; wrote {}", shown.display()));
    }
    if let Some(why) = &put_off {
        ui.put_off(&format!(
            "the agent was not asked about every contract: {why}"
        ));
    }
    Ok(match put_off {
        _ if errors > 0 || lacks_a_capability || (args.check && held > 0) => Exit::Fault,
        Some(_) => Exit::Deferred,
        None => Exit::Ok,
    })
}

/// Asks the agent what is open, and lets go of lowerings and readings that are out of date.
fn renew(
    context: &Context,
    store: &Snapshot,
    graph: Graph,
    tree: Oid,
    retry: bool,
    ui: &Ui,
) -> Result<(Graph, Option<String>)> {
    let stale: Vec<_> = graph
        .nodes()
        .iter()
        .filter(|node| node.lowering.is_some() && node.lowered().is_none())
        .map(|node| node.name.clone())
        .collect();
    let asks =
        context.settings.lowers() && (retry || graph.nodes().iter().any(Intent::wants_lowering));
    let is_reread = |node: &&Intent| {
        node.diagnostics
            .iter()
            .any(|it| Code::READING_CHANGED.is(it))
    };
    let reread: Vec<_> = graph
        .nodes()
        .iter()
        .filter(is_reread)
        .map(|node| &node.name)
        .collect();
    if !asks && stale.is_empty() && reread.is_empty() {
        return Ok((graph, None));
    }
    for name in reread {
        ui.warn(&format!("{name}: an earlier release read it differently, and `promote` takes the reading shown here"));
    }
    let mut compiler = Compiler::new(store)?;
    let mut watched = context.watched(tree);
    compiler.agreed = graph::Agreed::All;
    let (graph, put_off) = if asks {
        let daily_spend = DailySpend::own(context, OwnSpend::COMPILE);
        let mut progress = Progress::new(ui, &context.root);
        let asked = Lower {
            context,
            compiler: &compiler,
            retry,
        }
        .compile(store, &mut watched, &daily_spend, &mut progress)?;
        drop(progress);
        let spent = daily_spend.budget.bill();
        if spent != Default::default() {
            ui.note(&format!("asking the agent cost {spent}"));
        }
        (asked.compiled.graph, asked.put_off)
    } else {
        let answers = Answers::load(context)?;
        (
            compiler
                .compile(
                    store,
                    &mut watched,
                    context.settings.compile_by_agent.then_some(&answers),
                    true,
                )?
                .graph,
            None,
        )
    };
    for name in stale.iter().filter(|name| {
        graph
            .get(name.as_str())
            .is_some_and(|node| node.lowering.is_none())
    }) {
        ui.warn(&format!(
            "{name}: what an agent lowered is out of date, and `promote` will leave only what the rules read"
        ));
    }
    Ok((graph, put_off))
}

/// What is installed differs between clones, so this too is no part of what is promoted.
fn look_into_dependencies(
    context: &Context,
    store: &Snapshot,
    graph: &mut Graph,
    tree: Oid,
) -> Result<()> {
    let mut watched = context.watched(tree);
    for node in graph
        .program
        .nodes
        .iter_mut()
        .filter(|node| !node.dependencies.is_empty())
    {
        let Some(plan) = graph::callables(context, node, store, &mut watched)? else {
            continue;
        };
        let new: Vec<_> = plan.library[plan.root]
            .diagnostics
            .iter()
            .cloned()
            .chain(plan.warnings())
            .filter(|found| !node.diagnostics.contains(found))
            .collect();
        node.diagnostics.extend(new);
    }
    Ok(())
}

/// The variables of the functions that the nodes call.
fn describe_functions(context: &Context, graph: &Graph, tree: Oid) -> Result<String> {
    let paths: std::collections::BTreeSet<_> =
        graph.nodes().iter().flat_map(|node| &node.calls).collect();
    let mut text = String::new();
    for path in paths {
        let Some(bytes) = context.root_file(tree, path)? else {
            continue;
        };
        for function in compile::draft(path, &bytes)
            .callables()
            .filter(|it| !it.environment.is_empty())
        {
            text += &format!("{} (a function)\n", function.name);
            text.extend(variables(function).map(|variable| format!("  uses    {variable}\n")));
        }
    }
    Ok(text)
}

fn variables(intent: &Intent) -> impl Iterator<Item = String> {
    intent
        .environment
        .iter()
        .map(|variable| format!("{}; changing it causes no render", variable.name))
}

pub fn describe(node: &Intent) -> String {
    let by = match node.scripted {
        _ if node.runtime.command.is_some() => "command",
        _ if node.runtime.fetch.is_some() => "fetch",
        _ if node.runtime.follow.is_some() => "follow",
        Scripted::No => "agent",
        Scripted::ByCommands => "script",
        Scripted::WithAgent => "script and agent",
    };
    let mut lines = vec![format!(
        "{}{} (by {by}{})",
        node.name,
        if node.family { "@<key>" } else { "" },
        if node.hold().is_some() { ", held" } else { "" }
    )];
    let mut say = |verb: &str, what: &dyn Display| lines.push(format!("  {verb:<7} {what}"));
    for edge in &node.edges {
        let words = text::excerpt(&edge.words, 60);
        say(
            "reads",
            &format!("{}  [{}: {words}]", edge.slot(), edge.rule),
        );
    }
    for slot in &node.files {
        let except: String = slot.except.iter().map(|glob| format!(" !{glob}")).collect();
        say(
            if slot.each { "each of" } else { "watches" },
            &format!("{}{except}", slot.glob),
        );
    }
    if !node.changes.is_empty() {
        say(
            "reads",
            &crate::pure::compile::FileSlot::changes_slot(&node.changes),
        );
    }
    for pathspec in &node.logs {
        say("reads", &format!("log:{pathspec}"));
    }
    for publisher in &node.after {
        say("follows", &format!("{publisher}, whose files it may watch"));
    }
    for glob in &node.runtime.edit {
        say("edits", glob);
    }
    for glob in &node.runtime.publish {
        say("writes", glob);
    }
    let calls = node.calls.iter().filter(|path| **path != node.path);
    for called in calls.chain(&node.dependencies) {
        say("calls", called);
    }
    for variable in variables(node) {
        say("uses", &variable);
    }
    if node.fed_by_events {
        say("takes", &"events");
    }
    for route in &node.routes {
        say("serves", route);
    }
    for action in &node.actions {
        say("may do", &action.name);
    }
    for invariant in &node.invariants {
        let how = if invariant.bound.is_some() {
            "enforced"
        } else {
            "only asked of the agent"
        };
        say(
            "invariant,",
            &format!("{how}: {}", text::cut(&invariant.text, 100)),
        );
    }
    lines.dedup();
    lines.extend(node.clocks().map(|clock| format!("  wakes   {clock}")));
    for rule in &node.canonicalizer.rules {
        lines.push(format!("  rule    {rule}"));
    }
    for facet in &node.canonicalizer.facets {
        let rules: String = facet.rules.iter().map(|rule| format!("; {rule}")).collect();
        lines.push(format!("  facet   {}{rules}", facet.name));
    }
    for condition in &node.postconditions {
        lines.push(match &condition.cel {
            Some(source) => format!("  checks  {source}"),
            None => format!("  attests {}", text::cut(&condition.text, 80)),
        });
    }
    lines.extend(decisions(node));
    lines.join("\n") + "\n"
}

/// What the agent decided, in words that a person can check against the contract.
fn decisions(node: &Intent) -> Vec<String> {
    let Some(lowering) = node.lowered().filter(|lowering| lowering.has_effect()) else {
        return Vec::new();
    };
    let mut said: Vec<_> = lowering.rules.iter().map(ToString::to_string).collect();
    for wired in &lowering.needs {
        let edges: Vec<_> = wired
            .edges
            .iter()
            .map(|(producer, facet)| format!("{producer}#{facet}"))
            .collect();
        let to = if edges.is_empty() {
            "no node".to_owned()
        } else {
            edges.join(", ")
        };
        said.push(format!(
            "\"{}\" reads {to}, because: {}",
            text::cut(&wired.words, 60),
            wired.reason
        ));
    }
    for (id, cel) in &lowering.checks {
        let text = node
            .postconditions
            .iter()
            .find(|condition| condition.id == *id)
            .map_or("", |condition| &condition.text);
        said.push(format!("\"{}\" is checked as `{cel}`", text::cut(text, 60)));
    }
    said.extend(
        lowering
            .cadence_seconds
            .and_then(|_| node.timing.describe().next())
            .map(|clock| format!("it wakes {clock}")),
    );
    said.extend(
        node.schema()
            .map(|schema| format!("its truth must fit the schema {}", text::cut(schema, 400))),
    );
    std::iter::once("  the agent decided:".to_owned())
        .chain(said.into_iter().map(|line| format!("    - {line}")))
        .collect()
}
