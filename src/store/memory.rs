//! Two versions of what an agent or a function remembers.

use super::Result;
use super::outputs::merge_file;
use crate::host::git::{Entry, Objects};
use crate::pure::edit;

/// The endings of the files whose lines stand alone. A mix of two versions of any other file may be unreadable.
pub const NOTES: [&str; 3] = [".md", ".txt", ".jsonl"];

/// Notes keep the lines that either side wrote. Of any other file that both changed, theirs stands.
pub fn merge_memory(
    objects: &Objects,
    path: &str,
    [base, ours, theirs]: [Option<Entry>; 3],
) -> Result<Option<Entry>> {
    if theirs == base {
        return Ok(ours);
    }
    let is_notes = ours != base && NOTES.iter().any(|ending| path.ends_with(ending));
    let plain = |entry: Option<Entry>| entry.filter(|it| is_notes && it.is_file());
    let (Some(mine), Some(other)) = (plain(ours), plain(theirs)) else {
        return Ok(theirs);
    };
    if let merged @ Some(_) = merge_file(objects, base, ours, theirs)? {
        return Ok(merged);
    }
    let old = plain(base).map_or(Ok(None), |it| objects.read_if_here(it.id))?;
    let united = edit::unite(
        &old.unwrap_or_default(),
        &objects.read(mine.id)?,
        &objects.read(other.id)?,
    );
    let id = objects.put_blob(united)?;
    Ok(Some(Entry { id, ..other }))
}
