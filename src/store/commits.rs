//! The slot `log:<pathspec>`: people's commits that touched some paths.

use foldhash::HashMap;
use serde_json::{Value, json};

use super::tags::{Kept, Tags};
use super::{NodeFiles, Result, Snapshot, is_ours};
use crate::host::git::{Git, Objects, Oid, join};
use crate::pure::changelog::Document;
use crate::pure::id::{Digest, Instant, Slot, Token};
use crate::pure::ledger::Standing;
use crate::pure::{edit, text};

/// How many a first render is told of, and one after history was rewritten.
const AT_FIRST: usize = 100;
const MAX_FILES: usize = 1000;
/// The commits of one render share this many characters of diff, each within the next two.
const MAX_DIFFS: usize = 32 << 10;
const MIN_DIFF: usize = 200;
const MAX_DIFF: usize = 8 << 10;

#[derive(Clone)]
pub struct Commits {
    pub slot: Slot,
    pub token: Option<Token>,
    /// Those since the last render, newest first. `None` if a shallow clone lacks some.
    pub new: Option<Vec<Oid>>,
    pub tags: Tags,
    /// For a changelog: some commit came after the release that it takes now.
    pub goes_past_tag: bool,
    /// A changelog must render again, for the commits or the releases after this one.
    pub has_more: bool,
    /// The token once it has taken every commit.
    final_token: Option<Token>,
    pathspecs: Vec<String>,
    git: Git,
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
            tags: Tags::none(&slot),
            goes_past_tag: false,
            has_more: false,
            final_token: None,
            git: store.repo.git.clone(),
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

    /// `changelog` is the path of the one that the node keeps. Its commits come one release at a time.
    pub fn read(
        store: &Snapshot,
        pathspec: &str,
        published: &[String],
        changelog: Option<&str>,
        standing: &Standing,
        node: NodeFiles,
    ) -> Result<Self> {
        let mut commits = Self::of(store, pathspec);
        let Some(head) = store.base else {
            return Ok(commits);
        };
        let mut kept = None;
        if let Some(path) = changelog {
            let from_top = join(&store.root.project, path);
            let bytes = store.objects().file(store.tree, &from_top)?;
            let text = Document::new(&String::from_utf8_lossy(&bytes.unwrap_or_default()));
            kept = Some(Kept { path, text });
            // Neither an edit of the changelog nor of its own contract is a change to tell of.
            let root = &store.root.dir;
            let own_root = Some(root).filter(|root| **root != store.root.project);
            let own = [&from_top].into_iter().chain(own_root);
            let own = own.map(|path| format!(":(exclude,literal){path}"));
            commits.pathspecs.extend(own);
        }
        commits.tags = Tags::read(store, &commits.slot, standing, node, kept.as_ref())?;
        let after = |old: Option<Oid>| {
            let ends = commits.tags.released.iter().copied().chain(old);
            let start = ["--ignore-missing".to_owned(), head.to_string()];
            let range = start.into_iter().chain(ends.map(|id| format!("^{id}")));
            range.collect::<Vec<_>>()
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
                            // After an amend or a rebase, a changelog still has the commits before it.
                            .filter(|base| *base == old || kept.is_some()),
                    )
                })
                .transpose()?
                .flatten()
            {
                Some(old) => commits.list(store, &after(Some(old)), usize::MAX)?,
                None if since.is_some() && store.repo.is_shallow() => None,
                None => commits.list(store, &after(None), AT_FIRST)?,
            };
        }
        commits.final_token.clone_from(&commits.token);
        if let Some(release) = commits.tags.new.first().filter(|_| kept.is_some()) {
            let since_tag = [head.to_string(), format!("^{}", release.tag.commit)];
            let later = commits.list(store, &since_tag, 1)?;
            commits.goes_past_tag = later.is_none_or(|later| !later.is_empty());
            commits.has_more = commits.tags.has_more;
            // The token stays behind, and the next render leaves out the commits of this release.
            if let Some(new) = &mut commits.new
                && new.iter().any(|id| release.later.contains(id))
            {
                new.retain(|id| !release.later.contains(id));
                commits.token = last.cloned();
                commits.has_more = true;
            }
        }
        Ok(commits)
    }

    /// The tokens of its two slots once a changelog has rendered for every release and commit.
    pub fn final_tokens(&self) -> [(Slot, Option<Token>); 2] {
        [
            (self.slot.clone(), self.final_token.clone()),
            (self.tags.slot.clone(), self.tags.final_token.clone()),
        ]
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
        let new = self.new.as_deref().unwrap_or_default();
        let changed = self.changed_files(new)?;
        let room = (MAX_DIFFS / new.len().max(1)).clamp(MIN_DIFF, MAX_DIFF);
        let describe = |id: &Oid| {
            let commit = objects.commit(*id)?;
            let parent = commit
                .parents
                .first()
                .map(|parent| objects.commit(*parent))
                .transpose()?;
            let trees = [
                parent.map_or(objects.empty_tree(), |it| it.tree),
                commit.tree,
            ];
            let paths = objects.changed_paths(trees[0], trees[1])?;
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
            let tags = self.tags.all.iter().filter(|tag| tag.commit == *id);
            let release = self.tags.new.iter().find(|tag| !tag.later.contains(id));
            let followed = changed.get(id).map(Vec::as_slice).unwrap_or_default();
            Ok(json!({
                "id": id,
                "author": commit.author,
                "date": date,
                "subject": subject,
                "body": body.trim(),
                "files": files,
                "tags": tags.map(|tag| &tag.name).collect::<Vec<_>>(),
                "released_in": release.map(|it| &it.tag.name),
                "diff": diff(objects, trees, followed, room)?,
            }))
        };
        new.iter().map(describe).collect()
    }

    /// The files within the pathspec that each commit changed. A merge has none, since its commits are listed too.
    fn changed_files(&self, commits: &[Oid]) -> Result<HashMap<Oid, Vec<String>>> {
        let mut changed = HashMap::<_, Vec<_>>::default();
        if commits.is_empty() {
            return Ok(changed);
        }
        let options = [
            "diff-tree",
            "--stdin",
            "--root",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            "--",
        ];
        let ids: String = commits.iter().map(|id| format!("{id}\n")).collect();
        let call = self.git.command(options).args(&self.pathspecs);
        let mut commit = None;
        for record in call
            .env("GIT_LITERAL_PATHSPECS", "0")
            .input(ids)
            .records()?
        {
            match (
                record.parse().ok().filter(|id| commits.contains(id)),
                commit,
            ) {
                (Some(next), _) => commit = Some(next),
                (None, Some(commit)) => changed.entry(commit).or_default().push(record),
                (None, None) => {}
            }
        }
        Ok(changed)
    }
}

/// How these files differ between two trees, in about `room` characters, which the files share.
fn diff(objects: &Objects, trees: [Oid; 2], paths: &[String], room: usize) -> Result<String> {
    let is_shown = |path: &&String| {
        let name = path.rsplit('/').next().unwrap_or_default();
        !(name.starts_with(".env") || name.ends_with(".lock") || name.contains("-lock."))
    };
    let paths: Vec<_> = paths.iter().filter(is_shown).collect();
    let mut diff = String::new();
    for (place, path) in paths.iter().enumerate() {
        let left = room.saturating_sub(diff.len());
        if left == 0 {
            diff += &format!("and {}\n", text::count(paths.len() - place, "more file"));
            break;
        }
        let [old, new] = trees.map(|tree| objects.file(tree, path));
        let hunks = edit::unified(&old?.unwrap_or_default(), &new?.unwrap_or_default());
        let hunks = hunks.unwrap_or_else(|| "(too large, or not text)".to_owned());
        let share = (left / (paths.len() - place)).max(MIN_DIFF);
        diff += &format!("--- {path}\n{}\n", text::cut(hunks.trim_end(), share));
    }
    Ok(diff)
}
