//! What a responsibility in a slot gets when the instance that it fills is a node: all that its own needs name.

use std::collections::BTreeMap;
use std::io;

use serde_json::{Value, json};

use super::{Performance, Watched};
use crate::pure::compile::UnitId;
use crate::pure::id::NodeName;
use crate::pure::truth::{Truth, json};
use crate::render::Workspace;

/// What a contract's needs name, as things stand.
pub struct Subscriptions {
    pub variables: Truth,
    pub files: Watched,
}

pub type Slots = BTreeMap<NodeName, Subscriptions>;

impl Subscriptions {
    /// The truth of each producer, by its name.
    pub(super) fn inputs(&self) -> &Value {
        self.variables.get("inputs").unwrap_or(&Value::Null)
    }

    /// Covers all of it.
    pub(super) fn key(&self) -> Value {
        json!([self.variables, self.files.digest_beside(&Value::Null)])
    }

    /// Lays it out as the render protocol does for a node.
    pub(super) fn put(&self, workspace: &Workspace) -> io::Result<()> {
        for (path, bytes) in self.files.copies() {
            let to = workspace.project().join(path);
            // The command's own scripts are there already, with their modes.
            if !to.exists() {
                workspace.put(&to, &bytes, false)?;
            }
        }
        for (producer, truth) in self.inputs().as_object().into_iter().flatten() {
            let dir = NodeName::from(producer.as_str()).dir();
            let to = workspace.inputs().join(dir.as_str()).join("truth.json");
            workspace.put(&to, &json::pretty(truth), false)?;
        }
        Ok(())
    }
}

impl Performance<'_> {
    pub(super) fn slot(&self, id: UnitId) -> Option<&Subscriptions> {
        let callable = &self.callables.library[id].it;
        self.slots
            .get(&callable.intent.name)
            .filter(|_| callable.is_node)
    }
}
