//! `verify`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph;
use crate::host::git::Signers;
use crate::ops::verify;
use crate::pure::text;

/// Check every chain of receipts, every truth against its receipt, and every cited receipt
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose verify
  git prose verify --signers ~/.ssh/allowed_signers --since v1.2")]
pub struct Args {
    /// Also check that a key in this allowed-signers file vouches for each truth [default: prose.signers]
    #[arg(long, value_name = "FILE")]
    signers: Option<std::path::PathBuf>,
    /// Also check that no receipt of this revision has been dropped
    #[arg(long, value_name = "REV")]
    since: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_to_read()?;
    let read = |path: &std::path::PathBuf| {
        Signers::read(&context.repo, path.clone())
            .map_err(|error| Error::usage(format!("{}: {error}", path.display())))
    };
    let signers = args
        .signers
        .as_ref()
        .map(read)
        .transpose()?
        .or(context.settings.signers.clone());
    let at = |revision: &String| -> Result<_> {
        let commit = context.repo.rev_parse(revision)?.ok_or_else(|| {
            Error::usage(format!("`{revision}` is no commit in this clone"))
                .hint("a shallow clone may need `git fetch --unshallow`")
        })?;
        Ok(context.snapshot_at(Some(commit))?)
    };
    let mut verdict = verify::verify(
        &context.snapshot()?,
        args.since.as_ref().map(at).transpose()?.as_ref(),
    )?;
    if let Some(signers) = &signers {
        verdict.problems.extend(verify::unvouched(
            &context.snapshot()?,
            &*graph::current(&context, &mut context.overlay()?)?,
            signers,
        )?);
    }
    let ok = verdict.problems.is_empty();
    for note in &verdict.notes {
        ui.note(&format!("{}: {}", note.node, note.message));
    }
    if ui.json {
        let mut result = crate::pure::truth::json::to_value(&verdict);
        result["ok"] = ok.into();
        ui.value(&result);
    } else if ok {
        ui.done(&format!(
            "{} of {} are sound{}",
            text::count(verdict.receipts, "receipt"),
            text::count(verdict.nodes, "node"),
            if signers.is_some() {
                ", and a listed key vouches for each truth"
            } else {
                ""
            }
        ));
    } else {
        for problem in &verdict.problems {
            ui.labelled("failed", &format!("{}  {}", problem.node, problem.message));
        }
        ui.note("`git log` on those paths shows who changed them; `git prose resolve NODE` mends a node from history");
    }
    Ok(Exit::fault_if(!ok))
}
