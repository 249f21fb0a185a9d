//! Gives each label the result that goes with the markup around it, and writes that result into the markup.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::cut::cut;
use super::labels::{self, Label};
use crate::pure::blocks::answer::Answers;
use crate::pure::blocks::likeness::Sample;
use crate::pure::blocks::memory::{Edit, Entry};
use crate::pure::blocks::page::{Key, Kind, Page};
use crate::pure::blocks::plan::{Action, Old, Plan};

/// A label has no place of its own in the page, so it takes none over and leaves none to another piece.
pub(super) fn part_from_pieces(plan: &mut Plan) {
    let is_label = |kind: Kind| kind == Kind::Label;
    for (piece, step) in plan.source.pieces.iter().zip(&mut plan.steps) {
        let old = step.old.map(|old| plan.olds[old].entry.kind);
        if old.is_some_and(|old| is_label(old) != is_label(piece.kind)) {
            step.old = None;
            step.spot = None;
            if step.action == Action::Omit {
                step.action = Action::afresh(piece);
            }
        }
    }
}

/// A label goes with the piece that holds it. Where that piece is kept, the label is what the page has in it.
pub(super) fn follow_hosts(plan: &mut Plan) {
    let of_page = plan.page.labels_by_host();
    let owner = |(old, it): (usize, &Old)| Some((*it.result.first()?, old));
    let owners: HashMap<_, _> = plan.olds.iter().enumerate().filter_map(owner).collect();
    let mut hosts = Vec::from_iter(plan.source.labels_by_host());
    hosts.sort_unstable();
    for (host, places) in hosts {
        let action = plan.steps[host].action;
        let Action::Keep(kept) = action else {
            for place in places {
                let own = &mut plan.steps[place].action;
                if action == Action::Omit || *own == Action::Omit {
                    *own = if action == Action::Omit {
                        action
                    } else {
                        Action::Ask
                    };
                }
            }
            continue;
        };
        let parts = plan.olds[kept].result.iter();
        let shown = Vec::from_iter(parts.filter_map(|at| of_page.get(at)).flatten().copied());
        for (number, &place) in places.iter().enumerate() {
            let piece = &plan.source.pieces[place];
            let step = &mut plan.steps[place];
            let mut olds = shown.iter().filter_map(|at| owners.get(at).copied());
            if let Some(old) = olds.find(|old| plan.olds[*old].entry.source == Some(piece.key)) {
                if step.action != Action::Ask || plan.olds[old].entry.edit.is_some() {
                    step.action = Action::Keep(old);
                }
                step.old = Some(old);
            } else if shown
                .iter()
                .any(|at| plan.page.pieces[*at].key == piece.key)
            {
                if step.action == Action::Omit {
                    step.action = Action::Ask;
                }
            } else if shown.len() == places.len() {
                // It was translated in its markup, before labels were blocks.
                let entry = Entry::of_source(&plan.source, piece, Some(Edit::Corrected));
                step.action = Action::Keep(plan.olds.len());
                plan.olds.push(Old {
                    entry: entry.showing(&plan.page.pieces[shown[number]]),
                    result: vec![shown[number]],
                    before: Vec::new(),
                    added: Vec::new(),
                    leader: None,
                    joined: Vec::new(),
                });
            } else {
                step.action = Action::Omit;
            }
        }
    }
}

/// Puts the labels' results in a page that is otherwise written, and their entries among its own.
pub(super) fn fill(plan: &Plan, answers: &Answers, text: &mut String, entries: &mut Vec<Entry>) {
    let source = &plan.source;
    let of_source = source.labels_by_host();
    if of_source.is_empty() && plan.page.labels_by_host().is_empty() {
        return;
    }
    let mut draft = cut(text, source.format);
    draft.label_names.clone_from(&source.label_names);
    let entry_of = partners(draft.keys(), entries.iter().map(|entry| entry.page));
    let of_hosts = source.pieces.iter();
    let of_hosts = of_hosts.map(|piece| (piece.kind != Kind::Label).then_some(piece.key));
    let place_of = partners(entries.iter().map(|entry| entry.source), of_hosts);
    let own_labels = |entry: usize| of_source.get(&place_of[entry]?).map(Vec::as_slice);

    let found = labels::of(&draft);
    let mut places: HashMap<usize, Vec<Option<usize>>> = HashMap::default();
    let mut copied = 0;
    text.clear();
    for labels in found.chunk_by(|one, next| one.host == next.host) {
        let host = labels[0].host;
        let own = entry_of[host].and_then(own_labels).unwrap_or_default();
        let paired = pair(plan, labels, own);
        for (label, place) in labels.iter().zip(&paired) {
            let result = place.and_then(|place| result(plan, answers, place));
            if let Some(result) =
                result.filter(|it| Key::of_words(it) != Key::of_words(&label.text))
            {
                *text += &draft.text[copied..label.span.start];
                *text += &label.encode(&draft, &result);
                copied = label.span.end;
            }
        }
        places.insert(host, paired);
    }
    *text += &draft.text[copied..];

    let page = cut(text, source.format).lifted(&source.label_names);
    let mut after = label_entries(plan, &page, &places, &entry_of);
    let written = page.pieces.iter().filter(|piece| piece.kind != Kind::Label);
    if written.clone().count() == draft.pieces.len() {
        for (piece, entry) in written.zip(&entry_of) {
            entry
                .iter()
                .for_each(|at| entries[*at].page = Some(piece.key));
        }
    }
    let mut waiting = Vec::new();
    for (at, entry) in std::mem::take(entries).into_iter().enumerate() {
        if !entry.is_joined() {
            entries.append(&mut waiting);
        }
        entries.push(entry);
        waiting.extend(after.remove(&at).into_iter().flatten());
        for &place in own_labels(at).unwrap_or_default() {
            if plan.steps[place].action == Action::Omit {
                let piece = &source.pieces[place];
                waiting.push(Entry::of_source(source, piece, Some(Edit::Removed)));
            }
        }
    }
    entries.append(&mut waiting);
}

/// For each key on the left, the place of the first on the right that is equal and not yet taken.
fn partners(
    left: impl IntoIterator<Item = Option<Key>>,
    right: impl Iterator<Item = Option<Key>>,
) -> Vec<Option<usize>> {
    let mut places: HashMap<Key, VecDeque<usize>> = HashMap::default();
    for (place, key) in right.enumerate() {
        key.into_iter()
            .for_each(|key| places.entry(key).or_default().push_back(place));
    }
    Vec::from_iter(
        left.into_iter()
            .map(|key| places.get_mut(&key?)?.pop_front()),
    )
}

/// For each label in a written piece, which of the source's `own` it is: by its words, by its earlier result, or else
/// by its order.
fn pair(plan: &Plan, labels: &[Label], own: &[usize]) -> Vec<Option<usize>> {
    let keys = Vec::from_iter(labels.iter().map(|it| Some(Key::of_words(&it.text))));
    let earlier = |place: &usize| {
        let step = plan.steps[*place];
        let old = if let Action::Keep(old) = step.action {
            old
        } else {
            step.old?
        };
        Some(plan.page.pieces[*plan.olds[old].result.first()?].key)
    };
    let sources = own.iter().map(|place| Some(plan.source.pieces[*place].key));
    let by_words = partners(keys.clone(), sources);
    let by_result = partners(keys, own.iter().map(earlier));
    let mut is_taken = vec![false; own.len()];
    let mut paired = vec![None; labels.len()];
    let by_order =
        Vec::from_iter((0..labels.len()).map(|it| (own.len() == labels.len()).then_some(it)));
    for way in [by_words, by_result, by_order] {
        for (slot, number) in paired.iter_mut().zip(way) {
            if let (None, Some(number)) = (&slot, number)
                && !std::mem::replace(&mut is_taken[number], true)
            {
                *slot = Some(own[number]).filter(|it| plan.steps[*it].action != Action::Omit);
            }
        }
    }
    paired
}

fn result(plan: &Plan, answers: &Answers, place: usize) -> Option<String> {
    match plan.steps[place].action {
        Action::Keep(old) => Some(plan.texts(&plan.olds[old]).join(" ")),
        Action::Ask => answers.get(&plan.source.pieces[place].key).cloned(),
        Action::Copy | Action::Omit => None,
    }
}

/// The entries of the finished page's labels, by the entry that they follow. `places` has the source's labels for
/// each of the page's other pieces, and `entry_of` has its entry.
fn label_entries(
    plan: &Plan,
    page: &Page,
    places: &HashMap<usize, Vec<Option<usize>>>,
    entry_of: &[Option<usize>],
) -> HashMap<usize, Vec<Entry>> {
    let mut place_of = HashMap::default();
    let by_host = page.labels_by_host();
    let hosts = (0..page.pieces.len()).filter(|at| page.pieces[*at].kind != Kind::Label);
    for (number, at) in hosts.enumerate() {
        if let (Some(shown), Some(places)) = (by_host.get(&at), places.get(&number))
            && shown.len() == places.len()
        {
            place_of.extend(shown.iter().copied().zip(places.iter().copied()));
        }
    }
    let mut after: HashMap<_, Vec<_>> = HashMap::default();
    let mut hosts = entry_of.iter();
    let mut last = 0;
    for (at, shown) in page.pieces.iter().enumerate() {
        if shown.kind != Kind::Label {
            last = hosts.next().copied().flatten().unwrap_or(last);
            continue;
        }
        let mut entry = match place_of.get(&at).copied().flatten() {
            Some(place) => plan.entry(place),
            None => Entry::of_page(shown, Edit::Added),
        };
        entry.page = Some(shown.key);
        entry.sample = Sample::of(&shown.text);
        after.entry(last).or_default().push(entry);
    }
    after
}
