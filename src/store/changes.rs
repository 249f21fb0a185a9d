//! What differs between two trees: which nodes have new receipts, and which files no receipt accounts for.

use std::cell::RefCell;
use std::collections::BTreeSet;

use foldhash::HashSet;

use super::outputs::hash;
use super::{Log, NodeFiles, Result, Root, TRAILER};
use crate::host::git::{Edits, Entry, Objects, Oid, join};
use crate::pure::id::{NodeDir, Slot};
use crate::pure::ledger::{self, Receipt};

/// A path at or under the directory of a node, in any root.
pub(super) struct NodePath<'p> {
    root: &'p str,
    inside: &'p str,
}

/// The receipts that a node has gained.
pub(super) struct News {
    pub root: String,
    pub dir: NodeDir,
    /// The files that it had published before them.
    pub files_before: BTreeSet<String>,
    pub receipts: Vec<Receipt>,
    /// The nodes that it had handed its files to, by receipts that a revert has since taken.
    pub former_heirs: Vec<NodeDir>,
}

impl<'p> NodePath<'p> {
    pub fn of(path: &'p str) -> Option<Self> {
        let (root, inside) = path.split_once(Root::WORLD)?;
        Some(Self {
            root: root.trim_end_matches('/'),
            inside,
        })
    }
}

/// Whether a path is state outside the nodes' directories.
pub(super) fn is_bookkeeping(path: &str) -> bool {
    ["state/.gitattributes", "state/pruned/", "state/agents/"]
        .iter()
        .any(|ours| path.contains(ours))
}

/// The changes from one tree to another. A node's directory is one change, so that its truth stays one that a render made.
pub fn delta(objects: &Objects, old: Oid, new: Oid) -> Result<Edits> {
    let dirs = RefCell::new(Vec::new());
    let enter = |dir: &str| {
        let is_node = NodePath::of(dir).is_some();
        dirs.borrow_mut().extend(is_node.then(|| dir.to_owned()));
        !is_node
    };
    let mut paths = Vec::new();
    objects.compare("", Some(old), Some(new), &enter, &mut |path, _, _| {
        paths.push(path)
    })?;
    paths
        .into_iter()
        .chain(dirs.into_inner())
        .map(|path| Ok((path.clone(), objects.entry(new, &path)?)))
        .collect()
}

pub(super) fn news(objects: &Objects, old: Oid, new: Oid) -> Result<Vec<News>> {
    let mut all = Vec::new();
    for (path, entry) in delta(objects, old, new)? {
        let Some(NodePath { root, inside }) = NodePath::of(&path) else {
            continue;
        };
        let before = NodeFiles::at(objects, objects.dir(old, &path)?);
        let after = NodeFiles::at(objects, entry.and_then(Entry::as_dir));
        let known = before.log_files(Log::Receipts)?;
        let newest = known
            .last()
            .map(|file| objects.read(file.entry.id))
            .transpose()?
            .unwrap_or_default();
        let lines: HashSet<_> = ledger::lines(&newest).map(|(_, line)| line).collect();
        let mut receipts = Vec::new();
        for file in after.log_files(Log::Receipts)? {
            if known.iter().all(|other| other.entry != file.entry) {
                let log = objects.read(file.entry.id)?;
                let added = ledger::lines(&log).filter(|(_, line)| !lines.contains(line));
                receipts.extend(added.filter_map(|(_, line)| Receipt::parse(line).ok()));
            }
        }
        // A fork has a tip for each side.
        let latest = ledger::lines(&newest)
            .filter(|(_, line)| memchr::memmem::find(line, b"\"files\":{").is_some());
        let latest = latest.filter_map(|(_, line)| serde_json::from_slice::<Receipt>(line).ok());
        let files_before = latest
            .flat_map(|receipt| receipt.files.into_keys())
            .collect();
        let mut former_heirs = Vec::new();
        let handovers = ledger::lines(&newest)
            .filter(|(_, line)| memchr::memmem::find(line, Slot::RENAMED.as_bytes()).is_some());
        for receipt in handovers.filter_map(|(_, line)| Receipt::parse(line).ok()) {
            if let Some(heir) = receipt.heir()
                && after.ledger()?.0.get(receipt.id).is_none()
            {
                former_heirs.push(heir.dir());
            }
        }
        all.push(News {
            former_heirs,
            root: root.to_owned(),
            dir: inside.into(),
            files_before,
            receipts,
        });
    }
    Ok(all)
}

/// Whether a tree has the newest receipt of each node in `delta`, as it does after a squash or a rebase.
pub fn has_receipts(objects: &Objects, tree: Oid, delta: &Edits) -> Result<bool> {
    for (path, entry) in delta
        .iter()
        .filter(|(path, _)| NodePath::of(path).is_some())
    {
        let Some(dir) = entry.and_then(Entry::as_dir) else {
            continue;
        };
        let log = objects.file(dir, Log::Receipts.file())?.unwrap_or_default();
        let Some((_, newest)) = ledger::lines(&log).last() else {
            continue;
        };
        let mut is_there = false;
        for file in NodeFiles::at(objects, objects.dir(tree, path)?)
            .log_files(Log::Receipts)?
            .iter()
            .rev()
        {
            is_there =
                is_there || memchr::memmem::find(&objects.read(file.entry.id)?, newest).is_some();
        }
        if !is_there {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether `new` has the receipt of an `adopt` that `old` lacks.
pub fn gains_adoption(objects: &Objects, old: Oid, new: Oid) -> Result<bool> {
    let mut gained = news(objects, old, new)?
        .into_iter()
        .flat_map(|it| it.receipts);
    Ok(gained.any(|it| it.cost.provider == ledger::Cost::MANUAL))
}

/// Whether the ledgers and truths of two trees are the same.
pub fn has_same_state(objects: &Objects, old: Oid, new: Oid) -> Result<bool> {
    Ok(delta(objects, old, new)?
        .keys()
        .all(|path| NodePath::of(path).is_none()))
}

/// Whether we made a commit, and all of it: `git commit --amend` and a squash keep our trailer.
pub fn is_ours(objects: &Objects, id: Oid) -> Result<bool> {
    let commit = objects.commit(id)?;
    let has_trailer = commit.message.lines().any(|line| line.starts_with(TRAILER));
    let Some(&parent) = commit.parents.first().filter(|_| has_trailer) else {
        return Ok(false);
    };
    let Some(parent) = objects.commit_if_here(parent)? else {
        return Ok(false);
    };
    if commit.parents.len() > 1 {
        return Ok(true);
    }
    // An answer is a person's change, which a review must show, but `answer` makes its commit.
    let changed = changed_by_people(objects, parent.tree, commit.tree)?;
    Ok(changed.iter().all(|path| path.contains(Root::ANSWERS)))
}

/// The paths, from the top, that differ between two trees and that no new receipt accounts for.
pub fn changed_by_people(objects: &Objects, old: Oid, new: Oid) -> Result<Vec<String>> {
    let mut files = delta(objects, old, new)?;
    files.retain(|path, _| NodePath::of(path).is_none() && !is_bookkeeping(path));
    if files.is_empty() {
        return Ok(Vec::new());
    }
    for News {
        root,
        files_before,
        receipts,
        ..
    } in news(objects, old, new)?
    {
        let project = Root::new(&root).project;
        let named = receipts
            .iter()
            .flat_map(|it| it.files.keys().chain(it.edit.iter().map(|edit| &edit.path)));
        let named = named.chain(receipts.iter().flat_map(|it| it.blobs.keys()));
        for path in files_before.iter().chain(named) {
            let from_top = join(&project, path);
            let Some(&entry) = files.get(&from_top) else {
                continue;
            };
            let id = entry.map(|entry| entry.id.to_string().into());
            let mut is_named = id.is_none()
                || receipts
                    .iter()
                    .any(|receipt| receipt.blobs.get(path) == id.as_ref());
            if !is_named {
                let hash = hash(objects, entry)?;
                is_named = receipts.iter().any(|receipt| receipt.left(path) == hash);
            }
            if is_named {
                files.remove(&from_top);
            }
        }
    }
    Ok(files.into_keys().collect())
}
