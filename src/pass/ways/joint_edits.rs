//! The commits in which a person changed both a source and its page. What they wrote there is for the new source.

use std::collections::VecDeque;

use foldhash::HashSet;

use super::recall::{OtherPage, Paths, Recalled, Record, earlier_page};
use crate::graph::Mount;
use crate::host::git::{Oid, join};
use crate::pass::Result;
use crate::pure::blocks::{Given, Memory, Page};
use crate::store::{Snapshot, TRAILER};

/// A source may have been edited long before the next pass.
const MAX_COMMITS: usize = 10_000;

/// The blobs of the two files in one commit.
#[derive(Clone, Copy)]
struct Version {
    source: Option<Oid>,
    page: Option<Oid>,
}

/// A person's commit that changed both the source and the page.
struct JointEdit {
    before: Version,
    after: Version,
}

impl Recalled {
    /// Takes in the results that people committed together with their edits of the source. False if this shallow clone
    /// cannot tell whether they did.
    pub fn catch_up(
        &mut self,
        mount: &Mount,
        source: &Page,
        blob: Oid,
        store: &Snapshot,
    ) -> Result<bool> {
        let mut is_certain = true;
        for place in 0..self.others.len() {
            let OtherPage { record, page, .. } = &self.others[place];
            if record.source == blob.to_string() || !record.memory.may_hold_given(source, page) {
                continue;
            }
            let Some(edits) = self.joint_edits(mount, Some(record), store)? else {
                is_certain = false;
                continue;
            };
            let given = self.given(&record.memory, edits, store)?;
            let OtherPage { record, page, .. } = &mut self.others[place];
            record.memory.take_given(source, page, given);
        }
        let is_as_recorded = match &self.record {
            Some(record) => record.source == blob.to_string(),
            None => self.held.is_some() || self.page.blocks() == 0,
        };
        if is_as_recorded || !self.memory.may_hold_given(source, &self.page) {
            return Ok(is_certain);
        }
        let Some(mut edits) = self.joint_edits(mount, self.record.as_ref(), store)? else {
            return Ok(false);
        };
        if self.record.is_none() {
            // A copy of the source is no translation.
            let is_first = |edit: &mut JointEdit| edit.before.source.or(edit.before.page).is_none();
            let first = edits
                .pop_if(is_first)
                .filter(|first| first.after.page != first.after.source);
            let Some(first) = first else {
                return Ok(is_certain);
            };
            let [source, page] = self.cut(&self.memory, first.after, store)?;
            self.memory.accept(&source, &page);
            self.is_given = true;
        }
        let given = self.given(&self.memory, edits, store)?;
        self.memory.take_given(source, &self.page, given);
        Ok(is_certain)
    }

    fn given(
        &self,
        memory: &Memory,
        edits: Vec<JointEdit>,
        store: &Snapshot,
    ) -> Result<Vec<Given>> {
        let mut given = Vec::new();
        for JointEdit { before, after } in edits {
            let [old_source, old_page] = self.cut(memory, before, store)?;
            let [new_source, new_page] = self.cut(memory, after, store)?;
            given.extend(memory.given([&old_source, &new_source], [&old_page, &new_page]));
        }
        Ok(given)
    }

    /// The source and the page.
    fn cut(&self, memory: &Memory, version: Version, store: &Snapshot) -> Result<[Page; 2]> {
        let paths = &self.places[0];
        let objects = store.objects();
        let source = version.source.map(|id| objects.read(id)).transpose()?;
        let source = source.and_then(|bytes| paths.cut_source(&bytes).ok());
        let page = earlier_page(objects, version.page, memory, &paths.source)?;
        Ok([source.unwrap_or_else(|| Page::cut("", "")), page])
    }

    /// Those since the record was made, or else since the contract was written, newest first. `None` if this shallow
    /// clone ends before then.
    fn joint_edits(
        &self,
        mount: &Mount,
        record: Option<&Record>,
        store: &Snapshot,
    ) -> Result<Option<Vec<JointEdit>>> {
        let objects = store.objects();
        let contract = store.root.path(&mount.intent().path);
        let mut queue = VecDeque::from_iter(store.base);
        let mut seen = HashSet::default();
        let mut edits = Vec::new();
        let has_moved = self.places.len() > 1 || self.version(store.tree, store)?.source.is_none();
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
            let commit = objects.commit(id)?;
            let after = self.version(commit.tree, store)?;
            let is_recorded =
                |id: Oid| record.is_some_and(|record| id.to_string() == record.source);
            // Between two renames, the source has a name that no pass has seen. The second may undo the first.
            let is_away = record.is_some() && (has_moved || after.page.is_some());
            let is_unborn = after.source.is_none() && !is_away;
            if is_unborn || after.source.is_some_and(is_recorded) {
                continue;
            }
            let mut parents = Vec::new();
            let mut is_cut_off = false;
            for id in &commit.parents {
                match objects.commit_if_here(*id)? {
                    Some(it)
                        if record.is_none() && objects.entry(it.tree, &contract)?.is_none() => {}
                    Some(parent) => parents.push((*id, self.version(parent.tree, store)?)),
                    None => is_cut_off = true,
                }
            }
            if let Some(same) = parents
                .iter()
                .find(|(_, before)| before.source == after.source)
            {
                parents = vec![*same];
            } else if is_cut_off {
                return Ok(None);
            } else if let ([(_, before)], [_]) = (&parents[..], &commit.parents[..]) {
                let is_persons = !commit.message.contains(TRAILER);
                edits.extend(
                    (is_persons && before.page != after.page).then_some(JointEdit {
                        before: *before,
                        after,
                    }),
                );
            }
            queue.extend(
                parents
                    .iter()
                    .map(|(id, _)| *id)
                    .filter(|id| seen.insert(*id)),
            );
        }
        Ok(Some(edits))
    }

    fn version(&self, tree: Oid, store: &Snapshot) -> Result<Version> {
        let mut version = Version {
            source: None,
            page: None,
        };
        let blob = |tree: Oid, path: &str| -> Result<Option<Oid>> {
            let entry = store
                .objects()
                .entry(tree, &join(&store.root.project, path))?;
            Ok(entry.filter(|entry| entry.is_file()).map(|entry| entry.id))
        };
        for Paths { source, target, .. } in &self.places {
            // Another file may have taken the source's old name.
            let found = blob(tree, source)?;
            if found.is_some() && (version.source.is_none() || found != blob(store.tree, source)?) {
                version.source = found;
            }
            version.page = blob(tree, target)?.or(version.page);
        }
        Ok(version)
    }
}
