//! A place in a script's text. Whatever has been read leaves it on that thing's last line.

use super::{Fault, MAX_DEPTH, Problem, Result, Script};

pub struct Cursor<'a> {
    pub rest: &'a str,
    pub line: usize,
    /// Of the current line.
    pub indent: usize,
    depth: usize,
    pub script: Script,
}

/// The next line that holds something.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a str,
    pub indent: usize,
    number: usize,
}

pub fn name_length(text: &str) -> usize {
    match text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        true => text
            .find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
            .unwrap_or(text.len()),
        false => 0,
    }
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a str, line: usize) -> Self {
        Self {
            rest,
            line,
            indent: 0,
            depth: 0,
            script: Script::default(),
        }
    }

    pub fn wrong<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(Problem {
            kind: Fault::Syntax,
            line: self.line,
            message: message.into(),
        })
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.wrong(match self.this_line().trim() {
            "" => format!("expected {what} at the end of the line"),
            found => format!(
                "expected {what}, and found `{}`",
                crate::pure::text::cut(found, 30)
            ),
        })
    }

    pub fn this_line(&self) -> &'a str {
        self.rest.split('\n').next().unwrap_or_default()
    }

    pub fn advance(&mut self, bytes: usize) {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
    }

    pub fn spaces(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.spaces();
        self.rest
            .strip_prefix(mark)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    pub fn expect(&mut self, mark: &str) -> Result<()> {
        if self.eat(mark) {
            Ok(())
        } else {
            self.expected(&format!("`{mark}`"))
        }
    }

    pub fn word(&mut self) -> &'a str {
        self.spaces();
        &self.rest[..name_length(self.rest)]
    }

    pub fn keyword(&mut self, word: &str) -> bool {
        self.word() == word && self.eat(word)
    }

    pub fn name(&mut self) -> Result<String> {
        match self.word() {
            "" => self.expected("a name"),
            word => {
                self.advance(word.len());
                Ok(word.to_owned())
            }
        }
    }

    pub fn at_end_of_line(&mut self) -> bool {
        self.spaces();
        self.rest.is_empty() || self.rest.starts_with(['\n', '#'])
    }

    /// `None` also if something is left on this line.
    pub fn next_line(&mut self) -> Option<Line<'a>> {
        self.at_end_of_line().then_some(())?;
        let mut rest = self.rest;
        let mut number = self.line;
        loop {
            (rest, number) = (rest.split_once('\n')?.1, number + 1);
            let text = rest.trim_start_matches([' ', '\t']);
            if !text.is_empty() && !text.starts_with(['\n', '#']) {
                let text = rest.trim_start_matches(' ');
                return Some(Line {
                    text,
                    indent: rest.len() - text.len(),
                    number,
                });
            }
        }
    }

    pub fn enter(&mut self, line: Line<'a>) -> Result<()> {
        (self.rest, self.indent, self.line) = (line.text, line.indent, line.number);
        if self.rest.starts_with('\t') {
            self.wrong("this line is indented with a tab; use spaces")
        } else {
            Ok(())
        }
    }

    /// Goes to the next line if it has this indent and starts with this keyword.
    pub fn clause(&mut self, indent: usize, word: &str) -> Result<bool> {
        match self
            .next_line()
            .filter(|line| line.indent == indent && line.text[..name_length(line.text)] == *word)
        {
            Some(line) => self.enter(line).map(|()| self.keyword(word)),
            None => Ok(false),
        }
    }

    /// Reads each line that is indented further than `outer`.
    pub fn lines<T>(
        &mut self,
        outer: Option<usize>,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut own = None;
        while let Some(line) = self.next_line().filter(|line| {
            Some(line.indent) > outer && (outer.is_none() || !line.text.starts_with('|'))
        }) {
            self.enter(line)?;
            if *own.get_or_insert(line.indent) != line.indent {
                return self.wrong("this line's indent matches no block");
            }
            items.push(read(self)?);
            if !self.at_end_of_line() {
                return self.expected("the end of the line");
            }
        }
        Ok(items)
    }

    /// Reads up to `close`, past commas and line ends.
    pub fn items<T>(
        &mut self,
        close: &str,
        mut read: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.nested(|cursor| {
            let mut items = Vec::new();
            let mut is_parted = true;
            loop {
                if let Some(line) = cursor.next_line() {
                    cursor.enter(line)?;
                    is_parted = true;
                }
                if cursor.eat(close) {
                    return Ok(items);
                } else if !is_parted {
                    return cursor.expected(&format!("`,` or `{close}`"));
                }
                items.push(read(cursor)?);
                is_parted = cursor.eat(",");
            }
        })
    }

    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Problem {
                kind: Fault::TooDeep,
                line: self.line,
                message: format!("this is nested deeper than the limit of {MAX_DEPTH} levels"),
            });
        }
        self.depth += 1;
        let read = read(self);
        self.depth -= 1;
        read
    }

    pub fn distinct<'n>(&self, mut names: impl Iterator<Item = &'n String>) -> Result<()> {
        let mut seen = foldhash::HashSet::default();
        names
            .find(|name| !seen.insert(*name))
            .map_or(Ok(()), |twin| {
                self.wrong(format!("`{twin}` is given twice"))
            })
    }
}
