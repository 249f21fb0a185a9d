//! `by: block`: code writes a page from its source, and a render supplies only the text that is new.
//!
//! [`Page::cut`] cuts a page into pieces. A [`Memory`] lines the published page up with the source that it was made
//! from. A [`Plan`] says which blocks of today's source must be asked for, checks the answers, and splices them in.

mod align;
mod check;
mod cut;
mod front;
mod hosts;
mod inline;
mod keeping;
mod likeness;
mod line;
mod links;
mod memory;
mod page;
mod plan;
mod spare;
mod splice;
#[cfg(test)]
mod tests;
mod verbatim;

pub use line::{container, opens_indented};
pub use links::{Site, Slugs};
pub use memory::Memory;
pub use page::Key;
pub use page::{MAX_PAGE_BYTES, Page};
pub use plan::{Ask, Plan};
pub use spare::{Authors, Spares};
pub use splice::Answers;
pub use verbatim::Code;
