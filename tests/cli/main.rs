//! The real binary against real git, in one test binary split by theme. `room` is the harness.

mod agent;
mod clocks;
mod commands;
mod contracts;
mod convergence;
mod cron;
mod events;
mod examples;
mod failures;
mod files;
mod gate;
mod graph;
mod graph;
mod hooks;
mod init;
mod install;
mod manual;
mod quiet;
mod reference;
mod renders;
mod repository;
mod room;
mod roots;
