//! The render of a node whose script is run by code: its variables, its memo, and the gate.

use std::sync::Arc;

use serde_json::{Value, json};

use super::recall::trusted_calls;
use super::way::{Given, Left, Ran, Way};
use crate::local::Context;
use crate::pass::facts::viewed::selections;
use crate::pass::report::Calls;
use crate::pass::{Result, Task};

use crate::pure::compile::{Edge, Scope, Scripted};
use crate::pure::id::{Digest, Facet, Slot};
use crate::pure::ledger::{Called, Reason};
use crate::pure::truth::{self, Evidence, Packed, Truth, json};
use crate::pure::view::View;
use crate::render::perform::{
    Callables, Memo, Memory, Performance, Performed, Unfinished, Watched,
};
use crate::render::{self, Outcome, Output};
use crate::store::{Snapshot, Traces};

struct Script {
    callables: Arc<Callables>,
    memory: Memory,
    calls: Vec<Arc<Vec<u8>>>,
}

pub fn offer(_: &Context, task: &mut Task, _: &Snapshot) -> Result<Option<Box<dyn Way>>> {
    let is_promoted = task.mount.intent().scripted != Scripted::No;
    Ok(match &task.callables {
        Some(callables) if is_promoted && callables.is_scripted() => Some(Box::new(Script {
            callables: callables.clone(),
            memory: Memory::new(),
            calls: Vec::new(),
        })),
        _ => None,
    })
}

impl Way for Script {
    fn makes_calls(&self) -> bool {
        true
    }

    fn load(&mut self, context: &Context, task: &Task, store: &Snapshot) -> Result<()> {
        self.memory = store.memory(&task.mount.dir)?;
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
        let world_moved =
            !kicks.is_empty() || due.moved.iter().any(|slot| slot.as_str() == Slot::CLOCK);
        let memo = Memo::new(key, &self.calls, given.journal.clone(), world_moved);
        let stage = Performance {
            run_context: None,
            callables: &self.callables,
            node: &mount.name,
            now,
            settings,
            scratch,
            time: render::deadline(intent),
            budget: given.budget,
        };
        let (variables, watched) = given.variables(&self.callables)?;
        let Performed {
            mut result,
            cost,
            memo,
            mut memory,
            warnings,
            trace,
            outbox,
            is_at_cap,
        } = stage.run(variables, watched, memo, self.memory.clone())?;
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
        let traces = Traces::store(&bundle.objects, memo.file(gated.is_ok()), &memory)?;
        let calls = Some(Calls {
            ran: trace.len() - reused,
            reused,
        });
        let outcome = match gated {
            Ok(output) => Outcome::Rendered(output.into(), cost),
            Err(Unfinished::Failed(reason, stderr)) => Outcome::Failed(reason, cost, stderr),
            Err(Unfinished::Deferred(why)) => Outcome::Deferred(why),
            Err(Unfinished::AgentUnavailable(why)) => Outcome::AgentUnavailable(why),
            Err(Unfinished::Interrupted) => Outcome::Interrupted,
        };
        let left = Left {
            traces,
            unlanded: None,
            calls,
        };
        Ok(Ran { outcome, left })
    }
}

impl Given<'_> {
    /// The values of `Intent::variables`, and the files for its sessions. Of two with one name, the later wins.
    fn variables(&self, callables: &Callables) -> Result<(Truth, Watched)> {
        let Task { mount, inputs, .. } = self.task;
        let objects = &self.bundle.objects;
        let intent = mount.intent();
        let mut files = Truth::new();
        let mut commits = Vec::new();
        let routine = &callables.library[callables.root].it.routine;
        let mut watched = Watched::default();
        let selections = selections(&inputs.listings, &inputs.views, objects)?;
        for file in inputs
            .files()
            .filter(|_| routine.may_read("files") || callables.library[callables.root].asks())
        {
            let selection = selections.get(&file.path);
            let bytes = match selection {
                Some(Some(selection)) => selection.clone().into_bytes().into(),
                Some(None) => continue,
                None => self.bundle.content(
                    &crate::host::git::join(&self.root.project, &file.path),
                    file,
                )?,
            };
            let is_json = file.path.to_lowercase().ends_with(".json")
                || (selection.is_some() && View::Data(None).format(&file.path).is_some());
            let parsed = is_json.then(|| json::parse(&bytes).ok()).flatten();
            let value = parsed.unwrap_or_else(|| {
                String::from_utf8_lossy(&bytes)
                    .trim_start_matches('\u{feff}')
                    .replace("\r\n", "\n")
                    .into()
            });
            if callables.library[callables.root].asks() {
                watched.add(&file.path, bytes, &value);
            }
            files.insert(file.path.clone(), value);
        }
        for log in &inputs.logs {
            commits.extend(
                log.describe(objects, self.root)?
                    .as_array()
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        let always = [
            ("inputs", json::to_value(&self.inputs)),
            ("prior", json::to_value(&self.prior)),
            ("events", json::to_value(&self.events)),
            ("now", json!(self.now)),
            ("files", files.into()),
            ("commits", commits.into()),
            ("key", json!(mount.key())),
            ("outbox", json!([])),
        ];
        let mut all: Truth = always
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        all.extend(intent.edges.iter().map(|edge| {
            (
                edge.producer.to_string(),
                self.through(edge, &|truth| truth.clone()),
            )
        }));
        let of_facets = intent
            .edges
            .iter()
            .filter(|edge| !edge.field().starts_with('@'));
        for edge in &intent.edges {
            let Some(key) = &edge.key else { continue };
            let sharing: Vec<_> = intent
                .edges
                .iter()
                .filter(|other| other.key == edge.key)
                .collect();
            let value = match sharing[..] {
                _ if sharing.len() > 1
                    && sharing
                        .iter()
                        .any(|other| other.field() == key || other.producer.as_str() == key) =>
                {
                    continue;
                }
                [only] => self.taken(only),
                _ => sharing
                    .iter()
                    .map(|it| {
                        (
                            if it.facet.as_str() == Facet::ATOMIC {
                                it.producer.as_str()
                            } else {
                                it.field()
                            },
                            self.taken(it),
                        )
                    })
                    .collect(),
            };
            all.insert(key.clone(), value);
        }
        for edge in of_facets.filter(|edge| {
            intent
                .edges
                .iter()
                .all(|other| other.key.as_deref() != Some(edge.field()) || other.key == edge.key)
        }) {
            all.insert(edge.field().to_owned(), self.taken(edge));
        }
        let payloads: Vec<Value> = self
            .events
            .iter()
            .filter_map(|event| serde_json::from_str(event.payload.get()).ok())
            .collect();
        for name in &routine.supplied {
            let whole = payloads
                .iter()
                .rfind(|payload| !payload.is_null())
                .filter(|_| routine.supplied.len() == 1);
            all.insert(
                name.clone(),
                payloads
                    .iter()
                    .rev()
                    .find_map(|payload| payload.get(name))
                    .or(whole)
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        for name in &callables.library[callables.root].checked.free {
            let value = if routine.needed.contains(name) {
                // A need with no edge of its own is a field of what the node subscribes to, or else all of that.
                let taken: Vec<_> = intent.edges.iter().map(|edge| self.taken(edge)).collect();
                let whole = if let [only] = &taken[..] {
                    only
                } else {
                    &json::to_value(&self.inputs)
                };
                taken
                    .iter()
                    .find_map(|truth| truth.get(name))
                    .unwrap_or(whole)
                    .clone()
            } else {
                let is_whole = routine.whole_truth(intent) == Some(name);
                json::to_value(&self.prior.get(name).or(is_whole.then_some(self.prior)))
            };
            all.insert(name.clone(), value);
        }
        all.retain(|name, value| {
            routine.may_read(name)
                || !(value.is_null() || *value == json!([]) || *value == json!({}))
        });
        Ok((all, watched))
    }

    /// The value that an edge subscribes to.
    fn taken(&self, edge: &Edge) -> Value {
        self.through(edge, &|truth| match (&edge.key, edge.field()) {
            (Some(key), Facet::ATOMIC) if edge.rule == "unique field" => truth[key].clone(),
            (_, Facet::ATOMIC | Facet::FILES) => truth.clone(),
            (_, field) if edge.scope == Scope::Member => {
                truth[field][self.task.mount.key().unwrap_or_default()].clone()
            }
            (_, field) => truth[field].clone(),
        })
    }

    /// A part of a producer's truth, or for a whole family that of each instance by its key.
    fn through(&self, edge: &Edge, part: &dyn Fn(&Value) -> Value) -> Value {
        if edge.scope != Scope::All {
            return part(&json::to_value(
                &self.inputs.part().get(edge.producer.as_str()),
            ));
        }
        let prefix = format!("{}@", edge.producer);
        self.inputs
            .part()
            .fields()
            .filter_map(|(name, truth)| {
                Some((name.strip_prefix(&prefix)?, part(&json::to_value(&truth))))
            })
            .collect()
    }
}
