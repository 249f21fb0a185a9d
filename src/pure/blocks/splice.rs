//! Writes the page: the source's structure, with results in place of its blocks, and what people added among them.

use foldhash::HashMap;

use super::front::{self, Quoting};
use super::inline;
use super::keeping::plain;
use super::likeness::Sample;
use super::links::{self, Anchors, Site};
use super::memory::{Edit, Entry, Memory};
use super::page::{Key, Kind, Page, Piece};
use super::plan::{Action, Old, Plan, Step};

/// The results that passed their checks, by the keys of their blocks.
pub type Answers = HashMap<Key, String>;

pub struct Spliced {
    pub text: String,
    pub memory: Memory,
}

struct Writer<'a> {
    plan: &'a Plan,
    answers: &'a Answers,
    anchors: Anchors,
    line_end: &'static str,
    text: String,
    entries: Vec<Entry>,
    /// People's additions that wait for the end of a row, a list or a table.
    waiting: Vec<usize>,
    /// The piece of the old page that was last written, or replaced.
    last: Option<usize>,
    /// What was last written is not what the source has before its next piece.
    is_off_source: bool,
    /// The first cell of the source's row, until a cell of that row is written.
    row: Option<&'a Piece>,
}

/// What is written around a text.
#[derive(Clone, Copy)]
struct Frame<'a> {
    /// The piece that has this head, and so says how the text is laid out.
    form: &'a Piece,
    head: &'a str,
    tail: &'a str,
    /// The head is a person's.
    is_theirs: bool,
}

impl Plan {
    /// A block that has no answer keeps the source's text. `path` is the page's.
    pub fn splice(&self, answers: &Answers, site: &Site, path: &str) -> Spliced {
        let mut writer = Writer {
            plan: self,
            answers,
            anchors: Anchors::new(site.slugs),
            line_end: self.source.line_end(),
            text: String::new(),
            entries: Vec::new(),
            waiting: self.opening.clone(),
            last: None,
            is_off_source: false,
            row: None,
        };
        if self.source.front == 0 {
            writer.add_waiting(None, usize::MAX);
        }
        let mut next = 0;
        for &place in &self.order {
            writer.is_off_source |= std::mem::replace(&mut next, place + 1) != place;
            // Nothing may come before front matter, and only fields inside it.
            let limit = match place {
                _ if place >= self.source.front => usize::MAX,
                0 => 0,
                _ => self.page.front,
            };
            writer.step(&self.source.pieces[place], self.steps[place], limit);
        }
        writer.add_waiting(None, usize::MAX);
        let mut text = writer.text + self.source.ending();
        if !site.addresses.is_empty() {
            text = links::replace(&Page::cut(&text, path), &site.addresses);
        }
        let links = site
            .addresses
            .iter()
            .map(|(old, new)| (new.clone(), old.clone()))
            .collect();
        Spliced {
            text,
            memory: Memory {
                pieces: writer.entries,
                links,
            },
        }
    }

    /// The piece of the page whose markers stay around this piece of the source, since the source's have not changed.
    pub(super) fn frame(&self, piece: &Piece, step: Step) -> Option<&Piece> {
        let Old { entry, result, .. } = &self.olds[step.old?];
        let shown = &self.page.pieces[*result.first()?];
        let is_field = [piece, shown]
            .iter()
            .any(|it| matches!(it.kind, Kind::Title | Kind::Description));
        let is_same = plain(&entry.head) == plain(self.source.head(piece))
            && entry.tail == self.source.tail(piece);
        (is_same && entry.kind == piece.kind && !is_field).then_some(shown)
    }
}

fn is_wide(gap: &str) -> bool {
    gap.matches('\n').count() > 1
}

impl<'a> Writer<'a> {
    fn step(&mut self, piece: &'a Piece, step: Step, limit: usize) {
        let Plan {
            source, page, olds, ..
        } = self.plan;
        let old = step.old.map(|old| &olds[old]);
        if !piece.continues_row() {
            self.row = Some(piece);
        }
        if step.action == Action::Omit {
            self.is_off_source = true;
            if old.is_some_and(|old| old.leader.is_none()) {
                self.entries
                    .push(Entry::of_source(source, piece, Some(Edit::Removed)));
            }
            return self.waiting.extend(
                old.iter()
                    .flat_map(|old| old.before.iter().chain(&old.added)),
            );
        }
        let place = old.and_then(|old| old.result.first().copied());
        let before = old.map_or(&[][..], |old| &old.before);
        let frame = self.frame(piece, step);
        let (lead, first) = (self.row.unwrap_or(piece), before.first().copied().or(place));
        self.add_waiting(self.entries.first().and(Some((lead, first))), limit);
        self.is_off_source |= frame.is_theirs || !before.is_empty();
        self.gap(lead, first);
        for at in before {
            let added = &page.pieces[*at];
            self.head(added, page.head(added));
            self.push_lines(&page.text[added.body.start..page.pieces[at + 1].gap.end]);
            self.entries.push(Entry::of_page(added, Edit::Added));
        }
        self.last = place;
        self.is_off_source = frame.is_theirs;
        let entry = Entry {
            sorted: step.is_sorted,
            ..Entry::of_source(source, piece, None)
        };
        let spare = self.plan.spares.get(piece.key);
        match step.action {
            Action::Reuse if let Some(spare) = spare => {
                let mut key = spare.entry.page;
                if piece.kind.holds_text() {
                    key = Some(self.block(piece, frame, &spare.text, None));
                } else {
                    self.push_lines(&spare.text);
                }
                let sample = spare.entry.sample.clone();
                self.entries.push(Entry {
                    page: key,
                    sample,
                    edit: spare.entry.edit,
                    ..entry
                });
            }
            Action::Keep(kept) => self.keep(piece, frame, entry, &olds[kept]),
            Action::Ask if let Some(answer) = self.answers.get(&piece.key) => {
                let key = self.block(piece, frame, answer, None);
                self.entries.push(Entry {
                    page: Some(key),
                    sample: Sample::of(answer),
                    ..entry
                });
            }
            _ => {
                self.head(frame.form, frame.head);
                self.text += source.body(piece);
                self.tail(piece, frame.tail);
                self.entries.push(entry.showing(piece));
            }
        }
        for (entry, text) in spare.iter().flat_map(|spare| &spare.after) {
            if entry.edit != Some(Edit::Split) || step.action == Action::Reuse {
                self.push_lines(text);
                self.entries.push(entry.clone());
                self.is_off_source = true;
            }
        }
        self.waiting.extend(old.iter().flat_map(|old| &old.added));
    }

    /// The markers to write around a piece: the source's, unless a person has changed them and the source has not.
    fn frame(&self, piece: &'a Piece, step: Step) -> Frame<'a> {
        let Plan {
            source, page, olds, ..
        } = self.plan;
        let ours = Frame {
            form: piece,
            head: source.head(piece),
            tail: source.tail(piece),
            is_theirs: false,
        };
        let is_copied_anew = |shown: &Piece| step.action == Action::Copy && shown.key != piece.key;
        let Some((shown, old)) = self
            .plan
            .frame(piece, step)
            .filter(|it| !is_copied_anew(it))
            .zip(step.old)
        else {
            return ours;
        };
        let (head, mut tail) = (page.head(shown), page.tail(shown));
        if tail != ours.tail && shown.kind == Kind::Heading {
            tail = self.anchors.without(&olds[old].entry.text, tail);
        }
        if plain(head) == plain(ours.head) {
            Frame { tail, ..ours }
        } else {
            Frame {
                form: shown,
                head,
                tail,
                is_theirs: true,
            }
        }
    }

    /// Writes the markers that open a piece. A cell may have gained or lost the first place in its row.
    fn head(&mut self, piece: &Piece, head: &str) {
        let is_first = self.row.take().is_some() || self.text.ends_with('\n');
        if piece.kind != Kind::Cell {
            return self.text += head;
        } else if !is_first && !self.text.trim_end().ends_with('|') {
            self.text += " |";
        }
        self.text += match (is_first, piece.continues_row()) {
            (true, true) => "| ",
            (false, false) => " ",
            _ => head,
        };
    }

    /// Writes what comes before a piece of the source, whose old result was at `place`.
    fn gap(&mut self, piece: &Piece, place: Option<usize>) {
        let Plan { source, page, .. } = self.plan;
        let gap = source.gap(piece);
        let follows_last = |place: &usize| self.last.is_some_and(|last| last + 1 == *place);
        // An item keeps its gap, unless that would run it into a paragraph.
        let is_listed = |place: &usize| {
            let shown = &page.pieces[*place];
            let follows_item = self
                .entries
                .last()
                .is_some_and(|last| last.kind == Kind::Item);
            let fits = is_wide(page.gap(shown))
                || (follows_item && shown.kind == Kind::Item && *place > 0);
            piece.kind == Kind::Item && shown.indent == piece.indent && fits
        };
        if self.text.is_empty() {
            self.text += source.gap(&source.pieces[0]);
        } else if !self.is_off_source || piece.continues_row() {
            self.text += gap;
        } else if let Some(place) = place
            .filter(|at| !page.pieces[*at].continues_row() && (follows_last(at) || is_listed(at)))
        {
            self.push_lines(page.gap(&page.pieces[place]));
        } else if is_wide(gap) || (gap.contains('\n') && piece.kind != Kind::Paragraph) {
            self.text += gap;
        } else {
            self.text
                .extend([self.line_end, piece.indent.trim_end(), self.line_end]);
        }
        self.is_off_source = false;
    }

    /// Writes the additions that can stand before the next piece of the source, whose old result was at that place.
    /// Those at `limit` or later in the old page go on waiting.
    fn add_waiting(&mut self, next: Option<(&Piece, Option<usize>)>, limit: usize) {
        let Plan { source, page, .. } = self.plan;
        let fits = |at: &usize| {
            let added = &page.pieces[*at];
            next.is_none_or(|(next, place)| match place {
                _ if next.continues_row() => added.continues_row(),
                Some(place) if self.waiting.last().is_some_and(|last| last + 1 == place) => true,
                _ => is_wide(source.gap(next)) || (*at > 0 && !is_wide(page.gap(added))),
            })
        };
        let count = self
            .waiting
            .iter()
            .take_while(|at| **at < limit && fits(at))
            .count();
        for at in self.waiting.drain(..count).collect::<Vec<_>>() {
            self.add(at, Edit::Added);
        }
    }

    /// Writes a piece of the old page as it is.
    fn add(&mut self, at: usize, edit: Edit) {
        let Plan { source, page, .. } = self.plan;
        let piece = &page.pieces[at];
        if self.text.is_empty() {
            self.text += source.pieces.first().map_or("", |first| source.gap(first));
        } else if at == 0 {
            self.push_lines("\n\n");
        } else {
            self.push_lines(page.gap(piece));
        }
        if piece.continues_row() && !self.text.trim_end().ends_with('|') {
            self.text += " |";
        }
        self.push_lines(page.whole(piece));
        self.entries.push(Entry::of_page(piece, edit));
        self.last = Some(at);
        self.is_off_source = true;
    }

    fn keep(&mut self, piece: &Piece, frame: Frame, entry: Entry, old: &Old) {
        let Plan { page, olds, .. } = self.plan;
        let Some((first, rest)) = old.result.split_first() else {
            return;
        };
        let shown = &page.pieces[*first];
        let mut entry = Entry {
            sample: old.entry.sample.clone(),
            edit: old.entry.edit,
            ..entry
        };
        // A split result keeps its parts only where they would still be read as they are.
        let keeps_parts = rest.is_empty()
            || (frame.form.kind.is_running_text() && frame.form.indent == shown.indent);
        if !piece.kind.holds_text() {
            self.push_lines(page.whole(shown));
            entry.page = Some(shown.key);
        } else if keeps_parts {
            entry.page = Some(self.block(piece, frame, &shown.text, Some(shown)));
        } else {
            let texts: Vec<_> = old
                .result
                .iter()
                .map(|at| page.pieces[*at].text.as_str())
                .collect();
            entry.page = Some(self.block(piece, frame, &texts.join("\n"), None));
        }
        self.entries.push(entry);
        self.entries
            .extend(old.joined.iter().map(|joined| olds[*joined].entry.clone()));
        if keeps_parts {
            rest.iter().for_each(|at| self.add(*at, Edit::Split));
        }
    }

    /// Writes a result between the markers of its block, and returns its key there. The old page had it as `shown`.
    fn block(&mut self, piece: &Piece, frame: Frame, result: &str, shown: Option<&Piece>) -> Key {
        let Plan { source, page, .. } = self.plan;
        let Frame {
            form,
            head,
            mut tail,
            ..
        } = frame;
        let mut key = shown.map_or_else(|| Key::of_words(result), |shown| shown.key);
        let is_alike = |shown: &&Piece| {
            (shown.kind, shown.quoting) == (form.kind, form.quoting) && shown.indent == form.indent
        };
        self.head(form, head);
        if key == piece.key && is_alike(&piece) {
            self.text += source.body(piece);
        } else if let Some(shown) = shown.filter(is_alike) {
            self.push_lines(page.body(shown));
        } else if form.quoting != Quoting::None {
            self.text += &front::encode(result, form.quoting);
        } else if matches!(form.kind, Kind::Heading | Kind::Cell) {
            let mut line = result
                .lines()
                .map(str::trim_ascii)
                .collect::<Vec<_>>()
                .join(" ");
            if form.kind == Kind::Cell {
                inline::pipes(&line)
                    .into_iter()
                    .rev()
                    .for_each(|at| line.insert(at, '\\'));
            }
            key = Key::of_words(&line);
            self.text += &line;
        } else {
            self.text += &result.replace('\n', &[self.line_end, &form.indent].concat());
        }
        if piece.kind == Kind::Heading && links::explicit_id(source.tail(piece)).is_none() {
            let anchor = self
                .anchors
                .next(&piece.text, result)
                .map(|id| format!("<a id=\"{id}\"></a>"));
            // An id that a person gave the heading outlives a change of the source's markers.
            let own = shown
                .filter(is_alike)
                .map(|shown| page.tail(shown))
                .filter(|own| links::explicit_id(own).is_some());
            tail = own
                .filter(|own| own.contains('\n') == tail.contains('\n'))
                .unwrap_or(tail);
            self.text
                .extend(anchor.filter(|anchor| !tail.contains(anchor)));
        }
        self.tail(piece, tail);
        key
    }

    /// The source's own markers keep their line ends, however mixed those are.
    fn tail(&mut self, piece: &Piece, tail: &str) {
        if tail == self.plan.source.tail(piece) {
            self.text += tail
        } else {
            self.push_lines(tail)
        }
    }

    /// Writes text of the old page with the source's line ends.
    fn push_lines(&mut self, text: &str) {
        if text.contains('\n') {
            self.text += &text.replace("\r\n", "\n").replace('\n', self.line_end);
        } else {
            self.text += text;
        }
    }
}
