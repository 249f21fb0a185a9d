//! The real binary against real git, in one test binary split by theme. `room` is the harness.

mod examples;
mod graph;
mod init;
mod manual;
mod cron;
mod hooks;
mod install;
mod room;
