//! Stands between a syncing pass and its observer: it checks that a render can be pushed before it
//! starts, and pushes what was paid for as soon as it is committed.

use std::time::Duration;

use super::{Remote, Result};
use crate::compile::Diagnostic;
use crate::git::{Push, Pushed};
use crate::id::NodeName;
use crate::ledger::Key;
use crate::reconcile::{Mount, Observer, Outcome, Row};

pub(super) struct Watch<'r, 'a> {
    remote: &'r Remote<'a>,
    inner: &'r mut dyn Observer,
    /// The answer, once a render has had reason to ask.
    pub may_push: Option<Result<()>>,
    pushes_early: bool,
    ran: foldhash::HashSet<NodeName>,
}

impl<'r, 'a> Watch<'r, 'a> {
    pub fn new(remote: &'r Remote<'a>, inner: &'r mut dyn Observer) -> Self {
        Self { remote, inner, may_push: None, pushes_early: remote.claims.is_none(), ran: Default::default() }
    }
}

impl Observer for Watch<'_, '_> {
    fn admit(&mut self, mount: &Mount, key: &Key, deadline: Duration) -> Result<(), String> {
        self.inner.admit(mount, key, deadline)?;
        let remote = self.remote;
        if matches!(self.may_push, Some(Err(_))) {
            return Err(format!("this clone cannot push to `{}`", remote.name));
        }
        let answer = match &remote.claims {
            Some(claims) => claims.borrow_mut().claim(remote, mount, key, deadline),
            None if self.may_push.is_some() => return Ok(()),
            // This shows that the remote is there and lets us write. Its hooks run only on a real push.
            None => {
                let push = Push {
                    name: format!("refs/heads/{}", remote.state_branch()),
                    new: remote.pushed.get(),
                    lease: None,
                };
                remote.send(&[push], true).map(|_| Ok(()))
            }
        };
        let admitted =
            answer.as_ref().map_or_else(|_| Err(format!("this clone cannot push to `{}`", remote.name)), Clone::clone);
        self.may_push = Some(answer.map(drop));
        admitted
    }

    fn row(&mut self, row: &Row) {
        let ran = self.ran.remove(&row.node);
        if let Some(why) =
            row.reason.as_ref().filter(|_| ran && row.outcome == Outcome::Deferred && self.remote.claims.is_some())
        {
            // The next wave will know only that it was tried.
            self.inner.warn(&format!("{}: {why}", row.node));
        }
        // How a node stands is said once, at the end.
        if matches!(row.outcome, Outcome::Held | Outcome::Deferred) {
            return;
        }
        self.inner.row(row);
        // A runner can vanish at any moment. If this does not work at once, the push at the end sorts it out.
        if row.tokens.is_some()
            && self.pushes_early
            && let Ok(Some(push)) = self.remote.unpushed()
        {
            let tip = push.new;
            match self.remote.send(&[push], false) {
                Ok(Pushed::Done) => self.remote.pushed.set(tip),
                _ => self.pushes_early = false,
            }
        }
    }

    fn started(&mut self, node: &NodeName, queued: usize) {
        self.inner.started(node, queued);
    }

    fn finished(&mut self, node: &NodeName) {
        self.ran.insert(node.clone());
        self.inner.finished(node);
    }

    fn warn(&mut self, text: &str) {
        self.inner.warn(text);
    }

    fn diagnostic(&mut self, diagnostic: &Diagnostic) {
        self.inner.diagnostic(diagnostic);
    }
}
