//! Runs scripts and functions. Code follows the control flow on one thread, and each leaf (a command,
//! an agent's function, a session, a condition in English) is a render of its own, memoized.

mod callables;
mod dispatcher;
mod frame;
mod gate;
mod interpret;
mod leaf;
mod loops;
mod memo;
mod passage;
mod questions;
mod run_context;
mod slots;
mod variables;
mod watched;

use std::collections::BTreeMap;
use std::time::Duration;

pub use callables::{Callables, Dependencies, Missing, Shelf, Source};
pub use gate::{Gates, TERMINAL};
pub use memo::Memo;
pub use run_context::{Files, RunContext, is_under};
use serde_json::Value;
pub use slots::{Slots, Subscriptions};
pub use watched::Watched;

pub use super::secrets::secret_in;

use self::dispatcher::Dispatcher;
use crate::host::settings::Settings;
use crate::pure::id::{Digest, Instant, NodeName};
use crate::pure::ledger::{Cost, Question, Reason, Traced};
use crate::pure::plan::Budget;
use crate::pure::truth::Truth;
use crate::pure::{script, text};
use crate::render::Scratch;

/// Enough for 64 calls of 64 levels each. Only the pages that are touched take memory.
const STACK_BYTES: usize = 512 << 20;

pub struct Performance<'a> {
    pub callables: &'a Callables,
    pub node: &'a NodeName,
    pub now: Instant,
    pub settings: &'a Settings,
    pub scratch: &'a Scratch,
    pub time: Duration,
    pub budget: &'a Budget,
    /// `run` has one, and so has a pass in which a function keeps a memory.
    pub run_context: Option<&'a RunContext>,
    /// Only a node has any.
    pub gates: Option<Gates<'a>>,
    /// Empty unless the node is a pattern instance.
    pub slots: &'a Slots,
}

/// What each persistent agent remembers, by its name.
pub type Memory = BTreeMap<String, String>;

pub struct Performed {
    pub result: Result<Truth, Unfinished>,
    pub cost: Cost,
    pub memo: Memo,
    pub memory: Memory,
    pub trace: Vec<Traced>,
    /// What a node's script left in `outbox`.
    pub outbox: Value,
    pub warnings: Vec<String>,
    /// The cap of the whole script has stopped a leaf.
    pub is_at_cap: bool,
    /// Set if it met a gate: the meaning of each committed answer that it went on with.
    pub answers: Option<Vec<Digest>>,
}

pub enum Unfinished {
    /// With the standard error of the leaf that failed.
    Failed(Reason, Vec<u8>),
    Deferred(String),
    AgentUnavailable(String),
    /// It has reached a gate that has no answer.
    Asking(Question),
    Interrupted,
}

/// An error that a script can catch.
#[derive(Clone)]
struct Failure {
    name: String,
    message: String,
    /// The other fields of an object that was thrown.
    more: Truth,
    place: Option<(String, usize)>,
    stderr: Vec<u8>,
}

/// Why the next statement does not run.
enum Stop {
    Return(Value),
    Continue,
    Break,
    Thrown(Box<Failure>),
    /// No `catch` or `finally` sees it.
    Halt(Box<Unfinished>),
}

type Flow<T> = Result<T, Stop>;

impl Performance<'_> {
    /// `variables` are a node's inputs, or a function's arguments.
    pub fn run(
        &self,
        variables: Truth,
        watched: Watched,
        memo: Memo,
        memory: Memory,
    ) -> std::io::Result<Performed> {
        let work = || {
            let dispatcher = Dispatcher::new(self, watched, memo, memory);
            let result = dispatcher.drive(interpret::enter(
                &dispatcher,
                self.callables.root,
                None,
                variables.into(),
                Default::default(),
                None,
            ));
            let result = match result {
                Ok(Value::Object(truth)) => Ok(truth),
                Err(Stop::Halt(unfinished)) => Err(*unfinished),
                Err(Stop::Thrown(failure)) => Err(self.failed(*failure)),
                _ => Err(self.failed(Failure::new(
                    "truth_invalid",
                    "the script must return an object",
                ))),
            };
            dispatcher.close(result)
        };
        std::thread::scope(|scope| {
            Ok(std::thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, work)?
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn failed(
        &self,
        Failure {
            name,
            message,
            place,
            stderr,
            ..
        }: Failure,
    ) -> Unfinished {
        let own = self.callables.intent();
        let is_code = !name.is_empty() && name.len() <= 64 && script::is_name(&name);
        let code = own
            .errors
            .iter()
            .find(|known| known.eq_ignore_ascii_case(&name))
            .cloned()
            .unwrap_or(if is_code { name } else { "thrown".to_owned() });
        let (to, at) = place.map_or((own.path.clone(), String::new()), |(path, line)| {
            (path, format!("line {line}: "))
        });
        // A provider's trouble that a script does not catch is still the provider's.
        let reason = if code == Reason::UNAVAILABLE && !own.errors.contains(&code) {
            Reason::new
        } else {
            Reason::reported
        };
        Unfinished::Failed(
            reason(&code, format!("{at}{}", text::excerpt(&message, 1000)), &to),
            stderr,
        )
    }
}

impl Failure {
    fn new(name: &str, message: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            message: message.into(),
            more: Truth::new(),
            place: None,
            stderr: Vec::new(),
        }
    }

    fn thrown(value: Value) -> Self {
        let Value::Object(mut more) = value else {
            return Self::new("thrown", frame::text(&value));
        };
        let name = more
            .remove("name")
            .or_else(|| more.get("error").cloned())
            .map_or("thrown".to_owned(), |name| frame::text(&name));
        let message = frame::text(
            &more
                .remove("message")
                .unwrap_or_else(|| more.clone().into()),
        );
        Self {
            more,
            ..Self::new(&name, message)
        }
    }

    /// As `catch` binds it.
    fn value(&self) -> Value {
        let mut fields = self.more.clone();
        fields.extend([
            ("name".to_owned(), self.name.clone().into()),
            ("message".to_owned(), self.message.clone().into()),
        ]);
        fields.into()
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Thrown(failure.into())
    }
}

fn wrong<T>(message: impl Into<String>) -> Flow<T> {
    Err(Failure::new("script_error", message).into())
}
