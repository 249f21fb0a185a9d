//! The words of a shell line that could name a file of the project.
//!
//! A word too many costs one look-up, and one too few leaves a script out of the memo key. So
//! this does not follow the shell's grammar: it takes each word whole, and every part of it too.

use std::collections::BTreeSet;

/// How deep quotes are followed, as in `sh -c 'sh -c "…"'`.
const MAX_NESTING: usize = 4;

pub fn named_files(command: &str) -> Vec<String> {
    let mut found = BTreeSet::new();
    collect(command, MAX_NESTING, &mut found);
    found.into_iter().collect()
}

fn collect(line: &str, nesting: usize, found: &mut BTreeSet<String>) {
    // An apostrophe in a comment or a here-document upsets quoting, so also split with no regard to it.
    let blunt = line
        .split(|c: char| separates(c) || "'\"".contains(c))
        .map(str::to_owned);
    for word in words(line).into_iter().chain(blunt) {
        let value = word.split_once('=').map(|(_, value)| value);
        let attached = word
            .strip_prefix('-')
            .filter(|flag| !flag.starts_with('-'))
            .and_then(|flag| flag.get(1..));
        let attached = attached.filter(|value| value.contains(['.', '/']));
        let parts = word
            .split(['=', ',', ':', '@'])
            .filter(|_| !word.contains("://"));
        found.extend(
            [&*word]
                .into_iter()
                .chain(value)
                .chain(attached)
                .chain(parts)
                .filter_map(relative),
        );
        if nesting > 0 && word != line && word.contains(separates) {
            collect(&word, nesting - 1, found);
        }
    }
}

fn separates(c: char) -> bool {
    c.is_whitespace() || ";|&<>()`".contains(c)
}

/// Split as the shell would, with quotes and escapes removed.
fn words(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut chars = line.chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => word.extend(chars.next().filter(|next| *next != '\n')),
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if separates(c) => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words
}

fn relative(word: &str) -> Option<String> {
    let word = ["$PWD/", "${PWD}/"]
        .iter()
        .find_map(|here| word.strip_prefix(here))
        .unwrap_or(word);
    if word.starts_with(['-', '/', '~'])
        || word.contains(['$', '"', '\n', '\0'])
        || word.trim() != word
        || word.contains("://")
        || word.len() > 1024
    {
        return None;
    }
    let mut steps = Vec::new();
    for step in word.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()?),
            step => steps.push(step),
        }
    }
    (!steps.is_empty()).then(|| steps.join("/"))
}
