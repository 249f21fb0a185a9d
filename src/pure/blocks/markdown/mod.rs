//! Markdown and MDX, in the dialects of the common site generators.

mod addresses;
mod anchors;
mod attributes;
mod check;
mod cut;
mod filling;
mod front;
mod labels;
mod layout;
mod line;
mod marks;
mod scalars;
mod targets;
mod verbatim;
mod write;

pub use addresses::{Repairs, replace_addresses};
pub use check::check;
pub use cut::cut;
pub use layout::{arrange, column_heading, uneven_rows};
pub use line::{container, opens_indented};
pub use targets::targets;
pub use verbatim::Code;
pub use write::write;
