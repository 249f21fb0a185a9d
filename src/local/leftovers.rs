//! Finds what our own checkouts left in the index and work tree that `HEAD` does not have, and takes it back.
//!
//! A crash leaves half a checkout. A git command that overlaps one of ours may write back the index or the `HEAD` that it
//! began with. Only what is provably ours is taken back: anything else may be a person's edit, and stays.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

use super::{CommitLock, Context, Error, Result};
use crate::host::git::{Edits, Entry, Oid, Repo, Staged};

/// The private ref that names a commit while it is being checked out.
pub(super) const JOURNAL: &str = "journal";

/// How many checkouts a git command of the person's can overlap and still be cleared up after.
const REMEMBERED: usize = 16;

/// A move of the index and work tree from one tree to another.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Checkout {
    pub old: Oid,
    pub new: Oid,
}

/// Which files git may have been writing when a checkout stopped.
#[derive(Clone, Copy)]
pub(super) enum Torn {
    /// git refused to begin.
    None,
    /// The checkout stopped unseen. People cut published files short too, so only state is presumed to be torn.
    State,
    /// git has just failed to write.
    Any,
}

/// The paths to put back as `HEAD` has them.
#[derive(Default)]
pub(super) struct Leftovers {
    files: Edits,
    /// Paths at which only the index is ours to change.
    staged: Edits,
    is_sparse: bool,
}

/// Our latest checkouts, and how the repository stood when they had last left nothing behind.
#[derive(Default, Serialize, Deserialize)]
struct Written {
    /// Newest first.
    checkouts: Vec<Checkout>,
    clean_at: Option<(Oid, IndexStamp)>,
}

/// git replaces the index whenever it changes it, which gives it another inode or another time.
pub(super) type IndexStamp = Option<(u64, i64, i64)>;

impl Checkout {
    pub fn between(repo: &Repo, old: Oid, new: Oid) -> Result<Self> {
        Ok(Self {
            old: repo.objects.commit(old)?.tree,
            new: repo.objects.commit(new)?.tree,
        })
    }
}

impl Torn {
    pub fn after(error: &Error) -> Self {
        match error {
            Error::Git(error) if error.is_failed_write() => Self::Any,
            Error::Git(error) if !error.is_refusal() => Self::State,
            _ => Self::None,
        }
    }
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.staged.is_empty()
    }

    pub fn covers(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.staged.contains_key(path)
    }

    pub fn take_back(&self, repo: &Repo, lock: &CommitLock) -> Result<()> {
        repo.stage(&self.staged, &lock.0)?;
        repo.overwrite(&self.files, &lock.0)?;
        if self.is_sparse {
            repo.reapply_sparse_checkout(&lock.0)?;
        }
        Ok(())
    }
}

pub(super) fn index_stamp(repo: &Repo) -> IndexStamp {
    repo.git_dir
        .join("index")
        .metadata()
        .ok()
        .map(|meta| (meta.ino(), meta.mtime(), meta.mtime_nsec()))
}

/// Remembers a checkout that ended with the branch at `head`, and left the index with this stamp.
pub(super) fn note_checkout(context: &Context, checkout: Checkout, head: Oid, stamp: IndexStamp) {
    let cache = context.cache();
    let mut written: Written = cache.load("written").unwrap_or_default();
    written.checkouts.insert(0, checkout);
    written.checkouts.truncate(REMEMBERED);
    written.clean_at = Some((head, stamp));
    cache.save("written", &written);
}

/// What a checkout that never reached the branch has left.
pub(super) fn of_journal(context: &Context, journal: Oid, torn: Torn) -> Result<Leftovers> {
    let (Some(&old), Some(head)) = (
        context.repo.objects.commit(journal)?.parents.first(),
        context.repo.resolve("HEAD")?,
    ) else {
        return Ok(Leftovers::default());
    };
    let checkout = Checkout::between(&context.repo, old, journal)?;
    let head = context.repo.objects.commit(head)?.tree;
    let objects = &context.repo.objects;
    let index = index_entries(context)?;
    let mut found = Leftovers::default();
    for path in objects.changed_paths(checkout.old, checkout.new)? {
        let old = objects.entry(checkout.old, &path)?;
        let new = objects.entry(checkout.new, &path)?;
        let wanted = objects.entry(head, &path)?;
        let staged = index.get(&path);
        let entry = staged.map(|staged| staged.entry);
        if staged.is_some_and(|staged| staged.stage != 0) || ![old, new, wanted].contains(&entry) {
            continue;
        }
        let is_skipped = staged.is_some_and(|staged| staged.skipped);
        let may_be_torn = match torn {
            Torn::None => false,
            // git itself writes over a file that is missing.
            Torn::State => context.root.is_state(&path) || context.repo.disk_has(&path, None),
            Torn::Any => true,
        };
        if entry == wanted && (is_skipped || context.repo.disk_holds(&path, wanted)?) {
            continue;
        }
        if is_skipped
            || context.repo.disk_holds(&path, new)?
            || (may_be_torn && context.repo.disk_holds_start_of(&path, new)?)
        {
            // This needs no room on the disk, and leaves nothing in doubt if the rest of the undoing fails.
            if let (Torn::Any, Some(top)) = (torn, &context.repo.work_dir) {
                let _ = std::fs::remove_file(top.join(&path));
            }
            found.is_sparse |= is_skipped;
            found.files.insert(path, wanted);
        } else if entry == new && entry != wanted {
            found.staged.insert(path, wanted);
        }
    }
    Ok(found)
}

/// What finished checkouts have left. It starts no process unless the index or the state has changed behind our back.
pub(super) fn of_recent_checkouts(context: &Context) -> Result<Leftovers> {
    let cache = context.cache();
    let (Some(mut written), Some(head)) = (
        cache.load::<Written>("written"),
        context.repo.resolve("HEAD")?,
    ) else {
        return Ok(Leftovers::default());
    };
    let stamp = index_stamp(&context.repo);
    let tree = context.repo.objects.commit(head)?.tree;
    let state = |tree| {
        context
            .repo
            .objects
            .entry(tree, &context.root.path("state"))
            .ok()
    };
    let is_clean = match written.clean_at {
        Some((known, known_stamp)) if known == head => known_stamp == stamp,
        // A commit of the person's with our state in it shows that the index had that state.
        Some((known, _)) => context
            .repo
            .objects
            .commit(known)
            .is_ok_and(|known| state(known.tree) == state(tree)),
        None => false,
    };
    if is_clean || context.repo.operation_under_way()?.is_some() {
        return Ok(Leftovers::default());
    }
    // Once `git gc` has pruned a tree, nothing can be proved by it.
    let found = left_by(context, &written.checkouts, tree).unwrap_or_default();
    if found.is_empty() {
        written.clean_at = Some((head, stamp));
        cache.save("written", &written);
    }
    Ok(found)
}

fn left_by(context: &Context, checkouts: &[Checkout], head: Oid) -> Result<Leftovers> {
    let objects = &context.repo.objects;
    let mut found = Leftovers::default();
    let dirty: BTreeSet<_> = context
        .repo
        .uncommitted(&context.root.project)?
        .into_iter()
        .collect();
    if !dirty.iter().any(|path| context.root.is_state(path)) {
        return Ok(found);
    }
    let index = index_entries(context)?;
    let behind = written_back(context, checkouts, &index)?;
    for path in dirty {
        let mut last = None;
        for checkout in checkouts.iter().rev() {
            let new = objects.entry(checkout.new, &path)?;
            if objects.entry(checkout.old, &path)? != new {
                last = Some(new);
            }
        }
        let Some(last) = last else { continue };
        let wanted = objects.entry(head, &path)?;
        let staged = index.get(&path).map(|staged| staged.entry);
        let is_stale = behind.iter().any(|tree| {
            objects
                .entry(*tree, &path)
                .is_ok_and(|entry| entry == staged)
        });
        let is_ours = is_stale || staged == wanted || staged == last;
        if !is_ours || index.get(&path).is_some_and(|staged| staged.stage != 0) {
            continue;
        }
        if context.repo.disk_holds(&path, wanted)? {
            found
                .staged
                .extend((is_stale || staged == last).then_some((path, wanted)));
        } else if context.repo.disk_holds(&path, last)?
            || (is_stale && context.repo.disk_holds(&path, staged)?)
        {
            found.files.insert(path, wanted);
        }
    }
    // A person may check out an earlier version of a published file. A race takes the state along with it.
    let has_state = found
        .files
        .keys()
        .chain(found.staged.keys())
        .any(|path| context.root.is_state(path));
    Ok(if has_state {
        found
    } else {
        Leftovers::default()
    })
}

/// The earlier trees that the index may have gone back to, if it has taken back the whole of our last checkout.
fn written_back(
    context: &Context,
    checkouts: &[Checkout],
    index: &BTreeMap<String, Staged>,
) -> Result<Vec<Oid>> {
    let mut trees = Vec::new();
    let Some(last) = checkouts.first() else {
        return Ok(trees);
    };
    let paths = context.repo.objects.changed_paths(last.old, last.new)?;
    for checkout in checkouts {
        let staged = paths
            .iter()
            .map(|path| index.get(path).map(|staged| staged.entry));
        let earlier: Vec<Option<Entry>> = paths
            .iter()
            .map(|path| context.repo.objects.entry(checkout.old, path))
            .collect::<Result<_, _>>()?;
        if staged.eq(earlier) {
            trees.push(checkout.old);
        }
    }
    Ok(trees)
}

fn index_entries(context: &Context) -> Result<BTreeMap<String, Staged>> {
    Ok(context
        .repo
        .staged("")?
        .into_iter()
        .map(|staged| (staged.path.clone(), staged))
        .collect())
}

/// All that the next pass will take back.
pub(super) fn all(context: &Context) -> Result<Leftovers> {
    match context.repo.resolve(&context.repo.private_ref(JOURNAL))? {
        Some(journal) => of_journal(context, journal, Torn::State),
        None => of_recent_checkouts(context),
    }
}
