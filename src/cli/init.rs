//! `init`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::host::git::{self, Git, Repo};
use crate::ops::examples::{Scaffold, Watch};
use crate::ops::merge;
use crate::pure::text;
use crate::store::{self, Root};

/// Add a working job to a repository: which public functions does its manual never mention?
///
/// An empty directory becomes a root, with sample code. One that has content gets a root at
/// .agents/prose/. Nothing is overwritten, staged or committed. It also sets up this clone's merge
/// driver for state/, and where there is a root already it does only that.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose init
  git add .agents/prose && git commit -m 'Add the api-drift job'
  git prose reconcile")]
pub struct Args {
    /// The project's directory, made a repository if it is in none [default: the current one]
    #[arg(conflicts_with_all = ["root", "global"])]
    dir: Option<PathBuf>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let given = global.given_root()?.or(args.dir.clone());
    let (repo, top, start) = repository(given.as_deref().unwrap_or(Path::new(".")), ui)?;
    match Root::find(&repo, &start, given.is_some()) {
        Ok(root) => {
            merge::install_driver(&repo, &root)?;
            return already_there(&top.join(root.dir), ui);
        }
        Err(store::Error::NoRoot(_)) => {}
        Err(error) => return Err(error.into()),
    }
    let asked = Root::new(&start);
    let project: PathBuf = top.join(&asked.project).components().collect();
    let git = Git::at(&project);
    let paths = git.listed_files()?;
    let mut entries = project
        .read_dir()
        .map_err(git::Error::io(&project))?
        .flatten();
    let attached = !paths.is_empty() || entries.any(|entry| entry.file_name() != ".git");
    if project
        .join(".agents")
        .symlink_metadata()
        .is_ok_and(|meta| !meta.is_dir())
    {
        let error = Error::usage(format!(
            "{} is not a plain directory, so git cannot hold a root in it",
            project.join(".agents").display()
        ));
        return Err(error.hint("move it away, or name an empty directory: `git prose init DIR`"));
    }
    let scaffold = if attached {
        Scaffold::attached(&paths)
    } else {
        Scaffold::native()
    };
    scaffold
        .files
        .iter()
        .try_for_each(|file| file.create_in(&project))?;
    merge::install_driver(&repo, &Root::find(&repo, &asked.project, true)?)?;

    let files: Vec<_> = scaffold
        .files
        .iter()
        .map(|file| file.path.to_string_lossy())
        .collect();
    let is_ignored = git
        .command(["check-ignore", "--"])
        .args(files.iter().map(|file| &**file))
        .answer()?
        .is_some();
    // A pass reads HEAD, so a project with no commit yet must be added whole, or the job would find no code.
    let is_new = repo.resolve("HEAD")?.is_none();
    let written = if attached { Root::ATTACHED } else { "." };
    let adds = match (is_ignored, is_new) {
        (true, true) => format!("git add . && git add -f {written}"),
        (true, false) => format!("git add -f {written}"),
        (false, true) => "git add .".to_owned(),
        (false, false) => format!("git add {written}"),
    };
    let next = next_commands(&project, adds);
    let root = if attached {
        project.join(Root::ATTACHED)
    } else {
        project
    };
    if ui.json {
        let root = root.to_string_lossy();
        ui.value(
            &json!({ "root": root, "created": files, "watches": scaffold.watches, "next": next }),
        );
    }
    ui.done(&format!(
        "Made a root at {}:\n  {}",
        root.display(),
        files.join("\n  ")
    ));
    if attached {
        ui.done("\nThese lines say which files it reads. Edit them if they are wrong:");
        for watch in &scaffold.watches {
            ui.done(&describe(watch));
        }
    }
    if is_ignored {
        ui.warn("git is set to ignore some of these files, so add them with `-f`");
    }
    ui.done(&format!("\nNext:\n  {}", next.join("\n  ")));
    Ok(Exit::Ok)
}

/// The repository around `dir`, its top, and the path from there to `dir`. Makes what is missing.
fn repository(dir: &Path, ui: &Ui) -> Result<(Repo, PathBuf, String)> {
    if dir.exists() && !dir.is_dir() {
        return Err(Error::usage(format!(
            "{} is not a directory",
            dir.display()
        )));
    }
    let dir = std::fs::create_dir_all(dir)
        .and_then(|()| dir.canonicalize())
        .map_err(git::Error::io(dir))?;
    let repo = match Repo::open(&dir) {
        Err(git::Error::NoRepository(_)) if !dir.join(".git").exists() => {
            Git::at(&dir).command(["init", "-q"]).run()?;
            ui.done(&format!("Started a git repository in {}.", dir.display()));
            Repo::open(&dir)?
        }
        opened => opened?,
    };
    let top = repo
        .work_dir
        .clone()
        .filter(|_| !dir.starts_with(&repo.git_dir));
    match top.and_then(|top| {
        Some((
            dir.strip_prefix(&top).ok()?.to_string_lossy().into_owned(),
            top,
        ))
    }) {
        Some((start, top)) => Ok((repo, top, start)),
        None => Err(
            Error::usage(format!("{} is in no work tree", dir.display()))
                .hint("run this in a checkout of the repository"),
        ),
    }
}

fn already_there(root: &Path, ui: &Ui) -> Result {
    let root: PathBuf = root.components().collect();
    ui.data(
            &json!({ "root": root.to_string_lossy(), "created": [], "watches": [], "next": ["git prose status"] }),
        );
    ui.done(&format!(
        "There is already a root at {}, so no file was written. See `git prose status`.",
        root.display()
    ));
    Ok(Exit::Ok)
}

fn describe(
    Watch {
        path,
        line,
        what,
        globs,
    }: &Watch,
) -> String {
    let found = if globs.is_empty() {
        "none was found".to_owned()
    } else {
        text::list(&Vec::from_iter(globs.clone()), 6)
    };
    format!("  {}:{line}  the {what}: {found}", path.display())
}

fn next_commands(project: &Path, adds: String) -> Vec<String> {
    let elsewhere = std::env::current_dir().is_ok_and(|here| here != project);
    let enter = elsewhere.then(|| format!("cd {}", text::shell_word(&project.to_string_lossy())));
    let rest = [
        "git commit -m 'Add the api-drift job'",
        "git prose reconcile",
        "git prose show api-drift",
    ];
    enter
        .into_iter()
        .chain([adds])
        .chain(rest.map(str::to_owned))
        .collect()
}
