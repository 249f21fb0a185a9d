//! Takes a page out of the project when the file that it was made from is deleted, and puts it back if that returns.
//!
//! The instance keeps its receipts and a copy of the page, so that a return costs nothing in a clone of any depth.

use foldhash::HashSet;

use crate::graph::Mount;
use crate::host::git::Entry;
use crate::pass::facts::names::origin;
use crate::pass::facts::succession::{Predecessor, departed, is_newcomer};
use crate::pass::walk::{Purpose, Walk};
use crate::pass::{Outcome, Result, Row};
use crate::pure::ledger::{Source, Standing, Wake};
use crate::pure::text;
use crate::store::{Overlay, Owners};

impl Walk<'_> {
    /// Puts back the files of the members that have returned, under their old names or new ones.
    pub fn put_back_unpublished(
        &mut self,
        store: &mut Overlay,
        family: &Mount,
        members: &[Mount],
    ) -> Result<()> {
        if family.intent().runtime.publish.is_empty() {
            return Ok(());
        }
        let mut has_newcomer = Vec::new();
        for member in members {
            self.put_back(store, member)?;
            if is_newcomer(&*store.standing(&member.dir)?) {
                has_newcomer.push(member);
            }
        }
        if has_newcomer.is_empty()
            || !departed(family, members, store)?
                .iter()
                .any(|old| may_be_unpublished(&old.standing))
        {
            return Ok(());
        }
        for member in has_newcomer {
            if let Some(old) = self.sources.reader.predecessor(member, store)? {
                self.put_back(store, &old.mount)?;
            }
        }
        self.sources.reader.forget_renames(family);
        Ok(())
    }

    fn put_back(&mut self, store: &mut Overlay, instance: &Mount) -> Result<()> {
        let standing = store.standing(&instance.dir)?;
        if !may_be_unpublished(&standing) || !store.has_unpublished(&instance.dir)? {
            return Ok(());
        }
        let mut files = Vec::new();
        for (path, hash) in &standing.files {
            if let Some(entry) = store.unpublished_page(&instance.dir, *hash)?
                && Owners::default()
                    .in_the_way(store, path, &|_| false)?
                    .is_none()
            {
                files.push((path.clone(), entry));
            }
        }
        let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).collect();
        if self.must_wait(store, instance, &paths)? {
            return Ok(());
        }
        store.republish(&instance.dir, files)?;
        self.foresee(instance, "put back", &paths, "its source is back");
        let summary = match paths.is_empty() {
            true => "its source is back".to_owned(),
            false => format!(
                "put back {}, since its source is back",
                text::list(&paths, 3)
            ),
        };
        self.note_move(store, instance, &standing, summary)
    }

    /// Deletes the files that were made from a file which is gone, unless a person has edited them.
    pub fn unpublish_departed(&mut self, store: &mut Overlay, family: &Mount) -> Result<()> {
        if family.intent().runtime.publish.is_empty() || origin(family).is_none() {
            return Ok(());
        }
        let members = self.sources.reader.members(family, store)?;
        let mut leaving = Vec::new();
        for old in departed(family, &members, store)? {
            // A file that a narrower glob only leaves out was not deleted.
            if self.sources.reader.watched.file(old.key())?.is_none()
                && (!store.own_files(&old.files)?.is_empty()
                    || deleted_page(&old, store)?.is_some())
            {
                leaving.push(old);
            }
        }
        if leaving.is_empty() {
            return Ok(());
        }
        let mut renamed = HashSet::default();
        for member in members.iter() {
            // Until its fork is joined, it cannot be told whether this member is a renamed one.
            if store.standing(&member.dir)?.flaw.is_some() {
                self.tally.at_rest = None;
                self.sources.reader.forget_renames(family);
                return Ok(());
            }
            renamed.extend(
                self.sources
                    .reader
                    .predecessor(member, store)?
                    .map(|old| old.mount.dir),
            );
        }
        let owners = Owners::read(store)?;
        for old in leaving
            .iter()
            .filter(|old| !renamed.contains(&old.mount.dir))
        {
            let dir = &old.mount.dir;
            if let Some((path, page)) = deleted_page(old, store)? {
                if !self.must_wait(store, &old.mount, &[])? {
                    store.keep_deleted_page(dir, page)?;
                    let summary =
                        format!("remembered {path}, which was deleted with {}", old.key());
                    self.note_move(store, &old.mount, &old.standing, summary)?;
                }
                continue;
            }
            let mut files = old.files.clone();
            for (path, hash) in &old.files {
                // A file that is there though it was unpublished is one that a person has put back.
                let is_ours = store.project_hash(path)? == Some(*hash)
                    && store.unpublished(dir, *hash)?.is_none();
                if !is_ours || owners.of(path).iter().any(|owner| owner != dir) {
                    files.remove(path);
                }
            }
            let paths: Vec<_> = files.keys().cloned().collect();
            if paths.is_empty() || self.must_wait(store, &old.mount, &paths)? {
                continue;
            }
            store.unpublish(dir, &files)?;
            let why = format!("{} is gone", old.key());
            self.foresee(&old.mount, "delete", &paths, &why);
            let summary = format!("deleted {}, since {why}", text::list(&paths, 3));
            self.note_move(store, &old.mount, &old.standing, summary)?;
        }
        Ok(())
    }

    /// Whether a person's uncommitted work is in the way. The next pass then looks again.
    fn must_wait(&mut self, store: &Overlay, instance: &Mount, paths: &[String]) -> Result<bool> {
        let in_the_way = match self.sources.has_uncommitted_state(store, instance)? {
            true => Some(store.root.node(&instance.dir)),
            false => self.sources.uncommitted.among(store, paths.iter())?,
        };
        let Some(path) = in_the_way else {
            return Ok(false);
        };
        self.tally.at_rest = None;
        self.tally.warnings.push(format!(
            "{}: {path} has uncommitted changes, so it stays as it is",
            instance.name
        ));
        Ok(true)
    }

    fn foresee(&mut self, instance: &Mount, verb: &str, paths: &[String], why: &str) {
        if self.purpose != Purpose::Pass && !paths.is_empty() {
            let reason = format!("would {verb} {}, since {why}", text::list(paths, 3));
            let row = Row::because(&instance.name, Outcome::Skipped, reason);
            self.tally.moves.push(row);
        }
    }

    fn note_move(
        &mut self,
        store: &mut Overlay,
        instance: &Mount,
        standing: &Standing,
        summary: String,
    ) -> Result<()> {
        let wake = Wake::by(
            Source::External,
            format!("files:{}", instance.key().unwrap_or_default()),
        );
        let mut receipt = instance.receipt(standing, self.now, wake);
        receipt.semantic_diff.summary.clone_from(&summary);
        store.append(&instance.dir, &mut receipt, None)?;
        self.sources
            .publishing
            .unseen
            .extend(standing.files.keys().cloned());
        self.tally
            .batch
            .push(Row::because(&instance.name, Outcome::Skipped, summary));
        Ok(())
    }
}

/// The last version of a page by block that a person deleted, if the state lacks it and this clone's history has it.
fn deleted_page<'p>(old: &'p Predecessor, store: &Overlay) -> Result<Option<(&'p str, Entry)>> {
    let Some(path) = old
        .files
        .keys()
        .next()
        .filter(|_| old.mount.intent().runtime.by_block)
    else {
        return Ok(None);
    };
    if store.project_file(path)?.is_some() || store.has_unpublished(&old.mount.dir)? {
        return Ok(None);
    }
    Ok(store.last_version(path)?.map(|page| (path.as_str(), page)))
}

/// Unpublishing leaves a receipt that is no render, which spares a look at the directories of most instances.
fn may_be_unpublished(standing: &Standing) -> bool {
    let ends_with_render =
        standing.tip.map(|(id, _)| id) == standing.fingerprinted.map(|(id, _)| id);
    standing.flaw.is_none() && !standing.files.is_empty() && !ends_with_render
}
