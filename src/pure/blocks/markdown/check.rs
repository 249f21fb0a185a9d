//! Whether an answer can stand in the place of its block.

use std::collections::BTreeMap;

use super::cut::cut;
use super::labels;
use super::line::{self, Tag};
use super::marks::{self, Marks};
use crate::pure::blocks::answer::Refusal;
use crate::pure::blocks::inline::{self, Class, Scanner};
use crate::pure::blocks::page::{Format, Key, Kind, Page};
use crate::pure::blocks::plan::Ask;
use crate::pure::live::{self, LiveCode};
use crate::pure::text;

/// What shows that a tag or a shortcode is a link.
const LINKING: [&str; 4] = ["href=", "src=", "link ", "ref "];

type Atom = (Class, String);
/// How many more of each atom a text has than its result.
type Difference = BTreeMap<Atom, i64>;

/// The answer as it will be written, or what is wrong with it.
pub fn check(source: &Page, ask: &Ask, answer: &str) -> Result<String, Refusal> {
    let lines = answer.trim_ascii().lines().map(str::trim_ascii_start);
    let answer = Vec::from_iter(lines).join("\n");
    let is_control = |c: char| c.is_control() && c != '\n' && c != '\t' && !ask.text.contains(c);
    if Key::of_words(&answer) == ask.key {
        return Ok(answer);
    } else if answer.trim().is_empty() {
        return Err(Refusal::Empty);
    } else if answer.contains(is_control) {
        return Err(Refusal::Control);
    }
    let answer = marks::mend(&ask.text, answer);
    let mut counts = difference(source, &ask.text, &answer);
    if let Some(was) = &ask.was {
        allow_chosen(&mut counts, &difference(source, &was.text, &was.result));
    }
    let mut faults = Vec::new();
    for ((class, atom), count) in counts {
        if count != 0 {
            let verb = if count > 0 { "lacks" } else { "adds" };
            faults.push(format!(
                "it {verb} the {} {}",
                name(class),
                text::cut(&atom, 100)
            ));
        }
    }
    let is_markup = !matches!(ask.kind, Kind::Title | Kind::Description | Kind::Label);
    let is_mdx = source.format == Format::Mdx && is_markup;
    if !faults.is_empty() {
        return Err(Refusal::Atoms(text::list(&faults, 4)));
    } else if misnested(&answer) > misnested(&ask.text) {
        return Err(Refusal::Form("its tags must open and close in order"));
    } else if is_mdx && strays(&answer).len() > strays(&ask.text).len() {
        return Err(Refusal::Form(
            "MDX would read its `<` or `{` as code, so write `\\<` or `\\{`",
        ));
    } else if let Some(why) = misshapen(ask, &answer).or_else(|| unmarked(ask, &answer)) {
        return Err(Refusal::Form(why));
    }
    let format = if is_mdx {
        live::Format::Mdx
    } else {
        live::Format::Markdown
    };
    let live = LiveCode::of(format, answer.as_bytes());
    if !live.is_empty()
        && let Some(code) = live.beyond(&LiveCode::of(format, ask.text.as_bytes()))
    {
        return Err(Refusal::LiveCode(code.to_string()));
    }
    // What stands between `<` and `>` may be a link, which is refused later and not hidden.
    let has_brackets = answer.split_once('<').is_some_and(|it| it.1.contains('>'));
    if is_markup && strays(&ask.text).is_empty() && !has_brackets {
        return Ok(without_strays(answer));
    }
    Ok(answer)
}

/// Docusaurus reads a `.md` page as MDX too. These escapes mean the same in every dialect.
fn without_strays(mut text: String) -> String {
    for at in strays(&text).into_iter().rev() {
        let escape = if text[at..].starts_with('<') {
            "&lt;"
        } else {
            "\\{"
        };
        text.replace_range(at..=at, escape);
    }
    text
}

fn difference(source: &Page, text: &str, result: &str) -> Difference {
    let mut counts = Difference::new();
    for (text, sign) in [(text, 1), (result, -1)] {
        for atom in Scanner::new(text).atoms(&source.labels) {
            let normal = normal(source, atom.class, &text[atom.span]);
            *counts.entry((atom.class, normal)).or_default() += sign;
        }
    }
    counts
}

/// Takes out of an answer's difference what a person chose in the earlier result, whose difference is `chosen`.
/// Their code spans and tags may stay. So may their links, but a link of the source goes only for one of theirs.
fn allow_chosen(counts: &mut Difference, chosen: &Difference) {
    // How often the two both lack an atom, or with a sign of -1 both add it.
    let shared = |atom: &Atom, count: i64, sign: i64| {
        chosen
            .get(atom)
            .map_or(0, |earlier| (earlier * sign).min(count * sign).max(0))
    };
    let links = |sign: i64| -> i64 {
        let links = counts.iter().filter(|(atom, _)| is_link(atom));
        links.map(|(atom, count)| shared(atom, *count, sign)).sum()
    };
    let replaced = links(1).min(links(-1));
    let extra: i64 = chosen
        .iter()
        .filter(|(atom, _)| is_link(atom))
        .map(|(_, count)| -count)
        .sum();
    for (sign, mut allowed) in [(1, replaced), (-1, replaced + extra.max(0))] {
        for (atom, count) in counts.iter_mut() {
            let mut taken = shared(atom, *count, sign);
            if is_link(atom) {
                taken = taken.min(allowed);
                allowed -= taken;
            } else if atom.0 == Class::Placeholder {
                continue;
            }
            *count -= sign * taken;
        }
    }
}

fn is_link((class, atom): &Atom) -> bool {
    match class {
        Class::Target | Class::Address | Class::Label => true,
        Class::Tag | Class::Placeholder => LINKING.iter().any(|mark| atom.contains(mark)),
        Class::Code => false,
    }
}

/// What is wrong with an answer's emphasis or hard breaks. It may lack as many as a person took out of the earlier result.
fn unmarked(ask: &Ask, answer: &str) -> Option<&'static str> {
    let wanted = Marks::of(&ask.text);
    let found = Marks::of(answer);
    let was = ask
        .was
        .as_ref()
        .map(|was| [Marks::of(&was.text), Marks::of(&was.result)]);
    let [before, after] = was.unwrap_or_default();
    let is_marked = wanted.emphases > 0 || answer.contains("**");
    if is_marked && found.stars > wanted.stars {
        Some("readers would see its `*`; close each mark, with a space outside it and none inside")
    } else if found.emphases + before.emphases.saturating_sub(after.emphases) < wanted.emphases {
        Some("it lacks some of the source's emphasis")
    } else if found.breaks + before.breaks.saturating_sub(after.breaks) < wanted.breaks {
        Some("it lacks a hard line break; end that line with two spaces")
    } else {
        None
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
fn strays(text: &str) -> Vec<usize> {
    let is_stray = |at: &usize| match text.as_bytes()[*at..] {
        [b'<', b' ' | b'\t' | b'\n', ..] => false,
        [b'<' | b'{', ..] => !text[..*at].ends_with('\\'),
        _ => false,
    };
    inline::between(text)
        .into_iter()
        .flatten()
        .filter(is_stray)
        .collect()
}

fn misshapen(ask: &Ask, answer: &str) -> Option<&'static str> {
    let is_one = |marker: &str| {
        let page = cut(&format!("{marker}{answer}"), Format::Markdown);
        matches!(&page.pieces[..], [only] if only.kind.holds_text() && only.key == Key::of_words(answer))
    };
    // Taken out of its place, a block's own text may read as something else.
    let is_plain =
        || matches!(&cut(&ask.text, Format::Markdown).pieces[..], [only] if only.key == ask.key);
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
            if line::heading_level(answer).is_some()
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
fn normal(source: &Page, class: Class, atom: &str) -> String {
    let mut atom = atom.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    if class == Class::Label {
        return inline::normal_label(&atom);
    } else if class != Class::Tag && !atom.starts_with("{{<") && !atom.starts_with("{{%") {
        return atom;
    }
    let shown = labels::shown_attributes(&atom, 0..atom.len(), &source.label_names);
    for span in Vec::from_iter(shown.into_iter().rev().map(|it| it.span)) {
        atom.replace_range(span, "…");
    }
    atom
}
