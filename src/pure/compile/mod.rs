//! The compile phase by rule: contracts to intent. No I/O and no clock.
//!
//! [`draft`] reads one file alone, so its result can be cached; [`link`] joins the drafts.
//! Neither guesses: when unsure, a field stays material and a need stays unresolved.

mod boundary;
mod calendar;
mod cycles;
mod diagnostic;
mod draft;
mod duration;
mod facet_list;
mod families;
mod fetch;
mod fields;
mod fingerprint;
mod gates;
mod gist;
mod handle;
mod headings;
mod index;
mod instance;
mod intent;
mod language;
mod library;
mod link;
mod lowering;
mod maintains;
mod manifest;
mod materiality;
mod mounting;
mod need;
mod overlap;
mod pace;
pub mod paging;
mod parameters;
mod postcondition;
mod requires;
pub mod revision;
mod routine;
mod runtime;
mod schedule;
mod shell;
#[cfg(test)]
mod tests;
mod timing;
mod views;
mod wire;
mod words;

pub use boundary::{Allowed, Bound, Invariant, Rate};
pub use diagnostic::{Code, Diagnostic, Place, Severity};
pub use draft::{Draft, alone, draft};
pub use duration::parse_duration;
pub use handle::{Handle, Lock, Origin};
pub use instance::Instance;
pub use intent::{Edge, Fetch, FileSlot, Follow, Intent, Requirement, Runtime, Scope, Scripted};
pub use library::{Library, Target, Unit, UnitId, beside, is_foreign};
pub use link::{Program, Project, Source, link};
pub use lowering::{Lowered, Lowering, OpenNeed, Wired};
pub use manifest::{edges, manifest};
pub use overlap::{Doubt, overlap};
pub use pace::Pace;
pub use parameters::Parameter;
pub use postcondition::Check;
pub use requires::normal_glob;
pub use routine::{Persist, Routine};
pub use schedule::Schedule;
pub use timing::Timing;
