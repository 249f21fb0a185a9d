//! Reading contracts: their sections, wiring, lowering and dependencies.

pub mod authoring;
pub mod dependencies;
pub mod globs;
pub mod graph;
pub mod headings;
pub mod limits;
pub mod lowering;
pub mod phrasings;
pub mod readings;
pub mod sections;
