//! Pairs the items of two lists, in order: those with equal keys first, and the rest by a score.

use std::ops::Range;

use foldhash::HashMap;

use super::page::Key;

/// A stretch with more possible pairs than this is paired part by part.
const MAX_CELLS: usize = 100_000;
const PART: usize = 100;
const MAX_DEPTH: usize = 6;
/// More than any other score.
const EQUAL: f32 = 10.0;

/// How well two items go together, if they can at all.
pub(super) type Score<'a> = &'a dyn Fn(usize, usize) -> Option<f32>;

/// For each item of `left`, its partner in `right`. An item with no key equals nothing.
pub(super) fn pair(
    left: &[Option<Key>],
    right: &[Option<Key>],
    score: Score,
) -> Vec<Option<usize>> {
    let mut pairing = Pairing {
        left,
        right,
        score,
        partners: vec![None; left.len()],
    };
    pairing.by_keys(0..left.len(), 0..right.len(), 0);
    pairing.partners
}

/// Pairs the items that are left over and have equal keys, whatever their order.
pub(super) fn pair_moved(
    left: &[Option<Key>],
    right: &[Option<Key>],
    partners: &mut [Option<usize>],
) {
    let mut free: HashMap<Key, Vec<usize>> = HashMap::default();
    let taken = inverse(partners, right.len());
    for (place, key) in right.iter().enumerate().rev() {
        if let (Some(key), None) = (key, taken[place]) {
            free.entry(*key).or_default().push(place);
        }
    }
    for (partner, key) in partners
        .iter_mut()
        .zip(left)
        .filter(|(partner, _)| partner.is_none())
    {
        *partner = key.and_then(|key| free.get_mut(&key)?.pop());
    }
}

/// Adds to these pairs, by a score, pairs of the items that lie between the same two of them.
pub(super) fn fill(partners: &[Option<usize>], length: usize, score: Score) -> Vec<Option<usize>> {
    let owners = inverse(partners, length);
    let left: Vec<_> = partners
        .iter()
        .map(|partner| partner.map(Key::of_place))
        .collect();
    let right: Vec<_> = owners
        .iter()
        .enumerate()
        .map(|(at, owner)| owner.and(Some(Key::of_place(at))))
        .collect();
    let of_free = |here: usize, there: usize| {
        if left[here].or(right[there]).is_none() {
            score(here, there)
        } else {
            None
        }
    };
    pair(&left, &right, &of_free)
        .into_iter()
        .zip(partners)
        .map(|(new, old)| old.or(new))
        .collect()
}

pub(super) fn inverse(partners: &[Option<usize>], length: usize) -> Vec<Option<usize>> {
    let mut inverse = vec![None; length];
    for (place, partner) in partners.iter().enumerate() {
        if let Some(partner) = partner {
            inverse[*partner] = Some(place);
        }
    }
    inverse
}

struct Pairing<'a> {
    left: &'a [Option<Key>],
    right: &'a [Option<Key>],
    score: Score<'a>,
    partners: Vec<Option<usize>>,
}

impl Pairing<'_> {
    fn is_equal(&self, left: usize, right: usize) -> bool {
        self.left[left].is_some() && self.left[left] == self.right[right]
    }

    /// As a patience diff does: from both ends, and then between the keys that each side has once.
    fn by_keys(&mut self, mut left: Range<usize>, mut right: Range<usize>, depth: usize) {
        while !left.is_empty() && !right.is_empty() && self.is_equal(left.start, right.start) {
            self.partners[left.start] = Some(right.start);
            left.start += 1;
            right.start += 1;
        }
        while !left.is_empty() && !right.is_empty() && self.is_equal(left.end - 1, right.end - 1) {
            left.end -= 1;
            right.end -= 1;
            self.partners[left.end] = Some(right.end);
        }
        if left.is_empty() || right.is_empty() {
            return;
        }
        let anchors = if depth < MAX_DEPTH {
            self.anchors(left.clone(), right.clone())
        } else {
            Vec::new()
        };
        if anchors.is_empty() {
            let parts = if left.len() * right.len() > MAX_CELLS {
                left.len().max(right.len()).div_ceil(PART)
            } else {
                1
            };
            let part = |of: &Range<usize>, n: usize| {
                of.start + of.len() * n / parts..of.start + of.len() * (n + 1) / parts
            };
            return (0..parts).for_each(|n| self.by_score(part(&left, n), part(&right, n)));
        }
        for (here, there) in anchors {
            self.by_keys(left.start..here, right.start..there, depth + 1);
            self.partners[here] = Some(there);
            left.start = here + 1;
            right.start = there + 1;
        }
        self.by_keys(left, right, depth + 1);
    }

    /// The longest run, in order on both sides, of keys that each side has once.
    fn anchors(&self, left: Range<usize>, right: Range<usize>) -> Vec<(usize, usize)> {
        let once = |keys: &[Option<Key>], range: Range<usize>| {
            let mut places: HashMap<Option<Key>, Option<usize>> = HashMap::default();
            for place in range.filter(|place| keys[*place].is_some()) {
                places
                    .entry(keys[place])
                    .and_modify(|known| *known = None)
                    .or_insert(Some(place));
            }
            places
        };
        let here = once(self.left, left.clone());
        let there = once(self.right, right);
        let unique = |place: usize| {
            here.get(&self.left[place])
                .copied()?
                .zip(*there.get(&self.left[place])?)
        };
        let pairs: Vec<_> = left.filter_map(unique).collect();
        // For each length, the pair that ends a run of that length soonest.
        let mut ends: Vec<usize> = Vec::new();
        let mut previous = Vec::new();
        for (place, pair) in pairs.iter().enumerate() {
            let length = ends.partition_point(|end| pairs[*end].1 < pair.1);
            previous.push(length.checked_sub(1).map(|shorter| ends[shorter]));
            match ends.get_mut(length) {
                Some(end) => *end = place,
                None => ends.push(place),
            }
        }
        let mut run: Vec<_> = std::iter::successors(ends.last().copied(), |at| previous[*at])
            .map(|at| pairs[at])
            .collect();
        run.reverse();
        run
    }

    /// The pairs with the highest total. Of two that are as good, the earlier is taken.
    fn by_score(&mut self, left: Range<usize>, right: Range<usize>) {
        let width = right.len() + 1;
        let mut best = vec![0.0f32; (left.len() + 1) * width];
        let mut is_paired = vec![false; best.len()];
        for (row, here) in left.clone().enumerate().rev() {
            for (column, there) in right.clone().enumerate().rev() {
                let cell = row * width + column;
                best[cell] = best[cell + 1].max(best[cell + width]);
                let score = if self.is_equal(here, there) {
                    Some(EQUAL)
                } else {
                    (self.score)(here, there)
                };
                if let Some(total) = score.map(|score| score + best[cell + width + 1])
                    && total >= best[cell]
                {
                    best[cell] = total;
                    is_paired[cell] = true;
                }
            }
        }
        let (mut row, mut column) = (0, 0);
        while row < left.len() && column < right.len() {
            let cell = row * width + column;
            if is_paired[cell] {
                self.partners[left.start + row] = Some(right.start + column);
                row += 1;
                column += 1;
            } else if best[cell + width] >= best[cell + 1] {
                row += 1;
            } else {
                column += 1;
            }
        }
    }
}
