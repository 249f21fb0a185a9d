//! What is added to a function's calls: its memory, and under `run` the files that its arguments name.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use crate::pure::compile::{Intent, Persist};
use crate::pure::id::Digest;
use crate::pure::truth::{Truth, json};
use crate::pure::{edit, text};
use crate::render::{Output, Workspace, pause};

pub type Files = BTreeMap<String, Vec<u8>>;

#[derive(Default)]
pub struct RunContext {
    /// The files and folders that the arguments name, by their paths in a workspace. The empty path is all of it.
    pub paths: Vec<String>,
    pub executables: Vec<String>,
    /// What those paths hold, as the calls so far have left them.
    pub files: Mutex<Files>,
    /// What the calls left in `PROSE_OUT`.
    pub documents: Mutex<Files>,
    /// The folders that hold a folder of memory for each function.
    pub project_memory: Option<PathBuf>,
    pub user_memory: Option<PathBuf>,
}

/// What one call was given.
pub(super) struct Lent {
    paths: Vec<String>,
    before: Files,
    /// The function's own files, whose changes are never the project's.
    own: Vec<String>,
    memory: Option<PathBuf>,
    /// Keeps other calls from its memory until this one has ended.
    _turn: Option<File>,
}

impl RunContext {
    pub const MAX_FILES: usize = 10_000;
    pub const MAX_BYTES: u64 = 64 << 20;

    /// A path as it is in a workspace, if the text is a relative path that never goes up.
    pub fn plain_path(text: &str) -> Option<String> {
        let steps: Vec<_> = text
            .split('/')
            .filter(|step| !matches!(*step, "" | "."))
            .collect();
        let is_plain = !text.is_empty() && !text.starts_with('/') && !steps.contains(&"..");
        is_plain.then(|| steps.join("/"))
    }

    /// The files in the folder of one function's memory.
    pub fn memory_in(dir: &Path) -> io::Result<Files> {
        read(dir, |_| true)
    }

    /// Adds the function's memory, and the files that this call's arguments name, to a workspace that has its scripts.
    pub(super) fn lend(
        &self,
        workspace: &mut Workspace,
        intent: &Intent,
        persist: Option<Persist>,
        arguments: &Truth,
    ) -> io::Result<Lent> {
        let texts = arguments.values().flat_map(|value| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        });
        let mut paths: Vec<_> = texts
            .filter_map(Value::as_str)
            .filter_map(Self::plain_path)
            .collect();
        paths.retain(|path| self.paths.iter().any(|given| is_under(path, given)));
        let home = match persist {
            Some(Persist::Project) => self.project_memory.as_ref(),
            Some(Persist::User) => self.user_memory.as_ref(),
            None => None,
        };
        let memory = home.map(|home| home.join(intent.name.dir().as_str()));
        let _turn = memory.as_deref().map_or(Ok(None), take_turn)?;
        let mut lent = Lent {
            paths,
            before: Files::new(),
            own: Vec::new(),
            memory,
            _turn,
        };
        self.put_files(workspace, &mut lent)?;
        if let Some(dir) = &lent.memory {
            for (path, bytes) in Self::memory_in(dir)? {
                workspace.put(&workspace.prior().join(path), &bytes, false)?;
            }
            workspace.notes.push("This function has a memory: `memory.md` among the prior documents, if an earlier call wrote it. Read it first. To remember more, write the whole of it again as `memory.md` in the output directory.");
        }
        Ok(lent)
    }

    /// Adds all of the files to the workspace of a script's session.
    pub(super) fn lend_all(&self, workspace: &mut Workspace) -> io::Result<Lent> {
        let mut lent = Lent {
            paths: self.paths.clone(),
            before: Files::new(),
            own: Vec::new(),
            memory: None,
            _turn: None,
        };
        self.put_files(workspace, &mut lent)?;
        Ok(lent)
    }

    fn put_files(&self, workspace: &mut Workspace, lent: &mut Lent) -> io::Result<()> {
        let scripts = read(&workspace.project(), |_| true)?;
        for (path, bytes) in self.files.lock().iter() {
            if lent.covers(path) && scripts.get(path).is_none_or(|script| script == bytes) {
                workspace.put(
                    &workspace.project().join(path),
                    bytes,
                    self.executables.contains(path),
                )?;
                lent.before.insert(path.clone(), bytes.clone());
            }
        }
        lent.own = scripts
            .into_keys()
            .filter(|path| !lent.before.contains_key(path))
            .collect();
        if !lent.before.is_empty() {
            workspace.notes.push("The files that the arguments name are among the watched files. Change them there only if the contract calls for it.");
        }
        workspace.lent.clone_from(&lent.paths);
        Ok(())
    }

    /// Takes back what a call that passed the gate has left. What cannot be taken becomes a warning.
    pub(super) fn take_back(&self, lent: &Lent, workspace: &Workspace, output: &mut Output) {
        if let Some(dir) = &lent.memory
            && let Err(error) = remember(dir, output)
        {
            output.warnings.push(format!(
                "its memory could not be kept in {}: {error}",
                dir.display()
            ));
        }
        self.documents
            .lock()
            .extend(std::mem::take(&mut output.projections));
        let mut strays = Vec::new();
        let is_lent = |path: &str| {
            strays.extend(
                (!lent.covers(path) && lent.own.iter().all(|own| own != path))
                    .then(|| path.to_owned()),
            );
            lent.covers(path)
        };
        let after = match read(&workspace.project(), is_lent) {
            Ok(after) => after,
            Err(error) => {
                return output
                    .warnings
                    .push(format!("its changes to files are dropped: {error}"));
            }
        };
        let mut files = self.files.lock();
        let added = after.keys().filter(|path| !lent.before.contains_key(*path));
        for path in lent
            .before
            .keys()
            .chain(added)
            .filter(|path| lent.before.get(*path) != after.get(*path))
        {
            if files.get(path) != lent.before.get(path) {
                let sides = lent
                    .before
                    .get(path)
                    .zip(after.get(path))
                    .zip(files.get(path));
                if let Some(merged) =
                    sides.and_then(|((base, ours), theirs)| edit::merge(base, ours, theirs))
                {
                    files.insert(path.clone(), merged);
                } else if files.get(path) != after.get(path) {
                    let mut warning = format!(
                        "its change to {path} is dropped, since another call changed that first"
                    );
                    if let Some(bytes) = after.get(path) {
                        let copy = format!("conflicts/{}/{path}", Digest::of(bytes).short());
                        warning += &format!("; its version is kept as {copy}");
                        self.documents.lock().insert(copy, bytes.clone());
                    }
                    output.warnings.push(warning);
                }
            } else if let Some(bytes) = after.get(path) {
                files.insert(path.clone(), bytes.clone());
            } else if !strays.is_empty() {
                // The file may have been moved to one of them.
                strays.sort();
                let strays = text::list(&strays, 3);
                output.warnings.push(format!(
                    "{path} is not deleted, since no argument covers {strays}; give a folder that holds both"
                ));
            } else if workspace.project().join(path).symlink_metadata().is_err() {
                files.remove(path);
            }
        }
    }
}

impl Lent {
    fn covers(&self, path: &str) -> bool {
        self.paths.iter().any(|given| is_under(path, given))
            && !self.own.iter().any(|own| own == path)
    }
}

pub fn is_under(path: &str, folder: &str) -> bool {
    Path::new(path).starts_with(folder)
}

/// The plain files under `dir` that are wanted. Links are not followed.
fn read(dir: &Path, mut is_wanted: impl FnMut(&str) -> bool) -> io::Result<Files> {
    let mut files = Files::new();
    if !dir.exists() {
        return Ok(files);
    }
    let mut size = 0;
    let walk = walkdir::WalkDir::new(dir)
        .follow_root_links(false)
        .min_depth(1)
        .into_iter();
    for entry in walk.filter_entry(|entry| !entry.file_name().eq_ignore_ascii_case(".git")) {
        let entry = entry?;
        let Some(path) = entry.path().strip_prefix(dir).ok().and_then(Path::to_str) else {
            continue;
        };
        if entry.file_type().is_file() && is_wanted(path) {
            size += entry.metadata()?.len();
            if size > 2 * RunContext::MAX_BYTES || files.len() == 2 * RunContext::MAX_FILES {
                return Err(io::Error::other(
                    "there are more than 20,000 files or 128 MiB",
                ));
            }
            files.insert(path.to_owned(), std::fs::read(entry.path())?);
        }
    }
    Ok(files)
}

/// Locks a memory against other threads and processes. One that cannot be made or locked is used without a lock.
fn take_turn(dir: &Path) -> io::Result<Option<File>> {
    let Ok(file) = std::fs::create_dir_all(dir).and_then(|()| File::open(dir)) else {
        return Ok(None);
    };
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        if !pause(Duration::from_millis(20)) {
            return Err(io::ErrorKind::Interrupted.into());
        }
    }
    Ok(Some(file))
}

/// Each file is replaced whole, so a crash leaves the old one or the new one.
fn remember(dir: &Path, output: &Output) -> io::Result<()> {
    let truth = ("truth.json".to_owned(), json::pretty(&output.truth));
    for (path, bytes) in output.projections.iter().chain([&truth]) {
        let to = dir.join(path);
        let folder = to.with_file_name("");
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        io::Write::write_all(&mut file, bytes)?;
        file.persist(&to)?;
    }
    Ok(())
}
