//! Checks of what a result says: its language, its numbers, its length and its terms. They hold for every format.
//!
//! None of them proves a fault, so a result that fails one is doubted and not refused.

mod glossary;
mod norms;
mod numbers;
mod words;

use foldhash::HashSet;

pub use self::glossary::{Glossary, Term};
pub use self::norms::Norms;
pub(super) use self::words::Words;
use super::memory::Entry;
use super::page::Key;

/// A shorter block may rightly stay as it is, or change its length a great deal.
pub(super) const MIN_WORDS: usize = 8;
/// A result's length, as a share of what is usual in its language.
const USUAL_LENGTH: std::ops::RangeInclusive<f32> = 0.55..=1.8;

/// What a job asks of the words of its results, and who will read them first.
#[derive(Clone, Default)]
pub struct Brief {
    pub language: Option<Norms>,
    pub glossary: Glossary,
    pub landing: Landing,
}

/// Whether a person reads a render's results before they land.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Landing {
    #[default]
    Direct,
    Proposed,
}

/// Why a result is in doubt. The agent is told this, and so is a reviewer.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Suspicion {
    #[error("it is not translated")]
    Echo,
    #[error("it lacks the number {0}")]
    LacksNumber(String),
    #[error("it adds the number {0}")]
    AddsNumber(String),
    #[error("it is too short to say all that its source says")]
    Short,
    #[error("it is too long to say only what its source says")]
    Long,
    #[error("it lacks \"{result}\", which the glossary gives for \"{term}\"")]
    LacksTerm { term: String, result: String },
}

impl Brief {
    pub fn suspect(&self, text: &str, result: &str) -> Option<Suspicion> {
        if self.language.is_none() && self.glossary.is_empty() {
            return None;
        }
        let source = Words::of(text);
        let result = Words::of(result);
        let of_language = self
            .language
            .and_then(|it| of_translation(it, &source, &result));
        of_language.or_else(|| self.glossary.lacking(&source, &result))
    }

    /// Whether a result is still in its source's language. Unlike `suspect`, this judges a short sentence too.
    pub fn is_echo(&self, text: &str, result: &str) -> bool {
        let Some(language) = self.language else {
            return false;
        };
        let source = Words::of(text);
        if source.count() >= MIN_WORDS {
            return is_echo(language, &source, &Words::of(result));
        }
        // A small model may drop the full stop, and change nothing else.
        let is_kept = is_same(text.trim_end_matches('.'), result.trim_end_matches('.'));
        source.is_sentence() && !language.may_keep(&source) && is_kept
    }

    /// Whether a result is a person's, or was made with every term that its block holds today.
    pub(super) fn allows(&self, entry: &Entry) -> bool {
        let is_heeded = |term: &Key| entry.terms.contains(term);
        entry.edit.is_some() || self.glossary.keys(&entry.text).iter().all(is_heeded)
    }
}

pub(super) fn is_same(text: &str, result: &str) -> bool {
    Key::of_words(text) == Key::of_words(result)
}

fn of_translation(language: Norms, source: &Words, result: &Words) -> Option<Suspicion> {
    let is_long = source.count() >= MIN_WORDS;
    if is_long && is_echo(language, source, result) {
        return Some(Suspicion::Echo);
    } else if let Some(suspicion) = numbers::compare(source, result) {
        return Some(suspicion);
    }
    let share = result.length() / source.length() / language.ratio();
    if !is_long || USUAL_LENGTH.contains(&share) {
        None
    } else if share < 1.0 {
        Some(Suspicion::Short)
    } else {
        Some(Suspicion::Long)
    }
}

fn is_echo(language: Norms, source: &Words, result: &Words) -> bool {
    if language.may_keep(source) {
        return false;
    } else if language.is_missing_from(&result.text) {
        return true;
    }
    // Three words of a script that has no spaces are about eight characters.
    let size = if source.is_unspaced() { 8 } else { 3 };
    let known: HashSet<_> = source.list.windows(size).collect();
    let runs = result.list.windows(size);
    let count = runs.len();
    2 * runs.filter(|run| known.contains(run)).count() > count
}
