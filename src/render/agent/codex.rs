//! Codex, by `codex exec`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Trouble;
use super::stream::{self, Account};
use crate::host::settings::{Agent, Settings};
use crate::pure::ledger::Tokens;
use crate::render::process::End;
use crate::render::{Attempt, Render, installed};

const LOGIN: &str = "set CODEX_API_KEY, or run `codex login`";
/// Its events count tokens only when the whole run has ended well. This part of its log counts each request's.
const USAGE_LOG: &str = "codex_otel.trace_safe";

pub(super) fn run(render: &Render, prompt: &str) -> (Attempt, Option<Trouble>) {
    let settings = render.order.settings;
    let dir = &render.workspace.dir;
    let mut process = stream::tool(render, "codex");
    process.input = Some(prompt);
    // It leaves `.git` and `.codex` where it starts, and would load what a project keeps there.
    let command = &mut process.command;
    command.args([
        "exec",
        "--json",
        "--skip-git-repo-check",
        "--ephemeral",
        "--ignore-user-config",
        "--ignore-rules",
    ]);
    // Its own sandbox cannot start inside ours, and it exits 0 all the same.
    let sandbox = if render.sandbox.is_some() {
        "danger-full-access"
    } else {
        "workspace-write"
    };
    command
        .args(["-s", sandbox, "--disable", "hooks", "-C"])
        .arg(dir);
    command.env(
        "RUST_LOG",
        format!("error,{USAGE_LOG}[{{input_token_count}}]=info"),
    );
    let withheld = [render.environment.withheld(), vec!["RUST_LOG"]].concat();
    // These JSON values are TOML too.
    let mut options = Vec::new();
    let mut set =
        |key: &str, value: Value| options.extend(["-c".to_owned(), format!("{key}={value}")]);
    set("approval_policy", json!("never"));
    set("project_doc_max_bytes", json!(0));
    set("sandbox_workspace_write.exclude_slash_tmp", json!(true));
    // The environment is cut already. All that is left to keep from its shell is its own key.
    set("shell_environment_policy.inherit", json!("all"));
    set(
        "shell_environment_policy.ignore_default_excludes",
        json!(true),
    );
    set("shell_environment_policy.exclude", json!(withheld));
    if let Some(own) = render.environment.variables.get("RUST_LOG") {
        set(
            "shell_environment_policy.set.RUST_LOG",
            json!(own.to_string_lossy()),
        );
    }
    // `--ignore-user-config` would hide a login that is in the system's keyring.
    let store = credentials_store(settings);
    let has_login =
        store.is_some() || codex_file(settings, "auth.json").is_some_and(|file| file.exists());
    if let Some(store) = store {
        set("cli_auth_credentials_store", store.into());
    }
    // `codex exec` reads a key only from CODEX_API_KEY, and prefers it to a login.
    let mut address = settings.var("OPENAI_BASE_URL");
    match (
        settings.var("CODEX_API_KEY"),
        settings.var("OPENAI_API_KEY"),
    ) {
        (None, Some(_)) if has_login => {
            // The key may be there for another program. So may the address, which must not be sent the login.
            address = None;
            command.env_remove("OPENAI_BASE_URL");
        }
        (asked, general) => drop(command.envs(asked.or(general).map(|key| ("CODEX_API_KEY", key)))),
    }
    if let Some(url) = address {
        set("openai_base_url", url.into());
    }
    // Left to itself it searches a cache of the web, and with full access the web itself.
    let search = if render.grants.web {
        "live"
    } else {
        "disabled"
    };
    set("web_search", search.into());
    for (name, server) in &render.grants.servers {
        let mut set =
            |field: &str, value: Value| set(&format!("mcp_servers.{name}.{field}"), value);
        for field in ["command", "args", "url", "bearer_token_env_var"]
            .into_iter()
            .filter(|field| !server[field].is_null())
        {
            set(field, server[field].clone());
        }
        set("default_tools_approval_mode", json!("approve"));
        // Anyone can read a command line, so values go by the environment.
        let variables = server["env"].as_object().cloned().unwrap_or_default();
        if server["url"].is_null() {
            set(
                "env_vars",
                variables
                    .keys()
                    .chain(render.environment.variables.keys())
                    .cloned()
                    .collect(),
            );
        }
        command.envs(
            variables
                .iter()
                .filter_map(|(name, value)| Some((name, value.as_str()?))),
        );
    }
    command.args(options);
    command
        .args(render.model().map(|model| format!("--model={model}")))
        .args(&settings.agent_args)
        .arg("-");

    let said = Said {
        model: render.model().map(str::to_owned),
        ..Said::default()
    };
    stream::follow(render, process, said)
}

fn codex_file(settings: &Settings, name: &str) -> Option<PathBuf> {
    Some(installed::settings_dir(&Agent::Codex, settings)?.join(name))
}

/// Where the user has Codex keep its login, if that may be the system's keyring.
fn credentials_store(settings: &Settings) -> Option<String> {
    let config = std::fs::read_to_string(codex_file(settings, "config.toml")?).ok()?;
    let config = toml::from_str::<Value>(&config).ok()?;
    let store = config["cli_auth_credentials_store"].as_str()?;
    ["keyring", "auto"]
        .contains(&store)
        .then(|| store.to_owned())
}

#[derive(Default)]
struct Said {
    logged: Option<Tokens>,
    completed: Option<Tokens>,
    model: Option<String>,
    /// The model has replied, whether or not its tokens are known.
    has_worked: bool,
    failure: Option<String>,
    /// The last `error` event since the model last replied. One alone means nothing: good runs have them too.
    error: Option<String>,
}

/// Its count of input takes in what was read from the cache and written to it.
fn billed([all_input, output, cache_write, reused]: [u64; 4]) -> Tokens {
    let input = all_input.saturating_sub(reused).saturating_sub(cache_write);
    Tokens::billed(input, output, cache_write, reused)
}

impl Said {
    /// Counts a line of the usage log, and says whether it was one.
    fn count(&mut self, line: &str) -> bool {
        let field = |name: &str| {
            line.split_whitespace()
                .find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
        };
        if !line.contains(USAGE_LOG) || field("input_token_count").is_none() {
            return false;
        }
        let names = [
            "input_token_count",
            "output_token_count",
            "cache_write_token_count",
            "cached_token_count",
        ];
        let counts = names.map(|name| {
            field(name)
                .and_then(|count| count.parse().ok())
                .unwrap_or_default()
        });
        *self.logged.get_or_insert_default() += billed(counts);
        self.model = self
            .model
            .take()
            .or_else(|| field("model").map(str::to_owned));
        true
    }
}

impl Account for Said {
    const PROVIDER: &str = "codex";

    fn read(&mut self, line: &[u8]) -> bool {
        let Ok(event) = serde_json::from_slice::<Value>(line) else {
            return !self.count(&String::from_utf8_lossy(line));
        };
        let text = |value: &Value| Some(value.as_str().unwrap_or_default().to_owned());
        match event["type"].as_str() {
            Some("turn.completed") => {
                let names = [
                    "input_tokens",
                    "output_tokens",
                    "cache_write_input_tokens",
                    "cached_input_tokens",
                ];
                let counts = names.map(|name| event["usage"][name].as_u64().unwrap_or_default());
                *self.completed.get_or_insert_default() += billed(counts);
            }
            Some("turn.failed") => self.failure = text(&event["error"]["message"]),
            Some("error") => self.error = text(&event["message"]),
            _ if event["item"]["type"]
                .as_str()
                .is_some_and(|kind| kind != "error") =>
            {
                self.has_worked = true;
                self.error = None;
            }
            _ => {}
        }
        true
    }

    fn tokens(&self) -> Option<Tokens> {
        stream::larger(self.logged, self.completed)
    }

    fn model(&self) -> Option<String> {
        self.model.clone()
    }

    fn trouble(&self, render: &Render, end: &End) -> Option<Trouble> {
        // Work of unknown cost must not be deferred or tried again as if it had been free.
        let is_cost_unknown = self.has_worked && self.tokens().is_none();
        let reconnecting = self
            .error
            .as_deref()
            .filter(|said| said.starts_with("Reconnecting"));
        let failure = self.failure.as_deref();
        Some(match (end, failure) {
            (End::TimedOut, _) if !is_cost_unknown && let Some(said) = reconnecting => {
                Trouble::missing(format!("codex could not reach its provider: {said}"))
            }
            (End::TimedOut | End::Interrupted | End::NotStarted(_), _) => {
                Trouble::Stop(render.stop_for(end)?)
            }
            (End::Exited(127), _) => Trouble::missing("`codex` cannot start here (exit 127)"),
            (_, Some(said)) => match status_in(said) {
                Some(status) if !is_cost_unknown => Trouble::of_status(status, said, LOGIN),
                _ => Trouble::failed("agent_error", format!("codex stopped: {said}")),
            },
            _ => Trouble::Stop(render.stop_for(end)?),
        })
    }
}

/// It gives the HTTP status only inside its message, and some only in words.
fn status_in(said: &str) -> Option<u16> {
    let number = || {
        said.split("status")
            .skip(1)
            .find_map(|rest| rest.trim_start_matches([':', ' ']).get(..3)?.parse().ok())
    };
    let words = [
        ("high demand", 500),
        ("at capacity", 503),
        ("error sending request", 503),
        ("usage limit", 402),
        ("Quota exceeded", 402),
    ];
    number().or_else(|| {
        words
            .into_iter()
            .find(|(words, _)| said.contains(words))
            .map(|(_, status)| status)
    })
}
