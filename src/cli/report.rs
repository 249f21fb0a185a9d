//! `report`.

use std::path::PathBuf;

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;

/// Write one HTML page of the graph, the spend, and each node's truth, changes and receipts
///
/// The page needs no network. It holds your truths, so share it as you would the repository.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose report --out /tmp/report.html")]
pub struct Args {
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    super::write_file(
        &args.out,
        &crate::ops::explain::page(&global.open_to_read()?)?,
    )?;
    ui.data(&serde_json::json!({ "out": args.out.to_string_lossy() }));
    ui.done(&format!("wrote {}", args.out.display()));
    Ok(Exit::Ok)
}
