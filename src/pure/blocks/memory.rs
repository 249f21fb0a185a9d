//! What lines a published page up with the source that it was made from, whatever people have done to it since.
//!
//! It holds the source's text, but of the page only hashes: the page itself is where results are kept.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::align::{fill, inverse, pair, pair_moved};
use super::likeness::{Sample, Traits, kinship};
use super::links;
use super::page::{Key, Kind, Page, Piece};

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
}

/// A piece of the source, a piece of the page, or one of each.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Key>,
    /// The source's text, if it is a block.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// The source's markers before and after its text. Where the page has others, they are a person's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub head: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tail: String,
    /// It is in a list whose order is a person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sorted: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub page: Option<Key>,
    #[serde(default, skip_serializing_if = "Sample::is_empty")]
    pub sample: Sample,
    /// What a person did, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edit: Option<Edit>,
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
        let (text, head, tail, sample) = Default::default();
        Self {
            kind,
            source: None,
            text,
            head,
            tail,
            sorted: false,
            page: None,
            sample,
            edit,
        }
    }

    pub fn of_source(source: &Page, piece: &Piece, edit: Option<Edit>) -> Self {
        let text = if piece.is_block {
            piece.text.clone()
        } else {
            String::new()
        };
        let [head, tail] = [source.head(piece), source.tail(piece)].map(str::to_owned);
        Self {
            source: Some(piece.key),
            text,
            head,
            tail,
            ..Self::blank(piece.kind, edit)
        }
    }

    pub fn is_joined(&self) -> bool {
        matches!(self.edit, Some(Edit::Joined | Edit::Vanished))
    }

    pub fn of_page(piece: &Piece, edit: Edit) -> Self {
        Self::blank(piece.kind, Some(edit)).showing(piece)
    }

    pub fn showing(self, piece: &Piece) -> Self {
        let sample = if piece.is_block {
            Sample::of(&piece.text)
        } else {
            Sample::default()
        };
        Self {
            page: Some(piece.key),
            sample,
            ..self
        }
    }
}

impl Memory {
    /// Cuts the published page, with the source's addresses in place of those that were repaired.
    pub fn read(&self, text: &str, path: &str) -> Page {
        let page = Page::cut(text, path);
        if self.links.is_empty() {
            return page;
        }
        Page::cut(&links::replace(&page, &self.links), path)
    }

    /// Takes in what people have done to the page.
    pub fn follow(&mut self, page: &Page) {
        self.pieces = self
            .line_up(page)
            .into_iter()
            .map(|link| link.entry)
            .collect();
    }

    /// Takes in the results that the other side of a merge has put in the page. Says whether there were any.
    pub fn merge(&mut self, other: &Self, page: &Page) -> bool {
        let theirs = other
            .line_up(page)
            .into_iter()
            .filter(|link| !link.is_fresh);
        let mut theirs: HashMap<_, _> = theirs
            .filter_map(|link| Some((link.at?, link.entry)))
            .collect();
        let mut pieces = Vec::new();
        let mut has_taken = false;
        let mut is_replaced = false;
        for link in self.line_up(page) {
            let entry = link
                .at
                .filter(|_| link.is_fresh)
                .and_then(|at| theirs.remove(&at));
            if link.at.is_some() {
                is_replaced = entry.is_some();
                has_taken |= is_replaced;
            }
            // What looked joined to a block was only removed from beside it.
            if !is_replaced || !link.entry.is_joined() || link.at.is_some() {
                pieces.push(entry.unwrap_or(link.entry));
            }
        }
        if has_taken {
            self.pieces = pieces;
        }
        has_taken
    }

    /// Whether a person wrote anything that may be meant for this newer source, which only history can tell.
    pub fn may_hold_given(&self, source: &Page, page: &Page) -> bool {
        let standing: HashSet<_> = source.pieces.iter().map(|piece| piece.key).collect();
        let known: HashSet<_> = self
            .pieces
            .iter()
            .filter_map(|entry| entry.source)
            .collect();
        let is_open = |link: &Link| {
            link.is_fresh && link.entry.source.is_none_or(|key| !standing.contains(&key))
        };
        !standing.is_subset(&known) && self.line_up(page).iter().any(is_open)
    }

    /// What one commit wrote in the page for what it changed in the source. Each is given as it was before and after.
    pub fn given(
        &self,
        [old_source, source]: [&Page; 2],
        [old_page, page]: [&Page; 2],
    ) -> Vec<Given> {
        let mut then = self.clone();
        then.accept(old_source, old_page);
        then.accept_since(source, page, Some(old_source));
        let keys = |page: &Page| {
            page.keys()
                .into_iter()
                .chain([None])
                .collect::<HashSet<_>>()
        };
        let [had, has, showed] = [old_source, source, old_page].map(keys);
        let is_new = |entry: &Entry| {
            !had.contains(&entry.source)
                && has.contains(&entry.source)
                && !showed.contains(&entry.page)
        };
        then.pieces.into_iter().filter(is_new).map(Given).collect()
    }

    /// Takes in what people have done to the page, with these, newest first, as results of their newer sources.
    /// Anything else that a person changed corrects the version that it was made on.
    pub fn take_given(&mut self, source: &Page, page: &Page, mut given: Vec<Given>) {
        // What is copied, and is the same on both sides, can be nothing but the source's.
        let copies = source.pieces.iter().filter(|piece| !piece.is_block);
        given.extend(
            copies.map(|piece| Given(Entry::of_source(source, piece, None).showing(piece))),
        );
        let standing: HashSet<_> = source.pieces.iter().map(|piece| piece.key).collect();
        let mut links = self.line_up(page);
        let linked: HashSet<_> = links.iter().filter_map(|link| link.entry.source).collect();
        given.retain(|Given(entry)| entry.source.is_some_and(|key| !linked.contains(&key)));
        let traits = Traits::of_all(&page.pieces);
        // A result that was corrected again in a later commit is still known by its letters.
        for is_exact in [true, false] {
            for link in links.iter_mut().filter(|link| link.is_fresh) {
                let is_open = link.entry.source.is_none_or(|key| !standing.contains(&key));
                let Some(at) = link.at.filter(|_| is_open) else {
                    continue;
                };
                let is_it = |Given(entry): &Given| {
                    entry.page == link.entry.page
                        || (!is_exact && entry.sample.share_in(&traits[at], None) >= 0.5)
                };
                if let Some(place) = given.iter().position(is_it) {
                    let Given(entry) = given.remove(place);
                    link.entry = Entry {
                        sorted: link.entry.sorted,
                        ..entry
                    }
                    .showing(&page.pieces[at]);
                    link.is_fresh = false;
                }
            }
        }
        self.pieces = links.into_iter().map(|link| link.entry).collect();
    }

    /// Takes what people wrote in the page as results of this source, lining the two up by their structure.
    pub fn accept(&mut self, source: &Page, page: &Page) {
        self.accept_since(source, page, None);
    }

    /// The same for only those pieces of the source that it did not have `before`.
    fn accept_since(&mut self, source: &Page, page: &Page, before: Option<&Page>) {
        let mut links = self.line_up(page);
        let is_open = |link: &Link| link.is_fresh && link.entry.edit != Some(Edit::Split);
        let mut settled: HashSet<_> = before
            .iter()
            .flat_map(|it| &it.pieces)
            .map(|piece| piece.key)
            .collect();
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
        let keys: Vec<_> = links.iter().map(key).collect();
        let (ours, theirs) = (Traits::of_all(&source.pieces), Traits::of_all(&page.pieces));
        let score = |here: usize, there: usize| {
            let (piece, link) = (&source.pieces[here], &links[there]);
            let old = link.entry.source;
            let at = link
                .at
                .filter(|_| is_open(link) && !settled.contains(&piece.key))?;
            let other = &page.pieces[at];
            let is_same_place =
                old == Some(piece.key) || has_same_id(source.tail(piece), page.tail(other));
            let fit = kinship(piece.kind, other.kind)?
                * if piece.level == other.level { 2.0 } else { 0.2 };
            Some(fit + ours[here].resemblance(&theirs[at]) + f32::from(u8::from(is_same_place)))
        };
        let partners = pair(&source.keys(), &keys, &score);
        let taken: HashSet<_> = source
            .pieces
            .iter()
            .zip(&partners)
            .filter(|it| it.1.is_some())
            .map(|it| it.0.key)
            .collect();
        for (link, partner) in links.iter_mut().zip(inverse(&partners, keys.len())) {
            match (partner.map(|here| &source.pieces[here]), link.at) {
                (Some(piece), Some(at)) if link.entry.source != Some(piece.key) => {
                    let is_theirs = link.entry.edit.is_some() && link.entry.page != Some(piece.key);
                    let edit = is_theirs.then_some(Edit::Corrected);
                    let (shown, sorted) = (&page.pieces[at], link.entry.sorted);
                    link.entry = Entry {
                        sorted,
                        ..Entry::of_source(source, piece, edit)
                    }
                    .showing(shown);
                    // An older translation may lack a container that it is about to get, so the source's markers win.
                    if before.is_none()
                        && shown.kind == piece.kind
                        && shown.indent.len() < piece.indent.len()
                    {
                        page.head(shown).clone_into(&mut link.entry.head);
                    }
                }
                (None, Some(at))
                    if link.is_fresh
                        && link.entry.source.is_some_and(|key| taken.contains(&key)) =>
                {
                    link.entry = Entry::of_page(&page.pieces[at], Edit::Added);
                }
                _ => {}
            }
        }
        self.pieces = links.into_iter().map(|link| link.entry).collect();
    }

    /// Forgets which pieces people wrote, for a page that is known to be a render's.
    pub fn disown(&mut self) {
        self.pieces.iter_mut().for_each(|entry| entry.edit = None);
    }

    /// The lines at which the source has blocks with no counterpart in the page.
    pub fn missing(&self, source: &Page) -> Vec<usize> {
        let known: HashSet<_> = self
            .pieces
            .iter()
            .filter_map(|entry| entry.source)
            .collect();
        let pieces = source.pieces.iter().zip(source.line_numbers());
        pieces
            .filter(|(piece, _)| piece.is_block && !known.contains(&piece.key))
            .map(|(_, line)| line)
            .collect()
    }

    /// Whether the page stands for every piece of this source, and for no other.
    pub fn covers(&self, source: &Page) -> bool {
        let known: HashSet<_> = self
            .pieces
            .iter()
            .filter_map(|entry| entry.source)
            .collect();
        known == source.pieces.iter().map(|piece| piece.key).collect()
    }

    /// Finds each entry in the page, and makes entries for what people have added.
    pub(super) fn line_up(&self, page: &Page) -> Vec<Link> {
        let traits = Traits::of_all(&page.pieces);
        let partners = self.partners(page, &traits);
        let owners = inverse(&partners, page.pieces.len());
        let mut links = Vec::new();
        let strays = |from: usize| (from..page.pieces.len()).take_while(|at| owners[*at].is_none());
        let added = |at: usize, edit| Link {
            entry: Entry::of_page(&page.pieces[at], edit),
            at: Some(at),
            is_fresh: true,
            kept_share: 0.0,
        };
        links.extend(strays(0).map(|at| added(at, Edit::Added)));
        for (entry, partner) in self.pieces.iter().zip(&partners) {
            let Some(at) = *partner else {
                if entry.source.is_some() {
                    let edit = if entry.page.is_some() {
                        Some(Edit::Removed)
                    } else {
                        entry.edit
                    };
                    let entry = Entry {
                        page: None,
                        edit,
                        ..entry.clone()
                    };
                    let is_fresh = !entry.sample.is_empty();
                    links.push(Link {
                        is_fresh,
                        entry,
                        at: None,
                        kept_share: 0.0,
                    });
                }
                continue;
            };
            let is_fresh = entry.page != Some(page.pieces[at].key);
            let mut link = Link {
                entry: entry.clone(),
                at: Some(at),
                is_fresh,
                kept_share: 1.0,
            };
            if !is_fresh {
                links.push(link);
                links.extend(strays(at + 1).map(|at| added(at, Edit::Added)));
                continue;
            }
            let is_part = |other: &usize| {
                entry.edit != Some(Edit::Added)
                    && page.pieces[*other].kind.is_running_text()
                    && entry.sample.share_in(&traits[*other], Some(&traits[at])) >= PART_SHARE
            };
            let is_stray = |other: &usize| owners[*other].is_none();
            let first = (0..at)
                .rev()
                .take_while(|other| is_stray(other) && is_part(other))
                .last()
                .unwrap_or(at);
            let is_earlier_part =
                |link: &mut Link| link.at.is_some_and(|other| (first..at).contains(&other));
            while links.pop_if(is_earlier_part).is_some() {}
            link.entry = Entry {
                edit: entry.edit.or(Some(Edit::Corrected)),
                ..link.entry.showing(&page.pieces[first])
            };
            links.push(Link {
                at: Some(first),
                kept_share: entry.sample.share_in(&traits[at], None),
                ..link
            });
            let last = strays(at + 1).take_while(is_part).last().unwrap_or(at);
            links.extend((first + 1..=last).map(|at| added(at, Edit::Split)));
            links.extend(strays(last + 1).map(|at| added(at, Edit::Added)));
        }
        find_joins(&mut links, &traits);
        links
    }

    /// For each entry, its piece of the page.
    fn partners(&self, page: &Page, traits: &[Traits]) -> Vec<Option<usize>> {
        let keys: Vec<_> = self.pieces.iter().map(|entry| entry.page).collect();
        let mut same = pair(&keys, &page.keys(), &|_, _| None);
        pair_moved(&keys, &page.keys(), &mut same);
        let sources: Vec<_> = self
            .pieces
            .iter()
            .map(|entry| Traits::new(&entry.text))
            .collect();
        fill(&same, page.pieces.len(), &|here, there| {
            let (entry, piece) = (&self.pieces[here], &page.pieces[there]);
            entry.page?;
            let share = entry.sample.share_in(&traits[there], None);
            let fit = kinship(entry.kind, piece.kind)
                .or((share >= 0.5 && piece.kind.holds_text()).then_some(0.1))?;
            let shape = if entry.text.is_empty() {
                0.0
            } else {
                sources[here].resemblance(&traits[there])
            };
            Some(fit + 3.0 * share + shape)
        })
    }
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
        let first = (0..place)
            .rev()
            .take_while(is_member)
            .last()
            .unwrap_or(place);
        let last = (place + 1..links.len())
            .take_while(is_member)
            .last()
            .unwrap_or(place);
        let (page, sample) = (links[place].entry.page, links[place].entry.sample.clone());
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
        leader.entry = Entry {
            page,
            sample,
            edit: Some(Edit::Corrected),
            ..leader.entry.clone()
        };
    }
    for link in links.iter_mut().filter(|link| link.at.is_none()) {
        link.entry.sample = Sample::default();
        link.is_fresh = false;
    }
}

fn has_same_id(one: &str, other: &str) -> bool {
    links::explicit_id(one).is_some_and(|id| links::explicit_id(other) == Some(id))
}
