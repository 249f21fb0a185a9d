//! What a job by block asks of a page's words: its language, its terms, and what a reviewer said.

use crate::graph::Mount;
use crate::pass::facts::task::unfit;
use crate::pass::{Inputs, Result};
use crate::pure::blocks::{Brief, Glossary, Landing, Norms};
use crate::pure::ledger::Standing;
use crate::pure::view::View;
use crate::store::Snapshot;

/// A glossary that cannot be read holds the node.
pub fn read(mount: &Mount, inputs: &Inputs, store: &Snapshot) -> Result<Brief> {
    let objects = store.objects();
    let mut glossary = Glossary::default();
    for viewed in inputs
        .views
        .iter()
        .filter(|viewed| viewed.view == View::Terms)
    {
        for file in &viewed.listing.files {
            let path = &file.path;
            // The view selects the page's own terms, unless it cannot read the file.
            let bytes = match viewed.selection(objects, path)? {
                Some(terms) => terms.into_bytes(),
                None => objects.read(file.entry.id)?.to_vec(),
            };
            let Some(text) = str::from_utf8(&bytes)
                .ok()
                .filter(|text| !text.contains('\0'))
            else {
                return Err(unfit(format!(
                    "the glossary `{path}` is not UTF-8 text; save it as that"
                )));
            };
            let terms = Glossary::read(text);
            glossary.extend(terms.map_err(|bad| unfit(format!("{path}:{}: {bad}", bad.line)))?);
        }
    }
    let landing = match store.source_tree {
        Some(_) => Landing::Proposed,
        None => Landing::Direct,
    };
    let language = mount.intent().runtime.language.as_deref().map(Norms::of);
    Ok(Brief {
        language,
        glossary,
        landing,
    })
}

/// The latest note of `reject -m`, until a render of the page has been accepted since.
pub fn review_note(mount: &Mount, store: &Snapshot) -> Result<Option<String>> {
    let note = |standing: &Standing| standing.rejected.as_ref()?.review.clone();
    let own = note(&*store.standing(&mount.dir)?);
    let Some(source) = store.source()?.filter(|_| own.is_none()) else {
        return Ok(own);
    };
    let landed = source.node(&mount.dir)?.ledger()?.0;
    let ledger = store.node(&mount.dir)?.ledger()?.0;
    let chain = ledger.tips().first().map(|tip| ledger.chain(tip));
    let mut waiting = chain
        .into_iter()
        .flatten()
        .take_while(|it| landed.get(it.id).is_none());
    let latest = waiting.find_map(|receipt| receipt.review.clone());
    Ok(latest.or(note(&*source.standing(&mount.dir)?)))
}
