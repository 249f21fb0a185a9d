//! The files under `.git/prose/`. Any of them may vanish or rot, and then it is merely absent.

use foldhash::HashMap;

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Result;
use crate::host::git::Repo;
use crate::pure::id::Digest;
use crate::store::{Root, Snapshot};

/// Postcard does not describe itself, so a file is read only by the release that wrote it.
/// Raise the number whenever a cached type changes between releases.
const WRITER: &str = concat!("git-prose ", env!("CARGO_PKG_VERSION"), " cache 6");

pub struct Cache {
    pub dir: PathBuf,
}

impl Cache {
    pub fn of(repo: &Repo, root: &Root) -> Self {
        Self {
            dir: repo
                .git_dir
                .join("prose")
                .join(Digest::of(&root.dir).short()),
        }
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        let bytes = std::fs::read(self.dir.join(name)).ok()?;
        let (body, sum) = bytes.split_last_chunk()?;
        (checksum(body) == *sum).then(|| postcard::from_bytes(body).ok())?
    }

    /// True once in each clone, for what should be said no more often.
    pub fn is_first_time(&self, what: &str) -> bool {
        let is_first = self.load::<()>(what).is_none();
        if is_first {
            self.save(what, &());
        }
        is_first
    }

    /// A cache that cannot be written costs time and nothing else.
    pub fn save(&self, name: &str, value: &impl Serialize) {
        let Ok(mut bytes) = postcard::to_stdvec(value) else {
            return;
        };
        bytes.extend(checksum(&bytes));
        // Renaming over a file makes ext4 flush it; a torn one fails its checksum, which is as good.
        let path = self.dir.join(name);
        let _ = std::fs::remove_file(&path);
        let _ = std::fs::create_dir_all(&self.dir)
            .and_then(|()| std::fs::File::create_new(path)?.write_all(&bytes));
    }
}

/// Gets a snapshot ready to be asked about every node.
pub fn load_standings(store: &Snapshot) -> Result<()> {
    if !store.standings.has_cached.replace(true) {
        let cached = Cache::of(store.repo, store.root)
            .load("standings")
            .unwrap_or_default();
        let read = store.standings.known.replace(cached);
        store.standings.known.borrow_mut().extend(read);
    }
    store.read_standings()
}

/// Saves the standings of the commit's nodes, unless the few that are new are read faster than the cache is written.
pub fn save_standings(store: &Snapshot) -> Result<()> {
    let known = store.standings.known.borrow();
    if store.standings.unsaved.get() * 100 > known.len() {
        store.standings.unsaved.set(0);
        let live: HashMap<_, _> = store
            .dirs()?
            .iter()
            .filter_map(|(_, tree)| Some((*tree, &**known.get(tree)?)))
            .collect();
        Cache::of(store.repo, store.root).save("standings", &live);
    }
    Ok(())
}

fn checksum(body: &[u8]) -> [u8; 32] {
    blake3::Hasher::new_derive_key(WRITER)
        .update(body)
        .finalize()
        .into()
}
