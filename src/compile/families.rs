//! What only the whole graph shows: which nodes are families, and who must wait for whose published files.

use super::index::Index;
use super::{FileSlot, Intent, Project, Scope, overlap};

/// Before this, an edge's scope says only whether its need speaks of one instance.
pub fn mark(intents: &mut [Intent], index: &Index) {
    let mut keyed_by = vec![Vec::new(); intents.len()];
    for (node, intent) in intents.iter().enumerate() {
        let keyed = intent.edges.iter().filter(|edge| edge.scope == Scope::Instance);
        keyed.filter_map(|edge| index.node(edge.producer.as_str())).for_each(|producer| keyed_by[producer].push(node));
    }
    let is_source = |intent: &Intent| {
        intent.files.iter().any(|slot| slot.each) || intent.edges.iter().any(|edge| edge.facet.family().is_some())
    };
    let mut stack: Vec<_> = (0..intents.len()).filter(|node| is_source(&intents[*node])).collect();
    let mut is_family = vec![false; intents.len()];
    while let Some(node) = stack.pop() {
        is_family[node] = true;
        stack.append(&mut keyed_by[node]);
    }
    for (intent, family) in intents.iter_mut().zip(&is_family) {
        intent.family = *family;
        for edge in &mut intent.edges {
            let of_family = index.node(edge.producer.as_str()).is_some_and(|producer| is_family[producer]);
            edge.scope = match (of_family, edge.facet.family().is_some()) {
                (true, has_key) if has_key || edge.scope == Scope::Instance => Scope::Instance,
                (true, _) => Scope::All,
                (false, true) => Scope::Member,
                (false, false) => Scope::Whole,
            };
        }
    }
}

pub fn order_publishers(intents: &mut [Intent], producers: &mut [Vec<usize>], project: &Project) {
    // Taken as a path, a glob is matched by any glob that is plainly wider.
    let covers = |wide: &str, glob: &str| {
        (project.matches)(&FileSlot { glob: wide.to_owned(), except: Vec::new(), each: false, line: 0 }, glob)
    };
    let published = intents
        .iter()
        .enumerate()
        .flat_map(|(node, it)| it.runtime.publish.iter().map(move |glob| (node, it.name.clone(), glob.clone())));
    let published: Vec<_> = published.collect();
    for (node, intent) in intents.iter_mut().enumerate() {
        for slot in &mut intent.files {
            for (publisher, name, glob) in &published {
                if !overlap(&slot.glob, glob) || slot.except.iter().any(|except| covers(except, glob)) {
                    continue;
                } else if *publisher != node {
                    intent.after.push(name.clone());
                    producers[node].push(*publisher);
                } else if slot.each && !covers(glob, &slot.glob) {
                    // Even before it owns them, what is in its output's place must not get an instance.
                    slot.except.push(glob.clone());
                }
            }
        }
        intent.after.sort();
        intent.after.dedup();
    }
}
