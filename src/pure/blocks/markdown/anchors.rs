//! A translated heading keeps the anchor that its source has, so that links to it still lead there.

use foldhash::{HashMap, HashSet};
use percent_encoding::percent_decode_str;
use pulldown_cmark::{BrokenLink, Event, Options, Parser};
use unicode_normalization::UnicodeNormalization;

use super::addresses;
use super::line::explicit_id;
use crate::pure::blocks::page::{Kind, Page, Piece};
use crate::pure::site::{Anchoring, Mark, Slugs};

pub(super) struct Anchors {
    rule: Anchoring,
    /// By where each heading of the source ends.
    headings: HashMap<usize, Anchor>,
    /// The anchors to which the published page links within itself.
    linked: HashSet<String>,
    /// The slugs of the headings so far whose results have others. A later one with that slug has lost its number.
    changed: HashSet<String>,
}

struct Anchor {
    slug: String,
    /// With a number, if an earlier heading has the same slug.
    id: String,
}

impl Anchors {
    pub fn new(rule: Anchoring, source: &Page, page: &Page) -> Self {
        let mut headings = HashMap::default();
        let mut counts: HashMap<String, usize> = HashMap::default();
        let mut taken = HashSet::default();
        let joint = if rule.slugs == Slugs::MkDocs {
            '_'
        } else {
            '-'
        };
        for piece in source.pieces.iter().filter(|it| it.kind == Kind::Heading) {
            if let Some(id) = explicit_id(source.tail(piece)) {
                taken.insert(id.to_owned());
                continue;
            }
            let slug = slug(rule.slugs, &piece.text);
            let count = counts.entry(slug.clone()).or_default();
            let mut id = slug.clone();
            while !taken.insert(id.clone()) {
                *count += 1;
                id = format!("{slug}{joint}{count}");
            }
            headings.insert(piece.end, Anchor { slug, id });
        }
        let mut linked = HashSet::default();
        if rule.mark != Mark::Html {
            for found in addresses::of(page) {
                let anchor = page.text[found.span].strip_prefix('#');
                linked.extend(anchor.map(|it| percent_decode_str(it).decode_utf8_lossy().into()));
            }
        }
        Self {
            rule,
            headings,
            linked,
            changed: HashSet::default(),
        }
    }

    /// The tail of a heading's result, with the source's anchor if the result would get another.
    pub fn add(&mut self, heading: &Piece, result: &str, head: &str, tail: &str) -> Option<String> {
        let Anchor { slug: wanted, id } = self.headings.get(&heading.end)?;
        let own = slug(self.rule.slugs, result);
        let is_title = self.rule.skips_titles && heading.level == 1;
        if wanted.trim_matches('-') != own.trim_matches('-') {
            self.changed.insert(wanted.clone());
        }
        if is_title || wanted.is_empty() || !self.changed.contains(wanted) {
            return None;
        } else if self.rule.mark == Mark::Html {
            let anchor = format!("<a id=\"{id}\"></a>");
            return (!tail.contains(&anchor)).then(|| anchor + tail);
        }
        // A heading has only one such anchor, and people's own links may need the one that it has.
        if explicit_id(tail).is_some() || (self.linked.contains(&own) && !self.linked.contains(id))
        {
            return None;
        }
        let (line, underline) = tail.split_at(tail.find(['\r', '\n']).unwrap_or(tail.len()));
        let line = line.trim_end().trim_end_matches('#').trim_end();
        // Docusaurus escapes the brace for MDX only in a line that starts with `#`.
        let is_escaped =
            self.rule.mark == Mark::Escaped || (self.rule.skips_titles && !head.starts_with('#'));
        Some(
            match line.rsplit_once('{').filter(|_| line.ends_with('}')) {
                Some((before, classes)) if !self.rule.skips_titles => {
                    format!("{before}{{#{id} {}{underline}", classes.trim_start())
                }
                _ if is_escaped => format!("{line} \\{{#{id}}}{underline}"),
                _ => format!("{line} {{#{id}}}{underline}"),
            },
        )
    }

    /// The tail of a heading's result, without the anchor that it was given for a source with this text and tail.
    pub fn without<'t>(&self, source: &str, source_tail: &'t str, tail: &'t str) -> &'t str {
        let slug = slug(self.rule.slugs, source);
        let is_number = |c: char| c.is_ascii_digit() || c == '-' || c == '_';
        let past_id = |text: &'t str| Some(text.strip_prefix(&slug)?.trim_start_matches(is_number));
        let past_tag = tail.strip_prefix("<a id=\"").and_then(past_id);
        if let Some(rest) = past_tag.and_then(|rest| rest.strip_prefix("\"></a>")) {
            return rest;
        }
        let is_ours = self.rule.mark != Mark::Html
            && explicit_id(source_tail).is_none()
            && explicit_id(tail).and_then(past_id) == Some("");
        if is_ours { source_tail } else { tail }
    }
}

fn slug(rule: Slugs, heading: &str) -> String {
    let mut options = Options::empty();
    options.set(Options::ENABLE_SMART_PUNCTUATION, rule == Slugs::Astro);
    let line = format!("# {}", heading.replace('\n', " "));
    let any_link = |_: BrokenLink| Some(("".into(), "".into()));
    let mut shown = String::new();
    for event in Parser::new_with_broken_link_callback(&line, options, Some(any_link)) {
        if let Event::Text(text) | Event::Code(text) = event {
            shown += &text.to_lowercase();
        }
    }
    let shown = shown.trim();
    let is_kept = |c: &char| c.is_alphanumeric() || "-_ ".contains(*c);
    let ascii = || String::from_iter(shown.nfkd().filter(char::is_ascii).filter(is_kept));
    let joined = |text: &str, is_break: fn(char) -> bool| {
        Vec::from_iter(text.split(is_break).filter(|word| !word.is_empty())).join("-")
    };
    match rule {
        Slugs::GitHub | Slugs::Astro => {
            String::from_iter(shown.chars().filter(is_kept)).replace(' ', "-")
        }
        Slugs::Ascii => ascii().replace(' ', "-"),
        Slugs::Blackfriday => joined(shown, |c| !c.is_alphanumeric()),
        Slugs::MkDocs => {
            let mut letters = Vec::from_iter(ascii().trim().replace(' ', "-").chars());
            letters.dedup_by(|one, next| *one == '-' && *next == '-');
            String::from_iter(letters)
        }
        Slugs::VitePress => {
            let bare = String::from_iter(
                shown
                    .nfkd()
                    .filter(|c| !('\u{300}'..='\u{36f}').contains(c)),
            );
            let slug = joined(&bare, |c| {
                c.is_whitespace() || c.is_ascii_punctuation() || "“”‘’".contains(c)
            });
            let is_number = slug.starts_with(|c: char| c.is_ascii_digit());
            if is_number { format!("_{slug}") } else { slug }
        }
    }
}
