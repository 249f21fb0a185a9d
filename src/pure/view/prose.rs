//! The `prose` and `section` views: Markdown without its wrapping and its choice of markers.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Part, Piece, Seen};
use crate::pure::blocks::{Code, Page, container, opens_indented};
use crate::pure::id::Digest;
use crate::pure::text;

/// The text of an admonition that is nested deeper counts as code does.
const MAX_NESTING: usize = 4;

pub fn is_markdown(path: &str) -> bool {
    matches!(super::extension(path).as_str(), "md" | "markdown" | "mdx")
}

pub fn is_mdx(path: &str) -> bool {
    super::extension(path) == "mdx"
}

/// The text with a rule in the place of each piece of code, and all else at the same offsets. The parser would miss a
/// fence that stands directly under a tag or an admonition, and read what is in it as Markdown.
fn without_code(source: &str, code: &[Code]) -> String {
    let mut text = String::with_capacity(source.len());
    for code in code {
        text += &source[text.len()..code.span.start];
        text.extend(
            "___"
                .chars()
                .chain(std::iter::repeat(' '))
                .take(code.span.len()),
        );
    }
    text += &source[text.len()..];
    text
}

fn parser(source: &str) -> Parser<'_> {
    let mut options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS;
    // The parser would take any later pair of rules for front matter too.
    options.set(
        Options::ENABLE_YAML_STYLE_METADATA_BLOCKS,
        source.starts_with("---"),
    );
    options.set(
        Options::ENABLE_PLUSES_DELIMITED_METADATA_BLOCKS,
        source.starts_with("+++"),
    );
    Parser::new_ext(source, options)
}

/// The parser's events, mended for containers. It would wrap a line such as `::: tip` with the next, and take what is
/// indented under `!!! note` for code. That text becomes a quote here, and its events have the span of all of it.
/// So does any indented text of MDX. It would also drop the cells of a row that has too many, so such a row is code too.
fn events(
    source: &str,
    is_mdx: bool,
    nesting: usize,
) -> Box<dyn Iterator<Item = (Event<'_>, Range<usize>)> + '_> {
    let mut parsed = parser(source).into_offset_iter();
    let mut inner = Vec::new().into_iter();
    let mut follows_admonition = false;
    let mut columns = 0;
    Box::new(std::iter::from_fn(move || {
        if let Some(next) = inner.next() {
            return Some(next);
        }
        let (event, span) = parsed.next()?;
        match event {
            Event::SoftBreak if is_marker(&source[..span.start]) => {
                return Some((Event::HardBreak, span));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                if (follows_admonition || is_mdx) && nesting < MAX_NESTING =>
            {
                let mut text = String::new();
                while let Some((Event::Text(line), _)) = parsed.next() {
                    text += &line;
                }
                let all = events(&text, is_mdx, nesting + 1).map(|(event, _)| event.into_static());
                let all = all
                    .chain([Event::End(TagEnd::BlockQuote(None))])
                    .map(|event| (event, span.clone()));
                inner = all.collect::<Vec<_>>().into_iter();
                return Some((Event::Start(Tag::BlockQuote(None)), span));
            }
            Event::Start(Tag::Table(ref all)) => (columns, follows_admonition) = (all.len(), false),
            Event::Start(Tag::TableRow) => {
                let row = text::one_line(&source[span.clone()]);
                let inside = row.strip_prefix('|').unwrap_or(&row);
                if inside
                    .replace("\\|", "")
                    .trim_end_matches([' ', '|'])
                    .matches('|')
                    .count()
                    >= columns
                {
                    inner = vec![(Event::Code(row.to_string().into()), span.clone())].into_iter();
                }
            }
            Event::Start(Tag::Paragraph) => {
                follows_admonition = opens_indented(&source[span.clone()])
            }
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. }) => {}
            Event::Start(_) => follows_admonition = false,
            _ => {}
        }
        Some((event, span))
    }))
}

/// A heading and what follows it, up to the next heading of any level.
#[derive(Default)]
struct Stretch {
    level: Option<HeadingLevel>,
    title: String,
    span: Range<usize>,
    /// Its words, with a mark for each element.
    normal: String,
    /// White space has been passed over, and whether it was only a line break.
    gap: Option<bool>,
}

impl Stretch {
    fn text(&mut self, text: &str) {
        // Chinese and Japanese are wrapped where there is no space.
        let is_wide = |c: char| {
            ('\u{2e80}'..'\u{a000}').contains(&c) || ('\u{ff00}'..'\u{fff0}').contains(&c)
        };
        for c in text.chars() {
            if c.is_ascii_whitespace() {
                self.gap = Some(c == '\n' && self.gap != Some(false));
                continue;
            }
            if let Some(is_break) = self.gap.take()
                && !self.normal.is_empty()
                && !self.normal.ends_with('\n')
                && !(is_break && is_wide(c) && self.normal.ends_with(is_wide))
            {
                self.normal.push(' ');
            }
            self.normal.push(c);
        }
    }

    fn inline(&mut self, mark: &str) {
        self.text(&format!("\0{mark}\0"));
    }

    /// A list is the same whether or not its items are paragraphs, so a paragraph is only a boundary.
    fn block(&mut self, mark: &str) {
        if !self.normal.is_empty() && !self.normal.ends_with('\n') {
            self.normal.push('\n');
        }
        if !mark.is_empty() {
            self.normal += &format!("\0{mark}\n");
        }
    }

    fn start(&mut self, tag: &Tag) {
        match tag {
            Tag::Paragraph => self.block(""),
            Tag::Heading { level, .. } => self.block(&level.to_string()),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => self.block(&format!("code {info}")),
            Tag::CodeBlock(CodeBlockKind::Indented) => self.block("code "),
            Tag::List(first) => {
                self.block(&first.map_or("list".to_owned(), |number| format!("list {number}")))
            }
            Tag::Item => self.block("item"),
            Tag::BlockQuote(_) => self.block("quote"),
            Tag::FootnoteDefinition(label) => self.block(&format!("note {label}")),
            Tag::Table(columns) => self.block(&format!("table {columns:?}")),
            Tag::TableCell => self.block("cell"),
            Tag::Emphasis => self.inline("em"),
            Tag::Strong => self.inline("strong"),
            Tag::Strikethrough => self.inline("struck"),
            Tag::Link {
                dest_url, title, ..
            } => self.inline(&format!("link {dest_url} {title}")),
            Tag::Image {
                dest_url, title, ..
            } => self.inline(&format!("image {dest_url} {title}")),
            _ => self.block("block"),
        }
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Paragraph => self.block(""),
            TagEnd::Emphasis
            | TagEnd::Strong
            | TagEnd::Strikethrough
            | TagEnd::Link
            | TagEnd::Image => self.inline("end"),
            _ => self.block("end"),
        }
    }
}

fn stretches(source: &str, path: &str) -> Vec<Stretch> {
    let page = Page::cut(source, path);
    let code = page.code();
    let source = &without_code(source, &code);
    let mut done = Vec::new();
    let mut stretch = Stretch::default();
    let mut depth = 0;
    let mut in_title = false;
    let mut is_verbatim = false;
    for (event, span) in events(source, is_mdx(path), 0) {
        if let (true, Event::Text(text) | Event::Code(text)) = (in_title, &event) {
            stretch.title += text;
        }
        match event {
            Event::Start(tag) => {
                if let (Tag::Heading { level, .. }, 0) = (&tag, depth) {
                    stretch.span.end = span.start;
                    done.push(std::mem::replace(
                        &mut stretch,
                        Stretch {
                            level: Some(*level),
                            ..Stretch::default()
                        },
                    ));
                    stretch.span.start = span.start;
                    in_title = true;
                }
                is_verbatim = matches!(tag, Tag::CodeBlock(_) | Tag::MetadataBlock(_))
                    || (tag == Tag::HtmlBlock && source[span].contains("<pre"));
                depth += 1;
                stretch.start(&tag);
            }
            Event::End(tag) => {
                depth -= 1;
                is_verbatim = false;
                in_title &= depth > 0;
                stretch.end(tag);
            }
            Event::Text(text) | Event::Html(text) if is_verbatim => stretch.normal += &text,
            Event::Text(text) | Event::InlineMath(text) | Event::DisplayMath(text) => {
                stretch.text(&text)
            }
            Event::Html(text) | Event::InlineHtml(text) => stretch.text(&text),
            Event::Code(text) => stretch.inline(&format!("code {text}")),
            Event::FootnoteReference(label) => stretch.inline(&format!("note {label}")),
            Event::SoftBreak => stretch.text("\n"),
            Event::HardBreak => stretch.block("break"),
            Event::Rule => stretch.block("rule"),
            Event::TaskListMarker(is_done) => stretch.block(if is_done { "done" } else { "to do" }),
        }
    }
    stretch.span.end = source.len();
    done.push(stretch);
    let definitions = page.definitions();
    let mut code = code.iter().peekable();
    for stretch in &mut done {
        // These are the links that the parser has not resolved, such as those in an admonition.
        let links: Vec<_> = definitions
            .used_in(&stretch.normal)
            .map(|link| format!("link {link}"))
            .collect();
        links.iter().for_each(|link| stretch.block(link));
        while let Some(Code { info, text, .. }) =
            code.next_if(|code| code.span.start < stretch.span.end)
        {
            stretch.block(&format!("code {info}\n{text}"));
        }
    }
    done.retain(|stretch| !stretch.normal.is_empty());
    done
}

/// Whether the last line opens or closes a container, and so cannot be wrapped with the next.
fn is_marker(before: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default().trim_start();
    opens_indented(line) || container(line).is_some()
}

/// A heading's text without its `{#id}`.
fn title(text: &str) -> &str {
    let text = text.trim();
    text.rsplit_once('{')
        .filter(|(_, id)| id.contains('#') && id.ends_with('}'))
        .map_or(text, |(text, _)| text.trim())
}

fn comparable(text: &str) -> String {
    text::one_line(title(text).trim_start_matches('#'))
        .replace(['`', '[', ']'], "")
        .to_lowercase()
}

/// The whole page, or each section that has this title.
pub fn see(source: &str, path: &str, section: Option<&str>) -> Seen {
    let wanted = section.map(comparable);
    let mut parts = Vec::new();
    let mut pieces = Vec::new();
    let mut normal = String::new();
    let mut inside = None;
    for stretch in stretches(source, path) {
        if let Some(wanted) = &wanted {
            if inside.is_none() || stretch.level <= inside {
                inside = if comparable(&stretch.title) == *wanted {
                    stretch.level
                } else {
                    None
                };
            }
            if inside.is_none() {
                continue;
            }
            pieces.push(Piece {
                lead: String::new(),
                span: stretch.span,
                parts: parts.len()..parts.len() + 1,
            });
        }
        parts.push(Part::new(
            title(&stretch.title),
            Digest::of(&stretch.normal),
        ));
        normal += &stretch.normal;
    }
    Seen {
        digest: Digest::of(normal),
        parts,
        pieces,
        links: Vec::new(),
        extensions: Vec::new(),
    }
}

/// The text of a page's code spans, fences and `<code>` elements.
pub fn code_in(source: &str, path: &str) -> String {
    let found = Page::cut(source, path).code();
    let source = &without_code(source, &found);
    let mut code: String = found.into_iter().map(|code| code.text + " ").collect();
    let mut in_code = false;
    for (event, _) in events(source, is_mdx(path), 0) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::InlineHtml(tag) => in_code = tag.starts_with("<code"),
            Event::Start(Tag::HtmlBlock) => in_code = false,
            Event::Html(line) => {
                let opens = line.contains("<code") || line.contains("<pre");
                if in_code || opens || line.contains('`') {
                    code += &line;
                }
                in_code = (in_code || opens) && !line.contains("</code") && !line.contains("</pre");
                continue;
            }
            Event::Code(text) => code += &text,
            Event::Text(text) if in_code => {
                code += text.trim_start().strip_prefix("___ ").unwrap_or(&text);
                continue;
            }
            _ => {}
        }
        code.push(' ');
    }
    code
}
