//! From CommonMark's events to a tree of blocks that keep their source text.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};

use super::{Block, BlockKind, File, Problem};

/// Blocks are dropped and cloned recursively.
pub const MAX_DEPTH: usize = 32;

/// The blocks from `start` on. Those in a quotation count as paragraphs.
pub fn blocks(file: &File, start: usize) -> (Vec<Block>, Option<Problem>) {
    let mut tree = Tree {
        file,
        top: Vec::new(),
        bullets: Vec::new(),
        run: None,
        quotes: 0,
    };
    let mut code: Option<Block> = None;
    for (event, span) in Parser::new(&file.text[start..]).into_offset_iter() {
        let span = start + span.start..start + span.end;
        match event {
            Event::Start(Tag::Item) => {
                tree.end_text(BlockKind::Paragraph);
                if tree.bullets.len() == MAX_DEPTH {
                    return (
                        tree.top,
                        Some(Problem::TooDeep {
                            line: file.line_of(span.start),
                        }),
                    );
                }
                tree.bullets.push(tree.block(
                    BlockKind::Bullet,
                    String::new(),
                    span.start..span.start,
                ));
            }
            Event::End(TagEnd::Item) => {
                tree.end_text(BlockKind::Paragraph);
                if let Some(bullet) = tree.bullets.pop() {
                    tree.push(bullet);
                }
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                tree.end_text(BlockKind::Paragraph);
                let info = if let CodeBlockKind::Fenced(info) = kind {
                    info.to_string()
                } else {
                    String::new()
                };
                code = Some(tree.block(BlockKind::Code { info }, String::new(), span));
            }
            Event::Text(text) if code.is_some() => {
                code.iter_mut().for_each(|code| code.text.push_str(&text))
            }
            Event::End(TagEnd::CodeBlock) => {
                code.take().into_iter().for_each(|code| tree.push(code))
            }
            // A line of dashes under a paragraph is meant as a rule more often than as a heading.
            Event::End(TagEnd::Heading(level))
                if file.text[span.clone()].trim_start().starts_with('#') =>
            {
                tree.end_text(BlockKind::Heading(level as u8));
            }
            Event::End(TagEnd::HtmlBlock) => tree.end_text(BlockKind::Html),
            Event::Start(Tag::BlockQuote(_)) => {
                tree.end_text(BlockKind::Paragraph);
                tree.quotes += 1;
            }
            Event::End(TagEnd::BlockQuote(_)) => tree.quotes -= 1,
            Event::Start(Tag::Paragraph | Tag::Heading { .. } | Tag::List(_) | Tag::HtmlBlock)
            | Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::List(_))
            | Event::Rule => tree.end_text(BlockKind::Paragraph),
            _ => {
                tree.run = Some(
                    tree.run
                        .take()
                        .map_or(span.clone(), |run| run.start..run.end.max(span.end)),
                )
            }
        }
    }
    (tree.top, None)
}

struct Tree<'a> {
    file: &'a File,
    top: Vec<Block>,
    /// Those that are still open, outermost first.
    bullets: Vec<Block>,
    /// The inline text seen since the last block ended.
    run: Option<Range<usize>>,
    quotes: usize,
}

impl Tree<'_> {
    fn block(&self, kind: BlockKind, text: String, span: Range<usize>) -> Block {
        Block {
            kind,
            text,
            line: self.file.line_of(span.start),
            span,
            children: Vec::new(),
        }
    }

    fn push(&mut self, mut block: Block) {
        if self.quotes > 0 && matches!(block.kind, BlockKind::Heading(_)) {
            block.kind = BlockKind::Paragraph;
        }
        self.bullets
            .last_mut()
            .map_or(&mut self.top, |bullet| &mut bullet.children)
            .push(block);
    }

    fn end_text(&mut self, kind: BlockKind) {
        let Some(mut span) = self.run.take() else {
            return;
        };
        // The event for an escaped character starts after its backslash.
        span.start -= usize::from(self.file.text[..span.start].ends_with('\\'));
        let margin: &[char] = if self.quotes > 0 {
            &[' ', '\t', '>']
        } else {
            &[' ', '\t']
        };
        let lines = self.file.text[span.clone()]
            .lines()
            .map(|line| line.trim_start_matches(margin).trim_end());
        let block = self.block(kind, lines.collect::<Vec<_>>().join(" "), span);
        match self.bullets.last_mut() {
            Some(bullet)
                if block.is_prose() && bullet.text.is_empty() && bullet.children.is_empty() =>
            {
                *bullet = Block {
                    kind: BlockKind::Bullet,
                    ..block
                };
            }
            _ => self.push(block),
        }
    }
}
