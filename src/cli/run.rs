//! `run`.

use serde_json::json;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::reconcile::{self, Trial};
use crate::text;

/// Try one render from the work tree, and show its truth and what it would move
///
/// Commits nothing. The render reads the committed truths of its producers.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose run digest")]
pub struct Args {
    node: String,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let (mount, tried) = reconcile::trial(&global.open()?, &args.node)?;
    let (mut results, exits): (Vec<_>, Vec<_>) = tried.into_iter().map(|(node, trial)| show(&node, trial, ui)).unzip();
    if ui.json {
        ui.value(&if mount.is_family() {
            json!({ "node": mount.name, "instances": results })
        } else {
            results.pop().unwrap_or_default()
        });
    }
    Ok([Exit::Fault, Exit::Deferred].into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Ok))
}

fn show(node: &crate::id::NodeName, trial: Trial, ui: &Ui) -> (serde_json::Value, Exit) {
    match trial {
        Trial::Passed { truth, projections, files, moved, paths, wakes, cost, warnings } => {
            warnings.iter().for_each(|warning| ui.warn(warning));
            if !ui.json {
                ui.value(&truth);
                let or_nothing = |list: String| if list.is_empty() { "nothing".to_owned() } else { list };
                ui.note(&format!(
                    "{} would move {}, and wake {}",
                    if node.as_str().contains('@') { node.as_str() } else { "it" },
                    or_nothing(text::list(&moved, 8)),
                    or_nothing(text::list(&wakes, 8))
                ));
                if !files.is_empty() {
                    ui.note(&format!("it would publish {}", text::list(&files, 8)));
                }
                if cost.is_paid() {
                    ui.note(&format!(
                        "this spent {} fresh and {} reused tokens",
                        cost.tokens.fresh, cost.tokens.reused
                    ));
                }
            }
            let result = json!({
                "node": node, "outcome": "rendered", "truth": truth, "projections": projections, "files": files,
                "moved": moved, "paths": paths, "wakes": wakes, "tokens": cost.tokens,
            });
            (result, Exit::Ok)
        }
        Trial::Failed(reason, cost, stderr) => {
            ui.alert(&format!("{node} failed: {}: {}", reason.to, reason.message));
            ui.quote(&String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(8000)..]));
            (json!({ "node": node, "outcome": "failed", "reason": reason.message, "tokens": cost.tokens }), Exit::Fault)
        }
        Trial::Deferred(why) => {
            ui.put_off(&format!("{node}: {why}"));
            (json!({ "node": node, "outcome": "deferred", "reason": why }), Exit::Deferred)
        }
    }
}
