//! What every way to render answers, and what it is given.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::ignored::Ignored;
use crate::host::git::Objects;
use crate::host::settings::Settings;
use crate::local::Context;

use crate::pass::facts::moved::{Causes, Detail, take_diffs};
use crate::pass::report::{Blocks, Calls};
use crate::pass::{Error, Result, Task};
use crate::pure::compile::Scripted;
use crate::pure::edit::{self, Correction};
use crate::pure::glob;
use crate::pure::id::{Digest, Instant, NodeDir};
use crate::pure::ledger::{Event, Gated, Tokens};
use crate::pure::plan::Budget;
use crate::pure::truth::{Packed, Part, json};
use crate::render::{self, Order, Outcome, Scratch, Workspace};
use crate::store::{Root, Snapshot, Traces};

/// A way to render one task. The defaults are the answers of a render in one piece.
pub trait Way: Send {
    /// Whether it has all that it needs, so that nothing is asked of a command or an agent.
    fn is_free(&self) -> bool {
        false
    }

    /// What it would cost, going by what was last paid.
    fn estimate(&self, task: &Task) -> Option<Tokens> {
        task.standing.rendered.as_ref()?.paid
    }

    /// What it would cost, going by the text that it must ask for.
    fn likely_tokens(&self) -> Option<Tokens> {
        None
    }

    /// The nodes that are about to buy some of what it needs. It is offered again once their turns have ended.
    fn lenders(&self) -> Vec<NodeDir> {
        Vec::new()
    }

    /// What to restore an earlier render with, which left these traces. `None` if the node must render instead.
    fn restorable(&self, traces: Traces, _objects: &Objects) -> Result<Option<Traces>> {
        Ok(Some(traces))
    }

    fn blocks(&self) -> Option<Blocks> {
        None
    }

    fn needs_agent(&self, task: &Task) -> bool {
        match &task.callables {
            Some(callables) => callables.needs_agent(),
            None => task.mount.intent().needs_agent(),
        }
    }

    /// What it needs and this clone lacks.
    fn lacking(&self, task: &Task, settings: &Settings) -> Vec<String> {
        match &task.callables {
            Some(callables) => callables.lacking(settings),
            None => render::lacking(task.mount.intent(), settings),
        }
    }

    /// Whether it calls functions, each of which may have its own program and model.
    fn makes_calls(&self) -> bool {
        false
    }

    /// Whether its failure only means that the node should render in another way.
    fn has_fallback(&self) -> bool {
        false
    }

    /// Reads from the state what it needs only if it runs.
    fn load(&mut self, _context: &Context, _task: &Task, _store: &Snapshot) -> Result<()> {
        Ok(())
    }

    /// Renders, on a thread of its own.
    fn run(&self, given: &Given) -> Result<Ran>;
}

/// By the node's command, or by the agent.
pub struct OnePiece;

impl Way for OnePiece {
    fn run(&self, given: &Given) -> Result<Ran> {
        given.in_workspace(|order| Ok(render::run(given.workspace, order).into()))
    }
}

pub struct Given<'a> {
    pub task: &'a Task,
    pub bundle: &'a Bundle,
    pub causes: &'a Causes,
    pub corrections: &'a [Correction],
    pub events: Vec<Event>,
    pub prior: Part<'a>,
    pub inputs: Packed,
    pub now: Instant,
    /// Where paid calls are noted as they end. A trial has none.
    pub journal: Option<PathBuf>,
    pub budget: &'a Budget,
    pub root: &'a Root,
    pub settings: &'a Settings,
    pub scratch: &'a Scratch,
    pub workspace: &'a Workspace<'a>,
}

pub struct Ran {
    pub outcome: Outcome,
    pub left: Left,
}

/// What a render leaves, however it ends.
#[derive(Default)]
pub struct Left {
    pub traces: Traces,
    /// The traces to leave instead, if its files are refused.
    pub unlanded: Option<Traces>,
    pub calls: Option<Calls>,
    /// Set if its script met a gate. With a question, the failure that it ended in only means that it waits.
    pub gate: Option<Gated>,
}

impl From<Outcome> for Ran {
    fn from(outcome: Outcome) -> Self {
        let left = Left::default();
        Self { outcome, left }
    }
}

impl Given<'_> {
    /// Fills the workspace as the render protocol says, and gives `run` the order that goes with it.
    pub fn in_workspace(&self, run: impl FnOnce(&Order) -> Result<Ran>) -> Result<Ran> {
        let Self {
            task,
            bundle,
            workspace,
            root,
            ..
        } = *self;
        let given = match bundle.put_project(task, workspace, root) {
            Err(Error::NotInstalled(why)) => return Ok(Outcome::Deferred(why).into()),
            other => other?,
        };
        let contract = bundle.contract.map(|id| bundle.objects.read(id));
        let contract = contract.transpose()?.unwrap_or_default();
        workspace.put(&workspace.contract(), &contract, false)?;
        workspace.put(&workspace.events(), &json::line(&self.events), false)?;
        workspace.put(&workspace.render(), &self.description()?, false)?;
        let node = &task.mount.name;
        let mut intent = Cow::Borrowed(task.mount.intent());
        let ignored = Ignored::new(
            &bundle.objects,
            bundle.tree,
            &root.project,
            &intent.runtime.publish,
        );
        // What is installed may have shown that code cannot run its script after all.
        if intent.scripted != Scripted::No {
            intent.to_mut().scripted = Scripted::No;
        }
        // To its render, the member is one more file that it publishes.
        if let Some(member) = &task.editable {
            let publish = &mut intent.to_mut().runtime.publish;
            publish.push(glob::escaped(&member.path));
        }
        let recording = (node, &task.due.key, &task.standing.fingerprints);
        run(&Order {
            intent: &intent,
            node,
            key: Digest::of(json::line(&recording)),
            now: self.now,
            settings: self.settings,
            budget: self.budget,
            contract: &String::from_utf8_lossy(&contract),
            cause: &self.causes.words,
            prior: self.prior,
            inputs: self.inputs.part(),
            given: &given,
            corrections: self.corrections,
            is_ignored: Some(&|path| ignored.holds(path)),
            judge: None,
            is_call: false,
            within: None,
        })
    }

    /// `PROSE_RENDER`.
    fn description(&self) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Description<'a> {
            #[serde(flatten)]
            rest: Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            functions: Option<Vec<Function<'a>>>,
        }
        #[derive(Serialize)]
        struct Function<'a> {
            file: &'a str,
            name: &'a str,
        }
        let Task {
            mount, due, inputs, ..
        } = self.task;
        let intent = mount.intent();
        let detail = Detail {
            objects: &self.bundle.objects,
            root: self.root,
            head: self.bundle.head,
            task: self.task,
            causes: self.causes,
        };
        let attest = intent
            .postconditions
            .iter()
            .filter(|condition| condition.cel.is_none());
        let edited = self.corrections.iter().map(|it| {
            let diff = it
                .plain
                .as_ref()
                .and_then(|plain| edit::unified(plain, &it.edited));
            json!({ "path": it.path, "diff": diff })
        });
        let mut moved = detail.moved(&self.bundle.producers)?;
        let diffs = take_diffs(&mut moved);
        let mut rest = json!({
            "node": mount.name,
            "contract": self.workspace.contract().to_string_lossy(),
            "wake": { "source": due.source, "refs": self.causes.refs },
            "moved": moved,
            "review": self.task.review,
            "edited": edited.collect::<Vec<_>>(),
            "facets": intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
            "attest": attest.map(|condition| json!({ "id": condition.id, "text": condition.text })).collect::<Vec<_>>(),
        });
        if !diffs.is_empty() {
            rest["diffs"] = diffs.into();
        }
        if !self.bundle.steps.is_empty() {
            rest["steps"] = json!(self.bundle.steps);
        }
        if let Some(last) = &self.task.standing.rendered {
            let is_same_contract = !due.contract_moved;
            rest["last"] = json!({ "as_of": last.as_of, "is_same_contract": is_same_contract });
        }
        // An agent reads the files, and would pay for this list too.
        let mut functions = None;
        if intent.runtime.command.is_some()
            && inputs.views.iter().any(|viewed| viewed.view.reads_code())
        {
            let all: BTreeSet<_> = inputs
                .views
                .iter()
                .flat_map(|viewed| viewed.functions())
                .collect();
            functions = Some(
                all.into_iter()
                    .map(|(file, name)| Function { file, name })
                    .collect(),
            );
        }
        Ok(json::pretty(&Description { rest, functions }))
    }
}
