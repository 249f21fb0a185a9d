//! Periods that depend on the job's own truth, as in "hourly while `live`, weekly after".

use serde::{Deserialize, Serialize};

use super::calendar;
use super::fields::{self, Fields};
use super::words::{Token, follows, phrase, says};
use crate::pure::id::Instant;
use crate::pure::truth::Packed;
use crate::pure::truth::cel::{Condition, Shape};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    pub seconds: u64,
    /// A CEL condition over `truth`. A pace with none applies while no other does.
    pub when: Option<String>,
}

impl Pace {
    /// The period for this truth, if it has one. While a condition cannot be decided, the shortest of all stands.
    pub fn choose(paces: &[Self], truth: &Packed, now: Instant) -> Option<u64> {
        let mut applying = Vec::new();
        for pace in paces {
            let Some(source) = &pace.when else { continue };
            match Condition::parse(source)
                .and_then(|it| it.holds_for(&[("truth", truth.part())], now))
            {
                Ok(true) => applying.push(pace.seconds),
                Ok(false) => {}
                Err(_) => return paces.iter().map(|pace| pace.seconds).min(),
            }
        }
        let otherwise = paces
            .iter()
            .filter(|pace| pace.when.is_none())
            .map(|pace| pace.seconds);
        applying.into_iter().min().or(otherwise.min())
    }

    pub fn describe(&self) -> String {
        let every = jiff::SignedDuration::from_secs(self.seconds.cast_signed());
        match &self.when {
            Some(condition) => format!("every {every:#} while `{condition}`"),
            None => format!("every {every:#} otherwise"),
        }
    }
}

/// The condition that a clause puts on its timing.
pub enum Proviso {
    /// It has none, or one that the truth cannot decide, such as "during an audit".
    None,
    /// In CEL.
    OnTruth(String),
    /// It names this field, in words that no rule reads.
    Unclear(String),
}

pub fn proviso(clause: &[Token], fields: &Fields) -> Proviso {
    let is_marker = |at: &usize| {
        let starts = clause[*at].is("while|when|whenever|if|until|till|unless")
            || follows(clause, *at + 1, "as long as");
        let is_once = clause[*at].is("once|after")
            && clause
                .get(at + 1)
                .is_some_and(|next| !next.is("a|an|per|every|each"));
        // In "daily, and when `stock` is low", the condition adds a reason to wake.
        (starts || is_once) && (*at < 2 || !follows(clause, *at, "and|or|also|even|see|check"))
    };
    let period_at = (0..clause.len()).find(|at| calendar::period(clause, *at).is_some());
    let Some(marker) = (0..clause.len())
        .filter(is_marker)
        .find(|at| !condition(clause, *at, period_at).is_empty())
    else {
        return Proviso::None;
    };
    let words = condition(clause, marker, period_at);
    let is_apart = period_at.is_some_and(|at| at > marker && follows_a_list(&clause[marker..at]));
    if is_apart
        || says(
            words,
            "change|changes|changed|moves|moved|lapses|lapsed|arrives|arrive",
        )
    {
        return Proviso::None;
    }
    match in_cel(words, fields) {
        Some(cel) if clause[marker].is("until|till|unless") => {
            Proviso::OnTruth(format!("!({cel})"))
        }
        Some(cel) => Proviso::OnTruth(cel),
        None => named_field(words, fields).map_or(Proviso::None, Proviso::Unclear),
    }
}

/// Whether the period comes as a further item, as in "when it is due, and at least daily".
fn follows_a_list(between: &[Token]) -> bool {
    says(between, ", and|or")
        || says(between, "and|or at least")
        || between.last().is_some_and(|it| it.is("and|or"))
}

/// The words of the condition that starts after `marker`.
fn condition(clause: &[Token], marker: usize, period_at: Option<usize>) -> &[Token] {
    let ends =
        |at: &usize| Some(*at) == period_at || clause[*at].is(",|;|—|:|.|then|otherwise|else");
    let end = (marker + 1..clause.len())
        .find(ends)
        .unwrap_or(clause.len());
    &clause[marker + 1..end]
}

fn named_field(words: &[Token], fields: &Fields) -> Option<String> {
    let is_field = |at: &usize| {
        let word = &words[*at];
        match word.is_code() {
            true => word
                .text
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|it| it == "truth" || fields.mentions(it)),
            false => fields.is_top(&word.text) && phrase(words, at + 1, "is|are|has|exceeds"),
        }
    };
    (0..words.len())
        .filter(is_field)
        .map(|at| words[at].text.clone())
        .find(|name| name != "valid_until")
}

fn in_cel(words: &[Token], fields: &Fields) -> Option<String> {
    let is_denied = words.iter().filter(|it| it.negates()).count() == 1;
    let mut words = words.to_vec();
    words.retain(|it| {
        !it.negates() && !it.is("the|its|it|'s|still|longer|field|is|are|stays|remains|equals|says")
    });
    let cel = match &words[..] {
        [only] => alone(only, fields)?,
        // In "while the match is live", the first word only says what the truth is about.
        [subject, value] if subject.is_word() && !fields.mentions(&subject.text) => {
            alone(value, fields)?
        }
        [field, value] => compared(field, value, fields)?,
        [field, relation @ .., number] => {
            let signs = [
                ("above|over|exceeds|>", ">"),
                ("below|under|<", "<"),
                ("at least", ">="),
                ("at most", "<="),
            ];
            let signs = signs
                .into_iter()
                .chain([("more|greater than", ">"), ("less|fewer than", "<")]);
            let is_it = |(words, _): &(&str, &str)| {
                words.split(' ').count() == relation.len() && phrase(relation, 0, words)
            };
            let (_, sign) = { signs }.find(is_it)?;
            format!("{} {sign} {}", path(field, fields)?, number_in(number)?)
        }
        [] => return None,
    };
    Some(if is_denied { format!("!({cel})") } else { cel })
}

/// A whole condition in a code span, a field that is true or false, or a value that only one field takes.
fn alone(word: &Token, fields: &Fields) -> Option<String> {
    if word.is_code() && !fields::is_path(&word.text) {
        let cel = fields::with_truth(&word.text, &["truth"], &|_| true)?;
        return (Condition::parse(&cel).ok()?.shape() != Shape::Value).then_some(cel);
    }
    match fields.taking(&word.text)[..] {
        [field] if !fields.is_top(&word.text) && fields::is_path(field) => {
            is_text(&format!("truth.{field}"), word)
        }
        _ => path(word, fields),
    }
}

fn compared(field: &Token, value: &Token, fields: &Fields) -> Option<String> {
    let path = path(field, fields)?;
    let text = value.text.to_lowercase();
    match text.as_str() {
        "true" => Some(path),
        "false" => Some(format!("!{path}")),
        "null" => Some(format!("{path} == null")),
        "empty" => Some(format!("size({path}) == 0")),
        "non-empty" | "nonempty" => Some(format!("size({path}) > 0")),
        _ if let Some(number) = number_in(value) => Some(format!("{path} == {number}")),
        // In "`stock` is low", a word that the field's bullet lacks describes the value and is not it.
        _ if value.is_code() || fields.taking(&value.text).contains(&field.text.as_str()) => {
            is_text(&path, value)
        }
        _ => None,
    }
}

/// Unlike `==`, a match cannot be decided for a value that is no text, and so does not slow the job down unseen.
fn is_text(path: &str, value: &Token) -> Option<String> {
    let text = value.text.trim_matches(['"', '\'']);
    let is_plain = text
        .chars()
        .all(|c| c.is_alphanumeric() || "-_ ".contains(c));
    is_plain.then(|| format!("{path}.matches('(?i)^{text}$')"))
}

fn number_in(token: &Token) -> Option<String> {
    let is_number =
        token.text.starts_with(|c: char| c.is_ascii_digit()) && token.text.parse::<f64>().is_ok();
    is_number
        .then(|| token.text.clone())
        .or_else(|| super::words::number(token).map(|number| number.to_string()))
}

fn path(word: &Token, fields: &Fields) -> Option<String> {
    let name = word.text.strip_prefix("truth.").unwrap_or(&word.text);
    let is_field =
        (word.is_code() || fields.mentions(name)) && fields::is_path(name) && name != "valid_until";
    is_field.then(|| format!("truth.{name}"))
}
