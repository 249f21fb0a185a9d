//! The two repairs of links: a heading keeps its source's anchor, and an image is found where its source has it.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::line;
use crate::pure::blocks::inline::{Class, Scanner};
use crate::pure::blocks::page::{Kind, Page, Piece};

const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'\'')
    .add(b'(')
    .add(b')')
    .add(b'<')
    .add(b'>')
    .add(b'#')
    .add(b'?')
    .add(b'%');

/// What the repairs need to know of the project.
#[derive(Default)]
pub struct Site {
    pub slugs: Slugs,
    /// The addresses to write in place of the source's.
    pub addresses: BTreeMap<String, String>,
}

/// How a site's generator makes an anchor of a heading.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Slugs {
    /// Also that of Docusaurus, mdBook and Hugo.
    #[default]
    GitHub,
    MkDocs,
    VitePress,
}

/// A relative address in the source, which leads elsewhere from the target.
pub struct Moved {
    pub address: String,
    /// The file that it names from the source, and from the target.
    pub beside_source: String,
    pub beside_target: String,
    /// The address of the first of those from the target.
    pub repaired: String,
}

impl Page {
    /// Its relative addresses of files that are not pages. The two paths are those of this page and of its target.
    pub fn moved_addresses(&self, source: &str, target: &str) -> Vec<Moved> {
        let mut addresses: Vec<_> = addresses(self)
            .into_iter()
            .map(|span| &self.text[span])
            .collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
            .into_iter()
            .filter_map(|address| moved(address, source, target))
            .collect()
    }
}

fn moved(address: &str, source: &str, target: &str) -> Option<Moved> {
    let (path, suffix) = address.split_at(address.find(['#', '?']).unwrap_or(address.len()));
    let (_, extension) = path.rsplit('/').next()?.rsplit_once('.')?;
    let is_page = ["", "md", "mdx", "markdown"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known));
    if is_page || path.starts_with('/') || path.contains([':', '{']) {
        return None;
    }
    let decoded = percent_decode_str(path).decode_utf8().ok()?;
    let file = resolve(source, &decoded)?;
    let from = resolve(target, ".")?;
    let shared = from
        .iter()
        .zip(&file)
        .take_while(|(one, other)| one == other)
        .count();
    // The file's own name stays as the source spells it.
    let (_, folders) = file.get(shared..)?.split_last()?;
    let mut repaired = if shared == from.len() {
        "./".to_owned()
    } else {
        "../".repeat(from.len() - shared)
    };
    repaired.extend(
        folders
            .iter()
            .map(|folder| format!("{}/", utf8_percent_encode(folder, UNSAFE))),
    );
    repaired.extend([path.rsplit('/').next()?, suffix]);
    let beside_target = resolve(target, &decoded).unwrap_or_default().join("/");
    Some(Moved {
        address: address.to_owned(),
        beside_source: file.join("/"),
        beside_target,
        repaired,
    })
}

/// The steps of the path that `relative` names from a page, unless that is outside the repository.
fn resolve<'a>(page: &'a str, relative: &'a str) -> Option<Vec<&'a str>> {
    let mut steps: Vec<_> = page.split('/').collect();
    steps.pop();
    for step in relative.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            step => steps.push(step),
        }
    }
    Some(steps)
}

/// Where a page has the address of a link, an image, a definition, or a tag's `src` or `href`.
fn addresses(page: &Page) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for piece in page.pieces.iter().filter(|piece| piece.kind != Kind::Code) {
        let (text, start) = (page.whole(piece), piece.gap.end);
        if let Some((label, rest)) =
            line::definition(page.body(piece)).filter(|_| piece.kind == Kind::Markup)
        {
            let address = rest
                .split_ascii_whitespace()
                .next()
                .unwrap_or_default()
                .trim_matches(['<', '>']);
            let after = piece.body.start + label.len() + 3;
            spans.extend(
                page.text[after..piece.end]
                    .find(address)
                    .map(|at| after + at..after + at + address.len()),
            );
            continue;
        }
        for atom in Scanner::new(text).atoms(&page.labels) {
            let span = start + atom.span.start..start + atom.span.end;
            match atom.class {
                Class::Target => spans.push(span),
                Class::Tag | Class::Placeholder => spans.extend(attributes(&page.text, span)),
                _ => {}
            }
        }
    }
    spans
}

fn attributes(text: &str, tag: Range<usize>) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut from = tag.start;
    while let Some(at) = text[from..tag.end]
        .find(['"', '\'', '='])
        .map(|at| from + at)
    {
        let rest = &text[at + 1..tag.end];
        let (name, length) = match &text[at..=at] {
            "=" if rest.starts_with(['"', '\'', '{']) => ("", Some(0)),
            "=" => (
                &text[..=at],
                rest.find([' ', '\t', '\r', '\n', '>', '"', '\'']),
            ),
            quote => (&text[..at], rest.find(quote)),
        };
        let Some(length) = length else { break };
        if name.ends_with("srcset=") || name.ends_with("srcSet=") {
            let mut start = at + 1;
            for choice in rest[..length].split(',') {
                let first = start + choice.len() - choice.trim_ascii_start().len();
                spans.extend(
                    choice
                        .split_ascii_whitespace()
                        .next()
                        .map(|address| first..first + address.len()),
                );
                start += choice.len() + 1;
            }
        } else if ["src=", "href=", "poster=", "require("]
            .iter()
            .any(|known| name.ends_with(known))
        {
            spans.push(at + 1..at + 1 + length);
        }
        from = at + 1 + length + usize::from(&text[at..=at] != "=");
    }
    spans
}

/// The page's text, with each of these addresses replaced.
pub fn replace_addresses(page: &Page, replacements: &BTreeMap<String, String>) -> String {
    let mut text = String::with_capacity(page.text.len());
    let mut copied = 0;
    for span in addresses(page) {
        if let Some(new) = replacements.get(&page.text[span.clone()]) {
            text.extend([&page.text[copied..span.start], new]);
            copied = span.end;
        }
    }
    text + &page.text[copied..]
}

/// The id in a heading's tail.
pub(super) fn explicit_id(tail: &str) -> Option<&str> {
    let (_, rest) = tail.split_once('{')?.1.split_once('#')?;
    rest.split([' ', '}']).next()
}

/// Gives the headings of a page the anchors that they have in its source.
pub(super) struct Anchors {
    slugs: Slugs,
    /// Each heading's slug and how many earlier ones have the same, by where the heading ends.
    headings: HashMap<usize, (String, usize)>,
}

impl Anchors {
    pub fn new(slugs: Slugs, source: &Page) -> Self {
        let mut anchors = Self {
            slugs,
            headings: HashMap::default(),
        };
        let mut counts: HashMap<String, usize> = HashMap::default();
        for piece in &source.pieces {
            if piece.kind == Kind::Heading && piece.id.is_none() {
                let slug = anchors.slug(&piece.text);
                let count = counts.entry(slug.clone()).or_default();
                anchors.headings.insert(piece.end, (slug, *count));
                *count += 1;
            }
        }
        anchors
    }

    /// The anchor that the source's heading has, unless its result will get the same.
    pub fn of(&self, heading: &Piece, result: &str) -> Option<String> {
        let (slug, earlier) = self.headings.get(&heading.end)?;
        if slug.is_empty() || slug.trim_matches('-') == self.slug(result).trim_matches('-') {
            return None;
        }
        Some(match self.slugs {
            _ if *earlier == 0 => slug.clone(),
            Slugs::MkDocs => format!("{slug}_{earlier}"),
            _ => format!("{slug}-{earlier}"),
        })
    }

    /// The tail of a heading's result, without the anchor that it was given for this source.
    pub fn without<'t>(&self, source: &str, tail: &'t str) -> &'t str {
        let rest = tail.strip_prefix(&format!("<a id=\"{}", self.slug(source)));
        let rest = rest.map(|rest| {
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-' || c == '_')
        });
        rest.and_then(|rest| rest.strip_prefix("\"></a>"))
            .unwrap_or(tail)
    }

    fn slug(&self, heading: &str) -> String {
        let mut shown = String::new();
        for event in pulldown_cmark::Parser::new(&format!("# {}", heading.replace('\n', " "))) {
            if let pulldown_cmark::Event::Text(text) | pulldown_cmark::Event::Code(text) = event {
                shown += &text.to_lowercase();
            }
        }
        let is_kept = |c: &char| c.is_alphanumeric() || "-_ ".contains(*c);
        let joined = |text: &str, is_break: fn(char) -> bool| {
            text.split(is_break)
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("-")
        };
        let kept: String = shown.trim().chars().filter(is_kept).collect();
        match self.slugs {
            Slugs::GitHub => kept.replace(' ', "-"),
            Slugs::MkDocs => joined(&kept, |c| c == ' ' || c == '-'),
            Slugs::VitePress => {
                let slug = joined(&shown, |c| {
                    c.is_whitespace() || c.is_ascii_punctuation() || "“”‘’".contains(c)
                });
                if slug.starts_with(|c: char| c.is_ascii_digit()) {
                    format!("_{slug}")
                } else {
                    slug
                }
            }
        }
    }
}
