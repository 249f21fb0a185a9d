//! A render by block: asks for the blocks in requests that a reply can hold, checks each answer, and gates the page.

mod answers;
mod prompt;
mod request;

use serde_json::Value;

use self::answers::Turn;
pub use self::request::MAX_BYTES;
use self::request::{Batch, Item, Refused, batches};
use super::output::vetting;
use super::report::Report;
use super::{
    Attempt, Cause, Fault, Order, Outcome, Output, Render, Stop, Workspace, agent, grants, replay,
};
use crate::host::tape::{Recording, Tape};
use crate::pure::blocks::{Answers, Ask, Corrections, Plan};
use crate::pure::glob;
use crate::pure::id::Digest;
use crate::pure::ledger::Cost;
use crate::pure::live::{Format, LiveCode};
use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};

pub struct BlockOrder<'a> {
    pub plan: &'a Plan,
    pub source: &'a str,
    pub target: &'a str,
    /// The blocks that have no answer yet.
    pub asks: &'a [&'a Ask],
    pub answers: &'a mut Answers,
    /// What people wrote, of which a request shows a few as examples.
    pub corrections: &'a Corrections,
    /// Keeps the answers of one request, so that they are not bought again.
    pub note: &'a mut Note<'a>,
    /// Makes the page.
    pub splice: &'a mut dyn FnMut(&Answers) -> String,
}

pub type Note<'a> = dyn FnMut(&[(&Ask, &str)]) -> std::io::Result<()> + 'a;

struct Asker<'a> {
    render: &'a Render<'a>,
    /// What all requests so far have spent and said.
    total: Attempt,
    requests: usize,
    /// Why the gate refused the page, during the second try.
    refusal: Option<String>,
}

pub fn by_block(workspace: &Workspace, order: &Order, blocks: &mut BlockOrder) -> Outcome {
    let render = match Render::new(workspace, order) {
        Ok(render) => render,
        Err(why) => return Outcome::Deferred(why.0),
    };
    let mut asker = Asker {
        render: &render,
        total: Attempt::default(),
        requests: 0,
        refusal: None,
    };
    let mut result = asker.try_page(blocks);
    if let Some(fault) =
        judged(&mut result).filter(|_| asker.requests > 0 && order.intent.runtime.command.is_none())
    {
        asker.refusal = Some(render.refusal(fault));
        // A second try that cannot start leaves the first refusal standing.
        result = match asker.try_page(blocks) {
            Err(Stop::Missing(_)) => result,
            mended => mended,
        };
    }
    if let Some(fault) = judged(&mut result).filter(|_| !blocks.plan.asks.is_empty()) {
        let node = text::shell_word(order.node.as_str());
        fault.message += &format!(
            "; a retry keeps its answers, and `git prose trigger {node}` asks for them again"
        );
    }
    let Asker {
        mut total,
        requests,
        ..
    } = asker;
    if requests == 0 {
        total.report.provider = Some(Cost::SPLICE.to_owned());
    }
    match &result {
        Err(Stop::Missing(why)) if why == replay::NO_RECORDING && !total.report.has_spent() => {
            Outcome::Deferred(why.clone())
        }
        _ => render.conclude(
            result,
            total,
            requests > 0 && order.intent.runtime.command.is_none(),
        ),
    }
}

/// The fault, if it is the contract's verdict on the finished page.
fn judged(result: &mut Result<Output, Stop>) -> Option<&mut Fault> {
    let Err(Stop::Failed(fault)) = result else {
        return None;
    };
    let is_verdict =
        ["check_failed", "postcondition_failed", vetting::UNSAFE].contains(&fault.code.as_str());
    (is_verdict && fault.cause != Cause::CannotCheck).then_some(fault)
}

/// Answers that are harmless one by one can make live code together, or of the text around them.
fn vet(blocks: &mut BlockOrder, page: &str) -> Result<(), Fault> {
    let format = Format::of(blocks.target).unwrap_or(Format::Markdown);
    let live = LiveCode::of(format, page.as_bytes());
    if live.is_empty() {
        return Ok(());
    }
    let unanswered: Answers = blocks
        .plan
        .asks
        .iter()
        .map(|ask| (ask.key, ask.text.clone()))
        .collect();
    let known = LiveCode::of(format, (blocks.splice)(&unanswered).as_bytes());
    // The last page that is spliced is the one that is remembered.
    (blocks.splice)(blocks.answers);
    live.beyond(&known)
        .map_or(Ok(()), |code| Err(vetting::adds_code(blocks.target, code)))
}

fn unwritable(error: std::io::Error) -> Stop {
    Stop::Missing(format!("its files cannot be written: {error}"))
}

/// Puts the page in the workspace, and takes away whatever else the gate would publish.
fn leave_only(render: &Render, target: &str, page: &str) -> std::io::Result<()> {
    let workspace = render.workspace;
    let project = render.workspace.project();
    let is_input = |path: &str| {
        render
            .order
            .given
            .iter()
            .any(|(given, hash)| given == path && hash.is_some())
    };
    for entry in walkdir::WalkDir::new(&project)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
    {
        let path = entry
            .path()
            .strip_prefix(&project)
            .unwrap_or(entry.path())
            .to_string_lossy();
        let leads_to_page = glob::is_under(target, &path);
        if leads_to_page || (render.publishes(&path) && !is_input(&path)) {
            std::fs::remove_file(entry.path())?;
        }
    }
    std::fs::remove_dir_all(workspace.out())?;
    std::fs::create_dir(workspace.out())?;
    workspace.put(&project.join(target), page.as_bytes(), false)
}

impl Asker<'_> {
    fn try_page(&mut self, blocks: &mut BlockOrder) -> Result<Output, Stop> {
        self.ask_all(blocks)?;
        let page = (blocks.splice)(blocks.answers);
        if self.render.order.intent.runtime.command.is_none() && !blocks.plan.asks.is_empty() {
            vet(blocks, &page)?;
        }
        leave_only(self.render, blocks.target, &page).map_err(unwritable)?;
        self.render.gate(&Attempt::default(), false)
    }

    fn ask_all(&mut self, blocks: &mut BlockOrder) -> Result<(), Stop> {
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
            let mut failed = Vec::new();
            for batch in batches(waiting, limit) {
                let reply = self.request(blocks, &batch)?;
                failed.extend(answers::take(self.render, blocks, batch, &reply, turn)?);
            }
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
            "{count} failed twice, and a retry asks for no other: {}",
            text::list(&reasons, 3)
        );
        Err(Stop::failed("block_invalid", message))
    }

    /// The answers to one request. The inner error is a reply that cannot be read, which is worth asking for again.
    fn request(
        &mut self,
        blocks: &BlockOrder,
        batch: &[Item],
    ) -> Result<Result<Truth, Objection>, Stop> {
        let Render {
            workspace,
            order,
            meter,
            ..
        } = self.render;
        let is_agent = order.intent.runtime.command.is_none();
        let batch = Batch::new(blocks, batch);
        let key = batch.key(order.key);
        let tape = order.settings.tape.as_deref().filter(|_| is_agent);
        if let Some(recording) = tape.and_then(|tape| tape.play(key)) {
            return self.play(recording);
        } else if tape.is_some_and(|tape| !tape.records) {
            return Err(Stop::Missing(replay::NO_RECORDING.to_owned()));
        }
        if self.total.report.has_spent() {
            // A command says what it has spent only as it ends.
            meter.begin_after(self.total.report.tokens.unwrap_or_default().whole())?;
        } else if is_agent {
            meter.begin()?;
        }
        let truth = workspace.out().join("truth.json");
        let _ = std::fs::remove_file(&truth);
        workspace
            .put(&workspace.blocks(), &batch.file(), false)
            .map_err(unwritable)?;
        let attempt = self.attempt(blocks, &batch)?;
        let cost = attempt
            .report
            .cost(is_agent, |text| self.render.scrub(text));
        let declared = attempt.report.fault(&order.intent.errors).map(Stop::Failed);
        let printed = if is_agent { Vec::new() } else { attempt.stdout };
        self.count(attempt.report, attempt.stderr);
        let reply = match declared.or(attempt.stop) {
            Some(Stop::Failed(fault)) if is_agent && fault.code == "reply_invalid" => {
                Err(fault.message.into())
            }
            Some(stop) => return Err(stop),
            None => json::parse_truth(&std::fs::read(truth).unwrap_or(printed))
                .map_err(|error| format!("the reply {error}").into()),
        };
        if let Some(tape) = tape {
            self.record(tape, key, cost, &reply);
        }
        Ok(reply)
    }

    fn attempt(&self, blocks: &BlockOrder, batch: &Batch) -> Result<Attempt, Stop> {
        let Order {
            intent, settings, ..
        } = self.render.order;
        if let Some(command) = &intent.runtime.command {
            return Ok(self.render.shell(command, None));
        }
        let agent = settings
            .agent
            .as_ref()
            .ok_or(Stop::Missing(grants::NO_AGENT.to_owned()))?;
        let mut prompt = prompt::of(self.render, blocks, batch)?;
        prompt.findings.extend(
            self.refusal
                .iter()
                .map(|why| format!("\n# The page was refused\n\n{why}\n")),
        );
        let attempt = agent::attempt(agent, self.render, &prompt);
        self.render.transcribe_try(
            &format!("request {}", self.requests + 1),
            &prompt.text(),
            &attempt,
        );
        Ok(attempt)
    }

    fn count(&mut self, mut report: Report, stderr: Vec<u8>) {
        report.add_earlier(&self.total.report);
        report.nothing_ran &= self.requests == 0 || self.total.report.nothing_ran;
        self.total.report = report;
        self.total.stderr.extend(stderr);
        self.requests += 1;
    }

    fn play(&mut self, recording: &Recording) -> Result<Result<Truth, Objection>, Stop> {
        let Cost {
            provider,
            model,
            tokens,
            ..
        } = recording.cost.clone();
        self.count(
            Report {
                provider: Some(provider),
                model,
                tokens: Some(tokens),
                ..Report::default()
            },
            Vec::new(),
        );
        Ok(recording
            .truth
            .as_object()
            .cloned()
            .ok_or_else(|| recording.truth.as_str().unwrap_or_default().into()))
    }

    /// A reply that could not be read is recorded as the reason why.
    fn record(&self, tape: &Tape, key: Digest, cost: Cost, reply: &Result<Truth, Objection>) {
        let truth = reply.clone().map_or_else(|why| why.0.into(), Value::from);
        if self
            .render
            .environment
            .secrets
            .find(&json::line(&truth))
            .is_none()
        {
            let node = self.render.order.node.clone();
            tape.record(
                key,
                Recording {
                    node,
                    cost,
                    failed: None,
                    truth,
                    files: Default::default(),
                },
            );
        }
    }
}
