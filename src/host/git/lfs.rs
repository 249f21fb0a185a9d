//! Git LFS uploads content from its `pre-push` hook, which our pushes do not run. So we upload it first.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::{Oid, Repo, Result};

/// By the LFS specification, a pointer is smaller than 1024 bytes.
const SMALL_BLOBS: &str = "--filter=blob:limit=1024";
pub const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

impl Repo {
    /// Uploads the content of the pointers that `tips` have and `known` lack. Content that is not in this clone is
    /// left out: its pointer came from the remote.
    pub fn push_lfs_content(&self, remote: &str, tips: &[Oid], known: &[Oid]) -> Result<()> {
        if tips.is_empty() || !self.lfs_storage().is_dir() {
            return Ok(());
        }
        let list = self.git.command([
            "rev-list",
            "--objects",
            "--no-object-names",
            "--missing=allow-any",
            SMALL_BLOBS,
        ]);
        let list = list
            .args(tips.iter().map(Oid::to_string))
            .args(known.iter().map(|id| format!("^{id}")));
        let mut hashes = BTreeSet::new();
        for id in list.ids()? {
            if let Some(bytes) = self.objects.read_if_here(id)?
                && let Some(hash) = content_hash(&bytes)
                && self.has_lfs_content(hash)
            {
                hashes.insert(hash.to_owned());
            }
        }
        for some in Vec::from_iter(hashes).chunks(500) {
            self.networked()
                .args(["lfs", "push", "--object-id", "--", remote])
                .args(some)
                .may_prompt()
                .run()?;
        }
        Ok(())
    }

    /// Whether a tree has a pointer whose content is not in this clone, as after `git lfs prune`.
    pub fn lacks_lfs_content(&self, tree: Oid) -> Result<bool> {
        if !self.lfs_storage().is_dir() {
            return Ok(false);
        }
        for file in self.objects.files(tree)? {
            if content_hash(&self.objects.read(file.entry.id)?)
                .is_some_and(|hash| !self.has_lfs_content(hash))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn lfs_storage(&self) -> PathBuf {
        self.common_dir
            .join(self.config("lfs.storage").unwrap_or("lfs".to_owned()))
            .join("objects")
    }

    fn has_lfs_content(&self, hash: &str) -> bool {
        self.lfs_storage()
            .join(&hash[..2])
            .join(&hash[2..4])
            .join(hash)
            .is_file()
    }
}

/// The SHA-256 that a pointer names, in hex.
fn content_hash(blob: &[u8]) -> Option<&str> {
    let text = str::from_utf8(blob.strip_prefix(LFS_POINTER)?).ok()?;
    let hash = text
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))?;
    (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
}
