//! `plan`.

use super::Global;
use super::error::{Exit, Result};
use super::ui::Ui;
use crate::ops::explain::Preview;
use crate::pass::Row;
use crate::pure::text;

/// A forge limits the length of a comment.
const MAX_MARKDOWN_ROWS: usize = 50;

/// Say what merging this branch would rewire and render, and about what that would cost
///
/// Reads commits only, and needs no agent.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  git prose plan --base origin/main
  git prose plan --base origin/main --markdown | gh pr comment --body-file -")]
pub struct Args {
    /// The branch that this one would be merged into
    #[arg(long, value_name = "REV")]
    base: String,
    /// Write it for a comment on a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: &Args, global: &Global, ui: &Ui) -> Result {
    let context = global.open()?;
    super::reconcile::note_edited_contracts(&context, ui)?;
    let preview = Preview::of(&context, super::show::commit(&context, &args.base)?)?;
    let rows = rows(&preview);
    let notes = notes(&preview);
    if ui.json {
        ui.value(&preview);
    } else if args.markdown {
        // Inside `<code>`, a forge makes no link or mention of what it finds.
        let code = |text: &str| {
            format!(
                "<code>{}</code>",
                text::entities(&text::cut(text, 200), "&#")
            )
        };
        ui.line("### git-prose: what merging this would do\n");
        if !rows.is_empty() {
            ui.line("| | Node | |\n|---|---|---|");
            for (label, node, about) in rows.iter().take(MAX_MARKDOWN_ROWS) {
                ui.line(&format!("| {label} | {} | {} |", code(node), code(about)));
            }
            ui.line(&if rows.len() > MAX_MARKDOWN_ROWS {
                format!("\nand {} more\n", rows.len() - MAX_MARKDOWN_ROWS)
            } else {
                String::new()
            });
        }
        notes.iter().for_each(|(words, names)| {
            ui.line(&format!(
                "- {words}{}",
                if names.is_empty() {
                    String::new()
                } else {
                    code(names)
                }
            ))
        });
    } else {
        for (label, node, about) in &rows {
            ui.row(label, node, &text::one_line(about));
        }
        notes
            .iter()
            .for_each(|(words, names)| ui.line(&format!("{words}{}", text::one_line(names))));
    }
    Ok(Exit::Ok)
}

fn rows(preview: &Preview) -> Vec<(&str, &str, String)> {
    let Preview {
        contracts,
        wiring,
        nodes,
        ..
    } = preview;
    let mut rows = Vec::new();
    for (label, names) in [("added", &contracts.added), ("removed", &contracts.removed)] {
        rows.extend(
            names
                .iter()
                .map(|name| (label, name.as_str(), "its contract".to_owned())),
        );
    }
    for (label, wires) in [("wired", &wiring.added), ("unwired", &wiring.removed)] {
        rows.extend(
            wires
                .iter()
                .map(|wire| (label, wire.node.as_str(), wire.input.clone())),
        );
    }
    rows.extend(
        nodes
            .iter()
            .map(|row| (row.outcome.as_str(), row.node.as_str(), Row::describe(row))),
    );
    rows
}

/// Our words, and the user's names that follow them.
fn notes(preview: &Preview) -> Vec<(String, String)> {
    let free = if preview.nodes.is_empty() {
        "nothing would render"
    } else {
        "by their last receipts, none of it costs tokens"
    };
    let mut notes = vec![(
        preview.estimate.describe().unwrap_or(free.to_owned()),
        String::new(),
    )];
    let lists = [
        (
            "due on the base anyway: ",
            text::list(&preview.already_due, 5),
        ),
        (
            "changed on both sides, and taken from this branch: ",
            text::list(&preview.conflicts, 5),
        ),
    ];
    notes.extend(
        lists
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(words, names)| (words.to_owned(), names)),
    );
    notes
}
