//! What a render gives for a block.

use foldhash::HashMap;

use super::page::Key;

/// The results that passed their checks, by the keys of their blocks.
pub type Answers = HashMap<Key, String>;

/// Why an answer cannot stand in the place of its block. The agent is told this.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("it is empty")]
    Empty,
    #[error("it holds a control character")]
    Control,
    /// Lists the code spans, targets, tags and placeholders that it lacks or adds.
    #[error("{0}")]
    Atoms(String),
    /// Says which rule of the format it breaks.
    #[error("{0}")]
    Form(&'static str),
    #[error("it adds {0}")]
    LiveCode(String),
    #[error("it adds the address {0}")]
    Address(String),
}
