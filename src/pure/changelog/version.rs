//! Finds versions in text, and compares them.

use std::sync::LazyLock;

use regex::Regex;

/// Compiles one of this module's own patterns, all of which the tests use.
pub(super) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is a valid constant")
}

static VERSION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[0-9]+(\.[0-9]+)+([-.+]?[A-Za-z][0-9A-Za-z]*(\.[0-9]+)?)?"));

/// The first version in a text, such as `1.2.0` or `2.0.0-rc.1`.
pub(super) fn find(text: &str) -> Option<regex::Match<'_>> {
    VERSION.find(text)
}

pub fn has_version(tag: &str) -> bool {
    find(tag).is_some()
}

/// Its numbers without the zeros at their end, and what follows them. Equal for `1.2` and `1.2.0`.
pub(super) fn parts(version: &str) -> (Vec<u64>, String) {
    let end = version.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (numbers, rest) = version.split_at(end.unwrap_or(version.len()));
    let numbers = numbers.split('.').filter_map(|it| it.parse().ok());
    let mut numbers: Vec<_> = numbers.collect();
    while numbers.pop_if(|last| *last == 0).is_some() {}
    (numbers, rest.to_lowercase().replace(['-', '.'], ""))
}
