//! Which classes extend which, so that a page that names a class also names what the class inherits.
//!
//! It reads the line that opens a class, and needs no grammar.

use std::borrow::Cow;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::{Mentions, words};

/// The words that may stand before `class` or `interface`.
const MODIFIERS: [&str; 4] = ["export", "default", "abstract", "declare"];
/// The bases of a class may follow its name on further lines.
const MAX_HEAD_BYTES: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Extension {
    heir: String,
    base: String,
}

/// Each base of each class or interface in a source file, sorted.
pub fn extensions(source: &str) -> Vec<Extension> {
    let mut found = Vec::new();
    for keyword in ["class ", "interface "] {
        for at in memchr::memmem::find_iter(source.as_bytes(), keyword) {
            let before = source[..at].bytes().rev().take(MAX_HEAD_BYTES);
            let start = at - before.take_while(|byte| *byte != b'\n').count();
            let opens_line = source.get(start..at).is_some_and(|lead| {
                lead.split_whitespace()
                    .all(|word| MODIFIERS.contains(&word))
            });
            if !opens_line {
                continue;
            }
            let rest = &source[at + keyword.len()..];
            let head = head(&rest[..rest.floor_char_boundary(MAX_HEAD_BYTES)]);
            let mut names = words(&head);
            let Some(heir) = names.next() else { continue };
            let is_type =
                |word: &&str| word.trim_start_matches('_').starts_with(char::is_uppercase);
            found.extend(names.filter(is_type).map(|base| Extension {
                heir: heir.to_owned(),
                base: base.to_owned(),
            }));
        }
    }
    found.sort();
    found
}

/// A class's name and bases, without its type arguments and its body.
fn head(text: &str) -> String {
    let mut head = String::new();
    let mut depth = 0usize;
    for c in text.chars() {
        match c {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            ':' | '{' | ';' => break,
            _ => head.push(c),
        }
    }
    head
}

impl Mentions {
    /// These mentions, and the bases of each class among them, however far up. The extensions must be sorted.
    pub fn with_bases(&self, extensions: &[Extension]) -> Cow<'_, Self> {
        let mut bases: HashSet<&String> = HashSet::default();
        let mut waiting: Vec<&String> = self.0.iter().collect();
        while let Some(heir) = waiting.pop() {
            let first = extensions.partition_point(|it| it.heir < *heir);
            for Extension { base, .. } in
                extensions[first..].iter().take_while(|it| it.heir == *heir)
            {
                if !self.0.contains(base) && bases.insert(base) {
                    waiting.push(base);
                }
            }
        }
        if bases.is_empty() {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self(self.0.iter().chain(bases).cloned().collect()))
    }
}
