//! Writes a catalogue: the source's keys in the source's layout, with their results, and with what people added.

use foldhash::{HashMap, HashSet};

use super::cut::cut;
use super::file::{Catalogue, Layout};
use super::graft::{self, Addition, Grafter};
use super::icu::Part;
use super::leaf::{Leaf, Remark, Style, Syntax};
use super::{gettext, json, yaml};
use crate::pure::blocks::answer::Answers;
use crate::pure::blocks::memory::{Edit, Entry};
use crate::pure::blocks::page::{Key, Page, Piece};
use crate::pure::blocks::plan::{Action, Plan, Step};
use crate::pure::text::Objection;

struct Writer<'a> {
    plan: &'a Plan,
    source: &'a Catalogue,
    answers: &'a Answers,
    /// The comments that the source has or had. Any other in the translation is a person's.
    comments: HashSet<&'a str>,
}

/// The catalogue, and the entries of its memory.
pub fn write(plan: &Plan, answers: &Answers) -> (String, Vec<Entry>) {
    let Some(source) = plan.source.catalogue.as_deref() else {
        return Default::default();
    };
    let answers = assembled(plan, source, answers);
    let writer = Writer::new(plan, source, &answers);
    let mut entries = Vec::from_iter(
        plan.source
            .pieces
            .iter()
            .zip(&plan.steps)
            .map(|(piece, step)| writer.entry(piece, *step)),
    );
    plan.mark(&mut entries, &answers);
    let text = writer.text(&entries);
    let page = cut(&text, "", source.syntax, None);
    let mut shown = HashMap::from_iter(page.pieces.iter().map(|piece| (piece.id, piece)));
    for entry in &mut entries {
        entry.page = shown.remove(&entry.name).map(|piece| piece.key);
    }
    let added = page
        .pieces
        .iter()
        .filter(|piece| shown.contains_key(&piece.id));
    entries.extend(added.map(|piece| Entry::of_page(piece, Edit::Added)));
    (text, entries)
}

/// Why the translation cannot take the layout of its source.
pub fn obstacle(plan: &Plan) -> Option<Objection> {
    let is_list = |page: &Page| {
        Some(
            page.catalogue
                .as_ref()?
                .leaves
                .first()?
                .path
                .first()?
                .is_item(),
        )
    };
    if is_list(&plan.source)
        .zip(is_list(&plan.page))
        .is_some_and(|(source, page)| source != page)
    {
        return Some("one is a list and the other has keys; write both in one way".into());
    }
    // An anchor is part of the layout, so only the source's are written.
    let has_alias = |page: &Page| {
        page.pieces
            .iter()
            .any(|it| it.leaf.as_ref().is_some_and(|leaf| leaf.is_alias()))
    };
    if !has_alias(&plan.source) && !has_alias(&plan.page) {
        return None;
    }
    let (text, _) = write(plan, &Answers::default());
    let fault = cut(&text, "", Syntax::Yaml, None).fault;
    fault.map(|_| {
        "an alias would lose its anchor; write out the aliases that only one of them has".into()
    })
}

/// The answers, and each string that is put together from the answers for its parts.
fn assembled(plan: &Plan, source: &Catalogue, answers: &Answers) -> Answers {
    let mut all = answers.clone();
    for (piece, step) in plan.source.pieces.iter().zip(&plan.steps) {
        let answer = |part: &Part| answers.get(&piece.key_of_part(&part.place)).cloned();
        if step.action == Action::Ask
            && let Some(whole) = source.assemble(&piece.text, answer)
        {
            all.insert(piece.key, whole);
        }
    }
    all
}

impl<'a> Writer<'a> {
    fn new(plan: &'a Plan, source: &'a Catalogue, answers: &'a Answers) -> Self {
        let mut comments = HashSet::default();
        for leaf in &source.leaves {
            comments.extend(leaf.remarks.iter().map(|remark| remark.text.trim()));
            comments.insert(leaf.tail.trim());
        }
        comments.extend(
            plan.olds
                .iter()
                .flat_map(|old| old.entry.head.lines().map(str::trim)),
        );
        Self {
            plan,
            source,
            answers,
            comments,
        }
    }

    /// Its `page` is filled in once the file is written.
    fn entry(&self, piece: &Piece, step: Step) -> Entry {
        let olds = &self.plan.olds;
        let mut entry = Entry::of_source(&self.plan.source, piece, None);
        match step.action {
            Action::Omit => entry.edit = Some(Edit::Removed),
            Action::Keep(kept) => {
                let old = &olds[kept].entry;
                entry.edit = old.edit;
                entry.revision = old.revision;
                entry.guided = old.guided;
            }
            Action::Ask => {
                let was = step.old.map(|old| &olds[old].entry);
                entry.guided =
                    was.is_some_and(|was| was.guided || was.edit == Some(Edit::Corrected));
            }
            Action::Copy => {}
        }
        entry
    }

    fn text(&self, entries: &[Entry]) -> String {
        let Plan {
            page,
            steps,
            opening,
            ..
        } = self.plan;
        let leaves = self.source.leaves.iter().zip(&self.plan.source.pieces);
        let results = leaves.zip(steps).zip(entries);
        let results = results
            .map(|(((leaf, piece), step), entry)| self.result(leaf, piece.key, *step, entry));
        let results = Vec::from_iter(results);
        let leaf_at = |at: usize| page.pieces.get(at)?.leaf.as_deref();
        let root = match &self.source.layout {
            Layout::Tree(root) => root,
            Layout::Messages(template) => {
                let added = Vec::from_iter(opening.iter().filter_map(|at| leaf_at(*at)));
                let old = page.catalogue.as_ref().and_then(|old| match &old.layout {
                    Layout::Messages(old) => Some(&**old),
                    Layout::Tree(_) => None,
                });
                return template.write(&results, &added, old, &self.source.locale);
            }
        };
        let addition = |at: &usize| {
            let mut leaf = leaf_at(*at)?.clone();
            leaf.remarks = self.theirs(&leaf).collect();
            let before = at.checked_sub(1).and_then(leaf_at);
            let after = before.map_or(&[][..], |before| &before.path);
            Some(Addition { leaf, after })
        };
        let added = Vec::from_iter(opening.iter().filter_map(addition));
        let top = leaf_at(0).into_iter().flat_map(|first| &first.remarks);
        let top = Vec::from_iter(
            top.filter(|it| it.depth == 0 && self.is_theirs(&it.text))
                .cloned(),
        );
        let grafter = Grafter {
            line_end: self.source.line_end,
        };
        grafter.write(root, results, &added, &top)
    }

    fn is_theirs(&self, comment: &str) -> bool {
        !self.comments.contains(comment.trim())
    }

    /// What people wrote above a value of the translation, but for the lines at the top of the file.
    fn theirs(&self, leaf: &Leaf) -> impl Iterator<Item = Remark> {
        leaf.remarks
            .iter()
            .filter(|it| it.depth > 0 && self.is_theirs(&it.text))
            .cloned()
    }

    /// The piece of the translation that an old piece has.
    fn shown(&self, old: usize) -> Option<&'a Piece> {
        let at = self.plan.olds[old].result.first()?;
        Some(&self.plan.page.pieces[*at])
    }

    /// What is written for a leaf of the source, which has this key.
    fn result(&self, source: &Leaf, key: Key, step: Step, entry: &Entry) -> Option<Leaf> {
        // A result that was recalled from elsewhere has only its text.
        let leaf_of = |piece: &'a Piece| piece.id.and(piece.leaf.as_deref());
        let mut result = Leaf {
            tail: source.tail.clone(),
            is_fuzzy: entry.doubt.is_some(),
            ..Leaf::default()
        };
        let mut old = step.spot.and_then(|spot| leaf_of(self.shown(spot)?));
        let mut style = source.style;
        result.raw = match step.action {
            Action::Omit => return None,
            Action::Keep(kept) => match self.shown(kept).map(|piece| (piece, leaf_of(piece)))? {
                (piece, None) => self.spell(&piece.text, source),
                (_, Some(kept)) => {
                    old = Some(kept);
                    style = kept.style;
                    result.is_fuzzy |= kept.is_fuzzy && entry.edit.is_some();
                    self.carry(kept, source)
                }
            },
            Action::Ask if let Some(answer) = self.answers.get(&key) => self.spell(answer, source),
            Action::Ask | Action::Copy => source.raw.clone(),
        };
        if let Some(old) = old {
            result.remarks.extend(self.theirs(old));
            if source.column.is_some() && self.is_theirs(&old.tail) {
                result.tail.clone_from(&old.tail);
            }
        }
        // After a block scalar, a comment would be part of its last line.
        if style == Style::Block && result.raw.contains('\n') && !result.tail.is_empty() {
            let text = std::mem::take(&mut result.tail).trim().to_owned();
            let depth = usize::MAX;
            result
                .remarks
                .extend(self.is_theirs(&text).then_some(Remark { depth, text }));
        }
        Some(result)
    }

    fn carry(&self, kept: &Leaf, source: &Leaf) -> String {
        match self.source.syntax {
            Syntax::Yaml => graft::carried(kept, source.column, self.source.line_end),
            Syntax::Json | Syntax::Gettext => kept.raw.clone(),
        }
    }

    fn spell(&self, text: &str, source: &Leaf) -> String {
        match self.source.syntax {
            _ if source.text.as_deref() == Some(text) => source.raw.clone(),
            Syntax::Json => json::quote(text),
            Syntax::Yaml => yaml::spell(text, source),
            Syntax::Gettext => gettext::quote(text),
        }
    }
}
