//! Tells which side of a forked ledger has rendered from a person's edit of a published file.

use foldhash::HashSet;

use super::history::tips_of_history;
use super::outputs::hash;
use super::{History, Owners, Result, Snapshot};
use crate::outside::git::{Entry, Oid, join};
use crate::pure::id::Digest;
use crate::pure::ledger::{Ledger, Receipt};

/// Whether a file of `tip` goes back to a person's edit that was made since the ledger forked.
pub(super) fn builds_on_correction(
    store: &Snapshot,
    ledger: &Ledger,
    tip: &Receipt,
) -> Result<bool> {
    for (path, &newest) in &tip.files {
        let version = |receipt: &Receipt| receipt.files.get(path).copied();
        let others = ledger.tips().into_iter().filter(|other| other.id != tip.id);
        let theirs: HashSet<_> = others
            .flat_map(|other| ledger.chain(other))
            .filter_map(version)
            .collect();
        let ours: HashSet<_> = ledger
            .chain(tip)
            .filter_map(version)
            .filter(|it| !theirs.contains(it))
            .collect();
        if !ours.contains(&newest) {
            continue;
        }
        let is_edited =
            match version_before(store, &join(&store.root.project, path), newest, &ours)? {
                Start::Version(start) => !ledger
                    .receipts()
                    .iter()
                    .any(|receipt| version(receipt) == Some(start)),
                Start::Added(commit) => takes_over_correction(store, commit)?,
                Start::Unknown => false,
            };
        if is_edited {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What a file's renders started from.
enum Start {
    Version(Digest),
    /// This commit added the file.
    Added(Oid),
    Unknown,
}

/// Whether a commit deleted a published file that a person had edited, as it does when the file moves with its member.
fn takes_over_correction(store: &Snapshot, commit: Oid) -> Result<bool> {
    let objects = store.objects();
    let commit = objects.commit(commit)?;
    let Some(&parent) = commit.parents.first() else {
        return Ok(false);
    };
    if objects.commit_if_here(parent)?.is_none() {
        return Ok(false);
    }
    let before = Snapshot::at(store.repo, store.root, Some(parent))?;
    let mut deleted = Vec::new();
    objects.compare(
        "",
        Some(before.tree),
        Some(commit.tree),
        &|_| true,
        &mut |path, _, new| {
            deleted.extend(
                store
                    .root
                    .in_project(&path)
                    .filter(|_| new.is_none())
                    .map(str::to_owned),
            );
        },
    )?;
    let owners = if deleted.is_empty() {
        Owners::default()
    } else {
        Owners::read(&before)?
    };
    for path in &deleted {
        for owner in owners.of(path) {
            if before
                .standing(owner)?
                .files
                .get(path)
                .is_some_and(|it| before.project_hash(path).ok() != Some(Some(*it)))
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Follows a file back from its version `newest`, to the first version that is not among `passed`.
fn version_before(
    store: &Snapshot,
    path: &str,
    newest: Digest,
    passed: &HashSet<Digest>,
) -> Result<Start> {
    let objects = store.objects();
    let mut versions = History::of(
        objects,
        path.to_owned(),
        tips_of_history(store)?,
        usize::MAX,
    );
    let mut place = versions.next()?;
    while let Some((_, entry)) = place
        && hash(objects, Some(entry))? != Some(newest)
    {
        place = versions.next()?;
    }
    let mut start = Start::Unknown;
    while let Some((commit, entry)) = place {
        let version = hash(objects, Some(entry))?;
        if !version.is_some_and(|version| passed.contains(&version)) {
            return Ok(version.map_or(Start::Unknown, Start::Version));
        }
        (start, place) = (
            Start::Added(commit),
            parent_with(store, path, commit, entry)?,
        );
    }
    Ok(start)
}

/// The parent from which a commit has this entry, or else the first that has the path, with what it has there.
fn parent_with(
    store: &Snapshot,
    path: &str,
    commit: Oid,
    entry: Entry,
) -> Result<Option<(Oid, Entry)>> {
    let objects = store.objects();
    let mut parents = Vec::new();
    for id in objects.commit(commit)?.parents {
        if let Some(parent) = objects.commit_if_here(id)? {
            parents.extend(objects.entry(parent.tree, path)?.map(|entry| (id, entry)));
        }
    }
    Ok(parents
        .iter()
        .find(|(_, other)| *other == entry)
        .or(parents.first())
        .copied())
}
