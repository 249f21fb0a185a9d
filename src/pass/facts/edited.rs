//! The published files that people have changed since the render that wrote them.

use std::sync::Arc;

use serde_json::{Value, json};

use super::task::Task;
use crate::host::git::{Objects, Oid};
use crate::pass::Result;
use crate::pure::edit;
use crate::pure::id::Digest;
use crate::pure::ledger::Files;
use crate::store::Snapshot;

pub struct Edit {
    /// Where the render finds the file, which for a renamed member is its new path.
    path: String,
    /// The hash of what the render wrote.
    hash: Digest,
    /// What the render wrote, if history reaches it.
    written: Option<Arc<Vec<u8>>>,
    edited: Arc<Vec<u8>>,
    /// Code writes the page, and is known to keep the change.
    is_safe: bool,
}

impl Edit {
    pub fn all(task: &Task, store: &Snapshot) -> Result<Vec<Self>> {
        let held = task.held_files();
        let objects = store.objects();
        objects.prefetch(task.own.iter().map(|file| file.entry.id))?;
        let mut edits = Vec::new();
        for file in &task.own {
            let edited = objects.read(file.entry.id)?;
            let Some(&hash) = held
                .get(&file.path)
                .filter(|hash| **hash != Digest::of(&**edited))
            else {
                continue;
            };
            let moved = task.moved(&file.path);
            let is_replaced = task
                .predecessor
                .as_ref()
                .is_some_and(|old| !old.files.contains_key(&file.path));
            let is_safe = !is_replaced && task.target.as_ref().is_some_and(|it| it.keeps_edits);
            let earlier = task
                .predecessor
                .as_ref()
                .filter(|old| old.files.contains_key(&file.path));
            let blobs = &earlier.map_or(&task.standing, |old| &old.standing).blobs;
            let written = store
                .written(&file.path, hash, blobs.get(&file.path))?
                .and_then(|id| objects.read(id).ok());
            edits.push(Self {
                path: moved.unwrap_or_else(|| file.path.clone()),
                hash,
                written,
                edited,
                is_safe,
            });
        }
        Ok(edits)
    }

    pub fn lacks_old_side(&self) -> bool {
        self.written.is_none()
    }

    /// Its entry under `edited` in `PROSE_RENDER`.
    pub fn describe(&self) -> Value {
        let diff = self
            .written
            .as_ref()
            .and_then(|written| edit::unified(written, &self.edited));
        json!({ "path": self.path, "diff": diff })
    }

    /// Its path, if the render's `files`, which are in the tree `outputs`, do not keep the change.
    pub fn dropped(
        &self,
        files: &Files,
        outputs: Option<Oid>,
        objects: &Objects,
    ) -> Result<Option<String>> {
        let later = outputs
            .map(|tree| objects.file(tree, &self.path))
            .transpose()?
            .flatten();
        let is_kept = match (later, &self.written) {
            (None, _) => false,
            _ if self.is_safe => true,
            _ if files.get(&self.path) == Some(&self.hash) => false,
            (Some(later), Some(written)) => edit::is_kept(written, &self.edited, &later),
            (Some(_), None) => true,
        };
        Ok((!is_kept).then(|| self.path.clone()))
    }
}
