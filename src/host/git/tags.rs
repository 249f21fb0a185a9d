//! Tags.

use super::{Oid, Repo, Result};
use crate::pure::id::Digest;

const TAGS: &str = "refs/tags/";
/// Where `--sync` puts the tags of a remote from which git was told to fetch none.
pub const FETCHED_TAGS: &str = "refs/prose/fetched-tags/";

#[derive(Clone)]
pub struct Tag {
    pub name: String,
    pub commit: Oid,
    /// Of the tag if it is annotated, and else of its commit, in the time zone of who made it.
    pub date: jiff::civil::Date,
}

impl Repo {
    /// The latest tags of a commit and its ancestors, latest first.
    pub fn tags_of(&self, head: Oid, most: usize) -> Result<Vec<Tag>> {
        let format = "--format=%(refname) %(creatordate:short) %(objectname) %(*objectname)";
        let listed = self
            .git
            .command([
                "for-each-ref",
                "--sort=-version:refname",
                "--sort=-creatordate",
                format,
            ])
            .args([format!("--count={most}"), format!("--merged={head}")])
            .args([TAGS, FETCHED_TAGS])
            .text()?;
        let tag = |line: &str| {
            let mut fields = line.split_ascii_whitespace();
            let name = fields.next()?;
            let name = name
                .strip_prefix(TAGS)
                .or(name.strip_prefix(FETCHED_TAGS))?;
            Some(Tag {
                name: name.to_owned(),
                date: fields.next()?.parse().ok()?,
                commit: fields.next_back()?.parse().ok()?,
            })
        };
        let mut names = foldhash::HashSet::default();
        let tags = listed.lines().filter_map(tag);
        Ok(tags.filter(|tag| names.insert(tag.name.clone())).collect())
    }

    /// Changes whenever a tag is made, moved or deleted.
    pub fn tags_stamp(&self) -> Result<Digest> {
        let tags = [self.refs_under(TAGS)?, self.refs_under(FETCHED_TAGS)?].concat();
        let lines = tags.iter().map(|(name, id)| format!("{id} {name}\n"));
        Ok(Digest::of(lines.collect::<String>()))
    }
}
