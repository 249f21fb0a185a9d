//! `upgrade`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::ops::author::upgrade;
use crate::pure::text;

/// Rewrite retired kinds, sections and layouts, and list what needs a person
///
/// Keeps every sentence, and commits nothing. A file with uncommitted edits is refused, with exit 1.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose upgrade --dry-run
  git prose upgrade && git diff")]
pub struct Args {
    /// Say what would change, and change nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_or(|_, start| Ok(start.to_owned()))?;
    let top = context
        .repo
        .work_dir
        .as_ref()
        .ok_or_else(|| Error::usage("`upgrade` changes a work tree; use a checkout"))?;
    let all = upgrade::plan(&context, top)?;
    let mut done = 0;
    for it in &all {
        let path = text::one_line(&it.path);
        if let Some(why) = &it.refused {
            ui.alert(&format!("{path} is left as it is: {why}"));
        } else if it.does_something() {
            if !args.dry_run {
                it.apply(top)?;
            }
            done += 1;
            let steps: Vec<_> = it
                .moved_to
                .iter()
                .map(|to| format!("moves to {to}"))
                .chain(it.changes.iter().cloned())
                .collect();
            ui.done(&format!(
                "{} {path}: {}",
                if args.dry_run {
                    "would upgrade"
                } else {
                    "upgraded"
                },
                steps.join("; ")
            ));
            for doubt in &it.doubtful {
                ui.done(&format!("  check: {doubt}"));
            }
        }
        it.needs_a_person
            .iter()
            .filter(|_| !ui.json)
            .for_each(|what| ui.line(&format!("needs a person: {path}: {what}")));
    }
    ui.data(&serde_json::json!({ "dry_run": args.dry_run, "files": all }));
    if all.is_empty() {
        ui.done("nothing here is retired");
    } else if done > 0 && !args.dry_run {
        ui.done(&format!(
            "{} changed; review with `git diff` and `git prose lint`, and commit",
            text::count(done, "file")
        ));
    }
    Ok(Exit::fault_if(all.iter().any(|it| it.refused.is_some())))
}
