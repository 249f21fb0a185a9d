//! The section of `watched.txt` for a `changes` need: how far history has been judged for each page of the job.
//!
//! Each render leaves one for all pages, so a pass starts from the job's latest render, however long a page has slept.

use serde::{Deserialize, Serialize};

use super::{NodeFiles, Result};
use crate::host::git::{Objects, Oid};
use crate::pure::id::{Digest, Slot, Token};

const HEADING: &str = "# changes:";

#[derive(Default, Serialize, Deserialize)]
pub struct Judged {
    /// One more than that of the record which its pass started from.
    pub generation: u64,
    pub marks: Vec<Mark>,
    /// The latest commits that this page's renders were given, oldest first.
    pub seen: Vec<SeenCommit>,
}

/// A place in history, and the pages that nothing before it is left to wake.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// The token of the code there.
    pub code: Token,
    /// The commit, and then some of its ancestors, one of which outlives a rebase.
    pub commits: Vec<Oid>,
    /// For each such page, the hash of its path and its token, sorted. It says nothing of a page with another token.
    pub settled: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SeenCommit {
    pub commit: Oid,
    /// The hash of its changed lines and its author's time, by which it is known after a rebase.
    pub change: String,
}

impl Judged {
    /// How `Mark::settled` lists a page.
    pub fn entry(page: &str, token: &Token) -> String {
        Digest::of(format!("{token} {page}")).short()
    }

    pub fn mark_of(&self, entry: &String) -> Option<&Mark> {
        let mut marks = self.marks.iter();
        marks.find(|mark| mark.settled.binary_search(entry).is_ok())
    }

    /// It is one line, so that a merge cannot mix two.
    pub fn section(&self, slot: &Slot) -> String {
        format!("# {slot}\n{}\n", serde_json::json!(self))
    }

    pub fn recorded(node: NodeFiles, slot: &Slot) -> Result<Option<Self>> {
        let text = node.watched_text()?;
        Ok(line(&text, slot).and_then(|line| serde_json::from_str(line).ok()))
    }

    /// Has a partial clone fetch the records of these nodes in one batch.
    pub fn prefetch(objects: &Objects, nodes: &[NodeFiles]) -> Result<()> {
        let mut ids = Vec::new();
        for node in nodes.iter().filter(|_| objects.is_partial()) {
            ids.extend(node.entry(super::node::WATCHED)?.map(|entry| entry.id));
        }
        Ok(objects.prefetch(ids)?)
    }

    /// Reads no more of a record than this.
    pub fn generation(node: NodeFiles, slot: &Slot) -> Result<Option<u64>> {
        let text = node.watched_text()?;
        let digits = line(&text, slot)
            .and_then(|line| line.strip_prefix("{\"generation\":")?.split(',').next());
        Ok(digits.and_then(|digits| digits.parse().ok()))
    }

    /// A `watched.txt` that was written anew, with the section that the `old` one had.
    pub fn carry_over(
        objects: &Objects,
        old: Option<Oid>,
        new: Option<Oid>,
    ) -> Result<Option<Oid>> {
        let read = |id: Option<Oid>| -> Result<_> {
            let bytes = id.map(|id| objects.read(id)).transpose()?;
            Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
        };
        let old = read(old)?;
        let lines = old.split_inclusive('\n');
        let section: String = lines
            .skip_while(|it| !it.starts_with(HEADING))
            .take(2)
            .collect();
        if section.is_empty() {
            return Ok(new);
        }
        Ok(Some(objects.put_blob(read(new)? + &section)?))
    }
}

fn line<'t>(text: &'t str, slot: &Slot) -> Option<&'t str> {
    text.split_once(&format!("\n# {slot}\n"))?.1.lines().next()
}
