//! Holds a job that has something which is meant as a section's heading and is not read as one.
//!
//! A near miss is never read: that would change the contract's fingerprint, and so cause a render.

use super::diagnostic::{Code, Report};
use super::{Check, requires, words};
use crate::pure::contract::{self, Block, BlockKind, Contract, Kind, Section};

const RETIRED: [&str; 7] = [
    "ensures",
    "criteria",
    "fulfillment",
    "constraints",
    "memory",
    "services",
    "wiring",
];
/// A slip in one of these would leave a node unwired or unchecked.
const VITAL: [&str; 8] = [
    "requires",
    "maintains",
    "continuity",
    "schedule",
    "runtime",
    "postconditions",
    "environment",
    "receives",
];
/// The other sections that are read. Documentation has such words for headings too, so less counts as a slip.
const OTHERS: [&str; 16] = [
    "emits",
    "facets",
    "execution",
    "shape",
    "invariants",
    "tools",
    "skills",
    "errors",
    "parameters",
    "returns",
    "slots",
    "config",
    "delegation",
    "fixtures",
    "expects",
    "expects not",
];

pub fn check(contract: &Contract, report: &mut Report) {
    // `## Requires` above `### Maintains` starts an inline contract.
    let is_title = contract.inline && contract.name.starts_with(char::is_uppercase);
    if let Some(meant) = nearly(&contract.name).filter(|meant| is_title && VITAL.contains(meant)) {
        warn(
            contract.name_line,
            meant,
            "this heading starts another contract, and no section",
            report,
        );
    }
    // `# Schedule` may well be a title, unless a list follows it.
    let is_section = |meant: &&str| {
        let has_list = contract.preamble.first().is_some_and(Block::is_bullet);
        lacks(contract, meant)
            && (matches!(*meant, "requires" | "maintains") || (VITAL.contains(meant) && has_list))
    };
    if let Some(meant) = contract.title.as_deref().and_then(known).filter(is_section) {
        let line = report
            .file
            .text
            .lines()
            .position(|line| line.contains('#') && known(line) == Some(meant));
        warn(
            line.map_or(1, |line| line + 1),
            meant,
            "this heading is the title, and starts no section",
            report,
        );
    }
    check_blocks(contract, "", &contract.preamble, report);
    for section in &contract.sections {
        if RETIRED.contains(&section.name.as_str()) {
            let heading = &section.heading;
            let message = format!(
                "`### {}` is retired and only documents; the contract needs an upgrade",
                heading.text
            );
            let help =
                "`prose upgrade` folds it into `### Maintains`, `### Returns` or `### Execution`";
            let is_check = |block| {
                Check::read(block, &["truth", "prior", "inputs", "now"])
                    .condition
                    .cel
                    .is_some()
            };
            let has_check = contract::walk(&section.blocks).any(is_check);
            let code = if has_check {
                Code::SECTION_RETIRED.holding()
            } else {
                Code::SECTION_RETIRED
            };
            report.say(heading, code, message, help);
        } else if let Some(meant) = misspelt(contract, section) {
            report.say(
                &section.heading,
                Code::SECTION_UNKNOWN,
                "this section is read as documentation only",
                help(meant),
            );
        }
        check_blocks(contract, &section.name, &section.blocks, report);
    }
}

fn misspelt(contract: &Contract, section: &Section) -> Option<&'static str> {
    let name = section.name.as_str();
    if section.heading.kind != BlockKind::Heading(3) {
        return nearly(name).filter(|meant| VITAL.contains(meant) || lacks(contract, meant));
    }
    // One letter makes another word of a short name: `emits`, `edits`.
    let is_near = |it: &&str| {
        (it.len() > 6 && words::is_typo(name, it))
            || it.strip_suffix('s') == Some(name) && lacks(contract, it)
    };
    let is_node = matches!(contract.kind, Kind::Responsibility | Kind::Gateway);
    let reworded = reworded(section).filter(|meant| is_node && lacks(contract, meant));
    nearly(name)
        .or_else(|| all().find(is_near))
        .or(reworded)
        .filter(|meant| *meant != name)
}

/// The section that a heading names in other words, judging also by what is listed under it.
fn reworded(section: &Section) -> Option<&'static str> {
    let name = section.name.as_str();
    let bullets = || section.blocks.iter().filter(|block| block.is_bullet());
    let keys = || {
        bullets()
            .filter(|block| block.text.starts_with('`'))
            .filter_map(Block::entry)
            .map(|(key, _)| key)
    };
    let has_code = bullets().any(|block| block.text.contains('`'));
    let is_in_project = |key: &str| requires::is_path(key) && !key.starts_with(['~', '/']);
    let is_variable = |key: &str| {
        key.chars()
            .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    };
    match name.split(' ').next().unwrap_or_default() {
        _ if matches!(
            name,
            "requirements" | "requirement" | "inputs" | "input" | "needs"
        ) && has_code =>
        {
            Some("requires")
        }
        "requires" | "require" | "required" if has_code => Some("requires"),
        "dependencies" | "depends" | "sources" | "reads" | "watches"
            if keys().any(is_in_project) =>
        {
            Some("requires")
        }
        "env" | "environment" if keys().any(is_variable) => Some("environment"),
        _ if keys().any(|key| matches!(key, "command" | "publish")) && name.starts_with("run") => {
            Some("runtime")
        }
        "scheduling" | "cadence" | "cron" if name.split(' ').count() == 1 => Some("schedule"),
        _ => None,
    }
}

/// The section that a heading names, with perhaps one slip of a letter.
fn nearly(heading: &str) -> Option<&'static str> {
    let letters: String = heading
        .chars()
        .filter(|c| c.is_alphabetic())
        .collect::<String>()
        .to_lowercase();
    known(heading).or_else(|| {
        VITAL
            .into_iter()
            .find(|section| words::is_typo(&letters, section))
    })
}

/// Looks for headings among the blocks of the section `within`.
fn check_blocks(contract: &Contract, within: &str, blocks: &[Block], report: &mut Report) {
    let has_facets = matches!(within, "maintains" | "facets");
    let file = report.file;
    for block in contract::walk(blocks) {
        let lines = file.text[block.span.clone()]
            .lines()
            .map(str::trim)
            .zip(block.line..);
        for (line, number) in lines.take(if block.is_code() { 1 } else { usize::MAX }) {
            let meant = if line.starts_with('#') {
                nearly(line)
            } else {
                known(line)
            };
            let Some(meant) = meant else { continue };
            let is_first = number == block.line;
            let is_capital = line
                .chars()
                .find(|c| c.is_alphabetic())
                .is_some_and(char::is_uppercase);
            // Under `### Maintains`, postconditions and facets are read after any label or heading.
            let is_missed = is_capital
                && lacks(contract, meant)
                && !(has_facets && matches!(meant, "postconditions" | "facets"));
            let is_slip = match block.kind {
                BlockKind::Heading(3) => true,
                // A facet or a need may have any name.
                BlockKind::Heading(4) if has_facets || within == "requires" => {
                    is_missed
                        && matches!(meant, "requires" | "maintains" | "continuity" | "runtime")
                }
                BlockKind::Heading(_) => is_missed,
                BlockKind::Html => lacks(contract, meant) && line.to_lowercase().starts_with("<h"),
                _ if line.starts_with(|c: char| c == '#' || !c.is_ascii())
                    && line.contains('#') =>
                {
                    true
                }
                BlockKind::Code { .. } => false,
                // A field or a setting may have any name, and a text after it.
                BlockKind::Bullet if is_first => {
                    let is_label = line.starts_with(['*', '_'])
                        || (line.contains(':') && !line.starts_with('`'));
                    let has_value = if within.is_empty() {
                        line.contains('`')
                    } else {
                        meant == "requires" && line.contains('`')
                    };
                    is_missed
                        && is_label
                        && VITAL.contains(&meant)
                        && (stands_alone(line) || has_value)
                }
                _ if line.starts_with(['*', '_']) => {
                    is_missed && (VITAL.contains(&meant) || stands_alone(line))
                }
                _ => {
                    is_missed
                        && is_first
                        && VITAL.contains(&meant)
                        && stands_alone(line)
                        && !line.starts_with('`')
                }
            };
            if is_slip {
                warn(
                    number,
                    meant,
                    "this line starts no section, so what follows is not read as one",
                    report,
                );
            }
        }
    }
}

fn stands_alone(line: &str) -> bool {
    !line
        .split_once([':', '—', '–'])
        .is_some_and(|(_, rest)| rest.contains(char::is_alphanumeric))
        && !line.ends_with('.')
}

/// The section that a text names, whatever marks, digits and spaces are around the name or run on after it.
fn known(text: &str) -> Option<&'static str> {
    let text = text
        .strip_prefix("<h")
        .or(text.strip_prefix("<H"))
        .unwrap_or(text);
    let name = text
        .split([':', '(', '—', '–', '<', '{'])
        .next()?
        .split(" - ")
        .next()?;
    let letters = || {
        name.chars()
            .filter(|c| c.is_alphabetic())
            .map(|c| c.to_ascii_lowercase())
    };
    all().find(|section| letters().eq(section.chars().filter(|c| *c != ' ')))
}

fn all() -> impl Iterator<Item = &'static str> {
    VITAL.into_iter().chain(OTHERS)
}

fn lacks(contract: &Contract, section: &str) -> bool {
    contract.sections(section).next().is_none()
}

fn warn(line: usize, meant: &str, message: &str, report: &mut Report) {
    let help = help(meant) + " Start the line with `###` and one ordinary space";
    report.say_at(line, Code::SECTION_UNKNOWN, message, help);
}

fn help(meant: &str) -> String {
    format!(
        "did you mean `### {}{}`?",
        meant[..1].to_uppercase(),
        &meant[1..]
    )
}
