//! Advisory locks, which die with their process: for a pass, for the moment of a commit, and for a turn at spending.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, Result};
use crate::host::disk;
use crate::host::git::{Error, Repo};
use crate::host::settings::is_within_a_render_of;
use crate::pure::id::Digest;
use crate::pure::truth::json;

/// A pass that finds the lock taken leaves a mark, and the holder goes round again for it.
///
/// No mark is lost: its writer tries the lock after leaving it, and a holder looks for marks after
/// letting go, so one of the two always sees the other.
pub struct PassLock {
    file: File,
    marks: PathBuf,
}

impl PassLock {
    pub fn open(context: &Context) -> Result<Self> {
        let dir = context.cache().dir;
        Ok(Self {
            file: open(&dir.join("pass.lock"))?,
            marks: dir.join("marks"),
        })
    }

    /// Takes the lock, once any pass that has it is over.
    pub fn wait(context: &Context) -> Result<Self> {
        let lock = Self::open(context)?;
        lock.acquire(true)?;
        Ok(lock)
    }

    /// Takes the place of the one pass of its kind that runs, or waits to, unless another has it.
    /// The place is held until the file is dropped.
    pub fn try_place(&self, kind: &impl Serialize) -> Result<Option<File>> {
        let kind = Digest::of(json::line(kind)).short();
        let place = Self {
            file: open(&self.marks.with_file_name(format!("pass-{kind}.lock")))?,
            marks: self.marks.clone(),
        };
        Ok(place.acquire(false)?.then_some(place.file))
    }

    pub fn acquire(&self, wait: bool) -> Result<bool> {
        let locked = if wait {
            self.file.lock().map_err(TryLockError::Error)
        } else {
            self.file.try_lock()
        };
        match locked {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(Error::io(&self.marks)(error).into()),
        }
    }

    pub fn release(&self) -> Result<()> {
        Ok(self.file.unlock().map_err(Error::io(&self.marks))?)
    }

    /// Equal marks are one file, so a long pass under a busy cron does not pile them up.
    pub fn leave_mark(&self, mark: &impl Serialize) -> Result<()> {
        let bytes = json::line(mark);
        let write = || {
            std::fs::create_dir_all(&self.marks)?;
            let mut file = tempfile::NamedTempFile::new_in(self.marks.with_file_name(""))?;
            std::io::Write::write_all(&mut file, &bytes)?;
            file.persist(self.marks.join(Digest::of(&bytes).short()))
                .map_err(|failed| failed.error)
        };
        Ok(write().map(drop).map_err(Error::io(&self.marks))?)
    }

    pub fn has_marks(context: &Context) -> bool {
        context
            .cache()
            .dir
            .join("marks")
            .read_dir()
            .is_ok_and(|mut marks| marks.next().is_some())
    }

    /// The marks that wait, which stay where they are.
    pub fn peek_marks<T: DeserializeOwned>(context: &Context) -> Vec<T> {
        disk::entries(&context.cache().dir.join("marks"))
            .filter_map(|mark| serde_json::from_slice(&std::fs::read(mark).ok()?).ok())
            .collect()
    }

    pub fn take_marks<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let mut taken = Vec::new();
        for path in disk::entries(&self.marks) {
            taken.extend(
                std::fs::read(&path)
                    .ok()
                    .and_then(|bytes| serde_json::from_slice(&bytes).ok()),
            );
            std::fs::remove_file(&path).map_err(Error::io(path))?;
        }
        Ok(taken)
    }
}

/// Held while refs, the index or the work tree are written, and lent to the git that writes them.
pub struct CommitLock(pub File);

impl CommitLock {
    pub fn acquire(repo: &Repo) -> Result<Self> {
        repo.git.check_version()?;
        let path = repo.git_dir.join("prose/commit.lock");
        let file = open(&path)?;
        file.lock().map_err(Error::io(path))?;
        Ok(Self(file))
    }
}

impl Drop for CommitLock {
    /// Closing is not enough if a hook of git's left a process behind that shares the file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Under a daily cap that is set, commands that spend beside a pass take turns, since an agent that is a command reserves
/// nothing. The turn lasts until the process ends. A command that a render started has its parent's.
pub(super) fn wait_to_spend(repo: &Repo) -> Result<()> {
    static TURN: OnceLock<File> = OnceLock::new();
    if TURN.get().is_none() && !is_within_a_render_of(repo) {
        let path = repo.common_dir.join("prose/spend.lock");
        let file = open(&path)?;
        let turn = TURN.get_or_init(|| file);
        turn.lock().map_err(Error::io(path))?;
    }
    Ok(())
}

fn open(path: &Path) -> Result<File> {
    let open = || {
        File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
    };
    Ok(open()
        .or_else(|_| disk::make_parent(path).and_then(|()| open()))
        .map_err(Error::io(path))?)
}
