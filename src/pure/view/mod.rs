//! Views: what counts of a watched file, and what a render is shown of it.

mod bases;
pub mod changes;
mod data;
mod exports;
mod language;
mod outline;
mod prose;
mod terms;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::bases::{Extension, extensions};
pub use self::exports::Package;
use self::language::Language;
use super::id::Digest;
use crate::pure::text;

/// A larger file counts byte for byte.
pub const MAX_BYTES: usize = 4 << 20;
/// Raise it whenever a rule, a query or a grammar changes. Only the cache goes by it.
pub const RULES: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum View {
    Code,
    Api,
    Prose,
    Section(String),
    /// With a JSONPath, or the whole value.
    Data(Option<String>),
    /// A glossary, narrowed to the terms that the node's page holds.
    Terms,
    /// `api`, less what the package keeps to itself. Only for the members of a family.
    Exports,
    /// The commits that concern a family's member. It reads history, and no single file.
    Changes,
}

/// Why a code span is not a view.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoView {
    #[error("no view has that name")]
    Unknown,
    #[error("`section` needs the title of a heading")]
    NoTitle,
    #[error("what follows `data` is not a JSONPath ({0})")]
    BadPath(String),
}

/// Why a view cannot read a file, which then counts byte for byte.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
pub enum Doubt {
    #[error("is not a kind of file that the view reads")]
    Kind,
    #[error("is over the limit of {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("is not UTF-8 text")]
    NotText,
    #[error("is stored with Git LFS")]
    Pointer,
    #[error("does not parse: {0}")]
    Syntax(String),
}

/// A file as a view sees it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    /// Covers all that counts.
    pub digest: Digest,
    pub parts: Vec<Part>,
    /// How to put together the text of a selection.
    pieces: Vec<Piece>,
    links: Vec<Link>,
    pub extensions: Vec<Extension>,
}

/// A page that mentions all these words also names the target, as one that mentions an alias names the original.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Link {
    words: Vec<String>,
    target: String,
}

/// A declaration, a section or a field: what a change is named by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub digest: Digest,
    /// It is a function or method, and not one that only implements a trait.
    pub is_function: bool,
    /// A page names the part by mentioning all of these. Empty if no page can.
    words: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Piece {
    /// Text of our own, which comes first.
    lead: String,
    /// Of the file, after `clean`.
    span: Range<usize>,
    /// It is shown if any of these parts is.
    parts: Range<usize>,
}

/// The words that a page has in its code spans and fences.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mentions(BTreeSet<String>);

impl View {
    pub const NAMES: [&str; 8] = [
        "code", "api", "prose", "section", "data", "terms", "exports", "changes",
    ];

    pub fn parse(text: &str) -> Result<Self, NoView> {
        let (name, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        match (name.to_lowercase().as_str(), rest.trim()) {
            ("code", "") => Ok(Self::Code),
            ("api", "") => Ok(Self::Api),
            ("exports", "") => Ok(Self::Exports),
            ("changes", "") => Ok(Self::Changes),
            ("prose", "") => Ok(Self::Prose),
            ("terms", "") => Ok(Self::Terms),
            ("section", "") => Err(NoView::NoTitle),
            ("section", title) => Ok(Self::Section(title.to_owned())),
            ("data", "") => Ok(Self::Data(None)),
            ("data", path) => data::path(path)
                .map(|_| Self::Data(Some(path.to_owned())))
                .map_err(|why| NoView::BadPath(why.0)),
            _ => Err(NoView::Unknown),
        }
    }

    /// Whether a render gets only what counts, and not the file.
    pub fn selects(&self) -> bool {
        matches!(
            self,
            Self::Api | Self::Exports | Self::Section(_) | Self::Data(Some(_)) | Self::Terms
        )
    }

    pub fn reads_code(&self) -> bool {
        matches!(self, Self::Code | Self::Api)
    }

    /// The format that the view takes a file to be in. Nothing else of its path matters to `see`.
    pub fn format(&self, path: &str) -> Option<&'static str> {
        match self {
            Self::Code | Self::Api | Self::Exports => {
                Language::of(path).map(|language| language.name)
            }
            Self::Changes => None,
            Self::Prose | Self::Section(_) if prose::is_mdx(path) => Some("mdx"),
            Self::Prose | Self::Section(_) => prose::is_markdown(path).then_some("markdown"),
            Self::Data(_) => data::Format::of(path).map(data::Format::name),
            Self::Terms => Some("terms"),
        }
    }

    pub fn see(&self, path: &str, bytes: &[u8]) -> Result<Seen, Doubt> {
        self.format(path).ok_or(Doubt::Kind)?;
        let text = clean(bytes)?;
        match self {
            Self::Changes => Err(Doubt::Kind),
            Self::Code | Self::Api | Self::Exports => outline::see(
                Language::of(path).ok_or(Doubt::Kind)?,
                &text,
                *self != Self::Code,
            ),
            Self::Terms => terms::see(&text),
            Self::Prose => Ok(prose::see(&text, path, None)),
            Self::Section(title) => Ok(prose::see(&text, path, Some(title))),
            Self::Data(query) => data::see(
                data::Format::of(path).ok_or(Doubt::Kind)?,
                &text,
                query.as_deref(),
            ),
        }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code => f.write_str("code"),
            Self::Api => f.write_str("api"),
            Self::Exports => f.write_str("exports"),
            Self::Changes => f.write_str("changes"),
            Self::Prose => f.write_str("prose"),
            Self::Terms => f.write_str("terms"),
            Self::Section(title) => write!(f, "section {title}"),
            Self::Data(None) => f.write_str("data"),
            Self::Data(Some(path)) => write!(f, "data {path}"),
        }
    }
}

impl TryFrom<String> for View {
    type Error = NoView;

    fn try_from(text: String) -> Result<Self, NoView> {
        Self::parse(&text)
    }
}

impl From<View> for String {
    fn from(view: View) -> Self {
        view.to_string()
    }
}

impl Seen {
    /// The parts that a page names, or with no page all of them.
    pub fn parts_for<'a>(&'a self, page: Option<&'a Mentions>) -> impl Iterator<Item = &'a Part> {
        let is_named = self.naming(page);
        self.parts.iter().filter(move |part| is_named(part))
    }

    /// Tells whether a page names a part, by its own words or through links.
    fn naming<'a>(&'a self, page: Option<&'a Mentions>) -> impl Fn(&Part) -> bool {
        let has_all = move |words: &[String], linked: &BTreeSet<&String>| {
            let has_all = |page: &Mentions| {
                words
                    .iter()
                    .all(|word| page.0.contains(word) || linked.contains(word))
            };
            page.is_none_or(|page| !words.is_empty() && has_all(page))
        };
        let mut linked = BTreeSet::new();
        let mut is_growing = page.is_some();
        while std::mem::take(&mut is_growing) {
            for link in &self.links {
                is_growing |= has_all(&link.words, &linked) && linked.insert(&link.target);
            }
        }
        move |part| has_all(&part.words, &linked)
    }

    /// The text of those parts. `bytes` are the ones that were seen.
    pub fn text(&self, bytes: &[u8], page: Option<&Mentions>) -> String {
        let source = clean(bytes).unwrap_or_default();
        let is_named = self.naming(page);
        let mut text = String::new();
        for piece in &self.pieces {
            let parts = self.parts.get(piece.parts.clone()).unwrap_or_default();
            if page.is_none() || parts.iter().any(&is_named) {
                text += &piece.lead;
                text += source.get(piece.span.clone()).unwrap_or_default();
            }
        }
        let text = text.trim_matches('\n');
        if text.is_empty() {
            String::new()
        } else {
            format!("{text}\n")
        }
    }
}

impl Part {
    fn new(name: &str, digest: Digest) -> Self {
        Self {
            name: super::text::cut(&super::text::one_line(name), 100).into_owned(),
            digest,
            is_function: false,
            words: Vec::new(),
        }
    }
}

impl Mentions {
    /// In a file that is not Markdown, every word is a mention.
    pub fn of(path: &str, bytes: &[u8]) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let code = if prose::is_markdown(path) {
            prose::code_in(text::without_bom(&text), path).into()
        } else {
            text
        };
        Self(words(&code).map(str::to_owned).collect())
    }
}

/// The runs of characters that an identifier can have.
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '$')
        .filter(|word| !word.is_empty())
}

fn extension(path: &str) -> String {
    path.rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_lowercase()
}

/// Without a byte-order mark, and with LF for CRLF.
fn clean(bytes: &[u8]) -> Result<Cow<'_, str>, Doubt> {
    if bytes.len() > MAX_BYTES {
        return Err(Doubt::TooLarge);
    } else if bytes.starts_with(b"version https://git-lfs.github.com/spec/") {
        return Err(Doubt::Pointer);
    } else if bytes.contains(&0) {
        return Err(Doubt::NotText);
    }
    let text = text::without_bom(str::from_utf8(bytes).map_err(|_| Doubt::NotText)?);
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").into()
    } else {
        text.into()
    })
}
