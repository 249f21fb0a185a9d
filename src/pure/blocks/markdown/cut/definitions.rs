//! Link definitions as CommonMark reads them: a label may hold an escaped bracket, and any part may wrap.

use pulldown_cmark::Parser;

use super::{Cursor, Cutter, line};

/// A definition that runs over more lines is read as text.
const MAX_LINES: usize = 64;

impl Cutter<'_> {
    /// The label of the definition that starts here, and how many lines it has.
    pub(super) fn wrapped_definition(&self, cursor: Cursor) -> Option<(String, usize)> {
        let first = self.rest(cursor);
        if self.open.is_some() || !first.starts_with('[') {
            return None;
        }
        let mut text = first.to_owned();
        for number in (self.number + 1..self.lines.len()).take(MAX_LINES - 1) {
            let rest = self.rest(self.enter(number).0);
            if rest.is_empty() || line::definition(rest).is_some() {
                break;
            }
            text.extend(["\n", rest]);
        }
        if !text.contains("]:") {
            return None;
        }
        let parser = Parser::new(&text);
        let mut definitions = parser.reference_definitions().iter();
        let (label, found) = definitions.find(|(_, found)| found.span.start == 0)?;
        let lines = text.get(found.span.clone())?.trim_end().lines().count();
        Some((label.to_owned(), lines.max(1)))
    }
}
