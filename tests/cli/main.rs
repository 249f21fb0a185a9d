//! The real binary against real git, in one test binary split by theme. `room` is the harness.

mod examples;
mod graph;
mod init;
mod manual;
mod cron;
mod hooks;
mod install;
mod agent;
mod clocks;
mod contracts;
mod events;
mod failures;
mod files;
mod gate;
mod graph;
mod renders;
mod room;
