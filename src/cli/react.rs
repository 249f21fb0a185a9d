//! `react`.

use super::error::{Exit, Result};
use super::reconcile::PassArgs;
use super::ui::Ui;
use super::{Global, compile, hooks, write};
use crate::local::Branch;
use crate::pass::Request;
use crate::pure::text;

/// Go from a standing goal to contracts and their graph, and with --start to a running job
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose react \"keep a list of the TODOs in src/, oldest first\"
  git prose react --start \"keep docs/fr/ a translation of docs/en/\"")]
pub struct Args {
    /// What is to be kept true, in your own words
    #[arg(required = true)]
    goal: Vec<String>,
    /// Commit the new files, run the first pass and install the hooks. This runs commands that the agent wrote
    #[arg(long)]
    start: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let request = format!(
        "Keep this true as a standing job, with at least one responsibility: {}",
        args.goal.join(" ")
    );
    let (context, drafted) = write::draft(
        if args.goal.concat().trim().is_empty() {
            ""
        } else {
            &request
        },
        global,
        ui,
    )?;
    ui.done(&format!(
        "\n{}",
        drafted
            .nodes
            .iter()
            .map(compile::describe)
            .collect::<String>()
    ));
    let paths = drafted.files.keys().collect::<Vec<_>>();
    let mut exit = Exit::Ok;
    if args.start {
        Branch::current(&context)?.check()?;
        let git = |args: &[&str]| {
            context
                .repo
                .git
                .command(["--literal-pathspecs"])
                .args(args)
                .args(["--"])
                .args(&paths)
                .may_prompt()
                .run()
        };
        let names: Vec<_> = drafted
            .nodes
            .iter()
            .map(|node| text::one_line(node.name.as_str()))
            .collect();
        git(&["add", "-f"])?;
        // `--only` leaves whatever else is staged as it was.
        git(&[
            "commit",
            "-q",
            "--only",
            "-m",
            &format!(
                "Add {}",
                if names.is_empty() {
                    "contracts".to_owned()
                } else {
                    text::list(&names, 4)
                }
            ),
        ])?;
        let muted = ui.muted();
        let ui = if ui.json { &muted } else { ui };
        exit = PassArgs::default()
            .waiting()
            .run(&context, &Request::default(), None, ui)?;
        hooks::install(&context, false, ui)?;
    } else {
        ui.done("Read them. To start, commit them, and run `git prose reconcile` and `git prose hooks install`.");
    }
    if ui.json {
        let mut result = write::describe(&drafted);
        result["started"] = args.start.into();
        ui.value(&result);
    }
    Ok(exit)
}
