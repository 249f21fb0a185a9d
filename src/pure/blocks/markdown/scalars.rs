//! Finds the values of front matter at any depth, with their places. A parser of YAML or TOML would give no places.

use std::ops::Range;

use super::attributes::closing_quote;
use crate::pure::blocks::page::Page;

/// Values that are nested deeper are left alone.
const MAX_DEPTH: usize = 16;

pub(super) struct Scalar<'a> {
    /// The keys that lead to it. An item of a list has the list's.
    pub keys: Vec<&'a str>,
    /// As it is written, with its quotes and any comment after it.
    pub span: Range<usize>,
    pub is_toml: bool,
    /// It stands in brackets or braces, where a comma would end it unless it is in quotes.
    pub is_inline: bool,
}

struct Reader<'a> {
    /// The page, up to the line that closes its front matter.
    text: &'a str,
    is_toml: bool,
    found: Vec<Scalar<'a>>,
}

pub(super) fn of(page: &Page) -> Vec<Scalar<'_>> {
    let [first, .., last] = &page.pieces[..page.front] else {
        return Vec::new();
    };
    let mut reader = Reader {
        text: &page.text[..last.gap.end],
        is_toml: page.body(first).starts_with("+++"),
        found: Vec::new(),
    };
    if reader.is_toml {
        reader.inline(first.end..last.gap.end, Vec::new());
    } else {
        reader.yaml(first.end);
    }
    reader.found
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn unquoted(key: &str) -> &str {
    key.trim().trim_matches(['"', '\''])
}

/// The key that a line of YAML starts with, and the length of that with its colon.
fn key(line: &str) -> Option<(&str, usize)> {
    let (key, rest) = line.split_once(':')?;
    let name = unquoted(key);
    let is_name = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let is_open_string = key.matches(['"', '\'']).count() == 1;
    (is_name && !is_open_string && (rest.is_empty() || rest.starts_with([' ', '\t'])))
        .then_some((name, key.len() + 1))
}

impl<'a> Reader<'a> {
    fn yaml(&mut self, mut start: usize) {
        let text = self.text;
        let mut lines = Vec::new();
        for line in text[start..].split_inclusive(['\n', '\r']) {
            if !line.trim().is_empty() {
                lines.push(start..start + line.trim_end().len());
            }
            start += line.len();
        }
        let mut open: Vec<(usize, &str)> = Vec::new();
        let mut lines = lines.into_iter().peekable();
        while let Some(line) = lines.next() {
            let mut rest = text[line.clone()].trim_start();
            // A value goes on in the lines that are indented past this column.
            let mut margin = indent(&text[line.clone()]).saturating_sub(1);
            while let Some(item) = rest.strip_prefix("- ") {
                margin = line.len() - rest.len();
                rest = item.trim_start();
            }
            if rest.starts_with('#') {
                continue;
            }
            let column = line.len() - rest.len();
            open.retain(|(at, _)| *at < column);
            if let Some((name, length)) = key(rest).filter(|_| open.len() < MAX_DEPTH) {
                open.push((column, name));
                margin = column;
                rest = rest[length..].trim_start();
            }
            if rest.is_empty() || rest == "-" || rest.starts_with(['#', '&']) {
                continue;
            }
            let mut span = line.end - rest.len()..line.end;
            while let Some(next) = lines.next_if(|next| indent(&text[next.clone()]) > margin) {
                span.end = next.end;
            }
            let keys = open.iter().map(|(_, name)| *name).collect();
            if rest.starts_with(['{', '[']) {
                self.inline(span, keys);
            } else {
                self.found.push(Scalar {
                    keys,
                    span,
                    is_toml: false,
                    is_inline: false,
                });
            }
        }
    }

    /// Reads values in brackets and braces. All of TOML is read so, with the names of its tables.
    fn inline(&mut self, span: Range<usize>, mut keys: Vec<&'a str>) {
        let text = self.text;
        let mut outer: Vec<usize> = Vec::new();
        let mut key: Option<&str> = None;
        let mut at = span.start;
        loop {
            let rest = text[at..span.end].trim_start_matches([' ', '\t', '\r', '\n', ',']);
            at = span.end - rest.len();
            let line = rest.split(['\r', '\n']).next().unwrap_or(rest);
            let names = key.into_iter().flat_map(|key| key.split('.').map(unquoted));
            match rest.chars().next() {
                None => return,
                Some(_) if outer.len() > MAX_DEPTH => return,
                Some('#') => at += line.len(),
                Some('[') if self.is_toml && outer.is_empty() && key.is_none() => {
                    let name = line.trim_start_matches('[').split(']').next();
                    keys = name.unwrap_or(line).split('.').map(unquoted).collect();
                    at += line.len();
                }
                Some('[' | '{') => {
                    outer.push(keys.len());
                    keys.extend(names);
                    key = None;
                    at += 1;
                }
                Some(']' | '}') => {
                    keys.truncate(outer.pop().unwrap_or(0));
                    key = None;
                    at += 1;
                }
                Some(_) => {
                    let word = &rest[..self.word(rest)];
                    let after = rest[word.len()..].trim_start_matches(' ');
                    if let Some(value) = after.strip_prefix(if self.is_toml { '=' } else { ':' }) {
                        key = Some(word);
                        at = span.end - value.len();
                        continue;
                    }
                    self.found.push(Scalar {
                        keys: keys.iter().copied().chain(names).collect(),
                        span: at..at + word.trim_end().len(),
                        is_toml: self.is_toml,
                        is_inline: true,
                    });
                    key = None;
                    at += word.len();
                }
            }
        }
    }

    /// The length of the key or the value that a text starts with.
    fn word(&self, text: &str) -> usize {
        let length = match text.as_bytes() {
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] if self.is_toml => {
                text[3..].find(&text[..3]).map(|at| at + 6)
            }
            [b'"', ..] => closing_quote(&text[1..], '"').map(|at| at + 2),
            [b'\'', ..] => {
                let mut is_open = false;
                text.find(|c| {
                    is_open ^= c == '\'';
                    !is_open && c != '\''
                })
            }
            _ => {
                let ends = |(at, c): &(usize, char)| match c {
                    '=' => self.is_toml,
                    ':' => !self.is_toml && text[at + 1..].starts_with(char::is_whitespace),
                    _ => ",]}\r\n".contains(*c),
                };
                text.char_indices().find(ends).map(|(at, _)| at)
            }
        };
        length.unwrap_or(text.len())
    }
}
