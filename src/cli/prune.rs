//! `prune`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::ops::by_hand::ByHand;
use crate::pure::text::{count, one_line};

/// Delete the state of nodes and instances that are no longer in the graph
///
/// Their published files go too, unless someone has edited them. One that comes back will render again.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose prune --dry-run
  git prose prune")]
pub struct Args {
    /// List what would go, and delete nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let mut manual = ByHand::begin(&context)?;
    let pruned = manual.prune()?;
    let commit = if args.dry_run {
        drop(manual);
        None
    } else {
        manual.commit("prune")?.1
    };
    ui.data(&serde_json::json!({ "commit": commit, "nodes": pruned }));
    for gone in &pruned {
        ui.done(&one_line(gone.node.as_str()));
        for path in &gone.deleted {
            ui.done(&format!("  delete {path}"));
        }
        for path in &gone.kept {
            ui.done(&format!("  keep   {path}, which was edited or taken over"));
        }
    }
    ui.done(&match commit {
        Some(commit) => format!("pruned {} in {:.7}", count(pruned.len(), "node"), commit),
        None if pruned.is_empty() => "nothing to prune".to_owned(),
        None => format!("would prune {}", count(pruned.len(), "node")),
    });
    if args.dry_run {
        Ok(Exit::Ok)
    } else {
        super::reconcile::serve_marks(&context, ui)
    }
}
