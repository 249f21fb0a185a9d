//! A remote as a pass's destination: it checks that work can be pushed before that starts, and pushes what was paid for
//! as soon as it is committed.

use super::claims::Claimed;
use super::{Remote, Result};
use crate::graph::Mount;
use crate::host::git::Pushed;
use crate::local::Branch;
use crate::pass::{Destination, Work};
use crate::pure::ledger::Action;
use crate::store;

impl Destination for Remote<'_> {
    fn branch(&self) -> store::Result<Branch<'_>> {
        Ok(self.branch.clone())
    }

    fn admit(&self, work: Work) -> Result<(), String> {
        match work {
            Work::Render(ready, _) if ready.is_known_free() && !self.works_in_waves() => {
                self.ask_nothing()
            }
            Work::Render(ready, queue) => {
                self.ask(
                    || match self.claims.borrow_mut().claim(self, ready, queue)? {
                        Claimed::Yes => Ok(Ok(())),
                        Claimed::No(why) => Ok(Err(why.to_owned())),
                        Claimed::Unsupported => self.probe_once(),
                    },
                )
            }
            Work::Action(mount, action, time) => self.ask(|| {
                match self
                    .claims
                    .borrow_mut()
                    .claim_action(self, mount, action, time)?
                {
                    Claimed::No(why) => Ok(Err(why.to_owned())),
                    Claimed::Yes | Claimed::Unsupported => Ok(Ok(())),
                }
            }),
            Work::Question => self.ask(|| self.probe_once()),
        }
    }

    /// No ref moves, since a round is under way. A render can do without the old sides, so a failure is no error.
    fn deepen(&self) -> bool {
        let Some(deeper) = ["--deepen=50", "--deepen=1000"].get(self.deepened.get()) else {
            return false;
        };
        self.deepened.set(self.deepened.get() + 1);
        let branch = format!("refs/heads/{}", self.upstream);
        self.context
            .repo
            .fetch(&self.name, &[deeper, "--refmap="], &[branch])
            .is_ok()
    }

    /// A runner can vanish at any moment, and a claim can expire. If a push fails here, the one at the end sorts it out.
    fn landed(&self, action: Option<(&Mount, &Action)>) {
        if let Some((mount, action)) = action {
            if self.claims.borrow_mut().note_sent(self, mount, action) {
                let _ = self.push();
            }
        } else if self.pushes_early.get() && !self.works_in_waves() {
            let Ok(Some(push)) = self.unpushed() else {
                return;
            };
            match (push.new, self.send(&[push])) {
                (Some(tip), Ok(Pushed::Done)) => drop(self.note_pushed(tip)),
                _ => self.pushes_early.set(false),
            }
        }
    }
}

impl Remote<'_> {
    fn probe_once(&self) -> Result<Result<(), String>> {
        if !self.has_probed.replace(true) {
            self.probe()?;
        }
        Ok(Ok(()))
    }

    /// Free work starts without a question, unless the remote has refused already.
    fn ask_nothing(&self) -> Result<(), String> {
        self.ask(|| Ok(Ok(())))
    }

    /// Asks the remote, unless it has refused already. An error in asking is kept for the end of the pass.
    fn ask(&self, question: impl FnOnce() -> Result<Result<(), String>>) -> Result<(), String> {
        let cannot_push = Err(format!("this clone cannot push to `{}`", self.name));
        if matches!(*self.may_push.borrow(), Some(Err(_))) {
            return cannot_push;
        }
        let answer = question();
        let admitted = answer.as_ref().map_or(cannot_push, Clone::clone);
        self.may_push.replace(Some(answer.map(drop)));
        admitted
    }
}
