//! Turns what a server sent into a truth: a page's text, a feed's items, or JSON.

mod changes;
mod charset;
mod feed;
mod html;

pub use changes::changes;
use serde_json::Value;
use serde_json_path::JsonPath;
use url::Url;

use crate::pure::text::{self, Objection};
use crate::pure::truth::{Truth, json};

/// A reply's body, already unpacked.
pub struct Document {
    pub content_type: String,
    pub bytes: Vec<u8>,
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
}

impl Error {
    pub fn code(&self) -> &'static str {
        match self {
            Self::NoMatch(_) | Self::WrongSelect(_) => "fetch_select",
            _ => "fetch_unreadable",
        }
    }
}

/// The truth for a document. `prior` has the items that a feed may have dropped since.
pub fn truth(
    url: &str,
    select: Option<&str>,
    document: &Document,
    prior: &Value,
) -> Result<Truth, Error> {
    let content_type = document.content_type.to_ascii_lowercase();
    let media = content_type.split(';').next().unwrap_or_default().trim();
    let text = charset::decode(&document.bytes, &content_type);
    let text = text.trim_start();
    let known = if prior["url"] == url {
        &prior["item"]
    } else {
        &Value::Null
    };
    let root = feed::root(text).to_ascii_lowercase();
    let parsed = (text.starts_with(['{', '[']) || media.ends_with("json"))
        .then(|| json::parse(text.as_bytes()));
    let is_feed = ["rss", "feed", "rdf:rdf", "entry"].contains(&&*root) || root.ends_with(":feed");
    let is_html = media.contains("html") || root == "html" || media.is_empty() && !root.is_empty();
    let (key, value) = match parsed {
        Some(Ok(value)) if select.is_none() && feed::is_json_feed(&value) => {
            ("item", feed::items(text, url, known)?)
        }
        Some(Ok(value)) => ("data", pick(value, select)?),
        Some(Err(error)) if media.ends_with("json") => return Err(Error::Json(error)),
        _ if is_feed && select.is_some() => return Err(Error::WrongSelect("a feed; remove it")),
        _ if is_feed => ("item", feed::items(text, url, known)?),
        // An error page in place of a feed would otherwise make every item new when the feed is back.
        _ if media.contains("rss") || media.contains("atom") || known.is_object() => {
            return Err(Error::Feed(
                "the reply is not RSS, Atom or JSON Feed".to_owned(),
            ));
        }
        _ if is_html => ("text", html::page(text, select)?.into()),
        _ if text.contains('\0')
            || !(media.is_empty() || media.starts_with("text/") || media.ends_with("xml")) =>
        {
            return Err(Error::Type(media.to_owned()));
        }
        _ if select.is_some() => return Err(Error::WrongSelect("plain text; remove it")),
        _ if text.is_empty() => return Err(Error::Empty),
        _ => ("text", text.replace("\r\n", "\n").into()),
    };
    Ok(Truth::from_iter([
        ("url".to_owned(), url.into()),
        (key.to_owned(), value),
    ]))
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
    } else if html::selector(select).is_none() {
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
