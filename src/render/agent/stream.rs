//! Follows what Claude Code or Codex prints, and stops it when what it has spent passes a cap.

use std::ops::ControlFlow;

use crate::pure::ledger::Tokens;
use crate::render::process::{End, Process};
use crate::render::report::Report;
use crate::render::{Attempt, Render, Stop};

/// Of a longer log, the end is kept.
const MAX_LOG: usize = 16 << 20;

/// What a tool has said so far about its run.
pub(super) trait Account {
    const PROVIDER: &str;

    /// Takes in a line of standard output or error, and says whether it belongs in the log.
    fn read(&mut self, line: &[u8]) -> bool;
    fn tokens(&self) -> Option<Tokens>;
    fn model(&self) -> Option<String>;
}

pub(super) struct Followed {
    /// With what was spent, however the tool ended.
    pub attempt: Attempt,
    pub end: End,
    /// Why a cap ended it, if one did.
    pub capped: Option<Stop>,
}

pub(super) fn follow<A: Account>(render: &Render, process: Process, account: &mut A) -> Followed {
    let mut log = Vec::new();
    let mut observed = None;
    let mut capped = None;
    let end = process.follow(&mut |line| {
        if account.read(line) {
            log.extend(line);
            if log.len() > MAX_LOG {
                log.drain(..MAX_LOG / 2);
            }
        }
        if let Some(tokens) = account.tokens().filter(|tokens| observed != Some(*tokens)) {
            observed = Some(tokens);
            if let Err(stop) = render.meter.observe(tokens) {
                capped.get_or_insert(stop);
            }
        }
        if capped.is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    let report = Report {
        provider: Some(A::PROVIDER.to_owned()),
        model: account.model(),
        tokens: account.tokens(),
        ..Report::default()
    };
    Followed {
        attempt: Attempt {
            report,
            stderr: log,
            ..Attempt::default()
        },
        end,
        capped,
    }
}

/// The larger of two counts of the same run.
pub(super) fn larger(one: Option<Tokens>, other: Option<Tokens>) -> Option<Tokens> {
    one.into_iter()
        .chain(other)
        .max_by_key(|tokens| (tokens.fresh, tokens.reused))
}
