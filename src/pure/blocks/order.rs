//! Merges the order that a person gave a page with that of today's source.
//!
//! A piece that the source has left in its place goes where the person has it. One that the source has moved or added
//! goes beside its neighbour in the source. A row moves as a whole.

use super::doubt::Doubt;
use super::page::{Bond, Kind, Page};
use super::plan::Plan;

/// The depth of a paragraph. Headings have less, and what is in a list, a table or a container has more.
const TEXT_DEPTH: usize = 7;

/// Where a piece was before either side moved anything, and where the person has it.
#[derive(Clone, Copy)]
pub(super) struct Ranks {
    pub base: usize,
    pub theirs: usize,
}

/// A row, or any other piece by itself.
struct Unit {
    /// Those of the source, in the order in which they are written.
    places: Vec<usize>,
    ranks: Option<Ranks>,
    depth: usize,
    bond: Bond,
}

impl Plan {
    /// Makes a person's moves in the plan's order. `ranks` has an item for each piece of the source.
    pub(super) fn keep_moves(&mut self, ranks: &[Option<Ranks>]) {
        let mut known = Vec::from_iter((0..ranks.len()).filter_map(|at| Some((at, ranks[at]?))));
        known.sort_by_key(|(_, ranks)| ranks.base);
        if known.is_sorted_by_key(|(_, ranks)| ranks.theirs) {
            return;
        }
        let is_label = |place: &usize| self.source.pieces[*place].kind == Kind::Label;
        let (labels, others): (Vec<_>, Vec<_>) = self.order.iter().copied().partition(is_label);
        let units = units(&self.source, &others, ranks);
        // Nothing enters or leaves the front matter.
        let front = self.source.front - labels.partition_point(|it| *it < self.source.front);
        let ends = [0, front.min(1), front.saturating_sub(1), front, units.len()];
        // Labels are written with their markup, wherever the order has them.
        self.order = labels;
        for part in ends.windows(2).map(|ends| &units[ends[0]..ends[1]]) {
            for unit in merge(part) {
                self.order.extend(&part[unit].places);
            }
        }
        let written = inverse(&self.order);
        for ((one, first), (next, second)) in known.iter().zip(&known[1..]) {
            if first.theirs > second.theirs && written[*one] < written[*next] {
                self.doubts.push((Doubt::Order, *next));
            }
        }
    }
}

/// For each place, where an order has it.
pub(super) fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = Vec::from_iter(0..order.len());
    inverse.sort_by_key(|at| order[*at]);
    inverse
}

fn units(source: &Page, order: &[usize], ranks: &[Option<Ranks>]) -> Vec<Unit> {
    let rows = source.rows();
    // A row that is new has its cells in the order of its table's first row.
    let mut heading_columns = Vec::new();
    let mut units = Vec::new();
    for row in order.chunk_by(|one, next| rows[*one] == rows[*next]) {
        let known = row.iter().filter_map(|place| ranks[*place]);
        let mut base = Vec::from_iter(known.clone().map(|ranks| ranks.base));
        let mut theirs = Vec::from_iter(known.map(|ranks| ranks.theirs));
        let mut columns = inverse(&theirs);
        let is_settled = base.len() == row.len() && base.is_sorted();
        base.sort_unstable();
        theirs.sort_unstable();
        let first = rows[row[0]];
        let bond = source.bond(first);
        if bond == Bond::Loose {
            heading_columns = if is_settled {
                columns.clone()
            } else {
                Vec::new()
            };
        }
        if !is_settled || theirs[row.len() - 1] - theirs[0] >= row.len() {
            columns.clone_from(&heading_columns);
        }
        if columns.len() != row.len() {
            columns = Vec::from_iter(0..row.len());
        }
        let piece = &source.pieces[first];
        let margin = source.head(piece).len() - source.head(piece).trim_start().len();
        units.push(Unit {
            places: columns.iter().map(|column| row[*column]).collect(),
            // The middle cell speaks for the row, since one that repeats may have been taken for another row's.
            ranks: base.len().checked_sub(1).map(|last| Ranks {
                base: base[last / 2],
                theirs: theirs[last / 2],
            }),
            depth: match piece.kind {
                Kind::Heading => piece.level,
                Kind::Item | Kind::Cell => TEXT_DEPTH + 1 + margin,
                Kind::Markup if bond == Bond::Tight => TEXT_DEPTH + 1 + margin,
                _ => TEXT_DEPTH + margin,
            },
            bond,
        });
    }
    units
}

/// The places of the units, in the order that has both sides' moves.
fn merge(units: &[Unit]) -> Vec<usize> {
    let base = |unit: &usize| units[*unit].ranks.map(|ranks| ranks.base);
    let theirs = |unit: &usize| units[*unit].ranks.map(|ranks| ranks.theirs);
    let known = Vec::from_iter((0..units.len()).filter(|unit| base(unit).is_some()));
    let mut bases = Vec::from_iter(known.iter().map(base));
    bases.sort_unstable();
    let rank = |unit: &usize| bases.partition_point(|other| *other < base(unit));
    // The source's order, with the person's inside each run that the source has left whole.
    let mut wanted = Vec::from_iter(0..units.len());
    // Of two runs that have passed each other, the shorter has moved. If they are as long, both have.
    let mut staying: Vec<&[usize]> = Vec::new();
    for run in known.chunk_by(|one, next| rank(one) + 1 == rank(next)) {
        let mut sorted = run.to_vec();
        sorted.sort_by_key(theirs);
        for (slot, unit) in run.iter().zip(sorted) {
            wanted[*slot] = unit;
        }
        let from = staying.partition_point(|other| base(&other[0]) < base(&run[0]));
        let passed: usize = staying[from..].iter().map(|other| other.len()).sum();
        if passed <= run.len() {
            staying.truncate(from);
        }
        if passed < run.len() {
            staying.push(run);
        }
    }
    let mut merged = staying.concat();
    let fixed = merged.clone();
    merged.sort_by_key(theirs);
    let is_fixed = |unit: &usize| fixed.binary_search(unit).is_ok();
    let mut previous = None;
    for (slot, unit) in wanted.into_iter().enumerate() {
        if is_fixed(&unit) {
            previous = Some(slot);
            continue;
        }
        let mut bound = (unit + 1..units.len()).take_while(|next| units[*next].bond > Bond::Loose);
        let at = if units[unit].bond == Bond::Loose
            && let Some(next) = bound.find(is_fixed)
        {
            before(units, &merged, next)
        } else {
            after(units, &merged, previous, unit)
        };
        merged.insert(at, unit);
        previous = Some(unit);
    }
    merged
}

/// The place for a unit that opens the list or the container that `next` is in.
fn before(units: &[Unit], merged: &[usize], next: usize) -> usize {
    let at = merged.iter().take_while(|other| **other != next).count();
    let is_inside = |other: &&usize| **other > next && units[**other].depth > TEXT_DEPTH;
    at - merged[..at].iter().rev().take_while(is_inside).count()
}

/// The place for a unit that follows `previous`: past the end of any section, list or table that it is not part of.
fn after(units: &[Unit], merged: &[usize], previous: Option<usize>, unit: usize) -> usize {
    let Some(at) = merged.iter().position(|other| Some(*other) == previous) else {
        return 0;
    };
    let mut depth = units[unit].depth;
    if units[unit].bond == Bond::Loose && depth == TEXT_DEPTH + 1 {
        depth = TEXT_DEPTH;
    }
    let is_deeper = |other: &usize| units[*other].depth > depth;
    let own = unit..=unit + (unit + 1..units.len()).take_while(is_deeper).count();
    let is_passed = |other: &&usize| is_deeper(other) && !own.contains(other);
    at + 1 + merged[at + 1..].iter().take_while(is_passed).count()
}
