//! From a node back to the file, event or instant that woke it. What is due comes from the pass's own
//! survey, and what has rendered from the same comparison of keys.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::graph::{Graph, Mount};
use crate::local::Context;
use crate::pass::{self, Outcome, Request, Result, Row, Survey};
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Facet, Instant, NodeName, Slot, Token};
use crate::pure::ledger::{self, Cost, Key, Receipt, Status, Wake};
use crate::store::Snapshot;

#[derive(Serialize)]
pub struct Why {
    pub node: NodeName,
    pub state: &'static str,
    /// Depth first, from the node itself.
    pub hops: Vec<Hop>,
}

#[derive(Serialize)]
pub struct Hop {
    pub depth: usize,
    pub node: NodeName,
    /// The slots of the hop above that this one moved.
    pub via: Vec<Slot>,
    pub outcome: &'static str,
    pub reason: Option<String>,
    pub receipt: Option<Digest>,
    pub as_of: Option<Instant>,
    /// The material fields that it changed.
    pub fields: Vec<String>,
    /// The files of the project that it changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// What woke it from outside the graph.
    pub causes: Vec<Cause>,
    /// It is explained further up.
    pub repeated: bool,
}

#[derive(Serialize)]
pub struct Cause {
    pub kind: &'static str,
    pub slot: Option<Slot>,
    pub refs: Vec<String>,
    /// Under a view, the declarations, sections or fields that changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

enum Lead<'r> {
    /// What a pass would do now.
    Present(&'r Row),
    /// A receipt, and the key of the render before it.
    Past(NodeName, Box<Receipt>, Option<Key>),
}

struct Walk<'a, 'r> {
    store: Snapshot<'a>,
    graph: &'r Graph,
    rows: HashMap<&'r NodeName, &'r Row>,
}

pub fn why(context: &Context, name: &str) -> Result<Why> {
    let Survey { report, graph } = pass::survey(
        context,
        &Request {
            nodes: Some(vec![name.into()]),
            ..Request::default()
        },
    )?;
    let node = Mount::named(&graph, name)?.name;
    let mut walk = Walk {
        store: context.snapshot()?,
        graph: &graph,
        rows: report.latest().map(|row| (&row.node, row)).collect(),
    };
    let mut rows = walk.unsettled(&node);
    let state = rows.first().map_or("current", |row| row.state());
    let mut stack = Vec::new();
    if rows.is_empty() {
        // Of a family that is current, the instances that rendered last.
        let mut dated = Vec::new();
        for row in report
            .latest()
            .filter(|row| row.node == node || NodeName::split(row.node.as_str()).0 == node.as_str())
        {
            dated.push((
                walk.store
                    .standing(&row.node.dir())?
                    .fingerprinted
                    .map(|(_, as_of)| as_of),
                row,
            ));
        }
        let latest = dated.iter().map(|(as_of, _)| *as_of).max();
        dated.retain(|(as_of, _)| Some(*as_of) == latest);
        rows.extend(dated.into_iter().map(|(_, row)| row));
        rows.sort_by_key(|row| &row.node);
        rows.truncate(ledger::MAX_LISTED);
    }
    for row in rows.into_iter().rev() {
        let is_over = matches!(row.outcome, Outcome::Current | Outcome::Failed);
        let past = is_over
            .then(|| {
                walk.past(&row.node, |receipt| {
                    receipt.is_render() || receipt.status == Status::Failed
                })
            })
            .transpose()?;
        stack.push((0, Vec::new(), past.flatten().unwrap_or(Lead::Present(row))));
    }
    let mut hops = Vec::new();
    let mut seen = HashSet::default();
    while let Some((depth, via, lead)) = stack.pop() {
        let (mut hop, leads) = walk.explain(lead)?;
        hop.repeated = !seen.insert((hop.node.clone(), hop.receipt));
        if hop.repeated {
            hop.causes.clear();
        } else {
            stack.extend(
                leads
                    .into_iter()
                    .rev()
                    .map(|(via, lead)| (depth + 1, via, lead)),
            );
        }
        hops.push(Hop { depth, via, ..hop });
    }
    Ok(Why { state, node, hops })
}

type Leads<'r> = Vec<(Vec<Slot>, Lead<'r>)>;

impl<'r> Walk<'_, 'r> {
    /// The node's row, or those of its first few instances, unless they are current.
    fn unsettled(&self, node: &NodeName) -> Vec<&'r Row> {
        let is_instance = |row: &&&Row| NodeName::split(row.node.as_str()).0 == node.as_str();
        let mut rows: Vec<_> = self.rows.get(node).map_or_else(
            || self.rows.values().filter(is_instance).copied().collect(),
            |row| vec![*row],
        );
        rows.retain(|row| row.outcome != Outcome::Current);
        rows.sort_by_key(|row| (!row.is_bad(), &row.node));
        rows.truncate(ledger::MAX_LISTED);
        rows
    }

    fn past(
        &mut self,
        node: &NodeName,
        wanted: impl Fn(&Receipt) -> bool,
    ) -> Result<Option<Lead<'r>>> {
        let mut lineage = self.store.lineage(&node.dir())?;
        let Some(receipt) = lineage.find(wanted)? else {
            return Ok(None);
        };
        Ok(Some(Lead::Past(
            node.clone(),
            receipt.into(),
            lineage.find(Receipt::is_render)?.map(|before| before.key()),
        )))
    }

    fn explain(&mut self, lead: Lead<'r>) -> Result<(Hop, Leads<'r>)> {
        let hop = |node: &NodeName, outcome| Hop {
            depth: 0,
            node: node.clone(),
            via: Vec::new(),
            outcome,
            reason: None,
            receipt: None,
            as_of: None,
            fields: Vec::new(),
            files: Vec::new(),
            causes: Vec::new(),
            repeated: false,
        };
        match lead {
            Lead::Past(node, receipt, before) => {
                let mut hop = Hop {
                    receipt: Some(receipt.id),
                    as_of: Some(receipt.as_of),
                    fields: receipt.semantic_diff.paths.clone(),
                    files: receipt.semantic_diff.files.clone(),
                    ..hop(&node, receipt.verb())
                };
                hop.reason = receipt.reason.as_ref().map(|reason| reason.message.clone());
                let intent = self.graph.get(NodeName::split(node.as_str()).0);
                if hop.outcome == "rendered" && intent.is_some_and(|intent| intent.runtime.by_block)
                {
                    hop.reason = Some(receipt.semantic_diff.summary.clone());
                }
                let leads = match (hop.outcome, receipt.cost.provider.as_str()) {
                    ("lapsed", _) | (_, Cost::MANUAL) => {
                        let kind = if hop.outcome == "lapsed" {
                            "valid_until"
                        } else {
                            "adopted"
                        };
                        hop.causes.push(Cause {
                            kind,
                            slot: None,
                            refs: receipt.wake.refs.clone(),
                            names: Vec::new(),
                        });
                        Vec::new()
                    }
                    _ => self.moved(
                        &mut hop,
                        &receipt.key(),
                        before.as_ref(),
                        &receipt.wake.refs,
                        receipt.as_of,
                    )?,
                };
                Ok((hop, leads))
            }
            Lead::Present(row) => {
                let mut hop = Hop {
                    reason: row.reason.clone(),
                    ..hop(&row.node, row.outcome.as_str())
                };
                let mut leads = Vec::new();
                if let Some(blocks) = row.blocks.map(|blocks| blocks.describe(false)) {
                    hop.reason = Some(
                        hop.reason
                            .map_or(blocks.clone(), |reason| format!("{reason}; {blocks}")),
                    );
                }
                if let Some(due) = &row.due {
                    let before = self.store.standing(&row.node.dir())?.last_key().cloned();
                    leads = self.moved(
                        &mut hop,
                        &due.key,
                        before.as_ref(),
                        &row.refs,
                        Instant::from_unix(i64::MAX),
                    )?;
                }
                let edges = self
                    .graph
                    .get(row.node.as_str())
                    .map_or(&[][..], |intent| &intent.edges);
                for edges in edges.chunk_by(|a, b| a.producer == b.producer) {
                    let key = NodeName::split(row.node.as_str())
                        .1
                        .filter(|_| edges[0].scope == crate::pure::compile::Scope::Instance);
                    let unsettled = self.unsettled(&key.map_or(edges[0].producer.clone(), |key| {
                        edges[0].producer.instance(key)
                    }));
                    leads.extend(unsettled.into_iter().map(|row| {
                        (
                            edges.iter().map(|edge| edge.slot()).collect(),
                            Lead::Present(row),
                        )
                    }));
                }
                Ok((hop, leads))
            }
        }
    }

    /// Adds the causes from outside to the hop, and returns those inside the graph.
    fn moved(
        &mut self,
        hop: &mut Hop,
        key: &Key,
        before: Option<&Key>,
        refs: &[String],
        at: Instant,
    ) -> Result<Leads<'r>> {
        if before.is_none_or(|before| before.contract != key.contract) {
            let path = self
                .graph
                .get(hop.node.as_str())
                .map(|intent| self.store.root.path(&intent.path));
            hop.causes.push(Cause {
                kind: if before.is_none() { "new" } else { "contract" },
                slot: None,
                refs: Vec::from_iter(path),
                names: Vec::new(),
            });
        }
        let mut leads: Leads = Vec::new();
        let slots = self
            .graph
            .get(hop.node.as_str())
            .map_or(&[][..], |intent| &intent.files);
        let has_views = slots.iter().any(|slot| slot.view.is_some());
        for slot in key
            .moved_since(before)
            .filter(|slot| key.token(slot.as_str()).is_some())
        {
            let token = key.token(slot.as_str());
            let listed =
                |keep: &dyn Fn(&str) -> bool| refs.iter().filter(|it| keep(it)).cloned().collect();
            let mut names = Vec::new();
            let (kind, refs) = if let Some(glob) = slot.as_str().strip_prefix("files:") {
                let glob = glob
                    .split_once(" as ")
                    .filter(|_| has_views)
                    .map_or(glob, |(glob, _)| glob);
                if has_views {
                    names = names_after(glob, key, refs);
                }
                let is_file = |path: &str| {
                    path == glob || (Glob(glob).matches(path) && path.parse::<Digest>().is_err())
                };
                ("file", listed(&is_file))
            } else if slot.as_str().starts_with(Slot::CHANGES) {
                // Its refs come first: paths, and then words.
                let own = refs.iter().filter(|it| it.parse::<Digest>().is_err());
                let words = own.clone().filter_map(|it| it.strip_prefix(Wake::WORD));
                names = words.map(str::to_owned).collect();
                let paths = own.take_while(|it| !names.is_empty() && !it.starts_with(Wake::WORD));
                ("file", paths.cloned().collect())
            } else if slot.as_str().starts_with("log:") {
                ("commit", Vec::from_iter(token.map(ToString::to_string)))
            } else if let Some(family) = slot
                .edge()
                .and_then(|(producer, _)| producer.strip_suffix('*'))
                .filter(|family| family.ends_with('@'))
            {
                let mut gone = Vec::new();
                for name in refs
                    .iter()
                    .filter(|name| name.starts_with(family))
                    .map(|name| NodeName::from(name.as_str()))
                {
                    let has_moved = |receipt: &Receipt| {
                        receipt.as_of <= at
                            && receipt.status == Status::Rendered
                            && (!receipt.semantic_diff.paths.is_empty()
                                || receipt.prev.is_none()
                                || !receipt.is_render())
                    };
                    match self
                        .rows
                        .contains_key(&name)
                        .then(|| self.past(&name, has_moved))
                        .transpose()?
                        .flatten()
                    {
                        Some(lead) => leads.push((vec![slot.clone()], lead)),
                        None => gone.push(name.to_string()),
                    }
                }
                if gone.is_empty() {
                    continue;
                }
                ("member", gone)
            } else if let Some((producer, facet)) = slot.edge() {
                let gave = |receipt: &Receipt| match facet {
                    Facet::FILES => receipt.world_model,
                    _ => receipt.fingerprints.get(facet).copied(),
                };
                // A receipt that lists no token for the facet is known by being cited.
                let is_cited =
                    |it: &Receipt| gave(it).is_none() && refs.contains(&it.id.to_string());
                let has_token =
                    |it: &Receipt| gave(it).map(Token::of).as_ref() == token || is_cited(it);
                match self.origin(&producer.into(), at, &has_token)? {
                    Some(lead) => {
                        merge(&mut leads, slot, lead);
                        continue;
                    }
                    None => ("producer", vec![producer.to_owned()]),
                }
            } else if slot.as_str() == Slot::CLOCK {
                ("instant", Vec::from_iter(token.map(ToString::to_string)))
            } else {
                let events: HashSet<_> = self
                    .store
                    .node(&hop.node.dir())?
                    .event_ids()?
                    .into_iter()
                    .collect();
                ("event", listed(&|id| events.contains(id)))
            };
            hop.causes.push(Cause {
                kind,
                slot: Some(slot.clone()),
                refs,
                names,
            });
        }
        Ok(leads)
    }

    /// The receipt at which a producer took on a token. Later renders may have kept it as it was.
    fn origin(
        &mut self,
        producer: &NodeName,
        at: Instant,
        has_token: &dyn Fn(&Receipt) -> bool,
    ) -> Result<Option<Lead<'r>>> {
        let mut lineage = self.store.lineage(&producer.dir())?;
        let Some(mut first) = lineage
            .find(|receipt| receipt.as_of <= at.plus(5 * Instant::MINUTE) && has_token(receipt))?
        else {
            return Ok(None);
        };
        let before = loop {
            match lineage.find(|_| true)? {
                Some(earlier) if has_token(&earlier) => first = earlier,
                Some(earlier) if !earlier.is_render() => break lineage.find(Receipt::is_render)?,
                earlier => break earlier,
            }
        };
        Ok(Some(Lead::Past(
            producer.clone(),
            first.into(),
            before.map(|before| before.key()),
        )))
    }
}

/// In a receipt's refs, the names that changed under a view follow its files, up to the refs of the next slot.
fn names_after(glob: &str, key: &Key, refs: &[String]) -> Vec<String> {
    let is_file = |name: &str| {
        key.inputs
            .keys()
            .filter_map(|slot| slot.as_str().strip_prefix("files:"))
            .any(|glob| Glob(glob).matches(name))
    };
    let is_id = |name: &str| {
        name.parse::<Digest>().is_ok() || name.parse::<crate::host::git::Oid>().is_ok()
    };
    let is_instance = |name: &str| name.contains('@') && !name.starts_with('$');
    let from_its_files = refs.iter().skip_while(|name| !Glob(glob).matches(name));
    let after_them = from_its_files.skip_while(|name| Glob(glob).matches(name));
    after_them
        .take_while(|name| !is_file(name) && !is_id(name) && !is_instance(name))
        .cloned()
        .collect()
}

/// One receipt may have moved several slots.
fn merge<'r>(leads: &mut Leads<'r>, slot: &Slot, lead: Lead<'r>) {
    match (leads.last_mut(), &lead) {
        (Some((via, Lead::Past(_, last, _))), Lead::Past(_, receipt, _))
            if last.id == receipt.id =>
        {
            via.push(slot.clone())
        }
        _ => leads.push((vec![slot.clone()], lead)),
    }
}
