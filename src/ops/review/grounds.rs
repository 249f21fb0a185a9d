//! Each edit of a page beside the hunk of code that best explains it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use crate::graph::Mount;
use crate::host::git::Oid;
use crate::local::ViewCache;
use crate::pass::{Chooser, Result};
use crate::pure::edit::FileDiff;
use crate::pure::ledger::Receipt;
use crate::pure::text;
use crate::pure::view::changes::{Hunk, nearest_hunk};
use crate::store::Snapshot;

#[derive(Serialize)]
pub struct Ground {
    /// One hunk of the page's diff.
    pub edit: String,
    pub commit: Oid,
    pub subject: String,
    pub hunk: Arc<Hunk>,
}

/// Works out again what the renders of a review were given. The pages of one job share that work.
#[derive(Default)]
pub(super) struct Grounds {
    choosers: HashMap<usize, Chooser>,
    views: ViewCache,
    /// This clone lacks a commit that woke some page.
    pub lacks_commits: bool,
}

impl Grounds {
    /// One for each edit. There are none unless commits woke the page, and this clone has them all.
    pub fn of(
        &mut self,
        page: &Mount,
        renders: &[&Receipt],
        diffs: &[FileDiff],
        store: &Snapshot,
    ) -> Result<Vec<Ground>> {
        let diff = diffs.iter().find(|it| Some(it.path.as_str()) == page.key());
        let Some(diff) = diff else {
            return Ok(Vec::new());
        };
        let chooser = self
            .choosers
            .entry(page.index)
            .or_insert_with(|| Chooser::new(page));
        let refs = renders.iter().flat_map(|receipt| &receipt.wake.refs);
        let ends = store.repo.shallow_ends();
        let mut choices = Vec::new();
        for id in refs.filter_map(|it| it.parse::<Oid>().ok()) {
            if ends.contains(&id) || store.objects().commit_if_here(id)?.is_none() {
                self.lacks_commits = true;
                return Ok(Vec::new());
            }
            choices.push(chooser.choose(store, &mut self.views, id)?);
        }
        let mut hunks = Vec::new();
        for choice in &choices {
            let own = choice
                .pages
                .get(&diff.path)
                .into_iter()
                .flat_map(|it| &it.hunks);
            hunks.extend(own.map(|hunk| (choice, hunk)));
        }
        let ground = |edit: String| {
            let (choice, hunk) = hunks[nearest_hunk(&edit, hunks.iter().map(|(_, it)| &***it))?];
            Some(Ground {
                edit,
                commit: choice.commit,
                subject: choice.message.lines().next().unwrap_or_default().to_owned(),
                hunk: hunk.clone(),
            })
        };
        let edits = edits(diff.diff.as_deref().unwrap_or_default());
        Ok(edits.into_iter().filter_map(ground).collect())
    }
}

/// The hunks of a unified diff.
fn edits(diff: &str) -> Vec<String> {
    let lines: Vec<_> = diff.split_inclusive('\n').collect();
    let hunks = lines.chunk_by(|_, next| !next.starts_with("@@"));
    hunks.map(<[_]>::concat).collect()
}

impl Ground {
    /// The page's name, and then each edit with its hunk under it. A hunk that was just shown is only named.
    pub fn lines(page: &FileDiff, grounds: &[Self]) -> Vec<String> {
        let mut lines = Vec::from_iter(page.lines().next());
        let mut last = None;
        for ground in grounds {
            lines.extend(ground.edit.lines().map(|line| format!("  {line}")));
            let place = format!("{} in {:.7}", ground.hunk.path, ground.commit);
            let source = text::one_line(&format!("{place}: {}", ground.subject));
            lines.push(format!("  from {source}"));
            if last.replace(Arc::as_ptr(&ground.hunk)) != Some(Arc::as_ptr(&ground.hunk)) {
                lines.extend(ground.hunk.diff.lines().map(|line| format!("  | {line}")));
            }
        }
        lines
    }
}
