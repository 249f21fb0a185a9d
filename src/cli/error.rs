//! Errors as people see them: a cause, a next step, and an exit code.

use crate::host::git::{self, Obstacle};
use crate::host::settings;
use crate::ops::sync;
use crate::{pass, store};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Ok = 0,
    /// A node stands failed or held, a check found something, or the repository cannot be used.
    Fault = 1,
    Usage = 2,
    Deferred = 3,
    Interrupted = 130,
}

#[derive(Debug)]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hint: Option<String>,
}

pub type Result<T = Exit> = std::result::Result<T, Error>;

impl Exit {
    pub fn fault_if(has_fault: bool) -> Self {
        if has_fault { Self::Fault } else { Self::Ok }
    }
}

impl Error {
    pub fn new(exit: Exit, message: impl ToString) -> Self {
        Self {
            exit,
            message: message.to_string(),
            hint: None,
        }
    }

    pub fn usage(message: impl ToString) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn fault(message: impl ToString) -> Self {
        Self::new(Exit::Fault, message)
    }

    pub fn deferred(message: impl ToString) -> Self {
        Self::new(Exit::Deferred, message)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    fn or_hint(self, hint: &str) -> Self {
        if self.hint.is_some() {
            self
        } else {
            self.hint(hint)
        }
    }

    /// A failure of the machine, with what to do about the usual ones.
    fn system(obstacle: Option<Obstacle>, message: impl ToString) -> Self {
        let error = Self::fault(message);
        match obstacle {
            Some(Obstacle::DiskFull) => {
                error.hint("the disk is full; free some space and run this again")
            }
            Some(Obstacle::Denied) => error.hint(
                "this needs to write there; use a clone that is yours, or mend the permissions",
            ),
            None => error,
        }
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        match &error {
            git::Error::NoRepository(_) => {
                Self::usage(error).hint("run this inside one, or start one with `git prose init`")
            }
            git::Error::Signing(_) => Self::usage(error)
                .hint("`prose.sign` needs OpenSSH, and `user.signingkey` naming an SSH key that needs no prompt"),
            git::Error::TooOld(_) => Self::usage(error).hint("put a newer git first on PATH"),
            git::Error::Untrusted(_) => {
                Self::usage(error).hint("if you trust it, name it in git's `safe.directory` setting")
            }
            _ if error.is_git_missing() => Self::usage(error).hint("install git, or add it to PATH"),
            _ if error.is_failed_signature() => Self::system(error.obstacle(), error)
                .or_hint("`commit.gpgsign` is set; make the signing key usable without a prompt, and run this again"),
            _ => Self::system(error.obstacle(), error),
        }
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Git(error) => error.into(),
            store::Error::NoRoot(_) => {
                Self::usage(error).hint("`git prose init` makes one, and `--root DIR` names one")
            }
            store::Error::Unborn => Self::usage(error).hint("commit the contracts first"),
            store::Error::NoSide(_) => Self::usage(error),
            store::Error::Blocked(_) | store::Error::Overtaken => Self::deferred(error),
        }
    }
}

impl From<pass::Error> for Error {
    fn from(error: pass::Error) -> Self {
        match error {
            pass::Error::Store(error) => error.into(),
            pass::Error::UnknownNode { .. } => Self::usage(error),
            pass::Error::NotInstalled(_) => Self::deferred(error),
            pass::Error::Workspace(ref cause) => Self::system(Obstacle::of_io(cause), error)
                .or_hint("set TMPDIR to a directory that you can write to"),
            pass::Error::Refused(_) | pass::Error::Held(_) => Self::fault(error),
        }
    }
}

impl From<settings::Error> for Error {
    fn from(error: settings::Error) -> Self {
        Self::usage(error)
    }
}

impl From<sync::Error> for Error {
    fn from(error: sync::Error) -> Self {
        match error {
            sync::Error::Pass(error) => error.into(),
            sync::Error::Usage(_) => Self::usage(error),
            sync::Error::OwnCommits(..)
            | sync::Error::MadeFromOwn(..)
            | sync::Error::Contended
            | sync::Error::NewSettings(_) => Self::deferred(error),
            sync::Error::Unreachable(_, ref stderr)
            | sync::Error::Refused {
                why: ref stderr, ..
            } => Self::system(Obstacle::of_stderr(stderr), error),
            sync::Error::Conflict(..) => Self::fault(error),
        }
    }
}
