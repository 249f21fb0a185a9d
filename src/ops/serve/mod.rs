//! For a process that stays up: `serve`, and `trigger --lines`. It adds no store. One thread makes events
//! durable and commits them, another runs ordinary passes, and the source of events has the third.

mod auth;
mod body;
pub mod http;
mod intake;
mod keeper;

use std::sync::mpsc;

pub use auth::Secret;
pub use intake::{Handle, Parcel};
pub use keeper::Keeper;

use self::intake::Intake;

use crate::local::Context;
use crate::pure::text::Objection;

/// Opens the repository afresh, so that changed settings take effect and nothing piles up in memory.
pub type Open<'a> = &'a (dyn Fn() -> Result<Context, Objection> + Sync);

/// Says what went wrong, while the process carries on.
pub type Alert<'a> = &'a (dyn Fn(&str) + Sync);

/// Runs `source` until it ends, and `passes` beside it. Every event is committed before `passes` is told to stop.
pub fn run<S, P: Send>(
    context: Context,
    open: Open,
    alert: Alert,
    source: impl FnOnce(Handle) -> S,
    passes: impl FnOnce(Keeper) -> P + Send,
) -> (S, P) {
    let ((handle, inbox), (wake, wakes)) = (Handle::new(), mpsc::channel());
    let routes = handle.routes();
    std::thread::scope(|scope| {
        scope.spawn(move || fatal(|| Intake::new(context, open, alert, routes, wake).run(&inbox)));
        let keeper = scope.spawn(move || fatal(|| passes(Keeper::new(wakes))));
        (
            source(handle),
            keeper
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })
}

/// A server that answers and does nothing more would go stale in silence.
fn fatal<T>(work: impl FnOnce() -> T) -> T {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work))
        .unwrap_or_else(|_| std::process::exit(101))
}
