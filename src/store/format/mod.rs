//! The bytes that are stored for a node's intent and for an agent's answers.
//!
//! `Node` and the types whose names start with `Stored` mirror working types, and serde builds the one from the
//! other, so a field that is added to a working type does not compile until it is added here. Give it
//! `#[serde(default, skip_serializing_if = "…")]`: older files then stay readable, and keep their bytes.
//!
//! The smaller types under them are stored as they derive it, and the golden tests fail when one changes. Mirror
//! such a type before it gains a field, since the cache's postcard cannot skip one.
//!
//! Fields that a later release adds are passed over.

#[cfg(test)]
mod tests;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::pure::compile::{
    Allowed, Diagnostic, Edge, Fetch, FileSlot, Follow, Intent, Invariant, Lowered, Lowering,
    OpenNeed, Pace, Requirement, Runtime, Scripted, Timing,
};
use crate::pure::id::{Digest, NodeId, NodeName};
use crate::pure::ledger::Cost;
use crate::pure::truth::{Canonicalizer, Postcondition, json};

/// What an agent said about one contract, and what that cost.
#[derive(Clone)]
pub struct Answer {
    pub node: NodeName,
    pub lowering: Lowering,
    pub cost: Cost,
    /// What was in force when it was asked for. It never overrides what another clone has promoted since.
    pub replaces: Vec<Lowering>,
}

pub fn read_node(bytes: &[u8]) -> Option<Intent> {
    serde_json::from_slice(bytes)
        .ok()
        .map(|Read(intent)| intent)
}

pub fn write_node(intent: &Intent) -> Vec<u8> {
    json::pretty(&Written(intent))
}

/// The lowering in a node's file. It was paid for, so it is read even if the rest of the intent cannot be.
pub fn read_lowered(bytes: &[u8]) -> Option<Lowered> {
    #[derive(Deserialize)]
    struct Part {
        name: NodeName,
        id: Option<NodeId>,
        lowering: Lowering,
    }
    let Part { name, id, lowering } = serde_json::from_slice(bytes).ok()?;
    Some(Lowered { name, id, lowering })
}

/// An answer that cannot be read is left out, and the others are kept.
pub fn read_answers(bytes: &[u8]) -> Vec<Answer> {
    let each: Vec<&RawValue> = serde_json::from_slice(bytes).unwrap_or_default();
    each.iter()
        .filter_map(|raw| serde_json::from_str(raw.get()).ok())
        .map(|Read(answer)| answer)
        .collect()
}

pub fn write_answers(answers: &[Answer]) -> Vec<u8> {
    json::pretty(&answers.iter().map(Written).collect::<Vec<_>>())
}

/// `published/nodes/<node>.json` of `@forme`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Intent")]
struct Node {
    name: NodeName,
    id: Option<NodeId>,
    gateway: bool,
    path: String,
    contract_fingerprint: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    essence: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    wording: Option<Digest>,
    edges: Vec<Edge>,
    #[serde(serialize_with = "write_list", deserialize_with = "read_list")]
    files: Vec<FileSlot>,
    logs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "write_list", deserialize_with = "read_list")]
    changes: Vec<FileSlot>,
    after: Vec<NodeName>,
    family: bool,
    fed_by_events: bool,
    timing: Timing,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    paces: Vec<Pace>,
    canonicalizer: Canonicalizer,
    postconditions: Vec<Postcondition>,
    #[serde(with = "StoredRuntime")]
    runtime: Runtime,
    named_files: Vec<String>,
    calls: Vec<String>,
    dependencies: Vec<String>,
    scripted: Scripted,
    actions: Vec<Allowed>,
    invariants: Vec<Invariant>,
    routes: Vec<String>,
    #[serde(serialize_with = "write_list", deserialize_with = "read_list")]
    environment: Vec<Requirement>,
    #[serde(serialize_with = "write_list", deserialize_with = "read_list")]
    tools: Vec<Requirement>,
    #[serde(serialize_with = "write_list", deserialize_with = "read_list")]
    skills: Vec<Requirement>,
    errors: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    asking_errors: Vec<String>,
    provisional: bool,
    basis: Digest,
    lowering: Option<Lowering>,
    open_needs: Vec<OpenNeed>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Runtime")]
struct StoredRuntime {
    command: Option<String>,
    timeout_seconds: Option<u64>,
    model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u64>,
    record_changes: bool,
    publish: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edit: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    section: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_block: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    language: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    check_scripts: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(serialize_with = "write_option", deserialize_with = "read_option")]
    fetch: Option<Fetch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    follow: Option<Follow>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    wakes_on_schedule: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fetch")]
struct StoredFetch {
    url: String,
    select: Option<String>,
    headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ignore_text: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    links: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileSlot")]
struct StoredSlot {
    glob: String,
    except: Vec<String>,
    each: bool,
    line: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    view: Option<crate::pure::view::View>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    named: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Requirement")]
struct StoredRequirement {
    name: String,
    optional: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    secret: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Answer")]
struct StoredAnswer {
    node: NodeName,
    lowering: Lowering,
    cost: Cost,
    replaces: Vec<Lowering>,
}

/// A working value that was read from its stored form.
struct Read<T>(T);

/// A working value that is written in its stored form.
struct Written<'a, T>(&'a T);

macro_rules! stored_as {
    ($working:ty, $stored:ty) => {
        impl<'de> Deserialize<'de> for Read<$working> {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <$stored>::deserialize(from).map(Read)
            }
        }

        impl Serialize for Written<'_, $working> {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$stored>::serialize(self.0, to)
            }
        }
    };
}

stored_as!(Intent, Node);
stored_as!(Fetch, StoredFetch);
stored_as!(FileSlot, StoredSlot);
stored_as!(Requirement, StoredRequirement);
stored_as!(Answer, StoredAnswer);

fn read_option<'de, T, D: Deserializer<'de>>(from: D) -> Result<Option<T>, D::Error>
where
    Read<T>: Deserialize<'de>,
{
    Ok(Option::deserialize(from)?.map(|Read(value)| value))
}

fn write_option<'a, T, S: Serializer>(value: &'a Option<T>, to: S) -> Result<S::Ok, S::Error>
where
    Written<'a, T>: Serialize,
{
    value.as_ref().map(Written).serialize(to)
}

fn read_list<'de, T, D: Deserializer<'de>>(from: D) -> Result<Vec<T>, D::Error>
where
    Read<T>: Deserialize<'de>,
{
    Ok(Vec::deserialize(from)?
        .into_iter()
        .map(|Read(item)| item)
        .collect())
}

fn write_list<'a, T, S: Serializer>(items: &'a [T], to: S) -> Result<S::Ok, S::Error>
where
    Written<'a, T>: Serialize,
{
    to.collect_seq(items.iter().map(Written))
}
