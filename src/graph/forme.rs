//! `@forme`: the compile phase as a node. Its truth is the compiled graph, a file for each node.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::renames::follow_renames;
use super::{Compiled, Graph, RULES};
use crate::host::git::{Edits, Entry, Oid};
use crate::local::{Cache, ScratchFiles};
use crate::pure::compile::{Diagnostic, Program, Source};
use crate::pure::id::{Digest, Facet, Instant, NodeName};
use crate::pure::ledger::{self, Status, Wake};
use crate::pure::truth::json;
use crate::store::{
    NodeFiles, Overlay, Published, Result, Reverts, Snapshot, format, in_parallel, intent_file,
};

/// `@forme`'s `truth.json`.
#[derive(Serialize, Deserialize)]
struct Summary<'a> {
    diagnostics: Cow<'a, [Diagnostic]>,
    rules: u32,
    sources: Cow<'a, [Source]>,
}

/// The graph that `@forme` last published, if it can be read, with the tree that holds it.
pub(super) fn promoted(
    store: &Snapshot,
    known: Option<(Oid, Graph)>,
    save: bool,
) -> Result<Option<(Oid, Graph)>> {
    let files = store.node(&NodeName::forme().dir())?;
    let Some(tree) = files.published_tree()? else {
        return Ok(None);
    };
    let cache = Cache::of(store.repo, store.root);
    if let Some(known) = known
        .or_else(|| cache.load("graph"))
        .filter(|(known, _)| *known == tree)
    {
        return Ok(Some(known));
    }
    store.prefetch(&[tree])?;
    let Some(graph) = read_graph(files)? else {
        return Ok(None);
    };
    let standing = store.standing_with(&NodeName::forme().dir(), graph.world_model)?;
    if save && standing.flaw.is_none() {
        cache.save("graph", &(tree, &graph));
        ScratchFiles::new(store.repo, store.root).refresh_active(&graph.program);
    }
    Ok(Some((tree, graph)))
}

/// Makes a compiled graph `@forme`'s truth, and moves the directories of renamed nodes.
/// `previous` must be what `@forme` has published.
pub fn promote(
    store: &mut Overlay,
    compiled: Compiled,
    previous: Option<&Graph>,
    now: Instant,
) -> Result<Graph> {
    let Compiled {
        mut graph,
        key,
        cost,
    } = compiled;
    let objects = store.objects();
    let forme = NodeName::forme();
    let mut edits = Edits::new();
    let mut changed = Vec::new();
    for node in &graph.program.nodes {
        if node.runtime.by_block {
            store.mark_as_generated(node);
        }
        let same = previous.and_then(|old| {
            old.position(node.name.as_str())
                .filter(|at| old.nodes()[*at] == *node)
                .map(|at| old.hashes[at])
        });
        graph.hashes.push(match same {
            Some(hash) => hash,
            None => {
                let bytes = format::write_node(node);
                let hash = Digest::of(&bytes);
                edits.insert(
                    intent_file(node),
                    Some(Entry::file(objects.put_blob(bytes)?)),
                );
                changed.push(node);
                hash
            }
        });
    }
    for gone in previous
        .iter()
        .flat_map(|old| old.nodes())
        .filter(|old| graph.position(old.name.as_str()).is_none())
    {
        edits.entry(intent_file(gone)).or_insert(None);
        changed.push(gone);
    }
    let Program {
        sources,
        diagnostics,
        ..
    } = &graph.program;
    let summary = json::pretty(&Summary {
        rules: RULES,
        sources: sources.into(),
        diagnostics: diagnostics.into(),
    });
    let mut hashes: Vec<_> = graph
        .nodes()
        .iter()
        .map(intent_file)
        .zip(graph.hashes.iter().copied())
        .collect();
    hashes.push(("truth.json".to_owned(), Digest::of(&summary)));
    edits.insert(
        "truth.json".to_owned(),
        Some(Entry::file(objects.put_blob(summary)?)),
    );
    let old_tree = if previous.is_some() {
        store.node(&forme.dir())?.published_tree()?
    } else {
        None
    };
    let published = Published {
        tree: objects.edit(old_tree, &edits)?,
        world_model: ledger::world_model(hashes),
        expiries: Vec::new(),
        watched: None,
        outputs: None,
        bytes: 0,
    };
    graph.world_model = Some(published.world_model);

    let listed = || changed.iter().take(ledger::MAX_LISTED);
    let wake = Wake {
        source: ledger::Source::External,
        refs: listed().map(|node| node.path.clone()).collect(),
    };
    let mut receipt = store
        .standing(&forme.dir())?
        .next(&forme, None, now, key, wake);
    receipt.status = Status::Rendered;
    receipt.cost = cost;
    // Other nodes' receipts may still cite one that a revert took back.
    receipt.rejects = Reverts::read(store)?
        .dropped(store, &forme.dir())?
        .iter()
        .map(|it| it.id)
        .collect();
    receipt.world_model = Some(published.world_model);
    receipt.fingerprints = [(Facet::ATOMIC.into(), published.world_model)].into();
    receipt.semantic_diff.summary = format!(
        "{} changed",
        crate::pure::text::count(changed.len(), "node")
    );
    receipt.semantic_diff.paths = listed().map(|node| node.name.to_string()).collect();
    store.append(&forme.dir(), &mut receipt, Some(&published))?;
    follow_renames(store, previous, &graph)?;
    Ok(graph)
}

/// Notes in the cache that the contracts compile to the promoted graph here and by today's rules, so it needs no new receipt.
pub(super) fn confirm_promoted(store: &Snapshot, graph: &mut Graph) -> Result<()> {
    graph.rules = graph.rules.max(RULES);
    graph.is_confirmed = true;
    if let Some(tree) = store.node(&NodeName::forme().dir())?.published_tree()? {
        Cache::of(store.repo, store.root).save("graph", &(tree, &*graph));
    }
    Ok(())
}

/// The copies of a newly promoted graph that this clone keeps. They are made on another thread while the pass goes on.
#[must_use]
pub struct Mirror(std::thread::JoinHandle<Vec<u8>>);

impl Mirror {
    pub fn start(store: &Snapshot, graph: Arc<Graph>) -> Result<Self> {
        let tree = store.node(&NodeName::forme().dir())?.published_tree()?;
        let cache = Cache::of(store.repo, store.root);
        Ok(Self(std::thread::spawn(move || {
            tree.inspect(|tree| cache.save("graph", &(tree, &*graph)));
            ScratchFiles::active_manifest(&graph.program)
        })))
    }

    /// To be called once the promotion has been committed.
    pub fn finish(self, store: &Snapshot) {
        if let Ok(manifest) = self.0.join() {
            ScratchFiles::new(store.repo, store.root).write_active(&manifest);
        }
    }
}

/// `None` if anything in it is not as we would have written it.
fn read_graph(files: NodeFiles) -> Result<Option<Graph>> {
    let listed = files.published_files()?;
    let (summary, nodes): (Vec<_>, Vec<_>) =
        listed.iter().partition(|file| file.path == "truth.json");
    let [summary] = summary[..] else {
        return Ok(None);
    };
    let summary_bytes = files.objects.read(summary.entry.id)?;
    let Ok(summary) = serde_json::from_slice::<Summary>(&summary_bytes) else {
        return Ok(None);
    };
    let read = in_parallel(files.objects, &nodes, |objects, file| -> Result<_> {
        let bytes = if file.entry.is_file() {
            objects.read(file.entry.id)?
        } else {
            Arc::default()
        };
        let intent = format::read_node(&bytes).filter(|intent| intent_file(intent) == file.path);
        Ok(intent.map(|intent| (Box::new(intent), Digest::of(&**bytes))))
    })?;
    let Some(mut read) = read.into_iter().collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let named = nodes
        .iter()
        .zip(&read)
        .map(|(file, (_, hash))| (file.path.as_str(), *hash));
    let world_model = ledger::world_model(
        named
            .chain([("truth.json", Digest::of(&**summary_bytes))])
            .collect(),
    );
    read.sort_by(|a, b| a.0.name.cmp(&b.0.name));
    let (nodes, hashes) = read
        .into_iter()
        .map(|(intent, hash)| (*intent, hash))
        .unzip();
    Ok(Some(Graph {
        program: Program {
            sources: summary.sources.into(),
            nodes,
            diagnostics: summary.diagnostics.into(),
        },
        rules: summary.rules,
        hashes,
        world_model: Some(world_model),
        is_confirmed: false,
        places: Default::default(),
    }))
}
