//! `examples`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::host::{git, settings};
use crate::ops::examples::{Example, Played, Stage};
use crate::pure::text;

/// List the bundled examples, or play one in a new repository
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose examples
  git prose examples api-drift
  git prose examples release-notes ~/try-prose")]
pub struct Args {
    /// The example to play
    name: Option<String>,
    /// A new or empty directory for it [default: a new one in the temporary directory]
    dir: Option<PathBuf>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let Some(name) = &args.name else {
        return list(ui);
    };
    let example = Example::named(name).ok_or_else(|| {
        let names: Vec<_> = Example::all().map(|example| example.name).collect();
        Error::usage(format!("there is no example `{name}`"))
            .hint(format!("choose one of: {}", names.join(", ")))
    })?;
    let now = settings::now_without_repository(global.now)?;
    let dir = empty_directory(args.dir.as_deref(), &example.name)?;
    let stage = Stage::set(&example, &dir, now)?;
    ui.done(&format!("{}: {}", example.name, example.story.summary));
    let mut steps = Vec::new();
    for step in &example.story.steps {
        if !step.words.is_empty() {
            ui.done(&format!("\n{}\n", step.words.join("\n")));
        }
        ui.done(&format!("  $ {}", step.command));
        let Played { exit, output } = stage.play(step)?;
        if exit != Some(step.exit) {
            ui.quote(&output);
            let ended = exit.map_or("was ended by a signal".to_owned(), |status| {
                format!("exited with status {status}")
            });
            let error = Error::fault(format!(
                "`{}` {ended}, and the story expects {}",
                step.command, step.exit
            ));
            return Err(error.hint(format!(
                "the examples need git, sh and awk; this one is left as it stands in {}",
                dir.display()
            )));
        }
        output
            .lines()
            .for_each(|line| ui.done(format!("  {line}").trim_end()));
        steps.push(json!({ "text": step.words.join(" "), "command": step.command, "exit": exit, "output": output }));
    }
    let dir = dir.to_string_lossy();
    ui.data(&json!({ "example": example.name, "directory": dir, "steps": steps, "try": example.story.to_try }));
    ui.done(&format!(
        "\nThe repository is yours to explore. Try:\n\n  cd {}",
        text::shell_word(&dir)
    ));
    for command in &example.story.to_try {
        ui.done(&format!("  {command}"));
    }
    Ok(Exit::Ok)
}

fn list(ui: &Ui) -> Result {
    if ui.json {
        let all: Vec<_> = Example::all()
            .map(|example| json!({ "name": example.name, "summary": example.story.summary }))
            .collect();
        ui.value(&json!({ "examples": all }));
    }
    Example::all()
        .for_each(|example| ui.done(&format!("{:<14} {}", example.name, example.story.summary)));
    ui.done("\nPlay one with `git prose examples NAME`.");
    Ok(Exit::Ok)
}

fn empty_directory(given: Option<&Path>, name: &str) -> Result<PathBuf> {
    let dir = match given {
        Some(dir)
            if dir.exists()
                && !dir
                    .read_dir()
                    .is_ok_and(|mut entries| entries.next().is_none()) =>
        {
            let error = Error::usage(format!("{} is not an empty directory", dir.display()));
            return Err(error.hint("name a new one, or none to get a temporary one"));
        }
        Some(dir) => std::fs::create_dir_all(dir)
            .map(|()| dir.to_owned())
            .map_err(git::Error::io(dir))?,
        None => tempfile::TempDir::with_prefix(format!("git-prose-{name}-"))
            .map_err(git::Error::io(std::env::temp_dir()))?
            .keep(),
    };
    Ok(dir.canonicalize().map_err(git::Error::io(&dir))?)
}
