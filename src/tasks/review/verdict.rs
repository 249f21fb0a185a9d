//! `accept` and `reject`.

use std::sync::Arc;

use super::{Review, source_of};
use crate::graph::{self, Graph, Mount};
use crate::local::{Branch, PassLock};
use crate::outside::git::Oid;
use crate::pass::{Error, Proposal, Reader, Result};
use crate::pure::id::{NodeName, Slot};
use crate::pure::ledger::{Key, Receipt, Source, Standing, Wake};
use crate::pure::plan::{self, Position, Verdict};
use crate::pure::text;
use crate::store::{self, Overlay, Snapshot, Transaction};

/// Lands what the side branch holds on its source, as one commit. `None` if it holds nothing.
pub fn accept(branch: &Branch) -> Result<(Review, Option<Oid>)> {
    let context = branch.context;
    let _lock = PassLock::wait(context)?;
    let mut review = Review::of(branch)?;
    let (target, ours, source) = (
        Branch::named(context, &review.source)?,
        branch.snapshot()?,
        source_of(branch)?,
    );
    let (Some(base), true) = (source.base, ours.tree != source.tree) else {
        return Ok((review, None));
    };
    if target.tip()? != Some(base) {
        return Err(Error::Refused(format!(
            "there is no branch `{0}` here; run `git switch {0}`",
            review.source
        )));
    }
    branch
        .side
        .iter()
        .try_for_each(|side| side.check_source(context))?;
    target.check()?;
    target.recover()?;
    // The graph holds commands, and no review shows it. So the one that lands is compiled from the source's contracts.
    let mut ours = Transaction::begin(ours);
    let graph = graph::current(context, &mut ours)?;
    for proposal in withdrawn(branch, &graph, &ours, &source)? {
        proposal.withdraw(context, &mut ours, &source)?;
        let left_out = review
            .nodes
            .extract_if(.., |it| it.node.dir() == proposal.dir);
        review.withdrawn.extend(left_out.map(|it| it.node));
    }
    let tree = if ours.has_changes() {
        ours.changed_tree()?
    } else {
        ours.tree
    };
    let names: Vec<_> = review
        .nodes
        .iter()
        .map(|it| text::one_line(it.node.as_str()))
        .collect();
    let line =
        |(it, name): (&super::Waiting, &String)| format!("{name}: {}\n", text::one_line(&it.cause));
    let body: String = review
        .nodes
        .iter()
        .zip(&names)
        .take(100)
        .map(line)
        .collect();
    let what = if names.is_empty() {
        review.branch.clone()
    } else {
        text::list(&names, 3)
    };
    let message = format!("prose: accept {what}\n\n{body}");
    let commit = store::write_commit(
        &context.repo,
        &context.settings,
        tree,
        &[base],
        &message,
        None,
    )?;
    target.move_to(base, commit)?;
    Ok((review, Some(commit)))
}

/// The renders whose source is gone, and those that may have read one and have had no pass since.
fn withdrawn(
    branch: &Branch,
    graph: &Arc<Graph>,
    store: &Snapshot,
    source: &Snapshot,
) -> Result<Vec<Proposal>> {
    let mut gone = Proposal::without_source(branch.context, graph, store, source)?;
    if gone.is_empty() {
        return Ok(gone);
    }
    let contract_of = |proposal: &Proposal| graph.get(proposal.last_render()?.node.as_str());
    let producers: Vec<_> = gone
        .iter()
        .filter_map(contract_of)
        .map(|intent| &intent.name)
        .collect();
    for proposal in Proposal::all(store, source)? {
        let Some(intent) = contract_of(&proposal).filter(|intent| !intent.family) else {
            continue;
        };
        if graph
            .with_producers(intent)
            .iter()
            .any(|above| producers.contains(&&above.name))
        {
            gone.push(proposal);
        }
    }
    Ok(gone)
}

/// Puts these nodes back as the source has them. A family's name stands for its instances that wait.
pub fn reject(
    branch: &Branch,
    names: &[NodeName],
    note: Option<&str>,
) -> Result<(Vec<NodeName>, Option<Oid>)> {
    let _lock = PassLock::wait(branch.context)?;
    reject_under_lock(branch, names, note)
}

/// The same for a caller that holds the pass lock.
pub fn reject_under_lock(
    branch: &Branch,
    names: &[NodeName],
    note: Option<&str>,
) -> Result<(Vec<NodeName>, Option<Oid>)> {
    let source = source_of(branch)?;
    let mut store = branch.begin()?;
    let mut waiting = Proposal::all(&store, &source)?;
    waiting.retain(|it| it.last_render().is_some());
    let graph = graph::current(branch.context, &mut Overlay::from(branch.snapshot()?))?;
    let node_of = |it: &Proposal| it.receipts.last().map(|last| last.node.clone());
    let means = |name: &NodeName, node: &NodeName| {
        name == node || NodeName::split(node.as_str()).0 == name.as_str()
    };
    let all: Vec<_> = waiting.iter().filter_map(node_of).collect();
    if let Some(name) = names
        .iter()
        .find(|name| !all.iter().any(|node| means(name, node)))
    {
        Mount::named(&graph, name.as_str())?;
        let others = if all.is_empty() {
            "nothing does".to_owned()
        } else {
            format!("these do: {}", text::list(&all, 5))
        };
        return Err(Error::Refused(format!(
            "no render of `{name}` waits for review; {others}"
        )));
    }
    // An instance that handed its files to a rejected one gets them back.
    let is_named = |node: &NodeName| names.iter().any(|name| means(name, node));
    let heir = |it: &Receipt| {
        it.key()
            .token(Slot::RENAMED)
            .and(it.wake.refs.first())
            .map(|heir| heir.as_str().into())
    };
    waiting.retain(|it| {
        node_of(it)
            .iter()
            .chain(&it.receipts.iter().rev().find_map(heir))
            .any(is_named)
    });
    let rejected: Vec<_> = waiting.iter().filter_map(node_of).collect();
    for (proposal, node) in waiting.iter().zip(&rejected) {
        let mount = Mount::named(&graph, node.as_str()).ok();
        take_back(branch, &mut store, &source, proposal, mount.as_ref(), note)?;
    }
    let shown: Vec<_> = rejected
        .iter()
        .map(|node| text::one_line(node.as_str()))
        .collect();
    let message = format!(
        "prose: reject {}\n\n{}",
        text::list(&shown, 3),
        text::one_line(note.unwrap_or_default())
    );
    Ok((
        rejected,
        branch
            .commit(&mut store, &message)?
            .map(|landed| landed.commit),
    ))
}

/// The chain goes on from the source's tip, and joins the rejected receipts, which stay for their cost.
fn take_back(
    branch: &Branch,
    store: &mut Transaction,
    source: &Snapshot,
    proposal: &Proposal,
    mount: Option<&Mount>,
    note: Option<&str>,
) -> Result<()> {
    let Proposal { dir, receipts } = proposal;
    let Some(render) = proposal.last_render() else {
        return Ok(());
    };
    let (now, before) = (branch.context.settings.now(), source.standing(dir)?);
    let mut key = render.key();
    if let Some(own) = before
        .last_key()
        .filter(|_| key.token(Slot::RENAMED).is_some())
    {
        key.clone_from(own);
    }
    if let Some(mount) = mount.filter(|_| receipts.iter().any(|receipt| receipt.edit.is_some())) {
        key = key_without_edits(branch, store, source, mount, key)?;
    }
    let mut receipt = before.next(
        &render.node,
        render.node_id.as_ref(),
        now,
        key,
        Wake::by(Source::External, "reject"),
    );
    receipt.rejects = proposal.ids();
    let earlier_note = receipts.iter().rev().find_map(|it| it.review.clone());
    receipt.review = note.map(str::to_owned).or(earlier_note);
    "a person rejected its render".clone_into(&mut receipt.semantic_diff.summary);
    proposal.take_back(store, source, receipt)
}

/// An editor's key holds its member. If the node is current, the key to reject is the one with the source's version.
fn key_without_edits(
    branch: &Branch,
    store: &Snapshot,
    source: &Snapshot,
    mount: &Mount,
    mut key: Key,
) -> Result<Key> {
    let context = branch.context;
    let standing: &Standing = &*store.standing(&mount.dir)?;
    let inputs = Reader::new(context.readable(store)?)
        .inputs(mount, store)?
        .tokens;
    let (intent, now) = (mount.intent(), context.settings.now());
    let position = Position {
        intent,
        standing,
        inputs: &inputs,
        producers_waiting: false,
        now,
        retry: false,
    };
    if let (Verdict::Current, Some(member)) = (plan::compare(&position), mount.key()) {
        let mut reader = Reader::new(context.readable(store)?);
        reader
            .watched
            .apply(vec![(member.to_owned(), source.project_file(member)?)])?;
        key.inputs.extend(reader.inputs(mount, store)?.tokens);
    }
    Ok(key)
}
