//! How often a pass pushes. GitHub advises at most six pushes a minute, which claims and results share.

use std::time::{Duration, Instant};

/// Between two pushes of one kind, once a pass is under way.
const INTERVAL: Duration = Duration::from_secs(25);
const MAX_BATCH: usize = 256;
/// The first renders may be quicker than the rest.
const MAX_GROWTH: usize = 8;

/// Sizes each batch of claims to last an interval, at the speed of the batch before.
#[derive(Default)]
pub(super) struct Batches {
    since: Option<Instant>,
    started: usize,
}

/// Spaces the pushes of results that come before the end of a pass or of a wave.
pub(super) struct EarlyPushes {
    /// When the last push would have been, had each kept its distance.
    paced: Option<Instant>,
    /// A commit that was paid for has not been pushed.
    pub is_owed: bool,
}

impl Batches {
    pub fn note_started(&mut self) {
        self.started += 1;
    }

    /// Begins a batch. It may be smaller than the renders that can run at once, which the caller allows in any case.
    pub fn next_size(&mut self, now: Instant) -> usize {
        let started = std::mem::take(&mut self.started);
        let Some(since) = self.since.replace(now) else {
            return 0;
        };
        let at_that_speed = started as f64 * INTERVAL.div_duration_f64(now - since);
        (at_that_speed as usize).min(MAX_BATCH.min(started * MAX_GROWTH))
    }
}

impl EarlyPushes {
    /// The first two may come at once.
    pub fn from_now() -> Self {
        Self {
            paced: None,
            is_owed: false,
        }
    }

    /// A wave ends with a push, so it needs another only if it runs over.
    pub fn for_wave(now: Instant) -> Self {
        Self {
            paced: Some(now + 2 * INTERVAL),
            is_owed: false,
        }
    }

    /// Whether to push now. If so, the push is counted.
    pub fn take(&mut self, now: Instant) -> bool {
        if !self.is_owed || self.paced.is_some_and(|paced| now < paced) {
            return false;
        }
        self.paced = Some(self.paced.map_or(now, |paced| now.max(paced + INTERVAL)));
        self.is_owed = false;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_lasts_an_interval_and_grows_by_steps() {
        let mut now = Instant::now();
        let mut batches = Batches::default();
        let mut sizes = Vec::new();
        for _ in 0..4 {
            let size = batches.next_size(now).max(1);
            (0..size).for_each(|_| batches.note_started());
            now += Duration::from_millis(250) * size as u32;
            sizes.push(size);
        }
        assert_eq!(sizes, [1, 8, 64, 100]);
    }

    #[test]
    fn results_that_land_every_second_are_pushed_twice_and_then_once_an_interval() {
        let start = Instant::now();
        let mut pushes = EarlyPushes::from_now();
        let pushed = (0..80).filter(|second| {
            pushes.is_owed = true;
            pushes.take(start + Duration::from_secs(*second))
        });
        assert_eq!(Vec::from_iter(pushed), [0, 1, 25, 50, 75]);
    }
}
