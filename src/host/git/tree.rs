//! Reading, comparing and editing trees, touching only the subtrees that matter.

use std::collections::BTreeMap;

use gix::objs::tree::{EntryKind, name_order};
use gix::objs::{Kind, TreeRefIter, WriteTo};
use serde::{Deserialize, Serialize};

use super::{Error, Objects, Oid, Result};
use crate::pure::name::{self, join};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    File,
    Executable,
    Link,
    Submodule,
    Dir,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub id: Oid,
}

/// Anything in a tree but a directory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub entry: Entry,
}

/// What to put at each path; `None` removes it. An edit inside an edited directory applies after it.
pub type Edits = BTreeMap<String, Option<Entry>>;

pub(super) struct Tree(Vec<gix::objs::tree::Entry>);

impl Entry {
    pub fn file(id: Oid) -> Self {
        Self {
            mode: Mode::File,
            id,
        }
    }

    pub fn dir(id: Oid) -> Self {
        Self {
            mode: Mode::Dir,
            id,
        }
    }

    pub fn as_dir(self) -> Option<Oid> {
        (self.mode == Mode::Dir).then_some(self.id)
    }

    pub fn is_file(self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }

    fn of(entry: &gix::objs::tree::Entry) -> Self {
        let mode = match entry.mode.kind() {
            EntryKind::Blob => Mode::File,
            EntryKind::BlobExecutable => Mode::Executable,
            EntryKind::Link => Mode::Link,
            EntryKind::Commit => Mode::Submodule,
            EntryKind::Tree => Mode::Dir,
        };
        Self {
            mode,
            id: Oid(entry.oid),
        }
    }
}

impl Mode {
    fn kind(self) -> EntryKind {
        match self {
            Self::File => EntryKind::Blob,
            Self::Executable => EntryKind::BlobExecutable,
            Self::Link => EntryKind::Link,
            Self::Submodule => EntryKind::Commit,
            Self::Dir => EntryKind::Tree,
        }
    }

    /// As git writes it: `100644`.
    pub fn octal(self) -> impl std::fmt::Display {
        self.kind().as_octal_str()
    }
}

impl Tree {
    pub(super) fn parse(bytes: &[u8], hash: gix::hash::Kind) -> Result<Self> {
        TreeRefIter::from_bytes(bytes, hash)
            .map(|entry| entry.map(Into::into).map_err(Error::read))
            .collect::<Result<_>>()
            .map(Self)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        let search = |is_dir| {
            self.0
                .binary_search_by(|entry| {
                    name_order(&entry.filename, entry.mode.is_tree(), name, is_dir)
                })
                .ok()
        };
        search(true).or_else(|| search(false))
    }

    fn get(&self, name: &[u8]) -> Option<Entry> {
        self.position(name).map(|at| Entry::of(&self.0[at]))
    }
}

impl Objects {
    /// Here and below, a tree that is `None` holds nothing.
    pub fn entry(&self, tree: impl Into<Option<Oid>>, path: &str) -> Result<Option<Entry>> {
        let Some(tree) = tree.into() else {
            return Ok(None);
        };
        let mut entry = Entry::dir(tree);
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let Some(dir) = entry.as_dir() else {
                return Ok(None);
            };
            let Some(next) = self.tree(dir)?.get(&name::to_bytes(name)) else {
                return Ok(None);
            };
            entry = next;
        }
        Ok(Some(entry))
    }

    pub fn dir(&self, tree: impl Into<Option<Oid>>, path: &str) -> Result<Option<Oid>> {
        Ok(self.entry(tree, path)?.and_then(Entry::as_dir))
    }

    pub fn read_entry(&self, entry: Option<Entry>) -> Result<Option<std::sync::Arc<Vec<u8>>>> {
        entry.map(|entry| self.read(entry.id)).transpose()
    }

    /// The bytes of the plain file at `path`.
    pub fn file(
        &self,
        tree: impl Into<Option<Oid>>,
        path: &str,
    ) -> Result<Option<std::sync::Arc<Vec<u8>>>> {
        self.read_entry(self.entry(tree, path)?.filter(|entry| entry.is_file()))
    }

    pub fn children(&self, tree: impl Into<Option<Oid>>) -> Result<Vec<(String, Entry)>> {
        Ok(self
            .tree(tree.into().unwrap_or(self.empty_tree()))?
            .0
            .iter()
            .map(|entry| {
                (
                    name::from_bytes(&entry.filename).into_owned(),
                    Entry::of(entry),
                )
            })
            .collect())
    }

    /// Every file under `tree`, sorted by path.
    pub fn files(&self, tree: impl Into<Option<Oid>>) -> Result<Vec<File>> {
        self.files_where(tree, "", &|_| true, &|_| true)
    }

    /// The files that `keep` takes, in the directories that `enter` takes, with `prefix` before their paths.
    pub fn files_where(
        &self,
        tree: impl Into<Option<Oid>>,
        prefix: &str,
        enter: &dyn Fn(&str) -> bool,
        keep: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<File>> {
        let mut found = Vec::new();
        self.compare(prefix, None, tree.into(), enter, &mut |path, _, new| {
            found.extend(
                new.filter(|_| keep(&path))
                    .map(|entry| File { path, entry }),
            );
        })?;
        Ok(found)
    }

    /// Reports each file that differs, as its path, old entry and new entry, reading no equal subtree.
    pub fn compare(
        &self,
        prefix: &str,
        old: Option<Oid>,
        new: Option<Oid>,
        enter: &dyn Fn(&str) -> bool,
        report: &mut dyn FnMut(String, Option<Entry>, Option<Entry>),
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let old = self.tree(old.unwrap_or(self.empty_tree()))?;
        let new = self.tree(new.unwrap_or(self.empty_tree()))?;
        let mut old = old.0.iter().peekable();
        let mut new = new.0.iter().peekable();
        loop {
            let (before, after) = match (old.peek(), new.peek()) {
                (Some(a), Some(b)) if a.cmp(b).is_eq() => (old.next(), new.next()),
                (Some(a), Some(b)) if a > b => (None, new.next()),
                (Some(_), _) => (old.next(), None),
                (None, _) => (None, new.next()),
            };
            let Some(named) = before.or(after) else {
                return Ok(());
            };
            let before = before.map(Entry::of);
            let after = after.map(Entry::of);
            if before == after {
                continue;
            }
            let path = join(prefix, &name::from_bytes(&named.filename));
            if !named.mode.is_tree() {
                report(path, before, after);
            } else if enter(&path) {
                self.compare(
                    &path,
                    before.map(|dir| dir.id),
                    after.map(|dir| dir.id),
                    enter,
                    report,
                )?;
            }
        }
    }

    /// The edits that make the one tree into the other, a file at a time.
    pub fn edits_between(&self, old: Oid, new: Oid) -> Result<Edits> {
        let mut edits = Edits::new();
        self.compare(
            "",
            Some(old),
            Some(new),
            &|_| true,
            &mut |path, _, entry| {
                edits.insert(path, entry);
            },
        )?;
        Ok(edits)
    }

    /// The paths of the files that differ.
    pub fn changed_paths(&self, old: Oid, new: Oid) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.compare("", Some(old), Some(new), &|_| true, &mut |path, _, _| {
            paths.push(path)
        })?;
        Ok(paths)
    }

    /// A new tree in memory. Directories left empty disappear.
    pub fn edit(&self, tree: Option<Oid>, edits: &Edits) -> Result<Oid> {
        let edits = edits
            .iter()
            .map(|(path, entry)| (path.as_str(), *entry))
            .collect();
        self.edit_dir(tree, edits)?
            .map_or_else(|| self.put(Kind::Tree, Vec::new()), Ok)
    }

    fn edit_dir(
        &self,
        tree: Option<Oid>,
        edits: Vec<(&str, Option<Entry>)>,
    ) -> Result<Option<Oid>> {
        #[derive(Default)]
        struct Child<'a> {
            replaced: Option<Option<Entry>>,
            inside: Vec<(&'a str, Option<Entry>)>,
        }
        let mut children: BTreeMap<&str, Child> = BTreeMap::new();
        for (path, entry) in edits {
            match path.split_once('/') {
                Some((name, rest)) => children.entry(name).or_default().inside.push((rest, entry)),
                None => children.entry(path).or_default().replaced = Some(entry),
            }
        }
        let old = self.tree(tree.unwrap_or(self.empty_tree()))?;
        let mut untouched = vec![true; old.len()];
        let mut added = Vec::new();
        for (name, child) in children {
            let at = old.position(&name::to_bytes(name));
            let mut entry = child.replaced.unwrap_or(at.map(|at| Entry::of(&old.0[at])));
            if !child.inside.is_empty() {
                let is_dir = entry.is_none_or(|entry| entry.mode == Mode::Dir);
                if !is_dir && child.inside.iter().any(|(_, entry)| entry.is_some()) {
                    return Err(Error::Read(format!(
                        "`{name}` is committed as a file, where a directory is needed; rename it"
                    )));
                } else if is_dir {
                    entry = self
                        .edit_dir(entry.map(|dir| dir.id), child.inside)?
                        .map(Entry::dir);
                }
            }
            at.into_iter().for_each(|at| untouched[at] = false);
            added.extend(entry.map(|entry| (name::to_bytes(name), entry)));
        }
        let kept = old
            .0
            .iter()
            .zip(untouched)
            .filter(|(_, untouched)| *untouched);
        let mut entries: Vec<_> = kept
            .map(|(entry, _)| gix::objs::tree::EntryRef {
                mode: entry.mode,
                filename: entry.filename.as_ref(),
                oid: &entry.oid,
            })
            .collect();
        entries.extend(added.iter().map(|(name, entry)| gix::objs::tree::EntryRef {
            mode: entry.mode.kind().into(),
            filename: (&**name).into(),
            oid: &entry.id.0,
        }));
        if entries.is_empty() {
            return Ok(None);
        }
        entries.sort();
        let mut bytes = Vec::new();
        gix::objs::TreeRef { entries }
            .write_to(&mut bytes)
            .map_err(Error::read)?;
        self.put(Kind::Tree, bytes).map(Some)
    }
}
