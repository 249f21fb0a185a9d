//! Results that the published page does not hold, by their source's words: those of a page that a merge set aside.

use foldhash::{HashMap, HashSet};

use super::keeping::plain;
use super::memory::{Edit, Entry, Memory};
use super::page::{Key, Page};

#[derive(Default)]
pub struct Spares {
    results: HashMap<Key, Spare>,
    /// The pieces that the other page's render and reviewers had seen, so that they are no news to it.
    seen: HashSet<Key>,
}

/// What another page has for one piece of the source.
pub(super) struct Spare {
    /// Its `edit` is set if a person wrote or removed it.
    pub entry: Entry,
    /// Empty if it was removed, or joined to another.
    pub text: String,
    /// A person gave it other markers.
    pub has_own_markers: bool,
    /// What people put after it, each with the gap before it.
    pub after: Vec<(Entry, String)>,
}

/// Whose results of another page may be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Authors {
    All,
    /// A model's were made under another contract, or rejected.
    People,
}

impl Spares {
    /// Takes in a page that `memory` lines up. `base` is the version that it and `own`, the published page, both come from.
    pub fn add(&mut self, memory: &Memory, [page, base, own]: [&Page; 3], authors: Authors) {
        self.seen.extend(base.pieces.iter().map(|piece| piece.key));
        let shown: HashSet<_> = own.pieces.iter().map(|piece| piece.key).collect();
        let mut found: Vec<Spare> = Vec::new();
        for link in memory.line_up(page) {
            let piece = link.at.map(|at| &page.pieces[at]);
            match (
                link.entry.source,
                piece,
                found.iter_mut().rfind(|spare| !spare.text.is_empty()),
            ) {
                (Some(_), ..) => {
                    let text = piece.map(|it| {
                        if it.kind.holds_text() {
                            &it.text
                        } else {
                            page.whole(it)
                        }
                    });
                    let has_own_markers =
                        piece.is_some_and(|it| plain(page.head(it)) != plain(&link.entry.head));
                    let text = text.unwrap_or_default().to_owned();
                    found.push(Spare {
                        entry: link.entry,
                        text,
                        has_own_markers,
                        after: Vec::new(),
                    });
                }
                (None, Some(piece), Some(last)) if link.at >= Some(page.front) => {
                    let is_news = !self.seen.contains(&piece.key) && !shown.contains(&piece.key);
                    if is_news || link.entry.edit == Some(Edit::Split) {
                        last.after
                            .push((link.entry, [page.gap(piece), page.whole(piece)].concat()));
                    }
                }
                _ => {}
            }
        }
        for mut spare in found {
            let Some(key) = spare.entry.source else {
                continue;
            };
            if spare.entry.edit.is_none() && authors == Authors::People {
                spare.entry.page = None;
            }
            if self
                .results
                .get(&key)
                .is_none_or(|known| known.entry.edit.is_none() && known.after.is_empty())
            {
                self.results.insert(key, spare);
            }
        }
    }

    pub(super) fn get(&self, source: Key) -> Option<&Spare> {
        self.results.get(&source)
    }

    /// Whether a person wrote this after the two pages parted.
    pub(super) fn is_news(&self, entry: &Entry) -> bool {
        entry.edit.is_some() && entry.page.is_none_or(|key| !self.seen.contains(&key))
    }
}
