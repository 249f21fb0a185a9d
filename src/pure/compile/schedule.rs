//! When a cron line fires. It is matched against civil times, so daylight saving is decided here.

use std::sync::LazyLock;

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

use crate::pure::id::Instant;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// Five fields.
    pub cron: String,
    /// An IANA name.
    pub zone: String,
    /// The contract says "local time", and `zone` is that of the machine that compiled it.
    pub local: bool,
}

impl Schedule {
    /// The latest firing that is not after `at`.
    pub fn latest(&self, at: Instant) -> Option<Instant> {
        let cron = cron(&self.cron).ok()?;
        let zone = zone(&self.zone)?;
        // In a repeated hour, times later on the clock than this one have already fired.
        let change = zone
            .preceding(at.plus(1).timestamp())
            .next()
            .map(|change| Instant::from(change.timestamp()));
        let civil = |at: Instant| zone.to_datetime(at.timestamp());
        let start = change.map_or(civil(at), |change| civil(at).max(civil(change.plus(-1))));
        let first = cron.find_previous_occurrence(&start, true).ok();
        std::iter::successors(first, |time| {
            cron.find_previous_occurrence(time, false).ok()
        })
        .map_while(|time| firing(&zone, time))
        .find(|firing| *firing <= at)
    }

    /// The first firing after `after`.
    pub fn next(&self, after: Instant) -> Option<Instant> {
        let cron = cron(&self.cron).ok()?;
        let zone = zone(&self.zone)?;
        let next = |time: &DateTime| cron.find_next_occurrence(time, false).ok();
        std::iter::successors(next(&zone.to_datetime(after.timestamp())), next)
            .map_while(|time| firing(&zone, time))
            .find(|firing| *firing > after)
    }
}

/// A skipped time fires when the gap ends, and a repeated one the first time.
fn firing(zone: &TimeZone, time: DateTime) -> Option<Instant> {
    let ambiguous = zone.to_ambiguous_timestamp(time);
    let earlier = ambiguous.earlier().ok()?;
    match ambiguous.offset() {
        AmbiguousOffset::Gap { .. } => zone
            .following(earlier)
            .next()
            .map(|change| change.timestamp().into()),
        _ => Some(earlier.into()),
    }
}

pub(super) fn cron(line: &str) -> Result<Cron, croner::CronError> {
    CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        .build()
        .parse(line)
}

/// From the database in the binary, since those of two machines may differ.
pub(super) fn zone(name: &str) -> Option<TimeZone> {
    static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);
    ZONES.get(name).ok()
}
