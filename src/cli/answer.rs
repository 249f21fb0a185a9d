//! `answer`, and asking a gate's question on a terminal.

use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde_json::json;

use super::Global;
use super::error::{Error, Exit, Result};
use super::reconcile::PassArgs;
use super::ui::Ui;
use crate::ops::answer::answer;
use crate::pure::ledger::Question;
use crate::pure::text;
use crate::render;

/// Answer the question that a node's script has put to a person
///
/// It commits the answer, on the source branch if there is a side branch, and the next pass goes on with
/// that text. Until then, another answer replaces it. `git prose status` shows the open questions.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose answer release yes && git prose reconcile")]
pub struct Args {
    node: String,
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Refuse unless the id of the open question starts so
    #[arg(long, value_name = "ID")]
    question: Option<String>,
    /// The side branch, whatever `prose.to` says
    #[arg(long, value_name = "BRANCH")]
    to: Option<String>,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let said = args.text.trim();
    if said.is_empty() {
        return Err(Error::usage("the answer is empty")
            .hint("write what the script expects, such as `yes`"));
    }
    let context = PassArgs::beside(args.to.clone(), false).open(global)?;
    let done = answer(&context, &args.node, said, args.question.as_deref())?;
    ui.data(&json!({ "node": done.node, "question": done.question, "answer": said, "replaced": done.replaced, "commit": done.commit }));
    for earlier in &done.replaced {
        ui.note(&format!(
            "this replaces the answer \"{}\"",
            text::excerpt(earlier, 100)
        ));
    }
    let asked = text::excerpt(&done.question.text, 100);
    let next = if context
        .repo
        .config(&format!("branch.{}.remote", done.branch))
        .is_some()
    {
        "`git prose reconcile` goes on with it; push it for other clones and for `--sync`"
    } else {
        "`git prose reconcile` goes on with it"
    };
    ui.done(&match done.commit {
        Some(commit) => format!(
            "answered \"{asked}\" on `{}` in {commit:.7}; {next}",
            done.branch
        ),
        None => format!("\"{asked}\" has that answer already; {next}"),
    });
    Ok(Exit::Ok)
}

/// The lines of a question's payload, as a person reads them.
pub fn payload_lines(question: &Question) -> Vec<String> {
    let fields = match question.payload.as_object() {
        Some(fields) => Vec::from_iter(fields.iter().map(|(name, it)| (format!("{name}: "), it))),
        None if question.payload.is_null() => Vec::new(),
        None => vec![(String::new(), &question.payload)],
    };
    let mut lines = Vec::new();
    for (label, value) in fields {
        let shown = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        lines.extend(
            text::printable(&(label + &shown))
                .lines()
                .map(str::to_owned),
        );
    }
    lines
}

/// `None` at the end of the input, or after Ctrl-C.
pub fn ask_on_the_terminal(question: &Question) -> Option<String> {
    let payload: String = payload_lines(question)
        .iter()
        .map(|it| format!("  {it}\n"))
        .collect();
    let mut stderr = std::io::stderr();
    write!(stderr, "{payload}{} ", text::printable(&question.text)).ok()?;
    // A signal does not end a read, so that has a thread of its own.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut lines = std::io::stdin().lines().map_while(|line| line.ok());
        sender.send(lines.find(|line| !line.trim().is_empty()))
    });
    while !render::interrupted() {
        match receiver.recv_timeout(Duration::from_millis(100)) {
            Err(RecvTimeoutError::Timeout) => {}
            read => return Some(read.ok()??.trim().to_owned()),
        }
    }
    None
}
