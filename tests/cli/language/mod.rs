//! Functions, scripts and patterns.

pub mod functions;
pub mod gates;
pub mod memo;
pub mod memory;
pub mod patterns;
pub mod run;
pub mod scripts;
