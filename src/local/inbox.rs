//! Taking events in. One that cannot be committed yet waits under a private ref, in a log of the
//! same form, until a pass can append it.

use std::collections::hash_map;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::context::Holder;
use super::event_ids::EventIds;
use super::received::Committed;
use super::{Branch, CommitLock, Context, Error, Result, load_standings, save_standings};
use crate::host::git::{Entry, Oid};
use crate::pure::id::{Digest, EventId, Instant, NodeDir, NodeName};
use crate::pure::ledger::Event;
use crate::pure::text;
use crate::pure::truth::json;
use crate::store::{Log, NodeFiles, Overlay, Snapshot, Transaction};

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

/// The ids of the nodes that a long-running command has taken events for.
#[derive(Default)]
pub struct KnownEvents(HashMap<NodeDir, EventIds>);

impl Delivery {
    /// The last event's id, if this has none of its own, carries the same, and comes within a day of it.
    fn repeats<'e>(&self, last: Option<&'e Event>, now: Instant) -> Option<&'e EventId> {
        let last = last?;
        let is_recent = (now.unix() - last.received_at.unix()).abs() < Instant::DAY;
        let is_same = self
            .payload
            .as_ref()
            .is_some_and(|payload| last.carries(payload));
        (self.id.is_none() && is_recent && is_same).then_some(&last.id)
    }

    fn event(&self, last: Option<&Event>, now: Instant) -> Event {
        Event::new(
            self.id.clone(),
            last.map(|last| &last.id),
            now,
            self.payload.as_ref().unwrap_or(&Value::Null),
        )
    }
}

/// The events that this clone has taken and that the branch does not have.
pub struct Inbox<'a> {
    context: &'a Context,
    queue: Holder<'a>,
}

impl<'a> Inbox<'a> {
    pub fn of(context: &'a Context) -> Self {
        let name = format!("events-{}", Digest::of(&context.root.dir).short());
        Self {
            context,
            queue: Holder::new(&context.repo, &name, "Events that wait to be committed\n"),
        }
    }

    /// Records an event durably, or finds that it is a duplicate. Needs no pass lock.
    pub fn receive(&self, delivery: &Delivery, branch: Option<&Branch>) -> Result<Received> {
        let lock = CommitLock::acquire(&self.context.repo)?;
        let mut transaction =
            Transaction::begin(branch.map_or_else(|| self.state(), Branch::snapshot)?);
        load_standings(&transaction)?;
        let stale = branch
            .map(|branch| Committed::of(branch).bring_back(&mut transaction))
            .transpose()?;
        let dir = &delivery.dir;
        let queue = self.queue.tree()?;
        let logs = [transaction.node(dir)?, self.queued(queue, dir)?];
        let last = last_event(logs)?;
        let duplicate = match &delivery.id {
            Some(id) => self.ids(dir, &logs, true)?.has(id).then_some(id),
            None => delivery.repeats(last.as_ref(), self.context.settings.now()),
        };
        if let Some(id) = duplicate {
            return Ok(Received::Duplicate(id.clone()));
        }
        let event = delivery.event(last.as_ref(), self.context.settings.now());
        let queue = self.extended(queue, dir, &json::line(&event))?;
        let subject = format!(
            "prose: receive an event for {}",
            text::one_line(delivery.node.as_str())
        );
        let mut failure = None;
        if let Some((branch, mut dirs)) = branch.zip(stale) {
            dirs.extend(self.append(&mut transaction, Some(queue), true)?);
            match self.commit(&lock, branch, &mut transaction, &dirs, &subject) {
                Ok(commit) => {
                    return Ok(commit.map_or(Received::Duplicate(event.id), Received::Committed));
                }
                Err(why) => failure = Some(why),
            }
        }
        self.queue.set(queue, &lock)?;
        Ok(Received::Waiting(event.id, failure))
    }

    /// Puts many events under the private ref in one durable step. For each, its id and whether it is new.
    pub fn enqueue(
        &self,
        deliveries: &[Delivery],
        known: &mut KnownEvents,
    ) -> Result<Vec<(EventId, bool)>> {
        /// What is being added to one node's log.
        struct Tail {
            last: Option<Event>,
            lines: Vec<u8>,
            ids: HashSet<EventId>,
        }
        let lock = CommitLock::acquire(&self.context.repo)?;
        let store = self.state()?;
        let before = self.queue.tree()?;
        let mut answers = Vec::new();
        let mut tails = HashMap::default();
        for delivery in deliveries {
            let dir = &delivery.dir;
            let tail = match tails.entry(dir) {
                hash_map::Entry::Occupied(tail) => tail.into_mut(),
                hash_map::Entry::Vacant(place) => {
                    let logs = [store.node(dir)?, self.queued(before, dir)?];
                    let cache = self.context.cache();
                    let ids = known
                        .0
                        .entry(dir.clone())
                        .or_insert_with(|| EventIds::load(&cache, dir));
                    ids.read(&logs)?;
                    ids.save(&cache);
                    let last = last_event(logs)?;
                    place.insert(Tail {
                        last,
                        lines: Vec::new(),
                        ids: HashSet::default(),
                    })
                }
            };
            let is_known = |id: &&EventId| tail.ids.contains(*id) || known.0[dir].has(id);
            let repeated = delivery.repeats(tail.last.as_ref(), self.context.settings.now());
            answers.push(match delivery.id.as_ref().filter(is_known).or(repeated) {
                Some(id) => (id.clone(), false),
                None => {
                    let event = delivery.event(tail.last.as_ref(), self.context.settings.now());
                    tail.lines.extend(json::line(&event));
                    tail.ids.insert(event.id.clone());
                    (tail.last.insert(event).id.clone(), true)
                }
            });
        }
        let mut queue = before;
        for (dir, tail) in tails.into_iter().filter(|(_, tail)| !tail.lines.is_empty()) {
            queue = Some(self.extended(queue, dir, &tail.lines)?);
        }
        if let Some(queue) = queue.filter(|queue| Some(*queue) != before) {
            self.queue.set(queue, &lock)?;
        }
        Ok(answers)
    }

    /// The state of the branch that carries it, even while another is checked out.
    pub fn state(&self) -> Result<Snapshot<'a>> {
        let Context { repo, settings, .. } = self.context;
        if settings.to.is_some() {
            return self.context.snapshot();
        }
        let named = settings
            .branch
            .as_ref()
            .map(|name| repo.resolve(&format!("refs/heads/{name}")))
            .transpose()?;
        self.context
            .snapshot_at(named.flatten().or(repo.resolve("HEAD")?))
    }

    /// Whether any event waits, or may have been lost from the branch, whose state this is.
    pub fn has_any(&self, branch: &Branch, store: &Snapshot) -> Result<bool> {
        Ok(self.queue.tree()?.is_some() || !Committed::of(branch).changed_logs(store)?.is_empty())
    }

    /// Appends the events that the branch has lost, and those that wait. Returns the nodes whose logs should be kept afresh.
    pub fn lay_over(&self, branch: Option<&Branch>, store: &mut Overlay) -> Result<Vec<NodeDir>> {
        self.append_all(branch, store, false)
    }

    fn append_all(
        &self,
        branch: Option<&Branch>,
        store: &mut Overlay,
        may_cache: bool,
    ) -> Result<Vec<NodeDir>> {
        let mut dirs = branch
            .map(|branch| Committed::of(branch).bring_back(store))
            .transpose()?
            .unwrap_or_default();
        dirs.extend(self.append(store, self.queue.tree()?, may_cache)?);
        Ok(dirs)
    }

    /// Commits the same. The transaction must have no changes, and goes on from the tip.
    pub fn flush(&self, branch: &Branch, transaction: &mut Transaction) -> Result<Option<Oid>> {
        if !self.has_any(branch, transaction)? {
            return Ok(None);
        }
        let lock = CommitLock::acquire(&self.context.repo)?;
        transaction.restart(branch.tip()?)?;
        load_standings(transaction)?;
        let dirs = self.append_all(Some(branch), transaction, true)?;
        self.commit(
            &lock,
            branch,
            transaction,
            &dirs,
            "prose: receive events that waited",
        )
    }

    fn commit(
        &self,
        lock: &CommitLock,
        branch: &Branch,
        transaction: &mut Transaction,
        dirs: &[NodeDir],
        subject: &str,
    ) -> Result<Option<Oid>> {
        let committed = Committed::of(branch);
        let logs = committed
            .holder
            .commit_of(committed.with_logs_of(transaction, dirs)?)?;
        let mut landed = None;
        if transaction.has_changes() {
            landed = branch.commit_under(lock, transaction, subject, Some(logs))?;
        }
        committed.holder.point_at(logs, lock)?;
        self.queue.clear(lock)?;
        save_standings(transaction)?;
        Ok(landed.map(|landed| landed.commit))
    }

    /// Returns the nodes that the queue has events for.
    fn append(
        &self,
        store: &mut Overlay,
        queue: Option<Oid>,
        may_cache: bool,
    ) -> Result<Vec<NodeDir>> {
        let children = store.objects().children(queue)?;
        let dirs: Vec<NodeDir> = children.into_iter().map(|(dir, _)| dir.into()).collect();
        for dir in &dirs {
            let mut events = self.queued(queue, dir)?.all_events()?;
            // An event that waited may have reached the branch by another way since.
            if self.queue.tree()?.is_some() {
                let known = self.ids(dir, &[store.node(dir)?], may_cache)?;
                events.retain(|event| !known.has(&event.id));
            }
            store.append_new_events(dir, &events)?;
        }
        Ok(dirs)
    }

    fn ids(&self, dir: &NodeDir, logs: &[NodeFiles], may_cache: bool) -> Result<EventIds> {
        let cache = self.context.cache();
        let mut ids = EventIds::load(&cache, dir);
        ids.read(logs)?;
        if may_cache {
            ids.save(&cache);
        }
        Ok(ids)
    }

    /// The queue with more lines in one node's log.
    fn extended(&self, queue: Option<Oid>, dir: &NodeDir, lines: &[u8]) -> Result<Oid> {
        let queued = self.queued(queue, dir)?;
        let tree = queued.objects.edit(
            queued.tree,
            &queued.appending(Log::Events, lines, self.context.settings.now())?,
        )?;
        Ok(queued
            .objects
            .edit(queue, &[(dir.to_string(), Some(Entry::dir(tree)))].into())?)
    }

    fn queued(&self, queue: Option<Oid>, dir: &NodeDir) -> Result<NodeFiles<'a>> {
        let objects = &self.context.repo.objects;
        Ok(NodeFiles::at(objects, objects.dir(queue, dir.as_str())?))
    }
}

fn last_event([committed, queued]: [NodeFiles; 2]) -> Result<Option<Event>> {
    queued
        .last_event()?
        .map_or_else(|| committed.last_event(), |last| Ok(Some(last)))
}
