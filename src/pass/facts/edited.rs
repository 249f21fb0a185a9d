//! What people have done to the files that a node publishes.

use super::task::Task;
use crate::host::git::{File, Oid, join};
use crate::pass::Result;
use crate::pure::edit::{self, Correction};
use crate::pure::id::{BlobId, Digest, NodeDir};
use crate::pure::ledger::{Cost, Receipt};
use crate::store::Snapshot;

/// An edit is looked after for this many renders.
const MAX_RENDERS: usize = 50;

#[derive(Default)]
pub struct Corrections {
    /// Those that its render must keep.
    pub all: Vec<Correction>,
    /// A deeper clone would know of more.
    pub lacks_history: bool,
}

impl Corrections {
    pub fn of(task: &Task, store: &Snapshot) -> Result<Self> {
        let mut found = Self::default();
        if task.own.is_empty() {
            return Ok(found);
        }
        let objects = store.objects();
        objects.prefetch(task.own.iter().map(|file| file.entry.id))?;
        let held = task.held_files();
        let old = task.predecessor.as_ref();
        let renders = recent_renders(store, &task.mount.dir)?;
        let old_renders = old.map(|old| recent_renders(store, &old.mount.dir));
        let old_renders = old_renders.transpose()?.unwrap_or_default();
        for File { path, entry } in &task.own {
            let is_inherited = old.is_some_and(|old| old.files.contains_key(path));
            // A file that a renamed member's takes the place of is not the one that the way looks after.
            if task.keeps_edits && (old.is_none() || is_inherited) {
                continue;
            }
            let renders = if is_inherited { &old_renders } else { &renders };
            let written = match held.get(path) {
                Some(&hash) if hash != Digest::of(&**objects.read(entry.id)?) => {
                    let blob = renders.first().and_then(|last| last.blobs.get(path));
                    store.written(path, hash, blob)?
                }
                _ => Some(entry.id),
            };
            let earlier = earlier_edits(renders, path);
            if written == Some(entry.id) && earlier.is_empty() {
                continue;
            }
            // A render sees its files as a checkout has them.
            let from_top = [join(&store.root.project, path)];
            let filtered = store.repo.filters(store.tree).among(&from_top, objects)?;
            let mut read = |id: Option<Oid>| {
                let bytes = match id.and_then(|id| Some((id, objects.read(id).ok()?))) {
                    Some((_, bytes)) if filtered.is_empty() => Some(bytes.to_vec()),
                    Some((id, _)) => store.repo.git.smudge(&from_top[0], id).ok(),
                    None => None,
                };
                found.lacks_history |= bytes.is_none() && store.repo.is_shallow();
                bytes
            };
            let edited = read(Some(entry.id)).unwrap_or_default();
            let mut plain = read(written);
            for [before, after] in earlier {
                if let (Some(before), Some(after), Some(now)) = (read(before), read(after), &plain)
                {
                    // A line that a render has changed since is no longer theirs.
                    plain = edit::overlay(&after, &before, now).or(plain);
                }
            }
            if plain.as_ref() != Some(&edited) {
                let path = task.moved(path).unwrap_or_else(|| path.clone());
                found.all.push(Correction {
                    path,
                    plain,
                    edited,
                });
            }
        }
        Ok(found)
    }
}

/// Newest first. What a person has adopted is where they chose to start from, so none before that counts.
fn recent_renders(store: &Snapshot, dir: &NodeDir) -> Result<Vec<Receipt>> {
    let mut lineage = store.lineage(dir)?;
    let mut renders = Vec::new();
    while let Some(render) = lineage.find(Receipt::is_render)? {
        let is_adopted = render.cost.provider == Cost::MANUAL && render.from.is_empty();
        renders.push(render);
        if is_adopted || renders.len() > MAX_RENDERS {
            break;
        }
    }
    Ok(renders)
}

/// The edits that these renders built on, newest first: what one render left, and what the next was given.
fn earlier_edits(renders: &[Receipt], path: &str) -> Vec<[Option<Oid>; 2]> {
    let mut edits = Vec::new();
    for (render, earlier) in renders.iter().zip(renders.iter().skip(1)) {
        let given = render
            .from
            .get(path)
            .map_or(render.blobs.get(path), Option::as_ref);
        let Some((left, given)) = earlier.blobs.get(path).zip(given) else {
            break;
        };
        if left != given {
            edits.push([left, given].map(|id: &BlobId| id.as_str().parse().ok()));
        }
    }
    edits
}
