//! The actions that renders list: counting them against a contract's invariants, and finding those that wait.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;

use crate::graph::{Graph, Mount};
use crate::pass::Result;
use crate::pure::id::{Instant, NodeDir, NodeName};
use crate::pure::ledger::{Acted, Action, Ending, Outbox, Reason, Receipt};
use crate::pure::text;
use crate::render;
use crate::store::Snapshot;

/// When each of a contract's actions was listed or sent. A family's instances count together.
pub type Times = Vec<(String, Instant)>;

pub fn dirs(store: &Snapshot, mount: &Mount) -> Result<Vec<NodeDir>> {
    let own = mount.intent().name.dir();
    Ok(if mount.intent().family {
        store.instance_dirs(&own)?
    } else {
        vec![own]
    })
}

pub fn times(store: &Snapshot, mount: &Mount, of: fn(Outbox) -> Times) -> Result<Times> {
    let mut all = Times::new();
    for dir in dirs(store, mount)? {
        all.extend(of(store.node(&dir)?.outbox()?));
    }
    Ok(all)
}

/// For each contract whose actions have been counted in this round.
#[derive(Default)]
pub struct Listings(HashMap<usize, Times>);

impl Listings {
    /// Leaves out those that the ledger has, and says which invariant the rest would break.
    pub fn admit(
        &mut self,
        store: &Snapshot,
        mount: &Mount,
        actions: &mut Vec<Action>,
        now: Instant,
    ) -> Result<Option<Reason>> {
        if actions.is_empty() {
            return Ok(None);
        }
        let outbox = store.node(&mount.dir)?.outbox()?;
        actions.retain(|action| !outbox.knows(action));
        let earlier = match self.0.entry(mount.index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(times(store, mount, Outbox::listings)?),
        };
        for (rate, words) in mount.intent().rates() {
            let new = actions.iter().filter(|it| rate.covers(&it.action)).count();
            let old = rate.counted(earlier, now).count();
            if new > 0 && new + old > rate.most {
                let message = format!(
                    "with {old} listed already, its {} would break an invariant, so none was sent: {words}",
                    text::count(new, "new action")
                );
                return Ok(Some(Reason::new(
                    render::BROKEN,
                    message,
                    &mount.intent().path,
                )));
            }
        }
        earlier.extend(actions.iter().map(|it| (it.action.clone(), now)));
        Ok(None)
    }
}

/// When the contracts have changed: says which actions have lost their node.
pub fn orphans(store: &Snapshot, graph: &Graph) -> Result<Vec<String>> {
    let nodes = graph.nodes();
    let mut warnings = Vec::new();
    let named: foldhash::HashSet<_> = nodes
        .iter()
        .filter(|node| !node.family)
        .map(|node| node.name.dir())
        .collect();
    let families: Vec<_> = nodes
        .iter()
        .filter(|node| node.family)
        .map(|node| format!("{}@", node.name.dir()))
        .collect();
    let is_gone = |dir: &NodeDir| {
        !named.contains(dir)
            && dir.as_str() != "@forme"
            && !families
                .iter()
                .any(|family| dir.as_str().starts_with(family))
    };
    for (dir, _) in store.dirs()?.into_iter().filter(|(dir, _)| is_gone(dir)) {
        let count = outbox(store, &dir)?.pending().count();
        if count > 0 {
            warnings.push(format!(
                "{dir} is no node any more, so its {} will not be sent",
                text::count(count, "waiting action")
            ));
        }
    }
    Ok(warnings)
}

pub fn wait_for_act(count: usize) -> String {
    let waiting = if count == 1 {
        "1 action waits".to_owned()
    } else {
        format!("{count} actions wait")
    };
    format!("{waiting} for a pass in a clone that has `prose.act`")
}

pub fn outbox(store: &Snapshot, dir: &NodeDir) -> Result<Outbox> {
    Ok(if store.standing(dir)?.has_actions {
        store.node(dir)?.outbox()?
    } else {
        Outbox::default()
    })
}

/// Those of a contract's nodes that have actions with no outcome, and how many. An instance whose member has gone is one.
pub fn waiting(store: &Snapshot, mount: &Mount) -> Result<Vec<(Mount, usize)>> {
    let mut all = Vec::new();
    for dir in dirs(store, mount)? {
        let outbox = outbox(store, &dir)?;
        let Some((_, listed_by)) = outbox.pending().next() else {
            continue;
        };
        all.push((lister(mount, listed_by), outbox.pending().count()));
    }
    Ok(all)
}

/// An action whose every try has failed. Only `--retry` tries it again.
#[derive(serde::Serialize)]
pub struct FailedAction {
    pub node: NodeName,
    pub action: String,
    pub key: String,
    pub message: Option<String>,
}

pub fn failed_actions(store: &Snapshot, graph: &Arc<Graph>) -> Result<Vec<FailedAction>> {
    let mut all = Vec::new();
    for mount in Mount::all(graph).filter(|mount| !mount.intent().actions.is_empty()) {
        for dir in dirs(store, &mount)? {
            let outbox = outbox(store, &dir)?;
            for (action, listed_by) in outbox.listed() {
                let Some(ended) = outbox.ending(action) else {
                    continue;
                };
                if let Acted {
                    status: Ending::Failed,
                    cancelled: false,
                    action,
                    key,
                    message,
                } = ended.outcome.clone()
                {
                    all.push(FailedAction {
                        node: lister(&mount, listed_by).name,
                        action,
                        key,
                        message,
                    });
                }
            }
        }
    }
    Ok(all)
}

/// The node itself, or the instance of a family that wrote the receipt.
pub fn lister(mount: &Mount, receipt: &Receipt) -> Mount {
    match NodeName::split(receipt.node.as_str()) {
        (_, Some(key)) if mount.is_family() => mount.instance(key),
        _ => mount.clone(),
    }
}
