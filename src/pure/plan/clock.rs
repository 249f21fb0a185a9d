//! The instants at which time alone makes a node due.

use crate::pure::compile::{Intent, Timing};
use crate::pure::id::{Instant, Slot};
use crate::pure::ledger::{Source, Standing};
use crate::pure::truth::{Canonicalizer, Fingerprints, Packed};

/// Clocks of different machines may differ by this much without being wrong.
const SKEW: i64 = 5 * Instant::MINUTE;

pub struct Clock<'a> {
    timing: &'a Timing,
    expiries: &'a [Instant],
    /// Only instants after this one count.
    since: Option<Instant>,
    /// The last render, if the clock has never woken the node.
    unclocked: Option<Instant>,
}

impl<'a> Clock<'a> {
    pub fn new(intent: &'a Intent, standing: &'a Standing) -> Self {
        let since = standing
            .rendered
            .as_ref()
            .map(|last| last.as_of)
            .max(standing.rejected.as_ref().map(|rejected| rejected.as_of))
            .max(
                standing
                    .used_instant
                    .filter(|_| intent.runtime.wakes_on_schedule),
            )
            .or(standing.failure.as_ref().map(|failure| failure.since));
        let unclocked = standing
            .rendered
            .as_ref()
            .filter(|last| last.key.token(Slot::CLOCK).is_none());
        Self {
            timing: &intent.timing,
            expiries: &standing.expiries,
            since,
            unclocked: unclocked.map(|last| last.as_of),
        }
    }

    /// The latest due instant that is not after now, and what kind of wake it is.
    pub fn due(&self, now: Instant) -> Option<(Instant, Source)> {
        let since = self.since?;
        let beat = self
            .period()
            .map(|period| Instant::from_unix(now.unix() - now.unix().rem_euclid(period)));
        let beat = beat
            .map(|beat| self.put_off(beat))
            .filter(|beat| *beat <= now);
        let expiry = self.expiries[..self.expiries.partition_point(|at| *at <= now)]
            .last()
            .copied();
        let own = beat.into_iter().chain(expiry).map(|at| (at, Source::Clock));
        let fired = self
            .timing
            .schedules
            .iter()
            .filter_map(|schedule| Some((schedule.latest(now)?, Source::External)));
        let latest = own.chain(fired).max();
        match self.is_wrong(now) {
            true => latest.or((!self.expiries.is_empty()).then_some((now, Source::Clock))),
            false => latest.filter(|(at, _)| *at > since),
        }
    }

    /// The same clock without the `valid_until`s before an instant.
    pub(super) fn without_expiries_before(&self, instant: Instant) -> Self {
        Self {
            expiries: &self.expiries[self.expiries.partition_point(|at| *at < instant)..],
            ..*self
        }
    }

    /// The first due instant after the last render.
    pub fn next_due(&self) -> Option<Instant> {
        self.next(self.since?)
    }

    pub fn next(&self, after: Instant) -> Option<Instant> {
        let beat = self.period().and_then(|period| {
            let last = after.plus(-after.unix().rem_euclid(period));
            [last, last.plus(period)]
                .into_iter()
                .map(|beat| self.put_off(beat))
                .find(|beat| *beat > after)
        });
        let expiry = self
            .expiries
            .get(self.expiries.partition_point(|at| *at <= after))
            .copied();
        self.timing
            .schedules
            .iter()
            .filter_map(|schedule| schedule.next(after))
            .chain(beat)
            .chain(expiry)
            .min()
    }

    /// Whether the last render claims to lie in the future.
    pub fn is_wrong(&self, now: Instant) -> bool {
        self.since.is_some_and(|since| is_ahead(since, now))
    }

    /// The earliest that now can be without making the last render look wrong.
    pub fn trusted_from(&self) -> Option<Instant> {
        self.since.map(|since| since.plus(-SKEW))
    }

    /// The first beat of a period longer than a day comes at least half a period after the last render.
    fn put_off(&self, beat: Instant) -> Instant {
        match (self.period(), self.unclocked) {
            (Some(period), Some(rendered)) if period > Instant::DAY && beat > rendered => {
                beat.max(rendered.plus(period / 2))
            }
            _ => beat,
        }
    }

    fn period(&self) -> Option<i64> {
        self.timing
            .cadence_seconds
            .and_then(|seconds| i64::try_from(seconds).ok())
            .filter(|seconds| *seconds > 0)
    }
}

pub(super) fn is_ahead(recorded: Instant, now: Instant) -> bool {
    recorded > now.plus(SKEW)
}

/// If a `valid_until` has passed that the fingerprints do not show: the latest such instant, and
/// fingerprints that do. The truth is loaded only then.
pub fn lapse<E>(
    standing: &Standing,
    canonicalizer: &Canonicalizer,
    now: Instant,
    truth: impl FnOnce() -> Result<std::sync::Arc<Packed>, E>,
) -> Result<Option<(Instant, Fingerprints)>, E> {
    let Some((_, taken_at)) = standing.fingerprinted else {
        return Ok(None);
    };
    let Some(&lapsed) = standing
        .expiries
        .iter()
        .rfind(|at| taken_at < **at && **at <= now)
    else {
        return Ok(None);
    };
    let truth = truth()?;
    let before = canonicalizer.apply(&truth, taken_at).fingerprints;
    let after = canonicalizer.apply(&truth, now).fingerprints;
    // The contract may have changed since the render, so only what time moved is replaced.
    let mut fingerprints = standing.fingerprints.clone();
    for (facet, token) in &mut fingerprints {
        if let Some(new) = after
            .get(facet)
            .filter(|new| before.get(facet) != Some(new))
        {
            *token = *new;
        }
    }
    Ok((fingerprints != standing.fingerprints).then_some((lapsed, fingerprints)))
}
