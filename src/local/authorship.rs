//! Which versions of files a person wrote in this clone. Anyone can put any name on a commit, so only the reflog counts.

use foldhash::{HashMap, HashSet};

use super::{Context, Result, Seen};
use crate::host::git::{File, Objects, Oid, Repo};
use crate::store;

/// A commit further back than this counts as someone else's.
const MAX_OWN_COMMITS: usize = 500;

/// Those of `files` that `git commit` made in this clone, and that no commit from elsewhere holds. So a file that was
/// checked out of another's commit, or that outlived a soft reset, does not become the user's by being committed again.
pub fn written_here(context: &Context, files: &[File], seen: &Seen) -> Result<Vec<File>> {
    let objects = &context.repo.objects;
    let reflog = Reflog::read(context, seen)?;
    let wanted = Wanted::new(files);
    let mut own = HashMap::default();
    for &(commit, base) in reflog.own.iter().take(MAX_OWN_COMMITS) {
        for file in wanted.brought(objects, commit, base.as_slice())? {
            if !is_moved_unseen(objects, file, base, commit, seen)? {
                own.insert(&file.path, file);
            }
        }
    }
    if own.is_empty() {
        return Ok(Vec::new());
    }
    for commit in touching(context, &reflog, own.keys().copied())? {
        if !reflog.made_here.contains(&commit) {
            for file in wanted.brought(objects, commit, &objects.commit(commit)?.parents)? {
                own.remove(&file.path);
            }
        }
    }
    Ok(own.into_values().cloned().collect())
}

/// What the reflogs of `HEAD` and of the branches say.
#[derive(Default)]
struct Reflog {
    /// Newest first: a person's commit, and the one that it was made from.
    own: Vec<(Oid, Option<Oid>)>,
    /// Those, and the commits that only repeat the changes of others that are in this clone, as a rebase's do.
    made_here: HashSet<Oid>,
    all: HashSet<Oid>,
}

impl Reflog {
    fn read(context: &Context, seen: &Seen) -> Result<Self> {
        let repo = &context.repo;
        let log = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gD %gs",
            "HEAD",
        ];
        let text = repo
            .git
            .command(log)
            .args(without_side(context, ""))
            .args(["--branches", "--"])
            .answer()?;
        let mut reflog = Self::default();
        let mut last_tips = HashMap::default();
        for line in text.as_deref().unwrap_or_default().lines().rev() {
            let mut fields = line.splitn(3, ' ');
            let Some(commit) = fields.next().and_then(|id| id.parse().ok()) else {
                continue;
            };
            let name = fields
                .next()
                .and_then(|selector| selector.split("@{").next());
            let before = last_tips.insert(name, commit);
            reflog.add(
                repo,
                commit,
                before,
                fields.next().unwrap_or_default(),
                seen,
            )?;
        }
        reflog.own.reverse();
        Ok(reflog)
    }

    /// `before` is where the ref was until this entry.
    fn add(
        &mut self,
        repo: &Repo,
        commit: Oid,
        before: Option<Oid>,
        message: &str,
        seen: &Seen,
    ) -> Result<()> {
        self.all.insert(commit);
        if message.starts_with("prose: move the amend") {
            let mut theirs = commit;
            while store::is_ours(&repo.objects, theirs)?
                && let [parent] = repo.objects.commit(theirs)?.parents[..]
            {
                theirs = parent;
            }
            self.made_here.insert(theirs);
        }
        let action = message.split(':').next().unwrap_or_default();
        let is_commit = matches!(action, "commit" | "commit (initial)" | "commit (amend)");
        let is_repeat = [
            "(pick)",
            "(reword)",
            "(edit)",
            "(squash)",
            "(fixup)",
            "(continue)",
            "(cherry-pick)",
        ]
        .iter()
        .any(|step| action.ends_with(step))
            || (action == "cherry-pick" && message != "cherry-pick: fast-forward");
        let is_new = (is_commit || is_repeat) && self.made_here.insert(commit);
        if !is_new || !is_commit {
            return Ok(());
        }
        let Some(found) = repo.objects.commit_if_here(commit)? else {
            return Ok(());
        };
        let base = match (action, before) {
            ("commit (amend)", None) => return Ok(()),
            ("commit (amend)", amended) => amended,
            _ => found.parents.first().copied(),
        };
        if !base.is_some_and(|base| seen.is_borrowing(base)) {
            self.own.push((commit, base));
        }
        Ok(())
    }
}

/// A side branch repeats the changes of its source, in commits of ours. `prefix` is what git wants before its name.
fn without_side(context: &Context, prefix: &str) -> Option<String> {
    context
        .settings
        .to
        .as_ref()
        .map(|side| format!("--exclude={prefix}{side}"))
}

/// The commits that change one of these paths, of all that a ref, a reflog or the last fetch reaches.
fn touching<'a>(
    context: &Context,
    reflog: &Reflog,
    paths: impl Iterator<Item = &'a String>,
) -> Result<Vec<Oid>> {
    let repo = &context.repo;
    let fetched = std::fs::read_to_string(repo.git_dir.join("FETCH_HEAD")).unwrap_or_default();
    let fetched = fetched
        .lines()
        .filter_map(|line| line.split('\t').next()?.parse::<Oid>().ok());
    let mut lines: Vec<_> = reflog
        .all
        .iter()
        .copied()
        .chain(fetched)
        .map(|tip| tip.to_string())
        .collect();
    lines.push("--".to_owned());
    lines.extend(paths.cloned());
    let options = [
        "rev-list",
        "--full-history",
        "--ignore-missing",
        "--exclude=refs/stash",
        "--exclude=refs/prose/*",
    ];
    let call = repo
        .git
        .command(options)
        .args(without_side(context, "refs/heads/"))
        .args(["--all", "--stdin"]);
    let listed = call
        .env("GIT_LITERAL_PATHSPECS", "1")
        .input(lines.join("\n") + "\n")
        .text()?;
    Ok(listed.lines().filter_map(|id| id.parse().ok()).collect())
}

/// Whether the commit only renamed the file, from a version that the user has not agreed to.
fn is_moved_unseen(
    objects: &Objects,
    file: &File,
    base: Option<Oid>,
    commit: Oid,
    seen: &Seen,
) -> Result<bool> {
    let mut is_moved = false;
    let new_tree = tree_of(objects, Some(commit))?;
    objects.compare(
        "",
        tree_of(objects, base)?,
        new_tree,
        &|_| true,
        &mut |path, old, _| {
            let same = old.filter(|old| old.id == file.entry.id);
            is_moved |= same.is_some_and(|entry| !seen.has(&File { path, entry }));
        },
    )?;
    Ok(is_moved)
}

fn tree_of(objects: &Objects, commit: Option<Oid>) -> Result<Option<Oid>> {
    let Some(commit) = commit else {
        return Ok(None);
    };
    Ok(objects.commit_if_here(commit)?.map(|commit| commit.tree))
}

/// The files that are asked about, and the directories that lead to them.
struct Wanted<'a> {
    files: HashMap<&'a str, &'a File>,
    dirs: HashSet<&'a str>,
}

impl<'a> Wanted<'a> {
    fn new(files: &'a [File]) -> Self {
        let above = |file: &'a File| file.path.match_indices('/').map(|(at, _)| &file.path[..at]);
        Self {
            files: files
                .iter()
                .map(|file| (file.path.as_str(), file))
                .collect(),
            dirs: files.iter().flat_map(above).collect(),
        }
    }

    /// Those that the commit holds, and none of `bases` does.
    fn brought(&self, objects: &Objects, commit: Oid, bases: &[Oid]) -> Result<Vec<&'a File>> {
        let mut brought = Vec::new();
        let old_tree = tree_of(objects, bases.first().copied())?;
        let new_tree = tree_of(objects, Some(commit))?;
        objects.compare(
            "",
            old_tree,
            new_tree,
            &|dir| self.dirs.contains(dir),
            &mut |path, old, new| {
                let Some(&file) = self.files.get(path.as_str()) else {
                    return;
                };
                if new.is_some_and(|new| new.id == file.entry.id)
                    && old.is_none_or(|old| old.id != file.entry.id)
                {
                    brought.push(file);
                }
            },
        )?;
        for base in bases.iter().skip(1) {
            let tree = tree_of(objects, Some(*base))?;
            brought.retain(|file| {
                objects
                    .entry(tree, &file.path)
                    .ok()
                    .flatten()
                    .is_none_or(|it| it.id != file.entry.id)
            });
        }
        Ok(brought)
    }
}
