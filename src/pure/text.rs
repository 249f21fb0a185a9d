//! Keeps text from outside as text, wherever we show or commit it.

use std::borrow::Cow;

/// Escapes control characters but newlines and tabs, so that no escape sequence reaches a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |c: char| {
        if is_unsafe(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.to_string()
        }
    };
    text.replace("\r\n", "\n")
        .chars()
        .map(escape)
        .collect::<String>()
        .into()
}

/// Printable, on one line.
pub fn one_line(text: &str) -> String {
    squeezed(&printable(text))
}

/// At most `max` characters, with a mark where it was cut.
pub fn cut(text: &str, max: usize) -> Cow<'_, str> {
    text.char_indices()
        .nth(max)
        .map_or(text.into(), |(at, _)| format!("{}…", &text[..at]).into())
}

/// `a, b, c and 4 more`.
pub fn list<T: ToString>(items: &[T], max: usize) -> String {
    list_of(&items[..items.len().min(max)], items.len())
}

/// The same, given only the first of so many.
pub fn list_of<T: ToString>(first: &[T], all: usize) -> String {
    let shown = first
        .iter()
        .map(T::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    if all > first.len() {
        format!("{shown} and {} more", all - first.len())
    } else {
        shown
    }
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// As one word of a shell line.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or_default()
}

/// Text for HTML or XML, between tags or in a quoted attribute.
pub fn markup(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '"' => "&quot;".to_owned(),
        '\'' => "&#39;".to_owned(),
        '\u{fffe}' | '\u{ffff}' => "\u{fffd}".to_owned(),
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// On one line, with each mark that Markdown or Mermaid could act on as `<prefix><code point>;`.
pub fn entities(text: &str, prefix: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_punctuation() && !"-./,;".contains(c) {
            format!("{prefix}{};", u32::from(c))
        } else {
            c.to_string()
        }
    };
    one_line(text).chars().map(escape).collect()
}

pub const COUNT: &str = "expected a whole number, such as 50000, 50k or 2m";

/// `k` and `m` are a thousand and a million, as they are in prices.
pub fn parse_count(text: &str) -> Option<u64> {
    let text = text.to_lowercase().replace('_', "");
    let (digits, unit) = [("k", 1000), ("m", 1_000_000)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((&text, 1));
    digits.parse::<u64>().ok()?.checked_mul(unit)
}

/// Why something cannot be used, where the words are all that there is to say.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Objection(pub String);

impl<T: AsRef<str>> From<T> for Objection {
    fn from(words: T) -> Self {
        Self(words.as_ref().to_owned())
    }
}

const BYTE_ORDER_MARK: &str = "\u{feff}";

pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches(BYTE_ORDER_MARK)
}

pub fn bytes_without_bom(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix(BYTE_ORDER_MARK.as_bytes())
        .unwrap_or(bytes)
}

/// A file's text, without a byte-order mark and with `\n` for `\r\n`.
pub fn of_file(bytes: &[u8]) -> String {
    without_bom(&String::from_utf8_lossy(bytes)).replace("\r\n", "\n")
}

/// The last `max` bytes of what a program printed.
pub fn tail(bytes: &[u8], max: usize) -> Cow<'_, str> {
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(max)..])
}

/// With each run of white space as one space, and none at the ends.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// On one line of at most `max` characters.
pub fn excerpt(text: &str, max: usize) -> String {
    cut(&one_line(text), max).into_owned()
}

/// Whether a list of words with spaces between them has this one.
pub fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// Whether it holds only ASCII letters, digits and these marks.
pub fn is_plain(text: &str, marks: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}
