//! Which contracts on disk are not those in a commit. Every pass asks, so this starts no process,
//! and reads only files whose timestamps have moved.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::{Cache, Result, Store, root};
use crate::git::Oid;

/// A file changed this recently could change again without its timestamp moving.
const RACY: Duration = Duration::from_millis(50);

type Stamp = (u64, u64, i64, i64);

/// Their paths, relative to the repository's top.
pub fn edited_contracts(store: &Store, save: bool) -> Result<Vec<String>> {
    let (repo, root) = (store.repo, store.root);
    let Some(top) = &repo.work_dir else { return Ok(Vec::new()) };
    let mut committed: HashMap<_, _> =
        root.contracts(&repo.objects, store.tree)?.into_iter().map(|file| (file.path, file.entry)).collect();
    let mut on_disk: Vec<_> = root::contracts_on_disk(&top.join(root.path("src")), true).collect();
    if on_disk.is_empty() {
        on_disk.extend(root::contracts_on_disk(&top.join(&root.dir), false));
    }
    let cache = Cache::of(repo, root);
    // The blob that the file with each stamp was found to equal.
    let known: HashMap<Stamp, Oid> = cache.load("contracts").unwrap_or_default();
    let (mut equal, mut edited, mut learned) = (Vec::with_capacity(on_disk.len()), Vec::new(), false);
    for file in on_disk {
        let path = file.path().strip_prefix(top).unwrap_or(file.path()).to_string_lossy();
        let (Some(entry), Ok(meta)) = (committed.remove(&*path), file.path().symlink_metadata()) else {
            edited.push(path.into_owned());
            continue;
        };
        let stamp = (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec());
        if known.get(&stamp) == Some(&entry.id) {
            equal.push((stamp, entry.id));
        } else if entry.is_file() {
            let bytes = std::fs::read(file.path()).unwrap_or_default();
            let is_committed = |bytes: &[u8]| repo.objects.blob_id(bytes).is_ok_and(|id| id == entry.id);
            if !is_committed(&bytes) && !is_committed(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").as_bytes())
            {
                edited.push(path.into_owned());
            } else if meta.modified().is_ok_and(|time| time + RACY < SystemTime::now()) {
                equal.push((stamp, entry.id));
                learned = true;
            }
        }
    }
    if !repo.config_flag("core.sparseCheckout") {
        edited.extend(committed.into_keys());
    }
    if learned && save {
        cache.save("contracts", &equal);
    }
    edited.sort();
    Ok(edited)
}
