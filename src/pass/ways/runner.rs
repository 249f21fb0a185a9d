//! Runs renders on threads, which it starts as they are needed.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::Scope;
use std::time::Duration;

use super::job::{Done, Job};
use crate::local::Context;
use crate::pass::{Ready, Result};
use crate::pure::id::NodeName;
use crate::pure::plan::Budget;
use crate::render::Scratch;

pub struct Runner<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    context: &'env Context,
    budget: &'env Budget,
    /// Where the workspaces are, once a render has needed one.
    scratch: &'env OnceLock<Scratch>,
    jobs: (Sender<Job>, Arc<Mutex<Receiver<Job>>>),
    results: (
        Sender<std::thread::Result<Done>>,
        Receiver<std::thread::Result<Done>>,
    ),
    running: usize,
    /// How many of those only wait for a provider.
    waiting: usize,
    workers: usize,
    /// The functions whose memory a running render may change. Another that calls one of them must see that.
    remembering: Vec<NodeName>,
}

impl<'scope, 'env> Runner<'scope, 'env> {
    pub fn new(
        scope: &'scope Scope<'scope, 'env>,
        context: &'env Context,
        budget: &'env Budget,
        scratch: &'env OnceLock<Scratch>,
    ) -> Self {
        let (sender, receiver) = mpsc::channel();
        let jobs = (sender, Arc::new(Mutex::new(receiver)));
        Self {
            scope,
            context,
            budget,
            scratch,
            jobs,
            results: mpsc::channel(),
            running: 0,
            waiting: 0,
            workers: 0,
            remembering: Vec::new(),
        }
    }

    pub fn has_room_for(&self, ready: &Ready) -> bool {
        let settings = &self.context.settings;
        // A render's time runs while it waits for its turn at the provider, so few should wait.
        let limit = self.scratch.get().and_then(Scratch::providers_limit);
        if ready.only_waits(settings) && limit.is_some_and(|limit| self.waiting >= 2 * limit) {
            return false;
        }
        let has_a_core = ready.only_waits(settings) || self.running - self.waiting < settings.jobs;
        let must_take_turns = rememberers(ready).any(|name| self.remembering.contains(name));
        has_a_core && self.running < settings.jobs_with_waiting && !must_take_turns
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0
    }

    pub fn start(&mut self, job: Job) -> Result<()> {
        let scratch = match self.scratch.get() {
            Some(scratch) => scratch,
            None => Scratch::new().map(|made| self.scratch.get_or_init(|| made))?,
        };
        self.running += 1;
        self.remembering.extend(rememberers(&job.ready).cloned());
        self.waiting += usize::from(job.ready.only_waits(&self.context.settings));
        if self.running > self.workers {
            self.workers += 1;
            let Context { root, settings, .. } = self.context;
            let budget = self.budget;
            let jobs = self.jobs.1.clone();
            let results = self.results.0.clone();
            self.scope.spawn(move || {
                let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).recv();
                while let Ok(job) = next() {
                    let _ = results.send(catch_unwind(AssertUnwindSafe(|| {
                        job.run(scratch, root, settings, budget)
                    })));
                }
            });
        }
        let _ = self.jobs.0.send(job);
        Ok(())
    }

    /// Waits at most so long for a render to end.
    pub fn wait(&mut self, patience: Duration) -> Option<Done> {
        let done = self.results.1.recv_timeout(patience).ok()?;
        self.running -= 1;
        let done = done.unwrap_or_else(|panic| resume_unwind(panic));
        self.waiting -= usize::from(done.ready.only_waits(&self.context.settings));
        for name in rememberers(&done.ready) {
            self.remembering.retain(|other| other != name);
        }
        Some(done)
    }
}

fn rememberers(ready: &Ready) -> impl Iterator<Item = &NodeName> {
    let functions = ready.callables.iter().flat_map(|it| it.rememberers());
    functions.map(|function| &function.name)
}
