//! Strings that hold their own plural forms: ICU messages, and Docusaurus's `One post|{count} posts`.
//!
//! Such a string is one piece of its page, and each of its parts is asked for as a block.

use super::dialects::Dialect;
use super::file::Catalogue;
use super::icu::{self, Message, Part};
use super::placeholders;
use super::plurals::{CATEGORIES, Counting, Form};

impl Catalogue {
    /// The parts that a string of this source is asked for in, unless it is asked for whole.
    pub fn parts(&self, text: &str) -> Option<Vec<Part>> {
        if icu::has_selector(text) {
            return Some(Message::parse(text).ok()?.parts(self.locale.plurals));
        }
        self.choices(text)
    }

    /// The string with the result of each of its parts that has one.
    pub fn assemble(&self, text: &str, result: impl Fn(&Part) -> Option<String>) -> Option<String> {
        if icu::has_selector(text) {
            let message = Message::parse(text).ok()?;
            return Some(message.rebuild(self.locale.plurals, &mut |part| result(&part)));
        }
        let choices = self.choices(text)?.into_iter();
        let results = choices.map(|part| result(&part).unwrap_or(part.text));
        Some(Vec::from_iter(results).join("|"))
    }

    /// The parts of a string, each with what a translation of the whole has for it.
    pub fn translated_parts(&self, text: &str, whole: &str) -> Vec<(Part, String)> {
        let parts = self.parts(text).unwrap_or_default();
        if !icu::has_selector(text) {
            let results = Vec::from_iter(whole.split('|').map(str::to_owned));
            let is_in_step = results.len() == parts.len();
            return parts
                .into_iter()
                .zip(results)
                .filter(|_| is_in_step)
                .collect();
        }
        let results = Message::parse(whole).map(|message| message.parts(None));
        let results = results.unwrap_or_default().into_iter();
        let mut results = foldhash::HashMap::from_iter(results.map(|part| (part.place, part.text)));
        let with_result = |part: Part| results.remove(&part.place).map(|result| (part, result));
        parts.into_iter().filter_map(with_result).collect()
    }

    /// Docusaurus picks a choice by the place of its category among those of the language.
    fn choices(&self, text: &str) -> Option<Vec<Part>> {
        let plurals = self
            .locale
            .plurals
            .filter(|_| self.dialect == Dialect::Described)?;
        let (one, general) = text.split_once('|')?;
        // With spaces around it, a `|` is more likely part of a title.
        if general.contains('|') || !general.contains('{') || general.starts_with(' ') {
            return None;
        }
        let part = |name: &str| {
            let form = Form::new(name, plurals.numbers(Counting::Cardinal, name)?, general);
            let is_one = name == "one" && placeholders::can_serve(one, &form);
            Some(Part {
                place: name.to_owned(),
                text: if is_one { one } else { general }.to_owned(),
                form: Some(form),
                is_in_plural: false,
            })
        };
        Some(CATEGORIES.into_iter().filter_map(part).collect())
    }
}
