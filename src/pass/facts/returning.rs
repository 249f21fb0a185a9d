//! The renders that come back for nothing when a rename or a change is undone.

use super::succession::free_receipt;
use super::task::Task;
use crate::host::git::Edits;
use crate::local::Attempt;
use crate::pass::Result;
use crate::pure::id::{Digest, Instant, NodeDir, Slot, Token};
use crate::pure::ledger::{Cost, Receipt};
use crate::store::{NodeFiles, Snapshot, Traces};

/// For a member that has its old name and content again: the files that it had then, unless they have moved on since.
pub fn undone(task: &Task, now: Instant, store: &Snapshot) -> Result<Option<Attempt>> {
    let Task {
        mount,
        standing,
        due,
        ..
    } = task;
    let (Some(other), Some(mut key)) = (&task.predecessor, standing.last_key().cloned()) else {
        return Ok(None);
    };
    let taken_by = key.inputs.remove(Slot::RENAMED).flatten();
    if key != due.key || taken_by != other.standing.fingerprinted.map(|(id, _)| Token::of(id)) {
        return Ok(None);
    }
    for (path, hash) in &other.files {
        if store.project_hash(path)? != Some(*hash) {
            return Ok(None);
        }
    }
    let Some(before) = store
        .lineage(&mount.dir)?
        .find(|receipt| !receipt.files.is_empty())?
    else {
        return Ok(None);
    };
    let taker = store
        .lineage(&other.mount.dir)?
        .find(|receipt| Some(Token::of(receipt.id)) == taken_by)?;
    let mut receipt = free_receipt(mount, standing, key, now);
    let mut outputs = Edits::new();
    for path in before.files.into_keys() {
        let Some(mut entry) = store.last_version(&path)? else {
            return Ok(None);
        };
        // A side branch that was rebuilt has lost the commit with the version that moved, and has an older one.
        let moved = taker.as_ref().and_then(|it| it.from.get(&path)?.as_ref());
        let found = Some(entry.id.to_string().into());
        let is_built_on = |it: &Receipt| it.from.get(&path) == Some(&found);
        if store.source_tree.is_some()
            && let Some(id) = moved.and_then(|id| id.as_str().parse().ok())
            && store.lineage(&mount.dir)?.find(is_built_on)?.is_some()
        {
            if store.objects().read(id).is_err() {
                return Ok(None);
            }
            entry.id = id;
        }
        receipt
            .files
            .insert(path.clone(), Digest::of(&**store.objects().read(entry.id)?));
        outputs.insert(path, Some(entry));
    }
    receipt.semantic_diff.summary = format!("its files moved back from {}", other.mount.name);
    attempt(receipt, store.node(&mount.dir)?, &outputs)
}

/// On a side branch whose source has gone back to the inputs that it has a render for: that render, unless a person
/// has edited what would be replaced.
pub fn withdrawn(
    task: &Task,
    now: Instant,
    store: &Snapshot,
    source: &Snapshot,
) -> Result<Option<Attempt>> {
    let Task {
        mount,
        standing,
        due,
        ..
    } = task;
    let before = source.standing(&mount.dir)?;
    let is_merged = due.moved.iter().any(|slot| slot.as_str() == Slot::MERGED);
    let is_back =
        before.last_key() == Some(&due.key) && standing.last_key() != Some(&due.key) && !is_merged;
    // A truth that expires may have lapsed since, and an editor's member is not among its files.
    let is_plain = before.flaw.is_none() && before.expiries.is_empty() && task.editable.is_none();
    if !is_back || !is_plain || !standing.pending.is_empty() {
        return Ok(None);
    }
    for (path, hash) in &standing.files {
        if store.project_hash(path)? != Some(*hash)
            && store.project_file(path)? != source.project_file(path)?
        {
            return Ok(None);
        }
    }
    if has_absorbed_edit(&mount.dir, store, source)? {
        return Ok(None);
    }
    let files = source.node(&mount.dir)?;

    let mut receipt = free_receipt(mount, standing, due.key.clone(), now);
    let mut outputs = Edits::new();
    for path in before.files.keys() {
        let Some(entry) = source.project_file(path)? else {
            return Ok(None);
        };
        outputs.insert(path.clone(), Some(entry));
    }
    receipt.world_model = before.world_model;
    receipt.files = before.files.clone();
    receipt.cost = Cost::free(Cost::SOURCE);
    receipt.fingerprints.clone_from(&before.fingerprints);
    receipt.calls = files.calls()?.map(|bytes| Digest::of(&**bytes));
    "its inputs are again those of the source's render"
        .clone_into(&mut receipt.semantic_diff.summary);
    attempt(receipt, files, &outputs)
}

/// Whether a render that waits started from a person's version of a file, which the source does not have.
fn has_absorbed_edit(dir: &NodeDir, store: &Snapshot, source: &Snapshot) -> Result<bool> {
    let (landed, _) = source.node(dir)?.ledger()?;
    let (ledger, _) = store.node(dir)?.ledger()?;
    let tips = ledger.tips();
    let chain = tips.iter().take(1).flat_map(|tip| ledger.chain(tip));
    let waiting =
        chain.take_while(|it| landed.get(it.id).is_none() && it.cost.provider != Cost::SOURCE);
    for receipt in waiting.filter(|it| it.is_render()) {
        let mut older = ledger.chain(receipt).skip(1);
        let last = older.find(|it| it.is_render());
        for (path, left) in &receipt.blobs {
            let Some(from) = receipt.from.get(path).map_or(Some(left), Option::as_ref) else {
                continue;
            };
            let there = source.project_file(path)?.map(|it| it.id.to_string());
            if last.is_none_or(|last| last.blobs.get(path) != Some(from))
                && there.as_deref() != Some(from.as_str())
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// The truth and traces in a node's directory, as the result of this receipt.
fn attempt(receipt: Receipt, files: NodeFiles, outputs: &Edits) -> Result<Option<Attempt>> {
    let Some(mut published) = files.published()? else {
        return Ok(None);
    };
    published.outputs = Some(files.objects.edit(None, outputs)?);
    Ok(Some(Attempt {
        receipt,
        published: Some(published),
        traces: Traces::kept_in(files)?,
    }))
}
