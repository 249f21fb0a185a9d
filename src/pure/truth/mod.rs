//! What a truth means: which parts of it count, its fingerprints, and whether it may be published.
//! No I/O and no clock.

mod canonical;
pub mod cel;
mod diff;
mod freshness;
mod fuel;
mod gate;
pub mod json;
mod packed;
mod rules;
pub mod schema;
#[cfg(test)]
mod tests;

pub use canonical::{Fingerprints, Material};
pub use diff::{Change, changes, changes_within};
pub use freshness::expiries;
pub use gate::{Evidence, Postcondition, Texts, check};
pub use packed::{Kind, Packed, Part};
pub use rules::{Canonicalizer, Effect, FacetRules, Field, Rule};

/// A JSON object as a tree, to be built or changed. A node's whole truth may be large, and is `Packed` where it can be.
pub type Truth = serde_json::Map<String, serde_json::Value>;
