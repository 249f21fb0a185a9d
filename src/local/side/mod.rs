//! The side branch: the source's tip with our state and files laid over it.
//!
//! Its tip is computed whenever it is asked for, so it never conflicts. A ref moves only when there is something to commit.

mod commit;
mod elsewhere;
mod lay;
mod origins;
mod readable;
mod refs;
mod shared_config;
mod trail;
mod unshared;

pub(super) use self::commit::Change;
pub use self::refs::Side;
