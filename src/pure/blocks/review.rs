//! What a person should read of a page: the results that are in doubt, and each change beside its source.

use serde::Serialize;

use super::align::Pairs;
use super::answer::Answers;
use super::catalogue::Syntax;
use super::content::{Glossary, Landing};
use super::likeness::{Traits, kinship};
use super::memory::{Entry, Mark, Memory};
use super::page::{Format, Key, Page, Piece};
use super::plan::{Action, Plan};

/// A result that is in doubt, and that no person has edited.
#[derive(Serialize)]
pub struct Doubted {
    /// In the published page.
    pub line: usize,
    pub reason: String,
    pub source: String,
    pub result: String,
    #[serde(skip)]
    pub landing: Landing,
    /// Of its source and its result.
    #[serde(skip)]
    keys: [Option<Key>; 2],
}

/// A piece that one version of a page has, and another lacks or has otherwise.
#[derive(Serialize)]
pub struct Change {
    /// In the new page, or in the old if the piece has gone.
    pub line: usize,
    /// In a catalogue, the string's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The old result was a person's.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaces_correction: bool,
    /// Only a block has one.
    pub source: Option<String>,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Doubted {
    pub fn is_among(&self, answers: &Answers) -> bool {
        self.keys[0].is_some_and(|source| answers.contains_key(&source))
    }
}

impl Plan {
    /// Notes in the entries of a model's results the terms that they were made with, and what is in doubt.
    pub(super) fn mark(&self, entries: &mut [Entry], answers: &Answers) {
        let mut marks = foldhash::HashMap::default();
        for (piece, step) in self.source.pieces.iter().zip(&self.steps) {
            match (step.action, answers.get(&piece.key)) {
                (Action::Ask, Some(answer)) => {
                    // In a `.po` file the flag `fuzzy` stands until a person takes it off.
                    let is_flagged = self.source.format == Format::Catalogue(Syntax::Gettext);
                    let proposed = self.brief.landing == Landing::Proposed && !is_flagged;
                    let suspicion = self.brief.suspect(&piece.text, answer);
                    let doubt = suspicion.map(|why| Mark {
                        reason: why.to_string(),
                        proposed,
                    });
                    marks.insert(piece.key, (self.brief.glossary.keys(&piece.text), doubt));
                }
                (Action::Keep(old), _) if self.olds[old].entry.edit.is_none() => {
                    let Entry { terms, doubt, .. } = &self.olds[old].entry;
                    let mut doubt = doubt.clone();
                    if let Some(mark) = &doubt
                        && *terms != self.brief.glossary.keys(&piece.text)
                    {
                        // The term that it lacked may have left the glossary.
                        let proposed = mark.proposed;
                        let result = self.texts(&self.olds[old]).join("\n\n");
                        doubt = self.brief.suspect(&piece.text, &result).map(|why| Mark {
                            reason: why.to_string(),
                            proposed,
                        });
                    }
                    marks.entry(piece.key).or_insert((terms.clone(), doubt));
                }
                _ => {}
            }
        }
        for entry in entries.iter_mut().filter(|entry| entry.edit.is_none()) {
            if let Some((terms, doubt)) = entry.source.and_then(|key| marks.get(&key)) {
                entry.terms.clone_from(terms);
                entry.doubt.clone_from(doubt);
            }
        }
    }
}

impl Memory {
    /// The doubts that stand in the published page, whose text this is.
    pub fn doubts(&self, text: &str, path: &str) -> Vec<Doubted> {
        if self.pieces.iter().all(|entry| entry.doubt.is_none()) {
            return Vec::new();
        }
        let page = self.read(text, path);
        let lines = page.line_numbers();
        let mut doubts = Vec::new();
        for link in self.line_up(&page) {
            let entry = link.entry;
            if let (Some(mark), Some(at), None) = (entry.doubt, link.at, entry.edit) {
                doubts.push(Doubted {
                    line: lines[at],
                    reason: mark.reason,
                    source: entry.text,
                    result: page.pieces[at].text.clone(),
                    landing: if mark.proposed {
                        Landing::Proposed
                    } else {
                        Landing::Direct
                    },
                    keys: [entry.source, entry.page],
                });
            }
        }
        doubts.sort_by_key(|doubt| doubt.line);
        doubts
    }

    /// Whether it has this very result for this very block.
    pub fn has(&self, doubted: &Doubted) -> bool {
        self.pieces
            .iter()
            .any(|entry| [entry.source, entry.page] == doubted.keys)
    }

    /// Takes every result as sound, and as made with these terms.
    pub fn settle(&mut self, glossary: &Glossary) {
        for entry in &mut self.pieces {
            entry.doubt = None;
            if entry.edit.is_none() {
                entry.terms = glossary.keys(&entry.text);
            }
        }
    }

    /// Whether the page has the flag `fuzzy` for a doubt that is settled.
    pub fn has_idle_flag(&self, page: &Page) -> bool {
        let is_flagged = |piece: &&Piece| piece.leaf.as_ref().is_some_and(|leaf| leaf.is_fuzzy);
        let flagged = page.pieces.iter().filter(is_flagged);
        let flagged = foldhash::HashSet::from_iter(flagged.map(|piece| Some(piece.key)));
        let is_settled = |entry: &Entry| entry.edit.is_none() && entry.doubt.is_none();
        self.pieces
            .iter()
            .any(|entry| is_settled(entry) && flagged.contains(&entry.page))
    }

    /// What differs between two versions of the page. This memory is the new one's, and `before` the old one's.
    /// A result that stayed while its source changed is a change too.
    pub fn changes(&self, before: &Self, [old, new]: [&str; 2], path: &str) -> Vec<Change> {
        let mut entries = foldhash::HashMap::default();
        for link in self.line_up(&self.read(new, path)) {
            entries.extend(link.at.map(|at| (at, link.entry)));
        }
        let known: foldhash::HashSet<_> = before.pieces.iter().map(|it| it.source).collect();
        let links = before.line_up(&before.read(old, path)).into_iter();
        let corrected: foldhash::HashSet<_> = links
            .filter_map(|link| link.entry.edit.and(link.at))
            .collect();
        let key = |piece: &Piece| {
            let steps = piece.leaf.as_ref()?.path.iter();
            Some(Vec::from_iter(steps.map(|step| step.name.as_str())).join("."))
        };
        let old = Page::cut(old, path);
        let new = Page::cut(new, path);
        let old_traits = Traits::of_all(&old.pieces);
        let new_traits = Traits::of_all(&new.pieces);
        let pairs = Pairs::in_order(&old.keys(), &new.keys(), &|here, there| {
            let fit = kinship(old.pieces[here].kind, new.pieces[there].kind)?;
            Some(fit + 3.0 * old_traits[here].likeness(&new_traits[there]))
        });
        let shown = |page: &Page, at: usize| match &page.pieces[at] {
            piece if page.is_catalogue() => piece.text.clone(),
            piece => page.whole(piece).trim_end().to_owned(),
        };
        let mut changes = Vec::new();
        for (at, line) in new.line_numbers().into_iter().enumerate() {
            let entry = entries.get(&at).filter(|entry| !entry.text.is_empty());
            let change = Change {
                line,
                key: key(&new.pieces[at]),
                replaces_correction: pairs.right[at].is_some_and(|it| corrected.contains(&it)),
                source: entry.map(|entry| entry.text.clone()),
                old: pairs.right[at].map(|earlier| shown(&old, earlier)),
                new: Some(shown(&new, at)),
            };
            let has_new_source = entry.is_some_and(|entry| !known.contains(&entry.source));
            if change.old != change.new || (has_new_source && !known.is_empty()) {
                changes.push(change);
            }
        }
        for (at, line) in old.line_numbers().into_iter().enumerate() {
            if pairs.left[at].is_none() {
                changes.push(Change {
                    line,
                    key: key(&old.pieces[at]),
                    replaces_correction: corrected.contains(&at),
                    source: None,
                    old: Some(shown(&old, at)),
                    new: None,
                });
            }
        }
        changes.sort_by_key(|change| change.line);
        changes
    }
}
