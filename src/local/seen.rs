//! The versions of contracts and scripts that the user of this clone has agreed to run. Linked work trees share the list.

use std::io::Write;
use std::path::PathBuf;

use foldhash::HashSet;

use crate::host::disk;
use crate::host::git::{File, Oid, Repo};
use crate::pure::id::Digest;

/// A file with a hash on each line, which is only ever appended to. If it is lost, a hook asks for `reconcile` once more.
pub struct Seen {
    path: PathBuf,
    known: HashSet<u128>,
    unsaved: String,
}

impl Seen {
    pub fn load(repo: &Repo) -> Self {
        let path = repo.common_dir.join("prose/seen");
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let known = text
            .lines()
            .filter_map(|line| u128::from_str_radix(line, 16).ok())
            .collect();
        Self {
            path,
            known,
            unsaved: String::new(),
        }
    }

    /// The file's path is from the top of the repository.
    pub fn has(&self, file: &File) -> bool {
        self.known.contains(&version(file))
    }

    pub fn add(&mut self, file: &File) {
        self.insert(version(file));
    }

    /// Notes that the commit which is being made on `parent` takes in other commits' changes, as a squash does.
    pub fn note_borrowing(&mut self, parent: Oid) {
        self.insert(borrowing(parent));
    }

    pub(super) fn is_borrowing(&self, parent: Oid) -> bool {
        self.known.contains(&borrowing(parent))
    }

    fn insert(&mut self, hash: u128) {
        if self.known.insert(hash) {
            self.unsaved += &format!("{hash:x}\n");
        }
    }

    pub fn save(&mut self) {
        if self.unsaved.is_empty() {
            return;
        }
        let lines = std::mem::take(&mut self.unsaved);

        // Where this cannot be written, no pass can take its lock either, and says so.
        let _ =
            disk::open_to_append(&self.path).and_then(|mut file| file.write_all(lines.as_bytes()));
    }
}

fn version(file: &File) -> u128 {
    Digest::of(format!("file\0{}\0{}", file.path, file.entry.id)).prefix()
}

fn borrowing(parent: Oid) -> u128 {
    Digest::of(format!("borrowing\0{parent}")).prefix()
}
