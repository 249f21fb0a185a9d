//! `install`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph::deps::{self, Pinned};
use crate::pure::compile::Handle;

/// Fetch the repositories that contracts call into, and pin them in prose.lock
///
/// They go under deps/, which git ignores. Commit prose.lock: a pass reads it from HEAD. A
/// dependency's commands run as you, like your own.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose install                after a clone, or after adding a call
  git prose install --update       move every pin to the newest commit")]
pub struct Args {
    /// Also these, such as `std/roles/critic` or `host/owner/repo`
    #[arg(value_name = "HANDLE")]
    handles: Vec<String>,
    /// Pin the newest commit of each repository's default branch
    #[arg(long)]
    update: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let parse = |text: &String| {
        Handle::parse(text)
            .unwrap_or(Err(format!("`{text}` names no host").into()))
            .map_err(|why| Error::usage(why).hint(Handle::HOW))
    };
    let handles = args.handles.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let context = if handles.is_empty() {
        global.open()?
    } else {
        global.open_or(|_, start| Ok(start.to_owned()))?
    };
    let pinned = deps::install(&context, &handles, args.update)?;
    ui.data(&serde_json::json!({ "dependencies": pinned }));
    for Pinned {
        repository,
        commit,
        previous,
    } in &pinned
    {
        ui.done(&match previous {
            Some(old) if old == commit => format!("installed {repository} at {commit:.12}"),
            Some(old) => format!("updated {repository} from {old:.12} to {commit:.12}"),
            None => format!("pinned {repository} at {commit:.12}"),
        });
    }
    if pinned.is_empty() {
        ui.done("no contract names a dependency");
    } else if pinned
        .iter()
        .any(|it| it.previous.as_ref() != Some(&it.commit))
    {
        ui.note(&format!(
            "commit {}, since a pass reads it from HEAD",
            context.root.path("prose.lock")
        ));
    }
    Ok(Exit::Ok)
}
