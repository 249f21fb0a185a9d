//! Follows what Claude Code or Codex prints, and stops it when what it has spent passes a cap.

use std::ops::ControlFlow;

use super::Trouble;
use crate::pure::ledger::Tokens;
use crate::render::process::{End, Process};
use crate::render::report::Report;
use crate::render::{Attempt, Render};

/// Of a longer log, the end is kept.
const MAX_LOG: usize = 16 << 20;

/// What a tool has said so far about its run.
pub(super) trait Account {
    const PROVIDER: &str;

    /// Takes in a line of standard output or error, and says whether it belongs in the log.
    fn read(&mut self, line: &[u8]) -> bool;
    fn tokens(&self) -> Option<Tokens>;
    fn model(&self) -> Option<String>;
    /// What went wrong, by what it has said and how it ended.
    fn trouble(&self, render: &Render, end: &End) -> Option<Trouble>;
}

/// The tool, with its own variables. It starts above the watched files, which may be a project's hooks and settings.
pub(super) fn tool<'a>(render: &'a Render, program: &str) -> Process<'a> {
    let mut process = render.process(program);
    process
        .command
        .current_dir(&render.workspace.dir)
        .envs(&render.environment.agents_own);
    process
}

/// The attempt has what was spent, however the tool ended.
pub(super) fn follow<A: Account>(
    render: &Render,
    process: Process,
    mut account: A,
) -> (Attempt, Option<Trouble>) {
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
    let attempt = Attempt {
        report,
        stderr: log,
        ..Attempt::default()
    };
    let trouble = capped
        .map(Trouble::Stop)
        .or_else(|| account.trouble(render, &end));
    (attempt, trouble)
}

/// The larger of two counts of the same run.
pub(super) fn larger(one: Option<Tokens>, other: Option<Tokens>) -> Option<Tokens> {
    one.into_iter()
        .chain(other)
        .max_by_key(|tokens| (tokens.fresh, tokens.reused))
}
