//! A contract's own cap on fresh tokens. The leaves of a script share one, and a call with a cap of its own is held to both.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::pure::compile::Intent;
use crate::pure::ledger::Reason;

pub struct Allowance {
    cap: u64,
    /// The contract that can raise it.
    path: String,
    outer: Option<Arc<Allowance>>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    spent: u64,
    /// For requests that have been sent and not answered.
    held: u64,
    has_stopped_work: bool,
}

impl Allowance {
    /// `default` is the cap of a contract that sets none.
    pub(super) fn of(intent: &Intent, default: u64, outer: Option<Arc<Self>>) -> Arc<Self> {
        let cap = intent.runtime.max_tokens.unwrap_or(default);
        Arc::new(Self {
            cap,
            path: intent.path.clone(),
            outer,
            books: Mutex::default(),
        })
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.outer.as_deref())
    }

    /// Holds a request's input and as much of the wanted output as fits, which it returns.
    /// `None` means that there is more room once other requests are answered.
    pub(super) fn hold(&self, input: u64, wanted: u64) -> Option<u64> {
        let mut books = self.books.lock();
        let fits = self
            .cap
            .saturating_sub(books.spent)
            .saturating_sub(books.held)
            .saturating_sub(input)
            .min(wanted);
        if fits < wanted && books.held > 0 {
            return None;
        }
        let output = self
            .outer
            .as_ref()
            .map_or(Some(fits), |outer| outer.hold(input, fits))?;
        books.held += input + output;
        Some(output)
    }

    pub(super) fn release(&self, tokens: u64) {
        self.chain().for_each(|it| it.books.lock().held -= tokens);
    }

    /// Takes in that what one render has spent has gone from `before` to `after`.
    pub(super) fn count(&self, before: u64, after: u64) {
        for mut books in self.chain().map(|it| it.books.lock()) {
            books.spent = books.spent.saturating_add(after).saturating_sub(before);
        }
    }

    fn own_left(&self) -> i128 {
        i128::from(self.cap) - i128::from(self.books.lock().spent)
    }

    /// Under the tightest cap. It is below zero once that is passed.
    pub(super) fn left(&self) -> i128 {
        self.chain().map(Self::own_left).min().unwrap_or_default()
    }

    /// Notes that the tightest cap has stopped some work, and says so.
    pub(super) fn stop(&self) -> Reason {
        let tightest = self.chain().max_by_key(|it| -it.own_left()).unwrap_or(self);
        tightest.books.lock().has_stopped_work = true;
        tightest.reason()
    }

    /// Set once one of the caps has stopped some work. Another try would only meet that cap again.
    pub(super) fn reached(&self) -> Option<Reason> {
        self.chain()
            .find(|it| it.books.lock().has_stopped_work)
            .map(Self::reason)
    }

    fn reason(&self) -> Reason {
        let next = "raise `max_tokens` under `### Runtime` if it needs more";
        Reason::new(
            Reason::TOKEN_LIMIT,
            format!("the render reached its cap of {} tokens; {next}", self.cap),
            &self.path,
        )
    }
}
