//! `write`, and the part of `react` that is the same.

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::ui::Ui;
use crate::host::git::{self, Git};
use crate::local::{self, Context, Run, ScratchFiles};
use crate::ops::author::write::{self, Drafted, Stopped};
use crate::pure::ledger::Reason;
use crate::pure::text;
use crate::store::Root;

/// Have the agent draft contracts into the work tree, and mend them until they lint and compile
///
/// It adds files and changes none. Nothing is committed or run: read what it wrote first.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose write \"a function that rates a bug report's urgency from 1 to 5\"")]
pub struct Args {
    /// What the contracts should do, in your own words
    #[arg(required = true)]
    request: Vec<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let (_, drafted) = draft(&args.request.join(" "), global, ui)?;
    ui.data(&describe(&drafted));
    Ok(Exit::Ok)
}

pub fn describe(drafted: &Drafted) -> serde_json::Value {
    let nodes: Vec<_> = drafted.nodes.iter().map(|node| &node.name).collect();
    json!({ "created": drafted.files.keys().collect::<Vec<_>>(), "added": nodes, "summary": drafted.summary, "tokens": drafted.cost.tokens })
}

/// Where there is no root yet, it goes where `init` would put it.
pub fn draft(request: &str, global: &Global, ui: &Ui) -> Result<(Context, Drafted)> {
    if request.trim().is_empty() {
        return Err(Error::usage("the request is empty"));
    }
    let context = global.open_or(|repo, start| {
        let has_content = repo.work_dir.as_ref().is_some_and(|top| {
            Git::at(&top.join(start))
                .listed_files()
                .is_ok_and(|listed| !listed.is_empty())
        });
        Ok(if has_content && !start.ends_with(Root::ATTACHED) {
            git::join(start, Root::ATTACHED)
        } else {
            start.to_owned()
        })
    })?;
    let top =
        context.repo.work_dir.clone().ok_or_else(|| {
            Error::usage("contracts are drafted into a work tree; use a checkout")
        })?;
    if context.settings.agent.is_none() {
        return Err(Error::deferred("drafting needs an agent, and none is set")
            .hint("set `prose.agent` or `prose.agentCommand` with `git config`"));
    }
    crate::render::watch_for_interrupts();
    let drafted = write::draft(&context, &top, request)?.map_err(|stopped| match stopped {
        Stopped::Deferred(why) => Error::deferred(why),
        Stopped::Failed(reason, stderr) => {
            ui.quote(&text::tail(&stderr, 2000));
            Error::fault(format!("the agent failed: {}", reason.message))
        }
    })?;
    super::run::tell_cost(&drafted.cost, &context, ui);
    if let Some(first) = drafted.problems.first() {
        let files = ScratchFiles::new(&context.repo, &context.root);
        let reason = Reason::new("draft_invalid", first, "write");
        let sources = drafted
            .files
            .iter()
            .map(|(path, bytes)| (format!("sources/{path}"), bytes.clone()))
            .collect();
        let id = files.write_envelope(
            &Run::new(
                request,
                "draft",
                context.settings.now(),
                Err(reason),
                drafted.cost.tokens,
            ),
            sources,
        )?;
        return Err(Error::fault(format!(
            "the agent could not mend its draft, so nothing was added:\n{}",
            drafted.problems.join("\n")
        ))
        .hint(format!(
            "its last try is in {}",
            files.run_dir(&id).join("sources").display()
        )));
    }
    for (path, bytes) in &drafted.files {
        local::create_file(&top.join(path), bytes)?;
        ui.done(&format!("wrote {path}"));
    }
    for found in &drafted.warnings {
        ui.diagnostic(found, &context.root);
    }
    if let Some(summary) = &drafted.summary {
        ui.done(summary);
    }
    Ok((context, drafted))
}
