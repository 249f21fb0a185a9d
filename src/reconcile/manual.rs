//! What a person can decide about a node: put its state back, accept an edit, or give up on an event.

use std::sync::Arc;

use serde_json::Value;

use super::job::semantic_diff;
use super::{Context, Error, Mount, Outcome, Result, Row, graph, record};
use crate::git::Oid;
use crate::id::{NodeDir, NodeName};
use crate::ledger::{Cost, Flaw, Key, Source, Standing, Status, Wake};
use crate::plan::{self, Facts, Verdict};
use crate::store::{self, Graph, Listing, NodeFiles, PassLock, Published, Settled, Store, Target, Watched};
use crate::text;
use crate::truth::{self, Evidence, Truth, json};

/// Decisions that are made under the pass lock, and committed together.
#[must_use]
pub struct Manual<'a> {
    context: &'a Context,
    store: Store<'a>,
    target: Target,
    watched: Watched<'a>,
    graph: Option<(Arc<Graph>, bool)>,
    rows: Vec<Row>,
    _lock: PassLock,
}

impl<'a> Manual<'a> {
    pub fn begin(context: &'a Context) -> Result<Self> {
        let lock = PassLock::open(&context.repo, &context.root)?;
        lock.acquire(true)?;
        let target = Target::current(&context.repo, &context.settings)?;
        target.check(&context.repo)?;
        let store = context.store()?;
        store.base.ok_or(store::Error::Unborn)?;
        store.recover()?;
        let watched = Watched::new(&context.repo, &context.root, store.tree);
        Ok(Self { context, store, target, watched, graph: None, rows: Vec::new(), _lock: lock })
    }

    pub fn commit(mut self, verb: &str) -> Result<(Vec<Row>, Option<Oid>)> {
        if self.rows.is_empty() {
            return Ok((Vec::new(), None));
        }
        let names: Vec<_> = self.rows.iter().map(|row| text::one_line(row.node.as_str())).collect();
        let body: String =
            self.rows.iter().zip(&names).take(100).map(|(row, name)| format!("{name}: {}\n", row.describe())).collect();
        let message = format!("prose: {verb} {}\n\n{body}", text::list(&names, 3));
        let commit = self.store.commit(&self.target, &message, &self.context.settings)?;
        if let Some((graph, true)) = &self.graph {
            self.store.remember_promoted(graph)?;
        }
        Ok((self.rows, commit.map(|(commit, _)| commit)))
    }

    fn mount(&mut self, name: &str) -> Result<Mount> {
        let (graph, _) = match &self.graph {
            Some(loaded) => loaded,
            None => {
                let loaded = graph::load(self.context, &mut self.store, &mut self.watched, true, None)?;
                self.graph.insert((Arc::new(loaded.graph), loaded.promoted))
            }
        };
        Mount::named(graph, name)
    }

    fn refuse_if_uncommitted(&self, dir: &NodeDir) -> Result<()> {
        match self.target.is_head && self.store.has_uncommitted_edits(dir, &mut None)? {
            true => Err(Error::Refused(format!(
                "{} has uncommitted edits; commit them, or drop them with `git restore`",
                self.store.root.node(dir)
            ))),
            false => Ok(()),
        }
    }

    /// Mends every node that has a line that cannot be read. Hand edits are left for a person to name.
    pub fn mend_ledgers(&mut self) -> Result<()> {
        self.store.load_standings()?;
        for (dir, _) in self.store.dirs()? {
            if matches!(self.store.standing(&dir)?.flaw, Some(Flaw::BadLine { .. })) {
                self.mend(dir.as_str().into(), &dir, false)?;
            }
        }
        Ok(())
    }

    /// Mends a node's logs from history, and puts back the truth that its newest receipt names.
    pub fn put_back(&mut self, name: &str) -> Result<()> {
        // Its state may have outlived its contract.
        let (name, dir) = match NodeName::from(name) {
            name if self.store.node(&name.dir())?.tree.is_some() => (name.clone(), name.dir()),
            _ => self.mount(name).map(|mount| (mount.name, mount.dir))?,
        };
        self.mend(name, &dir, true)
    }

    fn mend(&mut self, name: NodeName, dir: &NodeDir, undo_edits: bool) -> Result<()> {
        self.refuse_if_uncommitted(dir)?;
        let settle = |store: &mut Store, flaw: &Flaw| match store.settle(dir, name.as_str(), flaw, &|_| false)? {
            Settled::Stuck(why) => Err(Error::Refused(format!("{name}: {why}"))),
            Settled::Joined | Settled::PutBack => Ok(()),
        };
        if let Some(flaw @ Flaw::BadLine { future: true, .. }) = &self.store.standing(dir)?.flaw {
            return settle(&mut self.store, flaw);
        }
        let mended = self.store.mend_logs(dir)?;
        let mut done = Vec::new();
        done.extend(
            (mended.dropped > 0)
                .then(|| format!("dropped {} that could not be read", text::count(mended.dropped, "line"))),
        );
        done.extend(
            (mended.recovered > 0)
                .then(|| format!("brought back {} from history", text::count(mended.recovered, "line"))),
        );
        let standing = self.store.standing(dir)?;
        match &standing.flaw {
            Some(Flaw::Forked) if undo_edits => {
                settle(&mut self.store, &Flaw::Forked)?;
                done.push("joined the two sides of a merge".to_owned());
            }
            Some(Flaw::Mismatch) if undo_edits => {
                if !self.store.put_back(dir, standing.world_model)? {
                    return Err(Error::Refused(format!("{name}: {}", self.store.truth_not_found(dir, name.as_str()))));
                }
                done.push("put back the truth that its newest receipt names".to_owned());
            }
            _ => {}
        }
        self.rows.extend((!done.is_empty()).then(|| Row::because(&name, Outcome::Skipped, done.join(", "))));
        Ok(())
    }

    /// The node, and where it stands once any fork is joined.
    fn ready(&mut self, name: &str) -> Result<(Mount, Arc<Standing>)> {
        let mount = self.mount(name)?;
        self.refuse_if_uncommitted(&mount.dir)?;
        if let Some(flaw @ (Flaw::BadLine { .. } | Flaw::Forked)) = &self.store.standing(&mount.dir)?.flaw {
            match flaw {
                Flaw::Forked => self.store.join_regardless(&mount.dir)?,
                _ => {
                    return Err(Error::Refused(
                        self.store.bad_line(&mount.dir, mount.name.as_str(), flaw).unwrap_or_default(),
                    ));
                }
            }
        }
        let standing = self.store.standing(&mount.dir)?;
        Ok((mount, standing))
    }

    /// Marks an event as consumed. `id` may be the start of one.
    pub fn drop_event(&mut self, name: &str, id: &str) -> Result<()> {
        let (mount, standing) = self.ready(name)?;
        let exact = standing.pending.iter().filter(|pending| pending.as_str() == id);
        let starts: Vec<_> =
            standing.pending.iter().filter(|pending| id.len() >= 12 && pending.as_str().starts_with(id)).collect();
        let Some(event) = exact.chain(starts.first().copied().filter(|_| starts.len() == 1)).next() else {
            let pending =
                if standing.pending.is_empty() { "none".to_owned() } else { text::list(&standing.pending, 10) };
            return Err(Error::Refused(format!("`{id}` is no pending event of {}; those are: {pending}", mount.name)));
        };
        let intent = mount.intent();
        let key = standing
            .last_key()
            .cloned()
            .unwrap_or(Key { contract: intent.contract_fingerprint, inputs: Default::default() });
        let wake = Wake { source: Source::External, refs: vec![event.to_string()] };
        let mut receipt = standing.next(&mount.name, intent.id.as_ref(), self.context.settings.now(), key, wake);
        (receipt.cost, receipt.consumed) = (Cost::free(Cost::MANUAL), vec![event.clone()]);
        receipt.semantic_diff.summary = "dropped an event by hand".to_owned();
        self.store.append(&mount.dir, &mut receipt, None)?;
        self.rows.push(Row::because(&mount.name, Outcome::Skipped, format!("dropped the event {event}")));
        Ok(())
    }

    /// Runs what is published through the gate, and records it for the present key.
    pub fn adopt(&mut self, name: &str) -> Result<()> {
        let (mount, standing) = self.ready(name)?;
        let (intent, now, objects) = (mount.intent(), self.context.settings.now(), self.store.objects());
        let path = format!("{}/{}", self.store.root.node(&mount.dir), store::TRUTH);
        let refused = |why: String| Error::Refused(format!("{} cannot be adopted: {why}", mount.name));
        if let Some(problem) = intent.hold() {
            return Err(refused(self.store.root.describe(problem)));
        }
        let files = self.store.node(&mount.dir)?;
        let bytes = objects.read(files.truth_id()?.ok_or_else(|| refused(format!("{path} is not committed")))?)?;
        let truth = json::parse_truth(&bytes).map_err(|error| refused(format!("{path} {error}")))?;
        if let Some(odd) = files.published_files()?.iter().find(|file| !file.entry.is_file()) {
            return Err(refused(format!("`{}` is not a plain file", odd.path)));
        }
        let inputs = mount.inputs(&mut self.store, &mut self.watched)?;
        let mut seen = Truth::new();
        for producer in &inputs.producers {
            seen.extend(
                self.store
                    .node(&producer.mount.dir)?
                    .truth()?
                    .map(|truth| (producer.mount.name.to_string(), truth.into())),
            );
        }
        let prior =
            standing.world_model.map(|named| self.store.find_published(&mount.dir, named)).transpose()?.flatten();
        let prior =
            NodeFiles { objects, tree: prior.map(|prior| objects.edit(None, &prior.edits())).transpose()? }.truth()?;
        let before = prior.as_ref().map(|prior| intent.canonicalizer.apply(prior, now));
        let evidence =
            Evidence { prior: &prior.map_or(Value::Null, Value::Object), inputs: &seen.into(), now, attested: None };
        let material = truth::check(&truth, &intent.canonicalizer, &intent.postconditions, &evidence)
            .map_err(|why| refused(why.to_string()))?;

        // No render has seen the pending events, so they stay pending.
        let unfed = Standing { pending: Vec::new(), ..Standing::clone(&standing) };
        let key = match plan::decide(&Facts {
            intent,
            standing: &unfed,
            inputs: &inputs.tokens,
            producers_waiting: false,
            now,
            retry: true,
        }) {
            Verdict::Due(due) => due.key,
            Verdict::Current if standing.flaw.is_none() => return Ok(()),
            _ => standing
                .last_key()
                .cloned()
                .unwrap_or(Key { contract: intent.contract_fingerprint, inputs: inputs.tokens.clone() }),
        };
        let mut published = Published::store(objects, &truth, files.projections()?)?;
        published.watched = Listing::record(&inputs.listings).map(|text| objects.put_blob(text)).transpose()?;
        let wake = Wake { source: Source::External, refs: vec!["manual".to_owned()] };
        let mut receipt = standing.next(&mount.name, intent.id.as_ref(), now, key, wake);
        (receipt.status, receipt.cost, receipt.world_model) =
            (Status::Rendered, Cost::free(Cost::MANUAL), Some(published.world_model));
        (receipt.semantic_diff, receipt.fingerprints) =
            (semantic_diff(before.as_ref(), &material), material.fingerprints);
        self.store.append(&mount.dir, &mut receipt, Some(&published))?;
        let moved = record::moved_facets(&standing.fingerprints, &receipt.fingerprints);
        self.rows.push(Row { moved, cause: Some("adopted".to_owned()), ..Row::new(&mount.name, Outcome::Rendered) });
        Ok(())
    }
}
