//! The memory of the functions that a script calls in a pass: from the state to a folder, and back.

use std::path::PathBuf;

use crate::host::disk;
use crate::host::git::{self, Edits, Entry, Objects, Oid};
use crate::pass::Result;
use crate::pass::ways::way::Given;
use crate::pure::id::{Digest, NodeDir};
use crate::pure::truth::json;
use crate::render::perform::{Callables, RunContext};
use crate::store::{Snapshot, Traces};

/// Each function that keeps a memory, with the tree that the state has of it.
#[derive(Default)]
pub struct FunctionMemory(Vec<(NodeDir, Option<Oid>)>);

/// The folder in which the calls of one render find their memory. It is deleted with this.
pub struct Lent {
    pub run_context: RunContext,
    dir: PathBuf,
}

impl FunctionMemory {
    pub fn load(callables: &Callables, store: &Snapshot) -> Result<Self> {
        let mut all = Vec::new();
        for function in callables.rememberers() {
            let dir = function.name.dir();
            let tree = store.memory_tree(&dir)?.and_then(Entry::as_dir);
            all.push((dir, tree));
        }
        Ok(Self(all))
    }

    /// The folder lies beside the journal of paid calls. After a crash those are not made again, so what they
    /// remembered must last as long as they do.
    pub fn lend(&self, given: &Given) -> Result<Option<Lent>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let objects = &given.bundle.objects;
        let dir = match &given.journal {
            Some(journal) => journal.with_extension(Digest::of(json::line(&self.0)).short()),
            None => given.workspace.prior(),
        };
        let has_crashed = dir.is_dir() && given.journal.as_ref().is_some_and(|it| it.exists());
        if !has_crashed {
            // There is nothing to delete unless a render was killed before it paid for anything.
            let _ = std::fs::remove_dir_all(&dir);
            for (function, tree) in &self.0 {
                for file in objects.files(*tree)? {
                    let path = RunContext::plain_path(&file.path);
                    let Some(path) = path.filter(|_| file.entry.is_file()) else {
                        continue;
                    };
                    let to = dir.join(function.as_str()).join(path);
                    let bytes = objects.read(file.entry.id)?;
                    let written =
                        disk::make_parent(&to).and_then(|()| std::fs::write(&to, &**bytes));
                    written.map_err(git::Error::io(to))?;
                }
            }
        }
        let run_context = RunContext {
            project_memory: Some(dir.clone()),
            ..RunContext::default()
        };
        Ok(Some(Lent { run_context, dir }))
    }

    /// Notes each function that now remembers something else.
    pub fn note_changes(&self, lent: &Lent, objects: &Objects, traces: &mut Traces) -> Result<()> {
        let mut changed = Edits::new();
        let mut earlier = Edits::new();
        for (function, before) in &self.0 {
            let dir = lent.dir.join(function.as_str());
            let mut files = Edits::new();
            for (path, bytes) in RunContext::memory_in(&dir).map_err(git::Error::io(&dir))? {
                files.insert(path, Some(Entry::file(objects.put_blob(bytes)?)));
            }
            let after = objects.edit(None, &files)?;
            if !files.is_empty() && Some(after) != *before {
                changed.insert(function.to_string(), Some(Entry::dir(after)));
                earlier.extend(before.map(|tree| (function.to_string(), Some(Entry::dir(tree)))));
            }
        }
        let tree = |edits: Edits| (!edits.is_empty()).then(|| objects.edit(None, &edits));
        traces.functions = tree(changed).transpose()?;
        traces.functions_before = tree(earlier).transpose()?;
        Ok(())
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // A folder that stays is deleted by the node's next render.
        let _ = std::fs::remove_dir_all(&self.dir);
    }
}
