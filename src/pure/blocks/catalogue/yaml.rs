//! Reads YAML as a tree, and spells a string so that readers of YAML 1.1 and 1.2 agree on it.

use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, StructureStyle};

use super::leaf::{Fault, Leaf, Remark, Step, Style, line_end};
use super::tree::{Gauge, Group, Member, Value};
use crate::pure::text;

/// Without quotes, these are no strings.
const CONSTANTS: &str = "~ null true false .inf -.inf .nan";
/// Nor are these in YAML 1.1, which Rails reads.
pub const OLD_CONSTANTS: &str = "yes no on off";

struct Reader<'a> {
    text: &'a str,
    /// The length of the byte-order mark, which the parser is not shown.
    shift: usize,
    events: Parser<'a, StrInput<'a>>,
    gauge: Gauge<'a>,
    /// All before this offset belongs to a member already.
    end: usize,
}

/// An event, and where it is in the file.
struct Token<'a> {
    event: Event<'a>,
    span: Range<usize>,
    /// Where its tag starts, if it has one.
    tag: Option<usize>,
}

/// A value, and the offset at which the head of its member ends.
struct Node {
    start: usize,
    value: Value,
}

pub fn read(text: &str) -> Result<Member, Fault> {
    let content = text::without_bom(text);
    let shift = text.len() - content.len();
    let mut reader = Reader {
        text,
        shift,
        events: Parser::new_from_str(content),
        gauge: Gauge::new(text),
        end: shift,
    };
    let mut root = Member {
        step: Step::default(),
        gap: String::new(),
        head: text.to_owned(),
        remarks: Vec::new(),
        value: Value::Group(reader.indented(Vec::new(), 0)),
    };
    let mut documents = 0;
    loop {
        let token = reader.next()?;
        match &token.event {
            Event::StreamEnd { .. } => return Ok(root),
            Event::DocumentStart { .. } if documents > 0 => {
                return Err(reader.fault("a catalogue is one YAML document; split the file"));
            }
            Event::DocumentStart { .. } => documents += 1,
            Event::Scalar { value, .. } if !value.is_empty() => {
                return Err(reader.fault("a catalogue is a mapping of strings; make it one"));
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                let Node { start, value } = reader.node(token, None, 0)?;
                root.head.truncate(start);
                root.value = value;
                close(&mut root, &text[reader.end..]);
            }
            _ => {}
        }
    }
}

/// Gives the file what follows its last value. The comments at its top are its own, and not its first key's.
fn close(root: &mut Member, rest: &str) {
    let Value::Group(group) = &mut root.value else {
        return;
    };
    group.close += rest;
    if let Some(first) = group.members.first_mut() {
        root.remarks = std::mem::take(&mut first.remarks);
    }
    let mut last = root;
    loop {
        match &mut last.value {
            Value::Group(group) => match group.members.last_mut() {
                Some(member) => last = member,
                None => return,
            },
            Value::Leaf(leaf) => {
                let depth = usize::MAX;
                let remarks = comments(rest)
                    .into_iter()
                    .map(|text| Remark { depth, text });
                return Arc::make_mut(leaf).remarks.extend(remarks);
            }
        }
    }
}

/// The comments in a stretch that holds no scalar.
fn comments(stretch: &str) -> Vec<String> {
    let comment = |line: &str| Some(line[line.find('#')?..].trim_end().to_owned());
    stretch.lines().filter_map(comment).collect()
}

impl<'a> Reader<'a> {
    fn fault(&self, reason: &str) -> Fault {
        let next = self.seek(|byte| !byte.is_ascii_whitespace());
        Fault::at(self.text, next, reason)
    }

    fn next(&mut self) -> Result<Token<'a>, Fault> {
        let (
            event,
            Span {
                start,
                end,
                tag_start,
                ..
            },
        ) = match self.events.next() {
            Some(Ok(next)) => next,
            Some(Err(error)) => {
                return Err(Fault {
                    line: error.marker().line(),
                    reason: format!("it is not valid YAML ({}); mend it", error.info()),
                });
            }
            None => return Err(self.fault("it ends too early; mend it")),
        };
        let [start, end] = [start, end].map(|it| it.byte_offset().unwrap_or_default() + self.shift);
        Ok(Token {
            event,
            span: start..end,
            tag: tag_start.and_then(|it| Some(it.byte_offset()? + self.shift)),
        })
    }

    /// The offset of the next such byte that is in no comment.
    fn seek(&self, is_wanted: impl Fn(u8) -> bool) -> usize {
        let mut is_comment = false;
        let found = self.text.as_bytes()[self.end..].iter().position(|byte| {
            is_comment = (is_comment || *byte == b'#') && *byte != b'\n';
            !is_comment && is_wanted(*byte)
        });
        found.map_or(self.text.len(), |found| self.end + found)
    }

    fn indented(&self, members: Vec<Member>, column: usize) -> Group {
        Group {
            members,
            close: String::new(),
            separator: line_end(self.text).to_owned() + &" ".repeat(column),
            column: Some(column),
        }
    }

    /// `column` is that of the collection that it is in.
    fn node(&mut self, token: Token, column: Option<usize>, depth: usize) -> Result<Node, Fault> {
        self.gauge.check_depth(depth, token.span.start)?;
        let mut leaf = Leaf {
            span: token.span.clone(),
            style: Style::Plain,
            column,
            ..Leaf::default()
        };
        match token.event {
            Event::MappingStart { style, .. } | Event::SequenceStart { style, .. } => {
                let opening = self.end;
                let node = self.group(&token, style, depth)?;
                let is_empty = matches!(&node.value, Value::Group(it) if it.members.is_empty());
                if !is_empty || depth == 0 {
                    return Ok(node);
                }
                leaf.span = token.span.start.max(opening)..self.end;
                self.end = opening;
            }
            Event::Scalar {
                value, style, tag, ..
            } => {
                leaf.style = match style {
                    ScalarStyle::Plain { .. } => Style::Plain,
                    ScalarStyle::SingleQuoted { .. } => Style::Single,
                    ScalarStyle::DoubleQuoted { .. } => Style::Double,
                    _ => Style::Block,
                };
                let is_plain = leaf.style == Style::Plain;
                // The parser makes up a `~` where no value is written.
                let written = self.text.get(token.span.clone());
                let is_absent =
                    is_plain && (value.is_empty() || (value == "~" && written != Some("~")));
                let is_constant = is_plain && text::is_among(CONSTANTS, &value.to_lowercase());
                let is_typed = tag.is_some_and(|it| !["", "!", "str"].contains(&it.suffix()));
                if is_absent {
                    leaf.span = self.end..self.end;
                } else if leaf.style == Style::Block {
                    leaf.span.start = self.seek(|byte| b"|>".contains(&byte));
                    leaf.span.end = self.block_end(&leaf.span);
                }
                if is_typed && !is_absent {
                    leaf.span.start = token.tag.unwrap_or(leaf.span.start);
                }
                leaf.text = (!is_absent && !is_constant && !is_typed).then(|| value.into_owned());
            }
            _ => {}
        }
        self.leaf(leaf)
    }

    /// The end of the last line of a block scalar that is not blank.
    fn block_end(&self, span: &Range<usize>) -> usize {
        let content = self
            .text
            .get(..span.end.max(span.start))
            .unwrap_or(self.text);
        let end = content.trim_ascii_end().len().max(span.start);
        let rest = &self.text[end..];
        end + rest.find(['\r', '\n']).unwrap_or(rest.len())
    }

    fn leaf(&mut self, mut leaf: Leaf) -> Result<Node, Fault> {
        let start = leaf.span.start;
        self.gauge.count_leaf(start)?;
        let raw = self
            .text
            .get(leaf.span.clone())
            .filter(|_| start >= self.end);
        leaf.raw = raw.ok_or_else(|| self.fault(UNUSUAL))?.to_owned();
        self.end = leaf.span.end;
        let rest = &self.text[self.end..];
        if leaf.column.is_some() && rest.trim_start_matches([' ', '\t']).starts_with('#') {
            rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())].clone_into(&mut leaf.tail);
            self.end += leaf.tail.len();
        }
        let value = Value::Leaf(Arc::new(leaf));
        Ok(Node { start, value })
    }

    fn group(
        &mut self,
        opening: &Token,
        style: StructureStyle,
        depth: usize,
    ) -> Result<Node, Fault> {
        let text = self.text;
        let is_list = matches!(opening.event, Event::SequenceStart { .. });
        let is_bracketed = matches!(style, StructureStyle::Flow);
        if is_bracketed {
            // The span of a bracket takes in the comment after it.
            self.end = self.end.max(opening.span.end.min(opening.span.start + 1));
        }
        let mut first = self.end;
        let mut column = None;
        let mut members = Vec::new();
        loop {
            let mut token = self.next()?;
            if matches!(
                token.event,
                Event::MappingEnd { .. } | Event::SequenceEnd { .. }
            ) {
                let group = match column {
                    Some(column) => self.indented(members, column),
                    None => {
                        let end = token.span.end.min(token.span.start + 1);
                        let close = text.get(self.end..end).unwrap_or_default();
                        self.end += close.len();
                        let opening = text.get(opening.span.start..first).unwrap_or_default();
                        Group::bracketed(members, opening, close)
                    }
                };
                let value = Value::Group(group);
                return Ok(Node {
                    start: first,
                    value,
                });
            }
            let before = self.end;
            let mut step = Step::item(members.len());
            let start;
            if !is_list {
                start = token.span.start;
                step = self.key(&token)?;
                token = self.next()?;
            } else if is_bracketed {
                start = self.seek(|byte| !byte.is_ascii_whitespace() && byte != b',');
                self.end = start;
            } else {
                start = self.dash();
                self.end = (start + 1).min(text.len());
            }
            let gap = text.get(before..start).ok_or_else(|| self.fault(UNUSUAL))?;
            if members.is_empty() {
                first = start;
                let line = text[..start].rsplit('\n').next().filter(|_| !is_bracketed);
                column = line.map(|line| text::without_bom(line).len());
            }
            let node = self.node(token, column, depth + 1)?;
            let head = text
                .get(start..node.start)
                .ok_or_else(|| self.fault(UNUSUAL))?;
            members.push(Member {
                step,
                gap: if members.is_empty() { "" } else { gap }.to_owned(),
                head: head.to_owned(),
                remarks: comments(gap),
                value: node.value,
            });
        }
    }

    /// Reads on to the end of the key's colon.
    fn key(&mut self, token: &Token) -> Result<Step, Fault> {
        let written = self.text.get(token.span.clone()).unwrap_or_default();
        let rest = self.text.get(token.span.end..).unwrap_or_default();
        let after = rest.trim_start_matches([' ', '\t']).strip_prefix(':');
        let (Event::Scalar { value, .. }, Some(after)) = (&token.event, after) else {
            return Err(self.fault(UNUSUAL));
        };
        if written.is_empty() {
            return Err(self.fault(UNUSUAL));
        }
        self.end = self.text.len() - after.len();
        Ok(Step {
            name: value.to_string(),
            written: written.to_owned(),
        })
    }

    /// The offset of the `-` that starts the next item. Others may be in an anchor, or in the `---` at the top.
    fn dash(&mut self) -> usize {
        loop {
            let at = self.seek(|byte| byte == b'-');
            let bytes = self.text.as_bytes();
            let is_alone = bytes.get(at + 1).is_none_or(u8::is_ascii_whitespace)
                && (at <= self.shift || bytes[at - 1].is_ascii_whitespace());
            if is_alone || at >= bytes.len() {
                return at;
            }
            self.end = at + 1;
        }
    }
}

const UNUSUAL: &str = "a catalogue takes only plain keys; write it as `key: value`";

/// A string in the style of this leaf if that can hold it, and otherwise in double quotes.
pub fn spell(text: &str, like: &Leaf) -> String {
    let is_one_line = !text.contains(needs_escape);
    match like.style {
        Style::Plain if is_one_line && can_be_plain(text, like) => text.to_owned(),
        Style::Single if is_one_line => format!("'{}'", text.replace('\'', "''")),
        Style::Block => as_block(text, like).unwrap_or_else(|| quote(text)),
        _ => quote(text),
    }
}

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if needs_escape(c) => _ = write!(quoted, "\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// YAML 1.1 ends a line at some of these, and allows no others of them in a file.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn can_be_plain(text: &str, like: &Leaf) -> bool {
    let lower = text.to_lowercase();
    let is_constant = [CONSTANTS, OLD_CONSTANTS, "y n"]
        .iter()
        .any(|it| text::is_among(it, &lower));
    let starts_well = |c: char| c.is_alphabetic() || (!c.is_ascii() && !c.is_whitespace());
    text.starts_with(starts_well)
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !is_constant
        && (like.column.is_some() || !text.contains([',', '[', ']', '{', '}', ':', '?']))
}

/// With the header and the indentation of a block scalar that ends in as many line breaks.
fn as_block(text: &str, like: &Leaf) -> Option<String> {
    let breaks = |text: &str| text.len() - text.trim_end_matches('\n').len();
    let body = text.trim_end_matches('\n');
    let mut lines = like.raw.lines();
    let header = lines.next()?;
    let first = lines.find(|line| !line.trim().is_empty())?;
    let indent = &first[..first.len() - first.trim_start_matches(' ').len()];
    let is_folded = header.starts_with('>');
    let is_awkward = |line: &str| {
        line.contains(needs_escape) || line.ends_with(' ') || (is_folded && line.starts_with(' '))
    };
    let has_own_indent = header
        .split('#')
        .next()?
        .contains(|c: char| c.is_ascii_digit());
    if breaks(text) != breaks(like.text.as_deref()?)
        || has_own_indent
        || !body.starts_with(|c: char| !c.is_whitespace())
        || body.split('\n').any(is_awkward)
    {
        return None;
    }
    let line_end = line_end(&like.raw);
    let mut block = header.to_owned();
    for (place, line) in body.split('\n').enumerate() {
        block += line_end;
        if !line.is_empty() {
            // Folding takes one line break away between two lines.
            let fold = if is_folded && place > 0 { line_end } else { "" };
            block.extend([fold, indent, line]);
        }
    }
    Some(block)
}
