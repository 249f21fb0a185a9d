//! Changes to the state, in memory. Reading through an overlay sees them.

mod unpublished;

use std::ops::Deref;

use super::{Log, Published, Result, Snapshot};
use crate::host::git::{Edits, Entry, Oid};
use crate::pure::compile::Intent;
use crate::pure::id::NodeDir;
use crate::pure::ledger::{Event, Receipt, Standing};
use crate::pure::truth::json;

pub struct Overlay<'a> {
    pub(super) snapshot: Snapshot<'a>,
    /// Only a `Transaction` sets this.
    pub(super) signs: bool,
}

impl<'a> From<Snapshot<'a>> for Overlay<'a> {
    fn from(snapshot: Snapshot<'a>) -> Self {
        Self {
            snapshot,
            signs: false,
        }
    }
}

impl<'a> Deref for Overlay<'a> {
    type Target = Snapshot<'a>;

    fn deref(&self) -> &Snapshot<'a> {
        &self.snapshot
    }
}

impl Overlay<'_> {
    pub fn has_changes(&self) -> bool {
        !self.changes.nodes.is_empty() || !self.changes.others.is_empty()
    }

    pub fn set_node(&mut self, dir: &NodeDir, tree: Option<Oid>) {
        let tree = tree.filter(|tree| *tree != self.objects().empty_tree());
        self.snapshot.changes.nodes.insert(dir.clone(), tree);
    }

    pub(super) fn edit_node(&mut self, dir: &NodeDir, edits: &Edits) -> Result<Oid> {
        let tree = self.objects().edit(self.node(dir)?.tree, edits)?;
        self.set_node(dir, Some(tree));
        Ok(tree)
    }

    /// Gives a receipt its id, and returns its line.
    pub fn seal(&self, receipt: &mut Receipt) -> Result<Vec<u8>> {
        let unsigned = receipt.seal();
        if !self.signs {
            return Ok(unsigned);
        }
        receipt.sign(Some(self.repo.sign(&receipt.id.to_string())?));
        Ok(json::line(receipt))
    }

    /// Has a forge fold away a job's truths too, since they hold nothing to read.
    pub fn mark_as_generated(&mut self, job: &Intent) {
        let instances = if job.family { "@*" } else { "" };
        let dir = job.name.dir();
        let line = format!("world-model/{dir}{instances}/** linguist-generated gitlab-generated");
        if !self.changes.attributes.contains(&line) {
            self.snapshot.changes.attributes.push(line);
        }
    }

    /// Seals a receipt and appends it, together with the truth that it names if that is new.
    pub fn append(
        &mut self,
        dir: &NodeDir,
        receipt: &mut Receipt,
        published: Option<&Published>,
    ) -> Result<()> {
        let mut standing = Standing::clone(&*self.standing(dir)?);
        let mut edits =
            self.node(dir)?
                .appending(Log::Receipts, &self.seal(receipt)?, receipt.as_of)?;
        if let Some(published) = published {
            edits.extend(published.edits());
            standing.expiries.clone_from(&published.expiries);
            self.put_outputs(&standing.files, receipt, published.outputs)?;
        }
        let tree = self.edit_node(dir, &edits)?;
        // What a node adds up to after a merge can only be known by reading it again.
        let follows_tip = receipt.prev == standing.tip.map(|(id, _)| id);
        if standing.flaw.is_none()
            && follows_tip
            && receipt.member_rules.is_none()
            && self.node(dir)?.entry(super::node::ASIDE)?.is_none()
        {
            standing.advance(receipt);
            self.standings.learn(dir, tree, standing);
        }
        Ok(())
    }

    /// Makes a node's directory hold what the tree `state` does, but for its logs.
    pub(super) fn take_state(&mut self, dir: &NodeDir, state: Option<Oid>) -> Result<()> {
        let now = self.node(dir)?;
        self.edit_node(dir, &now.state_of(super::NodeFiles { tree: state, ..now })?)
            .map(drop)
    }

    /// Its changes, by their paths from the top.
    pub(super) fn edits(&self) -> Edits {
        let nodes = self
            .changes
            .nodes
            .iter()
            .map(|(dir, tree)| (self.root.node(dir), tree.map(Entry::dir)));
        nodes.chain(self.changes.others.clone()).collect()
    }

    /// Makes the node's files those of an earlier state, but for its logs, and appends a receipt that goes on from there.
    pub fn go_back(
        &mut self,
        dir: &NodeDir,
        earlier: &Snapshot,
        receipt: &mut Receipt,
    ) -> Result<()> {
        self.put_back_memory(dir, earlier)?;
        self.take_state(dir, earlier.node(dir)?.tree)?;
        self.append(dir, receipt, None)?;
        Ok(())
    }

    /// Adds events to a log whose receipts may already have consumed them.
    pub fn append_events(&mut self, dir: &NodeDir, events: &[Event]) -> Result<Option<Oid>> {
        let Some(now) = events.last().map(|event| event.received_at) else {
            return Ok(None);
        };
        let lines: Vec<_> = events.iter().flat_map(json::line).collect();
        self.edit_node(dir, &self.node(dir)?.appending(Log::Events, &lines, now)?)
            .map(Some)
    }

    /// Adds events that are new, which nearly always spares reading the node's logs again.
    pub fn append_new_events(&mut self, dir: &NodeDir, events: &[Event]) -> Result<()> {
        let mut standing = Standing::clone(&*self.standing(dir)?);
        let Some(tree) = self.append_events(dir, events)? else {
            return Ok(());
        };
        if standing.flaw.is_none() && events.iter().all(|event| standing.receive(event)) {
            self.standings.learn(dir, tree, standing);
        }
        Ok(())
    }
}
