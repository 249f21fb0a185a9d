//! The `changes` view: which pages a commit concerns, and through which of its hunks.
//!
//! It goes by the words that a page and a diff share, so it works for any language and any format of page.

mod choice;
mod excerpts;
mod hunks;
mod sources;
#[cfg(test)]
mod tests;
mod words;

pub use choice::{Change, Surroundings};
pub use excerpts::Excerpts;
pub use hunks::{ChangedFile, Hunk, Version, nearest_hunk};
pub use sources::{MAX_SOURCE_BYTES, is_source, source_text};
pub use words::{Page, has_token};
