//! Reads JSON as a tree.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserializer;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::leaf::{Fault, Leaf, MAX_VALUES, Step};
use super::tree::{Gauge, Group, Member, Value};
use crate::pure::text;

struct Reader<'a> {
    text: &'a str,
    gauge: Gauge<'a>,
}

/// A member of an object or an array, as parts of the file's text.
struct RawMember<'a> {
    key: Option<&'a RawValue>,
    value: &'a RawValue,
}

struct Members;

pub fn read(text: &str) -> Result<Member, Fault> {
    let content = text::without_bom(text);
    let value: &RawValue = serde_json::from_str(content).map_err(|error| Fault {
        line: error.line(),
        reason: format!("it is not valid JSON ({}); mend it", reason(&error)),
    })?;
    let mut reader = Reader {
        text,
        gauge: Gauge::new(text),
    };
    let span = reader.span(value);
    let mut root = reader.member(Step::default(), 0, value, 0)?;
    let Value::Group(group) = &mut root.value else {
        let reason = "a catalogue is an object of strings; make it one";
        return Err(Fault::at(text, span.start, reason));
    };
    group.close += &text[span.end..];
    Ok(root)
}

pub fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Without its place.
fn reason(error: &serde_json::Error) -> String {
    let said = error.to_string();
    said.split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned()
}

impl<'a> Reader<'a> {
    fn span(&self, value: &RawValue) -> Range<usize> {
        let start = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + value.get().len()
    }

    fn string(&self, value: &RawValue) -> Result<String, Fault> {
        serde_json::from_str(value.get()).map_err(|error| {
            let reason = format!("it is not valid JSON ({}); mend it", reason(&error));
            Fault::at(self.text, self.span(value).start, reason)
        })
    }

    fn member(
        &mut self,
        step: Step,
        start: usize,
        value: &'a RawValue,
        depth: usize,
    ) -> Result<Member, Fault> {
        let text = self.text;
        let span = self.span(value);
        self.gauge.check_depth(depth, span.start)?;
        let mut inside = serde_json::Deserializer::from_str(value.get());
        let is_group = value.get().starts_with(['{', '[']);
        let mut found = Vec::new();
        if is_group {
            // The text is valid JSON, so reading stops early only at the limit.
            let listed = inside.deserialize_any(Members);
            found = listed.map_err(|_| Fault::too_many(text, span.start))?;
        }
        if !is_group || (found.is_empty() && depth > 0) {
            self.gauge.count_leaf(span.start)?;
            let is_string = value.get().starts_with('"');
            let leaf = Leaf {
                raw: value.get().to_owned(),
                text: is_string.then(|| self.string(value)).transpose()?,
                span: span.clone(),
                ..Leaf::default()
            };
            return Ok(plain(
                step,
                &text[start..span.start],
                Value::Leaf(Arc::new(leaf)),
            ));
        }
        let start_of = |raw: &RawMember| self.span(raw.key.unwrap_or(raw.value)).start;
        let starts = Vec::from_iter(found.iter().map(start_of));
        let first = starts.first().copied().unwrap_or(span.start + 1);
        let mut end = first;
        let mut members = Vec::new();
        for (RawMember { key, value }, start) in found.into_iter().zip(starts) {
            let step = match key {
                None => Step::item(members.len()),
                Some(key) => Step {
                    name: self.string(key)?,
                    written: key.get().to_owned(),
                },
            };
            let mut member = self.member(step, start, value, depth + 1)?;
            text[end..start].clone_into(&mut member.gap);
            end = self.span(value).end;
            members.push(member);
        }
        let group = Group::bracketed(members, &text[span.start..first], &text[end..span.end]);
        Ok(plain(step, &text[start..first], Value::Group(group)))
    }
}

fn plain(step: Step, head: &str, value: Value) -> Member {
    Member {
        step,
        gap: String::new(),
        head: head.to_owned(),
        remarks: Vec::new(),
        value,
    }
}

impl<'a> Visitor<'a> for Members {
    type Value = Vec<RawMember<'a>>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while members.len() <= MAX_VALUES
            && let Some((key, value)) = map.next_entry()?
        {
            members.push(RawMember {
                key: Some(key),
                value,
            });
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while members.len() <= MAX_VALUES
            && let Some(value) = items.next_element()?
        {
            members.push(RawMember { key: None, value });
        }
        Ok(members)
    }
}
