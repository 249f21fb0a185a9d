//! What the state and history say of a page that is written by block: how it lines up with its source.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::graph::Mount;
use crate::host::git::{File, Objects, Oid};
use crate::local::Context;
use crate::pass::facts::succession::Predecessor;
use crate::pass::facts::task::unfit;
use crate::pass::{Inputs, Result};
use crate::pure::blocks::{Ask, Authors, Locale, Memory, Page, Spares, Syntax, check_format};
use crate::pure::compile::{self, paging};
use crate::pure::id::{BlobId, Digest, NodeDir, Slot};
use crate::pure::ledger::{Files, Key, Ledger, Rejected, Tokens};
use crate::pure::truth::json;
use crate::pure::view::View;
use crate::render::perform::Memo;
use crate::store::merge::Aside;
use crate::store::{NodeFiles, Snapshot, trust};

/// About what a request holds besides its blocks.
const REQUEST_BYTES: u64 = 300;

/// `page` in `calls/calls.json`. A change here is a change of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Covers the contract and every input but the source.
    pub context: Digest,
    /// The same, but for where the contract publishes.
    terms: Digest,
    /// The same, but also for all in the contract that cannot change a result. The second release recorded none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    essence: Option<Digest>,
    /// The source's blob.
    pub source: String,
    /// The hash of the page.
    pub written: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    #[serde(flatten)]
    pub memory: Memory,
}

/// What the last paid blocks cost.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rate {
    tokens: Tokens,
    bytes: u64,
}

/// From the project's directory.
#[derive(Clone)]
pub struct Paths {
    pub source: String,
    pub target: String,
    /// What selects a part of the source.
    section: Option<View>,
    locale: Locale,
    /// The job's further names for labels.
    labels: Vec<String>,
}

pub struct Recalled {
    pub record: Option<Record>,
    /// The record of the page that the node has until it takes over its predecessor's.
    pub replaced: Option<Record>,
    pub memory: Memory,
    /// As it is published now. It is empty if there is none.
    pub page: Page,
    /// The files of calls that may be reused.
    pub calls: Vec<Arc<Vec<u8>>>,
    /// Of the record, and after a merge of the other sides' records.
    contexts: Vec<Digest>,
    /// The pages that merges have set aside.
    pub others: Vec<OtherPage>,
    /// Where the two files are now, and where they were before a rename.
    pub places: Vec<Paths>,
    /// The page is to go to another path than the one that it was published at.
    has_moved: bool,
    /// The page that the node, or its predecessor, has published.
    pub held: Option<Held>,
    /// Of the file that is `page`, if there is one.
    pub hash: Option<Digest>,
    /// A person committed the page for a source that was new, or moved it to where it is now to be published.
    pub is_given: bool,
}

/// A page as a receipt names it.
pub struct Held {
    pub dir: NodeDir,
    pub path: String,
    pub hash: Digest,
    pub blob: Option<BlobId>,
}

pub struct OtherPage {
    pub record: Record,
    pub page: Page,
    /// The version that it shares with the published page.
    base: Page,
    /// The node stands rejected, and this page was not rendered since.
    pub is_rejected: bool,
}

impl Paths {
    pub fn named(mount: &Mount, store: &Snapshot) -> Result<Self> {
        let (source, target) = paging::paths(mount.intent(), mount.key()).map_err(unfit)?;
        let section = paging::section(mount.intent(), mount.key());
        check_format(&source).map_err(|why| {
            unfit(format!(
                "{why}; leave it out with a `!glob`, or drop `by: block`"
            ))
        })?;
        let syntax = Syntax::of(&source);
        if Syntax::of(&target) != syntax {
            return Err(unfit(format!(
                "`{source}` would be published as `{target}`, which is another format; change the ending in `publish`"
            )));
        }
        let code = mount.intent().runtime.language.as_deref();
        let mut locale = Locale::of(code.or_else(|| Locale::code_in(&target, &source)));
        if syntax == Some(Syntax::Gettext)
            && let Some(entry) = store.project_file(&target)?.filter(|entry| entry.is_file())
        {
            locale.heed_header(&String::from_utf8_lossy(&store.objects().read(entry.id)?));
        }
        Ok(Self {
            source,
            target,
            section,
            locale,
            labels: mount.intent().runtime.labels.clone(),
        })
    }

    /// Also returns the source's file.
    pub fn of<'i>(mount: &Mount, inputs: &'i Inputs, store: &Snapshot) -> Result<(Self, &'i File)> {
        let paths = Self::named(mount, store)?;
        let Some(file) = inputs.files().find(|file| file.path == paths.source) else {
            return Err(unfit(format!(
                "its source `{}` is not committed",
                paths.source
            )));
        };
        Ok((paths, file))
    }

    /// Cuts a version of the source.
    pub fn cut_source(&self, bytes: &[u8]) -> Result<Page> {
        let text = page_text(bytes, &self.source, Page::max_source_bytes(&self.source))?;
        let view = self.section.as_ref();
        let seen = view.and_then(|view| view.see(&self.source, bytes).ok());
        let part = seen.map(|seen| seen.text(bytes, None));
        let text = part.as_deref().unwrap_or(text);
        readable(
            Page::cut_source(text, &self.source, &self.locale).with_labels(&self.labels),
            &self.source,
        )
    }
}

/// A catalogue that cannot be read holds its node, so that nothing in it is overwritten.
fn readable(page: Page, path: &str) -> Result<Page> {
    match &page.fault {
        Some(fault) => Err(unfit(format!("{path}:{}: {fault}", fault.line))),
        None => Ok(page),
    }
}

/// A file that cannot be cut into blocks holds its node.
fn page_text<'b>(bytes: &'b [u8], path: &str, limit: usize) -> Result<&'b str> {
    let is_whole = "or leave it out with a `!glob`";
    match str::from_utf8(bytes) {
        _ if bytes.len() > limit => Err(unfit(format!(
            "`{path}` is past the limit of {} MiB for `by: block`; split it, {is_whole}",
            limit >> 20
        ))),
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(unfit(format!(
            "`{path}` is not UTF-8 text, which `by: block` needs; save it as that, {is_whole}"
        ))),
    }
}

/// An earlier version of a page. It is empty if there was none, or if it cannot be cut.
pub fn earlier_page(
    objects: &Objects,
    id: Option<Oid>,
    memory: &Memory,
    path: &str,
) -> Result<Page> {
    let bytes = id
        .map(|id| objects.read(id))
        .transpose()?
        .unwrap_or_default();
    Ok(memory.read(
        page_text(&bytes, path, Page::max_bytes(path)).unwrap_or_default(),
        path,
    ))
}

impl Record {
    /// For a render with this key. Its page is still to be filled in.
    pub fn of(
        mount: &Mount,
        key: &Key,
        inputs: &Inputs,
        source: &File,
        old: Option<&Self>,
        store: &Snapshot,
    ) -> Result<Self> {
        let own = inputs
            .listings
            .iter()
            .filter(|listing| matches!(&listing.files[..], [only] if only.path == source.path));
        // Each block is compared with the terms that it holds.
        let glossaries = inputs
            .views
            .iter()
            .filter(|viewed| viewed.view == View::Terms);
        let own: Vec<_> = own
            .chain(glossaries.map(|viewed| &viewed.listing))
            .map(|listing| listing.slot.as_str())
            .chain([Slot::EVENTS, Slot::CLOCK, Slot::PLACE, Slot::LABELS])
            .collect();
        // A slot's name may hold the instance's key, which a rename changes.
        let others = key
            .inputs
            .iter()
            .filter(|(slot, _)| !own.contains(&slot.as_str()))
            .map(|(_, token)| token);
        let (others, intent): (Vec<_>, _) = (others.collect(), mount.intent());
        let contract = store
            .objects()
            .file(store.tree, &store.root.path(&intent.path))?
            .unwrap_or_default();
        let contract =
            String::from_utf8_lossy(&contract).replace(&intent.runtime.publish.concat(), "");
        let mut scripts = Vec::new();
        for path in intent
            .named_files
            .iter()
            .filter(|path| **path != source.path)
        {
            scripts.push(store.project_file(path)?.map(|entry| entry.id.to_string()));
        }
        let essence = compile::alone(&intent.path, &contract)
            .map(|bare| Digest::of(json::line(&(bare.essence(), &scripts, &others))));
        Ok(Self {
            essence,
            context: Digest::of(json::line(&(key.contract, &others))),
            terms: Digest::of(json::line(&(contract, scripts, &others))),
            source: source.entry.id.to_string(),
            written: Digest::of(""),
            rate: old.and_then(|old| old.rate),
            memory: Memory::default(),
        })
    }
}

impl Rate {
    pub fn new(tokens: Tokens, asks: &[&Ask]) -> Self {
        Self {
            tokens,
            bytes: size(asks),
        }
    }

    pub fn of(self, asks: &[&Ask]) -> Tokens {
        let scale = |count: u64| count.saturating_mul(size(asks)).div_ceil(self.bytes.max(1));
        let Tokens {
            fresh,
            reused,
            input,
            output,
            cache_write,
        } = self.tokens;
        Tokens {
            fresh: scale(fresh),
            reused,
            input: scale(input),
            output: scale(output),
            cache_write: scale(cache_write),
        }
    }
}

fn size(asks: &[&Ask]) -> u64 {
    REQUEST_BYTES + asks.iter().map(|ask| ask.text.len() as u64).sum::<u64>()
}

/// The file that is a node's page: the target, or else its only file, as after a change of `publish`.
pub fn page_among(files: &Files, target: &str) -> Option<(String, Digest)> {
    let only = || {
        files
            .first_key_value()
            .filter(|(path, _)| files.len() == 1 && extension(path) == extension(target))
    };
    files
        .get_key_value(target)
        .or_else(only)
        .map(|(path, hash)| (path.clone(), *hash))
}

fn extension(path: &str) -> Option<&str> {
    path.rsplit('.').next()
}

/// A node's files of calls, less those that no listed key has signed for.
pub fn trusted_calls(
    context: &Context,
    dir: &NodeDir,
    store: &Snapshot,
) -> Result<Vec<Arc<Vec<u8>>>> {
    let mut calls = Vec::new();
    for (bytes, named_by) in store.calls(dir)? {
        let signers = context.settings.signers.as_ref();
        if signers.map_or(Ok(true), |signers| trust::have_signed(signers, &named_by))? {
            calls.push(bytes);
        }
    }
    Ok(calls)
}

/// Whether a render has written this page since a rejection, and was not rejected in its turn.
fn is_written_since(ledger: &Ledger, page: Digest, rejected: &Rejected) -> bool {
    let receipts = ledger.receipts();
    receipts.iter().any(|render| {
        render.is_render()
            && render.as_of >= rejected.as_of
            && render.files.values().any(|hash| *hash == page)
            && !receipts.iter().any(|it| it.rejects.contains(&render.id))
    })
}

impl OtherPage {
    fn read(aside: NodeFiles, path: &str) -> Result<Option<Self>> {
        let Some(record) = aside
            .calls()?
            .and_then(|calls| Memo::page::<Record>(&calls))
        else {
            return Ok(None);
        };
        let cut = |id| earlier_page(aside.objects, id, &record.memory, path);
        let Some(file) = aside.outputs()?.pop() else {
            return Ok(None);
        };
        let page = cut(Some(file.entry.id))?;
        let base = cut(aside.base()?.map(|entry| entry.id))?;
        Ok(Some(Self {
            record,
            page,
            base,
            is_rejected: false,
        }))
    }
}

impl Recalled {
    pub fn read(
        context: &Context,
        mount: &Mount,
        predecessor: Option<&Predecessor>,
        paths: &Paths,
        source: &Page,
        store: &Snapshot,
    ) -> Result<Self> {
        let mut calls = trusted_calls(context, &mount.dir, store)?;
        let mut places = vec![paths.clone()];
        let mut first_record = 0;
        let own = store.standing(&mount.dir)?;
        let mut held = page_among(&own.files, &paths.target);
        let mut holder = own.clone();
        let mut dir = &mount.dir;
        let asides_of = |dir| -> Result<Vec<_>> {
            let asides = store.node(dir)?.asides(&Aside::Page)?;
            Ok(asides.into_iter().map(|aside| (dir, aside)).collect())
        };
        let mut asides = asides_of(&mount.dir)?;
        if let Some(old) = predecessor
            && let Ok((source, target)) = paging::paths(old.mount.intent(), old.mount.key())
            && let Some((target, hash)) = page_among(&old.files, &target)
        {
            // This instance's own records are of the page that had its name before.
            first_record = if own.files.is_empty() { 0 } else { calls.len() };
            calls.extend(trusted_calls(context, &old.mount.dir, store)?);
            asides.extend(asides_of(&old.mount.dir)?);
            held = Some((target.clone(), hash));
            holder = old.standing.clone();
            dir = &old.mount.dir;
            places.push(Paths {
                source,
                target,
                section: None,
                ..paths.clone()
            });
        } else if let Some((target, _)) =
            held.as_ref().filter(|(target, _)| *target != paths.target)
        {
            places.push(Paths {
                target: target.clone(),
                ..paths.clone()
            });
        }
        let has_moved = places.len() > 1;
        let is_held = held.is_some();
        let is_given =
            has_moved && predecessor.is_none() && store.project_file(&places[1].target)?.is_none();
        // The predecessor's record comes after any that the instance has left from an earlier page.
        let mut record: Option<Record> = calls[first_record..]
            .iter()
            .rev()
            .find_map(|bytes| Memo::page(bytes));
        // A file that is at its target after it has handed its page over is not the one that it recorded.
        if !is_held && store.project_file(&paths.target)?.is_some() {
            record = None;
        }
        let replaced = calls[..first_record]
            .iter()
            .find_map(|bytes| Memo::page(bytes));
        let mut memory = record
            .as_ref()
            .map(|record| record.memory.clone())
            .unwrap_or_default();

        let mut text = String::new();
        let mut hash = None;
        for Paths { target, .. } in &places {
            if let Some(entry) = store.project_file(target)?.filter(|entry| entry.is_file()) {
                text = page_text(
                    &store.objects().read(entry.id)?,
                    target,
                    Page::max_bytes(target),
                )?
                .to_owned();
                hash = Some(Digest::of(&text));
            }
        }
        memory.labels.clone_from(&paths.labels);
        let page = readable(memory.read(&text, &paths.source), &paths.target)?;
        // A render of the whole page left no record, so what it wrote is lined up by its structure.
        if let (None, Some((path, hash))) = (&record, &held) {
            let written = store.written(path, *hash, holder.blobs.get(path))?;
            let written = written.and_then(|id| store.objects().read(id).ok());
            let written = written
                .as_ref()
                .map_or(text.as_str().into(), |bytes| String::from_utf8_lossy(bytes));
            memory.accept(source, &memory.read(&written, &paths.source));
            memory.disown();
        }
        let mut contexts = Vec::from_iter(record.as_ref().map(|record| record.context));
        let mut others = Vec::new();
        for (keeper, aside) in asides {
            // No receipt of this node need name these calls, so no signature can be checked.
            calls.extend(
                aside
                    .calls()?
                    .filter(|_| context.settings.signers.is_none()),
            );
            let Some(mut other) = OtherPage::read(aside, &paths.source)? else {
                continue;
            };
            if let Some(rejected) = &store.standing(keeper)?.rejected {
                let (ledger, _) = store.node(keeper)?.ledger()?;
                other.is_rejected = !is_written_since(&ledger, other.record.written, rejected);
            }
            let mut known = other.record.memory.clone();
            known.follow(&other.page);
            if memory.merge(&known, &page) {
                contexts.push(other.record.context);
            }
            others.push(other);
        }
        let held = held.map(|(path, hash)| Held {
            dir: dir.clone(),
            blob: holder.blobs.get(&path).cloned(),
            path,
            hash,
        });
        Ok(Self {
            record,
            replaced,
            memory,
            page,
            calls,
            contexts,
            others,
            places,
            has_moved,
            held,
            hash,
            is_given,
        })
    }

    /// Whether the page was made under the contract and the other inputs that this record is for.
    pub fn was_made_as(&self, new: &Record) -> bool {
        let has_only_moved = self.has_moved
            && self.record.as_ref().is_some_and(|old| {
                old.terms == new.terms || (old.essence.is_some() && old.essence == new.essence)
            });
        let old = self
            .record
            .as_ref()
            .filter(|_| has_only_moved)
            .map_or(new.context, |old| old.context);
        self.is_made_under(old)
    }

    pub fn is_made_under(&self, context: Digest) -> bool {
        !self.contexts.is_empty() && self.contexts.iter().all(|it| *it == context)
    }

    pub fn source_path(&self) -> &str {
        &self.places[0].source
    }

    /// The results of the pages that merges have set aside. A model's count only under the contract that made them,
    /// and unless they were rejected.
    pub fn spares(&self, new: &Record, authors: Authors) -> Spares {
        let mut spares = Spares::default();
        for OtherPage {
            record,
            page,
            base,
            is_rejected,
        } in &self.others
        {
            let authors = if record.context == new.context && !is_rejected {
                authors
            } else {
                Authors::People
            };
            spares.add(&record.memory, page, base, authors);
        }
        spares
    }
}
