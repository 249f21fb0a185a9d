//! All that a clone does not bring: its work tree, locks and caches, and what it keeps under private refs.

mod answers;
mod authorship;
mod branch;
mod cache;
mod commit_mark;
mod context;
mod daily_spend;
mod edited;
mod event_ids;
mod inbox;
mod kept;
mod leftovers;
mod lock;
mod own_spend;
mod received;
mod remembered;
mod runs;
mod scratch_files;
mod seen;
mod sent;
mod side;
mod spenders;
mod uncommitted;
mod view_cache;

pub use answers::Answers;
pub use authorship::written_here;
pub use branch::Branch;
pub use cache::{Cache, load_standings, save_standings};
pub use commit_mark::CommitMark;
pub use context::Context;
pub use daily_spend::DailySpend;
pub use edited::{edited_contracts, look_later};
pub use inbox::{Delivery, Inbox, KnownEvents, Received};
pub use kept::{Attempt, Kept};
pub use lock::{CommitLock, PassLock};
pub use own_spend::OwnSpend;
pub use remembered::Remembered;
pub use runs::Run;
pub use scratch_files::{ScratchFiles, create_file, replace_file};
pub use seen::Seen;
pub use sent::{SentNote, Tries};
pub use side::Side;
pub use uncommitted::Uncommitted;
pub use view_cache::{Sight, ViewCache};

use crate::store::{Error, Result};
