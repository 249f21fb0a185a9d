//! A page of a job as the other pages see it: the results that it can lend them.

use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::recall::{Paths, Recalled, earlier_page};
use crate::graph::{Graph, Mount};
use crate::local::Context;
use crate::pass::facts::succession::instance_in;
use crate::pass::{Error, Result};
use crate::pure::blocks::{Authors, Key, Known, Lookup};
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::store::Snapshot;
use crate::store::merge::Aside;

/// Another page of the job, as one that lacks a block sees it.
#[derive(Default)]
pub struct Holder {
    pub known: Vec<Known>,
    lookup: Lookup,
    /// Only commits that this shallow clone lacks can say which source a person's text in it is for.
    pub lacks_history: bool,
    /// Its source is gone.
    pub has_left: bool,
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
        let paths = Paths::named(mount, store)?;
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
        let authors = Authors::people_if(!recalled.is_made_under(wanted));
        let mut known = recalled.known(&source, blob, authors, wanted, store)?;
        known.retain(|known| !known.is_untranslated());
        Ok(Self {
            lookup: Lookup::of(&known),
            known,
            lacks_history,
            has_left: blob.is_none(),
        })
    }

    /// People's results in a page whose source is gone, as of that source's last version. This walks through history.
    pub fn read_as_it_left(context: &Context, mount: &Mount, store: &Snapshot) -> Result<Self> {
        let paths = Paths::named(mount, store)?;
        let nothing = paths.cut_source(&[])?;
        let mut recalled = Recalled::read(context, mount, None, &paths, &nothing, store)?;
        let Some(record) = &recalled.record else {
            return Ok(Self::default());
        };
        let mut hash = recalled.hash;
        if hash.is_none()
            && let Some(id) = recalled.earlier_version(record, store)?
        {
            hash = Some(Digest::of(&*store.objects().read(id)?));
            recalled.page = earlier_page(store.objects(), Some(id), &record.memory, &paths.source)?;
        }
        if hash.is_none_or(|hash| hash == record.written) {
            return Ok(Self::default());
        }
        let Some(last) = store.last_version(&paths.source)? else {
            return Ok(Self {
                lacks_history: store.repo.is_shallow(),
                ..Self::default()
            });
        };
        let Ok(source) = paths.cut_source(&store.objects().read(last.id)?) else {
            return Ok(Self::default());
        };
        let lacks_history = !recalled.catch_up(mount, &source, last.id, store)?;
        let mut known = recalled.memory.results(&recalled.page);
        known.retain(|known| known.rank().is_persons && !known.is_untranslated());
        Ok(Self {
            lookup: Lookup::of(&known),
            known,
            lacks_history,
            has_left: true,
        })
    }

    /// Its best results for a block that has this key and these words, each with its place among all of its results.
    pub fn results_for(&self, keys: [Key; 2]) -> impl Iterator<Item = (usize, &Known)> {
        let places = self.lookup.places(keys);
        places.into_iter().map(|at| (at, &self.known[at]))
    }
}

/// Whether this is the directory of a page by block that has left the project, and has a result that a person wrote.
pub fn remembers_corrections(
    context: &Context,
    graph: &Arc<Graph>,
    dir: &NodeDir,
    store: &Snapshot,
) -> Result<bool> {
    let is_kept = store.has_unpublished(dir)? || !store.node(dir)?.asides(&Aside::Page)?.is_empty();
    if !is_kept || !store.own_files(&store.standing(dir)?.files)?.is_empty() {
        return Ok(false);
    }
    let is_its_job = |job: &Mount| NodeName::split(dir.as_str()).0 == job.dir.as_str();
    let job = Mount::all(graph).find(is_its_job);
    let Some(job) = job.filter(|job| job.is_family() && job.intent().runtime.by_block) else {
        return Ok(false);
    };
    let Some(page) = page_in(&job, dir, store)? else {
        return Ok(false);
    };
    // No record has this context, so only people's results count.
    Ok(!Holder::read(context, &page, Digest::of(""), store)?
        .known
        .is_empty())
}

/// The page of a job that has this directory. One whose only render was taken back is named by its receipts alone.
pub fn page_in(job: &Mount, dir: &NodeDir, store: &Snapshot) -> Result<Option<Mount>> {
    if let found @ Some(_) = instance_in(job, dir, &*store.standing(dir)?) {
        return Ok(found);
    }
    let (ledger, _) = store.node(dir)?.ledger()?;
    let names = ledger.receipts().iter().map(|it| it.node.as_str());
    // A revert takes the receipts too, but the directory spells out a short name.
    let spelt = percent_decode_str(dir.as_str()).decode_utf8_lossy();
    let names = names.chain([&*spelt]);
    let mut pages = names.filter_map(|name| Some(job.instance(NodeName::split(name).1?)));
    Ok(pages.find(|page| page.dir == *dir))
}
