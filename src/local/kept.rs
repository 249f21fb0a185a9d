//! Paid renders, kept under a private ref from the moment they end, so that whatever happens to
//! their commit they are not paid for again.
//!
//! The ref holds one commit without parents. Its tree has a directory `<serial>-<hash>-<node>` for each
//! render, laid out like a node's, with that render's receipt as its only one. The first release left out `-<node>`.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::context::Holder;
use super::{CommitLock, Context, Result};
use crate::host::git::{Edits, Entry, File, Objects, Oid, PRIVATE};
use crate::pure::compile::Intent;
use crate::pure::glob;
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::pure::ledger::{Cost, Key, MemberEdit, Receipt, Standing, Status};
use crate::pure::truth::json;
use crate::store::{
    Log, NodeFiles, Overlay, Published, Snapshot, Traces, Transaction, may_run, trust,
};

const OUTPUTS: &str = "outputs";
const MAX_KEPT: usize = 1000;

/// How many dropped renders of one node are replayed to reach the one that is due.
const MAX_REPLAYED: usize = 200;

/// The renders under every work tree's ref, and under those fetched from a remote.
pub struct Kept<'a> {
    context: &'a Context,
    /// By the mark of their node, oldest first. Those of the first release are under the empty mark.
    by_node: HashMap<String, Vec<Held>>,
}

struct Held {
    /// Of the node, the key, and what the render started from.
    hash: String,
    tree: Oid,
    is_foreign: bool,
}

/// A kept render, or a kept failure.
#[derive(Clone)]
pub struct Attempt {
    pub receipt: Receipt,
    pub published: Option<Published>,
    pub traces: Traces,
}

/// An attempt as it is kept. It is only in memory until it is given to [`Kept::keep`].
#[must_use]
pub struct Keepsake {
    name: String,
    tree: Oid,
}

/// What a render starts from, beside its key.
#[derive(Clone)]
struct Start {
    world_model: Option<Digest>,
    own: Vec<File>,
}

impl Attempt {
    /// Writes it as a tree that is laid out like a node's directory.
    pub fn store(&self, store: &Overlay) -> Result<Oid> {
        let objects = store.objects();
        let published = self.published.as_ref();
        let mut edits = published.map(Published::edits).unwrap_or_default();
        edits.extend(self.traces.edits());
        // A key that has stopped working must not lose what was paid for.
        let mut receipt = self.receipt.clone();
        let line = store.seal(&mut receipt).unwrap_or_else(|_| receipt.seal());
        edits.insert(
            Log::Receipts.file().to_owned(),
            Some(Entry::file(objects.put_blob(line)?)),
        );
        let outputs = published.and_then(|it| it.outputs);
        let outputs = outputs.filter(|tree| *tree != objects.empty_tree());
        edits.insert(OUTPUTS.to_owned(), outputs.map(Entry::dir));
        Ok(objects.edit(None, &edits)?)
    }

    pub fn read(files: NodeFiles) -> Result<Option<Self>> {
        let line = files.entry(Log::Receipts.file())?;
        let line = line.map(|entry| files.objects.read(entry.id)).transpose()?;
        let Some(receipt) = line.and_then(|line| Receipt::parse(&line).ok()) else {
            return Ok(None);
        };
        let outputs = files.entry(OUTPUTS)?.and_then(Entry::as_dir);
        Ok(Some(Self {
            receipt,
            published: files.published()?.map(|it| Published { outputs, ..it }),
            traces: Traces::kept_in(files)?,
        }))
    }
}

impl<'a> Kept<'a> {
    pub fn load(context: &'a Context) -> Result<Self> {
        let repo = &context.repo;
        let mut kept = Self {
            context,
            by_node: HashMap::default(),
        };
        let mut holders = repo.refs_under(PRIVATE)?;
        holders.retain(|(name, _)| name.ends_with("/renders"));
        holders.sort_by_key(|(name, _)| *name == repo.private_ref("renders"));
        for (holder, commit) in holders {
            let is_foreign = holder == format!("{PRIVATE}remote/renders");
            for (name, entry) in repo.objects.children(repo.objects.commit(commit)?.tree)? {
                let mut parts = name.split('-').skip(1).map(str::to_owned);
                let held = Held {
                    hash: parts.next().unwrap_or_default(),
                    tree: entry.id,
                    is_foreign,
                };
                kept.by_node
                    .entry(parts.next().unwrap_or_default())
                    .or_default()
                    .push(held);
            }
        }
        Ok(kept)
    }

    fn holder(&self) -> Holder<'a> {
        Holder::new(
            &self.context.repo,
            "renders",
            "Paid renders, kept by git-prose\n",
        )
    }

    fn objects(&self) -> &'a Objects {
        &self.context.repo.objects
    }

    /// Fails if `keep` would, and sets aside room for it in case the disk fills during the render.
    pub fn prepare(&self) -> Result<()> {
        let repo = &self.context.repo;
        repo.objects.reserve_space()?;
        if repo.config_flag("prose.sign") {
            repo.sign("a test of the key")?;
        }
        let lock = CommitLock::acquire(repo)?;
        match repo.resolve(&repo.private_ref("renders"))? {
            Some(same) => self.holder().point_at(same, &lock),
            None => self
                .holder()
                .set(repo.objects.edit(None, &Edits::new())?, &lock),
        }
    }

    /// For an attempt that was made from `before`, and from these versions of the node's `own` files.
    pub fn keepsake(
        &self,
        store: &Transaction,
        dir: &NodeDir,
        before: &Standing,
        own: &[File],
        attempt: &Attempt,
    ) -> Result<Keepsake> {
        let receipt = &attempt.receipt;
        let start = Start {
            world_model: before.world_model,
            own: own.to_vec(),
        };
        let hash = self.hash(
            dir,
            &receipt.key(),
            &start,
            receipt.is_unfinished().then_some(before),
        );
        Ok(Keepsake {
            name: format!("{hash}-{}", self.node_mark(dir)),
            tree: attempt.store(store)?,
        })
    }

    /// Keeps these in one write, since that costs about as much for many as for one.
    pub fn keep(&self, keepsakes: &[Keepsake]) -> Result<()> {
        let objects = self.objects();
        let lock = CommitLock::acquire(&self.context.repo)?;
        let tree = self.holder().tree()?;
        let older = objects.children(tree)?;
        let first = older
            .last()
            .and_then(|(name, _)| name.split_once('-')?.0.parse::<u64>().ok())
            .map_or(0, |last| last + 1);
        let mut edits: Edits = older
            .iter()
            .rev()
            .skip(MAX_KEPT.saturating_sub(keepsakes.len()))
            .map(|(name, _)| (name.clone(), None))
            .collect();
        for (Keepsake { name, tree }, serial) in keepsakes.iter().zip(first..) {
            edits.insert(format!("{serial:010}-{name}"), Some(Entry::dir(*tree)));
        }
        objects.release_space();
        self.holder().set(objects.edit(tree, &edits)?, &lock)
    }

    /// A commit of the renders in `others` and our own, for a remote to keep. `None` if ours add nothing.
    ///
    /// Only those that `store` has published are shared. Any other may have been made from a commit that was never pushed.
    pub fn to_share(&self, store: &Snapshot, others: Option<Oid>) -> Result<Option<Oid>> {
        let repo = &self.context.repo;
        let objects = self.objects();
        let entries = |commit: Option<Oid>| -> Result<Vec<(String, Entry)>> {
            let children = commit
                .map(|commit| objects.children(objects.commit(commit)?.tree))
                .transpose()?
                .unwrap_or_default();
            Ok(children
                .into_iter()
                .filter_map(|(name, entry)| Some((name.split_once('-')?.1.to_owned(), entry)))
                .collect())
        };
        let mut all = entries(others)?;
        let ours = entries(repo.resolve(&repo.private_ref("renders"))?)?;
        let known = all.len();
        for (name, entry) in ours {
            let Some(receipt) = self.receipt_in(entry.id)? else {
                continue;
            };
            let recorded = recording(store.node(&receipt.node.dir())?, receipt.id)?;
            let render = (name, entry);
            if recorded.iter().any(|it| it.status != Status::Skipped) && !all.contains(&render) {
                all.push(render);
            }
        }
        let newest = all.iter().enumerate().rev().take(MAX_KEPT);
        let tree = objects.edit(
            None,
            &newest
                .map(|(serial, (hash, entry))| (format!("{serial:010}-{hash}"), Some(*entry)))
                .collect(),
        )?;
        let commit = self.holder().commit_of(tree)?;
        (all.len() > known)
            .then(|| objects.persist([commit]).map(|()| commit))
            .transpose()
            .map_err(Into::into)
    }

    /// The kept attempt that the ledger lacks and that should be its next receipt. That is the one with this key, made
    /// from this truth, or else the first of a run of renders that leads to it.
    ///
    /// Failures count too, so that losing a commit does not reset the back-off or hide what was spent.
    pub fn find(
        &self,
        store: &Snapshot,
        intent: &Intent,
        dir: &NodeDir,
        key: &Key,
        standing: &Standing,
        own: &[File],
    ) -> Result<Option<Attempt>> {
        if self.by_node.is_empty() {
            return Ok(None);
        }
        let [ours, older] = [&self.node_mark(dir)[..], ""]
            .map(|mark| self.by_node.get(mark).map_or(&[][..], Vec::as_slice));
        let start = Start {
            world_model: standing.world_model,
            own: own.to_vec(),
        };
        for failed in [None, Some(standing)] {
            let hash = self.hash(dir, key, &start, failed);
            for held in older
                .iter()
                .chain(ours)
                .rev()
                .filter(|held| held.hash == hash)
            {
                if let found @ Some(_) = self.restorable(store, intent, held, dir, standing)? {
                    return Ok(found);
                }
            }
        }
        let mut dropped = Vec::new();
        for (held, _) in self.unpublished(store, ours, dir)? {
            dropped.extend(
                self.restorable(store, intent, held, dir, standing)?
                    .map(|attempt| (held, attempt)),
            );
        }
        dropped.retain(|(_, attempt)| attempt.published.is_some());
        self.first_of_run(dropped, dir, key, start)
    }

    /// Follows renders that each started from the one before, until one has the inputs of `key`.
    fn first_of_run(
        &self,
        mut dropped: Vec<(&Held, Attempt)>,
        dir: &NodeDir,
        key: &Key,
        start: Start,
    ) -> Result<Option<Attempt>> {
        let mut queue = VecDeque::from([(start, None::<Attempt>)]);
        while let Some((start, first)) = queue.pop_front() {
            let follows = |(held, attempt): &mut (&Held, Attempt)| {
                held.hash == self.hash(dir, &attempt.receipt.key(), &start, None)
            };
            for (_, attempt) in dropped.extract_if(.., follows) {
                let Attempt {
                    receipt, published, ..
                } = &attempt;
                let outputs = published.as_ref().and_then(|published| published.outputs);
                let mut own = self.objects().files(outputs)?;
                own.retain(|file| receipt.files.contains_key(&file.path));
                own.sort_by(|a, b| a.path.cmp(&b.path));
                let next = Start {
                    world_model: receipt.world_model,
                    own,
                };
                // One that took some of the pending events leaves less for the next render to do.
                let is_goal = receipt.key() == *key
                    || (!receipt.consumed.is_empty() && receipt.key().same_but_for_events(key));
                let first = first.clone().unwrap_or(attempt);
                if is_goal {
                    return Ok(Some(first));
                }
                queue.push_back((next, Some(first)));
            }
        }
        Ok(None)
    }

    /// Whether a render that anyone with leave to push a ref could have left on the remote may be published. It must
    /// keep to what the node may write. Where no review follows, it must also list no action and hold no code.
    fn is_harmless(
        &self,
        store: &Snapshot,
        intent: &Intent,
        receipt: &Receipt,
        outputs: &[File],
    ) -> bool {
        let edits_member = |edit: &MemberEdit| {
            glob::any_matches(&intent.runtime.edit, &edit.path)
                && NodeName::split(receipt.node.as_str()).1 == Some(&edit.path)
        };
        let is_in_bounds = receipt
            .files
            .keys()
            .all(|path| glob::any_matches(&intent.runtime.publish, path))
            && receipt.edit.iter().all(edits_member)
            && receipt.outcomes.is_empty()
            && outputs.iter().all(|file| file.entry.is_file());
        let is_inert =
            receipt.actions.is_empty() && !outputs.iter().any(|file| may_run(intent, file));
        is_in_bounds
            && (is_inert || store.source_tree.is_some() || self.context.settings.signers.is_some())
    }

    fn restorable(
        &self,
        store: &Snapshot,
        intent: &Intent,
        held: &Held,
        dir: &NodeDir,
        standing: &Standing,
    ) -> Result<Option<Attempt>> {
        let files = NodeFiles::at(self.objects(), held.tree);
        let Some(attempt) = Attempt::read(files)? else {
            return Ok(None);
        };
        let Attempt {
            receipt, published, ..
        } = &attempt;
        // Restoring signs it anew, so one from elsewhere must come with a signature that we accept.
        let is_trusted = match &self.context.settings.signers {
            _ if !held.is_foreign => true,
            Some(signers) => trust::stand_behind(signers, receipt, dir, None)?,
            None => !self.context.repo.config_flag("prose.sign"),
        };
        let outputs = published.as_ref().and_then(|it| it.outputs);
        let is_intact = receipt.is_unfinished()
            || receipt.world_model == published.as_ref().map(|published| published.world_model);
        let pending: HashSet<_> = standing.pending.iter().collect();
        if !is_trusted
            || !is_intact
            || !receipt.consumed.iter().all(|event| pending.contains(event))
        {
            return Ok(None);
        }
        if held.is_foreign {
            let written = self.objects().files(outputs)?;
            if receipt.node.dir() != *dir || !self.is_harmless(store, intent, receipt, &written) {
                return Ok(None);
            }
        }
        if !held.is_foreign
            && outputs.map_or(Ok(false), |tree| self.context.repo.lacks_lfs_content(tree))?
        {
            return Ok(None);
        }
        if let Some(edit) = &receipt.edit
            && store.edited(edit, outputs)?.is_none()
        {
            return Ok(None);
        }
        if receipt.prev != standing.tip.map(|(id, _)| id) {
            let (ledger, _) = store.node(dir)?.ledger()?;
            // What a side branch gave up when its source went back may come forward again.
            let last = standing.fingerprinted.and_then(|(id, _)| ledger.get(id));
            let may_repeat =
                published.is_some() && last.is_some_and(|last| last.cost.provider == Cost::SOURCE);
            let is_known = |other: &Receipt| {
                let is_alike = (other.as_of, other.status, other.world_model)
                    == (receipt.as_of, receipt.status, receipt.world_model);
                is_alike && other.key() == receipt.key() && !may_repeat
            };
            // A render on the side that a join passed over may be wanted after all.
            let is_recorded = match standing
                .tip
                .and_then(|(id, _)| ledger.get(id))
                .filter(|_| published.is_some())
            {
                Some(tip) => ledger.chain(tip).any(is_known),
                None => ledger.receipts().iter().any(is_known),
            };
            if is_recorded
                || ledger
                    .receipts()
                    .iter()
                    .any(|other| other.rejects.contains(&receipt.id))
            {
                return Ok(None);
            }
        }
        Ok(Some(attempt))
    }

    /// This clone's latest attempts at the node whose cost its ledger lacks, oldest first.
    pub fn unrecorded(&self, store: &Snapshot, dir: &NodeDir) -> Result<Vec<Receipt>> {
        let Some(ours) = self.by_node.get(&self.node_mark(dir)) else {
            return Ok(Vec::new());
        };
        let mut unrecorded = Vec::new();
        for (held, receipt) in self.unpublished(store, ours, dir)?.into_iter().rev() {
            if !held.is_foreign && recording(store.node(dir)?, receipt.id)?.is_empty() {
                unrecorded.push(receipt);
            }
        }
        Ok(unrecorded)
    }

    /// The files of the attempt that has this receipt.
    pub fn files_of(&self, receipt: &Receipt) -> Result<NodeFiles<'a>> {
        let mut files = NodeFiles::at(self.objects(), None);
        let all = self.by_node.get(&self.node_mark(&receipt.node.dir()));
        for held in all.into_iter().flatten() {
            if self.receipt(held)?.is_some_and(|it| it.id == receipt.id) {
                files.tree = Some(held.tree);
            }
        }
        Ok(files)
    }

    /// The attempts since the last one that the ledger has as an attempt, newest first.
    fn unpublished<'k>(
        &self,
        store: &Snapshot,
        all: &'k [Held],
        dir: &NodeDir,
    ) -> Result<Vec<(&'k Held, Receipt)>> {
        let mut found = Vec::new();
        for held in all.iter().rev().take(MAX_REPLAYED) {
            let Some(receipt) = self.receipt(held)? else {
                continue;
            };
            if recording(store.node(dir)?, receipt.id)?
                .iter()
                .any(|it| it.status != Status::Skipped)
            {
                break;
            }
            found.push((held, receipt));
        }
        Ok(found)
    }

    /// The receipts of this root's kept attempts, whether or not a ledger has them too.
    pub fn receipts(&self) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        for (mark, all) in self.by_node.iter().filter(|(mark, _)| !mark.is_empty()) {
            for held in all {
                receipts.extend(
                    self.receipt(held)?
                        .filter(|it| self.node_mark(&it.node.dir()) == *mark),
                );
            }
        }
        Ok(receipts)
    }

    fn receipt(&self, held: &Held) -> Result<Option<Receipt>> {
        self.receipt_in(held.tree)
    }

    fn receipt_in(&self, tree: Oid) -> Result<Option<Receipt>> {
        let line = self.objects().file(tree, Log::Receipts.file())?;
        Ok(line.and_then(|line| Receipt::parse(&line).ok()))
    }

    fn node_mark(&self, dir: &NodeDir) -> String {
        Digest::of(self.context.root.node(dir)).short()
    }

    /// For a failure, `failed` is how the node stood before it, since one key may fail many times.
    fn hash(&self, dir: &NodeDir, key: &Key, start: &Start, failed: Option<&Standing>) -> String {
        let status = if failed.is_some() {
            Status::Failed
        } else {
            Status::Rendered
        };
        let attempt = failed.map(|before| {
            before
                .failure
                .as_ref()
                .map(|failure| (failure.as_of, failure.count))
        });
        let all = (
            &self.context.root.dir,
            dir,
            key,
            start.world_model,
            &start.own,
            status,
            attempt,
        );
        Digest::of(json::line(&all)).hex()[..32].to_owned()
    }
}

/// The receipts that record this attempt, from the newest file that has any.
fn recording(files: NodeFiles, attempt: Digest) -> Result<Vec<Receipt>> {
    files.latest_with(attempt, |receipt| receipt.attempt() == attempt)
}
