//! The languages that `code` and `api` read. Each is a grammar, and a query that says what is declared and public.
//!
//! A query is run on each statement of a file, and of each `@members` in it. Its captures are:
//!
//! | Capture | Means |
//! |---|---|
//! | `@item` | the statement is a declaration |
//! | `@name` | what it declares; one with no name is never named by a page |
//! | `@public`, `@private` | whether `api` has it; `@private` wins |
//! | `@function`, `@implements` | it is a function; its members only implement what is declared elsewhere |
//! | `@body` | what `api` leaves out of it |
//! | `@omitted`, `@opaque` | more that `api` leaves out: with no trace, or with a `_` in its place |
//! | `@members`, `@open` | a node that holds more declarations; they are public unless they say otherwise |
//! | `@group` | it is no type, and only holds others, as a module does |
//! | `@owner` | the type that it, or each of its members, belongs to |
//! | `@extends`, `@type` | it is private if its owner, or what it implements, is a `@type` that the file declares in private |
//! | `@reachable` | it is public if a public declaration or its doc comment mentions it, as a base class is |
//! | `@used` | it is public if the code of a public declaration refers to it, as a default value is |
//! | `@holder` | the object that it is assigned to, or its private receiver; it is public if that is |
//! | `@alias`, `@target` | a page that names the one names the other |
//! | `@record`, `@field` | its fields are the parameters of its constructor; it is such a field |
//! | `@constructor` | a page names it by naming its type |
//! | `@inner`, `@children` | the query is run again on this node, or on its children, for the same declaration |
//! | `@attached` | the statement belongs to the next one, as an attribute does |
//! | `@exported` | a name that is made public here, and declared elsewhere in the file |
//! | `@imported` | a name that it brings in; it is public if that is `@exported`, but no page names it |

use std::sync::OnceLock;

use tree_sitter::Query;

/// The rules by which a formatter may respell the code.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Rust,
    Python,
    Script,
    Go,
}

pub struct Language {
    pub name: &'static str,
    pub family: Family,
    grammar: fn() -> tree_sitter::Language,
    source: &'static str,
    query: OnceLock<Option<Query>>,
}

macro_rules! language {
    ($name:literal, $family:ident, $grammar:path, $($file:literal),+) => {{
        static LANGUAGE: Language = Language {
            name: $name,
            family: Family::$family,
            grammar: || $grammar.into(),
            source: concat!($(include_str!(concat!("queries/", $file, ".scm"))),+),
            query: OnceLock::new(),
        };
        &LANGUAGE
    }};
}

impl Language {
    pub fn of(path: &str) -> Option<&'static Self> {
        Some(match super::extension(path).as_str() {
            "rs" => language!("rust", Rust, tree_sitter_rust::LANGUAGE, "rust"),
            "py" | "pyi"
                if path
                    .rsplit('/')
                    .next()
                    .is_some_and(|name| name.starts_with("__init__.")) =>
            {
                language!(
                    "python package",
                    Python,
                    tree_sitter_python::LANGUAGE,
                    "python",
                    "python-package"
                )
            }
            "py" | "pyi" => language!("python", Python, tree_sitter_python::LANGUAGE, "python"),
            "js" | "jsx" | "mjs" | "cjs" => {
                language!(
                    "javascript",
                    Script,
                    tree_sitter_javascript::LANGUAGE,
                    "script",
                    "javascript"
                )
            }
            "ts" | "mts" | "cts" if path.rsplit('.').nth(1) == Some("d") => {
                language!(
                    "typescript declarations",
                    Script,
                    tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                    "script",
                    "typescript",
                    "declarations"
                )
            }
            "ts" | "mts" | "cts" => {
                language!(
                    "typescript",
                    Script,
                    tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                    "script",
                    "typescript"
                )
            }
            "tsx" => language!(
                "tsx",
                Script,
                tree_sitter_typescript::LANGUAGE_TSX,
                "script",
                "typescript"
            ),
            "go" => language!("go", Go, tree_sitter_go::LANGUAGE, "go"),
            _ => return None,
        })
    }

    pub fn grammar(&self) -> tree_sitter::Language {
        (self.grammar)()
    }

    pub fn compile(&self) -> Result<Query, tree_sitter::QueryError> {
        Query::new(&self.grammar(), self.source)
    }

    pub fn query(&self) -> Option<&Query> {
        self.query.get_or_init(|| self.compile().ok()).as_ref()
    }
}

impl Family {
    /// What stands in for a body in the text of `api`.
    pub fn no_body(self) -> &'static str {
        match self {
            Self::Rust => ";",
            Self::Python => " ...",
            Self::Script => " {}",
            Self::Go => "",
        }
    }

    /// Whether the comment at this place in the source documents what follows it, or in Go what is before it on its line.
    pub fn is_doc(self, source: &str, comment: std::ops::Range<usize>) -> bool {
        let text = &source[comment.clone()];
        match self {
            Self::Rust => {
                ["///", "//!", "/**", "/*!"]
                    .iter()
                    .any(|it| text.starts_with(it))
                    && !text.starts_with("////")
            }
            Self::Python => false,
            Self::Script => text.starts_with("/**"),
            Self::Go => text.starts_with("//") || indent(source, comment.start).is_some(),
        }
    }
}

/// The white space before a place, if nothing else is before it on its line.
pub fn indent(source: &str, at: usize) -> Option<&str> {
    let before = source[..at].trim_end_matches([' ', '\t']);
    (before.is_empty() || before.ends_with('\n')).then(|| &source[before.len()..at])
}
