//! People's work that a rejected render took in from a page that was set aside. No version before that render has it.

use super::recall::{Paths, Record, earlier_page};
use super::site;
use crate::graph::Mount;
use crate::host::git::Entry;
use crate::pass::{Error, Result};
use crate::pure::blocks::{Answers, Authors, Page, Plan, Spares};
use crate::pure::plan::Blocked;
use crate::render::perform::Memo;
use crate::store::{self, Overlay, Snapshot};

/// Writes that work into the page that `store` has put back. What does not fit waits in state for the next render.
pub fn keep_peoples_work(
    mount: &Mount,
    store: &mut Overlay,
    rejected: &Snapshot,
    source: &Snapshot,
) -> Result<()> {
    match try_to_keep(mount, store, rejected, source) {
        // The page's own turn says what is wrong with it.
        Err(Error::Held(_)) => Ok(()),
        other => other,
    }
}

fn try_to_keep(
    mount: &Mount,
    store: &mut Overlay,
    rejected: &Snapshot,
    source: &Snapshot,
) -> Result<()> {
    let record = |state: &Snapshot| -> Result<Option<Record>> {
        let calls = state.node(&mount.dir)?.calls()?;
        Ok(calls.and_then(|calls| Memo::page(&calls)))
    };
    let (Some(landed), Some(proposed)) = (record(source)?, record(rejected)?) else {
        return Ok(());
    };
    let paths = Paths::named(mount, store)?;
    let [Some(now), Some(before)] = [
        store.project_file(&paths.target)?,
        rejected.project_file(&paths.target)?,
    ]
    .map(|entry| entry.filter(|it| it.is_file())) else {
        return Ok(());
    };
    let objects = store.objects();
    let page = earlier_page(objects, Some(now.id), &landed.memory, &paths.source)?;
    if !proposed.memory.has_words_beyond(&page) {
        return Ok(());
    }
    let version = landed.source.parse().ok();
    let bytes = match version.and_then(|id| objects.read(id).ok()) {
        Some(bytes) => bytes,
        None if store.repo.is_shallow() => return Err(store::Error::from(Blocked::Shallow).into()),
        None => return Ok(()),
    };
    let original = paths.cut_source(&bytes)?;
    let repairs = site::links(mount, &original, &paths, store)?.repairs;
    let write = |spares| {
        let plan = Plan::new(
            original.clone(),
            page.clone(),
            &landed.memory,
            spares,
            false,
        );
        let is_whole = plan.asks.is_empty() && plan.obstacle().is_none();
        is_whole.then(|| {
            plan.splice(&Answers::default(), &repairs, &paths.source)
                .text
        })
    };
    let other = earlier_page(objects, Some(before.id), &proposed.memory, &paths.source)?;
    let mut spares = Spares::default();
    // With an empty base, nothing counts as deleted there.
    let base = Page::cut("", &paths.source);
    spares.add(&proposed.memory, &other, &base, Authors::People);
    // Nothing else may change, so the page must come out as it is without them.
    let text = objects.read(now.id)?;
    if write(Spares::default()).is_some_and(|alone| alone.as_bytes() == *text)
        && let Some(kept) = write(spares)
    {
        let id = objects.put_blob(kept.into_bytes())?;
        store.set_project_file(&paths.target, Some(Entry { id, ..now }));
    }
    Ok(())
}
