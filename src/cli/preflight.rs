//! `preflight`.

use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::ops::run::{Subject, subject};
use crate::pure::compile::Intent;
use crate::pure::text;
use crate::render::{self, Grants};
use crate::{graph, pass};

/// Say what this clone lacks to render: an agent, variables, tools, skills or dependencies
///
/// Reads the work tree, starts nothing, and shows names but never values. Exits 1 if something that
/// is required is missing.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose preflight
  git prose preflight digest")]
pub struct Args {
    /// Only this node or function, by its name, path or handle
    #[arg(value_name = "CONTRACT")]
    node: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = args
        .node
        .as_ref()
        .map_or_else(|| global.open(), |given| global.open_for(given))?;
    let settings = &context.settings;
    let store = context.snapshot()?;
    let (graph, tree) = graph::work_tree(&context, &store)?;
    let graph = std::sync::Arc::new(graph);
    let mut watched = context.watched(tree);
    let mut of_node = |intent: &Intent| -> Result<_> {
        let plan = graph::callables(&context, intent, &store, &mut watched)?;
        Ok((
            intent.name.clone(),
            plan.map_or_else(
                || Grants::of(intent, settings),
                |plan| plan.grants(settings),
            ),
        ))
    };
    let checked = match args
        .node
        .as_ref()
        .map(|given| (given, subject(&context, &graph, tree, given)))
    {
        None => graph.nodes().iter().map(of_node).collect::<Result<_>>()?,
        Some((_, Ok(Subject::Node(mount)))) => vec![of_node(mount.intent())?],
        Some((_, Ok(Subject::Function(function)))) => {
            vec![(
                function.intent().name.clone(),
                function.callables.grants(settings),
            )]
        }
        Some((given, Err(pass::Error::NotInstalled(why)))) => {
            vec![(given.as_str().into(), Grants::without(vec![why]))]
        }
        Some((_, Err(error))) => return Err(error.into()),
    };
    let ready = checked
        .iter()
        .filter(|(_, grants)| grants.required.is_empty())
        .count();
    let unconfined = render::cannot_confine(&context.settings);
    if ui.json {
        let nodes: Vec<_> = checked
            .iter()
            .map(|(node, grants)| json!({ "node": node, "missing": grants.required, "optional": grants.optional }))
            .collect();
        ui.value(&json!({ "ok": ready == checked.len(), "nodes": nodes, "confined": context.settings.sandbox && !unconfined }));
    }
    for (node, grants) in checked.iter().filter(|_| !ui.json) {
        for lack in &grants.required {
            ui.labelled("missing", &text::one_line(&format!("{node}: {lack}")));
        }
        grants
            .optional
            .iter()
            .filter(|_| !ui.quiet)
            .for_each(|lack| ui.labelled("optional", &text::one_line(&format!("{node}: {lack}"))));
    }
    if unconfined {
        ui.note("this system has no Landlock, so renders can write wherever you can");
    }
    ui.done(&format!("{ready} of {} can render here", checked.len()));
    Ok(Exit::fault_if(ready < checked.len()))
}
