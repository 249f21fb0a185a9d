//! `unpublished/` in an instance's directory: the files that left the project with their source, each named by its hash.

use super::Overlay;
use crate::host::git::{Edits, Entry};
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::Files;
use crate::store::{Result, Snapshot, outputs};

const DIR: &str = "unpublished";
/// A page by block as it last was, if a person deleted it along with its source.
const DELETED: &str = "unpublished/deleted";

fn place(hash: Digest) -> String {
    format!("{DIR}/{}", hash.hex())
}

impl Snapshot<'_> {
    pub fn has_unpublished(&self, dir: &NodeDir) -> Result<bool> {
        Ok(self.node(dir)?.entry(DIR)?.is_some())
    }

    /// The unpublished file that has this hash, unless someone has changed it.
    pub fn unpublished(&self, dir: &NodeDir, hash: Digest) -> Result<Option<Entry>> {
        let entry = self.node(dir)?.entry(&place(hash))?;
        let is_intact = outputs::hash(self.objects(), entry)? == Some(hash);
        Ok(entry.filter(|_| is_intact))
    }

    /// The same, or else the page that a person deleted.
    pub fn unpublished_page(&self, dir: &NodeDir, hash: Digest) -> Result<Option<Entry>> {
        let deleted = self
            .node(dir)?
            .entry(DELETED)?
            .filter(|entry| entry.is_file());
        Ok(self.unpublished(dir, hash)?.or(deleted))
    }
}

impl Overlay<'_> {
    /// Moves files of the project into the instance's directory.
    pub fn unpublish(&mut self, dir: &NodeDir, files: &Files) -> Result<()> {
        let mut edits = Edits::new();
        for (path, hash) in files {
            edits.insert(place(*hash), self.project_file(path)?);
            self.set_project_file(path, None);
        }
        self.edit_node(dir, &edits).map(drop)
    }

    pub fn keep_deleted_page(&mut self, dir: &NodeDir, page: Entry) -> Result<()> {
        self.edit_node(dir, &[(DELETED.to_owned(), Some(page))].into())
            .map(drop)
    }

    /// Puts these files back into the project, and forgets all that was unpublished.
    pub fn republish(&mut self, dir: &NodeDir, files: Vec<(String, Entry)>) -> Result<()> {
        for (path, entry) in files {
            self.set_project_file(&path, Some(entry));
        }
        self.edit_node(dir, &[(DIR.to_owned(), None)].into())
            .map(drop)
    }
}
