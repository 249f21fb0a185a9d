//! What a catalogue must know of the language that it is translated into.

use super::plurals::Plurals;
use crate::pure::language::Language;

#[derive(Clone, Default)]
pub struct Locale {
    /// As the contract has it.
    pub code: Option<String>,
    pub plurals: Option<Plurals>,
    /// The `Plural-Forms` of the `.po` file that is there already.
    pub(super) plural_forms: Option<String>,
}

impl Locale {
    pub fn of(code: Option<&str>) -> Self {
        Self {
            code: code.map(str::to_owned),
            plurals: code.and_then(Plurals::of),
            plural_forms: None,
        }
    }

    /// The code that the path of a translation has, and that of its source lacks.
    pub fn code_in<'t>(target: &'t str, source: &str) -> Option<&'t str> {
        let is_new = |word: &&str| !source.split(['/', '.']).any(|it| it == *word);
        let mut words = target.split(['/', '.']).filter(is_new);
        words.find_map(|word| {
            [word, word.split_once('_').map_or("", |it| it.1)]
                .into_iter()
                .find(|it| is_code(it))
        })
    }

    pub fn is_english(&self) -> bool {
        self.code
            .as_ref()
            .is_some_and(|code| is_same_language(code, "en"))
    }
}

/// Whether a key or a value is such as `en`, `pt-BR` or `zh_Hant_TW`, and names a language that CLDR knows.
pub fn is_code(text: &str) -> bool {
    let mut parts = text.split(['-', '_']);
    let is_base = |base: &str| base.len() <= 3 && base.bytes().all(|it| it.is_ascii_lowercase());
    let is_region_or_script = |part: &str| {
        part.len() == 2 || (part.len() <= 4 && !part.starts_with(|c: char| c.is_ascii_lowercase()))
    };
    parts.next().is_some_and(is_base)
        && parts.all(is_region_or_script)
        && (Plurals::of(text).is_some() || Language::of(text).is_some())
}

/// Whether two codes name one language, wherever it is spoken.
pub fn is_same_language(one: &str, other: &str) -> bool {
    let base = |code: &str| code.split(['-', '_', '@']).next().map(str::to_lowercase);
    base(one) == base(other)
}
