//! Folds our many small packs into a few, so that reading stays fast and a year of passes stays small.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use gix::objs::{FindHeader, Kind};

use super::pack::PREFIX;
use super::{Error, Oid, Repo, Result};
use crate::host::disk;

const MAX_PACKS: usize = 48;
const MAX_FRESH_BYTES: u64 = 8 << 20;

struct Pack {
    index: PathBuf,
    bytes: u64,
    /// Written by a commit, and so without deltas.
    fresh: bool,
}

impl Repo {
    /// Repacks if it is time to. Every object is kept, reachable or not, and so is every pack of git's own.
    pub fn repack_if_due(&self) -> Result<()> {
        static UNDER_WAY: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let Ok(_alone) = UNDER_WAY.try_lock() else {
            return Ok(());
        };
        let dir = self.objects.pack_dir();
        let (fresh, mut folded): (Vec<_>, Vec<_>) =
            our_packs(&dir).into_iter().partition(|pack| pack.fresh);
        let mut bytes: u64 = fresh.iter().map(|pack| pack.bytes).sum();
        if fresh.len() < MAX_PACKS && (fresh.len() < 8 || bytes < MAX_FRESH_BYTES) {
            return Ok(());
        }
        // Each folded pack stays more than twice the size of the next, so an object is rewritten rarely.
        folded.sort_by_key(|pack| pack.bytes);
        bytes = folded
            .first()
            .map_or(0, |smallest| smallest.bytes)
            .min(bytes / 8);
        let small = folded.into_iter().take_while(|pack| {
            let joins = pack.bytes <= 2 * bytes;
            bytes += pack.bytes;
            joins
        });
        let packs: Vec<_> = fresh.into_iter().chain(small).collect();
        let pack_objects = ["pack-objects", "-q", "--delta-base-offset"];
        let names = self
            .git
            .command(pack_objects)
            .args([dir.join(format!("{PREFIX}-folded"))])
            .input(self.listing(&packs)?)
            .text()?;
        std::fs::File::open(&dir)
            .and_then(|dir| dir.sync_all())
            .map_err(Error::io(&dir))?;
        for pack in packs.iter().filter(|pack| {
            !names
                .lines()
                .any(|name| pack.index.to_string_lossy().contains(name))
        }) {
            for extension in ["idx", "pack", "rev"] {
                // A `git gc` beside us may have been first.
                let _ = std::fs::remove_file(pack.index.with_extension(extension));
            }
        }
        self.objects.reopen()
    }

    /// Every object of these packs, for `pack-objects`. It looks for deltas among objects whose names
    /// end alike, and all ledgers are called `receipts.jsonl`, so the name given is a hash of the path.
    fn listing(&self, packs: &[Pack]) -> Result<Vec<u8>> {
        let hash = self.objects.hash_kind();
        let mut unnamed = HashSet::default();
        for pack in packs {
            let index = gix::odb::pack::index::File::at(&pack.index, hash).map_err(Error::read)?;
            unnamed.extend(index.iter().map(|entry| Oid(entry.oid)));
        }
        let disk = gix::odb::at(self.common_dir.join("objects"), hash).map_err(Error::read)?;
        let is_commit = |id: &Oid| {
            disk.try_header(&id.0)
                .is_ok_and(|header| header.is_some_and(|header| header.kind == Kind::Commit))
        };
        let mut listing = Vec::new();
        let mut queue = Vec::new();
        for commit in unnamed.iter().copied().filter(is_commit) {
            queue.push((super::Entry::dir(self.objects.commit(commit)?.tree), 0));
        }
        while let Some((entry, path)) = queue.pop() {
            if !unnamed.remove(&entry.id) {
                continue;
            }
            writeln!(listing, "{} {path:08x}", entry.id).map_err(Error::read)?;
            for (name, child) in self.objects.children(entry.as_dir())? {
                if unnamed.contains(&child.id) {
                    // An archived log is a later version of the log that it was.
                    let name = name.strip_suffix(".jsonl").unwrap_or(&name);
                    let mut hasher = crc32fast::Hasher::new_with_initial(path);
                    if !name.starts_with(|first: char| first.is_ascii_digit())
                        || !name.contains('Z')
                    {
                        hasher.update(name.as_bytes());
                    }
                    queue.push((child, hasher.finalize()));
                }
            }
        }
        unnamed
            .iter()
            .try_for_each(|id| writeln!(listing, "{id}"))
            .map_err(Error::read)?;
        Ok(listing)
    }
}

/// The start of each multi-pack-index, which is where it names its packs.
fn indexed_names(dir: &Path) -> Vec<u8> {
    let layers = disk::entries(&dir.join("multi-pack-index.d"));
    let mut names = Vec::new();
    for file in layers
        .chain([dir.join("multi-pack-index")])
        .filter_map(|path| std::fs::File::open(path).ok())
    {
        let _ = file.take(1 << 20).read_to_end(&mut names);
    }
    names
}

/// Less those in a multi-pack-index: only git can take one out of that, and there they slow nothing.
fn our_packs(dir: &Path) -> Vec<Pack> {
    let indexed = indexed_names(dir);
    let ours = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let fresh = !name
            .strip_suffix(".idx")?
            .strip_prefix(PREFIX)?
            .starts_with("-folded");
        let index = entry.path();
        let bytes = index.with_extension("pack").metadata().ok()?.len();
        let is_held = index.with_extension("keep").exists()
            || memchr::memmem::find(&indexed, name.as_bytes()).is_some();
        (!is_held).then_some(Pack {
            index,
            bytes,
            fresh,
        })
    };
    dir.read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(ours)
        .collect()
}
