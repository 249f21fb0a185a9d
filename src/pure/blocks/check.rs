//! Whether an answer can stand in the place of its block.

use std::collections::BTreeMap;

use super::inline::{self, Class, Scanner};
use super::line::Tag;
use super::page::{Key, Kind, Page};
use super::plan::{Ask, Plan};
use crate::pure::live::{Format, LiveCode};
use crate::pure::text;

/// The attributes of a tag that hold words.
const WORDED: [&str; 7] = [
    "text",
    "title",
    "alt",
    "label",
    "aria-label",
    "caption",
    "placeholder",
];

impl Plan {
    /// The answer as it will be spliced in, or what is wrong with it.
    pub fn check(&self, ask: &Ask, answer: &str) -> Result<String, String> {
        let lines: Vec<_> = answer
            .trim_ascii()
            .lines()
            .map(str::trim_ascii_start)
            .collect();
        let answer = lines.join("\n");
        if Key::of_words(&answer) == ask.key {
            return Ok(answer);
        } else if answer.trim().is_empty() {
            return Err("it is empty".to_owned());
        } else if answer
            .contains(|c: char| c.is_control() && c != '\n' && c != '\t' && !ask.text.contains(c))
        {
            return Err("it holds a control character".to_owned());
        }
        let mut counts: BTreeMap<(Class, String), i64> = BTreeMap::new();
        for (text, sign) in [(&ask.text, 1), (&answer, -1)] {
            for atom in Scanner::new(text).atoms(&self.source.labels) {
                *counts
                    .entry((atom.class, normal(atom.class, &text[atom.span])))
                    .or_default() += sign;
            }
        }
        let fault = |((class, atom), count): (&(Class, String), &i64)| {
            format!(
                "it {} the {} {}",
                if *count > 0 { "lacks" } else { "adds" },
                name(*class),
                text::cut(atom, 100)
            )
        };
        let faults: Vec<_> = counts
            .iter()
            .filter(|(_, count)| **count != 0)
            .map(fault)
            .collect();
        if !faults.is_empty() {
            return Err(text::list(&faults, 4));
        }
        let is_mdx = self.source.is_mdx && !matches!(ask.kind, Kind::Title | Kind::Description);
        if misnested(&answer) > misnested(&ask.text) {
            return Err("its tags must open and close in order".to_owned());
        } else if is_mdx && strays(&answer) > strays(&ask.text) {
            return Err(
                "MDX would read its `<` or `{` as code, so write `\\<` or `\\{`".to_owned(),
            );
        }
        if let Some(why) = misshapen(ask, &answer) {
            return Err(why.to_owned());
        }
        let format = if is_mdx {
            Format::Mdx
        } else {
            Format::Markdown
        };
        let live = LiveCode::of(format, answer.as_bytes());
        if !live.is_empty()
            && let Some(code) = live.beyond(&LiveCode::of(format, ask.text.as_bytes()))
        {
            return Err(format!("it adds {code}"));
        }
        // A person may have put a link for their own readers into the earlier result.
        let earlier = ask.was.as_ref().map_or("", |was| &was.result);
        match super::hosts::added(&answer, &format!("{}\n\n{earlier}", ask.text)) {
            Some(address) => Err(format!("it adds the address {}", text::cut(&address, 100))),
            None => Ok(answer),
        }
    }
}

/// How many tags close something other than what was opened last. One that nothing closes, as `<br>`, opens nothing.
fn misnested(text: &str) -> usize {
    let atoms = Scanner::new(text).atoms(&Default::default());
    let tags: Vec<_> = atoms
        .into_iter()
        .filter_map(|atom| Tag::read(&text[atom.span]))
        .collect();
    let closed: foldhash::HashSet<_> = tags
        .iter()
        .filter(|tag| tag.closes)
        .map(|tag| tag.name)
        .collect();
    let (mut open, mut count) = (Vec::new(), 0);
    for tag in &tags {
        if tag.closes {
            count += usize::from(open.pop() != Some(tag.name));
        } else if tag.opens() && closed.contains(tag.name) {
            open.push(tag.name);
        }
    }
    count
}

/// How many marks would open a tag or an expression in MDX, and start none.
fn strays(text: &str) -> usize {
    let is_stray = |at: &usize| match text.as_bytes()[*at..] {
        [b'<', b' ' | b'\t' | b'\n', ..] => false,
        [b'<' | b'{', ..] => !text[..*at].ends_with('\\'),
        _ => false,
    };
    inline::between(text)
        .into_iter()
        .flatten()
        .filter(is_stray)
        .count()
}

fn misshapen(ask: &Ask, answer: &str) -> Option<&'static str> {
    let is_one = |marker: &str| {
        let page = Page::cut(&format!("{marker}{answer}"), "");
        matches!(&page.pieces[..], [only] if only.kind.holds_text() && only.key == Key::of_words(answer))
    };
    // Taken out of its place, a block's own text may read as something else.
    let is_plain = || matches!(&Page::cut(&ask.text, "").pieces[..], [only] if only.key == ask.key);
    let links = |text: &str| text.matches('[').count().min(text.matches(']').count());
    let targets = Scanner::new(answer)
        .atoms(&Default::default())
        .iter()
        .filter(|it| it.class == Class::Target)
        .count();
    match ask.kind {
        _ if links(answer) < targets.min(links(&ask.text)) => Some("a link has lost its brackets"),
        _ if answer.matches("![").count() < ask.text.matches("![").count() => {
            Some("an image has lost its `!`")
        }
        Kind::Heading | Kind::Cell | Kind::Title
            if answer.lines().count() > ask.text.lines().count() =>
        {
            Some("it must be one line")
        }
        Kind::Cell if !inline::pipes(answer).is_empty() => {
            Some("it must be one cell, so write `\\|` for `|`")
        }
        Kind::Heading
            if super::line::heading_level(answer).is_some()
                || !(answer.contains('\n') || is_one("# ")) =>
        {
            Some("it must be the heading's text alone, without `#` or an id")
        }
        Kind::Paragraph | Kind::Item if answer.contains("\n\n") || (!is_one("") && is_plain()) => {
            Some(
                "it must be one paragraph, without a blank line or the marker of a list, quote, heading or fence",
            )
        }
        _ => None,
    }
}

fn name(class: Class) -> &'static str {
    match class {
        Class::Code => "code span",
        Class::Target => "link target",
        Class::Address => "address",
        Class::Label => "link label",
        Class::Tag => "tag",
        Class::Placeholder => "placeholder",
    }
}

/// An atom without what an answer may change in it: its wrapping, and the words in its attributes.
fn normal(class: Class, atom: &str) -> String {
    let mut atom = atom.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    if class == Class::Label {
        return inline::normal_label(&atom);
    } else if class != Class::Tag && !atom.starts_with("{{<") && !atom.starts_with("{{%") {
        return atom;
    }
    for name in WORDED {
        for quote in ['"', '\''] {
            if let Some((before, rest)) = atom.split_once(&format!(" {name}={quote}"))
                && let Some((_, after)) = rest.split_once(quote)
            {
                atom = format!("{before} {name}=\"…\"{after}");
            }
        }
    }
    atom
}
