//! Reads a `gate`, and finds one in text that does not parse, so that no model is handed it.

use super::cursor::{Cursor, name_length};
use super::{Expr, Result};

pub(super) const HOW: &str =
    "write `let answer = gate \"QUESTION\"`, or `let answer = gate(PAYLOAD)`";

impl Cursor<'_> {
    /// Whether a gate starts here. A variable may be named `gate`.
    pub fn is_at_gate(&self) -> bool {
        let rest = self.rest.strip_prefix("await ").unwrap_or(self.rest);
        let after = rest.trim_start_matches(' ').strip_prefix("gate");
        after.is_some_and(|it| it.trim_start_matches(' ').starts_with(['"', '(', '{']))
    }

    /// `name: value` lines under its text are its payload.
    pub fn gate(&mut self) -> Result<Expr> {
        self.keyword("await");
        self.keyword("gate");
        self.script.gate.get_or_insert(self.line);
        let outer = self.indent;
        let mut parts = if self.eat("(") {
            self.items(")", Self::expression)?
        } else {
            vec![self.atom(true)?]
        };
        self.indent = outer;
        let fields = self.properties()?;
        if !fields.is_empty() {
            parts.push(Expr::Object(fields));
        }
        if !matches!(parts.len(), 1 | 2) {
            return self.wrong(format!("a gate takes a question, a payload or both; {HOW}"));
        }
        Ok(Expr::Gate(parts))
    }
}

/// Whether a sentence or a condition has `gate(…)` or `gate "…"` in it.
pub fn calls_a_gate(text: &str) -> bool {
    gates(text).any(|(_, after)| {
        after.starts_with(" \"") || (after.starts_with('(') && !after.starts_with("()"))
    })
}

/// Whether a line of code may be meant as a gate, in any spelling.
pub fn may_be_a_gate(line: &str) -> bool {
    let is_statement = |(before, after): (&str, &str)| {
        let before = before.trim();
        let starts_a_value =
            matches!(before, "" | "return") || before.ends_with('=') || before.ends_with("await");
        let after = after.trim();
        let goes_on = name_length(after) > 0 || after.starts_with(['"', '\'', '(', '{', '*']);
        starts_a_value && (goes_on || after == ":")
    };
    !line.trim_start().starts_with('#') && (calls_a_gate(line) || gates(line).any(is_statement))
}

/// What stands before and after each word `gate`.
fn gates(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_of_a_name = |c: char| c.is_alphanumeric() || "_-./".contains(c);
    text.match_indices("gate")
        .map(|(at, word)| (&text[..at], &text[at + word.len()..]))
        .filter(move |(before, after)| {
            !before.ends_with(is_of_a_name) && !after.starts_with(is_of_a_name)
        })
}
