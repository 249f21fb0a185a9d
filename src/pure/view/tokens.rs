//! A syntax tree as bytes that a formatter does not change.
//!
//! Each token is written out, and after the children of a node their number. The shape of the tree thus stands in for
//! brackets that only group, for indentation and for the ends of statements. A node with one child is that child.

use std::borrow::Cow;
use std::ops::Range;

use tree_sitter::{Node, TreeCursor};

use super::language::Family;

/// UTF-8 has neither of these bytes.
const TOKEN_END: u8 = 0xff;
const NODE_END: u8 = 0xfe;
/// `NODE_END` and the number after it.
const COUNT_BYTES: usize = 5;

pub struct Tokens<'a> {
    family: Family,
    source: &'a str,
    pub code: Vec<u8>,
    /// The words of the doc comments, each comment with the token that follows it.
    pub docs: String,
    /// Where the other comments are.
    pub comments: Vec<Range<usize>>,
    /// The names that it refers to, and does not declare.
    pub uses: Vec<&'a str>,
    /// If it is `Some`, the bodies of functions inside expressions are left out, and this says where they are.
    pub bodies: Option<Vec<Range<usize>>>,
    is_after_doc: bool,
    /// The nodes that the walk is inside.
    open: Vec<Open<'a>>,
    /// The children that those have so far.
    children: Vec<Child<'a>>,
    /// How far the source has been read.
    read: usize,
}

struct Open<'a> {
    kind: &'a str,
    first_child: usize,
    /// Its round brackets say nothing that the tree does not.
    only_groups: bool,
}

#[derive(Clone, Copy)]
struct Child<'a> {
    kind: &'a str,
    /// Its place in `code`.
    start: usize,
    children: usize,
    /// It is Python's `a | b`.
    is_union: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(family: Family, source: &'a str) -> Self {
        let (code, docs, comments, uses, open, children) = Default::default();
        Self {
            family,
            source,
            code,
            docs,
            comments,
            uses,
            bodies: None,
            is_after_doc: false,
            open,
            children,
            read: 0,
        }
    }

    /// Adds a node, less all that is in the holes, which are in order. It does not recurse, since code may be nested to any depth.
    pub fn add(&mut self, node: Node<'a>, holes: &[Range<usize>]) {
        let mut cursor = node.walk();
        self.read = node.start_byte();
        loop {
            if self.enter(&cursor, holes) {
                cursor.goto_first_child();
                continue;
            }
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return self.children.clear();
                }
                self.skip_to(cursor.node().end_byte());
                self.close();
            }
        }
    }

    /// Returns whether the node's children come next.
    fn enter(&mut self, cursor: &TreeCursor<'a>, holes: &[Range<usize>]) -> bool {
        let node = cursor.node();
        let span = node.byte_range();
        let kind = node.kind();
        self.skip_to(span.start);
        let is_string = kind == "string" || kind.ends_with("string_literal");
        let last_hole = holes[..holes.partition_point(|hole| hole.start <= span.start)].last();
        if last_hole.is_some_and(|hole| span.end <= hole.end) || kind == "line_continuation" {
            // Nothing of it counts.
        } else if self.bodies.is_some() && self.is_inner_body(kind) {
            self.bodies.get_or_insert_default().push(span.clone());
        } else if is_comment(node) {
            self.comment(span.clone());
        } else if kind == "jsx_text" {
            self.source[span.clone()]
                .split_ascii_whitespace()
                .for_each(|word| self.token(kind, word));
        } else if kind == "jsx_expression"
            && matches!(&self.source[span.clone()], "{\" \"}" | "{' '}")
        {
            // A formatter writes this for a space at the end of a line.
        } else if self.above(0) == "extern_modifier" && &self.source[span.clone()] == "\"C\"" {
            // rustfmt writes out the ABI that is meant without it.
        } else if is_string {
            let text = self.string(&self.source[span.clone()], cursor);
            self.token(kind, &text);
        } else if node.child_count() > 0 {
            let only_groups = self.only_groups(kind, cursor);
            self.open.push(Open {
                kind,
                first_child: self.children.len(),
                only_groups,
            });
            return true;
        } else if !self.is_layout(kind) {
            if self.is_use(kind, cursor) {
                self.uses.push(&self.source[span.clone()]);
            }
            let text = spelled(self.family, kind, &self.source[span.clone()]);
            self.token(kind, &text);
        }
        self.read = self.read.max(span.end);
        false
    }

    /// The body of a function that is called on the spot does not count as one, since it makes the value.
    fn is_inner_body(&self, kind: &str) -> bool {
        matches!(kind, "statement_block" | "block")
            && matches!(
                self.above(0),
                "arrow_function" | "function_expression" | "method_definition" | "func_literal"
            )
            && !matches!(
                (self.above(1), self.above(2)),
                ("call_expression", _)
                    | (
                        "parenthesized_expression",
                        "call_expression" | "member_expression"
                    )
            )
    }

    fn is_use(&self, kind: &str, cursor: &TreeCursor) -> bool {
        matches!(
            kind,
            "identifier" | "type_identifier" | "shorthand_property_identifier"
        ) && self.family != Family::Rust
            && match (self.above(0), cursor.field_name()) {
                ("generic_type", _) => true,
                ("parameters" | "formal_parameters" | "typed_parameter", _) => false,
                // The parameters of a helper that only makes a value, or wraps a function, are not public.
                ("decorator", _) | ("call" | "call_expression", Some("function")) => false,
                ("assignment" | "assignment_pattern", Some("left")) => false,
                (_, field) => {
                    !matches!(field, Some("name" | "pattern" | "parameter" | "attribute"))
                }
            }
    }

    /// A grammar may hide a token, and that counts too.
    fn skip_to(&mut self, at: usize) {
        let hidden = self
            .source
            .get(self.read..at)
            .unwrap_or_default()
            .trim_matches([' ', '\t', '\n', '\x0c', '\\', ';']);
        self.token("", hidden);
        self.read = self.read.max(at);
    }

    fn token(&mut self, kind: &'a str, text: &str) {
        if text.is_empty() {
            return;
        }
        if std::mem::take(&mut self.is_after_doc) {
            self.docs.extend(["\0", text, "\0"]);
        }
        self.children.push(Child {
            kind,
            start: self.code.len(),
            children: 0,
            is_union: false,
        });
        self.code.extend_from_slice(text.as_bytes());
        self.code.push(TOKEN_END);
    }

    fn comment(&mut self, span: Range<usize>) {
        let text = &self.source[span.clone()];
        if self.family == Family::Go
            && ["//go:", "//export "]
                .iter()
                .any(|directive| text.starts_with(directive))
        {
            self.token("comment", text.trim_end());
        } else if self.family.is_doc(self.source, span.clone()) {
            let lines = text.trim_end().trim_end_matches("*/").lines();
            let words = lines.flat_map(|line| {
                line.trim_start()
                    .trim_start_matches(['/', '*', '!'])
                    .split_whitespace()
            });
            // gofmt rewrites the marks of headings and lists.
            let is_mark =
                |word: &str| self.family == Family::Go && matches!(word, "#" | "-" | "*" | "+");
            let words: Vec<_> = words
                .filter(|word| !is_mark(word))
                .flat_map(|word| [word, " "])
                .collect();
            self.docs.extend(words);
            self.is_after_doc = true;
        } else {
            self.comments.push(span);
        }
    }

    /// The kind of the node that is this many levels above the innermost open one.
    fn above(&self, levels: usize) -> &'a str {
        self.open
            .iter()
            .rev()
            .nth(levels)
            .map_or("", |open| open.kind)
    }

    fn only_groups(&self, kind: &str, cursor: &TreeCursor) -> bool {
        match (self.family, kind) {
            // `(a?.b).c` may throw where `a?.b.c` does not.
            (Family::Script, "parenthesized_expression")
                if matches!(cursor.field_name(), Some("object" | "function")) =>
            {
                let inner = cursor.node().named_child(0);
                inner.is_none_or(|inner| inner.child_by_field_name("optional_chain").is_none())
            }
            (_, "parenthesized_expression" | "parenthesized_type") => true,
            (Family::Python, "tuple" | "tuple_pattern") => cursor.node().named_child_count() > 0,
            (
                Family::Python,
                "import_from_statement" | "future_import_statement" | "with_clause",
            ) => true,
            (Family::Script, "formal_parameters") => self.above(0) == "arrow_function",
            (Family::Go, "parameter_list") => cursor.field_name() == Some("result"),
            _ => false,
        }
    }

    fn is_layout(&self, kind: &str) -> bool {
        let Some(parent) = self.open.last() else {
            return false;
        };
        match (self.family, kind) {
            (_, "(" | ")") => parent.only_groups,
            (_, "\n" | "\0") => true,
            (_, "|" | "&") => {
                parent.first_child == self.children.len()
                    && matches!(
                        parent.kind,
                        "union_type" | "intersection_type" | "or_pattern"
                    )
            }
            (Family::Rust, ";") => {
                let jumps = |it: &Child| {
                    matches!(
                        it.kind,
                        "return_expression" | "break_expression" | "continue_expression"
                    )
                };
                parent.kind == "empty_statement"
                    || (parent.kind == "expression_statement"
                        && self.children.last().is_some_and(jumps))
            }
            (Family::Rust, ",") => matches!(parent.kind, "match_arm" | "use_list"),
            (Family::Script, ";") => {
                parent.kind != "for_statement" && self.above(1) != "for_statement"
            }
            (Family::Script, ",") => matches!(parent.kind, "object_type" | "interface_body"),
            (_, ";") => parent.kind != "for_clause",
            _ => false,
        }
    }

    fn string(&self, text: &'a str, cursor: &TreeCursor) -> Cow<'a, str> {
        if !matches!(self.family, Family::Python | Family::Script) {
            return text.into();
        }
        let Some((prefix, quoted)) = text.find(['"', '\'']).map(|at| text.split_at(at)) else {
            return text.into();
        };
        let is_triple = self.family == Family::Python
            && (quoted.starts_with("\"\"\"") || quoted.starts_with("'''"));
        let quotes = if is_triple { 3 } else { 1 };
        let Some(content) = quoted.get(quotes..quoted.len().saturating_sub(quotes)) else {
            return text.into();
        };
        let prefix = prefix
            .to_lowercase()
            .replace('u', "")
            .replace("br", "rb")
            .replace("fr", "rf");
        let mut content = if prefix.contains('r') {
            content.to_owned()
        } else {
            plain_escapes(content)
        };
        if self.family == Family::Python && self.above(0) == "expression_statement" {
            content = content.split_whitespace().collect::<Vec<_>>().join(" ");
        } else if self.family == Family::Script
            && matches!(cursor.field_name(), Some("key" | "name" | "property"))
        {
            return content.into();
        }
        format!("{prefix}\"{content}\"").into()
    }

    fn close(&mut self) {
        let Some(Open {
            kind,
            first_child: first,
            ..
        }) = self.open.pop()
        else {
            return;
        };
        self.drop_last_comma(kind, first);
        let count = self.children.len() - first;
        let parent = self.above(0);
        match (self.family, kind) {
            (Family::Rust, "block")
                if count == 3 && matches!(parent, "closure_expression" | "match_arm") =>
            {
                self.drop_brackets(first)
            }
            (Family::Rust, "use_list") if count == 3 => self.drop_brackets(first),
            (_, "use_list" | "import_spec_list" | "export_clause") if count > 3 => {
                self.sort(first + 1..first + count - 1)
            }
            (Family::Rust, "source_file" | "declaration_list" | "block") => {
                self.sort_imports(first)
            }
            (_, "argument_list" | "arguments")
                if count == 2 && matches!(parent, "class_definition" | "new_expression") =>
            {
                self.drop_brackets(first)
            }
            _ => {}
        }
        let Some(&Child { start, .. }) = self.children.get(first) else {
            return;
        };
        let is_union = match &self.children[first..] {
            [only] => only.is_union,
            [_, bar, _] => self.family == Family::Python && bar.kind == "|",
            _ => false,
        };
        let mut children = self.children.len() - first;
        // Python's grammar gives a type one shape in an annotation, and another once it is in brackets.
        let is_generic = self.family == Family::Python && kind == "generic_type";
        if children > 1 && (is_union || is_generic) {
            for at in (first..self.children.len()).rev() {
                let child = self.children[at];
                if (is_union && child.is_union) || (is_generic && child.kind == "type_parameter") {
                    let end = self.span(at..at + 1).end;
                    self.code.drain(end - COUNT_BYTES..end);
                    self.children[at + 1..]
                        .iter_mut()
                        .for_each(|later| later.start -= COUNT_BYTES);
                    children += child.children - 1;
                }
            }
        }
        if children > 1 {
            self.code.push(NODE_END);
            self.code.extend((children as u32).to_le_bytes());
        } else {
            children = self.children[first].children;
        }
        self.children.truncate(first);
        self.children.push(Child {
            kind,
            start,
            children,
            is_union,
        });
    }

    fn drop_last_comma(&mut self, kind: &str, first: usize) {
        let children = &self.children[first..];
        let from_end = match children {
            [.., before, comma] if comma.kind == "," && before.kind != "," => 1,
            [.., before, comma, last] if comma.kind == "," && !matches!(before.kind, "," | "[") => {
                if !matches!(last.kind, ")" | "]" | "}" | ">" | "|") {
                    return;
                }
                2
            }
            _ => return,
        };
        let makes_a_tuple = match kind {
            "tuple" | "tuple_pattern" | "tuple_expression" | "subscript" | "pattern_list"
            | "expression_list" => true,
            "tuple_type" => self.family == Family::Rust,
            "type_parameter" => self.family == Family::Python,
            "token_tree_pattern" => return,
            // In a macro, brackets that follow a name are taken for a call.
            "token_tree" => {
                let before = self.children[..first].last().map_or("", |child| child.kind);
                children[0].kind == "(" && !matches!(before, "identifier" | "!" | ">")
            }
            _ => false,
        };
        if !makes_a_tuple || children.iter().filter(|child| child.kind == ",").count() > 1 {
            self.remove(self.children.len() - from_end);
        }
    }

    fn drop_brackets(&mut self, first: usize) {
        self.remove(self.children.len() - 1);
        self.remove(first);
    }

    /// The place in `code` of these children.
    fn span(&self, children: Range<usize>) -> Range<usize> {
        self.children[children.start].start
            ..self
                .children
                .get(children.end)
                .map_or(self.code.len(), |next| next.start)
    }

    fn remove(&mut self, child: usize) {
        let span = self.span(child..child + 1);
        self.children.remove(child);
        self.children[child..]
            .iter_mut()
            .for_each(|later| later.start -= span.len());
        self.code.drain(span);
    }

    /// rustfmt sorts each run of `use`, `mod a;` and `extern crate`.
    fn sort_imports(&mut self, first: usize) {
        let mut run = first;
        let mut end = first;
        for at in first..=self.children.len() {
            let child = self.children.get(at).copied();
            let ends_in_semicolon = |it: Child| {
                it.children > 1
                    && self.code[self.span(at..at + 1)]
                        .iter()
                        .rev()
                        .nth(COUNT_BYTES + 1)
                        == Some(&b';')
            };
            match child.map_or("", |child| child.kind) {
                "use_declaration" | "extern_crate_declaration" => end = at + 1,
                "mod_item" if child.is_some_and(ends_in_semicolon) => end = at + 1,
                "attribute_item" => {}
                _ => {
                    self.sort(run..end);
                    run = at + 1;
                    end = run;
                }
            }
        }
    }

    /// Sorts the bytes of these children, of which only the first's place holds afterwards. An attribute stays
    /// with its item.
    fn sort(&mut self, children: Range<usize>) {
        if children.len() < 2 {
            return;
        }
        let mut units = Vec::new();
        let mut unit = children.start;
        for at in children
            .clone()
            .filter(|at| self.children[*at].kind != "attribute_item")
        {
            units.push(&self.code[self.span(unit..at + 1)]);
            unit = at + 1;
        }
        units.sort_unstable();
        let sorted = units.concat();
        let start = self.children[children.start].start;
        self.code[start..start + sorted.len()].copy_from_slice(&sorted);
    }
}

pub fn is_comment(node: Node) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment")
}

/// One spelling for each number.
fn spelled<'t>(family: Family, kind: &str, text: &'t str) -> Cow<'t, str> {
    if family == Family::Rust
        || !matches!(
            kind,
            "number" | "float" | "integer" | "int_literal" | "float_literal"
        )
    {
        return text.into();
    }
    let is_double = kind == "float"
        || (kind == "number" && (text.contains('.') || !text.starts_with('0') || text == "0"));
    match text.parse::<f64>() {
        Ok(number) if is_double => format!("{number:e}").into(),
        _ => text.to_lowercase().into(),
    }
}

/// With no backslash before a quote, and hex digits in lower case.
fn plain_escapes(content: &str) -> String {
    let mut plain = String::with_capacity(content.len());
    let mut chars = content.chars();
    while let Some(c) = chars.next() {
        match if c == '\\' { chars.next() } else { None } {
            Some(quote @ ('"' | '\'')) => plain.push(quote),
            Some(kind @ ('x' | 'u')) => {
                plain.extend(['\\', kind]);
                let digits = chars
                    .clone()
                    .take(if kind == 'x' { 2 } else { 4 })
                    .take_while(char::is_ascii_hexdigit)
                    .count();
                plain.extend(
                    chars
                        .by_ref()
                        .take(digits)
                        .map(|digit| digit.to_ascii_lowercase()),
                );
            }
            escaped => plain.extend(std::iter::once(c).chain(escaped)),
        }
    }
    plain
}
