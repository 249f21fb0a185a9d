//! What waits on the side branch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::grounds::{Ground, Grounds};
use super::page::{PageReview, doubt_lines};
use crate::graph::{self, Graph, Mount};
use crate::host::git::Oid;
use crate::local::Branch;
use crate::ops::by_hand::{Straying, strays};
use crate::ops::explain::{Changes, Diff, file_diff};
use crate::pass::{Proposal, Result, WITHDRAWN};
use crate::pure::edit::FileDiff;
use crate::pure::id::{Digest, NodeName};
use crate::pure::ledger::{Action, Tokens, Wake};
use crate::pure::price::Dollars;
use crate::pure::text;
use crate::store::{Overlay, Root, Snapshot};

#[derive(Default, Serialize)]
pub struct Review {
    pub branch: String,
    pub source: String,
    /// Those whose renders changed a file or something material, or listed an action.
    pub nodes: Vec<Waiting>,
    /// What people have changed on the side branch beside those.
    pub other_files: Vec<FileDiff>,
    /// The paths at which the side branch gave way to its source.
    pub set_aside: Vec<String>,
    /// The nodes that `accept` left out, because the source of what they rendered is gone.
    #[serde(skip)]
    pub withdrawn: Vec<NodeName>,
    /// The address under which a forge shows the side branch's files.
    #[serde(skip)]
    pub files_url: Option<String>,
    /// This clone is too shallow to show some edit beside its hunk.
    #[serde(skip)]
    pub lacks_grounds: bool,
}

#[derive(Serialize)]
pub struct Waiting {
    pub node: NodeName,
    pub cause: String,
    pub summary: String,
    pub files: Vec<String>,
    pub diffs: Vec<FileDiff>,
    /// All that it did was to publish its source as that is, at no cost.
    pub is_copy: bool,
    /// Set for a page by block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub page: Option<PageReview>,
    /// For a page that commits woke: each edit, with the hunk of code that it follows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grounds: Vec<Ground>,
    pub material: Changes,
    pub actions: Vec<Action>,
    /// The files in which a render did not keep a person's change.
    pub dropped_edits: Vec<String>,
    pub tokens: Tokens,
    pub usd: Dollars,
    /// The receipts of its renders, oldest first.
    pub renders: Vec<Digest>,
}

impl Review {
    pub fn of(branch: &Branch) -> Result<Self> {
        let context = branch.context;
        let mut store = Overlay::from(branch.snapshot()?);
        let source = source_of(branch)?;
        let graph = graph::current(context, &mut store)?;
        let mut review = Self::default();
        if let Some(side) = &branch.side {
            review.branch.clone_from(&side.name);
            review.source.clone_from(&side.source);
            review.set_aside = set_aside(branch);
        }
        let mut grounds = Grounds::default();
        for proposal in Proposal::all(&store, &source)? {
            review.nodes.extend(Waiting::of(
                branch,
                &graph,
                [&source, &store],
                &proposal,
                &mut grounds,
            )?);
        }
        review.lacks_grounds = grounds.lacks_commits;
        if !review.nodes.is_empty() {
            let strays = strays(context, &store, &graph)?;
            let is_gone = |node: &NodeName| {
                strays
                    .iter()
                    .any(|it| it.node == *node && it.state == Straying::Orphaned)
            };
            for waiting in review.nodes.iter_mut().filter(|it| is_gone(&it.node)) {
                "its source is gone; reject it unless you want it all the same"
                    .clone_into(&mut waiting.cause);
            }
            for gone in Proposal::without_source(context, &graph, &store, &source)? {
                for waiting in review
                    .nodes
                    .iter_mut()
                    .filter(|it| it.node.dir() == gone.dir)
                {
                    WITHDRAWN.clone_into(&mut waiting.cause);
                }
            }
        }
        let shown: BTreeSet<_> = review.nodes.iter().flat_map(|node| &node.files).collect();
        let objects = store.objects();
        for path in objects.changed_paths(source.tree, store.tree)? {
            // An answer to a gate counts once it is accepted, and a contract under `state/` may run.
            let has_effect = path.contains(Root::ANSWERS) || crate::store::is_contract(&path);
            if (!store.root.is_state(&path) || has_effect)
                && !store
                    .root
                    .in_project(&path)
                    .is_some_and(|it| shown.contains(&it.to_owned()))
            {
                let sides = [
                    objects.entry(source.tree, &path)?,
                    objects.entry(store.tree, &path)?,
                ];
                review.other_files.push(file_diff(
                    objects,
                    &path,
                    sides.map(|side| side.filter(|it| it.is_file())),
                )?);
            }
        }
        Ok(review)
    }

    /// The results that are in doubt, each beside its source.
    pub fn doubt_lines(&self) -> Vec<String> {
        let pages = self.nodes.iter().filter_map(|node| node.page.as_ref());
        Vec::from_iter(pages.flat_map(|page| &page.doubts).flat_map(doubt_lines))
    }

    /// One line for each job that copied files.
    pub fn copy_lines(&self) -> Vec<String> {
        let mut jobs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for it in self.nodes.iter().filter(|it| it.is_copy) {
            let job = NodeName::split(it.node.as_str()).0;
            jobs.entry(job).or_default().extend(&it.files);
        }
        let line = |(job, files): (&str, Vec<&String>)| {
            let count = text::count(files.len(), "file");
            format!("{job}, {count}: {}", text::list(&files, 3))
        };
        jobs.into_iter().map(line).collect()
    }

    /// Nothing waits that a person need read.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.other_files.is_empty() && self.set_aside.is_empty()
    }
}

impl Waiting {
    /// What it changed. A page by block is shown by its blocks, and a new one not at all.
    pub fn lines(&self) -> Vec<String> {
        let mut published = self.diffs.clone();
        published.retain(|diff| self.page.as_ref().is_none_or(|page| page.path != diff.path));
        let is_edited = |diff: &FileDiff| NodeName::split(self.node.as_str()).1 == Some(&diff.path);
        let edited = published
            .iter()
            .position(is_edited)
            .filter(|_| !self.grounds.is_empty());
        let edited = edited.map(|at| published.remove(at));
        let diff = Diff {
            material: self.material.clone(),
            published,
            ..Diff::default()
        };
        let mut lines = diff.lines(2000, usize::MAX);
        lines.extend(
            edited
                .iter()
                .flat_map(|page| Ground::lines(page, &self.grounds)),
        );
        lines.extend(self.page.iter().flat_map(PageReview::lines));
        lines
    }

    pub fn new_page(&self) -> Option<&PageReview> {
        self.page.as_ref().filter(|page| page.is_new)
    }

    fn of(
        branch: &Branch,
        graph: &Arc<Graph>,
        [source, store]: [&Snapshot; 2],
        proposal: &Proposal,
        grounds: &mut Grounds,
    ) -> Result<Option<Self>> {
        let Proposal { dir, receipts } = proposal;
        // Whichever receipt lists an action, on the chain or off it, the action is carried out once that is accepted.
        let accepted = source.node(dir)?.outbox()?;
        let outbox = store.node(dir)?.outbox()?;
        let is_new = |action: &Action| accepted.listed().iter().all(|(it, _)| it != action);
        let listed: Vec<_> = outbox
            .listed()
            .iter()
            .filter(|(action, _)| is_new(action))
            .collect();
        let renders: Vec<_> = receipts
            .iter()
            .filter(|receipt| receipt.is_render())
            .collect();
        let Some(last) = proposal
            .last_render()
            .or(listed.last().map(|(_, by)| &**by))
        else {
            return Ok(None);
        };
        let mount = Mount::named(graph, last.node.as_str()).ok();
        let rules = mount.as_ref().map(|it| it.intent().canonicalizer.clone());
        let mount = mount.filter(|it| !it.intent().changes.is_empty());
        let reads_changes = mount.is_some();
        let diff = Diff::of(
            source.node(dir)?,
            store.node(dir)?,
            &rules.unwrap_or_default(),
        )?;
        let mut diffs = Vec::new();
        for path in proposal.touched(source)? {
            let sides = [source, store].map(|state| state.project_file(&path));
            let [old, new] = sides.map(|side| side.map(|entry| entry.filter(|it| it.is_file())));
            let (old, new) = (old?, new?);
            diffs.extend(
                (old != new)
                    .then(|| file_diff(store.objects(), &path, [old, new]))
                    .transpose()?,
            );
        }
        // The truth of a node that only publishes is the list of its files' hashes.
        let mut material = diff.material;
        if !last.files.is_empty() || last.edit.is_some() {
            material.leave_out("files");
        }
        // A page that was checked and left no doubt is nothing to read.
        if reads_changes && only_gains_no_doubts(&material) {
            material.leave_out("doubts");
        }
        let actions: Vec<_> = listed.iter().map(|(action, _)| action.clone()).collect();
        let page = PageReview::of(dir, source, store)?;
        let has_changed =
            page.is_some() || !diffs.is_empty() || !material.is_empty() || !diff.files.is_empty();
        if !has_changed && actions.is_empty() {
            return Ok(None);
        }
        let grounds = mount.map(|it| grounds.of(&it, &renders, &diffs, store));
        let refs: BTreeSet<_> = renders
            .iter()
            .flat_map(|receipt| &receipt.wake.refs)
            .collect();
        let causes: Vec<_> = refs
            .into_iter()
            .filter(|cause| cause.parse::<Digest>().is_err() && !cause.starts_with(Wake::WORD))
            .filter(|cause| !reads_changes || cause.parse::<Oid>().is_err())
            .collect();
        let cause = match source.standing(dir)?.last_key() {
            None => "first render".to_owned(),
            Some(key) if key.contract != last.contract_fingerprint => {
                "its contract changed".to_owned()
            }
            Some(_) if causes.is_empty() => "an input changed".to_owned(),
            Some(_) => format!("{} changed", text::list(&causes, 5)),
        };
        let dropped: BTreeSet<_> = renders
            .iter()
            .flat_map(|it| it.semantic_diff.dropped_edits.clone())
            .collect();
        // A render that was restored has two receipts.
        let costs: BTreeMap<_, _> = receipts
            .iter()
            .map(|receipt| (receipt.attempt(), &receipt.cost))
            .collect();
        let tokens: Tokens = costs.values().map(|cost| cost.tokens).sum();
        let is_plain = page.is_none() && material.is_empty() && actions.is_empty();
        let is_copy = match (NodeName::split(last.node.as_str()).1, &diffs[..]) {
            (Some(from), [to]) if is_plain && dropped.is_empty() && from != to.path => {
                let id = |path: &str| store.project_file(path).map(|it| it.map(|it| it.id));
                let copy = id(&to.path)?;
                tokens == Tokens::default() && copy.is_some() && id(from).is_ok_and(|it| it == copy)
            }
            _ => false,
        };
        Ok(Some(Self {
            is_copy,
            node: last.node.clone(),
            cause,
            summary: last.semantic_diff.summary.clone(),
            files: diffs.iter().map(|diff| diff.path.clone()).collect(),
            diffs,
            page,
            grounds: grounds.transpose()?.unwrap_or_default(),
            material,
            actions,
            dropped_edits: dropped.into_iter().collect(),
            tokens,
            usd: costs
                .values()
                .map(|cost| branch.context.settings.prices.of(cost))
                .sum(),
            renders: renders.iter().map(|receipt| receipt.id).collect(),
        }))
    }
}

/// Whether the only change, if there is any, is a new and empty `doubts`.
fn only_gains_no_doubts(material: &Changes) -> bool {
    let mut is_all = true;
    material.each(&mut |change| {
        let is_empty = change.new.is_some_and(|it| {
            it.as_str().is_none() && !it.is_object() && it.items().next().is_none()
        });
        is_all &= change.path == "doubts" && change.old.is_none() && is_empty;
    });
    is_all
}

fn set_aside(branch: &Branch) -> Vec<String> {
    let laid = branch
        .side
        .iter()
        .filter_map(|side| side.laid(branch.context).ok()?);
    laid.flat_map(|laid| laid.notes.set_aside).collect()
}

/// A warning for each file in which people changed the same line on a side branch and on its source.
pub fn gave_way(branch: &Branch) -> Vec<String> {
    let source = branch.side.as_ref().map_or("", |side| &side.source);
    let warning = |path: &String| {
        let path = text::one_line(path);
        format!(
            "people changed the same lines of {path} on both branches, and those of `{source}` stand; the others are in the side branch's history"
        )
    };
    set_aside(branch).iter().map(warning).collect()
}

pub(super) fn source_of<'a>(branch: &Branch<'a>) -> Result<Snapshot<'a>> {
    Ok(branch.source()?.ok_or(crate::store::Error::Unborn)?)
}
