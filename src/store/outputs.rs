//! The files that nodes publish into the project: who owns each, and which changes to them are a render's.
//!
//! Paths are relative to the project directory unless said otherwise.

use foldhash::HashMap;

pub(super) use super::history::hash;
use super::history::last_before_deletion;
use super::{Overlay, Result, Root, Snapshot};
use crate::host::git::{Entry, File, Objects, Oid, join};
use crate::pure::compile::Intent;
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::{Files, MemberEdit, Receipt};
use crate::pure::{edit, text};

/// What a forge or a hook manager would run.
const CI_SETTINGS: &str = ".circleci .buildkite .forgejo .husky .woodpecker .woodpecker.yml .drone.yml .travis.yml .cirrus.yml \
    .builds .build.yml .ci .semaphore .teamcity .tekton .pre-commit-config.yaml lefthook.yml .lefthook.yml jenkinsfile \
    azure-pipelines.yml bitbucket-pipelines.yml appveyor.yml .appveyor.yml cloudbuild.yaml buildspec.yml";
/// What configures us or an agent.
const SETTINGS: &str = ".agents prose.config .env .mcp.json .claude .codex";
/// In the root, these are ours.
const OUR_OWN: [&str; 8] = [
    "state",
    "deps",
    "runs",
    "prose.lock",
    "dist/prose-intent",
    "dist/manifest.active.json",
    "dist/manifest.next.json",
    "snapshots",
];

/// Why no node may write this path, if none may.
pub fn never_published(path: &str, root: &Root, nodes: &[Intent]) -> Option<&'static str> {
    let folded = path.to_lowercase();
    let whole = join(&root.project, path).to_lowercase();
    let is_ours = OUR_OWN
        .iter()
        .any(|name| Glob(&root.path(name).to_lowercase()).matches(&whole));
    let is_script = |node: &Intent| {
        node.named_files
            .iter()
            .any(|named| named.eq_ignore_ascii_case(path))
            && !node.runtime.names_output(path)
            && !node
                .files
                .iter()
                .any(|slot| super::Watched::matches(slot, path) && !node.after.is_empty())
    };
    let has_step = |names| folded.split('/').any(|step| text::is_among(names, step));
    if super::is_contract(path) {
        Some("a contract")
    } else if is_ours || whole.contains(Root::WORLD) || has_step(SETTINGS) {
        Some("state or a setting")
    } else if has_step(CI_SETTINGS) {
        Some("a setting of CI")
    } else {
        nodes
            .iter()
            .any(is_script)
            .then_some("a script that a contract runs")
    }
}

/// Every published path and every path of the project, in lower case, since some disks ignore case.
#[derive(Default)]
pub struct Owners {
    owners: HashMap<String, Vec<NodeDir>>,
    /// For each directory, the names in it, by their lower case.
    taken: HashMap<String, HashMap<String, Vec<String>>>,
}

impl Owners {
    pub fn read(store: &Snapshot) -> Result<Self> {
        let mut all = Self::default();
        let dirs: std::collections::BTreeSet<_> = store
            .dirs()?
            .into_iter()
            .map(|(dir, _)| dir)
            .chain(store.changed_dirs().cloned())
            .collect();
        for dir in dirs {
            all.note(&dir, &Files::new(), &store.standing(&dir)?.files);
        }
        Ok(all)
    }

    pub fn note(&mut self, dir: &NodeDir, before: &Files, after: &Files) {
        for path in before.keys().filter(|path| !after.contains_key(*path)) {
            self.owners
                .entry(path.to_lowercase())
                .or_default()
                .retain(|owner| owner != dir);
        }
        for path in after.keys().filter(|path| !before.contains_key(*path)) {
            self.owners
                .entry(path.to_lowercase())
                .or_default()
                .push(dir.clone());
        }
    }

    /// More than one only where a renamed file's instance took over from the old one, or after a merge.
    pub fn of(&self, path: &str) -> &[NodeDir] {
        self.owners
            .get(&path.to_lowercase())
            .map_or(&[], Vec::as_slice)
    }

    /// What is committed at this path in any letter case, or in the way of it. A name in another case is not
    /// in the way if every file under it `is_leaving`.
    pub fn in_the_way(
        &mut self,
        store: &Snapshot,
        path: &str,
        is_leaving: &dyn Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        let mut dir = String::new();
        for name in path.split('/') {
            let here = join(&dir, name);
            let tree = store
                .objects()
                .dir(store.tree, &join(&store.root.project, &dir))?;
            if !self.taken.contains_key(&dir) {
                let children = store.objects().children(tree)?;
                let names = self.taken.entry(dir.clone()).or_default();
                children
                    .into_iter()
                    .for_each(|(name, _)| names.entry(name.to_lowercase()).or_default().push(name));
            }
            let is_free = match store.objects().entry(tree, name)? {
                Some(entry) => entry.as_dir().is_some() && here != path,
                None => {
                    let mut is_free = here == path || self.of(&here).is_empty();
                    for twin in self.taken[&dir]
                        .get(&name.to_lowercase())
                        .into_iter()
                        .flatten()
                    {
                        is_free &= store
                            .files_under(&join(&dir, twin))?
                            .iter()
                            .all(|file| is_leaving(file));
                    }
                    is_free
                }
            };
            if !is_free {
                return Ok(Some(here));
            }
            dir = here;
        }
        // A directory that was published in this pass is in no tree yet.
        let inside = join(&store.root.project, path) + "/";
        Ok(store
            .changes
            .others
            .range(inside.clone()..)
            .next()
            .filter(|(other, _)| other.starts_with(&inside))
            .map(|_| path.to_owned()))
    }
}

impl Snapshot<'_> {
    /// A file of the project, with the changes made so far.
    pub fn project_file(&self, path: &str) -> Result<Option<Entry>> {
        self.entry(&join(&self.root.project, path))
    }

    /// The committed files at or under a path.
    fn files_under(&self, path: &str) -> Result<Vec<String>> {
        let Some(entry) = self.project_file(path)? else {
            return Ok(Vec::new());
        };
        let Some(tree) = entry.as_dir() else {
            return Ok(vec![path.to_owned()]);
        };
        Ok(self
            .objects()
            .files(tree)?
            .iter()
            .map(|file| join(path, &file.path))
            .collect())
    }

    /// The version that a file of the project had when it was last deleted, as far as this clone's history shows.
    pub fn last_version(&self, path: &str) -> Result<Option<Entry>> {
        let found =
            last_before_deletion(self.objects(), &join(&self.root.project, path), self.base)?;
        Ok(found.filter(|entry| entry.is_file()))
    }

    /// A node's files as they are now, with people's edits and without what they deleted.
    pub fn own_files(&self, files: &Files) -> Result<Vec<File>> {
        let found = files.keys().map(|path| {
            Ok(self
                .project_file(path)?
                .filter(|entry| entry.is_file())
                .map(|entry| File {
                    path: path.clone(),
                    entry,
                }))
        });
        found.filter_map(Result::transpose).collect()
    }

    /// A render's edit, with whatever people have committed to the file since. `None` if the two conflict.
    pub fn edited(&self, edit: &MemberEdit, outputs: Option<Oid>) -> Result<Option<Entry>> {
        let (Some(outputs), Ok(id)) = (outputs, edit.from.parse()) else {
            return Ok(None);
        };
        let now = self.project_file(&edit.path)?;
        let base = now.map(|now| Entry { id, ..now });
        let ours = self
            .objects()
            .entry(outputs, &edit.path)?
            .zip(now)
            .map(|(ours, now)| Entry { id: ours.id, ..now });
        merge_file(self.objects(), base, ours, now)
    }

    /// The hash of a file of the project, as a receipt would have it.
    pub fn project_hash(&self, path: &str) -> Result<Option<Digest>> {
        hash(self.objects(), self.project_file(path)?)
    }
}

impl Overlay<'_> {
    pub fn set_project_file(&mut self, path: &str, entry: Option<Entry>) {
        self.snapshot
            .changes
            .others
            .insert(join(&self.snapshot.root.project, path), entry);
    }

    /// Keeps a commit from merging this edit of a member with one that a person makes meanwhile.
    pub fn forbid_merging(&mut self, path: &str) {
        let path = join(&self.root.project, path);
        self.snapshot.changes.edited.remove(&path);
    }

    pub(super) fn put_outputs(
        &mut self,
        before: &Files,
        receipt: &Receipt,
        outputs: Option<Oid>,
    ) -> Result<()> {
        let after = &receipt.files;
        if let Some(edit) = &receipt.edit {
            let merged = self.edited(edit, outputs)?.ok_or(super::Error::Overtaken)?;
            self.set_project_file(&edit.path, Some(merged));
            self.snapshot
                .changes
                .edited
                .insert(join(&self.snapshot.root.project, &edit.path));
        }
        for path in before.keys().filter(|path| !after.contains_key(*path)) {
            if self.project_file(path)?.is_some_and(Entry::is_file) {
                self.set_project_file(path, None);
            }
        }
        for File { path, entry } in self.objects().files(outputs)? {
            if after.contains_key(&path) {
                self.set_project_file(&path, Some(entry));
            }
        }
        Ok(())
    }
}

/// Both sides' changes to one file. `None` if they conflict, or a version is not a plain file that this clone has.
pub fn merge_file(
    objects: &Objects,
    base: Option<Entry>,
    ours: Option<Entry>,
    theirs: Option<Entry>,
) -> Result<Option<Entry>> {
    let sides = [base, ours, theirs];
    let [Some(base), Some(ours), Some(theirs)] = sides.map(|side| side.filter(|it| it.is_file()))
    else {
        return Ok(None);
    };
    if theirs == base || theirs == ours {
        return Ok(Some(ours));
    }
    let Some(base) = objects.read_if_here(base.id)? else {
        return Ok(None);
    };
    let merged = edit::merge(&base, &objects.read(ours.id)?, &objects.read(theirs.id)?);
    Ok(merged
        .map(|bytes| objects.put_blob(bytes))
        .transpose()?
        .map(|id| Entry { id, ..theirs }))
}
