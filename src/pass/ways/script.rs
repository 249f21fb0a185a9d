//! The render of a node whose script is run by code: its memo, its questions, and the check of its result.

mod function_memory;
mod variables;

use std::sync::Arc;

use serde_json::{Value, json};

use self::function_memory::FunctionMemory;
use super::recall::trusted_calls;
use super::way::{Given, Left, Ran, Way};
use crate::local::Context;
use crate::pass::report::Calls;
use crate::pass::{Result, Task};

use crate::pure::compile::Scripted;
use crate::pure::id::{Digest, Slot};
use crate::pure::ledger::{Answers, Called, Gated, Occasion, Reason};
use crate::pure::truth::{self, Evidence, Packed, json};
use crate::render::perform::{Callables, Gates, Memo, Memory, Performance, Performed, Unfinished};
use crate::render::{self, Outcome, Output};
use crate::store::{Snapshot, Traces};

struct Script {
    callables: Arc<Callables>,
    memory: Memory,
    functions: FunctionMemory,
    calls: Vec<Arc<Vec<u8>>>,
    answers: Answers,
}

pub fn offer(_: &Context, task: &mut Task, _: &Snapshot) -> Result<Option<Box<dyn Way>>> {
    let is_promoted = task.mount.intent().scripted != Scripted::No;
    Ok(match &task.callables {
        Some(callables) if is_promoted && callables.is_scripted() => Some(Box::new(Script {
            callables: callables.clone(),
            memory: Memory::new(),
            functions: FunctionMemory::default(),
            calls: Vec::new(),
            answers: Answers::default(),
        })),
        _ => None,
    })
}

/// Names a render for its gates. Two clones that start the same render find the same name.
fn occasion_id(task: &Task) -> Digest {
    let last = task.standing.fingerprinted.map(|(receipt, _)| receipt);
    let new = || Digest::of(json::line(&(&task.mount.name, &task.due.key, last)));
    task.resumed().map_or_else(new, |it| it.occasion.id)
}

impl Way for Script {
    fn makes_calls(&self) -> bool {
        true
    }

    fn load(&mut self, context: &Context, task: &Task, store: &Snapshot) -> Result<()> {
        self.memory = store.memory(&task.mount.dir)?;
        self.functions = FunctionMemory::load(&self.callables, store)?;
        self.answers = store.answers(occasion_id(task))?;
        self.calls = trusted_calls(context, &task.mount.dir, store)?;
        Ok(())
    }

    fn run(&self, given: &Given) -> Result<Ran> {
        let Given {
            bundle,
            now,
            prior,
            scratch,
            settings,
            ..
        } = *given;
        let Task {
            mount,
            standing,
            due,
            ..
        } = given.task;
        let intent = mount.intent();
        let kicks: Vec<_> = given
            .events
            .iter()
            .filter(|event| event.payload.get() == "null")
            .map(|event| &event.id)
            .collect();
        let key = Digest::of(json::line(&(
            due.key.token(Slot::CLOCK),
            &kicks,
            standing.rendered.as_ref().map(|last| last.as_of),
        )));
        let resumed = given.task.resumed();
        let occasion = Occasion {
            id: occasion_id(given.task),
            began: resumed.map_or(now, |it| it.occasion.began),
        };
        // A person approves what the calls found, however long ago that was.
        let world_moved = resumed.is_none()
            && (!kicks.is_empty() || due.moved.iter().any(|slot| slot.as_str() == Slot::CLOCK));
        let lent = self.functions.lend(given)?;
        let (mut own, slots) = given.subscriptions(&self.callables)?;
        if let Some(now) = own.variables.get_mut("now") {
            *now = json!(occasion.began);
        }
        let memo = Memo::new(key, &self.calls, given.journal.clone(), world_moved);
        let stage = Performance {
            run_context: lent.as_ref().map(|it| &it.run_context),
            gates: Some(Gates {
                occasion: occasion.id,
                answers: &self.answers,
            }),
            slots: &slots,
            callables: &self.callables,
            node: &mount.name,
            now,
            settings,
            scratch,
            time: render::deadline(intent),
            budget: given.budget,
        };
        let Performed {
            mut result,
            cost,
            memo,
            mut memory,
            warnings,
            trace,
            outbox,
            is_at_cap,
            answers,
        } = stage.run(own.variables, own.files, memo, self.memory.clone())?;
        let reused = trace
            .iter()
            .filter(|it| it.outcome == Called::Reused)
            .count();
        // Each pass that got further has left a call to reuse. A script whose calls are new every time has not.
        let stops = standing
            .failure
            .as_ref()
            .filter(|last| last.key.same_but_for_clock(&due.key))
            .map(|last| last.count);
        let got_further = trace
            .iter()
            .any(|it| it.outcome == Called::Ran && it.tokens.fresh > 0)
            && reused >= stops.unwrap_or(0) as usize;
        if let Err(Unfinished::Failed(reason, _)) = &mut result
            && got_further
        {
            if is_at_cap
                && reason.code == Reason::TOKEN_LIMIT
                && intent.runtime.max_tokens.is_none()
            {
                let why = format!(
                    "it reached the {} tokens of `prose.maxTokensPerRender`",
                    settings.max_tokens_per_render
                );
                *reason = Reason {
                    room: Some(0),
                    ..Reason::new(Reason::BUDGET, why, &intent.path)
                };
            }
            if reason.room.is_some() {
                reason.message +=
                    "; its finished calls are kept, and the next pass goes on from them";
            }
        }
        let evidence = Evidence {
            prior,
            inputs: given.inputs.part(),
            texts: &Default::default(),
            now,
            attested: None,
        };
        let refused = |code: &str, why: String| {
            let message = if trace.is_empty() {
                why
            } else {
                format!(
                    "{why}; a retry reuses its calls, and `git prose trigger` makes them afresh"
                )
            };
            Unfinished::Failed(Reason::new(code, message, &intent.path), Vec::new())
        };
        let gate = |truth| -> Result<Output, (&'static str, String)> {
            let material = truth::check(
                &truth,
                &intent.canonicalizer,
                &intent.postconditions,
                &evidence,
            )
            .map_err(|why| (why.code(), why.to_string()))?;
            let listed = match outbox {
                Value::Array(listed) => listed,
                Value::Null => Vec::new(),
                one => vec![one],
            };
            let actions = render::check_actions(listed, intent, &truth, &evidence)?;
            Ok(Output {
                truth,
                material,
                projections: Vec::new(),
                files: Vec::new(),
                dropped_edits: Vec::new(),
                actions,
                summary: None,
                warnings,
            })
        };
        let gated = match result {
            Ok(truth) => gate(Packed::of_truth(&truth)).map_err(|(code, why)| refused(code, why)),
            Err(unfinished) => Err(unfinished),
        };
        if gated.is_err() || memory == self.memory {
            memory.clear();
        }
        let mut traces = Traces::store(&bundle.objects, memo.file(gated.is_ok()), &memory)?;
        if let Some(lent) = &lent {
            self.functions
                .note_changes(lent, &bundle.objects, &mut traces)?;
        }
        let mut gate = (answers.is_some() || resumed.is_some()).then(|| Gated {
            occasion,
            answers: answers.unwrap_or_default(),
            question: None,
        });
        let calls = Some(Calls {
            ran: trace.len() - reused,
            reused,
        });
        let outcome = match gated {
            Ok(output) => Outcome::Rendered(output.into(), cost),
            Err(Unfinished::Failed(reason, stderr)) => Outcome::Failed(reason, cost, stderr),
            Err(Unfinished::Deferred(why)) => Outcome::Deferred(why),
            Err(Unfinished::AgentUnavailable(why)) => Outcome::AgentUnavailable(why),
            Err(Unfinished::Asking(question)) => {
                let reason = Reason::new("gate", question.unanswered(), &intent.path);
                if let Some(gate) = &mut gate {
                    gate.question = Some(question);
                }
                Outcome::Failed(reason, cost, Vec::new())
            }
            Err(Unfinished::Interrupted) => Outcome::Interrupted,
        };
        let left = Left {
            traces,
            unlanded: None,
            calls,
            gate,
        };
        Ok(Ran { outcome, left })
    }
}
