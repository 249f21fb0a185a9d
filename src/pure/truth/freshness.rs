//! `valid_until`: the instants at which a truth goes stale by itself.

use super::Part;
use crate::pure::id::Instant;

pub(super) const KEY: &str = "valid_until";

/// Every instant at which something in the truth lapses, in order.
pub fn expiries(truth: Part) -> Vec<Instant> {
    let mut instants = Vec::new();
    visit(truth, &mut |value| instants.extend(expiry(value)));
    instants.sort_unstable();
    instants.dedup();
    instants
}

/// The first `valid_until` that is no instant, date or null, and so would never lapse.
pub(super) fn unreadable(truth: Part) -> Option<Part> {
    let mut found = None;
    visit(truth, &mut |value| {
        if found.is_none() && !value.is_null() && expiry(value).is_none() {
            found = Some(value);
        }
    });
    found
}

/// An instant is itself; a date lapses when that day ends in UTC.
pub(super) fn expiry(value: Part) -> Option<Instant> {
    let text = value.as_str()?.trim();
    let end_of_day = || {
        format!("{text}T00:00:00Z")
            .parse::<Instant>()
            .ok()
            .map(|start| start.plus(Instant::DAY))
    };
    text.parse().ok().or_else(end_of_day)
}

fn visit<'a>(part: Part<'a>, found: &mut impl FnMut(Part<'a>)) {
    part.items().for_each(|item| visit(item, found));
    for (key, value) in part.fields() {
        if key == KEY {
            found(value)
        } else {
            visit(value, found)
        }
    }
}
