//! Recordings of what agents did, by key, so that a test can run again with no agent.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::pure::id::{Digest, NodeName};
use crate::pure::ledger::{Cost, Reason};
use crate::pure::plan::Budget;

pub type Recordings = BTreeMap<Digest, Recording>;

pub struct Tape {
    old: Recordings,
    used: Mutex<Recordings>,
    /// What is not on it may be rendered by the agent.
    pub records: bool,
    /// What that is paid from.
    pub budget: Arc<Budget>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Recording {
    pub node: NodeName,
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<Reason>,
    #[serde(default)]
    pub truth: serde_json::Value,
    /// The other files that it wrote, by their paths in the workspace.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Content>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(String),
    Base64(String),
    Deleted,
}

impl Tape {
    pub fn new(old: Recordings, records: bool, budget: Arc<Budget>) -> Self {
        Self {
            old,
            used: Mutex::default(),
            records,
            budget,
        }
    }

    /// While recording, a failure is tried again: it may have been the provider's.
    pub fn play(&self, key: Digest) -> Option<&Recording> {
        let found = self
            .old
            .get(&key)
            .filter(|found| !self.records || found.failed.is_none())?;
        self.record(key, found.clone());
        Some(found)
    }

    pub fn record(&self, key: Digest, recording: Recording) {
        self.used.lock().insert(key, recording);
    }

    /// What was played or recorded. After a run that stopped early, the rest may still be wanted.
    pub fn recordings(&self, is_complete: bool) -> Recordings {
        let mut all = if is_complete {
            Recordings::new()
        } else {
            self.old.clone()
        };
        all.extend(self.used.lock().clone());
        all
    }

    pub fn is_blank(&self) -> bool {
        self.old.is_empty()
    }
}

impl Content {
    pub fn of(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(
            |_| Self::Base64(STANDARD.encode(bytes)),
            |text| Self::Text(text.to_owned()),
        )
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self {
            Self::Text(text) => Some(text.clone().into()),
            Self::Base64(text) => STANDARD.decode(text).ok(),
            Self::Deleted => None,
        }
    }
}
