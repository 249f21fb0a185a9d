//! `prune`: deletes the state of what is no longer in the graph, and the files of it that nobody has edited.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Serialize;

use super::ByHand;
use crate::graph::{Graph, Mount};
use crate::local;
use crate::pass::{self, Error, Outcome, Reader, Result, Row};
use crate::pure::compile::Severity;
use crate::pure::id::{NodeDir, NodeName};
use crate::store::{Owners, Snapshot};

#[derive(Serialize)]
pub struct Pruned {
    pub node: NodeName,
    pub deleted: Vec<String>,
    /// Files that a person has edited, or another node has taken over.
    pub kept: Vec<String>,
}

impl ByHand<'_> {
    pub fn prune(&mut self) -> Result<Vec<Pruned>> {
        local::load_standings(&self.store)?;
        let graph = self.graph()?;
        if let Some(problem) = graph
            .program
            .all_diagnostics()
            .find(|found| found.severity == Severity::Error)
        {
            return Err(Error::Refused(format!(
                "while a contract has an error, it is not sure what is gone: {}",
                self.store.root.describe(problem)
            )));
        }
        let mut live = live(&graph, &mut self.reader, &self.store)?;
        for mount in Mount::all(&graph) {
            live.extend(
                pass::waiting(&self.store, &mount)?
                    .into_iter()
                    .map(|(member, _)| member.dir),
            );
        }
        for (dir, _) in self.store.dirs()? {
            if !live.contains(&dir)
                && pass::remembers_corrections(self.context, &graph, &dir, &self.store)?
            {
                live.insert(dir);
            }
        }
        let gone: Vec<NodeDir> = self
            .store
            .dirs()?
            .into_iter()
            .map(|(dir, _)| dir)
            .filter(|dir| !live.contains(dir) && !self.store.is_changed(dir))
            .collect();
        let owners = Owners::read(&self.store)?;
        let mut all = Vec::new();
        for dir in &gone {
            self.refuse_if_uncommitted(dir)?;
            let node = super::strays::name_of(dir, &self.store)?;
            let mut pruned = Pruned {
                node,
                deleted: Vec::new(),
                kept: Vec::new(),
            };
            for (path, hash) in &self.store.standing(dir)?.files {
                match self.store.project_hash(path)? {
                    Some(now) if now == *hash && !is_taken(&self.store, &owners, &live, path)? => {
                        self.store.set_project_file(path, None);
                        pruned.deleted.push(path.clone());
                    }
                    Some(_) => pruned.kept.push(path.clone()),
                    None => {}
                }
            }
            self.rows.push(Row::because(
                &pruned.node,
                Outcome::Skipped,
                "it is no longer in the graph",
            ));
            all.push(pruned);
        }
        if !gone.is_empty() {
            self.store.prune(&gone, self.context.settings.now())?;
        }
        Ok(all)
    }
}

/// Whether a node in the graph publishes this very path, and not one that differs from it in letter case.
pub(super) fn is_taken(
    store: &Snapshot,
    owners: &Owners,
    live: &HashSet<NodeDir>,
    path: &str,
) -> Result<bool> {
    let mut owners = owners.of(path).iter().filter(|owner| live.contains(*owner));
    owners.try_fold(false, |is_taken, owner| {
        Ok(is_taken || store.standing(owner)?.files.contains_key(path))
    })
}

/// The directories of all that is in the graph, or may be.
pub(super) fn live(
    graph: &Arc<Graph>,
    reader: &mut Reader,
    store: &Snapshot,
) -> Result<HashSet<NodeDir>> {
    let mut live = HashSet::from_iter([NodeName::forme().dir()]);
    for mount in Mount::all(graph) {
        // A held contract may be a family once it is mended, and a producer's members may only seem to be gone.
        let mut is_in_doubt = mount.intent().hold().is_some();
        for above in mount
            .is_family()
            .then(|| graph.with_producers(mount.intent()))
            .into_iter()
            .flatten()
        {
            let standing = store.standing(&above.name.dir())?;
            is_in_doubt |= above.hold().is_some()
                || standing.flaw.is_some()
                || (!above.family && standing.world_model.is_none());
        }
        match is_in_doubt {
            true => live.extend(
                store
                    .instance_dirs(&mount.dir)?
                    .into_iter()
                    .chain([mount.dir]),
            ),
            false => live.extend(
                reader
                    .expand(mount, store)?
                    .into_iter()
                    .map(|member| member.dir),
            ),
        }
    }
    Ok(live)
}
