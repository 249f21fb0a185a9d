//! Fits what people did to a page's structure to today's source, and says where that is in doubt.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::memory::Edit;
use super::page::{Kind, Page, Piece};
use super::plan::{Action, Plan};
use super::{front, line};
use crate::pure::text;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    /// People corrected a block differently on two branches.
    Both,
    /// A block is written anew beside text that a person added.
    Beside,
    /// A person's text may also stand for a block that has gone.
    Joined,
    /// The source's markers replace a person's.
    Markers,
    /// The source's order replaces a person's.
    Order,
}

impl Doubt {
    fn describe(self, place: &str) -> String {
        match self {
            Self::Both => format!(
                "people corrected {place} on two branches; the other correction is in git's history"
            ),
            Self::Beside => format!(
                "a person added text beside what changed at {place}; see that it still holds"
            ),
            Self::Joined => format!(
                "a person's text stands for {place}; see that it holds nothing of the block that has gone from beside that"
            ),
            Self::Markers => format!("the source's new markup at {place} replaces a person's"),
            Self::Order => format!(
                "a person moved the translation of {place}, which is back in the source's order"
            ),
        }
    }
}

/// Markers, but for the style of their bullets.
pub(super) fn plain(head: &str) -> String {
    head.replace(['*', '+'], "-")
}

fn opens_container(piece: &Piece) -> bool {
    let is_titled = || line::container(&piece.text).is_some_and(|title| !title.is_empty());
    piece.kind == Kind::Markup
        && (line::opens_indented(&piece.text) || piece.text.starts_with("[!") || is_titled())
}

impl Plan {
    /// Where blocks may have been joined, and the source has only lost some, the person's text goes to those that stay.
    /// For each old piece, `stands` has the same piece of the source, and `places` that or its next version.
    pub(super) fn shrink_joins(&mut self, stands: &[Option<usize>], places: &[Option<usize>]) {
        let olds = &mut self.olds;
        for leader in 0..olds.len() {
            let joined = &olds[leader].joined;
            let (staying, gone): (Vec<usize>, Vec<usize>) = [&leader]
                .into_iter()
                .chain(joined)
                .partition(|it| stands[**it].is_some());
            let Some((&heir, rest)) = staying.split_first() else {
                continue;
            };
            let is_evident = joined
                .iter()
                .all(|it| olds[*it].entry.edit == Some(Edit::Joined));
            if is_evident || gone.is_empty() || gone.iter().any(|it| places[*it].is_some()) {
                continue;
            }
            olds[leader].joined.clear();
            olds[heir].joined = rest.to_vec();
            olds[heir].result = std::mem::take(&mut olds[leader].result);
            olds[heir].added = std::mem::take(&mut olds[leader].added);
            olds[heir].entry.sample = olds[leader].entry.sample.clone();
            olds[heir].entry.edit = Some(Edit::Corrected);
            staying
                .iter()
                .for_each(|it| olds[*it].leader = rest.first().and(Some(heir)));
            self.doubts
                .extend(stands[heir].map(|place| (Doubt::Joined, place)));
        }
    }

    /// What people added after a piece that has gone now follows the piece before that. A cell goes with its row.
    pub(super) fn pass_on_additions(&mut self) {
        let Self {
            page,
            olds,
            opening,
            steps,
            ..
        } = self;
        let rows = page.rows();
        let staying: HashSet<_> = steps.iter().filter_map(|step| step.old).collect();
        let row_of = |old: usize| olds[old].result.first().map(|at| rows[*at]);
        let kept_rows: HashSet<_> = staying.iter().filter_map(|old| row_of(*old)).collect();
        let lost_rows: HashSet<_> = (0..olds.len())
            .filter_map(row_of)
            .filter(|row| !kept_rows.contains(row))
            .collect();
        let mut heir: Option<usize> = None;
        opening.retain(|at| !lost_rows.contains(&rows[*at]));
        for place in 0..olds.len() {
            olds[place]
                .added
                .retain(|at| !lost_rows.contains(&rows[*at]));
            let first = olds[place].result.first().copied();
            let is_in_row = heir
                .and_then(|heir| olds[heir].result.first())
                .map(|at| rows[*at])
                == first.map(|at| rows[at]);
            let passed = if staying.contains(&place) {
                Vec::new()
            } else {
                std::mem::take(&mut olds[place].added)
            };
            let earlier = heir.map_or(&mut *opening, |heir| &mut olds[heir].added);
            earlier.extend(passed);
            if let Some(first) = first.filter(|_| staying.contains(&place)) {
                let leads = |at: &mut usize| {
                    (rows[*at] == rows[first] && !is_in_row)
                        || (*at + 1 == first && opens_container(&page.pieces[*at]))
                };
                olds[place].before = earlier.extract_if(.., leads).collect();
                heir = Some(place);
            }
        }
    }

    /// What people added to the front matter stays in front matter, whether or not the source has any.
    pub(super) fn settle_front_matter(&mut self) {
        let Self {
            source,
            page,
            opening,
            olds,
            steps,
            ..
        } = self;
        let is_field = |at: &usize| *at > 0 && at + 1 < page.front;
        let lists = [&mut *opening]
            .into_iter()
            .chain(olds.iter_mut().map(|old| &mut old.added));
        if source.front == 0 {
            let added: Vec<_> = lists
                .flat_map(|added| added.extract_if(.., |at| *at < page.front))
                .collect();
            if !added.is_empty() {
                opening.splice(
                    ..0,
                    [0].into_iter()
                        .chain(added.into_iter().filter(is_field))
                        .chain([page.front - 1]),
                );
            }
            return;
        }
        let is_twice = |kind: Kind| {
            kind.holds_text()
                && source.pieces[..source.front]
                    .iter()
                    .any(|it| it.kind == kind)
        };
        let mut theirs = Vec::new();
        for added in lists {
            added.retain(|at| {
                *at >= page.front || (is_field(at) && !is_twice(page.pieces[*at].kind))
            });
            theirs.extend_from_slice(added);
        }
        for step in &steps[..source.front] {
            if let Action::Keep(old) = step.action {
                theirs.extend(&olds[old].result);
            }
        }
        // A field that the page has of its own is not copied as well.
        let (shown, names) = (front::names(page), front::names(source));
        let opens = |at: &usize| is_field(at) && shown[*at] != shown[at - 1];
        let mut theirs: HashSet<_> = theirs
            .into_iter()
            .filter(opens)
            .filter_map(|at| shown[at])
            .collect();
        for (place, (step, name)) in steps.iter_mut().zip(&names).enumerate() {
            let Some(name) = name.filter(|name| theirs.contains(name)) else {
                continue;
            };
            if step.action == Action::Copy {
                step.action = Action::Omit;
            } else if matches!(step.action, Action::Keep(_))
                && names[..place].last() != Some(&Some(name))
            {
                theirs.remove(&name);
            }
        }
    }

    /// The source's order, but for the items of a list that a person has put in another.
    pub(super) fn choose_order(&mut self) {
        let Self {
            source,
            olds,
            steps,
            order,
            doubts,
            ..
        } = self;
        let is_listed =
            |piece: &Piece| piece.kind == Kind::Item || source.head(piece).starts_with([' ', '\t']);
        let places: Vec<_> = (0..steps.len()).collect();
        let is_one_list = |one: &usize, next: &usize| {
            [one, next].iter().all(|it| is_listed(&source.pieces[**it]))
        };
        let lists: Vec<_> = places.chunk_by(is_one_list).collect();
        // Each old result that is still wanted: its place in the page, its place in the source, and its list.
        let mut shown = BTreeMap::new();
        for (list, place) in lists
            .iter()
            .enumerate()
            .flat_map(|(list, all)| all.iter().map(move |it| (list, *it)))
        {
            shown.extend(
                steps[place]
                    .old
                    .and_then(|old| Some((old, (*olds[old].result.first()?, place, list)))),
            );
        }
        let is_sorted = |list: usize| {
            lists[list]
                .iter()
                .all(|it| source.pieces[*it].kind != Kind::Cell)
        };
        let mut sorted: HashSet<_> = shown
            .iter()
            .filter(|(old, _)| olds[**old].entry.sorted)
            .map(|it| it.1.2)
            .collect();
        for (one, next) in shown
            .values()
            .zip(shown.values().skip(1))
            .filter(|(one, next)| one.0 > next.0)
        {
            if one.2 == next.2 && (sorted.contains(&one.2) || is_sorted(one.2)) {
                sorted.insert(one.2);
            } else {
                doubts.push((Doubt::Order, next.1));
            }
        }
        for (list, all) in lists.iter().enumerate() {
            let start = order.len();
            order.extend(*all);
            if sorted.contains(&list) {
                // What is new stays after the piece that it follows in the source.
                let (mut last, mut ranks) = (0, Vec::new());
                for place in *all {
                    last = steps[*place]
                        .old
                        .and_then(|old| shown.get(&old))
                        .map_or(last, |it| it.0 + 1);
                    ranks.push(last);
                    steps[*place].is_sorted = true;
                }
                order[start..].sort_by_key(|place| ranks[place - all[0]]);
            }
        }
    }

    pub(super) fn note_doubts(&mut self) {
        for (place, (piece, step)) in self.source.pieces.iter().zip(&self.steps).enumerate() {
            let follows_addition = self.steps[..place]
                .last()
                .and_then(|it| it.old)
                .map(|old| &self.olds[old].added);
            if step.action == Action::Ask
                && step.old.is_none()
                && follows_addition.is_some_and(|it| !it.is_empty())
            {
                self.doubts.push((Doubt::Beside, place));
            }
            let Some(old) = step.old.map(|old| &self.olds[old]) else {
                continue;
            };
            if step.action == Action::Ask && old.entry.edit.is_some() && !old.added.is_empty() {
                self.doubts.push((Doubt::Beside, place));
            }
            let Some(shown) = old.result.first().map(|at| &self.page.pieces[*at]) else {
                continue;
            };
            let shape = |head: &str| plain(head).replace(|c: char| c.is_ascii_digit(), "");
            let is_replaced = piece.kind.is_running_text() || piece.kind == Kind::Heading;
            if is_replaced && self.frame(piece, *step).is_none() {
                let ours = [self.source.head(piece), &old.entry.head].map(shape);
                self.doubts.extend(
                    (!ours.contains(&shape(self.page.head(shown))))
                        .then_some((Doubt::Markers, place)),
                );
            }
        }
    }

    /// What a person should look at once this `page` is written. The paths are those of the source and the page.
    pub fn warnings(&self, page: &str, source: &str, target: &str) -> Vec<String> {
        let numbers = self.source.line_numbers();
        let mut doubts: BTreeMap<Doubt, BTreeSet<usize>> = BTreeMap::new();
        for (doubt, place) in &self.doubts {
            doubts.entry(*doubt).or_default().insert(numbers[*place]);
        }
        let describe = |(doubt, lines): (Doubt, BTreeSet<usize>)| {
            doubt.describe(&format!(
                "{source}:{}",
                text::list(&Vec::from_iter(lines), 5)
            ))
        };
        let mut warnings: Vec<_> = doubts.into_iter().map(describe).collect();
        let uneven = Page::cut(page, source).uneven_rows();
        if uneven.len() > self.source.uneven_rows().len() {
            let lines = text::list(&uneven, 5);
            warnings.push(format!(
                "a person changed the columns of a table, and the row at {target}:{lines} does not fit them"
            ));
        }
        warnings
    }
}
