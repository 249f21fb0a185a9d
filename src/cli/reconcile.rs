//! `reconcile`, and the flags that `trigger` shares with it.

use std::num::NonZeroUsize;

use super::Global;
use super::error::{Error, Exit, Result};
use super::progress::Progress;
use super::ui::Ui;
use crate::host::git::{self, Oid};
use crate::local::{self, Branch, Context};
use crate::ops::review::gave_way;
use crate::ops::sync::{self, Claiming, Remote};
use crate::pass::{self, Destination, Estimate, Observer, Outcome, Pass, Report, Request};
use crate::pure::ledger::Tokens;
use crate::pure::{price, text};
use crate::store::{self, Snapshot};

/// Render the nodes whose inputs moved, and commit their truths and receipts
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose reconcile              one pass over every node
  git prose reconcile digest       only `digest` and what it reads from
  git prose reconcile --dry-run    what would render, and about what it would cost")]
pub struct Args {
    /// Only these nodes and their producers
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Say what would render, and do nothing
    #[arg(short = 'n', long, conflicts_with = "sync")]
    dry_run: bool,
    #[command(flatten)]
    pass: PassArgs,
}

#[derive(clap::Args, Clone, Default)]
pub struct PassArgs {
    /// Try failed nodes now, without waiting out their back-off, and failed actions again
    #[arg(long)]
    pub retry: bool,
    /// How many renders may run at once
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Spend at most this many fresh tokens, and defer the rest
    #[arg(long, value_name = "N", value_parser = |text: &str| text::parse_count(text).ok_or(text::COUNT))]
    max_tokens: Option<u64>,
    /// Spend at most this many dollars, and defer the rest
    #[arg(long, value_name = "USD", value_parser = |text: &str| price::parse_dollars(text).ok_or(price::DOLLARS))]
    max_cost: Option<f64>,
    /// If a pass is running, wait for it, instead of handing the work over to it
    #[arg(long)]
    wait: bool,
    /// The branch that may carry state, whatever `prose.branch` says
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Fetch the branch's upstream first, and push the state afterwards
    #[arg(long)]
    sync: bool,
    /// Commit to this side branch, and leave the current one alone, whatever `prose.to` says
    #[arg(long, value_name = "BRANCH")]
    to: Option<String>,
    /// With --sync: keep a pull request open for the side branch
    #[arg(long, requires = "sync")]
    propose: bool,
    /// With --sync: claim every render, and stop if the server refuses claims
    #[arg(long, requires = "sync")]
    claim: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let mut context = args.pass.open(global)?;
    context.settings.prints_news = ui.quiet && !ui.json;
    let nodes = (!args.nodes.is_empty())
        .then(|| args.nodes.iter().map(|name| name.as_str().into()).collect());
    let request = args.pass.limit(&Request {
        nodes,
        ..Request::default()
    });
    if args.dry_run {
        dry_run(&context, &request, ui)
    } else {
        args.pass.run(&context, &request, None, ui)
    }
}

impl PassArgs {
    pub fn serving(sync: bool, target: &Branch) -> Self {
        let name = target
            .side
            .as_ref()
            .map_or(target.name.strip_prefix("refs/heads/"), |side| {
                Some(&side.source)
            });
        Self {
            sync,
            branch: name.map(str::to_owned),
            ..Self::default()
        }
        .waiting()
    }

    pub fn beside(to: Option<String>, sync: bool) -> Self {
        Self {
            to,
            sync,
            ..Self::default()
        }
        .waiting()
    }

    pub fn waiting(self) -> Self {
        Self { wait: true, ..self }
    }

    /// For passes that leave it to another thread to commit the events that wait.
    pub fn open_beside_intake(&self, global: &Global) -> Result<Context> {
        let mut context = self.open(global)?;
        context.settings.leaves_queue = true;
        Ok(context)
    }

    fn limit(&self, request: &Request) -> Request {
        let Self {
            max_tokens,
            max_cost,
            retry,
            ..
        } = *self;
        Request {
            max_tokens,
            max_cost,
            retry: retry || request.retry,
            ..request.clone()
        }
    }

    pub fn pass(
        &self,
        context: &Context,
        request: &Request,
        progress: &mut Progress,
    ) -> Result<Report> {
        let request = &self.limit(request);
        let remote = self.remote(context)?;
        // Waiting for the pass that started this very render would never end.
        if crate::host::settings::is_within_a_render_of(&context.repo) {
            return Ok(Report {
                handed_over: true,
                ..Report::default()
            });
        }
        let (report, destination): (_, &dyn Destination) = match &remote {
            Some(remote) => match remote.reconcile(progress, request, self.wait) {
                Err(sync::Error::NewSettings(upstream)) => {
                    let mut anew = self.over(super::open::with_settings_of(context, upstream)?)?;
                    anew.settings.prints_news = context.settings.prints_news;
                    return self.pass(&anew, request, progress);
                }
                report => (report?, remote),
            },
            None => (
                Pass::new(context, context, progress).reconcile(request, self.wait)?,
                context,
            ),
        };
        for warning in destination.branch().iter().flat_map(gave_way) {
            progress.warn(&warning);
        }
        Ok(report)
    }

    pub fn open(&self, global: &Global) -> Result<Context> {
        self.over(global.open()?)
    }

    /// Lays these flags over the settings.
    fn over(&self, mut context: Context) -> Result<Context> {
        if let Some(jobs) = self.jobs {
            context.settings.jobs = jobs.get();
            context.settings.jobs_with_waiting = jobs.get();
        }
        context.settings.branch = self.branch.clone().or(context.settings.branch);
        context.settings.proposes = self.propose;
        if let Some(to) = &self.to {
            if !git::is_branch_name(to) {
                return Err(Error::usage(format!("`{to}` is no name for a branch")));
            }
            context.settings.to = Some(to.clone());
        } else if self.propose && context.settings.to.is_none() {
            return Err(Error::usage("`--propose` needs a side branch")
                .hint("add `--to BRANCH`, or set `prose.to`"));
        }
        if !self.sync && context.settings.to.is_some() {
            match Branch::current(&context) {
                Ok(Branch {
                    side: Some(side), ..
                }) => side.look_for(&context, true)?,
                // The pass says why it must wait.
                Ok(_) | Err(store::Error::Blocked(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(context)
    }

    pub fn remote<'a>(&self, context: &'a Context) -> Result<Option<Remote<'a>>> {
        let claiming = if self.claim {
            Claiming::Required
        } else {
            Claiming::WhereAllowed
        };
        Ok(self
            .sync
            .then(|| Remote::new(context, claiming))
            .transpose()?)
    }

    /// `earlier` is a commit that the command made before the pass.
    pub fn run(
        &self,
        context: &Context,
        request: &Request,
        earlier: Option<Oid>,
        ui: &Ui,
    ) -> Result {
        let mut progress = Progress::new(ui, &context.root);
        if !ui.quiet {
            let look = local::look_later(&head(context)?, true);
            progress.note_first(move || note_of_edited(&look().ok()?));
        }
        // A fetch may change the contracts on disk.
        if self.sync {
            progress.settle_note();
        }
        let mut report = self.pass(context, request, &mut progress)?;
        report.commit = report.commit.or(earlier);
        Ok(progress.conclude(&report))
    }
}

/// For a command that held the pass lock: does the work that passes handed over to it meanwhile.
pub fn serve_marks(context: &Context, ui: &Ui) -> Result {
    if !local::PassLock::has_marks(context) {
        return Ok(Exit::Ok);
    }
    PassArgs::default().run(
        context,
        &Request {
            nodes: Some(Vec::new()),
            ..Request::default()
        },
        None,
        &ui.muted(),
    )
}

pub fn note_edited_contracts(context: &Context, ui: &Ui) -> Result<()> {
    if !ui.quiet {
        note_of_edited(&local::edited_contracts(&head(context)?, false)?)
            .inspect(|note| ui.note(note));
    }
    Ok(())
}

fn note_of_edited(edited: &[String]) -> Option<String> {
    let listed = (!edited.is_empty()).then(|| text::list(edited, 5))?;
    Some(format!(
        "a pass reads contracts from HEAD, and these have uncommitted edits: {listed}"
    ))
}

/// The commit that the work tree is compared with.
fn head(context: &Context) -> Result<Snapshot<'_>> {
    Ok(match context.settings.to {
        Some(_) => context.snapshot_at(context.repo.resolve("HEAD")?)?,
        None => context.snapshot()?,
    })
}

fn dry_run(context: &Context, request: &Request, ui: &Ui) -> Result {
    note_edited_contracts(context, ui)?;
    let mut report = pass::survey(context, request)?.report;
    report
        .rows
        .retain(|row| !matches!(row.outcome, Outcome::Current | Outcome::Waiting));
    report.rows.append(&mut report.moves);
    let estimate = Estimate::of(&report.rows);
    for problem in &report.problems {
        ui.alert(problem);
    }
    if ui.json {
        ui.value(&serde_json::json!({ "commit": null, "nodes": report.rows, "tokens": Tokens::default(), "usd": 0.0, "estimate": estimate }));
    } else if report.rows.is_empty() {
        ui.done("nothing would render");
    } else {
        for row in &report.rows {
            ui.row(row.outcome.as_str(), row.node.as_str(), &row.describe());
        }
        estimate.describe().iter().for_each(|line| ui.line(line));
    }
    Ok(Exit::fault_if(report.has_faults()))
}
