//! Sends a page's requests for blocks: side by side to a provider, and one at a time to a program.
//!
//! Of a reply that is cut off, the whole results are kept, and the other blocks are asked for in halves.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;

use serde_json::Value;

use super::answers::{self, Turn};
use super::request::{Batch, Item, MAX_BYTES, Refused, batches};
use super::{BlockOrder, prompt, unwritable};
use crate::host::settings::Agent;
use crate::host::tape::{Recording, Tape};
use crate::pure::id::Digest;
use crate::pure::ledger::Cost;
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};
use crate::render::agent::{self, Caller, results};
use crate::render::prompt::Prompt;
use crate::render::report::Report;
use crate::render::{Attempt, Cause, Render, Stop, grants, replay};

/// After so many replies that were cut off within a single block, a page is asked for no more.
const MAX_LONE_CUTS: usize = 3;
/// Marks the recording of a reply that was cut off. No block has this id.
const CUT_OFF: &str = "cut_off";

pub struct Asker<'a> {
    render: &'a Render<'a>,
    /// What all requests so far have spent and said.
    pub total: Attempt,
    pub requests: usize,
    /// Why the gate refused the page, during the second try.
    pub refusal: Option<String>,
}

/// The blocks of one turn.
struct Queue<'i> {
    turn: Turn,
    waiting: VecDeque<Vec<Item<'i>>>,
    failed: Vec<Item<'i>>,
    /// The last reply was cut off before any result, so only one request is risked at a time.
    is_wary: bool,
    lone_cuts: usize,
}

enum Begun {
    Ended(Reply),
    /// It is to be sent to the provider.
    Prepared {
        key: Digest,
        prompt: Prompt,
    },
}

enum Reply {
    /// The error is a reply that cannot be read, which is worth asking for again.
    Whole(Result<Truth, Objection>),
    /// The request was too much for the model, and these results came first.
    CutOff(Truth),
    /// The render ends, and these results came first.
    Stopped(Truth, Stop),
}

/// A request to the provider that has ended.
struct Returned<'i> {
    batch: Vec<Item<'i>>,
    key: Digest,
    prompt: Prompt,
    attempt: std::thread::Result<Attempt>,
}

impl<'a> Asker<'a> {
    pub fn new(render: &'a Render<'a>) -> Self {
        Self {
            render,
            total: Attempt::default(),
            requests: 0,
            refusal: None,
        }
    }

    pub fn ask_all(&mut self, blocks: &mut BlockOrder) -> Result<(), Stop> {
        let mut waiting = Vec::new();
        for (place, ask) in blocks.asks.iter().enumerate() {
            let earlier = blocks.answers.get(&ask.key).cloned();
            let refused = earlier.map(|it| Refused {
                result: Some(it),
                reason: "the page was refused".to_owned(),
            });
            waiting.push(Item {
                id: format!("b{}", place + 1),
                ask,
                refused,
                doubted: None,
            });
        }
        // A reply may have failed by its length, so the second requests are smaller.
        for (limit, turn) in [(MAX_BYTES, Turn::First), (MAX_BYTES / 2, Turn::Last)] {
            let mut queue = Queue {
                turn,
                waiting: batches(waiting, limit).into(),
                failed: Vec::new(),
                is_wary: false,
                lone_cuts: 0,
            };
            self.drain(blocks, &mut queue)?;
            let mut failed = queue.failed;
            failed.sort_by(|a, b| (a.id.len(), &a.id).cmp(&(b.id.len(), &b.id)));
            waiting = answers::judge_page(blocks, failed, turn)?;
        }
        let describe = |item: &Item| {
            let reason = item.refused.as_ref().map_or("", |refused| &refused.reason);
            format!("{}:{}: {reason}", blocks.source, item.ask.line)
        };
        if waiting.is_empty() {
            return Ok(());
        }
        let reasons: Vec<_> = waiting.iter().map(describe).collect();
        let count = text::count(reasons.len(), "block");
        let message = format!(
            "{count} failed twice: {}; the other answers are kept, so a retry buys only what failed",
            text::list(&reasons, 3)
        );
        Err(Stop::failed("block_invalid", message))
    }

    /// After a stop nothing more is sent, but the replies that are on their way are paid for, and are kept.
    fn drain<'i>(&mut self, blocks: &mut BlockOrder, queue: &mut Queue<'i>) -> Result<(), Stop> {
        let caller = Caller::of(self.render);
        let (sender, receiver) = mpsc::channel();
        let mut under_way = 0;
        let mut ended = Ok(());
        std::thread::scope(|scope| {
            loop {
                let has_room = ended.is_ok() && under_way < self.at_once(queue);
                let taken = if has_room && let Some(batch) = queue.next(self.limit()) {
                    match self.begin(blocks, &batch) {
                        Ok(Begun::Prepared { key, prompt }) => {
                            let sender = sender.clone();
                            under_way += 1;
                            scope.spawn(move || {
                                let ask = || agent::ask_for_blocks(caller, &prompt);
                                let attempt = catch_unwind(AssertUnwindSafe(ask));
                                // The receiver outlives this thread.
                                let _ = sender.send(Returned {
                                    batch,
                                    key,
                                    prompt,
                                    attempt,
                                });
                            });
                            continue;
                        }
                        Ok(Begun::Ended(reply)) => self.take(blocks, queue, batch, reply),
                        Err(stop) => Err(stop),
                    }
                } else if under_way > 0
                    && let Ok(returned) = receiver.recv()
                {
                    under_way -= 1;
                    let mut attempt = returned
                        .attempt
                        .unwrap_or_else(|panic| resume_unwind(panic));
                    agent::explain_refusal(self.render, &mut attempt);
                    let reply = self.end(returned.key, Some(&returned.prompt), attempt);
                    self.take(blocks, queue, returned.batch, reply)
                } else {
                    break;
                };
                if ended.is_ok() {
                    ended = taken;
                }
            }
        });
        ended
    }

    fn is_agent(&self) -> bool {
        self.render.order.intent.runtime.command.is_none()
    }

    fn asks_provider(&self) -> bool {
        let agent = &self.render.order.settings.agent;
        self.is_agent() && matches!(agent, Some(Agent::OpenAi | Agent::Anthropic))
    }

    fn tape(&self) -> Option<&'a Tape> {
        let tape = self.render.order.settings.tape.as_deref();
        tape.filter(|_| self.is_agent())
    }

    /// A test must make the same requests each time, in whatever order replies come.
    fn is_side_by_side(&self) -> bool {
        self.asks_provider() && self.tape().is_none()
    }

    fn at_once(&self, queue: &Queue) -> usize {
        if self.is_side_by_side() && !queue.is_wary {
            self.render.order.settings.jobs_with_waiting
        } else {
            1
        }
    }

    /// The most bytes in a request, by what the pass has seen.
    fn limit(&self) -> usize {
        let fits = &self.render.workspace.scratch.fits;
        let learnt = fits.limit(&self.render.order.intent.path);
        learnt
            .filter(|_| self.is_side_by_side())
            .unwrap_or(MAX_BYTES)
    }

    fn begin(&mut self, blocks: &BlockOrder, batch: &[Item]) -> Result<Begun, Stop> {
        let render = self.render;
        let batch = Batch::new(blocks, batch);
        let key = batch.key(render.order.key);
        if let Some(recording) = self.tape().and_then(|tape| tape.play(key)) {
            return Ok(Begun::Ended(self.play(recording)));
        } else if self.tape().is_some_and(|tape| !tape.records) {
            return Err(Stop::Missing(replay::NO_RECORDING.to_owned()));
        }
        if self.total.report.has_spent() && !self.is_side_by_side() {
            // A command says what it has spent only as it ends.
            let spent = self.total.report.tokens.unwrap_or_default();
            render.meter.begin_after(spent.whole())?;
        } else if self.is_agent() {
            render.meter.begin()?;
        }
        if self.asks_provider() {
            let prompt = self.prompt(blocks, &batch)?;
            return Ok(match agent::known_refusal(render) {
                Some(refused) => Begun::Ended(self.end(key, Some(&prompt), refused)),
                None => Begun::Prepared { key, prompt },
            });
        }
        let workspace = render.workspace;
        let _ = std::fs::remove_file(workspace.out().join("truth.json"));
        workspace
            .put(&workspace.blocks(), &batch.file(), false)
            .map_err(unwritable)?;
        if let Some(command) = &render.order.intent.runtime.command {
            return Ok(Begun::Ended(self.end(
                key,
                None,
                render.shell(command, None),
            )));
        }
        let agent = render.order.settings.agent.as_ref();
        let agent = agent.ok_or(Stop::Missing(grants::NO_AGENT.to_owned()))?;
        let prompt = self.prompt(blocks, &batch)?;
        let attempt = agent::attempt(agent, render, &prompt);
        Ok(Begun::Ended(self.end(key, Some(&prompt), attempt)))
    }

    fn prompt(&self, blocks: &BlockOrder, batch: &Batch) -> Result<Prompt, Stop> {
        let mut prompt = prompt::of(self.render, blocks, batch)?;
        if let Some(why) = &self.refusal {
            prompt.findings +=
                &format!("\n# The page was refused\n\n{}\n", prompt::as_context(why));
        }
        Ok(prompt)
    }

    /// Counts and records an attempt, and reads its reply.
    fn end(&mut self, key: Digest, prompt: Option<&Prompt>, attempt: Attempt) -> Reply {
        let render = self.render;
        if let Some(prompt) = prompt {
            let which = format!("request {}", self.requests + 1);
            render.transcribe_try(&which, &prompt.text(), &attempt);
        }
        let cost = attempt
            .report
            .cost(self.is_agent(), |text| render.scrub(text));
        let declared = attempt.report.fault(&render.order.intent.errors);
        self.count(attempt.report, attempt.stderr);
        let written = || std::fs::read(render.workspace.out().join("truth.json"));
        let bytes = if self.asks_provider() {
            attempt.stdout
        } else if self.is_agent() {
            written().unwrap_or_default()
        } else {
            written().unwrap_or(attempt.stdout)
        };
        let read = json::parse_truth(&bytes)
            .map(results::by_id)
            .map_err(|error| match bytes.is_empty() && !self.asks_provider() {
                true => Objection("it wrote no answer to `$PROSE_OUT/truth.json`".to_owned()),
                false => Objection(format!("the reply {error}")),
            });
        let reply = match declared.map(Stop::Failed).or(attempt.stop) {
            None => Reply::Whole(read),
            Some(Stop::Failed(fault)) if matches!(fault.cause, Cause::CutOff | Cause::TooLong) => {
                Reply::CutOff(read.unwrap_or_default())
            }
            Some(Stop::Failed(fault)) if self.is_agent() && fault.code == "reply_invalid" => {
                Reply::Whole(Err(fault.message.into()))
            }
            Some(stop) if self.asks_provider() => Reply::Stopped(read.unwrap_or_default(), stop),
            Some(stop) => Reply::Stopped(Truth::new(), stop),
        };
        self.record(key, cost, &reply);
        reply
    }

    fn take<'i>(
        &self,
        blocks: &mut BlockOrder,
        queue: &mut Queue<'i>,
        batch: Vec<Item<'i>>,
        reply: Reply,
    ) -> Result<(), Stop> {
        let render = self.render;
        let fits = &render.workspace.scratch.fits;
        let job = &render.order.intent.path;
        let bytes: usize = batch.iter().map(|item| item.ask.text.len()).sum();
        let (results, stop) = match reply {
            Reply::Whole(reply) => {
                fits.note_answered(job, bytes);
                queue.is_wary = false;
                let failed = answers::take(render, blocks, batch, &reply, queue.turn)?;
                queue.failed.extend(failed);
                return Ok(());
            }
            Reply::CutOff(results) => (results, None),
            Reply::Stopped(results, stop) => (results, Some(stop)),
        };
        let is_alone = batch.len() == 1;
        let (answered, rest): (Vec<_>, Vec<_>) = batch
            .into_iter()
            .partition(|item| results.contains_key(&item.id));
        queue.is_wary = answered.is_empty();
        let failed = answers::take(render, blocks, answered, &Ok(results), queue.turn)?;
        queue.failed.extend(failed);
        if let Some(stop) = stop {
            return Err(stop);
        } else if !is_alone {
            fits.note_cut_off(job, bytes);
            queue.put_back(batches(rest, bytes / 2));
            return Ok(());
        }
        queue.lone_cuts += rest.len();
        let why = "it is too long for the model, or the model rambles";
        if let Some(item) = rest.first().filter(|_| queue.lone_cuts >= MAX_LONE_CUTS) {
            let place = format!("{}:{}", blocks.source, item.ask.line);
            let message = format!("{place}: {why}; choose a model that can write more");
            return Err(Stop::failed("block_invalid", message));
        }
        let failed = answers::take(render, blocks, rest, &Err(why.into()), queue.turn)?;
        queue.failed.extend(failed);
        Ok(())
    }

    fn count(&mut self, mut report: Report, stderr: Vec<u8>) {
        report.add_earlier(&self.total.report);
        report.nothing_ran &= self.requests == 0 || self.total.report.nothing_ran;
        self.total.report = report;
        self.total.stderr.extend(stderr);
        self.requests += 1;
    }

    fn play(&mut self, recording: &Recording) -> Reply {
        let report = Report {
            provider: Some(recording.cost.provider.clone()),
            model: recording.cost.model.clone(),
            tokens: Some(recording.cost.tokens),
            ..Report::default()
        };
        self.count(report, Vec::new());
        match recording.truth.clone() {
            Value::Object(results) if results.contains_key(CUT_OFF) => Reply::CutOff(results),
            Value::Object(results) => Reply::Whole(Ok(results)),
            why => Reply::Whole(Err(why.as_str().unwrap_or_default().into())),
        }
    }

    /// A reply that could not be read is recorded as the reason why.
    fn record(&self, key: Digest, cost: Cost, reply: &Reply) {
        let Some(tape) = self.tape() else { return };
        let truth = match reply {
            Reply::Whole(Ok(results)) => Value::from(results.clone()),
            Reply::Whole(Err(why)) => why.0.as_str().into(),
            Reply::CutOff(results) => {
                let mut marked = Value::from(results.clone());
                marked[CUT_OFF] = true.into();
                marked
            }
            Reply::Stopped(..) => return,
        };
        let secrets = &self.render.environment.secrets;
        if secrets.find(&json::line(&truth)).is_none() {
            let recording = Recording {
                node: self.render.order.node.clone(),
                cost,
                failed: None,
                truth,
                files: Default::default(),
            };
            tape.record(key, recording);
        }
    }
}

impl<'i> Queue<'i> {
    /// The next request, of at most so many bytes unless it is one block.
    fn next(&mut self, limit: usize) -> Option<Vec<Item<'i>>> {
        let batch = self.waiting.pop_front()?;
        self.put_back(batches(batch, limit));
        self.waiting.pop_front()
    }

    fn put_back(&mut self, batches: Vec<Vec<Item<'i>>>) {
        for batch in batches.into_iter().rev() {
            self.waiting.push_front(batch);
        }
    }
}
