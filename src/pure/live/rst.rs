//! Live code in reStructuredText: the directives that pass HTML through or run a program, and addresses.

use super::html;
use super::{Kind, LiveCode, Sureness};
use crate::pure::text::is_among;

/// Those of docutils, of Sphinx and of its common extensions.
const DIRECTIVES: &str = "raw ifconfig plot exec exec_code execute_code jupyter-execute code-cell ipython \
    program-output command-output runblock";

pub(super) fn lets_code_in(directive: &str) -> bool {
    is_among(
        DIRECTIVES,
        directive.rsplit(':').next().unwrap_or(directive),
    )
}

/// A directive counts wherever it stands in its line, since a list's item or a table's cell can hold one.
pub(super) fn read(page: &str, found: &mut LiveCode) {
    let lines: Vec<_> = page.lines().collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut at = 0;
    while let Some(line) = lines.get(at) {
        at += 1;
        let Some(column) =
            live_directive(line, at.checked_sub(2).map_or("", |before| lines[before]))
        else {
            continue;
        };
        let margin = indent(line);
        let is_in_table = line.trim_start().starts_with('|');
        let is_inside = |it: &&&str| {
            it.trim().is_empty() || indent(it) > margin || (is_in_table && it.contains('|'))
        };
        let body: Vec<_> = lines[at..].iter().take_while(is_inside).copied().collect();
        at += body.len();
        // An indented one may be an example in a literal block.
        let sureness = if column == 0 {
            Sureness::Sure
        } else {
            Sureness::Doubtful
        };
        found.add(
            Kind::Directive,
            &format!("{}\n{}", &line[column..], body.join("\n")),
            sureness,
        );
    }
    read_addresses(page, found);
}

/// Where such a directive starts in a line. A substitution's may be on the line after its name.
fn live_directive(line: &str, line_before: &str) -> Option<usize> {
    let lowercase = line.to_ascii_lowercase();
    let mut start = 0;
    for (at, _) in lowercase.match_indices("::") {
        let before = lowercase[start..at].trim_end();
        let offset = std::mem::replace(&mut start, at + 2);
        let name = before
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        let after = lowercase[at + 2..].split("::").next().unwrap_or_default();
        let is_raw_role = name == "role" && after.replace(' ', "").contains("(raw)");
        let reads_a_role = name == "default-role" && after.trim() == "raw";
        if !lets_code_in(name) && !is_raw_role && !reads_a_role {
            continue;
        }
        match before.rfind("..") {
            Some(dots) if !before[..dots].ends_with('`') => return Some(offset + dots),
            None if line_before.trim_end().ends_with('|') => return Some(0),
            _ => {}
        }
    }
    None
}

/// An address is a link wherever it stands, except in an inline literal. Spaces and line breaks in a target are dropped.
pub(super) fn read_addresses(page: &str, found: &mut LiveCode) {
    let is_literal = |word: &str| word.trim_start_matches(['(', '"', '\'']).starts_with("``");
    for word in page.split_whitespace().filter(|word| !is_literal(word)) {
        let word = word.trim_start_matches("link:");
        let start = word.find(char::is_alphanumeric).unwrap_or_default();
        let address = word[start..].split(['>', '[']).next().unwrap_or_default();
        if !address
            .trim_end_matches(['`', '*', '"', '\'', ')', '.', ','])
            .ends_with(':')
        {
            html::judge_address(address, Sureness::Sure, found);
        }
    }
    for embedded in page
        .split('<')
        .skip(1)
        .filter_map(|rest| rest.split_once(">`"))
    {
        html::judge_address(embedded.0, Sureness::Sure, found);
    }
    for paragraph in page.split("\n\n") {
        for opener in [".. _", ":target:", "__ "] {
            for rest in paragraph.split(opener).skip(1) {
                let target = if opener == ".. _" {
                    rest.split_once(':').map_or("", |(_, target)| target)
                } else {
                    rest
                };
                html::judge_address(target, Sureness::Sure, found);
            }
        }
    }
}
