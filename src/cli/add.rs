//! `add`.

use std::path::Path;

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::host::settings::Agent;
use crate::host::shared_config;
use crate::local::Context;
use crate::ops::add::{self, Job, Values};
use crate::ops::cron::Runs;
use crate::ops::explain::Quote;
use crate::ops::merge;
use crate::pure::site::Setup;
use crate::pure::text::{self, shell_word};
use crate::store::Root;

/// Add a ready-made job: a translation, docs that follow the code, a wiki, a changelog or a watched page
///
/// With no job, lists them. It finds paths from the repository, and makes a root if there is none. Nothing is
/// overwritten, staged or committed.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose add translate --to fr,de
  git prose add watch https://example.com/pricing --select main --digest weekly")]
pub struct Args {
    job: Option<String>,
    /// For watch: the page, feed or JSON
    url: Option<String>,
    /// For translate: the languages, with commas between
    #[arg(long, value_name = "CODES")]
    to: Option<String>,
    /// For translate: the directory of the manual, a catalogue, or a directory of catalogues
    #[arg(long, value_name = "PATH")]
    from: Option<String>,
    /// For docs, wiki and changelog: the source files
    #[arg(long, value_name = "GLOB")]
    code: Option<String>,
    /// For docs: the pages
    #[arg(long, value_name = "GLOB")]
    pages: Option<String>,
    /// For changelog: the file, even if a tool seems to write it
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// For watch: the part that counts, as a CSS selector or a JSONPath
    #[arg(long, value_name = "CSS")]
    select: Option<String>,
    /// For watch: the parts that do not count, as a CSS selector or a JSONPath
    #[arg(long, value_name = "CSS")]
    ignore: Option<String>,
    /// For watch: the text that does not count, as a regular expression
    #[arg(long, value_name = "PATTERN")]
    ignore_text: Option<String>,
    /// For watch: where each link leads counts too
    #[arg(long)]
    links: bool,
    /// For watch: how often to look [default: 6h]
    #[arg(long, value_name = "TIME")]
    every: Option<String>,
    /// For watch: have the agent sum up the changes daily, weekly or monthly
    #[arg(long, value_name = "WHEN")]
    digest: Option<String>,
    /// For watch: the name of its node
    #[arg(long)]
    name: Option<String>,
    /// For ci: github or gitlab
    #[arg(long)]
    forge: Option<String>,
}

impl Args {
    fn values(&self) -> Values {
        let all = [
            ("url", &self.url),
            ("to", &self.to),
            ("from", &self.from),
            ("code", &self.code),
            ("pages", &self.pages),
            ("select", &self.select),
            ("ignore", &self.ignore),
            ("ignore-text", &self.ignore_text),
            ("links", &self.links.then(|| "true".to_owned())),
            ("file", &self.file),
            ("every", &self.every),
            ("digest", &self.digest),
            ("name", &self.name),
            ("forge", &self.forge),
        ];
        all.into_iter()
            .filter_map(|(name, value)| Some((name, value.clone()?)))
            .collect()
    }
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let Some(name) = &args.job else {
        return list(ui);
    };
    let names: Vec<_> = Job::all().map(|job| job.name).collect();
    let unknown = || {
        Error::usage(format!("there is no job `{name}`"))
            .hint(format!("there are: {}", names.join(", ")))
    };
    let job = Job::all()
        .find(|job| job.name.eq_ignore_ascii_case(name))
        .ok_or_else(unknown)?;
    let context = global.open_or(|_, _| Ok(Root::ATTACHED.to_owned()))?;
    let top = context
        .repo
        .work_dir
        .clone()
        .ok_or_else(|| Error::usage("`add` needs a work tree; use a checkout"))?;
    let added = job
        .fit(&context, &top, &args.values())
        .map_err(|error| match error {
            add::Error::Git(error) => error.into(),
            usage => Error::usage(usage),
        })?;
    added
        .files
        .iter()
        .try_for_each(|file| file.create_in(&top))?;

    let files: Vec<_> = added
        .files
        .iter()
        .map(|file| file.path.to_string_lossy())
        .collect();
    let nodes = files
        .iter()
        .filter_map(|file| file.rsplit('/').next()?.strip_suffix(".prose.md"));
    let nodes: Vec<_> = nodes.map(str::to_owned).collect();
    let has_history = !nodes.is_empty() && context.repo.resolve("HEAD")?.is_some();
    let start = super::quote::start(&context, None)?;
    // A contract that is refused must not stand in the way of the next try.
    let take_back = |_: &_| {
        added
            .files
            .iter()
            .for_each(|file| drop(std::fs::remove_file(top.join(&file.path))))
    };
    let quote = has_history
        .then(|| Quote::of(&context, &nodes, start))
        .transpose()
        .inspect_err(take_back)?;
    merge::install_driver(&context.repo, &context.root)?;
    let here = std::env::current_dir().is_ok_and(|dir| dir == top);
    // An earlier `add` may have written files that this job needs too, and that are not committed yet.
    let store = context.snapshot()?;
    let mut to_commit = files.clone();
    for file in added.shared.iter().map(|path| path.to_string_lossy()) {
        if store.objects().entry(store.tree, &file)?.is_none() {
            to_commit.push(file);
        }
    }
    let paths: Vec<_> = to_commit
        .iter()
        .map(|file| shell_word(&format!("{}{file}", if here { "" } else { ":/" })).to_string())
        .collect();
    let mut next = vec![format!(
        "git add -f {} && git commit -m 'Add the {} job'",
        paths.join(" "),
        job.name
    )];
    next.extend(
        added
            .to_adopt
            .iter()
            .map(|node| format!("git prose adopt {node}")),
    );
    let settings = &context.settings;
    let lacks_model = settings.model.is_none() && settings.var("OPENAI_BASE_URL").is_some();
    let step = match settings.agent {
        None => Some("git config prose.agent anthropic   # or openai, claude or codex"),
        Some(Agent::OpenAi) if lacks_model => {
            Some("git config prose.model MODEL   # most servers need one")
        }
        _ => None,
    };
    let needs_agent = quote
        .iter()
        .flat_map(|it| &it.nodes)
        .any(|it| it.needs_agent);
    next.extend(step.filter(|_| needs_agent).map(str::to_owned));
    next.push(
        if nodes.is_empty() {
            "git push"
        } else {
            "git prose reconcile"
        }
        .to_owned(),
    );
    let is_reviewed = context.settings.to.is_some()
        || to_commit.iter().any(|it| it.ends_with(shared_config::NAME));
    if is_reviewed && !nodes.is_empty() {
        next.push("git prose review   # and then `git prose accept`".to_owned());
    }
    ui.data(&json!({ "job": job.name, "created": files, "chosen": added.chosen, "notes": added.notes, "site": added.site, "quote": quote, "next": next }));
    ui.done(&format!("Wrote {}", text::list(&files, 20)));
    for (name, value) in &added.chosen {
        ui.done(&format!("  chose --{name} {}", shell_word(value)));
    }
    for note in &added.notes {
        ui.done(&format!("  {note}"));
    }
    if nodes.is_empty() {
        let workflow = files.iter().find(|file| !file.ends_with("-plan.yml"));
        let first = workflow.map_or("it", |file| file.as_ref());
        ui.done(&format!(
            "The first lines of {first} say what to set on the forge."
        ));
        if first.contains("gitlab") {
            ui.done("A pipeline that you have must `include` it.");
        }
    } else if !added.to_adopt.is_empty() {
        ui.done(
            "Some of its pages are there already. `adopt` takes them over, so the first pass costs less than this:",
        );
    }
    quote
        .iter()
        .flat_map(super::quote::lines)
        .for_each(|line| ui.done(&line));
    added.site.iter().for_each(|setup| describe(setup, ui));
    check_workflow(&context, &top, ui)?;
    ui.done(&format!("\nNext:\n  {}", next.join("\n  ")));
    Ok(Exit::Ok)
}

/// A workflow that `add ci` wrote earlier does not know of a new job's clock.
fn check_workflow(context: &Context, top: &Path, ui: &Ui) -> Result<()> {
    const PATH: &str = ".github/workflows/prose.yml";
    let Ok(workflow) = std::fs::read_to_string(top.join(PATH)) else {
        return Ok(());
    };
    let runs = Runs::needed(context)?;
    if runs.has_clock() && !runs.lines().iter().all(|line| workflow.contains(line)) {
        ui.warn(&format!(
            "the schedule in {PATH} is not the one that the jobs' clocks need; `git prose cron --ci` prints that"
        ));
    }
    runs.warning().iter().for_each(|warning| ui.warn(warning));
    Ok(())
}

/// Says what to put in a site's settings, which `add` leaves alone.
fn describe(setup: &Setup, ui: &Ui) {
    for change in &setup.changes {
        let file = &change.file;
        let place = match &change.after {
            _ if change.is_new => format!("create {file} with"),
            Some(text) => format!("add to {file}, after `{}`", text::squeezed(text)),
            None => format!("add at the end of {file}"),
        };
        ui.done(&format!(
            "\nFor {}, {place}:\n{}",
            setup.generator,
            change.lines.join("\n")
        ));
    }
    if !setup.build.is_empty() {
        let lines = setup.build.join("\n  ");
        ui.done(&format!(
            "\nTo build the translation, run this after the site's own build:\n  {lines}"
        ));
    }
}

fn list(ui: &Ui) -> Result {
    if ui.json {
        let jobs: Vec<_> = Job::all()
            .map(|job| json!({ "name": job.name, "about": job.about }))
            .collect();
        ui.value(&json!({ "jobs": jobs }));
    } else {
        Job::all().for_each(|job| ui.line(&format!("{:<10} {}", job.name, job.about)));
    }
    Ok(Exit::Ok)
}
