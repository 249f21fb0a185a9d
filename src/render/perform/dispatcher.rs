//! Takes a script's leaves, answers them from the memo or has threads run them, and keeps the accounts.
//!
//! Answers are handed back in the order in which they were asked for, whichever came first. So identical calls
//! are numbered alike in every run, and find their own results again. Only a race takes them as they come.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::{Future, poll_fn};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::leaf::{Ended, Leaf, Lost};
use super::memo::{Entry, Memo};
use super::passage::Passage;
use super::{Failure, Flow, Memory, Performance, Performed, Stop, Unfinished, Watched, frame};
use crate::pure::id::Digest;
use crate::pure::ledger::{Called, Cost, Reason, Step, Tokens, Traced};
use crate::pure::plan::Amount;
use crate::pure::script::Retry;
use crate::pure::truth::Truth;
use crate::pure::truth::json::MAX_TRUTH_BYTES;
use crate::render::{self, Allowance};

const MAX_CALLS: usize = 100_000;
const MAX_BODIES: usize = 5_000_000;
/// Of all that a script's calls return and that it adds to its variables.
const MAX_HELD_BYTES: usize = 64 << 20;

pub(super) struct Dispatcher<'a> {
    pub stage: &'a Performance<'a>,
    /// The cap of the whole script.
    pub cap: Arc<Allowance>,
    pub watched: Watched,
    pub memory: RefCell<Memory>,
    /// The persistent agents that have a session under way.
    busy: RefCell<HashSet<String>>,
    /// A branch that waits for its turn may now go on.
    is_stirred: Cell<bool>,
    pub outbox: RefCell<Value>,
    pub passage: RefCell<Passage>,
    has_gates: bool,
    books: RefCell<Books>,
    races: Cell<usize>,
    bodies: Cell<usize>,
    held: Cell<usize>,
    started: Cell<Instant>,
}

struct Books {
    memo: Memo,
    cost: Cost,
    warnings: Vec<String>,
    /// How many of each distinct leaf have been asked for.
    asked: HashMap<Digest, u32>,
    tickets: usize,
    queued: BTreeMap<usize, Queued>,
    running: HashMap<usize, Arc<AtomicBool>>,
    /// What the script still waits for, with the answer once there is one.
    open: BTreeMap<usize, Option<Result<Value, Failure>>>,
    handed: Option<(usize, Result<Value, Failure>)>,
    trace: BTreeMap<usize, Traced>,
    paying: HashSet<String>,
    halt: Option<Unfinished>,
    /// What was spent on leaves that gave no result.
    lost: Amount,
}

/// Withdraws its leaf if the branch that asked for it is dropped.
struct Ticket<'d>(&'d Dispatcher<'d>, usize);

pub(super) struct Race<'d>(&'d Cell<usize>);

/// One session's hold on its agent's memory.
pub(super) struct Turn<'d>(&'d Dispatcher<'d>, &'d str);

type Queued = (Leaf, Digest, Retry, Arc<Allowance>);
type Finished = (usize, Digest, String, Ended);

impl<'a> Dispatcher<'a> {
    pub fn new(stage: &'a Performance<'a>, watched: Watched, memo: Memo, memory: Memory) -> Self {
        let (warnings, asked, tickets, queued, running, open, handed, trace, paying, halt) =
            Default::default();
        let books = Books {
            memo,
            cost: Cost::free(Cost::SCRIPT),
            warnings,
            asked,
            tickets,
            queued,
            running,
            open,
            handed,
            trace,
            paying,
            halt,
            lost: Amount::default(),
        };
        let root = stage.callables.intent();
        Self {
            stage,
            cap: Allowance::of(root, stage.settings.max_tokens_per_render, None),
            watched,
            busy: RefCell::default(),
            is_stirred: false.into(),
            memory: memory.into(),
            outbox: RefCell::default(),
            passage: RefCell::default(),
            has_gates: stage.callables.library.reaches_a_gate(stage.callables.root),
            books: books.into(),
            races: 0.into(),
            bodies: 0.into(),
            held: 0.into(),
            started: Instant::now().into(),
        }
    }

    pub async fn ask(&self, leaf: Leaf, retry: Retry, cap: &Arc<Allowance>) -> Flow<Value> {
        let ticket = self.submit(leaf, retry, cap)?;
        let answer = poll_fn(|_| {
            self.books
                .borrow_mut()
                .handed
                .take_if(|(number, _)| *number == ticket.1)
                .map_or(Poll::Pending, |(_, answer)| Poll::Ready(answer))
        })
        .await?;
        if self.has_gates {
            self.passage.borrow_mut().see(&answer);
        }
        self.grow(&answer, 0).map(|()| answer)
    }

    /// Does work whose time does not count towards the script's deadline.
    pub fn off_the_clock<T>(&self, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        self.started.update(|started| started + began.elapsed());
        result
    }

    fn submit(&self, leaf: Leaf, retry: Retry, cap: &Arc<Allowance>) -> Flow<Ticket<'_>> {
        let books = &mut *self.books.borrow_mut();
        let digest = leaf.digest(self.stage);
        if books.tickets == MAX_CALLS {
            return Err(self.limit("it makes more calls than the limit of 100,000"));
        }
        let number = books.tickets;
        let earlier = books.asked.entry(digest).or_default();
        let id = Digest::of(format!("{digest} {earlier}"));
        (books.tickets, *earlier) = (number + 1, *earlier + 1);
        let known = books.memo.reuse(id).map(
            |Entry {
                 function,
                 value,
                 tokens,
             }| {
                let tokens = Tokens {
                    reused: tokens.fresh.saturating_add(tokens.reused),
                    ..Tokens::default()
                };
                books.cost.tokens += tokens;
                books.trace.insert(
                    number,
                    Traced {
                        call: function.clone(),
                        outcome: Called::Reused,
                        tokens,
                    },
                );
                value.clone()
            },
        );
        books.queued.extend(
            known
                .is_none()
                .then_some((number, (leaf, id, retry, cap.clone()))),
        );
        books.open.insert(number, known.map(Ok));
        Ok(Ticket(self, number))
    }

    /// Waits until no other session of this agent is under way.
    pub async fn turn<'d>(&'d self, agent: &'d str) -> Turn<'d> {
        let is_free = || self.busy.borrow_mut().insert(agent.to_owned());
        poll_fn(|_| {
            if is_free() {
                Poll::Ready(Turn(self, agent))
            } else {
                Poll::Pending
            }
        })
        .await
    }

    pub fn race(&self) -> Race<'_> {
        self.races.update(|races| races + 1);
        Race(&self.races)
    }

    /// Runs the script to its end, and then waits for leaves that are still running, since they may be paid for.
    pub fn drive(&self, script: impl Future<Output = Flow<Value>>) -> Flow<Value> {
        let (outbox, inbox) = mpsc::channel::<std::thread::Result<Finished>>();
        let receive = || {
            if let Ok(finished) = inbox.recv_timeout(Duration::from_millis(100)) {
                self.take(finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            }
        };
        std::thread::scope(|scope| {
            let mut script = Box::pin(script);
            let result = 'script: loop {
                if let Poll::Ready(result) = script
                    .as_mut()
                    .poll(&mut Context::from_waker(Waker::noop()))
                {
                    break result;
                }
                while !self.is_stirred.take() && !self.hand_over() {
                    while let Some((number, (leaf, id, retry, cap), stop)) = self.next_to_start() {
                        let stage = self.stage;
                        let outbox = outbox.clone();
                        let work = move || {
                            (
                                number,
                                id,
                                leaf.name(stage),
                                render::until(stop, || leaf.run(stage, id, retry, &cap)),
                            )
                        };
                        scope.spawn(move || {
                            drop(
                                outbox.send(std::panic::catch_unwind(
                                    std::panic::AssertUnwindSafe(work),
                                )),
                            )
                        });
                    }
                    let halt = self.books.borrow_mut().halt.take();
                    if let Err(stop) =
                        halt.map_or_else(|| self.in_time(), |halt| Err(Stop::Halt(halt.into())))
                    {
                        break 'script Err(stop);
                    }
                    receive();
                }
            };
            drop(script);
            while !self.books.borrow().running.is_empty() {
                if self.in_time().is_err() {
                    self.books
                        .borrow()
                        .running
                        .values()
                        .for_each(|stop| stop.store(true, Ordering::Relaxed));
                }
                receive();
            }
            result
        })
    }

    fn hand_over(&self) -> bool {
        let books = &mut *self.books.borrow_mut();
        let next = books
            .open
            .iter()
            .take(if self.races.get() > 0 { usize::MAX } else { 1 })
            .find(|(_, answer)| answer.is_some())
            .map(|(number, _)| *number);
        books.handed = next.and_then(|number| Some((number, books.open.remove(&number)??)));
        books.handed.is_some()
    }

    fn next_to_start(&self) -> Option<(usize, Queued, Arc<AtomicBool>)> {
        let books = &mut *self.books.borrow_mut();
        let stage = self.stage;
        let (_, (leaf, .., cap)) = books
            .queued
            .first_key_value()
            .filter(|_| books.halt.is_none() && books.running.len() < stage.settings.jobs)?;
        if (leaf.needs_agent(stage) || books.paying.contains(&leaf.name(stage)))
            && let Some(reason) = self.out_of_tokens(if leaf.needs_agent(stage) {
                &self.cap
            } else {
                cap
            })
        {
            books.halt = Some(Unfinished::Failed(reason, Vec::new()));
            return None;
        }
        let (number, work) = books.queued.pop_first()?;
        Some((
            number,
            work,
            books.running.entry(number).or_default().clone(),
        ))
    }

    /// Why no further paid leaf may start, if none may.
    fn out_of_tokens(&self, cap: &Allowance) -> Option<Reason> {
        let intent = self.stage.callables.intent();
        if cap.left() <= 0 {
            return Some(cap.stop());
        }
        // A recording is played for nothing.
        let why = self
            .stage
            .budget
            .lack(Default::default())
            .filter(|_| self.stage.settings.tape.is_none())?;
        Some(Reason {
            room: Some(0),
            ..Reason::new(Reason::BUDGET, why.to_string(), &intent.path)
        })
    }

    fn take(
        &self,
        (
            number,
            id,
            function,
            Ended {
                result,
                costs,
                warnings,
            },
        ): Finished,
    ) {
        let books = &mut *self.books.borrow_mut();
        let tokens = costs.iter().map(|cost| cost.tokens).sum();
        let paid = costs.iter().rfind(|cost| cost.is_paid());
        books.running.remove(&number);
        books.cost.tokens += tokens;
        for Cost {
            provider,
            model,
            tokens,
            ..
        } in costs.iter().filter(|cost| cost.is_paid())
        {
            if result.is_err() {
                books.lost = books.lost + self.stage.budget.amount(model.as_deref(), *tokens);
            }
            let steps = &mut books.cost.steps;
            match steps
                .binary_search_by_key(&(provider, model), |step| (&step.provider, &step.model))
            {
                Ok(at) => steps[at].tokens += *tokens,
                Err(at) => {
                    let node = self.stage.node.clone();
                    let provider = provider.clone();
                    let model = model.clone();
                    steps.insert(
                        at,
                        Step {
                            node,
                            provider,
                            model,
                            tokens: *tokens,
                        },
                    );
                }
            }
        }
        books.cost.unknown |= costs.iter().any(|cost| cost.unknown);
        books.warnings.extend(
            warnings
                .into_iter()
                .map(|warning| format!("{function}: {warning}")),
        );
        if let Some(cost) = paid {
            books.paying.insert(function.clone());
            // The same whichever leaf ends first.
            if books.cost.provider == Cost::SCRIPT
                || (&cost.provider, &cost.model) < (&books.cost.provider, &books.cost.model)
            {
                (books.cost.provider, books.cost.model) =
                    (cost.provider.clone(), cost.model.clone());
            }
        }
        books.trace.insert(
            number,
            Traced {
                call: function.clone(),
                outcome: if result.is_ok() {
                    Called::Ran
                } else {
                    Called::Failed
                },
                tokens,
            },
        );
        // No `catch` can mend the script's own cap.
        let result = match (result, self.cap.reached()) {
            (Err(Lost::Failed(failure)), Some(reason)) if failure.name == Reason::TOKEN_LIMIT => {
                Err(Lost::Halted(Unfinished::Failed(reason, failure.stderr)))
            }
            (result, _) => result,
        };
        let answer = match result {
            Ok(value) => {
                if let Err(error) = books.memo.note(
                    id,
                    Entry {
                        function,
                        value: value.clone(),
                        tokens,
                    },
                    paid.is_some(),
                ) {
                    books.warnings.push(format!(
                        "a paid call could not be put in the journal: {error}"
                    ));
                }
                Ok(value)
            }
            Err(Lost::Failed(failure)) => Err(failure),
            Err(Lost::Halted(why)) => {
                return books.halt = books
                    .halt
                    .take()
                    .or(books.open.contains_key(&number).then_some(why));
            }
        };
        books
            .open
            .entry(number)
            .and_modify(|slot| *slot = Some(answer));
    }

    pub fn close(self, result: Result<Truth, Unfinished>) -> Performed {
        let Books {
            memo,
            mut cost,
            mut warnings,
            trace,
            lost,
            ..
        } = self.books.into_inner();
        if matches!(&cost.steps[..], [only] if only.tokens == cost.tokens) {
            cost.steps.clear();
        }
        // What was spent must reach the ledger, so after that nothing is merely put off.
        let has_spent = cost.unknown || cost.tokens.fresh > 0;
        let result = result.map_err(|why| match why {
            Unfinished::Deferred(why) | Unfinished::AgentUnavailable(why) if has_spent => {
                self.stage.failed(Failure::new(Reason::UNAVAILABLE, why))
            }
            Unfinished::Failed(reason, _) if reason.room.is_some() && !has_spent => {
                Unfinished::Deferred(reason.message)
            }
            // Finished calls are not bought again, so only the room that the others had is known to be too little.
            Unfinished::Failed(reason, stderr) if reason.room.is_some() => Unfinished::Failed(
                Reason {
                    room: Some(self.stage.budget.room(None, lost)),
                    ..reason
                },
                stderr,
            ),
            Unfinished::Interrupted if has_spent => self
                .stage
                .failed(Failure::new("interrupted", "the pass was interrupted")),
            other => other,
        });
        warnings.sort();
        warnings.dedup();
        let passage = self.passage.into_inner();
        Performed {
            result,
            cost,
            memo,
            memory: self.memory.into_inner(),
            outbox: self.outbox.into_inner(),
            trace: trace.into_values().collect(),
            warnings,
            answers: passage.has_met_a_gate.then_some(passage.answers),
            is_at_cap: self.cap.reached().is_some(),
        }
    }

    pub fn limit(&self, message: impl Into<String>) -> Stop {
        Stop::Halt(self.stage.failed(Failure::new("limit", message)).into())
    }

    fn in_time(&self) -> Flow<()> {
        let late = || {
            format!(
                "the script took longer than {}s; raise `timeout` under `### Runtime` if it needs more",
                self.stage.time.as_secs()
            )
        };
        let has_script = self.stage.callables.is_scripted();
        match () {
            _ if render::interrupted() => Err(Stop::Halt(Unfinished::Interrupted.into())),
            _ if has_script && self.started.get().elapsed() > self.stage.time => Err(Stop::Halt(
                self.stage.failed(Failure::new("timeout", late())).into(),
            )),
            _ => Ok(()),
        }
    }

    /// For each body that is entered.
    pub fn tick(&self) -> Flow<()> {
        self.bodies.update(|count| count + 1);
        if self.bodies.get() > MAX_BODIES {
            Err(self.limit("it runs more steps than the limit of 5,000,000"))
        } else {
            self.in_time()
        }
    }

    /// Its size, if it can be held this many levels down.
    pub fn weigh(&self, value: &Value, level: usize) -> Flow<usize> {
        frame::weight(value, 100usize.saturating_sub(level))
            .filter(|size| *size <= MAX_TRUTH_BYTES)
            .ok_or_else(|| self.limit("a value is past the limit of 32 MiB and 100 levels"))
    }

    /// Counts one more part of a value that is being built.
    pub fn gather(&self, size: &mut usize, part: &Value) -> Flow<()> {
        *size += self.weigh(part, 0)?;
        if *size > MAX_TRUTH_BYTES {
            Err(self.limit("a value is past the limit of 32 MiB"))
        } else {
            Ok(())
        }
    }

    pub fn grow(&self, value: &Value, level: usize) -> Flow<()> {
        self.held.set(self.held.get() + self.weigh(value, level)?);
        if self.held.get() > MAX_HELD_BYTES {
            Err(self.limit("its results and lists are past the limit of 64 MiB"))
        } else {
            Ok(())
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let books = &mut *self.0.books.borrow_mut();
        books.open.remove(&self.1);
        books.queued.remove(&self.1);
        if self.0.races.get() > 0
            && let Some(stop) = books.running.get(&self.1)
        {
            stop.store(true, Ordering::Relaxed);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.busy.borrow_mut().remove(self.1);
        self.0.is_stirred.set(true);
    }
}

impl Drop for Race<'_> {
    fn drop(&mut self) {
        self.0.update(|races| races - 1);
    }
}
