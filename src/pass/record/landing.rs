//! Puts one attempt into a node's ledger, and its files into the project.

use crate::local::{Attempt, Context};
use crate::pass::{Reader, Result, Task};
use crate::pure::id::Slot;
use crate::pure::ledger::Status;
use crate::store::{Judged, Overlay, Snapshot, Watched};

/// Appends an attempt's receipt with its files. Those of a renamed member's old instance go.
pub fn append(
    context: &Context,
    store: &mut Overlay,
    watched: &Watched,
    task: &Task,
    attempt: &mut Attempt,
) -> Result<()> {
    let dir = &task.mount.dir;
    note_inputs(context, store, watched, task, attempt)?;
    if attempt.published.is_some() {
        store.drop_asides(dir)?;
    }
    let receipt = &mut attempt.receipt;
    store.put_traces(dir, attempt.traces)?;
    store.append(dir, receipt, attempt.published.as_ref())?;
    if let Some(edit) = &receipt.edit
        && task.is_judged()
    {
        store.forbid_merging(&edit.path);
    }
    match &task.predecessor {
        Some(old) if receipt.status == Status::Rendered => old.hand_over(receipt, store),
        _ => Ok(()),
    }
}

/// Notes in the receipt what the node's inputs are with its edit alone made. A person's edit still wakes it.
fn note_inputs(
    context: &Context,
    store: &Snapshot,
    watched: &Watched,
    task: &Task,
    Attempt {
        receipt, published, ..
    }: &mut Attempt,
) -> Result<()> {
    let (Some(mut edit), Some(published)) = (receipt.edit.clone(), published) else {
        return Ok(());
    };
    let left = published
        .outputs
        .map(|tree| store.objects().entry(tree, &edit.path))
        .transpose()?
        .flatten();
    let mode = task.editable.as_ref().map(|member| member.entry.mode);
    let mut reader = Reader::new(context.watched(watched.tree));
    let left = left.map(|left| crate::host::git::Entry {
        mode: mode.unwrap_or(left.mode),
        ..left
    });
    reader.watched.apply(vec![(edit.path.clone(), left)])?;
    let mut inputs = reader.inputs_but_changes(&task.mount, store)?;
    // A tag may have been made while it rendered, and is for the next render.
    inputs.logs.clone_from(&task.inputs.logs);
    // An edit of a page moves no change to the code, so that part of the record stays as the render made it.
    let record = inputs.record(&task.mount, store)?;
    published.watched = Judged::carry_over(store.objects(), published.watched, record)?;
    let is_of_files = |slot: &Slot| inputs.listing(slot).is_some();
    edit.inputs = inputs.tokens.clone();
    edit.inputs
        .retain(|slot, token| is_of_files(slot) && task.inputs.tokens.get(slot) != Some(token));
    if receipt.cost.is_paid() {
        receipt.seal();
        receipt.origin = Some(receipt.attempt());
    }
    receipt.edit = Some(edit);
    Ok(())
}
