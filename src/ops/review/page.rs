//! A page by block as a reviewer reads it: each result beside its source.

use serde::Serialize;

use crate::host::git::join;
use crate::pass::{Doubt, Result, WrittenPage};
use crate::pure::blocks::{Change, Landing, Page};
use crate::pure::id::NodeDir;
use crate::pure::text;
use crate::store::Snapshot;

#[derive(Serialize)]
pub struct PageReview {
    pub path: String,
    /// From the top of the repository.
    #[serde(skip)]
    pub full_path: String,
    /// The source branch has no file at its path. Its `changes` are then not listed.
    pub is_new: bool,
    pub blocks: usize,
    pub doubts: Vec<Doubt>,
    pub changes: Vec<Change>,
}

impl PageReview {
    /// `None` if the node has no page by block, or if nothing in it differs or is in doubt.
    pub(super) fn of(dir: &NodeDir, source: &Snapshot, store: &Snapshot) -> Result<Option<Self>> {
        let Some(page) = WrittenPage::read(dir, store)? else {
            return Ok(None);
        };
        let old = source
            .project_file(&page.path)?
            .filter(|entry| entry.is_file());
        let mut changes = Vec::new();
        if let Some(old) = old {
            let old = store.objects().read(old.id)?;
            let before = WrittenPage::read(dir, source)?
                .map(|it| it.memory)
                .unwrap_or_default();
            changes = page.memory.changes(
                &before,
                [&String::from_utf8_lossy(&old), &page.text],
                &page.path,
            );
        }
        let mut doubts = Doubt::of(dir, store)?;
        doubts.retain(|doubt| doubt.block.landing == Landing::Proposed);
        if old.is_some() && changes.is_empty() && doubts.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            full_path: join(&store.root.project, &page.path),
            is_new: old.is_none(),
            blocks: Page::cut(&page.text, &page.path).blocks(),
            path: page.path,
            doubts,
            changes,
        }))
    }

    /// `new, 12 blocks, 1 in doubt`.
    pub fn counts(&self) -> String {
        let blocks = text::count(self.blocks, "block");
        match self.doubts.len() {
            0 => format!("new, {blocks}"),
            doubts => format!("new, {blocks}, {doubts} in doubt"),
        }
    }

    /// Each change: its place, its source, and its two results marked as in a diff.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for Change {
            line,
            key,
            replaces_correction,
            source,
            old,
            new,
        } in &self.changes
        {
            let mut place = format!("{}:{line}", self.path);
            if let Some(key) = key {
                place += &format!(" {}", text::cut(key, 80));
            }
            if *replaces_correction && old != new {
                place += " (replaces a person's correction)";
            }
            lines.push(text::one_line(&place).to_string());
            lines.extend(marked("source: ", source.as_deref()));
            if old == new {
                lines.extend(marked("unchanged: ", new.as_deref()));
            } else {
                lines.extend(marked("-", old.as_deref()).chain(marked("+", new.as_deref())));
            }
        }
        lines
    }
}

/// A doubt's place and reason, its source, and its result.
pub(super) fn doubt_lines(doubt: &Doubt) -> impl Iterator<Item = String> {
    let texts =
        marked("source: ", Some(&doubt.block.source)).chain(marked("+", Some(&doubt.block.result)));
    std::iter::once(doubt.to_string()).chain(texts)
}

fn marked(mark: &str, text: Option<&str>) -> impl Iterator<Item = String> {
    text.into_iter()
        .flat_map(str::lines)
        .map(move |line| format!("{mark}{line}"))
}
