//! The text of a `*.prose.md` file as contracts, sections and blocks, each with its place.
//! Broken input is data: parsing always gives a [`File`]. No I/O and no clock.

mod block;
mod front;
pub mod inline;
mod markdown;
mod outline;

use std::ops::Range;

use crate::pure::text;

pub use block::{Block, BlockKind, walk};

pub const MAX_BYTES: usize = 1 << 20;

/// Enough of a file for `parse` to tell that it is too large.
pub fn head_of(file: impl std::io::Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut file.take(MAX_BYTES as u64 + 1), &mut bytes).map(|_| bytes)
}

/// Reads one file. `path` gives the name of a contract that has no `name:`.
pub fn parse(path: &str, bytes: &[u8]) -> File {
    let (text, mut problem) = match str::from_utf8(bytes) {
        _ if bytes.len() > MAX_BYTES => (head(&bytes[..4096]), Some(Problem::TooLarge)),
        Ok(text) => (text, None),
        Err(_) => (head(bytes), Some(Problem::NotUtf8)),
    };
    let text = text::without_bom(text)
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let lines = std::iter::once(0)
        .chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1))
        .collect();
    let mut file = File {
        text,
        lines,
        contracts: Vec::new(),
        problem: None,
    };
    let front = front::read(&file.text);
    let (blocks, too_deep) = markdown::blocks(&file, front.body);
    problem = problem.or(front.problem.clone()).or(too_deep);
    let name = path.rsplit('/').next().unwrap_or(path);
    file.contracts = outline::contracts(
        name.strip_suffix(".prose.md").unwrap_or(name),
        front,
        blocks,
    );
    file.problem = problem;
    file
}

/// The readable start of an unreadable file, which may still tell its name and kind.
fn head(bytes: &[u8]) -> &str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

#[derive(Debug)]
pub struct File {
    /// Without a byte-order mark, and with `\n` for every line end. Spans index this.
    pub text: String,
    lines: Vec<usize>,
    /// The file's own contract, which is always there, and then the inline ones.
    pub contracts: Vec<Contract>,
    /// Why the contracts are not to be trusted beyond their names and kinds.
    pub problem: Option<Problem>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Problem {
    #[error("the contract is larger than the limit of 1 MiB")]
    TooLarge,
    #[error("the contract is not UTF-8")]
    NotUtf8,
    #[error("the front matter is never closed")]
    OpenFrontMatter,
    #[error("the front matter is not YAML keys and values: {message}")]
    FrontMatter { line: usize, message: String },
    #[error(
        "lists are nested deeper than the limit of {} levels",
        markdown::MAX_DEPTH
    )]
    TooDeep { line: usize },
}

#[derive(Debug)]
pub struct Contract {
    pub name: String,
    pub kind: Kind,
    pub id: Option<String>,
    /// The `#` heading.
    pub title: Option<String>,
    /// Every key of the front matter; none for an inline contract.
    pub front: serde_json::Map<String, serde_json::Value>,
    /// It starts at a `##` heading.
    pub inline: bool,
    /// Where its name and its kind are given, or else its first line.
    pub name_line: usize,
    pub kind_line: usize,
    /// What comes before the first section.
    pub preamble: Vec<Block>,
    pub sections: Vec<Section>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Responsibility,
    Gateway,
    Function,
    Pattern,
    Test,
    /// `service` or `system`.
    Retired(String),
    Unknown(String),
    /// There is no `kind:`, and the sections do not tell.
    Missing,
}

#[derive(Debug)]
pub struct Section {
    /// In lower case, and without what runs on after a colon: that is the first block.
    pub name: String,
    pub heading: Block,
    pub blocks: Vec<Block>,
}

impl File {
    /// The text of the inline contract that starts on this line, or else all of it.
    pub fn text_from(&self, line: usize, inline: bool) -> &str {
        let next = self
            .contracts
            .iter()
            .find(|other| other.inline && other.name_line > line);
        if inline {
            &self.text[self.line_span(line).start
                ..next.map_or(self.text.len(), |next| self.line_span(next.name_line).start)]
        } else {
            &self.text
        }
    }

    /// The line, counted from 1, that holds a byte of `text`.
    pub fn line_of(&self, offset: usize) -> usize {
        self.lines.partition_point(|start| *start <= offset)
    }

    /// The span of a line, counted from 1, without its end.
    pub fn line_span(&self, line: usize) -> Range<usize> {
        let start = self
            .lines
            .get(line.saturating_sub(1))
            .copied()
            .unwrap_or(self.text.len());
        start
            ..self
                .lines
                .get(line.max(1))
                .map_or(self.text.len(), |next| next - 1)
    }
}

impl Contract {
    /// Every section of that name, which is given in lower case.
    pub fn sections<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Section> {
        self.sections
            .iter()
            .filter(move |section| section.name == name)
    }

    /// The top-level blocks of every section of that name.
    pub fn blocks<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Block> {
        self.sections(name).flat_map(|section| &section.blocks)
    }
}

impl Kind {
    fn parse(text: &str) -> Self {
        match text.trim().to_lowercase().as_str() {
            "responsibility" => Self::Responsibility,
            "gateway" => Self::Gateway,
            "function" => Self::Function,
            "pattern" => Self::Pattern,
            "test" => Self::Test,
            retired @ ("service" | "system") => Self::Retired(retired.to_owned()),
            _ => Self::Unknown(text.to_owned()),
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Responsibility => "responsibility",
            Self::Gateway => "gateway",
            Self::Function => "function",
            Self::Pattern => "pattern",
            Self::Test => "test",
            Self::Retired(text) | Self::Unknown(text) => text,
            Self::Missing => "unknown",
        }
    }
}
