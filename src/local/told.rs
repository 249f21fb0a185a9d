//! The record of news, in a commit that also holds the versions which it names. A clone keeps its own under a private
//! ref, and runners with `--sync` share one on the remote.

use super::context::Holder;
use super::{CommitLock, Context, Result};
use crate::host::git::{Edits, Entry, Oid};
use crate::pure::id::Digest;
use crate::pure::news::Record;
use crate::pure::truth::json;

const RECORD: &str = "news.json";
/// In a clone's own record: the id of the shared one that it went on from.
const FOLLOWS: &str = "follows";
/// In the cache: the tree of the state that has no news left.
const CAUGHT_UP: &str = "news";

pub struct Told<'a> {
    context: &'a Context,
    holder: Holder<'a>,
}

/// A record, and the shared one that it is or went on from.
#[derive(Clone, Default, PartialEq)]
pub struct KeptRecord {
    pub record: Record,
    pub follows: Option<Oid>,
}

/// Whether this runner is the one to tell the news.
#[derive(Clone, Copy, PartialEq)]
pub enum Teller {
    Us,
    /// The pass has no remote.
    Alone,
    Another,
    /// The remote has state that this runner has yet to take in.
    Behind,
    /// The remote holds no record, so each runner tells of its own renders.
    Each,
}

impl<'a> Told<'a> {
    pub fn of(context: &'a Context) -> Self {
        let name = format!("news-{}", Digest::of(&context.root.dir).short());
        Self {
            context,
            holder: Holder::new(&context.repo, &name, "News that git-prose has told\n"),
        }
    }

    /// This clone's record, unless the `shared` one has moved on since.
    pub fn load(&self, shared: Option<Oid>) -> Result<Option<KeptRecord>> {
        let own = self.read(self.holder.tree()?)?;
        let Some(shared) =
            shared.filter(|id| own.as_ref().is_none_or(|it| it.follows != Some(*id)))
        else {
            return Ok(own);
        };
        let tree = self.context.repo.objects.commit(shared)?.tree;
        let own = own.unwrap_or_default().record;
        let record = match self.read(Some(tree))? {
            Some(KeptRecord { mut record, .. }) => {
                record.add_private(own.private);
                record
            }
            None => own,
        };
        Ok(Some(KeptRecord {
            record,
            follows: Some(shared),
        }))
    }

    fn read(&self, tree: Option<Oid>) -> Result<Option<KeptRecord>> {
        let objects = &self.context.repo.objects;
        let bytes = objects.file(tree, RECORD)?.unwrap_or_default();
        let follows = objects.file(tree, FOLLOWS)?.unwrap_or_default();
        let follows = String::from_utf8_lossy(&follows).parse().ok();
        let record = serde_json::from_slice(&bytes).ok();
        Ok(record.map(|record| KeptRecord { record, follows }))
    }

    pub fn save(&self, kept: &KeptRecord) -> Result<()> {
        let tree = self.tree(&kept.record, kept.follows)?;
        if self.holder.tree()? == Some(tree) {
            return Ok(());
        }
        self.holder
            .set(tree, &CommitLock::acquire(&self.context.repo)?)
    }

    /// A commit of the record that is ready to be pushed.
    pub fn to_share(&self, record: &Record) -> Result<Oid> {
        let commit = self.holder.commit_of(self.tree(record, None)?)?;
        self.context.repo.objects.persist([commit])?;
        Ok(commit)
    }

    fn tree(&self, record: &Record, follows: Option<Oid>) -> Result<Oid> {
        let objects = &self.context.repo.objects;
        let file = |bytes: Vec<u8>| objects.put_blob(bytes).map(|id| Some(Entry::file(id)));
        let mut edits = Edits::from([(RECORD.to_owned(), file(json::pretty(record))?)]);
        if let Some(follows) = follows {
            edits.insert(FOLLOWS.to_owned(), file(follows.to_string().into())?);
        }
        let blobs = record.marks.values().flat_map(|mark| mark.blobs.values());
        for id in blobs.filter_map(|id| id.as_str().parse::<Oid>().ok()) {
            if objects.read_if_here(id)?.is_some() {
                edits.insert(format!("versions/{id}"), Some(Entry::file(id)));
            }
        }
        Ok(objects.edit(None, &edits)?)
    }

    /// Whether all news of the state in this tree has been told.
    pub fn is_caught_up(&self, tree: Oid) -> Result<bool> {
        let state = self.state_in(tree)?;
        Ok(state.is_some() && self.context.cache().load(CAUGHT_UP) == Some(state))
    }

    /// `None` while something is untold.
    pub fn note_caught_up(&self, tree: Option<Oid>) -> Result<()> {
        let state = tree.map(|tree| self.state_in(tree)).transpose()?;
        self.context.cache().save(CAUGHT_UP, &state.flatten());
        Ok(())
    }

    fn state_in(&self, tree: Oid) -> Result<Option<Oid>> {
        let Context { repo, root, .. } = self.context;
        Ok(repo.objects.dir(tree, &root.world())?)
    }
}
