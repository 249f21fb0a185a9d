//! Variables, and what can be done with a value.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::{Flow, wrong};
use crate::pure::truth::Truth;

#[derive(Default)]
pub(super) struct Frame<'p> {
    own: RefCell<BTreeMap<String, Rc<Value>>>,
    parent: Option<&'p Frame<'p>>,
    /// The names that have been set in the round under way, if this is in a loop over items.
    pub round: RefCell<Option<BTreeSet<String>>>,
}

impl<'p> Frame<'p> {
    pub fn of(variables: Truth) -> Self {
        Self {
            own: RefCell::new(
                variables
                    .into_iter()
                    .map(|(name, value)| (name, value.into()))
                    .collect(),
            ),
            ..Self::default()
        }
    }

    pub fn under(parent: &'p Self) -> Self {
        Self {
            parent: Some(parent),
            ..Self::default()
        }
    }

    pub fn for_round(parent: &'p Self) -> Self {
        Self {
            round: Some(BTreeSet::new()).into(),
            ..Self::under(parent)
        }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.parent)
    }

    pub fn find(&self, name: &str) -> Option<Rc<Value>> {
        self.chain()
            .find_map(|frame| frame.own.borrow().get(name).cloned())
    }

    /// A name that was bound on a path not taken is null.
    pub fn get(&self, name: &str) -> Rc<Value> {
        self.find(name).unwrap_or_default()
    }

    pub fn bind(&self, name: &str, value: Value) {
        self.note(name);
        self.own.borrow_mut().insert(name.to_owned(), value.into());
    }

    pub fn note(&self, name: &str) {
        self.round
            .borrow_mut()
            .iter_mut()
            .for_each(|names| _ = names.insert(name.to_owned()));
    }

    /// Sets names aside, and returns what puts them back.
    pub fn lend<'n>(&'n self, names: impl Iterator<Item = &'n String>) -> impl FnOnce() {
        let hidden: Vec<_> = names
            .map(|name| (name, self.own.borrow().get(name).cloned()))
            .collect();
        move || {
            for (name, old) in hidden {
                let mut own = self.own.borrow_mut();
                match old {
                    Some(old) => own.insert(name.clone(), old),
                    None => own.remove(name),
                };
            }
        }
    }

    pub fn take_from(&self, branch: &Frame) {
        for (name, value) in branch.own.take() {
            self.note(&name);
            self.own.borrow_mut().insert(name, value);
        }
    }

    pub fn change(
        &self,
        name: &str,
        steps: &[Value],
        change: impl FnOnce(&mut Value) -> Flow<()>,
    ) -> Flow<()> {
        let holder = self
            .chain()
            .find(|frame| frame.own.borrow().contains_key(name))
            .unwrap_or(self);
        let mut own = holder.own.borrow_mut();
        let mut place = Rc::make_mut(own.entry(name.to_owned()).or_default());
        for step in steps {
            place = match (place, step) {
                (holder @ (Value::Object(_) | Value::Null), Value::String(key)) => &mut holder[key],
                (Value::Array(items), _) => {
                    match step.as_u64().and_then(|at| items.get_mut(at as usize)) {
                        Some(item) => item,
                        None => return wrong(format!("`{name}` has no item {step}")),
                    }
                }
                _ => return wrong(format!("`{name}` has no place {step}")),
            };
        }
        change(place)
    }

    pub fn is_in_round(&self) -> bool {
        self.chain().any(|frame| frame.round.borrow().is_some())
    }

    /// What a model is shown with this text. In a loop over items that is what the round has set and what the
    /// text names, so that one item's answer outlasts a change to another. Elsewhere it is all but what always moves.
    pub fn evidence(&self, text: &str) -> Truth {
        const RESTLESS: [&str; 4] = ["now", "prior", "inputs", "outbox"];
        let is_in_round = self.is_in_round();
        let words = text
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .filter(|word| *word != "now");
        let mut names: BTreeSet<_> = words.map(str::to_owned).collect();
        for frame in self.chain() {
            match &*frame.round.borrow() {
                Some(set) => names.extend(set.iter().cloned()),
                None if is_in_round
                    && frame.chain().all(|outer| outer.round.borrow().is_none()) => {}
                None => names.extend(
                    frame
                        .own
                        .borrow()
                        .keys()
                        .filter(|name| !RESTLESS.contains(&name.as_str()))
                        .cloned(),
                ),
            }
        }
        names
            .into_iter()
            .filter_map(|name| Some((name.clone(), Value::clone(&*self.find(&name)?))))
            .collect()
    }
}

/// What is missing is null.
pub(super) fn select(mut value: &Value, steps: &[Value]) -> Value {
    for step in steps {
        value = match (value, step) {
            (Value::Array(items), _) if step == "length" => return items.len().into(),
            (Value::String(text), _) if step == "length" => return text.chars().count().into(),
            (Value::Array(_), Value::Number(at)) => {
                &value[at.as_u64().map_or(usize::MAX, |at| at as usize)]
            }
            _ => &value[text(step)],
        };
    }
    value.clone()
}

/// Joins two lists or two texts, or adds two numbers. To add to null starts from nothing.
pub(super) fn sum(left: Value, right: Value) -> Flow<Value> {
    match (left, right) {
        (Value::Null, right) => Ok(right),
        (Value::Array(left), Value::Array(right)) => Ok(left.into_iter().chain(right).collect()),
        (Value::Array(left), item) => Ok(left.into_iter().chain([item]).collect()),
        (Value::String(left), right) => Ok((left + &text(&right)).into()),
        (left, right) => arithmetic(&left, 1, &right),
    }
}

/// `left + sign * right`. A number may be given as text, as an argument with no type is.
pub(super) fn arithmetic(left: &Value, sign: i8, right: &Value) -> Flow<Value> {
    let [a, b] = [left, right].map(text);
    let whole = || {
        a.parse::<i64>()
            .ok()?
            .checked_add(b.parse::<i64>().ok()?.checked_mul(sign.into())?)
    };
    let real = || {
        serde_json::Number::from_f64(
            a.parse::<f64>().ok()? + f64::from(sign) * b.parse::<f64>().ok()?,
        )
    };
    whole()
        .map(Value::from)
        .or_else(|| real().map(Value::from))
        .map_or_else(
            || {
                let [a, b] = [&a, &b].map(|side| crate::pure::text::cut(side, 30));
                wrong(format!("this needs two numbers, and got {a} and {b}"))
            },
            Ok,
        )
}

pub(super) fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

/// A call's value is an object, which counts as its only field or its only boolean. `None` if it has neither, or is an
/// agent's way of not answering.
pub(super) fn is_truthy(value: &Value) -> Option<bool> {
    Some(match value {
        Value::Null => false,
        Value::Bool(flag) => *flag,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) if is_no_answer(text) => return None,
        Value::String(text) => !text
            .split(|c: char| !c.is_alphanumeric())
            .find(|word| !word.is_empty())
            .is_none_or(|word| ["no", "false"].contains(&&*word.to_lowercase())),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => {
            match fields
                .values()
                .filter(|field| fields.len() == 1 || field.is_boolean())
                .collect::<Vec<_>>()[..]
            {
                [only] => is_truthy(only)?,
                _ => None?,
            }
        }
    })
}

fn is_no_answer(text: &str) -> bool {
    let text = text.trim_start().to_lowercase().replace('’', "'");
    let openings = [
        "i cannot tell",
        "i can't tell",
        "cannot tell",
        "i do not know",
        "i don't know",
        "i am not sure",
        "i'm not sure",
    ];
    openings.iter().any(|opening| text.starts_with(opening))
}

/// About its size as JSON, or `None` if it is nested deeper than this.
pub(super) fn weight(value: &Value, levels: usize) -> Option<usize> {
    Some(match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => {
            2 + items
                .iter()
                .map(|item| weight(item, levels.checked_sub(1)?))
                .sum::<Option<usize>>()?
        }
        Value::Object(fields) => {
            2 + fields
                .iter()
                .map(|(key, value)| Some(key.len() + 3 + weight(value, levels.checked_sub(1)?)?))
                .sum::<Option<usize>>()?
        }
        _ => 4,
    })
}
