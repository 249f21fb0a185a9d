//! Each change at a watched address since a reader's last render, so that a digest sees a price that rose and fell.

use serde::Serialize;

use super::inputs::{Inputs, Producer};
use crate::graph::Mount;
use crate::pass::Result;
use crate::pure::id::{Digest, Facet, Instant, NodeName, Slot, Token};
use crate::pure::ledger::Standing;
use crate::pure::web;
use crate::store::{Snapshot, Version};

/// The unchanged lines that are shown on each side of a change.
const CONTEXT_LINES: usize = 1;
const MAX_LINES: usize = 300;

/// One change, for `PROSE_RENDER`.
#[derive(Serialize)]
pub struct Step {
    node: NodeName,
    as_of: Instant,
    diff: String,
}

/// The versions of a watch from the one that a reader last saw on.
struct Since<'a> {
    watch: &'a Mount,
    seen: Version,
    later: Vec<Version>,
}

fn since<'a>(inputs: &'a Inputs, reader: &Standing, store: &Snapshot) -> Result<Vec<Since<'a>>> {
    let Some(last) = &reader.rendered else {
        return Ok(Vec::new());
    };
    let mut all = Vec::new();
    for Producer { mount, .. } in &inputs.producers {
        let token = last.key.token(&format!("{}#{}", mount.name, Facet::ATOMIC));
        let seen = token.and_then(|token| token.as_str().parse::<Digest>().ok());
        let Some(fingerprint) = seen.filter(|_| mount.intent().runtime.fetch.is_some()) else {
            continue;
        };
        let seen = Version {
            as_of: last.as_of,
            fingerprint,
        };
        all.push(Since {
            watch: mount,
            later: store.versions_since(&mount.dir, &seen)?,
            seen,
        });
    }
    Ok(all)
}

/// For a reader that waits for its schedule: a slot that moves when an address has changed and changed back. Its token is
/// when that happened last, and the slot is absent until then.
pub fn note_returns(inputs: &mut Inputs, reader: &Standing, store: &Snapshot) -> Result<()> {
    let mut tokens = Vec::new();
    for Since { watch, seen, later } in since(inputs, reader, store)? {
        let slot = Slot::from(format!("{}#{}", watch.name, Facet::RETURNED));
        let back = later.last().filter(|it| it.fingerprint == seen.fingerprint);
        let kept = || reader.last_key()?.token(slot.as_str()).cloned();
        if let Some(token) = back.map(|it| Token::of(it.as_of)).or_else(kept) {
            tokens.push((slot, Some(token)));
        }
    }
    inputs.tokens.extend(tokens);
    Ok(())
}

/// Whether this clone lacks some of the versions.
pub fn lacks_any(inputs: &Inputs, reader: &Standing, store: &Snapshot) -> Result<bool> {
    for Since { watch, seen, later } in since(inputs, reader, store)? {
        let all: Vec<_> = [&seen].into_iter().chain(&later).collect();
        let blobs = store.truth_blobs(&watch.dir, &watch.intent().canonicalizer, &all)?;
        if all.iter().any(|it| !blobs.contains_key(&it.fingerprint)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Oldest first for each watch. A version that this clone lacks is passed over.
pub fn steps(inputs: &Inputs, reader: &Standing, store: &Snapshot) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for Since { watch, seen, later } in since(inputs, reader, store)? {
        let canonicalizer = &watch.intent().canonicalizer;
        let all: Vec<_> = [&seen].into_iter().chain(&later).collect();
        let blobs = store.truth_blobs(&watch.dir, canonicalizer, &all)?;
        let mut before = None;
        for version in all {
            let blob = blobs.get(&version.fingerprint);
            let read = |blob: &_| store.counted_truth(*blob, canonicalizer);
            let Some(after) = blob.map_or(Ok(None), read)? else {
                continue;
            };
            if let Some(before) = before.replace(after.clone()) {
                let mut lines = web::changes(before.part(), after.part(), CONTEXT_LINES);
                let more = lines.split_off(lines.len().min(MAX_LINES)).len();
                lines.extend((more > 0).then(|| format!("and {more} more lines")));
                steps.push(Step {
                    node: watch.name.clone(),
                    as_of: version.as_of,
                    diff: lines.join("\n"),
                });
            }
        }
    }
    Ok(steps)
}
