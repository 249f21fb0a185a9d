//! Where a translation has a string and its source a group of them, or the other way round. A file can hold only one.

use foldhash::HashMap;

use super::cut::name_of;
use super::leaf::{Leaf, Step};
use super::plurals::CATEGORIES;
use crate::pure::blocks::page::Key;

/// The values that only a translation has, by the names of their paths and of the groups on the way to them.
#[derive(Default)]
pub struct Shapes<'a>(HashMap<Key, Shape<'a>>);

enum Shape<'a> {
    Value(&'a Leaf),
    Group { is_list: bool, first: &'a Leaf },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Clash {
    /// The translation's value stands for the source's, as one string does for plural forms in Japanese.
    Covered,
    /// A program that reads the source's shape could not read the translation's.
    Outdated,
}

impl<'a> Shapes<'a> {
    pub fn of(added: impl Iterator<Item = &'a Leaf>) -> Self {
        let mut shapes = HashMap::default();
        for leaf in added.filter(|leaf| !leaf.is_blank()) {
            shapes.insert(name_of(&leaf.path), Shape::Value(leaf));
            for (depth, step) in leaf.path.iter().enumerate().skip(1) {
                let group = Shape::Group {
                    is_list: step.is_item(),
                    first: leaf,
                };
                shapes.entry(name_of(&leaf.path[..depth])).or_insert(group);
            }
        }
        Self(shapes)
    }

    /// How one of them stands in the way of a leaf of the source, if any does.
    pub fn clash(&self, source: &Leaf) -> Option<Clash> {
        if self.0.is_empty() {
            return None;
        }
        let path = &source.path;
        let is_form = |leaf: &Leaf, depth: usize| matches!(&leaf.path[depth..], [last] if CATEGORIES.contains(&last.name.as_str()));
        for depth in 1..=path.len() {
            let is_covered = match (self.0.get(&name_of(&path[..depth]))?, path.get(depth)) {
                (Shape::Value(theirs), Some(_)) => theirs.is_alias() || is_form(source, depth),
                (Shape::Group { first, .. }, None) => {
                    source.text.is_none() || is_form(first, depth)
                }
                (Shape::Group { is_list, .. }, Some(next)) if *is_list != next.is_item() => false,
                _ => continue,
            };
            // An item that is left out would move those after it.
            return Some(if is_covered && !path.iter().any(Step::is_place) {
                Clash::Covered
            } else {
                Clash::Outdated
            });
        }
        None
    }
}
