//! ICU messages, such as `You have {n, plural, one {# file} other {# files}}.`
//!
//! A message is stored whole, since people may build theirs another way. It is asked for in parts: the words around
//! its selectors, and each case of a selector. Code puts those together, so a model never writes the syntax.

use std::ops::Range;

use super::placeholders;
use super::plurals::{CATEGORIES, Counting, Form, Plurals};

const KINDS: [&str; 3] = ["plural", "selectordinal", "select"];
/// Each level multiplies the number of parts.
const MAX_DEPTH: usize = 4;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Broken {
    #[error("its braces do not pair up")]
    Braces,
    #[error("an argument has no name")]
    Name,
    #[error("a selector has no case `other`")]
    Other,
    #[error("it has selectors more than {MAX_DEPTH} deep")]
    Depth,
}

/// The whole of a message, or the text of one case.
pub struct Message<'a> {
    text: &'a str,
    selectors: Vec<Selector<'a>>,
}

struct Selector<'a> {
    /// In the text of its message.
    span: Range<usize>,
    argument: &'a str,
    /// `None` for `select`.
    counting: Option<Counting>,
    /// From its `{` to the last comma, or to the end of its `offset`.
    head: &'a str,
    cases: Vec<Case<'a>>,
    close: &'a str,
}

struct Case<'a> {
    gap: &'a str,
    label: &'a str,
    /// From its label to its text.
    opening: &'a str,
    message: Message<'a>,
}

/// What is asked for as one block.
pub struct Part {
    /// The cases that lead to it, as in `n: few`. It is empty for the words around the outermost selectors.
    pub place: String,
    /// With a mark such as `{n…}` in place of each selector.
    pub text: String,
    pub form: Option<Form>,
    pub is_in_plural: bool,
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
}

/// Whether a text means to have a selector, whether or not it parses.
pub fn has_selector(text: &str) -> bool {
    text.split('{').skip(1).any(|argument| {
        let mut fields = argument.splitn(3, ',').map(str::trim);
        fields.next().is_some_and(|name| !name.contains(['}', ' ']))
            && fields.next().is_some_and(|kind| KINDS.contains(&kind))
    })
}

/// The parts of a message that it has in every language, if the text is one that has a selector.
pub fn general_parts(text: &str) -> Option<String> {
    let message = Message::parse(Some(text).filter(|it| has_selector(it))?).ok()?;
    let is_form = |case: &str| {
        CATEGORIES
            .iter()
            .any(|it| *it != "other" && case.ends_with(&format!(" {it}")))
    };
    let parts = message.parts(None).into_iter();
    let general = parts.filter(|part| !part.place.split(", ").any(is_form));
    Some(Vec::from_iter(general.map(|part| part.text)).join(" "))
}

/// An answer for a part, with each apostrophe doubled that would quote what follows it.
pub fn escape(answer: &str, is_in_plural: bool) -> String {
    let mut escaped = String::new();
    let mut chars = answer.chars().peekable();
    while let Some(c) = chars.next() {
        escaped.push(c);
        if c == '\'' {
            let quotes = |next: &char| "{}<>".contains(*next) || (*next == '#' && is_in_plural);
            if chars.next_if_eq(&'\'').is_some() || chars.peek().is_none_or(quotes) {
                escaped.push('\'');
            }
        }
    }
    escaped
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Broken> {
        let mut reader = Reader { text, at: 0 };
        let message = reader.message(None, 0)?;
        if reader.at < text.len() {
            return Err(Broken::Braces);
        }
        Ok(message)
    }

    /// Its parts for a language with these plurals, or else as they stand.
    pub fn parts(&self, plurals: Option<Plurals>) -> Vec<Part> {
        let mut parts = Vec::new();
        self.rebuild(plurals, &mut |part| {
            parts.push(part);
            None
        });
        parts
    }

    /// The message with the language's forms, and the result of each part that has one.
    pub fn rebuild(
        &self,
        plurals: Option<Plurals>,
        result: &mut dyn FnMut(Part) -> Option<String>,
    ) -> String {
        let whole = Part {
            place: String::new(),
            text: String::new(),
            form: None,
            is_in_plural: false,
        };
        self.rebuild_as(whole, plurals, result)
    }

    fn rebuild_as(
        &self,
        part: Part,
        plurals: Option<Plurals>,
        result: &mut dyn FnMut(Part) -> Option<String>,
    ) -> String {
        let frame = self.frame();
        let place = part.place.clone();
        let is_in_plural = part.is_in_plural;
        let mut text = frame.clone();
        if placeholders::has_words(&frame) {
            text = result(Part { text, ..part }).unwrap_or(frame);
        }
        for (index, selector) in self.selectors.iter().enumerate() {
            let mut built = selector.head.to_owned();
            for (label, case, form) in selector.cases_for(plurals) {
                let name = self.mark(index).replace(['{', '}', '…'], "");
                let comma = if place.is_empty() { "" } else { ", " };
                let inner = Part {
                    place: format!("{place}{comma}{name}: {label}"),
                    text: String::new(),
                    form,
                    is_in_plural: is_in_plural || selector.counting.is_some(),
                };
                let message = case.message.rebuild_as(inner, plurals, result);
                built.extend([case.gap, label, case.opening, &message, "}"]);
            }
            text = text.replacen(&self.mark(index), &(built + selector.close), 1);
        }
        text
    }

    /// Stands for a selector among the words around it.
    fn mark(&self, index: usize) -> String {
        let argument = self.selectors[index].argument;
        match index {
            0 => format!("{{{argument}…}}"),
            _ => format!("{{{argument}…{}}}", index + 1),
        }
    }

    fn frame(&self) -> String {
        let mut frame = String::new();
        let mut copied = 0;
        for (index, selector) in self.selectors.iter().enumerate() {
            frame.extend([&self.text[copied..selector.span.start], &self.mark(index)]);
            copied = selector.span.end;
        }
        frame + &self.text[copied..]
    }
}

impl<'a> Selector<'a> {
    fn case(&self, label: &str) -> Option<&Case<'a>> {
        self.cases.iter().find(|case| case.label == label)
    }

    /// The label of each case in the target's language, with the source's case that it is made from.
    fn cases_for(&self, plurals: Option<Plurals>) -> Vec<(&'a str, &Case<'a>, Option<Form>)> {
        let (Some(counting), Some(plurals), Some(other)) =
            (self.counting, plurals, self.case("other"))
        else {
            return self
                .cases
                .iter()
                .map(|case| (case.label, case, None))
                .collect();
        };
        let general = other.message.frame();
        let mut cases = Vec::new();
        for case in &self.cases {
            if let Some(number) = case.label.strip_prefix('=') {
                cases.push((
                    case.label,
                    case,
                    Some(Form::new(case.label, number, &general)),
                ));
            }
        }
        let has_case = |number: &str| self.case(&format!("={number}")).is_some();
        for label in CATEGORIES {
            let own = self.case(label);
            // Dart takes `zero` for 0 in every language.
            let zero = own.and(Some("0")).filter(|_| label == "zero");
            let Some(numbers) = plurals.numbers(counting, label).or(zero) else {
                continue;
            };
            if own.is_none() && !self.head.contains("offset:") && numbers.split(", ").all(has_case)
            {
                continue;
            }
            let form = Form::new(label, numbers, &general);
            let own = own.filter(|own| placeholders::can_serve(&own.message.frame(), &form));
            cases.push((label, own.unwrap_or(other), Some(form)));
        }
        let place = |label: &str| self.cases.iter().position(|case| case.label == label);
        if cases.iter().all(|(label, ..)| place(label).is_some()) {
            cases.sort_by_key(|(label, ..)| place(label));
        }
        cases
    }
}

impl<'a> Reader<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take(&mut self, is_taken: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let taken = &rest[..rest.len() - rest.trim_start_matches(is_taken).len()];
        self.at += taken.len();
        taken
    }

    fn word(&mut self) -> &'a str {
        self.take(|c| !c.is_whitespace() && !"{},'#".contains(c))
    }

    fn skip(&mut self, mark: char) -> bool {
        self.take(char::is_whitespace);
        let is_there = self.rest().starts_with(mark);
        self.at += usize::from(is_there);
        is_there
    }

    /// Reads up to the `}` that ends it. `counting` is that of the selector whose case it is.
    fn message(&mut self, counting: Option<Counting>, depth: usize) -> Result<Message<'a>, Broken> {
        let start = self.at;
        let mut selectors = Vec::new();
        loop {
            self.take(|c| !"{}'".contains(c));
            match self.rest().as_bytes() {
                [] | [b'}', ..] => break,
                [b'\'', b'\'', ..] => self.at += 2,
                [b'\'', b'{' | b'}' | b'<' | b'>', ..] => self.skip_quoted(),
                [b'\'', b'#', ..] if counting.is_some() => self.skip_quoted(),
                [b'\'', ..] => self.at += 1,
                _ => {
                    let first = self.at - start;
                    if let Some(mut selector) = self.argument(depth)? {
                        selector.span = first..self.at - start;
                        selectors.push(selector);
                    }
                }
            }
        }
        let text = &self.text[start..self.at];
        Ok(Message { text, selectors })
    }

    fn skip_quoted(&mut self) {
        loop {
            self.at += 1;
            self.take(|c| c != '\'');
            self.at = (self.at + 1).min(self.text.len());
            if !self.rest().starts_with('\'') {
                return;
            }
        }
    }

    /// Reads an argument, and returns it if it is a selector.
    fn argument(&mut self, depth: usize) -> Result<Option<Selector<'a>>, Broken> {
        let start = self.at;
        self.at += 1;
        self.take(char::is_whitespace);
        let argument = self.word();
        if argument.is_empty() {
            return Err(Broken::Name);
        }
        self.skip(',');
        self.take(char::is_whitespace);
        let counting = match self.word() {
            "plural" => Some(Counting::Cardinal),
            "selectordinal" => Some(Counting::Ordinal),
            "select" => None,
            _ => {
                self.take(|c| !"{}".contains(c));
                return self.skip('}').then_some(None).ok_or(Broken::Braces);
            }
        };
        if depth == MAX_DEPTH {
            return Err(Broken::Depth);
        }
        self.skip(',');
        if self.rest().trim_start().starts_with("offset:") {
            self.take(|c| c != ':');
            self.take(|c| c == ':' || c.is_whitespace());
            self.word();
        }
        let head = &self.text[start..self.at];
        let mut cases = Vec::new();
        let close = loop {
            let before = self.at;
            let gap = self.take(char::is_whitespace);
            if self.skip('}') {
                break &self.text[before..self.at];
            }
            let label = self.word();
            let after_label = self.at;
            if label.is_empty() || !self.skip('{') {
                return Err(Broken::Braces);
            }
            let opening = &self.text[after_label..self.at];
            let message = self.message(counting, depth + 1)?;
            if !self.skip('}') {
                return Err(Broken::Braces);
            }
            cases.push(Case {
                gap,
                label,
                opening,
                message,
            });
        };
        let selector = Selector {
            span: 0..0,
            argument,
            counting,
            head,
            cases,
            close,
        };
        selector.case("other").ok_or(Broken::Other)?;
        Ok(Some(selector))
    }
}
