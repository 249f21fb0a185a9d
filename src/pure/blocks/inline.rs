//! Finds the parts of a text that are not words: code spans, link targets, tags and placeholders.

use std::cell::Cell;
use std::ops::Range;

use foldhash::HashSet;

/// Searches for the ends of things. Once it has read the text many times over, it looks only a little way ahead,
/// and in the end not at all, so that no text takes quadratic time.
pub(super) struct Scanner<'a> {
    text: &'a str,
    read: Cell<usize>,
}

const SHORT_SIGHT: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Code,
    /// The address in `[text](address)`.
    Target,
    /// An address that stands alone.
    Address,
    /// The label of a link definition or a footnote.
    Label,
    Tag,
    Placeholder,
}

pub(super) struct Atom {
    pub class: Class,
    pub span: Range<usize>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            read: Cell::new(0),
        }
    }

    fn ahead(&self, at: usize) -> &'a [u8] {
        let rest = self.text.as_bytes().get(at..).unwrap_or_default();
        let sight = match self.read.get() / (self.text.len() + 4096) {
            0..12 => rest.len(),
            12..18 => SHORT_SIGHT,
            _ => 0,
        };
        &rest[..rest.len().min(sight)]
    }

    fn spend(&self, bytes: usize) {
        self.read.set(self.read.get() + bytes);
    }

    /// The end of the next `needle`.
    pub fn past(&self, at: usize, needle: &str) -> Option<usize> {
        let ahead = self.ahead(at);
        let found = memchr::memmem::find(ahead, needle.as_bytes());
        self.spend(found.map_or(ahead.len(), |found| found + needle.len()));
        Some(at + found? + needle.len())
    }

    /// The end of the bracket that closes the one at `at`.
    pub fn balanced(&self, at: usize, open: u8, close: u8) -> Option<usize> {
        let ahead = self.ahead(at);
        let mut depth = 0usize;
        let found = ahead.iter().position(|byte| {
            depth =
                (depth + usize::from(*byte == open)).saturating_sub(usize::from(*byte == close));
            depth == 0
        });
        self.spend(found.unwrap_or(ahead.len()));
        Some(at + found? + 1)
    }

    /// The end of the tag, comment, shortcode or expression that starts at `at`.
    pub fn markup(&self, at: usize) -> Option<usize> {
        let rest = &self.text.as_bytes()[at..];
        let pairs = [
            ("<!--", "-->"),
            ("{/*", "*/}"),
            ("{{<", ">}}"),
            ("{{%", "%}}"),
            ("{%", "%}"),
            ("<?", "?>"),
        ];
        match pairs
            .iter()
            .find(|(open, _)| rest.starts_with(open.as_bytes()))
        {
            Some((open, close)) => self.past(at + open.len(), close),
            None if rest.starts_with(b"{") => self.balanced(at, b'{', b'}'),
            None if rest.starts_with(b"<") => self.tag(at),
            None => None,
        }
    }

    /// HTML or JSX.
    fn tag(&self, at: usize) -> Option<usize> {
        let ahead = self.ahead(at);
        let start = if matches!(ahead.get(1), Some(b'/' | b'!')) {
            2
        } else {
            1
        };
        let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
        let mut place = start + ahead.get(start..)?.iter().take_while(is_name).count();
        let first = *ahead.get(start)?;
        let is_named = first.is_ascii_alphabetic() && b" \t\r\n/>".contains(ahead.get(place)?);
        if !is_named && first != b'>' {
            return None;
        }
        // Only a component goes on after a blank line, and then indented.
        let is_ended = |rest: &[u8]| {
            let after_blank = rest.strip_prefix(b"\n").or(rest.strip_prefix(b"\r\n"));
            after_blank.is_some_and(|next| !first.is_ascii_uppercase() || !next.starts_with(b" "))
        };
        let mut previous = b' ';
        let end = loop {
            let Some(&byte) = ahead.get(place) else {
                break None;
            };
            let next = match byte {
                b'>' => break Some(at + place + 1),
                b'<' => None,
                b'\n' if is_ended(&ahead[place + 1..]) => None,
                b'{' => self.balanced(at + place, b'{', b'}'),
                b'"' if previous == b'=' => self.past(at + place + 1, "\""),
                b'\'' if previous == b'=' => self.past(at + place + 1, "'"),
                _ => Some(at + place + 1),
            };
            let Some(next) = next else { break None };
            previous = byte;
            place = next - at;
        };
        self.spend(place);
        end
    }

    /// The end of the code span whose `ticks` backticks start at `at`.
    fn code(&self, at: usize, ticks: usize) -> Option<usize> {
        let mut place = at + ticks;
        loop {
            let start = self.past(place, "`")? - 1;
            place = start + run(&self.text[start..], b'`');
            self.spend(place - start);
            if place - start == ticks {
                return Some(place);
            }
        }
    }

    /// The address of a link whose `(` is at `at`, without its title.
    fn target(&self, at: usize) -> Option<Range<usize>> {
        let inside = &self.text[at + 1..self.balanced(at, b'(', b')')? - 1];
        let start = at + 1 + inside.len() - inside.trim_ascii_start().len();
        let inside = inside.trim_ascii();
        if let Some((address, _)) = inside
            .strip_prefix('<')
            .and_then(|rest| rest.split_once('>'))
        {
            return Some(start + 1..start + 1 + address.len());
        }
        let is_title = |place: &usize| inside[place + 1..].starts_with(['"', '\'']);
        let title = inside
            .match_indices([' ', '\n'])
            .map(|(place, _)| place)
            .find(is_title);
        let address = if inside.starts_with("{{") {
            inside
        } else {
            inside[..title.unwrap_or(inside.len())].trim_end()
        };
        Some(start..start + address.len())
    }

    /// `[^note]`, or a label that the page defines.
    fn label(&self, at: usize, labels: &HashSet<String>) -> Option<Range<usize>> {
        let length = self.text.as_bytes()[at + 1..]
            .iter()
            .take(200)
            .position(|byte| b"[]".contains(byte))?;
        let span = at + 1..at + 1 + length;
        let after = self.text[span.end..].strip_prefix(']')?;
        let label = &self.text[span.clone()];
        let is_link_text =
            after.starts_with('(') || (after.starts_with('[') && !after.starts_with("[]"));
        let is_defined =
            !is_link_text && !labels.is_empty() && labels.contains(&normal_label(label));
        let follows_text = self.text[..at].ends_with(']') && label.contains(char::is_alphabetic);
        (label.starts_with('^') || is_defined || follows_text).then_some(span)
    }

    /// `$x$`, but not two prices.
    fn math(&self, at: usize) -> Option<usize> {
        let end = self.past(at + 1, "$")?;
        let inside = &self.text[at + 1..end - 1];
        let is_tight = inside.trim().len() == inside.len()
            && !inside.is_empty()
            && !inside.contains(['\n', '`']);
        let is_price = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
        (is_tight && !is_price(inside) && !is_price(&self.text[end..])).then_some(end)
    }

    /// All that is not words, in order. `labels` are those that the page defines.
    pub fn atoms(&self, labels: &HashSet<String>) -> Vec<Atom> {
        let bytes = self.text.as_bytes();
        let mut atoms = Vec::new();
        let mut at = 0;
        while at < bytes.len() {
            let up_to = |class, end: Option<usize>| {
                end.map(|end| Atom {
                    class,
                    span: at..end,
                })
            };
            let mut step = 1;
            let found = match bytes[at] {
                b'\\' => {
                    step = 2;
                    // These are mdBook's formulas.
                    let pairs = [(br"\\(", r"\\)"), (br"\\[", r"\\]")];
                    let pair = pairs
                        .iter()
                        .find(|(open, _)| bytes[at..].starts_with(*open));
                    up_to(
                        Class::Placeholder,
                        pair.and_then(|(_, close)| self.past(at, close)),
                    )
                }
                b'`' => {
                    step = run(&self.text[at..], b'`');
                    up_to(Class::Code, self.code(at, step))
                }
                b'<' if bytes[at..].starts_with(b"<code>") => {
                    up_to(Class::Code, self.past(at, "</code>"))
                }
                b'<' if let Some(length) = mailbox(&self.text[at..]) => {
                    up_to(Class::Address, Some(at + length))
                }
                b'<' => up_to(Class::Tag, self.markup(at)),
                b'{' => up_to(Class::Placeholder, self.markup(at)),
                b'$' => up_to(Class::Placeholder, self.math(at)),
                b'%' => up_to(
                    Class::Placeholder,
                    format_code(&self.text[at..]).map(|length| at + length),
                ),
                b':' if at == 0 || !bytes[at - 1].is_ascii_alphanumeric() => up_to(
                    Class::Placeholder,
                    icon(&self.text[at..]).map(|length| at + length),
                ),
                b'[' => self.label(at, labels).map(|span| Atom {
                    class: Class::Label,
                    span,
                }),
                b']' if bytes.get(at + 1) == Some(&b'(') => self.target(at + 1).map(|span| Atom {
                    class: Class::Target,
                    span,
                }),
                b'h' => up_to(
                    Class::Address,
                    address(&self.text[at..]).map(|length| at + length),
                ),
                _ => None,
            };
            at = found.as_ref().map_or(at + step, |atom| atom.span.end);
            atoms.extend(found);
        }
        atoms
    }
}

/// How many of this byte the text starts with.
pub(super) fn run(text: &str, byte: u8) -> usize {
    text.bytes().take_while(|other| *other == byte).count()
}

pub(super) fn normal_label(label: &str) -> String {
    label
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .to_lowercase()
}

pub(super) fn address(text: &str) -> Option<usize> {
    if !text.starts_with("http://") && !text.starts_with("https://") {
        return None;
    }
    let end = text
        .find(|c: char| !c.is_ascii_graphic() || "<>\"[]`|".contains(c))
        .unwrap_or(text.len());
    Some(
        text[..end]
            .trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*', '_', '\''])
            .len(),
    )
}

/// The length of `<name@host>`.
fn mailbox(text: &str) -> Option<usize> {
    let end = 1 + text[1..].find(|c: char| !c.is_ascii_alphanumeric() && !"@.+-_:".contains(c))?;
    (text[end..].starts_with('>') && text[..end].contains('@')).then_some(end + 1)
}

/// The length of `:material-clock:` or `:smile:`.
fn icon(text: &str) -> Option<usize> {
    let name = text[1..]
        .bytes()
        .take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
        .count();
    (text[1..].starts_with(|c: char| c.is_ascii_lowercase()) && text[1 + name..].starts_with(':'))
        .then_some(name + 2)
}

/// The length of `%s`, `%d`, `%1$s` or `%(name)s`.
fn format_code(text: &str) -> Option<usize> {
    let mut rest = &text[1..];
    if let Some(named) = rest.strip_prefix('(') {
        rest = named
            .trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_')
            .strip_prefix(')')?;
    } else if let Some(numbered) = rest.strip_prefix(|c: char| c.is_ascii_digit()) {
        rest = numbered.strip_prefix('$')?;
    }
    let rest = rest.strip_prefix(['s', 'd'])?;
    (!rest.starts_with(char::is_alphanumeric)).then_some(text.len() - rest.len())
}

/// The stretches of a text between its atoms.
pub(super) fn between(text: &str) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let mut at = 0;
    for atom in Scanner::new(text).atoms(&HashSet::default()) {
        stretches.push(at..atom.span.start);
        at = atom.span.end;
    }
    stretches.push(at..text.len());
    stretches
}

/// What follows the `nbsp;` or `#x20;` that a text starts with, or else all of it.
fn past_entity(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '#')
        .strip_prefix(';')
        .unwrap_or(text)
}

/// Whether there is anything in it to translate.
pub(super) fn has_words(text: &str) -> bool {
    let has_letter = |stretch: Range<usize>| {
        let mut parts = text[stretch].split('&');
        parts
            .next()
            .into_iter()
            .chain(parts.map(past_entity))
            .any(|part| part.contains(char::is_alphabetic))
    };
    // Most texts have a letter before anything that could start an atom or an entity.
    let mut opening = text
        .chars()
        .take_while(|c| !c.is_ascii_punctuation() && *c != 'h');
    opening.any(char::is_alphabetic) || between(text).into_iter().any(has_letter)
}

/// Where the pipes are that would part the cells of a row.
pub(super) fn pipes(text: &str) -> Vec<usize> {
    let all = between(text).into_iter().flatten();
    all.filter(|at| text.as_bytes()[*at] == b'|' && !text[..*at].ends_with('\\'))
        .collect()
}
