//! What a script leaves beside its truth: the results of its calls, and the memory of its agents and functions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::memory::merge_memory;
use super::merge::Aside;
use super::{Log, NodeFiles, Overlay, Result, Snapshot};
use crate::host::git::{Edits, Entry, Objects, Oid};
use crate::pure::id::{Digest, NodeDir, NodeName};
use crate::pure::ledger::{self, Receipt};

const CALLS: &str = "calls/calls.json";
const MEMORY: &str = "memory";
const FUNCTIONS: &str = "functions";
const FUNCTIONS_BEFORE: &str = "functions-before";

#[derive(Clone, Copy, Default)]
pub struct Traces {
    /// The blob of `calls.json`.
    pub calls: Option<Oid>,
    /// A tree with a directory for each agent, if any memory is to be replaced.
    pub memory: Option<Oid>,
    /// A tree with a directory for each function whose memory its calls changed.
    pub functions: Option<Oid>,
    /// The same for what its functions remembered when it began.
    pub functions_before: Option<Oid>,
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
            ..Self::default()
        })
    }

    /// As a kept render holds them.
    pub fn edits(self) -> Edits {
        [
            (CALLS.to_owned(), self.calls.map(Entry::file)),
            (MEMORY.to_owned(), self.memory.map(Entry::dir)),
            (FUNCTIONS.to_owned(), self.functions.map(Entry::dir)),
            (
                FUNCTIONS_BEFORE.to_owned(),
                self.functions_before.map(Entry::dir),
            ),
        ]
        .into()
    }

    pub fn kept_in(files: NodeFiles) -> Result<Self> {
        Ok(Self {
            calls: files.entry(CALLS)?.map(|entry| entry.id),
            memory: files.entry(MEMORY)?.and_then(Entry::as_dir),
            functions: files.entry(FUNCTIONS)?.and_then(Entry::as_dir),
            functions_before: files.entry(FUNCTIONS_BEFORE)?.and_then(Entry::as_dir),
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

    /// Those that its calls name.
    fn functions(&self) -> Result<BTreeSet<NodeDir>> {
        let bytes = self.calls()?.unwrap_or_default();
        let file: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let calls = file["calls"].as_object().into_iter().flatten();
        let names = calls.filter_map(|(_, call)| call["function"].as_str());
        Ok(names.map(|name| NodeName::from(name).dir()).collect())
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

    /// Makes the memory of a node and of its functions as in `earlier`, unless another node has called them since.
    pub fn put_back_memory(&mut self, dir: &NodeDir, earlier: &Snapshot) -> Result<()> {
        self.set_memory(dir, earlier.memory_tree(dir)?)?;
        let mut functions = self.node(dir)?.functions()?;
        functions.extend(earlier.node(dir)?.functions()?);
        for function in functions {
            let remembered = earlier.memory_tree(&function)?;
            if remembered == self.memory_tree(&function)? {
                continue;
            }
            let mut is_shared = false;
            for (other, _) in self.dirs()?.iter().filter(|(other, _)| other != dir) {
                let files = self.node(other)?;
                is_shared |= files.entry(CALLS)? != earlier.node(other)?.entry(CALLS)?
                    && files.functions()?.contains(&function);
            }
            if !is_shared {
                self.set_memory(&function, remembered)?;
            }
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
        // Before a kept render is restored, others may have added to that memory.
        let objects = self.objects();
        for (function, after) in objects.children(traces.functions)? {
            let before = objects.dir(traces.functions_before, &function)?;
            let function: NodeDir = function.into();
            let now = self.memory_tree(&function)?.and_then(Entry::as_dir);
            let mut edits = Edits::new();
            let from = before.unwrap_or(objects.empty_tree());
            for (path, left) in objects.edits_between(from, after.id)? {
                let versions = [
                    objects.entry(before, &path)?,
                    left,
                    objects.entry(now, &path)?,
                ];
                let merged = merge_memory(objects, &path, versions)?;
                edits.insert(path, merged);
            }
            self.set_memory(&function, Some(Entry::dir(objects.edit(now, &edits)?)))?;
        }
        traces
            .memory
            .map_or(Ok(()), |tree| self.set_memory(dir, Some(Entry::dir(tree))))
    }
}
