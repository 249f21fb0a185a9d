//! Why `--sync` could not do its work.

use crate::host::git::{self, Oid};
use crate::{pass, store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Pass(#[from] pass::Error),
    #[error("{0}")]
    Usage(String),
    #[error("cannot reach `{0}`, and all that is here is kept for the next `--sync`: {1}")]
    Unreachable(String, String),
    #[error(
        "this branch has {0} of your own that `{1}` lacks, and `--sync` never pushes those; push first"
    )]
    OwnCommits(String, String),
    #[error(
        "{0} was made from a commit of yours that `{1}` lacks, so `--sync` does not push it; push it yourself, or drop it \
         with `git reset --keep {1}`, after which a pass restores what is still current"
    )]
    MadeFromOwn(String, String),
    #[error(
        "`{remote}` refuses pushes to `{branch}` ({why}); {kept}. For a protected branch, use `--sync --to BRANCH`"
    )]
    Refused {
        remote: String,
        branch: String,
        why: String,
        kept: &'static str,
    },
    #[error(
        "`{0}` cannot be merged with its upstream, since both changed {1}; merge them by hand, and push"
    )]
    Conflict(String, String),
    #[error(
        "others kept pushing first; the state is committed here, and the next `--sync` pushes it"
    )]
    Contended,
    /// The upstream has another `prose.config`, so the pass must begin again with the settings of this commit.
    #[error("`prose.config` has changed on the remote; run the command again")]
    NewSettings(Oid),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Pass(error.into())
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        Self::Pass(error.into())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
