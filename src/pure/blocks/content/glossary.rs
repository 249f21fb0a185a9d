//! A glossary: the terms whose translation is fixed, and the blocks that hold them.

use foldhash::HashMap;
use serde::Serialize;

use super::Suspicion;
use super::words::{Words, is_unspaced};
use crate::pure::blocks::page::{Key, Page};

/// What may part a term from its translation. The first of these that a line has does.
const SEPARATORS: [&str; 8] = ["=>", "=", "\t", "->", "→", "＝", "：", ":"];
/// The endings that an English word takes, each with what it replaces.
const ENDINGS: [(&str, &str); 8] = [
    ("", ""),
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("ed", ""),
    ("ed", "e"),
    ("ing", ""),
    ("ing", "e"),
];

#[derive(Clone, Default)]
pub struct Glossary {
    terms: Vec<Term>,
    /// The places of the terms, by their first words.
    index: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Serialize)]
pub struct Term {
    pub term: String,
    /// The term itself, if that is to stay as it is.
    pub result: String,
    #[serde(skip)]
    words: Vec<String>,
    #[serde(skip)]
    line: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{fault}; write `term = translation`, or a term alone")]
pub struct BadGlossary {
    pub line: usize,
    fault: Fault,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Fault {
    #[error("the line has no term")]
    NoTerm,
    #[error("the term has no translation")]
    NoResult,
    #[error("the line has more than a term and its translation")]
    Columns,
    #[error("`{0}` does not part a term from its translation")]
    Separator(&'static str),
    #[error("line {0} gives this term another translation")]
    Twice(usize),
}

impl Glossary {
    pub fn read(text: &str) -> Result<Self, BadGlossary> {
        let text = text.replace("\r\n", "\n").replace('\u{feff}', "");
        let mut glossary = Self::default();
        for (line, row) in (1..).zip(text.split(['\n', '\r'])) {
            let bad = |fault| BadGlossary { line, fault };
            let Some(term) = Term::read(row, line).map_err(bad)? else {
                continue;
            };
            match glossary.place_of(&term).map(|place| &glossary.terms[place]) {
                Some(known) if known.result.to_lowercase() == term.result.to_lowercase() => {}
                Some(known) => return Err(bad(Fault::Twice(known.line))),
                None => glossary.add(term),
            }
        }
        Ok(glossary)
    }

    /// Where both give a term, the other's translation holds.
    pub fn extend(&mut self, other: Self) {
        for term in other.terms {
            match self.place_of(&term) {
                Some(place) => self.terms[place] = term,
                None => self.add(term),
            }
        }
    }

    fn add(&mut self, term: Term) {
        let first = term.words.first().cloned().unwrap_or_default();
        self.index.entry(first).or_default().push(self.terms.len());
        self.terms.push(term);
    }

    fn place_of(&self, term: &Term) -> Option<usize> {
        let places = self.index.get(term.words.first()?)?;
        places
            .iter()
            .copied()
            .find(|place| self.terms[*place].name() == term.name())
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    pub fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// The terms that any of these blocks holds, in the glossary's order.
    pub fn held_by<'t>(&self, blocks: impl IntoIterator<Item = &'t str>) -> Vec<&Term> {
        if self.is_empty() {
            return Vec::new();
        }
        let held = blocks
            .into_iter()
            .flat_map(|text| self.places_in(&Words::of(text)));
        let places: std::collections::BTreeSet<_> = held.collect();
        Vec::from_iter(places.into_iter().map(|place| &self.terms[place]))
    }

    pub fn held_by_page(&self, page: &Page) -> Vec<&Term> {
        self.held_by(page.pieces.iter().map(|piece| piece.words()))
    }

    /// Names the terms that a block holds, with their translations.
    pub fn keys(&self, text: &str) -> Vec<Key> {
        let key = |term: &Term| Key::of_bytes(&format!("{}\n{}", term.name(), term.result));
        Vec::from_iter(self.held_by([text]).into_iter().map(key))
    }

    pub(super) fn lacking(&self, source: &Words, result: &Words) -> Option<Suspicion> {
        let mut held = self
            .places_in(source)
            .into_iter()
            .map(|place| &self.terms[place]);
        let lacking = held.find(|term| !term.is_used(source, result))?;
        Some(Suspicion::LacksTerm {
            term: lacking.term.clone(),
            result: lacking.result.clone(),
        })
    }

    /// Of terms that overlap, as "pull request" and "request" do, the longer one counts.
    fn places_in(&self, text: &Words) -> Vec<usize> {
        let mut found = Vec::new();
        let mut at = 0;
        while let Some(word) = text.list.get(at) {
            let places = stems(word)
                .filter_map(|stem| self.index.get(&stem))
                .flatten();
            let held = places.filter(|place| self.terms[**place].starts(text, at));
            let size = |term: &Term| (term.words.len(), term.term.len());
            let longest = held.max_by_key(|place| size(&self.terms[**place]));
            found.extend(longest);
            at += longest.map_or(1, |place| self.terms[*place].words.len());
        }
        found
    }
}

impl Term {
    fn read(row: &str, line: usize) -> Result<Option<Self>, Fault> {
        let row = [" # ", "\t#"]
            .iter()
            .fold(row, |row, mark| row.split(mark).next().unwrap_or(row));
        let row = row.trim();
        if row.starts_with('#') || !row.contains(char::is_alphanumeric) {
            return Ok(None);
        }
        let row = row.strip_prefix("- ").unwrap_or(row);
        // These colons are part of a name or an address.
        let is_separator =
            |mark: &&&str| **mark != ":" || !(row.contains("::") || row.contains("://"));
        let parted = SEPARATORS
            .iter()
            .filter(is_separator)
            .find_map(|mark| row.split_once(mark));
        let stray = [",", ";", "|", " - ", " – ", " — "]
            .into_iter()
            .find(|mark| row.contains(mark));
        if let (None, Some(mark)) = (parted, stray) {
            return Err(Fault::Separator(mark.trim()));
        }
        let (term, result) = parted.unwrap_or((row, row));
        let term = unquoted(term);
        let result = unquoted(result);
        let words = Words::plain(term.clone()).list;
        let is_heading = words == ["term"] && result.eq_ignore_ascii_case("translation");
        if is_heading {
            return Ok(None);
        } else if words.is_empty() {
            return Err(Fault::NoTerm);
        } else if result.is_empty() {
            return Err(Fault::NoResult);
        } else if result.contains('\t') {
            return Err(Fault::Columns);
        }
        Ok(Some(Self {
            term,
            result,
            words,
            line,
        }))
    }

    /// What it is known by, in any letter case.
    pub fn name(&self) -> String {
        self.term.to_lowercase()
    }

    /// Whether it stands at this word of the text.
    fn starts(&self, text: &Words, at: usize) -> bool {
        let Some(words) = text.list.get(at..at + self.words.len()) else {
            return false;
        };
        let is_form = |(word, own): (&String, &String)| stems(word).any(|stem| stem == *own);
        // The marks of such as `C++` and `.NET` are part of the name.
        let has_marks = self.term.contains(['+', '#', '.', '@', '/']);
        words.iter().zip(&self.words).all(is_form)
            && (!has_marks || text.text.to_lowercase().contains(&self.name()))
    }

    fn is_used(&self, source: &Words, result: &Words) -> bool {
        // The name Go is not the verb.
        let is_name = self.term == self.result && self.term.contains(char::is_uppercase);
        if is_name && !source.text.contains(&self.term) {
            return true;
        }
        let said = plain_vowels(&result.text);
        let wanted = plain_vowels(&self.result);
        let words = wanted.split(|c: char| c.is_whitespace() || "-'’".contains(c));
        let mut words = Vec::from_iter(words);
        // Articles and prepositions change with what follows them.
        let is_short = |word: &str| word.chars().count() < 3 && !word.contains(is_unspaced);
        if !words.iter().all(|word| is_short(word)) {
            words.retain(|word| !is_short(word));
        }
        words
            .iter()
            .all(|word| said.contains(if is_name { word } else { root(word) }))
    }
}

impl std::fmt::Display for Term {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} = {}", self.term, self.result)
    }
}

/// Without the quotes and the no-break spaces that a spreadsheet may add.
fn unquoted(text: &str) -> String {
    let words = text.trim().trim_matches(['"', '`', '“', '”']).trim();
    words.replace('\u{a0}', " ")
}

/// The words of which this may be a form.
fn stems(word: &str) -> impl Iterator<Item = String> {
    ENDINGS.iter().filter_map(move |(ending, replaced)| {
        let stem = word.strip_suffix(ending)?;
        (ending.is_empty() || stem.len() > 2).then(|| [stem, replaced].concat())
    })
}

/// In lower case, and without the marks that inflection adds to a vowel.
fn plain_vowels(text: &str) -> String {
    let plain = |c| match c {
        'ä' => 'a',
        'ö' => 'o',
        'ü' => 'u',
        'ё' => 'е',
        _ => c,
    };
    text.to_lowercase().chars().map(plain).collect()
}

/// The start of a word that all its forms are likely to share.
fn root(word: &str) -> &str {
    if word.contains(is_unspaced) {
        // Japanese inflects in hiragana, and a Korean verb is listed with this ending.
        let root = word.trim_end_matches(|c| matches!(c, '\u{3040}'..='\u{309f}' | '하' | '다'));
        return if root.is_empty() { word } else { root };
    }
    // An accent that was saved apart from its letter is one with it in a result.
    let accent = word
        .chars()
        .position(|c| matches!(c, '\u{300}'..='\u{36f}'));
    let kept = (word.chars().count() * 2 / 3).max(3);
    let kept = accent.map_or(kept, |accent| kept.min(accent.saturating_sub(1)));
    word.char_indices()
        .nth(kept)
        .map_or(word, |(at, _)| &word[..at])
}
