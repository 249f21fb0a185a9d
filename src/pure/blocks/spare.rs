//! Takes in a page that a merge set aside: the results that were bought for it, and what people did to it.
//!
//! That page gets a plan of its own for today's source. Its pieces then go after the published page's, so that a step
//! can name a piece of either.

use foldhash::{HashMap, HashSet};

use super::doubt::Doubt;
use super::memory::{Known, Memory};
use super::order::{Ranks, inverse};
use super::page::{Key, Page, Piece, plain};
use super::plan::{Action, Plan, Step};

#[derive(Default)]
pub struct Spares(pub(super) Vec<Spare>);

pub(super) struct Spare {
    pub memory: Memory,
    pub page: Page,
    pub base: Page,
    pub authors: Authors,
}

/// Whose results of another page may be used.
#[derive(Clone, Copy, PartialEq)]
pub enum Authors {
    All,
    /// A model's were made under another contract, or rejected.
    People,
}

/// What a page has for a piece of the source. The higher of two claims wins, and of equal ones the published page's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Nothing,
    Model,
    /// A model's, made with a person's text in view.
    Guided,
    /// A person's, from before the pages parted.
    Person,
    /// A person has since corrected an earlier version, and no result was made with that in view.
    Earlier,
    /// A person has since corrected or removed it.
    News,
}

/// The pieces of a page, by their keys.
type Index<'a> = HashMap<Key, Vec<&'a Piece>>;

impl Authors {
    pub fn people_if(are_models_out: bool) -> Self {
        if are_models_out {
            Self::People
        } else {
            Self::All
        }
    }

    pub fn include(self, known: &Known) -> bool {
        self == Self::All || known.rank().is_persons
    }
}

impl Spares {
    /// Adds a page that `memory` lines up. `base` is the version that it and the published page both come from.
    pub fn add(&mut self, memory: &Memory, page: &Page, base: &Page, authors: Authors) {
        if !page.pieces.is_empty() {
            self.0.push(Spare {
                memory: memory.clone(),
                page: page.clone(),
                base: base.clone(),
                authors,
            });
        }
    }
}

impl Plan {
    pub(super) fn take_in(&mut self, mut other: Self, base: &Page) {
        let seen = index(base);
        self.sift_additions(&mut other, &seen);
        // A move from before the pages parted is in the published page too, unless a person has undone it.
        let in_base = |place: usize| {
            let shown = other.olds[other.steps[place].spot?].result.first()?;
            Some(seen.get(&other.page.pieces[*shown].key)?[0].end)
        };
        let is_new_move = |next: &[usize]| {
            let ends = in_base(next[0]).zip(in_base(next[1]));
            next[0] > next[1] && ends.is_none_or(|(first, second)| first > second)
        };
        if other.order.windows(2).any(is_new_move) {
            let written = inverse(&other.order).into_iter().enumerate();
            let ranks = written.map(|(base, theirs)| Some(Ranks { base, theirs }));
            self.keep_moves(&Vec::from_iter(ranks));
        }
        let count = self.olds.len();
        let shift = self.page.append(&other.page);
        for mut old in other.olds {
            let pieces = [&mut old.result, &mut old.before, &mut old.added];
            pieces.into_iter().flatten().for_each(|at| *at += shift);
            let olds = old.leader.iter_mut().chain(&mut old.joined);
            olds.for_each(|old| *old += count);
            self.olds.push(old);
        }
        self.opening
            .extend(other.opening.iter().map(|at| at + shift));
        self.opening
            .sort_by_key(|at| !self.page.pieces[*at].is_front);
        for step in &mut other.steps {
            let olds = step.old.iter_mut().chain(&mut step.spot);
            olds.for_each(|old| *old += count);
            if let Action::Keep(old) = &mut step.action {
                *old += count;
            }
        }
        self.take_results(&other.steps, &seen);
        for (place, step) in other.steps.iter().enumerate() {
            self.take_spot(place, step.spot, base, &seen);
        }
        for (doubt, place) in other.doubts {
            if doubt != Doubt::Beside || self.steps[place].action == Action::Ask {
                self.doubts.push((doubt, place));
            }
        }
    }

    /// Leaves in the other plan only what was added there, and takes out of this one what was deleted there.
    fn sift_additions(&mut self, other: &mut Self, seen: &Index) {
        let [ours, theirs] = [&*self, other].map(|plan| plan.page.clone());
        let [shown, has] = [&ours, &theirs].map(index);
        let count = |index: &Index, piece: &Piece| index.get(&piece.key).map_or(0, Vec::len);
        // The fields that people added to the front matter come from one page, so that none is there twice.
        let [our_fields, their_fields] = [&*self, other].map(Self::added_fields);
        let is_news = |fields: &[Key]| fields.iter().any(|key| !seen.contains_key(key));
        let takes_fields = is_news(&their_fields) && !is_news(&our_fields);
        if is_news(&their_fields) && !takes_fields && our_fields != their_fields {
            self.doubts
                .extend(self.order.first().map(|first| (Doubt::Both, *first)));
        }
        for place in (0..self.steps.len()).map(Some).chain([None]) {
            let mut beside = HashSet::default();
            for list in self.additions(place) {
                list.retain(|at| match &ours.pieces[*at] {
                    piece if piece.is_front => !takes_fields,
                    piece => count(seen, piece) == 0 || count(&has, piece) > 0,
                });
                beside.extend(list.iter().map(|at| ours.pieces[*at].key));
            }
            for list in other.additions(place) {
                list.retain(|at| match &theirs.pieces[*at] {
                    piece if piece.is_front => takes_fields,
                    piece if count(&has, piece) <= count(seen, piece) => false,
                    piece if piece.is_block => count(&shown, piece) < count(&has, piece),
                    piece => !beside.contains(&piece.key),
                });
            }
        }
    }

    fn added_fields(&self) -> Vec<Key> {
        let added = self.olds.iter().flat_map(|old| &old.added);
        let pieces = added.chain(&self.opening).map(|at| &self.page.pieces[*at]);
        Vec::from_iter(pieces.filter(|it| it.is_front).map(|it| it.key))
    }

    /// What people added around this piece of the source, or else at the top of the page.
    fn additions(&mut self, place: Option<usize>) -> Vec<&mut Vec<usize>> {
        let Some(place) = place else {
            return vec![&mut self.opening];
        };
        let old = self.steps[place].spot.map(|spot| &mut self.olds[spot]);
        old.map_or(Vec::new(), |old| vec![&mut old.before, &mut old.added])
    }

    fn take_results(&mut self, theirs: &[Step], seen: &Index) {
        for group in self.groups(theirs) {
            let [own, other] = [&self.steps[..], theirs].map(|steps| {
                let claims = group.iter().map(|place| self.claim(steps[*place], seen));
                claims.unzip::<_, _, Vec<_>, Vec<_>>()
            });
            let [own_claim, other_claim] = [own.0, other.0].map(|it| it.into_iter().max());
            if own_claim.min(other_claim) >= Some(Claim::Earlier) && own.1 != other.1 {
                self.doubts.push((Doubt::Both, group[0]));
            }
            if other_claim > own_claim {
                for place in group {
                    self.steps[place].action = theirs[place].action;
                    self.steps[place].old = theirs[place].old;
                }
            }
        }
    }

    /// The places of the source that must come from one page: blocks that were joined, or a row that was removed.
    fn groups(&self, theirs: &[Step]) -> Vec<Vec<usize>> {
        let rows = self.source.rows();
        let mut is_bound = vec![false; rows.len()];
        for steps in [&self.steps[..], theirs] {
            let mut firsts = HashMap::default();
            for (place, step) in steps.iter().enumerate() {
                let leader = step.old.and_then(|old| self.olds[old].leader);
                let row = &steps[rows[place]..=place];
                let first = match leader {
                    Some(leader) if step.action != Action::Ask => {
                        *firsts.entry(leader).or_insert(place)
                    }
                    _ if row.iter().all(|cell| cell.action == Action::Omit) => rows[place],
                    _ => place,
                };
                is_bound[first + 1..place + 1].fill(true);
            }
        }
        let places = Vec::from_iter(0..rows.len());
        Vec::from_iter(places.chunk_by(|_, next| is_bound[*next]).map(Vec::from))
    }

    /// Also returns the keys of the result that the claim rests on.
    fn claim(&self, step: Step, seen: &Index) -> (Claim, Vec<Key>) {
        let old = match (step.action, step.old) {
            (Action::Keep(old), _) | (Action::Ask | Action::Omit, Some(old)) => self.leader(old),
            _ => return (Claim::Nothing, Vec::new()),
        };
        let keys = Vec::from_iter(old.result.iter().map(|at| self.page.pieces[*at].key));
        let is_persons = old.entry.edit.is_some();
        let is_rewritten = is_persons && keys.iter().any(|key| !seen.contains_key(key));
        let claim = match step.action {
            Action::Ask if is_rewritten => Claim::Earlier,
            Action::Ask => Claim::Nothing,
            _ if is_rewritten || keys.is_empty() => Claim::News,
            _ if is_persons => Claim::Person,
            _ if old.entry.guided => Claim::Guided,
            _ => Claim::Model,
        };
        (claim, keys)
    }

    /// Gives a piece of the source both pages' additions, and the markers that a person changed last.
    fn take_spot(&mut self, place: usize, spot: Option<usize>, base: &Page, seen: &Index) {
        let (Some(own), Some(other)) = (self.steps[place].spot, spot) else {
            self.steps[place].spot = self.steps[place].spot.or(spot);
            return;
        };
        let look = |page: &Page, piece: &Piece| plain(page.head(piece)) + page.tail(piece);
        let [ours, theirs] = [own, other].map(|spot| {
            let shown = self.frame(&self.source.pieces[place], Some(spot))?;
            let is_marked = plain(self.page.head(shown)) != plain(&self.olds[spot].entry.head);
            let now = look(&self.page, shown);
            let is_changed = match seen.get(&shown.key) {
                Some(earlier) => earlier.iter().all(|piece| look(base, piece) != now),
                None => is_marked,
            };
            Some(((is_changed, is_marked), now))
        });
        if let (Some(((true, true), ours)), Some(((true, true), theirs))) = (&ours, &theirs)
            && ours != theirs
        {
            self.doubts.push((Doubt::Both, place));
        }
        let is_theirs = theirs.map(|it| it.0) > ours.map(|it| it.0);
        let chosen = if is_theirs { other } else { own };
        let [own, other] = [own, other].map(|spot| &self.olds[spot]);
        let before = [&own.before[..], &other.before].concat();
        self.olds[chosen].added = [&own.added[..], &other.added].concat();
        self.olds[chosen].before = before;
        self.steps[place].spot = Some(chosen);
    }
}

fn index(page: &Page) -> Index<'_> {
    let mut index = Index::default();
    for piece in &page.pieces {
        index.entry(piece.key).or_default().push(piece);
    }
    index
}
