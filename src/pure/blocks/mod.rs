//! `by: block`: code writes a page from its source, and a render supplies only the text that is new.
//!
//! [`Page::cut`] cuts a page into pieces. A [`Memory`] lines the published page up with the source that it was made
//! from. A [`Plan`] says which blocks of today's source must be asked for, checks the answers, and splices them in.
//! What it lacks may be [`Known`] from another page of the job, or from a block that the page once had.
//! Only `formats` and `targets` call the code of a format, `markdown` or `catalogue`.

mod align;
mod answer;
mod catalogue;
mod content;
mod context;
mod dating;
mod doubt;
mod formats;
mod hosts;
mod inline;
mod known;
mod likeness;
mod lookup;
mod markdown;
mod memory;
mod order;
mod page;
mod plan;
mod recalling;
mod review;
mod spare;
mod targets;
#[cfg(test)]
mod tests;
mod untranslated;

pub use answer::Answers;
pub use catalogue::{Locale, Syntax};
pub use content::{Brief, Glossary, Landing, Norms, Suspicion, Term};
pub use context::{Corrections, Hint, Role};
pub use dating::Dating;
pub use formats::check_format;
pub use known::{Contents, Rank};
pub use lookup::Lookup;
pub use markdown::{Code, Repairs, container, opens_indented};
pub use memory::{Given, Known, Memory};
pub use page::{Key, Page};
pub use plan::{Ask, Plan};
pub use review::{Change, Doubted};
pub use spare::{Authors, Spares};
