//! Reads the messages of a `.po` file, each with the lines that it was written in.
//!
//! The crates for this format give only the values, and a catalogue that is written from those loses its layout.

use std::fmt::Write;
use std::ops::Range;

use crate::pure::blocks::catalogue::leaf::{Fault, MAX_VALUES};
use crate::pure::text;

#[derive(Default)]
pub struct File {
    pub messages: Vec<Message>,
    /// What follows the last message.
    pub ending: String,
}

/// All that it holds as written has LF for its line ends.
#[derive(Clone, Default)]
pub struct Message {
    pub span: Range<usize>,
    /// The blank lines before it.
    pub gap: String,
    pub comments: Vec<String>,
    /// The lines of its `msgctxt`, `msgid` and `msgid_plural`.
    pub head: String,
    pub context: Option<Quoted>,
    pub id: Option<Quoted>,
    pub plural: Option<Quoted>,
    pub results: Vec<Quoted>,
    /// Its lines start with `#~`.
    pub is_obsolete: bool,
}

/// What follows a keyword.
#[derive(Clone, Default)]
pub struct Quoted {
    pub span: Range<usize>,
    pub raw: String,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
enum Misread {
    #[error("a string must open and close with `\"` on each line")]
    Quotes,
    #[error("a `\\` starts no escape that gettext knows")]
    Escape,
    #[error("a message has `msgctxt`, `msgid`, `msgid_plural` and `msgstr`, in that order")]
    Order,
}

pub fn read(text: &str) -> Result<File, Fault> {
    let content = text::without_bom(text);
    let mut offset = text.len() - content.len();
    let mut file = File::default();
    let mut message = Message::default();
    // The blank lines since the last that was not.
    let mut blank = String::new();
    let fault = |offset, why: Misread| Fault::at(text, offset, format!("{why}; mend it"));
    for whole in content.split_inclusive('\n') {
        let start = offset;
        offset += whole.len();
        let line = whole.trim_end_matches(['\r', '\n']);
        if line.trim().is_empty() {
            blank.extend([line, if whole.ends_with('\n') { "\n" } else { "" }]);
            continue;
        }
        let obsolete = line.strip_prefix("#~").map(str::trim_start);
        let obsolete = obsolete.filter(|rest| rest.starts_with('"') || rest.starts_with("msg"));
        let statement = obsolete.unwrap_or(line).trim_ascii_start();
        let goes_on = statement.starts_with('"') || statement.starts_with("msgstr");
        if !message.results.is_empty() && !goes_on {
            file.messages.push(std::mem::take(&mut message));
            if file.messages.len() > MAX_VALUES + 1 {
                return Err(Fault::too_many(text, start));
            }
        }
        if message.span.is_empty() {
            message.span.start = start;
            message.gap = std::mem::take(&mut blank);
        }
        let end = start + line.len();
        message.span.end = end;
        if message.head.is_empty() {
            message.comments.extend(blank.lines().map(str::to_owned));
        }
        blank.clear();
        if statement.starts_with('#') {
            message.comments.push(line.to_owned());
            continue;
        }
        message.is_obsolete = obsolete.is_some();
        message
            .take(statement, end)
            .map_err(|why| fault(start, why))?;
        if message.results.is_empty() {
            message.head.extend([line, "\n"]);
        }
    }
    if !message.results.is_empty() {
        file.messages.push(message);
    } else if !message.head.is_empty() && !message.is_obsolete {
        return Err(fault(message.span.end, Misread::Order));
    }
    let end = file
        .messages
        .last()
        .map_or(text.len() - content.len(), |last| last.span.end);
    file.ending = text[end..].replace("\r\n", "\n");
    Ok(file)
}

impl Message {
    /// Takes in a line that is no comment, and that ends at this offset.
    fn take(&mut self, statement: &str, end: usize) -> Result<(), Misread> {
        let (keyword, _) = statement.split_once('"').ok_or(Misread::Quotes)?;
        let raw = &statement[keyword.len()..];
        let quoted = Quoted {
            span: end - raw.len()..end,
            raw: raw.to_owned(),
            text: unquote(raw)?,
        };
        let is_new = self.results.is_empty();
        let next = format!("msgstr[{}]", self.results.len());
        match keyword.trim_ascii_end() {
            "" => {
                let last = self.results.last_mut().or(self.plural.as_mut());
                let last = last.or(self.id.as_mut()).or(self.context.as_mut());
                let last = last.ok_or(Misread::Order)?;
                last.span.end = end;
                last.raw.extend(["\n", raw]);
                last.text += &quoted.text;
            }
            "msgctxt" if self.head.is_empty() => self.context = Some(quoted),
            "msgid" if self.id.is_none() => self.id = Some(quoted),
            "msgid_plural" if self.id.is_some() && self.plural.is_none() => {
                self.plural = Some(quoted)
            }
            "msgstr" if self.id.is_some() && self.plural.is_none() && is_new => {
                self.results.push(quoted)
            }
            keyword if keyword == next && self.plural.is_some() => self.results.push(quoted),
            _ => return Err(Misread::Order),
        }
        Ok(())
    }

    /// Its context and its id, as gettext joins them.
    pub fn name(&self) -> String {
        let id = self.id.as_ref().map_or("", |id| &id.text);
        match &self.context {
            Some(context) => format!("{}\u{4}{id}", context.text),
            None => id.to_owned(),
        }
    }

    pub fn is_header(&self) -> bool {
        !self.is_obsolete
            && self.context.is_none()
            && self.id.as_ref().is_some_and(|id| id.text.is_empty())
    }

    /// The rest of each comment that starts with this mark.
    pub fn comments_after(&self, mark: &str) -> impl Iterator<Item = &str> {
        self.comments
            .iter()
            .filter_map(move |line| Some(line.strip_prefix(mark)?.trim()))
    }

    pub fn flags(&self) -> impl Iterator<Item = &str> {
        let flags = self.comments_after("#,").flat_map(|line| line.split(','));
        flags.map(str::trim).filter(|flag| !flag.is_empty())
    }

    pub fn is_fuzzy(&self) -> bool {
        self.flags().any(|flag| flag == "fuzzy")
    }

    /// The id that `msgmerge` took its fuzzy text from.
    pub fn earlier_id(&self) -> Option<String> {
        let mut lines = self.comments_after("#|");
        let first = lines.find_map(|line| line.strip_prefix("msgid "))?;
        let rest: String = lines.take_while(|line| line.starts_with('"')).collect();
        unquote(&(first.to_owned() + &rest)).ok()
    }
}

/// The text of one or more strings in quotes.
fn unquote(raw: &str) -> Result<String, Misread> {
    let mut bytes = Vec::new();
    let mut rest = raw.as_bytes();
    let mut is_open = false;
    while let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'"' => is_open = !is_open,
            b'#' if !is_open => break,
            _ if !is_open && byte.is_ascii_whitespace() => {}
            _ if !is_open => return Err(Misread::Quotes),
            b'\\' => bytes.push(unescape(&mut rest).ok_or(Misread::Escape)?),
            _ => bytes.push(*byte),
        }
    }
    if is_open {
        return Err(Misread::Quotes);
    }
    String::from_utf8(bytes).map_err(|_| Misread::Escape)
}

/// Reads what follows a backslash.
fn unescape(rest: &mut &[u8]) -> Option<u8> {
    let (radix, digits, most) = match *rest {
        [b'x', digits @ ..] => (16, digits, 2),
        [b'0'..=b'7', ..] => (8, *rest, 3),
        _ => {
            let (letter, after) = rest.split_first()?;
            *rest = after;
            let place = b"abfnrtv\\\"".iter().position(|it| it == letter)?;
            return Some(b"\x07\x08\x0c\n\r\t\x0b\\\""[place]);
        }
    };
    let is_digit = |byte: &&u8| char::from(**byte).is_digit(radix);
    let (number, after) = digits.split_at(digits.iter().take(most).take_while(is_digit).count());
    *rest = after;
    u8::from_str_radix(str::from_utf8(number).ok()?, radix).ok()
}

/// A text of several lines gets a line for each, as gettext's tools write it.
pub fn quote(text: &str) -> String {
    let has_lines = text.split_inclusive('\n').nth(1).is_some();
    let mut quoted = String::from(if has_lines { "\"\"\n\"" } else { "\"" });
    for (at, c) in text.char_indices() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' if at + 1 < text.len() => quoted += "\\n\"\n\"",
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if c.is_ascii_control() => _ = write!(quoted, "\\{:03o}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}
