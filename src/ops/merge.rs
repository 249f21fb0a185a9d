//! Gets git's merges past `state/` and past published files: the driver, and `resolve`.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::host::git::{Edits, Entry, Oid, Repo, Staged};
use crate::local::CommitLock;
use crate::pure::{glob, ledger};
use crate::store::merge::{self, Sides};
use crate::store::{NOTES, Result, Root, merge_memory};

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
    let line = |files: &str, driver: &str| {
        let pattern = glob::literal_pattern(&root.dir, &format!("state/{files}"));
        format!(
            "\"{}\" merge={driver}",
            pattern.replace('\\', "\\\\").replace('"', "\\\"")
        )
    };
    let whole = [
        "world-model/*/published/**",
        "world-model/*/calls/**",
        "agents/**",
    ];
    let whole = whole.map(|files| line(files, "prose"));
    let notes = NOTES.map(|ending| line(&format!("agents/**/*{ending}"), "union"));
    Ok(repo.add_info_lines("attributes", &[whole, notes].concat())?)
}

/// Settles and stages every conflict under `state/`, and those in files that renders changed. Returns their paths.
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
    let mut edits = if conflicts.is_empty() {
        Edits::new()
    } else {
        verdicts(repo, root, &staged)?
    };
    // Both ledgers are kept whole, and the next pass joins them.
    for (path, &[_, base, ours, theirs]) in conflicts.iter().filter(|(path, _)| root.is_state(path))
    {
        let is_lines = !path.contains("/published/")
            && (path.ends_with(".jsonl") || path.ends_with(".gitattributes"));
        let settled = match (ours, theirs) {
            _ if path.starts_with(&root.path(Root::MEMORIES)) => {
                merge_memory(&repo.objects, path, [base, ours, theirs])?
            }
            (Some(ours), Some(theirs)) if is_lines => {
                let ours = repo.objects.read(ours.id)?;
                let theirs = repo.objects.read(theirs.id)?;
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
        edits.entry(path.clone()).or_insert(settled);
    }
    if !edits.is_empty() {
        repo.objects
            .persist(edits.values().flatten().map(|entry| entry.id))?;
        repo.overwrite(&edits, &CommitLock::acquire(repo)?.0)?;
    }
    Ok(conflicts
        .into_keys()
        .filter(|path| edits.contains_key(path))
        .collect())
}

/// What our merge makes of each group of nodes in which git has a conflict, unless a person has begun to settle it.
fn verdicts(repo: &Repo, root: &Root, staged: &[Staged]) -> Result<Edits> {
    let objects = &repo.objects;
    let mut edits = Edits::new();
    let Some(sides) = sides_under_way(repo)? else {
        return Ok(edits);
    };
    let merged = merge::commits(repo, &sides)?;
    let by_git = repo
        .git
        .command(["rev-parse", "-q", "--verify", "AUTO_MERGE"])
        .answer()?
        .and_then(|id| id.parse().ok());
    let trees = [
        objects.commit(sides.ours)?.tree,
        objects.commit(sides.theirs)?.tree,
    ];
    for group in &merged.groups {
        let is_in_group = |path: &str| {
            group.iter().any(|it| {
                path.strip_prefix(it)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        let staged: Vec<_> = staged.iter().filter(|it| is_in_group(&it.path)).collect();
        let mut is_ours_to_settle = staged.iter().any(|it| it.stage > 0);
        for path in group.iter().filter(|path| !root.is_state(path)) {
            // Older versions of git do not record what they left in a file that conflicts.
            let mut is_untouched =
                by_git.is_none() && staged.iter().any(|it| it.stage > 0 && it.path == *path);
            for tree in trees.into_iter().chain(by_git) {
                is_untouched = is_untouched || repo.disk_holds(path, objects.entry(tree, path)?)?;
            }
            is_ours_to_settle &= is_untouched;
        }
        if !is_ours_to_settle {
            continue;
        }
        edits.extend(staged.iter().map(|it| (it.path.clone(), None)));
        for path in group {
            match objects.entry(merged.tree, path)? {
                Some(entry) if let Some(dir) = entry.as_dir() => {
                    let files = objects.files_where(dir, path, &|_| true, &|_| true)?;
                    edits.extend(files.into_iter().map(|file| (file.path, Some(file.entry))));
                }
                Some(entry) => drop(edits.insert(path.clone(), Some(entry))),
                None => {}
            }
        }
    }
    // Where people changed the same line, it is for people to choose.
    edits.retain(|path, _| !merged.conflicts.contains(path));
    Ok(edits)
}

/// The commits of the merge, squash, rebase or cherry-pick that git has stopped in.
fn sides_under_way(repo: &Repo) -> Result<Option<Sides<'static>>> {
    let objects = &repo.objects;
    let Some(ours) = repo.resolve("HEAD")? else {
        return Ok(None);
    };
    let squashed = || -> Option<Oid> {
        let message = std::fs::read_to_string(repo.git_dir.join("SQUASH_MSG")).ok()?;
        message
            .lines()
            .find_map(|line| line.strip_prefix("commit ")?.parse().ok())
    };
    let mark = if repo.operation_under_way()? == Some("rebase") {
        "REBASE_HEAD"
    } else {
        "CHERRY_PICK_HEAD"
    };
    let (theirs, base) = if let Some(other) = repo.rev_parse("MERGE_HEAD")?.or_else(squashed) {
        (other, repo.merge_base(ours, other)?)
    } else if let Some(picked) = repo.rev_parse(mark)? {
        (picked, objects.commit(picked)?.parents.first().copied())
    } else {
        return Ok(None);
    };
    let base = base
        .map(|base| objects.commit_if_here(base))
        .transpose()?
        .flatten();
    Ok(base.map(|base| Sides {
        base: base.tree,
        ours,
        theirs,
        earlier: &[],
    }))
}
