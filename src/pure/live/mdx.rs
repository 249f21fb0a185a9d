//! A page as MDX reads it: what stands between braces is JavaScript, and so are `import` and `export`.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use super::python::blank;
use super::{Kind, LiveCode, Sureness, html, markdown};
use crate::pure::text;

const MAX_DEPTH: usize = 8;

pub(super) fn read(page: &str, found: &mut LiveCode) {
    let visible = without_code(page, 0);
    markdown::read(&unindented(&visible), found);
    html::read(page, &visible.replace("\\<", "  "), Sureness::Sure, found);
    read_modules(page, &visible, |_| true, found);
    let mut at = 0;
    while let Some(next) = visible[at..].find(['{', '\\', '<']) {
        at += next;
        let rest = &page[at..];
        if let Some(escaped) = rest.strip_prefix('\\') {
            at += if escaped.starts_with(['{', '\\', '<']) {
                2
            } else {
                1
            };
        } else if rest.starts_with('<') {
            // A backtick in a tag opens no code span, so what was taken for one may be live.
            let tag = rest.split_inclusive(['>', '<']).nth(1).unwrap_or_default();
            if tag.starts_with(char::is_alphabetic) && tag.contains('`') {
                found.add(Kind::Unreadable, tag, Sureness::Sure);
            }
            at += 1;
        } else {
            let expression = balanced(rest);
            if !is_data(expression, found) {
                found.add(Kind::Expression, expression, Sureness::Sure);
            }
            at += expression.len();
        }
    }
    for (at, _) in visible.match_indices("mdx-code-block") {
        let fence = &page[at..];
        found.add(
            Kind::Expression,
            fence.split("\n```").next().unwrap_or(fence),
            Sureness::Sure,
        );
    }
}

/// Docusaurus reads `.md` as MDX too. There a paragraph counts only if it cannot be a sentence.
pub(super) fn read_modules_in_markdown(page: &str, found: &mut LiveCode) {
    if !page.contains("import") && !page.contains("export") {
        return;
    }
    let is_code = |paragraph: &str| match paragraph.strip_prefix("import") {
        Some(rest) => {
            let source = rest.split_once("from").map_or(rest, |(_, source)| source);
            [rest, source]
                .iter()
                .any(|it| it.trim_start().starts_with(['"', '\'']))
        }
        None => paragraph.contains(['=', '{']),
    };
    read_modules(page, &without_code(page, 0), is_code, found);
}

fn read_modules(page: &str, visible: &str, is_code: impl Fn(&str) -> bool, found: &mut LiveCode) {
    let mut at = 0;
    let mut read_to = 0;
    let mut may_start = true;
    for line in visible.split_inclusive('\n') {
        let rest = line.strip_prefix("import").or(line.strip_prefix("export"));
        if may_start
            && at >= read_to
            && rest.is_some_and(|rest| rest.starts_with([' ', '\t', '{', '*', '"', '\'']))
        {
            let module = module(&page[at..]);
            read_to = at + module.len();
            if is_code(module) {
                found.add(Kind::Expression, module, Sureness::Sure);
            }
        }
        // Neither word interrupts a paragraph.
        may_start = !line.starts_with(char::is_alphabetic);
        at += line.len();
    }
}

/// The statements at the head of a text. They go on past a blank line while a bracket is open.
fn module(text: &str) -> &str {
    let mut depth = 0usize;
    for (at, c) in text.char_indices() {
        match c {
            '{' | '(' | '[' => depth += 1,
            '}' | ')' | ']' => depth = depth.saturating_sub(1),
            '\n' if depth == 0 && text[at + 1..].starts_with('\n') => return &text[..at],
            _ => {}
        }
    }
    text
}

/// The braces at the head of a text with what they hold, or all of it if they do not close.
fn balanced(text: &str) -> &str {
    let mut depth = 0;
    for (at, brace) in text.match_indices(['{', '}']) {
        depth += if brace == "{" { 1 } else { -1 };
        if depth == 0 {
            return &text[..=at];
        }
    }
    text
}

/// Whether an expression is only a heading's id, comments and literals, which a translation may change.
fn is_data(expression: &str, found: &mut LiveCode) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if expression.contains(['`', '\\']) || expression.contains("__html") {
        return false;
    } else if let Some(id) = expression.strip_prefix("{#") {
        return id.trim_start_matches(is_word) == "}";
    }
    let mut rest = expression;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "{}[],:".contains(c));
        let after = match rest.chars().next() {
            None => return true,
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote).map(|(string, after)| {
                html::judge_address(string, Sureness::Sure, found);
                after
            }),
            Some('/') => rest
                .strip_prefix("/*")
                .and_then(|comment| Some(comment.split_once("*/")?.1)),
            Some(first) => {
                let after =
                    rest.trim_start_matches(|c| is_word(c) || (first.is_ascii_digit() && c == '.'));
                let word = &rest[..rest.len() - after.len()];
                let is_literal =
                    word.parse::<f64>().is_ok() || text::is_among("true false null", word);
                (is_literal || (!word.is_empty() && after.starts_with(':'))).then_some(after)
            }
        };
        let Some(after) = after else { return false };
        rest = after;
    }
}

fn unindented(text: &str) -> String {
    text.split_inclusive('\n')
        .map(|line| line.trim_start_matches([' ', '\t']))
        .collect()
}

/// The same bytes, with blanks for fences and code spans. MDX has no HTML blocks and no indented code.
fn without_code(page: &str, depth: usize) -> String {
    let without_tags = page.replace('<', "x");
    let mut visible = String::with_capacity(page.len());
    for (event, span) in Parser::new_ext(&without_tags, Options::ENABLE_TABLES).into_offset_iter() {
        let text = &page[span.clone()];
        let shown = match event {
            Event::Code(_) => blank(text),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let (opening, body) = text.split_at(text.find('\n').unwrap_or(text.len()));
                let marks =
                    &opening[..opening.len() - opening.trim_start_matches(['`', '~']).len()];
                let closes = |line: &str| {
                    line.trim().starts_with(marks)
                        && line.trim().trim_matches(['`', '~']).is_empty()
                };
                // MDX ends a fence at marks however deep they are indented, and then reads the rest in another way.
                if body.trim_end().lines().rev().skip(1).any(closes) {
                    break;
                }
                let info = if opening.contains("mdx-code-block") {
                    opening.replace(['`', '~'], " ")
                } else {
                    blank(opening)
                };
                info + &blank(body)
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) if depth < MAX_DEPTH => {
                indented(text, depth)
            }
            _ => continue,
        };
        if let Some(before) = page.get(visible.len()..span.start) {
            visible += before;
            visible += &shown;
        }
    }
    visible += &page[visible.len()..];
    visible
}

/// What CommonMark takes for indented code is read again from its own margin.
fn indented(text: &str, depth: usize) -> String {
    let inner = without_code(&unindented(text), depth + 1);
    let mut visible = String::with_capacity(text.len());
    let mut at = 0;
    for line in text.split_inclusive('\n') {
        let length = line.trim_start_matches([' ', '\t']).len();
        visible += &line[..line.len() - length];
        visible += &inner[at..at + length];
        at += length;
    }
    visible
}
