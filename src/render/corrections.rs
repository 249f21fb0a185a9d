//! The part of the gate that keeps what people did to a render's files.

use super::output::Collected;
use super::{Output, Render, Stop, Written};
use crate::pure::ledger::Reason;
use crate::pure::text;

/// Examines what the render left, with each edit that it dropped merged in if git could do that. If the merged files
/// are refused, the render's own stand, and its output lists the edits as dropped.
pub(super) fn keep(
    render: &Render,
    collect: impl Fn() -> Result<Collected, Stop>,
    examine: impl Fn(Collected) -> Result<Output, Stop>,
) -> Result<Output, Stop> {
    let own = collect()?;
    let mut mergers = Vec::new();
    let mut dropped_edits = Vec::new();
    for correction in render.order.corrections {
        let file = own.files.iter().find(|file| file.path == correction.path);
        if file.is_some_and(|file| correction.is_kept_in(&file.bytes)) {
            continue;
        }
        // The lines of a page by block go with its line-up.
        let file = file.filter(|_| !render.order.intent.runtime.by_block);
        match file.and_then(|file| Some((file, correction.merged_into(&file.bytes)?))) {
            Some(merger) => mergers.push(merger),
            None => dropped_edits.push(correction.path.clone()),
        }
    }
    if !mergers.is_empty() {
        for (file, merged) in &mergers {
            put(render, file, merged)?;
        }
        let paths: Vec<_> = mergers.iter().map(|(file, _)| file.path.clone()).collect();
        match collect().and_then(&examine) {
            Ok(mut output) => {
                let paths = text::list(&paths, 3);
                let warning =
                    format!("it left out a person's edit to {paths}, which is merged in again");
                output.warnings.push(warning);
                return Ok(Output {
                    dropped_edits,
                    ..output
                });
            }
            Err(Stop::Failed(_)) => dropped_edits.extend(paths),
            Err(stop) => return Err(stop),
        }
        for (file, _) in mergers {
            put(render, file, &file.bytes)?;
        }
    }
    Ok(Output {
        dropped_edits,
        ..examine(own)?
    })
}

/// Collecting the file has shown that no link leads to it.
fn put(render: &Render, file: &Written, bytes: &[u8]) -> Result<(), Stop> {
    let path = render.workspace.project().join(&file.path);
    let written = std::fs::remove_file(&path)
        .and_then(|()| render.workspace.put(&path, bytes, file.executable));
    written.map_err(|error| {
        let why = format!("`{}` cannot be written again: {error}", file.path);
        Stop::failed(Reason::OUTPUT_INVALID, why)
    })
}

/// What to tell the agent, if it dropped an edit.
pub(super) fn complaint(output: &Output) -> Option<String> {
    let paths = text::list(&output.dropped_edits, 20);
    (!output.dropped_edits.is_empty()).then(|| {
        format!("You dropped a person's edit to {paths}. Put back what \"What people have edited\" shows, in their words.")
    })
}
