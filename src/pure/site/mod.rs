//! Site generators: how to recognise one, what it needs for a new language, and where an address must lead from a
//! translated page.

mod paths;
mod profile;
mod reading;
mod routes;
mod settings;
mod setup;

pub use paths::{below, parent, resolve};
pub use profile::{Anchoring, Generator, Mark, Place, Slugs};
pub use reading::{Files, Site};
pub use routes::{Address, Job, Role, Routes};
pub use setup::{Setup, Wanted};
