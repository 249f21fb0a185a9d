//! The fields that a contract gives its truth, so that a condition can name one without `truth.`.

use crate::pure::contract::{self, Block, BlockKind, Contract, inline};
use crate::pure::truth::cel::Condition;

#[derive(Default)]
pub struct Fields {
    /// The keys at the top of the truth: its facets, or else the keys of the bullets under `### Maintains`.
    top: Vec<Field>,
    /// Every code span under `### Maintains`.
    spans: Vec<String>,
}

struct Field {
    name: String,
    /// What its bullet says of it.
    about: String,
}

impl Fields {
    pub fn of(contract: &Contract) -> Self {
        let blocks: Vec<_> = contract
            .blocks("maintains")
            .chain(contract.blocks("facets"))
            .collect();
        let facet = |block: &&Block| {
            let name = inline::name(&block.text);
            let is_facet = block.kind == BlockKind::Heading(4)
                && !name.to_lowercase().starts_with("postcondition");
            is_facet.then(|| Field {
                name,
                about: String::new(),
            })
        };
        let bullet = |block: &&Block| {
            let (name, about) = block.entry().filter(|_| block.is_bullet())?;
            Some(Field {
                name: name.to_owned(),
                about: about.to_owned(),
            })
        };
        let mut top: Vec<_> = blocks.iter().filter_map(facet).collect();
        top.extend(
            super::facet_list::read(contract)
                .into_iter()
                .map(|(name, _)| Field {
                    name,
                    about: String::new(),
                }),
        );
        if top.is_empty() {
            top.extend(blocks.iter().filter_map(bullet));
        }
        let spans = contract::walk(blocks)
            .flat_map(Block::code_spans)
            .map(str::to_owned)
            .collect();
        Self { top, spans }
    }

    pub fn is_top(&self, name: &str) -> bool {
        self.top.iter().any(|field| field.name == name)
    }

    /// Whether `### Maintains` names it, at any depth.
    pub fn mentions(&self, name: &str) -> bool {
        self.is_top(name) || self.spans.iter().any(|span| span == name)
    }

    /// The fields whose bullets have this word, as "`phase`: live or ended" has "live".
    pub fn taking(&self, value: &str) -> Vec<&str> {
        let has_it = |field: &&Field| {
            field
                .about
                .split(|c| !is_in_name(c) && c != '-')
                .any(|word| word == value)
        };
        self.top
            .iter()
            .filter(has_it)
            .map(|field| field.name.as_str())
            .collect()
    }

    /// The condition with `truth.` before each name that is no variable, if all of those are fields at the top.
    pub fn qualified(&self, source: &str, variables: &[&str]) -> Option<String> {
        with_truth(source, variables, &|name| self.is_top(name))
    }
}

/// The condition with `truth.` before each name that is no variable, if `is_field` holds for all of those.
pub fn with_truth(
    source: &str,
    variables: &[&str],
    is_field: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let condition = Condition::parse(source).ok()?;
    let mut bare = condition.free_variables();
    bare.retain(|name| !variables.contains(name));
    if !bare.iter().all(|name| is_field(name)) || condition.unknown_function().is_some() {
        return None;
    }
    let mut written = String::new();
    let mut quote = None;
    let mut last = ' ';
    for (at, c) in source.char_indices() {
        let rest = &source[at..];
        let (word, after) = rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()));
        if quote.is_none()
            && !is_in_name(last)
            && last != '.'
            && bare.contains(&word)
            && !after.starts_with('(')
        {
            written.push_str("truth.");
        }
        if matches!(c, '"' | '\'') && last != '\\' {
            quote = if quote == Some(c) {
                None
            } else {
                quote.or(Some(c))
            };
        }
        written.push(c);
        last = c;
    }
    let is_closed = Condition::parse(&written)
        .ok()?
        .free_variables()
        .iter()
        .all(|name| variables.contains(name));
    is_closed.then_some(written)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether the text can follow `truth.` in a condition.
pub fn is_path(text: &str) -> bool {
    let is_name = |step: &str| {
        step.starts_with(|c: char| !c.is_ascii_digit()) && step.chars().all(is_in_name)
    };
    text.split('.').all(is_name)
}
