//! A page as a list of pieces that together hold every byte of it.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashSet;
use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::front::Quoting;
use super::line;
use crate::pure::id::Digest;

pub const MAX_PAGE_BYTES: usize = 4 << 20;

pub struct Page {
    pub(super) text: String,
    pub(super) pieces: Vec<Piece>,
    /// How many of its first pieces are front matter, with the lines that open and close that.
    pub(super) front: usize,
    /// The labels of its link definitions, in lower case.
    pub(super) labels: HashSet<String>,
    pub(super) is_mdx: bool,
}

/// A block, or something between blocks that is copied.
pub(super) struct Piece {
    pub kind: Kind,
    /// The line ends and blank lines before it. Empty for a cell that is not the first of its row.
    pub gap: Range<usize>,
    /// Between the gap and the body are markers such as `> - `. Between the body and `end` are such as ` {#id}`.
    pub body: Range<usize>,
    pub end: usize,
    /// The body without the markers and indentation of its later lines.
    pub text: String,
    pub key: Key,
    /// What each later line of its body starts with.
    pub indent: String,
    /// A heading's level.
    pub level: usize,
    pub quoting: Quoting,
    /// It has words, so a render is asked for it.
    pub is_block: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Paragraph,
    Heading,
    Item,
    Cell,
    Title,
    Description,
    /// A fence, or indented code.
    Code,
    /// Anything else that is copied.
    #[serde(other)]
    Markup,
}

/// Names a piece by its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Key(u64);

impl Kind {
    pub(super) fn holds_text(self) -> bool {
        !matches!(self, Self::Code | Self::Markup)
    }

    /// Its text may run over several lines of Markdown.
    pub(super) fn is_running_text(self) -> bool {
        matches!(self, Self::Paragraph | Self::Item)
    }
}

impl Key {
    /// Wrapping and the style of emphasis do not count, but a hard line break does.
    pub(super) fn of_words(text: &str) -> Self {
        let text = with_stars(text);
        let is_plain = !text.bytes().any(|byte| byte.is_ascii_control()) && !text.contains("  ");
        if is_plain {
            return Self::of_bytes(text.trim_ascii_start().trim_end());
        }
        let mut words = String::with_capacity(text.len());
        // Chinese and Japanese are wrapped where there is no space.
        let is_wide = |c: char| matches!(c, '\u{2e80}'..'\u{a000}' | '\u{ff00}'..'\u{fff0}');
        for line in text.split('\n') {
            if line.trim_ascii_start().starts_with(is_wide)
                && words
                    .strip_suffix(' ')
                    .is_some_and(|it| it.ends_with(is_wide))
            {
                words.pop();
            }
            for word in line.split_ascii_whitespace() {
                words.push_str(word);
                words.push(' ');
            }
            if line.ends_with("  ") {
                words.push('\n');
            }
        }
        Self::of_bytes(words.trim_end())
    }

    /// The widths of a table's columns do not count.
    pub(super) fn of_copy(text: &str) -> Self {
        if line::is_table_rule(text) {
            Self::of_bytes(&text.replace(['-', ' '], ""))
        } else {
            Self::of_bytes(text.trim_end())
        }
    }

    pub(super) fn under(self, heading: Self) -> Self {
        Self(self.0 ^ heading.0.rotate_left(1))
    }

    pub(super) fn of_place(place: usize) -> Self {
        Self(place as u64)
    }

    pub(super) fn of_bytes(text: &str) -> Self {
        Self((Digest::of(text).prefix() >> 64) as u64)
    }
}

/// The text with `*` for each `_` that marks emphasis.
fn with_stars(text: &str) -> Cow<'_, str> {
    let mut starred = Cow::Borrowed(text);
    // Emphasis cannot open inside a word.
    if text
        .match_indices('_')
        .all(|(at, _)| text[..at].ends_with(|c: char| c.is_ascii_alphanumeric()))
    {
        return starred;
    }
    for (event, span) in Parser::new(text).into_offset_iter() {
        let (old, new) = match event {
            Event::Start(Tag::Emphasis) => ("_", "*"),
            Event::Start(Tag::Strong) => ("__", "**"),
            _ => continue,
        };
        for at in [span.start, span.end.saturating_sub(old.len())] {
            if text.get(at..at + old.len()) == Some(old) {
                starred.to_mut().replace_range(at..at + old.len(), new);
            }
        }
    }
    starred
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        format!("{:016x}", key.0)
    }
}

impl TryFrom<String> for Key {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u64::from_str_radix(&text, 16).map(Self)
    }
}

impl Page {
    /// Both sides' changes to a page, as git would merge them if no block ran over several lines.
    pub fn merge(versions: [&[u8]; 3], path: &str) -> Option<Vec<u8>> {
        // A character that Unicode sets aside for uses such as this.
        const INNER_BREAK: &str = "\u{fdd0}";
        let unwrapped = |bytes: &[u8]| {
            let page = Self::cut(
                str::from_utf8(bytes)
                    .ok()
                    .filter(|text| !text.contains(INNER_BREAK))?,
                path,
            );
            let mut text = String::new();
            for piece in &page.pieces {
                let whole = page.whole(piece);
                text += page.gap(piece);
                text += &if piece.is_block {
                    whole.replace('\n', INNER_BREAK)
                } else {
                    whole.to_owned()
                };
            }
            Some(text + page.ending())
        };
        let [base, ours, theirs] = versions.map(unwrapped);
        let merged =
            crate::pure::edit::merge(base?.as_bytes(), ours?.as_bytes(), theirs?.as_bytes())?;
        Some(
            String::from_utf8(merged)
                .ok()?
                .replace(INNER_BREAK, "\n")
                .into(),
        )
    }

    /// How many blocks it has.
    pub fn blocks(&self) -> usize {
        self.pieces.iter().filter(|piece| piece.is_block).count()
    }

    /// The key and the length of each distinct block.
    pub fn sizes(&self) -> Vec<(Key, u64)> {
        let mut seen = HashSet::default();
        let distinct = self
            .pieces
            .iter()
            .filter(|piece| piece.is_block && seen.insert(piece.key));
        distinct
            .map(|piece| (piece.key, piece.text.len() as u64))
            .collect()
    }

    pub(super) fn gap(&self, piece: &Piece) -> &str {
        &self.text[piece.gap.clone()]
    }

    pub(super) fn head(&self, piece: &Piece) -> &str {
        &self.text[piece.gap.end..piece.body.start]
    }

    pub(super) fn body(&self, piece: &Piece) -> &str {
        &self.text[piece.body.clone()]
    }

    pub(super) fn tail(&self, piece: &Piece) -> &str {
        &self.text[piece.body.end..piece.end]
    }

    /// Its head, body and tail.
    pub(super) fn whole(&self, piece: &Piece) -> &str {
        &self.text[piece.gap.end..piece.end]
    }

    /// What follows the last piece.
    pub(super) fn ending(&self) -> &str {
        &self.text[self.pieces.last().map_or(0, |piece| piece.end)..]
    }

    pub(super) fn line_end(&self) -> &'static str {
        if self
            .text
            .split_once('\n')
            .is_some_and(|(first, _)| first.ends_with('\r'))
        {
            "\r\n"
        } else {
            "\n"
        }
    }

    pub(super) fn keys(&self) -> Vec<Option<Key>> {
        self.pieces.iter().map(|piece| Some(piece.key)).collect()
    }

    /// For each piece, the place of the first cell of its row, or else its own.
    pub(super) fn rows(&self) -> Vec<usize> {
        let mut first = 0;
        let row = |(at, piece): (usize, &Piece)| {
            first = if piece.continues_row() { first } else { at };
            first
        };
        self.pieces.iter().enumerate().map(row).collect()
    }

    /// The lines at which a row has more or fewer cells than the rule of its table.
    pub(super) fn uneven_rows(&self) -> Vec<usize> {
        let (lines, mut uneven) = (self.line_numbers(), Vec::new());
        let (mut at, mut width) = (0, None);
        for row in self.pieces.chunk_by(|_, next| next.continues_row()) {
            let rule = self
                .pieces
                .get(at + row.len())
                .filter(|next| line::is_table_rule(&next.text));
            width = rule
                .map(|rule| {
                    rule.text
                        .split('|')
                        .filter(|cell| cell.contains('-'))
                        .count()
                })
                .or(width);
            if row[0].kind == Kind::Cell && width != Some(row.len()) {
                uneven.push(lines[at]);
            }
            at += row.len();
        }
        uneven
    }

    /// The line on which each piece starts, from 1.
    pub(super) fn line_numbers(&self) -> Vec<usize> {
        let mut line = 1;
        let mut counted = 0;
        let mut numbers = Vec::new();
        for piece in &self.pieces {
            line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[counted..piece.body.start])
                .count();
            counted = piece.body.start;
            numbers.push(line);
        }
        numbers
    }
}

impl Piece {
    pub fn continues_row(&self) -> bool {
        self.kind == Kind::Cell && self.gap.is_empty() && self.gap.start > 0
    }
}
