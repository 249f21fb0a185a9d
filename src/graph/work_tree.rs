//! The graph of the contracts on disk, for commands that commit nothing.

use super::{Compiler, Error, Graph, Result};
use crate::host::git::{self, Oid};
use crate::local::{Answers, Context, edited_contracts};
use crate::store::{Snapshot, Watched};

/// Compiles the contracts as they are on disk. Also returns a tree that has them, and all that they read.
pub fn work_tree(context: &Context, store: &Snapshot) -> Result<(Graph, Oid)> {
    let Context { repo, root, .. } = context;
    let compiler = Compiler::new(store)?;
    let answers = Answers::load(context)?;
    let answers = context.settings.compile_by_agent.then_some(&answers);
    let compile = |tree| {
        Ok::<_, Error>(
            compiler
                .compile(store, &mut context.watched(tree), answers, false)?
                .graph,
        )
    };
    let mut contracts = edited_contracts(store, false)?;
    contracts.extend(
        root.on_disk(repo)
            .filter(|dir| dir.join("prose.lock").is_file())
            .map(|_| root.path("prose.lock")),
    );
    let tree = repo.overlay(
        Some(context.readable(store)?.tree),
        &contracts.iter().map(String::as_str).collect::<Vec<_>>(),
    )?;
    let graph = compile(tree)?;

    // Untracked files may be many and large, so only those that some node reads are looked at.
    let named: std::collections::BTreeSet<_> = graph
        .nodes()
        .iter()
        .flat_map(|node| &node.named_files)
        .collect();
    let mut others = Vec::new();
    for path in named {
        let path = git::join(&root.project, path);
        let is_committed = repo
            .objects
            .entry(tree, &path)?
            .is_some_and(|entry| entry.as_dir().is_none());
        let is_on_disk = repo
            .work_dir
            .as_ref()
            .is_some_and(|top| top.join(&path).is_file());
        others.extend(
            (is_on_disk || (is_committed && !repo.config_flag("core.sparseCheckout")))
                .then_some(path),
        );
    }
    let is_read = |path: &str| {
        graph
            .nodes()
            .iter()
            .flat_map(|node| &node.files)
            .any(|slot| Watched::matches(slot, path))
    };
    others.extend(
        repo.uncommitted(&root.project)?
            .into_iter()
            .filter(|path| !root.is_state(path) && root.in_project(path).is_some_and(is_read)),
    );
    let whole = repo.overlay(
        Some(tree),
        &others.iter().map(String::as_str).collect::<Vec<_>>(),
    )?;
    if whole == tree {
        return Ok((graph, tree));
    }
    Ok((compile(whole)?, whole))
}
