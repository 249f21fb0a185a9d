//! Emphasis, hard line breaks and bare addresses as CommonMark reads them, and the slips in them that code can mend.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use crate::pure::blocks::inline::{self, Class, Scanner};

/// What a reader sees of a text's marks.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub emphases: usize,
    pub breaks: usize,
    /// The asterisks that mark nothing, and so are shown.
    pub stars: usize,
}

type Edits = Vec<(Range<usize>, String)>;

impl Marks {
    pub fn of(text: &str) -> Self {
        let mut marks = Self::default();
        // The word keeps the text from being read as a list, or as a block of HTML.
        for event in Parser::new(&format!("a {text}")) {
            match event {
                Event::Start(Tag::Emphasis | Tag::Strong) => marks.emphases += 1,
                Event::HardBreak => marks.breaks += 1,
                Event::Text(text) => marks.stars += text.matches('*').count(),
                _ => {}
            }
        }
        marks.stars = marks.stars.saturating_sub(text.matches("\\*").count());
        marks
    }
}

/// The answer, with the marks that it was clearly meant to have.
pub fn mend(text: &str, answer: String) -> String {
    let answer = with_links(text, answer);
    let answer = with_breaks(text, answer);
    let answer = apply(&answer, run_on_addresses(text, &answer));
    if Marks::of(text).emphases == 0 && !answer.contains("**") {
        return answer;
    }
    let mended = apply(&answer, unflanked(&answer));
    let before = Marks::of(&answer);
    let after = Marks::of(&mended);
    if after.emphases >= before.emphases && after.stars <= before.stars {
        mended
    } else {
        answer
    }
}

fn apply(text: &str, mut edits: Edits) -> String {
    edits.sort_by_key(|(span, _)| span.start);
    let mut edited = String::new();
    let mut copied = 0;
    for (span, new) in edits {
        if span.start >= copied {
            edited.extend([&text[copied..span.start], &new]);
            copied = span.end;
        }
    }
    edited + &text[copied..]
}

/// Mends a link whose target has wide brackets around it, or a space before it.
fn with_links(text: &str, mut answer: String) -> String {
    let atoms = Scanner::new(text).atoms(&Default::default());
    for atom in atoms.into_iter().filter(|atom| atom.class == Class::Target) {
        let target = &text[atom.span];
        for (open, close) in [("（", "）"), ("(", "）"), ("（", ")"), (" (", ")")] {
            let slip = format!("]{open}{target}{close}");
            if answer.contains(&slip) && !text.contains(&slip) {
                answer = answer.replace(&slip, &format!("]({target})"));
            }
        }
    }
    answer
}

/// Puts back the hard breaks of an answer that has the source's lines, or a line for each break.
fn with_breaks(text: &str, answer: String) -> String {
    let breaks = Marks::of(text).breaks;
    if Marks::of(&answer).breaks >= breaks {
        return answer;
    }
    let mark = |line: &str| ["  ", "\\"].into_iter().find(|mark| line.ends_with(mark));
    let mut marks = Vec::from_iter(text.lines().map(mark));
    marks.pop();
    let lines = Vec::from_iter(answer.lines());
    if marks.len() + 1 != lines.len() {
        marks.retain(Option::is_some);
    }
    if marks.len() + 1 != lines.len() {
        return answer;
    }
    let mended = |(line, wanted): (&&str, Option<&str>)| match wanted {
        Some(wanted) if mark(line).is_none() => [line.trim_end(), wanted].concat(),
        _ => (*line).to_owned(),
    };
    Vec::from_iter(
        lines
            .iter()
            .zip(marks.into_iter().chain([None]))
            .map(mended),
    )
    .join("\n")
}

/// A bare address reaches to the next space, so it needs one before the words of a language that has none.
fn run_on_addresses(text: &str, answer: &str) -> Edits {
    let mut edits = Edits::new();
    for atom in Scanner::new(answer).atoms(&Default::default()) {
        let Range { start, end } = atom.span;
        let rest = answer[end..].trim_start_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_']);
        let Some(next) = rest
            .chars()
            .next()
            .filter(|c| !c.is_ascii() && !c.is_whitespace())
        else {
            continue;
        };
        let at = answer.len() - rest.len();
        let is_bare = atom.class == Class::Address && answer[start..].starts_with("http");
        let is_link_text = answer[..start].rfind('[') > answer[..start].rfind(']');
        let is_in_source = text.contains(&answer[start..at + next.len_utf8()]);
        if is_bare && !is_link_text && !is_in_source {
            edits.push((at..at, " ".to_owned()));
        }
    }
    edits
}

/// The runs of `*` and `_` that open and close emphasis, in pairs. There are none unless each finds its partner.
fn delimiters(text: &str) -> Vec<[Range<usize>; 2]> {
    let mut pairs = Vec::new();
    let mut open: Vec<Range<usize>> = Vec::new();
    let mut end = 0;
    for at in inline::between(text).into_iter().flatten() {
        let mark = text.as_bytes()[at];
        if at < end || !b"*_".contains(&mark) || text[..at].ends_with('\\') {
            continue;
        }
        end = at + inline::run(&text[at..], mark);
        let is_between =
            |test: fn(char) -> bool| text[..at].ends_with(test) && text[end..].starts_with(test);
        let is_in_name = mark == b'_' && is_between(|c| c.is_ascii_alphanumeric());
        if is_in_name || (end - at == 1 && is_between(char::is_whitespace)) {
            continue;
        }
        match open.pop_if(|last| text[last.clone()] == text[at..end]) {
            Some(first) => pairs.push([first, at..end]),
            None => open.push(at..end),
        }
    }
    if open.is_empty() { pairs } else { Vec::new() }
}

/// A mark opens or closes nothing between a letter outside and punctuation inside, or before a space inside.
/// Nor does `_` beside a letter outside.
fn unflanked(text: &str) -> Edits {
    let is_letter = |c: Option<char>| c.is_some_and(char::is_alphanumeric);
    let mut edits = Edits::new();
    for [open, close] in delimiters(text) {
        let inside = &text[open.end..close.start];
        let words = inside.trim_matches(' ');
        let lead = inside.len() - inside.trim_start_matches(' ').len();
        let trail = inside.len() - inside.trim_end_matches(' ').len();
        let before = is_letter(text[..open.start].chars().next_back());
        let after = is_letter(text[close.end..].chars().next());
        let mut mark = text[open.clone()].to_owned();
        if before || after {
            mark = mark.replace('_', "*");
        }
        let space = |is_needed: bool| if is_needed { " " } else { "" };
        let first = space(before && (lead > 0 || !is_letter(words.chars().next())));
        let last = space(after && (trail > 0 || !is_letter(words.chars().next_back())));
        edits.push((open.start..open.end + lead, [first, &mark].concat()));
        edits.push((close.start - trail..close.end, [&mark, last].concat()));
    }
    edits
}
