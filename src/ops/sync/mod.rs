//! `--sync`: a pass between a fetch and a push. It pushes nothing that came from an unpushed commit of the user's, forces no branch but a
//! side branch that starts anew, and loses no receipt or event to a push that is rejected.

mod catch_up;
mod claims;
mod error;
mod link;
mod pace;
mod probe;
mod propose;
mod remote;

pub use self::claims::Claiming;
pub use self::error::Error;
pub use self::remote::Remote;
