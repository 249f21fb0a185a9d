//! A node's receipts and events, and what they add up to. No I/O and no clock.

mod action;
mod chain;
mod cost;
mod event;
mod gate;
mod outbox;
mod receipt;
mod standing;
mod trace;

pub use action::{Acted, Action, Ending};
pub use chain::Ledger;
pub use cost::{Cost, Step, Tokens};
pub use event::{Event, MAX_EVENT_BYTES, MAX_ID_BYTES};
pub use gate::{Answer, Answers, Gated, Occasion, Question};
pub use outbox::Outbox;
pub use receipt::{
    BadLine, Files, Key, MAX_LISTED, MemberEdit, Reason, Receipt, SemanticDiff, Source, Status,
    Wake,
};
pub use standing::{Cause, Failure, Flaw, Paused, Rejected, Rendered, Standing};
pub use trace::{Called, Traced};

use crate::pure::id::Digest;
use crate::pure::text;

/// The lines of a log that are not blank, numbered from 1.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let bytes = text::bytes_without_bom(bytes);
    let mut start = 0;
    let all = memchr::memchr_iter(b'\n', bytes)
        .chain([bytes.len()])
        .map(move |end| &bytes[std::mem::replace(&mut start, end + 1)..end]);
    (1..)
        .zip(all.map(<[u8]>::trim_ascii))
        .filter(|(_, line)| !line.is_empty())
}

/// Names a `published/` directory by its files' hashes, as `b3sum` and `sort` would.
pub fn world_model<P: AsRef<str>>(mut files: Vec<(P, Digest)>) -> Digest {
    files.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
    let mut listing = Vec::new();
    for (path, digest) in files {
        [&*digest.hex(), "  ", path.as_ref(), "\n"]
            .iter()
            .for_each(|part| listing.extend(part.bytes()));
    }
    Digest::of(listing)
}
