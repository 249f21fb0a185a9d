//! The compile phase's IR, version 2, with exactly the fields that OpenProse gives it.

use std::collections::BTreeMap;

use serde::Serialize;

use super::diagnostic::Code;
use super::{Intent, Program, Severity, Source};
use crate::pure::id::{Digest, Facet, NodeName};

#[derive(Serialize)]
pub struct Manifest<'a> {
    kind: &'static str,
    version: u8,
    sources: &'a [Source],
    topology: Topology<'a>,
    canonicalizers: Vec<Canonicalizer<'a>>,
    postconditions: Vec<Postconditions<'a>>,
    contract_fingerprints: BTreeMap<&'a NodeName, Digest>,
    diagnostics: Vec<Said<'a>>,
}

#[derive(Serialize)]
struct Topology<'a> {
    nodes: Vec<Node<'a>>,
    edges: Vec<Edge<'a>>,
    entry_points: Vec<&'a NodeName>,
    acyclic: bool,
}

#[derive(Serialize)]
struct Node<'a> {
    node: &'a NodeName,
    contract_fingerprint: Digest,
    wake_source: &'static str,
}

#[derive(Serialize)]
pub struct Edge<'a> {
    subscriber: &'a NodeName,
    producer: &'a NodeName,
    facet: &'a Facet,
}

#[derive(Serialize)]
struct Canonicalizer<'a> {
    node: &'a NodeName,
    artifact: String,
    facets: Vec<&'a str>,
}

#[derive(Serialize)]
struct Postconditions<'a> {
    node: &'a NodeName,
    artifact: String,
    mode: &'static str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Said<'a> {
    severity: Severity,
    message: String,
    source_path: &'a str,
}

/// `artifact` gives the path of the file that holds a node's canonicalizer and postconditions.
pub fn manifest<'a>(program: &'a Program, artifact: &dyn Fn(&Intent) -> String) -> Manifest<'a> {
    let mut nodes = Vec::new();
    let mut canonicalizers = Vec::new();
    let mut postconditions = Vec::new();
    for intent in &program.nodes {
        let node = &intent.name;
        let artifact = artifact(intent);
        let wake_source = match (intent.gateway, intent.timing.cadence_seconds) {
            (true, _) => "external",
            (false, Some(_)) => "self",
            (false, None) => "input",
        };
        let facets = std::iter::once(Facet::ATOMIC).chain(
            intent
                .canonicalizer
                .facets
                .iter()
                .map(|facet| facet.name.as_str()),
        );
        let mode = if intent.postconditions.iter().all(|it| it.cel.is_some()) {
            "deterministic"
        } else {
            "render-attested"
        };
        nodes.push(Node {
            node,
            contract_fingerprint: intent.contract_fingerprint,
            wake_source,
        });
        canonicalizers.push(Canonicalizer {
            node,
            artifact: artifact.clone(),
            facets: facets.collect(),
        });
        postconditions.push(Postconditions {
            node,
            artifact,
            mode,
        });
    }
    let entry_points = program
        .nodes
        .iter()
        .filter(|node| node.gateway)
        .map(|node| &node.name)
        .collect();
    let acyclic = !program.all_diagnostics().any(|it| Code::CYCLE.is(it));
    let said = program.all_diagnostics().map(|it| Said {
        severity: it.severity,
        message: format!("{}: {}", it.code, it.message),
        source_path: &it.path,
    });
    Manifest {
        kind: "openprose.compile-phase-ir",
        version: 2,
        sources: &program.sources,
        topology: Topology {
            nodes,
            edges: edges(program).collect(),
            entry_points,
            acyclic,
        },
        canonicalizers,
        postconditions,
        contract_fingerprints: program
            .nodes
            .iter()
            .map(|node| (&node.name, node.contract_fingerprint))
            .collect(),
        diagnostics: said.collect(),
    }
}

pub fn edges(program: &Program) -> impl Iterator<Item = Edge<'_>> {
    program.nodes.iter().flat_map(|node| {
        node.edges.iter().map(|edge| Edge {
            subscriber: &node.name,
            producer: &edge.producer,
            facet: &edge.facet,
        })
    })
}
