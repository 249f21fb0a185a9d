//! What the compiler has to say, with the place and the words to write instead.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::pure::contract::{Block, File};

const MAX_LINE_CHARS: usize = 240;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub code: String,
    pub message: String,
    /// The words to write instead.
    pub help: String,
    pub path: String,
    /// From 1. Columns and widths count characters, and stay within `source_line`.
    pub line: usize,
    pub column: usize,
    pub width: usize,
    pub source_line: String,
    /// It keeps its node from rendering.
    pub holds: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// A kind of diagnostic: its name, its severity, and whether it holds the node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Code(&'static str, Severity, bool);

impl Code {
    pub const CONTRACT_UNREADABLE: Self = Self("contract_unreadable", Severity::Error, true);
    pub const KIND_UNKNOWN: Self = Self("kind_unknown", Severity::Error, true);
    pub const KIND_RETIRED: Self = Self("kind_retired", Severity::Error, true);
    pub const NAME_INVALID: Self = Self("name_invalid", Severity::Error, true);
    pub const FACET_INVALID: Self = Self("facet_invalid", Severity::Error, true);
    pub const DUPLICATE_NAME: Self = Self("duplicate_name", Severity::Error, true);
    pub const DUPLICATE_ID: Self = Self("duplicate_id", Severity::Error, true);
    pub const TEST_INVALID: Self = Self("test_invalid", Severity::Error, false);
    pub const CYCLE: Self = Self("cycle", Severity::Error, true);
    pub const CALL_CYCLE: Self = Self("call_cycle", Severity::Error, true);
    pub const INSTANCE_INVALID: Self = Self("instance_invalid", Severity::Error, true);
    pub const DEPENDENCY_INVALID: Self = Self("dependency_invalid", Severity::Error, true);
    pub const SCRIPT_TOO_DEEP: Self = Self("script_too_deep", Severity::Error, true);
    pub const SCRIPT_SYNTAX: Self = Self("script_syntax", Severity::Warning, false);
    pub const SCRIPT_NAME: Self = Self("script_name", Severity::Warning, false);
    pub const SCRIPT_FIELD: Self = Self("script_field", Severity::Warning, true);
    pub const SCRIPT_PROPERTY: Self = Self("script_property", Severity::Warning, false);
    pub const SCRIPT_CALL: Self = Self("script_call", Severity::Warning, false);
    pub const SCRIPT_ARGUMENT: Self = Self("script_argument", Severity::Warning, false);
    pub const SCRIPT_RETURN: Self = Self("script_return", Severity::Warning, false);
    pub const DEPENDENCY_MISSING: Self = Self("dependency_missing", Severity::Warning, false);
    pub const ID_MISSING: Self = Self("id_missing", Severity::Warning, false);
    pub const FACET_UNSTRUCTURED: Self = Self("facet_unstructured", Severity::Warning, false);
    pub const SECTION_MISSING: Self = Self("section_missing", Severity::Warning, false);
    pub const SUBJECT_UNKNOWN: Self = Self("subject_unknown", Severity::Warning, false);
    pub const NEED_UNRESOLVED: Self = Self("need_unresolved", Severity::Warning, true);
    pub const NEED_AMBIGUOUS: Self = Self("need_ambiguous", Severity::Warning, true);
    pub const REVISION_MOVED: Self = Self("revision_moved", Severity::Warning, true);
    pub const CALL_BROKEN: Self = Self("call_broken", Severity::Warning, true);
    pub const INVARIANT_INVALID: Self = Self("invariant_invalid", Severity::Warning, true);
    pub const POSTCONDITION_INVALID: Self = Self("postcondition_invalid", Severity::Warning, true);
    pub const POSTCONDITION_UNCHECKED: Self =
        Self("postcondition_unchecked", Severity::Warning, true);
    pub const CHECK_IGNORED: Self = Self("check_ignored", Severity::Warning, true);
    pub const RUNTIME_INVALID: Self = Self("runtime_invalid", Severity::Warning, true);
    pub const RUNTIME_UNKNOWN: Self = Self("runtime_unknown", Severity::Warning, true);
    pub const LOWERING_STALE: Self = Self("lowering_stale", Severity::Warning, true);
    pub const LOWERING_REFUSED: Self = Self("lowering_refused", Severity::Warning, false);
    pub const SPLIT_SUGGESTED: Self = Self("split_suggested", Severity::Info, false);
    pub const SLOT_EMPTY: Self = Self("slot_empty", Severity::Warning, false);
    pub const VIEW_IGNORED: Self = Self("view_ignored", Severity::Warning, false);
    pub const VIEW_SUGGESTED: Self = Self("view_suggested", Severity::Warning, false);
    pub const NEED_PARTIAL: Self = Self("need_partial", Severity::Warning, true);
    pub const NEED_WIDE: Self = Self("need_wide", Severity::Warning, false);
    pub const FAMILY_SUGGESTED: Self = Self("family_suggested", Severity::Warning, false);
    pub const READING_CHANGED: Self = Self("reading_changed", Severity::Warning, true);
    pub const EMITS_UNKNOWN: Self = Self("emits_unknown", Severity::Warning, false);
    pub const SECTION_RETIRED: Self = Self("section_retired", Severity::Warning, false);
    pub const SECTION_UNKNOWN: Self = Self("section_unknown", Severity::Warning, true);
    pub const TIMING_UNREADABLE: Self = Self("timing_unreadable", Severity::Warning, false);
    pub const SCHEDULE_NEVER: Self = Self("schedule_never", Severity::Warning, true);
    pub const SCHEDULE_LOCAL: Self = Self("schedule_local", Severity::Warning, false);
    pub const MATERIALITY_ENGLISH: Self = Self("materiality_english", Severity::Info, false);
    pub const RECORD_SUGGESTED: Self = Self("record_suggested", Severity::Info, false);

    /// The warnings about a script.
    pub const OF_SCRIPTS: [Self; 5] = [
        Self::SCRIPT_SYNTAX,
        Self::SCRIPT_NAME,
        Self::SCRIPT_CALL,
        Self::SCRIPT_ARGUMENT,
        Self::SCRIPT_RETURN,
    ];

    /// The same code, for a case that would leave the job stale or unchecked if it ran.
    pub const fn holding(self) -> Self {
        Self(self.0, self.1, true)
    }

    pub fn is(self, diagnostic: &Diagnostic) -> bool {
        diagnostic.code == self.0
    }
}

/// A stretch of one line, kept so that a diagnostic can be drawn without the file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    pub line: usize,
    column: usize,
    width: usize,
    source_line: String,
}

impl Place {
    pub fn of(file: &File, block: &Block) -> Self {
        Self::new(file, block.line, block.span.clone())
    }

    pub fn line(file: &File, line: usize) -> Self {
        Self::new(file, line, file.line_span(line))
    }

    pub fn quoting(line: usize, text: &str) -> Self {
        let source_line: String = text.chars().take(MAX_LINE_CHARS).collect();
        let margin = source_line.chars().take_while(|c| *c == ' ').count();
        Self {
            line,
            column: margin + 1,
            width: source_line.chars().count() - margin,
            source_line,
        }
    }

    /// Only `part` of the line, if it is there.
    pub fn narrowed_to(self, part: &str) -> Self {
        let Some(at) = self.source_line.find(part) else {
            return self;
        };
        Self {
            column: self.source_line[..at].chars().count() + 1,
            width: part.chars().count(),
            ..self
        }
    }

    fn new(file: &File, line: usize, span: Range<usize>) -> Self {
        let whole = file.line_span(line);
        let source_line: String = file.text[whole.clone()]
            .chars()
            .take(MAX_LINE_CHARS)
            .collect();
        let chars = |end: usize| {
            source_line
                .char_indices()
                .take_while(|(at, _)| whole.start + at < end)
                .count()
        };
        Self {
            line,
            column: chars(span.start) + 1,
            width: chars(span.end) - chars(span.start),
            source_line,
        }
    }

    pub fn say(
        &self,
        path: &str,
        code: Code,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Diagnostic {
        Diagnostic {
            severity: code.1,
            code: code.0.to_owned(),
            message: message.into(),
            help: help.into(),
            path: path.to_owned(),
            line: self.line,
            column: self.column,
            width: self.width,
            source_line: self.source_line.clone(),
            holds: code.2,
        }
    }
}

/// Collects what there is to say while one contract is read.
pub struct Report<'a> {
    pub path: &'a str,
    pub file: &'a File,
    pub diagnostics: Vec<Diagnostic>,
    /// Some English was left for an agent to lower.
    pub provisional: bool,
}

impl Report<'_> {
    pub fn say(
        &mut self,
        block: &Block,
        code: Code,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.diagnostics
            .push(Place::of(self.file, block).say(self.path, code, message, help));
    }

    pub fn say_at(
        &mut self,
        line: usize,
        code: Code,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.diagnostics
            .push(Place::line(self.file, line).say(self.path, code, message, help));
    }
}

/// `` `a`, `b` ``, cut short if there are many.
pub fn listed<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names
        .by_ref()
        .take(8)
        .map(|name| format!("`{name}`"))
        .collect();
    shown.join(", ") + if names.next().is_some() { ", …" } else { "" }
}
