//! Taking events in. One that cannot be committed yet waits under a private ref, in a log of the
//! same form, until a pass can append it.

use std::ops::ControlFlow;

use foldhash::HashMap;
use serde_json::Value;

use super::lock::CommitLock;
use super::{Error, Log, NodeFiles, Result, Store, Target};
use crate::git::{Entry, Oid, RefEdit};
use crate::id::{EventId, NodeDir, NodeName};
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

impl Store<'_> {
    /// Records an event durably, or finds that it is a duplicate. Needs no pass lock.
    pub fn receive(&mut self, delivery: &Delivery, target: Option<&Target>, settings: &Settings) -> Result<Received> {
        let lock = CommitLock::acquire(self.repo)?;
        let branch = settings.branch.as_ref().map(|name| format!("refs/heads/{name}"));
        let name = target.map(|target| &target.name).or(branch.as_ref());
        let tip = name.map(|name| self.repo.resolve(name)).transpose()?.flatten();
        tip.or(self.base).map(|tip| self.rest_on(tip)).transpose()?;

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
        let repeats = |last: &&Event| {
            delivery.id.is_none() && delivery.payload.as_ref().is_some_and(|payload| last.carries(payload))
        };
        if let Some(id) = duplicate.or_else(|| last.as_ref().filter(repeats).map(|last| last.id.clone())) {
            return Ok(Received::Duplicate(id));
        }
        let payload = delivery.payload.as_ref().unwrap_or(&Value::Null);
        let event = Event::new(delivery.id.clone(), last.as_ref().map(|last| &last.id), settings.now(), payload);

        let tree =
            objects.edit(queued.tree, &queued.appending(Log::Events, &json::line(&event), event.received_at)?)?;
        let queue = objects.edit(queue, &[(dir.to_string(), Some(Entry::dir(tree)))].into())?;
        let subject = format!("prose: receive an event for {}", crate::text::one_line(delivery.node.as_str()));
        let why = match target.map(|target| self.commit_queue(&lock, target, queue, &subject, settings)) {
            Some(Ok(Some(commit))) => return Ok(Received::Committed(commit)),
            Some(Ok(None)) => return Ok(Received::Duplicate(event.id)),
            Some(Err(why)) => Some(why),
            None => None,
        };
        let commit = self.repo.commit(queue, &[], "Events that wait to be committed\n", event.received_at.unix())?;
        objects.persist([commit])?;
        self.repo.set_private_ref(&self.queue_ref(), commit, &lock.0)?;
        Ok(Received::Waiting(event.id, why))
    }

    /// Appends the events that wait, to the logs in memory. Returns whether there were any.
    pub fn take_in_queue(&mut self) -> Result<bool> {
        self.queue()?.map(|queue| self.append_queue(queue)).transpose().map(|taken| taken.is_some())
    }

    /// Commits the events that wait.
    pub fn flush_queue(&mut self, target: &Target, settings: &Settings) -> Result<Option<Oid>> {
        if self.queue()?.is_none() {
            return Ok(None);
        }
        let lock = CommitLock::acquire(self.repo)?;
        let Some(queue) = self.queue()? else { return Ok(None) };
        self.commit_queue(&lock, target, queue, "prose: receive events that waited", settings)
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
