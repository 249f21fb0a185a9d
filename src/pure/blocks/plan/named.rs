//! Plans a catalogue. A string is known by its key and its words, and by its words alone once its key has gone.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::{Action, Ask, Old, Plan, Step, Was};
use crate::pure::blocks::align::Pairs;
use crate::pure::blocks::catalogue::{About, Catalogue};
use crate::pure::blocks::doubt::Doubt;
use crate::pure::blocks::likeness::Traits;
use crate::pure::blocks::memory::{Link, Memory};
use crate::pure::blocks::page::{Key, Piece};

impl Plan {
    pub(super) fn choose_by_name(&mut self, memory: &Memory, is_stale: bool) {
        if !self.page.pieces.is_empty() {
            self.group_by_name(memory.line_up_with(&self.source, &self.page));
        }
        let standing = self.source.key_set();
        let mut named = HashMap::default();
        // Those whose strings the source no longer has under their keys, by their words.
        let mut freed: HashMap<Key, VecDeque<usize>> = HashMap::default();
        for (place, old) in self.olds.iter().enumerate() {
            named.entry(old.entry.name).or_insert(place);
            if let (Some(key), Some(name)) = (old.entry.source, old.entry.name)
                && !standing.contains(&key)
                && !old.result.is_empty()
            {
                freed.entry(key.under(name)).or_default().push_back(place);
            }
        }
        for (place, piece) in self.source.pieces.iter().enumerate() {
            let spot = named.get(&piece.id).copied();
            let same = spot.filter(|old| self.olds[*old].entry.source == Some(piece.key));
            let renamed = || self.take_renamed(freed.get_mut(&piece.key.under(piece.id?))?, piece);
            let kept = same.or_else(renamed);
            let action = match kept.map(|kept| (kept, &self.olds[kept])) {
                Some((_, old)) if old.result.is_empty() => Action::Omit,
                Some((kept, old)) if old.entry.edit.is_some() || (piece.is_block && !is_stale) => {
                    Action::Keep(kept)
                }
                _ => Action::afresh(piece),
            };
            let is_theirs = |old: &Old| {
                old.entry.edit.is_some() && self.texts(old).iter().any(|it| *it != piece.text)
            };
            if action == Action::Copy && spot.is_some_and(|old| is_theirs(&self.olds[old])) {
                self.doubts.push((Doubt::Markers, place));
            }
            let old = kept.or(spot);
            self.steps.push(Step {
                action,
                old,
                spot: old,
            });
        }
        self.pair_reworded(&standing);
    }

    fn group_by_name(&mut self, links: Vec<Link>) {
        let names = HashSet::from_iter(self.source.pieces.iter().map(|piece| piece.id));
        for Link { mut entry, at, .. } in links {
            if entry.source.is_none() {
                let Some(leaf) = at.and_then(|at| self.page.pieces[at].leaf.as_ref()) else {
                    continue;
                };
                if !names.contains(&entry.name) {
                    // `fr:` with nothing under it is how a file starts out.
                    let is_start = leaf.path.len() == 1 && leaf.text.is_none() && leaf.is_blank();
                    self.opening.extend(at.filter(|_| !is_start));
                    continue;
                }
                // It is no translation, but it may have a person's comments, or be a guess from an earlier source.
                entry.edit = None;
                entry.text = leaf
                    .earlier
                    .clone()
                    .filter(|_| !leaf.is_blank())
                    .unwrap_or_default();
            }
            self.olds.push(Old {
                entry,
                result: Vec::from_iter(at),
                before: Vec::new(),
                added: Vec::new(),
                leader: None,
                joined: Vec::new(),
            });
        }
        self.opening.sort_unstable();
    }

    /// Of the first few old pieces with the words of this one, that whose key ends as its own does, or else the first.
    fn take_renamed(&self, candidates: &mut VecDeque<usize>, piece: &Piece) -> Option<usize> {
        let last_step = |piece: &Piece| Some(piece.leaf.as_ref()?.path.last()?.name.clone());
        let ends_alike = |old: &usize| {
            let shown = self.olds[*old]
                .result
                .first()
                .map(|at| &self.page.pieces[*at]);
            shown.and_then(last_step) == last_step(piece)
        };
        let place = candidates.iter().take(16).position(ends_alike);
        candidates.remove(place.unwrap_or(0))
    }

    /// Where the words are the key, as in gettext, a reworded string is a new one. It is shown the old one that it is like.
    fn pair_reworded(&mut self, standing: &HashSet<Key>) {
        let used = HashSet::from_iter(self.steps.iter().filter_map(|step| step.old));
        let is_gone = |old: &usize| {
            let entry = &self.olds[*old].entry;
            !used.contains(old) && entry.source.is_some_and(|key| !standing.contains(&key))
        };
        let gone = Vec::from_iter((0..self.olds.len()).filter(is_gone));
        let has_no_earlier = |place: &usize| {
            let step = self.steps[*place];
            step.action == Action::Ask
                && step
                    .old
                    .is_none_or(|old| self.olds[old].entry.text.is_empty())
        };
        let new = Vec::from_iter((0..self.steps.len()).filter(has_no_earlier));
        let old_traits = Vec::from_iter(
            gone.iter()
                .map(|old| Traits::new(&self.olds[*old].entry.text)),
        );
        let new_traits = Vec::from_iter(
            new.iter()
                .map(|place| Traits::new(&self.source.pieces[*place].text)),
        );
        let mut pairs = Pairs::none(gone.len(), new.len());
        pairs.add_alike(&|here, there| Some(new_traits[there].likeness(&old_traits[here])));
        for (place, partner) in new.into_iter().zip(pairs.right) {
            if let Some(here) = partner {
                let step = &mut self.steps[place];
                step.old = Some(gone[here]);
                step.spot = step.spot.or(step.old);
            }
        }
    }

    /// Each string is a block, or else each of its parts is.
    pub(super) fn strings_to_ask(&self, source: &Catalogue) -> Vec<Ask> {
        let lines = self.source.line_numbers();
        let mut asks = Vec::new();
        for ((piece, step), line) in self.source.pieces.iter().zip(&self.steps).zip(lines) {
            let Some(leaf) = piece.leaf.as_ref().filter(|_| step.action == Action::Ask) else {
                continue;
            };
            let about = About::of(leaf, source);
            let was = step.old.and_then(|old| self.was(old));
            let ask = |key, text, about, was| Ask {
                key,
                line,
                kind: piece.kind,
                about: Some(about),
                text,
                under: Vec::new(),
                was,
            };
            let Some(parts) = source.parts(&piece.text) else {
                asks.push(ask(piece.key, piece.text.clone(), about, was));
                continue;
            };
            let mut earlier = HashMap::default();
            for (part, result) in was
                .iter()
                .flat_map(|was| source.translated_parts(&was.text, &was.result))
            {
                earlier.insert(
                    part.place,
                    Was {
                        text: part.text,
                        result,
                    },
                );
            }
            for part in parts {
                let key = piece.key_of_part(&part.place);
                let was = earlier.remove(&part.place);
                asks.push(ask(key, part.text.clone(), about.of_part(&part), was));
            }
        }
        asks
    }
}
