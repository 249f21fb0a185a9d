//! The commits that changed a file, back through its renames. git is asked once for each directory.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::host::git::Oid;
use crate::store::{Result, Snapshot};

/// Files that were renamed more often than this are followed no further.
const MAX_RENAMES: usize = 20;

/// What one commit did to one file. Paths are from the top.
#[derive(Clone)]
pub struct Revision {
    pub commit: Oid,
    pub path: String,
    pub before: Option<Oid>,
    pub after: Option<Oid>,
    renamed_from: Option<String>,
}

#[derive(Default)]
pub struct Revisions {
    /// By directory, and then by path, newest first.
    listed: HashMap<String, HashMap<String, Vec<Revision>>>,
    /// By commit, and then by the new path.
    renames: HashMap<Oid, HashMap<String, Revision>>,
}

impl Revisions {
    /// Newest first, back to the commit that made the file. Merges are left out.
    pub fn of(&mut self, store: &Snapshot, path: &str) -> Result<Vec<Revision>> {
        let mut all = Vec::new();
        let mut listed = self.listed(store, path)?;
        for _ in 0..MAX_RENAMES {
            listed.retain(|revision| revision.after.is_some());
            let made = listed.iter().position(|revision| revision.before.is_none());
            all.extend(listed.drain(..made.unwrap_or(listed.len())));
            let Some(made) = listed.first() else { break };
            let revision = self.rename(store, made)?.unwrap_or_else(|| made.clone());
            all.push(revision.clone());
            let Some(old) = &revision.renamed_from else {
                break;
            };
            listed = self.listed(store, old)?;
            let renamed = listed.iter().position(|it| it.commit == revision.commit);
            listed.drain(..renamed.unwrap_or(listed.len()));
        }
        Ok(all)
    }

    fn listed(&mut self, store: &Snapshot, path: &str) -> Result<Vec<Revision>> {
        let Some(base) = store.base else {
            return Ok(Vec::new());
        };
        let place = path.rsplit_once('/').map_or(path, |(dir, _)| dir);
        if !self.listed.contains_key(place) {
            let git = &store.repo.git;
            let pathspec = format!(":(top,literal){place}");
            let commits = git
                .command([
                    "rev-list",
                    "--topo-order",
                    &base.to_string(),
                    "--",
                    &pathspec,
                ])
                .run()?;
            let diff = git.command([
                "diff-tree",
                "--stdin",
                "-r",
                "-z",
                "--root",
                "--",
                &pathspec,
            ]);
            let mut by_path: HashMap<_, Vec<_>> = HashMap::default();
            for revision in parse(diff.input(commits).records()?) {
                by_path
                    .entry(revision.path.clone())
                    .or_default()
                    .push(revision);
            }
            self.listed.insert(place.to_owned(), by_path);
        }
        Ok(self.listed[place].get(path).cloned().unwrap_or_default())
    }

    /// The rename by which a commit made a file, if it was one.
    fn rename(&mut self, store: &Snapshot, made: &Revision) -> Result<Option<Revision>> {
        if let Entry::Vacant(room) = self.renames.entry(made.commit) {
            let commit = made.commit.to_string();
            let diff = store.repo.git.command([
                "diff-tree",
                "-r",
                "-z",
                "-M",
                "--diff-filter=R",
                &commit,
                "--",
            ]);
            let renames = parse(diff.records()?)
                .into_iter()
                .map(|it| (it.path.clone(), it));
            room.insert(renames.collect());
        }
        Ok(self.renames[&made.commit].get(&made.path).cloned())
    }
}

/// Reads `diff-tree -z`: a commit, and then for each file `:mode mode blob blob status` and its one or two paths.
fn parse(records: Vec<String>) -> Vec<Revision> {
    let blob = |hex: &str| {
        hex.parse()
            .ok()
            .filter(|_| hex.contains(|digit| digit != '0'))
    };
    let mut all = Vec::new();
    let mut commit = None;
    let mut records = records.into_iter();
    while let Some(record) = records.next() {
        let [_, _, before, after, status] = Vec::from_iter(record.split(' '))[..] else {
            commit = record.trim().parse().ok();
            continue;
        };
        let renamed_from = if status.starts_with('R') {
            records.next()
        } else {
            None
        };
        if let (Some(path), Some(commit)) = (records.next(), commit) {
            all.push(Revision {
                commit,
                path,
                before: blob(before),
                after: blob(after),
                renamed_from,
            });
        }
    }
    all
}
