//! The built-in agent's answer: a truth or a patch, with a report. It comes as a call of `finish`, or as a reply's text.

use serde_json::{Value, json};

use super::paths::plain_path;
use super::wire::{list, string};
use crate::host::disk::files_under;
use crate::pure::truth::{Truth, json};
use crate::render::agent::results;
use crate::render::{Fault, Render, perform};

/// The parameters of `finish`.
pub(super) fn parameters(render: &Render) -> Value {
    let object = |about: &str| json!({ "type": "object", "additionalProperties": true, "description": about });
    let text = json!({ "type": "string" });
    let mut properties = report_properties(render);
    properties["truth"] = object("The whole truth.");
    if render.workspace.prior().join("truth.json").exists() {
        properties["truth_patch"] = object(
            "In place of `truth`: a JSON Merge Patch for the prior truth. null removes a key, and {} keeps all.",
        );
        properties["keep"] = json!({ "type": "array", "items": text, "description": "Prior documents that stay as they are." });
    }
    properties["error"] =
        json!({ "type": "object", "properties": { "name": text, "message": text } });
    json!({ "type": "object", "properties": properties, "required": ["summary"] })
}

/// For the reply of a model that has no tools.
pub(super) fn schema(render: &Render) -> Value {
    let intent = render.order.intent;
    let keys: Vec<_> = intent.canonicalizer.keys().collect();
    let mut properties = report_properties(render);
    properties["truth"] = intent.schema().and_then(|schema| serde_json::from_str(schema).ok()).unwrap_or_else(|| {
        let properties: Truth = keys.iter().map(|key| ((*key).to_owned(), json!({}))).collect();
        json!({ "type": "object", "properties": properties, "required": keys, "additionalProperties": keys.is_empty() })
    });
    properties["files"] = json!({ "type": "object", "additionalProperties": { "type": "string" } });
    let required = if properties["attested"].is_null() {
        json!(["truth"])
    } else {
        json!(["attested", "truth"])
    };
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

fn report_properties(render: &Render) -> Value {
    let intent = render.order.intent;
    let mut properties = json!({ "summary": { "type": "string", "maxLength": 200 } });
    let attestable = intent
        .postconditions
        .iter()
        .filter(|condition| condition.cel.is_none());
    let ids: Vec<_> = attestable.map(|condition| &condition.id).collect();
    if !ids.is_empty() {
        let id = json!({ "type": "string", "enum": ids });
        properties["attested"] = json!({ "type": "array", "items": id, "maxItems": ids.len() });
    }
    if !intent.actions.is_empty() {
        let text = json!({ "type": "string" });
        let fields = json!({ "action": text, "key": text, "arguments": { "type": "object" } });
        let action = json!({ "type": "object", "properties": fields, "required": ["action", "key", "arguments"] });
        properties["actions"] = json!({ "type": "array", "items": action });
    }
    if intent.family && !intent.runtime.publish.is_empty() {
        properties["nothing_to_publish"] = json!({ "type": "string" });
    }
    properties
}

/// Some servers leave a model's reasoning at the start of its text. Where the prompt opens it, only its end is tagged.
pub(super) fn past_thinking(reply: &str) -> &str {
    const END: &str = "</think>";
    let reply = reply.trim();
    if reply.starts_with("<think>") {
        return reply.split_once(END).map_or("", |(_, rest)| rest).trim();
    }
    // An answer may quote the tag in a string, which holds neither a line break nor a bare quote.
    let is_outside_string = |at: &usize| {
        let rest = &reply[at + END.len()..];
        let next = rest.trim_start_matches(' ');
        *at == 0
            || reply[..*at].ends_with('\n')
            || ["\n", "\r", "{\"", "{\n", "```json\n"]
                .iter()
                .any(|start| next.starts_with(start))
    };
    let mut ends = reply.match_indices(END).map(|(at, _)| at);
    let end = ends.find(is_outside_string);
    end.map_or(reply, |at| reply[at + END.len()..].trim())
}

/// The object in a reply that has words around it.
fn object_in(reply: &str) -> &str {
    let reply = past_thinking(reply);
    reply
        .find('{')
        .zip(reply.rfind('}'))
        .and_then(|(start, end)| reply.get(start..=end))
        .unwrap_or(reply)
}

/// Only an answer with a report is looked for among other words, since any other object may be a mere example.
fn parse(reply: &str) -> Result<Value, json::Error> {
    let read = |text: &str| json::parse_truth(text.as_bytes()).map(Value::from);
    let reply = past_thinking(reply);
    let fenced = reply
        .strip_prefix("```")
        .and_then(|rest| rest.trim_start_matches("json").strip_suffix("```"));
    read(fenced.unwrap_or(reply)).or_else(|error| {
        let parts = std::iter::once(reply).chain(reply.split("```").skip(1).step_by(2));
        let mut answers = parts
            .filter_map(|part| read(object_in(part)).ok())
            .filter(has_report);
        let first = answers.next();
        first
            .filter(|first| answers.all(|other| other == *first))
            .ok_or(error)
    })
}

/// Whether a reply's text is an answer with a report, and not a bare truth or other words.
pub(super) fn is_wrapped(reply: &str) -> bool {
    parse(reply).is_ok_and(|it| has_report(&it))
}

fn has_report(answer: &Value) -> bool {
    answer["truth"].is_object() || answer["truth_patch"].is_object() || error_in(answer).is_some()
}

/// The message of the error that an answer declares. Mere text under `error` counts where there is no truth.
fn error_in(answer: &Value) -> Option<&str> {
    let is_alone = answer["truth"].is_null() && answer["truth_patch"].is_null();
    let error = &answer["error"];
    error["message"]
        .as_str()
        .or(error.as_str().filter(|_| is_alone))
        .filter(|message| !message.is_empty())
}

/// Whether a reply's text is an answer. A bare object is one unless it shares no key with the truth that it would replace.
pub(super) fn is_answer(render: &Render, reply: &str) -> bool {
    let Ok(answer) = parse(reply) else {
        return false;
    };
    let prior = render.order.prior.fields().map(|(key, _)| key);
    let known: Vec<_> = prior
        .chain(render.order.intent.canonicalizer.keys())
        .collect();
    has_report(&answer)
        || render.order.prior.fields().next().is_none()
        || known.iter().any(|key| answer.get(key).is_some())
}

/// Writes the answer in a reply's text into the workspace.
pub(super) fn take(render: &Render, reply: &str) -> Result<(), Fault> {
    if parse(reply).is_ok() && !is_answer(render, reply) {
        return Err(invalid(
            "the model wrote no truth, and its reply has no key of the prior one".to_owned(),
        ));
    }
    if reply.trim().is_empty() {
        return Err(Fault::new(
            "truth_missing",
            "the model's reply was empty, and it wrote no truth",
        ));
    }
    let value = parse(reply)
        .map_err(|error| invalid(format!("the model wrote no truth, and its reply {error}")))?;
    let answer = if has_report(&value) {
        value
    } else {
        json!({ "truth": value })
    };
    write(render, &answer)
}

/// The object in a reply to a request for blocks. Of one that is malformed, the results before the fault count.
pub(super) fn for_blocks(reply: &str) -> Result<Truth, Fault> {
    // A model that is held to no schema may give the list alone.
    let answer = past_thinking(reply)
        .trim_start_matches("```json")
        .trim_start();
    let listed = results::before_break(&format!("{{\"results\": {answer}"));
    if !listed.is_empty() {
        return Ok(listed);
    }
    json::parse_truth(object_in(reply).as_bytes()).or_else(|error| {
        let results = results::before_break(past_thinking(reply));
        if results.is_empty() {
            return Err(invalid(format!("the reply {error}")));
        }
        Ok(results)
    })
}

/// Leaves an answer in the workspace as the render protocol has it.
pub(super) fn write(render: &Render, answer: &Value) -> Result<(), Fault> {
    let workspace = render.workspace;
    let mut files = Vec::new();
    let mut report = json!({ "summary": answer["summary"], "attested": answer["attested"] });
    if !string(&answer["nothing_to_publish"]).trim().is_empty() {
        report["nothing_to_publish"] = answer["nothing_to_publish"].clone();
    }
    if let Some(message) = error_in(answer) {
        report["error"] = json!({ "name": string(&answer["error"]["name"]), "message": message });
    } else {
        if !answer["truth_patch"].is_null()
            && answer["keep"].is_null()
            && let Some(name) = unwritten_document(render)
        {
            return Err(invalid(format!(
                "the prior document `{name}` would be lost; give `keep`, even if it is empty"
            )));
        }
        for name in list(&answer["keep"])
            .iter()
            .map(|name| string(name).trim_start_matches("../prior/"))
        {
            let bytes = read(render, &workspace.prior().join(name)).ok_or_else(|| {
                invalid(format!(
                    "`keep` names `{name}`, which is not a prior document"
                ))
            })?;
            if !workspace.out().join(name).exists() {
                files.push((workspace.out().join(name), bytes));
            }
        }
        for (path, text) in answer["files"].as_object().into_iter().flatten() {
            let text = text
                .as_str()
                .ok_or_else(|| invalid(format!("the file `{path}` in the answer is not text")))?;
            let is_lent = workspace
                .lent
                .iter()
                .any(|lent| perform::is_under(path, lent));
            let dir = if render.publishes(path)
                || (is_lent && workspace.project().join(path).is_file())
            {
                workspace.project()
            } else {
                workspace.out()
            };
            files.push((dir.join(path.trim_start_matches("../out/")), text.into()));
        }
        files.extend(
            truth(render, answer)?
                .map(|truth| (workspace.out().join("truth.json"), json::line(&truth))),
        );
        if !answer["actions"].is_null() {
            files.push((workspace.outbox(), json::line(&answer["actions"])));
        }
    }
    files.push((workspace.report(), json::line(&report)));
    for (path, bytes) in files {
        let denied = |why: String| {
            Fault::new(
                "denied",
                format!("a file in the reply cannot be written: {why}"),
            )
        };
        plain_path(render, &path)
            .ok_or_else(|| denied("the path leads out of the workspace".to_owned()))?;
        workspace
            .put(&path, &bytes, false)
            .map_err(|error| denied(error.to_string()))?;
    }
    Ok(())
}

/// A prior document that is not in the output directory.
fn unwritten_document(render: &Render) -> Option<String> {
    let prior = render.workspace.prior();
    let names = files_under(&prior)
        .filter_map(|entry| Some(entry.path().strip_prefix(&prior).ok()?.to_str()?.to_owned()));
    names
        .filter(|name| name != "truth.json")
        .find(|name| !render.workspace.out().join(name).exists())
}

fn invalid(message: String) -> Fault {
    Fault::new("reply_invalid", message)
}

fn read(render: &Render, path: &std::path::Path) -> Option<Vec<u8>> {
    std::fs::read(plain_path(render, path)?).ok()
}

/// `None` if the model has written its truth as a file already.
fn truth(render: &Render, answer: &Value) -> Result<Option<Truth>, Fault> {
    let written = read(render, &render.workspace.out().join("truth.json"));
    match (object(answer, "truth")?, object(answer, "truth_patch")?) {
        (Some(truth), None) => Ok(Some(truth)),
        (Some(truth), Some(patch)) if !truth.is_empty() => Ok(Some(patched(truth, patch))),
        (_, Some(patch)) => {
            let base =
                written.or_else(|| read(render, &render.workspace.prior().join("truth.json")));
            let base = base.ok_or_else(|| {
                invalid("there is no prior truth to patch; give `truth`".to_owned())
            })?;
            let base = json::parse_truth(&base)
                .map_err(|error| invalid(format!("the truth to patch {error}")))?;
            Ok(Some(patched(base, patch)))
        }
        (None, None) if written.is_some() => Ok(None),
        (None, None) => Err(invalid(
            "the answer has no `truth`, `truth_patch` or `error`".to_owned(),
        )),
    }
}

/// Some models give an object as its JSON text.
fn object(answer: &Value, field: &str) -> Result<Option<Truth>, Fault> {
    let parsed = match &answer[field] {
        Value::Null => return Ok(None),
        Value::Object(object) => Ok(object.clone()),
        Value::String(text) => json::parse_truth(text.as_bytes()),
        _ => Err(json::Error::NotAnObject),
    };
    parsed
        .map(Some)
        .map_err(|error| invalid(format!("`{field}` {error}")))
}

/// JSON Merge Patch, as RFC 7396 has it.
fn patched(mut target: Truth, patch: Truth) -> Truth {
    for (key, value) in patch {
        let new = match (target.remove(&key), value) {
            (_, Value::Null) => continue,
            (Some(Value::Object(old)), Value::Object(inner)) => patched(old, inner).into(),
            (_, Value::Object(inner)) => patched(Truth::new(), inner).into(),
            (_, other) => other,
        };
        target.insert(key, new);
    }
    target
}
