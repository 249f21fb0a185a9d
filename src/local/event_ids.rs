//! The ids in a node's event logs, file by file, so that only a file that has changed is read again.

use foldhash::HashMap;

use super::{Cache, Result};
use crate::host::git::Oid;
use crate::pure::id::{Digest, EventId, NodeDir};
use crate::pure::ledger::Event;
use crate::store::{Log, NodeFiles};

pub(super) struct EventIds {
    /// Its file in the cache.
    name: String,
    /// For each file, the sorted hashes of its ids.
    by_blob: HashMap<Oid, Vec<u128>>,
    /// A file that was moved aside, and so will not change, has been read since the cache was.
    has_news: bool,
}

impl EventIds {
    pub fn load(cache: &Cache, dir: &NodeDir) -> Self {
        let name = format!("events-{}", Digest::of(dir.as_str()).short());
        Self {
            by_blob: cache.load(&name).unwrap_or_default(),
            name,
            has_news: false,
        }
    }

    /// From now on it knows the ids of these logs, and no others.
    pub fn read(&mut self, logs: &[NodeFiles]) -> Result<()> {
        let mut old = std::mem::take(&mut self.by_blob);
        for log in logs {
            for file in log.log_files(Log::Events)? {
                let blob = file.entry.id;
                if let Some(known) = old.remove(&blob) {
                    self.by_blob.insert(blob, known);
                    continue;
                }
                self.has_news |= file.path != Log::Events.file();
                let mut ids = Vec::new();
                log.scan(&[file], Event::parse, |event| ids.push(hash(&event.id)))?;
                ids.sort_unstable();
                self.by_blob.insert(blob, ids);
            }
        }
        Ok(())
    }

    pub fn has(&self, id: &EventId) -> bool {
        let id = hash(id);
        self.by_blob
            .values()
            .any(|ids| ids.binary_search(&id).is_ok())
    }

    pub fn save(&mut self, cache: &Cache) {
        if std::mem::take(&mut self.has_news) {
            cache.save(&self.name, &self.by_blob);
        }
    }
}

fn hash(id: &EventId) -> u128 {
    Digest::of(id.as_str()).prefix()
}
