//! Joins the drafts of a root into one program, in time linear in their size.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use serde::{Deserialize, Serialize};

use super::diagnostic::{Code, Place, listed};
use super::draft::Node;
use super::index::Index;
use super::wire::{self, Wiring};
use super::{
    Diagnostic, Draft, Edge, FileSlot, Intent, Library, Lock, Lowering, OpenNeed, Scope, Scripted,
    cycles, families, schedule,
};
use crate::pure::id::{Digest, Facet, NodeName};

/// What linking needs to know about the world.
pub struct Project<'a> {
    /// A token for a committed file, by its path in the project directory.
    pub script: &'a dyn Fn(&str) -> Option<String>,
    pub matches: &'a dyn Fn(&FileSlot, &str) -> bool,
    /// The IANA zone that "local time" means for a node.
    pub local_zone: &'a dyn Fn(&NodeName) -> String,
    /// A node as it was last promoted.
    pub promoted: &'a dyn Fn(&Intent) -> Option<Intent>,
    /// What an agent has decided about a node.
    pub lowering: &'a dyn Fn(&Intent) -> Option<Lowering>,
    pub lock: &'a Lock,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Program {
    /// Sorted by path.
    pub sources: Vec<Source>,
    /// Sorted by name. No two names differ only in case, and every edge's producer is here.
    pub nodes: Vec<Intent>,
    /// Those about no node.
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub kind: String,
    pub name: Option<String>,
    pub path: String,
}

impl Program {
    pub fn all_diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .chain(self.nodes.iter().flat_map(|node| &node.diagnostics))
    }
}

/// The order of `drafts` does not matter.
pub fn link(drafts: &[&Draft], project: &Project) -> Program {
    let mut drafts = drafts.to_vec();
    drafts.sort_by(|a, b| a.path.cmp(&b.path));
    let mut diagnostics: Vec<_> = drafts
        .iter()
        .flat_map(|draft| &draft.diagnostics)
        .cloned()
        .collect();
    let mut library = Library::new(&drafts);
    for unit in library.ids().map(|id| &library[id]) {
        // A responsibility in a slot is also mounted, and is told of its script there.
        diagnostics.extend(
            unit.diagnostics
                .iter()
                .filter(|it| !unit.it.is_node || Code::CALL_CYCLE.is(it))
                .cloned(),
        );
    }
    let (nodes, twins) = distinct(&drafts);
    let followers = super::revision::with_asked_facets(&nodes);
    let nodes: Vec<_> = nodes
        .iter()
        .enumerate()
        .map(|(at, node)| followers.get(&at).unwrap_or(node))
        .collect();
    let index = Index::new(&nodes);
    let mut graph = Graph {
        index: &index,
        intents: nodes.iter().map(|node| node.intent.clone()).collect(),
        producers: vec![Vec::new(); nodes.len()],
    };
    graph.report_duplicates(&twins);
    graph
        .intents
        .iter_mut()
        .for_each(|intent| intent.lowering = (project.lowering)(intent));
    for (at, node) in nodes.iter().enumerate() {
        graph.wire(
            at,
            library
                .slotted(&node.intent.path, node.intent.name.as_str())
                .is_some(),
        );
    }
    (0..nodes.len()).for_each(|node| graph.emit(node));
    for (intent, node) in graph.intents.iter_mut().zip(&nodes) {
        super::views::apply(intent, &node.views);
        intent
            .files
            .iter_mut()
            .for_each(|slot| slot.except.clone_from(&node.except));
        super::views::set_changes_apart(intent, &node.views);
    }
    let mut wired = super::mounting::Wired {
        intents: &mut graph.intents,
        producers: &mut graph.producers,
        index: &index,
    };
    wired.give_instances_their_needs(&mut library);
    families::mark(&mut graph.intents, &index);
    families::order_publishers(&mut graph.intents, &mut graph.producers);
    graph.report_cycles();
    for (intent, node) in graph.intents.iter_mut().zip(&nodes) {
        finish(intent, node, &mut library, project);
    }
    for node in 0..nodes.len() {
        graph.check_revisions(node);
        graph.check_leftovers(node);
    }
    let sources = drafts
        .iter()
        .flat_map(|draft| &draft.sources)
        .cloned()
        .collect();
    Program {
        sources,
        nodes: graph.intents,
        diagnostics,
    }
}

/// The first node of each name, sorted; and each later one, after the first of its name.
fn distinct<'a>(drafts: &[&'a Draft]) -> (Vec<&'a Node>, Vec<(&'a Node, &'a Node)>) {
    let mut nodes = Vec::new();
    let mut twins = Vec::new();
    let mut firsts = HashMap::with_capacity(drafts.len());
    for node in drafts
        .iter()
        .filter(|draft| !super::is_foreign(&draft.path))
        .flat_map(|draft| &draft.nodes)
    {
        let first = *firsts
            .entry(node.intent.name.as_str().to_lowercase())
            .or_insert(node);
        if std::ptr::eq(first, node) {
            nodes.push(node)
        } else {
            twins.push((first, node))
        }
    }
    nodes.sort_by(|a, b| a.intent.name.cmp(&b.intent.name));
    (nodes, twins)
}

struct Graph<'a> {
    index: &'a Index<'a>,
    intents: Vec<Intent>,
    producers: Vec<Vec<usize>>,
}

impl Graph<'_> {
    fn say(
        &mut self,
        node: usize,
        place: &Place,
        code: Code,
        message: String,
        help: impl Into<String>,
    ) {
        let intent = &mut self.intents[node];
        intent
            .diagnostics
            .push(place.say(&intent.path, code, message, help));
    }

    fn report_duplicates(&mut self, twins: &[(&Node, &Node)]) {
        let at = |node: &Node| format!("{}:{}", node.intent.path, node.place.line);
        for (first, twin) in twins {
            let Some(kept) = self.index.node(first.intent.name.as_str()) else {
                continue;
            };
            let case = if first.intent.name == twin.intent.name {
                ""
            } else {
                ", but for letter case"
            };
            let message = format!(
                "{} and {} are both named `{}`{case}",
                at(first),
                at(twin),
                first.intent.name
            );
            let said = twin.place.say(
                &twin.intent.path,
                Code::DUPLICATE_NAME,
                message,
                "rename one of the two",
            );
            self.intents[kept].diagnostics.push(said);
        }
        let nodes = self.index.nodes;
        let mut firsts = HashMap::new();
        let mut told = HashSet::new();
        for (node, id) in nodes
            .iter()
            .enumerate()
            .filter_map(|(index, node)| Some((index, node.intent.id.as_ref()?)))
        {
            let first = *firsts.entry(id).or_insert(node);
            for held in [first, node]
                .into_iter()
                .filter(|held| first != node && told.insert(*held))
            {
                let message = format!(
                    "{} and {} both have the id `{id}`",
                    at(nodes[first]),
                    at(nodes[node])
                );
                self.say(
                    held,
                    &nodes[held].place,
                    Code::DUPLICATE_ID,
                    message,
                    "remove the `id:` line from the copy",
                );
            }
        }
    }

    fn connect(
        &mut self,
        subscriber: usize,
        producer: usize,
        facet: Facet,
        need: Option<&super::need::Need>,
        rule: &str,
        words: String,
    ) {
        let name = self.intents[producer].name.clone();
        self.intents[subscriber].edges.push(Edge {
            producer: name,
            facet,
            scope: if need.is_some_and(|need| need.per_key) {
                Scope::Instance
            } else {
                Scope::Whole
            },
            key: need.and_then(|need| need.keys.first().cloned()),
            rule: rule.to_owned(),
            words,
        });
        self.producers[subscriber].push(producer);
    }

    fn wiring(&self, node: usize, place: usize) -> Result<Wiring, wire::Doubt> {
        let need = &self.index.nodes[node].needs[place];
        let wiring = wire::wire(need, node, self.index);
        if wiring.is_ok() || self.lowered_edges(node, place).is_some() {
            return wiring;
        }
        wire::wire_loosely(need, node, self.index).map_or(wiring, Ok)
    }

    fn wire(&mut self, node: usize, fills_a_slot: bool) {
        let index = self.index;
        for (place, need) in index.nodes[node].needs.iter().enumerate() {
            match self.wiring(node, place) {
                Ok(Wiring::Files(globs)) => {
                    if let Some(help) = super::views::view_in_sentence(need, &globs) {
                        let message = "this need speaks of a part of its files, but every byte of them counts";
                        self.say(
                            node,
                            &need.place,
                            Code::VIEW_SUGGESTED,
                            message.to_owned(),
                            help,
                        );
                    }
                    let slot = |glob| FileSlot::new(glob, false, need.place.line);
                    self.intents[node].files.extend(globs.into_iter().map(slot));
                }
                Ok(Wiring::Edges { rule, to }) => {
                    for (producer, facet) in to {
                        if rule == wire::EMITTED {
                            // `emit` draws this edge.
                            let name = index.name(producer);
                            let message = format!(
                                "no node declares this need, so it is taken to come from `{name}`"
                            );
                            let help = format!(
                                "list it under `### Maintains` of `{name}`, or name its producer"
                            );
                            self.say(node, &need.place, Code::NEED_WIDE, message, help);
                            continue;
                        }
                        self.connect(node, producer, facet, Some(need), rule, need.words.clone());
                        let name = index.name(producer);
                        let facets = || index.nodes[producer].facets();
                        if rule == wire::EACH_MEMBER {
                            let message = format!(
                                "no node declares this need, so it is taken to come from `{name}`"
                            );
                            let help = format!(
                                "write \"`FACET` from `{name}`\", or \"the whole truth of `{name}`\""
                            );
                            let said = need.place.say(
                                &self.intents[node].path,
                                Code::NEED_WIDE,
                                message,
                                help,
                            );
                            if !self.intents[node].diagnostics.contains(&said) {
                                self.intents[node].diagnostics.push(said);
                            }
                        } else if rule == wire::PRODUCER_ONLY && facets().nth(1).is_some() {
                            let message = format!(
                                "this need wakes on every facet of `{name}`: {}",
                                listed(facets())
                            );
                            let help = format!(
                                "write \"`FACET` from `{name}`\", or \"the whole truth of `{name}`\""
                            );
                            self.say(node, &need.place, Code::NEED_WIDE, message, help);
                        }
                    }
                }
                Err(doubt) => match self.lowered_edges(node, place) {
                    Some(edges) => {
                        for (producer, facet) in edges {
                            self.connect(
                                node,
                                producer,
                                facet,
                                Some(need),
                                "agent",
                                need.words.clone(),
                            );
                        }
                    }
                    // The pattern that calls it supplies this need.
                    None if fills_a_slot && !need.keys.is_empty() => {
                        self.intents[node].fed_by_events = true
                    }
                    None => {
                        self.intents[node].open_needs.push(OpenNeed {
                            need: place,
                            words: need.words.clone(),
                        });
                        let help = super::fetch::help_for_need(&need.words).unwrap_or(doubt.help);
                        self.say(node, &need.place, doubt.code, doubt.message, help);
                    }
                },
            }
        }
    }

    /// Holds a node if a wired need names a file or a node beside what it subscribes to.
    fn check_leftovers(&mut self, node: usize) {
        let index = self.index;
        for (place, need) in index.nodes[node].needs.iter().enumerate() {
            let Ok(wiring) = self.wiring(node, place) else {
                continue;
            };
            for name in wire::left_over(need, &wiring, node, &self.intents[node], index) {
                let message = format!(
                    "this need names `{name}`, but a change to that does not wake the node"
                );
                let help = "give it a bullet of its own, or drop the backticks";
                self.say(node, &need.place, Code::NEED_PARTIAL, message, help);
            }
        }
    }

    /// Holds a node while a need's producer has another contract than the one that the need pins.
    fn check_revisions(&mut self, node: usize) {
        let index = self.index;
        for (place, need) in index.nodes[node].needs.iter().enumerate() {
            let Some(pin) = &need.revision else { continue };
            let edges = match self.wiring(node, place) {
                Ok(Wiring::Edges { to, .. }) => to,
                Ok(Wiring::Files(_)) => {
                    let message = "only a node can be pinned, and this need names files".to_owned();
                    self.say(
                        node,
                        &need.place,
                        Code::NEED_PARTIAL,
                        message,
                        "remove the revision",
                    );
                    continue;
                }
                Err(_) => self.lowered_edges(node, place).unwrap_or_default(),
            };
            let mismatch = |(producer, _): &(usize, Facet)| {
                let name = index.name(*producer);
                let intent = &self.intents[*producer];
                super::revision::mismatch(pin, name, intent.wording())?;
                super::revision::mismatch(pin, name, intent.contract_fingerprint)
            };
            if let Some((message, current)) = edges.iter().find_map(mismatch) {
                let help = format!(
                    "read that contract, then end this need with \"at revision `{current}`\""
                );
                self.say(node, &need.place, Code::REVISION_MOVED, message, help);
            }
        }
    }

    /// What an agent wired a need to, as long as all of that is still there.
    fn lowered_edges(&self, node: usize, need: usize) -> Option<Vec<(usize, Facet)>> {
        let wired = self.intents[node]
            .lowered()?
            .needs
            .iter()
            .find(|wired| wired.need == need)?;
        let edge = |(name, facet): &(NodeName, Facet)| {
            let producer = self.index.node(name.as_str())?;
            (facet.as_str() == Facet::ATOMIC
                || self.index.facet(producer, facet.as_str()).is_some())
            .then(|| (producer, facet.clone()))
        };
        wired.edges.iter().map(edge).collect()
    }

    fn emit(&mut self, gateway: usize) {
        let index = self.index;
        let node = self.index.nodes[gateway];
        for (name, place) in &node.emits {
            match index.node(name) {
                Some(target) if node.facets().next().is_none() => {
                    let words = format!("`{}` emits `{name}`", node.intent.name);
                    self.connect(target, gateway, Facet::ATOMIC.into(), None, "emits", words);
                }
                Some(_) => {}
                None => {
                    let near = index
                        .near_name(name)
                        .map(|near| format!("did you mean `{near}`?"));
                    // A slip in the name would leave that node asleep.
                    let is_slip = near.is_some() && node.facets().next().is_none();
                    let code = if is_slip {
                        Code::EMITS_UNKNOWN.holding()
                    } else {
                        Code::EMITS_UNKNOWN
                    };
                    let help = near
                        .unwrap_or_else(|| "list the names of the nodes that it wakes".to_owned());
                    self.say(
                        gateway,
                        place,
                        code,
                        format!("no node is named `{name}`"),
                        help,
                    );
                }
            }
        }
    }

    fn report_cycles(&mut self) {
        const SHOWN: usize = 20;
        let index = self.index;
        for knot in cycles::knots(&self.producers) {
            let mut names: Vec<_> = knot
                .cycle
                .iter()
                .take(SHOWN)
                .map(|node| index.name(*node))
                .collect();
            names.extend((knot.cycle.len() > SHOWN).then_some("…"));
            names.push(names[0]);
            let cycle = names.join(" → ");
            let members: HashSet<_> = knot.members.iter().copied().collect();
            for node in knot.members {
                let closes = |need| matches!(wire::wire(need, node, index), Ok(Wiring::Edges { to, .. }) if to.iter().any(|(it, _)| members.contains(it)));
                let need = index.nodes[node].needs.iter().find(|need| closes(need));
                let place = need.map_or(&index.nodes[node].place, |need| &need.place);
                let message = format!(
                    "`{}` depends on itself through the cycle {cycle}",
                    index.name(node)
                );
                let help = "remove one of these needs; a node reads its own last truth with a need that starts with \"prior\", and a `!glob` keeps out files that another publishes";
                self.say(node, place, Code::CYCLE, message, help);
            }
        }
    }
}

/// Puts an intent in order, and folds what it calls and runs into its fingerprint.
fn finish(intent: &mut Intent, node: &Node, library: &mut Library, project: &Project) {
    intent
        .edges
        .sort_by(|a, b| (&a.producer, &a.facet).cmp(&(&b.producer, &b.facet)));
    intent
        .edges
        .dedup_by(|a, b| a.producer == b.producer && a.facet == b.facet);
    super::views::check_narrowing(intent, &node.views);
    intent
        .files
        .sort_by(|a, b| (&a.glob, &a.view, a.named).cmp(&(&b.glob, &b.view, b.named)));
    intent.files.dedup_by(|a, b| {
        (&a.glob, a.each, &a.view, a.named) == (&b.glob, b.each, &b.view, b.named)
    });
    intent.logs.sort();
    intent.logs.dedup();
    for local in intent
        .timing
        .schedules
        .iter_mut()
        .filter(|schedule| schedule.local)
    {
        // A zone that the bundled database lacks would never fire.
        local.zone = Some((project.local_zone)(&intent.name))
            .filter(|zone| schedule::zone(zone).is_some())
            .unwrap_or("UTC".to_owned());
    }
    super::lowering::apply(intent, &node.place);
    let called = node
        .routine
        .as_ref()
        .map(|routine| follow_calls(intent, routine, library, project.lock))
        .unwrap_or_default();
    for (line, message, help) in super::boundary::settle(&mut intent.invariants, &intent.actions) {
        let text = intent
            .invariants
            .iter()
            .find(|it| it.line == line)
            .map_or("", |it| &it.text);
        intent.diagnostics.push(Place::quoting(line, text).say(
            &intent.path,
            Code::INVARIANT_INVALID,
            message,
            help,
        ));
    }
    let promoted = (project.promoted)(intent);
    let with_files = |own: Digest, calls: &[String], files: &[String]| {
        let scripts = files
            .iter()
            .filter_map(|path| script_part(intent, path, project));
        let all = Vec::from_iter(calls.iter().cloned().chain(scripts));
        if all.is_empty() {
            own
        } else {
            Digest::of(format!("{own}\0{}", all.join("\0")))
        }
    };
    let mut scripts = intent.named_files.clone();
    scripts.retain(|path| !intent.runtime.names_output(path));
    let essence = with_files(intent.essence(), &called.essences, &scripts);
    let mut wording = with_files(intent.contract_fingerprint, &called.wordings, &scripts);
    // The first release took a command's own output for a script. A node that it compiled keeps that fingerprint.
    if let Some(old) = promoted.as_ref().filter(|_| scripts != intent.named_files) {
        let first = with_files(
            intent.contract_fingerprint,
            &called.wordings,
            &intent.named_files,
        );
        if first == old.contract_fingerprint {
            wording = first;
        }
    }
    intent.contract_fingerprint = wording;
    intent.essence = Some(essence);
    link_check(intent, &node.place, promoted.as_ref(), project);
    keep_fingerprint(intent, promoted.as_ref());
    intent
        .diagnostics
        .sort_by_key(|diagnostic| (std::cmp::Reverse(diagnostic.severity), diagnostic.line));
}

/// A node keeps the fingerprint that it was promoted with for as long as nothing changes that can change a result.
fn keep_fingerprint(intent: &mut Intent, promoted: Option<&Intent>) {
    let wording = intent.contract_fingerprint;
    let essence = intent.essence();
    let same = promoted.filter(|old| old.essence() == essence);
    let kept = same.map_or(wording, |old| old.contract_fingerprint);
    intent.contract_fingerprint = kept;
    intent.essence = (essence != kept).then_some(essence);
    intent.wording = (wording != kept).then_some(wording);
}

/// What a named file adds to a fingerprint. One that the node watches is in its key already.
fn script_part(intent: &Intent, path: &str, project: &Project) -> Option<String> {
    let token = (project.script)(path)?;
    let is_watched = intent
        .files
        .iter()
        .any(|slot| slot.stands_for(path) && (project.matches)(slot, path));
    (!is_watched).then(|| format!("file\0{path}\0{token}"))
}

/// Adds the files that `check` names to the node's own, and to its fingerprint.
fn link_check(intent: &mut Intent, place: &Place, promoted: Option<&Intent>, project: &Project) {
    let Some(check) = &intent.runtime.check else {
        return;
    };
    if intent.scripted != Scripted::No {
        let message = "code runs this node's script, which has no directory for `check` to run in";
        let help = "write a postcondition, or call a function that checks";
        return intent.diagnostics.push(place.say(
            &intent.path,
            Code::CHECK_IGNORED,
            message,
            help,
        ));
    }
    let mut named = super::shell::named_files(check);
    let is_output = |path: &str| {
        intent
            .runtime
            .writes()
            .any(|glob| crate::pure::glob::Glob(glob).matches(path))
    };
    named.retain(|path| !is_output(path) && !intent.named_files.contains(path));
    let parts: Vec<_> = named
        .iter()
        .filter_map(|path| script_part(intent, path, project))
        .collect();
    intent.named_files.extend(named);
    intent.named_files.sort_unstable();
    if parts.is_empty() {
        return;
    }
    let scripts = Digest::of(parts.join("\0"));
    intent.runtime.check_scripts = Some(scripts);
    // The first release ran no check. A node that it compiled keeps its fingerprint until one of these files changes.
    let is_as_before = promoted.is_some_and(|old| {
        old.contract_fingerprint == intent.contract_fingerprint
            && (old.runtime.check.is_none() || old.runtime.check_scripts == Some(scripts))
    });
    let without = intent.contract_fingerprint;
    intent.cover(&format!("\0{scripts}"));
    if is_as_before {
        intent.contract_fingerprint = without;
    }
}

/// What a node's calls add to each of its two hashes.
#[derive(Default)]
struct Called {
    wordings: Vec<String>,
    essences: Vec<String>,
}

/// Notes what a node calls, and returns what that adds to its fingerprint.
fn follow_calls(
    intent: &mut Intent,
    routine: &super::routine::Routine,
    library: &mut Library,
    lock: &Lock,
) -> Called {
    let own = library.mount(intent, routine);
    let reach = library.reach(own);
    let called = || reach[1..].iter().map(|id| &library[*id]);
    let foreign = library.foreign(&reach);
    intent
        .diagnostics
        .extend(library[own].diagnostics.iter().cloned());
    if let Some(broken) = called()
        .find(|unit| unit.is_broken())
        .map(|unit| &unit.it.intent)
    {
        let message = format!("it calls `{}`, which has an error", broken.name);
        intent.diagnostics.push(routine.place.say(
            &intent.path,
            Code::CALL_BROKEN,
            message,
            format!("mend {}", broken.path),
        ));
    }
    intent.calls = called().map(|unit| unit.it.intent.path.clone()).collect();
    intent
        .named_files
        .extend(called().flat_map(|unit| unit.it.intent.named_files.clone()));
    for paths in [&mut intent.calls, &mut intent.named_files] {
        paths.sort_unstable();
        paths.dedup();
    }
    let allowed = |name: &String| {
        let parameters = &library[library.action(&intent.path, name)?]
            .it
            .routine
            .parameters;
        Some(super::Allowed {
            name: name.clone(),
            required: parameters
                .iter()
                .filter(|it| !it.optional)
                .map(|it| it.name.clone())
                .collect(),
        })
    };
    intent.actions = routine
        .shaped
        .iter()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .filter_map(allowed)
        .collect();
    intent.dependencies = foreign.iter().map(ToString::to_string).collect();
    if library[own].script.is_some() {
        intent.scripted = if library.needs_agent(own) || !foreign.is_empty() {
            Scripted::WithAgent
        } else {
            Scripted::ByCommands
        };
    }
    let parts = |hash: fn(&Intent) -> Digest| {
        let mut parts = Vec::new();
        for callee in called().map(|unit| &unit.it.intent) {
            parts.push(format!("call\0{}\0{}", callee.name, hash(callee)));
        }
        for handle in &foreign {
            parts.push(format!(
                "dependency\0{handle}\0{}",
                lock.closure(&handle.origin)
            ));
        }
        parts.sort_unstable();
        parts
    };
    Called {
        wordings: parts(Intent::wording),
        essences: parts(Intent::essence),
    }
}
