//! Help with the text of contracts: `lint`, `upgrade` and `write`. These alone change a person's files.

mod lines;
pub mod lint;
mod standalone;
pub mod upgrade;
pub mod write;
