//! A condition: CEL, which code decides, or English, which a model does.

use std::sync::OnceLock;

use serde_json::Value;

use super::cursor::name_length;
use crate::pure::id::Instant;
use crate::pure::truth::cel;

/// A variable, and the fields below it.
pub type Path = (String, Vec<Value>);

pub struct Condition {
    pub text: String,
    pub line: usize,
    /// It stands between `**`, so an unknown name in it is a word.
    is_marked: bool,
    compiled: OnceLock<(cel::Condition, Vec<Path>, Vec<String>)>,
}

/// A name that is not known, in a condition that can only be meant as CEL.
pub(super) struct UnknownName(pub String);

impl Condition {
    pub(super) fn new(text: String, line: usize, is_marked: bool) -> Self {
        Self {
            text,
            line,
            is_marked,
            compiled: OnceLock::new(),
        }
    }

    /// Settles which kind it is.
    pub(super) fn resolve(&self, is_known: &dyn Fn(&str) -> bool) -> Result<(), UnknownName> {
        let (source, mut paths) = for_cel(&self.text, is_known);
        let Some(cel) = cel::Condition::parse(&source)
            .ok()
            .filter(|cel| cel.unknown_function().is_none())
        else {
            return Ok(());
        };
        let mut names: Vec<_> = (0..paths.len()).map(stand_in).collect();
        for name in cel.free_variables() {
            match name {
                _ if name == "now" || names.iter().any(|known| known == name) => {}
                _ if is_known(name) => {
                    names.push(name.to_owned());
                    paths.push((name.to_owned(), Vec::new()));
                }
                _ if !self.is_marked
                    && self.text.contains(['.', '=', '<', '>', '&', '|', '(', '[']) =>
                {
                    return Err(UnknownName(name.to_owned()));
                }
                _ => return Ok(()),
            }
        }
        drop(self.compiled.set((cel, paths, names)));
        Ok(())
    }

    /// What it reads, if it is CEL.
    pub fn paths(&self) -> Option<&[Path]> {
        Some(&self.compiled.get()?.1)
    }

    /// Given the values at `paths`. `None` if it is English.
    pub fn decide(&self, values: &[Value], now: Instant) -> Option<Result<bool, cel::Error>> {
        let (cel, _, names) = self.compiled.get()?;
        Some(
            cel.holds(
                &names
                    .iter()
                    .map(String::as_str)
                    .zip(values)
                    .collect::<Vec<_>>(),
                now,
            ),
        )
    }
}

fn stand_in(at: usize) -> String {
    format!("_path{at}")
}

/// Puts a name of CEL's kind in the place of each path from a variable, so that hyphens, `.length` and missing
/// fields mean what they do in the rest of the script.
fn for_cel(text: &str, is_known: &dyn Fn(&str) -> bool) -> (String, Vec<Path>) {
    let mut out = String::new();
    let mut paths = Vec::new();
    let mut quote = None;
    let mut rest = text;
    let is_a_macros = |name: &str| {
        ["all", "exists", "exists_one", "map", "filter"]
            .iter()
            .any(|it| text.contains(&format!(".{it}({name},")))
    };
    while let Some(c) = rest.chars().next() {
        let length = match quote {
            Some(_) if c == '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            Some(_) => c.len_utf8(),
            None => word_length(rest).max(c.len_utf8()),
        };
        let word;
        (word, rest) = rest.split_at(length);
        let is_name = quote.is_none() && name_length(word) > 0;
        if is_name && out.ends_with('.') && word.contains('-') {
            out.pop();
            out += &format!("[\"{word}\"]");
        } else if is_name
            && !out.ends_with('.')
            && !rest.starts_with('(')
            && word != "now"
            && is_known(word)
            && !is_a_macros(word)
        {
            let mut steps = Vec::new();
            let tests_presence = out.ends_with("has(");
            while let Some(after) = rest.strip_prefix('.')
                && let (field, beyond) = after.split_at(word_length(after))
                && !field.is_empty()
                && !beyond.starts_with('(')
                && !(tests_presence && beyond.starts_with(')'))
            {
                steps.push(field.into());
                rest = beyond;
            }
            out += &stand_in(paths.len());
            paths.push((word.to_owned(), steps));
        } else {
            out += word;
        }
        quote = match quote {
            Some(open) if open == c => None,
            None if c == '"' || c == '\'' => Some(c),
            same => same,
        };
    }
    (out, paths)
}

/// In `n-1` the hyphen is a minus.
fn word_length(text: &str) -> usize {
    let word = &text[..name_length(text)];
    word.match_indices('-')
        .find(|(at, _)| word[at + 1..].bytes().all(|byte| byte.is_ascii_digit()))
        .map_or(word.len(), |(at, _)| at)
}
