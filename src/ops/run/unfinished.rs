//! Lets the next `run` finish a `run --write` that a crash cut off between two files.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::project::{Change, write_all};
use crate::host::git;
use crate::local::{self, Context, ScratchFiles};
use crate::pass::{Error, Result};
use crate::pure::text;
use crate::pure::truth::json;

/// A file that lists the changes while they are being written. Its writer holds a lock on it.
pub(super) struct Unfinished {
    path: PathBuf,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    /// The folder of the run, which has both versions of each file.
    envelope: PathBuf,
    /// Each file as the function knew it, and its place on disk.
    files: Vec<(String, PathBuf)>,
}

fn place(context: &Context) -> PathBuf {
    ScratchFiles::new(&context.repo, &context.root)
        .run_dir("")
        .join(".writing.json")
}

impl Unfinished {
    pub fn note(context: &Context, changes: &[Change], envelope: &Path) -> Result<Self> {
        let path = place(context);
        let files = changes
            .iter()
            .map(|change| (change.path.clone(), change.file.clone()))
            .collect();
        let listed = Listed {
            envelope: envelope.to_owned(),
            files,
        };
        let bytes = serde_json::to_value(&listed)
            .map_err(|error| Error::Refused(format!("{error}, so nothing was written")))?;
        local::replace_file(&path, &json::line(&bytes))?;
        let lock = File::open(&path)
            .and_then(|file| file.lock().map(|()| file))
            .map_err(git::Error::io(&path))?;
        Ok(Self { path, _lock: lock })
    }

    pub fn done(self) -> Result<()> {
        match std::fs::remove_file(&self.path) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(git::Error::io(&self.path)(error).into())
            }
            _ => Ok(()),
        }
    }
}

/// Writes what is left, but for any file that has changed since. Says what it did, if there was such a run.
pub fn finish_writing(context: &Context) -> Result<Option<String>> {
    let path = place(context);
    let Ok(lock) = File::open(&path) else {
        return Ok(None);
    };
    if lock.try_lock().is_err() {
        return Ok(None);
    }
    let listed: Option<Listed> = serde_json::from_reader(&lock).ok();
    let note = Unfinished { path, _lock: lock };
    // Without its folder, a file that the run changed would look like one that it deleted.
    let Some(Listed { envelope, files }) =
        listed.filter(|it| it.envelope.join("workspace").is_dir())
    else {
        return note.done().map(|()| None);
    };
    let mut left = Vec::new();
    let mut changed = Vec::new();
    for (path, file) in files {
        let version =
            |side: &str| std::fs::read(envelope.join("workspace").join(side).join(&path)).ok();
        let change = Change {
            old: version("before"),
            new: version("after"),
            path,
            file,
        };
        if std::fs::read(&change.file).ok() == change.new {
            continue;
        }
        match change.obstacle(context, &envelope) {
            None => left.push(change),
            Some(_) => changed.push(change.path),
        }
    }
    write_all(&left)?;
    note.done()?;
    let mut done = format!(
        "finished a `run --write` that was cut off, by writing {}",
        text::count(left.len(), "file")
    );
    if !changed.is_empty() {
        let kept = envelope.join("workspace/after");
        done += &format!(
            "; {} changed since, and the function's versions are in {}",
            text::list(&changed, 8),
            kept.display()
        );
    }
    Ok(Some(done))
}

/// Writes the changes into the work tree, unless any of them could lose someone's work.
pub fn apply(context: &Context, changes: &[Change], envelope: &Path) -> Result<()> {
    for (at, change) in changes.iter().enumerate() {
        let is_twice = changes[..at].iter().any(|other| other.file == change.file);
        if let Some(why) = change
            .obstacle(context, envelope)
            .or(is_twice.then_some("was changed under two names"))
        {
            let kept = envelope.join("workspace/after");
            return Err(Error::Refused(format!(
                "{} {why}, so nothing was written; the function's versions are in {}",
                change.path,
                kept.display()
            )));
        }
    }
    let note = Unfinished::note(context, changes, envelope)?;
    let written = write_all(changes);
    note.done()?;
    written
}
