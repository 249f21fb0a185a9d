//! Puts right what git's own merge did to a node's directory: a forked ledger, or a truth from the wrong side.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::meeting::{Line, Meeting, Node};
use crate::host::git::{Edits, Entry, Oid};
use crate::pure::id::{Digest, NodeDir, NodeName, Slot};
use crate::pure::ledger::{Flaw, Ledger, Receipt, Standing};
use crate::pure::merge::{Verdict, Which};
use crate::pure::plan::{Blocked, Damage, Damaged};
use crate::store::outputs::merge_file;
use crate::store::{Error, NodeFiles, Overlay, PUBLISHED, Published, Result, Snapshot};

pub enum Mended {
    /// With the files in which people on both sides had changed the same line.
    Joined(Vec<String>),
    PutBack,
    /// A deeper clone may come to another result, so this one changes nothing.
    LacksHistory,
    /// It needs a person.
    Not(Damage),
}

/// Says whether a tip's key is the present one.
type IsCurrent<'a> = &'a dyn Fn(&Standing) -> bool;

/// Mends a flaw that git caused.
pub fn mend(
    store: &mut Overlay,
    dir: &NodeDir,
    name: &NodeName,
    flaw: &Flaw,
    is_current: IsCurrent,
) -> Result<Mended> {
    let before = store.repo.is_shallow().then(|| store.changes.clone());
    match (try_to_mend(store, dir, name, flaw, is_current), before) {
        (
            Ok(Mended::Not(Damage {
                what: Damaged::TruthLost,
                ..
            }))
            | Err(Error::Blocked(Blocked::Shallow)),
            Some(before),
        ) => {
            store.snapshot.changes = before;
            Ok(Mended::LacksHistory)
        }
        (mended, _) => mended,
    }
}

fn try_to_mend(
    store: &mut Overlay,
    dir: &NodeDir,
    name: &NodeName,
    flaw: &Flaw,
    is_current: IsCurrent,
) -> Result<Mended> {
    let path = store.root.node(dir);
    let damaged = |what| {
        Ok(Mended::Not(Damage {
            node: name.clone(),
            path,
            what,
        }))
    };
    if let Flaw::BadLine { .. } = flaw {
        return damaged(Damaged::Flaw(flaw.clone()));
    }
    let files = store.node(dir)?;
    let (ledger, _) = files.ledger()?;
    let here = files.published()?.map(|published| published.world_model);
    let mut tips = ledger.tips();
    if tips.len() == 1 && is_gits_doing(files, &ledger, here)? {
        if !put_back(store, dir, tips[0].world_model)? {
            return damaged(Damaged::TruthLost);
        }
        put_back_files(store, &ledger, tips[0])?;
        let state = with_calls_of(store, dir, &ledger, Some(tips[0].id))?;
        store.take_state(dir, state)?;
        return Ok(Mended::PutBack);
    } else if tips.len() < 2 {
        return damaged(Damaged::Flaw(Flaw::Mismatch));
    }
    let events = files.event_ids()?;
    let has_no_file = store
        .own_files(&tips.iter().flat_map(|tip| tip.files.clone()).collect())?
        .is_empty();
    tips.sort_by_cached_key(|tip| {
        let standing = ledger.standing(Some(tip), &events);
        // If one side gave the files to a renamed member, the other would claim files that are not there.
        let gave_files_away = has_no_file
            && standing
                .last_key()
                .is_some_and(|key| key.token(Slot::RENAMED).is_some());
        Reverse((
            gave_files_away,
            is_current(&standing),
            tip.world_model == here,
        ))
    });
    let mut meetings = Vec::new();
    while let Some((first, others)) = tips.split_first() {
        for other in others.iter().chain(others.is_empty().then_some(first)) {
            let meeting = meet(store, dir, [other, first])?;
            let verdict = meeting.decide(store)?;
            meetings.push((meeting, verdict));
        }
        // Of more than two sides, one with a person's edit counts first.
        meetings.sort_by_key(|(_, verdict)| !matches!(verdict, Verdict::Take(_)));
        let Some((mut meeting, verdict)) = meetings.pop() else {
            break;
        };
        meetings.clear();
        let on = match verdict {
            Verdict::Needs(_) => return Err(Blocked::Shallow.into()),
            Verdict::Take(on) | Verdict::Merged { on, .. } | Verdict::Due { on, .. } => on,
        };
        let stands = meeting.lines[on as usize].nodes[dir].tip;
        let world_model = stands.and_then(|id| ledger.get(id)?.world_model);
        if !put_back(store, dir, world_model)? {
            // In a full clone its truth is gone for good, as after a squash, and another side must stand.
            tips.retain(|tip| Some(tip.id) != stands && !store.repo.is_shallow());
            continue;
        }
        for which in [Which::Ours, Which::Theirs] {
            for node in meeting.lines[which as usize].nodes.values_mut() {
                node.state = with_calls_of(store, dir, &ledger, node.tip)?;
            }
        }
        return Ok(Mended::Joined(meeting.carry_out(store, verdict)?.conflicts));
    }
    damaged(Damaged::TruthLost)
}

/// The two sides of a fork, of which the second is preferred. Each has its files as its render left them.
fn meet(store: &Snapshot, dir: &NodeDir, tips: [&Receipt; 2]) -> Result<Meeting> {
    let (ledger, _) = store.node(dir)?.ledger()?;
    let paths: BTreeSet<_> = tips
        .iter()
        .flat_map(|tip| tip.files.keys().cloned())
        .collect();
    let mut lines = tips.map(|tip| Line {
        nodes: [(
            dir.clone(),
            Node {
                tip: Some(tip.id),
                ..Node::default()
            },
        )]
        .into(),
        ..Line::default()
    });
    let meeting = Meeting {
        ledger,
        paths,
        lines: Default::default(),
        base: None,
        forks: BTreeMap::new(),
    };
    let by_block = Meeting::rules_of(store, dir, &[])?.by_block;
    let mut forks = BTreeMap::new();
    let fork = meeting
        .ledger
        .chain(tips[0])
        .find(|it| meeting.ledger.chain(tips[1]).any(|other| other.id == it.id));
    for path in &meeting.paths {
        let here = store.project_file(path)?.filter(|entry| entry.is_file());
        let is_rendered = is_rendered(store, &meeting.ledger, path)?;
        let start = |tip| {
            let own = meeting
                .ledger
                .chain(tip)
                .take_while(|it| fork.is_none_or(|fork| fork.id != it.id));
            // A render that did not change the file started from the version that it left.
            let starts = own.filter_map(|it| match it.from.get(path) {
                Some(from) => from.as_ref(),
                None => it.blobs.get(path).filter(|_| it.is_render()),
            });
            starts.filter_map(|id| id.as_str().parse().ok()).last()
        };
        if let Some((one, other)) = start(tips[0]).zip(start(tips[1])) {
            let written = meeting.written(store, fork, path)?;
            let are_edits = written != Some(one) && written != Some(other);
            let shared = if are_edits {
                store.last_shared(path, one, other)?
            } else {
                None
            };
            forks.extend(shared.map(|version| (path.clone(), version)));
        }
        // Git does not say on which side a person edited it. Unless only the preferred side rendered it anew, it is
        // laid at the other's door, so that it is never called current without being merged with what is.
        let is_anew = |tip: &Receipt| tip.left(path) != fork.and_then(|fork| fork.left(path));
        let editor = usize::from(!is_anew(tips[0]) || tips[0].left(path) == tips[1].left(path));
        let mut edited = here;
        if !is_rendered && by_block {
            let [base, own, other] = [fork, Some(tips[editor]), Some(tips[1 - editor])]
                .map(|receipt| meeting.written(store, receipt, path));
            // Two sides that each followed a rename share no receipt, but started from one page.
            let shared = start(tips[0]).filter(|it| fork.is_none() && start(tips[1]) == Some(*it));
            // Git merged from the version that has the corrections which both sides share.
            let base = forks.get(path).copied().or(base?).or(shared);
            edited = unmixed(store, here, [base, own?, other?])?.or(here);
        }
        for (place, line) in lines.iter_mut().enumerate() {
            let written = meeting.written(store, Some(tips[place]), path)?;
            let written = written.map(|id| Entry {
                id,
                ..here.unwrap_or(Entry::file(id))
            });
            let is_lost = written.is_none() && tips[place].left(path).is_some();
            if is_lost && store.repo.is_shallow() {
                return Err(Blocked::Shallow.into());
            }
            let entry = if is_lost {
                here
            } else if !is_rendered && place == editor {
                edited
            } else {
                written
            };
            line.files.extend(entry.map(|entry| (path.clone(), entry)));
        }
    }
    Ok(Meeting {
        lines,
        forks,
        ..meeting
    })
}

/// A file in which git has merged the lines of two renders, without those of the other. They are no person's edit.
fn unmixed(
    store: &Snapshot,
    here: Option<Entry>,
    versions: [Option<Oid>; 3],
) -> Result<Option<Entry>> {
    let objects = store.objects();
    let [base, own, other] = versions.map(|id| {
        let id = id.filter(|id| objects.read(*id).is_ok())?;
        Some(Entry { id, ..here? })
    });
    let mixed = merge_file(objects, base, own, other)?;
    if merge_file(objects, base, here, mixed)? != here {
        return Ok(None);
    }
    merge_file(objects, mixed, here, own)
}

/// Whether a file is as some render of the node left it, or is absent as some tip has it.
fn is_rendered(store: &Snapshot, ledger: &Ledger, path: &str) -> Result<bool> {
    let here = store.project_hash(path)?;
    let is_here = |receipt: &Receipt| receipt.files.get(path).copied() == here;
    Ok(if here.is_some() {
        ledger.receipts().iter().any(is_here)
    } else {
        ledger.tips().into_iter().any(is_here)
    })
}

/// Where a merge left an older render's version of a file, puts back that of `tip`. A person's version stays.
fn put_back_files(store: &mut Overlay, ledger: &Ledger, tip: &Receipt) -> Result<()> {
    let standing = ledger.standing(Some(tip), &[]);
    for (path, hash) in &tip.files {
        if let Some(here) = store.project_file(path)?
            && is_rendered(store, ledger, path)?
            && let Some(id) = store.written(path, *hash, standing.blobs.get(path))?
            && store.objects().read(id).is_ok()
        {
            store.set_project_file(path, Some(Entry { id, ..here }));
        }
    }
    Ok(())
}

/// The node's directory, with the calls that go with this tip if they can still be found.
fn with_calls_of(
    store: &Snapshot,
    dir: &NodeDir,
    ledger: &Ledger,
    tip: Option<Digest>,
) -> Result<Option<Oid>> {
    let files = store.node(dir)?;
    let chain = tip
        .and_then(|id| ledger.get(id))
        .into_iter()
        .flat_map(|tip| ledger.chain(tip));
    let Some(wanted) = { chain }.find_map(|receipt| receipt.calls) else {
        return Ok(files.tree);
    };
    let has_them = |old: NodeFiles| {
        Ok(old
            .calls()?
            .is_some_and(|calls| Digest::of(&**calls) == wanted))
    };
    let Some(old) = store.earlier_state(dir, &has_them)? else {
        return if store.repo.is_shallow() {
            Err(Blocked::Shallow.into())
        } else {
            Ok(files.tree)
        };
    };
    let edits: Edits = [("calls".to_owned(), old.entry("calls")?)].into();
    Ok(Some(store.objects().edit(files.tree, &edits)?))
}

/// Ends a fork in favour of the latest tip, for a caller that is about to publish a new truth.
pub fn join_regardless(store: &mut Overlay, dir: &NodeDir) -> Result<()> {
    let (ledger, _) = store.node(dir)?.ledger()?;
    let [latest, _, ..] = ledger.tips()[..] else {
        return Ok(());
    };
    ledger
        .join(Some(latest.id))
        .map_or(Ok(()), |mut join| store.append(dir, &mut join, None))
}

/// Makes `published/` what this `world_model` names, unless that is gone for good.
pub fn put_back(store: &mut Overlay, dir: &NodeDir, world_model: Option<Digest>) -> Result<bool> {
    let edits = match world_model
        .map(|wanted| find_published(store, dir, wanted))
        .transpose()?
    {
        None => [(PUBLISHED.to_owned(), None)].into(),
        Some(Some(published)) => published.edits(),
        Some(None) => return Ok(false),
    };
    store.edit_node(dir, &edits)?;
    Ok(true)
}

pub fn find_published(
    store: &Snapshot,
    dir: &NodeDir,
    wanted: Digest,
) -> Result<Option<Published>> {
    if let Some(found) = laid_out_afresh(store.node(dir)?)?.filter(|it| it.world_model == wanted) {
        return Ok(Some(found));
    }
    let has_it = |old: NodeFiles| Ok(old.published()?.is_some_and(|it| it.world_model == wanted));
    store
        .earlier_state(dir, &has_it)?
        .map_or(Ok(None), |old| old.published())
}

/// Whether the published files are those of an older receipt, or the tip's after a formatter.
fn is_gits_doing(files: NodeFiles, ledger: &Ledger, here: Option<Digest>) -> Result<bool> {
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
    let watched = files
        .entry(crate::store::node::WATCHED)?
        .map(|entry| entry.id);
    Ok(Some(Published {
        watched,
        ..Published::store(files.objects, &truth, files.projections()?)?
    }))
}
