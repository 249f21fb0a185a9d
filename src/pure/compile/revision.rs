//! Pins on a producer's contract, and `follow`, which reads a node of another repository.

use std::collections::{BTreeMap, BTreeSet};

use super::diagnostic::{Code, Report};
use super::draft::Node;
use super::runtime::entries;
use super::words::{Token, says};
use super::{Follow, Handle, Intent};
use crate::pure::contract::Contract;
use crate::pure::id::Digest;
use crate::pure::truth::FacetRules;

const PREFIX: &str = "blake3:";
const MIN_DIGITS: usize = 12;

/// Takes "at revision `blake3:…`" out of a need, or any wording that can only mean that.
pub(super) fn cut(tokens: &[Token]) -> (Vec<Token>, Option<String>) {
    const LEAD: &str = "at|pinned|to|the|contract|revision|rev|version|fingerprint|:";
    let lead_of = |at: usize| {
        let length = tokens[..at]
            .iter()
            .rev()
            .take(8)
            .take_while(|token| token.is(LEAD))
            .count();
        let start = (at - length..at).find(|start| !tokens[*start].is(":|to|the"))?;
        let lead = &tokens[start..at];
        let pin = &tokens[at];
        let is_hex = pin.text.len() >= 7 && pin.text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let is_pin = pin.text.to_lowercase().starts_with(PREFIX)
            || (says(lead, "revision|rev|pinned") && is_hex)
            || (says(lead, "at|pinned") && says(lead, "revision") && pin.is_code());
        (is_pin && !tokens[..start].last().is_some_and(Token::negates)).then_some(start)
    };
    match (0..tokens.len()).find_map(|at| Some((lead_of(at)?, at))) {
        Some((start, at)) => (
            [&tokens[..start], &tokens[at + 1..]].concat(),
            Some(tokens[at].text.clone()),
        ),
        None => (tokens.to_vec(), None),
    }
}

/// Why a pin does not name this contract, and the pin that does.
pub fn mismatch(pin: &str, name: &str, fingerprint: Digest) -> Option<(String, String)> {
    let pin = pin.trim_end_matches(['…', '.']).to_lowercase();
    let pin = format!("{PREFIX}{}", pin.trim_start_matches(PREFIX));
    let whole = fingerprint.to_string();
    let current: String = whole.chars().take(PREFIX.len() + MIN_DIGITS).collect();
    if pin.len() < current.len() {
        Some((
            format!("the revision `{pin}` needs at least {MIN_DIGITS} digits"),
            current,
        ))
    } else if !whole.starts_with(&pin) {
        Some((
            format!("`{name}` is at revision `{current}`, and is pinned to `{pin}`"),
            current,
        ))
    } else {
        None
    }
}

pub(super) fn read_follow(contract: &Contract, intent: &mut Intent, report: &mut Report) {
    let example = "in a gateway, write \"- `follow`: `host/owner/repo/NODE`\"";
    let follows = entries(contract, "follow");
    let revisions = entries(contract, "revision");
    let Some(&(block, source)) = follows.first() else {
        return;
    };
    let runtime = &intent.runtime;
    let has_render = runtime.command.is_some()
        || runtime.fetch.is_some()
        || contract.blocks("execution").next().is_some();
    let obstacle = if !matches!(Handle::parse(source), Some(Ok(handle)) if !handle.is_whole()) {
        Some("it names no node of another repository")
    } else if !intent.gateway {
        Some("the node is no gateway")
    } else if has_render || runtime.writes().next().is_some() {
        Some("the node has another way to render, or writes files")
    } else {
        None
    };
    if let Some(why) = obstacle {
        return report.say(
            block,
            Code::RUNTIME_UNKNOWN,
            format!("`follow` has no effect, since {why}"),
            example,
        );
    }
    for (block, _) in follows.iter().skip(1).chain(revisions.iter().skip(1)) {
        report.say(
            block,
            Code::RUNTIME_INVALID,
            "this key is given twice",
            "follow each node in a gateway of its own",
        );
    }
    let revision = revisions.first().map(|(_, pin)| (*pin).to_owned());
    intent.runtime.follow = Some(Follow {
        source: source.to_owned(),
        revision,
    });
    intent.runtime.record_changes |= entries(contract, "record").is_empty();
}

/// The followers that declare no facets, by their places, each with those that the needs on it name.
pub(super) fn with_asked_facets(nodes: &[&Node]) -> BTreeMap<usize, Node> {
    let mut followers = BTreeMap::new();
    for (at, node) in nodes.iter().enumerate() {
        if node.intent.runtime.follow.is_none() || node.facets().next().is_some() {
            continue;
        }
        let name = node.intent.name.as_str();
        let mut asked = BTreeSet::new();
        for need in nodes
            .iter()
            .flat_map(|other| &other.needs)
            .filter(|need| !need.atomic)
        {
            let spans = || need.mentions.iter().filter(|it| it.code);
            let dotted = spans().filter(|it| !super::requires::has_known_extension(&it.text));
            asked.extend(dotted.filter_map(|it| it.text.strip_prefix(name)?.strip_prefix('.')));
            if need
                .mentions
                .iter()
                .any(|it| it.credited && it.text == name)
            {
                asked.extend(
                    spans()
                        .filter(|it| it.taken || it.marked)
                        .map(|it| it.text.as_str()),
                );
            }
        }
        asked.retain(|facet| !facet.is_empty() && !facet.starts_with('@') && !facet.contains('#'));
        if !asked.is_empty() {
            let mut node = Node::clone(node);
            // A new facet has no fingerprint until the next render, which is free.
            let names = Vec::from_iter(asked);
            node.intent.cover(&format!("\0{}", names.join("\0")));
            node.intent.canonicalizer.facets = names
                .into_iter()
                .map(|it| FacetRules {
                    name: it.into(),
                    rules: Vec::new(),
                })
                .collect();
            followers.insert(at, node);
        }
    }
    followers
}
