//! What a contract says of how to read a reply: what to pick, what to leave out, and whether links count.

use regex::{Regex, RegexBuilder};
use scraper::Selector;
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use crate::pure::text::{self, Objection};

/// Bounds how deep matching recurses.
const MAX_SELECTOR_BYTES: usize = 4096;

#[derive(Default)]
pub struct Reading {
    pub select: Option<String>,
    /// The address of each link counts, and starts from this one.
    pub links_from: Option<Url>,
    /// The contract has the facet `item:<id>`.
    pub wants_items: bool,
    pub(super) ignored_elements: Vec<Selector>,
    ignored_values: Vec<JsonPath>,
    ignored_text: Vec<Regex>,
}

impl Reading {
    /// Leaves out what a CSS selector or a JSONPath matches.
    pub fn ignore(&mut self, selector: &str) -> Result<(), Objection> {
        if selector.starts_with('$') {
            let path = JsonPath::parse(selector);
            let path = path.map_err(|error| format!("`ignore` is not a JSONPath: {error}"))?;
            self.ignored_values.push(path);
        } else {
            let shown = text::cut(selector, 100);
            let why = format!("`{shown}` is not a CSS selector that `ignore` can use");
            self.ignored_elements.push(css(selector).ok_or(why)?);
        }
        Ok(())
    }

    /// Leaves out the text that a regular expression matches within a line.
    pub fn ignore_text(&mut self, pattern: &str) -> Result<(), Objection> {
        let built = RegexBuilder::new(pattern).size_limit(4 << 20).build();
        let regex = built.map_err(|error| {
            let said = error.to_string();
            let cause = said.lines().last().unwrap_or_default();
            let cause = cause.trim_start_matches("error: ");
            format!("`ignore_text` is not a regular expression: {cause}")
        })?;
        self.ignored_text.push(regex);
        Ok(())
    }

    /// A line of which only a bullet or white space is left goes altogether.
    pub(super) fn without_ignored_text(&self, text: &str) -> String {
        if self.ignored_text.is_empty() {
            return text.to_owned();
        }
        let mut kept: Vec<String> = Vec::new();
        for line in text.lines() {
            let mut rest = line.to_owned();
            for pattern in &self.ignored_text {
                rest = pattern.replace_all(&rest, "").into_owned();
            }
            let is_gone = rest != line && ["", "-", "1.", ">"].contains(&rest.trim());
            let is_second_gap = rest.is_empty() && kept.last().is_none_or(String::is_empty);
            if !is_gone && !is_second_gap {
                kept.push(rest.trim_end().to_owned());
            }
        }
        kept.join("\n").trim_end().to_owned()
    }

    pub(super) fn without_ignored_values(&self, mut value: Value) -> Value {
        for path in &self.ignored_values {
            let found = path.query_located(&value);
            let pointers = found.locations().map(|it| it.to_json_pointer());
            let mut pointers: Vec<_> = pointers.collect();
            // The later items of a list go first, so that the others keep their places.
            pointers.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
            pointers.dedup();
            for pointer in pointers {
                remove(&mut value, &pointer);
            }
        }
        if !self.ignored_text.is_empty() {
            self.strip_texts(&mut value);
        }
        value
    }

    fn strip_texts(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.without_ignored_text(text),
            Value::Array(items) => items.iter_mut().for_each(|it| self.strip_texts(it)),
            Value::Object(fields) => fields.values_mut().for_each(|it| self.strip_texts(it)),
            _ => {}
        }
    }
}

pub(super) fn css(selector: &str) -> Option<Selector> {
    if selector.len() > MAX_SELECTOR_BYTES {
        return None;
    }
    Selector::parse(selector).ok()
}

fn remove(value: &mut Value, pointer: &str) {
    let Some((parent, step)) = pointer.rsplit_once('/') else {
        return;
    };
    match (value.pointer_mut(parent), step.parse::<usize>()) {
        (Some(Value::Object(fields)), _) => {
            fields.remove(&step.replace("~1", "/").replace("~0", "~"));
        }
        (Some(Value::Array(items)), Ok(index)) if index < items.len() => drop(items.remove(index)),
        _ => {}
    }
}
