//! A link's target is not text. Blocks that differ only in targets share a result, in which code rewrites them.

use foldhash::HashSet;

use super::likeness::Traits;
use super::markdown;
use super::memory::Entry;
use super::page::{Format, Key, Page, Piece, Target};
use super::plan::Ask;

/// Pairing localized targets takes quadratic time, so it is not tried for more than these.
const MAX_LOCALIZED: usize = 50;

/// A text and its targets.
struct Linked<'a> {
    text: &'a str,
    targets: Vec<Target>,
}

impl Page {
    /// Whether this piece of it is the entry's source, but for what its links lead to.
    pub(super) fn has_words_of(&self, piece: &Piece, entry: &Entry) -> bool {
        let words = |key, text| self.format.words_key(key, text);
        entry.source.is_some_and(|key| {
            key == piece.key || words(key, &entry.text) == words(piece.key, piece.words())
        })
    }

    /// For each distinct block, what names it whatever its links lead to, and its length.
    pub fn sizes(&self) -> Vec<(Key, u64)> {
        let mut seen = HashSet::default();
        let distinct = self
            .pieces
            .iter()
            .filter(|piece| piece.is_block && seen.insert(piece.key));
        distinct
            .map(|piece| {
                (
                    self.format.words_key(piece.key, &piece.text),
                    piece.text.len() as u64,
                )
            })
            .collect()
    }
}

impl Format {
    fn linked(self, text: &str) -> Linked<'_> {
        let targets = match self {
            Self::Markdown | Self::Mdx => markdown::targets(text),
            Self::Catalogue(_) => Vec::new(),
        };
        Linked { text, targets }
    }

    /// Names a block whatever its links lead to. Without links, that is its own `key`.
    pub(super) fn words_key(self, key: Key, text: &str) -> Key {
        let linked = self.linked(text);
        if linked.targets.is_empty() {
            return key;
        }
        Key::of_words(&linked.with(|_| Some("\u{fffc}")))
    }

    /// The result of `old` as one of `new`, which has the same words. `None` if it is unclear which link is which.
    pub(super) fn retarget(self, result: &str, old: &str, new: &str) -> Option<String> {
        let result = self.linked(result);
        let old = self.linked(old);
        let new = self.linked(new);
        if old.targets.len() != new.targets.len() {
            return None;
        }
        let origins = result.origins_in(&old);
        let all = 0..old.targets.len();
        for changed in all.clone().filter(|at| old.get(*at) != new.get(*at)) {
            // A translation may have put two links to one place in another order.
            let parts_ways =
                |other| old.get(other) == old.get(changed) && new.get(other) != new.get(changed);
            let is_missing = !origins.contains(&Some(changed));
            let may_be_there = || origins.contains(&None) || result.text.contains(old.get(changed));
            if all.clone().any(parts_ways) || (is_missing && may_be_there()) {
                return None;
            }
        }
        Some(result.with(|at| {
            let origin = origins[at]?;
            (old.get(origin) != new.get(origin)).then(|| new.get(origin))
        }))
    }

    /// An answer with the targets that a person localized in the block's earlier result, if the source's still stand.
    pub(super) fn localize(self, ask: &Ask, answer: String) -> String {
        let Some(was) = &ask.was else { return answer };
        let earlier = self.linked(&was.result);
        let old = self.linked(&was.text);
        let mut localized = Vec::new();
        for (at, origin) in earlier.origins_in(&old).into_iter().enumerate() {
            let Some(source) = origin.map(|origin| old.get(origin)) else {
                continue;
            };
            if !earlier.has(source) {
                localized.push((source, earlier.get(at)));
            }
        }
        let linked = self.linked(&answer);
        linked.with(|at| {
            let found = localized
                .iter()
                .find(|(source, _)| *source == linked.get(at));
            found.map(|(_, theirs)| *theirs)
        })
    }
}

impl<'a> Linked<'a> {
    fn get(&self, at: usize) -> &'a str {
        &self.text[self.targets[at].span.clone()]
    }

    fn has(&self, target: &str) -> bool {
        (0..self.targets.len()).any(|at| self.get(at) == target)
    }

    /// The text, with each target for which there is another replaced.
    fn with<'n>(&self, other: impl Fn(usize) -> Option<&'n str>) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for (at, target) in self.targets.iter().enumerate() {
            if let Some(other) = other(at) {
                text.extend([&self.text[copied..target.span.start], other]);
                copied = target.span.end;
            }
        }
        text + &self.text[copied..]
    }

    /// For each target of this result, the one of its source that it is, or that a person localized into it.
    fn origins_in(&self, source: &Self) -> Vec<Option<usize>> {
        let mut unused = Vec::from_iter(0..source.targets.len());
        let mut origins = Vec::new();
        for at in 0..self.targets.len() {
            let is_same = |other: &usize| source.get(*other) == self.get(at);
            let first_unused = unused
                .iter()
                .position(is_same)
                .map(|place| unused.remove(place));
            origins.push(first_unused.or_else(|| (0..source.targets.len()).find(is_same)));
        }
        let localized = Vec::from_iter((0..origins.len()).filter(|at| origins[*at].is_none()));
        if localized.len() != unused.len() || localized.len() > MAX_LOCALIZED {
            return origins;
        }
        let mut pairs = Vec::new();
        for at in localized {
            let theirs = Traits::new(self.get(at));
            for &other in &unused {
                if self.targets[at].is_label == source.targets[other].is_label {
                    pairs.push((theirs.likeness(&Traits::new(source.get(other))), at, other));
                }
            }
        }
        pairs.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (_, at, other) in pairs {
            if origins[at].is_none() && !origins.contains(&Some(other)) {
                origins[at] = Some(other);
            }
        }
        origins
    }
}
