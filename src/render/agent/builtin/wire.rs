//! What the three wire formats have in common: a conversation goes out, and a reply comes back.

use serde_json::{Value, json};

use super::dialect::Dialect;
use crate::pure::id::Digest;
use crate::pure::ledger::Tokens;

pub(super) trait Wire {
    /// What follows the server's address.
    fn path(&self) -> &'static str;

    /// The body of a request, without the model's name. `output` is the most that the model may write.
    fn request(&self, conversation: &Conversation, dialect: &Dialect, output: u64) -> Value;

    /// What a reply was billed, if it says.
    fn usage(&self, body: &Value) -> Option<Usage>;

    /// `None` if the body is not a reply in this format.
    fn reply(&self, body: &Value) -> Option<Reply>;

    fn user(&self, text: &str) -> Value;

    /// The items that answer a reply's calls.
    fn results(&self, results: Vec<CallResult>) -> Vec<Value>;
}

pub(super) struct Conversation {
    /// The instructions and the contract, which all renders of the contract share.
    pub standing: String,
    /// What is asked of this render.
    pub occasion: String,
    /// The messages so far, as the wire format spells them.
    pub items: Vec<Value>,
    pub tools: Vec<Tool>,
    /// A JSON Schema for the reply's text.
    pub schema: Option<Value>,
    /// Set in a request for blocks: the most tokens that its reply is likely to need.
    pub likely_output: Option<u64>,
}

impl Conversation {
    pub fn system(&self) -> String {
        format!("{}{}", self.standing, self.occasion)
    }

    /// The same in OpenAI's parts of type `kind`, with the end of what requests share marked for the cache.
    pub fn marked_system(&self, kind: &str) -> Value {
        let mark = json!({ "mode": "explicit" });
        json!([
            { "type": kind, "text": self.standing, "prompt_cache_breakpoint": mark },
            { "type": kind, "text": self.occasion },
        ])
    }

    /// Its schema then names and requires every key, and its work needs little thought.
    pub fn is_for_blocks(&self) -> bool {
        self.likely_output.is_some()
    }

    pub fn schema_hash(&self) -> Option<Digest> {
        Some(Digest::of(self.schema.as_ref()?.to_string()))
    }
}

pub(super) struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: Value,
}

pub(super) struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub ending: Ending,
    /// All that the model said, to be sent back as it came. Providers need its reasoning and signatures.
    pub echo: Vec<Value>,
}

pub(super) enum Ending {
    Complete,
    /// It reached the limit on output.
    CutOff,
    Refused(String),
}

pub(super) const FILTERED: &str = "the provider's filter stopped the reply";

pub(super) struct Call {
    pub id: Value,
    pub name: String,
    /// An object, or the JSON text of one.
    pub arguments: Value,
}

pub(super) struct CallResult {
    pub id: Value,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    /// Neither read from the cache nor written to it.
    pub input: u64,
    pub output: u64,
    pub cache_write: u64,
    pub reused: u64,
}

impl Usage {
    /// For OpenAI's two formats, in which the count of the prompt includes what `details` lists.
    pub fn of_prompt(prompt: u64, details: &Value, output: u64) -> Self {
        let reused = count(&details["cached_tokens"]).min(prompt);
        let cache_write = count(&details["cache_write_tokens"]).min(prompt - reused);
        Self {
            input: prompt - reused - cache_write,
            output,
            cache_write,
            reused,
        }
    }

    pub fn total(self) -> u64 {
        [self.input, self.output, self.cache_write, self.reused]
            .into_iter()
            .fold(0, u64::saturating_add)
    }

    pub fn tokens(self) -> Tokens {
        Tokens::billed(self.input, self.output, self.cache_write, self.reused)
    }
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
