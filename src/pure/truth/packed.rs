//! A JSON value in one buffer, about as large as its text. As a tree of `serde_json::Value` it takes 10 to 80 times that.
//!
//! Each value is a tag and what follows it: a varint for an integer, eight bytes for a float, a varint length and UTF-8 for
//! text, and for a list or an object a four-byte length and its parts. An object's parts are keys and values in turn, with
//! the keys sorted and each once. So equal values have equal bytes, and a value is skipped in one step.
//!
//! Only `Writer` makes these bytes, and they never leave the process.

use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value};

use super::Truth;

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const NATURAL: u8 = 3;
const NEGATIVE: u8 = 4;
const FLOAT: u8 = 5;
const TEXT: u8 = 6;
const LIST: u8 = 7;
const OBJECT: u8 = 8;
/// The tag and length of a list or an object.
const HEAD: usize = 5;

/// The default is null, which reads as an object without fields.
#[derive(Clone, Default, PartialEq)]
pub struct Packed(Vec<u8>);

/// A value inside a `Packed`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Part<'a>(&'a [u8]);

pub enum Kind<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a str),
    List,
    Object,
}

impl Packed {
    pub fn of(value: &Value) -> Self {
        Self::deserialize(value).unwrap_or_default()
    }

    pub fn of_truth(truth: &Truth) -> Self {
        Self::deserialize(truth).unwrap_or_default()
    }

    /// A later field replaces an earlier one with the same key.
    pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Part<'a>)>) -> Self {
        let mut out = Writer::default();
        let object = out.open_object();
        for (key, value) in fields {
            out.text(key);
            out.part(value);
        }
        out.close(object);
        out.finish()
    }

    pub fn part(&self) -> Part<'_> {
        Part(&self.0)
    }

    /// An object as a tree.
    pub fn tree(&self) -> Truth {
        self.part()
            .fields()
            .map(|(key, value)| (key.to_owned(), serde_json::json!(value)))
            .collect()
    }
}

impl<'a> Part<'a> {
    pub fn kind(self) -> Kind<'a> {
        let Some((&tag, body)) = self.0.split_first() else {
            return Kind::Null;
        };
        match tag {
            FALSE | TRUE => Kind::Bool(tag == TRUE),
            NATURAL => Kind::Number(varint(body).0.into()),
            NEGATIVE => Kind::Number((!varint(body).0).cast_signed().into()),
            FLOAT => {
                let float = body
                    .first_chunk()
                    .and_then(|bytes| Number::from_f64(f64::from_le_bytes(*bytes)));
                float.map_or(Kind::Null, Kind::Number)
            }
            TEXT => Kind::Text(self.as_str().unwrap_or_default()),
            LIST => Kind::List,
            OBJECT => Kind::Object,
            _ => Kind::Null,
        }
    }

    /// About the length of its text.
    pub fn size(self) -> usize {
        self.0.len()
    }

    pub fn is_null(self) -> bool {
        self.0.first().is_none_or(|tag| *tag == NULL)
    }

    pub fn is_object(self) -> bool {
        self.0.first() == Some(&OBJECT)
    }

    pub fn as_str(self) -> Option<&'a str> {
        str::from_utf8(self.text_bytes()?).ok()
    }

    fn text_bytes(self) -> Option<&'a [u8]> {
        let body = self.0.strip_prefix(&[TEXT])?;
        body.get(varint(body).1..)
    }

    /// None unless it is a list.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        self.inside(LIST)
    }

    /// In the order of their keys' bytes. None unless it is an object.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, Self)> + Clone {
        let mut parts = self.inside(OBJECT);
        std::iter::from_fn(move || Some((parts.next()?.as_str()?, parts.next()?)))
    }

    /// Looks at each key before it.
    pub fn get(self, key: &str) -> Option<Self> {
        self.fields()
            .find(|(other, _)| *other == key)
            .map(|(_, value)| value)
    }

    fn inside(self, tag: u8) -> Parts<'a> {
        Parts(if self.0.first() == Some(&tag) {
            &self.0[HEAD..]
        } else {
            &[]
        })
    }
}

/// Values that lie one after another.
#[derive(Clone)]
struct Parts<'a>(&'a [u8]);

impl<'a> Iterator for Parts<'a> {
    type Item = Part<'a>;

    fn next(&mut self) -> Option<Part<'a>> {
        let (&tag, body) = self.0.split_first()?;
        let size = match tag {
            NATURAL | NEGATIVE => 1 + varint(body).1,
            FLOAT => 9,
            TEXT => {
                let (length, size) = varint(body);
                1 + size + length as usize
            }
            LIST | OBJECT => HEAD + u32::from_le_bytes(*body.first_chunk()?) as usize,
            _ => 1,
        };
        self.0.split_off(..size).map(Part)
    }
}

/// The number at the start of these bytes, and how many it takes.
fn varint(bytes: &[u8]) -> (u64, usize) {
    let mut number = 0;
    for (at, byte) in bytes.iter().enumerate() {
        number |= u64::from(byte & 0x7f) << (7 * at);
        if *byte < 0x80 {
            return (number, at + 1);
        }
    }
    (number, bytes.len())
}

/// Builds a `Packed` from front to back.
#[derive(Default)]
pub struct Writer(Vec<u8>);

/// Where a value starts in a `Writer`.
#[derive(Clone, Copy)]
pub struct Mark(usize);

impl Writer {
    pub fn mark(&self) -> Mark {
        Mark(self.0.len())
    }

    /// The one value that was written after the mark.
    pub fn since(&self, mark: Mark) -> Part<'_> {
        Part(&self.0[mark.0..])
    }

    pub fn take_back(&mut self, mark: Mark) {
        self.0.truncate(mark.0);
    }

    pub fn part(&mut self, part: Part) {
        self.0
            .extend(if part.0.is_empty() { &[NULL] } else { part.0 });
    }

    pub fn bool(&mut self, flag: bool) {
        self.0.push(if flag { TRUE } else { FALSE });
    }

    pub fn number(&mut self, number: &Number) {
        if let Some(natural) = number.as_u64() {
            self.varint(NATURAL, natural);
        } else if let Some(negative) = number.as_i64() {
            self.varint(NEGATIVE, !negative.cast_unsigned());
        } else {
            self.0.push(FLOAT);
            self.0
                .extend(number.as_f64().unwrap_or_default().to_le_bytes());
        }
    }

    /// A value, or in an object the key of the next.
    pub fn text(&mut self, text: &str) {
        self.varint(TEXT, text.len() as u64);
        self.0.extend(text.as_bytes());
    }

    fn varint(&mut self, tag: u8, mut number: u64) {
        self.0.push(tag);
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
    }

    pub fn open_list(&mut self) -> Mark {
        self.open(LIST)
    }

    pub fn open_object(&mut self) -> Mark {
        self.open(OBJECT)
    }

    fn open(&mut self, tag: u8) -> Mark {
        let mark = self.mark();
        self.0.extend([tag, 0, 0, 0, 0]);
        mark
    }

    /// Ends the list or object that was opened at the mark, and says whether it holds anything.
    pub fn close(&mut self, Mark(start): Mark) -> bool {
        if self.0[start] == OBJECT {
            self.sort_fields(start + HEAD);
        }
        let size = self.0.len() - start - HEAD;
        self.0[start + 1..start + HEAD].copy_from_slice(&(size as u32).to_le_bytes());
        size > 0
    }

    fn sort_fields(&mut self, start: usize) {
        let body = &self.0[start..];
        if Parts(body)
            .step_by(2)
            .map(Part::text_bytes)
            .is_sorted_by(|a, b| a < b)
        {
            return;
        }
        let mut parts = Parts(body);
        let mut fields: Vec<_> =
            std::iter::from_fn(|| Some([parts.next()?, parts.next()?])).collect();
        // Of two fields with one key the later stands, as in serde_json.
        fields.reverse();
        fields.sort_by_key(|[key, _]| key.text_bytes());
        fields.dedup_by_key(|[key, _]| *key);
        let mut sorted = Vec::<u8>::with_capacity(body.len());
        fields
            .iter()
            .flatten()
            .for_each(|part| sorted.extend(part.0));
        self.0.truncate(start);
        self.0.extend(sorted);
    }

    /// Orders the items of the list that was just closed by the forms that `write_form` gives them.
    pub fn sort_items(&mut self, list: Mark, write_form: fn(&mut Vec<u8>, Part)) {
        let start = list.0 + HEAD;
        let mut forms = Vec::new();
        let mut items = Vec::new();
        let mut at = start;
        for item in Parts(&self.0[start..]) {
            let from = forms.len() as u32;
            write_form(&mut forms, item);
            items.push([from, forms.len() as u32, at as u32]);
            at += item.0.len();
        }
        items.sort_unstable_by_key(|&[from, to, at]| (&forms[from as usize..to as usize], at));
        let mut sorted = Vec::<u8>::with_capacity(at - start);
        for [.., at] in items {
            sorted.extend(Parts(&self.0[at as usize..]).next().unwrap_or_default().0);
        }
        self.0[start..].copy_from_slice(&sorted);
    }

    pub fn finish(mut self) -> Packed {
        self.0.shrink_to_fit();
        Packed(self.0)
    }
}

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.kind() {
            Kind::Null => to.serialize_unit(),
            Kind::Bool(flag) => to.serialize_bool(flag),
            Kind::Number(number) => number.serialize(to),
            Kind::Text(text) => to.serialize_str(text),
            Kind::List => to.collect_seq(self.items()),
            Kind::Object => to.collect_map(self.fields()),
        }
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.part().serialize(to)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut out = Writer(Vec::with_capacity(1024));
        from.deserialize_any(&mut out)?;
        // Lengths have four bytes, and a canonical form may be six times as long as its text.
        if out.0.len() > u32::MAX as usize / 8 {
            Err(de::Error::custom("it is too large"))
        } else {
            Ok(out.finish())
        }
    }
}

impl<'de> DeserializeSeed<'de> for &mut Writer {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Writer {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.part(Part::default());
        Ok(())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.bool(flag);
        Ok(())
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.number(&number.into());
        Ok(())
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.number(&number.into());
        Ok(())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        self.number(&Number::from_f64(number).ok_or_else(|| E::custom("a number is not finite"))?);
        Ok(())
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.text(text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let list = self.open_list();
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.close(list);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        let object = self.open_object();
        while fields.next_key_seed(&mut *self)?.is_some() {
            fields.next_value_seed(&mut *self)?;
        }
        self.close(object);
        Ok(())
    }
}
