//! The ways to render. Each is one file that implements [`way::Way`], and has a line in the list in `ready`.
//! `runner` gives each `job` a thread.

pub mod adoption;
mod brief;
mod bundle;
pub mod doubts;
pub mod holder;
mod ignored;
pub mod job;
mod joint_edits;
pub mod memory;
mod merged;
mod other_repository;
mod page;
pub mod ready;
pub mod recall;
pub mod rejected;
mod results;
pub mod revisions;
pub mod runner;
mod script;
mod section;
mod site;
pub mod way;
