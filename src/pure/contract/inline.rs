//! Code spans and emphasis inside a block. Text stays as written, so that `**/*.md` is a glob.

use std::collections::HashMap;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// Without its backticks.
    Code(&'a str),
}

/// Splits at code spans, as CommonMark finds them. A code span's range includes its backticks.
pub fn pieces(text: &str) -> Vec<(Piece<'_>, Range<usize>)> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for at in memchr::memchr_iter(b'`', text.as_bytes()) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    let mut closers = vec![None; runs.len()];
    let mut next_of_length = HashMap::new();
    for (index, run) in runs.iter().enumerate().rev() {
        closers[index] = next_of_length.insert(run.len(), run.clone());
    }
    let mut pieces = Vec::new();
    let mut done = 0;
    for (open, close) in runs.iter().zip(closers) {
        let Some(close) =
            close.filter(|_| open.start >= done && !text[..open.start].ends_with('\\'))
        else {
            continue;
        };
        if done < open.start {
            pieces.push((Piece::Text(&text[done..open.start]), done..open.start));
        }
        let code = &text[open.end..close.start];
        let unpadded = code
            .strip_prefix(' ')
            .and_then(|code| code.strip_suffix(' '));
        pieces.push((Piece::Code(unpadded.unwrap_or(code)), open.start..close.end));
        done = close.end;
    }
    if done < text.len() {
        pieces.push((Piece::Text(&text[done..]), done..text.len()));
    }
    pieces
}

/// The code span that the text starts with, and what follows it.
pub fn leading_code(text: &str) -> Option<(&str, &str)> {
    match pieces(text).into_iter().next()? {
        (Piece::Code(code), span) => Some((code, &text[span.end..])),
        (Piece::Text(_), _) => None,
    }
}

/// `word` for `**word**`; but `**/docs/**` is a glob, and stays.
pub fn unemphasised(text: &str) -> &str {
    let inner = ["**", "__", "*"]
        .iter()
        .find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark));
    inner
        .filter(|inner| {
            !inner.is_empty() && !inner.starts_with(['/', '.']) && !inner.ends_with('/')
        })
        .unwrap_or(text)
}

/// Undoes the escapes that names and globs need outside backticks.
pub fn unescaped(text: &str) -> String {
    [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&#60;", "<"),
        ("&#62;", ">"),
        ("&amp;", "&"),
    ]
    .into_iter()
    .chain([("\\<", "<"), ("\\>", ">"), ("\\*", "*"), ("\\_", "_")])
    .fold(text.to_owned(), |text, (from, to)| {
        if text.contains(from) {
            text.replace(from, to)
        } else {
            text
        }
    })
}

/// The name that a heading gives: its leading code span, or all of it.
pub fn name(heading: &str) -> String {
    let heading = unemphasised(heading.trim());
    unescaped(
        leading_code(heading)
            .map_or(heading, |(code, _)| code)
            .trim(),
    )
}
