//! Finds the results for a block in a list, in a time that does not grow with the number of its twins.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::memory::Known;
use super::page::Key;

/// A table may have thousands of cells with the same words, so only so many of their results are tried.
const MAX_TRIED: usize = 8;

/// The places of the best results in a list, by the key of their block and by that of its words.
#[derive(Default)]
pub struct Lookup(HashMap<Key, Vec<usize>>);

impl Lookup {
    pub fn of(results: &[Known]) -> Self {
        let mut ranked = Vec::from_iter(results.iter().enumerate());
        ranked.sort_by_key(|(_, known)| Reverse(known.rank()));
        let mut lookup = Self::default();
        for (at, known) in ranked {
            let source = known.source();
            let words = known.words().filter(|words| Some(*words) != source);
            for key in source.into_iter().chain(words) {
                let places = lookup.0.entry(key).or_default();
                if places.len() < MAX_TRIED {
                    places.push(at);
                }
            }
        }
        lookup
    }

    pub fn places(&self, keys: impl IntoIterator<Item = Key>) -> BTreeSet<usize> {
        let lists = keys.into_iter().filter_map(|key| self.0.get(&key));
        lists.flatten().copied().collect()
    }
}
