//! The graph as text, Mermaid and DOT. Nodes go by number in the last two, so that a name is only ever a label.

use super::Overview;

use crate::pure::id::Facet;
use crate::pure::text::{entities, list, one_line};

/// A fill for each state, pale enough for black text.
pub(super) const FILLS: [(&str, &str); 5] = [
    ("current", "#d3efd9"),
    ("due", "#fde8b0"),
    ("waiting", "#e4e6ea"),
    ("failed", "#fbcfcb"),
    ("held", "#e6d5f7"),
];

pub(super) fn fill(state: &str) -> &'static str {
    FILLS
        .iter()
        .find(|(known, _)| *known == state)
        .map_or("white", |(_, fill)| fill)
}

/// Each node's distance from the sources. The nodes of a cycle, and all below them, come last.
pub(super) fn layers(count: usize, links: &[(usize, usize, Vec<&str>)]) -> Vec<usize> {
    let mut below = vec![Vec::new(); count];
    let mut waiting = vec![0; count];
    for (from, to, _) in links {
        below[*from].push(*to);
        waiting[*to] += 1;
    }
    let mut layers = vec![0; count];
    let mut ready = (0..count)
        .filter(|node| waiting[*node] == 0)
        .collect::<Vec<_>>();
    while let Some(node) = ready.pop() {
        for &next in &below[node] {
            layers[next] = layers[next].max(layers[node] + 1);
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    layers
}

pub(super) fn facets(facets: &[&str]) -> String {
    if facets == [Facet::ATOMIC] {
        String::new()
    } else {
        list(facets, 3)
    }
}

/// Producers first, each with what it reads.
pub fn text(overview: &Overview) -> String {
    let layers = layers(overview.nodes.len(), &overview.links());
    let mut nodes: Vec<_> = layers
        .iter()
        .zip(overview.nodes.iter().zip(overview.graph.nodes()))
        .collect();
    nodes.sort_by_key(|(layer, _)| **layer);
    let mut text = String::new();
    for (_, (summary, intent)) in nodes {
        text += &format!(
            "{} ({})\n",
            one_line(summary.node.as_str()),
            summary.label()
        );
        text.extend(
            intent
                .inputs()
                .iter()
                .map(|input| format!("  <- {}\n", one_line(input))),
        );
    }
    text
}

pub fn mermaid(overview: &Overview) -> String {
    let mut text = "flowchart LR\n".to_owned();
    for (number, node) in overview.nodes.iter().enumerate() {
        text += &format!(
            "  n{number}[\"{}<br>{}\"]:::{}\n",
            entities(node.node.as_str(), "#"),
            node.label(),
            node.state
        );
    }
    for (from, to, names) in overview.links() {
        let label = Some(facets(&names))
            .filter(|label| !label.is_empty())
            .map(|label| format!("|\"{}\"|", entities(&label, "#")));
        text += &format!("  n{from} -->{} n{to}\n", label.unwrap_or_default());
    }
    text.extend(FILLS.map(|(state, fill)| format!("  classDef {state} fill:{fill},color:#000\n")));
    text
}

pub fn dot(overview: &Overview) -> String {
    let quoted = |text: &str| {
        one_line(text)
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    };
    let mut text =
        "digraph prose {\n  rankdir=LR;\n  node [shape=box, style=\"rounded,filled\"];\n"
            .to_owned();
    for (number, node) in overview.nodes.iter().enumerate() {
        let fill = fill(node.state);
        text += &format!(
            "  n{number} [label=\"{}\\n{}\", fillcolor=\"{fill}\"];\n",
            quoted(node.node.as_str()),
            node.label()
        );
    }
    text.extend(overview.links().iter().map(|(from, to, names)| {
        format!(
            "  n{from} -> n{to} [label=\"{}\"];\n",
            quoted(&facets(names))
        )
    }));
    text + "}\n"
}
