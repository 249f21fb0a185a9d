//! What lasts from one round of a pass to the next.

use std::collections::BTreeSet;

use super::{Destination, Observer, Report, Row};
use crate::graph::Mount;
use crate::host::git::Oid;
use crate::host::settings::Agent;
use crate::local::{Context, DailySpend};
use crate::pure::id::{NodeDir, NodeName};
use crate::pure::plan::Deferral;

pub struct Pass<'a> {
    pub(super) context: &'a Context,
    pub(super) destination: &'a dyn Destination,
    pub observer: &'a mut dyn Observer,
    pub report: Report,
    /// In a test: producers that give these truths instead of rendering.
    pub stand_ins: Vec<(NodeName, String)>,
    pub agent: AgentState,
    pub(super) daily_spend: DailySpend<'a>,
    /// Nodes whose uncommitted state got in the way of a commit.
    pub(super) in_the_way: BTreeSet<NodeDir>,
    pub(super) has_begun: bool,
    /// The nodes that the last round left with actions to carry out.
    pub(super) unsent: Vec<Mount>,
    /// If anyone is told its news: the commit that the pass began at.
    pub(super) began_at: Option<Oid>,
    /// The nodes that an earlier pass has told to be failed or held.
    pub(super) known_troubles: BTreeSet<NodeName>,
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
            began_at: None,
            known_troubles: BTreeSet::new(),
        }
    }

    pub(super) fn tell(&mut self, mut row: Row) {
        row.was_told = row.is_bad() && !row.is_action && self.known_troubles.contains(&row.node);
        self.observer.row(&row);
        self.report.rows.push(row);
    }
}
