//! Chooses the pages that one commit concerns.
//!
//! A page is chosen if it is among the nearest to the commit by their rare words, or if it gives as code something that
//! the commit took away.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::hunks::{ChangedFile, Hunk, Role};
use super::words::{self, Page, Term};
use crate::pure::id::Digest;
use crate::pure::view::{Extension, Part, Seen};

/// The nearest so many pages are chosen. Further ones are, up to the square root of all pages, if they are at least
/// a third as near as the nearest. One that shares only words of its prose must be half as near, whatever its rank.
const ALWAYS_NEAREST: usize = 3;
/// The usual constants of the ranking, which is Okapi BM25.
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// What a term gains by standing in the commit's subject, and the factor for a whole name.
const SUBJECT_WEIGHT: f64 = 2.0;
const NAME_WEIGHT: f64 = 2.0;
const MAX_WORDS: usize = 6;
/// Of one commit's hunks, a page gets the nearest that fit in this.
const MAX_HUNK_BYTES: usize = 20 << 10;

/// One commit, ready to be compared with pages.
pub struct Change {
    pub hunks: Vec<Hunk>,
    terms: BTreeMap<Term, Weighted>,
    /// The tokens that no changed file has any more, by their keys.
    lost: BTreeMap<String, String>,
    /// The same for what stood alone in quotes, as the name of a flag does.
    lost_literals: BTreeMap<String, String>,
    /// The same for what an added line calls deprecated.
    deprecated: BTreeMap<String, String>,
    declarations: Vec<Declarations>,
    /// The names of the public declarations that no changed file has any more.
    removed: HashSet<String>,
}

struct Weighted {
    weight: f64,
    spelling: String,
    /// It is only near the change, so it ranks a page but does not choose one.
    is_nearby: bool,
}

/// The public declarations that changed in one version of a file.
struct Declarations {
    changed: Seen,
    /// The keys of the tokens that the file's hunks take away, such as an old default.
    dropped: HashSet<String>,
}

/// What the rest of the project says about a change.
#[derive(Default)]
pub struct Surroundings {
    /// Of the tokens that `Change::lost_tokens` gave, those that some other file has.
    pub still_there: HashSet<String>,
    pub extensions: Vec<Extension>,
}

/// Why a page was chosen.
#[derive(Debug)]
pub struct Concern {
    /// Its place among the pages.
    pub page: usize,
    /// The most telling first, as the code spells them.
    pub words: Vec<String>,
    /// Their places among the change's hunks.
    pub hunks: Vec<usize>,
    /// How many more there was no room for.
    pub left_out: usize,
}

/// What one page shares with the change.
#[derive(Default)]
struct Shared<'c> {
    /// In thousandths, so that a last digit that differs between machines decides nothing.
    score: u64,
    /// What each word adds to the score. One that is only nearby is left out.
    words: BTreeMap<&'c str, u64>,
    /// One of those words is a name, and not only a word of the page's prose.
    has_name: bool,
    /// The page gives as code something that the change took away.
    is_contradicted: bool,
}

impl Change {
    pub fn of(subject: &str, files: &[ChangedFile]) -> Self {
        let mut hunks = Vec::new();
        let mut declarations = Vec::new();
        let [old, new] = [true, false].map(|is_old| -> Vec<&Part> {
            let versions = files
                .iter()
                .flat_map(|it| if is_old { &it.old } else { &it.new });
            versions
                .flat_map(|it| it.api)
                .flat_map(|it| &it.parts)
                .collect()
        });
        let [before, after] = [&old, &new]
            .map(|parts| -> HashSet<_> { parts.iter().map(|part| part.digest).collect() });
        let mut left: HashSet<_> = new.iter().map(|part| part.name.as_str()).collect();
        for file in files {
            let own = file.hunks();
            let [old, new] = [&file.old, &file.new].map(|it| it.as_ref().and_then(|it| it.api));
            if file.new.is_some() && new.is_none() {
                // A file that no longer parses has not lost its declarations.
                left.extend(
                    old.iter()
                        .flat_map(|it| &it.parts)
                        .map(|it| it.name.as_str()),
                );
            } else if !own.is_empty() && file.merged.is_empty() {
                for (seen, other) in [(old, &after), (new, &before)] {
                    declarations.extend(seen.and_then(|it| Declarations::of(it, other, &own)));
                }
            }
            hunks.extend(own);
        }
        let removed = old.iter().filter(|part| !left.contains(part.name.as_str()));
        Self {
            terms: weighted(subject, &hunks),
            lost: lost_tokens(files, &hunks),
            lost_literals: lost_literals(files, &hunks),
            deprecated: deprecated(&hunks),
            removed: removed.map(|part| part.name.clone()).collect(),
            declarations,
            hunks,
        }
    }

    /// Covers the changed lines and their files, so a rebase leaves it as it is.
    pub fn digest(&self) -> Digest {
        let mut text = String::new();
        for hunk in &self.hunks {
            let changed = hunk
                .diff
                .lines()
                .filter(|line| !line.starts_with([' ', '@']));
            text.extend(
                changed
                    .chain([hunk.path.as_str()])
                    .flat_map(|it| [it, "\n"]),
            );
        }
        Digest::of(text)
    }

    /// The tokens that the changed files have lost and that many pages give as code. Before all those pages are
    /// chosen, it is worth looking whether the rest of the project has lost the tokens too.
    pub fn lost_tokens(&self, pages: &[&Page]) -> Vec<&str> {
        let is_wide = |key: &String| {
            let naming = pages.iter().filter(|page| page.names.contains(key));
            naming.count() > ALWAYS_NEAREST
        };
        let wide = self.lost.iter().filter(|(key, _)| is_wide(key));
        wide.map(|(_, token)| token.as_str()).collect()
    }

    /// Whether a declaration changed that another class could inherit.
    pub fn has_members(&self) -> bool {
        let mut parts = self.declarations.iter().flat_map(|it| &it.changed.parts);
        parts.any(|part| part.name.contains('.'))
    }

    /// The nearest page comes first.
    pub fn choose(&self, pages: &[&Page], around: &Surroundings) -> Vec<Concern> {
        let mut shared: Vec<_> = pages.iter().map(|_| Shared::default()).collect();
        self.share_terms(pages, &mut shared);
        self.share_declarations(pages, around, &mut shared);
        for (page, shared) in pages.iter().zip(&mut shared) {
            let names = self.lost.iter().filter(|(key, token)| {
                page.names.contains(*key) && !around.still_there.contains(*token)
            });
            let flags = self
                .lost_literals
                .iter()
                .filter(|(key, _)| page.flags.contains(*key));
            let deprecated = self
                .deprecated
                .iter()
                .filter(|(key, _)| page.names.contains(*key));
            for (_, token) in names.chain(flags).chain(deprecated) {
                shared.contradict(token);
            }
        }
        let mut ranked: Vec<_> = shared.iter().enumerate().collect();
        ranked.retain(|(_, shared)| !shared.words.is_empty());
        ranked.sort_by_key(|(_, shared)| Reverse(shared.score));
        let best = ranked.first().map_or(0, |(_, shared)| shared.score);
        let most = (pages.len() as f64).sqrt().round() as usize;
        let mut chosen = Vec::new();
        for (rank, (page, shared)) in ranked.into_iter().enumerate() {
            let is_near = if shared.has_name {
                rank < ALWAYS_NEAREST || shared.score * 3 >= best
            } else {
                shared.score * 2 >= best
            };
            if (is_near && rank < most.max(ALWAYS_NEAREST)) || shared.is_contradicted {
                chosen.push(self.concern(page, shared));
            }
        }
        chosen
    }

    fn share_terms<'c>(&'c self, pages: &[&Page], shared: &mut [Shared<'c>]) {
        let all: f64 = pages.iter().map(|page| f64::from(page.length)).sum();
        let mean_length = (all / pages.len() as f64).max(1.0);
        let mut having = HashMap::<&Term, Vec<_>>::default();
        let own: HashSet<_> = self.terms.keys().collect();
        for (at, page) in pages.iter().enumerate() {
            for (term, count) in page.terms.iter().filter(|(term, _)| own.contains(term)) {
                having
                    .entry(term)
                    .or_default()
                    .push((at, f64::from(*count)));
            }
        }
        for (term, it) in &self.terms {
            let Some(having) = having.get(term) else {
                continue;
            };
            // A word is rare unless more than three quarters of the pages have it.
            if having.len() > 2 && having.len() * 4 > pages.len() * 3 {
                continue;
            }
            let weight = it.weight * rarity(having.len(), pages.len());
            for &(at, count) in having {
                let length = f64::from(pages[at].length) / mean_length;
                let score = weight * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * length));
                shared[at].add((!it.is_nearby).then_some(&it.spelling), score);
                let is_name = term.is_compound || pages[at].terms_in_code.contains(term);
                shared[at].has_name |= is_name && !it.is_nearby;
            }
        }
    }

    /// A changed declaration counts as one more word of each page that names it, or names a class that inherits it.
    fn share_declarations<'c>(
        &'c self,
        pages: &[&Page],
        around: &Surroundings,
        shared: &mut [Shared<'c>],
    ) {
        if self.declarations.is_empty() {
            return;
        }
        let mut naming = BTreeMap::<&str, BTreeSet<usize>>::new();
        for (at, page) in pages.iter().enumerate() {
            let mentions = page.mentions.with_bases(&around.extensions);
            for Declarations { changed, dropped } in &self.declarations {
                let is_named = changed.naming(Some(&mentions));
                for part in changed.parts.iter().filter(|part| is_named(part)) {
                    naming.entry(&part.name).or_default().insert(at);
                    let has = |key| page.names.contains(key) || page.numbers.contains(key);
                    if self.removed.contains(&part.name) {
                        shared[at].contradict(&part.name);
                    }
                    shared[at].is_contradicted |= dropped.iter().any(has);
                }
            }
        }
        for (name, named_by) in naming {
            let score = NAME_WEIGHT * rarity(named_by.len(), pages.len());
            for at in named_by {
                shared[at].add(Some(name), score);
                shared[at].has_name = true;
            }
        }
    }

    fn concern(&self, page: usize, shared: &Shared) -> Concern {
        let mut ranked: Vec<_> = shared.words.iter().collect();
        ranked.sort_by_key(|(_, score)| Reverse(**score));
        let mut wanted = HashMap::<Term, u64>::default();
        let mut words: Vec<String> = Vec::new();
        for (word, score) in ranked {
            for (term, _) in words::tokens(word).filter_map(|token| words::terms(token).pop()) {
                wanted.entry(term).or_insert(*score);
            }
            let is_told = |told: &String| words::key(told).contains(&words::key(word));
            if words.len() < MAX_WORDS && !words.iter().any(is_told) {
                words.retain(|told| !words::key(word).contains(&words::key(told)));
                words.push((*word).to_owned());
            }
        }
        let score = |hunk: &Hunk| -> u64 {
            let own = hunk.terms.iter().filter(|(_, it)| it.role > Role::Nearby);
            own.filter_map(|(term, _)| wanted.get(term)).sum()
        };
        let scores: Vec<_> = self.hunks.iter().map(score).collect();
        let (mut near, rest): (Vec<_>, Vec<_>) = (0..scores.len()).partition(|at| scores[*at] > 0);
        near.sort_by_key(|at| Reverse(scores[*at]));
        // Where a commit makes one change in many places, the repeats give way to its other changes.
        let mut known = HashSet::default();
        near.sort_by_cached_key(|at| {
            let changed = self.hunks[*at].side('-').chain(self.hunks[*at].side('+'));
            !known.insert(changed.map(str::trim).collect::<Vec<_>>())
        });
        let related = self.related(&near, rest);
        let mut room = MAX_HUNK_BYTES;
        let mut fits = |at: &usize| {
            let rest = room.checked_sub(self.hunks[*at].diff.len());
            room = rest.unwrap_or(room);
            rest.is_some()
        };
        // The nearest is given whatever its size.
        let mut hunks = Vec::from_iter(near.first().copied());
        hunks.extend(near.iter().skip(1).copied().filter(&mut fits));
        let left_out = near.len() - hunks.len();
        hunks.extend(related.into_iter().filter(fits));
        hunks.sort_unstable();
        Concern {
            page,
            words,
            hunks,
            left_out,
        }
    }

    /// Of the hunks that share no word with a page, those that change a name which the `near` ones add: what took the
    /// place of something is not on the page yet. If only the subject chose the page, all of them.
    fn related(&self, near: &[usize], mut rest: Vec<usize>) -> Vec<usize> {
        let added = near.iter().flat_map(|at| self.hunks[*at].side('+'));
        let names = added.flat_map(words::tokens).flat_map(words::terms);
        let names: HashSet<_> = names
            .map(|(term, _)| term)
            .filter(|it| it.is_compound)
            .collect();
        rest.retain(|at| {
            let mut terms = self.hunks[*at].terms.iter();
            near.is_empty()
                || terms.any(|(term, it)| it.role > Role::Nearby && names.contains(term))
        });
        rest
    }
}

impl<'c> Shared<'c> {
    fn add(&mut self, word: Option<&'c str>, score: f64) {
        let score = (score * 1000.0).round() as u64 + 1;
        self.score += score;
        if let Some(word) = word {
            let known = self.words.entry(word).or_default();
            *known = score.max(*known);
        }
    }

    /// The word goes first among those that are told.
    fn contradict(&mut self, word: &'c str) {
        self.is_contradicted = true;
        self.words.insert(word, u64::from(u32::MAX));
    }
}

impl Declarations {
    /// Those whose digests the other side of the commit lacks, in whichever file.
    fn of(seen: &Seen, other: &HashSet<Digest>, hunks: &[Hunk]) -> Option<Self> {
        let mut changed = seen.clone();
        changed.parts.retain(|part| !other.contains(&part.digest));
        let [removed, added] = ['-', '+'].map(|sign| -> HashSet<_> {
            let lines = hunks.iter().flat_map(|hunk| hunk.side(sign));
            lines.flat_map(words::tokens).collect()
        });
        let dropped = removed.difference(&added).copied().filter(is_telling);
        let dropped = dropped.map(words::key).collect();
        (!changed.parts.is_empty()).then_some(Self { changed, dropped })
    }
}

fn is_telling(token: &&str) -> bool {
    words::is_number(token) || !words::terms(token).is_empty()
}

fn rarity(having: usize, all: usize) -> f64 {
    (((all - having) as f64 + 0.5) / (having as f64 + 0.5)).ln_1p()
}

fn weighted(subject: &str, hunks: &[Hunk]) -> BTreeMap<Term, Weighted> {
    let mut terms = BTreeMap::<Term, Weighted>::new();
    for (term, it) in hunks.iter().flat_map(|hunk| &hunk.terms) {
        let weight = match it.role {
            Role::Nearby => 0.5,
            Role::Changed => 1.0,
            Role::Removed => 2.0,
        };
        if terms.get(term).is_none_or(|known| known.weight < weight) {
            let weighted = Weighted {
                weight,
                spelling: it.spelling.clone(),
                is_nearby: it.role == Role::Nearby,
            };
            terms.insert(term.clone(), weighted);
        }
    }
    let said = words::tokens(subject).flat_map(words::terms);
    for (term, spelling) in BTreeMap::from_iter(said.filter(|_| !hunks.is_empty())) {
        let known = terms.entry(term).or_insert_with(|| Weighted {
            weight: 0.0,
            spelling: spelling.to_owned(),
            is_nearby: false,
        });
        known.weight += SUBJECT_WEIGHT;
        known.is_nearby = false;
    }
    for (_, it) in terms.iter_mut().filter(|(term, _)| term.is_compound) {
        it.weight *= NAME_WEIGHT;
    }
    terms
}

fn lost_tokens(files: &[ChangedFile], hunks: &[Hunk]) -> BTreeMap<String, String> {
    let lines = hunks.iter().flat_map(|hunk| hunk.side('-'));
    let paths = files.iter().filter_map(ChangedFile::lost_path);
    let names = paths.filter_map(|path| path.rsplit('/').next()?.split('.').next());
    let mut lost: BTreeSet<_> = lines.chain(names).flat_map(words::tokens).collect();
    for version in files.iter().flat_map(|file| &file.new) {
        for token in words::tokens(version.text).chain(words::tokens(version.path)) {
            lost.remove(token);
        }
    }
    lost.retain(|token| !words::is_number(token) && is_telling(token));
    by_key(lost)
}

fn lost_literals(files: &[ChangedFile], hunks: &[Hunk]) -> BTreeMap<String, String> {
    fn literals(line: &str) -> impl Iterator<Item = &str> {
        let quoted = line.split(['"', '\'']).skip(1).step_by(2);
        let bare = quoted.map(|it| it.trim_start_matches('-'));
        bare.filter(|it| words::tokens(it).next() == Some(it))
    }
    let lines = hunks.iter().flat_map(|hunk| hunk.side('-'));
    let mut lost: BTreeSet<_> = lines.flat_map(literals).collect();
    let texts = files.iter().flat_map(|file| &file.new).map(|it| it.text);
    for literal in texts.flat_map(str::lines).flat_map(literals) {
        lost.remove(literal);
    }
    by_key(lost)
}

/// The first name in quotes on each line that deprecates something. A later one is what to use instead.
fn deprecated(hunks: &[Hunk]) -> BTreeMap<String, String> {
    fn first_name(line: &str) -> Option<&str> {
        let (quoted, _) = line.rsplit_once(['"', '\'', '`'])?;
        let pieces = quoted.split(['"', '\'', '`']).skip(1);
        let mut bare = pieces.map(|it| it.trim_start_matches('-'));
        bare.find(|it| words::tokens(it).next() == Some(it))
    }
    let added = hunks.iter().flat_map(|hunk| hunk.side('+'));
    let lines = added.filter(|line| line.to_lowercase().contains("deprecated"));
    by_key(lines.filter_map(first_name).filter(is_telling).collect())
}

fn by_key(tokens: BTreeSet<&str>) -> BTreeMap<String, String> {
    let keyed = tokens.into_iter().map(|it| (words::key(it), it.to_owned()));
    keyed.collect()
}
