//! The scheduled runs that a root's clocks need on a forge, where each run is billed at least a minute.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph;
use crate::local::Context;
use crate::pure::compile::Intent;
use crate::pure::id::Instant;

/// All in minutes.
const HOUR: i64 = 60;
const DAY: i64 = 24 * HOUR;
/// GitHub's finest schedule.
const FINEST: i64 = 5;
/// GitHub delays, and may drop, the runs at the start of an hour.
const OFFSET: i64 = 3;
const DAILY_RUN: i64 = 4 * HOUR + 35;

/// What GitHub's free plan gives a private repository in a month.
const FREE_MINUTES: usize = 2000;

/// The minutes of each day, in UTC, at which a job may be due.
pub struct Runs(BTreeSet<i64>);

impl Runs {
    /// For the contracts as they are on disk, since a job and its workflow are often committed together.
    pub fn needed(context: &Context) -> graph::Result<Self> {
        let store = context.snapshot()?;
        let (graph, tree) = graph::work_tree(context, &store)?;
        let mut runs = Self::for_clocks(graph.nodes(), context.settings.now());
        if super::expiring(context, &store, graph.nodes(), tree)?.is_some() {
            runs.add_every(HOUR);
        }
        Ok(runs)
    }

    fn for_clocks(nodes: &[Intent], now: Instant) -> Self {
        let mut runs = Self(BTreeSet::new());
        // A year shows the hours of both summer and winter.
        let end = now.plus(366 * Instant::DAY);
        let mut seen = BTreeSet::new();
        for timing in nodes.iter().map(|node| &node.timing) {
            if let Some(seconds) = timing.cadence_seconds {
                runs.add_every(i64::try_from(seconds / 60).unwrap_or(DAY));
            }
            for schedule in &timing.schedules {
                if !seen.insert((&schedule.cron, &schedule.zone)) {
                    continue;
                }
                let next = |at: &Instant| schedule.next(next_step(*at));
                for at in std::iter::successors(schedule.next(now), next).take_while(|at| *at < end)
                {
                    runs.0
                        .insert(next_step(at).unix().rem_euclid(Instant::DAY) / Instant::MINUTE);
                }
            }
        }
        runs
    }

    /// A period that does not divide a day gets the next shorter one that does.
    fn add_every(&mut self, minutes: i64) {
        let fits = |step: &i64| step % FINEST == 0 && DAY % step == 0;
        let step = (FINEST..=minutes.min(DAY)).rfind(fits).unwrap_or(FINEST);
        self.0.extend((0..DAY / step).map(|beat| beat * step));
    }

    pub fn has_clock(&self) -> bool {
        !self.0.is_empty()
    }

    /// In cron's syntax. A root without clocks gets one run a day, which retries failures and does what was deferred.
    pub fn lines(&self) -> Vec<String> {
        let mut hours_by_minute: BTreeMap<i64, Vec<i64>> = BTreeMap::new();
        let daily = (!self.has_clock()).then_some(&DAILY_RUN);
        for run in self.0.iter().chain(daily) {
            let hours = hours_by_minute.entry(run % HOUR + OFFSET).or_default();
            hours.push(run / HOUR);
        }
        let mut minutes_by_hours: BTreeMap<Vec<i64>, Vec<i64>> = BTreeMap::new();
        for (minute, hours) in hours_by_minute {
            minutes_by_hours.entry(hours).or_default().push(minute);
        }
        let list = |numbers: &[i64]| Vec::from_iter(numbers.iter().map(i64::to_string)).join(",");
        let line = |(hours, minutes): (&Vec<i64>, &Vec<i64>)| match hours.len() {
            24 => format!("{} * * * *", list(minutes)),
            _ => format!("{} {} * * *", list(minutes), list(hours)),
        };
        minutes_by_hours.iter().map(line).collect()
    }

    /// The items under a GitHub workflow's `schedule`.
    pub fn for_github(&self) -> Vec<String> {
        let item = |line: String| format!("- cron: \"{line}\"");
        self.lines().into_iter().map(item).collect()
    }

    /// Set if the runs alone use up GitHub's free plan.
    pub fn warning(&self) -> Option<String> {
        let minutes = self.0.len() * 30;
        (minutes > FREE_MINUTES).then(|| {
            format!(
                "the jobs' clocks need {} runs a day, which bill at least {minutes} minutes a month; \
                 GitHub gives a private repository {FREE_MINUTES} free",
                self.0.len()
            )
        })
    }
}

/// The first instant from this one on at which a forge can start a run.
fn next_step(at: Instant) -> Instant {
    at.plus((-at.unix()).rem_euclid(FINEST * Instant::MINUTE))
}
