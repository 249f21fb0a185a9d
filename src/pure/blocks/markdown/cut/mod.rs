//! Cuts a page into pieces, line by line.
//!
//! A CommonMark parser would not do: it reads an admonition's indented text as code, and a container's marker as part
//! of the paragraph beside it.

mod definitions;
mod tags;

use std::ops::Range;

use foldhash::HashSet;

use super::front;
use super::line::{self, Tag, last_tag};
use crate::pure::blocks::inline::{self, Scanner};
use crate::pure::blocks::page::{Format, Key, Kind, Page, Piece, Quoting, without_bare_returns};

/// Markers that are nested deeper are read as text.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Quote,
    /// A list item, a footnote or an admonition, with the column at which its lines start.
    Indented(usize),
}

/// A place in a line.
#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    column: usize,
    /// The column at which the innermost container's lines start.
    margin: usize,
    line_end: usize,
}

/// A paragraph whose end has not been seen yet.
struct Open {
    kind: Kind,
    start: usize,
    lines: Vec<Range<usize>>,
    indent: String,
    /// The component whose opening tag is in its head.
    inside: Option<String>,
}

struct Cutter<'a> {
    text: &'a str,
    scanner: Scanner<'a>,
    lines: Vec<Range<usize>>,
    /// The line that is being read.
    number: usize,
    containers: Vec<Container>,
    /// The tags and `:::` containers that are open. Indented text inside one is not code.
    wrappers: Vec<&'a str>,
    /// The names of those that the page closes anywhere.
    closed: HashSet<&'a str>,
    /// The marks of the fences that are open and hold text.
    fences: Vec<&'a str>,
    /// MDX has no indented code.
    is_mdx: bool,
    open: Option<Open>,
    pieces: Vec<Piece>,
    labels: HashSet<String>,
}

pub fn cut(text: &str, format: Format) -> Page {
    let plain = without_bare_returns(text);
    let mut cutter = Cutter::new(&plain, format);
    cutter.front_matter();
    let front = cutter.pieces.len();
    cutter
        .pieces
        .iter_mut()
        .for_each(|piece| piece.is_front = true);
    while cutter.number < cutter.lines.len() {
        cutter.line();
        cutter.number += 1;
    }
    cutter.close();
    Page {
        text: text.to_owned(),
        pieces: cutter.pieces,
        front,
        labels: cutter.labels,
        label_names: Vec::new(),
        format,
        catalogue: None,
        fault: None,
    }
}

fn opens_container(markup: &str) -> bool {
    line::opens_indented(markup)
        || markup.starts_with("[!")
        || line::container(markup).is_some_and(|title| !title.is_empty())
}

impl<'a> Cutter<'a> {
    fn new(text: &'a str, format: Format) -> Self {
        let mut lines = Vec::new();
        let mut closed = HashSet::default();
        let mut start = if text.starts_with('\u{feff}') {
            '\u{feff}'.len_utf8()
        } else {
            0
        };
        for line in text[start..].split_inclusive('\n') {
            lines.push(start..start + line.trim_end_matches(['\r', '\n']).len());
            start += line.len();
            let bare = line.trim_start_matches([' ', '\t', '>']);
            if line::container(bare) == Some("") {
                closed.insert(&bare[..3]);
            }
        }
        let tags = memchr::memchr2_iter(b'<', b'{', text.as_bytes())
            .filter_map(|at| Tag::read(&text[at..]));
        closed.extend(tags.filter(|tag| tag.closes).map(|tag| tag.name));
        Self {
            text,
            scanner: Scanner::new(text),
            lines,
            number: 0,
            containers: Vec::new(),
            wrappers: Vec::new(),
            closed,
            fences: Vec::new(),
            is_mdx: format == Format::Mdx,
            open: None,
            pieces: Vec::new(),
            labels: HashSet::default(),
        }
    }

    fn front_matter(&mut self) {
        for front::Field { span, value } in front::fields(self.text, &self.lines) {
            self.number += self.lines[self.number..].partition_point(|line| line.start < span.end);
            match value {
                Some((kind, value)) => {
                    let piece = self.push(kind, span, value.body, value.text);
                    piece.quoting = value.quoting;
                    piece.indent = value.indent;
                }
                None => self.push_copy(Kind::Markup, span.start, span),
            }
        }
    }

    fn rest(&self, cursor: Cursor) -> &'a str {
        &self.text[cursor.at..cursor.line_end]
    }

    /// Moves past some bytes, and the white space after them.
    fn advance(&self, mut cursor: Cursor, bytes: usize) -> Cursor {
        cursor.at += bytes;
        cursor.column += bytes;
        for byte in self
            .rest(cursor)
            .bytes()
            .take_while(|byte| b" \t".contains(byte))
        {
            cursor.at += 1;
            cursor.column += if byte == b'\t' {
                4 - cursor.column % 4
            } else {
                1
            };
        }
        cursor
    }

    fn past_quote(&self, cursor: Cursor) -> Cursor {
        let inside = self.advance(cursor, 1);
        Cursor {
            margin: inside.column.min(cursor.column + 2),
            ..inside
        }
    }

    /// Where a line's text starts, and how many of the open containers it is in.
    fn enter(&self, number: usize) -> (Cursor, usize) {
        let line = &self.lines[number];
        let mut cursor = self.advance(
            Cursor {
                at: line.start,
                column: 0,
                margin: 0,
                line_end: line.end,
            },
            0,
        );
        for (depth, container) in self.containers.iter().enumerate() {
            match *container {
                Container::Quote if self.rest(cursor).starts_with('>') => {
                    cursor = self.past_quote(cursor)
                }
                Container::Indented(column) if cursor.column >= column => cursor.margin = column,
                Container::Indented(_) if self.rest(cursor).is_empty() => {}
                _ => return (cursor, depth),
            }
        }
        (cursor, self.containers.len())
    }

    /// The next line, if it is in the same containers.
    fn peek(&self) -> Option<Cursor> {
        self.lines.get(self.number + 1)?;
        let (cursor, depth) = self.enter(self.number + 1);
        (depth == self.containers.len()).then_some(cursor)
    }

    /// Moves on over the lines that are wanted, and over blank lines between them.
    fn take_while(&mut self, is_wanted: impl Fn(Cursor, &str) -> bool) {
        let mut last = self.number;
        while let Some(next) = self.peek() {
            self.number += 1;
            match self.rest(next) {
                "" => {}
                rest if is_wanted(next, rest) => last = self.number,
                _ => break,
            }
        }
        self.number = last;
    }

    /// Moves on to the line that holds the byte before `end`.
    fn take_to(&mut self, end: usize) {
        self.number += self.lines[self.number + 1..].partition_point(|line| line.start < end);
    }

    fn is_code(&self, cursor: Cursor) -> bool {
        cursor.column >= cursor.margin + 4
            && self.open.is_none()
            && self.wrappers.is_empty()
            && !self.is_mdx
    }

    fn line(&mut self) {
        let start = self.lines[self.number].start;
        let (mut cursor, mut depth) = self.enter(self.number);
        let mut kind = Kind::Paragraph;
        let mut is_marked = false;
        if depth == self.containers.len()
            && let Some(level) = line::underline(self.rest(cursor))
            && let Some(open) = self.open.take()
        {
            return self.underlined(open, level);
        }
        while depth < MAX_DEPTH && !self.is_code(cursor) {
            let Some((container, inside)) = self.marker(cursor, depth) else {
                break;
            };
            self.close();
            if container != Container::Quote {
                is_marked = true;
                kind = if line::list_marker(self.rest(cursor)).is_some() {
                    Kind::Item
                } else {
                    Kind::Paragraph
                };
            }
            self.containers.truncate(depth);
            self.containers.push(container);
            depth += 1;
            cursor = inside;
        }
        if self.rest(cursor).is_empty() {
            self.close();
            self.containers.truncate(depth);
            if is_marked {
                self.push_copy(Kind::Markup, start, start..cursor.line_end);
            }
            return;
        }
        let outer = self.containers.split_off(depth);
        if self.copied(start, cursor) || self.heading(start, cursor) || self.table(start, cursor) {
            return;
        }
        let (body, inside) = self.past_opening_tags(cursor);
        if body > cursor.at {
            self.close();
        }
        if let Some(open) = &mut self.open {
            open.lines.push(cursor.at..cursor.line_end);
            return self.containers.extend(outer);
        }
        let task = if kind == Kind::Item {
            line::task_box(&self.text[body..cursor.line_end])
        } else {
            0
        };
        let first = self.advance(cursor, body + task - cursor.at).at..cursor.line_end;
        self.open = Some(Open {
            kind,
            start,
            lines: vec![first],
            indent: self.indent(start, cursor),
            inside,
        });
    }

    /// The container that opens here, and the place inside it.
    fn marker(&self, cursor: Cursor, depth: usize) -> Option<(Container, Cursor)> {
        let rest = self.rest(cursor);
        if rest.starts_with('>') {
            return Some((Container::Quote, self.past_quote(cursor)));
        } else if let Some(length) = line::note_marker(rest) {
            let inside = self.advance(cursor, length);
            let column = inside.column.min(cursor.column + 4);
            return Some((
                Container::Indented(column),
                Cursor {
                    margin: inside.column,
                    ..inside
                },
            ));
        }
        let length = line::list_marker(rest).filter(|_| !line::is_rule(rest))?;
        let inside = self.advance(cursor, length);
        let is_empty = self.rest(inside).is_empty();
        // A wrapped sentence may have a line that starts with a number.
        let may_interrupt = !is_empty && (length == 1 || &rest[..length - 1] == "1");
        if self
            .open
            .as_ref()
            .is_some_and(|open| open.kind != Kind::Item)
            && depth == self.containers.len()
            && !may_interrupt
        {
            return None;
        }
        let after = cursor.column + length;
        let margin = if is_empty || inside.column > after + 4 {
            after + 1
        } else {
            inside.column
        };
        Some((Container::Indented(margin), Cursor { margin, ..inside }))
    }

    /// What a later line needs in order to stand under the text at the cursor.
    fn indent(&self, start: usize, cursor: Cursor) -> String {
        let markers = &self.text[start..cursor.at];
        // A footnote's lines are indented by four, however long its label is.
        let (markers, more) = markers
            .split_once("[^")
            .map_or((markers, ""), |(before, _)| (before, "    "));
        markers
            .chars()
            .map(|c| if c == '>' || c == '\t' { c } else { ' ' })
            .chain(more.chars())
            .collect()
    }

    /// Takes what starts here, if it is something to copy.
    fn copied(&mut self, start: usize, cursor: Cursor) -> bool {
        let code = if self.text_fence(cursor) {
            Some(Kind::Markup)
        } else {
            self.code(cursor)
        };
        let Some(kind) = code.or_else(|| self.markup(cursor).then_some(Kind::Markup)) else {
            return false;
        };
        self.close();
        self.push_copy(kind, start, cursor.at..self.lines[self.number].end);
        true
    }

    /// Whether a fence that holds text, as MyST's `{note}` does, opens or closes here.
    fn text_fence(&mut self, cursor: Cursor) -> bool {
        let rest = self.rest(cursor);
        let Some(marks) = line::fence(rest).filter(|_| !self.is_code(cursor)) else {
            return false;
        };
        if line::directs_text(rest) {
            self.fences.push(marks);
            self.take_options();
            return true;
        }
        self.fences
            .pop_if(|open| line::closes_fence(rest, open))
            .is_some()
    }

    /// Moves on over a directive's options.
    fn take_options(&mut self) {
        if let Some(next) = self
            .peek()
            .filter(|next| self.rest(*next).trim_end() == "---")
        {
            self.take_to(
                self.scanner
                    .past(next.line_end, "---")
                    .unwrap_or(next.line_end),
            );
        }
        while self
            .peek()
            .is_some_and(|next| line::is_directive_option(self.rest(next)))
        {
            self.number += 1;
        }
    }

    /// Moves to the last line of the code that starts here, if any does.
    fn code(&mut self, cursor: Cursor) -> Option<Kind> {
        let rest = self.rest(cursor);
        if self.is_code(cursor) {
            self.take_while(|next, _| next.column >= next.margin + 4);
        } else if let Some(marks) = line::fence(rest) {
            while let Some(next) = self.peek() {
                self.number += 1;
                if next.column < cursor.column + 4 && line::closes_fence(self.rest(next), marks) {
                    break;
                }
            }
        } else if let Some((length, ending)) = line::verbatim(rest) {
            self.take_to(self.scanner.past(cursor.at + length, ending)?);
        } else if self.open.is_none() && line::is_script(rest) {
            self.script(rest);
        } else {
            return None;
        }
        Some(Kind::Code)
    }

    /// An `import` or `export` runs to the first blank line outside its brackets.
    fn script(&mut self, first: &str) {
        let opened = |line: &str| {
            line.matches(['{', '(', '[']).count() as i64
                - line.matches(['}', ')', ']']).count() as i64
        };
        let mut depth = opened(first);
        let mut follows_blank = false;
        while let Some(next) = self.peek() {
            let rest = self.rest(next);
            let is_outside = follows_blank
                && next.column == next.margin
                && rest.starts_with(|c: char| c.is_alphabetic() || c == '#');
            if (depth <= 0 && (rest.is_empty() || line::heading_level(rest).is_some()))
                || is_outside
            {
                break;
            }
            follows_blank = rest.is_empty();
            depth += opened(rest);
            self.number += 1;
        }
    }

    /// Moves to the last line of the markup that starts here, if any does.
    fn markup(&mut self, cursor: Cursor) -> bool {
        let rest = self.rest(cursor);
        if line::opens_indented(rest) {
            self.containers.push(Container::Indented(cursor.column + 4));
        } else if let Some(title) = line::container(rest) {
            self.container(&rest[..3], title, cursor);
        } else if let Some((label, lines)) = self.wrapped_definition(cursor) {
            self.labels.insert(inline::normal_label(&label));
            self.number += lines - 1;
        } else if let Some((label, address)) =
            line::definition(rest).filter(|_| self.open.is_none())
        {
            self.labels.insert(inline::normal_label(label));
            if address.is_empty() && self.peek().is_some_and(|next| !self.rest(next).is_empty()) {
                self.number += 1;
            }
            if self
                .peek()
                .is_some_and(|next| line::is_link_title(self.rest(next)))
            {
                self.number += 1;
            }
        } else if rest.starts_with("% ") && self.open.is_none() {
            // This is a comment in MyST.
        } else if !line::is_rule(rest) && !line::is_directive(rest) {
            return self.tags(cursor);
        }
        true
    }

    fn container(&mut self, marks: &'a str, title: &str, cursor: Cursor) {
        let names_object = title.contains('.') && !title.contains([' ', '[', '{']);
        if title.is_empty() {
            self.unwrap(marks);
        } else if names_object || (marks == ":::" && !self.closed.contains(marks)) {
            // This is mkdocstrings, and what is indented under it are its options.
            self.take_while(|next, _| next.column > cursor.column);
        } else {
            self.wrap(marks);
            if title.starts_with('{') {
                self.take_options();
            }
            let is_option =
                |next: Cursor| next.column >= cursor.column + 4 && line::is_option(self.rest(next));
            if marks == "///" && self.peek().is_some_and(is_option) {
                while self
                    .peek()
                    .is_some_and(|next| next.column >= cursor.column + 4 && next.at < next.line_end)
                {
                    self.number += 1;
                }
            }
        }
    }

    fn heading(&mut self, start: usize, cursor: Cursor) -> bool {
        let Some(level) = line::heading_level(self.rest(cursor)) else {
            return false;
        };
        self.close();
        let inside = self.advance(cursor, level);
        let text = line::heading_text(self.rest(inside));
        let body = inside.at..inside.at + text.len();
        self.push(Kind::Heading, start..cursor.line_end, body, text.to_owned())
            .level = level;
        true
    }

    fn underlined(&mut self, mut open: Open, level: usize) {
        if let Some(last) = open.lines.last_mut() {
            last.end = last.start + line::heading_text(&self.text[last.clone()]).len();
        }
        self.push_lines(
            Open {
                kind: Kind::Heading,
                ..open
            },
            self.lines[self.number].end,
        )
        .level = level;
    }

    fn table(&mut self, start: usize, cursor: Cursor) -> bool {
        let is_rule = |next: &Cursor| line::is_table_rule(self.rest(*next));
        let Some(rule) = self
            .peek()
            .filter(is_rule)
            .filter(|_| self.rest(cursor).contains('|'))
        else {
            return false;
        };
        self.close();
        self.row(start, cursor);
        self.number += 1;
        self.push_copy(
            Kind::Markup,
            self.lines[self.number].start,
            rule.at..rule.line_end,
        );
        while let Some(next) = self.peek() {
            let rest = self.rest(next);
            if inline::pipes(rest).is_empty() || line::container(rest).is_some() {
                break;
            }
            self.number += 1;
            self.row(self.lines[self.number].start, next);
        }
        true
    }

    /// Each cell ends with the pipe that follows it.
    fn row(&mut self, mut start: usize, cursor: Cursor) {
        let row = self.rest(cursor).trim_ascii_end();
        let mut ends: Vec<_> = inline::pipes(row)
            .into_iter()
            .filter(|at| *at > 0)
            .collect();
        if ends.last().is_none_or(|last| last + 1 < row.len()) {
            ends.push(row.len());
        }
        let mut from = usize::from(row.starts_with('|'));
        for (place, to) in ends.iter().enumerate() {
            let text = row[from..*to].trim_ascii();
            let body = cursor.at + to - row[from..*to].trim_ascii_start().len();
            let end = if place + 1 == ends.len() {
                cursor.line_end
            } else {
                cursor.at + to + 1
            };
            self.push(
                Kind::Cell,
                start..end,
                body..body + text.len(),
                text.to_owned(),
            );
            start = end;
            from = to + 1;
        }
    }

    /// Ends the open paragraph, if there is one.
    fn close(&mut self) {
        let Some(mut open) = self.open.take() else {
            return;
        };
        let Some(last) = open.lines.last_mut() else {
            return;
        };
        let end = last.end;
        let mut text = self.text[last.clone()].trim_ascii_end();
        while let Some((before, tag)) = last_tag(text)
            && (tag.is_block_element() || open.inside.as_deref() == Some(tag.name))
        {
            // A tag that the paragraph's own head opened was never noted.
            if !self.text[open.start..last.start].contains(tag.name) {
                self.unwrap(tag.name);
            }
            text = before.trim_ascii_end();
        }
        last.end = last.start + text.len();
        self.push_lines(open, end);
    }

    fn push_lines(&mut self, open: Open, end: usize) -> &mut Piece {
        let text: Vec<_> = open
            .lines
            .iter()
            .map(|line| &self.text[line.clone()])
            .collect();
        let body = open.lines[0].start..open.lines[open.lines.len() - 1].end;
        let piece = self.push(open.kind, open.start..end, body, text.join("\n"));
        piece.indent = open.indent;
        piece
    }

    fn push_copy(&mut self, kind: Kind, start: usize, body: Range<usize>) {
        let text = self.text[body.clone()].replace('\r', "");
        self.push(kind, start..body.end, body, text);
    }

    fn push(
        &mut self,
        kind: Kind,
        whole: Range<usize>,
        body: Range<usize>,
        text: String,
    ) -> &mut Piece {
        let place = self.pieces.len();
        let key = if kind.holds_text() {
            Key::of_words(&text)
        } else if line::is_table_rule(&text) {
            // The widths of a table's columns do not count.
            Key::of_bytes(&text.replace(['-', ' '], ""))
        } else {
            Key::of_bytes(text.trim_end())
        };
        self.pieces.push(Piece {
            kind,
            gap: self.pieces.last().map_or(0, |last| last.end)..whole.start,
            id: line::explicit_id(&self.text[body.end..whole.end]).map(Key::of_bytes),
            body,
            end: whole.end,
            key,
            is_front: false,
            opens: kind == Kind::Markup && opens_container(&text),
            is_block: kind.holds_text() && inline::has_words(&text),
            text,
            indent: String::new(),
            level: 0,
            reach: 0,
            quoting: Quoting::None,
            leaf: None,
        });
        &mut self.pieces[place]
    }
}
