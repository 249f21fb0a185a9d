//! What this clone did about an action before the ledger could be told: `.git/prose-sent/`, a file for each.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Result, Store};
use crate::git::Error;
use crate::id::{Digest, NodeDir};
use crate::ledger::{Acted, Action};
use crate::truth::json;

#[derive(Default, Serialize, Deserialize)]
pub struct Tries {
    /// How many ended with no outcome.
    pub cut_off: u32,
    pub outcome: Option<Acted>,
}

pub struct SentNote(PathBuf);

impl Store<'_> {
    pub fn sent_note(&self, dir: &NodeDir, action: &Action) -> SentNote {
        let name = Digest::of(json::line(&(self.root.node(dir), action.id()))).hex();
        SentNote(self.repo.common_dir.join("prose-sent").join(&*name))
    }
}

impl SentNote {
    pub fn read(&self) -> Tries {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn write(&self, tries: &Tries) -> Result<()> {
        let write = || {
            std::fs::create_dir_all(self.0.with_file_name(""))?;
            let mut file = std::fs::File::create(&self.0)?;
            file.write_all(&json::line(tries)).and_then(|()| file.sync_data())
        };
        Ok(write().map_err(Error::io(&self.0))?)
    }

    /// Once the ledger has the outcome.
    pub fn clear(self) {
        let _ = std::fs::remove_file(self.0);
    }
}
