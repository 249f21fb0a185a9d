//! Puts right what git does to a node's directory: forked ledgers, and truths from the wrong side.

use super::corrections::builds_on_correction;
use super::history::tips_of_history;
use super::{Error, History, NodeFiles, Overlay, Published, Result, Snapshot};
use crate::pure::id::{Digest, NodeDir, NodeName, Slot};
use crate::pure::ledger::{Flaw, Ledger, Receipt, Standing};
use crate::pure::plan::{Damage, Damaged};

pub enum Mended {
    Joined,
    PutBack,
}

/// Mends a flaw that git caused. `is_current` says whether a tip's key is the present one.
pub fn flaw(
    store: &mut Overlay,
    dir: &NodeDir,
    name: &NodeName,
    flaw: &Flaw,
    is_current: &dyn Fn(&Standing) -> bool,
) -> Result<Result<Mended, Damage>> {
    let path = store.root.node(dir);
    let damaged = |what| {
        Ok(Err(Damage {
            node: name.clone(),
            path,
            what,
        }))
    };
    if let Flaw::BadLine { .. } = flaw {
        return damaged(Damaged::Flaw(flaw.clone()));
    }
    let files = store.node(dir)?;
    let (ledger, here) = (
        files.ledger()?.0,
        files.published()?.map(|published| published.world_model),
    );
    let tips = ledger.tips();
    if tips.len() > 1 {
        let events = files.event_ids()?;
        let has_no_file = store
            .own_files(&tips.iter().flat_map(|tip| tip.files.clone()).collect())?
            .is_empty();
        let mut preferred = Vec::new();
        for &tip in &tips {
            // A side that is behind its inputs can be rendered again. A person's correction cannot.
            let is_corrected = builds_on_correction(store, &ledger, tip)?;
            let standing = ledger.standing(Some(tip), &events);
            // If one side gave the files to a renamed member, the other would claim files that are not there.
            let gave_files_away = has_no_file
                && standing
                    .last_key()
                    .is_some_and(|key| key.token(Slot::RENAMED).is_some());
            let rank = (
                gave_files_away,
                is_corrected,
                is_current(&standing),
                tip.world_model == here,
            );
            preferred.push((tip, rank));
        }
        preferred.sort_by_key(|(_, rank)| std::cmp::Reverse(*rank));
        for (tip, _) in preferred {
            if put_back(store, dir, tip.world_model)? {
                store.put_back_outputs(&ledger, tip)?;
                store.append(dir, &mut ledger.join(tip), None)?;
                return Ok(Ok(Mended::Joined));
            }
        }
    } else if !is_gits_doing(files, &ledger, here)? {
        return damaged(Damaged::Flaw(Flaw::Mismatch));
    } else if put_back(store, dir, tips.first().and_then(|tip| tip.world_model))? {
        tips.first()
            .map(|tip| store.put_back_outputs(&ledger, tip))
            .transpose()?;
        return Ok(Ok(Mended::PutBack));
    }
    damaged(Damaged::TruthLost)
}

/// Ends a fork in favour of the latest tip, for a caller that is about to publish a new truth.
pub fn join_regardless(store: &mut Overlay, dir: &NodeDir) -> Result<()> {
    let (ledger, _) = store.node(dir)?.ledger()?;
    match ledger.tips()[..] {
        [latest, _, ..] => store.append(dir, &mut ledger.join(latest), None),
        _ => Ok(()),
    }
}

/// Makes `published/` what this `world_model` names, if that can be found.
pub fn put_back(store: &mut Overlay, dir: &NodeDir, world_model: Option<Digest>) -> Result<bool> {
    let edits = match world_model {
        None => [(super::PUBLISHED.to_owned(), None)].into(),
        Some(wanted) => match find_published(store, dir, wanted)? {
            Some(published) => published.edits(),
            None => return Ok(false),
        },
    };
    store.edit_node(dir, &edits)?;
    Ok(true)
}

pub fn find_published(
    store: &Snapshot,
    dir: &NodeDir,
    wanted: Digest,
) -> Result<Option<Published>> {
    let files = store.node(dir)?;
    let is_wanted = |published: &Published| published.world_model == wanted;
    if let Some(found) = files
        .published()?
        .into_iter()
        .chain(laid_out_afresh(files)?)
        .find(is_wanted)
    {
        return Ok(Some(found));
    }
    let mut versions = History::of(
        store.objects(),
        store.root.node(dir),
        tips_of_history(store)?,
        usize::MAX,
    );
    let mut tried = foldhash::HashSet::default();
    while let Some((_, entry)) = versions.next()? {
        let old = NodeFiles {
            tree: entry.as_dir(),
            ..files
        };
        if tried.insert(old.published_tree()?)
            && let Some(found) = old.published()?.filter(is_wanted)
        {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Whether the published files are those of an older receipt, or the tip's after a formatter.
fn is_gits_doing(files: NodeFiles, ledger: &Ledger, here: Option<Digest>) -> Result<bool, Error> {
    let names = |world_model: Option<Digest>| {
        move |receipt: &Receipt| world_model.is_some() && receipt.world_model == world_model
    };
    let reformatted = laid_out_afresh(files)?.map(|published| published.world_model);
    Ok(ledger.receipts().iter().any(names(here))
        || ledger.tips().into_iter().any(names(reformatted)))
}

/// What is published, with `truth.json` in our own layout.
fn laid_out_afresh(files: NodeFiles) -> Result<Option<Published>> {
    let Some(truth) = files.packed_truth()? else {
        return Ok(None);
    };
    let watched = files.entry(super::node::WATCHED)?.map(|entry| entry.id);
    Ok(Some(Published {
        watched,
        ..Published::store(files.objects, &truth, files.projections()?)?
    }))
}
