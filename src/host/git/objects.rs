//! The object database: what is on disk, under what we have built in memory and not yet packed.

use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use gix::objs::{Exists, Find, FindHeader, Kind};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::tree::Tree;
use super::{Error, Git, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub(super) gix::ObjectId);

pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub message: String,
    pub author: String,
    pub email: String,
    /// When it was authored, in seconds since 1970.
    pub time: i64,
}

/// A clone is for another thread, and shares the objects in memory.
#[derive(Clone)]
pub struct Objects {
    disk: std::cell::RefCell<gix::odb::Handle>,
    shared: Arc<Shared>,
}

/// Enough to keep a render of the usual size.
const RESERVE: usize = 256 << 10;

const MAX_KEPT_BYTES: usize = 8 << 20;

type Blobs = HashMap<Oid, Arc<Vec<u8>>>;
type Built = (Kind, Arc<Vec<u8>>);

#[derive(Default)]
struct Shared {
    dir: PathBuf,
    hash: gix::hash::Kind,
    promisor: Option<(Git, String)>,
    memory: Mutex<HashMap<Oid, Built>>,
    trees: Mutex<HashMap<Oid, Arc<Tree>>>,
    /// Small blobs that were read once and will be again, with the sum of their sizes.
    blobs: Mutex<(Blobs, usize)>,
    /// What a partial clone is likely to need soon.
    expected: Mutex<Vec<Oid>>,
    /// Disk space that is set aside, as a file without a name.
    reserve: Mutex<Option<std::fs::File>>,
}

impl Objects {
    pub(super) fn open(
        dir: PathBuf,
        hash: gix::hash::Kind,
        promisor: Option<(Git, String)>,
    ) -> Result<Self> {
        let shared = Shared {
            dir,
            hash,
            promisor,
            ..Shared::default()
        };
        Ok(Self {
            disk: open_disk(&shared)?.into(),
            shared: Arc::new(shared),
        })
    }

    /// The objects of another directory, with a copy of what we have in memory.
    pub(super) fn fork(&self, dir: PathBuf) -> Result<Self> {
        let fork = Self::open(dir, self.shared.hash, self.shared.promisor.clone())?;
        fork.shared
            .memory
            .lock()
            .clone_from(&self.shared.memory.lock());
        Ok(fork)
    }

    /// gix has room for only a few more packs than it found when it opened the directory.
    pub fn reopen(&self) -> Result<()> {
        self.disk.replace(open_disk(&self.shared)?);
        Ok(())
    }

    pub(super) fn hash_kind(&self) -> gix::hash::Kind {
        self.shared.hash
    }

    pub(super) fn pack_dir(&self) -> PathBuf {
        self.shared.dir.join("pack")
    }

    pub fn empty_tree(&self) -> Oid {
        Oid(gix::ObjectId::empty_tree(self.shared.hash))
    }

    /// An object's bytes. A partial clone fetches it if need be.
    pub fn read(&self, id: Oid) -> Result<Arc<Vec<u8>>> {
        if let Some(bytes) = self.read_if_here(id)? {
            return Ok(bytes);
        }
        self.prefetch([id])?;
        self.read_if_here(id)?.ok_or(Error::Missing(id))
    }

    /// An object's bytes, unless a shallow or partial clone lacks it.
    pub fn read_if_here(&self, id: Oid) -> Result<Option<Arc<Vec<u8>>>> {
        if let Some((_, bytes)) = self.built(id) {
            return Ok(Some(bytes));
        }
        if id.0.is_empty_tree() {
            return Ok(Some(Arc::default()));
        } else if let Some(bytes) = self.shared.blobs.lock().0.get(&id) {
            return Ok(Some(bytes.clone()));
        }
        let mut buffer = Vec::new();
        let found = self
            .disk
            .borrow()
            .try_find(&id.0, &mut buffer)
            .map_err(Error::read)?;
        // gix leaves the object at the start of the buffer.
        let Some(length) = found.map(|object| object.data.len()) else {
            return Ok(None);
        };
        buffer.truncate(length);
        buffer.shrink_to_fit();
        Ok(Some(Arc::new(buffer)))
    }

    /// Reads a blob that is likely to be read again, unless it is larger than `max`, and then it is not inflated.
    pub fn read_to_keep(&self, id: Oid, max: usize) -> Result<Option<Arc<Vec<u8>>>> {
        if self.size(id)? > max as u64 {
            return Ok(None);
        }
        let bytes = self.read(id)?;
        let (blobs, size) = &mut *self.shared.blobs.lock();
        if *size + bytes.len() <= MAX_KEPT_BYTES && blobs.insert(id, bytes.clone()).is_none() {
            *size += bytes.len();
        }
        Ok(Some(bytes))
    }

    pub fn size(&self, id: Oid) -> Result<u64> {
        if let Some((_, bytes)) = self.built(id) {
            return Ok(bytes.len() as u64);
        }
        let header = self.disk.borrow().try_header(&id.0).map_err(Error::read)?;
        header.map_or_else(|| Ok(self.read(id)?.len() as u64), |header| Ok(header.size))
    }

    pub fn is_partial(&self) -> bool {
        self.shared.promisor.is_some()
    }

    /// Has the next fetch of a partial clone bring these along.
    pub fn expect(&self, ids: impl IntoIterator<Item = Oid>) {
        self.shared.expected.lock().extend(ids);
    }

    /// Sets some disk space aside until `release_space`. Fails if packs cannot be written.
    pub fn reserve_space(&self) -> Result<()> {
        let mut reserve = self.shared.reserve.lock();
        let dir = self.pack_dir();
        if reserve.is_none() {
            let file = std::fs::create_dir_all(&dir).and_then(|()| tempfile::tempfile_in(&dir));
            let filled = file.and_then(|mut file| file.write_all(&vec![1; RESERVE]).map(|()| file));
            *reserve = Some(filled.map_err(Error::io(dir))?);
        }
        Ok(())
    }

    pub fn release_space(&self) {
        self.shared.reserve.lock().take();
    }

    /// Has a partial clone fetch those of these that it lacks, in one batch. gix never does.
    pub fn prefetch(&self, ids: impl IntoIterator<Item = Oid>) -> Result<()> {
        let Some((git, remote)) = &self.shared.promisor else {
            return Ok(());
        };
        // Held to the end, so that two threads do not fetch the same objects.
        let mut expected = self.shared.expected.lock();
        let is_missing = |id: &Oid| self.built(*id).is_none() && !self.disk.borrow().exists(&id.0);
        let mut missing: BTreeSet<_> = ids.into_iter().filter(is_missing).collect();
        if missing.is_empty() {
            return Ok(());
        }
        missing.extend(
            expected
                .drain(..)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .filter(is_missing),
        );
        let wanted: String = missing.iter().map(|id| format!("{id}\n")).collect();
        // These are the flags of git's own lazy fetch.
        let fetch = [
            "-c",
            "fetch.negotiationAlgorithm=noop",
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--recurse-submodules=no",
        ];
        git.command(fetch)
            .args(["--filter=blob:none", "--stdin", "--", remote])
            .input(wanted)
            .may_prompt()
            .run()?;
        self.reopen()
    }

    pub fn commit(&self, id: Oid) -> Result<Commit> {
        self.commit_if_here(id)?.ok_or(Error::Missing(id))
    }

    pub fn commit_if_here(&self, id: Oid) -> Result<Option<Commit>> {
        let Some(bytes) = self.read_if_here(id)? else {
            return Ok(None);
        };
        let commit =
            gix::objs::CommitRef::from_bytes(&bytes, self.shared.hash).map_err(Error::read)?;
        let author = commit.author().ok();
        Ok(Some(Commit {
            tree: Oid(commit.tree()),
            parents: commit.parents().map(Oid).collect(),
            message: commit.message.to_string(),
            author: author.map(|who| who.name.to_string()).unwrap_or_default(),
            email: author.map(|who| who.email.to_string()).unwrap_or_default(),
            time: author.map_or(0, |who| who.seconds()),
        }))
    }

    /// `None` for a root, and at the end of a shallow history.
    pub fn first_parent(&self, commit: &Commit) -> Result<Option<Commit>> {
        commit
            .parents
            .first()
            .map_or(Ok(None), |id| self.commit_if_here(*id))
    }

    pub(super) fn tree(&self, id: Oid) -> Result<Arc<Tree>> {
        if let Some(tree) = self.shared.trees.lock().get(&id) {
            return Ok(tree.clone());
        }
        let tree = Arc::new(Tree::parse(&self.read(id)?, self.shared.hash)?);
        let mut trees = self.shared.trees.lock();
        // The few wide trees are the ones worth keeping.
        if trees.len() >= 512 {
            trees.retain(|_, tree| tree.len() > 64);
            if trees.len() > 32 {
                trees.clear();
            }
        }
        trees.insert(id, tree.clone());
        Ok(tree)
    }

    pub fn blob_id(&self, bytes: &[u8]) -> Result<Oid> {
        gix::objs::compute_hash(self.shared.hash, Kind::Blob, bytes)
            .map(Oid)
            .map_err(Error::read)
    }

    pub fn put_blob(&self, bytes: impl Into<Vec<u8>>) -> Result<Oid> {
        self.put(Kind::Blob, bytes.into())
    }

    pub(super) fn put(&self, kind: Kind, mut bytes: Vec<u8>) -> Result<Oid> {
        bytes.shrink_to_fit();
        let id = Oid(gix::objs::compute_hash(self.shared.hash, kind, &bytes).map_err(Error::read)?);
        self.shared
            .memory
            .lock()
            .insert(id, (kind, Arc::new(bytes)));
        Ok(id)
    }

    pub fn is_in_memory(&self, id: Oid) -> bool {
        self.built(id).is_some()
    }

    pub(super) fn built(&self, id: Oid) -> Option<Built> {
        self.shared.memory.lock().get(&id).cloned()
    }

    /// Frees objects that are now on disk.
    pub(super) fn forget(&self, ids: impl Iterator<Item = Oid>) {
        let mut memory = self.shared.memory.lock();
        ids.for_each(|id| drop(memory.remove(&id)));
    }
}

fn open_disk(shared: &Shared) -> Result<gix::odb::Handle> {
    let slots = gix::odb::store::init::Slots::AsNeededByDiskState {
        multiplier: 1.1,
        minimum: 256,
    };
    let options = gix::odb::store::init::Options {
        slots,
        ..Default::default()
    };
    let handle = gix::odb::at_opts(&shared.dir, shared.hash, None, options)
        .map_err(Error::io(&shared.dir))?;
    Ok(handle.with_pack_cache(|| {
        Box::new(gix::odb::pack::cache::lru::StaticLinkedList::<64>::new(
            8 << 20,
        ))
    }))
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_string())
    }
}

impl std::str::FromStr for Oid {
    type Err = Error;

    fn from_str(hex: &str) -> Result<Self> {
        gix::ObjectId::from_hex(hex.as_bytes())
            .map(Self)
            .map_err(Error::read)
    }
}

impl Serialize for Oid {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_str(self),
            false => serializer.serialize_bytes(self.0.as_slice()),
        }
    }
}

impl<'de> Deserialize<'de> for Oid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?
                .parse()
                .map_err(de::Error::custom);
        }
        let bytes = <&[u8]>::deserialize(deserializer)?;
        gix::oid::try_from_bytes(bytes)
            .map(|id| Self(id.to_owned()))
            .map_err(de::Error::custom)
    }
}
