//! A node that is due with the way that it will render, and what that means for a budget.

use std::ops::Deref;

use super::memory::Memories;
use super::way::{OnePiece, Way};
use super::{merged, other_repository, page, script, section};
use crate::host::settings::{Agent, Settings};
use crate::local::Context;
use crate::pass::Result;
use crate::pass::facts::task::Task;
use crate::pure::ledger::Tokens;
use crate::pure::plan::{Amount, Budget, Forecast, Want};
use crate::store::Snapshot;

type Offer<'a> = dyn FnMut(&mut Task) -> Result<Option<Box<dyn Way>>> + 'a;

/// The tokens of a conversation of a few turns.
const LIKELY_INPUT: u64 = 30_000;
const LIKELY_OUTPUT: u64 = 5_000;

/// A node that is due, and waits for its turn to render.
pub struct Ready {
    pub task: Task,
    pub way: Box<dyn Way>,
}

impl Deref for Ready {
    type Target = Task;

    fn deref(&self) -> &Task {
        &self.task
    }
}

impl Ready {
    /// For a node that renders alone.
    pub fn new(context: &Context, task: Task, store: &Snapshot) -> Result<Self> {
        Self::among(context, task, &mut Memories::default(), store)
    }

    /// Chooses from the history that this clone has now. Each way is offered the task, and notes in it what it learns.
    /// The first that is for it is taken. A task that none is for is rendered in one piece.
    pub fn among(
        context: &Context,
        mut task: Task,
        memories: &mut Memories,
        store: &Snapshot,
    ) -> Result<Self> {
        let offers: [&mut Offer; 5] = [
            &mut |task| merged::offer(context, task, store),
            &mut |task| Ok(section::offer(task)),
            &mut |task| page::offer(context, task, memories, store),
            &mut |task| script::offer(context, task, store),
            &mut |task| other_repository::offer(context, task, store),
        ];
        for offer in offers {
            if let Some(way) = offer(&mut task)? {
                return Ok(Self { task, way });
            }
        }
        let way = Box::new(OnePiece);
        Ok(Self { task, way })
    }

    pub fn needs_agent(&self) -> bool {
        !self.way.is_free() && self.way.needs_agent(self)
    }

    /// What keeps this clone from rendering it.
    pub fn lacking(&self, settings: &Settings) -> Vec<String> {
        if self.way.is_free() {
            return Vec::new();
        }
        self.way.lacking(self, settings)
    }

    /// Whether it is likely to cost money.
    pub fn is_paid(&self) -> bool {
        if self.way.is_free() {
            return false;
        }
        self.needs_agent()
            || self.way.estimate(self).is_some()
            || self
                .standing
                .failure
                .as_ref()
                .is_some_and(|last| last.paid_in_a_row > 0)
    }

    /// Whether it is a command whose last attempt was a free render.
    pub fn is_known_free(&self) -> bool {
        if self.way.is_free() {
            return true;
        }
        !self.is_paid() && self.standing.failure.is_none() && self.standing.rendered.is_some()
    }

    /// Its way's estimate as a budget counts it, if that has any tokens.
    pub fn expected(&self, budget: &Budget) -> Option<Amount> {
        Some(budget.amount(
            self.last_model(),
            self.way.estimate(self).filter(|tokens| tokens.fresh > 0)?,
        ))
    }

    /// What to expect of it while it runs. The built-in agent cannot pass a cap, so a likely cost will do for it. Any
    /// other render may have spent all that it is allowed by the time that it says so.
    pub fn forecast(&self, budget: &Budget, settings: &Settings) -> Forecast {
        if let Some(expected) = self.expected(budget) {
            return Forecast::Known(expected);
        }
        let intent = self.mount.intent();
        let model = settings.model_for(intent);
        if !self.asks_provider(settings) {
            let fresh = intent
                .runtime
                .max_tokens
                .unwrap_or(settings.max_tokens_per_render);
            return Forecast::Guess(budget.amount(
                model,
                Tokens {
                    fresh,
                    ..Tokens::default()
                },
            ));
        }
        match self.way.likely_tokens() {
            Some(tokens) => Forecast::Known(budget.amount(model, tokens)),
            None => Forecast::Guess(
                budget.amount(model, Tokens::billed(LIKELY_INPUT, LIKELY_OUTPUT, 0, 0)),
            ),
        }
    }

    fn asks_provider(&self, settings: &Settings) -> bool {
        self.needs_agent() && matches!(settings.agent, Some(Agent::OpenAi | Agent::Anthropic))
    }

    /// Whether its render waits for a provider and starts no program, so that it needs no core.
    pub fn only_waits(&self, settings: &Settings) -> bool {
        let intent = self.mount.intent();
        self.asks_provider(settings)
            && !self.way.makes_calls()
            && intent.tools.is_empty()
            && intent.runtime.check.is_none()
    }

    fn last_model(&self) -> Option<&str> {
        self.standing.rendered.as_ref()?.model.as_deref()
    }

    /// What a budget needs to know of it.
    pub fn want<'a>(&'a self, settings: &'a Settings) -> Want<'a> {
        let named = settings.model_for(self.mount.intent());
        let model = if self.needs_agent() {
            named
        } else {
            self.last_model().or(named)
        };
        let cut_short = self
            .standing
            .failure
            .as_ref()
            .filter(|last| last.key.same_but_for_clock(&self.due.key));
        Want {
            model: (!self.way.makes_calls()).then_some(model),
            had: cut_short.and_then(|last| last.room),
        }
    }
}
