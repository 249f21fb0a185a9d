//! The links and hosts in a text, in all the spellings that a reader of Markdown, or a person, would follow.

use crate::pure::live;

/// A name that ends in one of these is a host even without `www.` or a scheme. Endings that files have are left out.
const DOMAINS: &str = "com org net edu gov int info biz io dev app ai co me tv cc gg ly to xyz top site online shop \
    store club link click live page tech cloud download zip mov example test invalid eu us uk de fr es it nl be ch at \
    se no dk fi cz pt br ru su ua cn jp kr tw hk vn id tr ir ca au nz mx ar za tk ga cf gq ws";

/// The first link or host of an answer that its source lacks.
pub(super) fn added(answer: &str, source: &str) -> Option<String> {
    let known = live::destinations(source);
    let mut links = live::destinations(answer).into_iter();
    if let Some(link) = links.find(|link| !known.contains(link) && !source.contains(link.as_str()))
    {
        return Some(link);
    }
    let source = plain(source);
    let answer = plain(answer);
    let known: Vec<_> = words(&source).collect();
    let is_known = |address: &str| {
        let is_at = |word: &str, at: usize| {
            !word[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '-')
        };
        let ends_at = |rest: &str| {
            !rest
                .trim_start_matches('.')
                .starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        known.iter().any(|word| {
            word.match_indices(address)
                .any(|(at, _)| is_at(word, at) && ends_at(&word[at + address.len()..]))
        })
    };
    words(&answer)
        .flat_map(addresses)
        .find(|address| !is_known(address))
        .map(str::to_owned)
}

/// In lower case, with character references read and escapes taken out.
fn plain(text: &str) -> String {
    live::decoded(text).replace('\\', "").to_ascii_lowercase()
}

/// Many languages put no space around an address, so a word is a run of the characters that one has.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_graphic() || "<>()[]{}\"'`|*,;".contains(c))
}

/// An address with a scheme or a path counts whole. Otherwise each host or mailbox in the word does.
fn addresses(word: &str) -> Vec<&str> {
    let word = word.trim_end_matches(['.', ':', '!', '?', '_', '~']);
    if let Some((scheme, rest)) = word.split_once("://").filter(|(_, rest)| !rest.is_empty()) {
        // The word before may have been joined to the scheme with a hyphen or a colon.
        let start = scheme
            .trim_end_matches(|c: char| c.is_ascii_alphabetic())
            .len();
        return vec![&word[start..scheme.len() + 3 + rest.len()]];
    }
    let mut found = Vec::new();
    let mut at = 0;
    for part in word.split(|c: char| !c.is_ascii_alphanumeric() && !".-@+".contains(c)) {
        let rest = &word[at..];
        at += part.len() + 1;
        let Some(host) = host(part.trim_matches(['.', '-'])) else {
            continue;
        };
        let has_path =
            host == part && rest[part.len()..].starts_with('/') && rest.len() > part.len() + 1;
        found.push(if has_path { rest } else { host });
        if has_path {
            break;
        }
    }
    found
}

/// Without what a compound such as `python.org-Seite` adds.
fn host(word: &str) -> Option<&str> {
    let (start, ending) = word.rsplit_once('.')?;
    let ending = ending.split('-').next()?;
    let name = start.rsplit(['.', '@']).next()?;
    let is_numeric =
        word.split('.').count() == 4 && word.split('.').all(|part| part.parse::<u8>().is_ok());
    let is_marked = start.contains('@') || start.starts_with("www.");
    let is_named = ending.len() > 1 && ending.bytes().all(|byte| byte.is_ascii_alphabetic());
    // One letter before a short ending is more likely an abbreviation, as in "p.es.".
    let is_listed = DOMAINS.split(' ').any(|it| it == ending)
        && !name.is_empty()
        && name.len() + ending.len() > 3;
    (is_numeric || (is_named && (is_marked || is_listed)))
        .then(|| &word[..start.len() + 1 + ending.len()])
}
