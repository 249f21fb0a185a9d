//! A node's chain from its newest receipt back, read from no more files than the reader gets to.

use foldhash::HashMap;

use super::{Log, NodeFiles, Result, Snapshot};
use crate::host::git::File;
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::{self, Receipt};

pub struct Lineage<'a> {
    files: NodeFiles<'a>,
    unread: Vec<File>,
    read: HashMap<Digest, Receipt>,
    next: Option<Digest>,
}

impl<'a> Snapshot<'a> {
    pub fn lineage(&self, dir: &NodeDir) -> Result<Lineage<'a>> {
        let files = self.node(dir)?;
        let next = self.standing(dir)?.tip.map(|(id, _)| id);
        Ok(Lineage {
            files,
            unread: files.log_files(Log::Receipts)?,
            read: HashMap::default(),
            next,
        })
    }
}

impl Lineage<'_> {
    /// Goes back to the next receipt that is wanted. Ids are not checked here: `verify` does that.
    pub fn find(&mut self, wanted: impl Fn(&Receipt) -> bool) -> Result<Option<Receipt>> {
        while let Some(id) = self.next {
            if let Some(receipt) = self.read.remove(&id) {
                self.next = receipt.prev;
                if wanted(&receipt) {
                    return Ok(Some(receipt));
                }
            } else if let Some(file) = self.unread.pop() {
                let bytes = self.files.objects.read(file.entry.id)?;
                let receipts = ledger::lines(&bytes)
                    .filter_map(|(_, line)| serde_json::from_slice::<Receipt>(line).ok());
                self.read
                    .extend(receipts.map(|receipt| (receipt.id, receipt)));
            } else {
                break;
            }
        }
        Ok(None)
    }
}
