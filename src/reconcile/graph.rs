//! Brings `@forme` up to date with the contracts, as far as this clone may.

use super::{Context, Error, Result};
use crate::compile::{Diagnostic, Intent, Severity};
use crate::git::Oid;
use crate::id::NodeName;
use crate::ledger::Flaw;
use crate::settings::Promote;
use crate::store::{self, Graph, Settled, Store, Target, Watched};

pub(super) struct Loaded {
    pub graph: Graph,
    /// It was compiled just now, and is among the store's changes.
    pub promoted: bool,
    /// Why `@forme` cannot be written to.
    pub problem: Option<String>,
}

/// `save` allows writing to the cache.
pub(super) fn load(context: &Context, store: &mut Store, watched: &mut Watched, save: bool) -> Result<Loaded> {
    let (previous, problem) = promoted(store, save)?;
    let previous = match previous {
        Some(graph) if problem.is_none() && store.is_up_to_date(&graph, watched)? => {
            return Ok(Loaded { graph, promoted: false, problem });
        }
        stale => stale,
    };
    let compiled = store.compile(watched, previous.as_ref(), save)?;
    let restraint = match &previous {
        Some(graph) if graph.is_from_the_future() => Some("a later release compiled the others; upgrade git-prose"),
        _ => (context.settings.promote == Promote::Never)
            .then_some("`prose.promote` is `never`; run `git prose compile`, then `git prose promote`"),
    };
    if restraint.is_none() && problem.is_none() {
        let graph = store.promote(compiled, previous.as_ref(), context.settings.now())?;
        return Ok(Loaded { graph, promoted: true, problem });
    }
    let mut graph = compiled.graph;
    for node in &mut graph.program.nodes {
        let promoted = previous.as_ref().and_then(|old| old.get(node.name.as_str()));
        match (
            promoted.filter(|old| old.contract_fingerprint == node.contract_fingerprint && old.id == node.id),
            restraint,
        ) {
            (Some(old), _) => *node = old.clone(),
            (None, Some(why)) => hold(node, why),
            (None, None) => {}
        }
    }
    Ok(Loaded { graph, promoted: false, problem })
}

/// What `@forme` has published, once any fork of its ledger is joined. Files that match no receipt count as none.
fn promoted(store: &mut Store, save: bool) -> Result<(Option<Graph>, Option<String>)> {
    let forme = NodeName::forme();
    let mut problem = None;
    match store.standing(&forme.dir())?.flaw.clone() {
        None | Some(Flaw::Mismatch) => {}
        Some(flaw) => match store.settle(&forme.dir(), forme.as_str(), &flaw, &|_| false)? {
            Settled::Stuck(_) if flaw == Flaw::Forked => store.join_regardless(&forme.dir())?,
            Settled::Stuck(why) => problem = Some(why),
            Settled::Joined | Settled::PutBack => {}
        },
    }
    let trusted = store.standing(&forme.dir())?.flaw != Some(Flaw::Mismatch);
    Ok((if trusted { store.promoted(save)? } else { None }, problem))
}

fn hold(node: &mut Intent, help: &str) {
    node.diagnostics.push(Diagnostic {
        severity: Severity::Warning,
        code: "not_promoted".to_owned(),
        message: "its contract differs from the promoted one".to_owned(),
        help: help.to_owned(),
        path: node.path.clone(),
        line: 1,
        column: 1,
        width: 0,
        source_line: String::new(),
        holds: true,
    });
}

/// Commits what `compile` last wrote as `@forme`'s truth, if it is what the committed contracts say.
pub fn promote(context: &Context) -> Result<(Graph, Option<Oid>)> {
    let Context { repo, root, settings } = context;
    let lock = store::PassLock::open(repo, root)?;
    lock.acquire(true)?;
    let target = Target::current(repo, settings)?;
    let mut store = context.store()?;
    store.base.ok_or(store::Error::Unborn)?;
    store.recover()?;
    let mut watched = Watched::new(repo, root, store.tree);
    let (previous, problem) = promoted(&mut store, true)?;
    problem.map_or(Ok(()), |why| Err(Error::Refused(why)))?;
    let compiled = store.compile(&mut watched, previous.as_ref(), true)?;
    store::ScratchFiles::new(repo, root).check_next(&compiled.graph).map_err(Error::Refused)?;
    let graph = match previous {
        Some(graph) if store.is_up_to_date(&graph, &mut watched)? => graph,
        Some(graph) if graph.is_from_the_future() => {
            return Err(Error::Refused("a later release compiled this root; upgrade git-prose".to_owned()));
        }
        previous => store.promote(compiled, previous.as_ref(), settings.now())?,
    };
    let commit = store.commit(&target, "prose: promote the compiled contracts", settings)?;
    store.remember_promoted(&graph)?;
    Ok((graph, commit.map(|(commit, _)| commit)))
}
