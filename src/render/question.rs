//! A question for the agent, put as a render of a contract of our own, so that it is confined, gated and counted alike.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Allowance, Judge, Order, Outcome, Scratch, Workspace};
use crate::host::settings::Settings;
use crate::pure::compile::{self, Requirement};
use crate::pure::id::{Digest, NodeName};
use crate::pure::plan::Budget;
use crate::pure::truth::json;

pub struct Question<'a> {
    /// On whose behalf it is asked.
    pub node: &'a NodeName,
    pub contract: &'a str,
    pub cause: &'a str,
    /// What the agent finds in its directory.
    pub files: Vec<(String, Vec<u8>)>,
    /// A field for `PROSE_RENDER`, by which a program can tell what kind of question this is.
    pub mark: (&'a str, Value),
    pub judge: &'a Judge<'a>,
}

/// What a script or a person adds to a question. It is shown to the agent, and never compiled.
pub struct Brief<'a> {
    pub text: &'a str,
    pub key: Digest,
    /// The contract that asks.
    pub path: &'a str,
    pub within: Option<&'a Arc<Allowance>>,
    pub model: Option<&'a str>,
    pub skills: &'a [String],
    pub tools: &'a [Requirement],
    pub environment: &'a [Requirement],
}

impl Question<'_> {
    pub fn ask(
        &self,
        scratch: &Scratch,
        settings: &Settings,
        budget: &Budget,
    ) -> std::io::Result<Outcome> {
        self.ask_about(None, scratch, settings, budget)
    }

    pub fn ask_about(
        &self,
        brief: Option<Brief>,
        scratch: &Scratch,
        settings: &Settings,
        budget: &Budget,
    ) -> std::io::Result<Outcome> {
        self.ask_in(&self.workspace(scratch)?, brief, settings, budget)
    }

    /// A workspace that holds the question's files.
    pub(super) fn workspace<'s>(&self, scratch: &'s Scratch) -> std::io::Result<Workspace<'s>> {
        let workspace = scratch.workspace()?;
        for (path, bytes) in &self.files {
            workspace.put(&workspace.project().join(path), bytes, false)?;
        }
        Ok(workspace)
    }

    pub(super) fn ask_in(
        &self,
        workspace: &Workspace,
        brief: Option<Brief>,
        settings: &Settings,
        budget: &Budget,
    ) -> std::io::Result<Outcome> {
        let mut intent = compile::alone("question.prose.md", self.contract)
            .ok_or(std::io::ErrorKind::InvalidInput)?;
        // Our own wording is left out, so that a new release still finds its recordings.
        let hashes: Vec<_> = self
            .files
            .iter()
            .map(|(path, bytes)| (path, Digest::of(bytes)))
            .collect();
        let mut key = Digest::of(json::line(&(&self.mark, hashes)));
        let mut contract = self.contract.to_owned();
        if let Some(brief) = &brief {
            (key, intent.runtime.model) = (brief.key, brief.model.map(str::to_owned));
            brief.path.clone_into(&mut intent.path);
            intent.skills = brief
                .skills
                .iter()
                .map(|name| Requirement {
                    name: name.clone(),
                    optional: false,
                    secret: false,
                })
                .collect();
            (intent.tools, intent.environment) = (brief.tools.to_vec(), brief.environment.to_vec());
            contract += &format!("\n### In its own words\n\n{}\n", brief.text.trim());
        }
        let Self {
            node, cause, judge, ..
        } = *self;
        let now = settings.now();
        let order = Order {
            intent: &intent,
            node,
            key,
            now,
            settings,
            budget,
            contract: &contract,
            cause,
            prior: Default::default(),
            inputs: Default::default(),
            given: &[],
            is_ignored: None,
            corrections: &[],
            judge: Some(judge),
            is_call: false,
            within: brief.as_ref().and_then(|brief| brief.within),
        };
        workspace.describe(&order, self.mark.clone())?;
        // A script's question is answered under any key that the judge can read.
        let mut lenient = intent.clone();
        lenient.canonicalizer.facets.retain(|_| brief.is_none());
        Ok(super::run(
            workspace,
            &Order {
                intent: &lenient,
                ..order
            },
        ))
    }
}

impl Workspace<'_> {
    /// Writes the contract, `PROSE_RENDER` and `PROSE_EVENTS` for a render that is no node's.
    pub fn describe(&self, order: &Order, mark: (&str, Value)) -> std::io::Result<()> {
        let attest = order
            .intent
            .postconditions
            .iter()
            .filter(|condition| condition.cel.is_none());
        let description = json!({
            "node": order.node, mark.0: mark.1, "contract": self.contract().to_string_lossy(),
            "wake": { "source": "external", "refs": [] }, "moved": {}, "edited": [],
            "attest": attest.map(|it| json!({ "id": it.id, "text": it.text })).collect::<Vec<_>>(),
            "facets": order.intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
        });
        self.put(&self.render(), &json::pretty(&description), false)?;
        self.put(&self.events(), b"[]\n", false)?;
        self.put(&self.contract(), order.contract.as_bytes(), false)
    }
}
