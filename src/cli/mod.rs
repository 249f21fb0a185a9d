//! The command line: a file for each command. All printing happens here, and every exit code is picked here.

mod add;
mod adopt;
mod answer;
mod capabilities;
mod compile;
mod completions;
mod cost;
mod cron;
mod diff;
mod error;
mod examples;
mod graph;
mod help;
mod hook;
mod hooks;
mod init;
mod inspect;
mod install;
mod lines;
mod lint;
mod log;
mod man;
mod open;
mod plan;
mod preflight;
mod progress;
mod promote;
mod prune;
mod quote;
mod react;
mod reconcile;
mod report;
mod resolve;
mod review;
mod run;
mod serve;
mod show;
mod skill;
mod status;
mod test;
mod trigger;
mod ui;
mod upgrade;
mod verify;
mod why;
mod write;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};

use self::error::{Exit, Result};
use self::ui::Ui;
use crate::pure::id::Instant;

/// Keep the standing jobs of an OpenProse root true, with all of their state in git
#[derive(Parser)]
#[command(name = "git-prose", bin_name = "git prose", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

const AFTER_HELP: &str = "\
Example:
  git prose add translate --to fr  add a job to this repository
  git prose reconcile              render what moved, and commit it

Exit status: 0 all is well; 1 a node is failed or held, or a check found something;
2 wrong usage or settings; 3 work was deferred.";

#[derive(Args, Clone)]
#[command(next_help_heading = "Options of every command")]
struct Global {
    /// The OpenProse root, if it is not the nearest one
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Use the root at ~/.agents/prose
    #[arg(long, global = true, conflicts_with = "root")]
    global: bool,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Print nothing unless something needs attention
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Take this RFC 3339 instant as the time (or set OPENPROSE_NOW)
    #[arg(long, global = true, value_name = "INSTANT")]
    now: Option<Instant>,
}

#[derive(Subcommand)]
enum Command {
    Add(add::Args),
    Quote(quote::Args),
    Init(init::Args),
    Write(write::Args),
    React(react::Args),
    Skill(skill::Args),
    Examples(examples::Args),
    Lint(lint::Args),
    Compile(compile::Args),
    Promote(promote::Args),
    Install(install::Args),
    Reconcile(reconcile::Args),
    Trigger(trigger::Args),
    Review(review::Args),
    Accept(review::Accept),
    Reject(review::Reject),
    Answer(answer::Args),
    Run(run::Args),
    Inspect(inspect::Args),
    Preflight(preflight::Args),
    Test(test::Args),
    Status(status::Args),
    Show(show::Args),
    Log(log::Args),
    Why(why::Args),
    Diff(diff::Args),
    Cost(cost::Args),
    Plan(plan::Args),
    Graph(graph::Args),
    Report(report::Args),
    Verify(verify::Args),
    Resolve(resolve::Args),
    Adopt(adopt::Args),
    Prune(prune::Args),
    Upgrade(upgrade::Args),
    Hooks(hooks::Args),
    Hook(hook::Args),
    Cron(cron::Args),
    Serve(serve::Args),
    Completions(completions::Args),
    Man(man::Args),
}

/// Runs the command line that this process was given.
pub fn run() -> ExitCode {
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| {
        // The grouped list is made only now that there is something to say.
        help::grouped()
            .try_get_matches()
            .err()
            .unwrap_or(error)
            .exit()
    });
    // Unhandled, a write past `ulimit -f` would end the process without a word.
    let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default());
    let ui = Ui::new(&global);
    let result = match command {
        Command::Add(args) => add::run(&args, &global, &ui),
        Command::Quote(args) => quote::run(&args, &global, &ui),
        Command::Init(args) => init::run(&args, &global, &ui),
        Command::Examples(args) => examples::run(&args, &global, &ui),
        Command::Compile(args) => compile::run(&args, &global, &ui),
        Command::Promote(args) => promote::run(&args, &global, &ui),
        Command::Reconcile(args) => reconcile::run(&args, &global, &ui),
        Command::Trigger(args) => trigger::run(&args, &global, &ui),
        Command::Review(args) => review::run(&args, &global, &ui),
        Command::Accept(args) => review::accept(&args, &global, &ui),
        Command::Reject(args) => review::reject(&args, &global, &ui),
        Command::Answer(args) => answer::run(&args, &global, &ui),
        Command::Skill(args) => skill::run(&args, &global, &ui),
        Command::Run(args) => run::run(&args, &global, &ui),
        Command::Status(args) => status::run(&args, &global, &ui),
        Command::Show(args) => show::run(&args, &global, &ui),
        Command::Log(args) => log::run(&args, &global, &ui),
        Command::Resolve(args) => resolve::run(&args, &global, &ui),
        Command::Adopt(args) => adopt::run(&args, &global, &ui),
        Command::Verify(args) => verify::run(&args, &global, &ui),
        Command::Hooks(args) => hooks::run(&args, &global, &ui),
        Command::Hook(args) => hook::run(&args, &global, &ui),
        Command::Cron(args) => cron::run(&args, &global, &ui),
        Command::Completions(args) => completions::run(&args, &ui),
        Command::Preflight(args) => preflight::run(&args, &global, &ui),
        Command::Test(args) => test::run(&args, &global, &ui),
        Command::Why(args) => why::run(&args, &global, &ui),
        Command::Diff(args) => diff::run(&args, &global, &ui),
        Command::Cost(args) => cost::run(&args, &global, &ui),
        Command::Plan(args) => plan::run(&args, &global, &ui),
        Command::Graph(args) => graph::run(&args, &global, &ui),
        Command::Report(args) => report::run(&args, &global, &ui),
        Command::Prune(args) => prune::run(&args, &global, &ui),
        Command::Inspect(args) => inspect::run(&args, &global, &ui),
        Command::Lint(args) => lint::run(&args, &global, &ui),
        Command::Write(args) => write::run(&args, &global, &ui),
        Command::React(args) => react::run(&args, &global, &ui),
        Command::Install(args) => install::run(&args, &global, &ui),
        Command::Upgrade(args) => upgrade::run(&args, &global, &ui),
        Command::Serve(args) => serve::run(&args, &global, &ui),
        Command::Man(args) => man::run(&args, &ui),
    };
    let result: Result = result.and_then(|exit| ui.finish().map(|()| exit));
    ExitCode::from(result.unwrap_or_else(|error| ui.error(&error)) as u8)
}

/// Writes a result to a file that the user named.
fn write_file(path: &std::path::Path, text: &str) -> Result<()> {
    let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    Ok(made
        .and_then(|()| std::fs::write(path, text))
        .map_err(crate::host::git::Error::io(path))?)
}

impl Exit {
    /// A fault outranks a deferral.
    fn of(report: &crate::pass::Report) -> Self {
        match report {
            _ if report.interrupted => Self::Interrupted,
            _ if report.has_faults() => Self::Fault,
            _ if report.has_deferred() => Self::Deferred,
            _ => Self::Ok,
        }
    }
}
