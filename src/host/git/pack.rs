//! Moves objects from memory to disk, as one durable pack.
//!
//! gix's pack writer renames its files into place before anything is synced, and inflates and hashes
//! every object a second time to index it. We know the ids already, and need the syncs first.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use foldhash::HashSet;
use gix::objs::{CommitRefIter, Kind, TreeRefIter};
use gix::odb::pack::data::{Version, entry::Header, header};
use gix::zlib::{Compression, stream::deflate};
use tempfile::NamedTempFile;

use super::{Error, Objects, Oid, Result};

/// Marks the packs that we wrote, which are the only ones that we ever repack or delete.
pub(super) const PREFIX: &str = "prose";

const CHUNK: usize = 1 << 16;

struct Placed {
    id: Oid,
    crc: u32,
    offset: u64,
}

impl Objects {
    /// Writes whatever the roots reach that is still only in memory.
    pub fn persist(&self, roots: impl IntoIterator<Item = Oid>) -> Result<()> {
        let ids = self.unwritten(roots.into_iter().collect());
        if ids.is_empty() {
            return Ok(());
        }
        let dir = self.pack_dir();
        self.write_pack(&dir, &ids).map_err(Error::io(dir))?;
        self.reopen()?;
        self.forget(ids.into_iter());
        Ok(())
    }

    fn unwritten(&self, mut queue: Vec<Oid>) -> Vec<Oid> {
        let mut seen = HashSet::default();
        let mut ids = Vec::new();
        while let Some(id) = queue.pop() {
            let Some((kind, bytes)) = self.built(id).filter(|_| seen.insert(id)) else {
                continue;
            };
            ids.push(id);
            match kind {
                Kind::Tree => queue.extend(
                    TreeRefIter::from_bytes(&bytes, self.hash_kind())
                        .flatten()
                        .map(|entry| Oid(entry.oid.into())),
                ),
                Kind::Commit => {
                    let commit = CommitRefIter::from_bytes(&bytes, self.hash_kind());
                    queue.extend(commit.parent_ids().chain(commit.clone().tree_id()).map(Oid));
                }
                Kind::Blob | Kind::Tag => {}
            }
        }
        ids
    }

    fn write_pack(&self, dir: &Path, ids: &[Oid]) -> io::Result<()> {
        std::fs::create_dir_all(dir)?;
        let mut pack = Checksummed::new(dir, self.hash_kind())?;
        pack.write(&header::encode(Version::V2, ids.len() as u32))?;
        let mut placed = Vec::with_capacity(ids.len());
        let mut entry = Vec::new();
        let mut deflate = deflate::Compress::new(Compression::BEST_SPEED);
        for (&id, (kind, bytes)) in ids.iter().filter_map(|id| Some((id, self.built(*id)?))) {
            entry.clear();
            let header = match kind {
                Kind::Commit => Header::Commit,
                Kind::Tree => Header::Tree,
                Kind::Blob => Header::Blob,
                Kind::Tag => Header::Tag,
            };
            header.write_to(bytes.len() as u64, &mut entry)?;
            let offset = pack.length;
            let mut crc = crc32fast::Hasher::new();
            compress(&mut deflate, &bytes, &mut entry, &mut |chunk| {
                crc.update(chunk);
                pack.write(chunk)
            })?;
            placed.push(Placed {
                id,
                crc: crc.finalize(),
                offset,
            });
        }
        let (pack, checksum) = pack.finish()?;
        let index = write_index(Checksummed::new(dir, self.hash_kind())?, placed, checksum)?;
        // git finds a pack by its index, so that comes last.
        for (file, extension) in [(pack, "pack"), (index, "idx")] {
            file.persist(dir.join(format!("{PREFIX}-{checksum}.{extension}")))?;
        }
        File::open(dir)?.sync_all()
    }
}

/// Writes what `buffer` holds and then the compressed bytes, a chunk at a time.
fn compress(
    deflate: &mut deflate::Compress,
    bytes: &[u8],
    buffer: &mut Vec<u8>,
    write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    deflate.reset();
    loop {
        let start = buffer.len();
        let before = deflate.total_out();
        buffer.resize(start + bytes.len().min(CHUNK) + 64, 0);
        let rest = &bytes[deflate.total_in() as usize..];
        let status = deflate
            .compress(rest, &mut buffer[start..], deflate::FlushCompress::Finish)
            .map_err(io::Error::other)?;
        write(&buffer[..start + (deflate.total_out() - before) as usize])?;
        buffer.clear();
        if status == gix::zlib::Status::StreamEnd {
            return Ok(());
        } else if deflate.total_out() == before {
            return Err(io::Error::other("compression did not finish"));
        }
    }
}

/// Version 2 of the index, as gitformat-pack(5) gives it.
fn write_index(
    mut index: Checksummed,
    mut placed: Vec<Placed>,
    pack: gix::ObjectId,
) -> io::Result<NamedTempFile> {
    placed.sort_unstable_by_key(|object| object.id);
    let mut bytes = b"\xfftOc\0\0\0\x02".to_vec();
    for first in 0..=u8::MAX {
        bytes.extend(
            (placed.partition_point(|object| object.id.0.first_byte() <= first) as u32)
                .to_be_bytes(),
        );
    }
    placed
        .iter()
        .for_each(|object| bytes.extend(object.id.0.as_slice()));
    placed
        .iter()
        .for_each(|object| bytes.extend(object.crc.to_be_bytes()));
    let mut large = Vec::new();
    for object in &placed {
        let offset = i32::try_from(object.offset)
            .map(i32::cast_unsigned)
            .unwrap_or_else(|_| {
                large.extend(object.offset.to_be_bytes());
                1 << 31 | (large.len() / 8 - 1) as u32
            });
        bytes.extend(offset.to_be_bytes());
    }
    bytes.extend(large);
    bytes.extend(pack.as_slice());
    index.write(&bytes)?;
    Ok(index.finish()?.0)
}

/// A temporary file that ends in the hash of what is before it.
struct Checksummed {
    file: BufWriter<NamedTempFile>,
    hasher: gix::hash::Hasher,
    length: u64,
}

impl Checksummed {
    fn new(dir: &Path, hash: gix::hash::Kind) -> io::Result<Self> {
        // `git gc` clears away a `tmp_` file that a crash leaves.
        let file = tempfile::Builder::new()
            .prefix("tmp_pack_")
            .tempfile_in(dir)?;
        // Whoever may read the directory may read the pack, which honours `core.sharedRepository`.
        file.as_file().set_permissions(Permissions::from_mode(
            dir.metadata()?.permissions().mode() & 0o444,
        ))?;
        Ok(Self {
            file: BufWriter::with_capacity(1 << 16, file),
            hasher: gix::hash::hasher(hash),
            length: 0,
        })
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    fn finish(mut self) -> io::Result<(NamedTempFile, gix::ObjectId)> {
        let checksum = self.hasher.try_finalize().map_err(io::Error::other)?;
        self.file.write_all(checksum.as_slice())?;
        let file = self.file.into_inner()?;
        file.as_file().sync_all()?;
        Ok((file, checksum))
    }
}
