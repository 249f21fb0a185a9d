//! A render that a merge has mixed with a person's edit. Only the gate need see it.

use super::way::{Given, Ran, Way};
use crate::host::git::{Mode, Oid, join};
use crate::local::Context;
use crate::pass::facts::task::signs;
use crate::pass::{Result, Task};
use crate::render;
use crate::store::Snapshot;
use crate::store::merge::Aside;

/// The directory in which it was set aside.
struct Merged(Option<Oid>);

pub fn offer(context: &Context, task: &mut Task, store: &Snapshot) -> Result<Option<Box<dyn Way>>> {
    let node = store.node(&task.mount.dir)?;
    // Nobody has vouched for what a merge set aside.
    let asides = node.asides(&Aside::Unjudged(&task.due.key))?;
    let Some(aside) = asides.last().filter(|_| !signs(context)) else {
        return Ok(None);
    };
    task.keeps_edits = true;
    Ok(Some(Box::new(Merged(aside.tree))))
}

impl Way for Merged {
    fn is_free(&self) -> bool {
        true
    }

    fn has_fallback(&self) -> bool {
        true
    }

    fn run(&self, given: &Given) -> Result<Ran> {
        let Given {
            bundle, workspace, ..
        } = given;
        let aside = bundle.files(self.0);
        let mut files = Vec::new();
        for (dir, part) in [
            (workspace.project(), aside.outputs()?),
            (workspace.out(), aside.published_files()?),
        ] {
            for file in part.iter().filter(|file| file.entry.is_file()) {
                let bytes = bundle.content(&join(&given.root.project, &file.path), file)?;
                let is_program = file.entry.mode == Mode::Executable;
                files.push((dir.join(&file.path), bytes, is_program));
            }
        }
        given.in_workspace(|order| Ok(render::judge(workspace, order, &files).into()))
    }
}
