//! All that depends on a page's format: cutting it, laying it out, checking an answer, and writing it.

use std::collections::{BTreeMap, BTreeSet};

use super::answer::{Answers, Refusal};
use super::catalogue::{self, Locale, Syntax};
use super::hosts;
use super::markdown::{self, Repairs};
use super::memory::Memory;
use super::page::{Format, Key, Page};
use super::plan::{Ask, Plan};
use super::spare::{Authors, Spares};
use crate::pure::site::Address;
use crate::pure::text::{self, Objection};
use crate::pure::{edit, live};

/// Stands for a line end inside a block. Unicode sets this character aside for such uses.
const INNER_BREAK: &str = "\u{fdd0}";

pub struct Spliced {
    pub text: String,
    pub memory: Memory,
}

/// Refuses a file whose name shows no format that `by: block` reads.
pub fn check_format(path: &str) -> Result<(), Objection> {
    let is_markdown = matches!(
        live::Format::of(path),
        Some(live::Format::Markdown | live::Format::Mdx)
    );
    if is_markdown || path.ends_with(".mdoc") || Syntax::of(path).is_some() {
        return Ok(());
    }
    let name = path.rsplit('/').next().unwrap_or(path);
    let format = name
        .rfind('.')
        .map_or("without an ending".to_owned(), |at| {
            format!("in `{}`", &name[at..])
        });
    Err(format!(
        "`{path}` cannot be translated by block: that reads Markdown, MDX, JSON, ARB, YAML and gettext, and no file {format}"
    )
    .into())
}

impl Page {
    /// The most bytes in a source at this path.
    pub fn max_source_bytes(path: &str) -> usize {
        match Format::of(path) {
            Format::Markdown | Format::Mdx => 4 << 20,
            Format::Catalogue(_) => 16 << 20,
        }
    }

    /// The most bytes in a translation. A catalogue's may have several times its source's plural forms.
    pub fn max_bytes(path: &str) -> usize {
        match Format::of(path) {
            Format::Markdown | Format::Mdx => 4 << 20,
            Format::Catalogue(_) => 64 << 20,
        }
    }

    /// Cuts a text into the pieces that its translation is to have, such as the plural forms of that language.
    pub fn cut_source(text: &str, path: &str, locale: &Locale) -> Self {
        match Format::of(path) {
            format @ (Format::Markdown | Format::Mdx) => markdown::cut(text, format).lifted(&[]),
            Format::Catalogue(syntax) => catalogue::cut(text, path, syntax, Some(locale)),
        }
    }

    /// Any text can be cut. `path` tells its format.
    pub fn cut(text: &str, path: &str) -> Self {
        match Format::of(path) {
            format @ (Format::Markdown | Format::Mdx) => markdown::cut(text, format).lifted(&[]),
            Format::Catalogue(syntax) => catalogue::cut(text, path, syntax, None),
        }
    }

    /// The page with labels under these further names too.
    pub fn with_labels(self, names: &[String]) -> Self {
        match self.format {
            Format::Markdown | Format::Mdx if !names.is_empty() => self.lifted(names),
            _ => self,
        }
    }

    /// The place of the cell at the top of this cell's column, unless it is that. `rows` are the page's.
    pub(super) fn column_heading(&self, cell: usize, rows: &[usize]) -> Option<usize> {
        match self.format {
            Format::Markdown | Format::Mdx => markdown::column_heading(self, cell, rows),
            Format::Catalogue(_) => None,
        }
    }

    /// Both sides' changes to a page, as git would merge them if no block ran over several lines.
    pub fn merge(versions: [&[u8]; 3], path: &str) -> Option<Vec<u8>> {
        if Syntax::of(path).is_some() {
            // Lines that merge may still give a key twice.
            let [base, ours, theirs] = versions;
            let merged = edit::merge(base, ours, theirs)?;
            let page = Self::cut(str::from_utf8(&merged).ok()?, path);
            return page.fault.is_none().then_some(merged);
        }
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
        let mut page = Page::cut(text, path);
        if !self.links.is_empty() {
            let text = page.with_addresses(|address| self.links.get(address.text));
            page = Page::cut(&text, path);
        }
        page.with_labels(&self.labels)
    }
}

impl Page {
    fn with_addresses<'n>(&self, other: impl Fn(Address) -> Option<&'n String>) -> String {
        match self.format {
            Format::Markdown | Format::Mdx => markdown::replace_addresses(self, other),
            Format::Catalogue(_) => self.text.clone(),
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
            Format::Markdown | Format::Mdx => {
                markdown::arrange(&mut self);
                self.note_doubts();
            }
            Format::Catalogue(syntax) => catalogue::arrange(&mut self, syntax),
        }
        self
    }

    /// The answer as it will be spliced in, or what is wrong with it.
    pub fn check(&self, ask: &Ask, answer: &str) -> Result<String, Refusal> {
        let answer = match &ask.about {
            None => markdown::check(&self.source, ask, answer)?,
            Some(about) => catalogue::check(&ask.text, about, answer)?,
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
    pub fn splice(&self, answers: &Answers, repairs: &Repairs, path: &str) -> Spliced {
        let (mut text, pieces) = match self.source.format {
            Format::Markdown | Format::Mdx => {
                let (text, mut pieces) = markdown::write(self, answers, repairs.anchors);
                self.mark(&mut pieces, answers);
                (text, pieces)
            }
            Format::Catalogue(_) => catalogue::write(self, answers),
        };
        let links = repairs.reversed();
        if !links.is_empty() {
            text = Page::cut(&text, path).with_addresses(|address| repairs.get(address));
        }
        Spliced {
            text,
            memory: Memory {
                pieces,
                links,
                labels: self.source.label_names.clone(),
                retired: Vec::new(),
            },
        }
    }

    /// Why the page cannot be written, whatever the answers.
    pub fn obstacle(&self) -> Option<Objection> {
        match self.source.format {
            Format::Markdown | Format::Mdx => None,
            Format::Catalogue(_) => catalogue::obstacle(self),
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
        if self.source.is_catalogue() {
            return warnings;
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
