//! ProseScript: its syntax, and whether a script's names resolve. `perform` runs it. No I/O and no clock.

mod ast;
mod check;
mod condition;
mod cursor;
mod expression;
mod gate;
mod statement;
#[cfg(test)]
mod tests;

pub use ast::*;
pub use check::{Checked, Signature, Surface, check};
pub use condition::Condition;
pub use gate::{calls_a_gate, may_be_a_gate};
pub use statement::parse;

/// Of blocks and brackets in the text, and of calls while it runs.
pub const MAX_DEPTH: usize = 64;

/// Why a script cannot be interpreted.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub kind: Fault,
    /// In the contract's file.
    pub line: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Syntax,
    TooDeep,
    Name,
    Call,
    Argument,
    Return,
}

type Result<T> = std::result::Result<T, Problem>;

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && cursor::name_length(text) == text.len()
}
