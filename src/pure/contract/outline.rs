//! Groups a file's blocks under its headings: `#` is the title, `##` a contract, `###` a section.

use super::front::Front;
use super::{Block, BlockKind, Contract, Kind, Section, inline};
use crate::pure::text;

/// The sections that make a contract, with the kind that each tells. The first that is there decides.
const TELLING: [(&[&str], Kind); 5] = [
    (&["receives", "emits"], Kind::Gateway),
    (&["maintains"], Kind::Responsibility),
    (&["expects", "expects not", "fixtures"], Kind::Test),
    (&["slots", "delegation"], Kind::Pattern),
    (&["parameters", "returns", "ensures"], Kind::Function),
];

pub fn contracts(stem: &str, front: Front, blocks: Vec<Block>) -> Vec<Contract> {
    let mut own = Contract {
        id: front.identity.id.filter(|id| !id.is_empty()),
        front: front.keys,
        inline: false,
        kind_line: front.kind_line.unwrap_or(1),
        ..empty(
            front.identity.name.unwrap_or_else(|| stem.to_owned()),
            front.name_line.unwrap_or(1),
        )
    };
    let mut parts: Vec<(Block, Contract)> = Vec::new();
    for block in blocks {
        let first = parts.is_empty();
        let current = parts.last_mut().map_or(&mut own, |(_, part)| part);
        match block.kind {
            BlockKind::Heading(1)
                if first && current.title.is_none() && current.sections.is_empty() =>
            {
                current.title = Some(inline::name(&block.text));
            }
            BlockKind::Heading(2) => {
                parts.push((block.clone(), empty(inline::name(&block.text), block.line)))
            }
            BlockKind::Heading(1) => current.sections.push(documentation(block, Vec::new())),
            BlockKind::Heading(3) => current.sections.push(section(block)),
            _ => current
                .sections
                .last_mut()
                .map_or(&mut current.preamble, |section| &mut section.blocks)
                .push(block),
        }
    }
    let mut contracts = vec![own];
    for (heading, mut part) in parts {
        let runs = part
            .sections
            .iter()
            .any(|section| matches!(&*section.name, "execution" | "shape"));
        if let Some(kind) = told(&part).or(runs.then_some(Kind::Function)) {
            contracts.push(Contract { kind, ..part });
        } else if let Some(last) = contracts.last_mut() {
            last.sections.push(documentation(heading, part.preamble));
            last.sections.append(&mut part.sections);
        }
    }
    let written = front.identity.kind.as_deref().map(Kind::parse);
    contracts[0].kind = written
        .or_else(|| told(&contracts[0]))
        .unwrap_or(Kind::Missing);
    contracts
}

fn empty(name: String, line: usize) -> Contract {
    Contract {
        name,
        kind: Kind::Missing,
        id: None,
        title: None,
        front: serde_json::Map::new(),
        inline: true,
        name_line: line,
        kind_line: line,
        preamble: Vec::new(),
        sections: Vec::new(),
    }
}

fn told(contract: &Contract) -> Option<Kind> {
    let has = |names: &[&str]| {
        contract
            .sections
            .iter()
            .any(|section| names.contains(&section.name.as_str()))
    };
    TELLING
        .into_iter()
        .find(|(names, _)| has(names))
        .map(|(_, kind)| kind)
}

fn section(heading: Block) -> Section {
    let (name, rest) = heading
        .text
        .split_once([':', '(', '—'])
        .unwrap_or((&heading.text, ""));
    let name = text::squeezed(name.trim_matches([' ', '*', '`'])).to_lowercase();
    let run_on = Block {
        kind: BlockKind::Paragraph,
        text: rest.trim().to_owned(),
        ..heading.clone()
    };
    Section {
        name,
        blocks: Vec::from_iter((!run_on.text.is_empty()).then_some(run_on)),
        heading,
    }
}

/// A heading of another level ends the section above it, and its name means nothing.
fn documentation(heading: Block, blocks: Vec<Block>) -> Section {
    Section {
        name: format!("# {}", heading.normal().to_lowercase()),
        heading,
        blocks,
    }
}
