//! Compares a node's key with its ledger: whether it waits, is current, backs off or is due.

use std::collections::BTreeMap;

use super::clock::{self, Clock};
use crate::pure::compile::Intent;
use crate::pure::id::{Instant, Slot, Token};
use crate::pure::ledger::{Cause, Event, Failure, Key, Paused, Rendered, Source, Standing};

#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub intent: &'a Intent,
    pub standing: &'a Standing,
    /// The tokens of its subscriptions and files. `@events` and `@clock` are added here.
    pub inputs: &'a BTreeMap<Slot, Option<Token>>,
    /// Every one of its producers is waiting. True of a node that has none.
    pub producers_waiting: bool,
    pub now: Instant,
    pub retry: bool,
}

#[derive(Debug)]
pub enum Verdict {
    /// It has never rendered, and has nothing to read.
    Waiting,
    Current,
    /// With `wake: schedule`: an input has moved, and it waits for its next due instant.
    Postponed,
    /// With `wake: schedule`: an instant is due and nothing has moved. A receipt with this key uses the instant up.
    Idle(Key, Source),
    /// A person has taken back the render that had this key.
    Rejected,
    /// It stands failed, and its key is again that of its last good render.
    CameBack,
    /// It stands failed. Without an instant, only a moved input will retry it.
    BackOff(Option<Instant>),
    /// Its script has put a question to a person, who has not answered.
    Asking,
    /// Its paid renders keep setting a near `valid_until`, so the next waits until this instant.
    Hasty(Instant),
    Due(Due),
}

#[derive(Clone, Debug)]
pub struct Due {
    pub key: Key,
    pub source: Source,
    /// The contract is new or changed.
    pub contract_moved: bool,
    pub moved: Vec<Slot>,
}

const PAID_ATTEMPTS: u32 = 3;

pub fn compare(position: &Position) -> Verdict {
    let Position {
        intent,
        standing,
        now,
        ..
    } = *position;
    if standing.rendered.is_none() && has_nothing_to_read(position) {
        return Verdict::Waiting;
    }
    let clock = Clock::new(intent, standing);
    let is_used =
        |at: Instant| intent.runtime.wakes_on_schedule && standing.used_instant == Some(at);
    let tick = clock.due(now).filter(|(at, _)| !is_used(*at));
    let last = standing.last_key();
    let mut key = Key {
        contract: intent.contract_fingerprint,
        inputs: position.inputs.clone(),
    };
    let events = (!standing.pending.is_empty()).then(|| Token::of(Event::token(&standing.pending)));
    for (slot, fresh) in [
        (Slot::EVENTS, events),
        (Slot::CLOCK, tick.map(|(at, _)| Token::of(at))),
    ] {
        if let Some(token) = fresh.or_else(|| last?.token(slot).cloned()) {
            key.inputs.insert(slot.into(), Some(token));
        }
    }
    let paused = standing.paused.as_deref();
    let resumed = paused.filter(|paused| paused.is_resumed_by(&key));
    settle_answers(&mut key, resumed, standing);
    if resumed.is_some_and(|it| it.is_asking() && it.key.same_but_for_clock(&key)) {
        return Verdict::Asking;
    }
    if last == Some(&key) && tick.is_none() && standing.pending.is_empty() {
        return if standing.failure.is_some() {
            Verdict::CameBack
        } else {
            Verdict::Current
        };
    }
    if tick.is_none()
        && standing
            .rejected
            .as_ref()
            .is_some_and(|rejected| rejected.key.same_but_for_clock(&key))
    {
        return Verdict::Rejected;
    }
    if resumed.is_none()
        && let Some(verdict) = by_schedule(position, &key, tick.map(|(_, source)| source))
    {
        return verdict;
    }
    if let Some(failure) = standing
        .failure
        .as_ref()
        .filter(|failure| !position.retry && failure.key.same_but_for_clock(&key))
        .filter(|failure| failure.wording == intent.wording())
    {
        let retry_at =
            retry_at(intent, failure, &clock).map(|at| at.max(failure.retry_after.unwrap_or(at)));
        if retry_at.is_none_or(|at| at > now) && !clock::is_ahead(failure.as_of, now) {
            return Verdict::BackOff(retry_at);
        }
    }
    let contract_moved = last.is_none_or(|last| last.contract != key.contract);
    let mut moved: Vec<_> = key.moved_since(last).cloned().collect();
    if tick.is_some() && moved.is_empty() {
        moved.push(Slot::CLOCK.into());
    }
    let source_of = |slot: &Slot| match tick {
        Some((_, source)) if slot.as_str() == Slot::CLOCK => source,
        _ if slot.is_external() => Source::External,
        _ => Source::Input,
    };
    let source = moved
        .iter()
        .map(source_of)
        .chain(contract_moved.then_some(Source::Input))
        .max()
        .unwrap_or(Source::External);
    let due = Due {
        key,
        source,
        contract_moved,
        moved,
    };
    match slowed_until(position, &clock) {
        Some(until) if due.only_clock() && standing.pending.is_empty() => Verdict::Hasty(until),
        _ => Verdict::Due(due),
    }
}

/// Answers move a key only while it goes on with their occasion. Otherwise the slot stays as it was.
fn settle_answers(key: &mut Key, resumed: Option<&Paused>, standing: &Standing) {
    let fresh = key.inputs.remove(Slot::ANSWERS).flatten();
    let kept = |key: &Key| key.token(Slot::ANSWERS).cloned();
    let is_other = |slot: &Slot| ![Slot::ANSWERS, Slot::CLOCK].contains(&slot.as_str());
    let rejected = standing.rejected.as_ref().map(|it| &it.key);
    let rejected = rejected.filter(|it| !key.moved_since(Some(it)).any(is_other));
    let token = match resumed {
        Some(paused) => fresh.or_else(|| kept(&paused.key)),
        None => rejected.or(standing.last_key()).and_then(kept),
    };
    if token.is_some() {
        key.inputs.insert(Slot::ANSWERS.into(), token);
    }
}

/// Until when a near `valid_until` is put off. The contract's own clock, and a `valid_until` that is not near, never are.
fn slowed_until(position: &Position, clock: &Clock) -> Option<Instant> {
    let Position {
        standing,
        now,
        retry,
        ..
    } = *position;
    let last = standing.rendered.as_ref()?;
    if retry || last.hasty_in_a_row == 0 || standing.failure.is_some() || clock.is_wrong(now) {
        return None;
    }
    let unhurried = clock.without_expiries_before(last.as_of.plus(Rendered::NEAR));
    let until = last.as_of.plus(delay(last.hasty_in_a_row));
    let until = unhurried.next_due().map_or(until, |due| due.min(until));
    (now < until).then_some(until)
}

/// 1, 4, 16, … minutes, and at most a day.
fn delay(in_a_row: u32) -> i64 {
    4i64.saturating_pow(in_a_row.saturating_sub(1))
        .saturating_mul(Instant::MINUTE)
        .min(Instant::DAY)
}

/// What `wake: schedule` makes of a node that would be due. A first render, a changed contract and a trigger do not wait.
fn by_schedule(position: &Position, key: &Key, tick: Option<Source>) -> Option<Verdict> {
    let Position {
        intent,
        standing,
        now,
        ..
    } = *position;
    let last = standing.rendered.as_ref()?;
    let is_triggered = !intent.fed_by_events && !standing.pending.is_empty();
    let has_lapsed = standing
        .expiries
        .iter()
        .any(|at| last.as_of < *at && *at <= now);
    if !intent.runtime.wakes_on_schedule || last.key.contract != key.contract || is_triggered {
        return None;
    }
    let was_rejected = standing
        .rejected
        .as_ref()
        .is_some_and(|rejected| rejected.key.same_but_for_clock(key));
    let is_same = last.key.same_but_for_clock(key) && standing.pending.is_empty() && !has_lapsed;
    match tick {
        _ if standing.failure.is_some() => is_same.then_some(Verdict::CameBack),
        None => Some(Verdict::Postponed),
        // A wrong clock can offer the instant of the last render again.
        Some(_) if is_same && last.key == *key => Some(Verdict::Current),
        Some(_) if was_rejected && last.key.token(Slot::CLOCK) == key.token(Slot::CLOCK) => {
            Some(Verdict::Rejected)
        }
        Some(source) if is_same || was_rejected => Some(Verdict::Idle(key.clone(), source)),
        Some(_) => None,
    }
}

fn has_nothing_to_read(position: &Position) -> bool {
    let Position {
        intent, standing, ..
    } = position;
    let has_own_source = !intent.files.is_empty()
        || !intent.logs.is_empty()
        || intent.timing.cadence_seconds.is_some()
        || !intent.timing.schedules.is_empty();
    let has_inputs = intent.fed_by_events || !intent.edges.is_empty();
    has_inputs && !has_own_source && position.producers_waiting && standing.pending.is_empty()
}

/// When a failed node is tried again if no input moves.
fn retry_at(intent: &Intent, failure: &Failure, clock: &Clock) -> Option<Instant> {
    if failure.cause == Cause::NotOwner {
        return None;
    } else if failure.cause == Cause::Budget {
        return Some(failure.as_of);
    } else if failure.paid_in_a_row >= PAID_ATTEMPTS
        || (failure.paid_in_a_row > 0 && asks_for_input(intent, &failure.code))
    {
        return clock.next(failure.as_of.plus(Instant::DAY - 1));
    }
    if failure.cause == Cause::Interrupted {
        return Some(failure.as_of);
    }
    let next_tick = clock
        .next(failure.as_of)
        .filter(|_| failure.paid_in_a_row == 0);
    next_tick
        .into_iter()
        .chain([failure.as_of.plus(delay(failure.count))])
        .min()
}

/// Whether an error is described so, or has a name such as `NeedsInput` or `awaiting-approval`. The same inputs would
/// only raise it again.
fn asks_for_input(intent: &Intent, code: &str) -> bool {
    let name = code.to_lowercase();
    let has = |stems: &[&str]| stems.iter().any(|stem| name.contains(stem));
    intent.asking_errors.iter().any(|error| error == code)
        || (has(&["input", "approval", "clarification", "confirmation"])
            && has(&[
                "need",
                "require",
                "missing",
                "ambiguous",
                "insufficient",
                "await",
                "waiting",
                "pending",
            ]))
}

impl Due {
    pub fn only_clock(&self) -> bool {
        !self.contract_moved && self.moved.iter().all(|slot| slot.as_str() == Slot::CLOCK)
    }
}
