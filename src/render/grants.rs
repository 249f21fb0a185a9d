//! `### Environment`, `### Tools` and `### Skills`, resolved against this machine just before a render.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::installed::{is_executable, program, settings_dir};
use super::{Workspace, agent};
use crate::host::settings::{Agent, Settings};
use crate::pure::compile::{Intent, Requirement};
use crate::pure::truth::json;

pub(super) const NO_AGENT: &str = "it has no `command`, and no agent is set; set `prose.agent` or `prose.agentCommand` with `git config`";

/// What a contract asks for and this clone has.
#[derive(Default)]
pub struct Grants {
    pub(super) programs: Vec<String>,
    /// The agent's own search and fetch.
    pub(super) web: bool,
    /// Each as Claude Code's `.mcp.json` would define it.
    pub(super) servers: BTreeMap<String, Value>,
    pub(super) skills: Vec<(String, PathBuf)>,
    /// What it has not, by name only, with what to do about it.
    pub required: Vec<String>,
    pub optional: Vec<String>,
}

/// What keeps this clone from rendering the node.
pub fn lacking(intent: &Intent, settings: &Settings) -> Vec<String> {
    let may_be_recorded = settings.tape.is_some() && intent.runtime.command.is_none();
    if may_be_recorded {
        Vec::new()
    } else {
        Grants::of(intent, settings).required
    }
}

impl Grants {
    pub fn of(intent: &Intent, settings: &Settings) -> Self {
        let mut grants = Self::default();
        if intent.needs_agent() {
            let lack = settings
                .agent
                .as_ref()
                .map_or(Some(NO_AGENT.to_owned()), |set| {
                    agent::lacking(set, intent, settings)
                });
            grants.required.extend(lack);
        }
        for wanted in intent
            .environment
            .iter()
            .filter(|wanted| settings.listed_text(intent, &wanted.name).is_none())
        {
            grants.lack(
                wanted,
                format!(
                    "the variable {} is not set; export it, or put it in the root's `.env`",
                    wanted.name
                ),
            );
        }
        for wanted in &intent.tools {
            match wanted
                .name
                .split_once(':')
                .filter(|(_, name)| is_plain(name))
            {
                None if wanted.name.eq_ignore_ascii_case("web") => grants.web = true,
                Some(("cli", name)) if program(name, settings).is_some() => {
                    grants.programs.push(name.to_owned())
                }
                Some(("cli", _)) => grants.lack(
                    wanted,
                    format!("the tool {} is not on PATH; install it", wanted.name),
                ),
                Some(("mcp", name)) if let Some(found) = server(name, settings) => {
                    drop(grants.servers.insert(name.to_owned(), found))
                }
                Some(("mcp", _)) => grants.lack(
                    wanted,
                    format!(
                        "the tool {} is not set up; define it in `.mcp.json`",
                        wanted.name
                    ),
                ),
                _ => grants.lack(
                    wanted,
                    format!(
                        "the tool `{}` cannot be looked for; write `cli:NAME` or `mcp:NAME`",
                        wanted.name
                    ),
                ),
            }
        }
        for wanted in &intent.skills {
            match skill(&wanted.name, settings) {
                Some(dir) => grants.skills.push((wanted.name.replace(':', "/"), dir)),
                None => grants.lack(
                    wanted,
                    format!(
                        "the skill {} is not installed; put it under `skills/` or `~/.agents/skills/`",
                        wanted.name
                    ),
                ),
            }
        }
        grants
    }

    pub fn without(required: Vec<String>) -> Self {
        Self {
            required,
            ..Self::default()
        }
    }

    fn lack(&mut self, wanted: &Requirement, what: String) {
        if wanted.optional {
            &mut self.optional
        } else {
            &mut self.required
        }
        .push(what);
    }

    /// Copies the skills, and writes the servers' definitions, so that any agent finds them in one place.
    pub(super) fn put(&self, workspace: &Workspace) -> std::io::Result<()> {
        for (name, dir) in &self.skills {
            for entry in walkdir::WalkDir::new(dir)
                .into_iter()
                .filter_entry(|entry| entry.file_name() != ".git")
            {
                let entry = entry?;
                let to = workspace.skills().join(name);
                if let Some(inside) = entry
                    .path()
                    .strip_prefix(dir)
                    .ok()
                    .filter(|_| entry.file_type().is_file())
                {
                    workspace.put(
                        &to.join(inside),
                        &std::fs::read(entry.path())?,
                        is_executable(entry.path()),
                    )?;
                }
            }
        }
        match self.servers.is_empty() {
            true => Ok(()),
            false => workspace.put(
                &workspace.servers(),
                &json::pretty(&json!({ "mcpServers": self.servers })),
                false,
            ),
        }
    }
}

/// Names go into paths and into the agents' permission rules.
fn is_plain(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.+".contains(c))
}

fn server(name: &str, settings: &Settings) -> Option<Value> {
    let claude = settings
        .dirs
        .iter()
        .map(|dir| dir.join(".mcp.json"))
        .chain(settings.home(".claude.json"));
    let mut defined = claude.filter_map(|path| {
        Some(
            json::parse(&std::fs::read(path).ok()?).ok()?["mcpServers"]
                .get(name)?
                .clone(),
        )
    });
    defined.next().or_else(|| {
        let config =
            std::fs::read_to_string(settings_dir(&Agent::Codex, settings)?.join("config.toml"));
        let mut found = toml::from_str::<Value>(&config.ok()?).ok()?["mcp_servers"]
            .get(name)?
            .as_object()?
            .clone();
        found.insert(
            "type".to_owned(),
            if found.contains_key("url") {
                "http"
            } else {
                "stdio"
            }
            .into(),
        );
        Some(found.into())
    })
}

/// `space:name` may be installed under that name, as `space/name`, or as `name`.
fn skill(name: &str, settings: &Settings) -> Option<PathBuf> {
    name.split(':').all(is_plain).then_some(())?;
    let homes = [".claude/skills", ".codex/skills", ".agents/skills"]
        .into_iter()
        .filter_map(|dir| settings.home(dir));
    let spellings = [name, &name.replace(':', "/"), name.rsplit(':').next()?];
    let places = settings
        .dirs
        .iter()
        .map(|dir| dir.join("skills"))
        .chain(homes);
    places
        .flat_map(|dir| spellings.map(|spelling| dir.join(spelling)))
        .find(|dir| is_skill(dir))
}

/// A skill is copied for the render to read. A committed link could lead anywhere, so what it leads to must say that it is one.
fn is_skill(dir: &std::path::Path) -> bool {
    let is_linked = dir.ancestors().take(3).any(|step| step.is_symlink());
    if is_linked {
        dir.join("SKILL.md").is_file()
    } else {
        dir.is_dir()
    }
}
