//! The index and the work tree. Every write to them is git's.

use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Edits, Entry, Error, Mode, Oid, Repo, Result};
use crate::host::disk;

/// One side of a path in the index.
pub struct Staged {
    pub path: String,
    pub entry: Entry,
    /// 0, or in a conflict 1 for the base, 2 for ours and 3 for theirs.
    pub stage: u8,
    /// Outside a sparse checkout.
    pub skipped: bool,
}

impl Repo {
    /// The top of the work tree, or the git directory if there is none.
    pub fn top(&self) -> &PathBuf {
        self.work_dir.as_ref().unwrap_or(&self.git_dir)
    }

    /// Moves the index and work tree from one tree to another, keeping all of the user's changes,
    /// and refusing to if one is in the way. It does not wait for a locked index.
    pub fn switch_trees(&self, old: Oid, new: Oid, lock: &std::fs::File) -> Result<()> {
        // `apply` checks everything before it writes anything, so after a refusal the general way is still open.
        if let Some(patch) = self.patch(old, new)? {
            match self
                .git
                .command(["apply", "--index", "--whitespace=nowarn"])
                .input(patch)
                .holding(lock)
                .run()
            {
                Err(error @ Error::Command { .. })
                    if error.obstacle() != Some(super::Obstacle::DiskFull) => {}
                applied => return applied.map(drop),
            }
        }
        let read_tree = || {
            let call = self.git.command([
                "read-tree",
                "-m",
                "-u",
                "--no-recurse-submodules",
                &old.to_string(),
                &new.to_string(),
            ]);
            call.run_holding(lock)
        };
        let mut result = read_tree();
        for _ in 0..3 {
            if !result.as_ref().is_err_and(Error::is_stale_index) {
                break;
            }
            // A file that was only touched counts as changed until the index is refreshed.
            // That looks at every file, so it is not done until needed.
            let refresh = [
                "update-index",
                "-q",
                "--ignore-submodules",
                "--unmerged",
                "--refresh",
            ];
            match self.git.command(refresh).holding(lock).run() {
                // With `-q`, it says nothing if the index is locked.
                Err(Error::Command { stderr, .. }) if stderr.is_empty() => {}
                other => drop(other?),
            }
            result = read_tree();
        }
        result
    }

    /// A small change between commits, for `git apply`, which unlike `read-tree` does not rebuild the whole index.
    /// Given the full ids of a binary file, git checks the old one and takes the new one from its objects.
    fn patch(&self, old: Oid, new: Oid) -> Result<Option<String>> {
        const MAX_FILES: usize = 1000;
        // `apply` holds both versions of every file in memory.
        const MAX_BYTES: u64 = 4 << 20;
        let mut bytes = 0;
        let mut patch = Some(String::new()).filter(|_| !self.config_flag("core.sparseCheckout"));
        let mut files = 0;
        let null = self.objects.hash_kind().null();
        let trees = [
            self.objects.commit(old)?.tree,
            self.objects.commit(new)?.tree,
        ];
        let is_small = std::cell::Cell::new(patch.is_some());
        self.objects.compare("", Some(trees[0]), Some(trees[1]), &|_| is_small.get(), &mut |path, old, new| {
            let header = match (old, new) {
                (None, Some(Entry { mode: Mode::File, id })) => {
                    Some(format!("new file mode 100644\nindex {null}..{id}"))
                }
                (Some(old), Some(new)) if [old.mode, new.mode] == [Mode::File; 2] => {
                    Some(format!("index {}..{} 100644", old.id, new.id))
                }
                _ => None,
            };
            files += 1;
            if patch.is_some() {
                bytes += old.iter().chain(&new).map(|side| self.objects.size(side.id).unwrap_or(0)).sum::<u64>();
            }
            // `apply` would write the other files under the old attributes.
            let is_plain = files <= MAX_FILES
                && bytes <= MAX_BYTES
                && !path.ends_with(".gitattributes")
                && path.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
            patch = patch.take().zip(header.filter(|_| is_plain)).map(|(patch, header)| {
                patch + &format!("diff --git a/{path} b/{path}\n{header}\nBinary files a/{path} and b/{path} differ\n")
            });
            is_small.set(patch.is_some());
        })?;
        Ok(patch.filter(|patch| !patch.is_empty()))
    }

    /// Waits a moment for another git command to let go of the index. Returns its lock if that stays.
    pub fn wait_for_index(&self) -> Option<PathBuf> {
        let lock = self.git_dir.join("index.lock");
        for _ in 0..150 {
            if !lock.exists() {
                return None;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Some(lock)
    }

    /// The paths under `dir` that are staged, changed or untracked. Leaves the index as it is.
    pub fn uncommitted(&self, dir: &str) -> Result<Vec<String>> {
        if self.work_dir.is_none() {
            return Ok(Vec::new());
        }
        let status = [
            "--no-optional-locks",
            "--literal-pathspecs",
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            "-uall",
        ];
        let records = self
            .git
            .command(status)
            .args([
                "--ignore-submodules",
                "--",
                if dir.is_empty() { "." } else { dir },
            ])
            .records()?;
        Ok(records
            .iter()
            .filter_map(|record| record.get(3..))
            .map(str::to_owned)
            .collect())
    }

    /// Whether the files under `dir` on disk are, byte for byte, those of `tree`. Starts no process.
    pub fn disk_equals(&self, dir: &str, tree: Option<Oid>) -> Result<bool> {
        let Some(top) = &self.work_dir else {
            return Ok(true);
        };
        let path = top.join(dir);
        let Some(tree) = tree else {
            return Ok(path.symlink_metadata().is_err());
        };
        let children = self.objects.children(tree)?;
        if !path
            .read_dir()
            .is_ok_and(|listing| listing.count() == children.len())
        {
            return Ok(false);
        }
        for (name, entry) in children {
            let same = match entry.as_dir() {
                // Archived logs never change, and there is no end to their number.
                Some(_) if name == "receipts" || name == "events" => true,
                Some(inner) => self.disk_equals(&super::join(dir, &name), Some(inner))?,
                None => std::fs::read(path.join(name))
                    .is_ok_and(|bytes| self.objects.blob_id(&bytes).is_ok_and(|id| id == entry.id)),
            };
            if !same {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the disk has just this at `path`, and nothing but directories above it. Starts no process.
    pub fn disk_has(&self, path: &str, entry: Option<Entry>) -> bool {
        let Some(top) = &self.work_dir else {
            return true;
        };
        let path = top.join(path);
        let mut above = path.ancestors().skip(1).take_while(|dir| dir != top);
        above.all(|dir| dir.symlink_metadata().map_or(true, |meta| meta.is_dir()))
            && match entry {
                None => path.symlink_metadata().is_err(),
                Some(entry) => read_entry(&path).ok().flatten().is_some_and(|(_, bytes)| {
                    self.objects.blob_id(&bytes).is_ok_and(|id| id == entry.id)
                }),
            }
    }

    /// `tree` with these paths as they are on disk, in memory only.
    pub fn overlay(&self, tree: Option<Oid>, paths: &[&str]) -> Result<Oid> {
        let Some(top) = &self.work_dir else {
            return Ok(tree.unwrap_or(self.objects.empty_tree()));
        };
        let mut edits = Edits::new();
        for &path in paths {
            let entry = match read_entry(&top.join(path)).map_err(Error::io(path))? {
                Some((mode, bytes)) => Some(Entry {
                    mode,
                    id: self.objects.put_blob(self.as_committed(bytes))?,
                }),
                None => None,
            };
            edits.insert(path.to_owned(), entry);
        }
        self.objects.edit(tree, &edits)
    }

    /// Text as `git add` would store it under `core.autocrlf`.
    fn as_committed(&self, bytes: Vec<u8>) -> Vec<u8> {
        let converts = self.config_flag("core.autocrlf")
            || self
                .config("core.autocrlf")
                .is_some_and(|value| value == "input");
        if converts && !bytes.contains(&0) {
            gix::bstr::ByteSlice::replace(&bytes[..], "\r\n", "\n")
        } else {
            bytes
        }
    }

    pub fn staged(&self, dir: &str) -> Result<Vec<Staged>> {
        let ls_files = [
            "--literal-pathspecs",
            "ls-files",
            "-z",
            "--stage",
            "-t",
            "--",
            if dir.is_empty() { "." } else { dir },
        ];
        let parse = |record: &String| {
            let (about, path) = record.split_once('\t')?;
            let [tag, mode, id, stage] = about.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            let modes = [Mode::File, Mode::Executable, Mode::Link, Mode::Submodule];
            let entry = Entry {
                mode: modes
                    .into_iter()
                    .find(|known| known.octal().to_string() == mode)?,
                id: id.parse().ok()?,
            };
            Some(Staged {
                path: path.to_owned(),
                entry,
                stage: stage.parse().ok()?,
                skipped: tag == "S",
            })
        };
        Ok(self
            .git
            .command(ls_files)
            .records()?
            .iter()
            .filter_map(parse)
            .collect())
    }

    /// Sets these paths in the index, whatever is there. Their objects must be on disk.
    pub fn stage(&self, edits: &Edits, lock: &std::fs::File) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        let null = self.objects.hash_kind().null();
        let mut info = String::new();
        for (path, entry) in edits {
            // The first record clears every stage of a conflict.
            info += &format!("0 {null}\t{path}\0");
            if let Some(Entry { mode, id }) = entry {
                info += &format!("{} {id}\t{path}\0", mode.octal());
            }
        }
        self.git
            .command(["update-index", "-z", "--index-info"])
            .input(info)
            .run_holding(lock)
    }

    /// Sets these paths in the index and on disk, whatever is there. Their objects must be on disk.
    pub fn overwrite(&self, edits: &Edits, lock: &std::fs::File) -> Result<()> {
        let Some(top) = self.work_dir.as_ref().filter(|_| !edits.is_empty()) else {
            return Ok(());
        };
        self.stage(edits, lock)?;
        for path in edits
            .iter()
            .filter(|(_, entry)| entry.is_none())
            .map(|(path, _)| top.join(path))
        {
            match std::fs::remove_file(&path) {
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    return Err(Error::io(path)(error));
                }
                _ => drop(
                    path.ancestors()
                        .skip(1)
                        .take_while(|dir| dir != top)
                        .try_for_each(std::fs::remove_dir),
                ),
            }
        }
        let present: String = edits
            .iter()
            .filter(|(_, entry)| entry.is_some())
            .map(|(path, _)| format!("{path}\0"))
            .collect();
        self.git
            .command(["checkout-index", "-f", "-u", "-z", "--stdin"])
            .input(present)
            .run_holding(lock)
    }

    pub fn reapply_sparse_checkout(&self, lock: &std::fs::File) -> Result<()> {
        self.git
            .command(["sparse-checkout", "reapply"])
            .run_holding(lock)
    }

    /// Whether `git add` would store just this for `path`. It asks git only if filters or line ends may be at work.
    pub fn disk_holds(&self, path: &str, entry: Option<Entry>) -> Result<bool> {
        let (Some(top), Some(wanted)) = (&self.work_dir, entry) else {
            return Ok(self.disk_has(path, entry));
        };
        let Some((mode, bytes)) = read_entry(&top.join(path)).map_err(Error::io(path))? else {
            return Ok(false);
        };
        if self.objects.blob_id(&bytes)? == wanted.id {
            return Ok(true);
        }
        let may_convert = mode != Mode::Link && (self.has_filters() || bytes.contains(&b'\r'));
        Ok(may_convert
            && self.git.command(["hash-object", "--", path]).answer()?
                == Some(wanted.id.to_string()))
    }

    /// Whether `path` is as git leaves a file that it has not finished writing: gone, or cut short.
    pub fn disk_holds_start_of(&self, path: &str, entry: Option<Entry>) -> Result<bool> {
        let Some(top) = &self.work_dir else {
            return Ok(false);
        };
        Ok(
            match (read_entry(&top.join(path)).map_err(Error::io(path))?, entry) {
                (None, _) => self.disk_has(path, None),
                (Some((_, bytes)), Some(entry)) => self
                    .objects
                    .read(entry.id)?
                    .starts_with(&self.as_committed(bytes)),
                (Some(_), None) => false,
            },
        )
    }

    /// Adds the lines that `.git/info/<file>` lacks.
    pub fn add_info_lines(&self, file: &str, lines: &[String]) -> Result<()> {
        let path = self.common_dir.join("info").join(file);
        let old = std::fs::read(&path).unwrap_or_default();
        let has = |line: &&String| {
            old.split(|byte| *byte == b'\n')
                .any(|known| known.trim_ascii_end() == line.as_bytes())
        };
        let mut added: String = lines
            .iter()
            .filter(|line| !has(line))
            .map(|line| format!("{line}\n"))
            .collect();
        if added.is_empty() {
            return Ok(());
        }
        if old.last().is_some_and(|last| *last != b'\n') {
            added.insert(0, '\n');
        }
        disk::open_to_append(&path)
            .and_then(|mut file| std::io::Write::write_all(&mut file, added.as_bytes()))
            .map_err(Error::io(path))
    }

    pub fn is_ignored(&self, path: &str) -> Result<bool> {
        Ok(self.work_dir.is_some()
            && self
                .git
                .command(["check-ignore", "-q", "--no-index", "--", path])
                .answer()?
                .is_some())
    }
}

fn read_entry(path: &Path) -> std::io::Result<Option<(Mode, Vec<u8>)>> {
    Ok(match path.symlink_metadata() {
        Ok(meta) if meta.is_symlink() => Some((
            Mode::Link,
            path.read_link()?.into_os_string().into_encoded_bytes(),
        )),
        Ok(meta) if meta.is_file() => Some((
            if meta.permissions().mode() & 0o100 == 0 {
                Mode::File
            } else {
                Mode::Executable
            },
            std::fs::read(path)?,
        )),
        _ => None,
    })
}
