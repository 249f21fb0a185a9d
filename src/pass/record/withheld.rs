//! A render that drops a person's edit fails. Its result is committed beside the ledger, for `adopt` in any clone.

use super::landing;
use crate::graph::Mount;
use crate::local::{Attempt, Context};
use crate::pass::{Outcome, Reader, Ready, Result, Row, Task, moved_facets};
use crate::pure::ledger::{Cost, Reason, Source, Wake};
use crate::pure::plan::Due;
use crate::pure::text;
use crate::store::merge::Aside;
use crate::store::{Overlay, Traces, trust};

/// Turns such an attempt into its failure. On a side branch it stays as it is, since a review shows the mark.
pub fn withhold(
    store: &mut Overlay,
    task: &Task,
    attempt: &mut Attempt,
    unlanded: Option<Traces>,
) -> Result<()> {
    let dropped = &attempt.receipt.semantic_diff.dropped_edits;
    if dropped.is_empty() || store.source_tree.is_some() {
        return Ok(());
    }
    let mount = &task.mount;
    let message = format!(
        "it dropped a person's edit to {}, so nothing was published; `git prose adopt {}` publishes it all the same",
        text::list(dropped, 3),
        text::shell_word(mount.name.as_str())
    );
    let reason = Reason::new(Reason::DROPPED_EDIT, message, &mount.intent().path);
    let tree = attempt.store(store)?;
    store.put_aside(&mount.dir, &Aside::Withheld, tree)?;
    let render = &mut attempt.receipt;
    render.seal();
    let blank = task.blank_receipt(render.as_of, render.wake.refs.clone());
    let mut receipt = blank.failed(reason, render.cost.clone());
    receipt.origin = render.cost.is_paid().then(|| render.attempt());
    let traces = unlanded.unwrap_or(Traces::kept_in(store.node(&mount.dir)?)?);
    *attempt = Attempt {
        receipt,
        published: None,
        traces,
    };
    task.note_versions(attempt, store.objects())
}

/// Publishes the node's withheld result under its own key, unless a person has changed its files since.
pub fn adopt_withheld(
    context: &Context,
    store: &mut Overlay,
    reader: &mut Reader,
    mount: &Mount,
) -> Result<Option<Row>> {
    let standing = store.standing(&mount.dir)?;
    let mut found = None;
    for aside in store.node(&mount.dir)?.asides(&Aside::Withheld)? {
        let is_last =
            |it: &Attempt| standing.failure.is_some() && standing.key() == Some(&it.receipt.key());
        found = Attempt::read(aside)?.filter(is_last).or(found);
    }
    let Some(mut attempt) = found.filter(|_| standing.flaw.is_none()) else {
        return Ok(None);
    };
    if let Some(signers) = &context.settings.signers
        && !trust::stand_behind(signers, &attempt.receipt, &mount.dir, None)?
    {
        return Ok(None);
    }
    let due = Due {
        key: attempt.receipt.key(),
        source: Source::External,
        contract_moved: false,
        moved: Vec::new(),
    };
    let inputs = reader.inputs(mount, store)?;
    let task = Task::new(
        context,
        mount.clone(),
        standing.clone(),
        inputs,
        due,
        reader,
        store,
    )?;
    let task = Ready::new(context, task, store)?.task;
    let from = attempt.receipt.from.clone();
    task.note_versions(&mut attempt, store.objects())?;
    let receipt = &mut attempt.receipt;
    if receipt.from != from {
        return Ok(None);
    }
    for (path, _) in from.iter().filter(|(_, version)| version.is_none()) {
        if store.project_file(path)?.is_some() {
            return Ok(None);
        }
    }
    // The failure has recorded what it cost.
    receipt.cost = Cost::free(Cost::MANUAL);
    receipt.origin = None;
    receipt.prev = standing.tip.map(|(id, _)| id);
    receipt.as_of = context.settings.now();
    receipt.wake = Wake::by(Source::External, "manual");
    let row = Row {
        cause: Some("adopted its withheld render".to_owned()),
        moved: moved_facets(&standing.fingerprints, &receipt.fingerprints),
        files: receipt.semantic_diff.files.clone(),
        dropped_edits: receipt.semantic_diff.dropped_edits.clone(),
        ..Row::new(&mount.name, Outcome::Rendered)
    };
    landing::append(context, store, &reader.watched, &task, &mut attempt)?;
    Ok(Some(row))
}
