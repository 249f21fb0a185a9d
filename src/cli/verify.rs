//! `verify`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::{text, verify};

/// Check every chain of receipts, every truth against its receipt, and every cited receipt
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose verify")]
pub struct Args {}

pub fn run(_: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let verdict = verify::verify(&context.store()?)?;
    let ok = verdict.problems.is_empty();
    verdict.notes.iter().for_each(|note| ui.note(&format!("{}: {}", note.node, note.message)));
    if ui.json {
        let mut result = crate::truth::json::to_value(&verdict);
        result["ok"] = ok.into();
        ui.value(&result);
    } else if ok {
        ui.done(&format!(
            "{} of {} are sound",
            text::count(verdict.receipts, "receipt"),
            text::count(verdict.nodes, "node")
        ));
    } else {
        verdict
            .problems
            .iter()
            .for_each(|problem| ui.labelled("failed", &format!("{}  {}", problem.node, problem.message)));
        ui.note("`git log` on those paths shows who changed them; `git prose resolve NODE` mends a node from history");
    }
    Ok(if ok { Exit::Ok } else { Exit::Fault })
}
