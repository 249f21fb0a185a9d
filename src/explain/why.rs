//! From a node back to the file, event or instant that woke it. What is due comes from the pass's own
//! survey, and what has rendered from the same comparison of keys.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::git::Glob;
use crate::id::{Digest, Facet, Instant, NodeName, Slot};
use crate::ledger::{Key, Receipt, Status};
use crate::reconcile::{Context, Mount, Outcome, Pass, Request, Result, Row};
use crate::store::{Graph, Store};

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
}

enum Lead<'r> {
    /// What a pass would do now.
    Present(&'r Row),
    /// A receipt, and the key of the render before it.
    Past(NodeName, Box<Receipt>, Option<Key>),
}

struct Walk<'a, 'r> {
    store: Store<'a>,
    graph: &'r Graph,
    rows: HashMap<&'r NodeName, &'r Row>,
}

pub fn why(context: &Context, name: &str) -> Result<Why> {
    let (report, graph) =
        Pass::new(context, &mut ()).survey(&Request { nodes: Some(vec![name.into()]), ..Request::default() })?;
    let node = Mount::named(&graph, name)?.name;
    let mut walk =
        Walk { store: context.store()?, graph: &graph, rows: report.latest().map(|row| (&row.node, row)).collect() };
    let row = walk.rows.get(&node).copied();
    let mut stack = Vec::new();
    if row.is_none_or(|row| matches!(row.outcome, Outcome::Current | Outcome::Failed)) {
        stack.extend(
            walk.past(&node, |receipt| receipt.is_render() || receipt.status == Status::Failed)?
                .map(|lead| (0, Vec::new(), lead)),
        );
    }
    if stack.is_empty() {
        stack.extend(row.map(|row| (0, Vec::new(), Lead::Present(row))));
    }
    let (mut hops, mut seen) = (Vec::new(), HashSet::default());
    while let Some((depth, via, lead)) = stack.pop() {
        let (mut hop, leads) = walk.explain(lead)?;
        hop.repeated = !seen.insert((hop.node.clone(), hop.receipt));
        if hop.repeated {
            hop.causes.clear();
        } else {
            stack.extend(leads.into_iter().rev().map(|(via, lead)| (depth + 1, via, lead)));
        }
        hops.push(Hop { depth, via, ..hop });
    }
    Ok(Why { state: row.map_or("current", Row::state), node, hops })
}

type Leads<'r> = Vec<(Vec<Slot>, Lead<'r>)>;

impl<'r> Walk<'_, 'r> {
    fn past(&mut self, node: &NodeName, wanted: impl Fn(&Receipt) -> bool) -> Result<Option<Lead<'r>>> {
        let mut lineage = self.store.lineage(&node.dir())?;
        let Some(receipt) = lineage.find(wanted)? else { return Ok(None) };
        Ok(Some(Lead::Past(node.clone(), receipt.into(), lineage.find(Receipt::is_render)?.map(|before| before.key()))))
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
            causes: Vec::new(),
            repeated: false,
        };
        match lead {
            Lead::Past(node, receipt, before) => {
                let mut hop = Hop {
                    receipt: Some(receipt.id),
                    as_of: Some(receipt.as_of),
                    fields: receipt.semantic_diff.paths.clone(),
                    ..hop(&node, receipt.verb())
                };
                hop.reason = receipt.reason.as_ref().map(|reason| reason.message.clone());
                let leads = match (hop.outcome, receipt.cost.provider.as_str()) {
                    ("lapsed", _) | (_, crate::ledger::Cost::MANUAL) => {
                        let kind = if hop.outcome == "lapsed" { "valid_until" } else { "adopted" };
                        hop.causes.push(Cause { kind, slot: None, refs: receipt.wake.refs.clone() });
                        Vec::new()
                    }
                    _ => self.moved(&mut hop, &receipt.key(), before.as_ref(), &receipt.wake.refs, receipt.as_of)?,
                };
                Ok((hop, leads))
            }
            Lead::Present(row) => {
                let (mut hop, mut leads) =
                    (Hop { reason: row.reason.clone(), ..hop(&row.node, row.outcome.as_str()) }, Vec::new());
                if let Some(due) = &row.due {
                    let before = self.store.standing(&row.node.dir())?.last_key().cloned();
                    leads = self.moved(&mut hop, &due.key, before.as_ref(), &row.refs, Instant::from_unix(i64::MAX))?;
                }
                let edges = self.graph.get(row.node.as_str()).map_or(&[][..], |intent| &intent.edges);
                for edges in edges.chunk_by(|a, b| a.producer == b.producer) {
                    let unsettled = self.rows.get(&edges[0].producer).filter(|row| row.outcome != Outcome::Current);
                    leads.extend(
                        unsettled.map(|row| (edges.iter().map(|edge| edge.slot()).collect(), Lead::Present(row))),
                    );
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
            let path = self.graph.get(hop.node.as_str()).map(|intent| self.store.root.path(&intent.path));
            hop.causes.push(Cause {
                kind: if before.is_none() { "new" } else { "contract" },
                slot: None,
                refs: Vec::from_iter(path),
            });
        }
        let mut leads: Leads = Vec::new();
        for slot in key.moved_since(before).filter(|slot| key.token(slot.as_str()).is_some()) {
            let (token, listed) = (key.token(slot.as_str()), |keep: &dyn Fn(&str) -> bool| {
                refs.iter().filter(|it| keep(it)).cloned().collect()
            });
            let (kind, refs) = if let Some(glob) = slot.as_str().strip_prefix("files:") {
                ("file", listed(&|path| path == glob || (Glob(glob).matches(path) && path.parse::<Digest>().is_err())))
            } else if let Some((producer, facet)) = slot.edge() {
                let gave = |receipt: &Receipt| match facet {
                    Facet::FILES => receipt.world_model,
                    _ => receipt.fingerprints.get(facet).copied(),
                };
                let has_token = |receipt: &Receipt| gave(receipt).map(crate::id::Token::of).as_ref() == token;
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
                let events: HashSet<_> = self.store.node(&hop.node.dir())?.event_ids()?.0.into_iter().collect();
                ("event", listed(&|id| events.contains(id)))
            };
            hop.causes.push(Cause { kind, slot: Some(slot.clone()), refs });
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
        let Some(mut first) =
            lineage.find(|receipt| receipt.as_of <= at.plus(5 * Instant::MINUTE) && has_token(receipt))?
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
        Ok(Some(Lead::Past(producer.clone(), first.into(), before.map(|before| before.key()))))
    }
}

/// One receipt may have moved several slots.
fn merge<'r>(leads: &mut Leads<'r>, slot: &Slot, lead: Lead<'r>) {
    match (leads.last_mut(), &lead) {
        (Some((via, Lead::Past(_, last, _))), Lead::Past(_, receipt, _)) if last.id == receipt.id => {
            via.push(slot.clone())
        }
        _ => leads.push((vec![slot.clone()], lead)),
    }
}
