//! All that a clone does not bring: its work tree, locks and caches, and what it keeps under private refs.

mod answers;
mod authorship;
mod branch;
mod cache;
mod commit_mark;
mod context;
mod edited;
mod event_ids;
mod inbox;
mod kept;
mod leftovers;
mod lock;
mod own_spend;
mod purse;
mod received;
mod remembered;
mod runs;
mod scratch_files;
mod seen;
mod sent;
mod side;
mod sights;
mod spenders;
mod uncommitted;

pub use answers::Answers;
pub use authorship::written_here;
pub use branch::Branch;
pub use cache::{Cache, load_standings, save_standings};
pub use commit_mark::CommitMark;
pub use context::Context;
pub use edited::{edited_contracts, look_later};
pub use inbox::{Delivery, Inbox, KnownEvents, Received};
pub use kept::{Attempt, Kept};
pub use lock::{CommitLock, PassLock};
pub use own_spend::OwnSpend;
pub use purse::Purse;
pub use remembered::Remembered;
pub use runs::Run;
pub use scratch_files::{ScratchFiles, create_file, replace_file};
pub use seen::Seen;
pub use sent::{SentNote, Tries};
pub use side::Side;
pub use sights::{Sight, Sights};
pub use uncommitted::Uncommitted;

use crate::store::{Error, Result};
