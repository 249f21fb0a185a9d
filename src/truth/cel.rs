//! Conditions in the Common Expression Language, over JSON values.

use std::collections::HashMap;

use cel::{Context, Program};
use serde_json::Value;

use crate::id::Instant;

/// The parser and the evaluator recurse once for each operator.
const MAX_BYTES: usize = 2000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is longer than the limit of {MAX_BYTES} bytes")]
    TooLong,
    #[error("{0}")]
    Syntax(String),
    #[error("{0}")]
    Evaluation(String),
    #[error("it gives neither true nor false")]
    NotBoolean,
}

pub struct Condition(Program);

impl Condition {
    pub fn parse(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_BYTES {
            return Err(Error::TooLong);
        }
        let first =
            |errors: cel::ParseErrors| errors.errors.into_iter().next().map(|error| error.msg).unwrap_or_default();
        Program::compile(source).map(Self).map_err(|errors| Error::Syntax(first(errors)))
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.0.references().has_variable(variable)
    }

    /// Evaluates with the given variables, and `now` as a timestamp.
    pub fn holds(&self, variables: &[(&str, &Value)], now: Instant) -> Result<bool, Error> {
        let failed = |error: cel::ExecutionError| Error::Evaluation(error.to_string().chars().take(200).collect());
        let mut context = Context::default();
        if self.reads("now") {
            let now = Self::parse(&format!("timestamp('{now}')"))?.0.execute(&context).map_err(failed)?;
            context.add_variable_from_value("now", now);
        }
        for (name, value) in variables.iter().filter(|(name, _)| self.reads(name)) {
            context.add_variable_from_value(*name, convert(value));
        }
        match self.0.execute(&context).map_err(failed)? {
            cel::Value::Bool(holds) => Ok(holds),
            _ => Err(Error::NotBoolean),
        }
    }
}

/// The crate's own conversion makes every positive integer unsigned, and then `n + 1` fails.
fn convert(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => (number.as_i64().map(cel::Value::Int))
            .or(number.as_u64().map(cel::Value::UInt))
            .unwrap_or(cel::Value::Float(number.as_f64().unwrap_or_default())),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(convert).collect::<Vec<_>>().into(),
        Value::Object(object) => {
            object.iter().map(|(key, value)| (key.clone(), convert(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
