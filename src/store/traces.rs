//! What a script leaves beside its truth: the results of its calls, and the memory of its agents and functions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::merge::Aside;
use super::{Log, NodeFiles, Overlay, Result, Snapshot};
use crate::host::git::{Edits, Entry, Objects, Oid};
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::pure::ledger::{self, Receipt};

const CALLS: &str = "calls/calls.json";
const MEMORY: &str = "memory";
const FUNCTIONS: &str = "functions";

#[derive(Clone, Copy, Default)]
pub struct Traces {
    /// The blob of `calls.json`.
    pub calls: Option<Oid>,
    /// A tree with a directory for each agent, if any memory is to be replaced.
    pub memory: Option<Oid>,
    /// A tree with a directory for each function whose memory its calls changed.
    pub functions: Option<Oid>,
}

impl Traces {
    pub fn store(
        objects: &Objects,
        calls: Option<Vec<u8>>,
        memory: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let file = |(agent, text): (&String, &String)| {
            Ok((
                format!("{}/memory.md", NodeName::from(agent.as_str()).dir()),
                Some(Entry::file(objects.put_blob(text.as_str())?)),
            ))
        };
        let files = memory.iter().map(file).collect::<Result<Edits>>()?;
        Ok(Self {
            calls: calls.map(|bytes| objects.put_blob(bytes)).transpose()?,
            memory: (!files.is_empty())
                .then(|| objects.edit(None, &files))
                .transpose()?,
            functions: None,
        })
    }

    /// As a kept render holds them.
    pub fn edits(self) -> Edits {
        [
            (CALLS.to_owned(), self.calls.map(Entry::file)),
            (MEMORY.to_owned(), self.memory.map(Entry::dir)),
            (FUNCTIONS.to_owned(), self.functions.map(Entry::dir)),
        ]
        .into()
    }

    pub fn kept_in(files: NodeFiles) -> Result<Self> {
        Ok(Self {
            calls: files.entry(CALLS)?.map(|entry| entry.id),
            memory: files.entry(MEMORY)?.and_then(Entry::as_dir),
            functions: files.entry(FUNCTIONS)?.and_then(Entry::as_dir),
        })
    }
}

impl NodeFiles<'_> {
    /// The newest receipt that names these bytes as its calls.
    pub fn naming(&self, calls: &[u8]) -> Result<Option<Receipt>> {
        let hash = Digest::of(calls);
        Ok(self
            .latest_with(hash, |receipt| receipt.calls == Some(hash))?
            .pop())
    }

    /// The wanted receipts of the newest file that has any. Only the lines that hold the hash are parsed.
    pub fn latest_with(
        &self,
        hash: Digest,
        is_wanted: impl Fn(&Receipt) -> bool,
    ) -> Result<Vec<Receipt>> {
        let hex = hash.hex();
        let finder = memchr::memmem::Finder::new(hex.as_bytes());
        for file in self.log_files(Log::Receipts)?.iter().rev() {
            let log = self.objects.read(file.entry.id)?;
            let lines = ledger::lines(&log).filter(|(_, line)| finder.find(line).is_some());
            let receipts = lines.filter_map(|(_, line)| Receipt::parse(line).ok());
            let found: Vec<_> = receipts.filter(&is_wanted).collect();
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    pub fn calls(&self) -> Result<Option<Arc<Vec<u8>>>> {
        Ok(self.objects.file(self.tree, CALLS)?)
    }

    /// Whether its page may have a result that is in doubt. Few do, so the others need not be parsed.
    pub fn may_hold_doubt(&self) -> Result<bool> {
        let calls = self.calls()?.unwrap_or_default();
        Ok(memchr::memmem::find(&calls, b"\"doubt\"").is_some())
    }
}

impl Snapshot<'_> {
    /// The node's calls, and after a merge the other sides' too, each with the receipt that names it.
    pub fn calls(&self, dir: &NodeDir) -> Result<Vec<(Arc<Vec<u8>>, Receipt)>> {
        let files = self.node(dir)?;
        let mut all = Vec::from_iter(files.calls()?);
        for aside in files.asides(&Aside::Calls)? {
            all.extend(aside.calls()?);
        }
        all.into_iter()
            .map(|bytes| Ok(files.naming(&bytes)?.map(|receipt| (bytes, receipt))))
            .filter_map(Result::transpose)
            .collect()
    }

    /// The directory of the memories of a node's agents.
    pub fn memory_tree(&self, dir: &NodeDir) -> Result<Option<Entry>> {
        self.entry(&self.root.memory(dir))
    }

    pub fn memory(&self, dir: &NodeDir) -> Result<BTreeMap<String, String>> {
        let tree = self.memory_tree(dir)?.and_then(Entry::as_dir);
        let files = self.objects().files(tree)?;
        let named = files
            .iter()
            .filter(|file| file.entry.is_file())
            .filter_map(|file| Some((file.path.strip_suffix("/memory.md")?, file.entry.id)));
        named
            .map(|(agent, id)| {
                Ok((
                    percent_encoding::percent_decode_str(agent)
                        .decode_utf8_lossy()
                        .into_owned(),
                    String::from_utf8_lossy(&self.objects().read(id)?).into_owned(),
                ))
            })
            .collect()
    }
}

impl Overlay<'_> {
    pub fn set_memory(&mut self, dir: &NodeDir, entry: Option<Entry>) -> Result<()> {
        if self.memory_tree(dir)? != entry {
            self.snapshot
                .changes
                .others
                .insert(self.snapshot.root.memory(dir), entry);
        }
        Ok(())
    }

    /// To be followed by the receipt that names the calls.
    pub fn put_traces(&mut self, dir: &NodeDir, traces: Traces) -> Result<()> {
        if self.node(dir)?.entry(CALLS)?.map(|entry| entry.id) != traces.calls {
            let standing = self.standing(dir)?;
            let tree = self.edit_node(
                dir,
                &[(CALLS.to_owned(), traces.calls.map(Entry::file))].into(),
            )?;
            self.standings
                .learn(dir, tree, ledger::Standing::clone(&standing));
        }
        for (function, memory) in self.objects().children(traces.functions)? {
            self.set_memory(&function.into(), Some(memory))?;
        }
        traces
            .memory
            .map_or(Ok(()), |tree| self.set_memory(dir, Some(Entry::dir(tree))))
    }
}
