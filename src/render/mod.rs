//! Runs one render in a workspace that is ready, and gates what it wrote. Knows nothing of git.

mod action;
mod agent;
mod allowance;
mod blocks;
mod check;
mod corrections;
mod environment;
mod fetch;
mod fits;
mod follow;
mod grants;
mod http;
mod installed;
mod meter;
mod notify;
mod outbox;
mod output;
pub mod perform;
mod process;
mod prompt;
mod question;
mod replay;
mod report;
mod sandbox;
mod secrets;
mod strays;
mod transcript;
mod workspace;

use std::sync::Arc;
use std::time::Duration;

pub use action::{Delivery, act};
pub use allowance::Allowance;
pub use blocks::{BlockOrder, MAX_BYTES as MAX_BLOCK_BYTES, by_block};
pub use follow::{Followed, Unfollowed, follow};
pub use grants::{Grants, lacking};
pub use notify::notify;
pub use outbox::{BROKEN, check_actions, newly_broken};
pub use output::Written;
pub use process::{interrupted, pause, until, watch_for_interrupts};
pub use question::{Brief, Question};
pub use replay::NO_RECORDING;
pub use sandbox::is_unavailable as cannot_confine;
use serde::Serialize;
use serde_json::Value;
pub use workspace::{Scratch, Workspace};

use self::environment::Environment;
use self::meter::Meter;
use self::process::{End, Process};
use self::report::Report;
use self::sandbox::Sandbox;
use crate::host::settings::Settings;
use crate::pure::compile::{Intent, Scripted};
use crate::pure::edit::Correction;
use crate::pure::glob;
use crate::pure::id::{Digest, Instant, NodeName};
use crate::pure::ledger::{Action, Cost, Reason};
use crate::pure::plan::Budget;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{self, Evidence, Material, Packed, Part, Texts, Truth, json};

const COMMAND_DEADLINE: Duration = Duration::from_secs(5 * 60);
const FETCH_DEADLINE: Duration = Duration::from_secs(60);
const AGENT_DEADLINE: Duration = Duration::from_secs(20 * 60);
pub const SCRIPT_DEADLINE: Duration = Duration::from_secs(60 * 60);

/// What a render is asked for. Its inputs are in the workspace.
pub struct Order<'a> {
    pub intent: &'a Intent,
    pub node: &'a NodeName,
    /// Names this render among the recordings of a test.
    pub key: Digest,
    pub now: Instant,
    pub settings: &'a Settings,
    pub budget: &'a Budget,
    pub contract: &'a str,
    /// Why it renders, in a few words.
    pub cause: &'a str,
    /// For postconditions. They are not read back from the workspace, where the render could change them.
    pub prior: Part<'a>,
    pub inputs: Part<'a>,
    /// The files that it was given under its `publish` globs, with their hashes if they are not its own.
    pub given: &'a [(String, Option<Digest>)],
    /// What people have done to those files, and it must keep.
    pub corrections: &'a [Correction],
    /// Whether a file that it left under those globs is to be left out.
    pub is_ignored: Option<&'a dyn Fn(&str) -> bool>,
    /// The gate's last word, for a truth that only the caller can judge. It says what is wrong.
    pub judge: Option<&'a Judge<'a>>,
    /// It is a function's, and has arguments.
    pub is_call: bool,
    /// For a leaf, the cap that it shares with the rest of its script.
    pub within: Option<&'a Arc<Allowance>>,
}

pub type Judge<'a> = dyn Fn(&Truth) -> Option<String> + 'a;

pub enum Outcome {
    Rendered(Box<Output>, Cost),
    /// With the render's standard error, which is never committed.
    Failed(Reason, Cost, Vec<u8>),
    /// This clone cannot render it, and nothing was spent.
    Deferred(String),
    /// Nor can it render any other node that needs the agent.
    AgentUnavailable(String),
    Interrupted,
}

/// What passed the gate.
pub struct Output {
    pub truth: Packed,
    pub material: Material,
    pub projections: Vec<(String, Vec<u8>)>,
    /// What it left in the project under its `publish` globs.
    pub files: Vec<Written>,
    /// The files in which it did not keep a person's edit, and no merge could put that back.
    pub dropped_edits: Vec<String>,
    pub actions: Vec<Action>,
    pub summary: Option<String>,
    pub warnings: Vec<String>,
}

/// One run of a command or an agent, before the gate.
#[derive(Default)]
struct Attempt {
    report: Report,
    /// Why there is nothing to gate, if so.
    stop: Option<Stop>,
    /// By its deadline, or by a signal.
    was_cut_off: bool,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    /// An agent's conversation, as text. If it is left empty, the prompt and what was printed stand for it.
    transcript: Vec<u8>,
    /// For the pass to repeat, if the gate lets the truth through.
    warnings: Vec<String>,
}

#[derive(Clone)]
enum Stop {
    Failed(Fault),
    /// The program could not be started.
    Missing(String),
    Interrupted,
}

#[derive(Clone)]
struct Fault {
    code: String,
    message: String,
    cause: Cause,
    /// What a failed check printed. It is never committed.
    printed: String,
}

/// The causes of a fault that decide what is done next.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    BadReport,
    /// The render chose its code.
    Declared,
    /// The check could not judge the render, so a second try would fare no better.
    CannotCheck,
    /// The provider refused a request, and spoke of its tools.
    ToolsRefused,
    /// A budget stopped it, when it had this much room.
    Budget {
        room: u64,
    },
    /// The provider does not offer the model.
    NoModel,
    /// The provider refused a request as too long for the model's context.
    TooLong,
    /// The reply reached a limit on its length.
    CutOff,
    /// A server asked to be left alone until then.
    RetryAfter(Instant),
    Other,
}

impl Stop {
    fn failed(code: &str, message: impl Into<String>) -> Self {
        Fault::new(code, message).into()
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

impl Fault {
    fn new(code: &str, message: impl Into<String>) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            cause: Cause::Other,
            printed: String::new(),
        }
    }

    fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }
}

pub fn deadline(intent: &Intent) -> Duration {
    let default = match intent.scripted {
        _ if intent.runtime.command.is_some() || intent.runtime.follow.is_some() => {
            COMMAND_DEADLINE
        }
        _ if intent.runtime.fetch.is_some() => FETCH_DEADLINE,
        Scripted::No => AGENT_DEADLINE,
        _ => SCRIPT_DEADLINE,
    };
    intent
        .runtime
        .timeout_seconds
        .map_or(default, Duration::from_secs)
}

pub fn run(workspace: &Workspace, order: &Order) -> Outcome {
    let render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Outcome::Deferred(why.0),
    };
    match order
        .settings
        .tape
        .as_ref()
        .filter(|_| order.intent.runtime.command.is_none())
    {
        Some(tape) => replay::run(&render, tape),
        None => render.live(),
    }
}

/// Gates a result that is there already. Its files, each with whether it is a program, replace the node's own.
pub fn judge(
    workspace: &Workspace,
    order: &Order,
    files: &[(std::path::PathBuf, Arc<Vec<u8>>, bool)],
) -> Outcome {
    let render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Outcome::Deferred(why.0),
    };
    let mut own = order.given.iter().filter(|(_, hash)| hash.is_none());
    let laid_out = own
        .try_for_each(|(path, _)| std::fs::remove_file(workspace.project().join(path)))
        .and_then(|()| {
            files
                .iter()
                .try_for_each(|(path, bytes, is_program)| workspace.put(path, bytes, *is_program))
        });
    if let Err(error) = laid_out {
        return Outcome::Deferred(format!("its merged files cannot be written: {error}"));
    }
    match render.judge(Attempt::default()) {
        Outcome::Rendered(output, _) => Outcome::Rendered(output, Cost::free(Cost::MERGE)),
        refused => refused,
    }
}

struct Render<'a> {
    workspace: &'a Workspace<'a>,
    order: &'a Order<'a>,
    environment: Environment,
    grants: Grants,
    meter: Meter<'a>,
    sandbox: Option<Sandbox<'a>>,
    started: std::time::Instant,
    /// The files that its check may run, read before the render could change them.
    scripts: Vec<Written>,
    /// Its published files as it found them, if a postcondition reads them.
    prior_files: Vec<Written>,
    /// For an agent's instance of a family that publishes.
    found: Option<output::Found>,
    /// For an agent, its directory as it found it.
    stamps: strays::Stamps,
}

impl<'a> Render<'a> {
    fn new(workspace: &'a Workspace<'a>, order: &'a Order<'a>) -> Result<Self, Objection> {
        let grants = Grants::of(order.intent, order.settings);
        grants
            .put(workspace)
            .map_err(|error| format!("its skills cannot be copied: {error}"))?;
        let Order {
            intent, settings, ..
        } = *order;
        // What a test records is paid from the real repository's budget.
        let budget = settings
            .tape
            .as_ref()
            .map_or(order.budget, |tape| &tape.budget);
        let cap = order
            .within
            .cloned()
            .unwrap_or_else(|| Allowance::of(intent, settings.max_tokens_per_render, None));
        let Intent {
            runtime,
            named_files,
            postconditions,
            ..
        } = order.intent;
        let is_output = |path: &str| glob::any_matches(&runtime.publish, path);
        let scripts = named_files
            .iter()
            .filter(|path| runtime.check.is_some() && !is_output(path));
        let given = if Texts::are_read_by(postconditions) {
            order.given
        } else {
            &[]
        };
        let own = given
            .iter()
            .filter(|(_, hash)| hash.is_none())
            .map(|(path, _)| path);
        let agent = settings
            .agent
            .as_ref()
            .filter(|_| runtime.command.is_none());
        Ok(Self {
            scripts: check::read_now(workspace, scripts),
            prior_files: check::read_now(workspace, own),
            found: (intent.family && runtime.command.is_none() && !runtime.publish.is_empty())
                .then(|| output::Found::in_project(workspace, is_output)),
            stamps: if intent.needs_agent() {
                strays::Stamps::of(workspace)
            } else {
                Default::default()
            },
            meter: Meter::new(budget, settings.model_for(intent), cap),
            workspace,
            order,
            environment: Environment::new(workspace, order, &grants),
            sandbox: Sandbox::new(workspace, agent, settings),
            grants,
            started: std::time::Instant::now(),
        })
    }
}

impl Render<'_> {
    fn live(&self) -> Outcome {
        if let Some(fetch) = &self.order.intent.runtime.fetch {
            return fetch::run(self, fetch);
        }
        let agent = match (
            &self.order.intent.runtime.command,
            &self.order.settings.agent,
        ) {
            (Some(command), _) => return self.judge(self.shell(command, None)),
            (None, Some(agent)) => agent,
            (None, None) => return Outcome::Deferred(grants::NO_AGENT.to_owned()),
        };
        let ask = |which: &str, prompt: &prompt::Prompt| {
            if let Err(stop) = self.meter.begin() {
                return Attempt::unstarted(stop);
            }
            let attempt = agent::attempt(agent, self, prompt);
            self.transcribe_try(which, &prompt.text(), &attempt);
            attempt
        };
        let mut attempt = ask("first try", &prompt::first(self));
        let mut result = self.gate(&attempt, true);
        let refusal = match &result {
            Err(Stop::Failed(fault)) if fault.cause != Cause::CannotCheck => {
                Some(self.refusal(fault))
            }
            Ok(output) => corrections::complaint(output),
            Err(_) => None,
        };
        if let Some(refusal) = refusal
            && attempt.may_mend(self.workspace, self.order)
        {
            let mut second = ask("second try", &prompt::mend(self, &refusal));
            second.report.add_earlier(&attempt.report);
            second.report.nothing_ran &= attempt.report.nothing_ran;
            second.stderr.splice(..0, attempt.stderr);
            // A second try that cannot start leaves the first refusal standing, with its cost.
            result = match self.gate(&second, true) {
                Err(Stop::Missing(_)) => result,
                // A result that only drops an edit is still worth keeping.
                Err(_) if result.is_ok() => result,
                mended => mended,
            };
            attempt = second;
        }
        if let Err(Stop::Failed(fault)) = &result {
            self.transcribe(
                &format!("failed with {}", fault.code),
                self.refusal(fault).as_bytes(),
            );
        }
        self.conclude(result, attempt, true)
    }

    /// Why the gate refused, in words for the agent.
    fn refusal(&self, fault: &Fault) -> String {
        let why = self.scrub(&fault.message);
        if fault.printed.is_empty() {
            why
        } else {
            format!("{why}. It printed:\n\n{}", fault.printed.trim_end())
        }
    }

    fn conclude(&self, result: Result<Output, Stop>, attempt: Attempt, is_agent: bool) -> Outcome {
        let cost = attempt.report.cost(is_agent, |text| self.scrub(text));
        self.meter.close(&cost);
        // A script must learn that it was a budget that stopped its leaf.
        let defers = |cause| {
            cause == Cause::NoModel
                || (matches!(cause, Cause::Budget { .. }) && self.order.within.is_none())
        };
        let fault = match result {
            Ok(output) => return Outcome::Rendered(Box::new(output), cost),
            Err(Stop::Failed(fault)) if defers(fault.cause) && !attempt.report.has_spent() => {
                return Outcome::Deferred(self.scrub(&fault.message));
            }
            Err(Stop::Failed(fault)) => fault,
            Err(Stop::Missing(why)) if attempt.report.has_spent() => {
                Fault::new(Reason::UNAVAILABLE, why)
            }
            Err(Stop::Interrupted) if attempt.report.has_spent() => {
                Fault::new(Reason::INTERRUPTED, "the pass was interrupted")
            }
            Err(Stop::Missing(why)) if is_agent => {
                return Outcome::AgentUnavailable(self.explain(&why, &attempt.stderr));
            }
            Err(Stop::Missing(why)) => {
                return Outcome::Deferred(self.explain(&why, &attempt.stderr));
            }
            Err(Stop::Interrupted) => return Outcome::Interrupted,
        };
        let stderr = [
            self.environment.secrets.redact(&attempt.stderr),
            fault.printed.into_bytes(),
        ]
        .concat();
        let mut reason = Reason::new(
            &fault.code,
            self.explain(&fault.message, &stderr),
            &self.order.intent.path,
        );
        match fault.cause {
            Cause::Budget { room } => reason.room = Some(room),
            Cause::RetryAfter(at) => reason.retry_after = Some(at),
            Cause::Declared => reason = Reason::reported(&reason.code, reason.message, &reason.to),
            _ => {}
        }
        Outcome::Failed(reason, cost, stderr)
    }

    /// Gates and concludes what a command or a built-in render did.
    fn judge(&self, attempt: Attempt) -> Outcome {
        self.conclude(self.gate(&attempt, false), attempt, false)
    }

    /// The same for a built-in render that has read this truth.
    fn judge_read(&self, provider: &str, truth: Result<Value, Stop>) -> Outcome {
        self.judge(Attempt {
            report: Report {
                provider: Some(provider.to_owned()),
                ..Report::default()
            },
            stdout: truth.as_ref().map(json::line).unwrap_or_default(),
            stop: truth.err(),
            ..Attempt::default()
        })
    }

    /// Leaves a document beside the truth.
    fn put_document(&self, name: &str, value: &impl Serialize) -> Result<(), Stop> {
        let path = self.workspace.out().join(name);
        let written = self.workspace.put(&path, &json::pretty(value), false);
        written.map_err(|error| Stop::Missing(format!("its workspace cannot be written: {error}")))
    }

    /// The payload of its last event, which in a test stands for what it would read.
    fn last_payload(&self) -> Option<Value> {
        let bytes = std::fs::read(self.workspace.events()).ok()?;
        let mut events: Vec<Value> = serde_json::from_slice(&bytes).ok()?;
        Some(events.pop()?["payload"].take())
    }

    /// A process with the render's directory, environment and what is left of its time.
    fn process(&self, program: &str) -> Process<'_> {
        let mut command = std::process::Command::new(program);
        command
            .current_dir(self.workspace.project())
            .env_clear()
            .envs(&self.environment.variables);
        Process {
            command,
            input: None,
            time: self.time_left(),
            scratch: self.workspace.scratch,
            sandbox: self.sandbox.as_ref(),
        }
    }

    fn model(&self) -> Option<&str> {
        self.order.settings.model_for(self.order.intent)
    }

    /// `PROSE_RENDER`.
    fn description(&self) -> Value {
        let bytes = std::fs::read(self.workspace.render()).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Whether an agent has left a truth, or a report that may say why it has not.
    fn has_answered(&self) -> bool {
        self.workspace.out().join("truth.json").exists() || self.workspace.report().exists()
    }

    /// Whether the node may publish this path of the project.
    fn publishes(&self, path: &str) -> bool {
        glob::any_matches(&self.order.intent.runtime.publish, path)
    }

    fn time_left(&self) -> Duration {
        http::Deadline::of(self).left()
    }

    /// Runs a shell line that speaks the render protocol.
    fn shell(&self, line: &str, prompt: Option<&str>) -> Attempt {
        let mut process = self.process("/bin/sh");
        process.command.args(["-c", line]);
        process.input = prompt;
        let ran = process.run();
        let mut attempt = Attempt {
            was_cut_off: matches!(
                ran.end,
                End::TimedOut | End::Signalled(_) | End::Exited(130 | 137 | 143)
            ),
            stop: self.stop_for(&ran.end),
            stdout: ran.stdout,
            stderr: ran.stderr,
            ..Attempt::default()
        };
        if matches!(ran.end, End::Exited(127)) {
            let said = String::from_utf8_lossy(&attempt.stderr);
            attempt.stop = Some(Stop::Missing(format!(
                "a program is missing here (exit 127): {}",
                said.lines().last().unwrap_or_default()
            )));
        }
        match Report::take(&self.workspace.report()) {
            Ok(report) => attempt.report = report,
            Err(fault) => drop(attempt.stop.get_or_insert(Stop::Failed(fault))),
        }
        attempt
    }

    fn stop_for(&self, end: &End) -> Option<Stop> {
        let failed = |code, message: String| Some(Stop::failed(code, message));
        match end {
            End::Exited(0) => None,
            End::Exited(status) => failed(
                "exit_status",
                format!("the render exited with status {status}"),
            ),
            End::Signalled(signal) => failed(
                "exit_status",
                format!("the render was ended by signal {signal}"),
            ),
            End::TimedOut => Some(http::Deadline::of(self).missed()),
            End::Interrupted => Some(Stop::Interrupted),
            End::NotStarted(why) => Some(Stop::Missing(why.clone())),
        }
    }

    fn gate(&self, attempt: &Attempt, is_agent: bool) -> Result<Output, Stop> {
        if let Some(fault) = attempt
            .report
            .fault(&self.order.intent.errors)
            .filter(|_| !matches!(attempt.stop, Some(Stop::Interrupted)))
        {
            return Err(Stop::Failed(fault));
        }
        if let Some(stop) = &attempt.stop {
            return Err(stop.clone());
        }
        let printed = (!is_agent).then_some(&attempt.stdout[..]);
        let strays = if is_agent { self.save_strays() } else { None };
        let collect = || output::collect(self, printed).map_err(Stop::Failed);
        let examine = |collected| self.examine(collected, attempt, is_agent);
        let mut output = corrections::keep(self, collect, examine)?;
        output.warnings.extend(strays);
        Ok(output)
    }

    /// Judges what a render left by all that its contract asks.
    fn examine(
        &self,
        collected: output::Collected,
        attempt: &Attempt,
        is_agent: bool,
    ) -> Result<Output, Stop> {
        let Order {
            intent,
            now,
            prior,
            inputs,
            ..
        } = *self.order;
        let output::Collected {
            truth,
            projections,
            files,
            mut warnings,
        } = collected;
        if let Some(lack) = self
            .found
            .as_ref()
            .filter(|_| is_agent)
            .and_then(|found| found.lack(self, &files))
        {
            let Some(why) = &attempt.report.nothing_to_publish else {
                let globs = intent.runtime.publish.join("`, `");
                let next =
                    "write one there, or say why not under `nothing_to_publish` in the report";
                return Err(Stop::failed(
                    "no_output",
                    format!("it {lack} under `{globs}`; {next}"),
                ));
            };
            warnings.push(format!("it has nothing to publish: {}", self.scrub(why)));
        }
        let mut texts = Texts::default();
        if Texts::are_read_by(&intent.postconditions) {
            let of = |files: &[Written]| {
                Texts::of(files.iter().map(|file| (&file.path[..], &file.bytes[..])))
            };
            texts = Texts {
                files: of(&files),
                prior_files: of(&self.prior_files),
            };
        }
        let evidence = Evidence {
            prior,
            inputs,
            texts: &texts,
            now,
            attested: is_agent.then_some(&attempt.report.attested),
        };
        let material = truth::check(
            &truth,
            &intent.canonicalizer,
            &intent.postconditions,
            &evidence,
        )
        .map_err(|refusal| Stop::failed(refusal.code(), refusal.to_string()))?;
        let misshapen = intent
            .schema()
            .and_then(|schema| truth::schema::violation(schema, &truth));
        if let Some(why) =
            misshapen.or_else(|| self.order.judge.and_then(|judge| judge(&truth.tree())))
        {
            return Err(Stop::failed("truth_invalid", why));
        }
        let summary = attempt
            .report
            .summary
            .as_deref()
            .map(|summary| self.scrub(summary))
            .filter(|summary| !summary.is_empty());
        let listed = outbox::read(self)?;
        let actions = check_actions(listed, intent, &truth, &evidence)
            .map_err(|(code, why)| Stop::failed(code, why))?;
        check::run(self, is_agent)?;
        let warnings = [&attempt.warnings[..], &warnings].concat();
        Ok(Output {
            truth,
            material,
            projections,
            files,
            dropped_edits: Vec::new(),
            actions,
            summary,
            warnings,
        })
    }

    /// Why a process failed, with the settings that would help if its confinement seems to be the cause.
    fn explain(&self, why: &str, stderr: &[u8]) -> String {
        self.scrub(why) + sandbox::advice(self.order.settings, &[why.as_bytes(), stderr])
    }

    /// Makes a render's words fit for a receipt: no secret, no path of this machine, and not too long.
    fn scrub(&self, text: &str) -> String {
        let text =
            String::from_utf8_lossy(&self.environment.secrets.redact(text.as_bytes())).into_owned();
        let text = text.replace(&*self.workspace.dir.to_string_lossy(), "<workspace>");
        text::excerpt(&text, 1000)
    }
}

impl Attempt {
    fn unstarted(stop: Stop) -> Self {
        Self {
            stop: Some(stop),
            report: Report {
                nothing_ran: true,
                ..Report::default()
            },
            ..Self::default()
        }
    }

    /// Whether it ended well and wrote a truth, so that any refusal was the gate's. An answer at compile
    /// time gets its second try even if it was empty, since a refusal there stands until the contract changes.
    fn may_mend(&self, workspace: &Workspace, order: &Order) -> bool {
        let ended_well = self.stop.as_ref().is_none_or(
            |stop| matches!(stop, Stop::Failed(fault) if fault.cause == Cause::BadReport),
        );
        ended_well
            && self.report.error.is_none()
            && (order.judge.is_some() || workspace.out().join("truth.json").exists())
    }
}
