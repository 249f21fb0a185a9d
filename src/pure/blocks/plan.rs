//! Decides, for each piece of today's source, whether the page has its result or a render must be asked.

mod named;

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::align::Pairs;
use super::catalogue::About;
use super::content::Brief;
use super::doubt::Doubt;
use super::likeness::{Traits, kinship};
use super::memory::{Edit, Entry, Link, Memory, in_source_order};
use super::page::{Key, Kind, Page, Piece, plain};
use crate::pure::text;

const MAX_HEADING_CHARS: usize = 200;

pub struct Plan {
    pub(super) source: Page,
    pub(super) page: Page,
    /// One for each piece of the source.
    pub(super) steps: Vec<Step>,
    /// In the order of the earlier source.
    pub(super) olds: Vec<Old>,
    /// What people added at the top of the page.
    pub(super) opening: Vec<usize>,
    /// The places of the source's pieces, in the order in which they are written.
    pub(super) order: Vec<usize>,
    /// Where people's work may not come through as they meant it, by the places of the source's pieces.
    pub(super) doubts: Vec<(Doubt, usize)>,
    pub brief: Brief,
    /// Each text once, in the order of the source.
    pub asks: Vec<Ask>,
}

/// A block that a render is asked for.
#[derive(Clone, Serialize)]
pub struct Ask {
    #[serde(skip)]
    pub key: Key,
    #[serde(skip)]
    pub line: usize,
    pub kind: Kind,
    /// If it is a catalogue's.
    #[serde(flatten)]
    pub about: Option<About>,
    pub text: String,
    /// The headings above it.
    pub under: Vec<String>,
    pub was: Option<Was>,
}

/// The block that one most likely replaces.
#[derive(Clone, Serialize)]
pub struct Was {
    pub text: String,
    pub result: String,
}

/// A piece of the earlier source, and the pieces of the page that go with it.
pub(super) struct Old {
    pub entry: Entry,
    /// Its result, which a person may have split.
    pub result: Vec<usize>,
    /// What people added before it and cannot stand without it: cells of its row, or the line that opens its container.
    pub before: Vec<usize>,
    /// What people added after it.
    pub added: Vec<usize>,
    /// The first of the blocks that a person joined into one, if it is among them.
    pub leader: Option<usize>,
    /// The others, if it is that first.
    pub joined: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Step {
    pub action: Action,
    /// The old piece whose place it takes.
    pub old: Option<usize>,
    /// The old piece whose markers and additions go around it. After a merge, that may be another page's.
    pub spot: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// From the source.
    Copy,
    /// The result of this old piece.
    Keep(usize),
    Ask,
    /// A person removed it, or joined it to another.
    Omit,
}

impl Action {
    pub fn afresh(piece: &Piece) -> Self {
        if piece.is_block {
            Self::Ask
        } else {
            Self::Copy
        }
    }
}

impl Plan {
    /// Chooses a step for each piece of the source, from this page alone.
    pub(super) fn of_page(source: Page, page: Page, memory: &Memory, is_stale: bool) -> Self {
        let mut plan = Self {
            order: Vec::from_iter(0..source.pieces.len()),
            source,
            page,
            steps: Vec::new(),
            olds: Vec::new(),
            opening: Vec::new(),
            doubts: Vec::new(),
            brief: Brief::default(),
            asks: Vec::new(),
        };
        if plan.page.is_catalogue() {
            plan.choose_by_name(memory, is_stale);
            return plan;
        }
        // A page that was emptied is written afresh, as one that was deleted is.
        if !plan.page.pieces.is_empty() {
            plan.group(memory.line_up(&plan.page));
        }
        plan.choose_steps(is_stale);
        plan
    }

    /// Takes the job's brief, and asks again for a model's results that were made without a term of it.
    pub fn heed(&mut self, brief: Brief) {
        self.brief = brief;
        if self.brief.glossary.is_empty() {
            return;
        }
        for step in &mut self.steps {
            if let Action::Keep(old) = step.action
                && !self.brief.allows(&self.olds[old].entry)
            {
                step.action = Action::Ask;
            }
        }
        self.asks.clear();
        self.list_asks();
    }

    /// How many blocks the source has.
    pub fn blocks(&self) -> usize {
        // A string that is asked for in parts counts once for each.
        let asked = self.steps.iter().filter(|step| step.action == Action::Ask);
        self.source.blocks() + self.asks.len().saturating_sub(asked.count())
    }

    /// Gathers each piece of the earlier source with the pieces of the page that go with it.
    fn group(&mut self, mut links: Vec<Link>) {
        // Each piece of the page that has no source, and whether it is still the rest of the one before it.
        let mut added = BTreeMap::new();
        let mut previous = None;
        // A label holds no bytes, so nothing is added or joined to it, and it comes and goes with its markup.
        let is_label = |at: usize| self.page.pieces[at].kind == Kind::Label;
        for link in &links {
            let Some(at) = link.at else { continue };
            if link.entry.source.is_none() && !is_label(at) {
                let follows = previous.is_some_and(|previous| previous + 1 == at);
                added.insert(at, follows && link.entry.edit == Some(Edit::Split));
            }
            previous = Some(at);
        }
        links.retain(|link| link.entry.source.is_some());
        let mut shown = BTreeMap::new();
        let mut latest: Option<usize> = None;
        for Link { entry, at, .. } in in_source_order(links) {
            let place = self.olds.len();
            let leader = latest.filter(|_| entry.is_joined());
            if let Some(leader) = leader {
                self.olds[leader].leader = Some(leader);
                self.olds[leader].joined.push(place);
            }
            if let Some(at) = at.filter(|at| !is_label(*at)) {
                shown.insert(at, place);
                latest = Some(place);
            }
            self.olds.push(Old {
                entry,
                result: Vec::from_iter(at),
                before: Vec::new(),
                added: Vec::new(),
                leader,
                joined: Vec::new(),
            });
        }
        for (at, is_rest) in added {
            let owner = shown.range(..at).next_back();
            match owner.map(|(_, old)| &mut self.olds[*old]) {
                Some(old) if is_rest && old.added.is_empty() => old.result.push(at),
                Some(old) => old.added.push(at),
                None => self.opening.push(at),
            }
        }
    }

    fn choose_steps(&mut self, is_stale: bool) {
        let places = self.pair();
        // A new target does not bring back a block that a person removed.
        let is_same = |piece: &Piece, entry: &Entry| match entry.edit {
            Some(Edit::Removed) => self.source.has_words_of(piece, entry),
            _ => entry.source == Some(piece.key),
        };
        let pieces = &self.source.pieces;
        let same = places.left.iter().zip(&self.olds);
        let same = Vec::from_iter(
            same.map(|(place, old)| place.filter(|it| is_same(&pieces[*it], &old.entry))),
        );
        self.shrink_joins(&same, &places.left);
        let stands = |old: &usize| same[*old].is_some();
        let is_broken =
            |leader: usize| !stands(&leader) || !self.olds[leader].joined.iter().all(stands);
        let is_usable =
            |old: &Old| !old.result.is_empty() && (old.entry.edit.is_some() || !is_stale);
        let mut twins = HashMap::default();
        for (place, old) in self.olds.iter().enumerate().rev() {
            if is_usable(old) && old.leader.is_none() {
                twins.insert(old.entry.source, place);
            }
        }
        for (place, piece) in self.source.pieces.iter().enumerate() {
            let mut action = Action::afresh(piece);
            if let Some(same) = places.right[place].filter(stands) {
                let old = &self.olds[same];
                if !old.leader.is_some_and(is_broken) {
                    if old.result.is_empty() {
                        action = Action::Omit;
                    } else if is_usable(old) && (piece.is_block || old.entry.edit.is_some()) {
                        action = Action::Keep(same);
                    }
                }
            } else if piece.is_block
                && let Some(twin) = twins.get(&Some(piece.key))
            {
                action = Action::Keep(*twin);
            }
            let old = places.right[place];
            self.steps.push(Step {
                action,
                old,
                spot: old,
            });
        }
    }

    /// Pairs the old pieces with those of the source: by their keys, then by their letters, and then by their places.
    fn pair(&self) -> Pairs {
        let source = &self.source;
        let pieces = &source.pieces;
        let old_keys = Vec::from_iter(self.olds.iter().map(|old| old.entry.source));
        let new_keys = source.keys();
        let old = Vec::from_iter(self.olds.iter().map(|old| Traits::new(&old.entry.text)));
        let new = Traits::of_all(pieces);
        let likeness = |here: usize, there: usize| {
            pieces[there]
                .is_block
                .then(|| new[there].likeness(&old[here]))
        };
        let mut pairs = Pairs::of_unique(&old_keys, &new_keys, source);
        // Edited blocks come before those that repeat, which go by their neighbours.
        let [had, has] = [&old_keys, &new_keys].map(HashSet::from_iter);
        pairs.add_alike(&|here, there| {
            if has.contains(&old_keys[here]) || had.contains(&new_keys[there]) {
                return None;
            }
            likeness(here, there)
        });
        let old_mixed = under_headings(self.olds.iter().map(|old| old.entry.kind), &old_keys);
        let new_mixed = under_headings(pieces.iter().map(|piece| piece.kind), &new_keys);
        pairs.add_equal(&old_mixed, &new_mixed, source);
        pairs.add_equal(&old_keys, &new_keys, source);
        pairs.add_alike(&likeness);
        pairs.fill(&|here, there| {
            let fit = kinship(self.olds[here].entry.kind, pieces[there].kind)?;
            Some(fit + 3.0 * new[there].likeness(&old[here]))
        });
        pairs
    }

    /// Where blocks may have been joined, and the source has only lost some, the person's text goes to those that stay.
    /// For each old piece, `stands` has the same piece of the source, and `places` that or its next version.
    fn shrink_joins(&mut self, stands: &[Option<usize>], places: &[Option<usize>]) {
        let olds = &mut self.olds;
        for leader in 0..olds.len() {
            let joined = &olds[leader].joined;
            if joined
                .iter()
                .all(|it| olds[*it].entry.edit == Some(Edit::Joined))
            {
                continue;
            }
            let mut staying = [&[leader], &joined[..]].concat();
            let gone = Vec::from_iter(staying.extract_if(.., |it| stands[*it].is_none()));
            let Some((&heir, rest)) = staying.split_first() else {
                continue;
            };
            if gone.is_empty() || gone.iter().any(|it| places[*it].is_some()) {
                continue;
            }
            olds[leader].joined.clear();
            olds[heir].joined = rest.to_vec();
            olds[heir].result = std::mem::take(&mut olds[leader].result);
            olds[heir].added = std::mem::take(&mut olds[leader].added);
            olds[heir].entry.sample = olds[leader].entry.sample.clone();
            olds[heir].entry.edit = Some(Edit::Corrected);
            for member in &staying {
                olds[*member].leader = rest.first().and(Some(heir));
            }
            self.doubts
                .extend(stands[heir].map(|place| (Doubt::Joined, place)));
        }
    }

    /// The old piece that holds this one's result: itself, or the first of those that were joined.
    pub(super) fn leader(&self, old: usize) -> &Old {
        &self.olds[self.olds[old].leader.unwrap_or(old)]
    }

    /// The entry for a piece of the source, with what it takes over from the old piece that it keeps or replaces.
    pub(super) fn entry(&self, place: usize) -> Entry {
        let mut entry = Entry::of_source(&self.source, &self.source.pieces[place], None);
        let step = self.steps[place];
        match (step.action, step.old) {
            (Action::Keep(kept), _) => {
                let old = &self.olds[kept].entry;
                entry.sample = old.sample.clone();
                entry.edit = old.edit;
                entry.revision = old.revision;
                entry.guided = old.guided;
            }
            (Action::Ask, Some(old)) => {
                let was = &self.leader(old).entry;
                entry.guided = was.guided || was.edit == Some(Edit::Corrected);
            }
            _ => {}
        }
        entry
    }

    /// The piece of the page whose markers stay around this piece of the source, since the source's have not changed.
    pub(super) fn frame(&self, piece: &Piece, spot: Option<usize>) -> Option<&Piece> {
        let Old { entry, result, .. } = &self.olds[spot?];
        let shown = &self.page.pieces[*result.first()?];
        let is_field = |piece: &Piece| matches!(piece.kind, Kind::Title | Kind::Description);
        let is_same = entry.kind == piece.kind
            && plain(&entry.head) == plain(self.source.head(piece))
            && entry.tail == self.source.tail(piece);
        (is_same && !is_field(piece) && !is_field(shown)).then_some(shown)
    }

    /// Notes where the steps undo what people did, or may have outdated it.
    pub(super) fn note_doubts(&mut self) {
        // What a tag has in quotes may be a label.
        let shape = |head: &str| {
            let unquoted = String::from_iter(head.split(['"', '\'']).step_by(2));
            plain(&unquoted).replace(|c: char| c.is_ascii_digit(), "")
        };
        let mut follows_addition = false;
        for (place, (piece, step)) in self.source.pieces.iter().zip(&self.steps).enumerate() {
            let old = step.old.map(|old| &self.olds[old]);
            let has_addition = old.is_some_and(|old| !old.added.is_empty());
            let is_beside = old.map_or(follows_addition, |old| {
                has_addition && old.entry.edit.is_some()
            });
            follows_addition = has_addition;
            if step.action == Action::Ask && is_beside {
                self.doubts.push((Doubt::Beside, place));
            }
            if let Some(old) = old
                && let Some(at) = old.result.first()
                && (piece.kind.is_running_text() || piece.kind == Kind::Heading)
                && self.frame(piece, step.old).is_none()
            {
                let theirs = shape(self.page.head(&self.page.pieces[*at]));
                if theirs != shape(self.source.head(piece)) && theirs != shape(&old.entry.head) {
                    self.doubts.push((Doubt::Markers, place));
                }
            }
        }
    }

    pub(super) fn list_asks(&mut self) {
        if let Some(catalogue) = &self.source.catalogue {
            self.asks = self.strings_to_ask(catalogue);
            return;
        }
        let lines = self.source.line_numbers();
        let mut headings: Vec<&Piece> = Vec::new();
        let mut listed: HashMap<Key, usize> = HashMap::default();
        for ((piece, step), line) in self.source.pieces.iter().zip(&self.steps).zip(lines) {
            if piece.kind == Kind::Heading {
                headings.retain(|heading| heading.level < piece.level);
            }
            if step.action == Action::Ask {
                let place = *listed.entry(piece.key).or_insert(self.asks.len());
                let was = step.old.and_then(|old| self.was(old));
                if place == self.asks.len() {
                    let title = |it: &&Piece| text::cut(&it.text, MAX_HEADING_CHARS).into_owned();
                    self.asks.push(Ask {
                        key: piece.key,
                        line,
                        kind: piece.kind,
                        about: None,
                        text: piece.text.clone(),
                        under: headings.iter().map(title).collect(),
                        was,
                    });
                } else if self.asks[place].was.is_none() {
                    self.asks[place].was = was;
                }
            }
            if piece.kind == Kind::Heading {
                headings.push(piece);
            }
        }
    }

    fn was(&self, old: usize) -> Option<Was> {
        let text = &self.olds[old].entry.text;
        let result = self.texts(self.leader(old));
        (!result.is_empty() && !text.is_empty()).then(|| Was {
            text: text.clone(),
            result: result.join("\n\n"),
        })
    }

    /// The parts of an old piece's result.
    pub(super) fn texts(&self, old: &Old) -> Vec<&str> {
        Vec::from_iter(old.result.iter().map(|at| &*self.page.pieces[*at].text))
    }
}

/// The keys, with that of each paragraph and item mixed with that of the heading above it.
fn under_headings(kinds: impl Iterator<Item = Kind>, keys: &[Option<Key>]) -> Vec<Option<Key>> {
    let mut heading = None;
    let mix = |(kind, &key): (Kind, &Option<Key>)| {
        if kind == Kind::Heading {
            heading = key;
        }
        match heading {
            Some(heading) if kind.is_running_text() => Some(key?.under(heading)),
            _ => key,
        }
    };
    kinds.zip(keys).map(mix).collect()
}
