//! A changelog in Markdown, reStructuredText or plain text: its releases, their entries, and which entry belongs where.
//!
//! A model only ever writes under "Unreleased". Code moves each entry to the release that has its commits.

mod document;
mod outline;
mod placing;
mod releases;
mod style;
#[cfg(test)]
mod tests;
mod version;

pub use document::Document;
pub use placing::{Release, Traced, carry, close, trace};
pub use releases::Releases;
pub use version::has_version;

/// Whether the `section` of a contract is a changelog's open one, which goes by several names.
pub fn is_unreleased(section: &str) -> bool {
    section.eq_ignore_ascii_case("unreleased")
}
