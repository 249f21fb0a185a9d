//! `promote`.

use super::Global;
use super::error::Result;
use super::ui::Ui;
use crate::graph;
use crate::pure::text;

/// Commit what `compile` last wrote as the graph that passes use
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose compile && git prose promote")]
pub struct Args {}

pub fn run(_: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let (graph, commit) = graph::promote(&context)?;
    ui.data(&serde_json::json!({ "commit": commit, "nodes": graph.nodes().iter().map(|node| &node.name).collect::<Vec<_>>() }));
    ui.done(&match commit {
        Some(commit) => format!(
            "promoted {} in {:.7}",
            text::count(graph.nodes().len(), "node"),
            commit
        ),
        None => "it is promoted already".to_owned(),
    });
    super::reconcile::serve_marks(&context, ui)
}
