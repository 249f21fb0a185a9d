//! `accept`, `reject`, and taking a rejection back.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::waiting::{Review, source_of};
use crate::graph::{self, Graph, Mount};
use crate::host::git::Oid;
use crate::local::{Branch, PassLock};
use crate::pass::{Error, Proposal, Reader, Result, keep_peoples_work};
use crate::pure::id::{NodeName, Slot};
use crate::pure::ledger::{Receipt, Source, Wake};
use crate::pure::plan::{self, Position, Verdict};
use crate::pure::text;
use crate::store::{self, History, Overlay, Snapshot, Transaction};

/// Lands what the side branch holds on its source, as one commit. `None` if it holds nothing.
pub fn accept(branch: &Branch) -> Result<(Review, Option<Oid>)> {
    let context = branch.context;
    let _lock = PassLock::wait(context)?;
    let mut review = Review::of(branch)?;
    let target = Branch::named(context, &review.source)?;
    let ours = branch.snapshot()?;
    let source = source_of(branch)?;
    let Some(base) = source.base.filter(|_| ours.tree != source.tree) else {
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
    let line = |(it, name): (&super::waiting::Waiting, &String)| {
        format!("{name}: {}\n", text::one_line(&it.cause))
    };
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

pub struct Rejection<'r> {
    /// A family's name stands for its instances that wait.
    pub names: &'r [NodeName],
    /// What the receipts give as their cause.
    pub cause: &'r str,
    pub note: Option<&'r str>,
}

/// The nodes that a verdict changed, and its commit.
type Changed = (Vec<NodeName>, Option<Oid>);

/// Puts nodes back as the source has them. The caller holds the pass lock.
pub fn reject(branch: &Branch, rejection: &Rejection) -> Result<Changed> {
    let Rejection { names, note, .. } = *rejection;
    if names.is_empty() {
        return Ok(Changed::default());
    }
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
    let mut pages = Vec::new();
    for proposal in &waiting {
        let mount = node_of(proposal).and_then(|node| Mount::named(&graph, node.as_str()).ok());
        pages.extend(mount.clone().filter(|it| it.intent().runtime.by_block));
        editors.push(current_editor(branch, &store, proposal, mount)?);
    }
    store::merge::take_back(&mut store, &source, &dirs)?;
    let proposed = branch.snapshot()?;
    for page in &pages {
        keep_peoples_work(page, &mut store, &proposed, &source)?;
    }
    let rejected: Vec<_> = waiting.iter().filter_map(node_of).collect();
    for (proposal, editor) in waiting.iter().zip(editors) {
        take_back(
            branch,
            &mut store,
            &source,
            proposal,
            editor.as_ref(),
            rejection,
        )?;
    }
    commit(
        branch,
        &mut store,
        "reject",
        rejected,
        note.unwrap_or_default(),
    )
}

/// Takes back each rejection with this cause, unless its node has rendered since. The caller holds the pass lock.
pub fn reinstate(branch: &Branch, cause: &str) -> Result<Changed> {
    let source = source_of(branch)?;
    let mut store = branch.begin()?;
    let mut names = Vec::new();
    for Proposal { dir, receipts } in Proposal::all(&store, &source)? {
        let is_verdict = |it: &&Receipt| it.is_render() || !it.rejects.is_empty();
        let Some(rejection) = receipts
            .iter()
            .rfind(is_verdict)
            .filter(|it| it.wake.refs == [cause])
        else {
            continue;
        };
        let Some(earlier) = before_rejection(branch, &store, rejection)? else {
            continue;
        };
        let standing = earlier.standing(&dir)?;
        let (Some(proposal), Some(key)) = (Proposal::of(&earlier, &source, dir)?, standing.key())
        else {
            continue;
        };
        let mut files = Vec::new();
        let paths = proposal.touched(&source)?;
        for path in &paths {
            let old = source.project_file(path)?;
            let rendered = earlier.project_file(path)?;
            let now = store.project_file(path)?;
            if now == old || now == rendered {
                files.push((path, rendered));
            } else if let merged @ Some(_) = store::merge_file(store.objects(), old, rendered, now)?
            {
                files.push((path, merged));
            }
        }
        // A person has since changed the same lines as the render, and theirs stand.
        if files.len() < paths.len() {
            continue;
        }
        for (path, entry) in files {
            store.set_project_file(path, entry);
        }
        let now = branch.context.settings.now();
        let wake = Wake::by(Source::External, "reopened");
        let mut receipt = standing.next(
            &rejection.node,
            rejection.node_id.as_ref(),
            now,
            key.clone(),
            wake,
        );
        receipt.actions = proposal
            .receipts
            .iter()
            .flat_map(|it| it.actions.clone())
            .collect();
        "a person took its rejection back".clone_into(&mut receipt.semantic_diff.summary);
        name_versions(&mut receipt, paths, &store, &source)?;
        proposal.take_back(&mut store, &earlier, receipt)?;
        names.push(rejection.node.clone());
    }
    commit(branch, &mut store, "bring back", names, "")
}

/// The last state in which a node stood at what this receipt rejected.
fn before_rejection<'a>(
    branch: &Branch<'a>,
    store: &Snapshot,
    rejection: &Receipt,
) -> Result<Option<Snapshot<'a>>> {
    let dir = rejection.node.dir();
    let mut versions = History::of(store.objects(), store.root.node(&dir), store.base, 1000);
    while let Some((commit, _)) = versions.next()? {
        let earlier = branch.context.snapshot_at(Some(commit))?;
        if earlier
            .standing(&dir)?
            .tip
            .is_some_and(|(id, _)| rejection.joins.contains(&id))
        {
            return Ok(Some(earlier));
        }
    }
    Ok(None)
}

fn commit(
    branch: &Branch,
    store: &mut Transaction,
    verb: &str,
    names: Vec<NodeName>,
    note: &str,
) -> Result<Changed> {
    let shown = text::one_line(&text::list(&names, 3));
    let message = format!("prose: {verb} {shown}\n\n{}", text::one_line(note));
    Ok((names, branch.commit(store, &message)?.map(|it| it.commit)))
}

/// The chain goes on from the source's tip, and joins the rejected receipts, which stay for their cost.
fn take_back(
    branch: &Branch,
    store: &mut Transaction,
    source: &Snapshot,
    proposal: &Proposal,
    editor: Option<&Mount>,
    rejection: &Rejection,
) -> Result<()> {
    let Proposal { dir, receipts } = proposal;
    let Some(render) = proposal.last_render() else {
        return Ok(());
    };
    let now = branch.context.settings.now();
    let before = source.standing(dir)?;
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
        Wake::by(Source::External, rejection.cause),
    );
    receipt.rejects = proposal.ids();
    let earlier_note = receipts.iter().rev().find_map(|it| it.review.clone());
    receipt.review = rejection.note.map(str::to_owned).or(earlier_note);
    "a person rejected its render".clone_into(&mut receipt.semantic_diff.summary);
    name_versions(&mut receipt, proposal.touched(source)?, store, source)?;
    proposal.take_back(store, source, receipt)
}

/// Names each of these files that is not as the source has it, as when it keeps a reviewer's edits. The commit would
/// otherwise pass for a person's, which `--sync` never pushes.
fn name_versions(
    receipt: &mut Receipt,
    paths: BTreeSet<String>,
    store: &Snapshot,
    source: &Snapshot,
) -> Result<()> {
    for path in paths {
        if let Some(entry) = store.project_file(&path)?
            && Some(entry) != source.project_file(&path)?
        {
            receipt.blobs.insert(path, entry.id.to_string().into());
        }
    }
    Ok(())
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
