//! What only the whole graph shows: which nodes are families, and who must wait for whose published files.

use super::diagnostic::{Code, Place};
use super::index::Index;
use super::overlap::Doubt;
use super::words::{self, phrase};
use super::{FileSlot, Intent, Scope};
use crate::pure::contract::{BlockKind, Contract, File};
use crate::pure::glob::Glob;

/// Before this, an edge's scope says only whether its need speaks of one instance.
pub fn mark(intents: &mut [Intent], index: &Index) {
    let mut keyed_by = vec![Vec::new(); intents.len()];
    for (node, intent) in intents.iter().enumerate() {
        let keyed = intent
            .edges
            .iter()
            .filter(|edge| edge.scope == Scope::Instance);
        keyed
            .filter_map(|edge| index.node(edge.producer.as_str()))
            .for_each(|producer| keyed_by[producer].push(node));
    }
    let is_source = |intent: &Intent| {
        intent.files.iter().any(|slot| slot.each)
            || intent
                .edges
                .iter()
                .any(|edge| edge.facet.family().is_some())
    };
    let mut stack: Vec<_> = (0..intents.len())
        .filter(|node| is_source(&intents[*node]))
        .collect();
    let mut is_family = vec![false; intents.len()];
    while let Some(node) = stack.pop() {
        is_family[node] = true;
        stack.append(&mut keyed_by[node]);
    }
    for (intent, family) in intents.iter_mut().zip(&is_family) {
        intent.family = *family;
        for edge in &mut intent.edges {
            let of_family = index
                .node(edge.producer.as_str())
                .is_some_and(|producer| is_family[producer]);
            edge.scope = match (of_family, edge.facet.family().is_some()) {
                (true, has_key) if has_key || edge.scope == Scope::Instance => Scope::Instance,
                (true, _) => Scope::All,
                (false, true) => Scope::Member,
                (false, false) => Scope::Whole,
            };
        }
    }
    intents
        .iter_mut()
        .zip(index.nodes)
        .for_each(|(intent, node)| suggest(intent, node.one_per.as_ref(), index));
}

/// Finds "one per company", "one instance per company" or "a per-company responsibility".
pub fn one_per(contract: &Contract, file: &File) -> Option<(String, Place)> {
    const NOUNS: &str = "instance|node|responsibility";
    let sections = ["description", "goal", "requires"]
        .into_iter()
        .flat_map(|name| contract.blocks(name));
    // Further down, it is more likely about the items of a list.
    let maintained = contract
        .blocks("maintains")
        .take_while(|it| it.kind == BlockKind::Paragraph);
    let mut blocks = contract
        .preamble
        .iter()
        .chain(sections)
        .chain(maintained)
        .filter(|it| it.is_prose() && it.text.contains("per"));
    blocks.find_map(|block| {
        let tokens = words::tokens(&block.text);
        let unit = (0..tokens.len()).find_map(|at| {
            let after_one = words::follows(&tokens, at, "one per")
                || words::follows(&tokens, at, &format!("{NOUNS} per"));
            let word = tokens[at].text.as_str();
            if after_one {
                Some(word)
            } else {
                word.strip_prefix("per-")
                    .filter(|_| phrase(&tokens, at + 1, NOUNS))
            }
        })?;
        Some((unit.to_owned(), Place::of(file, block)))
    })
}

/// Warns a node that speaks of being one of many, reads something keyed, and is mounted once.
fn suggest(intent: &mut Intent, one_per: Option<&(String, Place)>, index: &Index) {
    let Some((unit, place)) = one_per.filter(|_| !intent.family) else {
        return;
    };
    let has_keys = |node: usize| {
        index.nodes[node]
            .facets()
            .any(|facet| facet.as_str().contains(':'))
    };
    let is_keyed = |edge: &super::Edge| {
        edge.scope == Scope::All || index.node(edge.producer.as_str()).is_some_and(has_keys)
    };
    if intent.edges.iter().any(is_keyed) {
        let message = format!(
            "this speaks of one per {unit}, and `{}` is one node for all of them",
            intent.name
        );
        let help = format!(
            "for an instance each, give a producer the facet `#### {unit}:<id>`, and require \"`{unit}:<id>` from `NODE`\""
        );
        intent
            .diagnostics
            .push(place.say(&intent.path, Code::FAMILY_SUGGESTED, message, help));
    }
}

/// Puts each node after those that may publish what it watches. Where the globs meet only if a name such as
/// `v1.2` is a directory, the order is a precaution, and is left out if it would close a loop.
pub fn order_publishers(intents: &mut [Intent], producers: &mut [Vec<usize>]) {
    let published = intents.iter().enumerate().flat_map(|(node, it)| {
        it.runtime
            .publish
            .iter()
            .map(move |glob| (node, it.name.clone(), glob.clone()))
    });
    let published: Vec<_> = published.collect();
    let mut precautions = Vec::new();
    order_editors(intents, producers);
    for (node, intent) in intents.iter_mut().enumerate() {
        let by_block = intent.runtime.by_block;
        let is_edited: Vec<_> = intent.files.iter().map(|slot| intent.edits(slot)).collect();
        for (slot, is_edited) in intent.files.iter_mut().zip(is_edited) {
            for (publisher, name, glob) in &published {
                if !Doubt::Likely.overlap(&slot.glob, glob)
                    || slot.except.iter().any(|except| Glob(except).covers(glob))
                {
                    continue;
                }
                if *publisher == node {
                    // Even before it owns them, what is in its output's place must not get an instance.
                    if slot.each && !Glob(glob).covers(&slot.glob) {
                        slot.except.push(glob.clone());
                    }
                } else if is_edited {
                    // A published file is never an editor's member, so there is nothing to wait for.
                } else if by_block && slot.each && !Glob(glob).covers(&slot.glob) {
                    // Two languages may each publish among the other's sources, which neither then reads.
                    precautions.push((node, *publisher, name));
                } else if Doubt::Plainly.overlap(&slot.glob, glob) {
                    intent.after.push(name.clone());
                    producers[node].push(*publisher);
                } else {
                    precautions.push((node, *publisher, name));
                }
            }
        }
    }
    for (node, publisher, name) in precautions {
        if !depends_on(publisher, node, producers) {
            intents[node].after.push(name.clone());
            producers[node].push(publisher);
        }
    }
    for intent in intents {
        intent.after.sort();
        intent.after.dedup();
    }
}

/// Puts each editor before the nodes that read its members. Two editors of one file so make a cycle, which holds both.
fn order_editors(intents: &mut [Intent], producers: &mut [Vec<usize>]) {
    let editors: Vec<_> = (0..intents.len())
        .filter(|node| !intents[*node].runtime.edit.is_empty())
        .collect();
    for editor in editors {
        let it = &intents[editor];
        let members: Vec<_> = it
            .files
            .iter()
            .filter(|slot| it.edits(slot))
            .cloned()
            .collect();
        let name = it.name.clone();
        let globs = it.runtime.edit.clone();
        let meets = |slot: &FileSlot, glob: &str| {
            Doubt::Likely.overlap(&slot.glob, glob)
                && !slot.except.iter().any(|except| Glob(except).covers(glob))
        };
        let reads = |slot: &FileSlot| {
            members
                .iter()
                .any(|member| meets(slot, &member.glob) && meets(member, &slot.glob))
                && globs.iter().any(|glob| meets(slot, glob))
        };
        for (node, intent) in intents.iter_mut().enumerate() {
            if node != editor && intent.files.iter().any(reads) {
                intent.after.push(name.clone());
                producers[node].push(editor);
            }
        }
    }
}

fn depends_on(node: usize, other: usize, producers: &[Vec<usize>]) -> bool {
    let mut seen = foldhash::HashSet::default();
    let mut waiting = vec![node];
    while let Some(next) = waiting.pop() {
        waiting.extend(
            producers[next]
                .iter()
                .filter(|producer| seen.insert(**producer)),
        );
    }
    seen.contains(&other)
}
