//! A page as a list of pieces that together hold every byte of it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashSet;
use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::catalogue::{Catalogue, Fault, Leaf, Syntax};
use crate::pure::id::Digest;

#[derive(Clone)]
pub struct Page {
    pub(super) text: String,
    pub(super) pieces: Vec<Piece>,
    /// How many of its first pieces are front matter, with the lines that open and close that.
    pub(super) front: usize,
    /// The labels of its link definitions, in lower case.
    pub(super) labels: HashSet<String>,
    /// The names of the attributes and fields that hold a [`Kind::Label`], besides the usual ones.
    pub(super) label_names: Vec<String>,
    pub(super) format: Format,
    pub(super) catalogue: Option<Arc<Catalogue>>,
    /// Why it cannot be translated. Any text is Markdown, but a catalogue has a syntax to break.
    pub fault: Option<Fault>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Markdown,
    Mdx,
    Catalogue(Syntax),
}

/// A block, or something between blocks that is copied.
#[derive(Clone)]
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
    /// For a label, how many places before it the piece is that holds its words.
    pub reach: usize,
    pub quoting: Quoting,
    /// It has words, so a render is asked for it.
    pub is_block: bool,
    pub is_front: bool,
    /// It opens a container for the pieces after it.
    pub opens: bool,
    /// The name that it has in every language, such as a heading's id.
    pub id: Option<Key>,
    /// What it is in a catalogue.
    pub leaf: Option<Arc<Leaf>>,
}

/// How a piece's text is written in its body.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    /// As Markdown, or as the lines of a YAML block.
    None,
    Plain,
    Single,
    Double,
}

/// Where a text says what a link leads to.
pub(super) struct Target {
    pub span: Range<usize>,
    /// It names a definition elsewhere in the page.
    pub is_label: bool,
}

/// How closely a piece is bound to the one before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Bond {
    Loose,
    /// No blank line parts them, or the first opens a container.
    Tight,
    Row,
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
    /// A catalogue's string, or one plural form of that.
    String,
    /// Words that readers see in markup, such as the title of an admonition or the `alt` of a tag.
    Label,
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

impl Format {
    pub fn of(path: &str) -> Self {
        if let Some(syntax) = Syntax::of(path) {
            Self::Catalogue(syntax)
        } else if path.to_ascii_lowercase().ends_with(".mdx") {
            Self::Mdx
        } else {
            Self::Markdown
        }
    }
}

impl Target {
    pub fn address(span: Range<usize>) -> Self {
        Self {
            span,
            is_label: false,
        }
    }

    pub fn label(span: Range<usize>) -> Self {
        Self {
            span,
            is_label: true,
        }
    }
}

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

    pub fn number(self) -> u64 {
        self.0
    }

    pub(super) fn under(self, heading: Self) -> Self {
        Self(self.0 ^ heading.0.rotate_left(1))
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
    pub(super) fn without_pieces(text: &str, format: Format) -> Self {
        Self {
            text: text.to_owned(),
            pieces: Vec::new(),
            front: 0,
            labels: HashSet::default(),
            label_names: Vec::new(),
            format,
            catalogue: None,
            fault: None,
        }
    }

    /// Its pieces are paired by their names, and not by their places.
    pub fn is_catalogue(&self) -> bool {
        matches!(self.format, Format::Catalogue(_))
    }

    /// How many blocks it has.
    pub fn blocks(&self) -> usize {
        self.pieces.iter().filter(|piece| piece.is_block).count()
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
        match self.text.split_once('\n') {
            Some((first, _)) if first.ends_with('\r') => "\r\n",
            None if self.text.contains('\r') => "\r",
            _ => "\n",
        }
    }

    pub(super) fn keys(&self) -> Vec<Option<Key>> {
        self.pieces.iter().map(|piece| Some(piece.key)).collect()
    }

    pub fn key_set(&self) -> HashSet<Key> {
        self.pieces.iter().map(|piece| piece.key).collect()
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

    /// The place of the next piece that holds bytes of the page.
    pub(super) fn after(&self, at: usize) -> usize {
        let later = self.pieces.iter().skip(at + 1);
        at + 1 + later.take_while(|piece| piece.kind == Kind::Label).count()
    }

    pub(super) fn bond(&self, at: usize) -> Bond {
        let piece = &self.pieces[at];
        if piece.continues_row() {
            Bond::Row
        } else if at > 0 && (self.pieces[at - 1].opens || !is_wide(self.gap(piece))) {
            Bond::Tight
        } else {
            Bond::Loose
        }
    }

    /// Puts another page's pieces after its own, and returns the place of the first.
    pub(super) fn append(&mut self, other: &Self) -> usize {
        let count = self.pieces.len();
        for (at, piece) in other.pieces.iter().enumerate() {
            let start = self.text.len();
            self.text += if at == 0 { "\n\n" } else { other.gap(piece) };
            let head = self.text.len();
            self.text += other.whole(piece);
            let moved = |offset: usize| offset - piece.gap.end + head;
            self.pieces.push(Piece {
                gap: start..head,
                body: moved(piece.body.start)..moved(piece.body.end),
                end: self.text.len(),
                ..piece.clone()
            });
        }
        count
    }

    /// The line on which each piece starts, from 1.
    pub(super) fn line_numbers(&self) -> Vec<usize> {
        let mut line = 1;
        let mut counted = 0;
        let mut numbers = Vec::new();
        for piece in &self.pieces {
            line += line_ends(&self.text[counted..piece.body.start]);
            counted = piece.body.start;
            numbers.push(line);
        }
        numbers
    }
}

impl Piece {
    /// Its text, if it is a block.
    pub fn words(&self) -> &str {
        if self.is_block { &self.text } else { "" }
    }

    /// The key of a block that is one part of its text.
    pub fn key_of_part(&self, place: &str) -> Key {
        self.key.under(Key::of_bytes(place))
    }

    pub fn continues_row(&self) -> bool {
        self.kind == Kind::Cell && self.gap.is_empty() && self.gap.start > 0
    }
}

/// Whether a gap has a blank line.
pub(super) fn is_wide(gap: &str) -> bool {
    line_ends(gap) > 1
}

/// A line ends with LF, with CRLF, or with a bare CR.
pub(super) fn line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    let ends = memchr::memchr2_iter(b'\n', b'\r', bytes);
    ends.filter(|at| !bytes[*at..].starts_with(b"\r\n")).count()
}

/// The text with LF for each bare CR, so that every byte keeps its place.
pub(super) fn without_bare_returns(text: &str) -> Cow<'_, str> {
    let mut plain = Cow::Borrowed(text);
    for at in memchr::memchr_iter(b'\r', text.as_bytes()) {
        if !text[at..].starts_with("\r\n") {
            plain.to_mut().replace_range(at..=at, "\n");
        }
    }
    plain
}

/// Markers, but for the style of their bullets.
pub(super) fn plain(head: &str) -> String {
    head.replace(['*', '+'], "-")
}
