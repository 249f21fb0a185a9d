//! The state of one commit, to read.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Log, NodeFiles, Result, Root, drop_later, in_parallel};
use crate::host::git::{Edits, Entry, File, Objects, Oid, Repo};
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::pure::ledger::Standing;
use crate::pure::truth::Packed;

pub struct Snapshot<'a> {
    pub repo: &'a Repo,
    pub root: &'a Root,
    /// The commit, unless the branch is unborn, and its tree.
    pub base: Option<Oid>,
    pub tree: Oid,
    /// On a side branch, the tree of the source commit that this is laid over.
    pub source_tree: Option<Oid>,
    /// That commit.
    pub source_commit: Option<Oid>,
    pub standings: Standings,
    pub(super) world: Option<Oid>,
    /// What an `Overlay` has laid over the commit.
    pub(super) changes: Changes,
    /// The directories of `world`, once all of them have been asked for.
    index: OnceCell<HashMap<NodeDir, Oid>>,
    truths: RefCell<Vec<(Oid, Arc<Packed>)>>,
}

#[derive(Clone, Default)]
pub(super) struct Changes {
    pub nodes: BTreeMap<NodeDir, Option<Oid>>,
    /// Those outside the nodes' directories, by their paths from the top.
    pub others: Edits,
    /// Those among them that people own, and may be changing too.
    pub edited: std::collections::BTreeSet<String>,
    /// Lines that `state/.gitattributes` must have besides the usual ones.
    pub attributes: Vec<String>,
}

/// The standings that have been read, each by the id of its node's directory, and so never stale.
#[derive(Default)]
pub struct Standings {
    pub known: RefCell<HashMap<Oid, Arc<Standing>>>,
    /// How much work it would be to read again those that no cache has, in nodes.
    pub unsaved: Cell<usize>,
    /// The cache has been read into `known`.
    pub has_cached: Cell<bool>,
}

impl<'a> Snapshot<'a> {
    pub fn at(repo: &'a Repo, root: &'a Root, base: Option<Oid>) -> Result<Self> {
        let tree = base.map_or(Ok(repo.objects.empty_tree()), |id| {
            repo.objects.commit(id).map(|commit| commit.tree)
        })?;
        Ok(Self {
            repo,
            root,
            base,
            tree,
            source_tree: None,
            source_commit: None,
            standings: Standings::default(),
            world: repo.objects.dir(tree, &root.world())?,
            changes: Changes::default(),
            index: OnceCell::new(),
            truths: RefCell::default(),
        })
    }

    /// On a side branch, the state of its source, without history.
    pub fn source(&self) -> Result<Option<Self>> {
        let Some(tree) = self.source_tree else {
            return Ok(None);
        };
        let mut source = Self::at(self.repo, self.root, None)?;
        source.tree = tree;
        source.world = self.objects().dir(tree, &self.root.world())?;
        Ok(Some(source))
    }

    pub fn objects(&self) -> &'a Objects {
        &self.repo.objects
    }

    pub fn node(&self, dir: &NodeDir) -> Result<NodeFiles<'a>> {
        let tree = match self.changes.nodes.get(dir) {
            Some(changed) => *changed,
            None if let Some(index) = self.index.get() => index.get(dir).copied(),
            None => self.objects().dir(self.world, dir.as_str())?,
        };
        Ok(NodeFiles {
            objects: self.objects(),
            tree,
        })
    }

    /// What is at a path from the top, outside the nodes' directories.
    pub(super) fn entry(&self, path: &str) -> Result<Option<Entry>> {
        match self.changes.others.get(path) {
            Some(changed) => Ok(*changed),
            None => Ok(self.objects().entry(self.tree, path)?),
        }
    }

    /// Every node directory in the base commit.
    pub fn dirs(&self) -> Result<Vec<(NodeDir, Oid)>> {
        let children = self.objects().children(self.world)?;
        Ok(children
            .into_iter()
            .filter_map(|(name, entry)| Some((name.into(), entry.as_dir()?)))
            .collect())
    }

    /// The directories of a family's instances, past and present.
    pub fn instance_dirs(&self, family: &NodeDir) -> Result<Vec<NodeDir>> {
        let prefix = format!("{family}@");
        Ok(self
            .dirs()?
            .into_iter()
            .map(|(dir, _)| dir)
            .filter(|dir| dir.as_str().starts_with(&prefix))
            .collect())
    }

    /// The directories that an overlay has changed.
    pub fn changed_dirs(&self) -> impl Iterator<Item = &NodeDir> {
        self.changes.nodes.keys()
    }

    pub fn is_changed(&self, dir: &NodeDir) -> bool {
        self.changes.nodes.contains_key(dir)
    }

    pub fn standing(&self, dir: &NodeDir) -> Result<Arc<Standing>> {
        self.standing_with(dir, None)
    }

    /// The same for a caller that has hashed what the node publishes, in which nothing expires.
    pub fn standing_with(
        &self,
        dir: &NodeDir,
        world_model: Option<Digest>,
    ) -> Result<Arc<Standing>> {
        let files = self.node(dir)?;
        let Some(tree) = files.tree else {
            return Ok(Arc::default());
        };
        if let Some(known) = self.standings.known.borrow().get(&tree) {
            return Ok(known.clone());
        }
        self.prefetch(&[tree])?;
        Ok(self
            .standings
            .learn(dir, tree, files.standing_with(world_model)?))
    }

    /// Gets ready to be asked about every node, by reading on all cores the standings that are not known yet.
    pub fn read_standings(&self) -> Result<()> {
        let forme = NodeName::forme().dir();
        let dirs = self.dirs()?;
        let is_unknown = |(dir, tree): &&(NodeDir, Oid)| {
            *dir != forme && !self.standings.known.borrow().contains_key(tree)
        };
        let unknown: Vec<_> = dirs.iter().filter(is_unknown).collect();
        let trees: Vec<_> = unknown.iter().map(|(_, tree)| *tree).collect();
        self.prefetch(&trees)?;
        let read = in_parallel(self.objects(), &trees, |objects, &tree| {
            NodeFiles::at(objects, tree).standing()
        })?;
        for ((dir, tree), standing) in unknown.into_iter().zip(read) {
            self.standings.learn(dir, *tree, standing);
        }
        self.index.get_or_init(|| dirs.into_iter().collect());
        Ok(())
    }

    /// The files of these directories' ledgers, each with the place of its directory among them.
    pub fn ledger_files(&self, dirs: &[(NodeDir, Oid)]) -> Result<Vec<(usize, File)>> {
        let mut all = Vec::new();
        for (place, (_, tree)) in dirs.iter().enumerate() {
            let files = NodeFiles::at(self.objects(), *tree).log_files(Log::Receipts)?;
            all.extend(files.into_iter().map(|file| (place, file)));
        }
        Ok(all)
    }

    /// Has a partial clone fetch all files under these trees at once.
    pub fn prefetch(&self, trees: &[Oid]) -> Result<()> {
        if self.objects().is_partial() {
            self.objects().prefetch(trees.iter().copied())?;
            let files = trees
                .iter()
                .map(|tree| self.objects().files(*tree))
                .collect::<Result<Vec<_>, _>>()?;
            self.objects()
                .prefetch(files.iter().flatten().map(|file| file.entry.id))?;
        }
        Ok(())
    }

    /// A node's truth; empty if it has none. The last few are kept, since subscribers come in runs.
    pub fn truth(&self, files: NodeFiles) -> Result<Arc<Packed>> {
        let Some(id) = files.truth_id()? else {
            return Ok(Arc::default());
        };
        let mut truths = self.truths.borrow_mut();
        if let Some((_, truth)) = truths.iter().find(|(known, _)| *known == id) {
            return Ok(truth.clone());
        }
        let truth = Arc::new(files.packed_truth()?.unwrap_or_default());
        truths.truncate(3);
        truths.insert(0, (id, truth.clone()));
        Ok(truth)
    }
}

impl Standings {
    pub(super) fn learn(&self, dir: &NodeDir, tree: Oid, standing: Standing) -> Arc<Standing> {
        let mut known = self.known.borrow_mut();
        // `@forme` has a file for every node, so reading its standing costs as much as all the others.
        // A node with events has all of its logs read.
        let work = if dir.as_str() == "@forme" {
            known.len() + 1
        } else {
            1 + standing.events
        };
        self.unsaved.update(|unsaved| unsaved + work);
        known
            .entry(tree)
            .insert_entry(Arc::new(standing))
            .get()
            .clone()
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        let known = self.standings.known.take();
        drop_later(known.len(), (known, self.index.take()));
    }
}
