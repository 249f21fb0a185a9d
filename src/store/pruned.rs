//! `state/pruned/`: a file for each `prune`, so that `verify` can tell a ledger that was let go from one that was lost.

use foldhash::HashSet;

use super::{Overlay, Result, Snapshot};
use crate::host::git::Entry;
use crate::pure::id::{Digest, Instant, NodeDir};

const DIR: &str = "state/pruned";

impl Overlay<'_> {
    pub fn prune(&mut self, dirs: &[NodeDir], now: Instant) -> Result<()> {
        let text: String = dirs.iter().map(|dir| format!("{dir}\n")).collect();
        let name = format!(
            "{DIR}/{}-{}.txt",
            now.timestamp().strftime("%Y%m%dT%H%M%SZ"),
            Digest::of(&text).short()
        );
        let list = Entry::file(self.objects().put_blob(text)?);
        self.snapshot
            .changes
            .others
            .insert(self.snapshot.root.path(&name), Some(list));
        dirs.iter().try_for_each(|dir| {
            self.set_node(dir, None);
            self.set_memory(dir, None)
        })
    }
}

impl Snapshot<'_> {
    pub fn pruned(&self) -> Result<HashSet<NodeDir>> {
        let objects = self.objects();
        let mut dirs = HashSet::default();
        for file in objects.files(objects.dir(self.tree, &self.root.path(DIR))?)? {
            dirs.extend(
                String::from_utf8_lossy(&objects.read(file.entry.id)?)
                    .lines()
                    .map(NodeDir::from),
            );
        }
        Ok(dirs)
    }
}
