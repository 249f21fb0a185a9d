//! Claude Code, in print mode.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::Trouble;
use super::stream::{self, Account};
use crate::host::settings::{Agent, Settings};
use crate::pure::ledger::Tokens;
use crate::pure::text;
use crate::render::process::End;
use crate::render::{Attempt, Render, installed};

const LOGIN: &str = "set ANTHROPIC_API_KEY, or run `claude` and log in";
const MAX_TURNS: &str = "200";
/// The first version that has all of the flags below.
const OLDEST: [u32; 3] = [2, 1, 259];

pub(super) fn run(render: &Render, prompt: &str) -> (Attempt, Option<Trouble>) {
    if let Some(why) = too_old(render) {
        return (Attempt::default(), Some(Trouble::missing(why)));
    }
    let grants = &render.grants;
    let settings = render.order.settings;
    let mut process = stream::tool(render, "claude");
    process.input = Some(prompt);
    let command = &mut process.command;
    command.args(["-p", "--no-session-persistence", "--max-turns", MAX_TURNS]);
    // Only partial messages tell how many tokens a reply wrote before the whole run has ended.
    command.args([
        "--output-format",
        "stream-json",
        "--verbose",
        "--include-partial-messages",
    ]);
    command.args([
        "--restricted",
        "--strict-mcp-config",
        "--disable-slash-commands",
    ]);
    command.args([
        "--permission-mode",
        "dontAsk",
        "--permission-prompts",
        "none",
    ]);
    if grants.servers.is_empty() {
        command.arg("--safe-mode");
    } else {
        // Safe mode would turn off these servers too.
        command.arg("--mcp-config").arg(render.workspace.servers());
        command
            .args([
                "--settings",
                &json!({ "disableAllHooks": true }).to_string(),
            ])
            .env("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1");
    }
    let shell = if grants.programs.is_empty() {
        ""
    } else {
        ",Bash"
    };
    let web = if grants.web {
        ",WebSearch,WebFetch"
    } else {
        ""
    };
    command.args([
        "--tools",
        &format!("Read,Write,Edit,Glob,Grep{shell}{web}"),
        "--allowedTools",
        "Edit(./**)",
    ]);
    command.args(web.split(',').skip(1));
    command.args(grants.programs.iter().map(|name| format!("Bash({name}:*)")));
    command.args(grants.servers.keys().map(|name| format!("mcp__{name}")));
    command
        .args(render.model().map(|model| format!("--model={model}")))
        .args(&settings.agent_args);
    // By itself it retries for three minutes, even a key that was refused.
    command.env(
        "CLAUDE_CODE_MAX_RETRIES",
        settings
            .var("CLAUDE_CODE_MAX_RETRIES")
            .unwrap_or("2".to_owned()),
    );
    if !grants.programs.is_empty() {
        // It hands its key to shell commands, and reads this file before each. It lies beside the workspace,
        // where the model cannot add commands to it.
        let file = render.workspace.dir.with_extension("unset.sh");
        let names = render.environment.withheld();
        if let Err(error) = std::fs::write(&file, format!("unset _ {}\n", names.join(" "))) {
            return (
                Attempt::default(),
                Some(Trouble::missing(error.to_string())),
            );
        }
        command.env("CLAUDE_ENV_FILE", file);
    }
    // Its scratch files go under /tmp, whatever TMPDIR says.
    command.env("CLAUDE_CODE_TMPDIR", render.workspace.temp());

    stream::follow(render, process, Said::default())
}

/// Why the installed version will not do. One that does not say its version is given a try.
fn too_old(render: &Render) -> Option<String> {
    static HAS_PASSED: AtomicBool = AtomicBool::new(false);
    if HAS_PASSED.load(Ordering::Relaxed) {
        return None;
    }
    let mut process = stream::tool(render, "claude");
    process.command.arg("--version");
    let printed = String::from_utf8_lossy(&process.run().stdout).into_owned();
    let numbers = |word: &str| {
        let parts: Option<Vec<u32>> = word
            .split(['.', '-', '+'])
            .take(3)
            .map(|part| part.parse().ok())
            .collect();
        <[u32; 3]>::try_from(parts?).ok()
    };
    let Some(found) = printed
        .split_whitespace()
        .find_map(numbers)
        .filter(|found| *found < OLDEST)
    else {
        HAS_PASSED.store(true, Ordering::Relaxed);
        return None;
    };
    let [found, oldest] =
        [found, OLDEST].map(|[major, minor, patch]| format!("{major}.{minor}.{patch}"));
    Some(format!(
        "Claude Code is version {found} here, and {oldest} or later is needed; run `claude update`"
    ))
}

/// How to get a key accepted. `--restricted` hides the user's settings, and a helper in them.
fn login(settings: &Settings) -> String {
    let file =
        installed::settings_dir(&Agent::Claude, settings).map(|dir| dir.join("settings.json"));
    let own =
        file.and_then(|file| crate::pure::truth::json::parse(&std::fs::read(file).ok()?).ok());
    if own.is_some_and(|own| own["apiKeyHelper"].is_string()) {
        let helper = "the `apiKeyHelper` in your Claude Code settings is not loaded";
        return format!(
            "{helper}: copy it to a file and add `--settings FILE` to `prose.agentArgs`, or {LOGIN}"
        );
    }
    LOGIN.to_owned()
}

#[derive(Default)]
struct Said {
    /// By id. A reply's counts come in several lines, and only grow.
    replies: BTreeMap<String, Counts>,
    /// The id of the reply that began last.
    latest: String,
    model: Option<String>,
    result: Value,
}

/// Input, output, cache writes and cache reads.
type Counts = [u64; 4];
const STREAMED: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
];
const IN_RESULT: [&str; 4] = [
    "inputTokens",
    "outputTokens",
    "cacheCreationInputTokens",
    "cacheReadInputTokens",
];

fn counts(used: &Value, fields: [&str; 4]) -> Counts {
    fields.map(|field| used[field].as_u64().unwrap_or_default())
}

fn billed([input, output, cache_write, reused]: Counts) -> Tokens {
    Tokens::billed(input, output, cache_write, reused)
}

impl Said {
    fn begin(&mut self, message: &Value) {
        self.latest = message["id"]
            .as_str()
            .map_or_else(|| self.replies.len().to_string(), str::to_owned);
        // Its own error messages are replies of a made-up model, with no tokens.
        if self.count(&message["usage"]) {
            self.model = message["model"].as_str().map(str::to_owned);
        }
    }

    /// Says whether there was anything to count.
    fn count(&mut self, used: &Value) -> bool {
        let new = counts(used, STREAMED);
        if new == Counts::default() {
            return false;
        }
        for (known, new) in self
            .replies
            .entry(self.latest.clone())
            .or_default()
            .iter_mut()
            .zip(new)
        {
            *known = new.max(*known);
        }
        true
    }

    /// From `modelUsage`, since `usage` leaves out the last request on some stops.
    fn by_model(&self) -> impl Iterator<Item = (&String, Tokens)> {
        let models = self.result["modelUsage"].as_object().into_iter().flatten();
        models.map(|(name, used)| (name, billed(counts(used, IN_RESULT))))
    }
}

impl Account for Said {
    const PROVIDER: &str = "claude";

    fn read(&mut self, line: &[u8]) -> bool {
        let Ok(value) = serde_json::from_slice::<Value>(line) else {
            return true;
        };
        let event = &value["event"];
        let is_partial = value["type"] == "stream_event";
        match (value["type"].as_str(), event["type"].as_str()) {
            (Some("assistant"), _) => self.begin(&value["message"]),
            (Some("stream_event"), Some("message_start")) => self.begin(&event["message"]),
            (Some("stream_event"), Some("message_delta")) => drop(self.count(&event["usage"])),
            (Some("result"), _) => self.result = value,
            _ => {}
        }
        !is_partial
    }

    /// The result also counts requests that are not streamed, but a run that is stopped may print none.
    fn tokens(&self) -> Option<Tokens> {
        let streamed =
            (!self.replies.is_empty()).then(|| self.replies.values().copied().map(billed).sum());
        let at_end = self.result["modelUsage"]
            .is_object()
            .then(|| self.by_model().map(|(_, tokens)| tokens).sum());
        stream::larger(streamed, at_end)
    }

    /// The one that spent most.
    fn model(&self) -> Option<String> {
        let main = self.by_model().max_by_key(|(_, tokens)| tokens.fresh);
        main.map(|(name, _)| name.clone())
            .or_else(|| self.model.clone())
    }

    fn trouble(&self, render: &Render, end: &End) -> Option<Trouble> {
        let result = &self.result;
        let said = result["result"].as_str().unwrap_or_default();
        let is_error = result["is_error"] == true;
        let denied = result["permission_denials"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|denial| denial["tool_name"].as_str());
        let denied: Vec<_> = denied.collect();
        let status = result["api_error_status"]
            .as_u64()
            .and_then(|status| u16::try_from(status).ok());
        let login = || login(render.order.settings);
        Some(match (end, status) {
            (End::TimedOut | End::Interrupted | End::NotStarted(_), _) => {
                Trouble::Stop(render.stop_for(end)?)
            }
            (End::Exited(127), _) => Trouble::missing("`claude` cannot start here (exit 127)"),
            (_, Some(status)) => Trouble::of_status(status, said, &login()),
            _ if result["stop_reason"] == "refusal" => {
                Trouble::failed("refusal", format!("the model refused: {said}"))
            }
            _ if is_error && said.contains("/login") => {
                Trouble::missing(format!("claude says: {said}; {}", login()))
            }
            _ if is_error
                && said.starts_with("API Error")
                && said.to_lowercase().contains("connect") =>
            {
                Trouble::Busy(format!("claude says: {said}"), None)
            }
            _ if is_error => {
                let why = if said.is_empty() {
                    result["subtype"].as_str().unwrap_or_default()
                } else {
                    said
                };
                Trouble::failed("agent_error", format!("claude stopped: {why}"))
            }
            (End::Exited(0), _) if render.has_answered() => return None,
            (End::Exited(0), _) if result.is_null() => Trouble::failed(
                "reply_invalid",
                "claude printed no result, and wrote no truth",
            ),
            (End::Exited(0), _) if !denied.is_empty() => Trouble::failed(
                "denied",
                format!(
                    "the agent wrote no truth, and was denied {}; a program must be listed under `### Tools`",
                    text::list(&denied, 3)
                ),
            ),
            _ => Trouble::Stop(render.stop_for(end)?),
        })
    }
}
