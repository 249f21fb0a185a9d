//! Why a node does not render. Each reason's text says what is wrong and what to do.

use std::fmt;
use std::path::PathBuf;

use super::Shortage;
use crate::pure::id::{Facet, Instant, NodeName};
use crate::pure::ledger::Flaw;
use crate::pure::text::{list, shell_word};

/// A node that is held needs a person.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Hold {
    /// A diagnostic, with its place.
    #[error("{0}")]
    Contract(String),
    #[error("its producer `{0}` is held")]
    ProducerHeld(NodeName),
    #[error("its producer `{0}` failed, and has never published")]
    ProducerUnborn(NodeName),
    #[error(
        "its producer `{0}` failed, and the answer that its last result rests on was for an earlier render"
    )]
    ProducerUnapproved(NodeName),
    #[error("its producer `{0}` failed, and has never published `{1}`")]
    ProducerLacks(NodeName, Facet),
    #[error("it watches a name that is not UTF-8: {}; rename the file, or leave it out with a `!glob`", list(.0, 3))]
    NotText(Vec<String>),
    #[error(
        "no key in prose.signers vouches for the truth of its producer `{0}`; where a listed key signs, run \
         `git prose trigger {word}`, or check the truth and run `git prose adopt {word}`",
        word = shell_word(.0.as_str())
    )]
    Unvouched(NodeName),
    #[error(
        "{0} has uncommitted edits; commit them, or drop them with `git restore -SW` and `git clean`"
    )]
    Uncommitted(String),
    #[error("{0}")]
    Damaged(Damage),
    #[error("`{0}` would have {1} instances, past the limit of 100,000; narrow its glob")]
    TooMany(NodeName, usize),
    #[error("{0}")]
    Unpublishable(String),
}

/// A node that is deferred may render later, or in another clone.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Deferral {
    #[error(
        "this clone is shallow, and lacks commits that it must read; run `git fetch --unshallow`, or use `--sync`"
    )]
    Shallow,
    #[error("this clone's history ends at a revert of state; run `git fetch --deepen=50`")]
    EndsAtRevert,
    #[error("its producer `{0}` is deferred")]
    Producer(NodeName),
    #[error("{0} has uncommitted changes, and is a file that it publishes; commit or remove them")]
    Uncommitted(String),
    #[error("its paid render is kept, but {0}")]
    Kept(Box<Self>),
    /// An agent, a variable, a program or a dependency.
    #[error("{}", .0.join("; "))]
    Lacks(Vec<String>),
    #[error("{0}")]
    Budget(Shortage),
    #[error(
        "its paid renders keep setting a `valid_until` under an hour away (next render: {0}, or now with `--retry`); \
         if you want that pace, write it under `### Continuity`, as in \"every 15 minutes\""
    )]
    Hasty(Instant),
    #[error("{0}")]
    Blocked(Blocked),
    #[error(
        "{} was not written in this clone, and a hook runs no code that you have not seen; read it, and run `git prose reconcile`",
        script.as_ref().map_or(contract.clone(), |script| format!("{script}, which {contract} uses,"))
    )]
    Unseen {
        contract: String,
        script: Option<String>,
    },
    #[error("a hook does not wait for an agent")]
    Background,
    /// The destination would not have it, or has given it to another runner.
    #[error("{0}")]
    Declined(String),
    /// Its render began, and could not go on here.
    #[error("{0}")]
    Stopped(String),
    #[error("the pass was interrupted")]
    Interrupted,
}

/// Why nothing can be committed just now.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Blocked {
    #[error("HEAD is detached; switch to a branch")]
    Detached,
    #[error(
        "state lives on the branch `{wanted}` (prose.branch), and this is `{current}`; switch, or pass `--branch {current}`"
    )]
    OtherBranch { wanted: String, current: String },
    #[error("there is no branch for `{0}` to follow; name one with `git config prose.branch NAME`")]
    NoSource(String),
    #[error(
        "`{side}` says that it follows `{followed}`, which anyone who can push there could have written; name the branch \
         to follow with `git config prose.branch NAME`"
    )]
    UnknownSource { side: String, followed: String },
    #[error(
        "`{side}` follows commits that `{followed}` lacks here; pull them first, or use `--sync`"
    )]
    Behind { side: String, followed: String },
    #[error(
        "`{side}` and `{followed}` share no history in this clone; if it is shallow, use `--sync`"
    )]
    Unrelated { side: String, followed: String },
    #[error("{}", Deferral::Shallow)]
    Shallow,
    #[error("the branch was switched during the pass; switch back and run it again")]
    Switched,
    #[error("a {0} is under way; finish or abort it")]
    Busy(&'static str),
    #[error(
        "the index has conflicts; settle them first, those under state/ with `git prose resolve`"
    )]
    Conflicts,
    #[error("the branch is checked out in {0}; run the pass there")]
    CheckedOut(String),
    #[error("the side branch is checked out in {0}; switch to another branch there")]
    SideCheckedOut(String),
    #[error("a `git commit` is under way")]
    Committing,
    #[error("{} exists; if no git command is running, one crashed: delete that file", .0.display())]
    IndexLocked(PathBuf),
    #[error("uncommitted changes are in the way; commit or restore them: {}", .0.join(", "))]
    InTheWay(Vec<String>),
    #[error("git cannot update the work tree: {0}")]
    Checkout(String),
    /// The repository cannot be written to.
    #[error("{0}")]
    Unwritable(String),
}

/// A fault in a node's directory that a pass cannot mend.
#[derive(Clone, Debug)]
pub struct Damage {
    pub node: NodeName,
    pub path: String,
    pub what: Damaged,
}

#[derive(Clone, Debug)]
pub enum Damaged {
    Flaw(Flaw),
    TruthLost,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.path;
        let name = shell_word(self.node.as_str());
        match &self.what {
            Damaged::Flaw(Flaw::BadLine {
                file,
                line,
                what,
                future: true,
            }) => {
                write!(f, "{path}/{file}:{line} {what}; upgrade git-prose")
            }
            Damaged::Flaw(Flaw::BadLine {
                file, line, what, ..
            }) => {
                write!(
                    f,
                    "{path}/{file}:{line} {what}; `git prose resolve {name}` mends it"
                )
            }
            Damaged::Flaw(_) => write!(
                f,
                "{path}/published matches no receipt, so it was edited by hand; `git prose resolve {name}` puts back \
                 what the receipt names, and `git prose adopt {name}` accepts the edit"
            ),
            Damaged::TruthLost => write!(
                f,
                "the truth that its newest receipt names is not in this clone's history; `git fetch --unshallow` may \
                 bring it, and `git prose adopt {name}` accepts what is in {path}/published"
            ),
        }
    }
}
