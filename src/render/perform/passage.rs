//! What a script has seen on its way to a gate, which an answer is bound to.

use serde_json::Value;

use crate::pure::id::Digest;
use crate::pure::truth::json;

#[derive(Default)]
pub(super) struct Passage {
    /// Adds up the hashes of the results and answers so far. A race may bring them in any order.
    pub seen: u128,
    /// The meaning of each committed answer that it went on with.
    pub answers: Vec<Digest>,
    pub has_met_a_gate: bool,
}

impl Passage {
    pub fn see(&mut self, value: &Value) {
        self.seen = self.seen.wrapping_add(json::digest(value).prefix());
    }
}
