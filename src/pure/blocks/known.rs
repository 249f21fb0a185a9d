//! Results apart from the page that has them or had them: what a job remembers, and what a page retires.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::likeness::Sample;
use super::memory::{Edit, Entry, Known, Memory};
use super::page::{Format, Key, Page};
use super::plan::{Old, Plan};
use crate::pure::id::Digest;

/// A page keeps so many retired results of a model, or as many as it has just retired. It keeps all of people's.
const MAX_RETIRED: usize = 1000;
/// A block of so many words that is the same in its page was not translated. A shorter one may be a name.
const SENTENCE_WORDS: usize = 8;

/// Of two results for one text, the one with the higher rank is used.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank {
    pub is_persons: bool,
    pub revision: u32,
    pub(super) is_live: bool,
}

/// As much of a stored [`Memory`] as tells which blocks it has results for. It is several times faster to read.
#[derive(Deserialize)]
pub struct Contents<'a> {
    #[serde(borrow)]
    pieces: Vec<Listed<'a>>,
    #[serde(borrow, default)]
    retired: Vec<Listed<'a>>,
    pub context: Digest,
    pub written: Digest,
}

#[derive(Deserialize)]
struct Listed<'a> {
    source: Option<Key>,
    #[serde(borrow, default)]
    text: Cow<'a, str>,
    edit: Option<Edit>,
    #[serde(default)]
    revision: u32,
}

impl Contents<'_> {
    /// The numbers that find each result: that of its block, and that of the block's words. `path` is the source's.
    pub fn list(&self, path: &str) -> Vec<(u64, Rank)> {
        let format = Format::of(path);
        let mut all = Vec::new();
        for (list, is_live) in [(&self.pieces, true), (&self.retired, false)] {
            for listed in list {
                let has_result = matches!(listed.edit, None | Some(Edit::Corrected));
                let Some(key) = listed
                    .source
                    .filter(|_| has_result && !listed.text.is_empty())
                else {
                    continue;
                };
                let rank = Rank {
                    is_persons: listed.edit.is_some(),
                    revision: listed.revision,
                    is_live,
                };
                let words = format.words_key(key, &listed.text);
                all.push((key.number(), rank));
                if words != key {
                    all.push((words.number(), rank));
                }
            }
        }
        all
    }
}

impl Known {
    fn of(plan: &Plan, old: &Old) -> Option<Self> {
        let page = &plan.page;
        let (first, later) = old.result.split_first()?;
        let first = &page.pieces[*first];
        if old.entry.text.is_empty() || !first.kind.holds_text() {
            return None;
        }
        let mut rest = String::new();
        for part in later.iter().map(|at| &page.pieces[*at]) {
            if first.indent.is_empty() {
                rest.extend([page.gap(part), page.whole(part)]);
            } else {
                rest.extend(["\n\n", &part.text]);
            }
        }
        let joined = old
            .joined
            .iter()
            .map(|joined| placeless(&plan.olds[*joined].entry));
        Some(Self {
            entry: placeless(&old.entry),
            result: first.text.clone(),
            rest: rest
                .replace("\r\n", "\n")
                .trim_start_matches('\n')
                .to_owned(),
            joined: joined.collect(),
            is_live: true,
            format: Some(page.format),
        })
    }

    pub fn rank(&self) -> Rank {
        Rank {
            is_persons: self.entry.edit.is_some(),
            revision: self.entry.revision,
            is_live: self.is_live,
        }
    }

    /// Names its block whatever the block's links lead to.
    pub fn words(&self) -> Option<Key> {
        Some(self.format?.words_key(self.entry.source?, &self.entry.text))
    }

    /// Whether it is a sentence that stands as in its source, which no other page should get.
    pub fn is_untranslated(&self) -> bool {
        self.entry.edit.is_none()
            && self.result.split_whitespace().count() >= SENTENCE_WORDS
            && self.entry.source == Some(self.entry.key_of(&self.result))
    }

    pub fn source(&self) -> Option<Key> {
        self.entry.source
    }

    pub fn retire(mut self) -> Self {
        self.is_live = false;
        self
    }
}

/// An entry without all that ties it to one place in one page.
fn placeless(entry: &Entry) -> Entry {
    Entry {
        head: String::new(),
        tail: String::new(),
        place: None,
        sorted: false,
        page: None,
        sample: Sample::default(),
        ..entry.clone()
    }
}

impl Memory {
    /// The results that this page has, whatever people have done to it.
    pub fn results(&self, page: &Page) -> Vec<Known> {
        let plan = Plan::of_page(Page::cut("", ""), page.clone(), self, false);
        plan.olds
            .iter()
            .filter_map(|old| Known::of(&plan, old))
            .collect()
    }

    /// The results of the blocks that have left this page, newest first.
    pub fn retired(&self, page: &Page) -> impl Iterator<Item = Known> {
        let format = Some(page.format);
        self.retired.iter().map(move |known| Known {
            format,
            ..known.clone()
        })
    }

    /// The keys of the pieces that it stands for, or has retired.
    pub fn all_sources(&self) -> HashSet<Key> {
        let retired = self.retired.iter().map(|known| &known.entry);
        let entries = self.pieces.iter().chain(retired);
        entries.filter_map(|entry| entry.source).collect()
    }

    /// Makes an earlier memory of a page retire what the page has known since. False if that would hide a
    /// person's result for a block that the earlier memory has.
    pub fn go_back_from(&mut self, known: &[Known]) -> bool {
        self.retire(&[known, &self.retired].concat());
        let standing = HashSet::from_iter(self.pieces.iter().map(|entry| entry.source));
        let is_hidden = |now: &Known| {
            let is_it = |it: &Known| it.entry.source == now.entry.source && it.result == now.result;
            standing.contains(&now.entry.source) && self.retired.iter().any(is_it)
        };
        let mut corrections = known.iter().filter(|it| it.is_live && it.rank().is_persons);
        !corrections.any(is_hidden)
    }

    /// Keeps, of the results that a page had, those that it no longer has. They come newest first.
    pub fn retire(&mut self, had: &[Known]) {
        let mut live: HashMap<Option<Key>, Vec<&Entry>> = HashMap::default();
        for entry in self.pieces.iter().filter(|entry| entry.page.is_some()) {
            live.entry(entry.source).or_default().push(entry);
        }
        let mut seen = HashSet::default();
        let mut retired = Vec::new();
        let mut of_models = 0;
        for known in had {
            let Entry {
                source,
                edit,
                revision,
                ..
            } = known.entry;
            let standing = live.get(&source).map_or(&[][..], Vec::as_slice);
            let is_kept = if edit.is_some() {
                let result = known.entry.key_of(&known.result);
                let stands_for_it = |entry: &&Entry| {
                    entry.edit.is_some()
                        && (entry.page == Some(result) || entry.revision > revision)
                };
                !standing.iter().any(stands_for_it) && seen.insert((source, Some(result)))
            } else {
                let has_room = known.is_live || of_models < MAX_RETIRED;
                has_room && standing.is_empty() && seen.insert((source, None))
            };
            if is_kept {
                of_models += usize::from(edit.is_none());
                retired.push(known.clone().retire());
            }
        }
        self.retired = retired;
    }
}
