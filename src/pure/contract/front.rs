//! The YAML between the `---` lines at the top of a file.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Problem;

#[derive(Default)]
pub struct Front {
    pub identity: Identity,
    pub keys: Map<String, Value>,
    pub name_line: Option<usize>,
    pub kind_line: Option<usize>,
    /// The offset at which the Markdown starts.
    pub body: usize,
    pub problem: Option<Problem>,
}

/// Read as strings, so that `name: 007` and `name: no` stay as written.
#[derive(Default, Deserialize)]
pub struct Identity {
    pub name: Option<String>,
    pub kind: Option<String>,
    pub id: Option<String>,
    subject: Option<String>,
}

pub fn read(text: &str) -> Front {
    let mut offset = 0;
    let mut lines = text.split_inclusive('\n').map(|line| {
        offset += line.len();
        (line.trim_end(), offset - line.len()..offset)
    });
    let Some(("---", open)) = lines.find(|(line, _)| !line.is_empty()) else {
        return Front::default();
    };
    let close = lines
        .find(|(line, _)| matches!(*line, "---" | "..."))
        .map(|(_, span)| span);
    // With its opening line, so that the YAML's line numbers are the file's.
    let yaml = &text[..close.as_ref().map_or(text.len(), |close| close.start)];
    let find = |key: &str| {
        yaml.lines()
            .zip(1..)
            .find_map(|(line, number)| Some((line.strip_prefix(key)?, number)))
    };
    let parsed = match close {
        Some(_) => parse(yaml),
        None => Err(Problem::OpenFrontMatter),
    };
    let problem = parsed.as_ref().err().cloned();
    let (identity, keys) = parsed.unwrap_or_else(|_| {
        let value =
            |key| find(key).map(|(value, _)| value.trim().trim_matches(['"', '\'']).to_owned());
        let name = value("name:").filter(|name| !name.starts_with(['[', '{']));
        (
            Identity {
                name,
                kind: value("kind:"),
                ..Identity::default()
            },
            Map::new(),
        )
    });
    let line = |key| find(key).map(|(_, number)| number);
    let body = close.unwrap_or(open).end;
    Front {
        identity,
        keys,
        name_line: line("name:"),
        kind_line: line("kind:"),
        body,
        problem,
    }
}

fn parse(yaml: &str) -> Result<(Identity, Map<String, Value>), Problem> {
    let problem = |error: serde_saphyr::Error| {
        let text = error.without_snippet().to_string();
        Problem::FrontMatter {
            line: error
                .location()
                .map_or(1, |location| location.line() as usize),
            message: text
                .lines()
                .next()
                .unwrap_or_default()
                .chars()
                .take(200)
                .collect(),
        }
    };
    let keys: Option<Map<_, _>> = serde_saphyr::from_str(yaml).map_err(problem)?;
    let identity: Option<Identity> = serde_saphyr::from_str(yaml).map_err(problem)?;
    let identity = identity.unwrap_or_default();
    let mut keys = keys.unwrap_or_default();
    keys.extend(
        identity
            .subject
            .clone()
            .map(|subject| ("subject".to_owned(), subject.into())),
    );
    Ok((identity, keys))
}
