//! Front matter, in YAML or TOML. Its `title` and `description` are blocks.

use std::collections::BTreeMap;
use std::ops::Range;

use super::line;
use crate::pure::blocks::page::{Kind, Page, Quoting};

/// A longer value is copied.
const MAX_VALUE_BYTES: usize = 16 << 10;

/// A key with its value, or a line that opens or closes the front matter.
pub(super) struct Field {
    pub span: Range<usize>,
    pub value: Option<(Kind, Value)>,
}

pub(super) struct Value {
    pub body: Range<usize>,
    pub text: String,
    pub quoting: Quoting,
    pub indent: String,
}

/// The fields of the page's front matter, if it has any.
pub(super) fn fields(text: &str, lines: &[Range<usize>]) -> Vec<Field> {
    let line = |number: usize| text[lines[number].clone()].trim_end();
    let is_toml = !lines.is_empty() && line(0) == "+++";
    if lines.is_empty() || !(is_toml || line(0) == "---") {
        return Vec::new();
    }
    let Some(last) = (1..lines.len()).find(|number| [line(0), "..."].contains(&line(*number)))
    else {
        return Vec::new();
    };
    let is_key = |line: &str| {
        line.split_once(':')
            .is_some_and(|(key, _)| !key.trim_end().contains(' '))
    };
    let first = (1..last)
        .map(line)
        .find(|line| !line.is_empty() && !line.starts_with('#'));
    if !is_toml && !first.is_none_or(is_key) {
        return Vec::new();
    }
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut is_in_string = false;
    for number in (0..=last).filter(|number| !line(*number).is_empty()) {
        let goes_on = is_in_string || (!is_toml && line(number).starts_with([' ', '\t']));
        match spans.last_mut() {
            Some(span) if goes_on && number < last => span.end = lines[number].end,
            _ => spans.push(lines[number].clone()),
        }
        is_in_string ^= is_toml
            && ["\"\"\"", "'''"]
                .iter()
                .any(|marks| line(number).matches(marks).count() == 1);
    }
    // What follows a TOML table's name belongs to that table.
    let top = spans
        .iter()
        .take_while(|span| !text[span.start..].starts_with('['))
        .count();
    let field = |(place, span): (usize, Range<usize>)| Field {
        value: if place < top {
            block(text, span.clone(), is_toml)
        } else {
            None
        },
        span,
    };
    spans.into_iter().enumerate().map(field).collect()
}

/// For each piece of the front matter, the field that it belongs to, after the name of its TOML table if it has one.
pub(super) fn names(page: &Page) -> Vec<Option<(&str, &str)>> {
    let (mut table, mut name) = ("", None);
    let mut names = Vec::new();
    for (at, piece) in page.pieces[..page.front].iter().enumerate() {
        let field = page.whole(piece);
        if field.starts_with('[') {
            table = field.trim_end();
        }
        if at + 1 == page.front || field.starts_with(['[', '#']) {
            name = None;
        } else if !field.starts_with(['-', ' ', '\t']) {
            name = field
                .split_once([':', '='])
                .map(|(key, _)| (table, key.trim_end().trim_matches(['"', '\''])))
                .or(name);
        }
        names.push(name);
    }
    names
}

/// The value of a field that is a piece of its own.
fn block(text: &str, field: Range<usize>, is_toml: bool) -> Option<(Kind, Value)> {
    let (name, rest) = text[field.clone()].split_once(if is_toml { '=' } else { ':' })?;
    let kind = match name.trim_end().to_ascii_lowercase().as_str() {
        "title" => Kind::Title,
        "description" => Kind::Description,
        _ => return None,
    };
    Some((
        kind,
        value(text, field.end - rest.len()..field.end, is_toml)?,
    ))
}

/// What is written after a key's `:` or `=`, if that is text.
pub(super) fn value(text: &str, span: Range<usize>, is_toml: bool) -> Option<Value> {
    if span.len() > MAX_VALUE_BYTES {
        return None;
    }
    let mut rest = text[span.clone()].trim_ascii_start();
    if !is_toml && rest.starts_with(['|', '>']) {
        let (_, lines) = rest.split_once('\n')?;
        let lines = lines.trim_start_matches(['\r', '\n']);
        rest = lines.trim_ascii_start();
        let start = span.end - rest.len();
        return Some(Value {
            body: start..start + rest.trim_ascii_end().len(),
            text: rest.lines().map(str::trim).collect::<Vec<_>>().join("\n"),
            quoting: Quoting::None,
            indent: lines[..lines.len() - rest.len()].to_owned(),
        });
    }
    let decoded = decode(&text[span.clone()], is_toml)?;
    let start = span.end - rest.len();
    let mut comments = rest.match_indices(" #").map(|(at, _)| at).take(8);
    let comment = comments
        .find(|at| decode(&text[span.start..start + at], is_toml).as_ref() == Some(&decoded));
    let quoting = match rest.bytes().next()? {
        b'&' | b'*' | b'!' => return None,
        b'\'' if !is_toml => Quoting::Single,
        b'"' | b'\'' => Quoting::Double,
        _ => Quoting::Plain,
    };
    let body = start..start + rest[..comment.unwrap_or(rest.len())].trim_ascii_end().len();
    Some(Value {
        body,
        text: decoded.trim().to_owned(),
        quoting,
        indent: String::new(),
    })
}

fn decode(value: &str, is_toml: bool) -> Option<String> {
    let map: BTreeMap<String, serde_json::Value> = if is_toml {
        toml::from_str(&format!("key = {value}")).ok()?
    } else {
        serde_saphyr::from_str(&format!("key: {value}")).ok()?
    };
    map.into_values().next()?.as_str().map(str::to_owned)
}

/// A value as it is written. Double quotes can hold any text, in YAML and TOML alike.
pub(super) fn encode(text: &str, quoting: Quoting) -> String {
    let is_one_line = !text.contains(char::is_control);
    let is_plain = || {
        let is_word = ["yes", "no", "on", "off", "y", "n"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word));
        let is_marked = text.starts_with(|c: char| c.is_ascii() && !c.is_ascii_alphabetic())
            || line::is_option(text);
        !is_word && !is_marked && decode(text, false).as_deref() == Some(text)
    };
    match quoting {
        Quoting::Plain if is_one_line && is_plain() => text.to_owned(),
        Quoting::Single if is_one_line => format!("'{}'", text.replace('\'', "''")),
        _ => serde_json::Value::from(text).to_string(),
    }
}
