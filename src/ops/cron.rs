//! The timer that suits a root's clocks, written for cron or for systemd.

mod runs;

pub use self::runs::Runs;
use crate::host::git::Oid;
use crate::local::Context;
use crate::ops::launch::sh_quote;
use crate::pure::compile::Intent;
use crate::pure::id::Instant;
use crate::pure::text::one_line;
use crate::store::{self, Snapshot};

/// In minutes. Each divides a quarter of an hour, as does every zone's offset, so the timer fires at the
/// same instants in any zone and season. Nothing coarser would keep up with the retries of a failure.
const STEPS: [i64; 4] = [15, 5, 3, 1];
/// `status --check` calls a node overdue after five minutes.
const MAX_LATE: i64 = 4 * Instant::MINUTE;
/// Enough firings to show every minute of the hour that a schedule uses, and every gap between them.
const SAMPLES: usize = 121;

pub struct Timer {
    pub minutes: i64,
    pub why: String,
}

/// What the timer starts. No part of it holds a control character.
pub struct Job {
    pub words: Vec<String>,
    pub path: String,
}

impl Timer {
    /// `expiring` is a node whose facts carry a `valid_until`, if there is one.
    pub fn suiting(nodes: &[Intent], expiring: Option<&Intent>, now: Instant) -> Self {
        let mut needs = Vec::new();
        for node in nodes {
            if let Some(period) = node
                .timing
                .cadence_seconds
                .and_then(|seconds| i64::try_from(seconds).ok())
            {
                // Beats fall on the same places in the quarter of an hour again after 900 of them at most.
                let beats: Vec<_> = (0..900).map(|beat| beat * (period % 900)).collect();
                let every = jiff::SignedDuration::from_secs(period);
                let limit = if period < Instant::MINUTE {
                    ", and a minute is the finest that cron has"
                } else {
                    ""
                };
                needs.push((
                    coarsest(&beats, period),
                    format!("`{}` is due every {every:#}{limit}", node.name),
                ));
            }
            for schedule in &node.timing.schedules {
                let firings = std::iter::successors(schedule.next(now), |at| schedule.next(*at));
                let firings: Vec<_> = firings.take(SAMPLES).map(Instant::unix).collect();
                let gap = firings
                    .windows(2)
                    .map(|pair| pair[1] - pair[0])
                    .min()
                    .unwrap_or(Instant::DAY);
                let why = format!(
                    "`{}` is due at `{}` in {}",
                    node.name, schedule.cron, schedule.zone
                );
                needs.push((coarsest(&firings, gap), why));
            }
        }
        needs.extend(expiring.map(|node| {
            (
                5,
                format!("a `valid_until` of `{}` can pass at any time", node.name),
            )
        }));
        let (minutes, why) = match needs.into_iter().min_by_key(|(minutes, _)| *minutes) {
            None => (
                STEPS[0],
                "no node has a clock, so this is for new commits, and to retry failures".to_owned(),
            ),
            Some((minutes, why)) if minutes == STEPS[0] => {
                (minutes, format!("{why}, and a failure is retried soon"))
            }
            Some(need) => need,
        };
        let every = if minutes == 1 {
            "minute".to_owned()
        } else {
            format!("{minutes} minutes")
        };
        Self {
            minutes,
            why: one_line(&format!("Every {every}: {why}.")),
        }
    }

    pub fn schedule(&self) -> String {
        if self.minutes == 1 {
            "* * * * *".to_owned()
        } else {
            format!("*/{} * * * *", self.minutes)
        }
    }

    pub fn unit(&self, name: &str) -> String {
        format!(
            "[Unit]\nDescription=Start {name}.service\n\n[Timer]\n# {}\nOnCalendar=*:0/{}\nAccuracySec=1s\n\
             Persistent=true\n\n[Install]\nWantedBy=timers.target\n",
            self.why, self.minutes
        )
    }
}

/// A node whose facts carry a `valid_until`. `tree` holds the contracts.
pub fn expiring<'a>(
    context: &Context,
    store: &Snapshot,
    nodes: &'a [Intent],
    tree: Oid,
) -> store::Result<Option<&'a Intent>> {
    for node in nodes {
        // Before the first render, only the contract can tell.
        let contract = context.root_file(tree, &node.path)?.unwrap_or_default();
        if memchr::memmem::find(&contract, b"valid_until").is_some()
            || !store.standing(&node.name.dir())?.expiries.is_empty()
        {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

/// The longest step that is never late for an instant by more than a fifth of the gap to the next.
fn coarsest(instants: &[i64], gap: i64) -> i64 {
    let is_prompt = |step: &i64| {
        instants
            .iter()
            .all(|at| (-at).rem_euclid(step * Instant::MINUTE) <= MAX_LATE.min(gap / 5))
    };
    STEPS.into_iter().find(is_prompt).unwrap_or(1)
}

impl Job {
    /// For `sh`, and for a crontab.
    pub fn command(&self) -> String {
        let words: Vec<_> = self.words.iter().map(|word| sh_quote(word)).collect();
        format!("PATH={} {}", sh_quote(&self.path), words.join(" "))
    }

    pub fn unit(&self) -> String {
        let quote = |text: &str| {
            format!(
                "\"{}\"",
                text.replace('\\', "\\\\")
                    .replace('"', "\\\"")
                    .replace('%', "%%")
            )
        };
        let words: Vec<_> = self
            .words
            .iter()
            .map(|word| quote(word).replace('$', "$$"))
            .collect();
        // systemd takes these in an argument, and not in the name of the program.
        let is_odd = self
            .words
            .first()
            .is_some_and(|program| program.contains(['"', '\'', '\\', '$', '*', '?', '[']));
        format!(
            "[Unit]\nDescription=A git-prose pass\n\n[Service]\nType=oneshot\nEnvironment={}\nExecStart={}{}\n\
             # Deferred work is no failure.\nSuccessExitStatus=3\n",
            quote(&format!("PATH={}", self.path)),
            if is_odd { "/usr/bin/env " } else { "" },
            words.join(" ")
        )
    }
}
