//! What the state and history say of a page that is written by block: how it lines up with its source.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::revisions::Revisions;
use crate::graph::Mount;
use crate::host::git::{File, Objects, Oid, join};
use crate::local::Context;
use crate::pass::facts::succession::Predecessor;
use crate::pass::facts::task::unfit;
use crate::pass::{Inputs, Result};
use crate::pure::blocks::{Ask, Authors, Dating, MAX_PAGE_BYTES, Memory, Page, Spares};
use crate::pure::compile::paging;
use crate::pure::id::{BlobId, Digest, NodeDir, Slot};
use crate::pure::ledger::{Files, Key, Tokens};
use crate::pure::text;
use crate::pure::truth::json;
use crate::pure::view::View;
use crate::render::perform::Memo;
use crate::store::merge::Aside;
use crate::store::{NodeFiles, Snapshot, TRAILER, Traces, trust};

/// A source may have been edited long before the next pass.
const MAX_COMMITS: usize = 10_000;
/// About what a request holds besides its blocks.
const REQUEST_BYTES: u64 = 300;

/// `page` in `calls/calls.json`. A change here is a change of the state format.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Covers the contract and every input but the source.
    pub context: Digest,
    /// The same, but for where the contract publishes.
    terms: Digest,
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
    places: Vec<Paths>,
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
}

/// The blobs of the two files in one commit.
#[derive(Clone, Copy)]
struct Version {
    source: Option<Oid>,
    page: Option<Oid>,
}

/// A person's commit that changed both the source and the page.
struct JointEdit {
    before: Version,
    after: Version,
}

impl Paths {
    pub fn named(mount: &Mount) -> Result<Self> {
        let (source, target) = paging::paths(mount.intent(), mount.key()).map_err(unfit)?;
        let section = paging::section(mount.intent(), mount.key());
        Ok(Self {
            source,
            target,
            section,
        })
    }

    /// Also returns the source's file.
    pub fn of<'i>(mount: &Mount, inputs: &'i Inputs) -> Result<(Self, &'i File)> {
        let paths = Self::named(mount)?;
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
        let text = page_text(bytes, &self.source)?;
        let view = self.section.as_ref();
        let seen = view.and_then(|view| view.see(&self.source, bytes).ok());
        let part = seen.map(|seen| seen.text(bytes, None));
        Ok(Page::cut(part.as_deref().unwrap_or(text), &self.source))
    }
}

/// A file that cannot be cut into blocks holds its node.
fn page_text<'b>(bytes: &'b [u8], path: &str) -> Result<&'b str> {
    let is_whole = "or leave it out with a `!glob`";
    match str::from_utf8(bytes) {
        _ if bytes.len() > MAX_PAGE_BYTES => Err(unfit(format!(
            "`{path}` is past the limit of {} MiB for `by: block`; split it, {is_whole}",
            MAX_PAGE_BYTES >> 20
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
    Ok(memory.read(page_text(&bytes, path).unwrap_or_default(), path))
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
        let own: Vec<_> = own
            .map(|listing| listing.slot.as_str())
            .chain([Slot::EVENTS, Slot::CLOCK, Slot::PLACE])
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
        Ok(Self {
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
fn page_among(files: &Files, target: &str) -> Option<(String, Digest)> {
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
        Ok(Some(Self { record, page, base }))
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
        let mut asides = store.node(&mount.dir)?.asides(&Aside::Page)?;
        if let Some(old) = predecessor
            && let Ok((source, target)) = paging::paths(old.mount.intent(), old.mount.key())
            && let Some((target, hash)) = page_among(&old.files, &target)
        {
            // This instance's own records are of the page that had its name before.
            first_record = if own.files.is_empty() { 0 } else { calls.len() };
            calls.extend(trusted_calls(context, &old.mount.dir, store)?);
            asides.extend(store.node(&old.mount.dir)?.asides(&Aside::Page)?);
            held = Some((target.clone(), hash));
            holder = old.standing.clone();
            dir = &old.mount.dir;
            places.push(Paths {
                source,
                target,
                section: None,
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
                text = page_text(&store.objects().read(entry.id)?, target)?.to_owned();
                hash = Some(Digest::of(&text));
            }
        }
        let page = memory.read(&text, &paths.source);
        // A render of the whole page left no record, so what it wrote is lined up by its structure.
        if let (None, Some((path, hash))) = (&record, &held) {
            let written = store.written(path, *hash, holder.blobs.get(path))?;
            let written = written.and_then(|id| store.objects().read(id).ok());
            let written = written
                .as_ref()
                .map_or(text.as_str().into(), |bytes| String::from_utf8_lossy(bytes));
            memory.accept(source, &Page::cut(&written, &paths.source));
            memory.disown();
        }
        let mut contexts = Vec::from_iter(record.as_ref().map(|record| record.context));
        let mut others = Vec::new();
        for aside in asides {
            // No receipt of this node need name these calls, so no signature can be checked.
            calls.extend(
                aside
                    .calls()?
                    .filter(|_| context.settings.signers.is_none()),
            );
            let Some(other) = OtherPage::read(aside, &paths.source)? else {
                continue;
            };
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
            && self
                .record
                .as_ref()
                .is_some_and(|old| old.terms == new.terms);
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

    /// The results of the pages that merges have set aside. A model's count only under the contract that made them.
    pub fn spares(&self, new: &Record, authors: Authors) -> Spares {
        let mut spares = Spares::default();
        for OtherPage { record, page, base } in &self.others {
            let authors = if record.context == new.context {
                authors
            } else {
                Authors::People
            };
            spares.add(&record.memory, page, base, authors);
        }
        spares
    }

    /// Takes in the results that people committed together with their edits of the source. False if this shallow clone
    /// cannot tell whether they did.
    pub fn catch_up(
        &mut self,
        mount: &Mount,
        source: &Page,
        blob: Oid,
        store: &Snapshot,
    ) -> Result<bool> {
        let recorded = self.record.as_ref().map(|record| record.source.clone());
        if recorded == Some(blob.to_string())
            || (recorded.is_none() && (self.held.is_some() || self.page.blocks() == 0))
        {
            return Ok(true);
        } else if !self.memory.may_hold_given(source, &self.page) {
            return Ok(true);
        }
        let Some(mut edits) = self.joint_edits(mount, store)? else {
            return Ok(false);
        };
        let cut = |memory: &Memory, version: Version| -> Result<[Page; 2]> {
            let paths = &self.places[0];
            let objects = store.objects();
            let source = version.source.map(|id| objects.read(id)).transpose()?;
            let source = source.and_then(|bytes| paths.cut_source(&bytes).ok());
            let page = earlier_page(objects, version.page, memory, &paths.source)?;
            Ok([source.unwrap_or_else(|| Page::cut("", "")), page])
        };
        if recorded.is_none() {
            // A copy of the source is no translation.
            let is_first = |edit: &mut JointEdit| edit.before.source.or(edit.before.page).is_none();
            let first = edits
                .pop_if(is_first)
                .filter(|first| first.after.page != first.after.source);
            let Some(first) = first else { return Ok(true) };
            let [source, page] = cut(&self.memory, first.after)?;
            self.memory.accept(&source, &page);
            self.is_given = true;
        }
        let mut given = Vec::new();
        for JointEdit { before, after } in edits {
            let [old_source, old_page] = cut(&self.memory, before)?;
            let [new_source, new_page] = cut(&self.memory, after)?;
            given.extend(
                self.memory
                    .given([&old_source, &new_source], [&old_page, &new_page]),
            );
        }
        self.memory.take_given(source, &self.page, given);
        Ok(true)
    }

    /// Those since the record was made, or else since the contract was written, newest first. `None` if this shallow
    /// clone ends before then.
    fn joint_edits(&self, mount: &Mount, store: &Snapshot) -> Result<Option<Vec<JointEdit>>> {
        let objects = store.objects();
        let contract = store.root.path(&mount.intent().path);
        let mut queue = VecDeque::from_iter(store.base);
        let mut seen = HashSet::default();
        let mut edits = Vec::new();
        while let Some(id) = queue.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
            let commit = objects.commit(id)?;
            let after = self.version(commit.tree, store)?;
            let is_recorded = |id: Oid| {
                self.record
                    .as_ref()
                    .is_some_and(|record| id.to_string() == record.source)
            };
            if after.source.is_none_or(is_recorded) {
                continue;
            }
            let mut parents = Vec::new();
            let mut is_cut_off = false;
            for id in &commit.parents {
                match objects.commit_if_here(*id)? {
                    Some(it)
                        if self.record.is_none()
                            && objects.entry(it.tree, &contract)?.is_none() => {}
                    Some(parent) => parents.push((*id, self.version(parent.tree, store)?)),
                    None => is_cut_off = true,
                }
            }
            if let Some(same) = parents
                .iter()
                .find(|(_, before)| before.source == after.source)
            {
                parents = vec![*same];
            } else if is_cut_off {
                return Ok(None);
            } else if let ([(_, before)], [_]) = (&parents[..], &commit.parents[..]) {
                let is_persons = !commit.message.contains(TRAILER);
                edits.extend(
                    (is_persons && before.page != after.page).then_some(JointEdit {
                        before: *before,
                        after,
                    }),
                );
            }
            queue.extend(
                parents
                    .iter()
                    .map(|(id, _)| *id)
                    .filter(|id| seen.insert(*id)),
            );
        }
        Ok(Some(edits))
    }

    fn version(&self, tree: Oid, store: &Snapshot) -> Result<Version> {
        let mut version = Version {
            source: None,
            page: None,
        };
        let blob = |tree: Oid, path: &str| -> Result<Option<Oid>> {
            let entry = store
                .objects()
                .entry(tree, &join(&store.root.project, path))?;
            Ok(entry.filter(|entry| entry.is_file()).map(|entry| entry.id))
        };
        for Paths { source, target, .. } in &self.places {
            // Another file may have taken the source's old name.
            let found = blob(tree, source)?;
            if found.is_some() && (version.source.is_none() || found != blob(store.tree, source)?) {
                version.source = found;
            }
            version.page = blob(tree, target)?.or(version.page);
        }
        Ok(version)
    }
}

/// A page that `adopt` has lined up with its source.
pub struct Adopted {
    pub traces: Traces,
    /// The source's path, and the lines at which it has blocks with no counterpart.
    source: String,
    missing: Vec<usize>,
    /// The lines at which it has blocks that changed after their translations.
    newer: Vec<usize>,
    /// The page lacks something that the source has, or the other way round.
    pub is_incomplete: bool,
}

impl Adopted {
    pub fn describe_missing(&self) -> Option<String> {
        let describe = |lines: &[usize], what: &str| {
            let places = Vec::from_iter(lines.iter().map(|line| format!("{}:{line}", self.source)));
            let count = text::count(places.len(), "block");
            (!places.is_empty()).then(|| format!("{count} {what}: {}", text::list(&places, 20)))
        };
        let missing = describe(&self.missing, "with no counterpart");
        let newer = describe(&self.newer, "that changed after the translation");
        let all = Vec::from_iter(missing.into_iter().chain(newer));
        (!all.is_empty()).then(|| format!("the next pass asks for {}", all.join(", and ")))
    }
}

/// Finds the version of the source beside which each block of the page was written. False if this shallow clone ends
/// before some were.
fn date(
    dating: &mut Dating,
    paths: &Paths,
    memory: &Memory,
    revisions: &mut Revisions,
    store: &Snapshot,
) -> Result<bool> {
    let objects = store.objects();
    let from_top = |path| join(&store.root.project, path);
    let mut names = vec![from_top(&paths.source)];
    let mut has_old_names = false;
    for revision in revisions.of(store, &from_top(&paths.target))? {
        if dating.is_done() {
            break;
        }
        let commit = objects.commit(revision.commit)?;
        if let Some(parent) = commit.parents.first()
            && objects.commit_if_here(*parent)?.is_none()
        {
            return Ok(false);
        }
        if !has_old_names && objects.entry(commit.tree, &names[0])?.is_none() {
            has_old_names = true;
            let earlier = revisions.of(store, &names[0])?;
            names.extend(earlier.into_iter().map(|revision| revision.path));
            names.dedup();
        }
        let mut bytes = None;
        for name in &names {
            if bytes.is_none() {
                bytes = objects.file(commit.tree, name)?;
            }
        }
        let source = paths.cut_source(&bytes.unwrap_or_default());
        let source = source.unwrap_or_else(|_| Page::cut("", ""));
        let before = earlier_page(objects, revision.before, memory, &paths.source)?;
        let after = earlier_page(objects, revision.after, memory, &paths.source)?;
        dating.take(&source, &before, &after);
    }
    Ok(true)
}

/// Takes the committed page as the result of this key. [`crate::pass::Error::Held`] says why it cannot be.
pub fn adopt_page(
    context: &Context,
    mount: &Mount,
    predecessor: Option<&Predecessor>,
    key: &Key,
    inputs: &Inputs,
    revisions: &mut Revisions,
    store: &Snapshot,
) -> Result<Adopted> {
    let (paths, file) = Paths::of(mount, inputs)?;
    let source = paths.cut_source(&store.objects().read(file.entry.id)?)?;
    let Recalled {
        record,
        mut memory,
        page,
        ..
    } = Recalled::read(context, mount, predecessor, &paths, &source, store)?;
    let before = memory.clone();
    memory.accept(&source, &page);
    let mut newer = Vec::new();
    // A page that a render wrote for this very source has nothing to date.
    if !before.covers(&source) {
        let mut dating = Dating::new(&source, &page);
        if !date(&mut dating, &paths, &memory, revisions, store)? && record.is_none() {
            return Err(unfit(format!(
                "this shallow clone cannot tell whether `{}` is older than its source; run `git fetch --unshallow`",
                paths.target
            )));
        }
        newer = dating.correct(&mut memory, &before);
    }
    let mut new = Record::of(mount, key, inputs, file, record.as_ref(), store)?;
    let written = store.project_hash(&paths.target)?;
    let held = page_among(&store.standing(&mount.dir)?.files, &paths.target);
    let elsewhere = held
        .map(|(path, _)| store.project_hash(&path))
        .transpose()?
        .flatten();
    new.written = written.or(elsewhere).unwrap_or(new.written);
    let mut missing = memory.missing(&source);
    newer.retain(|line| missing.contains(line));
    missing.retain(|line| !newer.contains(line));
    let is_incomplete = !memory.covers(&source) || (written.is_none() && elsewhere.is_some());
    new.memory = memory;
    let calls = Memo::new(new.context, &[], None, false)
        .with_page(Some(json::to_value(&new)))
        .file(true);
    let traces = Traces::store(store.objects(), calls, &Default::default())?;
    Ok(Adopted {
        traces,
        source: paths.source,
        missing,
        newer,
        is_incomplete,
    })
}
