//! `PROSE_OUTBOX`: the actions that a render asks for, and the part of the gate that judges them on their own.

use serde::Deserialize;
use serde_json::Value;

use super::{Fault, Render};
use crate::host::disk;
use crate::pure::compile::{Bound, Intent};
use crate::pure::ledger::Action;
use crate::pure::text;
use crate::pure::truth::cel::Condition;
use crate::pure::truth::{Evidence, Packed, Truth, json};

const MAX_BYTES: usize = 1 << 20;
const MAX_ACTIONS: usize = 1000;
const MAX_KEY_BYTES: usize = 256;
const TOO_MANY: &str = "the outbox is past the limit of 1,000 actions and 1 MiB";
pub const BROKEN: &str = "invariant_broken";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    action: String,
    key: Value,
    #[serde(default)]
    arguments: Truth,
}

/// A JSON list, or one object after another.
pub(super) fn read(render: &Render) -> Result<Vec<Value>, Fault> {
    let invalid = |why: String| Fault::new("action_invalid", format!("PROSE_OUTBOX {why}"));
    let bytes = disk::read_plain(&render.workspace.outbox(), MAX_BYTES as u64 + 1)
        .map_err(|error| invalid(error.to_string()))?;
    if bytes.len() > MAX_BYTES {
        return Err(Fault::new("limit", TOO_MANY));
    }
    let mut all = Vec::new();
    for raw in serde_json::Deserializer::from_slice(text::bytes_without_bom(&bytes))
        .into_iter::<&serde_json::value::RawValue>()
    {
        match raw
            .map_err(Into::into)
            .and_then(|raw| json::parse(raw.get().as_bytes()))
            .map_err(|error| invalid(error.to_string()))?
        {
            Value::Array(items) => all.extend(items),
            one => all.push(one),
        }
    }
    match render.environment.secrets.find(&json::line(&all)) {
        Some(name) => Err(Fault::new(
            "secret",
            format!(
                "the outbox holds the value of {name}; leave it out, since actions are committed"
            ),
        )),
        None => Ok(all),
    }
}

/// An error is a code and a message. Rates over time need the ledger, and are judged by the pass.
pub fn check_actions(
    listed: Vec<Value>,
    intent: &Intent,
    truth: &Packed,
    evidence: &Evidence,
) -> Result<Vec<Action>, (&'static str, String)> {
    let invalid = |why: String| ("action_invalid", why);
    let mut actions = Vec::<Action>::new();
    if listed.len() > MAX_ACTIONS || json::line(&listed).len() > MAX_BYTES {
        return Err(("limit", TOO_MANY.to_owned()));
    }
    for value in listed {
        let Listed {
            action,
            key,
            arguments,
        } = Listed::deserialize(value).map_err(|error| {
            invalid(format!(
                "an action is `{{action, key, arguments}}`: {error}"
            ))
        })?;
        let key =
            Some(key.as_str().map_or_else(|| key.to_string(), str::to_owned)).filter(|text| {
                (key.is_string() || key.is_number())
                    && (1..=MAX_KEY_BYTES).contains(&text.len())
                    && !text.contains('\0')
            });
        let key = key.ok_or_else(|| {
            invalid(format!(
                "the key of an action is text of 1 to {MAX_KEY_BYTES} bytes"
            ))
        })?;
        let allowed = intent.actions.iter().find(|allowed| allowed.name == action);
        let allowed = allowed.ok_or_else(|| {
            invalid(format!(
                "`{}` is not a function with a `command` that is named under `### Shape`",
                text::cut(&action, 60)
            ))
        })?;
        if let Some(name) = allowed
            .required
            .iter()
            .find(|name| !arguments.contains_key(*name))
        {
            return Err(invalid(format!("`{action}` needs the argument `{name}`")));
        }
        let action = Action {
            action,
            key,
            arguments,
        };
        match actions
            .iter()
            .find(|other| (&other.action, &other.key) == (&action.action, &action.key))
        {
            Some(other) if *other != action => {
                return Err(invalid(format!(
                    "`{action}` is listed twice, with different arguments"
                )));
            }
            Some(_) => {}
            None => actions.push(action),
        }
    }
    for invariant in &intent.invariants {
        let Some(Bound::Cel(source)) = &invariant.bound else {
            continue;
        };
        let listed = Packed::of(&json::to_value(&actions));
        let variables = [
            ("actions", listed.part()),
            ("truth", truth.part()),
            ("prior", evidence.prior),
            ("inputs", evidence.inputs),
        ];
        match Condition::parse(source)
            .and_then(|condition| condition.holds_for(&variables, evidence.now))
        {
            Ok(true) => {}
            Ok(false) => {
                return Err((
                    BROKEN,
                    format!(
                        "its actions break an invariant, so none was sent: {}",
                        invariant.text
                    ),
                ));
            }
            Err(error) => {
                return Err((
                    BROKEN,
                    format!(
                        "an invariant could not be checked ({error}), so nothing was sent: {}",
                        invariant.text
                    ),
                ));
            }
        }
    }
    Ok(actions)
}

/// An invariant that a waiting list breaks. One that reads more than the list cannot be judged after its render.
pub fn newly_broken<'i>(
    intent: &'i Intent,
    actions: &[&Action],
    listed_at: crate::pure::id::Instant,
) -> Option<&'i str> {
    let variables = [("actions", &json::to_value(&actions))];
    let breaks = |condition: Condition| {
        !["truth", "prior", "inputs"]
            .iter()
            .any(|name| condition.reads(name))
            && !condition.holds(&variables, listed_at).unwrap_or(false)
    };
    let is_broken = |bound: &Bound| matches!(bound, Bound::Cel(source) if Condition::parse(source).is_ok_and(breaks));
    intent
        .invariants
        .iter()
        .find(|it| it.bound.as_ref().is_some_and(is_broken))
        .map(|it| &*it.text)
}
