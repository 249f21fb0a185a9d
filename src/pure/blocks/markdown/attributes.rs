//! The values inside a tag, a component, a shortcode or an expression.

use std::ops::Range;

use super::line::Tag;
use crate::pure::blocks::inline::{Class, Scanner};
use crate::pure::live::{Format, LiveCode};

pub(super) struct Attribute<'a> {
    /// The tag or shortcode that has it. It is empty for an expression.
    pub owner: &'a str,
    /// It is empty for an argument that has none.
    pub name: &'a str,
    /// The name before the last `=` outside an expression.
    pub within: &'a str,
    /// Without its quotes.
    pub span: Range<usize>,
    pub syntax: Syntax,
    /// It is part of an expression that runs, or follows a tag that holds code, so no model may change it.
    pub is_in_code: bool,
}

/// How a value is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// Between these quotes, with character references.
    Html(char),
    /// As a string of JavaScript.
    Script(char),
    /// In a shortcode's double quotes.
    Argument,
    Unquoted,
}

/// Those of all the tags in a part of the text.
pub(super) fn within(text: &str, part: Range<usize>) -> Vec<Attribute<'_>> {
    let mut found = Vec::new();
    if !text[part.clone()].contains(['<', '{']) {
        return found;
    }
    let mut is_in_code = false;
    for atom in Scanner::new(&text[part.clone()]).atoms(&Default::default()) {
        let span = part.start + atom.span.start..part.start + atom.span.end;
        let markup = &text[span.clone()];
        let is_comment = ["<!", "{/*", "{{</*", "{{%/*", "<?"]
            .iter()
            .any(|start| markup.starts_with(start));
        if matches!(atom.class, Class::Tag | Class::Placeholder)
            && markup.starts_with(['<', '{'])
            && !is_comment
        {
            for mut attribute in of_markup(text, span) {
                attribute.is_in_code |= is_in_code;
                found.push(attribute);
            }
            is_in_code |= Tag::read(markup).is_some_and(|tag| tag.holds_code());
        }
    }
    found
}

fn of_markup(text: &str, span: Range<usize>) -> Vec<Attribute<'_>> {
    let tag = Tag::read(&text[span.clone()]);
    let owner = tag.as_ref().map_or("", |tag| tag.name);
    let is_shortcode = tag.is_some() && text[span.clone()].starts_with('{');
    let mut found = Vec::new();
    let markup = &text[span.clone()];
    let runs = !is_shortcode
        && markup.contains('{')
        && !LiveCode::of(Format::Mdx, markup.as_bytes()).is_empty();
    let is_name = |c: char| c.is_ascii_alphanumeric() || "-_:@.".contains(c);
    let mut within = "";
    let mut depth = 0;
    let mut from = span.start;
    while let Some(next) = text[from..span.end].find(['"', '\'', '=']) {
        let at = from + next;
        let before = &text[span.start..at];
        let rest = &text[at + 1..span.end];
        let mark = char::from(text.as_bytes()[at]);
        depth += text[from..at].matches('{').count();
        depth -= text[from..at].matches('}').count().min(depth);
        from = at + 1;
        if mark == '=' && depth == 0 {
            within = &before[before.trim_end_matches(is_name).len()..];
        }
        let (lead, syntax) = match mark {
            '=' if rest.starts_with(['"', '\'', '{', '>', '=']) => continue,
            '=' => (before, Syntax::Unquoted),
            '"' if is_shortcode => (before.strip_suffix('=').unwrap_or(""), Syntax::Argument),
            _ if let Some(lead) = before.strip_suffix('=') => (lead, Syntax::Html(mark)),
            _ if let Some(lead) = before.strip_suffix("={") => (lead, Syntax::Script(mark)),
            _ if let Some(lead) = before.trim_end().strip_suffix(':') => {
                (lead.trim_end_matches(['"', '\'']), Syntax::Script(mark))
            }
            _ if before.ends_with(char::is_alphanumeric) => continue,
            _ => ("", Syntax::Script(mark)),
        };
        let length = match syntax {
            Syntax::Unquoted => rest.find([' ', '\t', '\r', '\n', '>', '"', '\'']),
            Syntax::Html(_) => rest.find(mark),
            Syntax::Script(_) | Syntax::Argument => closing_quote(rest, mark),
        };
        let Some(length) = length else { break };
        found.push(Attribute {
            owner,
            within,
            name: &lead[lead.trim_end_matches(is_name).len()..],
            span: from..from + length,
            syntax,
            is_in_code: runs && depth > 0,
        });
        from += length + usize::from(syntax != Syntax::Unquoted);
    }
    found
}

/// Where a string ends in which a backslash escapes the next character.
pub(super) fn closing_quote(text: &str, quote: char) -> Option<usize> {
    let mut is_escaped = false;
    text.find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    })
}

impl Syntax {
    pub fn decode(self, value: &str) -> String {
        match self {
            Self::Html(_) | Self::Unquoted => {
                let marks = [("&quot;", "\""), ("&#39;", "'"), ("&#124;", "|")];
                let decode = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
                marks.iter().fold(value.to_owned(), decode)
            }
            Self::Script(_) => {
                let unescape = |part: &str| part.replace("\\\"", "\"").replace("\\'", "'");
                Vec::from_iter(value.split("\\\\").map(unescape)).join("\\")
            }
            Self::Argument => value.replace("\\\"", "\""),
        }
    }

    /// Any line of text, as a value that ends where it should.
    pub fn encode(self, text: &str) -> String {
        match self {
            Self::Html('\'') => text.replace('\'', "&#39;"),
            Self::Html(_) => text.replace('"', "&quot;"),
            Self::Unquoted => format!("\"{}\"", text.replace('"', "&quot;")),
            // An expression with an escape, a backtick or a brace in a string would count as code.
            Self::Script(_) => text
                .replace(['\\', '`', '{', '}'], "")
                .replace('\'', "’")
                .replace('"', "”"),
            // Hugo has an escape for the quote, and none for the backslash.
            Self::Argument => text
                .replace('\\', "")
                .replace('"', "\\\"")
                .replace(">}}", "> }}")
                .replace("%}", "% }"),
        }
    }
}
