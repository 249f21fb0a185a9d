//! Markdown and MDX, in the dialects of the common site generators.

mod check;
mod cut;
mod front;
mod layout;
mod line;
mod links;
mod marks;
mod targets;
mod verbatim;
mod write;

pub use check::check;
pub use cut::cut;
pub use layout::{arrange, column_heading, uneven_rows};
pub use line::{container, opens_indented};
pub use links::{Site, Slugs, replace_addresses};
pub use targets::targets;
pub use verbatim::Code;
pub use write::write;
