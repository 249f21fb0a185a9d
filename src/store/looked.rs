//! A viewed slot's section of `watched.txt`: the files that the last render was shown, and their parts.
//!
//! With it a later release can view the same blobs by its own rules, and any clone can name the parts that changed.

use super::{NodeFiles, Result};
use crate::host::git::{Entry, File};
use crate::pure::id::{Digest, Slot, Token};

pub struct Looked {
    pub file: File,
    /// The short hash of its whole view.
    pub digest: String,
    /// The short hash and the name of each part that counted.
    pub parts: Vec<(String, String)>,
}

/// The line that ties a section to its token. A merge may have mixed two versions, so it covers the rest too.
fn seal(token: &Token, body: &str) -> String {
    format!("view {token} {}", Digest::of(body).short())
}

impl Looked {
    pub fn record(slot: &Slot, token: &Token, files: &[Self]) -> String {
        let with_parts =
            files.iter().map(|it| it.parts.len()).sum::<usize>() <= super::MAX_RECORDED;
        let mut lines = Vec::new();
        for Self {
            file,
            digest,
            parts,
        } in files
        {
            lines.push(format!(
                "{} {digest} {}",
                file.entry.id,
                serde_json::Value::from(file.path.as_str())
            ));
            if with_parts {
                lines.extend(
                    parts
                        .iter()
                        .map(|(digest, name)| format!("\t{digest} {name}")),
                );
            }
        }
        let body = lines.join("\n");
        format!("# {slot}\n{}\n{body}\n", seal(token, &body))
    }

    pub fn recorded(node: NodeFiles, slot: &Slot, token: &Token) -> Result<Option<Vec<Self>>> {
        let text = node.watched_text()?;
        let heading = format!("{slot}\n");
        let mut sections = text
            .split("\n# ")
            .filter_map(|section| section.strip_prefix(&heading)?.split_once('\n'));
        let found =
            sections.find(|(first, body)| *first == seal(token, body.trim_end_matches('\n')));
        Ok(found.and_then(|(_, body)| Self::parse(body)))
    }

    fn parse(body: &str) -> Option<Vec<Self>> {
        let mut files: Vec<Self> = Vec::new();
        for line in body.lines().filter(|line| !line.is_empty()) {
            let (first, rest) = line.split_once(' ')?;
            if let Some(digest) = first.strip_prefix('\t') {
                files
                    .last_mut()?
                    .parts
                    .push((digest.to_owned(), rest.to_owned()));
                continue;
            }
            let (digest, path) = rest.split_once(' ')?;
            let file = File {
                path: serde_json::from_str(path).ok()?,
                entry: Entry::file(first.parse().ok()?),
            };
            files.push(Self {
                file,
                digest: digest.to_owned(),
                parts: Vec::new(),
            });
        }
        Some(files)
    }
}
