//! Runs OpenProse contracts from git. The command line and the state format are the interface;
//! this library exports only what the binary needs.

mod cli;
mod graph;
mod host;
mod local;
mod ops;
mod pass;
mod pure;
mod render;
mod store;

pub use cli::run;
