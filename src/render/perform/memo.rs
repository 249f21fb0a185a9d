//! The results of a node's calls: `calls/calls.json`, and a journal of paid ones that a crash cannot lose.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::disk;
use crate::pure::id::Digest;
use crate::pure::ledger::{self, Tokens};
use crate::pure::truth::json;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Entry {
    pub function: String,
    pub value: Value,
    pub tokens: Tokens,
}

type Entries = BTreeMap<Digest, Entry>;

#[derive(Serialize, Deserialize)]
struct File<P = Value> {
    key: Digest,
    calls: Entries,
    /// For a node with `by: block`, what lines its page up with its source.
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<P>,
}

#[derive(Clone, Default)]
pub struct Memo {
    /// Names the tick and the kicks that the render under way answers. Without one, nothing is kept.
    key: Option<Digest>,
    old: Entries,
    used: Entries,
    journal: Option<PathBuf>,
    page: Option<Value>,
}

impl Memo {
    /// If the world may have moved, only what was found since then is reused.
    pub fn new(
        key: Digest,
        committed: &[std::sync::Arc<Vec<u8>>],
        journal: Option<PathBuf>,
        world_moved: bool,
    ) -> Self {
        let noted = journal
            .as_ref()
            .and_then(|path| std::fs::read(path).ok())
            .unwrap_or_default();
        let files = committed
            .iter()
            .rev()
            .map(|bytes| &bytes[..])
            .chain(ledger::lines(&noted).map(|(_, line)| line))
            .filter_map(|bytes| serde_json::from_slice::<File<IgnoredAny>>(bytes).ok());
        let old = files
            .filter(|file| !world_moved || file.key == key)
            .flat_map(|file| file.calls)
            .collect();
        Self {
            key: Some(key),
            old,
            used: Entries::new(),
            journal,
            page: None,
        }
    }

    /// The `page` of a committed file.
    pub fn page<T: DeserializeOwned>(file: &[u8]) -> Option<T> {
        #[derive(Deserialize)]
        struct Part<T> {
            page: T,
        }
        Some(serde_json::from_slice::<Part<T>>(file).ok()?.page)
    }

    pub fn with_page(self, page: Option<Value>) -> Self {
        Self { page, ..self }
    }

    pub fn noting_in(self, journal: Option<PathBuf>) -> Self {
        Self { journal, ..self }
    }

    /// Whether it has no earlier result to reuse.
    pub fn is_empty(&self) -> bool {
        self.old.is_empty()
    }

    pub fn peek(&self, id: Digest) -> Option<&Value> {
        self.old.get(&id).map(|entry| &entry.value)
    }

    /// Notes results that were paid for together.
    pub fn note_all(
        &mut self,
        function: &str,
        results: impl Iterator<Item = (Digest, Value)>,
    ) -> std::io::Result<()> {
        let entry = |(id, value)| {
            (
                id,
                Entry {
                    function: function.to_owned(),
                    value,
                    tokens: Tokens::default(),
                },
            )
        };
        self.note_entries(results.map(entry).collect(), true)
    }

    pub(super) fn reuse(&mut self, id: Digest) -> Option<&Entry> {
        Some(self.used.entry(id).or_insert(self.old.remove(&id)?))
    }

    pub(super) fn note(&mut self, id: Digest, entry: Entry, is_paid: bool) -> std::io::Result<()> {
        self.note_entries([(id, entry)].into(), is_paid)
    }

    fn note_entries(&mut self, calls: Entries, is_paid: bool) -> std::io::Result<()> {
        let line = self.key.filter(|_| is_paid).map(|key| {
            json::line(&File::<Value> {
                key,
                calls: calls.clone(),
                page: None,
            })
        });
        self.used.extend(calls);
        let Some((path, line)) = self.journal.as_ref().zip(line) else {
            return Ok(());
        };
        let mut file = disk::open_to_append(path)?;
        // The newline ends a line that a crash left torn.
        file.write_all(&[b"\n", &line[..]].concat())
            .and_then(|()| file.sync_data())
    }

    /// The file to commit, if there were any calls. A render that stopped early also keeps those that it did not reach.
    pub fn file(mut self, is_complete: bool) -> Option<Vec<u8>> {
        if !is_complete {
            self.used.append(&mut self.old);
        }
        if self.used.is_empty() && self.page.is_none() {
            return None;
        }
        Some(json::pretty(&File {
            key: self.key?,
            calls: self.used,
            page: self.page,
        }))
    }
}
