//! Agents, what they may spend and touch, and the gate.

pub mod agent;
pub mod budgets;
pub mod gate;
pub mod host;
pub mod leaks;
pub mod openai;
pub mod tools;
