//! The parts of a string that a program reads: placeholders, tags and references to other strings.

use std::collections::BTreeMap;

use super::leaf::Printf;
use super::plurals::Form;
use crate::pure::blocks::inline::{self, Scanner};
use crate::pure::{live, text};

/// The attributes of a tag that hold words.
const WORDED: [&str; 4] = ["title", "alt", "aria-label", "placeholder"];
/// The conversions of `printf`. A string that has others is a pattern for dates, whose parts go in any order.
const CONVERSIONS: &str = "sdiufgxXoecr@v";
const COUNTS: &str = "count n num number total amount";

/// What decides which marks of a string are placeholders.
#[derive(Clone, Copy, Default)]
pub struct Grammar {
    pub printf: Printf,
    /// `#` is the number of an ICU plural.
    pub has_number_sign: bool,
    /// `$1` is an argument, as in browser extensions, and no price.
    pub has_dollars: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// It stands for a value by name, so it may be used any number of times.
    Named,
    /// It takes the next argument.
    Unnamed,
    /// A tag, or the place of an ICU selector.
    Counted,
    /// It must stay, but words of another language may look like one.
    Literal,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placeholder {
    pub class: Class,
    pub text: String,
}

/// A string, taken apart.
pub struct Parts {
    pub placeholders: Vec<Placeholder>,
    /// With a space for each of them.
    pub words: String,
}

pub fn has_words(text: &str) -> bool {
    let is_in_placeholder = |c: char| c.is_ascii_punctuation() || c == 'h';
    let mut opening = text.chars().take_while(|c| !is_in_placeholder(*c));
    opening.any(char::is_alphabetic)
        || live::decoded(&Parts::of(text, Grammar::default()).words).contains(char::is_alphabetic)
}

pub fn has_count(text: &str) -> bool {
    let parts = Parts::of(text, Grammar::default());
    parts
        .placeholders
        .iter()
        .any(|it| it.name().contains("count"))
}

/// Whether this text of the source is the one to translate for a form. "One file" cannot stand for 21 too.
pub fn can_serve(text: &str, form: &Form) -> bool {
    let grammar = Grammar {
        has_number_sign: true,
        ..Grammar::default()
    };
    let count = |text: &str| Parts::of(text, grammar).placeholders.len();
    !form.is_for_endless_numbers() || count(text) >= count(&form.general)
}

impl Placeholder {
    fn name(&self) -> String {
        let name = self.text.split(')').next().unwrap_or_default();
        name.trim_matches(|c: char| !c.is_alphanumeric())
            .to_lowercase()
    }

    pub fn is_numbered(&self) -> bool {
        self.text.starts_with('%') && self.text.contains('$')
    }

    pub fn is_count(&self, grammar: Grammar) -> bool {
        let name = self.name();
        match self.class {
            // Python stops at an argument that is left over, and C does not.
            Class::Unnamed => grammar.printf == Printf::Numbered && name.ends_with(['d', 'u', 'i']),
            Class::Named => {
                self.text == "#" || name.contains("count") || text::is_among(COUNTS, &name)
            }
            Class::Counted | Class::Literal => false,
        }
    }
}

impl Parts {
    pub fn of(text: &str, grammar: Grammar) -> Self {
        let finder = Finder {
            text,
            scanner: Scanner::new(text),
            grammar,
            has_first: text.contains("%1"),
        };
        let mut parts = Self {
            placeholders: Vec::new(),
            words: String::new(),
        };
        let mut at = 0;
        while let Some(c) = text[at..].chars().next() {
            if text[at..].starts_with("%%") {
                at += 2;
            } else if let Some((class, end)) = finder.find(at) {
                let text = normal(&text[at..end]);
                parts.placeholders.push(Placeholder { class, text });
                parts.words.push(' ');
                at = end;
            } else {
                parts.words.push(c);
                at += c.len_utf8();
            }
        }
        parts
    }

    /// How often it has each. One that may be repeated counts once.
    pub fn counts(&self) -> BTreeMap<&Placeholder, usize> {
        let mut counts = BTreeMap::new();
        for placeholder in &self.placeholders {
            let count = counts.entry(placeholder).or_default();
            let may_repeat = matches!(placeholder.class, Class::Named | Class::Literal);
            *count = if may_repeat { 1 } else { *count + 1 };
        }
        counts
    }

    /// Those of `printf` that take their arguments in order.
    pub fn arguments(&self) -> Vec<&str> {
        let unnamed = self
            .placeholders
            .iter()
            .filter(|it| it.class == Class::Unnamed);
        let all = unnamed
            .map(|it| it.text.as_str())
            .filter(|it| it.starts_with('%'));
        let mut all = Vec::from_iter(all);
        if !all
            .iter()
            .all(|it| it.ends_with(|c| CONVERSIONS.contains(c)))
        {
            all.clear();
        }
        all
    }

    /// Spells `%s %d` as `%1$s %2$d`.
    pub fn number(&mut self) {
        let is_argument =
            |it: &&mut Placeholder| it.class == Class::Unnamed && it.text.starts_with('%');
        for (place, placeholder) in self.placeholders.iter_mut().filter(is_argument).enumerate() {
            placeholder.text.insert_str(1, &format!("{}$", place + 1));
            placeholder.class = Class::Named;
        }
    }

    /// How many tags close something other than what was opened last. One that nothing closes opens nothing.
    pub fn misnested(&self) -> usize {
        let tags = self
            .placeholders
            .iter()
            .filter_map(|it| it.text.strip_prefix('<'));
        let tags = tags.filter(|tag| !tag.ends_with("/>"));
        let names = Vec::from_iter(tags.filter_map(|tag| tag.split([' ', '>']).next()));
        let closed: foldhash::HashSet<_> =
            names.iter().filter_map(|it| it.strip_prefix('/')).collect();
        let mut open = Vec::new();
        let mut count = 0;
        for name in &names {
            match name.strip_prefix('/') {
                Some(name) => count += usize::from(open.pop() != Some(name)),
                None => open.extend(closed.get(name).copied()),
            }
        }
        count
    }
}

struct Finder<'a> {
    text: &'a str,
    scanner: Scanner<'a>,
    grammar: Grammar,
    /// The text has `%1`, as Qt's have. Otherwise `%5` is a percentage in Turkish.
    has_first: bool,
}

impl Finder<'_> {
    /// The placeholder that starts here, and its end.
    fn find(&self, at: usize) -> Option<(Class, usize)> {
        let rest = &self.text[at..];
        let before = &self.text[..at];
        let is_word_start = !before.ends_with(char::is_alphanumeric);
        let braces = |at| self.scanner.balanced(at, b'{', b'}');
        let name = |from: usize| {
            let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
            at + from + rest.bytes().skip(from).take_while(is_name).count()
        };
        Some(match rest.as_bytes() {
            [b'{', b'}', ..] => (Class::Unnamed, at + 2),
            [b'{', ..] => {
                let end = braces(at)?;
                let is_selector = self.text[at..end].contains('…');
                (
                    if is_selector {
                        Class::Counted
                    } else {
                        Class::Named
                    },
                    end,
                )
            }
            [b'%' | b'$', b'{', ..] => (Class::Named, braces(at + 1)?),
            [b'%', ..] => self.directive(at)?,
            [b'#', ..] if self.grammar.has_number_sign => (Class::Named, at + 1),
            [b'$', b't', b'(', ..] => (Class::Named, self.scanner.balanced(at + 2, b'(', b')')?),
            [b'$', b'1'..=b'9', ..] if self.grammar.has_dollars => (Class::Named, at + 2),
            [b'$', first, ..] if first.is_ascii_alphabetic() => match name(1) {
                end if self.text[end..].starts_with('$') => (Class::Named, end + 1),
                end => (Class::Literal, end),
            },
            [b'@', b':' | b'.', ..] => (Class::Named, at + link(rest)?),
            [b':', b'a'..=b'z', ..] if is_word_start => (Class::Literal, name(1)),
            [b'<', b'0'..=b'9', ..] | [b'<', b'/', b'0'..=b'9', ..] => {
                let after =
                    rest.trim_start_matches(|c: char| c.is_ascii_digit() || "</".contains(c));
                let length = rest.len() - after.strip_prefix('>')?.len();
                (Class::Counted, at + length)
            }
            [b'<', ..] if rest.starts_with("<http") || before.ends_with('<') => return None,
            [b'<', ..] => (Class::Counted, self.scanner.markup(at)?),
            [b'`', ..] if is_word_start && !before.ends_with(['`', '>']) => {
                (Class::Literal, self.code(at)?)
            }
            [b']', b'(', ..] => {
                let end = self.scanner.balanced(at + 1, b'(', b')')?;
                let title = self.text[at..end].find(char::is_whitespace);
                (Class::Literal, title.map_or(end, |title| at + title))
            }
            [b'h', ..] => (Class::Literal, at + inline::address(rest)?),
            _ => return None,
        })
    }

    /// Such as `%s`, `%-5.2f`, `%2$d`, `%(name)s` or `%<name>d`.
    fn directive(&self, at: usize) -> Option<(Class, usize)> {
        let is_said = self.grammar.printf != Printf::Unsaid;
        if !is_said && self.text[..at].ends_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let start = &self.text[at + 1..];
        let after_name = start.get(1..).unwrap_or_default();
        let after_name = after_name.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        let after_digits = start.trim_start_matches(|c: char| c.is_ascii_digit());
        let named = match start.as_bytes().first()? {
            b'(' => Some(after_name.strip_prefix(')')?),
            b'<' => Some(after_name.strip_prefix('>')?),
            b'1'..=b'9' => after_digits.strip_prefix('$'),
            _ => None,
        };
        let is_flag = |c: char| c.is_ascii_digit() || "-+#.*_^".contains(c);
        let rest = named.unwrap_or(start).trim_start_matches(is_flag);
        let is_conversion = |c: char| c.is_ascii_alphabetic() || c == '@';
        let sized = ["ll", "hh", "l", "h", "z"].iter().find_map(|size| {
            rest.strip_prefix(size)?
                .strip_prefix(['d', 'i', 'u', 'x', 'f', 's'])
        });
        match sized.or(rest.strip_prefix(is_conversion)) {
            Some(rest) if named.is_some() => Some((Class::Named, self.text.len() - rest.len())),
            Some(rest) => Some((Class::Unnamed, self.text.len() - rest.len())),
            None if self.has_first && start.len() == after_digits.len() + 1 => {
                Some((Class::Literal, at + 2))
            }
            None => None,
        }
    }

    /// The end of a code span. Single backticks may also be quotes, or hold reStructuredText's `words <target>`.
    fn code(&self, at: usize) -> Option<usize> {
        let ticks = &self.text[at..at + inline::run(&self.text[at..], b'`')];
        let end = self.scanner.past(at + ticks.len(), ticks)?;
        let inside = &self.text[at + ticks.len()..end - ticks.len()];
        let role = self.text[..at]
            .strip_suffix(':')
            .and_then(|it| it.rsplit(':').next());
        let is_worded = inside.ends_with('>')
            || inside.contains(['\'', '{', '%'])
            || role.is_some_and(|it| text::is_among("guilabel menuselection abbr dfn", it));
        (ticks.len() > 1 || !is_worded).then_some(end)
    }
}

/// The length of vue-i18n's `@:key` or `@.lower:key`.
fn link(text: &str) -> Option<usize> {
    let modifier = text[1..].trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '.');
    let key = modifier.strip_prefix(':')?;
    let rest = key.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
    Some(text[..text.len() - rest.len()].trim_end_matches('.').len())
}

/// A placeholder without the words in its attributes, which an answer may change.
fn normal(placeholder: &str) -> String {
    let mut normal = placeholder.to_owned();
    for name in WORDED.iter().filter(|_| placeholder.starts_with('<')) {
        for quote in ['"', '\''] {
            if let Some((before, rest)) = normal.split_once(&format!(" {name}={quote}"))
                && let Some((value, after)) = rest.split_once(quote)
                && !value.contains(['{', '%'])
            {
                normal = format!("{before} {name}=\"…\"{after}");
            }
        }
    }
    normal
}
