//! Several clones and branches: merges, review, remotes and forges.

pub mod following;
pub mod merges;
pub mod propose;
pub mod review;
pub mod sync;
