//! `why`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::ops::explain::{self, Why};
use crate::pure::text::{self, one_line};

/// Deeper hops are not indented further, so that a long chain stays on the screen.
const MAX_INDENT: usize = 16;

/// Say why a node is due, or why it last rendered, back to the file, event or instant
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose why digest")]
pub struct Args {
    node: String,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let why = explain::why(&global.open_to_read()?, &args.node)?;
    if ui.json {
        ui.value(&why)
    } else {
        describe(&why).iter().for_each(|line| ui.line(line))
    }
    Ok(Exit::Ok)
}

fn describe(why: &Why) -> Vec<String> {
    let mut lines = Vec::new();
    for hop in &why.hops {
        let indent = "  ".repeat(hop.depth.min(MAX_INDENT));
        let what = match (hop.as_of, hop.outcome) {
            (Some(at), outcome) => format!("{outcome} at {at}"),
            (None, "maybe") => "may render".to_owned(),
            (None, outcome) => format!("is {outcome}"),
        };
        let via = (!hop.via.is_empty()).then(|| format!("<- {}: ", text::list(&hop.via, 4)));
        let changed: Vec<_> = hop.files.iter().chain(&hop.fields).collect();
        let fields = (!changed.is_empty() && !hop.repeated)
            .then(|| format!(", changing {}", text::list(&changed, 8)));
        let reason = if hop.repeated {
            Some(" (see above)".to_owned())
        } else {
            hop.reason.as_ref().map(|reason| format!(": {reason}"))
        };
        let line: String = [via, Some(format!("{} {what}", hop.node)), fields, reason]
            .into_iter()
            .flatten()
            .collect();
        lines.push(format!("{indent}{}", one_line(&line)));
        let is_new = hop.causes.iter().any(|cause| cause.kind == "new");
        for cause in hop.causes.iter().filter(|it| !is_new || it.kind != "file") {
            let refs = text::list(&cause.refs, 8);
            let slot = cause.slot.as_ref().map_or("", |slot| slot.as_str());
            let said = match cause.kind {
                "new" => "it had never rendered".to_owned(),
                "contract" => {
                    format!("its contract, or a script or function of it, changed: {refs}")
                }
                "file" if refs.is_empty() => format!("{slot} changed"),
                "file" if !cause.names.is_empty() => {
                    format!("{refs} changed ({})", text::list(&cause.names, 8))
                }
                "file" => format!("{refs} changed"),
                "event" => format!(
                    "it got {}: {refs}",
                    if cause.refs.len() == 1 {
                        "the event"
                    } else {
                        "events"
                    }
                ),
                "commit" => format!("{slot} has new commits, up to {refs}"),
                "member" => format!("{refs} changed, or left its family"),
                "instant" => format!("its clock came due at {refs}"),
                "valid_until" => format!("a valid_until passed at {refs}"),
                "adopted" => "a person adopted it".to_owned(),
                _ => format!("{slot} changed: {refs}"),
            };
            lines.push(format!("{indent}  <- {}", one_line(&said)));
        }
    }
    lines
}
