//! All the results that one page knows: those that it has, and those that it has had.

use foldhash::HashSet;

use super::recall::{Recalled, Record, earlier_page};
use crate::host::git::Oid;
use crate::pass::Result;
use crate::pure::blocks::{Authors, Key, Known, Page};
use crate::pure::id::Digest;
use crate::render::perform::Memo;
use crate::store::{NodeFiles, Snapshot};

/// After a commit is dropped, its blocks are looked for in so many of the versions that history still has.
const MAX_VERSIONS: usize = 5;

impl Recalled {
    /// Newest first. `blob` is that of today's source, and `authors` says whose results of the published page count. Of
    /// the pages that were set aside, a model's results count only if they were made under `wanted`, and not rejected.
    pub fn known(
        &self,
        source: &Page,
        blob: Option<Oid>,
        authors: Authors,
        wanted: Digest,
        store: &Snapshot,
    ) -> Result<Vec<Known>> {
        let counts =
            |record: &Record, known: &Known| known.rank().is_persons || record.context == wanted;
        let is_wanted = |known: &Known| authors.include(known);
        let mut all = self.memory.results(&self.page);
        all.retain(is_wanted);
        for other in &self.others {
            let mut results = other.record.memory.results(&other.page);
            results.retain(|known| counts(&other.record, known));
            results.retain(|known| known.rank().is_persons || !other.is_rejected);
            all.extend(results);
        }
        if let Some(record) = &self.record
            && blob.is_none_or(|blob| blob.to_string() != record.source)
            && let Some(earlier) = self.earlier_version(record, store)?
        {
            // A person took these out of the page, along with their source.
            let page = earlier_page(
                store.objects(),
                Some(earlier),
                &record.memory,
                self.source_path(),
            )?;
            let mut standing = source.key_set();
            standing.extend(all.iter().filter_map(Known::source));
            let gone = record.memory.results(&page).into_iter();
            all.extend(
                gone.filter(|known| known.source().is_some_and(|key| !standing.contains(&key)))
                    .filter(is_wanted)
                    .map(Known::retire),
            );
        }
        all.extend(self.memory.retired(&self.page).filter(is_wanted));
        // After a merge or a rename there are several records.
        let several = self
            .calls
            .iter()
            .filter(|_| self.calls.len() > 1 || self.record.is_none());
        let records = several.filter_map(|calls| Memo::page::<Record>(calls));
        for record in records.chain(self.others.iter().map(|other| other.record.clone())) {
            all.extend(
                record
                    .memory
                    .retired(&self.page)
                    .filter(|known| counts(&record, known)),
            );
        }
        Ok(all)
    }

    /// Leaves out a model's results for text that only a dropped commit had. On a side branch they would otherwise be
    /// retired, and so bring to the source what its author took out of history.
    pub fn forget_dropped(&self, known: &mut Vec<Known>, store: &Snapshot) -> Result<()> {
        let (Some(source_tree), Some(held)) = (store.source_tree, &self.held) else {
            return Ok(());
        };
        let others = self.others.iter().map(|other| &other.record);
        let mut sought = HashSet::from_iter(self.record.iter().chain(others).map(|it| &it.source));
        let mut versions = Vec::new();
        for paths in &self.places {
            let mut history = store.source_versions(&paths.source);
            while !sought.is_empty()
                && let Some((_, entry)) = history.next()?
            {
                sought.remove(&entry.id.to_string());
                versions.push(entry.id);
            }
        }
        if sought.is_empty() {
            return Ok(());
        }
        let objects = store.objects();
        let landed = NodeFiles {
            objects,
            tree: objects.dir(source_tree, &store.root.node(&held.dir))?,
        };
        let landed = landed.calls()?.and_then(|it| Memo::page::<Record>(&it));
        let mut public: HashSet<Key> = landed.map(|it| it.memory.all_sources()).unwrap_or_default();
        for id in versions.into_iter().take(MAX_VERSIONS) {
            if let Ok(version) = self.places[0].cut_source(&objects.read(id)?) {
                public.extend(version.key_set());
            }
        }
        known.retain(|known| {
            known.rank().is_persons || known.source().is_some_and(|key| public.contains(&key))
        });
        Ok(())
    }

    /// The page as it was before a person changed or deleted it, or before it was unpublished, if this clone has that.
    pub fn earlier_version(&self, record: &Record, store: &Snapshot) -> Result<Option<Oid>> {
        let Some(held) = self
            .held
            .as_ref()
            .filter(|_| self.hash != Some(record.written))
        else {
            return Ok(None);
        };
        let mut found = None;
        if self.hash.is_none() {
            found = store.unpublished_page(&held.dir, held.hash)?;
            if found.is_none() {
                found = store.last_version(&held.path)?;
            }
        }
        let id = match found {
            Some(entry) => Some(entry.id),
            None => store.written(&held.path, held.hash, held.blob.as_ref())?,
        };
        Ok(id.filter(|id| store.objects().read(*id).is_ok()))
    }
}
