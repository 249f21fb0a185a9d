//! What waits on the side branch, and a person's verdict on it.

mod body;
mod grounds;
mod page;
mod verdict;
mod waiting;

pub use body::Body;
pub use verdict::{Rejection, accept, reinstate, reject};
pub use waiting::{Review, gave_way};
