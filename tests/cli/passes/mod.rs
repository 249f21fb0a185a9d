//! What wakes a node, and what a pass then does.

pub mod actions;
pub mod clocks;
pub mod convergence;
pub mod events;
pub mod failures;
pub mod families;
pub mod files;
pub mod history;
pub mod news;
pub mod quiet;
pub mod renders;
pub mod views;
pub mod waiting;
