//! Decides when the next pass runs: when events were committed, when the branch moves, or when a clock is due.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::intake::Wake;
use crate::local::Context;
use crate::pass::{self, Outcome, Report, Request};
use crate::pure::id::Instant;
use crate::render;

/// Looking is a few reads of small files.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Keeper {
    wakes: Receiver<Wake>,
    stamp: Option<String>,
    next: Option<Instant>,
    again: Option<std::time::Instant>,
}

impl Keeper {
    pub(super) fn new(wakes: Receiver<Wake>) -> Self {
        Self {
            wakes,
            stamp: None,
            next: None,
            again: None,
        }
    }

    /// Waits for events alone. `None` once there can be no more.
    pub fn next_events(&self) -> Option<Request> {
        self.wakes.recv().ok().map(|first| self.request(first))
    }

    fn request(&self, first: Wake) -> Request {
        Request {
            duplicates: first
                .into_iter()
                .chain(self.wakes.try_iter().flatten())
                .collect(),
            ..Request::default()
        }
    }

    /// Waits for any reason to run a pass. `None` once the process is to end.
    pub fn next(&mut self, context: &Context) -> Option<Request> {
        let stamp = || {
            context
                .repo
                .stamp(context.settings.branch.as_deref())
                .ok()
                .or(Some(String::new()))
        };
        let mut request = Request::default();
        while stamp() == self.stamp
            && self.next.is_none_or(|at| at > context.settings.now())
            && self.again.is_none_or(|at| at > std::time::Instant::now())
        {
            match self.wakes.recv_timeout(LOOK_EVERY) {
                Ok(first) => {
                    request = self.request(first);
                    break;
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return None,
            }
        }
        self.stamp = stamp();
        (!render::interrupted()).then_some(request)
    }

    /// Notes how a pass left things. What it could not do is tried again after `patience`, and so is a remote.
    pub fn passed(
        &mut self,
        context: &Context,
        report: Option<&Report>,
        syncs: bool,
        patience: Duration,
    ) {
        let stamp = context.repo.stamp(context.settings.branch.as_deref()).ok();
        // Our own commit is no reason for another pass.
        if report.is_some_and(|report| {
            report.commit.is_some()
                && report.commit == context.snapshot().ok().and_then(|store| store.base)
        }) {
            self.stamp = stamp;
        }
        let is_stuck = report.is_none_or(|report| {
            report.has_deferred() || report.action_failed || !report.problems.is_empty()
        });
        let rows = pass::survey(context, &Request::default())
            .map(|survey| survey.report.rows)
            .unwrap_or_default();
        let clocks = rows.iter().filter(|row| {
            row.outcome != Outcome::Deferred && (row.outcome != Outcome::Due || !is_stuck)
        });
        self.next = clocks
            .filter_map(|row| row.next_due)
            .min()
            .map(|at| at.max(context.settings.now().plus(1)));
        self.again = (is_stuck || syncs).then(|| std::time::Instant::now() + patience);
    }
}
