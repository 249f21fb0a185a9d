//! Takes back the renders that wait on a side branch and whose source is gone.
//!
//! Their receipts stay, for their cost. Nobody rejected them, so one is restored for nothing if its source returns.

use std::sync::Arc;

use foldhash::HashSet;

use crate::graph::{self, Graph, Mount};
use crate::local::Context;
use crate::pass::ways::recall::Record;
use crate::pass::{Error, Outcome, Pass, Reader, Result, Row};
use crate::pure::compile::Severity;
use crate::pure::id::{NodeDir, NodeName, Slot};
use crate::pure::ledger::{Key, Receipt, Source, Wake};
use crate::pure::text;
use crate::render::perform::Memo;
use crate::store::merge::{Aside, OtherSide};
use crate::store::{self, Overlay, Snapshot};

pub const WITHDRAWN: &str = "its source is gone, so the render that waited is withdrawn";

/// The receipts of a node's chain that the source branch lacks, oldest first.
pub struct Proposal {
    pub dir: NodeDir,
    pub receipts: Vec<Receipt>,
}

impl Proposal {
    pub fn all(store: &Snapshot, source: &Snapshot) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (dir, tree) in store.dirs()? {
            if source.node(&dir)?.tree != Some(tree) && dir != NodeName::forme().dir() {
                all.extend(Self::of(store, source, dir)?);
            }
        }
        Ok(all)
    }

    pub fn of(store: &Snapshot, source: &Snapshot, dir: NodeDir) -> Result<Option<Self>> {
        let known = source.node(&dir)?.ledger()?.0;
        let ledger = store.node(&dir)?.ledger()?.0;
        let Some(tip) = ledger.tips().first().copied() else {
            return Ok(None);
        };
        let mut receipts: Vec<_> = ledger
            .chain(tip)
            .take_while(|it| known.get(it.id).is_none())
            .cloned()
            .collect();
        receipts.reverse();
        Ok(Some(Self { dir, receipts }))
    }

    /// Those whose contract or member is gone, and that no renamed member is about to take over.
    pub fn without_source(
        context: &Context,
        graph: &Arc<Graph>,
        store: &Snapshot,
        source: &Snapshot,
    ) -> Result<Vec<Self>> {
        let mut changed = Vec::new();
        for (dir, tree) in store.dirs()? {
            if source.node(&dir)?.tree != Some(tree)
                && dir != NodeName::forme().dir()
                && !store.is_changed(&dir)
            {
                changed.push(dir);
            }
        }
        if changed.is_empty() {
            return Ok(Vec::new());
        }
        // A contract with an error may not show its name.
        let is_sound = graph
            .program
            .diagnostics
            .iter()
            .all(|it| it.severity != Severity::Error);
        let contracts: foldhash::HashMap<_, _> = Mount::all(graph)
            .map(|mount| (mount.dir.clone(), mount))
            .collect();
        let mut reader = None;
        let mut departed = foldhash::HashMap::default();
        let mut all = Vec::new();
        for dir in changed {
            let family = NodeDir::from(NodeName::split(dir.as_str()).0);
            let is_gone = match contracts.get(&family) {
                None => is_sound,
                Some(mount) if !mount.is_family() => false,
                Some(mount) => {
                    if !departed.contains_key(&family) {
                        let reader = match &mut reader {
                            Some(reader) => reader,
                            none => none.insert(Reader::new(context.readable(store)?)),
                        };
                        departed.insert(family.clone(), departed_from(mount, reader, store)?);
                    }
                    departed[&family].contains(&dir)
                }
            };
            if !is_gone {
                continue;
            }
            let truth = source.standing(&dir)?.world_model;
            let proposal = Self::of(store, source, dir)?;
            all.extend(proposal.filter(|it| {
                // A receipt that only hands a page over, or deletes it, holds nothing of the source that is gone.
                it.last_render()
                    .is_some_and(|last| last.key().token(Slot::RENAMED).is_none())
                    && it
                        .receipts
                        .iter()
                        .filter(|it| it.is_render())
                        .any(|render| {
                            !render.files.is_empty()
                                || render.edit.is_some()
                                || render.world_model != truth
                        })
            }));
        }
        Ok(all)
    }

    pub fn last_render(&self) -> Option<&Receipt> {
        self.receipts.iter().rfind(|receipt| receipt.is_render())
    }

    /// The files of the project that these receipts may have changed.
    pub fn touched(&self, source: &Snapshot) -> Result<std::collections::BTreeSet<String>> {
        let before = source.standing(&self.dir)?;
        let after = self
            .receipts
            .last()
            .into_iter()
            .flat_map(|last| last.files.keys());
        let edited = self
            .receipts
            .iter()
            .filter_map(|receipt| Some(&receipt.edit.as_ref()?.path));
        Ok(before
            .files
            .keys()
            .chain(after)
            .chain(edited)
            .cloned()
            .collect())
    }

    /// The ids by which a receipt rejects these.
    pub fn ids(&self) -> Vec<crate::pure::id::Digest> {
        self.receipts
            .iter()
            .flat_map(|it| it.origin.into_iter().chain([it.id]))
            .collect()
    }

    /// Puts the node's truth back as the source has it. `receipt` goes on from the source's tip, and joins
    /// the receipts that waited.
    pub fn take_back(
        &self,
        store: &mut Overlay,
        source: &Snapshot,
        mut receipt: Receipt,
    ) -> Result<()> {
        let ledger = store.node(&self.dir)?.ledger()?.0;
        receipt.joins = ledger
            .tips()
            .iter()
            .map(|tip| tip.id)
            .filter(|id| Some(*id) != receipt.prev)
            .collect();
        Ok(store.go_back(&self.dir, source, &mut receipt)?)
    }

    pub fn withdraw(
        &self,
        context: &Context,
        store: &mut Overlay,
        source: &Snapshot,
    ) -> Result<()> {
        let Some(render) = self.last_render() else {
            return Ok(());
        };
        let before = source.standing(&self.dir)?;
        let blank = Key {
            contract: render.contract_fingerprint,
            inputs: Default::default(),
        };
        let key = before.key().cloned().unwrap_or(blank);
        let wake = Wake {
            source: Source::Input,
            refs: Vec::new(),
        };
        let mut receipt = before.next(
            &render.node,
            render.node_id.as_ref(),
            context.settings.now(),
            key,
            wake,
        );
        // Only a rejection cancels actions.
        if self.receipts.iter().any(|it| !it.actions.is_empty()) {
            receipt.rejects = self.ids();
        }
        self.set_page_aside(store, source)?;
        for path in self.touched(source)? {
            store.set_project_file(&path, source.project_file(&path)?);
        }
        WITHDRAWN.clone_into(&mut receipt.semantic_diff.summary);
        self.take_back(store, source, receipt)
    }

    /// Keeps a page by block for its job's memory, unless its source was only in a commit that has been dropped.
    fn set_page_aside(&self, store: &mut Overlay, source: &Snapshot) -> Result<()> {
        let state = store.node(&self.dir)?;
        let record = state.calls()?.and_then(|it| Memo::page::<Record>(&it));
        let member = self
            .last_render()
            .and_then(|it| NodeName::split(it.node.as_str()).1);
        let page = store.own_files(&store.standing(&self.dir)?.files)?.pop();
        let (Some(record), Some(member), Some(page)) = (record, member, page) else {
            return Ok(());
        };
        let mut versions = store.source_versions(member);
        while let Some((_, version)) = versions.next()? {
            if version.id.to_string() == record.source {
                let other = OtherSide {
                    state: state.tree,
                    base: source.project_file(&page.path)?.map(|entry| entry.id),
                    files: [(page.path, Some(page.entry))].into(),
                };
                return Ok(store.set_aside(&self.dir, &Aside::Page, &other)?);
            }
        }
        Ok(())
    }
}

/// The instances of a family whose members have left for certain.
///
/// Members that come from a feed or from events leave as time passes, which says nothing against their renders.
fn departed_from(
    family: &Mount,
    reader: &mut Reader,
    store: &Snapshot,
) -> Result<HashSet<NodeDir>> {
    let intent = family.intent();
    let is_by_file = intent.files.iter().any(|slot| slot.each);
    let mut is_in_doubt = intent.hold().is_some();
    for above in family
        .graph
        .with_producers(intent)
        .into_iter()
        .skip(1)
        .filter(|_| !is_by_file)
    {
        let standing = store.standing(&above.name.dir())?;
        is_in_doubt |= above.hold().is_some() || standing.flaw.is_some();
        is_in_doubt |=
            !above.family && (standing.world_model.is_none() || above.triggers().next().is_some());
    }
    let members = match reader.members(family, store) {
        Ok(members) if !is_in_doubt => members,
        Ok(_) | Err(Error::Held(_)) => return Ok(HashSet::default()),
        Err(error) => return Err(error),
    };
    let mut departed = HashSet::from_iter(store.instance_dirs(&family.dir)?);
    for member in members.iter() {
        departed.remove(&member.dir);
    }
    for member in members.iter() {
        if !departed.is_empty()
            && let Some(old) = reader.predecessor(member, store)?
        {
            departed.remove(&old.mount.dir);
        }
    }
    Ok(departed)
}

impl Pass<'_> {
    /// Commits the withdrawal of each render that has lost its source, and says whether there was any.
    pub fn withdraw(&mut self) -> Result<bool> {
        match self.try_to_withdraw() {
            // The round says why nothing can be committed.
            Err(Error::Store(store::Error::Blocked(_) | store::Error::Overtaken)) => Ok(false),
            result => result,
        }
    }

    fn try_to_withdraw(&mut self) -> Result<bool> {
        let branch = self.destination.branch()?;
        let Some(source) = branch.source()? else {
            return Ok(false);
        };
        let mut transaction = branch.begin()?;
        if transaction.tree == source.tree {
            return Ok(false);
        }
        let mut store = Overlay::from(branch.snapshot()?);
        let graph = graph::current(self.context, &mut store)?;
        let mut names = Vec::new();
        for proposal in Proposal::without_source(self.context, &graph, &store, &source)? {
            proposal.withdraw(self.context, &mut transaction, &source)?;
            names.extend(proposal.last_render().map(|render| render.node.clone()));
        }
        let message = format!(
            "prose: withdraw {}\n\n{WITHDRAWN}",
            text::count(names.len(), "render")
        );
        let Some(landed) = branch.commit(&mut transaction, &message)? else {
            return Ok(false);
        };
        self.report.commit = Some(landed.commit);
        for name in &names {
            self.tell(Row::because(name, Outcome::Skipped, WITHDRAWN));
        }
        Ok(true)
    }
}
