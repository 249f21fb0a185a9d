//! `adopt`.

use super::Global;
use super::error::Result;
use super::ui::Ui;
use crate::ops::by_hand::ByHand;

/// Accept a node's committed truth for its present inputs, without a render
///
/// The truth must pass the gate. Use it to keep a hand edit, or to spare a render after a change to
/// a contract that changes nothing. Pending events stay pending. A node that publishes also takes over
/// the files under its globs, and an instance those that are named like its key.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git commit -am 'Fix a typo in the digest contract'
  git prose adopt digest")]
pub struct Args {
    /// Producers first, if there are several
    #[arg(required = true, value_name = "NODE")]
    nodes: Vec<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    let mut manual = ByHand::begin(&context)?;
    args.nodes.iter().try_for_each(|node| manual.adopt(node))?;
    super::resolve::conclude(&context, manual, "adopt", "adopted", ui)
}
