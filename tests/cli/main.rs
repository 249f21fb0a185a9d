//! The real binary against real git, in one test binary split by theme. `room` is the harness.

mod agents;
mod commands;
mod contracts;
mod git;
mod language;
mod layers;
mod passes;
mod project;
mod publishing;
mod room;
mod simulation;
mod teams;
