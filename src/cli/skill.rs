//! `skill`.

use std::path::PathBuf;

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::host::git::Repo;
use crate::local;

const SKILL: &str = include_str!("../../skills/git-prose/SKILL.md");
/// Where Codex and most other agents look, and where Claude Code does.
const FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];

/// Teach a coding agent to write and test contracts, with a skill in the Agent Skills format
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose skill install            for this project
  git prose skill install --global   for all of yours")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write it under .agents/skills/ and .claude/skills/, and commit nothing
    #[command(after_help = "Example:\n  git prose skill install .cursor/skills")]
    Install {
        /// Write it under this folder of skills instead
        dir: Option<PathBuf>,
        /// Replace a copy that differs, such as an earlier release's
        #[arg(long)]
        force: bool,
    },
    /// Print it, or a page of the reference that it names
    #[command(after_help = "Example:\n  git prose skill show contracts")]
    Show { page: Option<Page> },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Page {
    Contracts,
    Functions,
    Projects,
    RenderProtocol,
    Testing,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let (dir, force) = match &args.action {
        Action::Install { dir, force } => (dir, *force),
        Action::Show { page } => {
            ui.raw(page.map_or(SKILL, Page::text).as_bytes());
            return Ok(Exit::Ok);
        }
    };
    let folders = match dir {
        Some(dir) => vec![dir.clone()],
        None => {
            let base = base(global)?;
            FOLDERS.map(|folder| base.join(folder)).into()
        }
    };
    let files = Vec::from_iter(folders.iter().map(|it| it.join("git-prose/SKILL.md")));
    let differs = |file: &&PathBuf| {
        std::fs::read(file).is_ok_and(|old| crate::pure::text::of_file(&old) != SKILL)
    };
    if let Some(file) = files.iter().find(differs).filter(|_| !force) {
        let why = format!(
            "{} is there, and differs from this release's",
            file.display()
        );
        return Err(Error::fault(why).hint("`--force` replaces it"));
    }
    for file in &files {
        local::replace_file(file, SKILL.as_bytes())?;
        ui.done(&format!("wrote {}", file.display()));
    }
    ui.data(&json!({ "files": files }));
    Ok(Exit::Ok)
}

/// The home directory with `--global`, and otherwise the top of the work tree or else the current directory.
fn base(global: &Global) -> Result<PathBuf> {
    if global.global {
        return std::env::home_dir().ok_or_else(|| Error::usage("`--global` needs HOME to be set"));
    }
    let here = std::env::current_dir().unwrap_or_default();
    let top = Repo::discover(&here).ok().and_then(|repo| repo.work_dir);
    Ok(top.filter(|top| *top != here).unwrap_or_default())
}

impl Page {
    fn text(self) -> &'static str {
        match self {
            Self::Contracts => include_str!("../../docs/reference/contracts.md"),
            Self::Functions => include_str!("../../docs/reference/functions.md"),
            Self::Projects => include_str!("../../docs/reference/projects.md"),
            Self::RenderProtocol => include_str!("../../docs/reference/render-protocol.md"),
            Self::Testing => include_str!("../../docs/reference/testing.md"),
        }
    }
}
