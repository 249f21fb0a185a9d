//! How many requests a pass sends at once, and what they have learnt about their provider.
//!
//! A 429 narrows the traffic to the requests that the provider has taken, and a wait that it names holds all of them.
//! After some calm rounds the width doubles with each round. If that brings another 429, the next calm is twice as long.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use super::dialect::Remedy;
use crate::render::Stop;

/// After this many requests in a row without a reply, each of which may be billed, a pass sends no more.
const MAX_LOST: usize = 4;

/// The waits after each 429 in a row to a request that was alone, unless the provider names its own.
const BACK_OFF_MS: [u64; 8] = [500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000];
/// A pass that has only sent one request at a time did not use up the minute's allowance, and gives up after so many.
const BRIEF_BACK_OFF: usize = 4;

/// In a round, as many requests are answered as may be under way.
const MIN_CALM_ROUNDS: usize = 2;
const MAX_CALM_ROUNDS: usize = 16;

/// A request that waits looks for a Ctrl-C this often.
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Traffic {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    under_way: usize,
    /// The requests that wait for a lane. Those of the oldest render come first, so that pages end one after another.
    queue: BTreeSet<Ticket>,
    tickets: u64,
    narrowed: Option<Narrowed>,
    hold: Option<Hold>,
    /// Why the pass sends no more.
    closed: Option<String>,
    refused_alone_in_a_row: usize,
    lost_in_a_row: usize,
    has_answered_in_company: bool,
    needs_long_replies: bool,
    /// By the model that was asked for.
    remedies: HashMap<String, Vec<Remedy>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    render_started: Instant,
    number: u64,
}

#[derive(Clone, Copy)]
struct Narrowed {
    width: usize,
    calm_rounds: usize,
    /// Since the last 429.
    answers: usize,
    is_widening: bool,
}

/// No request starts until then.
struct Hold {
    until: Instant,
    why: String,
}

/// A place among the requests that are under way.
pub(super) struct Lane<'a> {
    traffic: &'a Traffic,
    had_company: bool,
}

impl Traffic {
    /// Waits until the provider takes one more request, of at most `most` at once, or until `time_left` fails.
    pub(super) fn enter(
        &self,
        most: usize,
        render_started: Instant,
        time_left: impl Fn() -> Result<Duration, Stop>,
    ) -> Result<Lane<'_>, Stop> {
        let mut state = self.state.lock();
        state.tickets += 1;
        let ticket = Ticket {
            render_started,
            number: state.tickets,
        };
        state.queue.insert(ticket);
        let entered = loop {
            if let Err(stop) = time_left().and_then(|left| state.check(left)) {
                break Err(stop);
            }
            let held = state.held_for();
            let width = state.narrowed.map_or(most, |it| it.width.min(most));
            if held.is_none() && state.under_way < width && state.queue.first() == Some(&ticket) {
                state.under_way += 1;
                break Ok(Lane {
                    traffic: self,
                    had_company: state.under_way > 1,
                });
            }
            let wait = held.map_or(GLANCE, |held| held.min(GLANCE));
            self.changed.wait_for(&mut state, wait);
        };
        state.queue.remove(&ticket);
        self.changed.notify_all();
        entered
    }

    /// How many requests may be under way, once the provider has said that there were too many.
    pub fn width(&self) -> Option<usize> {
        self.state.lock().narrowed.map(|it| it.width)
    }

    /// Whether the model has written more about some blocks than was reserved for them, as one that thinks at length does.
    pub(super) fn needs_long_replies(&self) -> bool {
        self.state.lock().needs_long_replies
    }

    pub(super) fn note_long_reply(&self) {
        self.state.lock().needs_long_replies = true;
    }

    /// For all that the server has refused in requests for this model.
    pub(super) fn remedies(&self, model: Option<&str>) -> Vec<Remedy> {
        let state = self.state.lock();
        let known = state.remedies.get(model.unwrap_or_default());
        known.cloned().unwrap_or_default()
    }

    pub(super) fn remember(&self, model: Option<&str>, remedy: Remedy) {
        let mut state = self.state.lock();
        let model = model.unwrap_or_default().to_owned();
        let known = state.remedies.entry(model).or_default();
        if !known.contains(&remedy) {
            known.push(remedy);
        }
    }
}

impl State {
    fn held_for(&self) -> Option<Duration> {
        let hold = self.hold.as_ref()?;
        hold.until.checked_duration_since(Instant::now())
    }

    /// Fails if no request can start before the deadline.
    fn check(&self, time_left: Duration) -> Result<(), Stop> {
        if let Some(why) = &self.closed {
            return Err(Stop::Missing(why.clone()));
        }
        match &self.hold {
            Some(hold) if self.held_for() >= Some(time_left) => {
                Err(Stop::Missing(try_later(&hold.why)))
            }
            _ => Ok(()),
        }
    }

    fn narrow(&mut self) {
        let others = self.under_way - 1;
        let calm_rounds = match self.narrowed {
            Some(before) if before.is_widening => (before.calm_rounds * 2).min(MAX_CALM_ROUNDS),
            // One more refusal of the same burst.
            Some(before) if before.answers == 0 => before.calm_rounds,
            _ => MIN_CALM_ROUNDS,
        };
        let width = self.narrowed.map_or(others, |it| it.width.min(others));
        self.narrowed = Some(Narrowed {
            width: width.max(1),
            calm_rounds,
            answers: 0,
            is_widening: false,
        });
    }

    /// The wait after one more 429 to a request that was alone. `None` once the tries are used up.
    fn back_off(&mut self) -> Option<Duration> {
        let waits = if self.has_answered_in_company {
            &BACK_OFF_MS[..]
        } else {
            &BACK_OFF_MS[..BRIEF_BACK_OFF]
        };
        self.refused_alone_in_a_row += 1;
        let wait = waits.get(self.refused_alone_in_a_row - 1)?;
        Some(Duration::from_millis(*wait))
    }
}

impl Lane<'_> {
    pub fn answered(&self) {
        let mut state = self.traffic.state.lock();
        state.lost_in_a_row = 0;
        state.refused_alone_in_a_row = 0;
        state.has_answered_in_company |= self.had_company;
        if let Some(narrowed) = &mut state.narrowed {
            narrowed.answers += 1;
            narrowed.is_widening |= narrowed.answers >= narrowed.calm_rounds * narrowed.width;
            narrowed.width += usize::from(narrowed.is_widening);
        }
    }

    /// `address` is the variable that names the server.
    pub fn lost(&self, address: &str) {
        let mut state = self.traffic.state.lock();
        state.lost_in_a_row += 1;
        if state.lost_in_a_row >= MAX_LOST {
            let why = format!("the server at {address} takes requests and does not reply");
            state.closed = Some(why);
        }
    }

    /// Takes in a 429. One that the pass's other requests may have caused uses up no try.
    pub fn refused(&self, why: String, asked: Option<Duration>) {
        let mut state = self.traffic.state.lock();
        let wait = if self.had_company || state.under_way > 1 {
            state.narrow();
            asked.unwrap_or_default()
        } else if let Some(wait) = state.back_off() {
            asked.unwrap_or(wait)
        } else {
            state.closed = Some(try_later(&why));
            return;
        };
        match Instant::now().checked_add(wait) {
            None => state.closed = Some(try_later(&why)),
            Some(_) if state.held_for() > Some(wait) => {}
            Some(until) => state.hold = Some(Hold { until, why }),
        }
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        self.traffic.state.lock().under_way -= 1;
        self.traffic.changed.notify_all();
    }
}

fn try_later(why: &str) -> String {
    format!("{why}; try again later")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enter(traffic: &Traffic) -> Lane<'_> {
        traffic
            .enter(16, Instant::now(), || Ok(Duration::MAX))
            .ok()
            .unwrap()
    }

    /// Keeps the traffic full against a server that takes `limit` at once, and counts the requests that it refuses.
    fn refusals(traffic: &Traffic, limit: usize, answers: usize) -> usize {
        let mut taken = std::collections::VecDeque::new();
        let mut refused = 0;
        for _ in 0..answers {
            let room = traffic.width().unwrap_or(16).min(16) - taken.len();
            for lane in Vec::from_iter((0..room).map(|_| enter(traffic))) {
                if taken.len() < limit {
                    taken.push_back(lane);
                } else {
                    lane.refused(String::new(), None);
                    refused += 1;
                }
            }
            assert!(taken.len() >= limit.min(4), "a lane stands empty");
            taken.pop_front().unwrap().answered();
        }
        refused
    }

    #[test]
    fn it_settles_at_the_providers_limit_and_widens_again_when_that_is_lifted() {
        let traffic = Traffic::default();
        assert_eq!(refusals(&traffic, 4, 200), 12 + 5);
        assert_eq!(refusals(&traffic, 16, 80), 0);
        assert!(traffic.width() >= Some(16));
    }

    #[test]
    fn a_wait_past_the_deadline_holds_every_request() {
        let traffic = Traffic::default();
        enter(&traffic).refused("busy".to_owned(), Some(Duration::from_secs(3600)));
        let entered = traffic.enter(16, Instant::now(), || Ok(Duration::from_secs(60)));
        assert!(matches!(entered, Err(Stop::Missing(why)) if why == "busy; try again later"));
    }
}
