//! Lines a catalogue up with its source. Each piece has a name, so nothing is paired by place or by likeness.

use foldhash::{HashMap, HashSet};

use super::{Edit, Entry, Given, Link, Memory};
use crate::pure::blocks::catalogue::{self, Clash, Leaf, Shapes, Syntax};
use crate::pure::blocks::page::{Format, Key, Page, Piece};

impl Memory {
    pub(super) fn line_up_by_name(&self, page: &Page) -> Vec<Link> {
        let mut places =
            HashMap::from_iter(page.pieces.iter().enumerate().map(|(at, it)| (it.id, at)));
        let mut links = Vec::new();
        for entry in self.pieces.iter().filter(|entry| entry.name.is_some()) {
            let shown = places.get(&entry.name).map(|at| &page.pieces[*at]);
            // A string that was emptied has no translation, as translators' tools have it.
            let is_emptied = !entry.text.is_empty() && shown.is_some_and(is_blank);
            if is_emptied || (shown.is_none() && entry.source.is_none()) {
                continue;
            }
            let mut link = Link {
                entry: entry.clone(),
                at: places.remove(&entry.name),
                is_fresh: shown.is_some_and(|piece| entry.page != Some(piece.key)),
                kept_share: 0.0,
            };
            link.entry.page = shown.map(|piece| piece.key);
            if shown.is_none() {
                link.entry.edit = Some(Edit::Removed);
            } else if link.is_fresh && entry.source.is_some() {
                let is_again = entry.edit == Some(Edit::Corrected);
                link.entry.revision = entry.revision.saturating_add(u32::from(is_again));
                link.entry.edit = Some(Edit::Corrected);
            }
            links.push(link);
        }
        let strays = (0..page.pieces.len()).filter(|at| places.contains_key(&page.pieces[*at].id));
        links.extend(strays.map(|at| Link::stray(page, at, Edit::Added)));
        links
    }

    /// Lines the page up, and takes what it has under a key that is new to it as the result of that key.
    pub(in crate::pure::blocks) fn line_up_with(&self, source: &Page, page: &Page) -> Vec<Link> {
        let mut links = self.line_up_by_name(page);
        take(&mut links, source, page, |link, _| {
            link.entry.source.is_none()
        });
        links
    }

    pub(super) fn accept_by_name(&mut self, source: &Page, page: &Page, before: Option<&Page>) {
        let settled = before.map(Page::key_set).unwrap_or_default();
        let mut links = self.line_up_by_name(page);
        take(&mut links, source, page, |link, piece| {
            (link.is_fresh || link.entry.source.is_none()) && !settled.contains(&piece.key)
        });
        self.set(links);
    }

    /// `given` is newest first.
    pub(super) fn take_given_by_name(&mut self, page: &Page, given: Vec<Given>) {
        let mut newest = HashMap::from_iter(given.into_iter().rev().map(|Given(it)| (it.name, it)));
        let mut links = self.line_up_by_name(page);
        for link in links.iter_mut().filter(|link| link.is_fresh) {
            if let Some(mut entry) = newest.remove(&link.entry.name) {
                if entry.page != link.entry.page {
                    entry.edit = Some(Edit::Corrected);
                }
                entry.page = link.entry.page;
                link.entry = entry;
            }
        }
        self.set(links);
    }
}

fn is_blank(piece: &Piece) -> bool {
    piece.leaf.as_deref().is_some_and(Leaf::is_blank)
}

/// Makes the page's values the results of the source's that have their names, where `is_open` allows.
fn take(
    links: &mut Vec<Link>,
    source: &Page,
    page: &Page,
    is_open: impl Fn(&Link, &Piece) -> bool,
) {
    let by_name = HashMap::from_iter(source.pieces.iter().map(|piece| (piece.id, piece)));
    let mut found = Vec::new();
    for link in links.iter_mut() {
        if let (Some(at), Some(&piece)) = (link.at, by_name.get(&link.entry.name))
            && link.entry.source != Some(piece.key)
            && is_open(link, piece)
            && is_translation(&page.pieces[at], piece, page.format)
        {
            found.push((link, piece, &page.pieces[at]));
        }
    }
    // Tools and developers start a translation from a copy of the source. Among real ones, a copy is a name.
    let blocks = found.iter().filter(|(_, piece, _)| piece.is_block);
    let copies = blocks
        .clone()
        .filter(|(_, piece, shown)| piece.text == shown.text);
    let is_english = source
        .catalogue
        .as_ref()
        .is_some_and(|it| it.locale.is_english());
    let is_copied = 2 * copies.count() > blocks.count() && !is_english;
    let mut written = HashSet::default();
    for (link, piece, shown) in found {
        let edit = (piece.text != shown.text).then_some(Edit::Corrected);
        if edit.is_some() || !piece.is_block || !is_copied {
            link.entry = Entry::of_source(source, piece, edit).showing(shown);
            written.extend(piece.id);
        }
    }
    let strays = links
        .iter()
        .filter(|link| link.entry.source.is_none() && !by_name.contains_key(&link.entry.name));
    let shapes = Shapes::of(strays.filter_map(|link| page.pieces[link.at?].leaf.as_deref()));
    let linked = HashSet::from_iter(links.iter().map(|link| link.entry.name));
    for piece in source
        .pieces
        .iter()
        .filter(|piece| !linked.contains(&piece.id))
    {
        let is_spared =
            |leaf: &Leaf| shapes.clash(leaf) == Some(Clash::Covered) || is_optional(leaf, &written);
        if piece.leaf.as_deref().is_some_and(is_spared) {
            links.push(Link {
                entry: Entry::of_source(source, piece, Some(Edit::Removed)),
                at: None,
                is_fresh: false,
                kept_share: 0.0,
            });
        }
    }
}

/// A fuzzy text is a tool's guess, which programs do not use. An empty one is meant only in place of a mark or a number.
fn is_translation(shown: &Piece, source: &Piece, format: Format) -> bool {
    let may_be_blank = !source.is_block
        && !source.text.contains(['{', '%'])
        && format != Format::Catalogue(Syntax::Gettext);
    shown
        .leaf
        .as_ref()
        .is_some_and(|leaf| !leaf.is_fuzzy && (may_be_blank || !leaf.is_blank()))
}

/// Whether it is a plural form that programs do without, and the page has the form that serves for it.
fn is_optional(leaf: &Leaf, written: &HashSet<Key>) -> bool {
    leaf.form.as_ref().is_some_and(|form| form.is_optional) && {
        let mut path = leaf.path.clone();
        path.last_mut()
            .into_iter()
            .for_each(|last| last.name = "other".to_owned());
        written.contains(&catalogue::name_of(&path))
    }
}
