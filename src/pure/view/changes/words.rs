//! The words that pages and code are compared by.
//!
//! A token is a name as it is spelled, such as `max_depth`. Its key is the same for `maxDepth` and `--max-depth`. Its
//! terms are its parts, and the whole if it has several.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use crate::pure::view::{Mentions, prose};

/// Words that say nothing of a page's subject, however few pages have them.
const COMMON: &str = "about add added after all also and any are because been before being between \
    bool both but can class const could def did does each elif else end false fix fixed for from func \
    function has have here how impl import int into its just let may more most must mut new nil none \
    not now null one only other our out over pub return same see self should some str string such than \
    that the their them then there these they this those true two under use used using var very was \
    were what when where which while who why will with would you your";
/// A longer token is data, such as a hash.
const MAX_TOKEN_BYTES: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    pub text: String,
    /// It is all of a name that has several parts, which two texts seldom share by chance.
    pub is_compound: bool,
}

/// A page, as commits are compared with it.
#[derive(Default)]
pub struct Page {
    /// How often it has each term.
    pub(super) terms: HashMap<Term, u32>,
    /// The sum of those counts.
    pub(super) length: u32,
    /// The keys of the tokens that it gives as code.
    pub(super) names: HashSet<String>,
    /// The terms of those tokens.
    pub(super) terms_in_code: HashSet<Term>,
    /// The keys of its flags.
    pub(super) flags: HashSet<String>,
    pub(super) numbers: HashSet<String>,
    pub mentions: Mentions,
}

impl Page {
    pub fn of(path: &str, bytes: &[u8]) -> Self {
        let text = without_roff(&String::from_utf8_lossy(bytes));
        let mut page = Self::default();
        let mut counts = HashMap::<&str, u32>::default();
        for token in tokens(&text) {
            *counts.entry(token).or_default() += 1;
        }
        let mut code: HashSet<_> = code_in(&text, path).into_iter().flat_map(tokens).collect();
        for (token, count) in counts {
            for (term, _) in terms(token) {
                if term.is_compound && !token.contains('-') {
                    code.insert(token);
                }
                *page.terms.entry(term).or_default() += count;
                page.length += count;
            }
            if is_number(token) {
                page.numbers.insert(token.to_owned());
            }
        }
        let flags = text.split("--").skip(1);
        for flag in flags.filter(|rest| rest.starts_with(char::is_alphabetic)) {
            page.flags.extend(tokens(flag).next().map(key));
            code.extend(tokens(flag).next());
        }
        page.names = code.iter().copied().map(key).collect();
        let in_code = code.iter().copied().flat_map(terms);
        page.terms_in_code = in_code.map(|(term, _)| term).collect();
        let mentioned = code.iter().flat_map(|token| token.split('-'));
        page.mentions = Mentions(mentioned.map(str::to_owned).collect());
        page
    }
}

/// A man page escapes its hyphens, and changes fonts in the middle of a word.
fn without_roff(text: &str) -> String {
    let fonts = ["\\fB", "\\fI", "\\fR", "\\fP"];
    let plain = text.replace("\\-", "-");
    fonts.iter().fold(plain, |text, it| text.replace(it, " "))
}

/// What stands in fences, backticks and `<code>`. Outside Markdown, so does an indented line.
fn code_in<'t>(text: &'t str, path: &str) -> Vec<&'t str> {
    let is_markdown = prose::is_markdown(path);
    let mut code = Vec::new();
    let mut in_fence = false;
    for line in text.lines() {
        let start = line.trim_start();
        let is_fence = start.starts_with("```")
            || (is_markdown && start.starts_with("~~~"))
            || (path.ends_with(".adoc") && line.trim_end() == "----");
        if is_fence {
            in_fence = !in_fence;
        } else if in_fence || (!is_markdown && line.starts_with("  ")) {
            code.push(line);
        } else {
            let spans = line.split('`').filter(|piece| !piece.is_empty());
            code.extend(spans.skip(usize::from(!line.starts_with('`'))).step_by(2));
            let tagged = line.split("<code>").skip(1);
            code.extend(tagged.filter_map(|rest| rest.split("</code>").next()));
        }
    }
    code
}

/// Chinese and Japanese put no space around a name, so their characters are no part of one.
fn is_in_token(c: char) -> bool {
    c == '_' || c == '-' || (c.is_alphanumeric() && c < '\u{2e80}')
}

pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_in_token(c))
        .map(|token| token.trim_matches('-'))
        .filter(|token| (1..=MAX_TOKEN_BYTES).contains(&token.len()))
}

/// Whether a text has this token, and not only a longer one that holds it.
pub fn has_token(text: &str, token: &str) -> bool {
    let joins = |c: char| c == '_' || c.is_alphanumeric();
    text.match_indices(token)
        .any(|(at, _)| !text[..at].ends_with(joins) && !text[at + token.len()..].starts_with(joins))
}

pub(super) fn is_number(token: &str) -> bool {
    token.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn key(token: &str) -> String {
    let letters = token.chars().filter(|c| !matches!(c, '_' | '-'));
    letters.flat_map(char::to_lowercase).collect()
}

/// Each with the text that it was made from.
pub(super) fn terms(token: &str) -> Vec<(Term, &str)> {
    static COMMON_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    let parts = parts(token);
    let mut terms = Vec::new();
    for part in &parts {
        let lower = part.to_lowercase();
        let is_common = COMMON_WORDS.contains(lower.as_str());
        let text = singular(lower);
        if text.len() > 2 && !is_common && !COMMON_WORDS.contains(text.as_str()) {
            let is_compound = false;
            terms.push((Term { text, is_compound }, *part));
        }
    }
    if parts.len() > 1 {
        let text = singular(key(token));
        let is_compound = true;
        terms.push((Term { text, is_compound }, token));
    }
    terms
}

/// `HTTP`, `Proxy` and `2` for `HTTPProxy_2`.
fn parts(token: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    for piece in token.split(['_', '-']).filter(|piece| !piece.is_empty()) {
        let mut start = 0;
        for ((at, c), before) in piece.char_indices().skip(1).zip(piece.chars()) {
            let opens_word = c.is_uppercase()
                && (before.is_lowercase()
                    || piece[at + c.len_utf8()..].starts_with(char::is_lowercase));
            if opens_word || c.is_numeric() != before.is_numeric() {
                parts.push(&piece[start..at]);
                start = at;
            }
        }
        parts.push(&piece[start..]);
    }
    parts
}

fn singular(mut word: String) -> String {
    if word.len() > 4 && word.ends_with("ies") {
        word.replace_range(word.len() - 3.., "y");
    } else if word.len() > 3 && word.ends_with('s') && !word.ends_with("ss") {
        word.pop();
    }
    word
}
