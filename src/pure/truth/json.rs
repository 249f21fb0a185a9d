//! JSON as the state format reads, writes and hashes it.

use serde::Serialize;
use serde_json::{Number, Value};

use super::{Kind, Packed, Part, Truth};
use crate::pure::id::Digest;
use crate::pure::text;

pub const MAX_TRUTH_BYTES: usize = 32 << 20;
/// A truth is stored indented, which makes one that is nested deeply up to a hundred times as large.
const MAX_STORED_BYTES: usize = 256 << 20;
const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is larger than the limit of 32 MiB; move bulk into projections beside it")]
    TooLarge,
    #[error("would be larger than the limit of 256 MiB once it is indented; nest it less deeply")]
    TooLargeIndented,
    #[error("is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("holds an integer longer than 64 bits on line {0}; write it as a string")]
    LongInteger(usize),
    #[error("is not JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("must be a JSON object, such as {{\"value\": …}}")]
    NotAnObject,
}

impl Error {
    pub fn is_limit(&self) -> bool {
        matches!(
            self,
            Self::TooLarge | Self::TooLargeIndented | Self::TooDeep
        )
    }
}

/// Reads a `truth.json`, refusing what could not be kept exactly.
pub fn pack_truth(bytes: &[u8]) -> Result<Packed, Error> {
    if bytes.len() > MAX_TRUTH_BYTES {
        return Err(Error::TooLarge);
    }
    let truth: Packed = read(bytes)?;
    if !truth.part().is_object() {
        Err(Error::NotAnObject)
    } else if bytes.len() + indentation(truth.part(), 1) > MAX_STORED_BYTES {
        Err(Error::TooLargeIndented)
    } else {
        Ok(truth)
    }
}

/// The same as a tree.
pub fn parse_truth(bytes: &[u8]) -> Result<Truth, Error> {
    pack_truth(bytes).map(|truth| truth.tree())
}

/// Reads a `truth.json` that is committed, and so may be larger than its render left it.
pub fn stored_truth(bytes: &[u8]) -> Option<Packed> {
    serde_json::from_slice(text::bytes_without_bom(bytes))
        .ok()
        .filter(|truth: &Packed| truth.part().is_object())
}

/// Reads any JSON from outside, refusing what could not be kept exactly.
pub fn parse(bytes: &[u8]) -> Result<Value, Error> {
    read(bytes)
}

fn read<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let bytes = text::bytes_without_bom(bytes);
    check_limits(bytes)?;
    Ok(serde_json::from_slice(bytes)?)
}

/// The bytes that `pretty` spends on new lines and their indents inside a value.
fn indentation(value: Part, depth: usize) -> usize {
    let inside = value.items().chain(value.fields().map(|(_, value)| value));
    match inside
        .map(|part| 1 + 2 * depth + indentation(part, depth + 1))
        .sum()
    {
        0 => 0,
        lines => lines + 2 * depth - 1,
    }
}

/// serde_json turns a long integer into a float without a word, so this looks at the text.
fn check_limits(bytes: &[u8]) -> Result<(), Error> {
    let mut at = 0;
    let mut depth = 0usize;
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'[' | b'{' if depth == MAX_DEPTH => return Err(Error::TooDeep),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => loop {
                let Some(stop) = bytes
                    .get(at..)
                    .and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
                else {
                    return Ok(());
                };
                at += stop + 1;
                if bytes[at - 1] == b'"' {
                    break;
                }
                at += 1;
            },
            b'-' | b'0'..=b'9' => {
                at += bytes[at..]
                    .iter()
                    .take_while(|byte| b"0123456789+-.eE".contains(byte))
                    .count();
                let text = str::from_utf8(&bytes[start..at]).unwrap_or_default();
                let integer =
                    text.len() > 18 && text[1..].bytes().all(|byte| byte.is_ascii_digit());
                if integer && text.parse::<i64>().is_err() && text.parse::<u64>().is_err() {
                    return Err(Error::LongInteger(
                        1 + memchr::memchr_iter(b'\n', &bytes[..start]).count(),
                    ));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// Two-space indent and a final newline. A `Value`'s keys come out sorted.
pub fn pretty(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec_pretty(value).expect("our types have string keys");
    bytes.push(b'\n');
    bytes
}

/// One line, with its newline.
pub fn line(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("our types have string keys");
    bytes.push(b'\n');
    bytes
}

pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("our types have string keys")
}

pub fn digest(value: &Value) -> Digest {
    Digest::of(canonical(value))
}

pub fn digest_of(value: Part) -> Digest {
    let mut out = Vec::with_capacity(1024);
    write_canonical(&mut out, value);
    Digest::of(out)
}

pub fn canonical(value: &Value) -> Vec<u8> {
    let mut out = Vec::with_capacity(256);
    write_canonical(&mut out, Packed::of(value).part());
    out
}

/// RFC 8785, except that integers of up to 64 bits keep every digit, which its crates do not.
pub(super) fn write_canonical(out: &mut Vec<u8>, value: Part) {
    match value.kind() {
        // Fields are in UTF-8 order, which differs from the RFC's only beyond ASCII.
        Kind::Object if value.fields().all(|(key, _)| key.is_ascii()) => {
            write_object(out, value.fields())
        }
        Kind::Object => {
            let mut fields: Vec<_> = value.fields().collect();
            fields.sort_unstable_by(|a, b| a.0.encode_utf16().cmp(b.0.encode_utf16()));
            write_object(out, fields.into_iter());
        }
        Kind::List => {
            out.push(b'[');
            for (index, item) in value.items().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_canonical(out, item);
            }
            out.push(b']');
        }
        Kind::Number(number) => match normal(&number) {
            float if float.is_f64() => out.extend(
                ryu_js::Buffer::new()
                    .format(float.as_f64().unwrap_or_default())
                    .bytes(),
            ),
            integer => write_plain(out, &integer),
        },
        Kind::Text(text) => write_plain(out, &text),
        Kind::Null | Kind::Bool(_) => write_plain(out, &value),
    }
}

fn write_object<'a>(out: &mut Vec<u8>, fields: impl Iterator<Item = (&'a str, Part<'a>)>) {
    out.push(b'{');
    for (index, (key, value)) in fields.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_plain(out, &key);
        out.push(b':');
        write_canonical(out, value);
    }
    out.push(b'}');
}

fn write_plain(out: &mut Vec<u8>, scalar: &impl Serialize) {
    serde_json::to_writer(out, scalar).expect("a scalar can be written to memory");
}

/// A float that is a whole number within 64 bits becomes that integer.
pub(super) fn normal(number: &Number) -> Number {
    let whole = number
        .as_f64()
        .filter(|float| number.is_f64() && float.fract() == 0.0);
    whole
        .and_then(|float| Number::from_i128(float as i128))
        .unwrap_or_else(|| number.clone())
}
