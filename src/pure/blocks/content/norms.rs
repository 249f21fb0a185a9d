//! What the checks know of a language: its script, and how long its translations are.

use std::ops::RangeInclusive;

use super::Words;

/// The languages that are not written in Latin letters, by their scripts. Those that may be are left out.
static SCRIPTS: [(&str, RangeInclusive<char>); 24] = [
    ("el", '\u{370}'..='\u{3ff}'),
    ("ru uk be bg mk kk ky tg mn tt", '\u{400}'..='\u{52f}'),
    ("hy", '\u{530}'..='\u{58f}'),
    ("he yi", '\u{590}'..='\u{5ff}'),
    ("ar fa ur ps ug ckb", '\u{600}'..='\u{6ff}'),
    ("hi mr ne", '\u{900}'..='\u{97f}'),
    ("bn as", '\u{980}'..='\u{9ff}'),
    ("gu", '\u{a80}'..='\u{aff}'),
    ("or", '\u{b00}'..='\u{b7f}'),
    ("ta", '\u{b80}'..='\u{bff}'),
    ("te", '\u{c00}'..='\u{c7f}'),
    ("kn", '\u{c80}'..='\u{cff}'),
    ("ml", '\u{d00}'..='\u{d7f}'),
    ("si", '\u{d80}'..='\u{dff}'),
    ("th", '\u{e00}'..='\u{e7f}'),
    ("lo", '\u{e80}'..='\u{eff}'),
    ("bo dz", '\u{f00}'..='\u{fff}'),
    ("my", '\u{1000}'..='\u{109f}'),
    ("ka", '\u{10a0}'..='\u{10ff}'),
    ("am ti", '\u{1200}'..='\u{137f}'),
    ("km", '\u{1780}'..='\u{17ff}'),
    ("ja", '\u{3040}'..='\u{9fff}'),
    ("zh yue", '\u{3400}'..='\u{9fff}'),
    ("ko", '\u{ac00}'..='\u{d7a3}'),
];

/// The median of a translation's length over its English source's, where that is far from `USUAL_RATIO`.
const RATIOS: [(&str, f32); 4] = [
    ("de fr es", 1.22),
    ("en", 1.0),
    ("ja ko zh yue", 0.95),
    ("he", 0.85),
];
const USUAL_RATIO: f32 = 1.1;

#[derive(Clone, Copy)]
pub struct Norms {
    script: Option<&'static RangeInclusive<char>>,
    ratio: f32,
    is_english: bool,
}

impl Norms {
    /// `code` is such as `fr` or `pt-BR`. A language that is not known is taken to be like most.
    pub fn of(code: &str) -> Self {
        let code = code.to_lowercase();
        let base = code.split(['-', '_']).next().unwrap_or_default();
        let is_listed = |codes: &str| codes.split(' ').any(|known| known == base);
        let script = SCRIPTS
            .iter()
            .find(|(codes, _)| is_listed(codes) && !code.contains("latn"));
        let ratio = RATIOS.iter().find(|(codes, _)| is_listed(codes));
        Self {
            script: script.map(|(_, letters)| letters),
            ratio: ratio.map_or(USUAL_RATIO, |(_, ratio)| *ratio),
            is_english: base == "en",
        }
    }

    pub(super) fn ratio(self) -> f32 {
        self.ratio
    }

    /// From one English to another, most words rightly stay.
    pub(super) fn may_keep(self, source: &Words) -> bool {
        self.is_english && !source.is_foreign()
    }

    /// Whether it has a script of its own, and the text has none of that.
    pub(super) fn is_missing_from(self, text: &str) -> bool {
        self.script
            .is_some_and(|letters| !text.contains(|c| letters.contains(&c)))
    }
}
