//! `adopt` of a page by block: lines it up with its source, and vouches only for blocks that are no older than theirs.

use super::brief;
use super::recall::{Paths, Recalled, Record, earlier_page, page_among};
use super::revisions::Revisions;
use crate::graph::Mount;
use crate::host::git::join;
use crate::local::Context;
use crate::pass::facts::succession::Predecessor;
use crate::pass::facts::task::unfit;
use crate::pass::{Inputs, Result};
use crate::pure::blocks::{Dating, Memory, Page};
use crate::pure::ledger::Key;
use crate::pure::text;
use crate::pure::truth::json;
use crate::render::perform::Memo;
use crate::store::{Snapshot, Traces};

/// A page that `adopt` has lined up with its source.
pub struct Adopted {
    pub traces: Traces,
    /// The source's path, and the lines at which it has blocks with no counterpart.
    source: String,
    missing: Vec<usize>,
    /// The lines at which it has blocks that changed after their translations.
    newer: Vec<usize>,
    /// The page lacks something that the source has, or the other way round.
    pub is_incomplete: bool,
}

impl Adopted {
    pub fn describe_missing(&self) -> Option<String> {
        let describe = |lines: &[usize], what: &str| {
            let places = Vec::from_iter(lines.iter().map(|line| format!("{}:{line}", self.source)));
            let count = text::count(places.len(), "block");
            (!places.is_empty()).then(|| format!("{count} {what}: {}", text::list(&places, 20)))
        };
        let missing = describe(&self.missing, "with no counterpart");
        let newer = describe(&self.newer, "that changed after the translation");
        let all = Vec::from_iter(missing.into_iter().chain(newer));
        (!all.is_empty()).then(|| format!("the next pass asks for {}", all.join(", and ")))
    }
}

/// Finds the version of the source beside which each block of the page was written. False if this shallow clone ends
/// before some were.
fn date(
    dating: &mut Dating,
    paths: &Paths,
    memory: &Memory,
    revisions: &mut Revisions,
    store: &Snapshot,
) -> Result<bool> {
    let objects = store.objects();
    let from_top = |path| join(&store.root.project, path);
    let mut names = vec![from_top(&paths.source)];
    let mut has_old_names = false;
    for revision in revisions.of(store, &from_top(&paths.target))? {
        if dating.is_done() {
            break;
        }
        let commit = objects.commit(revision.commit)?;
        if let Some(parent) = commit.parents.first()
            && objects.commit_if_here(*parent)?.is_none()
        {
            return Ok(false);
        }
        if !has_old_names && objects.entry(commit.tree, &names[0])?.is_none() {
            has_old_names = true;
            let earlier = revisions.of(store, &names[0])?;
            names.extend(earlier.into_iter().map(|revision| revision.path));
            names.dedup();
        }
        let mut bytes = None;
        for name in &names {
            if bytes.is_none() {
                bytes = objects.file(commit.tree, name)?;
            }
        }
        let source = paths.cut_source(&bytes.unwrap_or_default());
        let source = source.unwrap_or_else(|_| Page::cut("", ""));
        let before = earlier_page(objects, revision.before, memory, &paths.source)?;
        let after = earlier_page(objects, revision.after, memory, &paths.source)?;
        dating.take(&source, &before, &after);
    }
    Ok(true)
}

/// Takes the committed page as the result of this key. [`crate::pass::Error::Held`] says why it cannot be.
pub fn adopt_page(
    context: &Context,
    mount: &Mount,
    predecessor: Option<&Predecessor>,
    key: &Key,
    inputs: &Inputs,
    revisions: &mut Revisions,
    store: &Snapshot,
) -> Result<Adopted> {
    let (paths, file) = Paths::of(mount, inputs, store)?;
    let source = paths.cut_source(&store.objects().read(file.entry.id)?)?;
    let Recalled {
        record,
        mut memory,
        page,
        calls,
        ..
    } = Recalled::read(context, mount, predecessor, &paths, &source, store)?;
    let before = memory.clone();
    memory.accept(&source, &page);
    let mut newer = Vec::new();
    // A page that a render wrote for this very source has nothing to date.
    if !before.covers(&source) {
        let mut dating = Dating::new(&source, &page);
        if !date(&mut dating, &paths, &memory, revisions, store)? && record.is_none() {
            return Err(unfit(format!(
                "this shallow clone cannot tell whether `{}` is older than its source; run `git fetch --unshallow`",
                paths.target
            )));
        }
        newer = dating.correct(&mut memory, &before);
    }
    memory.settle(&brief::read(mount, inputs, store)?.glossary);
    let mut new = Record::of(mount, key, inputs, file, record.as_ref(), store)?;
    let written = store.project_hash(&paths.target)?;
    let held = page_among(&store.standing(&mount.dir)?.files, &paths.target);
    let elsewhere = held
        .map(|(path, _)| store.project_hash(&path))
        .transpose()?
        .flatten();
    new.written = written.or(elsewhere).unwrap_or(new.written);
    let mut missing = memory.missing(&source);
    newer.retain(|line| missing.contains(line));
    missing.retain(|line| !newer.contains(line));
    let is_incomplete = !memory.covers(&source)
        || memory.has_idle_flag(&page)
        || (written.is_none() && elsewhere.is_some());
    new.memory = memory;
    // What a failed attempt bought may be just what the page lacks.
    let calls = Memo::new(new.context, &calls, None, false)
        .with_page(Some(json::to_value(&new)))
        .file(!is_incomplete);
    let traces = Traces::store(store.objects(), calls, &Default::default())?;
    Ok(Adopted {
        traces,
        source: paths.source,
        missing,
        newer,
        is_incomplete,
    })
}
