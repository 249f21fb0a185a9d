//! The compile phase's IR, version 2, with exactly the fields that OpenProse gives it.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::diagnostic::Code;
use super::{Diagnostic, Intent, Program};
use crate::id::Facet;

/// `artifact` gives the path of the file that holds a node's canonicalizer and postconditions.
pub fn manifest(program: &Program, artifact: &dyn Fn(&Intent) -> String) -> impl Serialize + use<> {
    let each = |entry: &dyn Fn(&Intent) -> Value| program.nodes.iter().map(entry).collect::<Value>();
    let gateways = program.nodes.iter().filter(|node| node.gateway).map(|node| node.name.as_str());
    let fingerprints = program.nodes.iter().map(|node| (node.name.to_string(), json!(node.contract_fingerprint)));
    let topology = object([
        (
            "nodes",
            each(
                &|node| json!({"node": node.name, "contract_fingerprint": node.contract_fingerprint, "wake_source": wake_source(node)}),
            ),
        ),
        ("edges", edges(program).collect()),
        ("entry_points", gateways.collect()),
        ("acyclic", (!program.all_diagnostics().any(|it| Code::CYCLE.is(it))).into()),
    ]);
    object([
        ("kind", "openprose.compile-phase-ir".into()),
        ("version", 2.into()),
        ("sources", json!(program.sources)),
        ("topology", topology),
        (
            "canonicalizers",
            each(&|node| json!({"node": node.name, "artifact": artifact(node), "facets": facets(node)})),
        ),
        ("postconditions", each(&|node| json!({"node": node.name, "artifact": artifact(node), "mode": mode(node)}))),
        ("contract_fingerprints", fingerprints.collect::<Map<_, _>>().into()),
        ("diagnostics", program.all_diagnostics().map(diagnostic).collect()),
    ])
}

pub fn edges(program: &Program) -> impl Iterator<Item = Value> {
    program.nodes.iter().flat_map(|node| {
        node.edges.iter().map(|edge| json!({"subscriber": node.name, "producer": edge.producer, "facet": edge.facet}))
    })
}

/// Takes its values as they are, where `json!` would copy them.
fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    entries.into_iter().collect()
}

fn wake_source(node: &Intent) -> &'static str {
    match (node.gateway, node.timing.cadence_seconds) {
        (true, _) => "external",
        (false, Some(_)) => "self",
        (false, None) => "input",
    }
}

fn facets(node: &Intent) -> Vec<&str> {
    std::iter::once(Facet::ATOMIC).chain(node.canonicalizer.facets.iter().map(|facet| facet.name.as_str())).collect()
}

fn mode(node: &Intent) -> &'static str {
    if node.postconditions.iter().all(|it| it.cel.is_some()) { "deterministic" } else { "render-attested" }
}

fn diagnostic(it: &Diagnostic) -> Value {
    json!({"severity": it.severity, "message": format!("{}: {}", it.code, it.message), "sourcePath": it.path})
}
