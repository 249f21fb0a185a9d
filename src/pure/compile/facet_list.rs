//! Facets that are written as a list under the label "Facets", in a contract that has no `####` facet.

use super::words::{self, Token, phrase};
use crate::pure::contract::{Block, BlockKind, Contract};

/// Each facet's name, with the bullet that describes it or the label's own block.
pub fn read(contract: &Contract) -> Vec<(String, &Block)> {
    let all = || {
        contract
            .blocks("maintains")
            .chain(contract.blocks("facets"))
    };
    let is_a_facet = |it: &Block| {
        it.kind == BlockKind::Heading(4) && !it.text.to_lowercase().contains("condition")
    };
    if all().any(is_a_facet) {
        return Vec::new();
    }
    let mut facets = Vec::new();
    for section in contract.sections("facets") {
        let start = section.blocks.iter().position(Block::is_bullet);
        facets.extend(items(&section.blocks[start.unwrap_or_default()..]));
    }
    for section in contract.sections("maintains") {
        for (at, block) in section.blocks.iter().enumerate() {
            if !block.is_prose() || !block.text.to_lowercase().contains("facets") {
                continue;
            }
            let tokens = words::tokens(&block.text);
            if !ends_in_the_label(&tokens) {
                facets.extend(inline(&tokens).into_iter().map(|name| (name, block)));
            } else if block.is_bullet() {
                facets.extend(items(&block.children));
            } else {
                facets.extend(items(&section.blocks[at + 1..]));
            }
        }
    }
    facets
}

/// "Facets:", or a sentence such as "It has two facets:".
fn ends_in_the_label(tokens: &[Token]) -> bool {
    let sentence = words::split(tokens, ".").pop().unwrap_or_default();
    let is_alone = sentence.len() == 1 && phrase(sentence, 0, "facets");
    let is_last = words::follows(sentence, sentence.len(), "facets :");
    let has_an_aside =
        phrase(sentence, 0, "facets (") && words::follows(sentence, sentence.len(), ") :");
    is_alone || has_an_aside || (is_last && !sentence.iter().any(Token::negates))
}

/// The first list, if each of its bullets starts with a name.
fn items(blocks: &[Block]) -> Vec<(String, &Block)> {
    let bullets = blocks.iter().take_while(|it| it.is_bullet());
    let named = bullets.map(|bullet| {
        let tokens = words::tokens(&bullet.text);
        let first = tokens.first()?;
        let is_set_off = tokens.len() == 1 || phrase(&tokens, 1, ":|—|(");
        let is_name =
            first.is_code() && !phrase(&tokens, 1, ",|and") || first.is_word() && is_set_off;
        is_name.then(|| (first.clone(), bullet))
    });
    let named: Vec<_> = named.collect::<Option<_>>().unwrap_or_default();
    let is_a_clause =
        |name: &Token| name.is("none|material|immaterial|postcondition|postconditions");
    let facets = named.into_iter().filter(|(name, _)| !is_a_clause(name));
    facets.map(|(name, bullet)| (name.text, bullet)).collect()
}

/// The names in a sentence such as "Facets: `a` and `b`", which has nothing else.
fn inline(tokens: &[Token]) -> Vec<String> {
    let sentences = words::split(tokens, ".");
    let Some(sentence) = sentences.iter().find(|it| phrase(it, 0, "facets :")) else {
        return Vec::new();
    };
    let list = &sentence[2..];
    if !list.iter().all(|it| it.is_code() || it.is(",|and")) {
        return Vec::new();
    }
    let names = list.iter().filter(|it| it.is_code());
    names.map(|it| it.text.clone()).collect()
}
