//! `### Environment`, `### Tools` and `### Skills`, resolved against this machine just before a render.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::installed::{is_executable, program, settings_dir};
use super::{Workspace, agent};
use crate::host::settings::{Agent, Settings};
use crate::pure::compile::{Intent, Requirement};
use crate::pure::truth::json;

pub(super) const NO_AGENT: &str = "it has no `command`, and no agent is set; set `prose.agent` or `prose.agentCommand` with `git config`, or in CI as the first lines of the workflow say";
const NO_MODEL: &str =
    "no model is named, and most servers need one; set `prose.model` with `git config`";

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

/// A skill or a tool that a contract lists, and that this machine lacks.
pub struct Unresolved<'a> {
    pub wanted: &'a Requirement,
    pub is_skill: bool,
    pub searched: Vec<PathBuf>,
    /// What is wrong, and after a semicolon what to do about it.
    pub lack: String,
}

impl Grants {
    pub fn unresolved<'a>(intent: &'a Intent, settings: &Settings) -> Vec<Unresolved<'a>> {
        let mut grants = Self::default();
        grants.find_tools_and_skills(intent, settings)
    }

    pub fn of(intent: &Intent, settings: &Settings) -> Self {
        let mut grants = Self::default();
        if intent.needs_agent() {
            let lack = settings
                .agent
                .as_ref()
                .map_or(Some(NO_AGENT.to_owned()), |set| {
                    agent::lacking(set, intent, settings)
                });
            let is_unnamed =
                settings.agent == Some(Agent::OpenAi) && settings.model_for(intent).is_none();
            grants
                .optional
                .extend((is_unnamed && lack.is_none()).then(|| NO_MODEL.to_owned()));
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
        for Unresolved { wanted, lack, .. } in grants.find_tools_and_skills(intent, settings) {
            grants.lack(wanted, lack);
        }
        grants
    }

    /// Takes those that are here, and returns the others.
    fn find_tools_and_skills<'a>(
        &mut self,
        intent: &'a Intent,
        settings: &Settings,
    ) -> Vec<Unresolved<'a>> {
        let mut unresolved = Vec::new();
        for wanted in &intent.tools {
            let tool = &wanted.name;
            let (lack, searched) = match tool.split_once(':').filter(|(_, name)| is_plain(name)) {
                None if tool.eq_ignore_ascii_case("web") => {
                    self.web = true;
                    continue;
                }
                Some(("cli", name)) if program(name, settings).is_some() => {
                    self.programs.push(name.to_owned());
                    continue;
                }
                Some(("mcp", name)) if let Some(found) = server(name, settings) => {
                    self.servers.insert(name.to_owned(), found);
                    continue;
                }
                Some(("cli", _)) => (
                    format!("the tool {tool} is not on PATH; install it"),
                    settings
                        .env
                        .get("PATH")
                        .into_iter()
                        .flat_map(std::env::split_paths)
                        .collect(),
                ),
                Some(("mcp", _)) => (
                    format!("the tool {tool} is not set up; define it in `.mcp.json`"),
                    claude_files(settings).chain(codex_file(settings)).collect(),
                ),
                _ => (
                    format!(
                        "the tool `{tool}` cannot be looked for; write `cli:NAME` or `mcp:NAME`"
                    ),
                    Vec::new(),
                ),
            };
            unresolved.push(Unresolved {
                wanted,
                is_skill: false,
                searched,
                lack,
            });
        }
        for wanted in &intent.skills {
            let name = &wanted.name;
            match skill(name, settings) {
                Some(dir) => self.skills.push((name.replace(':', "/"), dir)),
                None => unresolved.push(Unresolved {
                    wanted,
                    is_skill: true,
                    searched: skill_dirs(settings).collect(),
                    lack: format!("the skill {name} is not installed; put it under `skills/` or `~/.agents/skills/`"),
                }),
            }
        }
        unresolved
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

/// The files in which Claude Code's servers are defined.
fn claude_files(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let own = settings.dirs.iter().map(|dir| dir.join(".mcp.json"));
    own.chain(settings.home(".claude.json"))
}

fn codex_file(settings: &Settings) -> Option<PathBuf> {
    Some(settings_dir(&Agent::Codex, settings)?.join("config.toml"))
}

fn skill_dirs(settings: &Settings) -> impl Iterator<Item = PathBuf> {
    let homes = [".claude/skills", ".codex/skills", ".agents/skills"].into_iter();
    let own = settings.dirs.iter().map(|dir| dir.join("skills"));
    own.chain(homes.filter_map(|dir| settings.home(dir)))
}

fn server(name: &str, settings: &Settings) -> Option<Value> {
    let mut defined = claude_files(settings).filter_map(|path| {
        Some(
            json::parse(&std::fs::read(path).ok()?).ok()?["mcpServers"]
                .get(name)?
                .clone(),
        )
    });
    defined.next().or_else(|| {
        let config = std::fs::read_to_string(codex_file(settings)?);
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
    let spellings = [name, &name.replace(':', "/"), name.rsplit(':').next()?];
    skill_dirs(settings)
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
