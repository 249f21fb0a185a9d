//! Kinds of repository, hooks, and crashes and faults in the middle of a commit.

pub mod amend;
pub mod crashes;
pub mod faults;
pub mod hooks;
pub mod repositories;
pub mod repository;
pub mod rewinds;
pub mod signing;
