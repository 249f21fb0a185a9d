//! The first step of a pass: what a node reads, what has moved, and what this clone has for it. It decides nothing.

pub mod actions;
pub mod changes;
pub mod edited;
pub mod inputs;
pub mod moved;
pub mod names;
mod publish;
pub mod reader;
mod returning;
pub mod sources;
pub mod steps;
pub mod succession;
pub mod task;
pub mod turns;
pub mod unreviewed;
pub mod viewed;
mod vouching;
