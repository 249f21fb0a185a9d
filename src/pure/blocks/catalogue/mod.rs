//! Catalogues: the JSON, YAML and gettext files in which programs keep their strings.
//!
//! `json`, `yaml` and `gettext` read a file as leaves, each named by its path. For a source, `dialects` and `plurals`
//! then make those the leaves that the translation is to have. A memory and a plan pair them by name, not by place.

mod about;
mod arrange;
mod check;
mod cut;
mod dialects;
mod file;
mod gettext;
mod graft;
pub(super) mod icu;
mod json;
mod language_key;
mod leaf;
mod locale;
mod parts;
mod placeholders;
mod plurals;
mod shapes;
mod tree;
mod write;
mod yaml;

pub use about::About;
pub(super) use arrange::arrange;
pub(super) use check::check;
pub(super) use cut::{cut, name_of};
pub(super) use file::Catalogue;
pub(super) use leaf::Leaf;
pub use leaf::{Fault, Syntax};
pub use locale::Locale;
pub(super) use shapes::{Clash, Shapes};
pub(super) use write::{obstacle, write};
