//! The work that a script cannot do itself. Each leaf is a render in a workspace of its own.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Failure, Performance, Unfinished, Watched};
use crate::pure::compile::{Requirement, UnitId};
use crate::pure::id::Digest;
use crate::pure::ledger::{Action, Cost};
use crate::pure::script::{Backoff, Retry};
use crate::pure::truth::{Packed, Truth, json};
use crate::render::{self, Allowance, Order, Outcome, Question};

pub(super) enum Leaf {
    /// Its secrets are no part of what it is stored under.
    Function(UnitId, Truth, Unsealed),
    Ask(Box<Ask>),
}

/// The arguments of a call that hold secrets, and the variables that those came from.
#[derive(Default)]
pub(super) struct Unsealed {
    pub arguments: Truth,
    pub variables: Vec<Requirement>,
}

#[derive(Default, Serialize)]
pub(super) struct Ask {
    pub wanted: Wanted,
    pub text: String,
    pub context: Value,
    pub model: Option<String>,
    pub skills: Vec<String>,
    /// What its contract grants a session. Calls that were stored without these are still found.
    #[serde(skip)]
    pub tools: Vec<Requirement>,
    #[serde(skip)]
    pub environment: Vec<Requirement>,
    /// The fields that the script reads from a session's result. Stored calls are found without these too.
    #[serde(skip)]
    pub fields: Vec<String>,
    /// The contract that asks.
    #[serde(skip)]
    pub path: String,
    /// The watched files that a session gets.
    #[serde(skip)]
    pub files: Watched,
    /// Covers those of them that its context does not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub watched: Option<Digest>,
}

#[derive(Default, Serialize)]
pub(super) enum Wanted {
    #[default]
    Verdict,
    OneOf(Vec<String>),
    /// A truth with these keys.
    Facets(Vec<String>),
    /// With its memory, if the agent persists.
    Work {
        memory: Option<String>,
    },
}

pub(super) struct Ended {
    pub result: Result<Value, Lost>,
    /// Of each try.
    pub costs: Vec<Cost>,
    pub warnings: Vec<String>,
}

pub(super) enum Lost {
    Failed(Failure),
    Halted(Unfinished),
}

impl Leaf {
    /// Covers all that its answer depends on.
    pub fn digest(&self, stage: &Performance) -> Digest {
        let what = match self {
            Self::Function(id, arguments, _) => {
                let fingerprint = stage.callables.kit(*id).map(|kit| kit.fingerprint);
                let parts = [json!(fingerprint), json!(arguments)].into_iter();
                parts.chain(stage.slot(*id).map(|it| it.key())).collect()
            }
            Self::Ask(ask) => json::to_value(ask),
        };
        json::digest(&what)
    }

    pub fn name(&self, stage: &Performance) -> String {
        match self {
            Self::Function(id, ..) => stage.callables.library[*id].it.intent.name.to_string(),
            Self::Ask(ask) => format!("@{}", ask.wanted.kind()),
        }
    }

    pub fn needs_agent(&self, stage: &Performance) -> bool {
        match self {
            Self::Function(id, ..) => stage.callables.library[*id].it.intent.needs_agent(),
            Self::Ask(_) => true,
        }
    }

    pub fn run(
        &self,
        stage: &Performance,
        id: Digest,
        retry: Retry,
        cap: &Arc<Allowance>,
    ) -> Ended {
        let mut costs = Vec::new();
        let mut warnings = Vec::new();
        let name = self.name(stage);
        let result = loop {
            let outcome = match self {
                Self::Function(unit, arguments, unsealed) => {
                    stage.call(*unit, arguments, unsealed, id, cap)
                }
                Self::Ask(ask) => ask.put(stage, id, cap),
            };
            let failure = match outcome.unwrap_or_else(|error| {
                Outcome::Deferred(format!("its workspace cannot be prepared: {error}"))
            }) {
                Outcome::Rendered(output, cost) => {
                    costs.push(cost);
                    warnings = output.warnings;
                    break match self {
                        Self::Ask(ask) => ask
                            .wanted
                            .read(&output.truth.tree())
                            .ok_or_else(|| Lost::Failed(ask.unanswered())),
                        Self::Function(..) => Ok(output.truth.tree().into()),
                    };
                }
                Outcome::Failed(reason, cost, stderr) => {
                    costs.push(cost);
                    // No `catch` or `retry` can mend a budget.
                    if reason.room.is_some() {
                        break Err(Lost::Halted(Unfinished::Failed(reason, stderr)));
                    }
                    Failure {
                        stderr,
                        ..Failure::new(&reason.code, reason.message)
                    }
                }
                Outcome::Deferred(why) => {
                    break Err(Lost::Halted(Unfinished::Deferred(format!("{name}: {why}"))));
                }
                Outcome::AgentUnavailable(why) => {
                    break Err(Lost::Halted(Unfinished::AgentUnavailable(why)));
                }
                Outcome::Interrupted => break Err(Lost::Halted(Unfinished::Interrupted)),
            };
            let tries = costs.len() as u32;
            match failure.name.as_str() {
                "interrupted" if render::interrupted() => {
                    break Err(Lost::Halted(Unfinished::Interrupted));
                }
                "truth_invalid"
                    if let Self::Ask(ask) = self
                        && matches!(ask.wanted, Wanted::Verdict) =>
                {
                    break Err(Lost::Failed(ask.unanswered()));
                }
                _ if tries > retry.times || cap.reached().is_some() => {
                    break Err(Lost::Failed(match self {
                        Self::Function(unit, ..) if *unit == stage.callables.root => failure,
                        _ => Failure {
                            message: format!("{name}: {}", failure.message),
                            ..failure
                        },
                    }));
                }
                _ => {}
            }
            let seconds = match retry.backoff {
                Backoff::None => 0,
                Backoff::Linear => tries,
                Backoff::Exponential => 1 << (tries - 1).min(6),
            };
            if !render::pause(Duration::from_secs(seconds.into())) {
                break Err(Lost::Halted(Unfinished::Interrupted));
            }
        };
        Ended {
            result,
            costs,
            warnings,
        }
    }
}

impl Performance<'_> {
    /// Carries out the root function as an action.
    pub fn act(&self, action: &Action) -> std::io::Result<render::Delivery> {
        self.in_workspace(
            self.callables.root,
            &action.arguments,
            Digest::of(&action.key),
            None,
            |workspace, order| render::act(workspace, order, &action.key),
        )
    }

    fn call(
        &self,
        unit: UnitId,
        arguments: &Truth,
        unsealed: &Unsealed,
        key: Digest,
        cap: &Arc<Allowance>,
    ) -> std::io::Result<Outcome> {
        let mut given = Cow::Borrowed(arguments);
        if !unsealed.arguments.is_empty() {
            given.to_mut().extend(unsealed.arguments.clone());
        }
        self.in_workspace(unit, &given, key, Some(cap), |workspace, order| {
            // The gate refuses a result that holds a secret which its contract lists.
            let mut intent = Cow::Borrowed(order.intent);
            for secret in &unsealed.variables {
                intent.to_mut().environment.push(secret.clone());
            }
            let order = &Order {
                intent: &intent,
                ..*order
            };
            let Some(run_context) = self.run_context else {
                return Ok(render::run(workspace, order));
            };
            let persist = self.callables.library[unit].it.routine.persist;
            let lent = run_context.lend(workspace, order.intent, persist, arguments)?;
            let mut outcome = render::run(workspace, order);
            if let Outcome::Rendered(output, _) = &mut outcome {
                run_context.take_back(&lent, workspace, output);
            }
            Ok(outcome)
        })?
    }

    fn in_workspace<T>(
        &self,
        unit: UnitId,
        arguments: &Truth,
        key: Digest,
        within: Option<&Arc<Allowance>>,
        work: impl FnOnce(&mut render::Workspace, &Order) -> T,
    ) -> std::io::Result<T> {
        let kit = self
            .callables
            .kit(unit)
            .ok_or(std::io::ErrorKind::NotFound)?;
        let mut workspace = self.scratch.workspace()?;
        workspace.caller = Some(self.node.clone());
        for (path, script) in &kit.scripts {
            workspace.put(
                &workspace.project().join(path),
                &script.bytes,
                script.executable,
            )?;
        }
        self.callables
            .put_contracts(&kit.intent.calls, &workspace)?;
        let mut inputs = None;
        if let Some(slot) = self.slot(unit) {
            slot.put(&workspace)?;
            inputs = slot.inputs().as_object().map(Packed::of_truth);
        }
        workspace.put(&workspace.args(), &json::pretty(arguments), false)?;
        let Performance {
            now,
            settings,
            budget,
            ..
        } = *self;
        let order = Order {
            intent: &kit.intent,
            node: &kit.intent.name,
            key,
            now,
            settings,
            budget,
            contract: &kit.contract,
            cause: "a call",
            prior: Default::default(),
            inputs: inputs.as_ref().map(Packed::part).unwrap_or_default(),
            given: &[],
            is_ignored: None,
            corrections: &[],
            judge: None,
            is_call: true,
            within,
        };
        workspace.describe(&order, ("caller", json!(self.node)))?;
        Ok(work(&mut workspace, &order))
    }
}

impl Ask {
    /// No branch of a script may run on a guess.
    fn unanswered(&self) -> Failure {
        let asked = crate::pure::text::cut(&self.text, 200);
        let next = "give the script what it takes to tell, or reword the condition";
        Failure::new(
            "truth_invalid",
            format!("the agent answered neither yes nor no to \"{asked}\"; {next}"),
        )
    }

    fn put(
        &self,
        stage: &Performance,
        key: Digest,
        cap: &Arc<Allowance>,
    ) -> std::io::Result<Outcome> {
        let mut files: Vec<_> = self.files.copies().collect();
        files.push(("context.json".to_owned(), json::pretty(&self.context)));
        // A session may change the files that `run` was given. Any other question only reads them.
        let run_context = stage
            .run_context
            .filter(|_| matches!(self.wanted, Wanted::Work { .. }));
        if let (Some(run_context), None) = (stage.run_context, run_context) {
            files.splice(..0, run_context.files.lock().clone());
        }
        let layout;
        let (contract, options) = match &self.wanted {
            Wanted::Facets(keys) => {
                let facet =
                    |key: &String| format!("\n#### {key}\n\nAs that contract describes it.\n");
                layout = include_str!("facets.md").to_owned()
                    + &keys.iter().map(facet).collect::<String>();
                (&*layout, &[][..])
            }
            Wanted::Verdict => (include_str!("verdict.md"), &[][..]),
            Wanted::OneOf(options) => (include_str!("choice.md"), &options[..]),
            Wanted::Work { memory } => {
                files.extend(
                    memory
                        .as_ref()
                        .map(|memory| ("memory.md".to_owned(), memory.clone().into_bytes())),
                );
                (include_str!("session.md"), &[][..])
            }
        };
        let listed: String = options.iter().map(|label| format!("\n- {label}")).collect();
        let mut text = self.text.clone();
        if !self.fields.is_empty() {
            text += &format!(
                "\n\nGive as your result an object that has these fields: {}",
                json!(self.fields)
            );
        }
        let question = Question {
            node: stage.node,
            contract,
            cause: "a script",
            files,
            mark: (
                "ask",
                json!({ "kind": self.wanted.kind(), "text": text, "options": options }),
            ),
            judge: &|truth| {
                self.wanted
                    .read(truth)
                    .is_none()
                    .then(|| match &self.wanted {
                        Wanted::Facets(keys) => {
                            format!("the truth must have the keys {}", keys.join(", "))
                        }
                        Wanted::OneOf(options) => {
                            format!("`answer` must be one of: {}", options.join(", "))
                        }
                        _ => "`answer` must be true or false".to_owned(),
                    })
            },
        };
        let brief = render::Brief {
            text: &format!("{text}\n{listed}"),
            key,
            path: &self.path,
            within: Some(cap),
            model: self.model.as_deref(),
            skills: &self.skills,
            tools: &self.tools,
            environment: &self.environment,
        };
        let mut workspace = question.workspace(stage.scratch)?;
        let lent = run_context
            .map(|run_context| run_context.lend_all(&mut workspace))
            .transpose()?;
        let mut outcome = question.ask_in(&workspace, Some(brief), stage.settings, stage.budget)?;
        if let (Some(run_context), Some(lent), Outcome::Rendered(output, _)) =
            (run_context, &lent, &mut outcome)
        {
            run_context.take_back(lent, &workspace, output);
        }
        Ok(outcome)
    }
}

impl Wanted {
    fn kind(&self) -> &'static str {
        match self {
            Self::Verdict => "condition",
            Self::OneOf(_) => "choice",
            Self::Facets(_) => "facets",
            Self::Work { .. } => "session",
        }
    }

    /// The answer, under the key that was asked for or else the only one.
    fn read(&self, truth: &Truth) -> Option<Value> {
        let answer = truth
            .get("answer")
            .or(truth.values().next().filter(|_| truth.len() == 1));
        let word = answer.map(|answer| {
            super::frame::text(answer)
                .trim()
                .trim_end_matches('.')
                .to_lowercase()
        });
        match self {
            Self::Verdict => [
                ("true", true),
                ("yes", true),
                ("false", false),
                ("no", false),
            ]
            .iter()
            .find(|(said, _)| word.as_deref() == Some(said))
            .map(|(_, holds)| (*holds).into()),
            Self::OneOf(options) => options
                .iter()
                .find(|label| word.as_deref() == Some(label.to_lowercase().trim_end_matches('.')))
                .map(|label| label.as_str().into()),
            Self::Facets(keys) => keys
                .iter()
                .all(|key| truth.contains_key(key))
                .then(|| truth.clone().into()),
            Self::Work { .. } => Some(
                json!({ "result": truth.get("result").cloned().unwrap_or_else(|| truth.clone().into()), "memory": truth.get("memory") }),
            ),
        }
    }
}
