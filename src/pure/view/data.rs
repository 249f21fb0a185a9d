//! The `data` view: the value in a file of JSON, YAML or TOML, or what a JSONPath selects of it.

use serde_json::Value;
use serde_json_path::{JsonPath, PathElement};

use super::{Doubt, Part, Piece, Seen};
use crate::pure::text::{self, Objection};
use crate::pure::truth::json;

/// A change that is deeper in the value is named by the field that holds it.
const MAX_NAMED_DEPTH: usize = 4;

#[derive(Clone, Copy)]
pub enum Format {
    Json,
    Yaml,
    Toml,
}

impl Format {
    pub fn of(path: &str) -> Option<Self> {
        match super::extension(path).as_str() {
            "json" => Some(Self::Json),
            "yaml" | "yml" => Some(Self::Yaml),
            "toml" => Some(Self::Toml),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Yaml => "yaml",
            Self::Toml => "toml",
        }
    }

    fn read(self, source: &str) -> Result<Value, Objection> {
        match self {
            Self::Json => json::parse(source.as_bytes()).map_err(|error| error.to_string().into()),
            Self::Yaml => yaml(source),
            Self::Toml => match source.parse() {
                Ok(table) => Ok(from_toml(toml::Value::Table(table))),
                Err(error) => Err(toml::de::Error::message(&error).into()),
            },
        }
    }
}

pub fn path(query: &str) -> Result<JsonPath, Objection> {
    // The parser recurses, and takes time that is exponential in the depth of filters.
    if query.matches(['(', '?']).count() > 8 {
        return Err("it has more than 8 filters and brackets".into());
    }
    JsonPath::parse(query).map_err(|error| error.to_string().into())
}

pub fn see(format: Format, source: &str, query: Option<&str>) -> Result<Seen, Doubt> {
    let doubt = |Objection(why)| Doubt::Syntax(text::excerpt(&why, 120));
    let value = format.read(source).map_err(doubt)?;
    let mut parts = Vec::new();
    let Some(query) = query else {
        add_parts("$", &value, 0, &mut parts);
        return Ok(Seen {
            links: Vec::new(),
            extensions: Vec::new(),
            digest: json::digest(&value),
            parts,
            pieces: Vec::new(),
        });
    };
    let mut selected = Vec::new();
    for found in path(query).map_err(doubt)?.query_located(&value).iter() {
        let name = found
            .location()
            .iter()
            .fold("$".to_owned(), |name, step| match step {
                PathElement::Name(key) => field(&name, key),
                PathElement::Index(index) => format!("{name}[{index}]"),
            });
        add_parts(&name, found.node(), 0, &mut parts);
        selected.push(found.node().clone());
    }
    let selected = Value::Array(selected);
    let lead = String::from_utf8_lossy(&json::pretty(&selected)).into_owned();
    let pieces = vec![Piece {
        lead,
        span: 0..0,
        parts: 0..parts.len(),
    }];
    Ok(Seen {
        links: Vec::new(),
        extensions: Vec::new(),
        digest: json::digest(&selected),
        parts,
        pieces,
    })
}

fn add_parts(name: &str, value: &Value, depth: usize, parts: &mut Vec<Part>) {
    match value {
        Value::Object(fields) if !fields.is_empty() && depth < MAX_NAMED_DEPTH => {
            fields
                .iter()
                .for_each(|(key, value)| add_parts(&field(name, key), value, depth + 1, parts));
        }
        _ => {
            let digest = crate::pure::id::Digest::of(
                [name.as_bytes(), b"\0", &json::canonical(value)].concat(),
            );
            parts.push(Part::new(name, digest));
        }
    }
}

fn field(parent: &str, key: &str) -> String {
    let is_plain = key.starts_with(|c: char| !c.is_ascii_digit())
        && key.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain {
        format!("{parent}.{key}")
    } else {
        format!("{parent}[{}]", Value::from(key))
    }
}

/// A file of several documents is the list of them.
fn yaml(source: &str) -> Result<Value, Objection> {
    // A JSON value has no place for a tag, so `!Ref a` and `!Sub a` would look the same.
    let has_tag = |line: &str| {
        let before_marks = line.match_indices('!').map(|(at, _)| line[..at].trim_end());
        let mut before_marks = before_marks.filter(|before| !before.trim_start().starts_with('#'));
        before_marks.any(|before| before.is_empty() || before.ends_with([':', '-', '[', ',', '?']))
    };
    if let Some(line) = source.lines().position(has_tag) {
        return Err(format!("line {} may have a tag", line + 1).into());
    }
    // The parser's own limits suit a file of settings. Only what aliases may repeat needs one below the file's size.
    let most = 4 * super::MAX_BYTES;
    let budget = serde_saphyr::budget! {
        max_events: most,
        max_nodes: most,
        max_documents: most,
        max_aliases: most,
        max_anchors: most,
        max_merge_keys: most,
        enforce_alias_anchor_ratio: false,
    };
    let options = serde_saphyr::options! { strict_booleans: true, budget: budget };
    let documents = serde_saphyr::from_multiple_with_options(source, options);
    let mut documents: Vec<Value> =
        documents.map_err(|error| error.without_snippet().to_string())?;
    Ok(if documents.len() > 1 {
        documents.into()
    } else {
        documents.pop().unwrap_or_default()
    })
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) if number.is_finite() => number.into(),
        toml::Value::Float(number) => number.to_string().into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(from_toml).collect(),
        toml::Value::Table(fields) => fields
            .into_iter()
            .map(|(key, value)| (key, from_toml(value)))
            .collect(),
    }
}
