//! `inspect`.

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::local::{Run, ScratchFiles};
use crate::pure::id::NodeName;
use crate::pure::text;
use crate::pure::truth::json;

/// Show what a `run` or an agent's render was given, what it did, and how it ended
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose inspect                the latest
  git prose inspect digest         with the agent's transcript
  git prose inspect 20260302-090000-000001")]
pub struct Args {
    /// A node or a function, or an id under runs/, or the start of one
    run: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open_or(|_, start| Ok(start.to_owned()))?;
    let files = ScratchFiles::new(&context.repo, &context.root);
    let runs = files.envelopes();
    let given = args.run.as_deref().unwrap_or_default();
    let Some((id, run)) = find(&runs, given) else {
        let newest: Vec<_> = runs
            .iter()
            .rev()
            .map(|(id, run)| format!("{id} ({})", run.subject))
            .collect();
        return Err(if runs.is_empty() {
            Error::usage("nothing has been run in this clone").hint(
                "`git prose run` and an agent's render each leave a run, and `git prose log` shows what passes did",
            )
        } else {
            Error::usage(format!("there is no run `{given}`"))
                .hint(format!("the newest are {}", text::list(&newest, 5)))
        });
    };
    let transcript = files.transcript(id);
    if ui.json {
        let mut value = json::to_value(run);
        value["id"] = id.as_str().into();
        value["transcript"] = transcript.into();
        ui.value(&value);
        return Ok(Exit::Ok);
    }
    ui.line(&format!(
        "{}\nrun {id}, in {}",
        run.log(),
        files.run_dir(id).display()
    ));
    if !run.arguments.is_empty() {
        ui.line("\nArguments");
        ui.value(&run.arguments);
    }
    if let Some(transcript) = transcript {
        ui.line("\nTranscript");
        transcript.trim_end().lines().for_each(|line| ui.line(line));
    }
    if run.reason.is_none() && run.kind != Run::RENDER {
        ui.line("\nResult");
        ui.value(&run.result);
    }
    Ok(Exit::Ok)
}

/// The latest run of a node, of a family's instances, or with such an id. With no name, a `run` comes before a pass's.
fn find<'a>(runs: &'a [(String, Run)], given: &str) -> Option<&'a (String, Run)> {
    let id_start = given
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let by_name = runs.iter().rfind(|(_, run)| match given {
        "" => run.kind != Run::RENDER,
        _ => run.subject == given || NodeName::split(&run.subject).0 == given,
    });
    by_name.or_else(|| runs.iter().rfind(|(id, _)| id.starts_with(id_start)))
}
