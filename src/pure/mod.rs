//! Text to values, and values to verdicts. Nothing here does I/O or reads a clock.

pub mod blocks;
pub mod changelog;
pub mod compile;
pub mod contract;
pub mod edit;
pub mod glob;
pub mod id;
pub mod inert;
pub mod language;
pub mod ledger;
pub mod live;
pub mod merge;
pub mod name;
pub mod news;
pub mod plan;
pub mod price;
pub mod script;
pub mod site;
pub mod text;
pub mod truth;
pub mod view;
pub mod web;
