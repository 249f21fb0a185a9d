//! One node's directory: its logs and what it has published.

use foldhash::{HashMap, HashSet};

use super::Result;

use crate::host::git::{Edits, Entry, File, Objects, Oid};
use crate::pure::id::{Digest, EventId, Instant, Slot};
use crate::pure::ledger::{self, BadLine, Event, Flaw, Key, Ledger, Receipt, Standing};
use crate::pure::truth::{self, Packed, Truth, json};

pub(super) const ASIDE: &str = "aside";
pub const PUBLISHED: &str = "published";
pub const TRUTH: &str = "published/truth.json";
pub(super) const WATCHED: &str = "watched.txt";

/// Every append stores the whole file again, so a log past this size is moved aside.
const ROTATE_AT: u64 = 128 << 10;

type Timed = (Instant, EventId);

#[derive(Clone, Copy)]
pub struct NodeFiles<'a> {
    pub objects: &'a Objects,
    pub tree: Option<Oid>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Log {
    Receipts,
    Events,
}

/// A truth and its projections, stored and ready to go into a node's directory.
#[derive(Clone)]
pub struct Published {
    pub tree: Oid,
    pub world_model: Digest,
    pub expiries: Vec<Instant>,
    /// The `watched.txt` that goes with it.
    pub watched: Option<Oid>,
    /// A tree of the files that go into the project.
    pub outputs: Option<Oid>,
    /// How much of it is in memory until it is committed.
    pub bytes: usize,
}

/// Where a node's intent is, under `@forme`'s `published/`.
pub fn intent_file(node: &crate::pure::compile::Intent) -> String {
    format!("nodes/{}.json", node.name.dir())
}

impl Log {
    pub const BOTH: [Self; 2] = [Self::Receipts, Self::Events];

    pub fn folder(self) -> &'static str {
        if self == Self::Receipts {
            "receipts"
        } else {
            "events"
        }
    }

    pub fn file(self) -> &'static str {
        if self == Self::Receipts {
            "receipts.jsonl"
        } else {
            "events.jsonl"
        }
    }

    /// The log that a path inside a node's directory belongs to.
    pub fn of(path: &str) -> Option<Self> {
        Self::BOTH.into_iter().find(|log| {
            path == log.file()
                || path
                    .split_once('/')
                    .is_some_and(|(top, _)| top == log.folder())
        })
    }
}

impl Published {
    pub fn store(
        objects: &Objects,
        truth: &Packed,
        projections: Vec<(String, Vec<u8>)>,
    ) -> Result<Self> {
        let mut edits = Edits::new();
        let mut hashes = Vec::new();
        let mut size = 0;
        for (path, bytes) in projections
            .into_iter()
            .chain([("truth.json".to_owned(), json::pretty(truth))])
        {
            size += bytes.len();
            hashes.push((path.clone(), Digest::of(&bytes)));
            edits.insert(path, Some(Entry::file(objects.put_blob(bytes)?)));
        }
        let tree = objects.edit(None, &edits)?;
        Ok(Self {
            tree,
            world_model: ledger::world_model(hashes),
            expiries: truth::expiries(truth.part()),
            watched: None,
            outputs: None,
            bytes: size,
        })
    }

    pub fn edits(&self) -> Edits {
        [
            (PUBLISHED.to_owned(), Some(Entry::dir(self.tree))),
            (WATCHED.to_owned(), self.watched.map(Entry::file)),
        ]
        .into()
    }
}

impl<'a> NodeFiles<'a> {
    pub fn at(objects: &'a Objects, tree: impl Into<Option<Oid>>) -> Self {
        Self {
            objects,
            tree: tree.into(),
        }
    }

    pub fn entry(&self, path: &str) -> Result<Option<Entry>> {
        Ok(self.objects.entry(self.tree, path)?)
    }

    pub fn published_tree(&self) -> Result<Option<Oid>> {
        Ok(self.entry(PUBLISHED)?.and_then(Entry::as_dir))
    }

    pub fn published_files(&self) -> Result<Vec<File>> {
        Ok(self.objects.files(self.published_tree()?)?)
    }

    /// All of `published/` but the truth.
    pub fn projections(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let files = self
            .published_files()?
            .into_iter()
            .filter(|file| file.path != "truth.json" && file.entry.is_file());
        files
            .map(|file| Ok((file.path, self.objects.read(file.entry.id)?.to_vec())))
            .collect()
    }

    pub fn truth_id(&self) -> Result<Option<Oid>> {
        Ok(self
            .entry(TRUTH)?
            .filter(|entry| entry.is_file())
            .map(|entry| entry.id))
    }

    /// `None` also if the file is no JSON object, which only a hand edit can cause.
    pub fn packed_truth(&self) -> Result<Option<Packed>> {
        let Some(id) = self.truth_id()? else {
            return Ok(None);
        };
        Ok(json::stored_truth(&self.objects.read(id)?))
    }

    /// The same as a tree.
    pub fn truth(&self) -> Result<Option<Truth>> {
        Ok(self.packed_truth()?.map(|truth| truth.tree()))
    }

    /// What is published here, named by the bytes that are there.
    pub fn published(&self) -> Result<Option<Published>> {
        let Some(tree) = self.published_tree()? else {
            return Ok(None);
        };
        let mut hashes = Vec::new();
        let mut expiries = Vec::new();
        for File { path, entry } in self.objects.files(tree)? {
            let bytes = if entry.is_file() {
                self.objects.read(entry.id)?
            } else {
                Default::default()
            };
            if path == "truth.json" && memchr::memmem::find(&bytes, b"\"valid_until\"").is_some() {
                expiries = json::stored_truth(&bytes)
                    .map(|truth| truth::expiries(truth.part()))
                    .unwrap_or_default();
            }
            hashes.push((path, Digest::of(&**bytes)));
        }
        let watched = self.entry(WATCHED)?.map(|entry| entry.id);
        Ok(Some(Published {
            tree,
            world_model: ledger::world_model(hashes),
            expiries,
            watched,
            outputs: None,
            bytes: 0,
        }))
    }

    /// The edits that make this directory hold what `other` does, but for the logs and what is set aside.
    pub(super) fn state_of(&self, other: Self) -> Result<Edits> {
        let mut edits = Edits::new();
        for tree in self.tree.into_iter().chain(other.tree) {
            for (name, _) in self.objects.children(tree)? {
                if name != ASIDE
                    && Log::BOTH
                        .iter()
                        .all(|log| name != log.file() && name != log.folder())
                {
                    edits.insert(name.clone(), other.entry(&name)?);
                }
            }
        }
        Ok(edits)
    }

    /// A log's files, oldest first.
    pub fn log_files(&self, log: Log) -> Result<Vec<File>> {
        let folder = self.entry(log.folder())?.and_then(Entry::as_dir);
        let mut files = self
            .objects
            .files_where(folder, log.folder(), &|_| false, &|_| true)?;
        files.extend(self.entry(log.file())?.map(|entry| File {
            path: log.file().to_owned(),
            entry,
        }));
        files.retain(|file| file.entry.is_file());
        Ok(files)
    }

    /// Parses each line of these files, and returns the first that it could not.
    pub fn scan<T>(
        &self,
        files: &[File],
        parse: fn(&[u8]) -> Result<T, BadLine>,
        mut take: impl FnMut(T),
    ) -> Result<Option<Flaw>> {
        let mut flaw = None;
        for file in files {
            for (line, bytes) in ledger::lines(&self.objects.read(file.entry.id)?) {
                match parse(bytes) {
                    Ok(item) => take(item),
                    // A line from the future outranks any other: nothing may try to mend that file.
                    Err(bad) if flaw.is_none() || matches!(bad, BadLine::Future(_)) => {
                        let future = matches!(bad, BadLine::Future(_));
                        flaw = Some(Flaw::BadLine {
                            file: file.path.clone(),
                            line,
                            what: bad.to_string(),
                            future,
                        });
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(flaw)
    }

    /// Every receipt that can be read.
    pub fn ledger(&self) -> Result<(Ledger, Option<Flaw>)> {
        let mut ledger = Ledger::default();
        let flaw = self.scan(&self.log_files(Log::Receipts)?, Receipt::parse, |receipt| {
            ledger.insert(receipt)
        })?;
        Ok((ledger, flaw))
    }

    pub fn outbox(&self) -> Result<ledger::Outbox> {
        let mut outbox = ledger::Outbox::default();
        let marks =
            [&b"\"actions\""[..], b"\"outcomes\"", b"\"rejects\""].map(memchr::memmem::Finder::new);
        for file in self.log_files(Log::Receipts)? {
            let bytes = self.objects.read(file.entry.id)?;
            let marked = ledger::lines(&bytes)
                .filter(|(_, line)| marks.iter().any(|mark| mark.find(line).is_some()));
            marked
                .filter_map(|(_, line)| Receipt::parse(line).ok())
                .for_each(|receipt| outbox.take_in(receipt));
        }
        Ok(outbox)
    }

    /// Every event's id once, by time and then by place in the log.
    pub fn event_ids(&self) -> Result<Vec<EventId>> {
        Ok(self
            .timed_events()?
            .0
            .into_iter()
            .map(|(_, id)| id)
            .collect())
    }

    fn timed_events(&self) -> Result<(Vec<Timed>, Option<Flaw>)> {
        let mut events = Vec::new();
        let mut seen = HashSet::default();
        let flaw = self.scan(&self.log_files(Log::Events)?, Event::parse, |event| {
            if seen.insert(event.id.clone()) {
                events.push((event.received_at, event.id));
            }
        })?;
        events.sort_by_key(|(received_at, _)| *received_at);
        Ok((events, flaw))
    }

    pub fn last_event(&self) -> Result<Option<Event>> {
        let newest = self.log_files(Log::Events)?.pop().map(|file| file.entry);
        let newest = self.objects.read_entry(newest)?.unwrap_or_default();
        Ok(ledger::lines(&newest)
            .last()
            .and_then(|(_, line)| Event::parse(line).ok()))
    }

    /// These events, in the order given.
    pub fn events(&self, ids: &[EventId]) -> Result<Vec<Event>> {
        let mut wanted: HashMap<_, _> = ids.iter().zip(0..).collect();
        let mut found = Vec::new();
        for file in self.log_files(Log::Events)?.into_iter().rev() {
            if wanted.is_empty() {
                break;
            }
            let mut events = Vec::new();
            self.scan(&[file], Event::parse, |event| events.push(event))?;
            for event in events.into_iter().rev() {
                found.extend(wanted.remove(&event.id).map(|place: usize| (place, event)));
            }
        }
        found.sort_by_key(|(place, _)| *place);
        Ok(found.into_iter().map(|(_, event)| event).collect())
    }

    /// Every event that can be read, in the order of the log.
    pub fn all_events(&self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.scan(&self.log_files(Log::Events)?, Event::parse, |event| {
            events.push(event)
        })?;
        Ok(events)
    }

    pub fn standing(&self) -> Result<Standing> {
        self.standing_with(None)
    }

    /// Reads what is published, unless its `world_model` is given.
    pub(super) fn standing_with(&self, mut world_model: Option<Digest>) -> Result<Standing> {
        let (events, bad_event) = self.timed_events()?;
        let latest_event = events.last().map(|(received_at, _)| *received_at);
        let events: Vec<_> = events.into_iter().map(|(_, id)| id).collect();
        let files = self.log_files(Log::Receipts)?;
        let recent = files
            .last()
            .filter(|_| events.is_empty())
            .map(|newest| self.objects.read(newest.entry.id))
            .transpose()?;
        let (ledger, bad_receipt) = match recent.and_then(|bytes| Ledger::recent(&bytes)) {
            Some(ledger) => (ledger, None),
            None => self.ledger()?,
        };
        let tips = ledger.tips();
        let mut standing = ledger.standing(tips.first().copied(), &events);
        if let Some(last) = &mut standing.rendered
            && !self.asides(&Aside::Page)?.is_empty()
        {
            last.key.inputs.insert(Slot::MERGED.into(), None);
        }
        if let (Some(rules), Some((_, taken_at))) = (&standing.member_rules, standing.fingerprinted)
            && let Some(truth) = self.packed_truth()?
        {
            let mut all = rules.apply(&truth, taken_at).fingerprints;
            all.append(&mut standing.fingerprints);
            standing.fingerprints = all;
        }
        standing.events = events.len();
        standing.latest_event = latest_event;
        if world_model.is_none()
            && let Some(published) = self.published()?
        {
            world_model = Some(published.world_model);
            standing.expiries = published.expiries;
        }
        let mismatch = world_model != standing.world_model;
        standing.flaw = bad_receipt
            .or(bad_event)
            .or((tips.len() > 1).then_some(Flaw::Forked))
            .or(mismatch.then_some(Flaw::Mismatch));
        Ok(standing)
    }

    /// The edits that add lines to a log, first moving its file aside if that has grown large.
    pub fn appending(&self, log: Log, lines: &[u8], now: Instant) -> Result<Edits> {
        let Some(current) = self.entry(log.file())?.filter(|entry| entry.is_file()) else {
            return self.extending(log, lines);
        };
        if self.objects.size(current.id)? <= ROTATE_AT {
            return self.extending(log, lines);
        }
        // Names sort in the order of the files, even under a clock that stands still.
        let older = self.log_files(log)?;
        let latest = older
            .iter()
            .rev()
            .nth(1)
            .and_then(|file| file.path.split(['/', '-']).nth(1)?.parse::<Instant>().ok());
        let time = latest
            .map_or(now, |latest| now.max(latest.plus(1)))
            .timestamp()
            .strftime("%Y%m%dT%H%M%SZ");
        let name = format!(
            "{}/{time}-{}.jsonl",
            log.folder(),
            Digest::of(&**self.objects.read(current.id)?).short()
        );
        Ok([
            (name, Some(current)),
            (
                log.file().to_owned(),
                Some(Entry::file(self.objects.put_blob(lines)?)),
            ),
        ]
        .into())
    }

    /// The edits that add lines to a log's newest file. Lines that may fork a ledger are added so,
    /// because readers count on every tip being in that file.
    pub(super) fn extending(&self, log: Log, lines: &[u8]) -> Result<Edits> {
        let old = self
            .objects
            .file(self.tree, log.file())?
            .unwrap_or_default();
        let blob = self.objects.put_blob(with_lines(&old, lines))?;
        Ok([(log.file().to_owned(), Some(Entry::file(blob)))].into())
    }
}

/// A text with more lines, which start on a line of their own.
pub(super) fn with_lines(old: &[u8], lines: &[u8]) -> Vec<u8> {
    let is_unended = old.last().is_some_and(|last| *last != b'\n');
    let newline: &[u8] = if is_unended { b"\n" } else { b"" };
    [old, newline, lines].concat()
}

/// What was set aside. It starts the name of its directory, which is laid out as a node's is, with files under `outputs/`.
pub enum Aside<'k> {
    /// The paid calls of a script.
    Calls,
    /// A page by block with its line-up. It leaves the node due until its blocks are taken in.
    Page,
    /// A render for this key, merged with a person's edit. It is published if the node's checks accept it.
    Unjudged(&'k Key),
    /// A render that dropped a person's edit, with its receipt. Only `adopt` publishes it.
    Withheld,
}

impl Aside<'_> {
    pub(super) fn prefix(&self) -> String {
        match self {
            Self::Calls => "calls-".to_owned(),
            Self::Withheld => "withheld-".to_owned(),
            Self::Page => "page-".to_owned(),
            Self::Unjudged(key) => format!("render-{}-", key.digest().short()),
        }
    }
}
