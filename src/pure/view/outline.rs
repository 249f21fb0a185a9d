//! The `code` and `api` views: a file's declarations, as its language's query finds them.

use std::ops::Range;

use foldhash::HashSet;
use tree_sitter::{Node, Parser, Query, QueryCursor, StreamingIterator};

use super::language::{Family, Language, indent};
use super::tokens::{Tokens, is_comment};
use super::{Doubt, Link, Part, Piece, Seen};
use crate::pure::id::Digest;

/// A declaration that is nested deeper counts whole.
const MAX_DEPTH: usize = 32;
/// Where private declarations lead to each other in a longer chain, all that can be reached count.
const MAX_ROUNDS: usize = 8;

pub fn see(language: &Language, source: &str, is_api: bool) -> Result<Seen, Doubt> {
    // Go's grammar wants the last line ended.
    let source = &format!("{source}\n");
    let mut parser = Parser::new();
    parser
        .set_language(&language.grammar())
        .map_err(|_| Doubt::Kind)?;
    let tree = parser.parse(source, None).ok_or(Doubt::Kind)?;
    let root = tree.root_node();
    if root.has_error() {
        return Err(Doubt::Syntax(format!(
            "see line {}",
            first_error(root).start_position().row + 1
        )));
    }
    let mut cursor = QueryCursor::new();
    cursor.set_max_start_depth(Some(0));
    let query = language.query().ok_or(Doubt::Kind)?;
    let (reached, found) = Default::default();
    let mut outline = Outline {
        family: language.family,
        source,
        is_api,
        query,
        cursor,
        reached,
        found,
    };
    let statements: Vec<_> = root.children(&mut root.walk()).collect();
    // A private declaration that a public one mentions is part of it, and may mention others in turn.
    for round in 1.. {
        outline.found = Found::default();
        outline.members(&statements, &Scope::default());
        if !outline.reach(round >= MAX_ROUNDS) {
            break;
        }
    }
    let Found {
        parts,
        pieces,
        links,
        ..
    } = outline.found;
    let digest = if is_api {
        let mut digests: Vec<_> = parts.iter().map(|part| part.digest).collect();
        digests.sort_unstable();
        Digest::of(
            digests
                .iter()
                .flat_map(|digest| digest.prefix().to_le_bytes())
                .collect::<Vec<_>>(),
        )
    } else {
        let mut tokens = Tokens::new(language.family, source);
        tokens.add(root, &[]);
        Digest::of(tokens.code)
    };
    Ok(Seen {
        digest,
        parts,
        pieces,
        links,
        extensions: super::extensions(source),
    })
}

fn first_error(mut node: Node) -> Node {
    while let Some(child) = node.children(&mut node.walk()).find(Node::has_error) {
        node = child;
    }
    node
}

struct Outline<'a> {
    family: Family,
    source: &'a str,
    is_api: bool,
    query: &'a Query,
    cursor: QueryCursor,
    /// The private names that earlier rounds found to be part of what is public.
    reached: HashSet<&'a str>,
    found: Found<'a>,
}

/// What one round over the file finds.
#[derive(Default)]
struct Found<'a> {
    parts: Vec<Part>,
    pieces: Vec<Piece>,
    links: Vec<Link>,
    /// The names that the parts refer to.
    uses: Vec<&'a str>,
    /// The private names that could be reached, each with whether any word that is shown would do.
    private: Vec<(&'a str, bool)>,
}

/// What a declaration has from those around it.
#[derive(Clone, Default)]
struct Scope<'a> {
    depth: usize,
    /// Their names, each with a dot after it.
    path: String,
    owner: Option<&'a str>,
    is_open: bool,
    implements: bool,
    is_record: bool,
    /// Covers the heads of the groups that it is in, such as the bounds of an `impl`, or its place in a record.
    heads: Option<Digest>,
}

/// One statement, with what the query captured in it. `language.rs` says what each capture means.
#[derive(Default)]
struct Item<'a> {
    /// Its doc comments and attributes, and then itself.
    nodes: Vec<Node<'a>>,
    /// After the `,` or `;` that follows it.
    end: usize,
    flags: Vec<&'a str>,
    names: Vec<&'a str>,
    owner: Option<&'a str>,
    holder: Option<&'a str>,
    implemented: Option<&'a str>,
    exported: Vec<&'a str>,
    imported: Vec<&'a str>,
    bodies: Vec<Node<'a>>,
    /// Each with what is shown in its place.
    omitted: Vec<(Node<'a>, &'static str)>,
    members: Vec<Node<'a>>,
}

impl Item<'_> {
    fn is(&self, flag: &str) -> bool {
        self.flags.contains(&flag)
    }
}

/// A stretch of a declaration that is not shown as it is.
enum Cut<'a> {
    Replaced(&'static str),
    /// The white space before it stays.
    Omitted(&'static str),
    Members(Vec<Node<'a>>),
}

impl<'a> Outline<'a> {
    fn members(&mut self, nodes: &[Node<'a>], scope: &Scope<'a>) {
        let items = self.items(nodes);
        let exported: HashSet<_> = items.iter().flat_map(|item| &item.exported).collect();
        let is_public = |item: &Item| {
            let is_exported = item
                .names
                .iter()
                .chain(&item.imported)
                .any(|name| exported.contains(name));
            (item.is("public") || scope.is_open || is_exported) && !item.is("private")
        };
        let mut hidden: HashSet<_> = items
            .iter()
            .filter(|item| item.is("type"))
            .flat_map(|item| &item.names)
            .collect();
        for name in items
            .iter()
            .filter(|item| is_public(item))
            .flat_map(|item| &item.names)
        {
            hidden.remove(name);
        }
        let public: HashSet<_> = items
            .iter()
            .filter(|item| is_public(item))
            .flat_map(|item| &item.names)
            .collect();
        let mut fields = 0usize;
        for item in &items {
            let mut extended = item
                .owner
                .iter()
                .chain(&item.implemented)
                .filter(|_| item.is("extends"));
            let is_hidden = item.is("private") || extended.any(|name| hidden.contains(name));
            let mut is_public =
                is_public(item) || item.holder.is_some_and(|holder| public.contains(&holder));
            if self.is_api
                && !is_hidden
                && !item.is("public")
                && (item.is("reachable") || item.is("used"))
            {
                let names = if item.holder.is_some() {
                    item.holder.as_slice()
                } else {
                    &item.names
                };
                self.found
                    .private
                    .extend(names.iter().map(|name| (*name, item.is("reachable"))));
                is_public |= names.iter().any(|name| self.reached.contains(name));
            }
            if scope.is_record && item.is("field") {
                fields += 1;
                self.item(
                    item,
                    &Scope {
                        heads: Some(Digest::of(fields.to_string())),
                        ..scope.clone()
                    },
                    true,
                );
            } else if !self.is_api || (!is_hidden && (is_public || item.is("group"))) {
                self.item(item, scope, is_public);
            }
        }
    }

    /// Notes the private names that this round's parts mention, or all of them. False if none is new.
    fn reach(&mut self, takes_all: bool) -> bool {
        let Found {
            pieces,
            uses,
            private,
            ..
        } = &self.found;
        let shown = pieces.iter().filter(|_| !private.is_empty());
        let shown: HashSet<_> = shown
            .flat_map(|it| super::words(&self.source[it.span.clone()]))
            .collect();
        let uses: HashSet<_> = uses.iter().collect();
        let is_mentioned = |(name, by_word): &&(&str, bool)| {
            uses.contains(name) || (*by_word && shown.contains(name))
        };
        let before = self.reached.len();
        self.reached.extend(
            private
                .iter()
                .filter(|it| takes_all || is_mentioned(it))
                .map(|(name, _)| *name),
        );
        self.reached.len() > before
    }

    fn items(&mut self, nodes: &[Node<'a>]) -> Vec<Item<'a>> {
        let mut items: Vec<Item> = Vec::new();
        let mut next = Item::default();
        for &node in nodes {
            let text = &self.source[node.byte_range()];
            if self.family == Family::Go
                && next
                    .nodes
                    .last()
                    .is_some_and(|doc| doc.end_position().row + 1 < node.start_position().row)
            {
                next.nodes
                    .retain(|doc| self.source[doc.byte_range()].starts_with("//go:build"));
            }
            if !node.is_named() {
                if let Some(last) = items
                    .last_mut()
                    .filter(|last| last.end == node.start_byte())
                    && matches!(text, "," | ";")
                {
                    last.end = node.end_byte();
                }
            } else if self.family == Family::Rust
                && (text.starts_with("//!") || text.starts_with("/*!"))
            {
                // The lines that document a module are one item.
                match items.last_mut().filter(|last| last.is("docs")) {
                    Some(last) => {
                        last.nodes.push(node);
                        last.end = node.end_byte();
                    }
                    None => {
                        let flags = vec!["docs", "public"];
                        items.push(Item {
                            nodes: vec![node],
                            end: node.end_byte(),
                            flags,
                            ..Item::default()
                        });
                    }
                }
            } else if self.family == Family::Go
                && is_comment(node)
                && indent(self.source, node.start_byte()).is_none()
            {
                let is_before = |last: &&mut Item| {
                    self.source[last.end..node.start_byte()]
                        .trim_matches([' ', '\t'])
                        .is_empty()
                };
                if let Some(last) = items
                    .last_mut()
                    .filter(is_before)
                    .filter(|_| text.starts_with("//"))
                {
                    last.nodes.push(node);
                    last.end = node.end_byte();
                }
            } else if is_comment(node) {
                next.nodes.extend(
                    self.family
                        .is_doc(self.source, node.byte_range())
                        .then_some(node),
                );
            } else {
                next.nodes.push(node);
                next.end = node.end_byte();
                self.capture(node, &mut next);
                if next.is("attached") {
                    next.flags.retain(|flag| *flag != "attached");
                } else {
                    let item = std::mem::take(&mut next);
                    items.extend(item.is("item").then_some(item));
                }
            }
        }
        items
    }

    fn capture(&mut self, node: Node<'a>, item: &mut Item<'a>) {
        let mut waiting = vec![node];
        while let Some(node) = waiting.pop() {
            let mut matches = self
                .cursor
                .matches(self.query, node, self.source.as_bytes());
            while let Some(found) = matches.next() {
                let mut alias = [None, None];
                for capture in found.captures() {
                    let text = &self.source[capture.node.byte_range()];
                    match self.query.capture_names()[capture.index as usize] {
                        "name" => item.names.push(bare_name(text)),
                        "owner" => item.owner = Some(bare_name(text)),
                        "holder" => item.holder = Some(bare_name(text)),
                        "implements" => item.implemented = Some(text),
                        "alias" => alias[0] = Some(bare_name(text).to_owned()),
                        "target" => alias[1] = Some(text.to_owned()),
                        "omitted" => item.omitted.push((capture.node, "")),
                        "opaque" => item.omitted.push((capture.node, "_")),
                        "exported" => item.exported.push(text),
                        "imported" => item.imported.push(text),
                        "body" => item.bodies.push(capture.node),
                        "members" => item.members.push(capture.node),
                        "inner" => waiting.push(capture.node),
                        "children" => {
                            waiting.extend(capture.node.named_children(&mut capture.node.walk()))
                        }
                        flag if !item.is(flag) => item.flags.push(flag),
                        _ => {}
                    }
                }
                if let [Some(alias), Some(target)] = alias {
                    self.found.links.push(Link {
                        words: vec![alias],
                        target,
                    });
                }
            }
        }
    }

    /// The end of the docstring that opens a Python block.
    fn docstring(&self, block: Node) -> Option<usize> {
        let first = block
            .named_children(&mut block.walk())
            .find(|child| !is_comment(*child))?;
        let is_string = first.kind() == "expression_statement"
            && first.named_child(0)?.kind().ends_with("string");
        (self.family == Family::Python && is_string).then(|| first.end_byte())
    }

    fn cuts(&self, item: &Item<'a>, scope: &Scope) -> Vec<(Range<usize>, Cut<'a>)> {
        let mut cuts = Vec::new();
        for body in item.bodies.iter().filter(|_| self.is_api) {
            cuts.push(match self.docstring(*body) {
                Some(end) => (end..body.end_byte(), Cut::Replaced("")),
                None => (body.byte_range(), Cut::Replaced(self.family.no_body())),
            });
        }
        for (node, text) in item.omitted.iter().filter(|_| self.is_api) {
            let end =
                self.source.len() - self.source[node.end_byte()..].trim_start_matches(' ').len();
            cuts.push((node.start_byte()..end, Cut::Omitted(text)));
        }
        for list in item.members.iter().filter(|_| scope.depth < MAX_DEPTH) {
            let from = self.docstring(*list).unwrap_or(0);
            let is_member = |node: &Node| {
                node.start_byte() >= from && (node.is_named() || matches!(node.kind(), "," | ";"))
            };
            let nodes: Vec<_> = list.children(&mut list.walk()).filter(is_member).collect();
            if let (Some(first), Some(last)) = (nodes.first(), nodes.last()) {
                cuts.push((first.start_byte()..last.end_byte(), Cut::Members(nodes)));
            }
        }
        cuts
    }

    fn item(&mut self, item: &Item<'a>, scope: &Scope<'a>, is_public: bool) {
        let Some(start) = item.nodes.first().map(Node::start_byte) else {
            return;
        };
        let mut cuts = self.cuts(item, scope);
        cuts.sort_by_key(|(span, _)| span.start);
        let holes: Vec<_> = cuts.iter().map(|(span, _)| span.clone()).collect();
        let mut tokens = Tokens::new(self.family, self.source);
        tokens.bodies = self.is_api.then(Vec::new);
        item.nodes.iter().for_each(|node| tokens.add(*node, &holes));
        if self.is_api {
            tokens.code.extend(tokens.docs.as_bytes());
            tokens
                .code
                .extend(item.omitted.iter().flat_map(|(_, text)| text.bytes()));
            cuts.extend(
                tokens
                    .comments
                    .into_iter()
                    .map(|span| (span, Cut::Replaced(""))),
            );
            cuts.extend(
                tokens
                    .bodies
                    .into_iter()
                    .flatten()
                    .map(|span| (span, Cut::Replaced(self.family.no_body()))),
            );
        }
        tokens.code.extend(scope.path.as_bytes());
        tokens.code.extend(
            scope
                .heads
                .iter()
                .flat_map(|heads| heads.prefix().to_le_bytes()),
        );
        let digest = Digest::of(tokens.code);

        let first_part = self.found.parts.len();
        let first_piece = self.found.pieces.len();
        if is_public || !item.is("group") {
            self.add_parts(item, scope, digest);
        }
        let first_use = self.found.uses.len();
        // A method does not make its private receiver public.
        for name in tokens
            .uses
            .into_iter()
            .filter(|name| *name != "_" && Some(*name) != item.owner)
        {
            self.found.uses.push(name);
            let users = self.found.parts[first_part..]
                .iter()
                .filter(|_| self.reached.contains(name));
            self.found.links.extend(users.map(|part| Link {
                words: part.words.clone(),
                target: name.to_owned(),
            }));
        }
        let inner = inner_scope(item, scope, digest);
        let mut lead = match indent(self.source, start) {
            Some(indent) if scope.depth > 0 => format!("\n{indent}"),
            None if scope.depth > 0 => " ".to_owned(),
            _ => "\n\n".to_owned(),
        };
        let mut own_pieces = Vec::new();
        let mut at = start;
        cuts.push((item.end..item.end, Cut::Replaced("")));
        cuts.sort_by_key(|(span, _)| span.start);
        for (span, cut) in cuts {
            let before = self.source.get(at..span.start).unwrap_or_default();
            let shown = if matches!(cut, Cut::Omitted(_)) {
                before
            } else {
                before.trim_end()
            };
            own_pieces.push(self.found.pieces.len());
            self.found.pieces.push(Piece {
                lead: std::mem::take(&mut lead),
                span: at..at + shown.len(),
                parts: 0..0,
            });
            at = at.max(span.end);
            match cut {
                Cut::Replaced(text) | Cut::Omitted(text) => lead = text.to_owned(),
                Cut::Members(nodes) => {
                    let before = self.found.pieces.len();
                    self.members(&nodes, &inner);
                    if self.family == Family::Python
                        && self.found.pieces.len() == before
                        && shown.ends_with(':')
                    {
                        lead = self.family.no_body().to_owned();
                    }
                }
            }
        }
        if self.found.parts.len() == first_part {
            self.found.uses.truncate(first_use);
            return self.found.pieces.truncate(first_piece);
        }
        own_pieces
            .into_iter()
            .for_each(|piece| self.found.pieces[piece].parts = first_part..self.found.parts.len());
    }

    fn add_parts(&mut self, item: &Item<'a>, scope: &Scope<'a>, digest: Digest) {
        let own_type = item
            .owner
            .map_or(String::new(), |owner| format!("{owner}."));
        let owner = item.owner.or(scope.owner);
        let is_function = item.is("function") && !scope.implements;
        let mut add = |name: &str, words: &[Option<&str>]| {
            let words = words
                .iter()
                .flatten()
                .map(|word| (*word).to_owned())
                .collect();
            self.found.parts.push(Part {
                words,
                is_function,
                ..Part::new(name, digest)
            });
        };
        for name in &item.names {
            let full_name = format!("{}{own_type}{name}", scope.path);
            if (item.is("constructor") || (scope.is_record && item.is("field"))) && owner.is_some()
            {
                add(&full_name, &[owner]);
                continue;
            }
            add(&full_name, &[Some(name), owner]);
            // Go's constructor is a function beside its type.
            if let Some(made) = name.strip_prefix("New").filter(|_| item.is("constructor")) {
                add(&full_name, &[Some(made)]);
            }
        }
        if item.names.is_empty() {
            match owner {
                Some(owner) if item.owner.is_some() => {
                    add(&format!("{}{owner}", scope.path), &[Some(owner)])
                }
                Some(owner) => add(
                    scope.path.trim_end_matches('.'),
                    &[item.is("constructor").then_some(owner)],
                ),
                None => add("", &[]),
            }
        }
    }
}

fn inner_scope<'a>(item: &Item<'a>, outer: &Scope<'a>, head: Digest) -> Scope<'a> {
    let name = item.names.first().copied();
    let path = name
        .or(item.owner)
        .map_or(outer.path.clone(), |name| format!("{}{name}.", outer.path));
    let scope = Scope {
        depth: outer.depth + 1,
        path,
        owner: name,
        is_open: item.is("open"),
        implements: item.implemented.is_some(),
        is_record: item.is("record"),
        heads: None,
    };
    match (item.is("group"), name) {
        (false, _) => scope,
        (true, Some(_)) => Scope {
            owner: None,
            is_open: scope.is_open || outer.is_open,
            ..scope
        },
        (true, None) => Scope {
            owner: item.owner.or(outer.owner),
            heads: Some(head),
            ..scope
        },
    }
}

/// `Shelf` for `&'a lib::Shelf<T>` or `*Shelf[T]`.
fn bare_name(text: &str) -> &str {
    let before_arguments = text.split(['<', '[']).next().unwrap_or(text);
    super::words(before_arguments)
        .next_back()
        .or_else(|| super::words(text).next_back())
        .unwrap_or(text)
}
