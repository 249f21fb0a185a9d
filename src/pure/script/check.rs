//! Whether every name and call in a script resolves, and its `return` gives what the contract promises.
//!
//! A `let` lasts to the end of its script, block, pipeline stage or parallel round, as it does at run time.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::condition::UnknownName;
use super::{
    Binding, Body, Call, Condition, Expr, Fault, Loop, Over, Problem, Reference, Result, Script,
    Session, Stage, Step,
};

/// What the contract around a script gives it and asks of it.
pub struct Surface<'a> {
    pub inputs: Vec<String>,
    /// Names that get a value only if the script reads them without binding them.
    pub implied: Vec<String>,
    /// The variables under `### Environment`, which are implied too.
    pub environment: Vec<String>,
    /// The keys that it must return.
    pub owes: Vec<String>,
    /// A name for a node's whole truth, under which it may return that.
    pub whole: Option<&'a str>,
    /// A node's `return` must show its keys. A function's is also checked when it runs.
    pub is_node: bool,
    /// A pattern takes any argument, and may call whatever a variable names.
    pub is_pattern: bool,
    pub target: &'a dyn Fn(&str) -> Option<Signature>,
}

/// The default is that of something that cannot be looked at.
#[derive(Default)]
pub struct Signature {
    /// Each with whether it is required.
    pub parameters: Option<Vec<(String, bool)>>,
    pub returns: Option<Vec<String>>,
}

#[derive(Default)]
pub struct Checked {
    /// It has a session, a choice or a condition in English, or returns a whole truth that may lack its facets.
    pub asks: bool,
    /// The fields that it reads from each name.
    pub fields: BTreeMap<String, BTreeSet<String>>,
    /// The names that it reads and has not bound: any in a pattern, and implied ones elsewhere.
    pub free: BTreeSet<String>,
    pub strays: Vec<Stray>,
}

/// A field that is read from a value whose known keys lack it.
pub struct Stray {
    pub line: usize,
    pub field: String,
    pub known: Vec<String>,
    /// The value is a node's last truth, so it may also have any field that the contract maintains.
    pub is_prior: bool,
}

/// What is known of a value's keys.
#[derive(Clone)]
enum Keys {
    These(Vec<String>),
    /// It comes from something that cannot be looked at.
    Any,
    Unknown,
}

#[derive(Clone)]
struct Variable {
    constant: bool,
    keys: Keys,
}

/// Where a statement stands.
#[derive(Clone, Copy, Default)]
struct Within {
    a_loop: bool,
    a_catch: bool,
    /// `return` does not end the script here.
    a_value: bool,
}

struct Checker<'a> {
    script: &'a Script,
    surface: &'a Surface<'a>,
    frames: Vec<HashMap<String, Variable>>,
    line: usize,
    has_returned: bool,
    /// The keys that its `return`s give.
    returns: Vec<String>,
    checked: Checked,
}

pub fn check(script: &Script, surface: &Surface) -> Result<Checked> {
    let inputs = surface
        .inputs
        .iter()
        .map(|name| {
            (
                name.clone(),
                Variable {
                    constant: false,
                    keys: Keys::Unknown,
                },
            )
        })
        .collect();
    let mut checker = Checker {
        script,
        surface,
        frames: vec![inputs],
        line: 1,
        has_returned: false,
        returns: Vec::new(),
        checked: Checked::default(),
    };
    checker.body(&script.body, Within::default())?;
    if !checker.has_returned && (surface.is_node || !surface.owes.is_empty()) {
        return checker.wrong(Fault::Return, "the script returns nothing".to_owned());
    }
    for agent in &script.agents {
        checker.line = agent.line;
        checker.properties(&agent.properties)?;
    }
    for block in &script.blocks {
        checker.line = block.line;
        checker.framed(
            &block.parameters,
            &block.body,
            Within {
                a_value: true,
                ..Within::default()
            },
        )?;
    }
    for stray in checker
        .checked
        .strays
        .iter_mut()
        .filter(|stray| stray.is_prior)
    {
        stray.known = [&checker.returns[..], &surface.owes].concat();
    }
    Ok(checker.checked)
}

impl Checker<'_> {
    fn wrong<T>(&self, kind: Fault, message: String) -> Result<T> {
        Err(Problem {
            kind,
            line: self.line,
            message,
        })
    }

    fn find(&mut self, name: &str) -> Option<&mut Variable> {
        self.frames
            .iter_mut()
            .rev()
            .find_map(|frame| frame.get_mut(name))
    }

    fn bind(&mut self, name: &str, variable: Option<Variable>) -> Option<Variable> {
        let frame = self.frames.last_mut()?;
        match variable {
            Some(variable) => frame.insert(name.to_owned(), variable),
            None => frame.remove(name),
        }
    }

    /// A body with some names that last only as long as it does.
    fn with(&mut self, names: &[String], body: &Body, within: Within) -> Result<()> {
        let hidden: Vec<_> = names
            .iter()
            .map(|name| {
                self.bind(
                    name,
                    Some(Variable {
                        constant: true,
                        keys: Keys::Unknown,
                    }),
                )
            })
            .collect();
        self.body(body, within)?;
        names
            .iter()
            .zip(hidden)
            .rev()
            .for_each(|(name, old)| drop(self.bind(name, old)));
        Ok(())
    }

    fn framed(&mut self, names: &[String], body: &Body, within: Within) -> Result<()> {
        self.frames.push(HashMap::default());
        self.with(names, body, within)?;
        self.frames.pop();
        Ok(())
    }

    fn body(&mut self, body: &Body, within: Within) -> Result<()> {
        body.iter().try_for_each(|statement| {
            self.line = statement.line;
            self.step(&statement.step, within)
        })
    }

    fn step(&mut self, step: &Step, within: Within) -> Result<()> {
        match step {
            Step::Let {
                binding,
                constant,
                value,
            } => {
                let keys = self.value(value, within)?;
                for name in binding.names() {
                    if let (Binding::Fields(_), Keys::These(known)) = (binding, &keys)
                        && !known.contains(name)
                    {
                        return self.wrong(
                            Fault::Name,
                            format!("this value has no `{name}`; it has: {}", known.join(", ")),
                        );
                    }
                    let keys = if let Binding::Whole(_) = binding {
                        keys.clone()
                    } else {
                        Keys::Unknown
                    };
                    let old = self.bind(name, None);
                    if old.as_ref().is_some_and(|old| old.constant) && !constant {
                        return self.wrong(Fault::Name, format!("`{name}` cannot be changed"));
                    }
                    self.bind(
                        name,
                        Some(Variable {
                            constant: *constant,
                            keys: old.map_or(keys.clone(), |old| old.keys.and(keys)),
                        }),
                    );
                }
            }
            Step::Assign(place, value) | Step::Append(place, value) => {
                let keys = self.value(value, within)?;
                let strays = self.checked.strays.len();
                self.reference(place, within)?;
                // To set a field is to declare it.
                self.checked.strays.truncate(strays);
                match self.find(&place.name) {
                    Some(Variable { constant: true, .. }) => {
                        return self
                            .wrong(Fault::Name, format!("`{}` cannot be changed", place.name));
                    }
                    Some(old) if place.steps.is_empty() => old.keys = old.keys.clone().and(keys),
                    Some(Variable {
                        keys: Keys::These(known),
                        ..
                    }) => known.extend(place.steps[0].as_word().map(str::to_owned)),
                    _ => {}
                }
            }
            Step::Return(value) => {
                let line = self.line;
                let keys = self.value(value, within)?;
                self.line = line;
                if !within.a_value {
                    self.returned(keys, matches!(value, Expr::Object(_)))?;
                }
            }
            Step::Throw(None) if !within.a_catch => {
                return self.wrong(
                    Fault::Syntax,
                    "outside `catch`, `throw` needs a value".to_owned(),
                );
            }
            Step::Continue | Step::Break if !within.a_loop => {
                return self.wrong(Fault::Syntax, "this is in no loop".to_owned());
            }
            Step::Throw(None) | Step::Continue | Step::Break => {}
            Step::Throw(Some(value)) | Step::Value(value) => drop(self.value(value, within)?),
            Step::If { arms, otherwise } => {
                for (condition, body) in arms {
                    self.condition(condition)?;
                    self.body(body, within)?;
                }
                self.body(otherwise, within)?;
            }
            Step::Choice { options, .. } => {
                self.checked.asks = true;
                options
                    .iter()
                    .try_for_each(|(_, body)| self.body(body, within))?;
            }
            Step::Try {
                body,
                catch,
                finally,
            } => {
                self.body(body, within)?;
                if let Some((name, body)) = catch {
                    self.with(
                        name.as_slice(),
                        body,
                        Within {
                            a_catch: true,
                            ..within
                        },
                    )?;
                }
                self.body(finally, within)?;
            }
        }
        Ok(())
    }

    fn returned(&mut self, keys: Keys, is_literal: bool) -> Result<()> {
        self.has_returned = true;
        if let Keys::These(keys) = &keys {
            self.returns.extend_from_slice(keys);
        }
        let Surface {
            owes,
            is_node,
            whole,
            ..
        } = self.surface;
        let lacking = match keys {
            Keys::These(keys) if keys.len() == 1 && Some(keys[0].as_str()) == *whole => {
                self.checked.asks = true;
                None
            }
            // A function with one result may return it bare.
            _ if !is_node && !is_literal && owes.len() == 1 => None,
            Keys::These(keys) => owes.iter().find(|owed| !keys.contains(owed)),
            Keys::Unknown => owes.first().filter(|_| *is_node),
            Keys::Any => None,
        };
        lacking.map_or(Ok(()), |key| {
            self.wrong(
                Fault::Return,
                format!("this `return` does not name `{key}`, which the contract declares"),
            )
        })
    }

    fn condition(&mut self, condition: &Condition) -> Result<()> {
        let alone = condition.text.trim_start_matches('!').to_owned();
        if self.surface.environment.contains(&alone) && self.find(&alone).is_none() {
            self.checked.free.insert(alone);
        }
        let is_known = |name: &str| {
            self.frames.iter().any(|frame| frame.contains_key(name))
                || self.checked.free.contains(name)
        };
        if let Err(UnknownName(name)) = condition.resolve(&is_known) {
            self.line = condition.line;
            self.reference(
                &Reference {
                    name,
                    steps: Vec::new(),
                },
                Within::default(),
            )?;
            return self.condition(condition);
        }
        self.checked.asks |= condition.paths().is_none();
        for (name, steps) in condition.paths().unwrap_or_default() {
            self.note_field(name, steps.first(), condition.line);
        }
        Ok(())
    }

    fn note_field(&mut self, name: &str, step: Option<&serde_json::Value>, line: usize) {
        let Some(field) = step
            .and_then(|step| step.as_str())
            .filter(|field| *field != "length")
        else {
            return;
        };
        self.checked
            .fields
            .entry(name.to_owned())
            .or_default()
            .insert(field.to_owned());
        let (known, is_prior) = match self.find(name).map(|found| found.keys.clone()) {
            Some(Keys::These(known)) if !known.iter().any(|key| key == field) => (known, false),
            Some(Keys::Unknown) if name == "prior" && self.surface.is_node => (Vec::new(), true),
            _ => return,
        };
        self.checked.strays.push(Stray {
            line,
            field: field.to_owned(),
            known,
            is_prior,
        });
    }

    fn reference(&mut self, Reference { name, steps }: &Reference, within: Within) -> Result<Keys> {
        steps
            .iter()
            .try_for_each(|step| self.value(step, within).map(drop))?;
        if let Some(Expr::Literal(step)) = steps.first() {
            self.note_field(name, Some(step), self.line);
        }
        match self.find(name).map(|found| found.keys.clone()) {
            Some(keys) if steps.is_empty() => return Ok(keys),
            Some(_) => {}
            None if self.surface.is_pattern
                || self.surface.implied.contains(name)
                || self.surface.environment.contains(name) =>
            {
                self.checked.free.insert(name.clone());
            }
            None => return self.wrong(Fault::Name, format!("`{name}` is not defined")),
        }
        Ok(Keys::Unknown)
    }

    fn value(&mut self, value: &Expr, within: Within) -> Result<Keys> {
        let apart = Within {
            a_value: true,
            a_loop: false,
            ..within
        };
        match value {
            Expr::Literal(serde_json::Value::Null) => return Ok(Keys::Any),
            Expr::Literal(_) => {}
            Expr::Text(parts) | Expr::List(parts) | Expr::Gate(parts) => parts
                .iter()
                .try_for_each(|part| self.value(part, within).map(drop))?,
            Expr::Sum(pair) | Expr::Difference(pair) => pair
                .iter()
                .try_for_each(|part| self.value(part, within).map(drop))?,
            Expr::Reference(reference) => return self.reference(reference, within),
            Expr::Object(fields) => {
                fields
                    .iter()
                    .try_for_each(|(_, value)| self.value(value, within).map(drop))?;
                return Ok(Keys::These(
                    fields.iter().map(|(name, _)| name.clone()).collect(),
                ));
            }
            Expr::Call(call) => return self.call(call, within),
            Expr::Session(session) => self.session(session)?,
            Expr::Do { body, yields } => self.body(body, if *yields { apart } else { within })?,
            Expr::Invoke(name, arguments) => {
                match self.script.block(name).map(|block| block.parameters.len()) {
                    None => return self.wrong(Fault::Call, format!("there is no block `{name}`")),
                    Some(wanted) if wanted != arguments.len() => {
                        return self.wrong(
                            Fault::Argument,
                            format!(
                                "`{name}` takes {}",
                                crate::pure::text::count(wanted, "argument")
                            ),
                        );
                    }
                    Some(_) => arguments
                        .iter()
                        .try_for_each(|argument| self.value(argument, within).map(drop))?,
                }
            }
            Expr::Parallel(_, branches) => self.parallel(branches, apart)?,
            Expr::Loop(it) => self.repetition(it, within)?,
            Expr::Pipeline(source, stages) => {
                self.value(source, within)?;
                for (stage, body) in stages {
                    let names = if let Stage::Reduce(sum, item) = stage {
                        vec![sum.clone(), item.clone()]
                    } else {
                        vec!["item".to_owned()]
                    };
                    self.framed(&names, body, apart)?;
                }
            }
        }
        Ok(Keys::Unknown)
    }

    /// No branch sees what another binds.
    fn parallel(&mut self, branches: &Body, within: Within) -> Result<()> {
        let mut bound = HashMap::default();
        for branch in branches {
            self.frames.push(HashMap::default());
            self.line = branch.line;
            match &branch.step {
                // A branch may name its result without `let`.
                Step::Assign(place, value)
                    if place.steps.is_empty()
                        && !self.surface.is_pattern
                        && self.find(&place.name).is_none() =>
                {
                    let keys = self.value(value, within)?;
                    self.bind(
                        &place.name,
                        Some(Variable {
                            constant: false,
                            keys,
                        }),
                    );
                }
                step => self.step(step, within)?,
            }
            bound.extend(self.frames.pop().into_iter().flatten());
        }
        bound
            .into_iter()
            .for_each(|(name, variable)| drop(self.bind(&name, Some(variable))));
        Ok(())
    }

    fn repetition(&mut self, it: &Loop, within: Within) -> Result<()> {
        match &it.over {
            Over::Times(value) | Over::Items(value) => drop(self.value(value, within)?),
            Over::While(condition) => self.condition(condition)?,
            _ => {}
        }
        it.max
            .iter()
            .try_for_each(|max| self.value(max, within).map(drop))?;
        let names: Vec<_> = it.item.iter().chain(&it.index).cloned().collect();
        let within = Within {
            a_loop: true,
            a_value: within.a_value || it.yields,
            ..within
        };
        if it.join.is_some() {
            self.framed(&names, &it.body, within)?
        } else {
            self.with(&names, &it.body, within)?
        }
        if let Over::Until(condition) = &it.over {
            self.condition(condition)?;
        }
        Ok(())
    }

    fn call(
        &mut self,
        Call {
            target,
            arguments,
            retry,
        }: &Call,
        within: Within,
    ) -> Result<Keys> {
        let line = self.line;
        arguments
            .iter()
            .try_for_each(|(_, value)| self.value(value, within).map(drop))?;
        self.line = line;
        if self.surface.is_pattern && self.find(target).is_some() {
            return Ok(Keys::Any);
        }
        let Some(Signature {
            parameters,
            returns,
        }) = (self.surface.target)(target)
        else {
            return self.wrong(Fault::Call, format!("there is no function `{target}`"));
        };
        if let Some(parameters) = parameters {
            let is_declared = |name: &str| parameters.iter().any(|(known, _)| known == name);
            if let Some((name, _)) = arguments.iter().find(|(name, _)| !is_declared(name)) {
                return self.wrong(
                    Fault::Argument,
                    format!("`{target}` has no parameter `{name}`"),
                );
            } else if retry.times > 0 && is_declared("retry") {
                return self.wrong(
                    Fault::Argument,
                    format!("`retry` modifies a call, so it cannot be a parameter of `{target}`"),
                );
            } else if let Some((name, _)) = parameters.iter().find(|(name, required)| {
                *required && arguments.iter().all(|(given, _)| given != name)
            }) {
                return self.wrong(
                    Fault::Argument,
                    format!("`{target}` needs the argument `{name}`"),
                );
            }
        }
        Ok(returns.map_or(Keys::Any, Keys::These))
    }

    fn session(&mut self, session: &Session) -> Result<()> {
        self.checked.asks = true;
        if let Some(name) = &session.agent {
            match self.script.agent(name) {
                None => return self.wrong(Fault::Call, format!("there is no agent `{name}`")),
                Some(agent) if session.resumes && !agent.persists => {
                    return self.wrong(
                        Fault::Call,
                        format!("`{name}` has no `persist`, so it cannot be resumed"),
                    );
                }
                Some(_) => {}
            }
        }
        self.properties(&session.properties)
    }

    /// In any other property, a bare word may stand for itself.
    fn properties(&mut self, properties: &super::Fields) -> Result<()> {
        let mut read = properties
            .iter()
            .filter(|(name, _)| name == "prompt" || name == "context");
        read.try_for_each(|(_, value)| self.value(value, Within::default()).map(drop))
    }
}

impl Keys {
    /// Of a variable that may hold either.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Any, keys) | (keys, Self::Any) => keys,
            (Self::These(mut one), Self::These(other)) => {
                one.retain(|key| other.contains(key));
                Self::These(one)
            }
            _ => Self::Unknown,
        }
    }
}
