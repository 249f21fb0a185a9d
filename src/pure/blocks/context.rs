//! What a request shows besides its blocks, so that their results fit the page and the job. All of it is paid for.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::content::Words;
use super::memory::Known;
use super::page::{Key, Kind};
use super::plan::{Action, Ask, Plan};
use crate::pure::text;

const MAX_NEIGHBOURS: usize = 4;
const NEIGHBOUR_CHARS: usize = 200;
const HEADING_CHARS: usize = 60;
const MAX_EXAMPLES: usize = 3;
/// The bytes of all of a request's examples together.
const EXAMPLE_BYTES: usize = 1000;
/// A shorter word says little about what a block is about.
const MIN_LETTERS: usize = 5;
/// Nor do these, which are rare among a few corrections only by chance.
const COMMON: &str = "about above after again already another because before being below between could every first \
    following might never other should since still their there these those through under until using where which \
    while without would";

/// One line of context.
#[derive(Serialize)]
pub struct Hint {
    pub role: Role,
    /// The blocks that it is about.
    #[serde(skip)]
    pub keys: Vec<Key>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Before,
    After,
    Row,
    Column,
    Correction,
}

/// Blocks with the results that people wrote for them, by their words.
#[derive(Default)]
pub struct Corrections {
    pairs: Vec<(String, String)>,
    places: HashMap<String, Vec<usize>>,
}

impl<'k> FromIterator<&'k Known> for Corrections {
    fn from_iter<I: IntoIterator<Item = &'k Known>>(results: I) -> Self {
        let mut pairs = Vec::new();
        for known in results {
            if known.rank().is_persons && known.joined.is_empty() && known.rest.is_empty() {
                pairs.push((known.entry.text.clone(), known.result.clone()));
            }
        }
        pairs.retain(|(text, result)| text.len() + result.len() <= EXAMPLE_BYTES);
        // Every clone must make the same request.
        pairs.sort_unstable();
        pairs.dedup();
        let mut places: HashMap<_, Vec<_>> = HashMap::default();
        for (place, (text, _)) in pairs.iter().enumerate() {
            for word in long_words(text) {
                places.entry(word).or_default().push(place);
            }
        }
        Self { pairs, places }
    }
}

/// A plural counts as its singular.
fn long_words(text: &str) -> HashSet<String> {
    let words = Words::of(text)
        .list
        .into_iter()
        .filter(|word| word.len() >= MIN_LETTERS);
    words
        .map(|word| word.trim_end_matches('s').to_owned())
        .collect()
}

/// The last characters of a text, with a mark where it was cut.
fn ending(text: &str, max: usize) -> String {
    match text.char_indices().nth_back(max) {
        Some((at, c)) => format!("…{}", &text[at + c.len_utf8()..]),
        None => text.to_owned(),
    }
}

impl Plan {
    /// The context of a request for these blocks.
    pub fn hints(&self, asks: &[&Ask], corrections: &Corrections) -> Vec<Hint> {
        let asked: HashSet<_> = asks.iter().map(|ask| ask.key).collect();
        let pieces = &self.source.pieces;
        let mut waiting = asked.clone();
        let is_asked = |at: &usize| self.steps[*at].action == Action::Ask;
        let places = (0..pieces.len()).filter(is_asked);
        let places = Vec::from_iter(places.filter(|at| waiting.remove(&pieces[*at].key)));
        let mut hints = self.neighbours(&places);
        hints.extend(self.table_headings(&places, &asked));
        let examples = self.examples(asks, corrections, &hints);
        hints.extend(examples);
        hints
    }

    /// The result that this piece of the source keeps.
    fn kept(&self, place: usize) -> Option<String> {
        match self.steps[place].action {
            Action::Keep(old) => Some(text::one_line(&self.texts(&self.olds[old]).join(" "))),
            _ => None,
        }
    }

    fn neighbours(&self, places: &[usize]) -> Vec<Hint> {
        let pieces = &self.source.pieces;
        let is_block = |at: &usize| pieces[*at].is_block;
        let mut places = Vec::from_iter(places.iter().filter(|at| pieces[**at].kind != Kind::Cell));
        // A block that has an earlier result needs its neighbours less.
        places.sort_by_key(|at| self.steps[**at].old.is_some());
        let mut shown = HashSet::default();
        let mut hints = Vec::new();
        for &place in places {
            let before = (0..place).rev().find(is_block);
            let after = (place + 1..pieces.len()).find(is_block);
            for (role, at) in [(Role::Before, before), (Role::After, after)] {
                let Some(result) = at
                    .filter(|at| shown.insert(*at))
                    .and_then(|at| self.kept(at))
                else {
                    continue;
                };
                let result = match role {
                    Role::Before => ending(&result, NEIGHBOUR_CHARS),
                    _ => text::cut(&result, NEIGHBOUR_CHARS).into_owned(),
                };
                let keys = vec![pieces[place].key];
                hints.push(Hint {
                    role,
                    keys,
                    text: None,
                    result: Some(result),
                });
            }
        }
        hints.truncate(MAX_NEIGHBOURS);
        hints
    }

    /// A row's first cell is left out if the request has it as a block.
    fn table_headings(&self, places: &[usize], asked: &HashSet<Key>) -> Vec<Hint> {
        let pieces = &self.source.pieces;
        let rows = self.source.rows();
        let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &place in places.iter().filter(|at| pieces[**at].kind == Kind::Cell) {
            let row = rows[place];
            if row < place && !asked.contains(&pieces[row].key) {
                cells
                    .entry((Role::Row, row))
                    .or_default()
                    .push(pieces[place].key);
            }
            if let Some(top) = self.source.column_heading(place, &rows) {
                cells
                    .entry((Role::Column, top))
                    .or_default()
                    .push(pieces[place].key);
            }
        }
        cells.retain(|(_, at), _| !pieces[*at].text.is_empty());
        let short = |text: &str| text::cut(text, HEADING_CHARS).into_owned();
        let hint = |((role, at), keys): ((Role, usize), Vec<Key>)| Hint {
            role,
            keys,
            text: Some(short(&pieces[at].text)),
            result: self.kept(at).map(|result| short(&result)),
        };
        Vec::from_iter(cells.into_iter().map(hint))
    }

    /// The corrections that share the most rare words with the blocks, each for words that no other example has.
    fn examples(&self, asks: &[&Ask], corrections: &Corrections, shown: &[Hint]) -> Vec<Hint> {
        if corrections.pairs.is_empty() {
            return Vec::new();
        }
        let mut wanted: HashSet<_> = asks.iter().flat_map(|ask| long_words(&ask.text)).collect();
        // The earlier result shows how a word was put.
        for was in asks.iter().filter_map(|ask| ask.was.as_ref()) {
            wanted = &wanted - &long_words(&was.text);
        }
        let most = 3.max(corrections.pairs.len() / 20);
        wanted.retain(|word| !COMMON.split(' ').any(|common| common == word));
        wanted.retain(|word| {
            corrections
                .places
                .get(word)
                .is_some_and(|it| it.len() <= most)
        });
        let mut room = EXAMPLE_BYTES;
        let mut hints = Vec::new();
        for _ in 0..MAX_EXAMPLES {
            let mut scores: BTreeMap<usize, usize> = BTreeMap::new();
            for places in wanted
                .iter()
                .filter_map(|word| corrections.places.get(word))
            {
                for place in places {
                    *scores.entry(*place).or_default() += most / places.len();
                }
            }
            let size =
                |place: usize| corrections.pairs[place].0.len() + corrections.pairs[place].1.len();
            let fitting = scores.into_iter().filter(|(place, _)| size(*place) <= room);
            let Some((best, _)) =
                fitting.max_by_key(|(place, score)| (*score, room - size(*place)))
            else {
                break;
            };
            let (text, result) = corrections.pairs[best].clone();
            wanted = &wanted - &long_words(&text);
            if shown
                .iter()
                .all(|hint| hint.result.as_ref() != Some(&result))
            {
                room -= size(best);
                let role = Role::Correction;
                hints.push(Hint {
                    role,
                    keys: Vec::new(),
                    text: Some(text),
                    result: Some(result),
                });
            }
        }
        hints
    }
}
