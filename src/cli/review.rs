//! `review`, `accept` and `reject`.

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::reconcile::{PassArgs, serve_marks};
use super::ui::Ui;
use crate::local::{Branch, Context, Delivery, Inbox, PassLock};
use crate::ops::review::{self, Rejection, Review};
use crate::ops::sync::Remote;
use crate::pass::{self, Outcome, Request};
use crate::pure::edit::FileDiff;
use crate::pure::id::NodeName;
use crate::pure::ledger::Tokens;
use crate::pure::price::Bill;
use crate::pure::text::{self, one_line};

/// Show what waits on the side branch: why each node rendered, what it cost, and what it changed
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git config prose.to prose
  git prose review")]
pub struct Args {
    /// The side branch, whatever `prose.to` says
    #[arg(long, value_name = "BRANCH")]
    to: Option<String>,
    /// Fetch it and its source first, and push it if it changes
    #[arg(long)]
    sync: bool,
}

/// Land all that waits on the side branch on its source, as one commit
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose review && git prose accept")]
pub struct Accept {
    /// The side branch, whatever `prose.to` says
    #[arg(long, value_name = "BRANCH")]
    to: Option<String>,
}

/// Put a node's truth and files back as the source has them, until one of its inputs moves
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose reject translate@docs/en/index.md -m 'too formal' --again")]
pub struct Reject {
    #[arg(value_name = "NODE", required = true)]
    nodes: Vec<String>,
    /// What its next render should know
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Render it again now
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    side: Args,
}

impl Args {
    fn pass(&self) -> PassArgs {
        PassArgs::beside(self.to.clone(), self.sync)
    }
}

fn branch<'a>(context: &'a Context, remote: Option<&Remote<'a>>) -> Result<Branch<'a>> {
    let branch = match remote {
        Some(remote) => remote.catch_up()?,
        None => Branch::current(context)?,
    };
    let hint = "name one with `--to BRANCH`, or `git config prose.to BRANCH`";
    if branch.side.is_some() {
        Ok(branch)
    } else {
        Err(Error::usage("there is no side branch").hint(hint))
    }
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = args.pass().open(global)?;
    let branch = branch(&context, args.pass().remote(&context)?.as_ref())?;
    let review = Review::of(&branch)?;
    if ui.json {
        ui.value(&review);
        return Ok(Exit::Ok);
    }
    review::gave_way(&branch)
        .iter()
        .for_each(|warning| ui.warn(warning));
    if review.is_empty() {
        ui.done("nothing waits for review");
        return Ok(Exit::Ok);
    }
    let count = review.nodes.len();
    let doubts = review.doubt_lines();
    if !doubts.is_empty() {
        ui.labelled(
            "doubted",
            "read these first; `git prose accept` settles them",
        );
        doubts.iter().for_each(|line| ui.line(&format!("  {line}")));
    }
    for it in review.nodes.iter().filter(|it| !it.is_copy) {
        let bill = (it.tokens != Tokens::default()).then(|| {
            format!(
                "; {}",
                Bill {
                    tokens: it.tokens,
                    usd: it.usd
                }
            )
        });
        ui.labelled(
            "rendered",
            &one_line(&format!(
                "{}  {}{}",
                it.node,
                it.cause,
                bill.unwrap_or_default()
            )),
        );
        for path in &it.dropped_edits {
            ui.line(&format!(
                "  it dropped a person's edit to {}",
                one_line(path)
            ));
        }
        for action in &it.actions {
            ui.line(&format!(
                "  once accepted: {}",
                one_line(&action.to_string())
            ));
        }
        if let Some(page) = it.new_page() {
            let file = format!("{}:{}", review.branch, page.full_path);
            let line = format!(
                "{}: {}; `git show {}`",
                page.path,
                page.counts(),
                text::shell_word(&file)
            );
            ui.line(&format!("  {}", one_line(&line)));
        }
        it.lines()
            .iter()
            .for_each(|line| ui.line(&format!("  {line}")));
    }
    for line in review.copy_lines() {
        ui.labelled("copied", &one_line(&line));
    }
    if !review.other_files.is_empty() {
        ui.labelled("also", &format!("changed on `{}`", review.branch));
        review
            .other_files
            .iter()
            .flat_map(FileDiff::lines)
            .for_each(|line| ui.line(&format!("  {line}")));
    }
    let changes = text::count(count, "change");
    let source = &review.source;
    ui.note(&format!(
        "{changes} waiting: `git prose accept` lands all on `{source}`, and `git prose reject NODE` drops all of one. \
         To mend a part, edit it on `{}`",
        review.branch
    ));
    Ok(Exit::Ok)
}

pub fn accept(args: &Accept, global: &Global, ui: &Ui) -> Result {
    let context = PassArgs::beside(args.to.clone(), false).open(global)?;
    let (review, commit) = review::accept(&branch(&context, None)?)?;
    let nodes: Vec<_> = review.nodes.iter().map(|it| &it.node).collect();
    ui.data(&json!({ "commit": commit, "nodes": nodes }));
    ui.done(&match commit {
        Some(id) if review.is_empty() => {
            format!(
                "no page changed; recorded the passes on `{}` in {id:.7}",
                review.source
            )
        }
        Some(id) => {
            let what = if nodes.is_empty() {
                format!("`{}`", review.branch)
            } else {
                text::count(nodes.len(), "change")
            };
            format!("accepted {what} on `{}` in {:.7}", review.source, id)
        }
        None => "nothing waits for review".to_owned(),
    });
    if !review.withdrawn.is_empty() {
        let names: Vec<_> = review
            .withdrawn
            .iter()
            .map(|node| one_line(node.as_str()))
            .collect();
        ui.warn(&format!(
            "left out {}: a source that went into that work is gone",
            text::list(&names, 5)
        ));
    }
    // A node may have read a render that was rejected after it.
    let mut rows = if nodes.is_empty() {
        Vec::new()
    } else {
        pass::survey(&context, &Request::default())?.report.rows
    };
    rows.retain(|row| {
        matches!(row.outcome, Outcome::Due | Outcome::Deferred) && nodes.contains(&&row.node)
    });
    if !rows.is_empty() {
        let names: Vec<_> = rows.iter().map(|row| one_line(row.node.as_str())).collect();
        ui.warn(&format!(
            "the inputs of {} have moved since it rendered; run a pass",
            text::list(&names, 5)
        ));
    }
    if review.nodes.iter().any(|it| !it.actions.is_empty()) {
        ui.note("their actions are carried out by the next pass in a clone that has `prose.act`");
    }
    serve_marks(&context, ui)
}

pub fn reject(args: &Reject, global: &Global, ui: &Ui) -> Result {
    let pass = args.side.pass();
    let context = pass.open(global)?;
    let remote = pass.remote(&context)?;
    let branch = branch(&context, remote.as_ref())?;
    // A name that was copied from a pull request has a space of no width after its `@`.
    let name = |given: &String| NodeName::from(given.replace("@\u{200b}", "@").as_str());
    let names: Vec<_> = args.nodes.iter().map(name).collect();
    let rejection = Rejection {
        names: &names,
        cause: "reject",
        note: args.message.as_deref(),
    };
    let lock = PassLock::wait(&context)?;
    let reject = || review::reject(&branch, &rejection);
    let (nodes, commit) = match &remote {
        Some(remote) => remote.deepening(reject)?,
        None => reject()?,
    };
    drop(lock);
    nodes
        .iter()
        .for_each(|node| ui.done(&format!("rejected  {}", one_line(node.as_str()))));
    if args.again {
        for node in &nodes {
            let kick = Delivery {
                node: node.clone(),
                dir: node.dir(),
                id: None,
                payload: None,
            };
            Inbox::of(&context).receive(&kick, Some(&branch))?;
        }
        return pass.run(&context, &Request::default(), commit, ui);
    }
    remote.iter().try_for_each(Remote::push_all)?;
    ui.data(&json!({ "commit": commit, "nodes": nodes }));
    serve_marks(&context, ui)
}
