//! Finds the headings of a text, and in a changelog its sections and their entries. All places are numbers of lines.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::version::{self, pattern};
use crate::pure::text;

static STARTS_WITH_VERSION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^[\[*_`]*(v|version |release )?([0-9]+\.[0-9]|[0-9]{4}-[0-9]{2}-[0-9]{2})")
});
static UNRELEASED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) unreleased | unpublished\W*$ | not\ (yet\ )?released | in\ development | development\ version
        | \b(tbd|tba)\b | [-/.](xx|\?\?)[-/.] | [0-9][-.](dev|wip|snapshot)\W*$
        | ^\W*( upcoming | latest\ changes | v?next(\ release|\ version)?\W*$ | (dev|development|main|master|head)\W*$ )",
    )
});
/// The line under a version's heading that says when it came out, or that it has not.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[*_(:]*(unreleased\W*$|not (yet )?released\W*$|(released|release date)\b.{0,40}$)",
    )
});
static NO_ENTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\[[^\]]+\]:\s|\.\. _|<!--|<a |[-*_=]{3,}\s*$)"));

#[derive(Clone)]
pub struct Heading {
    /// With the lines above and below its title, if it has them.
    pub lines: Range<usize>,
    pub title_line: usize,
    pub title: String,
    /// 0 for a version on a line of its own, with no mark of a heading.
    pub level: usize,
}

impl Heading {
    /// Its title up to any address, which may hold other versions.
    fn words(&self) -> &str {
        let ends = ["](", "<http", "(http"].map(|start| self.title.find(start));
        let end = ends.into_iter().flatten().min();
        &self.title[..end.unwrap_or(self.title.len())]
    }
}

#[derive(Clone)]
pub struct Section {
    pub heading: Heading,
    /// The line that [`STATUS`] matches.
    pub status: Option<usize>,
    pub body: Range<usize>,
    pub version: Option<String>,
    pub is_unreleased: bool,
}

/// A bullet with all that is indented under it, or a paragraph.
#[derive(Clone)]
pub struct Entry {
    pub lines: Range<usize>,
    /// The heading above it within its section, such as "Fixed".
    pub group: Option<Range<usize>>,
}

fn bare(line: &str) -> &str {
    text::without_bom(line).trim_end()
}

pub fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

pub fn is_bullet(line: &str) -> bool {
    let line = line.trim_start_matches(' ');
    let number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = number.len() < line.len() && number.starts_with(". ");
    is_numbered || ["- ", "* ", "+ "].iter().any(|mark| line.starts_with(mark))
}

/// The character that a line repeats, if it could underline a title.
fn rule(line: &str) -> Option<char> {
    let line = bare(line);
    let mark = line.chars().next().filter(|c| "=-~^\"'+*#".contains(*c))?;
    (line.len() >= 3 && line.chars().all(|c| c == mark)).then_some(mark)
}

/// The mark of a fence that this line opens or closes. `~~~` under a title is no fence.
fn fence(lines: &[String], at: usize, open: Option<char>) -> Option<char> {
    let line = lines[at].trim();
    let underlines = open.is_none() && at > 0 && !is_blank(&lines[at - 1]) && rule(line).is_some();
    if line.starts_with("```") && (open.is_some() || !line.trim_start_matches('`').contains('`')) {
        Some('`')
    } else {
        let overlines = open.is_none() && lines.get(at + 2).is_some_and(|it| it.trim() == line);
        (line.starts_with("~~~") && !underlines && !overlines).then_some('~')
    }
}

/// How many lines a comment or front matter takes, if one starts at this line.
fn unseen(lines: &[String], at: usize) -> Option<usize> {
    let rest = &lines[at..];
    let last = if rest[0].trim_start().starts_with("<!--") {
        rest.iter().position(|line| line.contains("-->"))?
    } else if at == 0 && bare(&rest[0]) == "---" && rest.get(1)?.contains(':') {
        1 + rest[1..].iter().position(|line| bare(line) == "---")?
    } else {
        return None;
    };
    Some(last + 1)
}

pub fn headings(lines: &[String]) -> Vec<Heading> {
    let has_hashes = lines.iter().any(|line| line.starts_with("## "));
    // In reStructuredText, the order in which underlines first appear gives their levels.
    let mut styles = if has_hashes {
        vec![('=', false), ('-', false)]
    } else {
        Vec::new()
    };
    let mut found: Vec<Heading> = Vec::new();
    let mut open = None;
    let mut seen_from = 0;
    for (at, line) in lines.iter().map(|line| bare(line)).enumerate() {
        if at >= seen_from && open.is_none() {
            seen_from = at + unseen(lines, at).unwrap_or_default();
        }
        if at < seen_from {
            continue;
        }
        if let Some(mark) = fence(lines, at, open).filter(|it| open.is_none_or(|open| open == *it))
        {
            open = open.xor(Some(mark));
            continue;
        }
        let is_taken = found.last().is_some_and(|last| last.lines.end > at);
        if open.is_some() || is_taken || line.is_empty() || rule(line).is_some() {
            continue;
        }
        let mut heading = Heading {
            lines: at..at + 1,
            title_line: at,
            title: line.trim_matches(['#', ' ', '\t']).to_owned(),
            level: line.len() - line.trim_start_matches('#').len(),
        };
        let is_at_margin = !line.starts_with([' ', '\t']) && !is_bullet(line);
        let underline = lines.get(at + 1).and_then(|next| rule(next));
        if heading.level > 0 && line[heading.level..].starts_with([' ', '\t']) {
            found.push(heading);
        } else if let Some(mark) = underline.filter(|_| is_at_margin) {
            let is_overlined = at > 0
                && rule(&lines[at - 1]) == underline
                && found.last().is_none_or(|last| last.lines.end < at);
            let style = (mark, is_overlined);
            if !styles.contains(&style) {
                styles.push(style);
            }
            heading.level = 1 + styles.iter().take_while(|it| **it != style).count();
            heading.lines = at - usize::from(is_overlined)..at + 2;
            found.push(heading);
        } else if is_at_margin && (at == 0 || is_blank(&lines[at - 1])) && is_bare_title(line) {
            // "Unreleased" directly under a version is that version's status.
            let is_status = STATUS.is_match(line)
                && found.last().is_some_and(|last| {
                    version::has_version(&last.title)
                        && lines[last.lines.end..at].iter().all(|it| is_blank(it))
                });
            heading.level = 0;
            found.extend((!is_status).then_some(heading));
        }
    }
    found
}

/// Whether a line with no mark of a heading names a release all the same.
fn is_bare_title(line: &str) -> bool {
    let words = line.trim_matches(['*', '_', '[', ']', ':']);
    words.eq_ignore_ascii_case("unreleased")
        || (STARTS_WITH_VERSION.is_match(line) && line.len() < 80 && !line.ends_with('.'))
}

/// The parts of a changelog, from its first release or unreleased section on.
pub fn sections(lines: &[String]) -> Vec<Section> {
    let mut sections: Vec<Section> = Vec::new();
    let headings = headings(lines);
    // The title of the whole file may name a version too.
    let is_section =
        |it: &&Heading| version::has_version(&it.title) || UNRELEASED.is_match(&it.title);
    let has_title = headings.first().is_some_and(|first| {
        let is_title = match headings[1..].iter().find(is_section) {
            Some(next) => next.level != 1,
            None => first.title.to_lowercase().contains("changelog"),
        };
        first.level == 1 && is_title
    });
    for (place, heading) in headings.into_iter().enumerate() {
        let version = version::find(heading.words()).map(|it| it.as_str().to_owned());
        let is_release = STARTS_WITH_VERSION.is_match(&heading.title);
        let may_be_open = sections.iter().all(|section| section.is_unreleased);
        let says_unreleased = may_be_open && UNRELEASED.is_match(&heading.title);
        let starts_one = match sections.last() {
            Some(last) => heading.level <= last.heading.level,
            None => says_unreleased || (version.is_some() && (place > 0 || !has_title)),
        };
        if !starts_one && !is_release {
            continue;
        }
        if let Some(last) = sections.last_mut() {
            // What looked like its status has turned out to be the next heading.
            if last
                .status
                .take_if(|at| *at >= heading.lines.start)
                .is_some()
            {
                last.body.start = last.heading.lines.end;
            }
            last.body.end = heading.lines.start;
        }
        let first = (heading.lines.end..lines.len()).find(|at| !is_blank(&lines[*at]));
        let status = first.filter(|at| version.is_some() && STATUS.is_match(bare(&lines[*at])));
        let is_pending = status.is_some_and(|at| UNRELEASED.is_match(&lines[at]));
        sections.push(Section {
            body: status.map_or(heading.lines.end, |at| at + 1)..lines.len(),
            is_unreleased: says_unreleased || (may_be_open && is_pending),
            heading,
            status,
            version,
        });
    }
    sections
}

pub fn entries(lines: &[String], section: &Section) -> Vec<Entry> {
    let Range { start, end } = section.body;
    let inner = headings(&lines[start..end]);
    let mut entries = Vec::new();
    let mut group = None;
    let mut at = start;
    while at < end {
        let heading_at = |at: usize| inner.iter().find(|it| it.lines.start + start == at);
        if let Some(heading) = heading_at(at) {
            group = Some(at..start + heading.lines.end);
            at = start + heading.lines.end;
        } else if let Some(length) = unseen(lines, at) {
            at += length;
        } else if is_blank(&lines[at]) || NO_ENTRY.is_match(&lines[at]) {
            at += 1;
        } else if is_label(&lines[at..end]) {
            group = Some(at..at + 1);
            at += 1;
        } else {
            let length = entry_length(&lines[at..end], |after| heading_at(at + after).is_some());
            entries.push(Entry {
                lines: at..at + length,
                group: group.clone(),
            });
            at += length;
        }
    }
    entries
}

/// Whether the first line is one such as `**Fixes**` or `Fixes:`, with a list under it.
fn is_label(lines: &[String]) -> bool {
    let line = bare(&lines[0]);
    let next = lines[1..].iter().find(|line| !is_blank(line));
    let is_marked = (line.starts_with("**") && line.ends_with("**")) || line.ends_with(':');
    is_marked && !is_bullet(line) && line.len() < 40 && next.is_some_and(|next| is_bullet(next))
}

fn entry_length(lines: &[String], is_heading: impl Fn(usize) -> bool) -> usize {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = indent(&lines[0]);
    let mut open = fence(lines, 0, None);
    let mut length = 1;
    for (at, line) in lines.iter().enumerate().skip(1) {
        let mark = fence(lines, at, open);
        if is_blank(line) {
            continue;
        }
        let runs_on =
            at == length && !is_bullet(line) && !is_heading(at) && !NO_ENTRY.is_match(line);
        if open.is_none() && mark.is_none() && indent(line) <= margin && !runs_on {
            break;
        }
        if mark.is_some() && open.is_none_or(|open| Some(open) == mark) {
            open = open.xor(mark);
        }
        length = at + 1;
    }
    length
}
