//! CSS selectors over a parsed page.

use std::rc::Rc;

use markup5ever_rcdom::{Handle, NodeData};

/// Bounds how deep reading and matching recurse.
const MAX_STEPS: usize = 200;

/// A list of selectors, of which any may match.
pub struct Selectors(Vec<Vec<Step>>);

/// What one element must be, and how it stands to the element of the step before.
struct Step {
    /// A space, `>`, `+` or `~`.
    combinator: char,
    tests: Vec<Test>,
}

enum Test {
    Name(String),
    /// The operator is the character before its `=`, or `=` itself.
    Attribute {
        name: String,
        wanted: Option<(char, String)>,
        ignores_case: bool,
    },
    /// Its place, counted from 1, is `every * n + first`.
    Place {
        every: i64,
        first: i64,
        from_end: bool,
        of_type: bool,
    },
    Is(Selectors),
    Not(Selectors),
    Has(Selectors),
    Root,
    Empty,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("has `{0}`, which is not supported")]
    Unsupported(String),
    #[error("cannot be read as a CSS selector at `{0}`")]
    Unreadable(String),
    #[error("is a CSS selector that ends too soon")]
    Unfinished,
    #[error("has more than {MAX_STEPS} steps")]
    TooLong,
}

impl Selectors {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut parser = Parser {
            rest: text,
            steps: 0,
        };
        let selectors = parser.list(false)?;
        if parser.rest.is_empty() {
            Ok(selectors)
        } else {
            Err(parser.stuck())
        }
    }

    /// The elements that match, in the page's order, without those inside another that does.
    pub fn outermost(&self, root: &Handle) -> Vec<Handle> {
        let mut found = Vec::new();
        let mut stack = vec![root.clone()];
        while let Some(node) = stack.pop() {
            if self.matches(&node, None) {
                found.push(node);
            } else {
                stack.extend(elements(&node).into_iter().rev());
            }
        }
        found
    }

    /// Within `:has()`, the first step is relative to the `anchor`.
    fn matches(&self, node: &Handle, anchor: Option<&Handle>) -> bool {
        tag(node).is_some() && self.0.iter().any(|steps| ends_at(steps, node, anchor))
    }

    fn matches_near(&self, anchor: &Handle) -> bool {
        let mut stack = elements(anchor);
        if self.0.iter().any(|steps| {
            steps
                .first()
                .is_some_and(|step| "+~".contains(step.combinator))
        }) {
            stack.extend(siblings(anchor).1);
        }
        while let Some(node) = stack.pop() {
            if self.matches(&node, Some(anchor)) {
                return true;
            }
            stack.extend(elements(&node));
        }
        false
    }
}

fn ends_at(steps: &[Step], node: &Handle, anchor: Option<&Handle>) -> bool {
    let Some((last, before)) = steps.split_last() else {
        return anchor.is_some_and(|it| Rc::ptr_eq(it, node));
    };
    if !last.tests.iter().all(|test| test.holds(node)) {
        return false;
    } else if before.is_empty() && anchor.is_none() {
        return true;
    }
    let goes_on = |other: &Handle| ends_at(before, other, anchor);
    let mut above = std::iter::successors(parent(node), parent).filter(|it| tag(it).is_some());
    match last.combinator {
        '>' => above.next().is_some_and(|it| goes_on(&it)),
        '+' => siblings(node).0.last().is_some_and(goes_on),
        '~' => siblings(node).0.iter().any(goes_on),
        _ => above.any(|it| goes_on(&it)),
    }
}

impl Test {
    fn holds(&self, node: &Handle) -> bool {
        match self {
            Self::Name(name) => tag(node).is_some_and(|tag| tag.eq_ignore_ascii_case(name)),
            Self::Attribute {
                name,
                wanted,
                ignores_case,
            } => {
                let fold = |text: &str| {
                    if *ignores_case {
                        text.to_ascii_lowercase()
                    } else {
                        text.to_owned()
                    }
                };
                let Some(value) = attribute(node, name) else {
                    return false;
                };
                wanted.as_ref().is_none_or(|(operator, wanted)| {
                    compares(&fold(&value), *operator, &fold(wanted))
                })
            }
            Self::Place {
                every,
                first,
                from_end,
                of_type,
            } => {
                let (before, after) = siblings(node);
                let others = if *from_end { after } else { before };
                let past = others
                    .iter()
                    .filter(|it| !of_type || tag(it) == tag(node))
                    .count() as i64
                    + 1
                    - first;
                if *every == 0 {
                    past == 0
                } else {
                    past % every == 0 && past / every >= 0
                }
            }
            Self::Is(selectors) => selectors.matches(node, None),
            Self::Not(selectors) => !selectors.matches(node, None),
            Self::Has(selectors) => selectors.matches_near(node),
            Self::Root => parent(node).is_none_or(|it| tag(&it).is_none()),
            Self::Empty => node
                .children
                .borrow()
                .iter()
                .all(|it| matches!(it.data, NodeData::Comment { .. })),
        }
    }
}

fn compares(value: &str, operator: char, wanted: &str) -> bool {
    match operator {
        '=' => value == wanted,
        '|' => value
            .strip_prefix(wanted)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('-')),
        _ if wanted.is_empty() => false,
        '~' => value.split(' ').any(|word| word == wanted),
        '^' => value.starts_with(wanted),
        '$' => value.ends_with(wanted),
        _ => value.contains(wanted),
    }
}

struct Parser<'a> {
    rest: &'a str,
    steps: usize,
}

impl Parser<'_> {
    fn stuck(&self) -> Error {
        if self.rest.is_empty() {
            Error::Unfinished
        } else {
            Error::Unreadable(self.rest.to_owned())
        }
    }

    /// Takes the next character if it is one of these.
    fn take(&mut self, among: &str) -> Option<char> {
        let next = self.rest.chars().next().filter(|it| among.contains(*it))?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// The same after any white space.
    fn take_spaced(&mut self, among: &str) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.take(among)
    }

    fn demand(&mut self, among: &str) -> Result<char, Error> {
        self.take_spaced(among).ok_or_else(|| self.stuck())
    }

    /// A selector that `is_relative` may begin with a combinator.
    fn list(&mut self, is_relative: bool) -> Result<Selectors, Error> {
        let mut list = Vec::new();
        loop {
            let mut steps = vec![self.step(if is_relative { ">+~" } else { "" })?];
            while self
                .rest
                .starts_with(|it: char| it.is_whitespace() || ">+~".contains(it))
                && self.rest.trim_start().starts_with(|it| !",)".contains(it))
            {
                steps.push(self.step(">+~")?);
            }
            list.push(steps);
            if self.take_spaced(",").is_none() {
                return Ok(Selectors(list));
            }
        }
    }

    fn step(&mut self, combinators: &str) -> Result<Step, Error> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(Error::TooLong);
        }
        let combinator = self.take_spaced(combinators).unwrap_or(' ');
        let mut tests = Vec::new();
        if self.take_spaced("*").is_none() && !self.rest.starts_with(['.', '#', '[', ':']) {
            tests.push(Test::Name(self.name()?));
        }
        let short = |name: &str, wanted| Test::Attribute {
            name: name.to_owned(),
            wanted,
            ignores_case: false,
        };
        while let Some(mark) = self.take(".#[:") {
            match mark {
                '.' => tests.push(short("class", Some(('~', self.name()?)))),
                '#' => tests.push(short("id", Some(('=', self.name()?)))),
                '[' => tests.push(self.attribute()?),
                _ => tests.extend(self.pseudo_class()?),
            }
        }
        Ok(Step { combinator, tests })
    }

    fn name(&mut self) -> Result<String, Error> {
        let name = self.text(|it| it.is_alphanumeric() || "-_".contains(it) || !it.is_ascii());
        if name.is_empty() {
            Err(self.stuck())
        } else {
            Ok(name)
        }
    }

    /// The characters that belong or are escaped, as in `md\:flex` or `\31 0`.
    fn text(&mut self, belongs: impl Fn(char) -> bool) -> String {
        let mut text = String::new();
        loop {
            let is_escaped = self.take("\\").is_some();
            let digits = self
                .rest
                .bytes()
                .take(6)
                .take_while(|it| is_escaped && it.is_ascii_hexdigit())
                .count();
            if let Ok(code) = u32::from_str_radix(&self.rest[..digits], 16) {
                text.push(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER));
                self.rest = &self.rest[digits..];
                self.take(" ");
            } else if let Some(next) = self
                .rest
                .chars()
                .next()
                .filter(|it| is_escaped || belongs(*it))
            {
                text.push(next);
                self.rest = &self.rest[next.len_utf8()..];
            } else {
                return text;
            }
        }
    }

    fn attribute(&mut self) -> Result<Test, Error> {
        self.rest = self.rest.trim_start();
        let name = self.name()?;
        let mut wanted = None;
        if let Some(operator) = self.take_spaced("=~|^$*") {
            if operator != '=' {
                self.demand("=")?;
            }
            let quote = self.take_spaced("\"'");
            let value = self.text(|it| quote.map_or(it != ']' && it != ' ', |quote| it != quote));
            quote.map(|_| self.demand("\"'")).transpose()?;
            wanted = Some((operator, value));
        }
        let ignores_case = self
            .take_spaced("iIsS")
            .is_some_and(|flag| "iI".contains(flag));
        self.demand("]")?;
        Ok(Test::Attribute {
            name,
            wanted,
            ignores_case,
        })
    }

    fn pseudo_class(&mut self) -> Result<Vec<Test>, Error> {
        let colon = self.take(":").map(String::from).unwrap_or_default();
        let name = colon + &self.name()?.to_ascii_lowercase();
        let has_argument = self.take("(").is_some();
        let (which, of_type) = match (name.strip_suffix("-child"), name.strip_suffix("-of-type")) {
            (Some(which), _) => (which, false),
            (_, which) => (which.unwrap_or_default(), true),
        };
        let end = |from_end| Test::Place {
            every: 0,
            first: 1,
            from_end,
            of_type,
        };
        let tests = match (name.as_str(), which, has_argument) {
            ("is" | "where", _, true) => vec![Test::Is(self.list(false)?)],
            ("not", _, true) => vec![Test::Not(self.list(false)?)],
            ("has", _, true) => vec![Test::Has(self.list(true)?)],
            ("root", _, false) => vec![Test::Root],
            ("empty", _, false) => vec![Test::Empty],
            (_, "first" | "last", false) => vec![end(which == "last")],
            (_, "only", false) => vec![end(false), end(true)],
            (_, "nth" | "nth-last", true) => {
                let argument = self.text(|it| it != ')');
                let unsupported = || Error::Unsupported(format!(":{name}({argument})"));
                let (every, first) = series(&argument).ok_or_else(unsupported)?;
                vec![Test::Place {
                    every: every.into(),
                    first: first.into(),
                    from_end: which != "nth",
                    of_type,
                }]
            }
            _ => {
                return Err(Error::Unsupported(format!(
                    ":{name}{}",
                    if has_argument { "()" } else { "" }
                )));
            }
        };
        has_argument.then(|| self.demand(")")).transpose()?;
        Ok(tests)
    }
}

/// The two numbers of `2n+1`, `-n+3`, `odd` or `4`.
fn series(text: &str) -> Option<(i32, i32)> {
    let text = text.replace(' ', "").to_ascii_lowercase();
    match (text.as_str(), text.split_once('n')) {
        ("odd", _) => Some((2, 1)),
        ("even", _) => Some((2, 0)),
        (_, None) => Some((0, text.parse().ok()?)),
        (_, Some((every, first))) => {
            let every = if matches!(every, "" | "+" | "-") {
                format!("{every}1").parse()
            } else {
                every.parse()
            };
            Some((
                every.ok()?,
                if first.is_empty() {
                    0
                } else {
                    first.parse().ok()?
                },
            ))
        }
    }
}

pub fn tag(node: &Handle) -> Option<&str> {
    match &node.data {
        NodeData::Element { name, .. } => Some(&name.local),
        _ => None,
    }
}

pub fn attribute(node: &Handle, wanted: &str) -> Option<String> {
    let NodeData::Element { attrs, .. } = &node.data else {
        return None;
    };
    let attrs = attrs.borrow();
    let found = attrs
        .iter()
        .find(|it| (*it.name.local).eq_ignore_ascii_case(wanted))?;
    Some(found.value.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn parent(node: &Handle) -> Option<Handle> {
    let weak = node.parent.take();
    node.parent.set(weak.clone());
    weak?.upgrade()
}

fn elements(parent: &Handle) -> Vec<Handle> {
    parent
        .children
        .borrow()
        .iter()
        .filter(|node| tag(node).is_some())
        .cloned()
        .collect()
}

/// The elements before it under its parent, and those after it.
fn siblings(node: &Handle) -> (Vec<Handle>, Vec<Handle>) {
    let mut all = parent(node)
        .map(|parent| elements(&parent))
        .unwrap_or_default()
        .into_iter();
    (
        all.by_ref()
            .take_while(|it| !Rc::ptr_eq(it, node))
            .collect(),
        all.collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::super::{check_select, html};

    const PAGE: &str = r#"<div id=10 class="md:flex Plan_x1" lang=en-GB><h2>a</h2><p class=ad>b</p>
        <p data-k="x, y]">c</p><span></span><p><a href="/f.PDF">d</a></p></div><div class=é><p>e</p></div>"#;

    #[test]
    fn a_selector_picks_what_a_browser_would() {
        for (select, wanted) in [
            ("div>h2 , .é p", "ae"),
            (r"#\31 0 > h2, .md\:flex .ad", "ab"),
            ("[class*=Plan_] p:not(.ad, [data-k])", "d"),
            ("a[href^='/'][href$=\".pdf\" i]", "d"),
            ("[data-k='x, y]'], [lang|=en] > :first-child", "ac"),
            ("h2 ~ p", "bcd"),
            ("h2+p, :empty + P", "bd"),
            ("p:nth-child(odd)", "cde"),
            ("#10 > :nth-child(-n + 2)", "ab"),
            ("p:nth-last-of-type(2), p:only-child", "ce"),
            ("p:last-of-type:not(:first-of-type)", "d"),
            ("div:has(> p a) > h2, p:has(+ span)", "ac"),
            (":root > * > :is(.é, .none) :where(p)", "e"),
        ] {
            assert_eq!(
                html::page(PAGE, Some(select))
                    .unwrap()
                    .replace(['\n', '#', ' '], ""),
                wanted,
                "{select}"
            );
        }
    }

    #[test]
    fn a_selector_that_cannot_be_used_is_refused_by_name() {
        for (select, message) in [
            ("p:contains('a')", "`:contains()`"),
            ("a:hover", "`:hover`"),
            ("p::text", "`::text`"),
            ("p:nth-child(2 of .a)", "`:nth-child(2 of .a)`"),
            ("//div", "at `//div`"),
            ("p { a", "at `{ a`"),
            ("p[a='b", "too soon"),
            ("p >", "too soon"),
            ("p,", "too soon"),
            (":not(".repeat(5000).as_str(), "steps"),
        ] {
            let said = check_select(select).unwrap_err();
            assert!(said.contains(message), "{said}");
        }
    }
}
