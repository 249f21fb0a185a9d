//! Caps on tokens and dollars, and what has been drawn against them. All running renders share one budget.

use std::fmt;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::pure::id::NodeName;
use crate::pure::ledger::{Cost, Tokens};
use crate::pure::price::{Bill, Dollars, Prices};

/// A request that leaves the model less to write than this is not worth its input.
const LEAST_OUTPUT: u64 = 1024;

const OWN_BUDGET: &str =
    "give one pass its own budget, as with `git prose reconcile --max-tokens 5M`";

#[derive(Clone, Copy, Debug, Default)]
pub struct Cap {
    /// Fresh tokens.
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Caps {
    /// Paid renders in one pass.
    pub renders: Option<u64>,
    /// For any 24 hours, over all clones.
    pub per_day: Cap,
}

/// What counts against a cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    tokens: f64,
    usd: f64,
}

/// The other commands that spend in this clone at the same time.
pub trait Neighbours: Send {
    /// The ledgers are about to be read, so what is on record by now must not be counted again.
    fn begin_count(&mut self);

    /// How the others stand. None of them changes that until `end_turn`.
    fn take_turn(&mut self) -> Others;

    fn end_turn(&mut self, own: Share);
}

/// What one command tells its neighbours.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Share {
    pub drawn: Amount,
    /// The part of that which has a receipt.
    pub recorded: Amount,
    pub reserved: Amount,
}

#[derive(Clone, Copy, Default)]
pub struct Others {
    /// Beyond what was on record when the ledgers were read.
    pub drawn: Amount,
    pub reserved: Amount,
}

/// What a render is likely to cost.
#[derive(Clone, Copy)]
pub enum Forecast {
    /// By what it cost before.
    Known(Amount),
    /// It stands until another instance of the same contract has ended.
    Guess(Amount),
}

pub struct Budget {
    pub prices: Prices,
    /// The caps that somebody set.
    set: Caps,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    per_pass: Cap,
    /// They hold until the pass is given a cap of its own.
    defaults: Caps,
    /// What has been spent, down to the last request of the renders under way.
    drawn: Amount,
    /// The part of that which has a receipt.
    recorded: Amount,
    /// For requests that have been sent and not answered.
    reserved: Vec<Amount>,
    /// What others have spent in the last 24 hours, when the ledgers were read.
    day: Option<Amount>,
    neighbours: Option<Box<dyn Neighbours>>,
    others: Others,
    /// Paid renders under way, each with what it is likely to cost.
    running: HashMap<NodeName, Amount>,
    /// The dearest render that has ended, by its contract's name.
    dearest: HashMap<String, Amount>,
    /// The dearest model that has answered, by the model that was asked for.
    answering: HashMap<String, String>,
    renders: u64,
    /// What the renders that have ended cost.
    bill: Bill,
    /// Of each run of an agent or a paid command, until they are taken.
    costs: Vec<Cost>,
}

/// The books, up to date with the neighbours, who learn of any change when this is dropped.
struct OpenBooks<'a>(MutexGuard<'a, Books>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Period {
    Pass,
    Day,
    /// A day, under a cap that nobody set.
    DayByDefault,
}

/// One cap, and how much of it is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    in_dollars: bool,
    period: Period,
    max: f64,
    used: f64,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Shortage {
    #[error(
        "the budget of {0} paid renders a pass is spent; run another, or raise `prose.maxRenders`"
    )]
    Renders(u64),
    #[error("{}", .0.explain("is spent"))]
    Spent(Limit),
    #[error("{}", .0.explain("has no room for its next request"))]
    TooSmall(Limit),
    #[error("a budget cut its last render short, and {} leaves it no more room; {}", .0, .0.way_to_more())]
    NoMoreRoom(Limit),
    #[error(
        "spend is capped in dollars, and `{0}` has no price; run `git config --add prose.price '{0} INPUT OUTPUT'`"
    )]
    Unpriced(String),
    #[error(
        "spend is capped in dollars, and no model is named, so there is no price; set `prose.model`"
    )]
    NoModel,
}

/// What is known of a render before it starts.
#[derive(Clone, Copy, Default)]
pub struct Want<'a> {
    /// Unset for a script, each of whose calls has a model of its own.
    pub model: Option<Option<&'a str>>,
    /// The room that it had when a budget cut it short.
    pub had: Option<u64>,
}

/// How far the paid renders of a pass have come.
#[derive(Clone, Copy)]
pub struct Headway {
    pub done: usize,
    pub running: usize,
    /// Those that have yet to start, as far as the cap on renders allows.
    pub queued: usize,
    /// Fresh ones, down to the last request of the renders under way.
    pub tokens: u64,
    /// Known once a render has ended, if its model has a price.
    pub usd: Option<Dollars>,
}

/// The answer to a request for room.
pub enum Grant {
    Reserved(Room),
    /// There is more room once other requests are answered.
    Wait,
    Refused(Shortage),
}

pub struct Room {
    pub amount: Amount,
    /// The most that the model may write.
    pub output: u64,
    /// That is less than was wanted only because it is not known yet which model will answer.
    pub is_cautious: bool,
}

impl Cap {
    pub fn is_some(self) -> bool {
        self.tokens.is_some() || self.usd.is_some()
    }
}

impl Budget {
    pub fn new(set: Caps, defaults: Caps, prices: Prices) -> Self {
        Self {
            prices,
            set,
            books: Mutex::new(Books {
                defaults,
                ..Books::default()
            }),
        }
    }

    fn open_books(&self) -> OpenBooks<'_> {
        let mut books = self.books.lock();
        books.others = books
            .neighbours
            .as_mut()
            .map(|neighbours| neighbours.take_turn())
            .unwrap_or_default();
        OpenBooks(books)
    }

    /// Allows at most this much more. A cap that is given here takes the place of the defaults.
    pub fn limit(&self, more: Cap) {
        let Books {
            per_pass,
            drawn,
            defaults,
            ..
        } = &mut *self.books.lock();
        if more.is_some() {
            *defaults = Caps::default();
        }
        let tokens = more
            .tokens
            .map(|tokens| tokens.saturating_add(drawn.tokens as u64));
        per_pass.tokens = per_pass.tokens.into_iter().chain(tokens).min();
        per_pass.usd = per_pass
            .usd
            .into_iter()
            .chain(more.usd.map(|usd| usd + drawn.usd))
            .reduce(f64::min);
    }

    pub fn lacks_day(&self) -> bool {
        let books = self.books.lock();
        (self.set.per_day.is_some() || books.defaults.per_day.is_some()) && books.day.is_none()
    }

    /// Starts to share the day's caps with other commands, unless it does already.
    pub fn join(&self, neighbours: impl FnOnce() -> Option<Box<dyn Neighbours>>) {
        let mut books = self.books.lock();
        if books.neighbours.is_none() {
            books.neighbours = neighbours();
        }
    }

    /// Takes in what `read` finds on record for the last day.
    pub fn count_day<E>(&self, read: impl FnOnce() -> Result<Amount, E>) -> Result<(), E> {
        if let Some(neighbours) = &mut self.books.lock().neighbours {
            neighbours.begin_count();
        }
        let on_record = read()?;
        let books = &mut *self.books.lock();
        books.day = Some(on_record - books.recorded);
        Ok(())
    }

    /// Asks for the day to be counted again.
    pub fn forget_day(&self) {
        self.books.lock().day = None;
    }

    /// Notes that all that was drawn so far has a receipt.
    pub fn all_recorded(&self) {
        let books = &mut *self.open_books().0;
        books.recorded = books.drawn;
    }

    pub fn amount(&self, model: Option<&str>, tokens: Tokens) -> Amount {
        Amount {
            tokens: tokens.fresh as f64,
            usd: self.prices.at_most(model, tokens),
        }
    }

    pub fn amount_of(&self, cost: &Cost) -> Amount {
        cost.billed()
            .map(|(model, tokens)| self.amount(model, tokens))
            .sum()
    }

    pub fn start(&self, node: &NodeName, forecast: Forecast) {
        let books = &mut *self.books.lock();
        let amount = match forecast {
            Forecast::Known(amount) => amount,
            Forecast::Guess(amount) => books
                .dearest
                .get(contract_of(node))
                .copied()
                .unwrap_or(amount),
        };
        books.running.insert(node.clone(), amount);
    }

    /// `cost` is set if the render was paid for. Its receipt is kept next.
    pub fn finish(&self, node: &NodeName, cost: Option<&Cost>) {
        self.books.lock().running.remove(node);
        let Some(cost) = cost else { return };
        self.count(cost);
        let amount = self.amount_of(cost);
        let books = &mut *self.open_books().0;
        books.recorded = books.recorded + amount;
        let dearest = books
            .dearest
            .entry(contract_of(node).to_owned())
            .or_default();
        *dearest = Amount {
            tokens: dearest.tokens.max(amount.tokens),
            usd: dearest.usd.max(amount.usd),
        };
    }

    /// Counts a paid render that has ended. What it spent was drawn as it ran.
    pub fn count(&self, cost: &Cost) {
        let books = &mut *self.books.lock();
        books.bill += Bill::of(cost, &self.prices);
        books.renders += 1;
    }

    pub fn bill(&self) -> Bill {
        self.books.lock().bill
    }

    /// `None` while no paid render runs.
    pub fn headway(&self, queued: usize) -> Option<Headway> {
        let books = &*self.books.lock();
        let done = books.renders as usize;
        let running = books.running.len();
        let allowed = self
            .max_renders(books)
            .map_or(usize::MAX, |max| max as usize);
        let is_priced = done > 0 && !books.bill.usd.is_partial;
        (running > 0).then(|| Headway {
            done,
            running,
            queued: queued.min(allowed.saturating_sub(done + running)),
            tokens: books.drawn.tokens as u64,
            usd: is_priced.then(|| Dollars::exactly(books.drawn.usd)),
        })
    }

    /// Draws what was spent, and frees what was reserved for it.
    pub fn draw(&self, spent: Amount, reserved: Option<Amount>) {
        let books = &mut *self.open_books().0;
        books.drawn = books.drawn + spent;
        reserved
            .iter()
            .for_each(|reserved| remove(&mut books.reserved, reserved));
    }

    pub fn note(&self, cost: &Cost) {
        self.books.lock().costs.push(cost.clone());
    }

    pub fn take_costs(&self) -> Vec<Cost> {
        std::mem::take(&mut self.books.lock().costs)
    }

    /// Why a paid render may not start, if it may not.
    pub fn shortage(&self, want: Want) -> Option<Shortage> {
        let reached = {
            let books = self.books.lock();
            self.max_renders(&books).filter(|max| books.renders >= *max)
        };
        reached.map(Shortage::Renders).or_else(|| self.lack(want))
    }

    /// The same, however many renders there have been.
    pub fn lack(&self, Want { model, had }: Want) -> Option<Shortage> {
        let limits = self.limits(&self.open_books().0);
        let price = self.prices.find(model.flatten());
        if let (Some(model), None, true) =
            (model, price, limits.iter().any(|limit| limit.in_dollars))
        {
            return Some(model.map_or(Shortage::NoModel, |model| {
                Shortage::Unpriced(model.to_owned())
            }));
        }
        let spent = limits
            .iter()
            .find(|limit| limit.left() <= 0.0)
            .copied()
            .map(Shortage::Spent);
        let is_tight = |limit: &&Limit| {
            had.is_some_and(|had| {
                limit
                    .room(Amount::default(), self.each(model.flatten()))
                    .floor()
                    <= had as f64
            })
        };
        spent.or_else(|| {
            limits
                .iter()
                .find(is_tight)
                .copied()
                .map(Shortage::NoMoreRoom)
        })
    }

    /// Whether an instance of this node's contract has been paid for in this pass.
    pub fn has_paid_for(&self, node: &NodeName) -> bool {
        self.books.lock().dearest.contains_key(contract_of(node))
    }

    /// The cap that what is drawn has gone past.
    pub fn overdrawn(&self) -> Option<Shortage> {
        self.limits(&self.open_books().0)
            .into_iter()
            .find(|limit| limit.left() < 0.0)
            .map(Shortage::Spent)
    }

    /// The cap that leaves a model the least to write.
    pub fn tightest(&self, model: Option<&str>) -> Option<Shortage> {
        let room = |limit: &Limit| limit.room(Amount::default(), self.each(model));
        self.limits(&self.books.lock())
            .into_iter()
            .min_by(|a, b| room(a).total_cmp(&room(b)))
            .map(Shortage::TooSmall)
    }

    /// The room that a render has had, which has spent this much.
    pub fn room(&self, model: Option<&str>, spent: Amount) -> u64 {
        let each = self.each(model);
        self.limits(&self.books.lock())
            .iter()
            .map(|limit| limit.room(spent, each).ceil() as u64)
            .min()
            .unwrap_or_default()
    }

    /// One token of output.
    fn each(&self, model: Option<&str>) -> Amount {
        self.amount(model, Tokens::billed(0, 1, 0, 0))
    }

    /// Notes which model answered a request for another, as behind an alias or a router.
    pub fn answered(&self, asked: Option<&str>, by: Option<&str>) {
        let Some(asked) = asked else { return };
        let price = |model: &str| {
            self.prices
                .find(Some(model))
                .map(|price| price.of(Tokens::billed(1, 1, 0, 0)))
        };
        let books = &mut *self.books.lock();
        let dearest = books
            .answering
            .entry(asked.to_owned())
            .or_insert_with(|| asked.to_owned());
        if let Some(by) = by.filter(|by| price(by) > price(dearest)) {
            by.clone_into(dearest);
        }
    }

    /// Reserves a request's input, and as much of the wanted output as fits.
    ///
    /// Until a model has answered, any may. So the request is then reserved at the dearest price at which it fits at all.
    pub fn reserve(&self, model: Option<&str>, input: u64, wanted: u64) -> Grant {
        let books = &mut *self.open_books().0;
        let answering = model.and_then(|model| books.answering.get(model));
        let expected = self.fit(
            books,
            answering.map(String::as_str).or(model),
            input,
            wanted,
        );
        let Grant::Reserved(mut room) = expected else {
            return expected;
        };
        if answering.is_none() && self.limits(books).iter().any(|limit| limit.in_dollars) {
            for dearer in self.prices.dearer_than(model) {
                match self.fit(books, Some(dearer), input, room.output) {
                    Grant::Refused(_) => continue,
                    Grant::Wait => return Grant::Wait,
                    Grant::Reserved(less) => {
                        room = Room {
                            is_cautious: less.output < room.output,
                            ..less
                        }
                    }
                }
                break;
            }
        }
        books.reserved.push(room.amount);
        Grant::Reserved(room)
    }

    fn fit(&self, books: &Books, model: Option<&str>, input: u64, wanted: u64) -> Grant {
        // Input is dearest when all of it is written to a cache.
        let amount = |output| self.amount(model, Tokens::billed(0, output, input, 0));
        let each = self.each(model);
        let own: Amount = books.reserved.iter().copied().sum();
        let mut output = wanted;
        for limit in self.limits(books) {
            let held = if limit.period == Period::Pass {
                own
            } else {
                own + books.others.reserved
            };
            let left = limit.left() - limit.part(held) - limit.part(amount(0));
            if left < limit.part(each) * output as f64 {
                output = (left / limit.part(each)) as u64;
                let at_best = (left + limit.part(held)) / limit.part(each);
                if (at_best as u64) < wanted.clamp(1, LEAST_OUTPUT) {
                    return Grant::Refused(Shortage::TooSmall(limit));
                } else if held.tokens > 0.0 {
                    return Grant::Wait;
                }
            }
        }
        Grant::Reserved(Room {
            amount: amount(output),
            output,
            is_cautious: false,
        })
    }

    /// Whether the renders under way might use up a budget. The next then waits to see, so that
    /// a budget finishes some renders and does not cut all of them short.
    pub fn is_in_doubt(&self) -> bool {
        let books = &*self.books.lock();
        let expected: Amount = books.running.values().copied().sum();
        let is_tight = |limit: &Limit| limit.part(expected) >= limit.left();
        let is_last = self
            .max_renders(books)
            .is_some_and(|max| books.renders + books.running.len() as u64 >= max);
        !books.running.is_empty() && (is_last || self.limits(books).iter().any(is_tight))
    }

    fn max_renders(&self, books: &Books) -> Option<u64> {
        self.set.renders.or(books.defaults.renders)
    }

    fn limits(&self, books: &Books) -> Vec<Limit> {
        let of = |cap: Cap, period, used: Amount| {
            let tokens = cap.tokens.map(|max| Limit {
                in_dollars: false,
                period,
                max: max as f64,
                used: used.tokens,
            });
            tokens.into_iter().chain(cap.usd.map(|max| Limit {
                in_dollars: true,
                period,
                max,
                used: used.usd,
            }))
        };
        let day = books.day.unwrap_or_default() + books.drawn + books.others.drawn;
        of(books.per_pass, Period::Pass, books.drawn)
            .chain(of(self.set.per_day, Period::Day, day))
            .chain(of(books.defaults.per_day, Period::DayByDefault, day))
            .collect()
    }
}

impl Drop for OpenBooks<'_> {
    fn drop(&mut self) {
        let Books {
            drawn,
            recorded,
            reserved,
            neighbours,
            ..
        } = &mut *self.0;
        if let Some(neighbours) = neighbours {
            neighbours.end_turn(Share {
                drawn: *drawn,
                recorded: *recorded,
                reserved: reserved.iter().copied().sum(),
            });
        }
    }
}

fn contract_of(node: &NodeName) -> &str {
    NodeName::split(node.as_str()).0
}

fn remove<T: PartialEq>(all: &mut Vec<T>, one: &T) {
    if let Some(at) = all.iter().position(|it| it == one) {
        all.swap_remove(at);
    }
}

impl Limit {
    fn left(&self) -> f64 {
        self.max - self.used
    }

    fn part(&self, amount: Amount) -> f64 {
        if self.in_dollars {
            amount.usd
        } else {
            amount.tokens
        }
    }

    /// What is left and what a render has spent, in tokens. Dollars count as the output that they would buy.
    fn room(&self, spent: Amount, each: Amount) -> f64 {
        (self.left() + self.part(spent)) / self.part(each)
    }

    fn setting(&self) -> &'static str {
        match (self.period != Period::Pass, self.in_dollars) {
            (false, false) => "--max-tokens",
            (false, true) => "--max-cost",
            (true, false) => "prose.maxTokensPerDay",
            (true, true) => "prose.maxCostPerDay",
        }
    }

    fn next_step(&self) -> String {
        let setting = self.setting();
        match self.period {
            Period::Pass => format!("run another, or raise `{setting}`"),
            Period::Day => format!("wait, or raise `{setting}`"),
            Period::DayByDefault => format!("wait, set `{setting}`, or {OWN_BUDGET}"),
        }
    }

    /// For a render that needs more than all that is left.
    fn way_to_more(&self) -> String {
        if self.period == Period::DayByDefault {
            self.next_step()
        } else {
            format!("raise `{}`", self.setting())
        }
    }

    fn explain(&self, state: &str) -> String {
        let used = if self.in_dollars {
            Dollars::exactly(self.used).to_string()
        } else {
            self.used.to_string()
        };
        match self.period {
            Period::Pass => format!("{self} {state}; {}", self.next_step()),
            _ => format!(
                "{self} {state} ({used} in the last 24 hours); {}",
                self.next_step()
            ),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let max = if self.in_dollars {
            Dollars::exactly(self.max).to_string()
        } else {
            format!("{} tokens", self.max)
        };
        match self.period {
            Period::Pass => write!(f, "the budget of {max} for this pass"),
            Period::Day => write!(f, "the budget of {max} a day"),
            Period::DayByDefault => write!(f, "the default budget of {max} a day"),
        }
    }
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens + other.tokens,
            usd: self.usd + other.usd,
        }
    }
}

impl std::ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            tokens: self.tokens - other.tokens,
            usd: self.usd - other.usd,
        }
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), std::ops::Add::add)
    }
}
