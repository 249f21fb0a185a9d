//! A page as CommonMark reads it, with GitHub's tables and footnotes and without them.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Kind, LiveCode, Sureness, html, rst};
use crate::pure::text;

/// MyST's directives nest in longer and longer fences.
const MAX_DEPTH: usize = 8;

pub(super) fn read(page: &str, found: &mut LiveCode) {
    for options in [
        Options::empty(),
        Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES,
    ] {
        read_as(page, options, 0, found);
    }
}

fn read_as(page: &str, options: Options, depth: usize, found: &mut LiveCode) {
    // The HTML that the page passes through, with the text between, which may be a script's.
    let mut passed = String::new();
    let mut block_start = 0;
    let mut fence: Option<Fence> = None;
    for event in Parser::new_ext(page, options) {
        match event {
            Event::Html(html) | Event::InlineHtml(html) => passed += &html,
            Event::Start(Tag::HtmlBlock) => block_start = passed.len(),
            Event::End(TagEnd::HtmlBlock) => judge_ending(&passed[block_start..], found),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                html::judge_address(&dest_url, Sureness::Sure, found);
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                fence = Some(Fence {
                    info: info.to_lowercase(),
                    body: String::new(),
                });
            }
            Event::End(TagEnd::CodeBlock) => fence
                .take()
                .into_iter()
                .for_each(|it| it.judge(options, depth, found)),
            Event::Text(text) if let Some(fence) = &mut fence => fence.body += &text,
            Event::Text(text) | Event::Code(text) => passed += &text.replace('<', "&lt;"),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph) => {
                passed.push('\n')
            }
            _ => {}
        }
    }
    html::read(&passed, &passed, Sureness::Sure, found);
}

/// A block that ends inside a tag makes attributes of whatever the reader writes next.
fn judge_ending(block: &str, found: &mut LiveCode) {
    let mut rest = block;
    while let Some(at) = rest.find('<') {
        rest = &rest[at..];
        match html::Tag::read(rest).map(|tag| tag.length) {
            Some(None) if rest.contains(['"', '\'', '=']) => {
                return found.add(Kind::Unreadable, rest, Sureness::Doubtful);
            }
            Some(None) => return,
            Some(Some(length)) => rest = &rest[length..],
            None => rest = &rest[1..],
        }
    }
}

struct Fence {
    info: String,
    body: String,
}

impl Fence {
    /// Pandoc, Quarto, MyST and Docusaurus each have fences that are not shown as code.
    fn judge(self, options: Options, depth: usize, found: &mut LiveCode) {
        let Self { info, body } = self;
        if info.starts_with("mdx-code-block") {
            return found.add(Kind::Expression, &body, Sureness::Sure);
        }
        let Some(directive) = info.strip_prefix('{') else {
            return;
        };
        let name = directive.split([' ', ',', '}']).next().unwrap_or_default();
        if name == "eval-rst" {
            rst::read(&body, found);
        } else if name.starts_with('=')
            || rst::lets_code_in(name)
            || text::is_among("r python julia ojs bash", name)
        {
            found.add(Kind::Directive, &format!("{info}\n{body}"), Sureness::Sure);
        } else if depth == MAX_DEPTH {
            found.add(Kind::Unreadable, &body, Sureness::Sure);
        } else if name.starts_with(char::is_alphabetic)
            && !text::is_among("code code-block sourcecode", name)
        {
            read_as(&body, options, depth + 1, found);
        }
    }
}

/// Where the links and images of a text lead.
pub fn destinations(text: &str) -> Vec<String> {
    let parser = Parser::new(text);
    let mut all: Vec<_> = parser
        .reference_definitions()
        .iter()
        .map(|(_, defined)| defined.dest.to_string())
        .collect();
    for event in parser {
        if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event {
            all.push(dest_url.to_string());
        }
    }
    all
}
