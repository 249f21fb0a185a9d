//! `graph`.

use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::ops::explain::{Overview, draw, svg};

/// Draw the graph, with each node's state
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose graph
  git prose graph --format svg > graph.svg")]
pub struct Args {
    #[arg(
        long,
        default_value = "text",
        ignore_case = true,
        conflicts_with = "json"
    )]
    format: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Text,
    Mermaid,
    Dot,
    Svg,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let overview = Overview::of(&global.open_to_read()?)?;
    match args.format {
        _ if ui.json => ui.value(&json!({ "nodes": overview.nodes, "edges": crate::pure::compile::edges(&overview.graph.program).collect::<Vec<_>>() })),
        Format::Text => ui.raw(draw::text(&overview).as_bytes()),
        Format::Mermaid => ui.raw(draw::mermaid(&overview).as_bytes()),
        Format::Dot => ui.raw(draw::dot(&overview).as_bytes()),
        Format::Svg => ui.raw(svg::svg(&overview, false).as_bytes()),
    }
    Ok(Exit::Ok)
}
