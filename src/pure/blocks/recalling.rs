//! Before a block is asked for, its result is looked for among those that the page and the rest of its job know.

use std::ops::Range;

use foldhash::HashSet;

use super::doubt::Doubt;
use super::likeness::Sample;
use super::lookup::Lookup;
use super::memory::{Entry, Known};
use super::page::{Key, Kind, Page, Piece, Quoting};
use super::plan::{Action, Ask, Old, Plan, Step};

/// Parts a result from its later parts while their targets are rewritten. No page holds it.
const PARTING: char = '\0';

/// A block that has no result in its own place.
pub struct Missing {
    pub key: Key,
    /// Names it whatever its links lead to.
    pub words: Key,
    place: usize,
}

/// The page that knows a result. Of equal results, the greater's is used.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Home {
    Other,
    Own,
}

/// A known result, with the targets of the block that it is for.
struct Fitted<'k> {
    known: &'k Known,
    result: String,
    rest: String,
}

impl Plan {
    /// Names a block that is asked for, whatever its links lead to.
    pub fn words_of(&self, ask: &Ask) -> Key {
        self.source.format.words_key(ask.key, &ask.text)
    }

    /// Keeps the result of each block in which only targets changed. `own` are the results that this page knows.
    pub fn relink(&mut self, own: &[Known]) {
        let mut relinked = self.missing_where(|step| step.old.is_some());
        relinked.retain(|missing| self.is_relinked(missing.place));
        if relinked.is_empty() {
            return;
        }
        let lookup = Lookup::of(own);
        let mut settled = HashSet::default();
        for missing in &relinked {
            let step = self.steps[missing.place];
            let (Action::Ask, Some(old)) = (step.action, step.old) else {
                continue;
            };
            let old = &self.olds[old];
            let shown = self.texts(old).first().copied();
            let places = lookup.places(old.entry.source.into_iter().chain([missing.key]));
            let mut found = Vec::from_iter(places.into_iter().map(|at| (&own[at], Home::Own)));
            // Another block with these words may rightly have another result.
            found.retain(|(known, _)| {
                known.source() == Some(missing.key) || shown == Some(known.result.as_str())
            });
            settled.extend(self.take_best(missing, found));
        }
        self.doubts
            .retain(|(doubt, place)| *doubt != Doubt::Beside || !settled.contains(place));
        self.asks.clear();
        self.list_asks();
    }

    /// Whether only targets changed in this piece of the source, with the blocks that a person joined to it.
    fn is_relinked(&self, place: usize) -> bool {
        let Some(old) = self.steps[place].old else {
            return false;
        };
        let members = std::iter::once(&old).chain(&self.olds[old].joined);
        let entries = members.map(|member| &self.olds[*member].entry);
        let mut pairs = entries.zip(&self.source.pieces[place..]);
        let is_changed = |(entry, piece): (&Entry, &Piece)| entry.source != Some(piece.key);
        pairs.clone().any(is_changed)
            && pairs.all(|(entry, piece)| self.source.has_words_of(piece, entry))
    }

    /// In the order of the source.
    pub fn missing(&self) -> Vec<Missing> {
        self.missing_where(|_| true)
    }

    fn missing_where(&self, is_wanted: impl Fn(&Step) -> bool) -> Vec<Missing> {
        let mut missing = Vec::new();
        for (place, piece) in self.source.pieces.iter().enumerate() {
            if self.steps[place].action == Action::Ask && is_wanted(&self.steps[place]) {
                let words = self.source.format.words_key(piece.key, &piece.text);
                missing.push(Missing {
                    key: piece.key,
                    words,
                    place,
                });
            }
        }
        missing
    }

    pub fn can_use(&self, missing: &Missing, known: &Known) -> bool {
        self.fit(missing, known).is_some()
    }

    /// Takes the best known result for each block that is missing. Of equals, the page's own wins, and then the first.
    pub fn recall(&mut self, own: &[Known], others: &[Known]) {
        let missing = self.missing();
        if missing.is_empty() || (own.is_empty() && others.is_empty()) {
            return;
        }
        let lists = [(own, Home::Own), (others, Home::Other)];
        let lists = lists.map(|(list, home)| (list, Lookup::of(list), home));
        // The plan had these results, and asks so that a person's work is seen beside them.
        let mut passed_over = HashSet::default();
        for known in own.iter().filter(|known| known.is_live) {
            passed_over.extend(known.joined.iter().map(|entry| entry.source));
            if self.brief.allows(&known.entry) {
                passed_over.insert(known.entry.source);
            }
        }
        for missing in &missing {
            let step = self.steps[missing.place];
            if step.action != Action::Ask || passed_over.contains(&Some(missing.key)) {
                continue;
            }
            let mut found = Vec::new();
            for (list, lookup, home) in &lists {
                let places = lookup.places([missing.key, missing.words]);
                found.extend(places.into_iter().map(|at| (&list[at], *home)));
            }
            self.take_best(missing, found);
        }
        self.asks.clear();
        self.list_asks();
    }

    /// Keeps the best of these results that fits, and returns the places of the source that it stands for.
    fn take_best(&mut self, missing: &Missing, mut found: Vec<(&Known, Home)>) -> Range<usize> {
        found.sort_by_key(|(known, home)| {
            let rank = known.rank();
            let is_exact = known.source() == Some(missing.key);
            let nearness = (is_exact, *home, rank.is_live);
            std::cmp::Reverse((rank.is_persons, rank.revision, nearness))
        });
        let Some(fitted) = found.iter().find_map(|(known, _)| self.fit(missing, known)) else {
            return Range::default();
        };
        let end = missing.place + 1 + fitted.known.joined.len();
        self.put(missing.place, fitted);
        missing.place..end
    }

    fn fit<'k>(&self, missing: &Missing, known: &'k Known) -> Option<Fitted<'k>> {
        let Known { entry, joined, .. } = known;
        let format = self.source.format;
        let piece = &self.source.pieces[missing.place];
        let follows = |(member, place): (&Entry, usize)| {
            let next = self.source.pieces.get(place);
            next.is_some_and(|it| it.kind.is_running_text() && self.source.has_words_of(it, member))
                && self.steps[place].action == Action::Ask
        };
        if !self.brief.allows(entry) || !joined.iter().zip(missing.place + 1..).all(follows) {
            return None;
        }
        let mut whole = format!("{}{PARTING}{}", known.result, known.rest);
        let entries = std::iter::once(entry).chain(joined);
        let pieces = &self.source.pieces[missing.place..=missing.place + joined.len()];
        let mut pairs = entries.clone().zip(pieces);
        if pairs.any(|(entry, piece)| entry.source != Some(piece.key)) {
            let old = Vec::from_iter(entries.map(|entry| entry.text.as_str()));
            let new = Vec::from_iter(pieces.iter().map(|piece| piece.text.as_str()));
            whole = format.retarget(&whole, &old.join("\n\n"), &new.join("\n\n"))?;
        }
        let (result, rest) = whole.split_once(PARTING)?;
        let is_running = entry.kind.is_running_text() && piece.kind.is_running_text();
        // What is sound in a paragraph may break a cell, and what is sound in Markdown may break MDX.
        if known.format != Some(format) || (entry.kind != piece.kind && !is_running) {
            let ask = self.asks.iter().find(|ask| ask.key == piece.key)?;
            let ask = Ask {
                kind: piece.kind,
                ..ask.clone()
            };
            if !rest.is_empty() || self.check(&ask, result).is_err() {
                return None;
            }
        }
        Some(Fitted {
            known,
            result: result.to_owned(),
            rest: rest.to_owned(),
        })
    }

    /// Adds a result to the old page, and keeps it for this piece of the source.
    fn put(
        &mut self,
        place: usize,
        Fitted {
            known,
            result,
            rest,
        }: Fitted,
    ) {
        let pieces = &self.source.pieces;
        let first = self.page.push_text(&result, &pieces[place]);
        if !rest.is_empty() {
            self.page.append(&Page::cut(&rest, ""));
        }
        let kept = self.olds.len();
        let joined = Vec::from_iter(kept + 1..=kept + known.joined.len());
        let old = |entry: Entry| Old {
            entry,
            result: Vec::new(),
            before: Vec::new(),
            added: Vec::new(),
            leader: (!joined.is_empty()).then_some(kept),
            joined: Vec::new(),
        };
        self.olds.push(Old {
            result: Vec::from_iter(first..self.page.pieces.len()),
            joined: joined.clone(),
            ..old(Entry {
                sample: Sample::of(&result),
                ..known.entry.clone()
            })
        });
        self.steps[place].action = Action::Keep(kept);
        for (member, place) in known.joined.iter().zip(place + 1..) {
            self.steps[place].action = Action::Omit;
            self.steps[place].old = Some(self.olds.len());
            self.olds.push(old(Entry::of_source(
                &self.source,
                &pieces[place],
                member.edit,
            )));
        }
    }
}

impl Page {
    /// Adds the result of a piece of the source as a plain paragraph, and returns its place.
    fn push_text(&mut self, text: &str, of: &Piece) -> usize {
        let start = self.text.len();
        self.text.extend(["\n\n", text]);
        let end = self.text.len();
        self.pieces.push(Piece {
            kind: Kind::Paragraph,
            gap: start..start + 2,
            body: start + 2..end,
            end,
            text: text.to_owned(),
            key: Key::of_words(text),
            indent: String::new(),
            quoting: Quoting::None,
            id: None,
            ..of.clone()
        });
        self.pieces.len() - 1
    }
}
