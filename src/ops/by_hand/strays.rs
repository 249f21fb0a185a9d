//! Published files that are out of step with their source: the source is gone, or a person deleted the file.

use std::sync::Arc;

use serde::Serialize;

use super::ByHand;
use crate::graph::{Graph, Mount};
use crate::host::git::join;
use crate::local::{self, Context};
use crate::pass::{Error, Outcome, Reader, Result, Row};
use crate::pure::id::{NodeDir, NodeName, Slot};
use crate::pure::ledger::{Cost, Source, Wake};
use crate::pure::text;
use crate::store::{Owners, Snapshot};

#[derive(Serialize)]
pub struct Stray {
    pub node: NodeName,
    pub path: String,
    pub state: Straying,
    /// It was made from a file that its job no longer reads, and is still published.
    #[serde(skip)]
    pub is_stale: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Straying {
    /// The file is there, and its node or member is gone.
    Orphaned,
    /// Its node is there, and the file is gone.
    Deleted,
}

pub fn strays(context: &Context, store: &Snapshot, graph: &Arc<Graph>) -> Result<Vec<Stray>> {
    local::load_standings(store)?;
    let mut publishers = Vec::new();
    for (dir, _) in store.dirs()? {
        let standing = store.standing(&dir)?;
        if !standing.files.is_empty() {
            publishers.push((dir, standing.files.clone(), false));
        } else if standing
            .last_key()
            .is_some_and(|key| key.token(Slot::RENAMED).is_some())
        {
            // It handed its files over, but a merge or a revert may have kept one.
            let last = store
                .lineage(&dir)?
                .find(|receipt| !receipt.files.is_empty())?;
            publishers.extend(last.map(|receipt| (dir, receipt.files, true)));
        }
    }
    if publishers.is_empty() {
        return Ok(Vec::new());
    }
    let mut reader = Reader::new(context.watched(store.tree));
    let live = match super::prune::live(graph, &mut reader, store) {
        // The family is held, and its row says why.
        Err(Error::Held(_)) => return Ok(Vec::new()),
        live => live?,
    };
    let owners = Owners::read(store)?;
    let mut all = Vec::new();
    for (dir, files, has_handed_over) in publishers {
        for path in files.keys() {
            let state = match store.project_file(path)? {
                None if live.contains(&dir) && !has_handed_over => Straying::Deleted,
                Some(_) if !super::prune::is_taken(store, &owners, &live, path)? => {
                    Straying::Orphaned
                }
                _ => continue,
            };
            let node = name_of(&dir, store)?;
            let above = graph
                .get(node.as_str())
                .filter(|job| job.family)
                .map(|job| graph.with_producers(job));
            let is_of_a_file = above
                .into_iter()
                .flatten()
                .any(|job| job.files.iter().any(|slot| slot.each));
            all.push(Stray {
                node,
                path: path.clone(),
                state,
                is_stale: state == Straying::Orphaned && is_of_a_file,
            });
        }
    }
    Ok(all)
}

/// The name in a directory's newest receipt.
pub(super) fn name_of(dir: &NodeDir, store: &Snapshot) -> Result<NodeName> {
    Ok(store
        .lineage(dir)?
        .find(|_| true)?
        .map_or(dir.as_str().into(), |receipt| receipt.node))
}

impl std::fmt::Display for Stray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let path = text::one_line(&self.path);
        let node = text::one_line(self.node.as_str());
        match self.state {
            Straying::Orphaned => {
                write!(
                    f,
                    "{path}: its source, {node}, is gone; delete it, or run `git prose prune`, which leaves it to you if it was edited"
                )
            }
            Straying::Deleted => {
                write!(
                    f,
                    "{path} was deleted; `git prose resolve {}` puts it back",
                    text::shell_word(&node)
                )
            }
        }
    }
}

impl ByHand<'_> {
    /// Puts back the node's published files that a person deleted, each as it was last committed.
    pub(super) fn put_back_files(&mut self, mount: &Mount) -> Result<()> {
        let standing = self.store.standing(&mount.dir)?;
        if standing.key().is_none() || standing.flaw.is_some() {
            return Ok(());
        }
        let mut restored = Vec::new();
        for path in standing.files.keys() {
            if self.store.project_file(path)?.is_some() {
                continue;
            }
            let refused = |why: &str| Error::Refused(format!("{path} cannot be put back: {why}"));
            if let Some(other) = Owners::default().in_the_way(&self.store, path, &|_| false)? {
                return Err(refused(&format!(
                    "`{other}` is in the way; move it, and commit"
                )));
            } else if !self
                .store
                .repo
                .disk_has(&join(&self.store.root.project, path), None)
            {
                return Err(refused(
                    "an uncommitted file is in the way; commit or remove it",
                ));
            }
            let Some(entry) = self.store.last_version(path)? else {
                return Err(refused(&if self.store.repo.is_shallow() {
                    "this shallow clone lacks it; run `git fetch --unshallow`, and then this command again".to_owned()
                } else {
                    format!(
                        "no commit has it; `git prose trigger {}` renders it",
                        text::shell_word(mount.name.as_str())
                    )
                }));
            };
            self.store.set_project_file(path, Some(entry));
            restored.push(path);
        }
        if restored.is_empty() {
            return Ok(());
        }
        self.refuse_if_uncommitted(&mount.dir)?;
        // The receipt is what shows `--sync` that the commit is ours to push.
        let mut receipt = mount.receipt(
            &standing,
            self.context.settings.now(),
            Wake::by(Source::External, "manual"),
        );
        receipt.cost = Cost::free(Cost::MANUAL);
        receipt.semantic_diff.summary = format!("put back {}", text::list(&restored, 3));
        self.store.append(&mount.dir, &mut receipt, None)?;
        self.rows.push(Row::because(
            &mount.name,
            Outcome::Skipped,
            receipt.semantic_diff.summary,
        ));
        Ok(())
    }
}
