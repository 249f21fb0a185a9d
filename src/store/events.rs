//! Taking events in. One that cannot be committed yet waits under a private ref, in a log of the
//! same form, until a pass can append it.

use std::ops::ControlFlow;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::lock::CommitLock;
use super::{Error, Log, NodeFiles, Result, Store, Target};
use crate::git::{Entry, Oid, RefEdit};
use crate::id::{Digest, EventId, Instant, NodeDir, NodeName};
use crate::ledger::{Event, Standing};
use crate::settings::Settings;
use crate::truth::json;

pub struct Delivery {
    pub node: NodeName,
    pub dir: NodeDir,
    pub id: Option<EventId>,
    /// `None` is a manual kick.
    pub payload: Option<Value>,
}

pub enum Received {
    Committed(Oid),
    /// Safe under the private ref, with the reason if a commit was tried.
    Waiting(EventId, Option<Error>),
    Duplicate(EventId),
}

/// Events that were committed together, and the last for each node.
pub struct Flushed {
    queue: Oid,
    last: Vec<(NodeDir, EventId)>,
}

/// The ids in each node's logs, file by file, so that only a file that has changed is read again.
#[derive(Default)]
pub struct KnownEvents(HashMap<NodeDir, Ids>);

#[derive(Default)]
struct Ids(HashMap<Oid, Vec<u128>>);

impl Ids {
    fn read(&mut self, logs: [NodeFiles; 2]) -> Result<()> {
        let mut old = std::mem::take(&mut self.0);
        for log in logs {
            for file in log.log_files(Log::Events)? {
                let (blob, mut ids) = (file.entry.id, Vec::new());
                match old.remove(&blob) {
                    Some(known) => ids = known,
                    None => {
                        log.scan(&[file], Event::parse, |event| ids.push(Digest::of(event.id.as_str()).prefix()))?;
                        ids.sort_unstable();
                    }
                }
                self.0.insert(blob, ids);
            }
        }
        Ok(())
    }

    fn has(&self, id: &EventId) -> bool {
        let id = Digest::of(id.as_str()).prefix();
        self.0.values().any(|ids| ids.binary_search(&id).is_ok())
    }
}

impl Delivery {
    /// The last event's id, if this has none of its own and carries the same.
    fn repeats<'e>(&self, last: Option<&'e Event>) -> Option<&'e EventId> {
        last.filter(|last| self.id.is_none() && self.payload.as_ref().is_some_and(|payload| last.carries(payload)))
            .map(|last| &last.id)
    }

    fn event(&self, last: Option<&Event>, now: Instant) -> Event {
        Event::new(self.id.clone(), last.map(|last| &last.id), now, self.payload.as_ref().unwrap_or(&Value::Null))
    }
}

impl Store<'_> {
    /// Records an event durably, or finds that it is a duplicate. Needs no pass lock.
    pub fn receive(&mut self, delivery: &Delivery, target: Option<&Target>, settings: &Settings) -> Result<Received> {
        let lock = CommitLock::acquire(self.repo)?;
        self.rest_on_tip(target, settings)?;
        let (objects, dir) = (self.objects(), &delivery.dir);
        let queue = self.queue()?;
        let queued =
            NodeFiles { objects, tree: queue.map(|tree| objects.dir(tree, dir.as_str())).transpose()?.flatten() };
        let (mut last, mut duplicate) = (None::<Event>, None);
        for log in [queued, self.node(dir)?] {
            log.events_backwards(|event| {
                if delivery.id.as_ref() == Some(&event.id) {
                    duplicate = Some(event.id.clone());
                }
                last.get_or_insert(event);
                if delivery.id.is_none() || duplicate.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
        }
        if let Some(id) = duplicate.or(delivery.repeats(last.as_ref()).cloned()) {
            return Ok(Received::Duplicate(id));
        }
        let event = delivery.event(last.as_ref(), settings.now());
        let queue = self.add_to_queue(queue, dir, queued, &json::line(&event), event.received_at)?;
        let subject = format!("prose: receive an event for {}", crate::text::one_line(delivery.node.as_str()));
        let why = match target.map(|target| self.commit_queue(&lock, target, queue, &subject, settings)) {
            Some(Ok(Some(commit))) => return Ok(Received::Committed(commit)),
            Some(Ok(None)) => return Ok(Received::Duplicate(event.id)),
            Some(Err(why)) => Some(why),
            None => None,
        };
        self.save_queue(queue, event.received_at, &lock)?;
        Ok(Received::Waiting(event.id, why))
    }

    /// Puts many events under the private ref in one durable step. For each, its id and whether it is new.
    pub fn enqueue(
        &mut self,
        deliveries: &[Delivery],
        known: &mut KnownEvents,
        settings: &Settings,
    ) -> Result<Vec<(EventId, bool)>> {
        let lock = CommitLock::acquire(self.repo)?;
        self.rest_on_tip(None, settings)?;
        let (objects, mut queue, now) = (self.objects(), self.queue()?, settings.now());
        let (mut answers, mut logs) = (Vec::new(), HashMap::default());
        for delivery in deliveries {
            let dir = &delivery.dir;
            let (_, last, lines, new_ids) = match logs.entry(dir) {
                std::collections::hash_map::Entry::Occupied(log) => log.into_mut(),
                std::collections::hash_map::Entry::Vacant(place) => {
                    let (queued, mut last) = (
                        NodeFiles {
                            objects,
                            tree: queue.map(|tree| objects.dir(tree, dir.as_str())).transpose()?.flatten(),
                        },
                        None,
                    );
                    for log in [queued, self.node(dir)?] {
                        last = last.map_or_else(|| log.last_event(), |last| Ok(Some(last)))?;
                    }
                    known.0.entry(dir.clone()).or_default().read([self.node(dir)?, queued])?;
                    place.insert((queued, last, Vec::new(), HashSet::default()))
                }
            };
            let is_known = |id: &&EventId| new_ids.contains(*id) || known.0[dir].has(id);
            answers.push(match delivery.id.as_ref().filter(is_known).or(delivery.repeats(last.as_ref())) {
                Some(id) => (id.clone(), false),
                None => {
                    let event = delivery.event(last.as_ref(), now);
                    lines.extend(json::line(&event));
                    new_ids.insert(event.id.clone());
                    (last.insert(event).id.clone(), true)
                }
            });
        }
        let before = queue;
        for (dir, (queued, _, lines, _)) in logs.into_iter().filter(|(_, (_, _, lines, _))| !lines.is_empty()) {
            queue = Some(self.add_to_queue(queue, dir, queued, &lines, now)?);
        }
        queue.filter(|_| queue != before).map(|queue| self.save_queue(queue, now, &lock)).transpose()?;
        Ok(answers)
    }

    /// That of the branch that carries state, even while another is checked out.
    pub fn rest_on_tip(&mut self, target: Option<&Target>, settings: &Settings) -> Result<()> {
        let branch = settings.branch.as_ref().map(|name| format!("refs/heads/{name}"));
        let tip = target
            .map(|target| &target.name)
            .or(branch.as_ref())
            .map(|name| self.repo.resolve(name))
            .transpose()?
            .flatten();
        tip.or(self.repo.resolve("HEAD")?).map_or(Ok(()), |tip| self.rest_on(tip))
    }

    fn add_to_queue(
        &self,
        queue: Option<Oid>,
        dir: &NodeDir,
        queued: NodeFiles,
        lines: &[u8],
        now: Instant,
    ) -> Result<Oid> {
        let tree = self.objects().edit(queued.tree, &queued.appending(Log::Events, lines, now)?)?;
        Ok(self.objects().edit(queue, &[(dir.to_string(), Some(Entry::dir(tree)))].into())?)
    }

    fn save_queue(&self, queue: Oid, now: Instant, lock: &CommitLock) -> Result<()> {
        let commit = self.repo.commit(queue, &[], "Events that wait to be committed\n", now.unix())?;
        self.objects().persist([commit])?;
        Ok(self.repo.set_private_ref(&self.queue_ref(), commit, &lock.0)?)
    }

    /// Appends the events that wait, to the logs in memory. Returns whether there were any.
    pub fn take_in_queue(&mut self) -> Result<bool> {
        self.queue()?.map(|queue| self.append_queue(queue)).transpose().map(|taken| taken.is_some())
    }

    /// Commits the events that wait.
    pub fn flush_queue(&mut self, target: &Target, settings: &Settings) -> Result<Option<(Oid, Flushed)>> {
        if self.queue()?.is_none() {
            return Ok(None);
        }
        let lock = CommitLock::acquire(self.repo)?;
        let Some(queue) = self.queue()? else { return Ok(None) };
        let mut last = Vec::new();
        for (dir, entry) in self.objects().children(queue)? {
            let event = NodeFiles { objects: self.objects(), tree: entry.as_dir() }.last_event()?;
            last.extend(event.map(|event| (dir.into(), event.id)));
        }
        let commit = self.commit_queue(&lock, target, queue, "prose: receive events that waited", settings)?;
        Ok(commit.map(|commit| (commit, Flushed { queue, last })))
    }

    /// Queues again those of these events that the branch has lost.
    pub fn requeue<'f>(
        &mut self,
        recent: impl Iterator<Item = &'f Flushed>,
        known: &mut KnownEvents,
        settings: &Settings,
    ) -> Result<()> {
        let lock = CommitLock::acquire(self.repo)?;
        self.rest_on_tip(None, settings)?;
        let (objects, before, now) = (self.objects(), self.queue()?, settings.now());
        let mut queue = before;
        for flushed in recent {
            for (dir, last) in &flushed.last {
                let log = |tree: Option<Oid>| -> Result<_> {
                    Ok(NodeFiles {
                        objects,
                        tree: tree.map(|tree| objects.dir(tree, dir.as_str())).transpose()?.flatten(),
                    })
                };
                let ids = known.0.entry(dir.clone()).or_default();
                ids.read([self.node(dir)?, log(queue)?])?;
                if !ids.has(last) {
                    let (lost, mut lines) = (log(Some(flushed.queue))?, Vec::new());
                    lost.scan(&lost.log_files(Log::Events)?, Event::parse, |event| {
                        lines.extend((!ids.has(&event.id)).then(|| json::line(&event)).into_iter().flatten())
                    })?;
                    queue = Some(self.add_to_queue(queue, dir, log(queue)?, &lines, now)?);
                }
            }
        }
        queue.filter(|_| queue != before).map_or(Ok(()), |queue| self.save_queue(queue, now, &lock))
    }

    fn commit_queue(
        &mut self,
        lock: &CommitLock,
        target: &Target,
        queue: Oid,
        subject: &str,
        settings: &Settings,
    ) -> Result<Option<Oid>> {
        let clear: Vec<_> = self.queue()?.map(|_| RefEdit::set(self.queue_ref(), None)).into_iter().collect();
        self.rest_on(self.repo.resolve(&target.name)?.ok_or(Error::Unborn)?)?;
        self.append_queue(queue)?;
        let committed = self.commit_under(lock, target, subject, settings, clear.clone());
        self.changed.clear();
        let commit = committed?.map(|(commit, _)| commit);
        if commit.is_none() {
            self.repo.edit_refs(&clear, "prose", &lock.0)?;
        }
        Ok(commit)
    }

    fn append_queue(&mut self, queue: Oid) -> Result<()> {
        let objects = self.objects();
        for (dir, entry) in objects.children(queue)? {
            let (dir, queued) = (NodeDir::from(dir), NodeFiles { objects, tree: entry.as_dir() });
            let mut events = Vec::new();
            queued.scan(&queued.log_files(Log::Events)?, Event::parse, |event| events.push(event))?;
            let Some(now) = events.last().map(|event| event.received_at) else { continue };
            // An event that waited may have reached the branch by another way since.
            if self.queue()?.is_some() {
                let known: foldhash::HashSet<_> = self.node(&dir)?.event_ids()?.0.into_iter().collect();
                events.retain(|event| !known.contains(&event.id));
            }
            if events.is_empty() {
                continue;
            }
            let mut standing = Standing::clone(&*self.standing(&dir)?);
            let lines: Vec<_> = events.iter().flat_map(json::line).collect();
            let tree = self.edit_node(&dir, &self.node(&dir)?.appending(Log::Events, &lines, now)?)?;
            // With others pending, or several new, their order depends on times that only the log has.
            if let ([event], true) = (&events[..], standing.pending.is_empty()) {
                standing.pending.push(event.id.clone());
                self.learn(tree, standing);
            }
        }
        Ok(())
    }

    pub fn has_queue(&self) -> Result<bool> {
        Ok(self.repo.resolve(&self.queue_ref())?.is_some())
    }

    fn queue(&self) -> Result<Option<Oid>> {
        self.repo.resolve(&self.queue_ref())?.map(|commit| Ok(self.objects().commit(commit)?.tree)).transpose()
    }

    fn queue_ref(&self) -> String {
        self.private_ref(&format!("events-{}", crate::id::Digest::of(&self.root.dir).short()))
    }
}

impl NodeFiles<'_> {
    fn last_event(&self) -> Result<Option<Event>> {
        let newest = self
            .log_files(Log::Events)?
            .pop()
            .map(|file| self.objects.read(file.entry.id))
            .transpose()?
            .unwrap_or_default();
        Ok(crate::ledger::lines(&newest).last().and_then(|(_, line)| Event::parse(line).ok()))
    }

    /// These events, in the order given.
    pub fn events(&self, ids: &[EventId]) -> Result<Vec<Event>> {
        let mut wanted: HashMap<_, _> = ids.iter().zip(0..).collect();
        let mut found = Vec::new();
        if !ids.is_empty() {
            self.events_backwards(|event| {
                found.extend(wanted.remove(&event.id).map(|place: usize| (place, event)));
                if wanted.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        found.sort_by_key(|(place, _)| *place);
        Ok(found.into_iter().map(|(_, event)| event).collect())
    }
}
