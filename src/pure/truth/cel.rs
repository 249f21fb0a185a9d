//! Conditions in the Common Expression Language, over JSON values.

use std::collections::HashMap;

use cel::common::ast::{EntryExpr, Expr};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use cel::{Context, Program};
use serde_json::Value;

use super::fuel::{MAX_STEPS, Meter};
use super::{Kind, Packed, Part};
use crate::pure::id::Instant;
use crate::pure::text;

/// The parser and the evaluator recurse once for each operator.
const MAX_BYTES: usize = 2000;
/// Only the pages that are touched take memory.
const STACK_BYTES: usize = 128 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is longer than the limit of {MAX_BYTES} bytes")]
    TooLong,
    #[error("{0}")]
    Syntax(String),
    #[error("{0}")]
    Evaluation(String),
    #[error(
        "it takes more than the limit of {MAX_STEPS} steps; nest fewer macros, or check this in the render"
    )]
    TooCostly,
    #[error("it gives neither true nor false")]
    NotBoolean,
}

pub struct Condition(Program);

/// What an expression gives, as far as its text tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// True or false.
    Test,
    /// Whatever the field holds.
    Field,
    Value,
}

const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];
const VALUE_FUNCTIONS: &str = "size string bytes double int uint dyn type timestamp duration min max getFullYear \
    getMonth getDayOfYear getDayOfMonth getDate getDayOfWeek getHours getMinutes getSeconds getMilliseconds";

impl Condition {
    pub fn parse(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error::TooLong);
        }
        let first = |errors: cel::ParseErrors| {
            errors
                .errors
                .into_iter()
                .next()
                .map(|error| error.msg)
                .unwrap_or_default()
        };
        guarded(|| {
            Program::compile(source)
                .map(Self)
                .map_err(|errors| Error::Syntax(first(errors)))
        })
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.0.references().has_variable(variable)
    }

    /// The variables that no macro binds.
    pub fn free_variables(&self) -> Vec<&str> {
        let mut free = Vec::new();
        let mut waiting = vec![(self.0.expression(), Vec::<&str>::new())];
        while let Some((expression, bound)) = waiting.pop() {
            let mut parts = Vec::new();
            match &expression.expr {
                Expr::Ident(name) if !bound.contains(&&**name) && !TYPES.contains(&&**name) => {
                    free.push(&**name)
                }
                Expr::Call(call) => {
                    parts.extend(call.target.as_deref().into_iter().chain(&call.args))
                }
                Expr::Select(select) => parts.push(&select.operand),
                Expr::List(list) => parts.extend(&list.elements),
                Expr::Map(map) => {
                    for entry in &map.entries {
                        if let EntryExpr::MapEntry(entry) = &entry.expr {
                            parts.extend([&entry.key, &entry.value]);
                        }
                    }
                }
                Expr::Comprehension(it) => {
                    parts.push(&it.iter_range);
                    let own = [&*it.iter_var, &*it.accu_var]
                        .into_iter()
                        .chain(it.iter_var2.as_deref());
                    waiting.push((&it.loop_step, bound.iter().copied().chain(own).collect()));
                }
                _ => {}
            }
            waiting.extend(parts.into_iter().map(|part| (part, bound.clone())));
        }
        free
    }

    pub fn shape(&self) -> Shape {
        match &self.0.expression().expr {
            Expr::Select(select) if select.test => Shape::Test,
            Expr::Select(_) => Shape::Field,
            Expr::Call(call) => match call.func_name.as_str() {
                "_[_]" => Shape::Field,
                "_+_" | "_-_" | "_*_" | "_/_" | "_%_" | "-_" => Shape::Value,
                name if text::is_among(VALUE_FUNCTIONS, name) => Shape::Value,
                _ => Shape::Test,
            },
            // `map` and `filter` start from an empty list.
            Expr::Comprehension(it) if !matches!(it.accu_init.expr, Expr::List(_)) => Shape::Test,
            _ => Shape::Value,
        }
    }

    /// A function that it calls and CEL lacks.
    pub fn unknown_function(&self) -> Option<String> {
        let known = || {
            VALUE_FUNCTIONS.split(' ').chain([
                "contains",
                "startsWith",
                "endsWith",
                "matches",
                "bool",
            ])
        };
        let is_unknown = |name: &&str| {
            name.starts_with(char::is_alphabetic) && !known().any(|known| known == *name)
        };
        self.0
            .references()
            .functions()
            .into_iter()
            .filter(is_unknown)
            .min()
            .map(str::to_owned)
    }

    /// Evaluates with the given variables, and `now` as a timestamp.
    pub fn holds_for(&self, variables: &[(&str, Part)], now: Instant) -> Result<bool, Error> {
        guarded(|| self.evaluate(variables, now))
    }

    /// The same for variables that are trees.
    pub fn holds(&self, variables: &[(&str, &Value)], now: Instant) -> Result<bool, Error> {
        let read = variables.iter().filter(|(name, _)| self.reads(name));
        let packed: Vec<_> = read
            .map(|(name, value)| (*name, Packed::of(value)))
            .collect();
        self.holds_for(
            &packed
                .iter()
                .map(|(name, value)| (*name, value.part()))
                .collect::<Vec<_>>(),
            now,
        )
    }

    fn evaluate(&self, variables: &[(&str, Part)], now: Instant) -> Result<bool, Error> {
        let failed = |error: cel::ExecutionError| {
            Error::Evaluation(error.to_string().chars().take(200).collect())
        };
        let mut context = Context::default();
        if self.reads("now") {
            let now = Self::parse(&format!("timestamp('{now}')"))?
                .0
                .execute(&context)
                .map_err(failed)?;
            context.add_variable_from_value("now", now);
        }
        for (name, value) in variables.iter().filter(|(name, _)| self.reads(name)) {
            context.add_variable_as_val(*name, convert(*value));
        }
        let mut meter = Meter::default();
        let mut metered = self.0.expression().clone();
        meter.install(&mut metered, &mut context);
        let result = context.resolve(&metered);
        // `||` and `exists` can absorb an error, so the result does not tell.
        if meter.is_spent() {
            return Err(Error::TooCostly);
        }
        match result.map_err(failed)? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err(Error::NotBoolean),
        }
    }
}

/// Runs the crate on a stack that is deep enough for any text within the limit, and survives its panics.
fn guarded<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, work);
        let thread = thread.map_err(|error| {
            Error::Evaluation(format!("no thread could be started for it: {error}"))
        })?;
        thread
            .join()
            .unwrap_or_else(|_| Err(Error::Evaluation("the CEL library failed on it".to_owned())))
    })
}

/// The crate's own conversion makes every positive integer unsigned, and then `n + 1` fails.
fn convert(value: Part<'_>) -> Box<dyn Val + '_> {
    match value.kind() {
        Kind::Null => Box::new(CelNull),
        Kind::Bool(flag) => Box::new(CelBool::from(flag)),
        Kind::Number(number) if let Some(signed) = number.as_i64() => {
            Box::new(CelInt::from(signed))
        }
        Kind::Number(number) if let Some(large) = number.as_u64() => Box::new(CelUInt::from(large)),
        Kind::Number(number) => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        Kind::Text(text) => Box::new(CelString::from(text)),
        Kind::List => Box::new(CelList::from(
            value.items().map(convert).collect::<Vec<_>>(),
        )),
        Kind::Object => {
            let fields: HashMap<_, _> = value
                .fields()
                .map(|(key, value)| (key.into(), convert(value)))
                .collect();
            Box::new(CelMap::from(fields))
        }
    }
}
