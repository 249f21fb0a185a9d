//! The pass: decide each node in dependency order, render what is due, and commit. It prints nothing and pushes nothing.
//!
//! `round` has the loop. `survey` is the same walk with no transaction, so it cannot write.

mod actions;
mod bundle;
mod consent;
mod destination;
mod edited;
mod facts;
mod ignored;
mod inputs;
mod job;
mod member;
mod moved;
mod names;
mod other_repository;
mod paged;
mod publish;
mod quiet;
mod ready;
mod recall;
mod record;
mod report;
mod round;
mod runner;
mod scope;
mod scripted;
mod sender;
mod succession;
mod survey;
mod tally;
mod turns;
mod unreviewed;
mod viewed;
mod vouching;
mod walk;
mod withdraw;

pub use actions::{FailedAction, failed_actions, waiting};
pub use destination::{Destination, Work};
pub use inputs::{Inputs, Reader};
pub use job::{Job, Made, changed_files, semantic_diff};
pub use names::likenesses;
pub use ready::Ready;
pub use recall::{Adopted, adopt_page};
pub use report::{Estimate, Observer, Outcome, Report, Row};
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
pub use survey::{Survey, suppose, survey};
pub use tally::moved_facets;
pub use withdraw::{Proposal, WITHDRAWN};

use self::round::Round;
use crate::graph::Mount;
pub use crate::graph::{Error, Result};
use crate::host::settings::Agent;
use crate::local::{Context, DailySpend, PassLock};
use crate::pure::id::{EventId, NodeDir, NodeName};
use crate::pure::plan::{Blocked, Cap, Deferral};
use crate::{render, store};

/// What a pass is asked to do. One that is handed over to a running pass is left as a mark.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Request {
    /// These nodes and their producers; `None` is all.
    pub nodes: Option<Vec<NodeName>>,
    pub retry: bool,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    /// Events that were duplicates, and are owed a `skipped` receipt.
    pub duplicates: Vec<(NodeName, EventId)>,
    /// A commit asked for it, which is no consent to run other people's code.
    #[serde(default)]
    pub by_hook: bool,
}

/// A branch that never stops moving must not keep a pass from ending. The next pass goes on.
const MAX_ROUNDS: usize = 100;

/// What lasts from one round of a pass to the next.
pub struct Pass<'a> {
    context: &'a Context,
    destination: &'a dyn Destination,
    pub observer: &'a mut dyn Observer,
    pub report: Report,
    /// In a test: producers that give these truths instead of rendering.
    pub stand_ins: Vec<(NodeName, String)>,
    pub agent: AgentState,
    daily_spend: DailySpend<'a>,
    /// Nodes whose uncommitted state got in the way of a commit.
    in_the_way: BTreeSet<NodeDir>,
    has_begun: bool,
    /// The nodes that the last round left with actions to carry out.
    unsent: Vec<Mount>,
}

/// What a pass knows of its agent.
pub enum AgentState {
    /// Its key could be refused. That shows soon after its first render starts, and others wait for it.
    Untried(Option<std::time::Instant>),
    Working,
    Unavailable(Deferral),
}

impl<'a> Pass<'a> {
    pub fn new(
        context: &'a Context,
        destination: &'a dyn Destination,
        observer: &'a mut dyn Observer,
    ) -> Self {
        let has_no_key = matches!(context.settings.agent, Some(Agent::Command(_)));
        Self {
            context,
            destination,
            observer,
            report: Report::default(),
            stand_ins: Vec::new(),
            agent: if has_no_key {
                AgentState::Working
            } else {
                AgentState::Untried(None)
            },
            daily_spend: DailySpend::new(context),
            in_the_way: BTreeSet::new(),
            has_begun: false,
            unsent: Vec::new(),
        }
    }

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
                Ok::<_, Error>(())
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

    fn tell(&mut self, row: Row) {
        self.observer.row(&row);
        self.report.rows.push(row);
    }
}

impl Request {
    fn cap(&self) -> Cap {
        Cap {
            tokens: self.max_tokens,
            usd: self.max_cost,
        }
    }

    /// The same nodes, without what is owed only once.
    pub fn again(&self) -> Self {
        Self {
            nodes: self.nodes.clone(),
            by_hook: self.by_hook,
            ..Self::default()
        }
    }
}
