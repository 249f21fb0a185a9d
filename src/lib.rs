//! Runs OpenProse contracts from git. The command line and the state format are the interface;
//! this library exports only what the binary needs.

mod compile;
mod contract;
mod id;
mod truth;
