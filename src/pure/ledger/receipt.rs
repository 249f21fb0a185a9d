//! The receipt, exactly as it is committed. A change here is a change of the state format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cost, Gated, Question};
use crate::pure::id::{BlobId, Digest, EventId, Facet, Instant, NodeId, NodeName, Slot, Token};
use crate::pure::truth::{Canonicalizer, Fingerprints, Kind, Packed, json};

const VERSION: u64 = 1;

/// How many causes and changed paths a receipt lists.
pub const MAX_LISTED: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    v: u64,
    pub id: Digest,
    pub prev: Option<Digest>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub joins: Vec<Digest>,
    pub node: NodeName,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node_id: Option<NodeId>,
    pub as_of: Instant,
    pub status: Status,
    pub wake: Wake,
    pub contract_fingerprint: Digest,
    /// For an attempt, the hash of all that the contract said, if its limits or globs were edited since that fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<Digest>,
    pub input_fingerprints: BTreeMap<Slot, Option<Token>>,
    pub fingerprints: Fingerprints,
    /// If set, the stored `fingerprints` leave out the members of facets, whose tokens these rules give from the truth.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member_rules: Option<Box<Canonicalizer>>,
    pub world_model: Option<Digest>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: Files,
    /// The version of each file that a render left, or that a merge made.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub blobs: BTreeMap<String, BlobId>,
    /// For each file that a render added, changed or deleted, the version that it started from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub from: BTreeMap<String, Option<BlobId>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<MemberEdit>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub consumed: Vec<EventId>,
    /// The hash of `calls/calls.json`, if this attempt left one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Box<Gated>>,
    /// Those that the render listed and no earlier one had.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<super::Action>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<super::Acted>,
    /// The receipt that first recorded this attempt, if that one was dropped or never committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Digest>,
    /// The renders that a person has taken back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rejects: Vec<Digest>,
    /// What they said of those, for the next render.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<String>,
    #[serde(default)]
    pub semantic_diff: SemanticDiff,
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(default)]
    pub sig: Value,
}

/// The files of the project that a node has published, with the hash of each as it was committed.
pub type Files = BTreeMap<String, Digest>;

/// A render's change to its own member, which people own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MemberEdit {
    pub path: String,
    /// The id of the blob that the render was given.
    pub from: String,
    pub hash: Digest,
    /// The slots that the change moved, with their new tokens. So a node's own edit does not wake it.
    pub inputs: BTreeMap<Slot, Option<Token>>,
}

/// What a render is memoized by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub contract: Digest,
    pub inputs: BTreeMap<Slot, Option<Token>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Rendered,
    Skipped,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wake {
    pub source: Source,
    pub refs: Vec<String>,
}

/// In rising rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[serde(rename = "self")]
    Clock,
    Input,
    External,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SemanticDiff {
    pub summary: String,
    pub paths: Vec<String>,
    /// The files of the project that it added, changed or deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The files in which it did not keep what a person had changed. All of them are listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped_edits: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub code: String,
    pub message: String,
    /// The contract whose author should read this.
    pub to: String,
    /// The render chose a code that is spelled like one of ours, and so means nothing to a pass.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub declared: bool,
    /// For a render that a budget cut short: the room that it had, in tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub room: Option<u64>,
    /// For a `fetch` that was answered with `Retry-After`: the instant that the server named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Instant>,
}

impl SemanticDiff {
    pub const NOTHING: &'static str = "nothing material changed";

    /// A changed file is a change, whatever the truth says.
    pub fn note_files(&mut self, files: Vec<String>) {
        if self.summary == Self::NOTHING && !files.is_empty() {
            self.summary = format!("changed {}", crate::pure::text::list(&files, 3));
        }
        self.files = files;
    }
}

impl Reason {
    /// The code of a render that wrote a file that is not its own. Time will not mend that.
    pub const NOT_OWNER: &'static str = "path_owned";
    /// The code of a render that did not keep a person's edit. Its result waits for `adopt`.
    pub const DROPPED_EDIT: &'static str = "dropped_edit";
    pub const OUTPUT_INVALID: &'static str = "output_invalid";
    /// The code of a render that stopped because the budget was spent. That is no fault of its own.
    pub const BUDGET: &'static str = "budget";
    /// The code of a render that was paid for in part when its provider stopped answering.
    pub const UNAVAILABLE: &'static str = "unavailable";
    pub const INTERRUPTED: &'static str = "interrupted";
    /// The code of a render that reached its own cap.
    pub const TOKEN_LIMIT: &'static str = "token_limit";

    /// With a code of ours.
    pub fn new(code: &str, message: impl Into<String>, to: &str) -> Self {
        Self {
            code: code.to_owned(),
            message: message.into(),
            to: to.to_owned(),
            declared: false,
            room: None,
            retry_after: None,
        }
    }

    /// A budget or a provider stopped the render.
    pub fn is_blameless(&self) -> bool {
        !self.declared && [Self::BUDGET, Self::UNAVAILABLE].contains(&self.code.as_str())
    }

    /// With a code that a render or a script may have chosen.
    pub fn reported(code: &str, message: impl Into<String>, to: &str) -> Self {
        Self {
            declared: [
                Self::NOT_OWNER,
                Self::DROPPED_EDIT,
                Self::BUDGET,
                Self::UNAVAILABLE,
            ]
            .contains(&code),
            ..Self::new(code, message, to)
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum BadLine {
    #[error("holds a conflict marker")]
    Marker,
    #[error("is torn or malformed ({0})")]
    Torn(String),
    #[error("does not match its id, so it was edited")]
    Edited,
    #[error("is in state format {0}, and this git-prose reads format {VERSION}")]
    Future(u64),
}

impl BadLine {
    pub(super) fn of(line: &[u8], error: &serde_json::Error) -> Self {
        let marker = [b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||"]
            .iter()
            .any(|marker| line.starts_with(*marker));
        let why = error.to_string();
        if marker {
            Self::Marker
        } else {
            Self::Torn(
                why.split(" at line ")
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(100)
                    .collect(),
            )
        }
    }
}

impl Receipt {
    /// Why it failed, or else what it changed.
    pub fn what_happened(&self) -> &str {
        self.reason
            .as_ref()
            .map_or(&self.semantic_diff.summary, |reason| &reason.message)
    }

    /// A `skipped` receipt that starts a chain. It has no id until it is sealed.
    pub fn draft(
        node: NodeName,
        node_id: Option<NodeId>,
        as_of: Instant,
        key: Key,
        wake: Wake,
    ) -> Self {
        Self {
            v: VERSION,
            id: key.contract,
            prev: None,
            joins: Vec::new(),
            node,
            node_id,
            as_of,
            status: Status::Skipped,
            contract_fingerprint: key.contract,
            wording: None,
            input_fingerprints: key.inputs,
            fingerprints: Fingerprints::new(),
            member_rules: None,
            world_model: None,
            files: Files::new(),
            blobs: BTreeMap::new(),
            from: BTreeMap::new(),
            edit: None,
            consumed: Vec::new(),
            calls: None,
            gate: None,
            actions: Vec::new(),
            outcomes: Vec::new(),
            origin: None,
            rejects: Vec::new(),
            review: None,
            semantic_diff: SemanticDiff::default(),
            cost: Cost::free("none"),
            wake,
            reason: None,
            sig: unsigned(),
        }
    }

    /// Gives it its id, and returns its line, unsigned.
    pub fn seal(&mut self) -> Vec<u8> {
        self.sign(None);
        if let Some(rules) = &self.member_rules {
            let is_declared = |name: &Facet| rules.facets.iter().any(|it| it.name == *name);
            self.fingerprints
                .retain(|name, _| name.as_str() == Facet::ATOMIC || is_declared(name));
        }
        self.wake.refs.truncate(MAX_LISTED);
        self.semantic_diff.paths.truncate(MAX_LISTED);
        self.semantic_diff.files.truncate(MAX_LISTED);
        self.cost.surprise_cause = self.wake.source;
        let mut line = json::line(self);
        let old = self.id.hex();
        self.id = id_of(&serde_json::from_slice(&line).unwrap_or_default());
        // The id is the first hash on the line.
        if let Some(at) = memchr::memmem::find(&line, old.as_bytes()) {
            line[at..at + old.len()].copy_from_slice(self.id.hex().as_bytes());
        }
        line
    }

    pub fn signature(&self) -> Option<&str> {
        self.sig["signature"]
            .as_str()
            .filter(|_| self.sig["scheme"] == "ssh")
    }

    /// The signature is no part of the id.
    pub fn sign(&mut self, signature: Option<String>) {
        match signature {
            Some(signature) => {
                self.sig = serde_json::json!({ "scheme": "ssh", "signature": signature })
            }
            None if self.sig["scheme"] == "none" => {}
            None => self.sig = unsigned(),
        }
    }

    /// Reads a line and checks its id, which also covers fields that this release does not know.
    pub fn parse(line: &[u8]) -> Result<Self, BadLine> {
        let value: Packed =
            serde_json::from_slice(line).map_err(|error| BadLine::of(line, &error))?;
        if let Some(Kind::Number(version)) = value.part().get("v").map(|version| version.kind())
            && let Some(version) = version.as_u64().filter(|version| *version > VERSION)
        {
            return Err(BadLine::Future(version));
        }
        let receipt: Self =
            serde_json::from_slice(line).map_err(|error| BadLine::of(line, &error))?;
        if id_of(&value) == receipt.id {
            Ok(receipt)
        } else {
            Err(BadLine::Edited)
        }
    }

    pub fn key(&self) -> Key {
        Key {
            contract: self.contract_fingerprint,
            inputs: self.input_fingerprints.clone(),
        }
    }

    /// The key as the render left it, which differs if it edited its member.
    pub fn key_after(&self) -> Key {
        let mut key = self.key();
        key.inputs
            .extend(self.edit.iter().flat_map(|edit| edit.inputs.clone()));
        key
    }

    pub fn failed(self, reason: Reason, cost: Cost) -> Self {
        Self {
            status: Status::Failed,
            reason: Some(reason),
            cost,
            ..self
        }
    }

    /// An attempt that stopped at a question has not failed.
    pub fn note_gate(&mut self, gate: Option<Gated>) {
        self.gate = gate.map(Box::new);
        if let Some(question) = self.question() {
            let asked = crate::pure::text::excerpt(&question.text, 300);
            self.semantic_diff.summary = format!("asked \"{asked}\"");
            self.status = Status::Skipped;
            self.reason = None;
        }
    }

    pub fn question(&self) -> Option<&Question> {
        self.gate.as_ref()?.question.as_ref()
    }

    /// It records an attempt that failed, or that stopped at a question.
    pub fn is_unfinished(&self) -> bool {
        self.status == Status::Failed || self.question().is_some()
    }

    pub fn set_key(&mut self, key: Key) {
        self.contract_fingerprint = key.contract;
        self.input_fingerprints = key.inputs;
    }

    /// The hash of a file as this receipt leaves it: one that the node publishes, or the member that it edited.
    pub fn left(&self, path: &str) -> Option<Digest> {
        self.files.get(path).copied().or_else(|| {
            self.edit
                .as_ref()
                .filter(|it| it.path == path)
                .map(|it| it.hash)
        })
    }

    /// The path from which its render moved a file, as it does when a member is renamed.
    pub fn moved_from(&self, path: &str) -> Option<&str> {
        let start = self
            .from
            .get(path)
            .filter(|start| start.is_some() && self.blobs.contains_key(path))?;
        let (old, _) = self
            .from
            .iter()
            .find(|(old, version)| *version == start && !self.blobs.contains_key(*old))?;
        Some(old)
    }

    /// The instance that took this one's files, if that is what the receipt records.
    pub fn heir(&self) -> Option<NodeName> {
        let is_handing_over =
            self.is_render() && self.input_fingerprints.contains_key(Slot::RENAMED);
        self.wake
            .refs
            .first()
            .filter(|_| is_handing_over)
            .map(|heir| heir.as_str().into())
    }

    /// Names what was spent, however many receipts record it.
    pub fn attempt(&self) -> Digest {
        self.origin.unwrap_or(self.id)
    }

    /// A lapse says `rendered`, but nothing ran.
    pub fn is_render(&self) -> bool {
        self.status == Status::Rendered && self.cost.provider != Cost::LAPSE
    }

    /// Its status for a reader, to whom a lapse is no render.
    pub fn verb(&self) -> &'static str {
        match self.status {
            Status::Rendered if !self.is_render() => "lapsed",
            Status::Rendered => "rendered",
            Status::Skipped if self.question().is_some() => "asked",
            Status::Skipped if !self.outcomes.is_empty() => "acted",
            Status::Skipped if !self.rejects.is_empty() => "rejected",
            Status::Skipped => "skipped",
            Status::Failed => "failed",
        }
    }

    pub fn parents(&self) -> impl Iterator<Item = Digest> + '_ {
        self.prev.iter().chain(&self.joins).copied()
    }
}

fn unsigned() -> Value {
    serde_json::json!({ "scheme": "none", "null_reason": "no-signer" })
}

fn id_of(receipt: &Packed) -> Digest {
    json::digest_of(
        Packed::object(
            receipt
                .part()
                .fields()
                .filter(|(key, _)| !["id", "sig"].contains(key)),
        )
        .part(),
    )
}

impl Key {
    pub fn digest(&self) -> Digest {
        Digest::of(json::line(self))
    }

    pub fn token(&self, slot: &str) -> Option<&Token> {
        self.inputs.get(slot)?.as_ref()
    }

    /// The slots that differ from an earlier key's, or all of them.
    pub fn moved_since<'a>(&'a self, earlier: Option<&'a Self>) -> impl Iterator<Item = &'a Slot> {
        let changed = self.inputs.iter().filter(move |(slot, token)| {
            earlier.is_none_or(|key| key.inputs.get(*slot) != Some(token))
        });
        let gone = earlier
            .into_iter()
            .flat_map(|key| key.inputs.keys())
            .filter(|slot| !self.inputs.contains_key(*slot));
        changed.map(|(slot, _)| slot).chain(gone)
    }

    pub fn same_but_for_events(&self, other: &Self) -> bool {
        self.contract == other.contract
            && self
                .moved_since(Some(other))
                .all(|slot| slot.as_str() == Slot::EVENTS)
    }

    pub fn same_but_for_clock(&self, other: &Self) -> bool {
        self.contract == other.contract
            && self
                .moved_since(Some(other))
                .all(|slot| slot.as_str() == Slot::CLOCK)
    }
}

impl Wake {
    /// Among `refs`, it stands before each word through which a commit concerns a page.
    pub const WORD: &str = "word:";

    pub fn by(source: Source, cause: impl ToString) -> Self {
        Self {
            source,
            refs: vec![cause.to_string()],
        }
    }
}

impl Source {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Clock => "self",
            Self::Input => "input",
            Self::External => "external",
        }
    }
}
