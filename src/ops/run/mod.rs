//! `run`: one function, or one render, from the work tree. It commits nothing.

mod function;
mod memory;
mod project;
mod trial;
mod unfinished;

pub use function::{Function, Subject, subject, uncalled};
pub use memory::prepare_memory;
pub use project::{Change, Loan};
pub use trial::{Trial, Tried, supplied_names, trial};
pub use unfinished::{apply, finish_writing};
