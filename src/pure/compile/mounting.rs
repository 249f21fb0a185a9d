//! Makes a node of each pattern instance that no script calls, and gives it the needs of what fills its slots.

use std::collections::BTreeSet;

use super::diagnostic::{Code, Place};
use super::draft::Node;
use super::index::Index;
use super::routine::{Declared, Routine};
use super::{Edge, Intent, Library, Runtime, Scope, Target};
use crate::pure::contract::{self, Contract};
use crate::pure::id::{Digest, Facet};
use crate::pure::script;
use crate::pure::truth::json;

/// Takes those instances out of the node that declares them. `blank` is that node before anything was read into it.
pub(super) fn split(contract: &Contract, host: &mut Node, blank: &Node) -> Vec<Node> {
    let Some(routine) = host.routine.as_deref_mut() else {
        return Vec::new();
    };
    // The agent takes the pattern's arguments from this node's events, which no other node gets.
    if host.intent.fed_by_events && is_the_agents(&host.intent, routine) {
        return Vec::new();
    }
    let is_uncalled = |it: &Declared| {
        script::is_name(&it.name)
            && !routine.calls.contains(&it.name)
            && !it.name.eq_ignore_ascii_case(host.intent.name.as_str())
    };
    let mut nodes = Vec::new();
    let mut gone = BTreeSet::new();
    for (declared, place) in routine.instances().filter(|(it, _)| is_uncalled(it)) {
        let own = routine.of_instance(&declared, place);
        gone.extend(own.calls.iter().cloned().chain([declared.name.clone()]));
        nodes.push(node(&declared, own, &host.intent, blank));
    }
    if nodes.is_empty() {
        return nodes;
    }
    // What the host's own steps name stays, with all that it is made of.
    let steps = contract::walk(contract.blocks("execution"));
    let steps = Vec::from_iter(steps.filter(|it| !it.text.contains("pattern:")));
    let is_mounted = |name: &str| nodes.iter().any(|it| it.intent.name.as_str() == name);
    gone.retain(|name| is_mounted(name) || steps.iter().all(|it| !it.text.contains(name)));
    let mut kept = BTreeSet::new();
    for (declared, place) in routine
        .instances()
        .filter(|(it, _)| !gone.contains(&it.name))
    {
        kept.extend(routine.of_instance(&declared, place).calls);
    }
    gone.retain(|name| !kept.contains(name));
    routine.calls.retain(|name| !gone.contains(name));
    routine.retain_instances(|it| !gone.contains(&it.name));
    nodes
}

fn is_the_agents(intent: &Intent, routine: &Routine) -> bool {
    intent.needs_agent() && routine.script.is_none()
}

fn node(declared: &Declared, routine: Routine, host: &Intent, blank: &Node) -> Node {
    let texts = Vec::from_iter(routine.instances.iter().map(|(text, _)| text));
    let fingerprint = Digest::of(json::line(&texts));
    let intent = Intent {
        name: declared.name.as_str().into(),
        id: None,
        gateway: false,
        contract_fingerprint: fingerprint,
        essence: None,
        basis: fingerprint,
        runtime: Runtime {
            timeout_seconds: host.runtime.timeout_seconds,
            max_tokens: host.runtime.max_tokens,
            ..Runtime::default()
        },
        ..blank.intent.clone()
    };
    Node {
        intent,
        place: routine.place.clone(),
        title: None,
        host: Some(host.name.clone()),
        routine: Some(routine.into()),
        ..blank.clone()
    }
}

impl Routine {
    /// One whose script calls this instance, and which has the earlier instances that fill its slots.
    fn of_instance(&self, declared: &Declared, place: &Place) -> Self {
        let mut calls = BTreeSet::new();
        declared.names(&mut calls);
        let all = Vec::from_iter(self.instances());
        for (earlier, _) in all.iter().rev() {
            if calls.contains(&earlier.name) {
                earlier.names(&mut calls);
            }
        }
        let mut own = Self {
            place: place.clone(),
            script: Some((format!("return call {}\n", declared.name), place.line)),
            instances: self.instances.clone(),
            labelled: self.labelled.clone(),
            is_instance: true,
            ..Self::default()
        };
        own.retain_instances(|it| it.name == declared.name || calls.contains(&it.name));
        own.calls = calls.into_iter().collect();
        own
    }

    fn retain_instances(&mut self, is_kept: impl Fn(&Declared) -> bool) {
        let is_kept = |text: &str| serde_json::from_str(text).is_ok_and(|it| is_kept(&it));
        self.instances.retain(|(text, _)| is_kept(text));
    }
}

/// The nodes of a root once their own needs are wired.
pub(super) struct Wired<'g, 'a> {
    pub intents: &'g mut [Intent],
    pub producers: &'g mut [Vec<usize>],
    pub index: &'a Index<'a>,
}

impl Wired<'_, '_> {
    pub fn give_instances_their_needs(&mut self, library: &mut Library) {
        let index = self.index;
        let hosted =
            |(at, node): (usize, &&Node)| Some((at, index.node(node.host.as_ref()?.as_str())?));
        let instances = Vec::from_iter(index.nodes.iter().enumerate().filter_map(hosted));
        for &(at, host) in &instances {
            self.take_needs(at, host, library);
        }
        for &(at, host) in &instances {
            self.have_the_host_read(at, host);
        }
    }

    fn take_needs(&mut self, at: usize, host: usize, library: &mut Library) {
        let index = self.index;
        let node = index.nodes[at];
        let Some(routine) = &node.routine else { return };
        let own = library.mount(&node.intent, routine);
        let reached = library.reach(own).split_off(1);
        let fillers = reached
            .iter()
            .map(|id| &library[*id].it)
            .filter(|it| it.is_node);
        let fillers = Vec::from_iter(fillers.filter_map(|it| index.node(it.intent.name.as_str())));
        for &filler in &fillers {
            // What one slot needs of another is the pattern's to hand over.
            let is_outside = |producer: usize| producer != at && !fillers.contains(&producer);
            self.copy_needs(filler, at, &is_outside);
            self.intents[at].fed_by_events |= index.nodes[filler].intent.fed_by_events;
            if self.intents[filler].hold().is_some() {
                let Intent { name, path, .. } = &self.intents[filler];
                let message = format!("`{name}` fills one of its slots, and is held");
                let help = format!("mend {path}");
                let said = node
                    .place
                    .say(&node.intent.path, Code::CALL_BROKEN, message, help);
                self.intents[at].diagnostics.push(said);
            }
        }
        let Some(Target::Instance(instance)) = library[own].targets.get(node.intent.name.as_str())
        else {
            // Its pattern is in a dependency, so there is no telling what that reads.
            return self.fall_back_on(host, at);
        };
        let pattern = &library[instance.pattern];
        let open = Vec::from_iter(
            pattern
                .inputs()
                .filter(|it| !instance.variables.contains_key(*it)),
        );
        let mut keys = index.nodes[host]
            .needs
            .iter()
            .filter_map(|need| need.keys.first());
        if keys.any(|key| open.contains(&key)) {
            self.take_from_the_host(host, at);
        }
        self.fall_back_on(host, at);
        self.intents[at].fed_by_events |= !open.is_empty() && self.intents[at].inputs().is_empty();
    }

    /// An instance whose slots need nothing works on what its contract requires.
    fn fall_back_on(&mut self, host: usize, at: usize) {
        if self.intents[at].inputs().is_empty() {
            self.take_from_the_host(host, at);
        }
    }

    fn take_from_the_host(&mut self, host: usize, at: usize) {
        let nodes = self.index.nodes;
        self.copy_needs(host, at, &|producer| nodes[producer].host != nodes[at].host);
    }

    fn copy_needs(&mut self, from: usize, to: usize, is_wanted: &dyn Fn(usize) -> bool) {
        let source = self.intents[from].clone();
        let intent = &mut self.intents[to];
        for edge in source.edges {
            if let Some(producer) = self
                .index
                .node(edge.producer.as_str())
                .filter(|it| is_wanted(*it))
            {
                intent.edges.push(edge);
                self.producers[to].push(producer);
            }
        }
        for mut slot in source.files {
            slot.line = self.index.nodes[to].place.line;
            intent.files.push(slot);
        }
        intent.logs.extend(source.logs);
        let cadences = [intent.timing.cadence_seconds, source.timing.cadence_seconds];
        intent.timing.cadence_seconds = cadences.into_iter().flatten().min();
        intent.timing.schedules.extend(source.timing.schedules);
    }

    /// The agent is given the instance's result, so that it does not do that work again.
    fn have_the_host_read(&mut self, at: usize, host: usize) {
        let node = self.index.nodes[host];
        let has_script = node.routine.as_ref().is_some_and(|it| it.script.is_some());
        if has_script
            || !node.intent.needs_agent()
            || self.producers[host].contains(&at)
            || self.reads(at, host)
        {
            return;
        }
        let name = self.intents[at].name.clone();
        self.intents[host].edges.push(Edge {
            words: format!("it declares `{name}`"),
            producer: name,
            facet: Facet::ATOMIC.into(),
            scope: Scope::Whole,
            key: None,
            rule: "instance".to_owned(),
        });
        self.producers[host].push(at);
    }

    /// Whether one node reads another, however indirectly.
    fn reads(&self, node: usize, other: usize) -> bool {
        let mut seen = BTreeSet::new();
        let mut waiting = vec![node];
        while let Some(next) = waiting.pop() {
            waiting.extend(self.producers[next].iter().filter(|it| seen.insert(**it)));
        }
        seen.contains(&other)
    }
}
