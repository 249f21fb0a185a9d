//! An agent's reply to a request for blocks: `{"results": [{"id": …, "result": …}]}`.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::pure::truth::Truth;

#[derive(Deserialize)]
struct Entry {
    id: String,
    result: String,
}

/// It is the same in every request, so that a provider can cache it with the contract.
pub fn schema() -> Value {
    let closed = |properties: Value, required: Value| json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    let text = json!({ "type": "string" });
    let entry = closed(
        json!({ "id": text, "result": text }),
        json!(["id", "result"]),
    );
    let list = json!({ "type": "array", "items": entry });
    closed(json!({ "results": list }), json!(["results"]))
}

/// The results by their ids. A command answers in that form, and an agent may too.
pub fn by_id(mut reply: Truth) -> Truth {
    match reply.remove("results") {
        Some(Value::Array(list)) => {
            gather(list.iter().filter_map(|it| Entry::deserialize(it).ok()))
        }
        _ => reply,
    }
}

/// The results that are whole at the start of a reply that breaks off.
pub fn before_break(reply: &str) -> Truth {
    let mut rest = reply.trim_start_matches("```json");
    for sign in ["{", "\"results\"", ":", "["] {
        let Some(after) = rest.trim_start().strip_prefix(sign) else {
            return Truth::new();
        };
        rest = after;
    }
    gather(std::iter::from_fn(|| {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter();
        let entry = stream.next()?.ok()?;
        rest = rest[stream.byte_offset()..].trim_start();
        // Anything else after it shows that a quote in its text was taken for the end.
        if !rest.is_empty() {
            rest = rest.strip_prefix([',', ']'])?;
        }
        Some(entry)
    }))
}

/// An id with two different results has none, since the model has lost count.
fn gather(entries: impl Iterator<Item = Entry>) -> Truth {
    let mut results = Truth::new();
    for Entry { id, result } in entries {
        let known = results.entry(id).or_insert_with(|| result.as_str().into());
        if *known != result {
            *known = Value::Null;
        }
    }
    results.retain(|_, result| result.is_string());
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_that_is_cut_anywhere_gives_just_its_whole_results() {
        let reply = r#"{ "results": [{"id": "b1", "result": "Thé \"}, {"}, {"result": "Eau", "id": "b2"}]}"#;
        let whole = by_id(serde_json::from_str(reply).unwrap());
        assert_eq!(
            Value::from(whole.clone()),
            json!({"b1": "Thé \"}, {", "b2": "Eau"})
        );
        let ends = [reply.find(r#", {"result"#).unwrap(), reply.len() - 2];
        for (cut, _) in reply.char_indices() {
            let count = ends.iter().filter(|end| **end <= cut).count();
            let expected = Truth::from_iter(whole.clone().into_iter().take(count));
            assert_eq!(before_break(&reply[..cut]), expected, "{cut}");
        }
    }

    #[test]
    fn a_result_in_doubt_is_left_out() {
        for reply in [
            r#"{"results": [{"id": "b1", "result": "A"}, {"id": "b1", "result": "B"}"#,
            r#"{"results": [{"id": "b1", "result": "Write "} to end it"}"#,
            r#"Perhaps {"results": [{"id": "b1", "result": "A"}"#,
        ] {
            assert!(before_break(reply).is_empty(), "{reply}");
        }
    }
}
