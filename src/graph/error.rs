//! What can go wrong in the graph and in all that is built on it.

use crate::host::git;
use crate::pure::id::NodeName;
use crate::pure::plan::Hold;
use crate::store;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error("there is no node `{name}`; the nodes are: {known}")]
    UnknownNode { name: String, known: String },
    #[error("cannot prepare a workspace in the temporary directory: {0}")]
    Workspace(#[from] std::io::Error),
    #[error("{0}")]
    Held(Hold),
    #[error("{0}")]
    NotInstalled(String),
    /// Says what is wrong and what to do.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub fn unknown<'n>(name: &str, known: impl Iterator<Item = &'n NodeName>) -> Self {
        let known: Vec<_> = known.collect();
        let known = if known.is_empty() {
            "none that is committed".to_owned()
        } else {
            crate::pure::text::list(&known, 12)
        };
        Self::UnknownNode {
            name: name.to_owned(),
            known,
        }
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        Self::Store(error.into())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
