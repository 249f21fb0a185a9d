//! Sorts what is under `### Maintains` into facets, fields, materiality clauses and postconditions.

use std::collections::HashMap;

use super::diagnostic::{Code, Report};
use super::fields::Fields;
use super::materiality::{self, Scope};
use super::words::{self, Token, phrase};
use super::{facet_list, gist, postcondition};
use crate::pure::contract::{self, Block, BlockKind, Contract, inline};
use crate::pure::id::Facet;
use crate::pure::truth::{Canonicalizer, Postcondition};

pub struct Maintains {
    pub canonicalizer: Canonicalizer,
    pub postconditions: Vec<Postcondition>,
    /// The keys of its bullets, and the names that it lists as material.
    pub fields: Vec<String>,
    /// The gist of what each paragraph and bullet says, with the facet that it is in.
    pub statements: Vec<(String, Option<Facet>)>,
}

pub fn read(
    contract: &Contract,
    declared: &Fields,
    publishes: bool,
    report: &mut Report,
) -> Maintains {
    let mut reader = Reader {
        report,
        declared,
        publishes,
        scopes: vec![Scope::default()],
        scope: 0,
        checks: Vec::new(),
        fields: Vec::new(),
        facets: Vec::new(),
        scope_of: HashMap::new(),
        listed: HashMap::new(),
        statements: Vec::new(),
    };
    for (name, block) in facet_list::read(contract) {
        let is_its_own = block.is_bullet() && words::tokens(&block.text)[0].text == name;
        if let Some(scope) = reader.facet(name, block).filter(|_| is_its_own) {
            reader.listed.insert(block.line, scope);
        }
    }
    for section in contract
        .sections
        .iter()
        .filter(|it| matches!(&*it.name, "maintains" | "facets" | "postconditions"))
    {
        reader.scope = 0;
        for group in section
            .blocks
            .chunk_by(|_, next| !matches!(next.kind, BlockKind::Heading(_)))
        {
            let name = matches!(group[0].kind, BlockKind::Heading(_))
                .then(|| inline::name(&group[0].text));
            let of_checks = |name: &String| words::tokens(name).first().is_some_and(is_label);
            if section.name == "postconditions" || name.as_ref().is_some_and(of_checks) {
                let bullets = group.iter().any(Block::is_bullet);
                let is_check = |it: &&Block| {
                    it.is_code()
                        || if bullets {
                            it.is_bullet()
                        } else {
                            it.is_prose()
                        }
                };
                group
                    .iter()
                    .filter(is_check)
                    .for_each(|block| reader.check(block));
                continue;
            }
            if let Some(name) = name.filter(|_| group[0].kind == BlockKind::Heading(4)) {
                let Some(scope) = reader.facet(name, &group[0]) else {
                    continue;
                };
                reader.scope = scope;
            }
            reader.blocks(group);
        }
    }
    let Reader {
        scopes,
        checks,
        mut fields,
        facets,
        statements,
        ..
    } = reader;
    fields.extend(scopes.iter().flat_map(Scope::material_names));
    Maintains {
        canonicalizer: materiality::canonicalizer(scopes, facets),
        postconditions: checks,
        fields,
        statements,
    }
}

fn is_label(token: &Token) -> bool {
    token.is("postcondition|postconditions|post-condition|post-conditions")
}

/// Whether a sentence speaks of postconditions only in an aside, above a list of fields. An aside is several words in
/// brackets, or one such as ", with postconditions self-policed".
fn only_mentions_checks(sentence: &[Token], list: &[Block]) -> bool {
    let in_brackets = sentence
        .iter()
        .position(|token| token.is("("))
        .is_some_and(|open| {
            let close = words::after_brackets(sentence, open);
            close - open > 3
                && !sentence[..open]
                    .iter()
                    .chain(&sentence[close..])
                    .any(is_label)
        });
    let says_who_checks = |rest: &[Token]| {
        rest.iter().any(|it| {
            it.text.starts_with("self-") || it.is("policed|checked|attested|enforced|verified")
        }) && !words::says(rest, "below|follows|following")
    };
    let after_comma = (0..sentence.len())
        .find(|at| is_label(&sentence[*at]))
        .is_some_and(|at| {
            words::follows(sentence, at, ", with") && says_who_checks(&sentence[at..])
        });
    let is_aside = in_brackets || after_comma;
    let is_field = |it: &Block| {
        it.text.starts_with('`')
            && it.entry().is_some()
            && !it.text.contains("truth")
            && it.fence().is_none()
    };
    is_aside && list.iter().all(is_field)
}

struct Reader<'a, 'b> {
    report: &'a mut Report<'b>,
    declared: &'a Fields,
    publishes: bool,
    /// The node's, and then one for each facet.
    scopes: Vec<Scope>,
    scope: usize,
    checks: Vec<Postcondition>,
    fields: Vec<String>,
    facets: Vec<Facet>,
    scope_of: HashMap<String, usize>,
    /// The scope of each bullet that is a facet, by its line.
    listed: HashMap<usize, usize>,
    statements: Vec<(String, Option<Facet>)>,
}

impl Reader<'_, '_> {
    /// Declares a facet, and returns its scope.
    fn facet(&mut self, name: String, block: &Block) -> Option<usize> {
        if name.is_empty()
            || name.starts_with('@')
            || name.contains(|c: char| c == '#' || c.is_control())
        {
            let help =
                "use a name that does not start with `@` and has no `#`, such as `#### summary`";
            let message = format!("`{name}` cannot name a facet");
            self.report.say(block, Code::FACET_INVALID, message, help);
            return None;
        }
        let scope = *self.scope_of.entry(name).or_insert_with_key(|name| {
            self.facets.push(name.as_str().into());
            self.facets.len()
        });
        self.scopes
            .resize_with(self.facets.len() + 1, Scope::default);
        Some(scope)
    }

    fn note_statement(&mut self, block: &Block) {
        let facet = self.scope.checked_sub(1).map(|at| &self.facets[at]);
        for gist in gist::of_statement(block) {
            self.statements.push((gist, facet.cloned()));
        }
    }

    fn blocks(&mut self, mut blocks: &[Block]) {
        while let [block, rest @ ..] = blocks {
            blocks = rest;
            if !block.is_prose() {
                continue;
            }
            if let Some(scope) = self.listed.remove(&block.line) {
                let outer = std::mem::replace(&mut self.scope, scope);
                self.blocks(std::slice::from_ref(block));
                self.scope = outer;
                continue;
            }
            let mut tokens = words::tokens(&block.text);
            // The list that a label introduces is under a bullet, and after a paragraph.
            let after = if block.is_bullet() {
                0
            } else {
                rest.iter()
                    .take_while(|it| !it.kind.eq(&BlockKind::Paragraph))
                    .count()
            };
            let list = if block.is_bullet() {
                &block.children[..]
            } else {
                &rest[..after]
            };
            let last = words::split(&tokens, ".").pop().unwrap_or_default();
            let introduces = phrase(last, last.len().saturating_sub(1), ":") || last.len() == 1;
            let labelled = tokens.first().is_some_and(is_label);
            if labelled
                || introduces && last.iter().any(is_label) && !only_mentions_checks(last, list)
            {
                let opens_list = introduces
                    || !block.is_bullet() && !words::says(&tokens, ":") && !list.is_empty();
                if !labelled {
                    materiality::read(block, &tokens, &mut self.scopes, self.scope, self.report);
                } else if !opens_list {
                    self.check(block);
                }
                if opens_list || !block.is_bullet() {
                    list.iter()
                        .filter(|it| it.is_bullet() || it.is_code())
                        .for_each(|it| self.check(it));
                    blocks = &rest[after..];
                }
                continue;
            }
            if introduces
                && last.first().is_some_and(|it| it.is("material|immaterial"))
                && !list.is_empty()
            {
                if !phrase(&tokens, tokens.len() - 1, ":") {
                    tokens.push(Token::mark(":"));
                }
                for item in contract::walk(list).filter(|it| it.is_prose()) {
                    tokens.extend(list_item(&item.text).into_iter().chain([Token::mark(",")]));
                }
                materiality::read(block, &tokens, &mut self.scopes, self.scope, self.report);
                blocks = &rest[after..];
                continue;
            }
            self.note_statement(block);
            self.fields.extend(
                block
                    .entry()
                    .filter(|_| block.is_bullet())
                    .map(|(key, _)| key.to_owned()),
            );
            materiality::read(block, &tokens, &mut self.scopes, self.scope, self.report);
            if words::split(&tokens, ".")
                .iter()
                .any(|it| is_label(&it[0]) && phrase(it, 1, ":"))
            {
                self.check(block);
            }
            self.blocks(&block.children);
        }
    }

    /// A bullet is a postcondition, and so is each one under it.
    fn check(&mut self, block: &Block) {
        let fenced = block.is_code().then_some(block);
        for block in contract::walk([block])
            .filter(|it| it.is_prose())
            .chain(fenced)
        {
            self.checks.push(postcondition::read(
                block,
                self.checks.len() + 1,
                self.declared,
                self.publishes,
                self.report,
            ));
        }
    }
}

/// One bullet of a list of fields, with what explains the field put in brackets.
fn list_item(text: &str) -> Vec<Token> {
    let mut tokens = words::tokens(text);
    tokens.retain(|token| !token.is(".|;"));
    if phrase(&tokens, 1, ":|—") {
        tokens[1] = Token::mark("(");
        tokens.push(Token::mark(")"));
    }
    tokens
}
