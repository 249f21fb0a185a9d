//! Pairs the items of two lists: those with equal keys first, and the rest by a score.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::page::{Bond, Key, Page};

/// A stretch with more possible pairs than this is paired part by part, and items are not looked for all over a list.
const MAX_CELLS: usize = 100_000;
const PART: usize = 100;
/// More than any other score.
const EQUAL: f32 = 10.0;
/// Two items that are at least this alike are versions of each other.
pub(super) const ALIKE: f32 = 0.5;

/// An item with no key equals nothing.
type Keys = [Option<Key>];
/// How well two items go together, if they can at all.
type Score<'a> = &'a dyn Fn(usize, usize) -> Option<f32>;

/// For each item of either list, its partner in the other.
pub(super) struct Pairs {
    pub left: Vec<Option<usize>>,
    pub right: Vec<Option<usize>>,
}

impl Pairs {
    pub fn none(left: usize, right: usize) -> Self {
        Self {
            left: vec![None; left],
            right: vec![None; right],
        }
    }

    /// Pairs two lists in which nothing has moved.
    pub fn in_order(left: &Keys, right: &Keys, score: Score) -> Self {
        let anchors = unique(left, right, 1);
        let mut sorted = anchors.clone();
        sorted.sort_by_key(|(_, there)| *there);
        let mut pairs = Self::none(left.len(), right.len());
        for op in capture_diff_slices(Algorithm::Patience, &anchors, &sorted) {
            if op.tag() == DiffTag::Equal {
                for (here, there) in &anchors[op.old_range()] {
                    pairs.join(*here, *there);
                }
            }
        }
        pairs.fill(&|here, there| match left[here] {
            Some(key) if right[there] == Some(key) => Some(EQUAL),
            _ => score(here, there),
        });
        pairs
    }

    /// Pairs the rows and the items that each list has once. `right` has a key for each piece of the page.
    pub fn of_unique(left: &Keys, right: &Keys, page: &Page) -> Self {
        let mut pairs = Self::none(left.len(), right.len());
        let rows = page.rows();
        let rows = rows.chunk_by(|one, next| one == next);
        let rows: HashSet<_> = rows.map(|row| (row[0], row.len())).collect();
        let mut widths = Vec::from_iter(rows.iter().map(|(_, width)| *width).chain([1]));
        widths.sort_unstable();
        widths.dedup();
        for width in widths.into_iter().rev() {
            for (here, there) in unique(left, right, width) {
                if width == 1 || rows.contains(&(there, width)) {
                    (0..width).for_each(|cell| pairs.join(here + cell, there + cell));
                }
            }
        }
        pairs
    }

    /// Pairs the other equal items, wherever they are.
    ///
    /// An item that repeats, as a cell or a container's marker does, goes with the neighbour that it is most bound to.
    pub fn add_equal(&mut self, left: &Keys, right: &Keys, page: &Page) {
        let keyed = Vec::from_iter((0..left.len()).filter(|here| left[*here].is_some()));
        for bond in [Bond::Row, Bond::Tight, Bond::Loose] {
            for next in keyed.windows(2) {
                if let Some(there) = self.left[next[0]].map(|there| there + 1)
                    && right.get(there) == Some(&left[next[1]])
                    && page.bond(there) >= bond
                {
                    self.join(next[1], there);
                }
            }
            for next in keyed.windows(2).rev() {
                if let Some(there @ 1..) = self.left[next[1]]
                    && right[there - 1] == left[next[0]]
                    && page.bond(there) >= bond
                {
                    self.join(next[0], there - 1);
                }
            }
        }
        self.fill(&|here, there| (left[here] == right[there]).then_some(EQUAL));
        let mut spare: HashMap<_, Vec<usize>> = HashMap::default();
        for there in free(&self.right).into_iter().rev() {
            spare.entry(right[there]).or_default().push(there);
        }
        for here in free(&self.left) {
            if let Some(there) = spare.get_mut(&left[here]).and_then(Vec::pop) {
                self.join(here, there);
            }
        }
    }

    /// Pairs items that are [`ALIKE`], wherever they are, the most alike first.
    pub fn add_alike(&mut self, likeness: Score) {
        let left = free(&self.left);
        let right = free(&self.right);
        if left.len() * right.len() > MAX_CELLS {
            return;
        }
        let mut alike = Vec::new();
        for here in left {
            for &there in &right {
                if let Some(likeness @ ALIKE..) = likeness(here, there) {
                    alike.push((likeness, here, there));
                }
            }
        }
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, here, there) in alike {
            self.join(here, there);
        }
    }

    /// Pairs, by a score, the items that follow the same pair, or else come before the same pair.
    pub fn fill(&mut self, score: Score) {
        let length = self.right.len();
        for stretch in free(&self.left).chunk_by(|one, next| one + 1 == *next) {
            let left = stretch[0]..stretch[0] + stretch.len();
            let previous = self.left[..left.start].last().copied().flatten();
            let next = self.left.get(left.end).copied().flatten().unwrap_or(length);
            let start = previous.map_or(0, |there| there + 1);
            let end = (start..length).find(|there| self.right[*there].is_some());
            let end = end.unwrap_or(length);
            self.by_score(left.clone(), start..end, score);
            if end != next {
                let taken = self.right[..next].iter().rposition(Option::is_some);
                self.by_score(left, taken.map_or(0, |there| there + 1)..next, score);
            }
        }
    }

    fn is_free(&self, here: usize, there: usize) -> bool {
        self.left[here].is_none() && self.right[there].is_none()
    }

    fn join(&mut self, here: usize, there: usize) {
        if self.is_free(here, there) {
            self.left[here] = Some(there);
            self.right[there] = Some(here);
        }
    }

    /// The pairs, in order, with the highest total. Of two that are as good, the earlier is taken.
    fn by_score(&mut self, left: Range<usize>, right: Range<usize>, score: Score) {
        if left.len() * right.len() > MAX_CELLS {
            let parts = left.len().max(right.len()).div_ceil(PART);
            let part = |of: &Range<usize>, n: usize| {
                of.start + of.len() * n / parts..of.start + of.len() * (n + 1) / parts
            };
            return (0..parts).for_each(|n| self.by_score(part(&left, n), part(&right, n), score));
        }
        let width = right.len() + 1;
        let mut best = vec![0.0f32; (left.len() + 1) * width];
        // For each cell, how far on the next cell of the best path is.
        let mut strides = vec![0; best.len()];
        for (row, here) in left.clone().enumerate().rev() {
            for (column, there) in right.clone().enumerate().rev() {
                let cell = row * width + column;
                let is_down = best[cell + width] >= best[cell + 1];
                strides[cell] = if is_down { width } else { 1 };
                best[cell] = best[cell + strides[cell]];
                if self.is_free(here, there)
                    && let Some(score) = score(here, there)
                    && score + best[cell + width + 1] >= best[cell]
                {
                    best[cell] = score + best[cell + width + 1];
                    strides[cell] = width + 1;
                }
            }
        }
        let mut cell = 0;
        while strides[cell] > 0 {
            if strides[cell] > width {
                self.join(left.start + cell / width, right.start + cell % width);
            }
            cell += strides[cell];
        }
    }
}

fn free(partners: &[Option<usize>]) -> Vec<usize> {
    Vec::from_iter((0..partners.len()).filter(|place| partners[*place].is_none()))
}

/// Where each list has a run of `width` keys that both have exactly once, in the order of `left`.
fn unique(left: &Keys, right: &Keys, width: usize) -> Vec<(usize, usize)> {
    let [ours, theirs] = [left, right].map(|keys| {
        let mut places = HashMap::with_capacity_and_hasher(keys.len(), Default::default());
        for (place, run) in keys.windows(width).enumerate() {
            let known = places.entry(run).and_modify(|known| *known = None);
            known.or_insert(run[0].and(Some(place)));
        }
        places
    });
    let places = |run| ours[run].zip(*theirs.get(run)?);
    left.windows(width).filter_map(places).collect()
}
