//! What this clone did about each action: `.git/prose-sent/`, a file for each, shared by all work trees.
//!
//! The ledger is not enough, because a reset drops its commits and another branch never had them.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Context, Result};
use crate::host::disk;
use crate::host::git::Error;
use crate::pure::id::{Digest, Instant, NodeDir};
use crate::pure::ledger::{Acted, Action};
use crate::pure::truth::json;

#[derive(Default, Serialize, Deserialize)]
pub struct Tries {
    /// How many ended with no outcome.
    pub cut_off: u32,
    pub outcome: Option<Acted>,
    /// Whose action it was, and when it ended.
    pub ended: Option<(NodeDir, Instant)>,
}

/// One action's file, locked. Lines are only added, so a crash loses no earlier one; the last whole line counts.
pub struct SentNote {
    path: PathBuf,
    file: File,
}

impl SentNote {
    /// `None` while a pass in another work tree has it.
    pub fn open(context: &Context, dir: &NodeDir, action: &Action) -> Result<Option<SentNote>> {
        let path = path_of(context, dir, action.id());
        let file = disk::open_to_append(&path).map_err(Error::io(&path))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(SentNote { path, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::io(path)(error).into()),
        }
    }

    pub fn read(&self) -> Result<Tries> {
        read(&self.path)
    }

    /// The actions of this root that have ended in this clone, each with its node and the time.
    pub fn all(context: &Context) -> Result<Vec<(NodeDir, Acted, Instant)>> {
        let mut all = Vec::new();
        for path in disk::entries(&folder(context)) {
            if let Tries {
                outcome: Some(acted),
                ended: Some((dir, as_of)),
                ..
            } = read(&path)?
                && path == path_of(context, &dir, (acted.action.clone(), acted.key.clone()))
            {
                all.push((dir, acted, as_of));
            }
        }
        Ok(all)
    }

    pub fn write(&mut self, tries: &Tries) -> Result<()> {
        let line = [b"\n", json::line(tries).trim_ascii_end()].concat();
        Ok(self
            .file
            .write_all(&line)
            .and_then(|()| self.file.sync_data())
            .map_err(Error::io(&self.path))?)
    }
}

fn folder(context: &Context) -> PathBuf {
    context.repo.common_dir.join("prose-sent")
}

fn path_of(context: &Context, dir: &NodeDir, id: (String, String)) -> PathBuf {
    folder(context).join(&*Digest::of(json::line(&(context.root.node(dir), id))).hex())
}

fn read(path: &Path) -> Result<Tries> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    Ok(bytes
        .rsplit(|byte| *byte == b'\n')
        .find_map(|line| serde_json::from_slice(line).ok())
        .unwrap_or_default())
}

impl Drop for SentNote {
    /// Closing is not enough while another thread is starting a process, which shares the file for a moment.
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
