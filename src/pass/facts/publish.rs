//! Whether a render's files may land in the project: each path has one owner, and no person's work is replaced.

use super::actions::Listings;
use super::task::Task;
use crate::local::Uncommitted;
use crate::pass::{Reader, Result};
use crate::pure::id::NodeDir;
use crate::pure::ledger::{Files, Reason};
use crate::pure::plan::Obstacle;
use crate::pure::text::shell_word;
use crate::store::{self, Owners, Snapshot};

/// What a round has put into the world so far.
#[derive(Default)]
pub struct Publishing {
    owners: Option<Owners>,
    /// Published files that file slots have yet to see.
    pub unseen: Vec<String>,
    pub listings: Listings,
}

impl Publishing {
    /// What stands in the way of these being the node's files.
    pub fn obstacle(
        &mut self,
        store: &Snapshot,
        task: &Task,
        files: &Files,
        reader: &Reader,
        uncommitted: &mut Uncommitted,
    ) -> Result<Option<Obstacle>> {
        let mount = &task.mount;
        let held = task.held_files();
        if store.own_files(&held)? != task.own {
            return Ok(Some(Obstacle::Overtaken));
        }
        let refused = |code: &str, message: String| {
            Ok(Some(Obstacle::Refused(Reason::new(
                code,
                message,
                &mount.intent().path,
            ))))
        };
        for path in files.keys() {
            if let Some(what) = store::never_published(path, store.root, mount.graph.nodes()) {
                return refused(
                    Reason::OUTPUT_INVALID,
                    format!("`{path}` is {what}, and can never be published"),
                );
            } else if task.own.binary_search_by(|own| own.path.cmp(path)).is_ok() {
                continue;
            }
            let owners = match &mut self.owners {
                Some(owners) => owners,
                None => self.owners.insert(Owners::read(store)?),
            };
            let predecessor = task.predecessor.as_ref().map(|old| &old.mount.dir);
            let is_another = |owner: &&NodeDir| **owner != mount.dir && Some(*owner) != predecessor;
            if let Some(owner) = owners.of(path).iter().find(is_another) {
                let next = "write it elsewhere, or if that node is gone run `git prose prune`, and then `--retry`";
                return refused(
                    Reason::NOT_OWNER,
                    format!("`{path}` belongs to {owner}; {next}"),
                );
            }
            let is_leaving = |other: &str| {
                !files.contains_key(other)
                    && (held.contains_key(other) || reader.is_moving(mount, other))
            };
            if let Some(other) = owners.in_the_way(store, path, &is_leaving)? {
                let next = format!(
                    "`git prose adopt {}` takes it over; or remove it, and `--retry`",
                    shell_word(mount.name.as_str())
                );
                return refused(
                    Reason::NOT_OWNER,
                    format!("it would replace `{other}`, which it never published; {next}"),
                );
            }
        }
        // On a disk that ignores case, the old file would look like an untracked one at the new path.
        let mut old_names = foldhash::HashSet::default();
        if store.repo.config_flag("core.ignoreCase") {
            old_names.extend(task.own.iter().map(|file| file.path.to_lowercase()));
        }
        let new = files
            .keys()
            .filter(|path| !old_names.contains(&path.to_lowercase()));
        Ok(uncommitted
            .among(store, held.keys().chain(new))?
            .map(Obstacle::Uncommitted))
    }

    /// Notes that a node's files have changed, for those that own or watch such files.
    pub fn note(&mut self, dir: &NodeDir, before: &Files, after: &Files) {
        self.owners
            .iter_mut()
            .for_each(|owners| owners.note(dir, before, after));
        self.unseen
            .extend(before.keys().chain(after.keys()).cloned());
    }
}
