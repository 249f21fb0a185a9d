//! Setting a project up, and the commands that read or serve it.

pub mod add;
pub mod changelog;
pub mod cron;
mod docs;
pub mod examples;
pub mod explain;
pub mod init;
pub mod install;
pub mod roots;
pub mod serve;
pub mod settings;
pub mod testing;
pub mod transcripts;
pub mod usage;
pub mod web;
