//! The words that carry a sentence's meaning, by which a need finds the one producer that repeats them.

use super::words::{self, Kind, Token};
use crate::pure::contract::Block;

const FILLER: &str = "a|an|the|its|their|'s|of|and|all|each|every|current|latest|up-to-date|view";
/// What follows one of these only says more about what came before.
const DETAIL: &str = ",|;|:|—|(|with|including";

/// The gist of a need's first sentence, unless that is too short to tell producers apart.
pub fn of_need(sentence: &[Token]) -> Option<String> {
    let words = content(words::split(sentence, ".").first()?);
    (words.len() >= 2).then(|| words.join(" "))
}

/// The gists of what a paragraph or a bullet under `### Maintains` begins by saying: all of that sentence, and its
/// part before each detail.
pub fn of_statement(block: &Block) -> Vec<String> {
    const MAX_DETAILS: usize = 3;
    let tokens = words::tokens(block.entry().map_or(&block.text, |(_, about)| about));
    let Some(&sentence) = words::split(&tokens, ".").first() else {
        return Vec::new();
    };
    let details = (1..sentence.len()).filter(|at| sentence[*at].is(DETAIL));
    let ends = details.take(MAX_DETAILS).chain([sentence.len()]);
    ends.filter_map(|end| of_need(&sentence[..end])).collect()
}

fn content(tokens: &[Token]) -> Vec<String> {
    let kept = tokens
        .iter()
        .filter(|it| it.kind != Kind::Mark && !it.is(FILLER));
    kept.map(|it| it.text.to_lowercase()).collect()
}
