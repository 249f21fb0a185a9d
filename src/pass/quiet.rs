//! The note that a pass leaves when it found nothing to do. While it holds, the next pass reads
//! neither the graph nor any ledger.

use serde::{Deserialize, Serialize};

use super::consent::Unseen;
use super::tally::Span;
use super::walk::Walk;
use super::{Request, Result};
use crate::graph::Graph;
use crate::host::git::Oid;
use crate::host::settings::Settings;
use crate::local::{Branch, Cache, Context, Inbox, PassLock, Told};
use crate::pure::compile::Intent;
use crate::pure::glob::Glob;
use crate::store::{self, Snapshot, Watched};

#[derive(Serialize, Deserialize)]
struct Quiet {
    /// Some contract is yet to be seen by a pass that a person starts.
    has_unseen: bool,
    tree: Oid,
    /// Set if some node reads history, which can move while the tree does not.
    commit: Option<Oid>,
    /// The same holds for the tags.
    tags: Option<crate::pure::id::Digest>,
    /// No clock is due, and none looks wrong, in this span.
    span: Span,
    /// The globs and scripts that any node reads. `None` if a change anywhere could matter.
    watched: Option<Vec<String>>,
    /// An agent could be asked about some contract.
    wants_lowering: bool,
    /// Some actions wait for a clone that carries them out.
    unsent: bool,
    /// The allowed signers that it was found under.
    signers: Option<crate::pure::id::Digest>,
}

/// Leaves the note if the walk covered every node, and found each at rest.
pub(super) fn leave(
    context: &Context,
    store: &Snapshot,
    walk: &Walk,
    unseen: &Unseen,
    unsent: bool,
) {
    let graph = &walk.graph;
    let watched = &walk.sources.reader.watched;
    let settings = &context.settings;
    let Some(span) = walk.tally.at_rest else {
        return;
    };
    // Once the source has a withheld file, it counts, though the side branch's tree is the same.
    if !watched.withheld.is_empty() {
        return;
    }
    if !walk.scope.is_whole || published_out_of_turn(store, graph, watched).unwrap_or(true) {
        return;
    }
    let globs = graph.nodes().iter().flat_map(|node| {
        node.files
            .iter()
            .map(|slot| &slot.glob)
            .chain(&node.named_files)
    });
    let globs: std::collections::BTreeSet<_> = globs.collect();
    let watched = (!watched.met_links).then(|| globs.into_iter().cloned().collect());
    Cache::of(store.repo, store.root).save(
        "quiet",
        &Quiet {
            tree: store.tree,
            commit: store
                .base
                .filter(|_| graph.nodes().iter().any(Intent::reads_history)),
            tags: walk.sources.reader.tags_stamp,
            span,
            watched,
            unsent,
            has_unseen: !unseen.is_empty(),
            signers: settings.signers.as_ref().map(|signers| signers.digest),
            wants_lowering: graph.nodes().iter().any(|node| node.wants_lowering()),
        },
    );
}

/// Whether a pass on the current branch would still find nothing.
pub(super) fn holds(context: &Context, request: &Request) -> Result<bool> {
    let store = context.snapshot()?;
    store.base.ok_or(store::Error::Unborn)?;
    // A mark that outlived its pass may ask for more than a look at the keys.
    let asks_more = request.nodes.is_some() || request.retry || !request.duplicates.is_empty();
    if asks_more
        || !still_holds(&store, &context.settings, request)?
        || PassLock::has_marks(context)
        || (context.settings.has_listener() && !Told::of(context).is_caught_up(store.tree)?)
    {
        return Ok(false);
    }
    let Ok(branch) = Branch::current(context) else {
        return Ok(true);
    };
    let has_events =
        !context.settings.leaves_queue && Inbox::of(context).has_any(&branch, &store)?;
    Ok(!has_events && !branch.needs_recovery()?)
}

fn still_holds(store: &Snapshot, settings: &Settings, request: &Request) -> Result<bool> {
    let now = settings.now();
    let cache = Cache::of(store.repo, store.root);
    let Some(mut quiet) = cache.load::<Quiet>("quiet") else {
        return Ok(false);
    };
    if (settings.pass_lowers() && quiet.wants_lowering)
        || (quiet.has_unseen && !request.by_hook)
        || (settings.act && quiet.unsent)
        || quiet.signers != settings.signers.as_ref().map(|signers| signers.digest)
        || quiet
            .commit
            .is_some_and(|commit| Some(commit) != store.base)
        || (quiet.tags.is_some() && quiet.tags != Some(store.repo.tags_stamp()?))
        || quiet.span.from.is_some_and(|from| now < from)
        || quiet.span.until.is_some_and(|until| until <= now)
    {
        return Ok(false);
    }
    if quiet.tree == store.tree {
        return Ok(true);
    }
    let Some(globs) = &quiet.watched else {
        return Ok(false);
    };
    let root = store.root;
    let objects = store.objects();
    let state = root.path("state");
    let lock = root.path("prose.lock");
    // The old tree may have been pruned since, and then we know nothing.
    if objects.entry(quiet.tree, &state).ok() != Some(objects.entry(store.tree, &state)?) {
        return Ok(false);
    }
    let mut matters = false;
    let compared = objects.compare(
        "",
        Some(quiet.tree),
        Some(store.tree),
        &|_| true,
        &mut |path, old, new| {
            let watches = |path| globs.iter().any(|glob| Glob(glob).matches(path));
            let is_link = [old, new].iter().flatten().any(|entry| !entry.is_file());
            matters = matters
                || is_link
                || store::is_contract(&path)
                || path == lock
                || root.in_project(&path).is_some_and(watches);
        },
    );
    if matters || compared.is_err() {
        return Ok(false);
    }
    quiet.tree = store.tree;
    cache.save("quiet", &quiet);
    Ok(true)
}

/// Whether the pass published a file that some node may watch without being ordered after its publisher, as through
/// a link. The next pass must then look at that node.
fn published_out_of_turn(store: &Snapshot, graph: &Graph, watched: &Watched) -> Result<bool> {
    if graph
        .nodes()
        .iter()
        .all(|node| node.runtime.writes().next().is_none())
    {
        return Ok(false);
    }
    let mut changed = Vec::new();
    let enter = |dir: &str| !store.root.is_state(&format!("{dir}/"));
    store.objects().compare(
        "",
        Some(watched.first_tree),
        Some(store.tree),
        &enter,
        &mut |path, _, _| {
            changed.extend(store.root.in_project(&path).map(str::to_owned));
        },
    )?;
    let is_missed = |node: &Intent, path: &str| {
        let publishes = |it: &Intent| {
            it.runtime
                .publish
                .iter()
                .any(|glob| Glob(glob).matches(path))
        };
        let writes = |it: &Intent| it.runtime.writes().any(|glob| Glob(glob).matches(path));
        // An editor's other instances may read the member that one of them has changed.
        node.files
            .iter()
            .any(|slot| Watched::matches(slot, path) && !node.edits(slot))
            && !publishes(node)
            && !node
                .after
                .iter()
                .filter_map(|name| graph.get(name.as_str()))
                .any(writes)
    };
    Ok(changed
        .iter()
        .any(|path| watched.met_links || graph.nodes().iter().any(|node| is_missed(node, path))))
}
