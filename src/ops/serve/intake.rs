//! Makes events durable in groups, and commits them to the branch at most once a second.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{Alert, Open};
use crate::local::{Branch, Context, Delivery, Inbox, KnownEvents};
use crate::pure::id::{EventId, NodeName};
use crate::pure::text::Objection;
use crate::store::{self, Transaction};
use crate::{graph, pass};

const BETWEEN_COMMITS: Duration = Duration::from_secs(1);
/// Each write is a pack and four syncs, so under load senders are let gather for this long.
const BETWEEN_WRITES: Duration = Duration::from_millis(15);
const MAX_GROUP: usize = 4096;
const MAX_GROUP_BYTES: usize = 8 << 20;
/// How many duplicates get a receipt from one pass.
const MAX_DUPLICATES: usize = 100;

/// The nodes behind each `METHOD /path`.
pub type Routes = BTreeMap<String, Vec<NodeName>>;

/// What the keeper is told: that there are new events, and which were duplicates.
pub(super) type Wake = Vec<(NodeName, EventId)>;

pub struct Parcel {
    pub nodes: Vec<NodeName>,
    pub id: Option<EventId>,
    pub payload: Value,
    pub bytes: usize,
}

/// The event's id and whether it is new, once it is durable.
pub type Taken = Result<(EventId, bool), Objection>;

pub(super) enum Message {
    Deliver(Parcel, oneshot::Sender<Taken>),
    /// Read the routes again if the branch has moved.
    Refresh(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Handle {
    inbox: mpsc::Sender<Message>,
    routes: Arc<RwLock<Routes>>,
}

impl Handle {
    pub(super) fn new() -> (Self, mpsc::Receiver<Message>) {
        let (inbox, receiver) = mpsc::channel();
        (
            Self {
                inbox,
                routes: Arc::default(),
            },
            receiver,
        )
    }

    pub(super) fn routes(&self) -> Arc<RwLock<Routes>> {
        self.routes.clone()
    }

    pub fn deliver(&self, parcel: Parcel) -> oneshot::Receiver<Taken> {
        let (reply, answer) = oneshot::channel();
        let _ = self.inbox.send(Message::Deliver(parcel, reply));
        answer
    }

    pub fn look<T>(&self, at: impl FnOnce(&Routes) -> T) -> T {
        at(&self.routes.read())
    }

    pub async fn refresh(&self) {
        let (reply, done) = oneshot::channel();
        let _ = self.inbox.send(Message::Refresh(reply));
        let _ = done.await;
    }
}

pub(super) struct Intake<'a> {
    context: Context,
    open: Open<'a>,
    alert: Alert<'a>,
    routes: Arc<RwLock<Routes>>,
    wake: mpsc::Sender<Wake>,
    known: KnownEvents,
    duplicates: Wake,
    /// How the refs stood when the routes were read.
    stamp: Option<String>,
    /// When to commit what waits.
    due: Option<Instant>,
    last_commit: Option<Instant>,
    last_trouble: Option<String>,
}

impl<'a> Intake<'a> {
    pub fn new(
        context: Context,
        open: Open<'a>,
        alert: Alert<'a>,
        routes: Arc<RwLock<Routes>>,
        wake: mpsc::Sender<Wake>,
    ) -> Self {
        let due = has_queue(&context).then(Instant::now);
        Self {
            context,
            open,
            alert,
            routes,
            wake,
            known: KnownEvents::default(),
            duplicates: Wake::new(),
            stamp: None,
            due,
            last_commit: None,
            last_trouble: None,
        }
    }

    pub fn run(mut self, inbox: &mpsc::Receiver<Message>) {
        loop {
            match inbox.recv_timeout(self.due.map_or(BETWEEN_COMMITS, |due| {
                due.saturating_duration_since(Instant::now())
            })) {
                Ok(first) => self.take(first, inbox),
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    self.refresh();
                    // A `trigger` that could not commit leaves its event here too, and a reset may have dropped some.
                    if self.due.is_none() && has_queue(&self.context) {
                        self.schedule();
                    }
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    if self.due.is_some() || has_queue(&self.context) {
                        std::thread::sleep(
                            self.earliest().saturating_duration_since(Instant::now()),
                        );
                        self.commit();
                    }
                    return;
                }
            }
            if self.due.is_some_and(|due| due <= Instant::now()) {
                self.commit();
            }
        }
    }

    fn earliest(&self) -> Instant {
        self.last_commit
            .map_or_else(Instant::now, |last| last + BETWEEN_COMMITS)
    }

    /// A burst is let arrive, so that it costs one render.
    fn schedule(&mut self) {
        self.due = self.due.or(Some(
            self.earliest().max(Instant::now() + BETWEEN_COMMITS / 4),
        ));
    }

    fn take(&mut self, first: Message, inbox: &mpsc::Receiver<Message>) {
        let started = Instant::now();
        let mut deliveries = Vec::new();
        let mut replies = Vec::new();
        let mut bytes = 0;
        for message in std::iter::once(first).chain(inbox.try_iter()) {
            match message {
                Message::Refresh(done) => {
                    self.refresh();
                    let _ = done.send(());
                }
                Message::Deliver(
                    Parcel {
                        nodes,
                        id,
                        payload,
                        bytes: size,
                    },
                    reply,
                ) => {
                    replies.push((nodes.len(), reply));
                    bytes += size;
                    let payloads = std::iter::repeat_n(payload, nodes.len());
                    deliveries.extend(nodes.into_iter().zip(payloads).map(|(node, payload)| {
                        Delivery {
                            dir: node.dir(),
                            node,
                            id: id.clone(),
                            payload: Some(payload),
                        }
                    }));
                }
            }
            if deliveries.len() >= MAX_GROUP || bytes >= MAX_GROUP_BYTES {
                break;
            }
        }
        if deliveries.is_empty() {
            return;
        }
        let stored = Inbox::of(&self.context).enqueue(&deliveries, &mut self.known);
        let stored = stored
            .map_err(|error| error.to_string())
            .inspect_err(|why| self.complain(format!("events cannot be stored: {why}")));
        let repeated = deliveries
            .iter()
            .zip(stored.iter().flatten())
            .filter(|(_, (_, is_new))| !is_new);
        self.duplicates
            .extend(repeated.map(|(delivery, (id, _))| (delivery.node.clone(), id.clone())));
        self.duplicates.truncate(MAX_DUPLICATES);
        let mut answers = stored.clone().unwrap_or_default().into_iter();
        let is_busy = replies.len() > 1;
        for (count, reply) in replies {
            let own = answers
                .by_ref()
                .take(count)
                .max_by_key(|(_, is_new)| *is_new);
            let _ = reply.send(own.ok_or_else(|| stored.clone().err().unwrap_or_default().into()));
        }
        self.schedule();
        if let Err(error) = self.context.repo.repack_if_due() {
            self.complain(format!("could not repack: {error}"));
        }
        if is_busy {
            std::thread::sleep(BETWEEN_WRITES.saturating_sub(started.elapsed()));
        }
    }

    fn commit(&mut self) {
        let inbox = Inbox::of(&self.context);
        let flushed = Branch::current(&self.context)
            .and_then(|branch| inbox.flush(&branch, &mut Transaction::begin(branch.snapshot()?)));
        (self.due, self.last_commit) = (None, Some(Instant::now()));
        match flushed {
            Ok(_) => {
                self.last_trouble = None;
                let _ = self.wake.send(std::mem::take(&mut self.duplicates));
            }
            Err(why @ (store::Error::Blocked(_) | store::Error::Overtaken)) => self.complain(
                format!("events are kept until they can be committed: {why}"),
            ),
            Err(why) => self.complain(format!(
                "events are kept, and could not be committed: {why}"
            )),
        }
        if let Ok(context) = (self.open)() {
            self.context = context;
        }
        self.refresh();
    }

    fn refresh(&mut self) {
        let stamp = self
            .context
            .repo
            .stamp(self.context.settings.branch.as_deref())
            .ok();
        if stamp == self.stamp {
            return;
        }
        let read = |context: Context| -> pass::Result<_> {
            let mut routes = Routes::new();
            let mut store = Inbox::of(&context).state()?.into();
            for node in graph::current(&context, &mut store)?
                .nodes()
                .iter()
                .filter(|node| !node.family)
            {
                for route in &node.routes {
                    routes
                        .entry(route.clone())
                        .or_default()
                        .push(node.name.clone());
                }
            }
            Ok(routes)
        };
        match (self.open)()
            .and_then(|context| read(context).map_err(|error| error.to_string().into()))
        {
            Ok(routes) => {
                *self.routes.write() = routes;
                self.stamp = stamp;
            }
            Err(why) => self.complain(format!("the routes could not be read again: {why}")),
        }
    }

    /// Once for as long as it stays the same.
    fn complain(&mut self, trouble: String) {
        if self.last_trouble.as_ref() != Some(&trouble) {
            (self.alert)(self.last_trouble.insert(trouble));
        }
    }
}

fn has_queue(context: &Context) -> bool {
    let ask = |branch: Branch| Inbox::of(context).has_any(&branch, &branch.snapshot()?);
    Branch::current(context).and_then(ask).unwrap_or(false)
}
