//! Reads and writes a repository from this process, since starting git costs more than most moves do.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::refs::transaction::PreviousValue;
use jiff::{SignedDuration, Timestamp};

use super::pages::Pages;
use crate::room::START;

pub struct Repository {
    git: gix::Repository,
    now: Timestamp,
    commits: RefCell<HashMap<ObjectId, Rc<Commit>>>,
    /// By the tree of their directory.
    pages: RefCell<HashMap<ObjectId, Pages>>,
}

struct Commit {
    tree: ObjectId,
    parents: Vec<ObjectId>,
    /// The trees of the directories at the top.
    dirs: BTreeMap<String, ObjectId>,
}

/// A file's new version, or `None` to delete it.
pub struct Change {
    pub path: String,
    pub blob: Option<ObjectId>,
}

impl Change {
    pub fn delete(path: &str) -> Self {
        Self {
            path: path.to_owned(),
            blob: None,
        }
    }
}

impl Repository {
    pub fn open(dir: &Path) -> Self {
        Self {
            git: gix::open_opts(dir, gix::open::Options::isolated()).unwrap(),
            now: START.parse().unwrap(),
            commits: RefCell::default(),
            pages: RefCell::default(),
        }
    }

    /// Moves the clock that dates commits, and returns the new time.
    pub fn advance(&mut self) -> Timestamp {
        self.now += SignedDuration::from_mins(5);
        self.now
    }

    pub fn tip(&self, name: &str) -> Option<ObjectId> {
        Some(self.git.try_find_reference(name).unwrap()?.id().detach())
    }

    pub fn set_tip(&self, name: &str, commit: ObjectId) {
        self.git
            .reference(name, commit, PreviousValue::Any, "")
            .unwrap();
    }

    pub fn delete_ref(&self, name: &str) {
        self.git.find_reference(name).unwrap().delete().unwrap();
    }

    fn read(&self, id: ObjectId) -> Rc<Commit> {
        let mut commits = self.commits.borrow_mut();
        let known = commits.entry(id).or_insert_with(|| {
            let commit = self.git.find_commit(id).unwrap();
            let tree = commit.tree_id().unwrap().detach();
            Rc::new(Commit {
                tree,
                parents: commit.parent_ids().map(|id| id.detach()).collect(),
                dirs: self
                    .entries(tree)
                    .into_iter()
                    .map(|it| (it.filename.to_string(), it.oid))
                    .collect(),
            })
        });
        known.clone()
    }

    fn entries(&self, tree: ObjectId) -> Vec<gix::objs::tree::Entry> {
        let tree = self.git.find_tree(tree).unwrap();
        gix::objs::Tree::from(tree.decode().unwrap()).entries
    }

    pub fn tree(&self, commit: ObjectId) -> ObjectId {
        self.read(commit).tree
    }

    pub fn parent(&self, commit: ObjectId) -> Option<ObjectId> {
        self.read(commit).parents.first().copied()
    }

    /// Whether the commit differs from its first parent in this directory at the top.
    pub fn touches(&self, commit: ObjectId, dir: &str) -> bool {
        let tree_in = |commit| self.read(commit).dirs.get(dir).copied();
        self.parent(commit)
            .is_some_and(|parent| tree_in(parent) != tree_in(commit))
    }

    pub fn is_ancestor(&self, older: ObjectId, newer: ObjectId) -> bool {
        let mut seen = HashSet::new();
        let mut open = vec![newer];
        while let Some(commit) = open.pop() {
            if commit == older {
                return true;
            }
            if seen.insert(commit) {
                open.extend(&self.read(commit).parents);
            }
        }
        false
    }

    pub fn pages(&self, commit: ObjectId, dir: &str) -> Pages {
        let Some(tree) = self.read(commit).dirs.get(dir).copied() else {
            return Pages::new();
        };
        let text = |blob| String::from_utf8(self.git.find_blob(blob).unwrap().take_data()).unwrap();
        let read = || {
            let entries = self.entries(tree).into_iter();
            entries
                .map(|it| (it.filename.to_string(), text(it.oid)))
                .collect()
        };
        self.pages
            .borrow_mut()
            .entry(tree)
            .or_insert_with(read)
            .clone()
    }

    /// Every file of a tree, by its path.
    fn files(&self, tree: ObjectId) -> BTreeMap<String, ObjectId> {
        let mut files = BTreeMap::new();
        for entry in self.entries(tree) {
            if entry.mode.is_tree() {
                for (path, blob) in self.files(entry.oid) {
                    files.insert(format!("{}/{path}", entry.filename), blob);
                }
            } else {
                files.insert(entry.filename.to_string(), entry.oid);
            }
        }
        files
    }

    /// What a revert of `commit` changes in `tip`, unless one of its files has changed again since.
    pub fn undoing(&self, commit: ObjectId, tip: ObjectId) -> Option<Vec<Change>> {
        let before = self.files(self.tree(self.parent(commit)?));
        let after = self.files(self.tree(commit));
        let now = self.files(self.tree(tip));
        let mut changes = Vec::new();
        for path in before
            .keys()
            .chain(after.keys().filter(|path| !before.contains_key(*path)))
        {
            if before.get(path) == after.get(path) {
                continue;
            }
            if now.get(path) != after.get(path) {
                return None;
            }
            changes.push(Change {
                path: path.clone(),
                blob: before.get(path).copied(),
            });
        }
        Some(changes)
    }

    pub fn put(&self, path: &str, text: &str) -> Change {
        Change {
            path: path.to_owned(),
            blob: Some(self.git.write_blob(text).unwrap().detach()),
        }
    }

    pub fn empty_tree(&self) -> ObjectId {
        self.git.empty_tree().id
    }

    pub fn edited(&self, tree: ObjectId, changes: &[Change]) -> ObjectId {
        let mut editor = self.git.edit_tree(tree).unwrap();
        for Change { path, blob } in changes {
            match blob {
                Some(blob) => editor.upsert(path, EntryKind::Blob, *blob),
                None => editor.remove(path),
            }
            .unwrap();
        }
        editor.write().unwrap().detach()
    }

    pub fn commit(&self, tree: ObjectId, parents: &[ObjectId], message: &str) -> ObjectId {
        let person = gix::actor::Signature {
            name: "Person".into(),
            email: "person@example.invalid".into(),
            time: gix::date::Time::new(self.now.as_second(), 0),
        };
        let commit = gix::objs::Commit {
            tree,
            parents: parents.into(),
            author: person.clone(),
            committer: person,
            encoding: None,
            message: format!("{message}\n").into(),
            extra_headers: Vec::new(),
        };
        self.git.write_object(commit).unwrap().detach()
    }
}
