//! One page's `changes` slot: its token, the commits that wake it, and what its render is given of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::chooser::{Choice, Grounds};
use super::code::{Code, Named};
use crate::host::git::{File, Objects};
use crate::pass::Result;
use crate::pure::id::{Digest, Slot, Token};
use crate::pure::ledger::Wake;
use crate::pure::plan::Due;
use crate::pure::text;
use crate::store::{Judged, Mark, SeenCommit};

/// A receipt lists at most so many paths, words and commits, which leaves room for the page.
const MAX_PATHS: usize = 4;
const MAX_WORDS: usize = 6;
const MAX_COMMITS: usize = 8;
/// A rebase that rewrites more of a page's commits than this may wake the page again.
const MAX_SEEN: usize = 32;

#[derive(Clone)]
pub struct Changes {
    pub slot: Slot,
    pub token: Token,
    pub(super) page: String,
    /// The commits that concern the page and that no render has been given, oldest first.
    pub(super) wakes: Vec<Arc<Choice>>,
    /// History cannot say what changed for the page, so it is checked as a whole.
    pub(super) is_lost: bool,
    /// Only commits that this shallow clone lacks can say whether the page is due.
    pub lacks_history: bool,
    pub(super) code: Arc<Code>,
    /// Set if its render checks the page as a whole.
    pub(super) named: Option<Named>,
    pub(super) generation: u64,
    pub(super) marks: Arc<Vec<Mark>>,
}

impl Changes {
    /// Newest first.
    fn grounds(&self) -> impl Iterator<Item = (&Choice, &Grounds)> {
        let choices = self.wakes.iter().rev();
        choices.filter_map(|choice| Some((&**choice, choice.pages.get(&self.page)?)))
    }

    fn paths(&self) -> Vec<&str> {
        let hunks = self.grounds().flat_map(|(_, it)| &it.hunks);
        Vec::from_iter(
            hunks
                .map(|hunk| hunk.path.as_str())
                .collect::<BTreeSet<_>>(),
        )
    }

    fn words(&self) -> Vec<&str> {
        let mut told = BTreeSet::new();
        let words = self.grounds().flat_map(|(_, it)| &it.words);
        words
            .map(String::as_str)
            .filter(|word| told.insert(*word))
            .collect()
    }

    /// Whether its commits are all that the page is due for. Otherwise the page is checked as a whole.
    pub fn explain(&self, due: &Due) -> bool {
        let is_alone = !due.contract_moved && due.moved.iter().all(|slot| *slot == self.slot);
        is_alone && !self.is_lost && !self.wakes.is_empty()
    }

    /// For the receipt: paths, then words, then commits.
    pub fn refs(&self) -> impl Iterator<Item = String> {
        let paths = self.paths().into_iter().take(MAX_PATHS).map(str::to_owned);
        let words = self.words().into_iter().take(MAX_WORDS);
        let commits = self.grounds().take(MAX_COMMITS);
        paths
            .chain(words.map(|word| format!("{}{word}", Wake::WORD)))
            .chain(commits.map(|(choice, _)| choice.commit.to_string()))
    }

    pub fn cause(&self) -> String {
        if self.wakes.is_empty() {
            return "history no longer says what changed in the code".to_owned();
        }
        let paths = text::list(&self.paths(), 3);
        format!("{paths} changed ({})", text::list(&self.words(), 3))
    }

    /// Adds the commits, newest first, to the slot's entry in `PROSE_RENDER`.
    pub fn describe(&self, entry: &mut Value) {
        let describe = |(choice, grounds): (&Choice, &Grounds)| {
            json!({
                "id": choice.commit,
                "message": choice.message.trim(),
                "words": grounds.words,
                "hunks": grounds.hunks,
                "left_out": grounds.left_out,
            })
        };
        entry["concerns"] = self.grounds().map(describe).collect();
        entry["whole"] = self.whole_files().map(|file| json!(file.path)).collect();
    }

    /// The files that its hunks are from, unless the render gets the parts of the code that the page names.
    pub fn whole_files(&self) -> impl Iterator<Item = &File> {
        let paths = self.paths().into_iter().filter(|_| self.named.is_none());
        paths.filter_map(|path| self.code.file(path))
    }

    /// The parts of the code that the page names, by path, if the page is checked as a whole.
    pub fn parts(&self, objects: &Objects) -> Result<BTreeMap<String, String>> {
        let parts = self
            .named
            .as_ref()
            .map(|named| self.code.parts(objects, named));
        Ok(parts.transpose()?.unwrap_or_default())
    }

    /// Its section of `watched.txt`, given the one that its last render left.
    pub fn record(&self, last: Option<Judged>) -> String {
        let mut seen = last.map(|it| it.seen).unwrap_or_default();
        seen.extend(self.wakes.iter().map(|choice| seen_commit(choice)));
        seen.drain(..seen.len().saturating_sub(MAX_SEEN));
        let mut marks = self.marks.to_vec();
        // The first mark is the present one. The page's token may be newer than the marks, if a render was restored.
        if let Some(Mark { settled, .. }) = marks.first_mut() {
            let entry = Judged::entry(&self.page, &self.token);
            if let Err(at) = settled.binary_search(&entry) {
                settled.insert(at, entry);
            }
        }
        let generation = self.generation;
        Judged {
            generation,
            marks,
            seen,
        }
        .section(&self.slot)
    }
}

pub(super) fn seen_commit(choice: &Choice) -> SeenCommit {
    let change = Digest::of(format!("{} {}", choice.digest, choice.time));
    SeenCommit {
        commit: choice.commit,
        change: change.short(),
    }
}
