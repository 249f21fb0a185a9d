//! `by: block`: code writes a page from its source, and a render supplies only the text that is new.
//!
//! [`Page::cut`] cuts a page into pieces. A [`Memory`] lines the published page up with the source that it was made
//! from. A [`Plan`] says which blocks of today's source must be asked for, checks the answers, and splices them in.
//! Only `formats` calls the code of a format, such as `markdown`.

mod align;
mod answer;
mod doubt;
mod formats;
mod hosts;
mod inline;
mod likeness;
mod markdown;
mod memory;
mod order;
mod page;
mod plan;
mod spare;
#[cfg(test)]
mod tests;

pub use answer::Answers;
pub use markdown::{Code, Site, Slugs, container, opens_indented};
pub use memory::Memory;
pub use page::{Key, MAX_PAGE_BYTES, Page};
pub use plan::{Ask, Plan};
pub use spare::{Authors, Spares};
