//! Holds one render to its own cap, and to the budget that it shares with the others.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Allowance, Cause, Fault, Stop, pause};
use crate::pure::ledger::{Cost, Reason, Tokens};
use crate::pure::plan::{Amount, Budget, Grant, Shortage, Want};

pub(super) struct Meter<'a> {
    budget: &'a Budget,
    model: Option<&'a str>,
    cap: Arc<Allowance>,
    /// The requests of one page run side by side.
    reading: Mutex<Reading>,
}

#[derive(Default)]
struct Reading {
    spent: Tokens,
    /// What was spent before the agent's tool was last started.
    earlier: Tokens,
    /// A model that has answered in place of the one that was asked for, and costs more.
    dearer: Option<String>,
}

/// Room for one request. If it is dropped, nothing was billed.
pub(super) struct Reservation<'m> {
    meter: &'m Meter<'m>,
    amount: Option<Amount>,
    input: u64,
    /// The most that the model may write.
    pub output: u64,
    /// What the render's own cap would have let it write.
    allowed: u64,
    wanted: u64,
    /// It may write less than the caps allow at its own price, in case a dearer model answers.
    pub is_cautious: bool,
}

impl<'a> Meter<'a> {
    pub fn new(budget: &'a Budget, model: Option<&'a str>, cap: Arc<Allowance>) -> Self {
        Self {
            budget,
            model,
            cap,
            reading: Mutex::default(),
        }
    }

    /// Comes before each attempt of an agent.
    pub fn begin(&self) -> Result<(), Stop> {
        let mut reading = self.reading.lock();
        reading.earlier = reading.spent;
        drop(reading);
        if self.cap.left() <= 0 {
            return Err(self.at_cap());
        }
        self.budget
            .lack(Want {
                model: Some(self.model),
                had: None,
            })
            .map_or(Ok(()), |why| Err(self.short(&why)))
    }

    /// The same, for a further request of a render that has spent this much in all.
    pub fn begin_after(&self, total: Tokens) -> Result<(), Stop> {
        self.reach(&mut self.reading.lock(), total, None);
        self.begin()
    }

    /// `input` must be no less than what the provider will count. Waits while other requests hold the room.
    pub fn reserve(&self, input: u64, wanted: u64) -> Result<Reservation<'_>, Stop> {
        let wait = || {
            pause(Duration::from_millis(20))
                .then_some(())
                .ok_or(Stop::Interrupted)
        };
        let allowed = loop {
            match self.cap.hold(input, wanted) {
                Some(allowed) => break allowed,
                None => wait()?,
            }
        };
        let mut reservation = Reservation {
            meter: self,
            amount: None,
            input,
            output: 0,
            allowed,
            wanted,
            is_cautious: false,
        };
        if allowed == 0 {
            return Err(self.at_cap());
        }
        loop {
            match self.budget.reserve(self.model, input, allowed) {
                Grant::Reserved(room) => {
                    reservation.amount = Some(room.amount);
                    reservation.output = room.output;
                    reservation.is_cautious = room.is_cautious;
                    return Ok(reservation);
                }
                Grant::Refused(why) => return Err(self.short(&why)),
                Grant::Wait => wait()?,
            }
        }
    }

    /// Takes in all that an agent's tool has spent since it was started, and says if it must be stopped.
    pub fn observe(&self, mut so_far: Tokens) -> Result<(), Stop> {
        let mut reading = self.reading.lock();
        so_far += reading.earlier;
        self.reach(&mut reading, so_far, None);
        drop(reading);
        if self.cap.left() < 0 {
            return Err(self.at_cap());
        }
        self.budget
            .overdrawn()
            .map_or(Ok(()), |why| Err(self.short(&why)))
    }

    /// Puts the render's whole cost in the place of what was drawn for it so far.
    pub fn close(&self, cost: &Cost) {
        if cost.is_paid() {
            let reading = self.reading.lock();
            self.cap.count(reading.spent.fresh, cost.tokens.fresh);
            let priced = cost
                .model
                .as_deref()
                .filter(|model| self.budget.prices.find(Some(model)).is_some());
            self.budget.draw(
                self.budget.amount(priced.or(self.model), cost.tokens) - self.drawn(&reading),
                None,
            );
            self.budget.note(cost);
        }
    }

    /// An alias or a router may answer with a dearer model. The whole render is then counted at that price.
    pub fn answered_by(&self, model: Option<&str>) {
        self.budget.answered(self.model, model);
        let price = |model: Option<&str>| {
            self.budget
                .prices
                .find(model)
                .map(|price| price.of(Tokens::billed(1, 1, 0, 0)))
        };
        let mut reading = self.reading.lock();
        if price(model) > price(reading.dearer.as_deref().or(self.model)) {
            let before = self.drawn(&reading);
            reading.dearer = model.map(str::to_owned);
            self.budget.draw(self.drawn(&reading) - before, None);
        }
    }

    fn drawn(&self, reading: &Reading) -> Amount {
        let billed_model = reading.dearer.as_deref().or(self.model);
        self.budget.amount(billed_model, reading.spent)
    }

    fn reach(&self, reading: &mut Reading, total: Tokens, reserved: Option<Amount>) {
        let before = self.drawn(reading);
        self.cap.count(reading.spent.fresh, total.fresh);
        reading.spent = total;
        self.budget.draw(self.drawn(reading) - before, reserved);
    }

    fn at_cap(&self) -> Stop {
        Stop::failed(Reason::TOKEN_LIMIT, self.cap.stop().message)
    }

    fn short(&self, why: &Shortage) -> Stop {
        let room = self
            .budget
            .room(self.model, self.drawn(&self.reading.lock()));
        Stop::Failed(Fault::new(Reason::BUDGET, why.to_string()).because(Cause::Budget { room }))
    }
}

impl Reservation<'_> {
    pub fn settle(mut self, billed: Tokens) {
        let meter = self.meter;
        let mut reading = meter.reading.lock();
        let mut total = reading.spent;
        total += billed;
        meter.reach(&mut reading, total, self.amount.take());
    }

    /// Why the render ends, if the model wrote all that it was allowed and had not finished.
    pub fn cut_short(&self) -> Stop {
        match self.meter.budget.tightest(self.meter.model) {
            Some(why) if self.output < self.allowed => self.meter.short(&why),
            _ if self.allowed < self.wanted => self.meter.at_cap(),
            _ => {
                let message = format!(
                    "the model's reply was cut off at {} tokens, the most that one may hold",
                    self.output
                );
                Stop::failed(Reason::TOKEN_LIMIT, message)
            }
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.meter.budget.draw(Amount::default(), self.amount);
        self.meter.cap.release(self.input + self.allowed);
    }
}
