//! Hands a prompt to the clone's agent, and tries again while its provider is busy.

mod builtin;
mod claude;
mod codex;
pub(super) mod results;
mod stream;

use std::time::Duration;

pub(super) use builtin::{Caller, Traffic, ask_for_blocks};

use super::http::Deadline;
use super::prompt::Prompt;
use super::report::Report;
use super::workspace::Originals;
use super::{Attempt, Cause, Fault, Render, Stop};
use crate::host::settings::{Agent, Settings};
use crate::pure::compile::Intent;
use crate::pure::ledger::Reason;
use crate::pure::text;

/// The waits between tries, unless the server names its own.
const BACK_OFF: [Duration; 4] = [
    Duration::from_millis(500),
    Duration::from_secs(1),
    Duration::from_secs(2),
    Duration::from_secs(4),
];

/// Anthropic and Gemini answer these with a 400, as if the request were at fault.
const NO_CREDIT: [&str; 8] = [
    "insufficient credit",
    "insufficient balance",
    "credit balance",
    "disabled organization",
    "api usage limits",
    "credits are depleted",
    "enable billing",
    "organization has been disabled",
];
const BAD_KEY: [&str; 6] = [
    "api key not valid",
    "valid api key",
    "invalid x-api-key",
    "api key expired",
    "incorrect api key",
    "location is not supported",
];
/// Providers answer so, with a 400 or a 403, to a model that they do not offer.
const NO_MODEL: [&str; 4] = [
    "not a valid model",
    "model not exist",
    "invalid model",
    "access to model",
];

/// Why a provider gave no answer.
enum Trouble {
    /// It may answer later, perhaps after a time that it named.
    Busy(String, Option<Duration>),
    Stop(Stop),
}

pub(super) fn attempt(agent: &Agent, render: &Render, prompt: &Prompt) -> Attempt {
    // Of a render by block, only the answers are taken.
    if prompt.blocks.is_none() {
        render
            .workspace
            .originals
            .get_or_init(|| Originals::in_workspace(render.workspace));
    }
    known_refusal(render).unwrap_or_else(|| {
        let mut attempt = run(agent, render, prompt);
        explain_refusal(render, &mut attempt);
        attempt
    })
}

/// A model that the provider has refused is not asked for again in this pass.
pub(super) fn known_refusal(render: &Render) -> Option<Attempt> {
    let refused = &render.workspace.scratch.refused_models;
    let said = refused
        .lock()
        .get(render.model().unwrap_or_default())?
        .clone();
    let mut attempt = Attempt::unstarted(no_model(said));
    explain_refusal(render, &mut attempt);
    Some(attempt)
}

/// If the provider has refused the model, notes that for the pass, and says where the model is named.
pub(super) fn explain_refusal(render: &Render, attempt: &mut Attempt) {
    let refused = &render.workspace.scratch.refused_models;
    let model = render.model().unwrap_or_default();
    let intent = render.order.intent;
    if let Some(Stop::Failed(Fault {
        cause: Cause::NoModel,
        message,
        ..
    })) = &mut attempt.stop
    {
        refused.lock().insert(model.to_owned(), message.clone());
        if intent.runtime.model.is_some()
            && render.model() != render.order.settings.model.as_deref()
        {
            *message += &format!(
                "; check the model `{model}`, which {} asks for",
                intent.path
            );
        } else if model.is_empty() {
            *message += "; check `prose.model`, which is not set";
        } else {
            *message += "; check `prose.model`";
        }
    }
}

fn no_model(said: String) -> Stop {
    Stop::Failed(Fault::new(Reason::UNAVAILABLE, said).because(Cause::NoModel))
}

fn run(agent: &Agent, render: &Render, prompt: &Prompt) -> Attempt {
    let run = match agent {
        Agent::Command(line) => return render.shell(line, Some(&prompt.text())),
        Agent::OpenAi | Agent::Anthropic => return builtin::attempt(render, prompt),
        Agent::Claude => claude::run,
        Agent::Codex => codex::run,
    };
    let mut attempt = Attempt::default();
    let ended = patiently(Deadline::of(render), || {
        let trouble;
        (attempt, trouble) = run(render, &prompt.text());
        match trouble {
            // A tool starts from the beginning, so another try would pay again for what it has done.
            Some(Trouble::Busy(why, _)) if attempt.report.has_spent() => Err(Trouble::missing(why)),
            other => other.map_or(Ok(()), Err),
        }
    });
    attempt.conclude(render, ended.err())
}

/// Tries until it works, the tries are used up, or the wait would pass the deadline.
fn patiently<T>(
    deadline: Deadline,
    mut once: impl FnMut() -> Result<T, Trouble>,
) -> Result<T, Stop> {
    let mut waits = BACK_OFF.into_iter();
    loop {
        let (why, asked) = match once() {
            Ok(done) => return Ok(done),
            Err(Trouble::Stop(stop)) => return Err(stop),
            Err(Trouble::Busy(why, asked)) => (why, asked),
        };
        let wait = waits
            .next()
            .map(|wait| asked.unwrap_or(wait))
            .filter(|wait| *wait < deadline.left());
        if !super::pause(wait.ok_or(Stop::Missing(format!("{why}; try again later")))?) {
            return Err(Stop::Interrupted);
        }
    }
}

impl From<Stop> for Trouble {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl Trouble {
    fn missing(why: impl Into<String>) -> Self {
        Self::Stop(Stop::Missing(why.into()))
    }

    fn failed(code: &str, message: impl Into<String>) -> Self {
        Self::Stop(Stop::failed(code, message))
    }

    fn answered(status: u16, said: &str) -> String {
        format!(
            "the provider answered {status}: {}",
            text::excerpt(said, 300)
        )
    }

    /// What an HTTP status means for a render. `login` says how to get a key accepted.
    fn of_status(status: u16, said: &str, login: &str) -> Self {
        let said = Self::answered(status, said);
        let lowercase = said.to_lowercase();
        let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        match status {
            400 | 429 if mentions(&NO_CREDIT) => Self::missing(said),
            400 if mentions(&BAD_KEY) => Self::missing(format!("{said}; {login}")),
            400 | 403 if mentions(&NO_MODEL) => Self::Stop(no_model(said)),
            404 if mentions(&["model", "deployment", "no endpoints"]) => Self::Stop(no_model(said)),
            401 | 403 => Self::missing(format!("{said}; {login}")),
            300..=399 | 404 | 405 => Self::missing(format!(
                "{said}; check the server's address and `prose.model`"
            )),
            402 => Self::missing(said),
            408 | 409 | 429 | 500.. => Self::Busy(said, None),
            _ => Self::failed("agent_error", said),
        }
    }
}

impl Attempt {
    /// Adds what the model wrote in its report. What it cost is not the model's to say.
    fn conclude(mut self, render: &Render, stop: Option<Stop>) -> Self {
        self.stop = stop;
        match Report::take(&render.workspace.report()) {
            Ok(said) => {
                self.report.summary = said.summary;
                self.report.attested = said.attested;
                self.report.error = said.error;
                self.report.nothing_to_publish = said.nothing_to_publish;
            }
            Err(fault) => drop(self.stop.get_or_insert(Stop::Failed(fault))),
        }
        self
    }
}

/// The variables that the agent itself needs, by the start of their names.
pub(super) fn variables(agent: &Agent) -> &'static [&'static str] {
    match agent {
        Agent::Command(_) => &[],
        Agent::Claude => &["ANTHROPIC_", "CLAUDE_CODE_", "CLAUDE_CONFIG_DIR"],
        Agent::Codex => &[
            "OPENAI_",
            "CODEX_API_KEY",
            "CODEX_HOME",
            "CODEX_CA_CERTIFICATE",
        ],
        Agent::OpenAi => &["OPENAI_API_KEY", "OPENAI_BASE_URL"],
        Agent::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"],
    }
}

/// What keeps the agent from rendering this node, as far as can be told without starting it.
pub(super) fn lacking(agent: &Agent, intent: &Intent, settings: &Settings) -> Option<String> {
    let (program, package) = match agent {
        Agent::Command(_) => return None,
        Agent::OpenAi | Agent::Anthropic => return builtin::lacking(intent, settings),
        Agent::Claude => ("claude", "@anthropic-ai/claude-code"),
        Agent::Codex => ("codex", "@openai/codex"),
    };
    let advice = || {
        format!("the agent `{program}` is not on PATH; install it with `npm install -g {package}`")
    };
    crate::render::installed::program(program, settings)
        .is_none()
        .then(advice)
}
