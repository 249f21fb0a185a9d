//! Three-way merges of whole trees, without git and without a work tree.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::logs::combine_node;
use super::outputs::{changed_by_people, merge_by, merge_file};
use super::{Log, NodeFiles, Result, publishers};
use crate::outside::git::{Edits, Entry, Objects, Oid};
use crate::pure::{edit, ledger};

const WORLD: &str = "state/world-model/";

pub struct Combined {
    pub tree: Oid,
    /// The paths that a person changed on our side and that changed on theirs too, for which ours is taken.
    pub conflicts: Vec<String>,
    /// The paths at which our render gave way to their person's edit, each with whether it was written by block.
    pub gave_way: Vec<(String, bool)>,
}

/// Merges two trees as git would with our driver, without an index or a work tree.
pub fn combine(objects: &Objects, base: Oid, ours: Oid, theirs: Oid) -> Result<Combined> {
    let (mut edits, mut conflicts) = changes(objects, base, ours, theirs)?;
    let mut gave_way = Vec::new();
    if !conflicts.is_empty() {
        let edited: HashSet<_> = changed_by_people(objects, base, ours)?
            .into_iter()
            .collect();
        let (we, they) = (
            publishers(objects, base, ours)?,
            publishers(objects, base, theirs)?,
        );
        // Between two renders, the join will choose.
        let rendered = conflicts
            .extract_if(.., |path| !edited.contains(path))
            .filter(|path| !they.contains_key(path));
        gave_way.extend(rendered.filter_map(|path| we.get(&path).map(|it| (path, it.is_by_block))));
    }
    for path in &conflicts {
        edits.insert(path.clone(), objects.entry(ours, path)?);
    }
    Ok(Combined {
        tree: objects.edit(Some(theirs), &edits)?,
        conflicts,
        gave_way,
    })
}

/// Lays our changes over their tree. Where a file cannot be merged theirs stands, and its path is returned.
/// In a page that is written by block only their lines stand, since a block that it lacked would count as deleted by hand.
/// `ours_before` are earlier trees of ours, newest first, from which they may have taken a version.
pub fn lay_over(
    objects: &Objects,
    [base, ours, theirs]: [Oid; 3],
    ours_before: &[Oid],
) -> Result<(Oid, Vec<String>)> {
    let (mut edits, conflicts) = changes(objects, base, ours, theirs)?;
    let (mut set_aside, mut edited, mut rendered) =
        (Vec::new(), HashSet::default(), HashMap::default());
    if !conflicts.is_empty() {
        rendered = publishers(objects, base, ours)?;
        edited.extend(changed_by_people(objects, base, ours)?);
        edited.extend(changed_by_people(objects, base, theirs)?);
    }
    for path in conflicts {
        let [old, mine, other] = [
            objects.entry(base, &path)?,
            objects.entry(ours, &path)?,
            objects.entry(theirs, &path)?,
        ];
        let earlier = ours_before
            .iter()
            .map(|tree| objects.entry(*tree, &path))
            .collect::<Result<Vec<_>, _>>()?;
        if other.is_some() && earlier.contains(&other) {
            edits.insert(path, mine);
        } else if !edited.contains(&path) {
            // Between two renders, the join will choose.
        } else if let Some(merged) = merge_from_latest(objects, [old, mine, other], earlier)? {
            edits.insert(path, Some(merged));
        } else {
            if rendered.get(&path).is_some_and(|it| it.is_by_block)
                && let Some(page) = merge_by(objects, [old, mine, other], edit::overlay)?
            {
                edits.insert(path.clone(), Some(page));
            }
            set_aside.push(path);
        }
    }
    // A file of ours may stand where they have made a directory, or the other way round.
    for path in edits.keys().cloned().collect::<Vec<_>>() {
        for dir in path
            .match_indices('/')
            .map(|(at, _)| &path[..at])
            .filter(|_| !path.contains(WORLD))
        {
            if objects
                .entry(theirs, dir)?
                .is_some_and(|it| it.as_dir().is_none())
                && !edits.contains_key(dir)
            {
                set_aside.extend(edits.remove(&path).flatten().map(|_| path.clone()));
            }
        }
    }
    Ok((objects.edit(Some(theirs), &edits)?, set_aside))
}

/// Merges a file from its base, or else from the latest of our `earlier` versions whose changes they have, as after a squash.
fn merge_from_latest(
    objects: &Objects,
    [base, ours, theirs]: [Option<Entry>; 3],
    mut earlier: Vec<Option<Entry>>,
) -> Result<Option<Entry>> {
    if let merged @ Some(_) = merge_file(objects, base, ours, theirs)? {
        return Ok(merged);
    }
    earlier.dedup();
    for version in earlier {
        if merge_file(objects, base, version, theirs)? == theirs {
            return merge_file(objects, version, ours, theirs);
        }
    }
    Ok(None)
}

/// Our changes that can be made to their tree as they are, and the paths that both sides changed.
fn changes(objects: &Objects, base: Oid, ours: Oid, theirs: Oid) -> Result<(Edits, Vec<String>)> {
    let (mut edits, mut conflicts) = (Edits::new(), Vec::new());
    for (path, is_node) in units(objects, base, ours)? {
        let [base, ours, theirs] = [
            objects.entry(base, &path)?,
            objects.entry(ours, &path)?,
            objects.entry(theirs, &path)?,
        ];
        if theirs == base {
            edits.insert(path, ours);
        } else if is_node && ours != theirs {
            let [base, ours, theirs] = [base, ours, theirs].map(|entry| NodeFiles {
                objects,
                tree: entry.and_then(Entry::as_dir),
            });
            edits.insert(path, combine_node(base, ours, theirs)?.map(Entry::dir));
        } else if ours != theirs && !path.ends_with("state/.gitattributes") {
            conflicts.push(path);
        }
    }
    Ok((edits, conflicts))
}

/// The paths that differ, and whether each is a node's directory. That is merged as a whole, so that its truth
/// stays one that some render made.
fn units(objects: &Objects, old: Oid, new: Oid) -> Result<BTreeSet<(String, bool)>> {
    let found = RefCell::new(BTreeSet::new());
    let enter = |dir: &str| {
        let is_node = dir.contains(WORLD);
        found
            .borrow_mut()
            .extend(is_node.then(|| (dir.to_owned(), true)));
        !is_node
    };
    objects.compare("", Some(old), Some(new), &enter, &mut |path, _, _| {
        _ = found.borrow_mut().insert((path, false))
    })?;
    Ok(found.into_inner())
}

/// Whether the ledgers and truths of two trees are the same.
pub fn has_same_state(objects: &Objects, old: Oid, new: Oid) -> Result<bool> {
    let is_same = Cell::new(true);
    let enter = |dir: &str| {
        is_same.update(|so_far| so_far && !format!("{dir}/").ends_with(WORLD));
        is_same.get()
    };
    objects.compare("", Some(old), Some(new), &enter, &mut |_, _, _| {})?;
    Ok(is_same.get())
}

/// The changes from one tree to another.
pub fn delta(objects: &Objects, old: Oid, new: Oid) -> Result<Edits> {
    units(objects, old, new)?
        .into_iter()
        .map(|(path, _)| Ok((path.clone(), objects.entry(new, &path)?)))
        .collect()
}

/// Whether a tree has the newest receipt of each node in `delta`, as it does after a squash or a rebase.
pub fn has_receipts(objects: &Objects, tree: Oid, delta: &Edits) -> Result<bool> {
    for (path, entry) in delta.iter().filter(|(path, _)| path.contains(WORLD)) {
        let Some(dir) = entry.and_then(Entry::as_dir) else {
            continue;
        };
        let log = objects.file(dir, Log::Receipts.file())?.unwrap_or_default();
        let Some((_, newest)) = ledger::lines(&log).last() else {
            continue;
        };
        let mut is_there = false;
        for file in (NodeFiles {
            objects,
            tree: objects.dir(tree, path)?,
        })
        .log_files(Log::Receipts)?
        .iter()
        .rev()
        {
            is_there =
                is_there || memchr::memmem::find(&objects.read(file.entry.id)?, newest).is_some();
        }
        if !is_there {
            return Ok(false);
        }
    }
    Ok(true)
}
