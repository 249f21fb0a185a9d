//! What lines a published page up with the source that it was made from, whatever people have done to it since.
//!
//! It holds the source's text, but of the page only hashes: the page itself is where results are kept.

mod named;

use std::borrow::Borrow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::align::{ALIKE, Pairs};
use super::likeness::{Sample, Traits, kinship};
use super::page::{Format, Key, Kind, Page, Piece};

/// A piece that holds this much of a result's sample is a part of that result.
const PART_SHARE: f32 = 0.16;

/// A change here is a change of the state format.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    /// In the order of the page.
    pub(super) pieces: Vec<Entry>,
    /// Each address that was repaired, with the source's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) links: BTreeMap<String, String>,
    /// The job's further names for labels, by which the page is cut.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// The results of blocks that have left the page, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) retired: Vec<Known>,
}

/// A block's result. A change here is a change of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    #[serde(flatten)]
    pub(super) entry: Entry,
    pub(super) result: String,
    /// The later parts of a result that a person split, with their markers.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) rest: String,
    /// The blocks after this one that a person joined to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) joined: Vec<Entry>,
    /// It is in a published page.
    #[serde(skip)]
    pub(super) is_live: bool,
    /// Of the page that it was read from.
    #[serde(skip)]
    pub(super) format: Option<Format>,
}

/// A piece of the source, a piece of the page, or one of each.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Key>,
    /// In a catalogue, what names its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Key>,
    /// The source's text, if it is a block.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The source's markers before and after its text. Where the page has others, they are a person's.
    /// In a catalogue, `head` has the source's comments.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub head: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tail: String,
    /// Its place among the source's pieces, if the page has them in another order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<usize>,
    /// It is in a list whose order is a person's. Records that have no `place` say only this.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sorted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<Key>,
    #[serde(default, skip_serializing_if = "Sample::is_empty")]
    pub sample: Sample,
    /// A model wrote it with a person's text as `was`, or with a result that was written so.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guided: bool,
    /// What a person did, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
    /// The glossary's terms that a model's result was made with.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<Key>,
    /// It counts only while there is no `edit`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub doubt: Option<Mark>,
    /// How often people have corrected their own result, wherever it stood. It tells the later of two corrections.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub revision: u32,
    /// A merge lined it up, but no record knows what a person wrote here, which may be for a newer source.
    #[serde(skip)]
    pub is_unrecorded: bool,
}

/// The mark in state of a result that was published in doubt.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mark {
    pub reason: String,
    /// It was made on a side branch, so a person who lands it has settled it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub proposed: bool,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Edit {
    Corrected,
    /// This piece of the page is the rest of the result before it.
    Split,
    /// This piece of the page has no source.
    Added,
    /// The result of this piece of the source is part of the one before it.
    Joined,
    /// It went as its neighbour was rewritten, and nothing shows whether it was joined to that or removed.
    Vanished,
    /// The page leaves this piece of the source out.
    Removed,
}

/// What a person wrote for a piece of the source, in the commit that changed that piece.
pub struct Given(Entry);

/// An entry, as the page has it now.
#[derive(Clone)]
pub(super) struct Link {
    pub entry: Entry,
    /// Its place among the page's pieces.
    pub at: Option<usize>,
    /// A person wrote it since the memory was made.
    is_fresh: bool,
    /// How much of the earlier result it still holds, if it is fresh.
    kept_share: f32,
}

impl Entry {
    fn blank(kind: Kind, edit: Option<Edit>) -> Self {
        Self {
            kind,
            source: None,
            name: None,
            text: String::new(),
            head: String::new(),
            tail: String::new(),
            place: None,
            sorted: false,
            guided: false,
            page: None,
            sample: Sample::default(),
            edit,
            revision: 0,
            is_unrecorded: false,
            terms: Vec::new(),
            doubt: None,
        }
    }

    pub fn of_source(source: &Page, piece: &Piece, edit: Option<Edit>) -> Self {
        let comments = piece.leaf.as_ref().map(|leaf| leaf.comments());
        Self {
            source: Some(piece.key),
            name: piece.leaf.as_ref().and(piece.id),
            text: piece.words().to_owned(),
            head: comments.unwrap_or_else(|| source.head(piece).to_owned()),
            tail: source.tail(piece).to_owned(),
            ..Self::blank(piece.kind, edit)
        }
    }

    pub fn is_joined(&self) -> bool {
        matches!(self.edit, Some(Edit::Joined | Edit::Vanished))
    }

    pub fn of_page(piece: &Piece, edit: Edit) -> Self {
        Self::blank(piece.kind, Some(edit)).showing(piece)
    }

    pub fn showing(mut self, piece: &Piece) -> Self {
        self.page = Some(piece.key);
        match piece.leaf {
            Some(_) => self.name = piece.id,
            None => self.sample = Sample::of(piece.words()),
        }
        self
    }

    /// The key that a piece of the page has if it shows this text for the entry.
    pub fn key_of(&self, result: &str) -> Key {
        match self.name {
            Some(name) => Key::of_bytes(result).under(name),
            None => Key::of_words(result),
        }
    }

    /// Becomes another entry, but keeps its own place in the source's order.
    pub fn replace(&mut self, mut other: Self) {
        other.place = self.place;
        other.sorted = self.sorted;
        *self = other;
    }
}

impl Link {
    fn stray(page: &Page, at: usize, edit: Edit) -> Self {
        Self {
            entry: Entry::of_page(&page.pieces[at], edit),
            at: Some(at),
            is_fresh: true,
            kept_share: 0.0,
        }
    }

    /// Whether a person wrote it, and the source, which has these keys, no longer has what it stood for.
    fn is_orphan(&self, standing: &HashSet<Key>) -> bool {
        self.is_fresh && self.entry.source.is_none_or(|key| !standing.contains(&key))
    }
}

impl Memory {
    /// Takes in what people have done to the page.
    pub fn follow(&mut self, page: &Page) {
        self.set(self.line_up(page));
    }

    fn set(&mut self, links: Vec<Link>) {
        self.pieces = links.into_iter().map(|link| link.entry).collect();
    }

    fn sources(&self) -> HashSet<Key> {
        self.pieces.iter().filter_map(|it| it.source).collect()
    }

    /// Takes in the results that the other side of a merge has put in the page. Says whether there were any.
    pub fn merge(&mut self, other: &Self, page: &Page) -> bool {
        let theirs = other.line_up(page);
        let results = theirs.chunk_by(|_, next| next.entry.is_joined());
        let results: HashMap<_, _> = results.map(|links| (links[0].at, links)).collect();
        let mut links = Vec::new();
        let mut has_taken = false;
        let mut is_replaced = false;
        for mut link in self.line_up(page) {
            // The other side knows whether a block that has gone was joined to its result.
            if is_replaced && link.entry.is_joined() {
                continue;
            }
            let mut joined: &[Link] = &[];
            is_replaced = false;
            if link.is_fresh
                && let Some([first, rest @ ..]) = results.get(&link.at)
                && !first.is_fresh
            {
                link.entry.replace(first.entry.clone());
                joined = rest;
                is_replaced = true;
                has_taken = true;
            }
            link.entry.is_unrecorded = link.is_fresh && !is_replaced;
            links.push(link);
            links.extend_from_slice(joined);
        }
        if has_taken {
            self.set(links);
        }
        has_taken
    }

    /// Whether a person wrote anything that may be meant for this newer source, which only history can tell.
    pub fn may_hold_given(&self, source: &Page, page: &Page) -> bool {
        let standing = source.key_set();
        // A label that has no entry may only be older than the record of labels.
        let is_new_label =
            |link: &Link| link.entry.kind == Kind::Label && link.entry.source.is_none();
        !standing.is_subset(&self.sources())
            && self
                .line_up(page)
                .iter()
                .any(|link| link.is_orphan(&standing) && !is_new_label(link))
    }

    /// What one commit wrote in the page for what it changed in the source. Each is given as it was before and after.
    pub fn given(
        &self,
        [old_source, source]: [&Page; 2],
        [old_page, page]: [&Page; 2],
    ) -> Vec<Given> {
        let mut then = self.clone();
        then.order_as(old_source);
        then.accept(old_source, old_page);
        then.order_as(source);
        then.accept_since(source, page, Some(old_source));
        let [had, has, showed] = [old_source, source, old_page].map(Page::key_set);
        let is_new = |entry: &Entry| {
            entry
                .source
                .is_some_and(|key| has.contains(&key) && !had.contains(&key))
                && entry.page.is_some_and(|key| !showed.contains(&key))
        };
        then.pieces.into_iter().filter(is_new).map(Given).collect()
    }

    /// Gives each entry the place of its piece in another version of the source, where that may have moved or changed.
    fn order_as(&mut self, source: &Page) {
        if source.is_catalogue() {
            return;
        }
        let mut place = None;
        let mut entries = Vec::from_iter(self.pieces.iter_mut().map(|entry| {
            place = entry.place.or(place);
            (place, entry)
        }));
        entries.sort_by_key(|(place, _)| *place);
        let old_keys = Vec::from_iter(entries.iter().map(|(_, entry)| entry.source));
        let new_keys = source.keys();
        let old = Vec::from_iter(entries.iter().map(|(_, entry)| Traits::new(&entry.text)));
        let new = Traits::of_all(&source.pieces);
        let likeness = |here: usize, there: usize| {
            old_keys[here].and(kinship(entries[here].1.kind, source.pieces[there].kind))?;
            Some(new[there].likeness(&old[here]))
        };
        let mut pairs = Pairs::of_unique(&old_keys, &new_keys, source);
        pairs.add_equal(&old_keys, &new_keys, source);
        pairs.add_alike(&likeness);
        pairs.fill(&likeness);
        for ((_, entry), place) in entries.into_iter().zip(pairs.left) {
            entry.place = place;
        }
    }

    /// Takes in what people have done to the page, with these, newest first, as results of their newer sources.
    /// Anything else that a person changed corrects the version that it was made on.
    pub fn take_given(&mut self, source: &Page, page: &Page, mut given: Vec<Given>) {
        if page.is_catalogue() {
            return self.take_given_by_name(page, given);
        }
        // What is copied, and is the same on both sides, can be nothing but the source's.
        let copies = source.pieces.iter().filter(|piece| !piece.is_block);
        given.extend(
            copies.map(|piece| Given(Entry::of_source(source, piece, None).showing(piece))),
        );
        let standing = source.key_set();
        let mut links = self.line_up(page);
        let linked: HashSet<_> = links.iter().filter_map(|link| link.entry.source).collect();
        given.retain(|Given(entry)| entry.source.is_some_and(|key| !linked.contains(&key)));
        let traits = Traits::of_all(&page.pieces);
        // A result that was corrected again in a later commit is still known by its letters.
        for is_exact in [true, false] {
            for place in 0..links.len() {
                let link = &links[place];
                let Some(at) = link.at.filter(|_| link.is_fresh) else {
                    continue;
                };
                let is_it = |Given(entry): &Given| {
                    entry.page == link.entry.page
                        || (!is_exact && entry.sample.share_in(&traits[at], None) >= ALIKE)
                };
                let Some(found) = given.iter().position(is_it) else {
                    continue;
                };
                if !link.is_orphan(&standing) {
                    // It was taken for the correction of another block, which is then the addition beside it.
                    let entry = link.entry.clone();
                    let mut beside = links[place.saturating_sub(1)..].iter_mut().take(3);
                    let Some(other) = beside.find(|it| it.is_fresh && it.entry.source.is_none())
                    else {
                        continue;
                    };
                    other.entry = entry.showing(&page.pieces[other.at.unwrap_or(at)]);
                }
                let Given(entry) = given.remove(found);
                links[place].entry.replace(entry.showing(&page.pieces[at]));
                links[place].is_fresh = false;
            }
        }
        self.set(links);
    }

    /// Takes what people wrote in the page as results of this source, lining the two up by their structure.
    pub fn accept(&mut self, source: &Page, page: &Page) {
        self.accept_since(source, page, None);
    }

    /// The same for only those pieces of the source that it did not have `before`.
    fn accept_since(&mut self, source: &Page, page: &Page, before: Option<&Page>) {
        if page.is_catalogue() {
            return self.accept_by_name(source, page, before);
        }
        let mut all = self.line_up(page);
        let links = in_source_order(Vec::from_iter(&mut all));
        let is_open = |link: &Link| link.is_fresh && link.entry.edit != Some(Edit::Split);
        let mut settled = before.map(Page::key_set).unwrap_or_default();
        for link in &links {
            match link.entry.source {
                Some(key) if is_open(link) => settled.remove(&key),
                Some(key) => settled.insert(key),
                None => false,
            };
        }
        // A piece that is the same on both sides, as a fence is, pairs by itself.
        let key = |link: &Link| {
            if is_open(link) {
                link.entry.page
            } else {
                link.entry.source
            }
        };
        let keys = Vec::from_iter(links.iter().map(|link| key(link)));
        let ours = Traits::of_all(&source.pieces);
        let theirs = Traits::of_all(&page.pieces);
        let pairs = Pairs::in_order(&source.keys(), &keys, &|here, there| {
            let piece = &source.pieces[here];
            let link = &links[there];
            if !is_open(link) || settled.contains(&piece.key) {
                return None;
            }
            let at = link.at?;
            let other = &page.pieces[at];
            let is_same_place = link.entry.source == Some(piece.key)
                || (piece.id.is_some() && piece.id == other.id);
            let fit = kinship(piece.kind, other.kind)?
                * if piece.level == other.level { 2.0 } else { 0.2 };
            Some(fit + ours[here].resemblance(&theirs[at]) + f32::from(is_same_place))
        });
        let paired = pairs.right.iter().flatten();
        let taken: HashSet<_> = paired.map(|here| Some(source.pieces[*here].key)).collect();
        for (link, partner) in links.into_iter().zip(pairs.right) {
            let Some(at) = link.at else { continue };
            let shown = &page.pieces[at];
            let entry = &mut link.entry;
            match partner.map(|here| &source.pieces[here]) {
                Some(piece) if entry.source != Some(piece.key) => {
                    let is_theirs = entry.edit.is_some() && entry.page != Some(piece.key);
                    let edit = is_theirs.then_some(Edit::Corrected);
                    entry.replace(Entry::of_source(source, piece, edit).showing(shown));
                    // An older translation may lack a container that it is about to get, so the source's markers win.
                    if before.is_none()
                        && shown.kind == piece.kind
                        && shown.indent.len() < piece.indent.len()
                    {
                        page.head(shown).clone_into(&mut entry.head);
                    }
                }
                None if link.is_fresh && taken.contains(&entry.source) => {
                    *entry = Entry::of_page(shown, Edit::Added);
                }
                _ => {}
            }
        }
        self.set(all);
    }

    /// Whether a person wrote, removed or moved any piece, be it retired.
    pub fn has_peoples_work(&self) -> bool {
        let retired = self.retired.iter().map(|known| &known.entry);
        let mut entries = self.pieces.iter().chain(retired);
        entries.any(|entry| entry.edit.is_some() || entry.place.is_some() || entry.sorted)
    }

    /// Whether a person wrote a piece that this page lacks.
    pub fn has_words_beyond(&self, page: &Page) -> bool {
        let shown = page.key_set();
        let theirs = self.pieces.iter().filter(|entry| entry.edit.is_some());
        theirs
            .filter_map(|entry| entry.page)
            .any(|key| !shown.contains(&key))
    }

    /// Forgets which pieces people wrote, for a page that is known to be a render's.
    pub fn disown(&mut self) {
        self.pieces.iter_mut().for_each(|entry| entry.edit = None);
    }

    /// The lines at which the source has blocks with no counterpart in the page.
    pub fn missing(&self, source: &Page) -> Vec<usize> {
        let known = self.sources();
        let pieces = source.pieces.iter().zip(source.line_numbers());
        pieces
            .filter(|(piece, _)| piece.is_block && !known.contains(&piece.key))
            .map(|(_, line)| line)
            .collect()
    }

    /// Whether the page stands for every piece of this source, and for no other.
    pub fn covers(&self, source: &Page) -> bool {
        let mut ours = Vec::from_iter(self.pieces.iter().filter_map(|entry| entry.source));
        let mut wanted = Vec::from_iter(source.pieces.iter().map(|piece| piece.key));
        ours.sort_unstable();
        wanted.sort_unstable();
        ours == wanted
    }

    /// Finds each entry in the page, and makes entries for what people have added.
    pub(super) fn line_up(&self, page: &Page) -> Vec<Link> {
        let mut links = if page.is_catalogue() {
            self.line_up_by_name(page)
        } else {
            self.line_up_by_likeness(page)
        };
        for link in &mut links {
            link.is_fresh |= std::mem::take(&mut link.entry.is_unrecorded) && link.at.is_some();
        }
        links
    }

    fn line_up_by_likeness(&self, page: &Page) -> Vec<Link> {
        let traits = Traits::of_all(&page.pieces);
        let pairs = self.pair(page, &traits);
        let count = page.pieces.len();
        let mut is_taken = Vec::from_iter(pairs.right.iter().map(Option::is_some));
        // For each entry, its pieces of the page: several if a person has just split it.
        let mut spans = Vec::new();
        for (entry, partner) in self.pieces.iter().zip(&pairs.left) {
            spans.push(partner.map(|at| {
                let is_part = |other: &usize| {
                    !is_taken[*other]
                        && entry.page != Some(page.pieces[at].key)
                        && entry.edit != Some(Edit::Added)
                        && page.pieces[*other].kind.is_running_text()
                        && entry.sample.share_in(&traits[*other], Some(&traits[at])) >= PART_SHARE
                };
                let first = at - (0..at).rev().take_while(is_part).count();
                let end = at + 1 + (at + 1..count).take_while(is_part).count();
                is_taken[first..end].fill(true);
                (at, first..end)
            }));
        }
        let added = |from: usize| {
            let strays = (from..count).take_while(|at| !is_taken[*at]);
            strays.map(|at| Link::stray(page, at, Edit::Added))
        };
        let mut links = Vec::from_iter(added(0));
        for (entry, span) in self.pieces.iter().zip(spans) {
            let mut link = Link {
                entry: entry.clone(),
                at: None,
                is_fresh: !entry.sample.is_empty(),
                kept_share: 0.0,
            };
            let Some((at, parts)) = span else {
                if link.entry.page.take().is_some() {
                    link.entry.edit = Some(Edit::Removed);
                }
                if entry.source.is_some() {
                    links.push(link);
                }
                continue;
            };
            link.at = Some(parts.start);
            link.is_fresh = entry.page != Some(page.pieces[at].key);
            if link.is_fresh {
                link.entry = link.entry.showing(&page.pieces[parts.start]);
                if entry.edit == Some(Edit::Corrected) {
                    link.entry.revision = entry.revision.saturating_add(1);
                }
                link.entry.edit.get_or_insert(Edit::Corrected);
                link.kept_share = entry.sample.share_in(&traits[at], None);
            }
            links.push(link);
            links.extend((parts.start + 1..parts.end).map(|at| Link::stray(page, at, Edit::Split)));
            links.extend(added(parts.end));
        }
        find_joins(&mut links, &traits);
        links
    }

    /// Pairs the entries with the pieces of the page.
    fn pair(&self, page: &Page, traits: &[Traits]) -> Pairs {
        // A label pairs only with a label, whatever its words.
        let apart = |key: Key, kind: Kind| {
            if kind == Kind::Label {
                key.under(key)
            } else {
                key
            }
        };
        let are_apart = |here: usize, there: usize| {
            (self.pieces[here].kind == Kind::Label) != (page.pieces[there].kind == Kind::Label)
        };
        let keys = Vec::from_iter(self.pieces.iter().map(|it| Some(apart(it.page?, it.kind))));
        let shown = Vec::from_iter(page.pieces.iter().map(|it| Some(apart(it.key, it.kind))));
        let mut pairs = Pairs::of_unique(&keys, &shown, page);
        pairs.add_equal(&keys, &shown, page);
        // A block that was both corrected and moved is known by its letters, unless they are still in its old place.
        let likeness = |here: usize, there: usize| {
            let likeness = self.pieces[here].sample.likeness(&traits[there]);
            let is_cell = page.pieces[there].kind == Kind::Cell;
            (likeness >= ALIKE && !is_cell && !are_apart(here, there)).then_some(likeness)
        };
        pairs.fill(&likeness);
        pairs.add_alike(&likeness);
        let sources = Vec::from_iter(self.pieces.iter().map(|entry| Traits::new(&entry.text)));
        pairs.fill(&|here, there| {
            let entry = &self.pieces[here];
            let piece = &page.pieces[there];
            entry.page.filter(|_| !are_apart(here, there))?;
            let share = entry.sample.share_in(&traits[there], None);
            let fit = kinship(entry.kind, piece.kind)
                .or((share >= ALIKE && piece.kind.holds_text()).then_some(0.1))?;
            let shape = if entry.text.is_empty() {
                0.0
            } else {
                sources[here].resemblance(&traits[there])
            };
            Some(fit + 3.0 * share + shape)
        });
        // One block has gone and another has come elsewhere, with many of its letters or with all of its code and links.
        pairs.add_alike(&|here, there| {
            let entry = &self.pieces[here];
            entry.page?;
            kinship(entry.kind, page.pieces[there].kind).filter(|_| entry.kind != Kind::Cell)?;
            let share = entry.sample.share_in(&traits[there], None);
            let is_it = share >= 2.0 * PART_SHARE || sources[here].has_constants_of(&traits[there]);
            is_it.then_some(ALIKE + share)
        });
        pairs
    }
}

/// Undoes the moves that are recorded. What has no place of its own stays after the entry that it follows.
pub(super) fn in_source_order<L: Borrow<Link>>(links: Vec<L>) -> Vec<L> {
    let mut placed = Vec::new();
    let mut place = None;
    for link in links {
        let entry = &link.borrow().entry;
        if !entry.is_joined() {
            place = entry.place.or(place);
        }
        placed.push((place, link));
    }
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, link)| link).collect()
}

/// A block that has just gone from beside one that was just rewritten has been joined to it.
fn find_joins(links: &mut [Link], traits: &[Traits]) {
    let has_gone = |link: &Link| {
        link.is_fresh && link.entry.edit == Some(Edit::Removed) && link.entry.kind.is_running_text()
    };
    let host = |link: &Link| {
        let is_rewritten = link.is_fresh
            && link.entry.edit == Some(Edit::Corrected)
            && link.entry.kind.is_running_text();
        link.at.filter(|_| is_rewritten)
    };
    // A light correction beside a deletion keeps most of the block's letters, and gains none of the other's.
    let shows_in =
        |gone: &Link, at: usize| gone.entry.sample.share_in(&traits[at], None) >= 2.0 * PART_SHARE;
    let is_in = |gone: &Link, host: &Link, at: usize| shows_in(gone, at) || host.kept_share < 0.5;
    for place in 0..links.len() {
        let Some(at) = host(&links[place]) else {
            continue;
        };
        let is_member =
            |other: &usize| has_gone(&links[*other]) && is_in(&links[*other], &links[place], at);
        let first = place - (0..place).rev().take_while(is_member).count();
        let last = place + (place + 1..links.len()).take_while(is_member).count();
        let page = links[place].entry.page;
        let sample = links[place].entry.sample.clone();
        let is_evident = (first..=last).all(|other| other == place || shows_in(&links[other], at));
        for link in &mut links[first..=last] {
            link.at = None;
            link.entry.page = None;
            link.entry.edit = Some(if is_evident {
                Edit::Joined
            } else {
                Edit::Vanished
            });
        }
        let leader = &mut links[first];
        leader.at = Some(at);
        leader.entry.page = page;
        leader.entry.sample = sample;
        leader.entry.edit = Some(Edit::Corrected);
    }
    for link in links.iter_mut().filter(|link| link.at.is_none()) {
        link.entry.sample = Sample::default();
        link.is_fresh = false;
    }
}
