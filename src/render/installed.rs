//! Where programs and their settings are on this machine.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::host::settings::{Agent, Settings};

pub(super) fn program(name: &str, settings: &Settings) -> Option<PathBuf> {
    std::env::split_paths(settings.env.get("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_absolute() && is_executable(path))
}

pub(super) fn is_executable(path: &std::path::Path) -> bool {
    path.metadata()
        .is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
}

/// Where the agent keeps its login, which it must be able to write to in order to start.
pub(super) fn settings_dir(agent: &Agent, settings: &Settings) -> Option<PathBuf> {
    let (variable, usual) = match agent {
        Agent::Claude => ("CLAUDE_CONFIG_DIR", ".claude"),
        Agent::Codex => ("CODEX_HOME", ".codex"),
        Agent::Command(_) | Agent::OpenAi | Agent::Anthropic => return None,
    };
    settings
        .var(variable)
        .map(PathBuf::from)
        .or_else(|| settings.home(usual))
}
