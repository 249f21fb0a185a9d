//! One paragraph, bullet, heading or fence, and the ways in which contracts use it.

use std::ops::Range;

use super::inline::{self, Piece};

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub kind: BlockKind,
    /// The Markdown as written, emphasis and backticks included, on one line. Code keeps its lines.
    pub text: String,
    /// Of the text, without a bullet's marker or children.
    pub span: Range<usize>,
    pub line: usize,
    /// What is indented under a bullet.
    pub children: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum BlockKind {
    Paragraph,
    /// Numbered or not.
    Bullet,
    Heading(u8),
    Code {
        info: String,
    },
    /// Raw HTML, such as a comment.
    Html,
}

/// The blocks and all that is under them, in the order of the text.
pub fn walk<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> impl Iterator<Item = &'a Block> {
    let mut stack: Vec<_> = blocks.into_iter().collect();
    stack.reverse();
    std::iter::from_fn(move || {
        let block = stack.pop()?;
        stack.extend(block.children.iter().rev());
        Some(block)
    })
}

impl Block {
    pub fn is_bullet(&self) -> bool {
        self.kind == BlockKind::Bullet
    }

    pub fn is_prose(&self) -> bool {
        matches!(self.kind, BlockKind::Paragraph | BlockKind::Bullet)
    }

    pub fn is_code(&self) -> bool {
        matches!(self.kind, BlockKind::Code { .. })
    }

    /// The key and the value of `` `key`: value ``, `key: value` or `**key:** value`.
    /// A leading code span is a key even when no colon follows it.
    pub fn entry(&self) -> Option<(&str, &str)> {
        let text = self.text.trim_start_matches(['*', '_']);
        if let Some((Piece::Code(key), span)) = inline::pieces(text).into_iter().next() {
            let rest = text[span.end..].trim_start_matches(['*', '_']).trim_start();
            return Some((key, rest.strip_prefix(':').unwrap_or(rest).trim_start()));
        }
        let (word, rest) = self.text.split_once(' ').unwrap_or((&self.text, ""));
        let key = word.strip_suffix(':').map(inline::unemphasised);
        let key = key.or_else(|| inline::unemphasised(word).strip_suffix(':'))?;
        (!key.is_empty()).then_some((key, rest.trim_start()))
    }

    pub fn code_spans(&self) -> impl Iterator<Item = &str> {
        inline::pieces(&self.text)
            .into_iter()
            .filter_map(|(piece, _)| match piece {
                Piece::Code(code) => Some(code),
                Piece::Text(_) => None,
            })
    }

    /// The first code block under a bullet.
    pub fn fence(&self) -> Option<&Block> {
        self.children.iter().find(|child| child.is_code())
    }

    /// The text with each run of white space outside code as one space.
    pub fn normal(&self) -> String {
        if self.is_code() {
            return self.text.clone();
        }
        let mut normal = String::with_capacity(self.text.len());
        for (piece, span) in inline::pieces(&self.text) {
            match piece {
                Piece::Code(_) => normal.push_str(&self.text[span]),
                Piece::Text(text) => text.chars().for_each(|c| match c.is_ascii_whitespace() {
                    true if normal.ends_with(' ') => {}
                    true => normal.push(' '),
                    false => normal.push(c),
                }),
            }
        }
        normal
    }
}
