//! Loops, pipelines and branches that run at once.

use std::future::{Future, poll_fn};
use std::task::Poll;

use serde_json::{Value, json};

use super::frame::{self, Frame};
use super::interpret::{Run, yielded};
use super::{Flow, Stop, wrong};
use crate::pure::script::{Binding, Body, Expr, Join, Loop, OnFail, Over, Stage, Step};
use crate::pure::text;

const MAX_ROUNDS: u64 = 100_000;
/// The bound of a `loop` that states none. Unlike a `max`, reaching it is a failure.
const UNSTATED_ROUNDS: u64 = 100;
/// How many branches are under way at once. It is no setting, so that calls are numbered alike everywhere.
const WINDOW: usize = 128;

impl Run<'_> {
    async fn count(self, count: &Expr, frame: &Frame<'_>) -> Flow<u64> {
        let value = self.value(count, frame).await?;
        match value.as_u64().or_else(|| value.as_str()?.parse().ok()) {
            Some(count @ ..=MAX_ROUNDS) => Ok(count),
            Some(_) => Err(self
                .dispatcher
                .limit("a loop has more rounds than the limit of 100,000")),
            None => wrong(format!(
                "a count must be a whole number, and is {}",
                text::cut(&value.to_string(), 60)
            )),
        }
    }

    async fn items(self, list: &Expr, frame: &Frame<'_>) -> Flow<Vec<Value>> {
        let mut value = self.value(list, frame).await?;
        if let Some(text) = value.as_str().filter(|_| self.unit.asks()) {
            value = self.listed(text).await?;
        }
        match value {
            Value::Array(items) if items.len() as u64 <= MAX_ROUNDS => Ok(items),
            Value::Object(fields) if fields.len() as u64 <= MAX_ROUNDS => Ok(fields
                .into_iter()
                .map(|(key, value)| json!({ "key": key, "value": value }))
                .collect()),
            Value::Array(_) | Value::Object(_) => Err(self
                .dispatcher
                .limit("a loop has more items than the limit of 100,000")),
            other => wrong(format!(
                "this needs a list, and got {}",
                text::cut(&other.to_string(), 60)
            )),
        }
    }

    pub(super) async fn repetition(self, it: &Loop, frame: &Frame<'_>) -> Flow<Value> {
        let max = match &it.max {
            Some(max) => Some(self.count(max, frame).await?),
            None => None,
        };
        let numbers = |count: u64| (1..=count).map(Value::from).collect();
        let mut items: Vec<Value> = match &it.over {
            Over::Items(list) => self.items(list, frame).await?,
            Over::Times(count) => numbers(self.count(count, frame).await?),
            _ => numbers(max.unwrap_or(UNSTATED_ROUNDS)),
        };
        items.truncate(max.unwrap_or(MAX_ROUNDS) as usize);
        let bind = |frame: &Frame, at: usize| {
            if let Some(name) = &it.index {
                frame.bind(name, at.into());
            }
            if let Some(name) = &it.item {
                frame.bind(name, items[at].clone());
            }
        };
        if let Some(join) = it.join {
            return Ok(collected(
                join,
                self.rounds_at_once(join, items.len(), &bind, &it.body, frame)
                    .await?,
            ));
        }
        let put_back = frame.lend(it.item.iter().chain(&it.index));
        let outer = frame.round.borrow().clone();
        let begin = |frame: &Frame, at| {
            if let Over::Items(_) = it.over {
                frame.round.replace(Some(outer.clone().unwrap_or_default()));
            }
            bind(frame, at)
        };
        let ended = self.rounds(it, items.len(), &begin, frame).await;
        let inner = frame.round.replace(outer);
        inner.iter().flatten().for_each(|name| frame.note(name));
        put_back();
        ended
    }

    async fn rounds(
        self,
        it: &Loop,
        count: usize,
        bind: &dyn Fn(&Frame, usize),
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let mut values = Vec::new();
        let mut size = 0;
        for at in 0..=count {
            let is_over = match &it.over {
                Over::While(condition) if at < count || it.max.is_none() => {
                    !self.holds(condition, frame).await?
                }
                // Before the first round, only if code can tell: it may speak of what that round binds.
                Over::Until(condition)
                    if (at < count || it.max.is_none())
                        && (at > 0
                            || condition.paths().is_some_and(|paths| {
                                paths.iter().all(|(name, _)| !frame.get(name).is_null())
                            })) =>
                {
                    self.holds(condition, frame).await?
                }
                _ => false,
            };
            if is_over
                || (at == count
                    && (it.max.is_some() || matches!(it.over, Over::Items(_) | Over::Times(_))))
            {
                break;
            } else if at == count {
                return Err(self.dispatcher.limit(format!(
                    "a `loop` did not end in {UNSTATED_ROUNDS} rounds; give it a `(max: N)`"
                )));
            }
            bind(frame, at);
            let ended = self.body(&it.body, frame).await;
            match if it.yields { yielded(ended) } else { ended } {
                Ok(value) => {
                    self.dispatcher.gather(&mut size, &value)?;
                    values.push(value);
                }
                Err(Stop::Continue) => {}
                Err(Stop::Break) => break,
                Err(stop) => return Err(stop),
            }
        }
        Ok(values.into())
    }

    async fn rounds_at_once(
        self,
        join: Join,
        count: usize,
        bind: &dyn Fn(&Frame, usize),
        body: &Body,
        frame: &Frame<'_>,
    ) -> Flow<Vec<(usize, Value)>> {
        self.join(join, count, async |at| {
            let own = Frame::for_round(frame);
            bind(&own, at);
            self.body(body, &own).await
        })
        .await
    }

    pub(super) async fn parallel(
        self,
        join: Join,
        branches: &Body,
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let frames: Vec<_> = branches.iter().map(|_| Frame::under(frame)).collect();
        let ended = self
            .join(join, branches.len(), async |at| {
                self.body(&branches[at..=at], &frames[at]).await
            })
            .await?;
        for (at, value) in &ended {
            frame.take_from(&frames[*at]);
            if let Step::Let {
                binding: Binding::Whole(name),
                ..
            } = &branches[*at].step
            {
                frame.bind(name, value.clone());
            } else if let Step::Assign(place, _) = &branches[*at].step
                && place.steps.is_empty()
                && frame.find(&place.name).is_none()
            {
                // The branch failed before it could name its result.
                frame.bind(&place.name, value.clone());
            }
        }
        Ok(collected(join, ended))
    }

    pub(super) async fn pipeline(
        self,
        source: &Expr,
        stages: &[(Stage, Body)],
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let mut value = Value::from(self.items(source, frame).await?);
        for (stage, body) in stages {
            let Value::Array(items) = value else {
                return wrong("a stage after `reduce` needs a list");
            };
            let round = async |names: &[&str], values: Vec<Value>| {
                let own = Frame::for_round(frame);
                names
                    .iter()
                    .zip(values)
                    .for_each(|(name, value)| own.bind(name, value));
                yielded(self.body(body, &own).await)
            };
            value = match stage {
                Stage::ParallelMap => collected(
                    Join::default(),
                    self.join(Join::default(), items.len(), async |at| {
                        round(&["item"], vec![items[at].clone()]).await
                    })
                    .await?,
                ),
                Stage::Reduce(sum_name, item_name) => {
                    let mut items = items.into_iter();
                    let mut sum = items.next().unwrap_or_default();
                    for item in items {
                        sum = round(&[sum_name, item_name], vec![sum, item]).await?;
                    }
                    sum
                }
                Stage::Map | Stage::Filter => {
                    let mut kept = Vec::new();
                    let mut size = 0;
                    for item in items {
                        let result = round(&["item"], vec![item.clone()]).await?;
                        self.dispatcher.gather(&mut size, &result)?;
                        kept.extend(if let Stage::Map = stage {
                            Some(result)
                        } else { frame::is_truthy(&result).map_or_else(|| wrong("`filter` got neither yes nor no, or an object with no one field to go by; end its body with a value that decides"), Ok)?.then_some(item) });
                    }
                    kept.into()
                }
            };
        }
        Ok(value)
    }

    /// The values of the branches that count, in the order of the branches.
    async fn join(
        self,
        join: Join,
        count: usize,
        branch: impl AsyncFn(usize) -> Flow<Value>,
    ) -> Flow<Vec<(usize, Value)>> {
        // Dropped after the branches, so that a race's losers are stopped.
        let _race = join.enough.map(|_| self.dispatcher.race());
        let mut waiting = 0..count;
        let mut running = Vec::new();
        let mut values = Vec::new();
        let mut size = 0;
        let mut failure = None;
        poll_fn(|context| {
            let mut place = 0;
            while join.enough.is_none_or(|enough| values.len() < enough) {
                if place == running.len() {
                    match (place < WINDOW).then(|| waiting.next()).flatten() {
                        Some(at) => running.push((at, Box::pin(branch(at)))),
                        None if place > 0 => return Poll::Pending,
                        None => break,
                    }
                }
                let Poll::Ready(ended) = running[place].1.as_mut().poll(context) else {
                    place += 1;
                    continue;
                };
                let (at, _) = running.remove(place);
                match yielded(ended) {
                    Ok(value) => {
                        self.dispatcher.gather(&mut size, &value)?;
                        values.push((at, value));
                    }
                    Err(Stop::Thrown(lost))
                        if join.enough.is_some() || join.on_fail == OnFail::Ignore =>
                    {
                        failure = Some(lost)
                    }
                    Err(Stop::Thrown(lost)) if join.on_fail == OnFail::Continue => {
                        values.push((at, json!({ "error": lost.value() })))
                    }
                    Err(Stop::Continue | Stop::Break) => {}
                    Err(stop) => return Poll::Ready(Err(stop)),
                }
            }
            Poll::Ready(Ok(()))
        })
        .await?;
        if join.enough.is_some_and(|enough| values.len() < enough)
            && join.on_fail == OnFail::FailFast
        {
            return failure.map_or_else(
                || wrong("too few branches gave a value"),
                |last| Err(Stop::Thrown(last)),
            );
        }
        values.sort_by_key(|(at, _)| *at);
        Ok(values)
    }
}

fn collected(join: Join, values: Vec<(usize, Value)>) -> Value {
    let mut values = values.into_iter().map(|(_, value)| value);
    if join.single {
        values.next().unwrap_or_default()
    } else {
        values.collect()
    }
}
