//! All the results that one page knows: those that it has, and those that it has had.

use std::sync::Arc;

use foldhash::HashMap;

use super::recall::{Paths, Recalled, Record, earlier_page};
use crate::graph::{Graph, Mount};
use crate::host::git::Oid;
use crate::local::Context;
use crate::pass::facts::succession::instance_in;
use crate::pass::{Error, Result};
use crate::pure::blocks::{Key, Known, Page};
use crate::pure::id::{Digest, NodeDir};
use crate::render::perform::Memo;
use crate::store::Snapshot;

/// Another page of the job, as one that lacks a block sees it.
#[derive(Default)]
pub struct Holder {
    known: Vec<Known>,
    /// The places in `known`, by the words of their blocks.
    places: HashMap<Key, Vec<usize>>,
    /// Only commits that this shallow clone lacks can say which source a person's text in it is for.
    pub lacks_history: bool,
}

impl Holder {
    /// A model's results count only if they were made under `wanted`, which is a record's `context`.
    pub fn read(
        context: &Context,
        mount: &Mount,
        wanted: Digest,
        store: &Snapshot,
    ) -> Result<Self> {
        match Self::try_to_read(context, mount, wanted, store) {
            // That page's own turn says what is wrong with it.
            Err(Error::Held(_)) => Ok(Self::default()),
            other => other,
        }
    }

    fn try_to_read(
        context: &Context,
        mount: &Mount,
        wanted: Digest,
        store: &Snapshot,
    ) -> Result<Self> {
        let paths = Paths::named(mount)?;
        let blob = store
            .project_file(&paths.source)?
            .filter(|entry| entry.is_file())
            .map(|entry| entry.id);
        let bytes = blob.map(|id| store.objects().read(id)).transpose()?;
        let source = paths.cut_source(&bytes.unwrap_or_default())?;
        let mut recalled = Recalled::read(context, mount, None, &paths, &source, store)?;
        let mut lacks_history = false;
        if let Some(blob) = blob {
            lacks_history = !recalled.catch_up(mount, &source, blob, store)?;
        }
        let mut known = recalled.known(&source, blob, wanted, store)?;
        if !recalled.is_made_under(wanted) {
            known.retain(|known| known.rank().is_persons);
        }
        known.retain(|known| !known.is_untranslated());
        let mut places: HashMap<_, Vec<_>> = HashMap::default();
        for (at, known) in known.iter().enumerate() {
            if let Some(words) = known.words() {
                places.entry(words).or_default().push(at);
            }
        }
        Ok(Self {
            known,
            places,
            lacks_history,
        })
    }

    /// Its results for these words, each with its place among all of its results.
    pub fn with_words(&self, words: Key) -> impl Iterator<Item = (usize, &Known)> {
        self.places
            .get(&words)
            .into_iter()
            .flatten()
            .map(|at| (*at, &self.known[*at]))
    }
}

/// Whether this is the directory of a page by block that has left the project, and has a result that a person wrote.
pub fn remembers_corrections(
    context: &Context,
    graph: &Arc<Graph>,
    dir: &NodeDir,
    store: &Snapshot,
) -> Result<bool> {
    let standing = store.standing(dir)?;
    if !store.has_unpublished(dir)? || !store.own_files(&standing.files)?.is_empty() {
        return Ok(false);
    }
    let mut jobs = Mount::all(graph).filter(|job| job.is_family() && job.intent().runtime.by_block);
    let Some(page) = jobs.find_map(|job| instance_in(&job, dir, &standing)) else {
        return Ok(false);
    };
    // No record has this context, so only people's results count.
    Ok(!Holder::read(context, &page, Digest::of(""), store)?
        .known
        .is_empty())
}

impl Recalled {
    /// Newest first. `blob` is that of today's source. Of the pages that merges set aside, a model's results are
    /// left out unless they were made under `wanted`.
    pub fn known(
        &self,
        source: &Page,
        blob: Option<Oid>,
        wanted: Digest,
        store: &Snapshot,
    ) -> Result<Vec<Known>> {
        let counts =
            |record: &Record, known: &Known| known.rank().is_persons || record.context == wanted;
        let mut all = self.memory.results(&self.page);
        for other in &self.others {
            let results = other.record.memory.results(&other.page).into_iter();
            all.extend(results.filter(|known| counts(&other.record, known)));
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
                    .map(Known::retire),
            );
        }
        all.extend(self.memory.retired(&self.page));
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

    /// The page as it was before a person changed or deleted it, or before it was unpublished, if this clone has that.
    fn earlier_version(&self, record: &Record, store: &Snapshot) -> Result<Option<Oid>> {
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
