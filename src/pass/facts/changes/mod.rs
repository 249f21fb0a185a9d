//! The `changes` need: the commits to the code that concern each page of a family.
//!
//! `chooser` says which pages one commit concerns, `history` finds the commits since a page was last judged, and
//! `judge` puts the two together as each page's `input`.

mod chooser;
mod code;
mod history;
mod input;
mod judge;

pub use chooser::Chooser;
pub use input::Changes;
pub use judge::Judge;
