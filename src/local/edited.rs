//! Which contracts on disk are not those in a commit. Every pass asks, so this starts no process, and
//! reads only the files and directories whose timestamps have moved.

use std::hash::BuildHasher;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{Cache, Result};
use crate::host::git::{Objects, Oid, join};
use crate::store::{Snapshot, is_contract};

/// A file changed this recently could change again without its timestamp moving.
const RACY: Duration = Duration::from_millis(50);

/// What was found under the contracts' directory at the last look.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    dir: String,
    tree: Option<Oid>,
    /// Of directories, which end in `/`, and of contracts, each followed by a NUL.
    paths: String,
    /// For each path, a hash of its timestamps and size. None for a contract that was edited.
    stamps: Vec<Option<u64>>,
}

/// Their paths, relative to the repository's top.
pub fn edited_contracts(store: &Snapshot, save: bool) -> Result<Vec<String>> {
    look_later(store, save)()
}

/// The same, as work that another thread can do.
pub fn look_later(
    store: &Snapshot,
    save: bool,
) -> impl FnOnce() -> Result<Vec<String>> + Send + use<> {
    let repo = store.repo;
    let root = store.root.clone();
    let cache = Cache::of(repo, &root);
    let checkout = repo.work_dir.clone().map(|top| Checkout {
        objects: store.objects().clone(),
        tree: store.tree,
        top,
        is_sparse: repo.config_flag("core.sparseCheckout"),
    });
    move || {
        let Some(checkout) = checkout else {
            return Ok(Vec::new());
        };
        let last: Seen = cache.load("contracts").unwrap_or_default();
        let mut found = look(&checkout, root.path("src"), true, &last)?;
        if found.0.is_empty()
            && !found
                .1
                .as_ref()
                .unwrap_or(&last)
                .paths
                .split('\0')
                .any(is_contract)
        {
            found = look(&checkout, root.dir.clone(), false, &last)?;
        }
        if let Some(seen) = found.1.filter(|_| save) {
            cache.save("contracts", &seen);
        }
        Ok(found.0)
    }
}

/// A work tree, and the tree that it is compared with.
struct Checkout {
    objects: Objects,
    tree: Oid,
    top: PathBuf,
    is_sparse: bool,
}

/// Also returns what it saw, unless that is `last` again.
fn look(
    checkout: &Checkout,
    dir: String,
    deep: bool,
    last: &Seen,
) -> Result<(Vec<String>, Option<Seen>)> {
    let objects = &checkout.objects;
    let base = checkout.top.join(&dir);
    let settled = SystemTime::now() - RACY;
    let tree = objects.dir(checkout.tree, &dir)?;
    let opened = std::fs::File::open(&base).ok();
    let stamp = |path: &str| {
        let stat = rustix::fs::statat(
            opened.as_ref()?,
            if path == "/" { "." } else { path },
            rustix::fs::AtFlags::SYMLINK_NOFOLLOW,
        )
        .ok()?;
        let changed = SystemTime::UNIX_EPOCH
            + Duration::new(
                stat.st_ctime.try_into().ok()?,
                stat.st_ctime_nsec.try_into().ok()?,
            );
        (changed < settled).then(|| {
            foldhash::quality::FixedState::default().hash_one((stat.st_ino, stat.st_size, changed))
        })
    };
    let last = Some(last).filter(|last| last.dir == dir && !last.paths.is_empty());
    let known = || {
        last.into_iter()
            .flat_map(|last| last.paths.split_terminator('\0').zip(&last.stamps))
    };
    if last.is_some_and(|last| last.tree == tree)
        && known().all(|(path, old)| old.is_some() && stamp(path) == *old)
    {
        return Ok((Vec::new(), None));
    }

    // A contract needs reading if it has moved on disk or in the commit. The last tree may have been pruned since.
    let changed_since = |old: Option<Oid>| {
        let mut changed = HashMap::default();
        objects
            .compare("", old, tree, &|_| deep, &mut |path, _, new| {
                changed.extend(is_contract(&path).then_some((path, new)))
            })
            .map(|()| changed)
    };
    let (mut suspects, mut known) = match changed_since(last.and_then(|last| last.tree)) {
        Ok(changed) => (changed, known().collect()),
        Err(_) => (changed_since(None)?, HashMap::default()),
    };
    let mut seen = Seen {
        dir: dir.clone(),
        tree,
        ..Seen::default()
    };
    let mut edited = Vec::new();
    let committed = |path: &str| objects.entry(tree, path);
    for entry in walkdir::WalkDir::new(&base)
        .max_depth(if deep { usize::MAX } else { 1 })
        .into_iter()
        .flatten()
    {
        let inside = entry
            .path()
            .as_os_str()
            .as_encoded_bytes()
            .get(base.as_os_str().len()..)
            .unwrap_or_default();
        let mut path = String::from_utf8_lossy(inside.strip_prefix(b"/").unwrap_or(inside));
        if entry.file_type().is_dir() && (deep || path.is_empty()) {
            path += "/";
        } else if entry.file_type().is_dir() || !is_contract(&path) {
            continue;
        }
        let mut now = stamp(&path);
        let before = known.remove(&*path).copied().flatten();
        let suspect = suspects.remove(&*path);
        if !entry.file_type().is_dir() && (suspect.is_some() || now.is_none() || now != before) {
            let bytes = std::fs::read(entry.path()).unwrap_or_default();
            let is_same = |id: Oid| {
                let is_blob = |bytes: &[u8]| objects.blob_id(bytes).is_ok_and(|it| it == id);
                is_blob(&bytes)
                    || is_blob(
                        String::from_utf8_lossy(&bytes)
                            .replace("\r\n", "\n")
                            .as_bytes(),
                    )
            };
            let committed = suspect.map_or_else(|| committed(&path), Ok)?;
            if !committed.is_some_and(|entry| !entry.is_file() || is_same(entry.id)) {
                edited.push(join(&dir, &path));
                now = None;
            }
        }
        seen.paths.extend([&path, "\0"]);
        seen.stamps.push(now);
    }
    suspects.extend(
        known
            .into_keys()
            .filter(|path| is_contract(path))
            .map(|path| (path.to_owned(), None)),
    );
    for path in suspects.into_keys() {
        if committed(&path)?.is_some() {
            edited.extend((!checkout.is_sparse).then(|| join(&dir, &path)));
            seen.paths.extend([&path, "\0"]);
            seen.stamps.push(None);
        }
    }
    edited.sort();
    Ok((edited, Some(seen)))
}
