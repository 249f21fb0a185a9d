//! Where a pass's commits go. The rest of the pass is the same for the current branch, a side branch and a remote.

use std::collections::VecDeque;
use std::time::Duration;

use super::Ready;
use crate::graph::Mount;
use crate::host::git::Oid;
use crate::local::{Branch, Context, Teller};
use crate::pure::ledger::Action;
use crate::store;

pub trait Destination {
    /// Fails if there is no branch to commit to just now.
    fn branch(&self) -> store::Result<Branch<'_>>;

    /// The last word on whether this work starts. An error is why it does not.
    fn admit(&self, _work: Work) -> Result<(), String> {
        Ok(())
    }

    /// Fetches more history into a shallow clone, and says whether it did.
    fn deepen(&self) -> bool {
        false
    }

    /// A commit holds something that was paid for, or the outcome of this action.
    fn landed(&self, _action: Option<(&Mount, &Action)>) {}

    /// Called about twice a second while renders run.
    fn tick(&self) {}

    /// The record of news that runners share, as it was last fetched.
    fn shared_news(&self) -> store::Result<Option<Oid>> {
        Ok(None)
    }

    /// Keeps other runners from telling the news until this pass ends.
    fn claim_news(&self) -> Teller {
        Teller::Alone
    }

    /// Replaces the record that runners share, and says whether it did.
    fn share_news(&self, _record: Oid) -> bool {
        false
    }
}

/// Work whose result would be lost if the destination did not take it.
pub enum Work<'a> {
    /// A render, and those that are due after it.
    Render(&'a Ready, &'a VecDeque<Ready>),
    /// Asking the agent about a contract.
    Question,
    /// An action, and how long it may run.
    Action(&'a Mount, &'a Action, Duration),
}

/// The current branch.
impl Destination for Context {
    fn branch(&self) -> store::Result<Branch<'_>> {
        Branch::current(self)
    }
}
