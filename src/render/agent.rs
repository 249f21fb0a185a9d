//! Hands a prompt to the clone's agent.

use super::{Attempt, Render};
use crate::settings::Agent;

pub(super) fn attempt(agent: &Agent, render: &Render, prompt: &str) -> Attempt {
    match agent {
        Agent::Command(line) => render.shell(line, Some(prompt)),
    }
}
