//! Functions, scripts and patterns.

pub mod functions;
pub mod memo;
pub mod patterns;
pub mod run;
pub mod scripts;
