//! What the views need of a page, since a CommonMark parser does not find it in every dialect.

use std::ops::Range;

use foldhash::HashMap;

use super::line::{self, Tag};
use crate::pure::blocks::inline::normal_label;
use crate::pure::blocks::page::{Kind, Page, Piece};

/// A fence, indented code, a formula, or an element or shortcode that holds code.
pub struct Code {
    pub span: Range<usize>,
    /// What follows a fence's opening marks.
    pub info: String,
    /// A fence's lines are without its marks and its indentation.
    pub text: String,
}

/// The link definitions of a page, by label.
pub struct Definitions(HashMap<String, String>);

impl Page {
    pub fn code(&self) -> Vec<Code> {
        let is_code = |piece: &&Piece| {
            let tags = piece
                .text
                .match_indices(['<', '{'])
                .filter_map(|(at, _)| Tag::read(&piece.text[at..]));
            let holds_code =
                |tag: Tag| tag.holds_code() || (tag.is_code_tab() && piece.text.contains('\n'));
            piece.kind == Kind::Code || (piece.kind == Kind::Markup && { tags }.any(holds_code))
        };
        self.pieces
            .iter()
            .skip(self.front)
            .filter(is_code)
            .map(|piece| self.code_of(piece))
            .collect()
    }

    fn code_of(&self, piece: &Piece) -> Code {
        let span = piece.body.clone();
        let mut lines = piece.text.lines();
        let first = lines.next().unwrap_or_default();
        let Some(marks) = line::fence(first) else {
            return Code {
                span,
                info: String::new(),
                text: piece.text.clone(),
            };
        };
        let margin = self
            .head(piece)
            .chars()
            .map(|c| if c == '>' || c == '\t' { c } else { ' ' });
        let indent = |line: &str| {
            margin
                .clone()
                .zip(line.chars())
                .take_while(|(one, other)| one == other)
                .count()
        };
        let mut lines: Vec<_> = lines.map(|line| &line[indent(line)..]).collect();
        lines.pop_if(|last| line::closes_fence(last.trim_start(), marks));
        Code {
            span,
            info: first[marks.len()..].trim().to_owned(),
            text: lines.join("\n"),
        }
    }

    pub fn definitions(&self) -> Definitions {
        let markup = self
            .pieces
            .iter()
            .skip(self.front)
            .filter(|piece| piece.kind == Kind::Markup);
        let found = markup.filter_map(|piece| piece.text.strip_prefix('[')?.split_once("]:"));
        // The first definition of a label is the one that holds.
        Definitions(
            found
                .rev()
                .map(|(label, rest)| (normal_label(label), rest.trim().to_owned()))
                .collect(),
        )
    }
}

impl Definitions {
    /// The addresses and titles of the labels that a text has in brackets.
    pub fn used_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let labels = text
            .split('[')
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(']')?.0));
        labels.filter_map(|label| self.0.get(&normal_label(label)).map(String::as_str))
    }
}
