//! Turns what a server sent into a truth: a page's text, a feed's items, or JSON.

mod changes;
mod charset;
mod cookies;
mod feed;
mod html;
mod items;
mod reading;

pub use changes::changes;
pub use cookies::Cookies;
pub use reading::Reading;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};

/// The ends of the media types that are read as plain text, however their text begins.
const TEXT_TYPES: [&str; 6] = ["yaml", "yml", "toml", "csv", "ndjson", "/x-sh"];

/// A reply's body, already unpacked.
pub struct Document {
    /// The address that answered, after any redirects.
    pub url: String,
    pub content_type: String,
    pub bytes: Vec<u8>,
}

/// What a reply is. One of another kind than the last is most often a page that stands in for it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[strum(to_string = "a page")]
    Page,
    #[strum(to_string = "a feed")]
    Feed,
    #[strum(to_string = "JSON")]
    Json,
    #[strum(to_string = "plain text")]
    Text,
}

/// What an address gave when it was last read.
pub struct Earlier {
    pub truth: Value,
    /// If it was noted. The truth alone does not tell a page from plain text.
    pub kind: Option<Kind>,
    /// The contract is as it was then, so the reply must be of the same kind.
    pub is_binding: bool,
}

pub struct Read {
    pub truth: Truth,
    pub kind: Kind,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{0}` matches nothing there; see whether the source has changed, and mend `select`")]
    NoMatch(String),
    #[error("`select` does not fit the reply, which is {0}")]
    WrongSelect(&'static str),
    #[error("the page has no text; if scripts draw it, fetch the JSON that they read")]
    Empty,
    #[error("the feed cannot be read: {0}")]
    Feed(String),
    #[error("the reply {0}")]
    Json(json::Error),
    #[error("the reply is `{0}`, and not a page, a feed, JSON or text")]
    Type(String),
    #[error(
        "the reply is {0}, unlike the last one, so it may be a challenge or an error; if the address has changed for good, reword the contract's `### Maintains`"
    )]
    OtherKind(Kind),
    #[error(
        "`item:<id>` needs a list, and the JSON is none; name one with `select`, such as `$.items`"
    )]
    NoList,
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoMatch(_) | Self::WrongSelect(_) | Self::NoList => "fetch_select",
            _ => "fetch_unreadable",
        }
    }
}

/// The truth for a document that the contract's `url` led to.
pub fn read(
    url: &str,
    reading: &Reading,
    document: &Document,
    earlier: &Earlier,
) -> Result<Read, Error> {
    let select = reading.select.as_deref();
    let content_type = document.content_type.to_ascii_lowercase();
    let media = content_type.split(';').next().unwrap_or_default().trim();
    let text = charset::decode(&document.bytes, &content_type);
    let text = text.trim_start();
    let is_same_address = earlier.truth["url"] == url;
    let known = if is_same_address {
        &earlier.truth["item"]
    } else {
        &Value::Null
    };
    let was_json = is_same_address && earlier.truth.get("data").is_some();
    let is_text = select.is_none() && !was_json && TEXT_TYPES.iter().any(|it| media.ends_with(it));
    let parsed = match !is_text && (text.starts_with(['{', '[']) || media.ends_with("json")) {
        true => json::parse(text.as_bytes()).map(Some),
        false => Ok(None),
    };
    let parsed = match parsed {
        Err(error) if media.ends_with("json") => return Err(Error::Json(error)),
        parsed => parsed.unwrap_or_default(),
    };
    let kind = match &parsed {
        Some(value) if select.is_none() && feed::is_json_feed(value) => Kind::Feed,
        Some(_) => Kind::Json,
        None => kind_of_text(text, media)?,
    };
    let key = match kind {
        Kind::Json if reading.wants_items => "item",
        Kind::Feed => "item",
        Kind::Json => "data",
        Kind::Page | Kind::Text => "text",
    };
    let is_other_kind = earlier.truth.get(key).is_none()
        || (key == "text" && earlier.kind.is_some_and(|was| was != kind));
    if is_same_address && earlier.is_binding && is_other_kind {
        return Err(Error::OtherKind(kind));
    }
    let value = match kind {
        Kind::Feed if select.is_some() => return Err(Error::WrongSelect("a feed; remove it")),
        Kind::Feed => feed::items(text, [&document.url, url], reading, known)?,
        Kind::Json => {
            let value = reading.without_ignored_values(parsed.unwrap_or_default());
            match pick(value, select)? {
                Value::Array(list) if reading.wants_items => items::of_list(list, known),
                _ if reading.wants_items => return Err(Error::NoList),
                value => value,
            }
        }
        Kind::Page => {
            let page = html::page(text, reading)?;
            reading.without_ignored_text(&page).into()
        }
        Kind::Text if select.is_some() => return Err(Error::WrongSelect("plain text; remove it")),
        Kind::Text if text.is_empty() => return Err(Error::Empty),
        Kind::Text => {
            let text = text.replace("\r\n", "\n");
            reading.without_ignored_text(&text).into()
        }
    };
    let truth = Truth::from_iter([("url".to_owned(), url.into()), (key.to_owned(), value)]);
    Ok(Read { truth, kind })
}

/// The kind of a reply that is not JSON.
fn kind_of_text(text: &str, media: &str) -> Result<Kind, Error> {
    let root = feed::root(text).to_ascii_lowercase();
    let names_text = media.is_empty()
        || media.starts_with("text/")
        || media.ends_with("xml")
        || media.ends_with("javascript")
        || TEXT_TYPES.iter().any(|it| media.ends_with(it));
    // Servers of plain files send this for any extension that they do not know.
    let may_be_text = media.ends_with("/octet-stream") && !text.contains('\u{fffd}');
    if ["rss", "feed", "rdf:rdf", "entry"].contains(&&*root) || root.ends_with(":feed") {
        Ok(Kind::Feed)
    } else if media.contains("rss") || media.contains("atom") {
        let why = "the reply is not RSS, Atom or JSON Feed";
        Err(Error::Feed(why.to_owned()))
    } else if media.contains("html") || root == "html" || media.is_empty() && !root.is_empty() {
        Ok(Kind::Page)
    } else if (names_text || may_be_text) && !text.contains('\0') {
        Ok(Kind::Text)
    } else {
        Err(Error::Type(media.to_owned()))
    }
}

/// A path that can match several values always gives a list, so that the truth keeps its shape.
fn pick(value: Value, select: Option<&str>) -> Result<Value, Error> {
    let Some(select) = select else {
        return Ok(value);
    };
    let path = JsonPath::parse(select)
        .map_err(|_| Error::WrongSelect("JSON; write a JSONPath such as `$.items`"))?;
    let unquoted: String = select.split(['\'', '"']).step_by(2).collect();
    let is_single = !unquoted.contains(['*', '?', ':', ',']) && !unquoted.contains("..");
    match &path.query(&value).all()[..] {
        [] => Err(Error::NoMatch(select.to_owned())),
        [one] if is_single => Ok((*one).clone()),
        all => Ok(all.iter().copied().cloned().collect()),
    }
}

/// Says what is wrong with a `select`.
pub fn check_select(select: &str) -> Result<(), Objection> {
    if select.starts_with('$') {
        JsonPath::parse(select).map_err(|error| format!("`select` is not a JSONPath: {error}"))?;
    } else if reading::css(select).is_none() {
        let select = text::cut(select, 100);
        return Err(format!("`{select}` is not a CSS selector that `select` can use").into());
    }
    Ok(())
}

/// The address, if it is one that can be fetched.
pub fn address(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The names that a header's value has as `$NAME` or `${NAME}`.
pub fn variables(value: &str) -> Vec<&str> {
    value
        .split('$')
        .skip(1)
        .filter_map(variable)
        .map(|(name, _)| name)
        .collect()
}

/// A header's value with its variables filled in. None if one is not set.
pub fn expand(value: &str, lookup: impl Fn(&str) -> Option<String>) -> Option<String> {
    let mut parts = value.split('$');
    let mut filled = parts.next()?.to_owned();
    for part in parts {
        match variable(part) {
            Some((name, rest)) => filled.extend([lookup(name)?.trim(), rest]),
            None => filled.extend(["$", part]),
        }
    }
    Some(filled)
}

/// The name that follows a `$`, and the text after it.
fn variable(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at(
            text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                .unwrap_or(text.len()),
        ),
    };
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        .then_some((name, rest))
}
