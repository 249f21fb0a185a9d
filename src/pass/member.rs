//! `edit`: an instance changes its own member, which people own.

use super::{Reader, Ready, Result};
use crate::graph::Mount;
use crate::host::git::{File, Objects, join};
use crate::local::{Attempt, Context};
use crate::pure::compile::Intent;
use crate::pure::glob::{self, Glob};
use crate::pure::id::Slot;
use crate::pure::ledger::{Files, MemberEdit, Reason};
use crate::store::{self, Published, Snapshot, Watched};

/// The instance's member, unless that is outside its `edit` globs, is reached through a link, or can never be published.
pub(super) fn editable(mount: &Mount, watched: &Watched, store: &Snapshot) -> Result<Option<File>> {
    let (intent, Some(path)) = (mount.intent(), mount.key()) else {
        return Ok(None);
    };
    if !intent
        .runtime
        .edit
        .iter()
        .any(|glob| Glob(glob).matches(path))
        || !intent
            .files
            .iter()
            .any(|slot| slot.each && Watched::matches(slot, path))
        || store::never_published(path, store.root, mount.graph.nodes()).is_some()
    {
        return Ok(None);
    }
    let entry = store
        .objects()
        .entry(watched.tree, &join(&store.root.project, path))?;
    Ok(entry.filter(|entry| entry.is_file()).map(|entry| File {
        path: path.to_owned(),
        entry,
    }))
}

/// To its render, the member is one more file that it publishes.
pub(super) fn let_write(intent: &mut Intent, member: &File) {
    intent.runtime.publish.push(glob::escaped(&member.path));
}

/// Takes the member out of the files that a render left, since the node does not own it. Returns the change to it, if any.
pub(super) fn take_edit(
    ready: &Ready,
    files: &mut Files,
    published: &Published,
    objects: &Objects,
) -> Result<Result<Option<MemberEdit>, Reason>> {
    let Some(File { path, entry }) = &ready.editable else {
        return Ok(Ok(None));
    };
    let (Some(hash), Some(outputs)) = (files.remove(path), published.outputs) else {
        let message = format!("it deleted `{path}`, which it may only edit");
        return Ok(Err(Reason::new(
            Reason::OUTPUT_INVALID,
            message,
            &ready.mount.intent().path,
        )));
    };
    let is_changed = objects
        .entry(outputs, path)?
        .is_some_and(|left| left.id != entry.id);
    let edit = MemberEdit {
        path: path.clone(),
        from: entry.id.to_string(),
        hash,
        inputs: Default::default(),
    };
    Ok(Ok(is_changed.then_some(edit)))
}

/// Notes in the receipt what the node's inputs are with its edit alone made. A person's edit still wakes it.
pub(super) fn note_inputs(
    context: &Context,
    store: &Snapshot,
    watched: &Watched,
    ready: &Ready,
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
    let mode = ready.editable.as_ref().map(|member| member.entry.mode);
    let mut reader = Reader::new(context.watched(watched.tree));
    let left = left.map(|left| crate::host::git::Entry {
        mode: mode.unwrap_or(left.mode),
        ..left
    });
    reader.watched.apply(vec![(edit.path.clone(), left)])?;
    let inputs = reader.inputs(&ready.mount, store)?;
    published.watched = inputs.record(&ready.mount, store)?;
    let is_of_files = |slot: &Slot| inputs.listings.iter().any(|listing| listing.slot == *slot);
    edit.inputs = inputs.tokens.clone();
    edit.inputs
        .retain(|slot, token| is_of_files(slot) && ready.inputs.tokens.get(slot) != Some(token));
    if receipt.cost.is_paid() {
        receipt.seal();
        receipt.origin = Some(receipt.attempt());
    }
    receipt.edit = Some(edit);
    Ok(())
}
