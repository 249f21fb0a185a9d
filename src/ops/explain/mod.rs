//! Answers to "why did that render, and what did it cost?", from the ledgers. Nothing here writes.

mod cost;
mod diff;
pub mod draw;
mod empty;
mod overview;
mod page;
mod preview;
mod quote;
pub mod svg;
mod why;

pub use cost::{By, Spend, Sum};
pub use diff::{Changes, Diff, file_diff};
pub use empty::empty_globs;
pub use overview::{Overview, Summary};
pub use page::page;
pub use preview::Preview;
pub use quote::{Quote, Start};
pub use why::{Why, why};
