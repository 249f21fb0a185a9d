//! Finds a pass's news: what differs between the record of news and the way things stand.
//!
//! A watch or a digest has news when its result changes. Any node has news when a [`Condition`] begins or ends.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::graph::{Graph, Mount};
use crate::host::git::Oid;
use crate::pass::Result;
use crate::pass::report::{Outcome, Report, Row};
use crate::pure::id::{BlobId, Facet, Instant, NodeName};
use crate::pure::ledger::Receipt;
use crate::pure::news::{self, Condition, Mark, Record};
use crate::pure::{text, web};
use crate::store::{Snapshot, TRUTH, Version};

pub(super) struct Newsroom<'n, 'a> {
    pub store: &'n Snapshot<'a>,
    pub graph: &'n Arc<Graph>,
    pub report: &'n Report,
    /// Every node had its turn, so one that has no row is well.
    pub is_whole: bool,
}

pub(super) struct Item {
    pub node: NodeName,
    pub text: String,
    /// The pass reports it as an error too.
    pub is_error: bool,
}

/// The condition that a row shows, and the words that tell of it after the node's name.
fn condition(row: &Row) -> Option<(Condition, String)> {
    let reason = row.reason.as_deref().unwrap_or_default();
    match row.outcome {
        _ if let Some(question) = row.gate.as_ref().and_then(|it| it.question.as_ref()) => {
            let words = format!("waits for an answer: {reason}");
            Some((Condition::Asks(question.id), words))
        }
        Outcome::Held => Some((Condition::Held, format!("is held: {reason}"))),
        _ if row.is_bad() => Some((Condition::Failed, format!("failed: {reason}"))),
        _ => None,
    }
}

impl Newsroom<'_, '_> {
    /// Brings the record up to date, and returns what was new to it.
    pub fn advance(&self, record: &mut Record) -> Result<Vec<Item>> {
        let mut items = self.conditions(&mut record.conditions)?;
        let is_in_graph = |node: &NodeName, _: &mut Mark| self.graph.get(node.as_str()).is_some();
        record.marks.retain(is_in_graph);
        let rendered: HashSet<_> = (self.report.rows.iter())
            .filter(|row| row.outcome == Outcome::Rendered)
            .map(|row| &row.node)
            .collect();
        for (mount, new) in self.marks()? {
            let old = record.marks.get(&mount.name);
            // A reset or a rejection takes a result back, and that is no change at the address.
            let is_taken_back = old.is_some_and(|old| new.as_of < old.as_of)
                || self.store.standing(&mount.dir)?.rejected.is_some();
            if old.is_some_and(|old| old.blobs == new.blobs)
                || (is_taken_back && !rendered.contains(&mount.name))
            {
                continue;
            }
            let texts = match (&mount.intent().runtime.fetch, old) {
                (Some(fetch), Some(old)) => self.changes(&mount, &fetch.url, old, &new)?,
                (Some(_), None) => Vec::new(),
                (None, _) => self.entries(&mount, old, &new)?,
            };
            items.extend(texts.into_iter().map(|text| Item {
                node: mount.name.clone(),
                text,
                is_error: false,
            }));
            record.marks.insert(mount.name, new);
        }
        Ok(items)
    }

    /// The record without what this clone may have learnt from commits that were never pushed.
    pub fn for_others(&self, record: &Record) -> Result<Record> {
        let mut shared = record.clone();
        shared.drop_private();
        let present = self.marks()?.into_iter();
        shared.marks = present.map(|(mount, mark)| (mount.name, mark)).collect();
        for (node, told) in &record.marks {
            let is_it = |it: &Receipt| it.is_render() && it.as_of == told.as_of;
            let files = self.store.node(&node.dir())?;
            if shared.marks.get(node) != Some(told)
                && !files.latest_with(told.fingerprint, is_it)?.is_empty()
            {
                shared.marks.insert(node.clone(), told.clone());
            }
        }
        for node in record.conditions.keys() {
            let has_row = self.report.rows.iter().any(|row| row.node == *node);
            if !self.is_whole && !has_row && self.store.standing(&node.dir())?.tip.is_none() {
                shared.conditions.remove(node);
            }
        }
        Ok(shared)
    }

    /// The present version of each watch, and of each digest: a node that publishes what it makes of a watch, or on a schedule.
    pub fn marks(&self) -> Result<Vec<(Mount, Mark)>> {
        let is_watch = |name: &NodeName| {
            let intent = self.graph.get(name.as_str());
            intent.is_some_and(|it| it.runtime.fetch.is_some())
        };
        let mut marks = Vec::new();
        for mount in Mount::all(self.graph) {
            let intent = mount.intent();
            let sums_up = intent.runtime.wakes_on_schedule
                || intent.edges.iter().any(|edge| is_watch(&edge.producer));
            let is_digest = sums_up && !intent.runtime.publish.is_empty();
            if intent.family || !(is_digest || intent.runtime.fetch.is_some()) {
                continue;
            }
            let standing = self.store.standing(&mount.dir)?;
            let (Some(rendered), Some(&fingerprint), Some(truth), None) = (
                &standing.rendered,
                standing.fingerprints.get(Facet::ATOMIC),
                self.store.node(&mount.dir)?.truth_id()?,
                &standing.flaw,
            ) else {
                continue;
            };
            let blobs = if is_digest {
                standing.blobs.clone()
            } else {
                BTreeMap::from([(TRUTH.to_owned(), truth.to_string().into())])
            };
            let mark = Mark {
                as_of: rendered.as_of,
                fingerprint,
                blobs,
            };
            marks.push((mount, mark));
        }
        Ok(marks)
    }

    /// An item for each change at a watched address. There are several if another clone looked meanwhile.
    fn changes(&self, mount: &Mount, url: &str, old: &Mark, new: &Mark) -> Result<Vec<String>> {
        let canonicalizer = &mount.intent().canonicalizer;
        let since = Version {
            as_of: old.as_of,
            fingerprint: old.fingerprint,
        };
        let versions = self.store.versions_since(&mount.dir, &since)?;
        let between: Vec<_> = versions.iter().rev().skip(1).rev().collect();
        let blobs = self
            .store
            .truth_blobs(&mount.dir, canonicalizer, &between)?;
        let between = between
            .iter()
            .filter_map(|it| Some((it.as_of, *blobs.get(&it.fingerprint)?)));
        let truth_of = |mark: &Mark| Some((mark.as_of, blob(mark.blobs.get(TRUTH)?)?));
        let steps: Vec<(Instant, Oid)> = between.chain(truth_of(new)).collect();
        let read = |id| self.store.counted_truth(id, canonicalizer);
        let mut before = truth_of(old).map_or(Ok(None), |(_, id)| read(id))?;
        let mut items = Vec::new();
        for (as_of, id) in steps {
            let Some(after) = read(id)? else { continue };
            let lines = match &before {
                // The contract now watches another address, and this is its first look.
                Some(before) if before.part().get("url") != after.part().get("url") => Vec::new(),
                Some(before) => web::changes(before.part(), after.part(), 0),
                None => vec!["This clone lacks the earlier version.".to_owned()],
            };
            if !lines.is_empty() {
                let headline = format!("changed at {as_of}: {url}");
                items.push(news::item(&mount.name, &headline, &lines));
            }
            before = Some(after);
        }
        Ok(items)
    }

    /// An item for each file of a digest, with the lines that are new in it.
    fn entries(&self, mount: &Mount, old: Option<&Mark>, new: &Mark) -> Result<Vec<String>> {
        let read = |id: Option<&BlobId>| {
            let id = id.and_then(blob);
            let bytes = id.map_or(Ok(None), |id| self.store.objects().read_if_here(id));
            bytes.map(|bytes| text::of_file(&bytes.unwrap_or_default()))
        };
        let mut items = Vec::new();
        for (path, id) in &new.blobs {
            let before = read(old.and_then(|old| old.blobs.get(path)))?;
            let lines = crate::pure::edit::added_lines(&before, &read(Some(id))?);
            if !lines.is_empty() {
                items.push(news::item(&mount.name, &format!("wrote {path}"), &lines));
            }
        }
        Ok(items)
    }

    fn conditions(&self, known: &mut BTreeMap<NodeName, Condition>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        let mut tell = |row: &Row, words: &str| {
            let name = text::shell_word(row.node.as_str());
            let next = match row.gate {
                Some(_) => "See: git prose status".to_owned(),
                None => format!("See: git prose why {name}"),
            };
            items.push(Item {
                node: row.node.clone(),
                text: news::item(&row.node, words, &[next]),
                is_error: row.gate.is_none(),
            });
        };
        // A row that only notes a join or an event says nothing of how the node stands.
        let mut latest = HashMap::default();
        for row in self.report.rows.iter().chain(&self.report.asking) {
            match condition(row) {
                Some((_, words)) if row.is_action => tell(row, &words),
                _ if row.is_action || row.outcome == Outcome::Skipped => {}
                _ => drop(latest.insert(&row.node, row)),
            }
        }
        let mut rows: Vec<_> = latest.values().collect();
        rows.sort_by_key(|row| &row.node);
        for row in rows {
            if let Some((now, words)) = condition(row)
                && known.insert(row.node.clone(), now.clone()) != Some(now)
            {
                tell(row, &words);
            }
        }
        for (node, was) in known.clone() {
            let has_passed = latest.get(&node).map_or(self.is_whole, |row| {
                condition(row).is_none() && row.outcome != Outcome::Deferred
            });
            if !has_passed {
                continue;
            }
            let standing = self.store.standing(&node.dir())?;
            let exists = self.graph.get(NodeName::split(node.as_str()).0).is_some();
            if exists && standing.failure.is_some() {
                continue;
            }
            known.remove(&node);
            items.extend(was.ending().filter(|_| exists).map(|words| Item {
                text: news::item(&node, words, &[]),
                node,
                is_error: false,
            }));
        }
        Ok(items)
    }
}

fn blob(id: &BlobId) -> Option<Oid> {
    id.as_str().parse().ok()
}
