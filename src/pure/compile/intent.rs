//! A node's compiled intent: all that a pass needs, so that it never parses a contract.
//!
//! `store::format` says how these types are committed. Their own derives serve the cache, whose postcard
//! does not describe itself, so no field here may be skipped, flattened or untagged.

use serde::{Deserialize, Serialize};

use super::{Diagnostic, Lowering, OpenNeed, Pace, Timing};
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Facet, NodeId, NodeName, Slot};
use crate::pure::truth::{Canonicalizer, Postcondition};
use crate::pure::view::View;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub name: NodeName,
    pub id: Option<NodeId>,
    pub gateway: bool,
    /// The contract's file, relative to the root.
    pub path: String,
    /// What its renders are keyed by: the hash of all that the contract said when its `essence` last changed.
    pub contract_fingerprint: Digest,
    /// The hash of only what can change a result, if that is another.
    pub essence: Option<Digest>,
    /// The hash of all that the contract says now, if that is another.
    pub wording: Option<Digest>,
    /// Sorted, each once.
    pub edges: Vec<Edge>,
    pub files: Vec<FileSlot>,
    /// The pathspec of each `git log` that it reads, as written.
    pub logs: Vec<String>,
    /// The files that it reads as `changes`. They are not among `files`, and together they make one slot.
    pub changes: Vec<FileSlot>,
    /// The nodes that may publish files that it watches.
    pub after: Vec<NodeName>,
    /// It is mounted once for each key of its `each` slots and keyed edges.
    pub family: bool,
    pub fed_by_events: bool,
    pub timing: Timing,
    /// Empty unless its period depends on its truth. `timing` then has the shortest of them.
    pub paces: Vec<Pace>,
    pub canonicalizer: Canonicalizer,
    pub postconditions: Vec<Postcondition>,
    pub runtime: Runtime,
    /// The words of `command` and `check` that could name a file, relative to the project directory.
    pub named_files: Vec<String>,
    /// The files, relative to the root, of the functions and patterns it calls, however indirectly.
    pub calls: Vec<String>,
    /// The contracts in other repositories that it calls.
    pub dependencies: Vec<String>,
    pub scripted: Scripted,
    pub actions: Vec<super::Allowed>,
    pub invariants: Vec<super::Invariant>,
    /// Where `serve` takes its events, as `POST /path`.
    pub routes: Vec<String>,
    pub environment: Vec<Requirement>,
    /// As written: `cli:jq`, `mcp:tracker`.
    pub tools: Vec<Requirement>,
    pub skills: Vec<Requirement>,
    /// The names under `### Errors`.
    pub errors: Vec<String>,
    /// Those of them that are described as asking a person for something.
    pub asking_errors: Vec<String>,
    /// It has materiality clauses or timing in English that the rules left alone.
    pub provisional: bool,
    /// Covers the sections that an agent's lowering rests on.
    pub basis: Digest,
    /// Kept even once it is out of date, so that the node stays held until the next `promote`.
    pub lowering: Option<Lowering>,
    pub open_needs: Vec<OpenNeed>,
    /// Those about this node. One that `holds` keeps it from rendering.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edge {
    pub producer: NodeName,
    /// A declared facet, a family such as `email:<id>`, `@atomic` or `@files`.
    pub facet: Facet,
    pub scope: Scope,
    /// The key of the need, if it has one.
    pub key: Option<String>,
    /// The rule that drew it, and the words that it read.
    pub rule: String,
    pub words: String,
}

/// Whether code runs a node's `### Execution`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scripted {
    No,
    /// All of its leaves are commands.
    ByCommands,
    /// Some leaf is an agent's, or is in a dependency and may be.
    WithAgent,
}

/// How much of its producer an edge takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Whole,
    /// The member of a facet family that has the subscriber's key.
    Member,
    /// The producer's instance that has the subscriber's key.
    Instance,
    /// Every instance of the producer.
    All,
}

/// Files of the project that a node watches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSlot {
    /// Relative to the project directory, with no `.` or `..` steps and no final `/`.
    pub glob: String,
    /// The node's `!glob`s, without the `!`.
    pub except: Vec<String>,
    /// Each file is the key of an instance.
    pub each: bool,
    /// Where the contract asks for it.
    pub line: usize,
    /// With none, every byte counts.
    pub view: Option<View>,
    /// The view is narrowed to what the instance's member mentions.
    pub named: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Runtime {
    pub command: Option<String>,
    pub timeout_seconds: Option<u64>,
    pub model: Option<String>,
    /// The most fresh tokens that one render may spend.
    pub max_tokens: Option<u64>,
    /// `record: changes`.
    pub record_changes: bool,
    /// The globs of the project that it may write.
    pub publish: Vec<String>,
    /// The globs of the members that their instances may change.
    pub edit: Vec<String>,
    /// The title of the one section of its member that an instance may change.
    pub section: Option<String>,
    /// `by: block`.
    pub by_block: bool,
    /// The code of the language that a job by block writes.
    pub language: Option<String>,
    /// The further attributes and fields whose values a job by block sends, sorted.
    pub labels: Vec<String>,
    /// A shell line that must pass on what the render left.
    pub check: Option<String>,
    /// Covers the committed files that only `check` names, if there are any.
    pub check_scripts: Option<Digest>,
    /// The address that the built-in render reads.
    pub fetch: Option<Fetch>,
    /// The node of another repository whose truth it publishes.
    pub follow: Option<Follow>,
    /// `wake: schedule`: a moved input waits for the next due instant.
    pub wakes_on_schedule: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fetch {
    pub url: String,
    /// A CSS selector, or a JSONPath.
    pub select: Option<String>,
    /// Names and values as written, with each `$NAME` still in place.
    pub headers: Vec<(String, String)>,
    /// The CSS selectors and JSONPaths of what does not count.
    pub ignore: Vec<String>,
    /// The same as regular expressions.
    pub ignore_text: Vec<String>,
    /// Where each link leads counts too.
    pub links: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Follow {
    /// `host/owner/repo/NODE`.
    pub source: String,
    /// How the fingerprint of that node's contract must start.
    pub revision: Option<String>,
}

/// Something that the clone must have before the node can render.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub name: String,
    pub optional: bool,
    /// It is a variable, and its bullet calls it a secret.
    pub secret: bool,
}

impl Intent {
    pub fn essence(&self) -> Digest {
        self.essence.unwrap_or(self.contract_fingerprint)
    }

    pub fn wording(&self) -> Digest {
        self.wording.unwrap_or(self.contract_fingerprint)
    }

    /// While it is compiled, makes its hashes cover one more thing that can change a result.
    pub(super) fn cover(&mut self, more: &str) {
        self.essence = Some(Digest::of(format!("{}{more}", self.essence())));
        self.contract_fingerprint = Digest::of(format!("{}{more}", self.contract_fingerprint));
    }

    /// Whether the slot has members that their instances may edit.
    pub fn edits(&self, slot: &FileSlot) -> bool {
        slot.each
            && self
                .runtime
                .edit
                .iter()
                .any(|glob| super::overlap(glob, &slot.glob))
    }

    /// Whether it writes the unreleased section of its member from commits, so that code files the entries by release.
    pub fn keeps_a_changelog(&self) -> bool {
        let section = self.runtime.section.as_deref();
        !self.logs.is_empty() && section.is_some_and(crate::pure::changelog::is_unreleased)
    }

    /// The nodes that must have their turn before it. One may come more than once.
    pub fn upstream(&self) -> impl Iterator<Item = &NodeName> {
        self.edges
            .iter()
            .map(|edge| &edge.producer)
            .chain(&self.after)
    }

    /// All that can wake it, in a few words each.
    pub fn inputs(&self) -> Vec<String> {
        let slots = self
            .edges
            .iter()
            .map(Edge::slot)
            .chain(self.files.iter().map(FileSlot::slot));
        let logs = self.logs.iter().map(|pathspec| format!("log:{pathspec}"));
        let changes = (!self.changes.is_empty()).then(|| FileSlot::changes_slot(&self.changes));
        slots
            .chain(changes)
            .map(|slot| slot.to_string())
            .chain(logs)
            .chain(self.triggers())
            .collect()
    }

    /// Whether a commit can wake it, whatever its files then hold.
    pub fn reads_history(&self) -> bool {
        !self.logs.is_empty() || !self.changes.is_empty()
    }

    /// What wakes it from outside the graph, other than files.
    pub fn triggers(&self) -> impl Iterator<Item = String> {
        self.fed_by_events
            .then(|| "events".to_owned())
            .into_iter()
            .chain(self.routes.iter().cloned())
            .chain(self.clocks())
    }

    /// Its periods and schedules, in a few words each.
    pub fn clocks(&self) -> impl Iterator<Item = String> {
        let shortest = usize::from(!self.paces.is_empty());
        self.paces
            .iter()
            .map(Pace::describe)
            .chain(self.timing.describe().skip(shortest))
    }

    pub fn needs_agent(&self) -> bool {
        self.runtime.command.is_none()
            && !self.runtime.is_built_in()
            && self.scripted != Scripted::ByCommands
    }

    /// The names that its script starts with.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        let of_edges = self
            .edges
            .iter()
            .flat_map(|edge| {
                [
                    Some(edge.producer.as_str()),
                    Some(edge.field()),
                    edge.key.as_deref(),
                ]
            })
            .flatten();
        let always = [
            "inputs", "prior", "events", "now", "files", "commits", "key", "outbox",
        ];
        always.into_iter().chain(of_edges).map(str::to_owned)
    }

    /// Each rate that bounds its actions, with the words that say so.
    pub fn rates(&self) -> impl Iterator<Item = (&super::Rate, &str)> {
        self.invariants.iter().filter_map(|it| match &it.bound {
            Some(super::Bound::Rate(rate)) => Some((rate, &*it.text)),
            _ => None,
        })
    }

    /// Why the contract keeps this node from rendering, if it does.
    pub fn hold(&self) -> Option<&Diagnostic> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.holds)
    }
}

impl Edge {
    /// The key of its producer's truth that it takes.
    pub fn field(&self) -> &str {
        self.facet.family().unwrap_or(self.facet.as_str())
    }

    pub fn slot(&self) -> Slot {
        let all = if self.scope == Scope::All { "@*" } else { "" };
        format!("{}{all}#{}", self.producer, self.facet).into()
    }
}

impl FileSlot {
    pub fn new(glob: String, each: bool, line: usize) -> Self {
        Self {
            glob,
            except: Vec::new(),
            each,
            line,
            view: None,
            named: false,
        }
    }

    /// Whether the slot stands in for a file that it matches and that a command names. Where a view selects, such a
    /// file may be a script, which must be whole and count whole, unless the need names it outright.
    pub fn stands_for(&self, path: &str) -> bool {
        !self.each
            && (self.glob == path || !(self.named || self.view.as_ref().is_some_and(View::selects)))
    }

    pub fn slot(&self) -> Slot {
        format!("files:{}", self.glob).into()
    }

    pub fn changes_slot(needs: &[Self]) -> Slot {
        let globs: Vec<_> = needs.iter().map(|need| need.glob.as_str()).collect();
        format!("{}{}", Slot::CHANGES, globs.join(" ")).into()
    }
}

impl Runtime {
    /// Whether it renders by `fetch` or `follow`, which cost nothing.
    pub fn is_built_in(&self) -> bool {
        self.fetch.is_some() || self.follow.is_some()
    }

    /// Whether a file that `command` names is one that it writes, as in `sort in > out`.
    pub fn names_output(&self, path: &str) -> bool {
        let is_redirected = |line: &String| line.replace("> ", ">").contains(&format!(">{path}"));
        self.publish.iter().map(|glob| Glob(glob)).any(|glob| {
            glob.alternatives().iter().any(|one| one == path)
                || (glob.matches(path) && self.command.as_ref().is_some_and(is_redirected))
        })
    }

    /// The globs under which its renders may change the project.
    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.publish.iter().chain(&self.edit)
    }
}
