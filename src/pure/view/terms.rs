//! The `terms` view: the entries of a glossary, of which a page counts those that it holds.

use super::{Doubt, Mentions, Part, Piece, Seen};
use crate::pure::blocks::{Glossary, Locale, Page};
use crate::pure::id::Digest;

pub fn see(text: &str) -> Result<Seen, Doubt> {
    let glossary =
        Glossary::read(text).map_err(|bad| Doubt::Syntax(format!("line {}: {bad}", bad.line)))?;
    let mut parts = Vec::new();
    let mut pieces = Vec::new();
    for (place, term) in glossary.terms().iter().enumerate() {
        let digest = Digest::of(format!("{}\n{}", term.name(), term.result));
        parts.push(Part {
            words: vec![term.name()],
            ..Part::new(&term.term, digest)
        });
        pieces.push(Piece {
            lead: format!("{term}\n"),
            span: 0..0,
            parts: place..place + 1,
        });
    }
    let mut digests = Vec::from_iter(parts.iter().map(|part| part.digest.to_string()));
    digests.sort_unstable();
    Ok(Seen {
        digest: Digest::of(digests.concat()),
        parts,
        pieces,
        links: Vec::new(),
        extensions: Vec::new(),
    })
}

impl Mentions {
    /// The terms of a glossary that a page holds.
    pub fn of_terms(glossary: &Glossary, path: &str, bytes: &[u8]) -> Self {
        let page = Page::cut_source(&String::from_utf8_lossy(bytes), path, &Locale::default());
        Self(
            glossary
                .held_by_page(&page)
                .into_iter()
                .map(|term| term.name())
                .collect(),
        )
    }
}
