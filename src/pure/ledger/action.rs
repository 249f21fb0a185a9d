//! Actions and their outcomes, exactly as they are committed, and what a ledger's add up to.

use serde::{Deserialize, Serialize};

use crate::pure::truth::Truth;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub action: String,
    pub key: String,
    pub arguments: Truth,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acted {
    pub action: String,
    pub key: String,
    pub status: Ending,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// It failed because the contract no longer names it, so `--retry` leaves it alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ending {
    Done,
    Failed,
}

impl Action {
    pub fn id(&self) -> (String, String) {
        (self.action.clone(), self.key.clone())
    }
}

impl std::fmt::Display for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}",
            self.action,
            crate::pure::text::cut(&self.key, 60)
        )
    }
}
