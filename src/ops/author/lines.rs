//! Edits a file line by line, keeping its byte-order mark and its line ends.

use crate::pure::text;

pub struct Lines {
    mark: String,
    lines: Vec<String>,
    end: &'static str,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let mut rest = text::without_bom(text);
        let mark = text[..text.len() - rest.len()].to_owned();
        let end = ["\r\n", "\n", "\r"]
            .into_iter()
            .find(|end| text.contains(end))
            .unwrap_or("\n");
        let mut lines = Vec::new();
        while !rest.is_empty() {
            let length = rest.find(['\r', '\n']).map_or(rest.len(), |at| {
                at + 1 + usize::from(rest[at..].starts_with("\r\n"))
            });
            lines.push(rest[..length].to_owned());
            rest = &rest[length..];
        }
        Self { mark, lines, end }
    }

    /// Replaces a word, in any letter case, in the line of this number.
    pub fn replace(&mut self, number: usize, old: &str, new: &str) {
        if let Some(line) = self.lines.get_mut(number.wrapping_sub(1))
            && let Some(at) = line.to_ascii_lowercase().find(old)
        {
            line.replace_range(at..at + old.len(), new);
        }
    }

    /// Later lines keep their numbers.
    pub fn add_before(&mut self, number: usize, text: &str) {
        if let Some(line) = self.lines.get_mut(number.wrapping_sub(1)) {
            line.insert_str(0, &text.replace('\n', self.end));
        }
    }

    pub fn text(&self) -> String {
        self.mark.clone() + &self.lines.concat()
    }
}
