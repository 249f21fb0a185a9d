//! The state format, over git.
//!
//! A [`Snapshot`] reads the state of a commit. An [`Overlay`] lays changes over one in memory, unsigned, so that a reader can
//! see what would follow from them. Only a [`Transaction`] signs its changes, and only it can be committed.

mod answers;
mod changes;
mod commits;
pub mod format;
mod history;
mod judged;
mod lineage;
mod logs;
mod looked;
mod memory;
pub mod merge;
mod node;
mod outputs;
mod overlay;
mod pruned;
mod reverts;
mod root;
mod runnable;
mod sketch;
mod snapshot;
mod tags;
mod traces;
mod transaction;
pub mod trust;
mod versions;
mod watched;

pub use changes::{
    changed_by_people, delta, gains_adoption, has_receipts, has_same_state, is_ours,
};
pub use commits::Commits;
pub use history::History;
pub use judged::{Judged, Mark, SeenCommit};
pub use logs::mend_logs;
pub use looked::Looked;
pub use memory::{NOTES, merge_memory};
pub use node::{Log, NodeFiles, PUBLISHED, Published, TRUTH, intent_file};
pub use outputs::{Owners, merge_file, never_published};
pub use overlay::Overlay;
pub use reverts::Reverts;
pub use root::{Root, contracts_on_disk, is_contract, read_contract};
pub use runnable::{is_code, may_run};
pub use sketch::Sketch;
pub use snapshot::Snapshot;
pub use tags::NewTag;
pub use traces::Traces;
pub use transaction::{TRAILER, Transaction, make_commit, write_commit};
pub use versions::Version;
pub use watched::{Listing, MAX_RECORDED, Walks, Watched};

use crate::host::git::{self, Objects};
use crate::pure::plan::Blocked;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(git::Error),
    #[error("no OpenProse root in {0}")]
    NoRoot(String),
    #[error("this branch has no commit yet, and a pass reads contracts from HEAD")]
    Unborn,
    #[error(
        "`{0}` is a branch that people work on, and a side branch may be rewritten; name a new one, such as `prose`"
    )]
    NoSide(String),
    #[error(transparent)]
    Blocked(#[from] Blocked),
    /// Someone else changed the state since it was read.
    #[error("the state changed during the commit; run the command again")]
    Overtaken,
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        error
            .lock_file()
            .map_or(Self::Git(error), |lock| Blocked::IndexLocked(lock).into())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Frees something of many small parts on another thread, which nobody waits for.
pub fn drop_later(parts: usize, value: impl Send + 'static) {
    if parts > 500 {
        drop(std::thread::Builder::new().spawn(move || drop(value)));
    }
}

/// Maps over the items on all cores, keeping their order.
pub fn in_parallel<T: Sync, R: Send, E: Send>(
    objects: &Objects,
    items: &[T],
    work: impl Fn(&Objects, &T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let run = |objects: &Objects, chunk: &[T]| {
        chunk
            .iter()
            .map(|item| work(objects, item))
            .collect::<Result<Vec<_>, E>>()
    };
    if items.len() < 8 {
        return run(objects, items);
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let spawn = |chunk| {
            let objects = objects.clone();
            let run = &run;
            scope.spawn(move || run(&objects, chunk))
        };
        let workers: Vec<_> = items
            .chunks(items.len().div_ceil(threads))
            .map(spawn)
            .collect();
        let mut results = Vec::with_capacity(items.len());
        for worker in workers {
            results.extend(
                worker
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        Ok(results)
    })
}
