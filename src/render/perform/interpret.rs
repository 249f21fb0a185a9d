//! Statements and values. A leaf that has no answer yet suspends its branch, which is all that `async` is for here.

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;

use serde_json::Value;

use super::dispatcher::Dispatcher;
use super::frame::{self, Frame};
use super::leaf::{Leaf, Unsealed};
use super::{Failure, Flow, Stop, wrong};
use crate::pure::compile::{Instance, Target, Unit, UnitId};
use crate::pure::script::{
    self, Binding, Body, Call, Expr, Fields, Reference, Retry, Script, Statement, Step,
};
use crate::pure::truth::Truth;
use crate::render::Allowance;

/// The variable that holds the answers of a body's sessions that have no name. No script can spell it.
const EARLIER: &str = "earlier answers";

/// One run of one script.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub dispatcher: &'a Dispatcher<'a>,
    pub unit: &'a Unit,
    pub script: &'a Script,
    pub cap: &'a Arc<Allowance>,
    instance: Option<&'a Instance>,
    top: &'a Frame<'a>,
    depth: usize,
    /// The error that a `catch` is handling.
    caught: Option<&'a Failure>,
}

/// What a node, a function or a pattern is given.
pub(super) struct Arguments {
    values: Truth,
    unsealed: Unsealed,
}

impl From<Truth> for Arguments {
    fn from(values: Truth) -> Self {
        let unsealed = Unsealed::default();
        Self { values, unsealed }
    }
}

/// Carries out a node, a function or a pattern, by its script if code can run that.
pub(super) async fn enter<'a>(
    dispatcher: &'a Dispatcher<'a>,
    id: UnitId,
    instance: Option<&Instance>,
    Arguments {
        values: mut arguments,
        unsealed,
    }: Arguments,
    retry: Retry,
    caller: Option<Run<'_>>,
) -> Flow<Value> {
    let unit = &dispatcher.stage.callables.library[id];
    let intent = &unit.it.intent;
    let parameters = &unit.it.routine.parameters;
    for (name, default) in parameters
        .iter()
        .filter_map(|it| Some((&it.name, it.default()?)))
    {
        arguments.entry(name).or_insert(default);
    }
    for (name, value) in dispatcher
        .stage
        .slot(id)
        .iter()
        .flat_map(|it| &it.variables)
    {
        let is_read = unit.script.is_some() || parameters.iter().any(|it| it.name == *name);
        if is_read && arguments.get(name).is_none_or(Value::is_null) {
            arguments.insert(name.clone(), value.clone());
        }
    }
    let (depth, cap) = &match caller {
        Some(caller) => (
            caller.deeper()?,
            Allowance::of(intent, u64::MAX, Some(caller.cap.clone())),
        ),
        None => (0, dispatcher.cap.clone()),
    };
    let Some(script) = &unit.script else {
        let leaf = Leaf::Function(id, arguments, unsealed);
        return dispatcher.ask(leaf, retry, cap).await;
    };
    arguments.extend(dispatcher.variables_of(unit));
    let owed: Vec<_> = intent.canonicalizer.keys().collect();
    let mut tries = 0;
    let value = loop {
        let top = Frame::of(if tries < retry.times {
            arguments.clone()
        } else {
            std::mem::take(&mut arguments)
        });
        let run = Run {
            dispatcher,
            unit,
            script,
            cap,
            instance,
            top: &top,
            depth: *depth,
            caught: None,
        };
        let ended = run.body(&script.body, &top).await;
        if dispatcher.stage.callables.is_node(id) {
            dispatcher.outbox.replace(Value::clone(&top.get("outbox")));
        }
        match ended {
            Err(Stop::Return(value)) => break run.with_facets(value, &top).await?,
            Err(Stop::Thrown(_)) if tries < retry.times && cap.reached().is_none() => tries += 1,
            Err(stop) => return Err(stop),
            // The person who runs a program of sessions is shown its last answer.
            Ok(last)
                if caller.is_none()
                    && !dispatcher.stage.callables.is_node(id)
                    && owed.is_empty()
                    && unit.asks() =>
            {
                break last;
            }
            Ok(_) => break Value::Null,
        }
    };
    match owed[..] {
        _ if unit.it.routine.is_instance && !value.is_object() => {
            Ok(serde_json::json!({ "result": value }))
        }
        _ if unit.it.is_pattern || dispatcher.stage.callables.is_node(id) => Ok(value),
        [] if value.is_null() => Ok(Truth::new().into()),
        [] if !value.is_object() => Ok(serde_json::json!({ "result": value })),
        [only] if value.get(only).is_none() && !value.is_null() => {
            Ok(serde_json::json!({ only: value }))
        }
        _ => owed
            .iter()
            .find(|key| value.get(key).is_none())
            .map_or(Ok(value), |key| {
                Err(Failure::new(
                    "facet_missing",
                    format!("`{}` did not return `{key}`", intent.name),
                )
                .into())
            }),
    }
}

/// The variables of a mounted instance that its pattern reads. One in English may read any.
fn inputs_of(pattern: &Unit, frame: &Frame) -> Truth {
    if pattern.script.is_none() {
        return frame.evidence("");
    }
    let value = |name: &String| Some((name.clone(), Value::clone(&*frame.find(name)?)));
    pattern.inputs().filter_map(value).collect()
}

/// For a body that `return` ends, and nothing outside it.
pub(super) fn yielded(ended: Flow<Value>) -> Flow<Value> {
    match ended {
        Err(Stop::Return(value)) => Ok(value),
        other => other,
    }
}

type Pending<'f> = Pin<Box<dyn Future<Output = Flow<Value>> + 'f>>;

impl<'a> Run<'a> {
    /// Its value is that of its last statement.
    pub fn body<'f>(self, body: &'f [Statement], frame: &'f Frame<'f>) -> Pending<'f>
    where
        'a: 'f,
    {
        Box::pin(async move {
            self.dispatcher.tick()?;
            let is_bare =
                |statement: &Statement| matches!(statement.step, Step::Value(Expr::Session(_)));
            let name = body
                .iter()
                .rev()
                .skip(1)
                .any(is_bare)
                .then(|| EARLIER.to_owned());
            let put_back = frame.lend(name.iter());
            let mut last = Ok(Value::Null);
            for (at, statement) in body.iter().enumerate() {
                let is_last = at + 1 == body.len();
                last = self.step(&statement.step, frame, is_last).await;
                match &mut last {
                    Ok(answer) if !is_last && is_bare(statement) => {
                        let mut earlier =
                            frame.get(EARLIER).as_array().cloned().unwrap_or_default();
                        earlier.push(answer.take());
                        frame.bind(EARLIER, earlier.into());
                    }
                    Ok(_) => {}
                    Err(Stop::Thrown(failure)) => {
                        failure.place.get_or_insert_with(|| {
                            (self.unit.it.intent.path.clone(), statement.line)
                        });
                        break;
                    }
                    Err(_) => break,
                }
            }
            put_back();
            last
        })
    }

    async fn step(self, step: &Step, frame: &Frame<'_>, is_last: bool) -> Flow<Value> {
        match step {
            Step::Let { binding, value, .. } => {
                let value = match binding {
                    Binding::Whole(name) => self.value_for(name, value, frame).await?,
                    Binding::Fields(names) => {
                        self.value_with(names.iter().collect(), value, frame)
                            .await?
                    }
                };
                let kept = if is_last { value.clone() } else { Value::Null };
                match binding {
                    Binding::Whole(name) => frame.bind(name, value),
                    Binding::Fields(names) => names
                        .iter()
                        .for_each(|name| frame.bind(name, value[name].clone())),
                }
                return Ok(kept);
            }
            Step::Assign(place, value) if place.steps.is_empty() => {
                let value = self.value_for(&place.name, value, frame).await?;
                let kept = if is_last { value.clone() } else { Value::Null };
                frame.note(&place.name);
                frame.change(&place.name, &[], |old| {
                    *old = value;
                    Ok(())
                })?;
                return Ok(kept);
            }
            Step::Assign(place, value) | Step::Append(place, value) => {
                let value = self.value(value, frame).await?;
                let steps = self.values(&place.steps, frame).await?;
                self.dispatcher.grow(&value, steps.len() + 1)?;
                frame.change(&place.name, &steps, |old| {
                    match (step, &mut *old) {
                        (Step::Assign(..), _) => *old = value,
                        (_, Value::Array(items)) => items.push(value),
                        (_, Value::Null) => *old = vec![value].into(),
                        _ => return wrong(format!("`{}` is no list", place.name)),
                    }
                    Ok(())
                })?;
            }
            Step::Return(value) => return Err(Stop::Return(self.value(value, frame).await?)),
            Step::Throw(Some(value)) => {
                return Err(Failure::thrown(self.value(value, frame).await?).into());
            }
            Step::Throw(None) => {
                return self.caught.map_or_else(
                    || wrong("there is no error to throw again"),
                    |failure| Err(failure.clone().into()),
                );
            }
            Step::Continue => return Err(Stop::Continue),
            Step::Break => return Err(Stop::Break),
            Step::If { arms, otherwise } => {
                for (condition, body) in arms {
                    if self.holds(condition, frame).await? {
                        return self.body(body, frame).await;
                    }
                }
                return self.body(otherwise, frame).await;
            }
            Step::Choice { criteria, options } => {
                return self
                    .body(self.choose(criteria, options, frame).await?, frame)
                    .await;
            }
            Step::Try {
                body,
                catch,
                finally,
            } => return self.attempt(body, catch.as_ref(), finally, frame).await,
            Step::Value(value) => return self.value(value, frame).await,
        }
        Ok(Value::Null)
    }

    async fn attempt(
        self,
        body: &Body,
        catch: Option<&(Option<String>, Body)>,
        finally: &Body,
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let ended = match (self.body(body, frame).await, catch) {
            (Err(Stop::Thrown(failure)), Some((name, body))) => {
                let put_back = frame.lend(name.iter());
                name.iter()
                    .for_each(|name| frame.bind(name, failure.value()));
                let ended = Run {
                    caught: Some(&failure),
                    ..self
                }
                .body(body, frame)
                .await;
                put_back();
                ended
            }
            (ended, _) => ended,
        };
        if !matches!(ended, Err(Stop::Halt(_))) {
            self.body(finally, frame).await?;
        }
        ended
    }

    pub fn value<'f>(self, value: &'f Expr, frame: &'f Frame<'f>) -> Pending<'f>
    where
        'a: 'f,
    {
        Box::pin(async move {
            let built = match value {
                Expr::Literal(value) => return Ok(value.clone()),
                Expr::Reference(Reference { name, steps }) => {
                    let steps = self.values(steps, frame).await?;
                    return Ok(frame::select(&frame.get(name), &steps));
                }
                Expr::Call(call) => return Box::pin(self.call(call, frame)).await,
                Expr::Session(session) => {
                    return Box::pin(self.session(session, Vec::new(), frame)).await;
                }
                Expr::Gate(parts) => return self.dispatcher.gate(self.values(parts, frame).await?),
                Expr::Do { body, yields } => {
                    let ended = self.body(body, frame).await;
                    return if *yields { yielded(ended) } else { ended };
                }
                Expr::Invoke(name, arguments) => return self.invoke(name, arguments, frame).await,
                Expr::Text(parts) => self
                    .values(parts, frame)
                    .await?
                    .iter()
                    .map(frame::text)
                    .collect::<String>()
                    .into(),
                Expr::Sum(pair) => {
                    // The left comes last, so that `all = all + [call f]` loses nothing to a parallel round.
                    let right = self.value(&pair[1], frame).await?;
                    frame::sum(self.value(&pair[0], frame).await?, right)?
                }
                Expr::Difference(pair) => {
                    let right = self.value(&pair[1], frame).await?;
                    frame::arithmetic(&self.value(&pair[0], frame).await?, -1, &right)?
                }
                Expr::List(items) => self.values(items, frame).await?.into(),
                Expr::Object(fields) => self.fields(fields, frame).await?.into(),
                Expr::Parallel(join, branches) => {
                    Box::pin(self.parallel(*join, branches, frame)).await?
                }
                Expr::Loop(it) => Box::pin(self.repetition(it, frame)).await?,
                Expr::Pipeline(source, stages) => {
                    Box::pin(self.pipeline(source, stages, frame)).await?
                }
            };
            self.dispatcher.weigh(&built, 0).map(|_| built)
        })
    }

    async fn value_for(self, name: &str, value: &Expr, frame: &Frame<'_>) -> Flow<Value> {
        self.value_with(
            self.unit
                .checked
                .fields
                .get(name)
                .into_iter()
                .flatten()
                .collect(),
            value,
            frame,
        )
        .await
    }

    /// A session is told which fields the script will read from its result.
    async fn value_with(
        self,
        fields: Vec<&String>,
        value: &Expr,
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        match value {
            Expr::Session(session) => Box::pin(self.session(session, fields, frame)).await,
            _ => self.value(value, frame).await,
        }
    }

    async fn values(self, parts: &[Expr], frame: &Frame<'_>) -> Flow<Vec<Value>> {
        let mut values = Vec::new();
        let mut size = 0;
        for part in parts {
            let value = self.value(part, frame).await?;
            self.dispatcher.gather(&mut size, &value)?;
            values.push(value);
        }
        Ok(values)
    }

    pub async fn fields(self, fields: &Fields, frame: &Frame<'_>) -> Flow<Truth> {
        let mut object = Truth::new();
        let mut size = 0;
        for (name, value) in fields {
            let value = self.value(value, frame).await?;
            self.dispatcher.gather(&mut size, &value)?;
            object.insert(name.clone(), value);
        }
        Ok(object)
    }

    fn deeper(self) -> Flow<usize> {
        if self.depth < script::MAX_DEPTH {
            Ok(self.depth + 1)
        } else {
            Err(self.dispatcher.limit(format!(
                "its calls are nested deeper than the limit of {} levels",
                script::MAX_DEPTH
            )))
        }
    }

    async fn invoke(self, name: &str, arguments: &[Expr], frame: &Frame<'_>) -> Flow<Value> {
        let Some(block) = self.script.block(name) else {
            return wrong(format!("there is no block `{name}`"));
        };
        let own = Frame::under(self.top);
        block
            .parameters
            .iter()
            .zip(self.values(arguments, frame).await?)
            .for_each(|(name, value)| own.bind(name, value));
        yielded(
            Run {
                depth: self.deeper()?,
                ..self
            }
            .body(&block.body, &own)
            .await,
        )
    }

    async fn call(
        self,
        Call {
            target,
            arguments,
            retry,
        }: &Call,
        frame: &Frame<'_>,
    ) -> Flow<Value> {
        let filler = self
            .instance
            .zip(frame.find(target))
            .map(|(instance, name)| name.as_str().and_then(|name| instance.fillers.get(name)));
        let callee = filler.unwrap_or_else(|| self.unit.targets.get(target));
        let unsealed = self.unseal(callee, arguments, frame).await?;
        let values = self.fields(arguments, frame).await?;
        match callee {
            Some(Target::Function(id)) => {
                let arguments = Arguments { values, unsealed };
                enter(self.dispatcher, *id, None, arguments, *retry, Some(self)).await
            }
            Some(Target::Instance(instance)) => {
                // A caller may change the config, and never who fills a slot.
                let mut all = instance.variables.clone();
                let pattern = &self.dispatcher.stage.callables.library[instance.pattern];
                let slots = &pattern.it.routine.slots;
                if self.unit.it.routine.is_instance {
                    for (name, value) in inputs_of(pattern, frame) {
                        all.entry(name).or_insert(value);
                    }
                }
                all.extend(
                    values
                        .into_iter()
                        .filter(|(name, _)| slots.iter().all(|slot| slot.name != *name)),
                );
                enter(
                    self.dispatcher,
                    instance.pattern,
                    Some(instance),
                    all.into(),
                    *retry,
                    Some(self),
                )
                .await
            }
            Some(Target::Foreign) | None => {
                wrong(format!("`{target}` is not one function that can be called"))
            }
        }
    }
}
