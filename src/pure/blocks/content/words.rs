//! The words that a reader sees in a block, without its code, addresses, tags and placeholders.

use crate::pure::blocks::catalogue::icu;
use crate::pure::blocks::inline;
use crate::pure::live;

/// English prose of any length has one of these.
const ENGLISH: [&str; 14] = [
    "the", "and", "of", "to", "with", "you", "your", "that", "this", "it", "is", "are", "for", "or",
];

pub struct Words {
    /// As it was written, with a space for all that is not words.
    pub text: String,
    /// In lower case. Each character of a script that has no spaces is a word.
    pub list: Vec<String>,
}

impl Words {
    pub fn of(block: &str) -> Self {
        let general = icu::general_parts(block);
        let block = general.as_deref().unwrap_or(block);
        let stretches = inline::between(block).into_iter().map(|span| &block[span]);
        let text = Vec::from_iter(stretches).join(" ");
        Self::plain(if text.contains('&') {
            live::decoded(&text)
        } else {
            text
        })
    }

    /// For a text that has no markup.
    pub fn plain(text: String) -> Self {
        let mut list = Vec::new();
        let mut word = String::new();
        for c in text.chars().chain([' ']) {
            if c.is_alphanumeric() && !is_unspaced(c) {
                word.extend(c.to_lowercase());
                continue;
            }
            if !word.is_empty() {
                list.push(std::mem::take(&mut word));
            }
            if c.is_alphanumeric() {
                list.push(c.to_string());
            }
        }
        Self { text, list }
    }

    /// How many words it has. A number is none, and a script that has no spaces takes about three characters for one.
    pub fn count(&self) -> usize {
        let is_word = |run: &&str| run.contains(char::is_alphabetic) && !run.contains(is_unspaced);
        let spaced = self.text.split_whitespace().filter(is_word).count();
        spaced + self.text.matches(is_unspaced).count() / 3
    }

    /// About as many letters as the Latin alphabet would need for it.
    pub fn length(&self) -> f32 {
        let weight = |c: char| match c {
            '\u{3040}'..='\u{30ff}' => 1.3,
            '\u{3400}'..='\u{9fff}' => 2.8,
            '\u{ac00}'..='\u{d7a3}' => 2.0,
            _ => 1.0,
        };
        self.list
            .iter()
            .flat_map(|word| word.chars())
            .map(weight)
            .sum()
    }

    /// Whether most of it is in a script that has no spaces.
    pub fn is_unspaced(&self) -> bool {
        2 * self.text.matches(is_unspaced).count() > self.list.len()
    }

    /// Whether it ends as a sentence does and has a word in lower case, as a name or a title seldom does.
    pub fn is_sentence(&self) -> bool {
        let is_plain = |word: &str| word.starts_with(char::is_lowercase);
        self.text.trim_end().ends_with(['.', '!', '?', ':'])
            && self.text.split_whitespace().skip(1).any(is_plain)
            && self.count() > 1
    }

    /// Whether it shows that it is not English.
    pub fn is_foreign(&self) -> bool {
        let is_english = self
            .list
            .iter()
            .any(|word| ENGLISH.contains(&word.as_str()));
        !is_english && self.list.iter().any(|word| !word.is_ascii())
    }
}

/// Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces, and Korean joins particles to its words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
        || matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7a3}')
}
