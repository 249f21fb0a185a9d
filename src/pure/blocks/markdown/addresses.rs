//! Where a page has addresses: of links and images, in tags, of modules and includes, and in its front matter.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::attributes::{self, Attribute, Syntax};
use super::{front, line, scalars};
use crate::pure::blocks::inline::{Class, Scanner};
use crate::pure::blocks::page::{Kind, Page, Piece};
use crate::pure::site::{Address, Anchoring, Role};
use crate::pure::text::is_among;

/// What stands before the name of a module, or of a file that a bundler takes.
const IMPORTS: [&str; 7] = [
    "from", "import", "import(", "require(", "glob(", "URL(", "url(",
];
/// What opens an include, and what ends it.
const INCLUDES: [(&str, &str); 7] = [
    ("{{#include", "}}"),
    ("{{#rustdoc_include", "}}"),
    ("{{#playground", "}}"),
    ("@include:", "-->"),
    ("{% include-markdown \"", "\""),
    ("{% include \".", "\""),
    ("<<<", "\n"),
];

/// What a translated page needs so that its links lead where its source's do.
#[derive(Default)]
pub struct Repairs {
    pub anchors: Anchoring,
    /// The addresses to write in place of the source's.
    addresses: BTreeMap<(Role, String), String>,
}

pub(super) struct Found {
    role: Role,
    pub span: Range<usize>,
}

impl Page {
    /// Each of its addresses, once.
    pub fn addresses(&self) -> BTreeSet<Address<'_>> {
        let address = |Found { role, span }| Address {
            role,
            text: &self.text[span],
        };
        of(self).into_iter().map(address).collect()
    }
}

impl Repairs {
    /// `lead` says what to write for an address of the source, unless that is right as it is.
    pub fn new(
        source: &Page,
        anchors: Anchoring,
        mut lead: impl FnMut(Address) -> Option<String>,
    ) -> Self {
        let all = source.addresses();
        // The page is read back by what was written, so that must stand for one address of the source.
        let mut taken: BTreeMap<_, _> =
            all.iter().map(|it| (it.text.to_owned(), it.text)).collect();
        let mut addresses = BTreeMap::new();
        for address in &all {
            let Some(mut new) = lead(*address) else {
                continue;
            };
            while new.starts_with('.') && taken.get(&new).is_some_and(|old| *old != address.text) {
                new.insert_str(0, "./");
            }
            taken.insert(new.clone(), address.text);
            addresses.insert((address.role, address.text.to_owned()), new);
        }
        Self { anchors, addresses }
    }

    pub(in crate::pure::blocks) fn get(&self, address: Address) -> Option<&String> {
        self.addresses.get(&(address.role, address.text.to_owned()))
    }

    /// Each address that is written, with the source's.
    pub(in crate::pure::blocks) fn reversed(&self) -> BTreeMap<String, String> {
        let pairs = self.addresses.iter();
        pairs
            .map(|((_, old), new)| (new.clone(), old.clone()))
            .collect()
    }
}

/// The page's text, with each address for which there is another replaced.
pub fn replace_addresses<'n>(page: &Page, other: impl Fn(Address) -> Option<&'n String>) -> String {
    let mut text = String::with_capacity(page.text.len());
    let mut copied = 0;
    for Found { role, span } in of(page) {
        let address = Address {
            role,
            text: &page.text[span.clone()],
        };
        if let Some(new) = other(address).filter(|_| span.start >= copied) {
            text.extend([&page.text[copied..span.start], new]);
            copied = span.end;
        }
    }
    text + &page.text[copied..]
}

/// In order.
pub(super) fn of(page: &Page) -> Vec<Found> {
    let mut finder = Finder {
        page,
        text: &page.text,
        found: Vec::new(),
    };
    finder.front_matter();
    for piece in &page.pieces {
        match piece.kind {
            Kind::Code => finder.code(piece),
            Kind::Markup if let Some((label, rest)) = line::definition(page.body(piece)) => {
                let after = piece.body.start + label.len() + 3;
                let rest = if rest.is_empty() {
                    &page.text[after..piece.end]
                } else {
                    rest
                };
                let address = rest.split_ascii_whitespace().next().unwrap_or_default();
                finder.add_next(
                    Role::Link,
                    address.trim_matches(['<', '>']),
                    after..piece.end,
                );
            }
            _ => finder.markup(piece),
        }
    }
    finder.found.sort_by_key(|found| found.span.start);
    finder.found
}

struct Finder<'a> {
    page: &'a Page,
    text: &'a str,
    found: Vec<Found>,
}

impl Finder<'_> {
    fn add(&mut self, role: Role, span: Range<usize>) {
        self.found.push(Found { role, span });
    }

    /// Adds the first place where a part of the page has this address.
    fn add_next(&mut self, role: Role, address: &str, part: Range<usize>) {
        if let Some(at) = self.text[part.clone()].find(address) {
            self.add(role, part.start + at..part.start + at + address.len());
        }
    }

    fn front_matter(&mut self) {
        for scalar in scalars::of(self.page) {
            let role = match scalar.keys[..] {
                ["slug"] => Role::Slug,
                ["url" | "aliases"] => Role::Permalink,
                [.., "link" | "href"] => Role::Tag,
                [.., last] if is_among("image images cover file src light dark", last) => {
                    Role::Link
                }
                _ => continue,
            };
            if let Some(value) = front::value(self.text, scalar.span, scalar.is_toml) {
                self.add_next(role, &value.text, value.body);
            }
        }
    }

    fn code(&mut self, piece: &Piece) {
        let body = self.page.body(piece);
        let first = body.lines().next().unwrap_or(body);
        let is_script = line::is_script(first) && self.page.head(piece).len() < 4;
        if is_script || (line::fence(first).is_some() && first.contains("mdx-code-block")) {
            self.modules(piece.body.clone());
        } else if first.trim_end() == "--8<--" {
            let mut start = piece.body.start;
            for line in body.split_inclusive('\n') {
                self.add_next(Role::Snippet, line.trim(), start..start + line.len());
                start += line.len();
            }
        }
        self.directive(piece);
        self.includes(piece.body.clone(), &INCLUDES[..3]);
    }

    /// The file that one of MyST's directives names.
    fn directive(&mut self, piece: &Piece) {
        let first = piece.text.lines().next().unwrap_or_default();
        let role = match line::directive(first).filter(|_| first.starts_with(['`', '~', ':'])) {
            Some("include") => Role::Include,
            Some("literalinclude") => Role::Lines,
            Some("image" | "figure") => Role::Link,
            _ => return,
        };
        let (before, path) = first.split_once('}').unwrap_or_default();
        self.add_next(
            role,
            path.trim(),
            piece.body.start + before.len()..piece.end,
        );
    }

    fn markup(&mut self, piece: &Piece) {
        let whole = piece.gap.end..piece.end;
        let body = self.page.body(piece);
        if piece.kind == Kind::Markup {
            self.modules(whole.clone());
            self.includes(whole.clone(), &INCLUDES);
            self.directive(piece);
            if let Some(rest) = body.strip_prefix("--8<--") {
                let path = rest.trim().trim_matches(['"', '\'']);
                self.add_next(Role::Snippet, path, piece.body.start + 6..piece.end);
            }
        }
        self.inline(whole, piece.kind);
    }

    fn inline(&mut self, part: Range<usize>, kind: Kind) {
        let mut text = Cow::Borrowed(&self.text[part.clone()]);
        // MDX has text in a `<code>` as {`text`}, whose own braces need not pair.
        if self.text[..part.start].ends_with("<code>") {
            text = text.replace("{`", " `").into();
        }
        for atom in Scanner::new(&text).atoms(&self.page.labels) {
            let span = part.start + atom.span.start..part.start + atom.span.end;
            match atom.class {
                Class::Target => self.add(Role::Link, span),
                // Unlike a code span, the element may hold links.
                Class::Code if self.text[span.clone()].starts_with("<code>") => {
                    self.inline(
                        span.start + "<code>".len()..span.end - "</code>".len(),
                        kind,
                    );
                }
                Class::Tag | Class::Placeholder if kind != Kind::Markup => {
                    self.modules(span.clone());
                    self.includes(span, &INCLUDES);
                }
                _ => {}
            }
        }
        for attribute in attributes::within(self.text, part) {
            self.attribute(attribute);
        }
    }

    fn attribute(
        &mut self,
        Attribute {
            name, span, syntax, ..
        }: Attribute,
    ) {
        // A shortcode finds its files as a link does.
        let role = if syntax == Syntax::Argument {
            Role::Link
        } else {
            Role::Tag
        };
        if name.eq_ignore_ascii_case("srcset") {
            let mut start = span.start;
            for choice in self.text[span].split(',') {
                let address = choice.split_ascii_whitespace().next().unwrap_or_default();
                self.add_next(role, address, start..start + choice.len());
                start += choice.len() + 1;
            }
        } else if name == "link"
            || ["src", "href", "poster"]
                .iter()
                .any(|it| name.ends_with(it))
        {
            self.add(role, span);
        }
    }

    fn modules(&mut self, part: Range<usize>) {
        let text = &self.text[part.clone()];
        for (at, quote) in text.match_indices(['"', '\'']) {
            let before = text[..at].trim_ascii_end();
            if !IMPORTS.iter().any(|word| before.ends_with(word)) {
                continue;
            }
            let name = text[at + 1..]
                .split(['"', '\'', '\n'])
                .next()
                .unwrap_or_default();
            if text[at + 1 + name.len()..].starts_with(quote) {
                // The names of webpack's loaders come first, each with a `!`.
                let path = name.rsplit('!').next().unwrap_or(name);
                let end = part.start + at + 1 + name.len();
                self.add(Role::Import, end - path.len()..end);
            }
        }
    }

    fn includes(&mut self, part: Range<usize>, kinds: &[(&str, &str)]) {
        let text = &self.text[part.clone()];
        for (opening, closing) in kinds {
            let places = text.match_indices(opening).map(|(at, _)| at);
            for at in places.filter(|at| !text[..*at].ends_with('\\')) {
                let start = at + opening.trim_end_matches('.').len();
                let line = text[start..].split(['\n', '<']).next().unwrap_or_default();
                let inside = line.split(closing).next().unwrap_or(line).trim();
                let path = inside.split([':', '{', '[']).next().unwrap_or(inside);
                let numbers = inside[path.len()..].trim_start_matches([':', '{', ',']);
                let is_code = !opening.contains("include") || opening.contains("rustdoc");
                let role = if is_code || numbers.starts_with(|c: char| c.is_ascii_digit()) {
                    Role::Lines
                } else {
                    Role::Include
                };
                let path = if is_code {
                    path.split(' ').next().unwrap_or(path)
                } else {
                    path
                };
                self.add_next(role, path.trim_end(), part.start + start..part.end);
            }
        }
    }
}
