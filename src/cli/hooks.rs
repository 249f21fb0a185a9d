//! `hooks install` and `hooks uninstall`.

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::local::Context;
use crate::ops::hooks::{self, Hook, HooksDir, Installed};
use crate::ops::launch::Launch;
use crate::pure::text;

/// Have git check the contracts before each commit, and run a pass after it
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose hooks install
  git prose hooks install --on-pull    after a pull, merge or rebase too
  git prose hooks uninstall")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the hooks for this root, keeping those that are there, and make this the branch that carries state
    #[command(after_help = "Example:\n  git prose hooks install --on-pull")]
    Install {
        /// Also run a pass after a merge or rebase, and so run whatever commands were pulled
        #[arg(long)]
        on_pull: bool,
    },
    /// Remove the hooks, and put back those that were there; with --root, only stop serving that root
    #[command(after_help = "Example:\n  git prose hooks uninstall")]
    Uninstall,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    match args.action {
        Action::Install { on_pull } => install(&global.open()?, on_pull, ui),
        Action::Uninstall => uninstall(global, ui),
    }
}

pub fn install(context: &Context, on_pull: bool, ui: &Ui) -> Result {
    let Context {
        repo,
        root,
        settings,
    } = context;
    let current = repo
        .branch()?
        .map(|name| name.trim_start_matches("refs/heads/").to_owned());
    let branch = repo
        .config("prose.branch")
        .filter(|name| !name.is_empty())
        .or(settings.branch.clone())
        .or(current);
    let branch = branch.ok_or_else(|| {
        Error::usage("HEAD is detached, so it is not clear which branch is to carry state")
            .hint("switch to that branch, or name it with `git config prose.branch NAME`")
    })?;
    let dir = HooksDir::of(repo)?;
    let wanted = Hook::wanted(repo, on_pull);
    let installed = if dir.is_private {
        dir.install(wanted, &Launch::current()?)?
    } else {
        Vec::new()
    };
    repo.git
        .command(["config", "--local", "--", "prose.branch", &branch])
        .run()?;
    hooks::add_root(repo, &root.dir)?;
    if on_pull && !dir.is_private {
        hooks::set_on_pull(repo, true)?;
    }
    if repo.work_dir.is_some() {
        crate::ops::merge::install_driver(repo, root)?;
    }

    let to_add = wanted.iter().filter(|_| !dir.is_private);
    let to_add: Vec<_> = to_add
        .map(|hook| {
            (
                hook.name(),
                format!("git-prose hook {} \"$@\"", hook.name()),
            )
        })
        .collect();
    if ui.json {
        let to_add: Vec<_> = to_add
            .iter()
            .map(|(hook, line)| json!({ "hook": hook, "line": line }))
            .collect();
        let dir = dir.path.to_string_lossy();
        ui.value(
            &json!({ "dir": dir, "branch": branch, "installed": installed, "to_add": to_add }),
        );
    } else if !dir.is_private {
        ui.line(&format!(
            "{} may be tracked or shared, so nothing was written there.",
            dir.path.display()
        ));
        ui.line("Add these lines to your hooks, or to your hook manager's settings:");
        for (hook, line) in &to_add {
            ui.line(&format!("  {:<14}{line}", format!("{hook}:")));
        }
    }
    for Installed { hook, kept } in &installed {
        let kept = kept
            .as_ref()
            .map(|path| format!("; yours runs first, from {}", path.display()));
        ui.done(&format!("installed {hook}{}", kept.unwrap_or_default()));
    }
    ui.done(&format!(
        "passes run on the branch `{branch}` only (prose.branch)"
    ));
    Ok(Exit::Ok)
}

fn uninstall(global: &Global, ui: &Ui) -> Result {
    let (repo, start) = global.repository(None)?;
    // A root that has been deleted can still be named.
    let only = global
        .root
        .as_ref()
        .map(|_| global.open().map_or(start, |context| context.root.dir));
    let left = hooks::remove_roots(&repo, only.as_deref())?;
    let dir = HooksDir::of(&repo)?;
    let mut removed = Vec::new();
    // `core.hooksPath` may have been set since they were installed.
    for dir in [&dir, &HooksDir::default_of(&repo)]
        .into_iter()
        .filter(|dir| dir.is_private && left.is_empty())
    {
        removed.extend(dir.uninstall()?);
    }
    if left.is_empty() {
        hooks::set_on_pull(&repo, false)?;
    }
    ui.data(&json!({ "removed": removed, "roots": left }));
    for Installed { hook, kept } in &removed {
        ui.done(&format!(
            "removed {hook}{}",
            if kept.is_some() {
                ", and put yours back"
            } else {
                ""
            }
        ));
    }
    if !left.is_empty() {
        ui.done(&format!("the hooks stay, for: {}", text::list(&left, 5)));
    } else if !dir.is_private {
        ui.note(&format!(
            "remove any `git-prose hook` lines from the hooks in {}",
            dir.path.display()
        ));
    } else if removed.is_empty() {
        ui.done("no hooks were installed");
    } else {
        ui.done("prose.branch and the merge driver stay");
    }
    Ok(Exit::Ok)
}

impl From<hooks::Error> for Error {
    fn from(error: hooks::Error) -> Self {
        match error {
            hooks::Error::Git(error) => error.into(),
            hooks::Error::TwoHooks { .. } => Self::fault( error)
                .hint("copy what you still want from the second into the first, delete the second, and run this again"),
        }
    }
}
