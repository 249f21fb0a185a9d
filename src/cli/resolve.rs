//! `resolve`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::local::Context;
use crate::ops::by_hand::ByHand;
use crate::ops::merge;
use crate::pure::text;

/// Settle merge conflicts under state/, or put a node's state back as its receipts have it
///
/// With no node, it settles and stages every conflict under state/, and any in which a
/// render of a published file takes part; where there is none, it mends
/// ledgers that have torn lines or conflict markers. With a node, it also undoes a hand edit
/// of its state, and puts back its published files that were deleted.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git pull || { git prose resolve && git commit --no-edit; }
  git prose resolve digest                     undo a hand edit of its truth
  git prose resolve inbox --drop-event d-17    give up on an event that makes every render fail")]
pub struct Args {
    node: Option<String>,
    /// Mark this pending event as consumed, without a render
    #[arg(long, value_name = "ID", requires = "node")]
    drop_event: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    if args.node.is_none() {
        let staged = merge::resolve_conflicts(&context.repo, &context.root)?;
        let under_way = context.repo.operation_under_way()?;
        if !staged.is_empty() || under_way.is_some() {
            ui.data(&serde_json::json!({ "commit": null, "nodes": [], "staged": staged }));
            let next = under_way.map_or("commit".to_owned(), |operation| {
                format!("go on with the {operation}")
            });
            ui.done(&format!(
                "settled and staged {}; {next}, then run a pass",
                text::count(staged.len(), "conflict")
            ));
            return Ok(Exit::Ok);
        }
    }
    let mut manual = ByHand::begin(&context)?;
    match (&args.node, &args.drop_event) {
        (Some(node), Some(id)) => manual.drop_event(node, id)?,
        (Some(node), None) => manual.put_back(node)?,
        (None, _) => manual.mend_ledgers()?,
    }
    conclude(&context, manual, "resolve", "resolved", ui)
}

pub fn conclude(context: &Context, manual: ByHand, verb: &str, label: &str, ui: &Ui) -> Result {
    let (rows, commit) = manual.commit(verb)?;
    ui.data(&serde_json::json!({ "commit": commit, "nodes": rows }));
    for row in rows.iter().filter(|_| !ui.json && !ui.quiet) {
        ui.row(
            label,
            row.node.as_str(),
            row.describe().trim_start_matches("adopted; "),
        );
    }
    ui.done(&commit.map_or(format!("nothing to {verb}"), |commit| {
        format!("committed {:.7}", commit)
    }));
    super::reconcile::serve_marks(context, ui)
}
