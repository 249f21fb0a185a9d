//! The slot `log:<pathspec>`: people's commits that touched some paths.

use serde_json::{Value, json};

use super::{NodeFiles, Result, Snapshot, is_ours};
use crate::host::git::{Objects, Oid, join};
use crate::pure::id::{Digest, Instant, Slot, Token};
use crate::pure::ledger::Standing;

/// How many a first render is told of, and one after history was rewritten.
const AT_FIRST: usize = 100;
const MAX_FILES: usize = 1000;

pub struct Commits {
    pub slot: Slot,
    pub token: Option<Token>,
    /// Those since the last render, newest first. `None` if a shallow clone lacks some.
    pub new: Option<Vec<Oid>>,
    pathspecs: Vec<String>,
}

impl Commits {
    fn of(store: &Snapshot, pathspec: &str) -> Self {
        let slot = Slot::from(format!("log:{pathspec}"));
        let project = &store.root.project;
        let from_top = |given: &String| {
            let magic = [":!", ":^"]
                .into_iter()
                .find(|magic| given.starts_with(magic))
                .map_or(0, str::len);
            let magic = if given.starts_with(":(") {
                given.find(')').map_or(0, |at| at + 1)
            } else {
                magic
            };
            format!("{}{}", &given[..magic], join(project, &given[magic..]))
        };
        let mut pathspecs: Vec<_> = shlex::split(pathspec)
            .unwrap_or_default()
            .iter()
            .map(from_top)
            .collect();
        pathspecs.extend(pathspecs.is_empty().then(|| join(project, ".")));
        pathspecs.extend([
            format!(":(exclude,literal){}", store.root.path("state")),
            ":(exclude,glob)**/state/world-model/**".to_owned(),
        ]);
        Self {
            slot,
            token: None,
            new: Some(Vec::new()),
            pathspecs,
        }
    }

    /// The commits along first parents, after `from` and up to `to`, that would wake a reader of the pathspec.
    pub fn touching(
        store: &Snapshot,
        pathspec: &str,
        from: Oid,
        to: Oid,
    ) -> Result<foldhash::HashSet<Oid>> {
        let range = [
            "--first-parent".to_owned(),
            to.to_string(),
            format!("^{from}"),
        ];
        Ok(Self::of(store, pathspec)
            .list(store, &range, usize::MAX)?
            .into_iter()
            .flatten()
            .collect())
    }

    pub fn read(
        store: &Snapshot,
        pathspec: &str,
        published: &[String],
        standing: &Standing,
        node: NodeFiles,
    ) -> Result<Self> {
        let mut commits = Self::of(store, pathspec);
        let Some(head) = store.base else {
            return Ok(commits);
        };

        let last = standing
            .last_key()
            .and_then(|key| key.token(commits.slot.as_str()));
        let newest = commits.list(store, &[head.to_string()], 1)?;
        commits.token = newest
            .as_ref()
            .and_then(|found| found.first())
            .map(Token::of);
        if newest.is_none() {
            // History ends too soon to tell. If the paths hold what they did at the last render, that stands.
            let note = commits.note(store, published, last)?;
            commits.token = last.cloned();
            commits.new = node.watched_text()?.contains(&note).then(Vec::new);
        } else if commits.token.as_ref() != last {
            let since = last.and_then(|token| token.as_str().parse::<Oid>().ok());
            commits.new = match since
                .map(|old| {
                    Ok::<_, super::Error>(
                        store
                            .repo
                            .merge_base(old, head)?
                            .filter(|base| *base == old),
                    )
                })
                .transpose()?
                .flatten()
            {
                Some(old) => {
                    commits.list(store, &[head.to_string(), format!("^{old}")], usize::MAX)?
                }
                None if since.is_some() && store.repo.is_shallow() => None,
                None => commits.list(store, &[head.to_string()], AT_FIRST)?,
            };
        }
        Ok(commits)
    }

    /// `None` if it meets the end of a shallow history, where a commit seems to add every file.
    fn list(&self, store: &Snapshot, range: &[String], most: usize) -> Result<Option<Vec<Oid>>> {
        let ends = store.repo.shallow_ends();
        let mut found = Vec::new();
        let mut skipped = 0;
        loop {
            let page = (skipped * 4).max(most.saturating_mul(2).min(1 << 20));
            let options = [
                "rev-list",
                &format!("--skip={skipped}"),
                &format!("--max-count={page}"),
            ];
            let listed = store
                .repo
                .git
                .command(options)
                .args(range)
                .args(["--"])
                .args(&self.pathspecs)
                .env("GIT_LITERAL_PATHSPECS", "0")
                .text()?;
            for id in listed.lines().filter_map(|hex| hex.parse().ok()) {
                if ends.contains(&id) && !store.objects().commit(id)?.parents.is_empty() {
                    return Ok(None);
                }
                found.extend((!is_ours(store.objects(), id)?).then_some(id));
                if found.len() == most {
                    return Ok(Some(found));
                }
            }
            if listed.lines().count() < page {
                return Ok(Some(found));
            }
            skipped += page;
        }
    }

    /// A section for `watched.txt`: the token, and a hash of what the paths hold apart from the node's own files.
    pub fn note(
        &self,
        store: &Snapshot,
        published: &[String],
        token: Option<&Token>,
    ) -> Result<String> {
        let trees = [store.objects().empty_tree(), store.tree].map(|tree| tree.to_string());
        let own = published
            .iter()
            .flat_map(|glob| crate::pure::glob::Glob(glob).alternatives());
        let own = own.map(|glob| format!(":(exclude,glob){}", join(&store.root.project, &glob)));
        let call = store
            .repo
            .git
            .command(["diff-tree", "-r", "-z", "--no-renames"])
            .args(trees)
            .args(["--"])
            .args(&self.pathspecs)
            .args(own);
        let content = (!store.objects().is_in_memory(store.tree))
            .then(|| call.env("GIT_LITERAL_PATHSPECS", "0").run())
            .transpose()?;
        Ok(format!(
            "# {}\n{} {}\n",
            self.slot,
            token.map_or("none", Token::as_str),
            Digest::of(content.unwrap_or_default())
        ))
    }

    /// For `PROSE_RENDER`.
    pub fn describe(&self, objects: &Objects, root: &super::Root) -> Result<Value> {
        let describe = |id: &Oid| {
            let commit = objects.commit(*id)?;
            let parent = commit
                .parents
                .first()
                .map(|parent| objects.commit(*parent))
                .transpose()?;
            let paths = objects.changed_paths(
                parent.map_or(objects.empty_tree(), |parent| parent.tree),
                commit.tree,
            )?;
            let files: Vec<_> = paths
                .iter()
                .filter(|path| !root.is_state(path))
                .filter_map(|path| root.in_project(path))
                .take(MAX_FILES)
                .collect();
            let (subject, body) = commit
                .message
                .split_once("\n\n")
                .unwrap_or((&commit.message, ""));
            let subject = subject.trim().replace('\n', " ");
            let date = Instant::from_unix(commit.time);
            Ok(
                json!({ "id": id, "author": commit.author, "date": date, "subject": subject, "body": body.trim(), "files": files }),
            )
        };
        self.new.iter().flatten().map(describe).collect()
    }
}
