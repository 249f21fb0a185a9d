//! The slot `log:<pathspec>#tags`: the tags that a reader of history has not been told of.
//!
//! Clones differ in their tags, so `watched.txt` lists those that are known, and a tag that a clone lacks changes nothing.

use foldhash::HashSet;

use super::{NodeFiles, Result, Snapshot};
use crate::host::git::{Oid, Tag};
use crate::pure::changelog::{self, Releases};
use crate::pure::id::{Slot, Token};
use crate::pure::ledger::Standing;

/// Only the latest so many are looked at, and twice as many are remembered.
const MAX_TAGS: usize = 200;
/// Of more new tags, the oldest go unmentioned.
const MAX_NEW: usize = 30;

#[derive(Clone)]
pub struct Tags {
    pub slot: Slot,
    /// The last tag that was new. `None` until one has been.
    pub token: Option<Token>,
    /// The token once it has taken every new tag.
    pub(super) final_token: Option<Token>,
    /// All that history has here, latest first.
    pub all: Vec<Tag>,
    /// Oldest first. A changelog takes one release at a time.
    pub new: Vec<NewTag>,
    /// A changelog has a further release to take.
    pub has_more: bool,
    /// For a changelog, the commits of the releases that it has taken.
    pub released: Vec<Oid>,
    /// The name of the latest release that it knew before.
    pub last_release: Option<String>,
    /// A line for each tag that is known once the node has rendered.
    known: Vec<String>,
}

#[derive(Clone)]
pub struct NewTag {
    pub tag: Tag,
    /// Set if it is a release of the changelog.
    pub version: Option<String>,
    /// The commits that it lacks.
    pub later: HashSet<Oid>,
}

/// The changelog that a node keeps.
pub struct Kept<'a> {
    pub path: &'a str,
    pub text: changelog::Document,
}

fn line(tag: &Tag) -> String {
    format!("{} {}", tag.commit, tag.name)
}

impl Tags {
    pub(super) fn none(log: &Slot) -> Self {
        Self {
            slot: format!("{log}#tags").into(),
            token: None,
            final_token: None,
            all: Vec::new(),
            new: Vec::new(),
            has_more: false,
            released: Vec::new(),
            last_release: None,
            known: Vec::new(),
        }
    }

    pub(super) fn read(
        store: &Snapshot,
        log: &Slot,
        standing: &Standing,
        node: NodeFiles,
        changelog: Option<&Kept>,
    ) -> Result<Self> {
        let mut tags = Self::none(log);
        let Some(head) = store.base else {
            return Ok(tags);
        };
        let last = |slot: &Slot| standing.last_key()?.token(slot.as_str());
        tags.token = last(&tags.slot).cloned();
        tags.all = store.repo.tags_of(head, MAX_TAGS)?;
        tags.known = match tags.recorded(node)? {
            Some(known) => known,
            // A first render knows every tag, and so does one that an earlier release made.
            None => {
                let since = last(log).and_then(|token| token.as_str().parse().ok());
                let later = match since.filter(|_| changelog.is_some()) {
                    Some(since) if store.repo.reaches(head, since)? => {
                        store.repo.commits_beyond(head, since)?
                    }
                    _ => Vec::new(),
                };
                let known = tags.all.iter().filter(|tag| !later.contains(&tag.commit));
                known.map(line).collect()
            }
        };
        let releases = changelog.map(|changelog| {
            let names: Vec<_> = tags.all.iter().map(|tag| tag.name.as_str()).collect();
            let path = crate::host::git::join(&store.root.project, changelog.path);
            Releases::of(&changelog.text, &path, &names)
        });
        let is_release = |name: &str| match &releases {
            Some(releases) => releases.version(name).is_some(),
            None => changelog::has_version(name),
        };
        let known = tags.known.iter().filter_map(|line| line.split_once(' '));
        let known = known.filter(|(_, name)| is_release(name));
        let is_last = |tag: &&Tag| is_release(&tag.name) && tags.known.contains(&line(tag));
        tags.last_release = tags.all.iter().find(is_last).map(|tag| tag.name.clone());
        let floor: Vec<Oid> = known
            .filter_map(|(commit, _)| commit.parse().ok())
            .collect();
        // A changelog also takes a release whose tag comes after a later one's, since that is free.
        let oldest = floor.len().saturating_sub(1);
        let from = if releases.is_some() { oldest } else { 0 };
        tags.find_new(store, head, &floor[from..], releases.as_ref())?;
        let latest = tags.new.last().map(|it| Token::of(line(&it.tag)));
        tags.final_token = latest.or_else(|| tags.token.clone());
        if releases.is_some() {
            tags.has_more = tags.new.len() > 1;
            tags.new.truncate(1);
            tags.released = floor;
        }
        for NewTag { tag, .. } in &tags.new {
            tags.token = Some(Token::of(line(tag)));
            tags.known.insert(0, line(tag));
        }
        tags.known.truncate(2 * MAX_TAGS);
        Ok(tags)
    }

    /// A tag that is older than a commit of the `floor` is not new: an earlier clone only lacked it.
    fn find_new(
        &mut self,
        store: &Snapshot,
        head: Oid,
        floor: &[Oid],
        releases: Option<&Releases>,
    ) -> Result<()> {
        // `v1.2` beside `v1.2.3` is another name for that release.
        let is_alias = |tag: &Tag| {
            let longer = format!("{}.", tag.name);
            (self.all.iter()).any(|it| it.commit == tag.commit && it.name.starts_with(&longer))
        };
        let mut unknown: Vec<_> = (self.all.iter())
            .filter(|tag| !self.known.contains(&line(tag)))
            .filter(|tag| {
                releases.is_none_or(|it| it.version(&tag.name).is_some() && !is_alias(tag))
            })
            .collect();
        if !unknown.is_empty() && !floor.is_empty() {
            let recent = store.repo.commits_outside(&[head], floor)?;
            unknown
                .retain(|tag| recent.contains(&tag.commit) || floor.first() == Some(&tag.commit));
        }
        let left_out = unknown.split_off(unknown.len().min(MAX_NEW));
        if releases.is_none() {
            self.known.extend(left_out.into_iter().map(line));
        }
        for tag in unknown.into_iter().rev() {
            let version = releases.and_then(|it| it.version(&tag.name));
            let later = store.repo.commits_beyond(head, tag.commit)?;
            self.new.push(NewTag {
                tag: tag.clone(),
                version: version.map(str::to_owned),
                later: later.into_iter().collect(),
            });
        }
        self.new.sort_by_key(|it| std::cmp::Reverse(it.later.len()));
        Ok(())
    }

    fn recorded(&self, node: NodeFiles) -> Result<Option<Vec<String>>> {
        let text = node.watched_text()?;
        let Some((_, section)) = text.split_once(&format!("# {}\n", self.slot)) else {
            return Ok(None);
        };
        let lines = section.lines().take_while(|line| !line.starts_with('#'));
        Ok(Some(lines.map(str::to_owned).collect()))
    }

    /// A section for `watched.txt`.
    pub fn note(&self) -> String {
        let lines = self.known.iter().map(|line| format!("{line}\n"));
        format!("# {}\n{}", self.slot, lines.collect::<String>())
    }

    /// Their names, for a receipt or a render.
    pub fn new_names(&self) -> Vec<&str> {
        self.new.iter().map(|it| it.tag.name.as_str()).collect()
    }
}
