//! Reads values out of a generator's settings, which may be a program and so are never run.

use std::ops::Range;

use serde_json::Value;

/// The value of a key in settings of any common format, on a line of its own or in braces.
pub(super) fn setting(text: &str, key: &str) -> Option<String> {
    let lines = text
        .lines()
        .map(|line| line.trim_start_matches(['\u{feff}', ' ', '\t']));
    let mut entries = lines
        .filter(|line| !line.starts_with(['#', '/', '*']))
        .flat_map(|line| line.split(['{', ',']));
    entries.find_map(|entry| {
        let entry = entry.trim_start_matches([' ', '"', '\'']);
        let (name, rest) = entry.split_at_checked(key.len())?;
        let value = rest.trim_start_matches([' ', '"', '\'']);
        let value = value.strip_prefix([':', '='])?.trim_start();
        let quoted = value
            .strip_prefix(['"', '\'', '`'])
            .and_then(|rest| rest.split(['"', '\'', '`']).next());
        let value = quoted.or(value.split(['#', '}']).next())?;
        name.eq_ignore_ascii_case(key)
            .then(|| value.trim().to_owned())
    })
}

pub(super) fn opening(text: &str, name: &str, bracket: char) -> Option<Range<usize>> {
    openings(text, name, bracket).next()
}

/// The places outside comments where a name is followed by `:`, `=`, `,` or `(`, and then by this bracket.
fn openings(text: &str, name: &str, bracket: char) -> impl Iterator<Item = Range<usize>> {
    text.match_indices(name).filter_map(move |(at, _)| {
        let line = text[..at].rsplit('\n').next()?.trim_start();
        if line.starts_with(['/', '*', '#']) || line.ends_with(char::is_alphanumeric) {
            return None;
        }
        let rest = text[at + name.len()..].trim_start_matches(['"', '\'', ' ']);
        let rest = rest.strip_prefix([':', '=', ',', '('])?;
        let rest = rest.trim_start().strip_prefix(bracket)?;
        Some(at..text.len() - rest.len())
    })
}

/// Where a program opens its list of languages. The options of a search box have a list of the same name.
pub(super) fn locales(text: &str, bracket: char) -> Option<Range<usize>> {
    let searches = ["search", "algolia"].map(|name| opening(text, name, '{'));
    let is_in_search = |at: usize| {
        let mut starts = searches.iter().flatten().filter(|it| it.end <= at);
        starts.any(|it| inside(&text[it.end..at]).1)
    };
    openings(text, "locales", bracket).find(|it| !is_in_search(it.start))
}

/// What is inside each pair of braces that this name opens, without the objects that are nested there.
pub(super) fn objects(text: &str, name: &str) -> impl Iterator<Item = String> {
    openings(text, name, '{').map(|opening| inside(&text[opening.end..]).0)
}

/// The same for the text after an opening brace, and whether that brace is still open at its end.
pub(super) fn inside(text: &str) -> (String, bool) {
    let mut own = String::new();
    let mut depth = 1;
    for c in text.chars() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match depth {
            0 => break,
            1 => own.push(c),
            _ => {}
        }
    }
    (own, depth > 0)
}

/// A value in the first object of this name.
pub(super) fn option(text: &str, object: &str, key: &str) -> Option<String> {
    setting(&objects(text, object).next()?, key)
}

/// The names of the entries in such an object.
pub(super) fn keys(object: &str) -> Vec<String> {
    let name = |entry: &str| {
        let name = entry.split_once(':')?.0.split_whitespace().last()?;
        Some(name.trim_matches(['"', '\'']).to_owned())
    };
    object.split(',').filter_map(name).collect()
}

/// The lines of a MkDocs plugin's options, if the settings use it.
pub(super) fn plugin(text: &str, name: &str) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let is_it = |line: &&str| line[indent(line)..].split(':').next().map(str::trim) == Some(name);
    let is_other_key = |line: &&str| line.starts_with(char::is_alphabetic);
    let mut lines = text.lines().skip_while(|line| !line.starts_with("plugins"));
    lines.next()?;
    let mut lines = lines.take_while(|line| !is_other_key(line));
    let first = lines.find(is_it)?;
    let is_option = |line: &&str| {
        indent(line) > indent(first) || line.trim().is_empty() || line.trim().starts_with('#')
    };
    let options = Vec::from_iter([first].into_iter().chain(lines.take_while(is_option)));
    Some(options.join("\n"))
}

/// Settings that are data, as Hugo's are. Those that cannot be read are null.
pub(super) fn data(text: &str, path: &str) -> Value {
    let text = text.trim_start_matches('\u{feff}');
    if path.ends_with(".toml") {
        toml::from_str(text).unwrap_or_default()
    } else {
        serde_saphyr::from_str(text).unwrap_or_default()
    }
}

/// A field in any letter case, as Hugo reads it.
pub(super) fn field<'v>(value: &'v Value, name: &str) -> &'v Value {
    let mut fields = value.as_object().into_iter().flatten();
    let found = fields.find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Value::Null, |(_, value)| value)
}
