//! `cron`.

use std::path::Path;

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::graph;
use crate::local::Context;
use crate::ops::cron::{self, Job, Runs, Timer};
use crate::ops::launch::Launch;
use crate::pure::id::Digest;

/// Debian's cron refuses a longer command.
const MAX_COMMAND_BYTES: usize = 998;

/// Print the crontab line, or the systemd units, that suit this root's clocks
///
/// Installs nothing. Run it again when a clock changes, or the repository moves.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  (crontab -l; git prose cron) | crontab -
  git prose cron --systemd")]
pub struct Args {
    /// Print a systemd service and timer instead
    #[arg(long)]
    systemd: bool,
    /// Print the schedule for a GitHub workflow or a GitLab pipeline instead
    #[arg(long, conflicts_with = "systemd")]
    ci: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    if args.ci {
        let runs = Runs::needed(&context)?;
        ui.data(&json!({ "schedules": runs.lines() }));
        if !ui.json {
            runs.for_github().iter().for_each(|item| ui.line(item));
        }
        runs.warning().iter().for_each(|warning| ui.warn(warning));
        return Ok(Exit::Ok);
    }
    let timer = timer(&context)?;
    let launch = Launch::current()?;
    let repo = &context.repo;
    let root: std::path::PathBuf = repo.top().join(&context.root.dir).components().collect();
    let name = format!("git-prose-{:.8}", Digest::of(plain(&root)?).short());
    let words = [
        plain(&launch.program)?,
        "reconcile",
        "-q",
        "--root",
        plain(&root)?,
    ]
    .map(str::to_owned)
    .into();
    let job = Job {
        words,
        path: plain(Path::new(&launch.path))?.to_owned(),
    };
    let line = format!("{} {}", timer.schedule(), job.command());

    if ui.json {
        ui.value(&json!({
            "minutes": timer.minutes, "why": timer.why, "schedule": timer.schedule(), "command": job.command(),
            "line": line, "unit": name, "service": job.unit(), "timer": timer.unit(&name),
        }));
    } else if args.systemd {
        let dir = "~/.config/systemd/user";
        ui.raw(
            format!(
                "# {dir}/{name}.service\n{}\n# {dir}/{name}.timer\n{}",
                job.unit(),
                timer.unit(&name)
            )
            .as_bytes(),
        );
        ui.note(&format!(
            "save the two files, then run `systemctl --user enable --now {name}.timer`"
        ));
    } else {
        ui.raw(format!("# {}\n{line}\n", timer.why).as_bytes());
        if job.command().len() > MAX_COMMAND_BYTES {
            ui.warn("some crons refuse a line this long; run this again with a shorter PATH");
        }
    }
    let variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let settings: Vec<_> = variables
        .filter(|name| name.starts_with("OPENPROSE_") && name != "OPENPROSE_NOW")
        .collect();
    if !settings.is_empty() {
        ui.note(&format!(
            "a timer will not see {}; use `git config` or the root's .env",
            settings.join(", ")
        ));
    }
    Ok(Exit::Ok)
}

fn timer(context: &Context) -> Result<Timer> {
    let mut store = context.overlay()?;
    store.base.ok_or(crate::store::Error::Unborn)?;
    let graph = graph::current(context, &mut store)?;
    let expiring = cron::expiring(context, &store, graph.nodes(), store.tree)?;
    Ok(Timer::suiting(
        graph.nodes(),
        expiring,
        context.settings.now(),
    ))
}

fn plain(path: &Path) -> Result<&str> {
    path.to_str()
        .filter(|text| !text.contains(char::is_control))
        .ok_or_else(|| {
            Error::usage(format!("{path:?} cannot be written on one line of text"))
                .hint("rename the directory, without control characters and in UTF-8")
        })
}
