//! Where a block's text says what its links lead to.

use std::ops::Range;

use foldhash::HashSet;

use crate::pure::blocks::inline::{Class, Scanner};
use crate::pure::blocks::page::Target;

/// The addresses of links, images and tags, bare addresses, and the labels of references and footnotes, in order.
pub fn targets(text: &str) -> Vec<Target> {
    if !text.contains(['[', '=', ':']) {
        return Vec::new();
    }
    let mut targets = Vec::new();
    for atom in Scanner::new(text).atoms(&HashSet::default()) {
        match atom.class {
            Class::Target | Class::Address => targets.push(Target::address(atom.span)),
            Class::Label => targets.push(Target::label(atom.span)),
            Class::Tag => targets.extend(in_tag(text, atom.span).map(Target::address)),
            Class::Code | Class::Placeholder => {}
        }
    }
    targets
}

/// The quoted values of `href` and `src`.
fn in_tag(text: &str, tag: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut from = tag.start;
    std::iter::from_fn(move || {
        loop {
            let opening = from + text[from..tag.end].find(['"', '\''])?;
            let start = opening + 1;
            let end = start + text[start..tag.end].find(&text[opening..start])?;
            let name = text[from..opening].split_ascii_whitespace().next_back();
            from = end + 1;
            if matches!(name, Some("href=" | "src=")) {
                return Some(start..end);
            }
        }
    })
}
