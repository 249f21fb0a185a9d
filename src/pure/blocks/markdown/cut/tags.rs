//! How the cutter reads HTML tags, components and shortcodes, and keeps track of those that are open.

use super::{Cursor, Cutter, MAX_DEPTH};
use crate::pure::blocks::markdown::line::{Tag, last_tag};

impl<'a> Cutter<'a> {
    pub(super) fn wrap(&mut self, name: &'a str) {
        if self.closed.contains(name) && self.wrappers.len() < MAX_DEPTH {
            self.wrappers.push(name);
        }
    }

    pub(super) fn unwrap(&mut self, name: &str) {
        if let Some(depth) = self.wrappers.iter().rposition(|open| *open == name) {
            self.wrappers.truncate(depth);
        }
    }

    /// Moves past tags, comments and shortcodes, if no text follows them on their last line.
    pub(super) fn tags(&mut self, cursor: Cursor) -> bool {
        let mut tags = Vec::new();
        let mut at = cursor.at;
        while !self.text[at..].starts_with(['\r', '\n']) && at < self.text.len() {
            let Some(mut end) = self.scanner.markup(at) else {
                return false;
            };
            match Tag::read(&self.text[at..end]) {
                Some(tag) if self.holds_code(&tag) => end = self.past_closing(&tag, end),
                tag => tags.extend(tag),
            }
            at = self.text.len() - self.text[end..].trim_start_matches([' ', '\t']).len();
        }
        self.close();
        for tag in tags {
            if tag.closes {
                self.unwrap(tag.name);
            } else if tag.opens() {
                self.wrap(tag.name);
            }
        }
        self.take_to(at);
        true
    }

    fn holds_code(&self, tag: &Tag) -> bool {
        let is_tab = tag.is_code_tab() && self.wrappers.last() == Some(&"tabpane");
        (is_tab || tag.holds_code()) && self.closed.contains(tag.name)
    }

    /// The end of the tag that closes this one, which ends at `from`.
    fn past_closing(&self, tag: &Tag, from: usize) -> usize {
        let mark = if tag.is_liquid() { "end" } else { "/" };
        let mut found = self.scanner.past(from, tag.name);
        while let Some(at) = found {
            let rest = self.text[at..].trim_start_matches(' ');
            if self.text[..at - tag.name.len()]
                .trim_end_matches(' ')
                .ends_with(mark)
                && let Some(end) = [">}}", "%}}", "%}", ">"]
                    .iter()
                    .find(|end| rest.starts_with(**end))
            {
                return self.text.len() - rest.len() + end.len();
            }
            found = self.scanner.past(at, tag.name);
        }
        from
    }

    /// Where the text starts in a line such as `<summary>Text</summary>`, and the component that it is inside.
    pub(super) fn past_opening_tags(&self, cursor: Cursor) -> (usize, Option<String>) {
        let mut at = cursor.at;
        let mut inside = None;
        let last = last_tag(self.rest(cursor).trim_ascii_end()).map(|(_, tag)| tag.name);
        while let Some(end) = self
            .scanner
            .markup(at)
            .filter(|end| *end <= cursor.line_end)
        {
            let markup = &self.text[at..end];
            match Tag::read(markup) {
                Some(tag) if tag.is_block_element() => {}
                Some(tag)
                    if self.open.is_none()
                        && tag.is_component()
                        && tag.opens()
                        && last == Some(tag.name) =>
                {
                    let rest = &self.text[end..cursor.line_end];
                    if inside.is_some() || rest.matches(&format!("/{}", tag.name)).count() > 1 {
                        break;
                    }
                    inside = Some(tag.name.to_owned());
                }
                None if markup.starts_with("<!--") => {}
                _ => break,
            }
            at = self.advance(cursor, end - cursor.at).at;
        }
        (at, inside)
    }
}
