//! English as the rules see it: words, code spans and marks, in sentences and clauses.

use crate::pure::contract::inline::{self, Piece};

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub kind: Kind,
    pub text: String,
    pub bold: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Code,
    /// Punctuation. Every dash between words is `—`.
    Mark,
}

impl Token {
    pub fn mark(text: &str) -> Self {
        Self {
            kind: Kind::Mark,
            text: text.to_owned(),
            bold: false,
        }
    }

    pub fn is_code(&self) -> bool {
        self.kind == Kind::Code
    }

    pub fn is_word(&self) -> bool {
        self.kind == Kind::Word
    }

    /// Whether it is one of these words or marks, which `|` separates, in any letter case.
    pub fn is(&self, choices: &str) -> bool {
        let mut choices = choices.as_bytes().split(|byte| *byte == b'|');
        !self.is_code() && choices.any(|choice| self.text.as_bytes().eq_ignore_ascii_case(choice))
    }

    pub fn negates(&self) -> bool {
        self.is("not|never|no|nor|neither|except|excluding|without|cannot|instead|rather|ignoring|ignore|unlike")
            || self.is_word() && self.text.ends_with("n't")
    }
}

/// Emphasis and comments give no token.
pub fn tokens(text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut bold = false;
    let mut comment = false;
    for (piece, _) in inline::pieces(text) {
        let text = match piece {
            Piece::Code(_) if comment => continue,
            Piece::Code(code) => {
                tokens.push(Token {
                    kind: Kind::Code,
                    text: code.trim().to_owned(),
                    bold,
                });
                continue;
            }
            Piece::Text(text) => inline::unescaped(text).replace('’', "'"),
        };
        let mut rest = text.as_str();
        while let Some(c) = rest.chars().next() {
            let mut length = c.len_utf8();
            if comment || rest.starts_with("<!--") {
                comment = !rest.starts_with("-->");
                length = if comment { length } else { 3 };
            } else if rest.starts_with("**") || rest.starts_with("__") {
                (bold, length) = (!bold, 2);
            } else if is_possessive(rest) || c.is_alphanumeric() || c == '@' {
                length = if c == '\'' { 2 } else { word_length(rest) };
                tokens.push(Token {
                    kind: Kind::Word,
                    text: rest[..length].to_owned(),
                    bold,
                });
            } else if matches!(c, '-' | '–' | '—') {
                tokens.push(Token::mark("—"));
            } else if !c.is_whitespace() && !"*_\"'“”\\[]".contains(c) {
                tokens.push(Token::mark(&rest[..length]));
            }
            rest = &rest[length..];
        }
    }
    tokens
}

fn is_possessive(text: &str) -> bool {
    text.strip_prefix("'s")
        .is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
}

/// A word may hold `-`, `.`, `/`, `:` and the like, and end in a placeholder: `email:<id>`.
fn word_length(text: &str) -> usize {
    let mut placeholder = false;
    for (at, c) in text.char_indices().skip(1) {
        let next = &text[at + c.len_utf8()..];
        placeholder |= c == '<';
        let joins = "-_./:+<'".contains(c)
            && next.starts_with(char::is_alphanumeric)
            && !is_possessive(&text[at..]);
        if !(c.is_alphanumeric()
            || joins
            || c == ':' && next.starts_with('<')
            || c == '>' && placeholder)
        {
            return at;
        }
    }
    text.len()
}

/// Whether the tokens from `at` on are these words, which spaces separate.
pub fn phrase(tokens: &[Token], at: usize, words: &str) -> bool {
    words
        .split(' ')
        .zip(at..)
        .all(|(choices, at)| tokens.get(at).is_some_and(|token| token.is(choices)))
}

/// Whether these words come just before `at`.
pub fn follows(tokens: &[Token], at: usize, words: &str) -> bool {
    at.checked_sub(words.split(' ').count())
        .is_some_and(|start| phrase(tokens, start, words))
}

pub fn says(tokens: &[Token], words: &str) -> bool {
    (0..tokens.len()).any(|at| phrase(tokens, at, words))
}

/// Splits at the given words and marks, outside brackets. Empty parts are left out.
pub fn split<'a>(tokens: &'a [Token], at: &str) -> Vec<&'a [Token]> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut depth = 0usize;
    for (index, token) in tokens.iter().enumerate() {
        depth = (depth + usize::from(token.is("("))).saturating_sub(token.is(")").into());
        if depth == 0 && token.is(at) && !(token.is(".") && follows(tokens, index, "e.g|i.e|vs|cf"))
        {
            parts.push(&tokens[start..index]);
            start = index + 1;
        }
    }
    parts.push(&tokens[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

/// The index after the bracket that closes the one at `open`.
pub fn after_brackets(tokens: &[Token], open: usize) -> usize {
    let mut depth = 0usize;
    let closes = |token: &Token| {
        depth = (depth + usize::from(token.is("("))).saturating_sub(token.is(")").into());
        depth == 0
    };
    tokens[open..]
        .iter()
        .position(closes)
        .map_or(tokens.len(), |length| open + length + 1)
}

/// Parts what is affirmed from what is denied or only an example. Each cut leaves a `;`.
pub fn cut_negations(tokens: &[Token]) -> (Vec<Token>, Vec<Token>) {
    let mut kept = Vec::new();
    let mut cut = Vec::new();
    let mut at = 0;
    while let Some(token) = tokens.get(at) {
        let example = ["e.g", "such as", "for example|instance"]
            .iter()
            .any(|words| phrase(tokens, at, words));
        if !(token.negates() || example || phrase(tokens, at, "other than")) {
            kept.push(token.clone());
            at += 1;
            continue;
        }
        let start = at;
        at += if phrase(tokens, at, "e.g .") { 2 } else { 1 };
        while let Some(token) = tokens.get(at) {
            let list_goes_on = || {
                phrase(tokens, at + 1, "and|or") || tokens.get(at + 1).is_some_and(Token::is_code)
            };
            if token.is(")|;|—|.|:|but") || token.is(",") && !list_goes_on() {
                break;
            }
            at = if token.is("(") {
                after_brackets(tokens, at)
            } else {
                at + 1
            };
        }
        cut.extend_from_slice(&tokens[start..at]);
        kept.push(Token::mark(";"));
    }
    (kept, cut)
}

/// The item of a list that comes after the one at `at`: past `,`, `and` or `, and`.
pub fn next_in_list(tokens: &[Token], at: usize) -> Option<usize> {
    let gap = if phrase(tokens, at + 1, ", and") {
        2
    } else {
        usize::from(phrase(tokens, at + 1, ",|and|&|+"))
    };
    let next = at + 1 + gap + usize::from(phrase(tokens, at + 1 + gap, "the"));
    (gap > 0 && tokens.get(next)?.kind == tokens[at].kind).then_some(next)
}

/// Whether two words differ by one letter added, dropped or changed, or two swapped.
pub fn is_typo(a: &str, b: &str) -> bool {
    let (a, b): (Vec<_>, Vec<_>) = (a.chars().collect(), b.chars().collect());
    let same = a.iter().zip(&b).take_while(|(a, b)| a == b).count();
    let a = &a[same..];
    let b = &b[same..];
    let same = a
        .iter()
        .rev()
        .zip(b.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    match (&a[..a.len() - same], &b[..b.len() - same]) {
        ([_], [] | [_]) | ([], [_]) => true,
        ([a, b], [c, d]) => a == d && b == c,
        _ => false,
    }
}

/// In digits, or a word up to twelve.
pub fn number(token: &Token) -> Option<usize> {
    let words = "zero one two three four five six seven eight nine ten eleven twelve";
    words
        .split(' ')
        .position(|word| token.is(word))
        .or_else(|| token.text.parse().ok())
}
