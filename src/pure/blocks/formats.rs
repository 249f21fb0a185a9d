//! All that depends on a page's format: cutting it, laying it out, checking an answer, and writing it.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Answers, Refusal};
use super::hosts;
use super::markdown::{self, Site};
use super::memory::Memory;
use super::page::{Format, Key, Page};
use super::plan::{Ask, Plan};
use super::spare::{Authors, Spares};
use crate::pure::{edit, text};

/// Stands for a line end inside a block. Unicode sets this character aside for such uses.
const INNER_BREAK: &str = "\u{fdd0}";

pub struct Spliced {
    pub text: String,
    pub memory: Memory,
}

impl Page {
    /// Any text can be cut. `path` tells its format.
    pub fn cut(text: &str, path: &str) -> Self {
        match Format::of(path) {
            format @ (Format::Markdown | Format::Mdx) => markdown::cut(text, format),
        }
    }

    /// The place of the cell at the top of this cell's column, unless it is that. `rows` are the page's.
    pub(super) fn column_heading(&self, cell: usize, rows: &[usize]) -> Option<usize> {
        match self.format {
            Format::Markdown | Format::Mdx => markdown::column_heading(self, cell, rows),
        }
    }

    /// Both sides' changes to a page, as git would merge them if no block ran over several lines.
    pub fn merge(versions: [&[u8]; 3], path: &str) -> Option<Vec<u8>> {
        let [base, ours, theirs] = versions.map(|bytes| unwrapped(bytes, path));
        let merged = edit::merge(base?.as_bytes(), ours?.as_bytes(), theirs?.as_bytes())?;
        let merged = String::from_utf8(merged).ok()?;
        Some(merged.replace(INNER_BREAK, "\n").into())
    }
}

/// A page with each block on one line.
fn unwrapped(bytes: &[u8], path: &str) -> Option<String> {
    let page = Page::cut(str::from_utf8(bytes).ok()?, path);
    if page.text.contains(INNER_BREAK) {
        return None;
    }
    let mut text = String::new();
    for piece in &page.pieces {
        let line_end = if piece.is_block { INNER_BREAK } else { "\n" };
        text += page.gap(piece);
        text += &page.whole(piece).replace('\n', line_end);
    }
    Some(text + page.ending())
}

impl Memory {
    /// Cuts the published page, with the source's addresses in place of those that were repaired.
    pub fn read(&self, text: &str, path: &str) -> Page {
        Page::cut(&with_addresses(text, path, &self.links), path)
    }
}

fn with_addresses(text: &str, path: &str, addresses: &BTreeMap<String, String>) -> String {
    if addresses.is_empty() {
        return text.to_owned();
    }
    match Format::of(path) {
        Format::Markdown | Format::Mdx => {
            markdown::replace_addresses(&Page::cut(text, path), addresses)
        }
    }
}

impl Plan {
    /// If the memory `is_stale`, only what people wrote is kept.
    pub fn new(source: Page, page: Page, memory: &Memory, spares: Spares, is_stale: bool) -> Self {
        let mut plan = Self::of_page(source, page, memory, is_stale).arranged();
        for spare in spares.0 {
            let is_stale = spare.authors == Authors::People;
            let other = Self::of_page(plan.source.clone(), spare.page, &spare.memory, is_stale);
            plan.take_in(other.arranged(), &spare.base);
        }
        plan.list_asks();
        plan
    }

    /// Fits what people did to the page's layout to today's source.
    fn arranged(mut self) -> Self {
        match self.source.format {
            Format::Markdown | Format::Mdx => markdown::arrange(&mut self),
        }
        self.note_doubts();
        self
    }

    /// The answer as it will be spliced in, or what is wrong with it.
    pub fn check(&self, ask: &Ask, answer: &str) -> Result<String, Refusal> {
        let answer = match self.source.format {
            Format::Markdown | Format::Mdx => markdown::check(&self.source, ask, answer)?,
        };
        if Key::of_words(&answer) == ask.key {
            return Ok(answer);
        }
        // A person may have put a link for their own readers into the earlier result.
        let earlier = ask.was.as_ref().map_or("", |was| &was.result);
        match hosts::added(&answer, &format!("{}\n\n{earlier}", ask.text)) {
            Some(address) => Err(Refusal::Address(text::cut(&address, 100).into())),
            None => Ok(self.source.format.localize(ask, answer)),
        }
    }

    /// A block that has no answer keeps the source's text. `path` is the page's.
    pub fn splice(&self, answers: &Answers, site: &Site, path: &str) -> Spliced {
        let (text, mut pieces) = match self.source.format {
            Format::Markdown | Format::Mdx => markdown::write(self, answers, site.slugs),
        };
        self.mark(&mut pieces, answers);
        let repairs = site.addresses.clone().into_iter();
        let links = repairs.map(|(old, new)| (new, old)).collect();
        Spliced {
            text: with_addresses(&text, path, &site.addresses),
            memory: Memory {
                pieces,
                links,
                retired: Vec::new(),
            },
        }
    }

    /// What a person should look at once this `page` is written. The paths are those of the source and the page.
    pub fn warnings(&self, page: &str, source: &str, target: &str) -> Vec<String> {
        let numbers = self.source.line_numbers();
        let mut doubts: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (doubt, place) in &self.doubts {
            doubts.entry(doubt).or_default().insert(numbers[*place]);
        }
        let mut warnings = Vec::new();
        for (doubt, lines) in doubts {
            let lines = text::list(&Vec::from_iter(lines), 5);
            warnings.push(doubt.describe(&format!("{source}:{lines}")));
        }
        let uneven = markdown::uneven_rows(&Page::cut(page, source));
        if uneven.len() > markdown::uneven_rows(&self.source).len() {
            let lines = text::list(&uneven, 5);
            warnings.push(format!(
                "a person changed the columns of a table, and the row at {target}:{lines} does not fit them"
            ));
        }
        warnings
    }
}
