//! `show`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph::{self, Mount};
use crate::local::Context;
use crate::pass::Reader;
use crate::pure::id::{NodeDir, NodeName};
use crate::pure::ledger::Flaw;
use crate::store::Overlay;

pub const DEEPEN: &str =
    "this clone is shallow; `git fetch --unshallow` or `--deepen=N` brings more history";

/// Print a node's committed truth, or a family's truths by key
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose show digest
  git prose show digest --at HEAD~10")]
pub struct Args {
    node: String,
    /// As it was at this revision
    #[arg(long, value_name = "REV")]
    at: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    let mut store = match &args.at {
        Some(revision) => store_at(&context, revision)?,
        None => context.overlay()?,
    };
    if store
        .node(&NodeName::from(args.node.as_str()).dir())?
        .tree
        .is_none()
        && let mount = Mount::named(&graph::current(&context, &mut store)?, &args.node)?
        && let members = Reader::new(context.watched(store.tree)).expand(mount.clone(), &store)?
        && mount.is_family()
    {
        ui.value(&graph::truths(&store, &members)?);
        return Ok(Exit::Ok);
    }
    let dir = directory(&context, &mut store, &args.node)?;
    let truth = store.node(&dir)?.packed_truth()?.ok_or_else(|| {
        Error::fault(format!(
            "{} has no truth {}",
            args.node,
            args.at
                .as_ref()
                .map_or("yet".to_owned(), |at| format!("at {at}"))
        ))
        .hint("`git prose status` says why")
    })?;
    if store.standing(&dir)?.flaw == Some(Flaw::Mismatch) {
        ui.warn(
            "this is not the truth that its newest receipt names; `git prose status` says more",
        );
    }
    ui.value(&truth);
    Ok(Exit::Ok)
}

pub fn store_at<'a>(context: &'a Context, revision: &str) -> Result<Overlay<'a>> {
    Ok(context
        .snapshot_at(Some(commit(context, revision)?))?
        .into())
}

pub fn commit(context: &Context, revision: &str) -> Result<crate::host::git::Oid> {
    context.repo.rev_parse(revision)?.ok_or_else(|| {
        let error = Error::usage(format!("`{revision}` is no commit in this repository"));
        if context.repo.is_shallow() {
            error.hint(DEEPEN)
        } else {
            error
        }
    })
}

/// A node's directory. State outlives its contract, so one that is there needs no contract.
pub fn directory(context: &Context, store: &mut Overlay, name: &str) -> Result<NodeDir> {
    let dir = NodeName::from(name).dir();
    if store.node(&dir)?.tree.is_some() {
        return Ok(dir);
    }
    Ok(Mount::named(&graph::current(context, store)?, name)?.dir)
}
