//! A paid render whose files a person changed while it ran is merged with their change, and left for the gate.

use std::collections::BTreeMap;

use crate::host::git::{Edits, Entry};
use crate::pass::{Result, Task};
use crate::pure::ledger::Receipt;
use crate::store::merge::{Aside, OtherSide};
use crate::store::{NodeFiles, Overlay, merge_file};

/// Says whether it did so. `kept` has the result of `render`, which no ledger has.
pub fn set_aside(
    store: &mut Overlay,
    task: &Task,
    render: &Receipt,
    kept: NodeFiles,
) -> Result<bool> {
    let is_next =
        render.key() == task.due.key && render.prev == task.standing.tip.map(|(id, _)| id);
    let is_whole = render.actions.is_empty() && render.semantic_diff.dropped_edits.is_empty();
    // The blocks of a page are reused one by one.
    if !render.is_render() || !is_next || !is_whole || task.target.is_some() {
        return Ok(false);
    }
    let mut present = BTreeMap::new();
    for file in task.own.iter().chain(&task.editable) {
        let path = task.moved(&file.path).unwrap_or_else(|| file.path.clone());
        present.insert(path, file.entry);
    }
    let mut files: Edits = kept
        .outputs()?
        .into_iter()
        .map(|it| (it.path, Some(it.entry)))
        .collect();
    let mut is_overtaken = false;
    for path in Vec::from_iter(present.keys().chain(files.keys()).cloned()) {
        let given = render
            .from
            .get(&path)
            .map_or(render.blobs.get(&path), Option::as_ref);
        let given = given.and_then(|id| id.as_str().parse().ok());
        let theirs = present.get(&path).copied();
        if given != theirs.map(|entry| entry.id) {
            let base = theirs.zip(given).map(|(theirs, id)| Entry { id, ..theirs });
            let ours = kept.entry(&format!("outputs/{path}"))?;
            let Some(merged) = merge_file(kept.objects, base, ours, theirs)? else {
                return Ok(false);
            };
            files.insert(path, Some(merged));
            is_overtaken = true;
        }
    }
    if is_overtaken {
        let merged = OtherSide {
            state: kept.tree,
            files,
            base: None,
        };
        store.set_aside(&task.mount.dir, &Aside::Unjudged(&task.due.key), &merged)?;
    }
    Ok(is_overtaken)
}
