//! A question for the agent, put as a render of a contract of our own, so that it is confined, gated and counted alike.

use serde_json::{Value, json};

use super::{Judge, Order, Outcome, Scratch};
use crate::id::{Digest, NodeName};
use crate::settings::Settings;
use crate::truth::json;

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

impl Question<'_> {
    pub fn ask(&self, scratch: &Scratch, settings: &Settings) -> std::io::Result<Outcome> {
        let workspace = scratch.workspace()?;
        let intent =
            crate::compile::alone("question.prose.md", self.contract).ok_or(std::io::ErrorKind::InvalidInput)?;
        for (path, bytes) in &self.files {
            workspace.put(&workspace.project().join(path), bytes, false)?;
        }
        let description = json!({
            "node": self.node, self.mark.0: self.mark.1, "contract": workspace.contract().to_string_lossy(),
            "wake": { "source": "external", "refs": [] }, "moved": {}, "attest": [],
            "facets": intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
        });
        workspace.put(&workspace.render(), &json::pretty(&description), false)?;
        workspace.put(&workspace.events(), b"[]\n", false)?;
        workspace.put(&workspace.contract(), self.contract.as_bytes(), false)?;
        // Our own wording is left out, so that a new release still finds its recordings.
        let hashes: Vec<_> = self.files.iter().map(|(path, bytes)| (path, Digest::of(bytes))).collect();
        let key = Digest::of(json::line(&(&self.mark, hashes)));
        let Self { node, contract, cause, judge, .. } = *self;
        let (now, prior, inputs) = (settings.now(), &Value::Null, &Value::Null);
        Ok(super::run(
            &workspace,
            &Order {
                intent: &intent,
                node,
                key,
                now,
                settings,
                contract,
                cause,
                prior,
                inputs,
                given: &[],
                judge: Some(judge),
            },
        ))
    }
}
