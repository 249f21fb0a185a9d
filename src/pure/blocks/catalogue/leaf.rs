//! A value of a catalogue, whatever its syntax.

use std::ops::Range;

use super::plurals::Form;

/// The most values in one catalogue. Each plural form counts.
pub const MAX_VALUES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    Json,
    Yaml,
    Gettext,
}

/// Why a catalogue cannot be translated as it stands.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Fault {
    pub line: usize,
    pub reason: String,
}

/// A string, one plural form of a string, or a value that is no text.
#[derive(Clone, Default)]
pub struct Leaf {
    /// It names the value in every language.
    pub path: Vec<Step>,
    /// Where it is in its file. A plural form that the source lacks has the place of the form that it was made from.
    pub span: Range<usize>,
    /// As it is written.
    pub raw: String,
    /// The comment that follows it on its line, with the spaces before that.
    pub tail: String,
    /// As it is read, if it is a string.
    pub text: Option<String>,
    pub style: Style,
    /// The column of its key, if that is in one of YAML's indented collections.
    pub column: Option<usize>,
    /// The comments above it that a translator may have written.
    pub remarks: Vec<Remark>,
    /// It is a string of the source that a reader sees.
    pub is_wanted: bool,
    /// What the developer tells translators.
    pub comment: String,
    pub form: Option<Form>,
    pub printf: Printf,
    /// Its message in a `.po` file has this flag.
    pub is_fuzzy: bool,
    /// The source that a fuzzy text was written for, if the file says.
    pub earlier: Option<String>,
    /// All of its message in a `.po` file, if it is the first form.
    pub message: String,
}

/// A key, or the place of an item in a list.
#[derive(Clone, Default)]
pub struct Step {
    pub name: String,
    /// The key with its quotes. It is empty for an item.
    pub written: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Style {
    Plain,
    Single,
    #[default]
    Double,
    /// YAML's `|` or `>`.
    Block,
}

/// What a `.po` file says of the `%` in a string.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Printf {
    #[default]
    Unsaid,
    /// As in C, where `%2$s` changes the order of the arguments.
    Numbered,
    /// As in Python, where arguments that have no names keep their order.
    Ordered,
}

#[derive(Clone)]
pub struct Remark {
    /// How many steps of the leaf's path lead to the key that it stands above.
    pub depth: usize,
    /// The line, from its `#`.
    pub text: String,
}

impl Syntax {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "json" | "arb" => Some(Self::Json),
            "yml" | "yaml" => Some(Self::Yaml),
            "po" | "pot" => Some(Self::Gettext),
            _ => None,
        }
    }
}

impl Fault {
    /// At this offset of a file's text.
    pub fn at(text: &str, offset: usize, reason: impl Into<String>) -> Self {
        let before = &text.as_bytes()[..offset.min(text.len())];
        Self {
            line: 1 + memchr::memchr_iter(b'\n', before).count(),
            reason: reason.into(),
        }
    }

    pub fn too_many(text: &str, offset: usize) -> Self {
        let reason = format!(
            "the catalogue is past the limit of {MAX_VALUES} values; split it into several files"
        );
        Self::at(text, offset, reason)
    }
}

impl Step {
    pub fn item(place: usize) -> Self {
        Self {
            name: place.to_string(),
            written: String::new(),
        }
    }

    pub fn is_item(&self) -> bool {
        self.written.is_empty()
    }

    /// Whether it is an item that is known only by how many come before it.
    pub fn is_place(&self) -> bool {
        self.is_item() && !self.name.starts_with('[')
    }
}

impl Leaf {
    /// Translators' tools leave such a value where nobody has translated yet.
    pub fn is_blank(&self) -> bool {
        match &self.text {
            Some(text) => text.is_empty(),
            None => ["", "~", "null", "{}", "[]"].contains(&self.raw.as_str()),
        }
    }

    /// Its remarks and its tail, a line for each.
    pub fn comments(&self) -> String {
        let lines = self.remarks.iter().map(|remark| remark.text.as_str());
        let lines = lines
            .chain([self.tail.trim()])
            .filter(|line| !line.is_empty());
        Vec::from_iter(lines).join("\n")
    }

    pub fn is_alias(&self) -> bool {
        self.text.is_none() && self.raw.starts_with('*')
    }
}

/// The line end that a file uses first.
pub fn line_end(text: &str) -> &'static str {
    match text.split_once('\n') {
        Some((first, _)) if first.ends_with('\r') => "\r\n",
        _ => "\n",
    }
}
