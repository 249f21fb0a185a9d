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
    const fn error(name: &'static str) -> Self {
        Self(name, Severity::Error, true)
    }

    const fn warning(name: &'static str) -> Self {
        Self(name, Severity::Warning, false)
    }

    /// A warning that holds the node.
    const fn hold(name: &'static str) -> Self {
        Self::warning(name).holding()
    }

    const fn info(name: &'static str) -> Self {
        Self(name, Severity::Info, false)
    }

    pub const CONTRACT_UNREADABLE: Self = Self::error("contract_unreadable");
    pub const KIND_UNKNOWN: Self = Self::error("kind_unknown");
    pub const KIND_RETIRED: Self = Self::error("kind_retired");
    pub const NAME_INVALID: Self = Self::error("name_invalid");
    pub const FACET_INVALID: Self = Self::error("facet_invalid");
    pub const DUPLICATE_NAME: Self = Self::error("duplicate_name");
    pub const DUPLICATE_ID: Self = Self::error("duplicate_id");
    pub const TEST_INVALID: Self = Self("test_invalid", Severity::Error, false);
    pub const CYCLE: Self = Self::error("cycle");
    pub const CALL_CYCLE: Self = Self::error("call_cycle");
    pub const INSTANCE_INVALID: Self = Self::error("instance_invalid");
    pub const DEPENDENCY_INVALID: Self = Self::error("dependency_invalid");
    pub const SCRIPT_TOO_DEEP: Self = Self::error("script_too_deep");
    pub const GATE_UNSCRIPTED: Self = Self::error("gate_unscripted");
    pub const SKILL_UNRESOLVED: Self = Self::warning("skill_unresolved");
    pub const TOOL_UNRESOLVED: Self = Self::warning("tool_unresolved");
    pub const SCRIPT_SYNTAX: Self = Self::warning("script_syntax");
    pub const SCRIPT_NAME: Self = Self::warning("script_name");
    pub const SCRIPT_FIELD: Self = Self::hold("script_field");
    pub const SCRIPT_PROPERTY: Self = Self::warning("script_property");
    pub const SCRIPT_CALL: Self = Self::warning("script_call");
    pub const SCRIPT_ARGUMENT: Self = Self::warning("script_argument");
    pub const SCRIPT_RETURN: Self = Self::warning("script_return");
    pub const DEPENDENCY_MISSING: Self = Self::warning("dependency_missing");
    pub const ID_MISSING: Self = Self::warning("id_missing");
    pub const FACET_UNSTRUCTURED: Self = Self::warning("facet_unstructured");
    pub const SECTION_MISSING: Self = Self::warning("section_missing");
    pub const SUBJECT_UNKNOWN: Self = Self::warning("subject_unknown");
    pub const NEED_UNRESOLVED: Self = Self::hold("need_unresolved");
    pub const NEED_AMBIGUOUS: Self = Self::hold("need_ambiguous");
    pub const REVISION_MOVED: Self = Self::hold("revision_moved");
    pub const CALL_BROKEN: Self = Self::hold("call_broken");
    pub const INVARIANT_INVALID: Self = Self::hold("invariant_invalid");
    pub const POSTCONDITION_INVALID: Self = Self::hold("postcondition_invalid");
    pub const POSTCONDITION_UNCHECKED: Self = Self::hold("postcondition_unchecked");
    pub const CHECK_IGNORED: Self = Self::hold("check_ignored");
    pub const RUNTIME_INVALID: Self = Self::hold("runtime_invalid");
    pub const RUNTIME_UNKNOWN: Self = Self::hold("runtime_unknown");
    pub const LOWERING_STALE: Self = Self::hold("lowering_stale");
    pub const LOWERING_REFUSED: Self = Self::warning("lowering_refused");
    pub const SPLIT_SUGGESTED: Self = Self::info("split_suggested");
    pub const ADDRESS_UNREAD: Self = Self::warning("address_unread");
    pub const SLOT_EMPTY: Self = Self::warning("slot_empty");
    pub const VIEW_IGNORED: Self = Self::warning("view_ignored");
    pub const VIEW_SUGGESTED: Self = Self::warning("view_suggested");
    pub const LANGUAGE_MISSING: Self = Self::warning("language_missing");
    pub const NEED_PARTIAL: Self = Self::hold("need_partial");
    pub const NEED_WIDE: Self = Self::warning("need_wide");
    pub const FAMILY_SUGGESTED: Self = Self::warning("family_suggested");
    pub const READING_CHANGED: Self = Self::hold("reading_changed");
    pub const EMITS_UNKNOWN: Self = Self::warning("emits_unknown");
    pub const SECTION_RETIRED: Self = Self::warning("section_retired");
    pub const SECTION_UNKNOWN: Self = Self::hold("section_unknown");
    pub const TIMING_UNREADABLE: Self = Self::warning("timing_unreadable");
    pub const SCHEDULE_NEVER: Self = Self::hold("schedule_never");
    pub const SCHEDULE_LOCAL: Self = Self::warning("schedule_local");
    pub const MATERIALITY_ENGLISH: Self = Self::info("materiality_english");
    pub const RECORD_SUGGESTED: Self = Self::info("record_suggested");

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
