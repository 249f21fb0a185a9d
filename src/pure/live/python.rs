//! A page as Python-Markdown reads it, with any of the extensions that come with it.
//!
//! It has no specification, so this does not parse as it does. It blanks what is sure to be shown as code, and takes
//! anything else that looks like a tag, a link or a list of attributes to be one.

use super::html;
use super::{LiveCode, Sureness};
use crate::pure::text::is_among;

/// The tags that begin a stretch of raw HTML, in which nothing is Markdown.
const BLOCK_TAGS: &str = "address article aside blockquote body canvas center colgroup dd details dialog div dl dt \
    fieldset figcaption figure footer form group h1 h2 h3 h4 h5 h6 header hgroup html iframe legend li main map math \
    menu nav noscript object ol option output p pre progress script search section style summary table tbody td \
    textarea tfoot th thead tr ul video";

pub(super) fn read(page: &str, found: &mut LiveCode) {
    let lines: Vec<_> = page.split('\n').map(expand_tabs).collect();
    let page = lines.join("\n");
    let visible = without_code(&page);
    html::read(&page, &visible, Sureness::Doubtful, found);
    // A tag or a link that runs over several lines of a quotation is read without their marks.
    let unquoted = unquoted(&page);
    if unquoted != page {
        html::read(&unquoted, &visible, Sureness::Doubtful, found);
    }
    read_links(&unquoted, &visible, found);
    let mut start = 0;
    for line in visible.split_inclusive('\n') {
        if let Some(open) = line.find('{')
            && let Some(close) = line.rfind('}').filter(|close| open < *close)
        {
            read_attributes(&page[start + open..start + close], found);
        }
        start += line.len();
    }
}

fn expand_tabs(line: &str) -> String {
    let mut expanded = String::new();
    let mut column = 0;
    for c in line.chars() {
        let width = if c == '\t' { 4 - column % 4 } else { 1 };
        expanded.extend(std::iter::repeat_n(if c == '\t' { ' ' } else { c }, width));
        column += width;
    }
    expanded
}

/// The same bytes, with blanks for the marks of quotations.
fn unquoted(page: &str) -> String {
    let blank_marks = |line: &str| {
        let rest = line.trim_start_matches([' ', '>']);
        " ".repeat(line.len() - rest.len()) + rest
    };
    page.split_inclusive('\n').map(blank_marks).collect()
}

/// An address is read no further than to the start of the next, so that no page takes quadratic time.
fn read_links(page: &str, visible: &str, found: &mut LiveCode) {
    for (opener, closers) in [
        ("](", &[')', '>'][..]),
        ("]:", &[' ', '\n', '>']),
        ("<", &['>', ' ', '\n']),
    ] {
        let starts: Vec<_> = visible
            .match_indices(opener)
            .map(|(at, _)| at + opener.len())
            .collect();
        for (start, end) in starts
            .iter()
            .zip(starts.iter().skip(1).chain([&page.len()]))
        {
            let rest = &page[*start..*end];
            let rest = if opener == "<" {
                rest
            } else {
                rest.trim_start_matches([' ', '\n', '<'])
            };
            let address = rest.split(closers).next().unwrap_or_default();
            let before_title = [" \"", " '"]
                .iter()
                .filter_map(|title| address.find(title))
                .min();
            let before_title = before_title
                .map(|at| &address[..at])
                .filter(|before| !before.trim_end().ends_with(':'));
            html::judge_address(before_title.unwrap_or(address), Sureness::Doubtful, found);
        }
    }
}

/// `attr_list` puts each `name=value` between braces on the element before them.
fn read_attributes(list: &str, found: &mut LiveCode) {
    let mut name_start = 0;
    for (at, _) in list.match_indices('=') {
        let before = &list[name_start..at];
        name_start = at + 1;
        let name = before
            .rsplit([' ', '{', '"', '\''])
            .next()
            .unwrap_or_default()
            .trim_start_matches(':');
        let rest = &list[at + 1..];
        let value = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => rest[1..].split(quote).next(),
            _ => rest.split([' ', '=', '}']).next(),
        };
        html::judge_attribute(
            &name.to_ascii_lowercase(),
            value.unwrap_or_default(),
            Sureness::Doubtful,
            found,
        );
    }
}

/// The same bytes, with blanks for what is sure to be shown as code.
fn without_code(page: &str) -> String {
    let text = without_fences(page);
    let mut visible = String::with_capacity(text.len());
    let mut raw = RawHtml::default();
    let mut block = Vec::new();
    // The end of a line of raw HTML may begin the next paragraph, and its backticks then pair with those there.
    let mut follows_marks = false;
    // Under a list's item, an admonition or the like, an indented block is not code.
    // Nor is one under a first line of spaces, which does not count as blank.
    let mut may_be_nested = page.starts_with(' ') && page.trim_start_matches(' ').starts_with('\n');
    for line in text.split_inclusive('\n').chain([""]) {
        let is_raw = raw.takes(line);
        if !is_raw && !line.trim_matches([' ', '\n']).is_empty() {
            block.push(line);
            continue;
        }
        let code = if may_be_nested {
            0
        } else {
            block.iter().take_while(|line| indent(line) >= 4).count()
        };
        let (code, words) = block.split_at(code);
        visible.extend(code.iter().map(|line| blank(line)));
        visible += &if follows_marks {
            words.concat()
        } else {
            without_spans(words)
        };
        follows_marks = is_raw && (line.contains('`') || follows_marks);
        if let Some(first) = words.first() {
            may_be_nested = indent(first) > 0 || words.iter().any(|line| has_marker(line));
        }
        // An indented line right after raw HTML goes on from it.
        may_be_nested |= is_raw;
        visible += line;
        block.clear();
    }
    visible
}

pub(super) fn blank(text: &str) -> String {
    text.bytes()
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect()
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// Whether a line may start or end a block of some kind, other than a heading.
fn has_marker(line: &str) -> bool {
    let line = line.trim_start();
    let after_number = line.trim_start_matches(|c: char| c.is_numeric());
    let is_numbered = after_number.len() < line.len() && after_number.starts_with(['.', ')']);
    let starts = [
        "* ", "- ", "+ ", ">", ":", "!!!", "???", "///", "==", "--", "__", "***", "*[", "|",
    ];
    is_numbered
        || starts.iter().any(|start| line.starts_with(start))
        || (line.starts_with('[') && line.contains("]:"))
}

/// A fence counts only at the margin, with no more than a language after it, and when just the same marks close it.
fn without_fences(page: &str) -> String {
    let lines: Vec<_> = page.split_inclusive('\n').collect();
    let mut last_at = foldhash::HashMap::default();
    last_at.extend(
        lines
            .iter()
            .enumerate()
            .map(|(at, line)| (line.trim_end_matches([' ', '\n']), at)),
    );
    let mut text = String::with_capacity(page.len());
    let mut open = None;
    for (at, line) in lines.iter().enumerate() {
        match open {
            Some(marks) => {
                open = open.filter(|_| line.trim_end_matches([' ', '\n']) != marks);
                text += &blank(line);
            }
            None => {
                open = opening_marks(line)
                    .filter(|marks| last_at.get(marks).is_some_and(|last| *last > at));
                // The braces of an opening line may hold attributes.
                let marks = open.map_or(0, str::len);
                text += &"x".repeat(marks);
                text += &line[marks..];
            }
        }
    }
    text
}

fn opening_marks(line: &str) -> Option<&str> {
    let mark = line
        .chars()
        .next()
        .filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let marks = &line[..line.len() - info.len()];
    let info = info.trim_matches([' ', '\n']);
    let after_language = info
        .trim_start_matches(|c: char| c.is_alphanumeric() || "_#.+-".contains(c))
        .trim_start_matches(' ');
    let lines = after_language
        .strip_prefix("hl_lines=\"")
        .and_then(|rest| rest.strip_suffix('"'));
    let attributes = info
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'));
    let is_plain = after_language.is_empty()
        || lines.is_some_and(|lines| !lines.contains('"'))
        || attributes.is_some_and(|list| !list.contains('}'));
    (marks.len() >= 3 && is_plain).then_some(marks)
}

/// The lines of one block, without their code spans.
fn without_spans(lines: &[&str]) -> String {
    let each: Option<String> = lines.iter().map(|line| blank_spans(line)).collect();
    if let Some(each) = each {
        return each;
    }
    // A span that runs over lines is one only if nothing parts them.
    let whole = lines.concat();
    let first = lines.first().copied().unwrap_or_default();
    let is_title = ["!!!", "???", "===", "[^", ":"]
        .iter()
        .any(|start| first.trim_start().starts_with(start));
    let margin = indent(first) + if is_title { 4 } else { 0 };
    let is_parted = |line: &&str| has_marker(line) || indent(line) < margin;
    let has_parts = lines.iter().skip(1).any(is_parted)
        || lines.iter().any(|line| {
            line.trim_start_matches([' ', '>', '-', '*', '+'])
                .starts_with('#')
        })
        || lines
            .get(1)
            .is_some_and(|line| line.trim_start().starts_with(['-', '=']));
    if !has_parts && let Some(blanked) = blank_spans(&whole) {
        return blanked;
    }
    // Up to the first line with a lone mark, every way of parting the lines pairs the marks alike.
    let start: String = lines.iter().map_while(|line| blank_spans(line)).collect();
    format!("{start}{}", &whole[start.len()..])
}

/// `None` if a run of backticks has no partner.
fn blank_spans(text: &str) -> Option<String> {
    let run = |text: &str| text.len() - text.trim_start_matches('`').len();
    let mut blanked = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(at) = rest.find(['`', '\\']) {
        blanked += &rest[..at];
        rest = &rest[at..];
        let mut end = run(rest);
        if end == 0 {
            end = if rest[1..].starts_with(['`', '\\']) {
                2
            } else {
                1
            };
            blanked += &rest[..end];
        } else {
            let marks = end;
            loop {
                end += rest[end..].find('`')?;
                let closing = run(&rest[end..]);
                end += closing;
                if closing == marks {
                    break;
                }
            }
            blanked += &blank(&rest[..end]);
        }
        rest = &rest[end..];
    }
    Some(blanked + rest)
}

/// Follows raw HTML from a block's tag at the start of a line to the tag that closes it, or else to the page's end.
#[derive(Default)]
struct RawHtml {
    /// What opens and what closes the stretch, and how deep in it the last line ended.
    open: Option<(String, String, usize)>,
}

impl RawHtml {
    fn takes(&mut self, line: &str) -> bool {
        let line = line.to_ascii_lowercase();
        let mut rest = line.trim_start_matches(' ');
        let mut is_raw = self.open.is_some();
        if !is_raw && (indent(&line) > 3 || !rest.starts_with('<')) {
            return false;
        }
        while let Some(first) = rest.chars().next() {
            match &mut self.open {
                Some((opener, _, depth)) if rest.starts_with(&**opener) => *depth += 1,
                Some((_, closer, 1)) if rest.starts_with(&**closer) => self.open = None,
                Some((_, closer, depth)) if rest.starts_with(&**closer) => *depth -= 1,
                Some(_) => {}
                None if first == '<' => {
                    self.open = Self::opened_by(rest);
                    is_raw |= self.open.is_some() || rest.starts_with("<hr");
                }
                None => {}
            }
            if !is_raw {
                break;
            }
            rest = &rest[first.len_utf8()..];
        }
        is_raw
    }

    fn opened_by(text: &str) -> Option<(String, String, usize)> {
        let pairs = [("<!--", "-->"), ("<![", "]]>"), ("<?", "?>"), ("<!", ">")];
        if let Some((_, closer)) = pairs.iter().find(|(opener, _)| text.starts_with(opener)) {
            // These do not nest, and no line holds a NUL.
            return Some(("\0".to_owned(), (*closer).to_owned(), 1));
        }
        let name = text[1..]
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()?;
        is_among(BLOCK_TAGS, name).then(|| (format!("<{name}"), format!("</{name}>"), 1))
    }
}
