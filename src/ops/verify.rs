//! Checks a commit's state from nothing: no cache is trusted, and every receipt is hashed again.

use foldhash::HashSet;
use serde::Serialize;

use crate::graph::Graph;
use crate::host::git::{File, Objects, Oid, Signers};
use crate::pure::id::{Digest, EventId, NodeDir, NodeName, Slot};
use crate::pure::ledger::{Event, Files, Flaw, Receipt, Source, Status};
use crate::pure::text;
use crate::store::{Log, NodeFiles, Result, Snapshot, in_parallel, trust};

#[derive(Default, Serialize)]
pub struct Verdict {
    pub nodes: usize,
    pub receipts: usize,
    pub problems: Vec<Finding>,
    /// Worth knowing, and no fault.
    pub notes: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub node: NodeDir,
    pub message: String,
}

/// What one file of receipts adds up to. Only ids are kept, so memory does not hold the receipts.
#[derive(Default)]
struct Read {
    /// With the `world_model` that each names.
    ids: Vec<(Digest, Option<Digest>)>,
    /// Those that a receipt follows or joins, and that the file itself lacks.
    parents: Vec<Digest>,
    /// Receipts that none in the same file follows.
    tips: Vec<(Digest, Option<Digest>)>,
    cited: Vec<Digest>,
    /// Dropped receipts that one of these stands for.
    succeeded: Vec<Digest>,
    consumed: Vec<EventId>,
    problems: Vec<String>,
    /// The last receipt, if it lists published files.
    last: Option<(Digest, Files)>,
}

/// `since` is an earlier state, none of whose receipts may be gone.
pub fn verify(store: &Snapshot, since: Option<&Snapshot>) -> Result<Verdict> {
    let objects = store.objects();
    let root = store.root;
    let dirs = store.dirs()?;
    store.prefetch(&dirs.iter().map(|(_, tree)| *tree).collect::<Vec<_>>())?;
    let mut verdict = Verdict {
        nodes: dirs
            .iter()
            .filter(|(dir, _)| dir.as_str() != "@forme")
            .count(),
        ..Verdict::default()
    };
    let mut known = Vec::new();
    let mut citations = Vec::new();
    let pruned = store.pruned()?;
    for group in dirs.chunks(64) {
        let files = store.ledger_files(group)?;
        let reads = in_parallel(objects, &files, |objects, (place, file)| {
            read(objects, file, &root.node(&group[*place].0), &pruned)
        })?;
        let mut reads = files.iter().map(|(place, _)| *place).zip(reads).peekable();
        for (place, (dir, tree)) in group.iter().enumerate() {
            let own: Vec<_> = std::iter::from_fn(|| reads.next_if(|(at, _)| *at == place))
                .map(|(_, read)| read)
                .collect();
            let receipts = check_node(store, dir, *tree, &own, &mut verdict)?;
            verdict.receipts += receipts;
            known.extend(
                own.iter()
                    .flat_map(|read| &read.ids)
                    .map(|(id, _)| id.prefix()),
            );
            known.extend(
                own.iter()
                    .flat_map(|read| &read.succeeded)
                    .map(Digest::prefix),
            );
            citations.push((
                dir,
                own.iter()
                    .flat_map(|read| &read.cited)
                    .map(Digest::prefix)
                    .collect::<Vec<_>>(),
            ));
        }
    }
    known.sort_unstable();
    for (dir, cited) in citations {
        let missing: Vec<_> = cited
            .iter()
            .filter(|id| known.binary_search(id).is_err())
            .map(|id| format!("blake3:{}…", &format!("{id:032x}")[..12]))
            .collect();
        if !missing.is_empty() {
            let message = format!(
                "its receipts cite {} that no ledger has; a producer's ledger was cut or deleted",
                text::list(&missing, 3)
            );
            verdict.problems.push(Finding {
                node: dir.clone(),
                message,
            });
        }
    }
    for (dir, tree) in since.map(Snapshot::dirs).transpose()?.unwrap_or_default() {
        let old = NodeFiles::at(objects, tree);
        let mut gone = Vec::new();
        old.scan(&old.log_files(Log::Receipts)?, Receipt::parse, |receipt| {
            gone.extend(
                known
                    .binary_search(&receipt.id.prefix())
                    .is_err()
                    .then(|| receipt.id.short()),
            )
        })?;
        if !gone.is_empty() {
            let how = if pruned.contains(&dir) {
                ", as `prune` does"
            } else {
                ""
            };
            verdict.problems.push(Finding {
                message: format!(
                    "{} that it had then {} been dropped{how}: {}",
                    text::count(gone.len(), "receipt"),
                    if gone.len() == 1 { "has" } else { "have" },
                    text::list(&gone, 3)
                ),
                node: dir,
            });
        }
    }
    Ok(verdict)
}

/// The truths that none of these keys vouches for. `@forme`'s is left out, since a pass compiles it again.
pub fn unvouched(store: &Snapshot, graph: &Graph, signers: &Signers) -> Result<Vec<Finding>> {
    let ids: foldhash::HashMap<_, _> = graph
        .nodes()
        .iter()
        .filter_map(|node| Some((node.name.dir(), node.id.as_ref()?)))
        .collect();
    let dirs: Vec<_> = store
        .dirs()?
        .into_iter()
        .filter(|(dir, _)| dir.as_str() != "@forme")
        .collect();
    let good = in_parallel(store.objects(), &dirs, |objects, (dir, tree)| {
        trust::vouch_for(
            signers,
            NodeFiles::at(objects, *tree),
            dir,
            ids.get(NodeName::split(dir.as_str()).0).copied(),
        )
    })?;
    let message = format!(
        "no key in {} vouches for its truth; in a clone that signs, `git prose adopt` or `trigger` it",
        signers.path.display()
    );
    Ok(dirs
        .into_iter()
        .zip(good)
        .filter(|(_, good)| !good)
        .map(|((node, _), _)| Finding {
            node,
            message: message.clone(),
        })
        .collect())
}

fn read(objects: &Objects, file: &File, dir: &str, pruned: &HashSet<NodeDir>) -> Result<Read> {
    let mut read = Read::default();
    let mut parents = HashSet::default();
    let mut previous = None::<Receipt>;
    let flaw = NodeFiles::at(objects, None).scan(
        std::slice::from_ref(file),
        Receipt::parse,
        |mut receipt| {
            let changes_truth = |last: &Receipt| {
                last.world_model != receipt.world_model
                    || last.files != receipt.files
                    || (receipt.status != Status::Rendered
                        && last.fingerprints != receipt.fingerprints)
            };
            if !receipt.is_render()
                && previous
                    .as_ref()
                    .is_some_and(|last| receipt.prev == Some(last.id) && changes_truth(last))
            {
                read.problems.push(format!(
                    "receipt {} is no render, and yet changes the truth",
                    receipt.id.short()
                ));
            }
            read.ids.push((receipt.id, receipt.world_model));
            read.succeeded
                .extend(receipt.origin.iter().chain(&receipt.rejects));
            parents.extend(receipt.parents());
            // An event's id may look like a receipt's, and a file may be named like one.
            let is_event = |cause: &&String| {
                receipt
                    .consumed
                    .iter()
                    .any(|event| event.as_str() == *cause)
            };
            let is_pruned = |slot: &Slot| {
                slot.edge()
                    .is_some_and(|(producer, _)| pruned.contains(&NodeName::from(producer).dir()))
            };
            let may_cite_pruned =
                !pruned.is_empty() && receipt.input_fingerprints.keys().any(is_pruned);
            if (receipt.wake.source == Source::Input || receipt.is_render()) && !may_cite_pruned {
                read.cited.extend(
                    receipt
                        .wake
                        .refs
                        .iter()
                        .filter(|cause| !is_event(cause))
                        .filter_map(|cause| cause.parse::<Digest>().ok()),
                );
            }
            read.consumed.append(&mut receipt.consumed);
            previous = Some(receipt);
        },
    )?;
    read.last = previous
        .filter(|last| !last.files.is_empty())
        .map(|last| (last.id, last.files));
    read.problems
        .extend(flaw.and_then(|flaw| bad_line(dir, flaw)));
    read.tips = read
        .ids
        .iter()
        .filter(|(id, _)| !parents.contains(id))
        .copied()
        .collect();
    for (id, _) in &read.ids {
        _ = parents.remove(id);
    }
    read.parents = parents.into_iter().collect();
    Ok(read)
}

fn bad_line(dir: &str, flaw: Flaw) -> Option<String> {
    let Flaw::BadLine {
        file,
        line,
        what,
        future,
    } = flaw
    else {
        return None;
    };
    Some(format!(
        "{dir}/{file}:{line} {what}{}",
        if future { "; upgrade git-prose" } else { "" }
    ))
}

/// Returns how many receipts the node has.
fn check_node(
    store: &Snapshot,
    dir: &NodeDir,
    tree: Oid,
    reads: &[Read],
    verdict: &mut Verdict,
) -> Result<usize> {
    let files = NodeFiles::at(store.objects(), tree);
    let path = store.root.node(dir);
    let mut problems: Vec<_> = reads
        .iter()
        .flat_map(|read| read.problems.clone())
        .collect();
    let ids: HashSet<_> = reads
        .iter()
        .flat_map(|read| &read.ids)
        .map(|(id, _)| *id)
        .collect();
    let parents: HashSet<_> = reads.iter().flat_map(|read| &read.parents).collect();
    let mut lost: Vec<_> = parents
        .iter()
        .filter(|id| !ids.contains(**id))
        .map(|id| id.short())
        .collect();
    if !lost.is_empty() {
        lost.sort();
        problems.push(format!(
            "its chain is broken: receipt {} is missing",
            text::list(&lost, 3)
        ));
    }
    // After a merge a receipt may be in several files, and it is a tip only if it is one in all of them.
    let mut tips: Vec<_> = reads
        .iter()
        .flat_map(|read| &read.tips)
        .filter(|(id, _)| !parents.contains(id))
        .collect();
    tips.retain(|tip| {
        reads
            .iter()
            .all(|read| read.tips.contains(tip) || !read.ids.contains(tip))
    });
    tips.sort();
    tips.dedup();

    let here = files.published()?.map(|published| published.world_model);
    if tips.len() > 1 {
        verdict.notes.push(Finding {
            node: dir.clone(),
            message: "its ledger is forked, as after a merge; the next pass joins it".to_owned(),
        });
    }
    if !tips.iter().any(|(_, named)| *named == here) && (here.is_some() || !tips.is_empty()) {
        let is_older = here.is_some()
            && reads
                .iter()
                .flat_map(|read| &read.ids)
                .any(|(_, named)| *named == here);
        let what = if is_older {
            "is that of an older receipt; a pass puts the newest back"
        } else {
            "matches no receipt"
        };
        problems.push(format!("{path}/published {what}"));
    }
    let last = reads
        .last()
        .and_then(|read| read.last.as_ref())
        .filter(|(id, _)| tips.iter().any(|(tip, _)| tip == id));
    for (file, hash) in last.into_iter().flat_map(|(_, files)| files) {
        let what = match store.project_hash(file)? {
            None => "deleted",
            Some(now) if now != *hash => "edited",
            Some(_) => continue,
        };
        verdict.notes.push(Finding {
            node: dir.clone(),
            message: format!("{file} was {what} after it was published"),
        });
    }
    if let Some(calls) = files.calls()?
        && files.naming(&calls)?.is_none()
    {
        problems.push(format!(
            "{path}/calls matches no receipt, so none of it will be reused"
        ));
    }
    let mut events = HashSet::default();
    let flaw = files.scan(&files.log_files(Log::Events)?, Event::parse, |event| {
        _ = events.insert(event.id)
    })?;
    problems.extend(flaw.and_then(|flaw| bad_line(&path, flaw)));
    let lost: Vec<_> = reads
        .iter()
        .flat_map(|read| &read.consumed)
        .filter(|id| !events.contains(*id))
        .collect();
    if !lost.is_empty() {
        problems.push(format!(
            "its receipts consumed events that its log lacks: {}",
            text::list(&lost, 3)
        ));
    }
    verdict
        .problems
        .extend(problems.into_iter().map(|message| Finding {
            node: dir.clone(),
            message,
        }));
    Ok(ids.len())
}
