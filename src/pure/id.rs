//! The identities and instants that every layer speaks in.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

macro_rules! name_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                read_text(from, |text| Ok(Self(text.into())))
            }
        }

        impl $name {
            #[allow(dead_code, reason = "not every name needs it")]
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl<T: Into<Arc<str>>> From<T> for $name {
            fn from(text: T) -> Self {
                Self(text.into())
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

name_type!(
    /// A contract's `name:`, or `<name>@<key>` for an instance of a family.
    NodeName
);
name_type!(
    /// A contract's `id:`: the identity that outlives a rename.
    NodeId
);
name_type!(
    /// A node's directory under `state/world-model/`.
    NodeDir
);
name_type!(
    /// A part of a truth that can be subscribed to.
    Facet
);
name_type!(
    /// The name of one input in a memo key.
    Slot
);
name_type!(
    /// The id of a delivered event.
    EventId
);
name_type!(
    /// The id that git gives a version of a file.
    BlobId
);
name_type!(
    /// The value of a slot: a hash, or for `@clock` an instant.
    Token
);

impl Token {
    pub fn of(value: impl fmt::Display) -> Self {
        // With room for a hash, the text is not moved as it grows.
        let mut text = String::with_capacity(80);
        let _ = fmt::Write::write_fmt(&mut text, format_args!("{value}"));
        text.into()
    }
}

impl Slot {
    pub const EVENTS: &'static str = "@events";
    /// In the key of an adopted page that lacks some blocks, which leaves the node due.
    pub const BLOCKS: &'static str = "@blocks";
    /// In the key of a page beside which a merge has left another, which leaves the node due. No render has it.
    pub const MERGED: &'static str = "@merged";
    /// In the key of an instance that has handed its files over. Its token is the receipt that took them.
    pub const RENAMED: &'static str = "@renamed";
    /// In the key of a page by block that other globs have moved. Its token is the hash of the page's path.
    pub const PLACE: &'static str = "@place";
    /// The answers to the gates of a render that had to wait.
    pub const ANSWERS: &'static str = "@answers";
    /// The further names under which a page by block has labels.
    pub const LABELS: &'static str = "@labels";
    pub const CLOCK: &'static str = "@clock";
    /// How the slot of a `changes` need starts.
    pub const CHANGES: &'static str = "changes:";

    /// The producer and facet of a subscription.
    pub fn edge(&self) -> Option<(&str, &str)> {
        // A key may hold `#`, and is in the producer's name or else in the facet's.
        let (producer, facet) = self
            .as_str()
            .split_once('#')
            .filter(|_| !self.is_external())?;
        if producer.contains('@') {
            self.as_str().rsplit_once('#')
        } else {
            Some((producer, facet))
        }
    }

    /// Whether the world outside the graph moves it, other than by a clock.
    pub fn is_external(&self) -> bool {
        [Self::EVENTS, Self::ANSWERS].contains(&self.as_str())
            || ["files:", "log:", Self::CHANGES]
                .iter()
                .any(|kind| self.as_str().starts_with(kind))
    }
}

impl NodeName {
    /// The compile phase, mounted as a node.
    pub fn forme() -> Self {
        "@forme".into()
    }

    pub fn instance(&self, key: &str) -> Self {
        format!("{self}@{key}").into()
    }

    /// The contract's name, and the key if this is an instance.
    pub fn split(name: &str) -> (&str, Option<&str>) {
        name.split_once('@')
            .filter(|(family, _)| !family.is_empty())
            .map_or((name, None), |(family, key)| (family, Some(key)))
    }

    pub fn dir(&self) -> NodeDir {
        const MAX_KEY_BYTES: usize = 48;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
        match Self::split(self.as_str()) {
            (name, None) if name.bytes().all(is_plain) => NodeDir(self.0.clone()),
            ("@forme", _) => "@forme".into(),
            (name, None) => encode(name).into(),
            (name, Some(key)) => match encode(key) {
                safe if safe.len() <= MAX_KEY_BYTES && !key.contains(char::is_uppercase) => {
                    format!("{}@{safe}", encode(name)).into()
                }
                safe => format!(
                    "{}@{safe:.MAX_KEY_BYTES$}~{}",
                    encode(name),
                    &Digest::of(key).hex()[..16]
                )
                .into(),
            },
        }
    }
}

/// All but letters, digits, `-`, `_` and `.`.
pub const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Percent-encodes what is unsafe, and a `.` at either end.
fn encode(text: &str) -> String {
    let mut safe = utf8_percent_encode(text, UNSAFE).to_string();
    if safe.ends_with('.') {
        safe.replace_range(safe.len() - 1.., "%2E");
    }
    if safe.starts_with('.') {
        safe.replace_range(..1, "%2E");
    }
    safe
}

impl Facet {
    /// The whole of a truth.
    pub const ATOMIC: &'static str = "@atomic";
    /// A truth with its projections, byte for byte.
    pub const FILES: &'static str = "@files";
    /// When a watched address last changed back to what its reader had seen.
    pub const RETURNED: &'static str = "@returned";

    /// `email` for the family `email:<id>`.
    pub fn family(&self) -> Option<&str> {
        let (stem, placeholder) = self.as_str().rsplit_once(":<")?;
        placeholder.ends_with('>').then_some(stem)
    }
}

/// A BLAKE3 hash, written `blake3:<hex>`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    pub fn hex(&self) -> impl fmt::Display + std::ops::Deref<Target = str> + use<> {
        blake3::Hash::from_bytes(self.0).to_hex()
    }

    /// Half of it, for where millions must be held.
    pub fn prefix(&self) -> u128 {
        self.0.first_chunk().copied().map_or(0, u128::from_be_bytes)
    }

    /// Enough digits to tell hashes apart on a screen.
    pub fn short(&self) -> String {
        self.hex()[..12].to_owned()
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "blake3:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let hash = text
            .strip_prefix("blake3:")
            .and_then(|hex| blake3::Hash::from_hex(hex).ok());
        hash.map(Self::from)
            .ok_or("expected `blake3:` and 64 hex digits")
    }
}

/// A point in time, to the second, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(i64);

impl Instant {
    pub const MINUTE: i64 = 60;
    pub const DAY: i64 = 24 * 60 * 60;

    pub fn from_unix(seconds: i64) -> Self {
        Self(seconds.clamp(
            jiff::Timestamp::MIN.as_second(),
            jiff::Timestamp::MAX.as_second(),
        ))
    }

    pub fn unix(self) -> i64 {
        self.0
    }

    pub fn plus(self, seconds: i64) -> Self {
        Self::from_unix(self.0.saturating_add(seconds))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_second(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl From<jiff::Timestamp> for Instant {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_second())
    }
}

impl fmt::Display for Instant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl FromStr for Instant {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.trim().parse::<jiff::Timestamp>();
        parsed
            .map(Self::from)
            .map_err(|_| "expected an RFC 3339 instant such as 2026-03-02T09:00:00Z")
    }
}

/// Text in JSON, and the bare value in the binary cache.
macro_rules! serde_as_text {
    ($name:ident, $write:expr, $read:expr) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match serializer.is_human_readable() {
                    true => serializer.collect_str(self),
                    false => $write(serializer, self),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                match deserializer.is_human_readable() {
                    true => read_text(deserializer, str::parse),
                    false => $read(deserializer).map(Self),
                }
            }
        }
    };
}

serde_as_text!(
    Digest,
    |to: S, it: &Self| to.serialize_bytes(&it.0),
    |from| {
        <&[u8]>::deserialize(from).and_then(|bytes| bytes.try_into().map_err(de::Error::custom))
    }
);
serde_as_text!(
    Instant,
    |to: S, it: &Self| to.serialize_i64(it.0),
    i64::deserialize
);

/// Makes a value of a string, without the copy that a `String` would take.
fn read_text<'de, T, D: Deserializer<'de>>(
    from: D,
    make: fn(&str) -> Result<T, &'static str>,
) -> Result<T, D::Error> {
    struct Text<T>(fn(&str) -> Result<T, &'static str>);

    impl<T> de::Visitor<'_> for Text<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    from.deserialize_str(Text(make))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directories_are_safe_and_readable() {
        for (name, dir) in [
            ("api-v1.2_x", "api-v1.2_x"),
            ("..", "%2E%2E"),
            (".git", "%2Egit"),
            ("a/b é", "a%2Fb%20%C3%A9"),
        ] {
            assert_eq!(NodeName::from(name).dir().as_str(), dir);
        }
    }

    #[test]
    fn instants_are_whole_seconds_in_utc() {
        let instant: Instant = "2026-03-02 10:00:00.7+01:00".parse().unwrap();
        assert_eq!(instant.to_string(), "2026-03-02T09:00:00Z");
    }
}
