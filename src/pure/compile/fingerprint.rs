//! The hashes of a contract's text: all that it says, and the part of that which can change a result.

use super::requires::is_path;
use super::words::{self, Kind, Token};
use crate::pure::contract::{Block, BlockKind, Contract, Section};
use crate::pure::id::Digest;
use crate::pure::truth::json;

/// The words that join the globs of a need.
const JOINING: &str = "and|or|the|but|not|except|excluding|without|for";

/// Covers what the contract says, and not how it is laid out or what it is called.
pub(super) fn wording(contract: &Contract) -> Digest {
    let mut hasher = opening(contract);
    for section in said(contract) {
        add_section(&mut hasher, section, &section.blocks);
    }
    hasher.finalize().into()
}

/// The same without `timeout`, `max_tokens`, glossaries and the globs that choose members. With none of those, the two
/// are equal.
pub(super) fn essence(contract: &Contract) -> Digest {
    let has_members = contract.blocks("requires").any(chooses_members);
    let mut hasher = opening(contract);
    for section in said(contract) {
        let mut blocks = section.blocks.clone();
        if section.name == "runtime" {
            let is_by_block = blocks.iter().any(|block| has_key(block, &["by"]));
            blocks.retain(|block| !has_key(block, &["timeout", "max_tokens"]));
            // More labels change no block that exists, and wake the page through a slot of their own.
            blocks.retain(|block| !(is_by_block && has_key(block, &["labels"])));
        } else if section.name == "requires" {
            blocks.retain(|block| !is_glossary(block));
            if has_members {
                blocks = without_member_globs(blocks);
            }
        }
        if !blocks.is_empty() || section.blocks.is_empty() {
            add_section(&mut hasher, section, &blocks);
        }
    }
    hasher.finalize().into()
}

/// Covers the sections that an agent's lowering rests on.
pub(super) fn basis(contract: &Contract) -> Digest {
    let names = [
        "requires",
        "maintains",
        "facets",
        "postconditions",
        "continuity",
        "schedule",
    ];
    let mut hasher = blake3::Hasher::new();
    for section in &contract.sections {
        if names.contains(&section.name.as_str()) {
            add_section(&mut hasher, section, &section.blocks);
        }
    }
    hasher.finalize().into()
}

fn said(contract: &Contract) -> impl Iterator<Item = &Section> {
    contract
        .sections
        .iter()
        .filter(|section| section.name != "description")
}

fn has_key(block: &Block, keys: &[&str]) -> bool {
    let Some((key, _)) = block.entry().filter(|_| block.is_prose()) else {
        return false;
    };
    // The whole entry may be in one code span.
    let key = key.split(':').next().unwrap_or(key).to_lowercase();
    block.children.is_empty() && keys.contains(&key.as_str())
}

/// A need that says no more than "`glossary.txt` as `terms`". Its terms ask again for the blocks that hold them.
fn is_glossary(block: &Block) -> bool {
    let is_named = matches!(
        &words::tokens(&block.text)[..],
        [path, word, view] if path.is_code() && word.is("as") && view.text == "terms"
    );
    is_named && block.is_prose() && block.children.is_empty()
}

fn chooses_members(block: &Block) -> bool {
    let tokens = words::tokens(&block.text);
    let is_glob = |token: &Token| token.is_code() && is_path(&token.text);
    block.is_prose() && words::phrase(&tokens, 0, "each") && tokens.get(1).is_some_and(is_glob)
}

fn is_exclusion(token: &Token) -> bool {
    token.is_code() && token.text.starts_with('!')
}

/// Leaves out each `!glob` with its reason. Of the needs with `each`, keeps once what they say besides their globs.
fn without_member_globs(blocks: Vec<Block>) -> Vec<Block> {
    let mut kept: Vec<Block> = Vec::new();
    for mut block in blocks {
        let tokens = words::tokens(&block.text);
        let first = tokens.iter().find(|token| !token.is(JOINING));
        if block.is_prose() && first.is_some_and(is_exclusion) {
            continue;
        }
        if chooses_members(&block) {
            block.text = remark(&tokens);
            block.children = without_member_globs(block.children);
            if block.children.is_empty() && kept.iter().any(|other| other.text == block.text) {
                continue;
            }
        }
        kept.push(block);
    }
    kept
}

/// The words of a need with `each`, but for its globs and what joins them.
fn remark(tokens: &[Token]) -> String {
    let listed = std::iter::successors(Some(1), |at| words::next_in_list(tokens, *at));
    let after = listed.last().map_or(0, |last| last + 1);
    let mut kept: Vec<&Token> = Vec::new();
    for token in &tokens[after..] {
        if is_exclusion(token) {
            while kept.pop_if(|last| last.is(JOINING)).is_some() {}
        } else if token.kind != Kind::Mark {
            kept.push(token);
        }
    }
    let words = Vec::from_iter(kept.iter().map(|token| token.text.as_str()));
    format!("each {}", words.join(" "))
}

fn opening(contract: &Contract) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    add(&mut hasher, "kind", contract.kind.as_str());
    let mut front = contract.front.clone();
    front
        .retain(|key, _| !["name", "id", "version", "kind", "description"].contains(&key.as_str()));
    hasher.update(&json::canonical(&front.into()));
    add_blocks(&mut hasher, &contract.preamble);
    hasher
}

fn add_section(hasher: &mut blake3::Hasher, section: &Section, blocks: &[Block]) {
    add(hasher, "section", &section.name);
    add_blocks(hasher, blocks);
}

fn add(hasher: &mut blake3::Hasher, tag: &str, text: &str) {
    hasher
        .update(format!("{tag} {}\n", text.len()).as_bytes())
        .update(text.as_bytes());
}

fn add_blocks(hasher: &mut blake3::Hasher, blocks: &[Block]) {
    for block in blocks {
        match &block.kind {
            BlockKind::Paragraph | BlockKind::Html => add(hasher, "text", ""),
            BlockKind::Bullet => add(hasher, "bullet", ""),
            BlockKind::Heading(level) => add(hasher, "heading", &level.to_string()),
            BlockKind::Code { info } => add(hasher, "code", info),
        }
        add(hasher, "says", &block.normal());
        add_blocks(hasher, &block.children);
        add(hasher, "end", "");
    }
}
