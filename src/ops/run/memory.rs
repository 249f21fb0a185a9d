//! Gets the work tree ready for a function's project memory, and carries over what earlier releases kept in private.

use std::path::Path;

use crate::host::git;
use crate::local::{self, Context};
use crate::pass::{Error, Result};
use crate::pure::compile::Intent;
use crate::pure::id::Digest;
use crate::render::perform::{Callables, RunContext, secret_in};

/// Returns what to tell the user of each memory that these calls may write.
pub fn prepare_memory(context: &Context, callables: &Callables) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for function in callables.rememberers() {
        let name = &function.name;
        let Some(top) = &context.repo.work_dir else {
            notes.push(format!(
                "{name} has no memory here, since there is no work tree"
            ));
            continue;
        };
        let path = context.root.memory(&name.dir());
        let dir = top.join(&path);
        refuse_links(top, &dir)?;
        notes.extend(carry_over(context, function, &dir)?);
        if !context.repo.is_apart {
            notes.push(format!(
                "{name} keeps its memory in {path}; commit that to share it"
            ));
        }
    }
    Ok(notes)
}

/// A committed link could lead the memory anywhere.
fn refuse_links(top: &Path, dir: &Path) -> Result<()> {
    let above = dir.ancestors().take_while(|it| *it != top);
    let inside = walkdir::WalkDir::new(dir).into_iter().flatten();
    let mut all = above
        .map(Path::to_owned)
        .chain(inside.map(|it| it.into_path()));
    match all.find(|path| path.is_symlink()) {
        Some(link) => Err(Error::Refused(format!(
            "{} is a link, and memory is not written through one; remove it",
            link.display()
        ))),
        None => Ok(()),
    }
}

/// The old folder stays, beside a mark that says that it has been dealt with.
fn carry_over(context: &Context, function: &Intent, dir: &Path) -> Result<Option<String>> {
    let name = &function.name;
    let of_root = Digest::of(&context.root.dir).prefix();
    let old = format!("prose-memory/{of_root:032x}/{}", name.dir());
    let mark = context.repo.common_dir.join(format!("{old}@carried"));
    let old = context.repo.common_dir.join(old);
    let read = |dir: &Path| RunContext::memory_in(dir).map_err(git::Error::io(dir));
    let files = read(&old)?;
    if files.is_empty() || mark.exists() {
        return Ok(None);
    }
    // What a run that was cut off has copied is no other memory.
    let has_another = read(dir)?
        .iter()
        .any(|(path, bytes)| files.get(path) != Some(bytes));
    let note = if has_another {
        format!(
            "{name} has a memory in the project, so its private one in {} is left there",
            old.display()
        )
    } else {
        for (path, bytes) in &files {
            if let Some(variable) = secret_in(bytes, function, &context.settings) {
                return Err(Error::Refused(format!(
                    "{} holds the value of {variable}, and the memory of {name} now goes into the project; take the value out, or delete the file",
                    old.join(path).display()
                )));
            }
        }
        for (path, bytes) in &files {
            local::replace_file(&dir.join(path), bytes)?;
        }
        format!(
            "the memory of {name} was private, and is carried over from {}; read it before you commit it",
            old.display()
        )
    };
    local::replace_file(&mark, b"")?;
    Ok(Some(note))
}
