//! `preflight`.

use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::reconcile::{self, Mount};
use crate::render::{self, Grants};
use crate::text;

/// Say what this clone lacks to render: an agent, variables, tools or skills
///
/// Reads the work tree, starts nothing, and shows names but never values. Exits 1 if something that
/// is required is missing.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose preflight
  git prose preflight digest")]
pub struct Args {
    /// Only this node
    node: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let graph = std::sync::Arc::new(reconcile::work_tree(&context, &mut context.store()?)?.0);
    let only = args.node.as_ref().map(|name| Mount::named(&graph, name)).transpose()?;
    let intents = only.as_ref().map_or(graph.nodes(), |mount| std::slice::from_ref(mount.intent()));
    let checked: Vec<_> = intents.iter().map(|intent| (&intent.name, Grants::of(intent, &context.settings))).collect();
    let ready = checked.iter().filter(|(_, grants)| grants.required.is_empty()).count();
    let unconfined = render::cannot_confine(&context.settings);
    if ui.json {
        let nodes: Vec<_> = checked
            .iter()
            .map(|(node, grants)| json!({ "node": node, "missing": grants.required, "optional": grants.optional }))
            .collect();
        ui.value(&json!({ "ok": ready == checked.len(), "nodes": nodes, "confined": context.settings.sandbox && !unconfined }));
    }
    for (node, grants) in checked.iter().filter(|_| !ui.json) {
        grants.required.iter().for_each(|lack| ui.labelled("missing", &text::one_line(&format!("{node}: {lack}"))));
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
    Ok(if ready == checked.len() { Exit::Ok } else { Exit::Fault })
}
