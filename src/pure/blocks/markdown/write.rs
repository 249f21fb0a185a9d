//! Writes the page: the source's structure, with results in place of its blocks, and what people added among them.

use super::anchors::Anchors;
use super::{filling, front, line};
use crate::pure::blocks::answer::Answers;
use crate::pure::blocks::inline;
use crate::pure::blocks::likeness::Sample;
use crate::pure::blocks::memory::{Edit, Entry};
use crate::pure::blocks::page::{Key, Kind, Page, Piece, Quoting, is_wide, line_ends, plain};
use crate::pure::blocks::plan::{Action, Old, Plan, Step};
use crate::pure::site::Anchoring;

struct Writer<'a> {
    plan: &'a Plan,
    source: &'a Page,
    page: &'a Page,
    answers: &'a Answers,
    anchors: Anchors,
    line_end: &'static str,
    /// The page has another order than the source.
    has_moves: bool,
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

/// The page, and the entries of its memory.
pub fn write(plan: &Plan, answers: &Answers, anchoring: Anchoring) -> (String, Vec<Entry>) {
    let source = &plan.source;
    let mut order = plan.order.clone();
    order.retain(|place| source.pieces[*place].kind != Kind::Label);
    let mut writer = Writer {
        plan,
        source,
        page: &plan.page,
        answers,
        anchors: Anchors::new(anchoring, source, &plan.page),
        line_end: source.line_end(),
        has_moves: !order.is_sorted(),
        text: String::new(),
        entries: Vec::new(),
        waiting: plan.opening.clone(),
        last: None,
        is_off_source: false,
        row: None,
    };
    if source.front == 0 {
        writer.add_waiting(None);
    }
    let rows = source.rows();
    let mut next = 0;
    for row in order.chunk_by(|one, next| rows[*one] == rows[*next]) {
        let first = rows[row[0]];
        writer.is_off_source |= next != first;
        writer.row = Some(&source.pieces[first]);
        next = source.after(first + row.len() - 1);
        for (place, slot) in row.iter().zip(&source.pieces[first..]) {
            writer.step(*place, slot);
        }
    }
    writer.add_waiting(None);
    writer.text += source.ending();
    filling::fill(plan, answers, &mut writer.text, &mut writer.entries);
    (writer.text, writer.entries)
}

impl<'a> Writer<'a> {
    /// Writes a piece of the source. If it is a cell, it goes in the column of `slot`.
    fn step(&mut self, place: usize, slot: &'a Piece) {
        let Self { source, page, .. } = *self;
        let olds = &self.plan.olds;
        let piece = &source.pieces[place];
        let step = self.plan.steps[place];
        let spot = step.spot.map(|spot| &olds[spot]);
        let before = spot.map_or(&[][..], |spot| &spot.before);
        let added = spot.map_or(&[][..], |spot| &spot.added);
        let mut entry = self.plan.entry(place);
        entry.place = self.has_moves.then_some(place);
        if step.action == Action::Omit {
            self.is_off_source = true;
            if step.old.is_some_and(|old| olds[old].leader.is_none()) {
                entry.edit = Some(Edit::Removed);
                self.entries.push(entry);
            }
            return self.waiting.extend(before.iter().chain(added));
        }
        let shown = spot.and_then(|spot| spot.result.first().copied());
        let frame = self.frame(piece, step);
        let lead = self.row.unwrap_or(slot);
        let first = before.first().copied().or(shown);
        // Nothing may come before front matter.
        if place > 0 || !piece.is_front {
            self.add_waiting(self.entries.first().and(Some((lead, first))));
        }
        self.is_off_source |= frame.is_theirs || !before.is_empty();
        self.gap(lead, first);
        for at in before {
            let added = &page.pieces[*at];
            self.head(added, page.head(added));
            self.push_lines(&page.text[added.body.start..page.pieces[page.after(*at)].gap.end]);
            self.entries.push(Entry::of_page(added, Edit::Added));
        }
        self.last = shown;
        self.is_off_source = frame.is_theirs;
        match step.action {
            Action::Keep(kept) => self.keep(piece, frame, entry, &olds[kept]),
            Action::Ask if let Some(answer) = self.answers.get(&piece.key) => {
                entry.page = Some(self.block(piece, frame, answer, None));
                entry.sample = Sample::of(answer);
                self.entries.push(entry);
            }
            _ => {
                self.head(frame.form, frame.head);
                self.text += source.body(piece);
                self.anchored_tail(piece, &piece.text, frame);
                self.entries.push(entry.showing(piece));
            }
        }
        self.waiting.extend(added);
    }

    /// The markers to write around a piece: the source's, unless a person has changed them and the source has not.
    fn frame(&self, piece: &'a Piece, step: Step) -> Frame<'a> {
        let Self { source, page, .. } = *self;
        let ours = Frame {
            form: piece,
            head: source.head(piece),
            tail: source.tail(piece),
            is_theirs: false,
        };
        let (Some(shown), Some(spot)) = (self.plan.frame(piece, step.spot), step.spot) else {
            return ours;
        };
        let was = &self.plan.olds[spot].entry;
        // The page has other words in a copy whose labels are translated.
        let is_same =
            shown.key == piece.key || (was.source == Some(piece.key) && was.edit.is_none());
        if step.action == Action::Copy && !is_same {
            return ours;
        }
        let head = page.head(shown);
        let mut tail = page.tail(shown);
        if tail != ours.tail && shown.kind == Kind::Heading {
            // Only a block's text is remembered.
            let text = if is_same && !piece.is_block {
                &piece.text
            } else {
                &was.text
            };
            tail = self.anchors.without(text, ours.tail, tail);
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
        let is_first = self.row.take().is_some() || self.text.ends_with(['\n', '\r']);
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
        let Self { source, page, .. } = *self;
        let gap = source.gap(piece);
        let follows_last = |place: &usize| self.last.is_some_and(|last| page.after(last) == *place);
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
        } else if piece.gap.start == 0 {
            self.push_lines("\n\n");
        } else if is_wide(gap) || (line_ends(gap) > 0 && piece.kind != Kind::Paragraph) {
            self.text += gap;
        } else {
            self.text
                .extend([self.line_end, piece.indent.trim_end(), self.line_end]);
        }
        self.is_off_source = false;
    }

    /// Writes the additions that can stand before the next piece of the source, whose old result was at that place.
    fn add_waiting(&mut self, next: Option<(&Piece, Option<usize>)>) {
        let Self { source, page, .. } = *self;
        let fits = |at: &usize| {
            let added = &page.pieces[*at];
            next.is_none_or(|(next, place)| match place {
                _ if next.is_front && !added.is_front => false,
                _ if next.continues_row() => added.continues_row(),
                Some(place)
                    if self
                        .waiting
                        .last()
                        .is_some_and(|last| page.after(*last) == place) =>
                {
                    true
                }
                _ => is_wide(source.gap(next)) || (*at > 0 && !is_wide(page.gap(added))),
            })
        };
        let count = self.waiting.iter().take_while(|at| fits(at)).count();
        for at in self.waiting.drain(..count).collect::<Vec<_>>() {
            self.add(at, Edit::Added);
        }
    }

    /// Writes a piece of the old page as it is.
    fn add(&mut self, at: usize, edit: Edit) {
        let Self { source, page, .. } = *self;
        let piece = &page.pieces[at];
        if piece.kind == Kind::Label {
            return;
        } else if self.text.is_empty() {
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

    fn keep(&mut self, piece: &Piece, frame: Frame, mut entry: Entry, old: &Old) {
        let Plan { page, olds, .. } = self.plan;
        let Some((first, rest)) = old.result.split_first() else {
            return;
        };
        let shown = &page.pieces[*first];
        // A split result keeps its parts only where they would still be read as they are.
        let keeps_parts = rest.is_empty()
            || (frame.form.kind.is_running_text() && frame.form.indent == shown.indent);
        if !piece.kind.holds_text() {
            self.push_lines(page.whole(shown));
            entry.page = Some(shown.key);
        } else if keeps_parts {
            entry.page = Some(self.block(piece, frame, &shown.text, Some(shown)));
        } else {
            let result = self.plan.texts(old).join("\n");
            entry.page = Some(self.block(piece, frame, &result, None));
        }
        self.entries.push(entry);
        for joined in &old.joined {
            self.entries.push(Entry {
                sorted: false,
                ..olds[*joined].entry.clone()
            });
        }
        if keeps_parts {
            rest.iter().for_each(|at| self.add(*at, Edit::Split));
        }
    }

    /// Writes a result between the markers of its block, and returns its key there. The old page had it as `shown`.
    fn block(&mut self, piece: &Piece, frame: Frame, result: &str, shown: Option<&Piece>) -> Key {
        let Self { source, page, .. } = *self;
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
        if piece.kind == Kind::Heading && piece.id.is_none() {
            // An id that a person gave the heading outlives a change of the source's markers.
            let own = shown.filter(|shown| is_alike(shown) && shown.id.is_some());
            tail = own
                .map(|shown| self.anchors.without(&piece.text, tail, page.tail(shown)))
                .filter(|own| line::explicit_id(own).is_some())
                .filter(|own| line_ends(own) == line_ends(tail))
                .unwrap_or(tail);
        }
        self.anchored_tail(piece, result, Frame { tail, ..frame });
        key
    }

    /// Writes the markers that close a piece, and for a heading its source's anchor.
    fn anchored_tail(&mut self, piece: &Piece, result: &str, frame: Frame) {
        let is_heading = piece.kind == Kind::Heading;
        let anchored = is_heading.then(|| self.anchors.add(piece, result, frame.head, frame.tail));
        match anchored.flatten() {
            Some(tail) => self.push_lines(&tail),
            None => self.tail(piece, frame.tail),
        }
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
        if line_ends(text) > 0 {
            self.text += &text
                .replace("\r\n", "\n")
                .replace(['\n', '\r'], self.line_end);
        } else {
            self.text += text;
        }
    }
}
