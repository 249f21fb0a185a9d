//! A whole pass: take the lock, and go round until nothing is left to do.

use super::round::Round;
use super::{Error, Pass, Report, Request, Result, quiet};
use crate::local::PassLock;
use crate::pure::plan::Blocked;
use crate::{render, store};

/// A branch that never stops moving must not keep a pass from ending. The next pass goes on.
const MAX_ROUNDS: usize = 100;

impl Pass<'_> {
    /// Runs a pass, or hands it over to one that is running.
    pub fn reconcile(mut self, request: &Request, wait: bool) -> Result<Report> {
        if !quiet::holds(self.context, request)? {
            self.context.repo.git.look_up_version();
            self.locked(request, wait, |pass, requests| {
                pass.rounds(requests)?;
                let mut retrying = requests;
                // A person may commit while an action runs.
                while pass.act(std::mem::take(&mut retrying))?.was_overtaken {
                    pass.rounds(&requests.iter().map(Request::again).collect::<Vec<_>>())?;
                }
                pass.tell_news(requests).map(drop)
            })?;
        }
        Ok(self.report)
    }

    /// Does `work` under the pass lock, and again for each mark left meanwhile.
    pub fn locked<E: From<Error> + From<store::Error>>(
        &mut self,
        request: &Request,
        wait: bool,
        mut work: impl FnMut(&mut Self, &[Request]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut requests = vec![request.clone()];
        let lock = match PassLock::open(self.context) {
            Ok(lock) => lock,
            // A repository that cannot be written to is no fault while there is nothing to write.
            Err(error) => {
                let ended = Round::run(
                    self,
                    &requests,
                    Some(Blocked::Unwritable(error.to_string())),
                )?;
                return if ended.had_work {
                    Err(error.into())
                } else {
                    Ok(())
                };
            }
        };
        if !lock.acquire(wait)? {
            lock.leave_mark(request)?;
            self.report.handed_over = true;
            requests.clear();
            if !lock.acquire(false)? {
                return Ok(());
            }
        }
        render::watch_for_interrupts();
        loop {
            requests.extend(lock.take_marks()?);
            if !requests.is_empty() {
                self.report.handed_over = false;
                work(self, &std::mem::take(&mut requests))?;
            }
            lock.release()?;
            if self.report.interrupted
                || !PassLock::has_marks(self.context)
                || !lock.acquire(false)?
            {
                return Ok(());
            }
        }
    }

    /// Goes round until a round ends with the branch where it left it.
    pub fn rounds(&mut self, requests: &[Request]) -> Result<()> {
        self.note_old_news(requests)?;
        let mut requests = requests.to_vec();
        requests
            .iter()
            .for_each(|request| self.daily_spend.budget.limit(request.cap()));
        self.withdraw()?;
        for _ in 0..MAX_ROUNDS {
            let mut ended = Round::run(self, &requests, None)?;
            // A render may have taken a member out of its family.
            if !ended.again && ended.had_work {
                ended.again = self.withdraw()?;
            }
            if !ended.again || self.report.interrupted {
                break;
            } else if ended.completed {
                requests = requests.iter().map(Request::again).collect();
            }
        }
        if self.report.commit.is_some()
            && let Err(error) = self.context.repo.repack_if_due()
        {
            self.observer.warn(&format!("could not repack: {error}"));
        }
        Ok(())
    }
}
