//! Decides, for each piece of today's source, whether the page has its result or a render must be asked.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::align::{fill, inverse, pair, pair_moved};
use super::keeping::Doubt;
use super::likeness::{Traits, kinship};
use super::memory::{Edit, Entry, Link, Memory};
use super::page::{Key, Kind, Page};
use super::spare::Spares;
use crate::pure::text;

/// An edited block is looked for all over the page only while there are at most this many pairs to compare.
const MAX_COMPARED: usize = 40_000;
const MAX_HEADING_CHARS: usize = 200;

pub struct Plan {
    pub(super) source: Page,
    pub(super) page: Page,
    /// One for each piece of the source.
    pub(super) steps: Vec<Step>,
    pub(super) olds: Vec<Old>,
    pub(super) spares: Spares,
    /// What people added at the top of the page.
    pub(super) opening: Vec<usize>,
    /// The places of the source's pieces, in the order in which they are written.
    pub(super) order: Vec<usize>,
    /// Where people's work may not come through as they meant it, by the places of the source's pieces.
    pub(super) doubts: Vec<(Doubt, usize)>,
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
    /// It is in a list whose order is a person's.
    pub is_sorted: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    /// From the source.
    Copy,
    /// The result of this old piece.
    Keep(usize),
    /// The result that another page has.
    Reuse,
    Ask,
    /// A person removed it, or joined it to another.
    Omit,
}

impl Plan {
    /// If the memory `is_stale`, only what people wrote is kept.
    pub fn new(source: Page, page: Page, memory: &Memory, spares: Spares, is_stale: bool) -> Self {
        // A page that was emptied is written afresh, as one that was deleted is.
        let links = if page.pieces.is_empty() {
            Vec::new()
        } else {
            memory.line_up(&page)
        };
        let (opening, olds) = group(links);
        let mut plan = Self {
            source,
            page,
            steps: Vec::new(),
            olds,
            spares,
            opening,
            order: Vec::new(),
            doubts: Vec::new(),
            asks: Vec::new(),
        };
        plan.choose_steps(is_stale);
        plan.use_spares();
        plan.complete_rows();
        plan.pass_on_additions();
        plan.settle_front_matter();
        plan.choose_order();
        plan.note_doubts();
        plan.list_asks();
        plan
    }

    /// How many blocks the source has.
    pub fn blocks(&self) -> usize {
        self.source.blocks()
    }

    fn choose_steps(&mut self, is_stale: bool) {
        let keys: Vec<_> = self.olds.iter().map(|old| old.entry.source).collect();
        let same = self.same(&keys);
        let stands = inverse(&same, keys.len());
        let places = self.replaced(&same);
        self.shrink_joins(&stands, &inverse(&places, keys.len()));
        let is_whole = |leader: usize| {
            self.olds[leader]
                .joined
                .iter()
                .chain([&leader])
                .all(|it| stands[*it].is_some())
        };
        let whole: HashSet<_> = (0..keys.len())
            .filter(|it| !self.olds[*it].joined.is_empty() && is_whole(*it))
            .collect();
        let is_usable =
            |old: &Old| !old.result.is_empty() && (old.entry.edit.is_some() || !is_stale);
        let mut twins = HashMap::default();
        for (place, old) in self.olds.iter().enumerate().rev() {
            if is_usable(old) && old.leader.is_none() {
                twins.insert(old.entry.source, place);
            }
        }
        for ((piece, same), place) in self.source.pieces.iter().zip(same).zip(places) {
            let afresh = match twins.get(&Some(piece.key)) {
                _ if !piece.is_block => Action::Copy,
                Some(twin) if same.is_none() => Action::Keep(*twin),
                _ => Action::Ask,
            };
            let action = match same.map(|same| (same, &self.olds[same])) {
                Some((
                    _,
                    Old {
                        leader: Some(leader),
                        ..
                    },
                )) if !whole.contains(leader) => afresh,
                Some((_, old)) if old.result.is_empty() => Action::Omit,
                Some((same, old))
                    if is_usable(old) && (piece.is_block || old.entry.edit.is_some()) =>
                {
                    Action::Keep(same)
                }
                _ => afresh,
            };
            self.steps.push(Step {
                action,
                old: place,
                is_sorted: false,
            });
        }
    }

    /// A person's result outranks a model's, and of two that are alike the published one stays.
    fn use_spares(&mut self) {
        for (place, (piece, step)) in self.source.pieces.iter().zip(&mut self.steps).enumerate() {
            let Some(spare) = self.spares.get(piece.key) else {
                continue;
            };
            let own = step.old.map(|old| &self.olds[old].entry);
            let is_corrected = own.is_some_and(|own| self.spares.is_news(own));
            if self.spares.is_news(&spare.entry) {
                if let Some(own) = own.filter(|own| is_corrected && own.source == Some(piece.key)) {
                    self.doubts
                        .extend((own.page != spare.entry.page).then_some((Doubt::Both, place)));
                } else {
                    step.action = if spare.text.is_empty() {
                        Action::Omit
                    } else {
                        Action::Reuse
                    };
                }
            } else if step.action == Action::Ask && spare.entry.page.is_some() && !is_corrected {
                // A result that was made without a later correction of the block before it is asked for again.
                step.action = Action::Reuse;
            }
            let is_marked = |old: usize| {
                self.olds[old]
                    .result
                    .iter()
                    .any(|at| self.page.head(&self.page.pieces[*at]) != spare.entry.head)
            };
            if spare.has_own_markers && !step.old.is_some_and(is_marked) {
                self.doubts.push((Doubt::Markers, place));
            }
        }
    }

    /// For each piece of the source, the old one with its key. Of several, one under the same heading comes first.
    fn same(&self, keys: &[Option<Key>]) -> Vec<Option<usize>> {
        let new = under_headings(
            self.source
                .pieces
                .iter()
                .map(|piece| (piece.kind, Some(piece.key))),
        );
        let old = under_headings(
            self.olds
                .iter()
                .map(|old| (old.entry.kind, old.entry.source)),
        );
        let mut same = pair(&new, &old, &|_, _| None);
        pair_moved(&new, &old, &mut same);
        let owners = inverse(&same, keys.len());
        for (partner, in_order) in same
            .iter_mut()
            .zip(pair(&self.source.keys(), keys, &|_, _| None))
        {
            *partner = partner.or(in_order.filter(|old| owners[*old].is_none()));
        }
        pair_moved(&self.source.keys(), keys, &mut same);
        same
    }

    /// Adds to the pieces that are the same those that were edited: first by their letters, and then by their places.
    fn replaced(&self, same: &[Option<usize>]) -> Vec<Option<usize>> {
        let new = Traits::of_all(&self.source.pieces);
        let old: Vec<_> = self
            .olds
            .iter()
            .map(|old| Traits::new(&old.entry.text))
            .collect();
        let mut partners = same.to_vec();
        let mut owners = inverse(same, old.len());
        let came: Vec<_> = (0..new.len())
            .filter(|it| same[*it].is_none() && self.source.pieces[*it].is_block)
            .collect();
        let gone: Vec<_> = (0..old.len())
            .filter(|it| owners[*it].is_none() && !self.olds[*it].entry.text.is_empty())
            .collect();
        let mut alike = Vec::new();
        if came.len() * gone.len() <= MAX_COMPARED {
            for here in came {
                alike.extend(
                    gone.iter()
                        .map(|there| (new[here].likeness(&old[*there]), here, *there)),
                );
            }
        }
        alike.retain(|(likeness, ..)| *likeness >= 0.5);
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, here, there) in alike {
            if partners[here].is_none() && owners[there].is_none() {
                partners[here] = Some(there);
                owners[there] = Some(here);
            }
        }
        fill(&partners, old.len(), &|here, there| {
            Some(
                kinship(self.source.pieces[here].kind, self.olds[there].entry.kind)?
                    + 3.0 * new[here].likeness(&old[there]),
            )
        })
    }

    /// A row that a person removed comes back whole when one of its cells changes.
    fn complete_rows(&mut self) {
        let mut start = 0;
        for row in self.source.pieces.chunk_by(|_, next| next.continues_row()) {
            let steps = &mut self.steps[start..start + row.len()];
            start += row.len();
            let is_on_page = |step: &Step| {
                step.old
                    .is_some_and(|old| !self.olds[old].result.is_empty())
            };
            if steps.iter().any(|step| step.action != Action::Omit) && !steps.iter().any(is_on_page)
            {
                for (step, piece) in steps
                    .iter_mut()
                    .zip(row)
                    .filter(|(step, _)| step.action == Action::Omit)
                {
                    step.action = if piece.is_block {
                        Action::Ask
                    } else {
                        Action::Copy
                    };
                }
            }
        }
    }

    fn list_asks(&mut self) {
        let mut headings: Vec<(usize, String)> = Vec::new();
        let mut listed: HashMap<Key, usize> = HashMap::default();
        for ((piece, step), line) in self
            .source
            .pieces
            .iter()
            .zip(&self.steps)
            .zip(self.source.line_numbers())
        {
            if piece.kind == Kind::Heading {
                headings.retain(|(level, _)| *level < piece.level);
            }
            if step.action == Action::Ask {
                let place = *listed.entry(piece.key).or_insert(self.asks.len());
                let was = step.old.and_then(|old| self.was(old));
                if place == self.asks.len() {
                    let under = headings.iter().map(|(_, text)| text.clone()).collect();
                    self.asks.push(Ask {
                        key: piece.key,
                        line,
                        kind: piece.kind,
                        text: piece.text.clone(),
                        under,
                        was,
                    });
                } else if self.asks[place].was.is_none() {
                    self.asks[place].was = was;
                }
            }
            if piece.kind == Kind::Heading {
                headings.push((
                    piece.level,
                    text::cut(&piece.text, MAX_HEADING_CHARS).into_owned(),
                ));
            }
        }
    }

    fn was(&self, old: usize) -> Option<Was> {
        let Old { entry, leader, .. } = &self.olds[old];
        let pieces = &self.olds[leader.unwrap_or(old)].result;
        let result: Vec<_> = pieces
            .iter()
            .map(|at| self.page.pieces[*at].text.as_str())
            .collect();
        (!result.is_empty() && !entry.text.is_empty()).then(|| Was {
            text: entry.text.clone(),
            result: result.join("\n\n"),
        })
    }
}

/// Each key, mixed with that of the heading above it.
fn under_headings(pieces: impl Iterator<Item = (Kind, Option<Key>)>) -> Vec<Option<Key>> {
    let mut heading = None;
    let mix = |(kind, key): (Kind, Option<Key>)| {
        if kind == Kind::Heading {
            heading = key;
        }
        key.map(|key| heading.map_or(key, |heading| key.under(heading)))
    };
    pieces.map(mix).collect()
}

/// The pieces that people added at the top, and each piece of the earlier source with what goes with it.
fn group(links: Vec<Link>) -> (Vec<usize>, Vec<Old>) {
    let mut opening = Vec::new();
    let mut olds: Vec<Old> = Vec::new();
    // The latest that has a result.
    let mut shown: Option<usize> = None;
    for Link { entry, at, .. } in links {
        let place = olds.len();
        match (entry.source, shown) {
            (None, Some(shown))
                if entry.edit == Some(Edit::Split) && olds[shown].added.is_empty() =>
            {
                olds[shown].result.extend(at);
            }
            (None, _) => shown
                .map_or(&mut opening, |shown| &mut olds[shown].added)
                .extend(at),
            (Some(_), _) => {
                let leader = shown.filter(|_| entry.is_joined());
                if let Some(leader) = leader {
                    olds[leader].leader = Some(leader);
                    olds[leader].joined.push(place);
                }
                shown = at.and(Some(place)).or(shown);
                let (before, added, joined) = Default::default();
                olds.push(Old {
                    entry,
                    result: Vec::from_iter(at),
                    before,
                    added,
                    leader,
                    joined,
                });
            }
        }
    }
    (opening, olds)
}
