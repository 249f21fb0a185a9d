//! Gets git's merges past `state/`. Which side's truth is right is not decided here: both ledgers
//! are kept whole, and the next pass joins them.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use crate::local::CommitLock;
use crate::outside::git::{Edits, Entry, Repo, Staged};
use crate::pure::id::Digest;
use crate::pure::ledger;
use crate::store::{Result, Root};

/// Sets up a merge driver in this clone, so that a pull does not stop at a truth.
pub fn install_driver(repo: &Repo, root: &Root) -> Result<()> {
    // Our side stays in history whatever happens. Theirs does not after a rebase or a squash, unless
    // it is taken, and the join must be able to find both.
    for (key, value) in [
        (
            "merge.prose.name",
            "git-prose: leave the choice to the next pass",
        ),
        ("merge.prose.driver", "cp %B %A"),
    ] {
        if repo.config(key).as_deref() != Some(value) {
            repo.git.command(["config", "--local", key, value]).run()?;
        }
    }
    let line = |files: &str| {
        let pattern = crate::pure::glob::literal_pattern(&root.dir, &format!("state/{files}"));
        format!(
            "\"{}\" merge=prose",
            pattern.replace('\\', "\\\\").replace('"', "\\\"")
        )
    };
    Ok(repo.add_info_lines(
        "attributes",
        &[
            "world-model/*/published/**",
            "world-model/*/calls/**",
            "agents/**",
        ]
        .map(line),
    )?)
}

/// Settles and stages every conflict under `state/`, and those in published files where both sides are a
/// render's. Returns their paths.
pub fn resolve_conflicts(repo: &Repo, root: &Root) -> Result<Vec<String>> {
    let mut conflicts: BTreeMap<String, [Option<Entry>; 4]> = BTreeMap::new();
    let staged = if repo.work_dir.is_some() {
        repo.staged(&root.project)?
    } else {
        Vec::new()
    };
    for staged in staged
        .iter()
        .filter(|staged| (1..=3).contains(&staged.stage))
    {
        conflicts.entry(staged.path.clone()).or_default()[usize::from(staged.stage)] =
            Some(staged.entry);
    }
    let mut edits = Edits::new();
    let claims = if conflicts.keys().all(|path| root.is_state(path)) {
        Claims::default()
    } else {
        claims(repo, root, &staged)?
    };
    for (path, [_, _, ours, theirs]) in conflicts {
        if !root.is_state(&path) {
            let is_newest = |side: Option<Entry>| {
                let hash = Digest::of(&**repo.objects.read(side?.id).ok()?);
                claims
                    .get(&(root.in_project(&path)?.to_owned(), hash))
                    .copied()
            };
            match (is_newest(ours), is_newest(theirs)) {
                // No join would put ours back, as when git has followed a rename and their render is another node's.
                (Some(true), Some(false)) => edits.extend([(path, ours)]),
                (Some(_), Some(_)) => edits.extend([(path, theirs)]),
                _ => {}
            }
            continue;
        }
        let is_lines = !path.contains("/published/")
            && (path.ends_with(".jsonl") || path.ends_with(".gitattributes"));
        let settled = match (ours, theirs) {
            (Some(ours), Some(theirs)) if is_lines => {
                let (ours, theirs) = (repo.objects.read(ours.id)?, repo.objects.read(theirs.id)?);
                let mut seen = HashSet::default();
                let lines = ledger::lines(&ours)
                    .chain(ledger::lines(&theirs))
                    .filter(|(_, line)| seen.insert(*line));
                Some(Entry::file(
                    repo.objects.put_blob(
                        lines
                            .flat_map(|(_, line)| [line, b"\n"].concat())
                            .collect::<Vec<_>>(),
                    )?,
                ))
            }
            _ if is_lines => ours.or(theirs),
            _ => theirs,
        };
        edits.insert(path, settled);
    }
    if !edits.is_empty() {
        repo.objects
            .persist(edits.values().flatten().map(|entry| entry.id))?;
        repo.overwrite(&edits, &CommitLock::acquire(repo)?.0)?;
    }
    Ok(edits.into_keys().collect())
}

/// Each version of a file that a receipt names, and whether that receipt is a tip of its ledger.
type Claims = HashMap<(String, Digest), bool>;

fn claims(repo: &Repo, root: &Root, staged: &[Staged]) -> Result<Claims> {
    let mut receipts = Vec::<ledger::Receipt>::new();
    for log in staged
        .iter()
        .filter(|log| root.is_state(&log.path) && log.path.ends_with("/receipts.jsonl"))
    {
        let bytes = repo.objects.read(log.entry.id)?;
        receipts.extend(
            ledger::lines(&bytes).filter_map(|(_, line)| serde_json::from_slice(line).ok()),
        );
    }
    let cited: HashSet<_> = receipts.iter().flat_map(ledger::Receipt::parents).collect();
    let mut claims = Claims::default();
    for receipt in receipts {
        let is_tip = !cited.contains(&receipt.id);
        receipt
            .files
            .into_iter()
            .for_each(|claim| *claims.entry(claim).or_default() |= is_tip);
    }
    Ok(claims)
}
