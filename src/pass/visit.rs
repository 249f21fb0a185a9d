//! Gives each node its turn: gathers its facts, asks `plan`, and takes the step that needs no render.

use std::cmp::Reverse;

use super::facts::sources::{Gathered, Sources};
use super::facts::turns::Turns;
use super::record::overtaken;
use super::walk::{Purpose, Walk};
use super::{Error, Outcome, Reader, Ready, Request, Result, Row, Task};
use crate::graph::Mount;
use crate::pure::id::NodeName;
use crate::pure::ledger::{Flaw, Standing};
use crate::pure::plan::{self, Clock, Deferral, Hold, Position, Step, Turn, Verdict, Way};
use crate::store::Overlay;
use crate::store::merge::{self, Mended};

impl Walk<'_> {
    /// Takes on the nodes of these requests. An unknown name is an error only in the `first` request of a command.
    pub fn cover(&mut self, store: &mut Overlay, requests: &[Request], first: bool) -> Result<()> {
        let mut named = Vec::new();
        for (place, request) in requests.iter().enumerate() {
            for name in request.nodes.iter().flatten() {
                match Reader::find(self.sources.context, &self.graph, store, name.as_str()) {
                    Ok(mount) => named.push((mount, request.retry)),
                    Err(error) if first && place == 0 => return Err(error),
                    Err(error) => self.tally.warnings.push(error.to_string()),
                }
            }
        }
        self.scope.take_on(requests, &named);
        self.turns = Turns::new(
            &self.graph,
            (!self.scope.is_whole).then(|| named.iter().map(|(it, _)| it.index).collect()),
        );
        // With `--queue`, a duplicate is owed its receipt, and nothing else may happen.
        if !self.scope.is_whole && named.is_empty() {
            for (name, _) in self.scope.duplicates.clone() {
                let Ok(mount) = Mount::named(&self.graph, name.as_str()) else {
                    continue;
                };
                let standing = store.standing(&mount.dir)?;
                if standing.flaw.is_none() {
                    self.skip(store, &mount, &standing, &Verdict::Waiting)?;
                }
            }
        }
        Ok(())
    }

    /// Visits the next contract whose producers have all had their turns. False if there is none just now.
    pub fn step(&mut self, store: &mut Overlay) -> Result<bool> {
        if let Some(page) = self.memories.resumed() {
            return self.visit(store, page).map(|()| true);
        }
        let Some(mount) = self.turns.next().map(|index| Mount::of(&self.graph, index)) else {
            // Pages that others wait for go first, or a pass would end with a few requests one after another.
            if self.memories.take_new_waiter() {
                let waiters = |ready: &Ready| Reverse(self.memories.waiters(&ready.mount.dir));
                self.due.make_contiguous().sort_by_key(waiters);
            }
            return Ok(false);
        };
        if let Some(problem) = mount.intent().hold() {
            self.hold(store, &mount, Hold::Contract(store.root.describe(problem)));
            return Ok(true);
        }
        if !mount.intent().after.is_empty() {
            self.sources.show_published(store)?;
        }
        if mount.is_family() {
            self.visit_family(store, &mount)?
        } else {
            self.visit(store, mount)?
        }
        Ok(true)
    }

    fn visit_family(&mut self, store: &mut Overlay, family: &Mount) -> Result<()> {
        let opened = self.turns.above_family(store, family).and_then(|whole| {
            let members = self.sources.reader.members(family, store)?;
            Ok((whole, members.to_vec()))
        });
        let (whole, mut members) = match opened {
            Err(Error::Held(why)) => {
                self.hold(store, family, why);
                return Ok(());
            }
            other => other?,
        };
        self.mend_departed(store, family, &members)?;
        self.account_for_departed(store, family, &members)?;
        if self.scope.is_whole
            || self.scope.named.contains(&family.name)
            || self.turns.is_awaited(family.index)
        {
            self.put_back_unpublished(store, family, &members)?;
            self.unpublish_departed(store, family)?;
        } else {
            members.retain(|member| self.scope.named.contains(&member.name));
        }
        self.turns.open_family(family, members.len(), whole);
        let is_shown = self.purpose != Purpose::Pass && members.is_empty();
        members
            .into_iter()
            .try_for_each(|member| self.visit(store, member))?;
        self.end(
            store,
            family,
            whole,
            is_shown.then(|| Row::because(&family.name, Outcome::Waiting, "it has no members")),
        );
        Ok(())
    }

    /// An instance whose member has left gets no turn, but a merge can still fork it, and it may have files to hand over.
    fn mend_departed(
        &mut self,
        store: &mut Overlay,
        family: &Mount,
        members: &[Mount],
    ) -> Result<()> {
        let present: foldhash::HashSet<_> = members.iter().map(|member| &member.dir).collect();
        for dir in store
            .instance_dirs(&family.dir)?
            .iter()
            .filter(|dir| !present.contains(dir))
        {
            let standing = store.standing(dir)?;
            if standing.flaw.is_none() {
                continue;
            }
            let (ledger, _) = store.node(dir)?.ledger()?;
            let keys = ledger
                .tips()
                .into_iter()
                .filter_map(|tip| NodeName::split(tip.node.as_str()).1);
            if let Some(mount) = keys
                .map(|key| family.instance(key))
                .find(|mount| mount.dir == *dir)
                && !self.sources.has_uncommitted_state(store, &mount)?
            {
                // What cannot be mended holds nothing, and `verify` names it.
                self.mend(store, &mount, &standing, &|_| false)?;
            }
        }
        Ok(())
    }

    /// What a revert took from an instance was paid for, though its member has left.
    fn account_for_departed(
        &mut self,
        store: &mut Overlay,
        family: &Mount,
        members: &[Mount],
    ) -> Result<()> {
        let reverted = self.sources.reverts(store)?.dirs();
        let mut dirs: std::collections::BTreeSet<_> = reverted.cloned().collect();
        for member in members {
            dirs.remove(&member.dir);
        }
        dirs.retain(|dir| NodeName::split(dir.as_str()).0 == family.dir.as_str());
        for dir in dirs {
            let dropped = self.sources.reverts(store)?.dropped(store, &dir)?;
            if let Some(paid) = dropped.iter().find(|it| it.cost.is_paid())
                && let Some(key) = NodeName::split(paid.node.as_str()).1
                && let mount = family.instance(key)
                && mount.dir == dir
                && store.standing(&dir)?.flaw.is_none()
                && !self.sources.has_uncommitted_state(store, &mount)?
            {
                self.account(store, &mount, &dropped)?;
            }
        }
        Ok(())
    }

    /// One node's turn.
    fn visit(&mut self, store: &mut Overlay, mount: Mount) -> Result<()> {
        loop {
            if mount.intent().runtime.by_block
                && let Some((taken, left)) =
                    self.sources.reverts(store)?.overtaken(store, &mount.dir)?
                && !self.sources.has_uncommitted_state(store, &mount)?
            {
                self.reject_in_part(store, &mount, taken, &left)?;
            }
            let gathered = self.sources.gather(store, &mount, &self.turns, self.now)?;
            let is_named = self.purpose == Purpose::Pass && self.scope.named.contains(&mount.name);
            let is_woken = is_named
                || self
                    .scope
                    .duplicates
                    .iter()
                    .any(|(node, _)| *node == mount.name);
            let mut facts = gathered.facts(&mount, self.now, self.scope.retries(&mount), is_woken);
            let paced = mount.paced(store, self.now);
            facts.position.intent = &paced;
            let mut step = plan::decide(&facts);
            if (step.writes() || self.purpose != Purpose::Pass)
                && self.sources.has_uncommitted_state(store, &mount)?
            {
                facts.uncommitted = Some(store.root.node(&mount.dir));
                step = plan::decide(&facts);
            }
            let Gathered {
                standing,
                inputs,
                reverted,
                lapse,
                ..
            } = &gathered;
            match step {
                Step::Hold(why) => break self.hold(store, &mount, why),
                Step::Defer(why) => {
                    break self.end(
                        store,
                        &mount,
                        Turn::Deferred,
                        Some(Row::deferred(&mount.name, why)),
                    );
                }
                Step::Await(producer) => break self.await_answer(store, &mount, &producer),
                Step::Mend => {
                    match self.mend(store, &mount, standing, &|standing| {
                        is_current(facts.position, standing)
                    })? {
                        Mended::Joined(_) | Mended::PutBack => {}
                        Mended::Not(damage) => {
                            break self.hold(store, &mount, Hold::Damaged(damage));
                        }
                        Mended::LacksHistory => {
                            let row = Row::deferred(&mount.name, Deferral::Shallow);
                            break self.end(store, &mount, Turn::Deferred, Some(row));
                        }
                    }
                }
                Step::Reject(key) => self.reject(store, &mount, key, reverted)?,
                Step::Account => self.account(store, &mount, reverted)?,
                Step::Lapse => lapse
                    .iter()
                    .try_for_each(|lapse| self.lapse(store, &mount, standing, lapse))?,
                Step::Skip(verdict) => self.skip(store, &mount, standing, &verdict)?,
                Step::Follow(Verdict::Due(due)) => {
                    self.check_clock(&mount, standing);
                    let Gathered {
                        standing, inputs, ..
                    } = gathered;
                    let Sources {
                        context, reader, ..
                    } = &mut self.sources;
                    let task =
                        Task::new(context, mount.clone(), standing, inputs, due, reader, store);
                    let ready = match task
                        .and_then(|task| Ready::among(context, task, &mut self.memories, store))
                    {
                        Err(Error::Held(why)) => break self.hold(store, &mount, why),
                        other => other?,
                    };
                    // A restored render may be due again, since time has passed or it was the first of several.
                    if !self.obtain(store, ready)? {
                        break;
                    }
                }
                Step::Follow(verdict) => {
                    self.check_clock(&mount, standing);
                    break self.follow(store, &mount, standing, inputs, &verdict);
                }
            }
        }
        Ok(())
    }

    fn check_clock(&mut self, mount: &Mount, standing: &Standing) {
        if Clock::new(mount.intent(), standing).is_wrong(self.now) {
            let name = &mount.name;
            let now = self.now;
            self.tally.warnings.push(format!(
                "{name} last rendered in the future, so a clock is or was wrong; now is {now}"
            ));
        }
    }

    fn mend(
        &mut self,
        store: &mut Overlay,
        mount: &Mount,
        standing: &Standing,
        is_current: &dyn Fn(&Standing) -> bool,
    ) -> Result<Mended> {
        let flaw = standing.flaw.as_ref().unwrap_or(&Flaw::Forked);
        let mended = merge::mend(store, &mount.dir, &mount.name, flaw, is_current)?;
        let what = match &mended {
            Mended::Joined(conflicts) => {
                let warn = |path| {
                    format!(
                        "people changed the same lines of {path} on both sides of a merge; check it"
                    )
                };
                self.tally.warnings.extend(conflicts.iter().map(warn));
                "joined the two sides of a merge"
            }
            Mended::PutBack => "put back the truth that its newest receipt names",
            _ => return Ok(mended),
        };
        self.tally
            .batch
            .push(Row::because(&mount.name, Outcome::Skipped, what));
        self.sources.publishing.note(
            &mount.dir,
            &standing.files,
            &store.standing(&mount.dir)?.files,
        );
        Ok(mended)
    }

    /// Finds a result for a node that is due, or queues its render. True if the node must be decided again.
    fn obtain(&mut self, store: &mut Overlay, mut ready: Ready) -> Result<bool> {
        let mount = ready.mount.clone();
        let lacks = ready.lacking(&self.sources.context.settings);
        let (mut means, mut kept) =
            self.sources
                .means(store, &ready, lacks, &self.turns, self.now)?;
        if let Some(attempt) = kept.as_mut().filter(|it| it.published.is_some()) {
            match ready.way.restorable(attempt.traces, store.objects())? {
                Some(traces) => attempt.traces = traces,
                None => means.kept = None,
            }
        }
        if self.scope.retries(&mount) {
            means.doomed = means.doomed.filter(|_| ready.target.is_some());
        }
        if self.purpose == Purpose::Supposition {
            means.lacks.clear();
            means.kept = None;
        }
        self.tally.had_work = true;
        match (plan::obtain(means), kept) {
            (Way::Hold(why), _) => self.hold(store, &mount, why),
            (Way::Defer(why), _) => self.defer(store, &ready, why)?,
            (Way::Fail(reason), _) => {
                self.end(
                    store,
                    &mount,
                    Turn::Failed,
                    Some(Row::because(&mount.name, Outcome::Failed, reason.message)),
                );
            }
            (Way::Abandon, _) => self.is_abandoned = true,
            (Way::Restore, Some(attempt)) if self.purpose == Purpose::Pass => {
                let has_edit = attempt.receipt.edit.is_some();
                self.restore(store, &ready, attempt)?;
                if has_edit {
                    self.sources.show_published(store)?;
                    self.sources.reader.forget_listings(&mount);
                }
                return Ok(true);
            }
            (Way::Restore, _) => {
                let row = self.due_row(store, &ready, Outcome::Due)?;
                let reason =
                    Some("an earlier result is kept, and will be restored for nothing".to_owned());
                self.end(
                    store,
                    &mount,
                    Turn::Due,
                    Some(Row {
                        reason,
                        blocks: None,
                        ..row
                    }),
                );
            }
            (Way::Render, _) => {
                if self.purpose == Purpose::Pass {
                    if self.memories.wait(&mount, &ready.way.lenders()) {
                        return Ok(false);
                    }
                    let unrecorded = self.sources.kept()?.unrecorded(store, &mount.dir)?;
                    if let Some(last) = unrecorded.last() {
                        let kept = self.sources.kept()?.files_of(last)?;
                        let is_merged = overtaken::set_aside(store, &ready, last, kept)?;
                        self.account(store, &mount, &unrecorded)?;
                        if is_merged {
                            return Ok(true);
                        }

                        ready.task.standing = store.standing(&mount.dir)?;
                    }
                    self.sources.expect_files(store, &ready)?;
                }
                if self.memories.waiters(&mount.dir) > 0 {
                    let is_awaited = |it: &Ready| self.memories.waiters(&it.mount.dir) > 0;
                    self.due.insert(self.due.partition_point(is_awaited), ready);
                } else {
                    self.due.push_back(ready);
                }
            }
        }
        Ok(false)
    }
}

/// Whether a node would be at rest if it stood so.
fn is_current(position: Position, standing: &Standing) -> bool {
    matches!(
        plan::compare(&Position {
            standing,
            ..position
        }),
        Verdict::Current | Verdict::Rejected
    )
}
