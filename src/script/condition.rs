//! A condition: CEL, which code decides, or English, which a model does.

use std::sync::OnceLock;

use serde_json::Value;

use super::cursor::name_length;
use crate::id::Instant;
use crate::truth::cel;

/// Stands for a hyphen in a variable's name, which CEL would read as a minus.
const HYPHEN: &str = "__h__";

pub struct Condition {
    pub text: String,
    pub line: usize,
    compiled: OnceLock<Compiled>,
}

struct Compiled {
    cel: cel::Condition,
    variables: Vec<String>,
}

impl Condition {
    pub(super) fn new(text: String, line: usize) -> Self {
        Self { text, line, compiled: OnceLock::new() }
    }

    /// Settles which kind it is. An error is an unknown name in what can only be meant as CEL.
    pub(super) fn resolve(&self, is_known: &dyn Fn(&str) -> bool) -> Result<(), String> {
        let Some(cel) =
            cel::Condition::parse(&for_cel(&self.text, is_known)).ok().filter(|cel| cel.unknown_function().is_none())
        else {
            return Ok(());
        };
        let mut variables: Vec<_> = cel
            .free_variables()
            .into_iter()
            .filter(|name| *name != "now")
            .map(|name| name.replace(HYPHEN, "-"))
            .collect();
        variables.sort();
        variables.dedup();
        match variables.iter().find(|name| !is_known(name)) {
            Some(unknown) if self.text.contains(['.', '=', '<', '>', '&', '|', '(', '[']) => {
                return Err(unknown.clone());
            }
            Some(_) => {}
            None => drop(self.compiled.set(Compiled { cel, variables })),
        }
        Ok(())
    }

    /// The variables that it reads, if it is CEL.
    pub fn variables(&self) -> Option<&[String]> {
        Some(&self.compiled.get()?.variables)
    }

    /// Given the values of `variables`. `None` if it is English.
    pub fn decide(&self, values: &[&Value], now: Instant) -> Option<Result<bool, cel::Error>> {
        let Compiled { cel, variables } = self.compiled.get()?;
        let names: Vec<_> = variables.iter().map(|name| name.replace('-', HYPHEN)).collect();
        Some(cel.holds(&names.iter().map(String::as_str).zip(values.iter().copied()).collect::<Vec<_>>(), now))
    }
}

/// Rewrites `a-b.c-d`, and leaves strings and `n-1` alone.
fn for_cel(mut rest: &str, is_known: &dyn Fn(&str) -> bool) -> String {
    let (mut out, mut quote) = (String::new(), None);
    while let Some(c) = rest.chars().next() {
        let length = match quote {
            Some(_) if c == '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            Some(_) => c.len_utf8(),
            None => name_length(rest).max(c.len_utf8()),
        };
        let word;
        (word, rest) = rest.split_at(length);
        let is_joined = quote.is_none()
            && word.split_once('-').is_some_and(|(first, second)| !first.is_empty() && name_length(second) > 0);
        if is_joined && out.ends_with('.') {
            out.pop();
            out += &format!("[\"{word}\"]");
        } else if quote.is_none() && is_known(word) {
            out += &word.replace('-', HYPHEN);
        } else {
            out += word;
        }
        quote = match quote {
            Some(open) if open == c => None,
            None if c == '"' || c == '\'' => Some(c),
            same => same,
        };
    }
    out
}
