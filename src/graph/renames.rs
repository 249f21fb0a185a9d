//! Directories go by name, and state belongs to an id. This keeps the two together.

use foldhash::{HashMap, HashSet};

use super::Graph;
use crate::host::git::Oid;
use crate::pure::id::{Digest, NodeDir, NodeId, NodeName};
use crate::store::{Overlay, Result};

/// Moves each id's directory to its new name, and moves aside a directory whose name another took.
pub(super) fn follow_renames(
    store: &mut Overlay,
    previous: Option<&Graph>,
    graph: &Graph,
) -> Result<()> {
    // A held node may be one of two that claim an id, so nothing moves for it yet.
    let is_newcomer = |node: &&crate::pure::compile::Intent| {
        let old = previous.and_then(|old| old.get(node.name.as_str()));
        node.hold().is_none() && old.is_none_or(|old| old.id != node.id || old.hold().is_some())
    };
    let newcomers: Vec<_> = graph.nodes().iter().filter(is_newcomer).collect();
    if newcomers.is_empty() {
        return Ok(());
    }
    let mut dirs: std::collections::BTreeMap<_, _> = store.dirs()?.into_iter().collect();
    dirs.extend(
        store
            .changed_dirs()
            .filter_map(|dir| Some((dir.clone(), store.node(dir).ok()?.tree?))),
    );
    let named: HashMap<_, _> = previous
        .iter()
        .flat_map(|old| old.nodes())
        .filter_map(|old| Some((old.name.dir(), old.id.clone()?)))
        .collect();
    let mut owners: HashMap<NodeId, (NodeDir, Oid)> = HashMap::default();
    let mut folded: HashMap<String, (NodeDir, Oid, Option<NodeId>)> = HashMap::default();
    let (instances, dirs): (Vec<_>, Vec<_>) = dirs
        .into_iter()
        .partition(|(dir, _)| dir.as_str().contains('@'));
    for (dir, tree) in dirs {
        // A contract may have been given its id since the node last wrote a receipt.
        let id = store
            .standing(&dir)?
            .node_id
            .clone()
            .or_else(|| named.get(&dir).cloned());
        if let Some(id) = id
            .clone()
            .filter(|id| !owners.contains_key(id) || !dir.as_str().contains('~'))
        {
            owners.insert(id, (dir.clone(), tree));
        }
        folded.insert(dir.as_str().to_lowercase(), (dir, tree, id));
    }
    let mut vacated = Vec::new();
    let mut filled = Vec::new();
    let mut displaced = Vec::new();
    for node in newcomers {
        let dir = node.name.dir();
        for (old, tree) in instances
            .iter()
            .filter(|_| node.family && node.id.is_some())
        {
            let (family, Some(key)) = NodeName::split(old.as_str()) else {
                continue;
            };
            match store.standing(old)?.node_id.as_ref().or(named.get(family)) {
                id if id == node.id.as_ref() && family != dir.as_str() => {
                    vacated.push(old.clone());
                    filled.push((format!("{dir}@{key}").into(), *tree));
                }
                Some(id) if Some(id) != node.id.as_ref() && family == dir.as_str() => {
                    displaced.push((old.clone(), *tree))
                }
                _ => {}
            }
        }
        let own = node
            .id
            .as_ref()
            .and_then(|id| owners.get(id))
            .filter(|(old, _)| *old != dir);
        if let Some((old, tree)) = own {
            vacated.push(old.clone());
            filled.push((dir.clone(), *tree));
            let memory = store.memory_tree(old)?;
            store.set_memory(old, None)?;
            store.set_memory(&dir, memory)?;
        }
        if let Some((old, tree, owner)) = folded.get(&dir.as_str().to_lowercase()) {
            let taken_over = node.id.is_some() && owner.is_some() && *owner != node.id;
            if own.is_some() || taken_over || *old != dir {
                displaced.push((old.clone(), *tree));
            }
        }
    }
    let arrivals: HashSet<NodeDir> = filled.iter().map(|(dir, _)| dir.clone()).collect();
    displaced.retain(|(dir, _)| !dir.as_str().contains('@') || !arrivals.contains(dir));
    displaced.extend(
        instances
            .into_iter()
            .filter(|(dir, _)| arrivals.contains(dir)),
    );
    let mut early = Vec::new();
    for (dir, tree) in displaced
        .into_iter()
        .filter(|(dir, _)| !vacated.contains(dir))
        .collect::<Vec<_>>()
    {
        // Events may be sent to the new name before any pass has moved the directory.
        if arrivals.contains(&dir) && store.standing(&dir)?.tip.is_none() {
            let events = store.node(&dir)?.all_events()?;
            early.push((dir, events));
            continue;
        }
        filled.push((
            format!("{dir}~{}", Digest::of(tree.to_string()).short()).into(),
            tree,
        ));
        vacated.push(dir);
    }
    for dir in &vacated {
        store.set_node(dir, None);
    }
    for (dir, tree) in &filled {
        store.set_node(dir, Some(*tree));
    }
    for (dir, mut events) in early {
        let known = store.node(&dir)?.event_ids()?;
        events.retain(|event| !known.contains(&event.id));
        store.append_events(&dir, &events)?;
    }
    Ok(())
}
