//! The bullets under `### Parameters`, `### Returns`, `### Slots` and `### Config`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::words::{self, says};
use crate::pure::contract::{Block, Contract, inline};
use crate::pure::text::{self, Objection};
use crate::pure::truth::json;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    pub about: String,
    pub optional: bool,
    /// As JSON.
    default: Option<String>,
    pub kind: Option<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Type {
    String,
    Integer,
    Number,
    Boolean,
    List,
    Object,
}

pub fn read(contract: &Contract, section: &str) -> Vec<Parameter> {
    contract
        .blocks(section)
        .filter(|block| block.is_bullet())
        .flat_map(|block| parameters(block, section))
        .collect()
}

fn parameters(block: &Block, section: &str) -> Vec<Parameter> {
    let about = block.entry().map_or_else(
        || block.text.split_once(' ').map_or("", |(_, rest)| rest),
        |(_, rest)| rest,
    );
    let (tokens, _) = words::cut_negations(&words::tokens(about));
    let first = about
        .trim_start_matches(['(', '`', '*'])
        .split([',', ')', ':', ';', '`', '*'])
        .next()
        .unwrap_or_default()
        .trim()
        .to_lowercase();
    let kind = match first.split(" —").next().unwrap_or_default() {
        "string" | "text" => Some(Type::String),
        "integer" | "int" => Some(Type::Integer),
        "number" | "float" => Some(Type::Number),
        "boolean" | "bool" => Some(Type::Boolean),
        "object" => Some(Type::Object),
        other => (matches!(other, "list" | "array") || other.ends_with("[]")).then_some(Type::List),
    };
    let (default, optional) = match section {
        // "with optional notes" does not make a whole result optional.
        "returns" | "slots" => (
            None,
            first.starts_with("optional")
                || says(&tokens, "( optional )")
                || says(&tokens, "present only"),
        ),
        _ if about.starts_with("(required)") => (None, false),
        _ => (
            default(about, kind, section == "config"),
            says(&tokens, "optional|optionally|default|defaults"),
        ),
    };
    let names = super::runtime::names(block)
        .into_iter()
        .filter(|name| crate::pure::script::is_name(name));
    names
        .map(|name| Parameter {
            name,
            about: text::cut(about, 200).into_owned(),
            optional,
            default: default.as_ref().map(Value::to_string),
            kind,
        })
        .collect()
}

/// Under `### Config`, bare words are a value too. Elsewhere they may only describe one.
fn default(about: &str, kind: Option<Type>, takes_words: bool) -> Option<Value> {
    let after = &about[about.to_ascii_lowercase().find("default")? + "default".len()..];
    let after = after
        .trim_start_matches('s')
        .trim_start_matches([':', ' '])
        .trim_start_matches("to ")
        .trim_start_matches("is ");
    let code = inline::leading_code(after).map(|(code, _)| code);
    let text = code
        .unwrap_or_else(|| after.split([')', ';']).next().unwrap_or(after))
        .trim()
        .trim_end_matches('.');
    let literal = serde_json::Deserializer::from_str(text)
        .into_iter::<Value>()
        .next()
        .and_then(Result::ok);
    match literal {
        _ if text.eq_ignore_ascii_case("none") => None,
        _ if kind == Some(Type::List) && takes_words && !text.starts_with('[') => {
            serde_saphyr::from_str(&format!("[{text}]")).ok()
        }
        Some(value) if kind.is_none_or(|kind| kind.admits(&value)) => Some(value),
        _ => (takes_words || code.is_some()).then(|| text.into()),
    }
}

impl Parameter {
    /// One that stands for a need of a responsibility that is called.
    pub(super) fn for_need(name: &str, about: &str) -> Self {
        let optional = says(
            &words::cut_negations(&words::tokens(about)).0,
            "optional|optionally",
        );
        Self {
            name: name.to_owned(),
            about: about.to_owned(),
            optional,
            default: None,
            kind: None,
        }
    }

    pub fn default(&self) -> Option<Value> {
        json::parse(self.default.as_ref()?.as_bytes()).ok()
    }

    /// A value as a person types it. It is text, unless a type is declared or it is a JSON list or object.
    pub fn typed(&self, text: &str) -> Result<Value, Objection> {
        match (self.kind, json::parse(text.as_bytes())) {
            (None, Ok(value @ (Value::Array(_) | Value::Object(_)))) => Ok(value),
            (None | Some(Type::String), _) => Ok(text.into()),
            (Some(kind), value) => value
                .ok()
                .filter(|value| kind.admits(value))
                .ok_or_else(|| format!("`{}` must be {kind}", self.name).into()),
        }
    }
}

impl Type {
    pub fn admits(self, value: &Value) -> bool {
        match self {
            Self::String => value.is_string(),
            Self::Integer => value.is_i64() || value.is_u64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Object => value.is_object(),
        }
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
            Self::List => "a JSON list",
            Self::Object => "a JSON object",
        })
    }
}
