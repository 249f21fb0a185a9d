//! `accept` and `reject`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Review, source_of};
use crate::graph::{self, Graph, Mount};
use crate::host::git::Oid;
use crate::local::{Branch, PassLock};
use crate::pass::{Error, Proposal, Reader, Result};
use crate::pure::id::{NodeName, Slot};
use crate::pure::ledger::{Receipt, Source, Wake};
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
    // Instances that passed files among them, by any chain of renames, are taken back together.
    let mut dirs: BTreeSet<_> = all
        .iter()
        .filter(|node| names.iter().any(|name| means(name, node)))
        .map(NodeName::dir)
        .collect();
    let heirs = |it: &Proposal| {
        it.receipts
            .iter()
            .filter_map(Receipt::heir)
            .map(|heir| [it.dir.clone(), heir.dir()])
            .collect::<Vec<_>>()
    };
    let renames: Vec<_> = waiting.iter().flat_map(heirs).collect();
    while let Some(pair) = renames
        .iter()
        .find(|[old, new]| dirs.contains(old) != dirs.contains(new))
    {
        dirs.extend(pair.clone());
    }
    waiting.retain(|it| dirs.contains(&it.dir));
    let mut editors = Vec::new();
    for proposal in &waiting {
        let mount = node_of(proposal).and_then(|node| Mount::named(&graph, node.as_str()).ok());
        editors.push(current_editor(branch, &store, proposal, mount)?);
    }
    store::merge::take_back(&mut store, &source, &dirs)?;
    let rejected: Vec<_> = waiting.iter().filter_map(node_of).collect();
    for (proposal, editor) in waiting.iter().zip(editors) {
        take_back(branch, &mut store, &source, proposal, editor.as_ref(), note)?;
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
    editor: Option<&Mount>,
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
    // An editor's key holds its member, so the key to reject is the one with the member as it is now.
    if let Some((mount, member)) = editor.and_then(|mount| Some((mount, mount.key()?))) {
        let mut reader = Reader::new(branch.context.readable(store)?);
        reader
            .watched
            .apply(vec![(member.to_owned(), store.project_file(member)?)])?;
        key.inputs.extend(reader.inputs(mount, store)?.tokens);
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

/// The node, if it has edited its member and no input has moved since.
fn current_editor(
    branch: &Branch,
    store: &Snapshot,
    proposal: &Proposal,
    mount: Option<Mount>,
) -> Result<Option<Mount>> {
    let Some(mount) = mount.filter(|_| proposal.receipts.iter().any(|it| it.edit.is_some())) else {
        return Ok(None);
    };
    let position = Position {
        intent: mount.intent(),
        standing: &*store.standing(&mount.dir)?,
        inputs: &Reader::new(branch.context.readable(store)?)
            .inputs(&mount, store)?
            .tokens,
        producers_waiting: false,
        now: branch.context.settings.now(),
        retry: false,
    };
    let is_current = matches!(plan::compare(&position), Verdict::Current);
    Ok(is_current.then(|| mount.clone()))
}
