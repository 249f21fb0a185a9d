//! What a person can decide about a node: put its state back, or give up on an event.

mod adopt;
mod prune;
mod strays;

use std::sync::Arc;

pub use strays::{Straying, strays};

use crate::graph::{self, Graph, Loaded, Loading, Mount};
use crate::host::git::Oid;
use crate::local::{self, Branch, Context, Inbox, PassLock, Uncommitted};
use crate::pass::{Error, Outcome, Reader, Result, Row};
use crate::pure::id::{NodeDir, NodeName};
use crate::pure::ledger::{Cost, Flaw, Source, Standing, Wake};
use crate::pure::plan::{Blocked, Damage, Damaged};
use crate::pure::text;
use crate::store::{self, Overlay, Transaction, merge};

/// Decisions that are made under the pass lock, and committed together.
#[must_use]
pub struct ByHand<'a> {
    context: &'a Context,
    store: Transaction<'a>,
    branch: Branch<'a>,
    reader: Reader<'a>,
    graph: Option<Loaded>,
    rows: Vec<Row>,
    _lock: PassLock,
}

impl<'a> ByHand<'a> {
    pub fn begin(context: &'a Context) -> Result<Self> {
        let lock = PassLock::wait(context)?;
        let branch = Branch::current(context)?;
        let mut store = branch.begin()?;
        Inbox::of(context).flush(&branch, &mut store)?;
        let reader = Reader::new(context.watched(store.tree));
        Ok(Self {
            context,
            store,
            branch,
            reader,
            graph: None,
            rows: Vec::new(),
            _lock: lock,
        })
    }

    pub fn commit(mut self, verb: &str) -> Result<(Vec<Row>, Option<Oid>)> {
        if self.rows.is_empty() {
            return Ok((Vec::new(), None));
        }
        let names: Vec<_> = self
            .rows
            .iter()
            .map(|row| text::one_line(row.node.as_str()))
            .collect();
        let body: String = self
            .rows
            .iter()
            .zip(&names)
            .take(100)
            .map(|(row, name)| format!("{name}: {}\n", row.describe()))
            .collect();
        let message = format!("prose: {verb} {}\n\n{body}", text::list(&names, 3));
        let landed = self.branch.commit(&mut self.store, &message)?;
        if let Some(loaded) = self.graph.filter(|loaded| loaded.promoted) {
            graph::Mirror::start(&self.store, loaded.graph.clone())?.finish(&self.store);
        }
        Ok((self.rows, landed.map(|landed| landed.commit)))
    }

    fn mount(&mut self, name: &str) -> Result<Mount> {
        Mount::named(&self.graph()?, name)
    }

    fn graph(&mut self) -> Result<Arc<Graph>> {
        let loaded = match self.graph.take() {
            Some(loaded) => loaded,
            None => Loading {
                save: true,
                ..Loading::default()
            }
            .load(self.context, &mut self.store, &mut self.reader.watched)?,
        };
        Ok(self.graph.insert(loaded).graph.clone())
    }

    fn refuse_if_uncommitted(&self, dir: &NodeDir) -> Result<()> {
        match Uncommitted::new(self.context, self.branch.is_head).in_state(&self.store, dir)? {
            true => Err(Error::Refused(format!(
                "{} has uncommitted edits; commit them, or drop them with `git restore`",
                self.store.root.node(dir)
            ))),
            false => Ok(()),
        }
    }

    /// Mends every node that has a line that cannot be read. Hand edits are left for a person to name.
    pub fn mend_ledgers(&mut self) -> Result<()> {
        local::load_standings(&self.store)?;
        for (dir, _) in self.store.dirs()? {
            if matches!(self.store.standing(&dir)?.flaw, Some(Flaw::BadLine { .. })) {
                self.mend(dir.as_str().into(), &dir, false)?;
            }
        }
        Ok(())
    }

    /// Mends a node's logs from history, and puts back the truth and the files that its newest receipt names.
    pub fn put_back(&mut self, name: &str) -> Result<()> {
        // Its state may have outlived its contract.
        let dir = NodeName::from(name).dir();
        let has_state = self.store.node(&dir)?.tree.is_some();
        if has_state {
            self.mend(name.into(), &dir, true)?;
            if self.store.standing(&dir)?.files.is_empty() {
                return Ok(());
            }
        }
        let members = match self
            .mount(name)
            .and_then(|mount| self.reader.expand(mount, &self.store))
        {
            Err(Error::UnknownNode { .. }) if has_state => Vec::new(),
            members => members?,
        };
        for member in members {
            if !has_state && self.store.standing(&member.dir)?.flaw.is_some() {
                self.mend(member.name.clone(), &member.dir, true)?;
            }
            self.put_back_files(&member)?;
        }
        Ok(())
    }

    fn mend(&mut self, name: NodeName, dir: &NodeDir, undo_edits: bool) -> Result<()> {
        self.refuse_if_uncommitted(dir)?;
        let refused = |damage: Damage| Error::Refused(format!("{name}: {damage}"));
        let mend_flaw =
            |store: &mut Overlay, flaw: &Flaw| match merge::mend(store, dir, &name, flaw, &|_| {
                false
            })? {
                merge::Mended::Not(damage) => Err(refused(damage)),
                merge::Mended::LacksHistory => Err(store::Error::from(Blocked::Shallow).into()),
                _ => Ok(()),
            };
        if let Some(flaw @ Flaw::BadLine { future: true, .. }) = &self.store.standing(dir)?.flaw {
            return mend_flaw(&mut self.store, flaw);
        }
        let mended = store::mend_logs(&mut self.store, dir)?;
        let mut done = Vec::new();
        done.extend((mended.dropped > 0).then(|| {
            format!(
                "dropped {} that could not be read",
                text::count(mended.dropped, "line")
            )
        }));
        done.extend((mended.recovered > 0).then(|| {
            format!(
                "brought back {} from history",
                text::count(mended.recovered, "line")
            )
        }));
        let standing = self.store.standing(dir)?;
        match &standing.flaw {
            Some(Flaw::Forked) if undo_edits => {
                mend_flaw(&mut self.store, &Flaw::Forked)?;
                done.push("joined the two sides of a merge".to_owned());
            }
            Some(Flaw::Mismatch) if undo_edits => {
                if !merge::put_back(&mut self.store, dir, standing.world_model)? {
                    return Err(refused(Damage {
                        node: name.clone(),
                        path: self.store.root.node(dir),
                        what: Damaged::TruthLost,
                    }));
                }
                done.push("put back the truth that its newest receipt names".to_owned());
            }
            _ => {}
        }
        self.rows.extend(
            (!done.is_empty()).then(|| Row::because(&name, Outcome::Skipped, done.join(", "))),
        );
        Ok(())
    }

    /// Where the node stands once any fork is joined.
    fn ready(&mut self, mount: &Mount) -> Result<Arc<Standing>> {
        self.refuse_if_uncommitted(&mount.dir)?;
        if let Some(flaw @ (Flaw::BadLine { .. } | Flaw::Forked)) =
            &self.store.standing(&mount.dir)?.flaw
        {
            match flaw {
                Flaw::Forked => merge::join_regardless(&mut self.store, &mount.dir)?,
                _ => {
                    let node = mount.name.clone();
                    let path = self.store.root.node(&mount.dir);
                    return Err(Error::Refused(
                        Damage {
                            node,
                            path,
                            what: Damaged::Flaw(flaw.clone()),
                        }
                        .to_string(),
                    ));
                }
            }
        }
        Ok(self.store.standing(&mount.dir)?)
    }

    /// Marks an event as consumed. `id` may be the start of one.
    pub fn drop_event(&mut self, name: &str, id: &str) -> Result<()> {
        let mount = self.mount(name)?;
        let standing = self.ready(&mount)?;
        let exact = standing
            .pending
            .iter()
            .filter(|pending| pending.as_str() == id);
        let starts: Vec<_> = standing
            .pending
            .iter()
            .filter(|pending| id.len() >= 12 && pending.as_str().starts_with(id))
            .collect();
        let Some(event) = exact
            .chain(starts.first().copied().filter(|_| starts.len() == 1))
            .next()
        else {
            let pending = if standing.pending.is_empty() {
                "none".to_owned()
            } else {
                text::list(&standing.pending, 10)
            };
            return Err(Error::Refused(format!(
                "`{id}` is no pending event of {}; those are: {pending}",
                mount.name
            )));
        };
        let mut receipt = mount.receipt(
            &standing,
            self.context.settings.now(),
            Wake::by(Source::External, event),
        );
        standing
            .last_key()
            .into_iter()
            .for_each(|key| receipt.set_key(key.clone()));
        (receipt.cost, receipt.consumed) = (Cost::free(Cost::MANUAL), vec![event.clone()]);
        receipt.semantic_diff.summary = "dropped an event by hand".to_owned();
        self.store.append(&mount.dir, &mut receipt, None)?;
        self.rows.push(Row::because(
            &mount.name,
            Outcome::Skipped,
            format!("dropped the event {event}"),
        ));
        Ok(())
    }
}
