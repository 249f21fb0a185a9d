//! What a pass would do. A survey holds no transaction, so it can neither write nor sign.

use std::sync::Arc;

use super::facts::actions;
use super::walk::{Purpose, Walk};
use super::{Outcome, Report, Request, Result};
use crate::graph::{Graph, Loading};
use crate::host::git::Oid;
use crate::local::{Branch, Context, DailySpend, Inbox};
use crate::pure::ledger::Cost;
use crate::pure::plan::{self, Moment, Turn};
use crate::store::{self, Overlay};

pub struct Survey {
    /// Every node has a row.
    pub report: Report,
    pub graph: Arc<Graph>,
}

pub fn survey(context: &Context, request: &Request) -> Result<Survey> {
    let mut store = Overlay::from(context.snapshot()?);
    Inbox::of(context).lay_over(Branch::current(context).ok().as_ref(), &mut store)?;
    walk(context, store, request, Purpose::Survey)
}

/// Surveys any commit, as a clone would that lacks nothing.
pub fn suppose(context: &Context, commit: Oid) -> Result<Survey> {
    let mut store = Overlay::from(context.snapshot_at(Some(commit))?);
    Inbox::of(context).lay_over(None, &mut store)?;
    walk(context, store, &Request::default(), Purpose::Supposition)
}

fn walk<'a>(
    context: &'a Context,
    mut store: Overlay<'a>,
    request: &Request,
    purpose: Purpose,
) -> Result<Survey> {
    store.base.ok_or(store::Error::Unborn)?;
    let mut watched = context.watched(store.tree);
    let loaded = Loading {
        with_standings: true,
        ..Loading::default()
    }
    .load(context, &mut store, &mut watched)?;
    let mut walk = Walk::new(
        context,
        loaded.graph,
        watched,
        purpose,
        purpose == Purpose::Survey,
    );
    if purpose == Purpose::Survey && context.settings.to.is_some() {
        walk.sources.followed =
            Branch::current(context).map_or(Ok(None), |branch| branch.source())?;
    }
    walk.cover(&mut store, std::slice::from_ref(request), true)?;
    let daily_spend = DailySpend::new(context);
    daily_spend.budget.limit(request.cap());
    loop {
        while walk.step(&mut store)? {}
        let Some(ready) = walk.due.pop_front() else {
            break;
        };
        let is_limited = ready.is_paid() && purpose == Purpose::Survey;
        let budget = is_limited
            .then(|| daily_spend.counted(&store))
            .transpose()?;
        match plan::admit(&Moment {
            budget,
            want: ready.want(&context.settings),
            ..Moment::default()
        }) {
            Err(why) => walk.defer(&store, &ready, why)?,
            Ok(()) => {
                let mut row = walk.due_row(&store, &ready, Outcome::Due)?;
                if ready.is_paid() {
                    row.expect_tokens(
                        ready.way.estimate(&ready).unwrap_or_default(),
                        ready.mount.intent(),
                        &ready.standing,
                        &context.settings,
                    );
                    daily_spend.budget.draw(
                        ready.expected(&daily_spend.budget).unwrap_or_default(),
                        None,
                    );
                    daily_spend.budget.count(&Cost::free("none"));
                }
                walk.end(&store, &ready.mount, Turn::Due, Some(row));
            }
        }
    }
    for (mount, count) in walk.unsent(&store)? {
        let row = walk
            .tally
            .standing
            .iter_mut()
            .find(|row| row.node == mount.name && row.outcome == Outcome::Current);
        row.into_iter()
            .for_each(|row| row.reason = Some(actions::wait_for_act(count)));
    }
    let problems = loaded.problem.iter().map(ToString::to_string).collect();
    Ok(Survey {
        report: Report {
            rows: walk.tally.standing,
            moves: walk.tally.moves,
            problems,
            ..Report::default()
        },
        graph: walk.graph,
    })
}
