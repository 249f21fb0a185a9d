//! gettext's `.pot` and `.po` files.

mod formula;
mod header;
mod messages;
mod template;

pub use messages::{quote, read};
pub use template::{Template, leaves};
