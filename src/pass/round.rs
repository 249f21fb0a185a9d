//! One walk over the graph at one commit and one instant, with its renders and its commits.

use foldhash::HashSet;

use std::sync::OnceLock;
use std::time::Duration;

use super::consent::{self, Askers, Unseen};
use super::facts::{actions, moved};
use super::record::receipts::Recorded;
use super::walk::{Purpose, Walk};
use super::ways::job::{Done, Job, Stakes};
use super::ways::runner::Runner;
use super::{
    AgentState, Destination, Observer, Outcome, Pass, Ready, Request, Result, Row, Work, quiet,
};
use crate::graph::lower::Asker;
use crate::graph::{self, Loading, Mirror};
use crate::local::{self, Branch, Inbox};
use crate::pure::id::NodeName;
use crate::pure::plan::{self, Blocked, Deferral, Moment, Want};
use crate::render;
use crate::store::{self, Overlay, Transaction};

/// A refused key shows within this time, and then no other node should have been tried.
const AGENT_TRIAL: Duration = Duration::from_secs(3);
/// The same where no program has to start first.
const PROVIDER_TRIAL: Duration = Duration::from_secs(1);

const TICK: Duration = Duration::from_millis(500);

pub(super) struct Round<'p, 'a> {
    pass: &'p mut Pass<'a>,
    /// Where to commit. While nothing can be committed, whatever is due is deferred.
    branch: Result<Branch<'a>, Blocked>,
    transaction: Transaction<'a>,
    walk: Walk<'a>,
    unseen: Unseen,
    /// Set while the transaction holds a newly compiled graph.
    promotion: Option<Mirror>,
    saves_caches: bool,
    /// The branch has moved, so there may be more to do.
    again: bool,
    has_checked_index: bool,
    pays_only_for_pages: bool,
    /// The graph was read from state, and the contracts have yet to be compiled to see that it is theirs.
    is_graph_unconfirmed: bool,
}

pub(super) struct Ended {
    pub again: bool,
    /// Every node had its turn.
    pub completed: bool,
    pub had_work: bool,
}

impl<'p, 'a> Round<'p, 'a> {
    pub fn run(
        pass: &'p mut Pass<'a>,
        requests: &[Request],
        blocked: Option<Blocked>,
    ) -> Result<Ended> {
        let context = pass.context;
        let budget = pass.daily_spend.budget.clone();
        let mut round = Self::begin(pass, requests, blocked)?;
        // The workspaces are deleted in the background, so they are dropped only after the last commit has begun.
        let scratch = OnceLock::new();
        std::thread::scope(|scope| {
            let mut runner = Runner::new(scope, context, &budget, &scratch);
            round
                .drive(&mut runner)
                .inspect_err(|_| round.drain(&mut runner))
        })?;
        if round.is_graph_unconfirmed
            && (round.transaction.has_changes()
                || !round.walk.unsent(&round.transaction)?.is_empty())
        {
            round.confirm_graph()?;
        }
        round.walk.prune_transcripts(&round.transaction);
        round.commit()?;
        round.end()
    }

    /// The loop of a pass.
    fn drive(&mut self, runner: &mut Runner) -> Result<()> {
        loop {
            self.pass.report.interrupted |= render::interrupted();
            if !self.walk.due.is_empty() {
                self.confirm_graph()?;
            }
            let may_go_on = !self.walk.is_abandoned && !self.pass.report.interrupted;
            if may_go_on && self.walk.step(&mut self.transaction)? {
                // A node's facts were gathered and `plan` has decided it. If it is due, it waits in the queue.
            } else if may_go_on
                && self
                    .walk
                    .due
                    .front()
                    .is_some_and(|next| runner.has_room_for(next))
                && let Some(ready) = self.next_due()?
            {
                match self.objection(&ready)? {
                    None => runner.start(self.prepare(ready)?)?,
                    Some(why) => self.walk.defer(&self.transaction, &ready, why)?,
                }
            } else if runner.is_idle() {
                return Ok(());
            } else {
                self.record_ended(runner)?;
                if self.walk.tally.wants_commit() {
                    self.commit()?;
                }
                self.tick();
            }
        }
    }

    /// Lets the destination and the observer act while renders run.
    fn tick(&mut self) {
        self.pass.destination.tick();
        let budget = &self.pass.daily_spend.budget;
        let queued = self.walk.due.len() + self.walk.memories.pages_waiting();
        if let Some(headway) = budget.headway(queued) {
            let noun = if self.pays_only_for_pages {
                "page"
            } else {
                "job"
            };
            self.pass.observer.advanced(headway, noun);
        }
    }

    /// Gives the round up if its graph was forged. The next round compiles the contracts.
    fn confirm_graph(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_graph_unconfirmed) {
            let context = self.pass.context;
            let mut store = Overlay::from(context.snapshot_at(self.transaction.base)?);
            let compiled = graph::current(context, &mut store)?;
            self.walk.is_abandoned |= compiled.program != self.walk.graph.program;
        }
        Ok(())
    }

    /// After an error nothing new starts, but what is running may be paid for, and must be kept.
    fn drain(&mut self, runner: &mut Runner) {
        self.walk.is_abandoned = true;
        while !runner.is_idle() {
            let _ = self.record_ended(runner);
        }
    }

    fn begin(
        pass: &'p mut Pass<'a>,
        requests: &[Request],
        blocked: Option<Blocked>,
    ) -> Result<Self> {
        let context = pass.context;
        let destination = pass.destination;
        let mut open = || {
            let branch = destination.branch()?;
            let mut transaction = branch.begin()?;
            if !context.settings.leaves_queue {
                pass.report.commit = Inbox::of(context)
                    .flush(&branch, &mut transaction)?
                    .or(pass.report.commit);
            }
            Ok((branch, transaction))
        };
        let (branch, mut transaction) = match blocked.map_or_else(&mut open, |why| Err(why.into()))
        {
            Ok((branch, transaction)) => (Ok(branch), transaction),
            Err(store::Error::Blocked(why)) => {
                let branch = destination.branch().ok();
                let snapshot = branch
                    .as_ref()
                    .map_or_else(|| context.snapshot(), Branch::snapshot)?;
                snapshot.base.ok_or(store::Error::Unborn)?;
                let mut transaction = Transaction::begin(snapshot);
                Inbox::of(context).lay_over(branch.as_ref(), &mut transaction)?;
                (Err(why), transaction)
            }
            Err(error) => return Err(error.into()),
        };
        pass.daily_spend.is_shared = true;
        pass.daily_spend.budget.all_recorded();
        pass.daily_spend.budget.forget_day();
        let mut asker = Questions {
            destination,
            observer: &mut *pass.observer,
        };
        let askers = Askers::of(context, requests, pass.has_begun);
        let may_ask =
            branch.is_ok() && !consent::withholds_questions(context, &transaction, askers)?;
        let asking = may_ask.then_some((&pass.daily_spend, &mut asker as &mut dyn Asker));
        let mut watched = context.watched(transaction.tree);
        // A CI runner makes one pass and is thrown away, so a shallow clone fills its large caches at its second.
        let saves_caches =
            !(context.repo.is_shallow() && context.cache().is_first_time("shallow-pass"));
        // Such a pass mostly finds nothing to do, and then need not compile.
        let takes_on_trust = !saves_caches && !pass.has_begun;
        let loading = Loading {
            takes_on_trust,
            save: saves_caches,
            distrusts: askers.has_hook,
            with_standings: true,
            asking,
            stand_ins: &pass.stand_ins,
        };
        let loaded = loading.load(context, &mut transaction, &mut watched)?;
        let is_graph_unconfirmed = takes_on_trust && !loaded.graph.is_confirmed;
        pass.report.put_off = loaded
            .put_off
            .map(|why| format!("the agent was not asked about every contract: {why}"));
        pass.report.bill = pass.daily_spend.budget.bill();
        pass.report.problems = loaded.problem.iter().map(ToString::to_string).collect();
        if loaded.promoted && branch.is_ok() {
            loaded
                .graph
                .program
                .all_diagnostics()
                .for_each(|diagnostic| pass.observer.diagnostic(diagnostic));
            actions::orphans(&transaction, &loaded.graph)?
                .iter()
                .for_each(|warning| pass.observer.warn(warning));
        }
        let unseen = Unseen::find(context, &loaded.graph, watched.tree, askers)?;
        let is_promoting = loaded.promoted && branch.is_ok();
        let promotion = is_promoting
            .then(|| Mirror::start(&transaction, loaded.graph.clone()))
            .transpose()?;
        let is_checked_out = branch.as_ref().is_ok_and(|branch| branch.is_head);
        let mut walk = Walk::new(
            context,
            loaded.graph,
            watched,
            Purpose::Pass,
            is_checked_out,
        );
        walk.sources.followed = branch.as_ref().map_or(Ok(None), Branch::source)?;
        walk.sources.in_the_way.clone_from(&pass.in_the_way);
        walk.scope.already_told = pass
            .report
            .rows
            .iter()
            .map(|row| row.node.clone())
            .collect();
        walk.cover(
            &mut transaction,
            requests,
            !std::mem::replace(&mut pass.has_begun, true),
        )?;
        Ok(Self {
            pass,
            branch,
            transaction,
            walk,
            unseen,
            promotion,
            saves_caches,
            again: false,
            has_checked_index: false,
            pays_only_for_pages: true,
            is_graph_unconfirmed,
        })
    }

    /// The next render in the queue, unless it should wait for those that are running to learn if it may start at all.
    fn next_due(&mut self) -> Result<Option<Ready>> {
        if let Some(next) = self.walk.due.front().filter(|next| next.is_paid()) {
            let trial = if next.only_waits(&self.pass.context.settings) {
                PROVIDER_TRIAL
            } else {
                AGENT_TRIAL
            };
            let is_on_trial = matches!(self.pass.agent, AgentState::Untried(Some(since)) if since.elapsed() < trial);
            if (next.needs_agent() && is_on_trial)
                || self
                    .pass
                    .daily_spend
                    .counted(&self.transaction)?
                    .is_in_doubt()
            {
                return Ok(None);
            }
        }
        Ok(self.walk.due.pop_front())
    }

    /// Why the render does not start. Nothing is rendered that could not be committed.
    fn objection(&mut self, ready: &Ready) -> Result<Option<Deferral>> {
        if let Some(why) = self.unseen.refusal(&ready.mount) {
            return Ok(Some(why.clone()));
        }
        if let Ok(branch) = &self.branch
            && (ready.is_paid() || !self.has_checked_index)
        {
            self.has_checked_index = true;
            let may_keep = || {
                if ready.is_paid() {
                    self.walk.sources.kept()?.prepare()
                } else {
                    Ok(())
                }
            };
            match branch.check_before_work().and_then(|()| may_keep()) {
                Err(store::Error::Blocked(why)) => self.block(why),
                other => other?,
            }
        }
        // A command that has not run yet is likely to cost money if it did for another member.
        let spend = &self.pass.daily_spend;
        if !ready.is_paid()
            && !ready.is_known_free()
            && spend.budget.has_paid_for(&ready.mount.name)
            && let Some(why) = spend.counted(&self.transaction)?.lack(Want::default())
        {
            return Ok(Some(Deferral::Budget(why)));
        }
        let no_agent = match &self.pass.agent {
            AgentState::Unavailable(why) if ready.needs_agent() => Some(why),
            _ => None,
        };
        let budget = ready
            .is_paid()
            .then(|| self.pass.daily_spend.counted(&self.transaction))
            .transpose()?;
        let work = Work::Render(ready, &self.walk.due);
        let want = ready.want(&self.pass.context.settings);
        let admitted = plan::admit(&Moment {
            blocked: self.branch.as_ref().err(),
            no_agent,
            budget,
            want,
        });
        let declined = || self.pass.destination.admit(work).err();
        Ok(admitted
            .err()
            .or_else(|| declined().map(Deferral::Declined)))
    }

    fn prepare(&mut self, mut ready: Ready) -> Result<Job> {
        while moved::lacks_old_sides(&ready, &self.transaction)? && self.pass.destination.deepen() {
            ready = Ready::new(self.pass.context, ready.task, &self.transaction)?;
        }
        let Pass {
            context,
            daily_spend,
            agent,
            observer,
            ..
        } = self.pass;
        let viewer = &mut self.walk.sources.reader.viewer;
        let warnings = &mut self.walk.tally.warnings;
        warnings.extend(ready.inputs.warnings(&ready.mount.name));
        warnings.extend(viewer.warnings(&ready.mount, &ready.inputs.views));
        // An instance that edits its member has its inputs read again, from the cache.
        viewer.view_cache.save(&context.cache(), false);
        if render::cannot_confine(&context.settings) && context.cache().is_first_time("unconfined")
        {
            warnings.push(
                "this system has no Landlock, so renders can write wherever you can".to_owned(),
            );
        }
        for warning in warnings.drain(..) {
            observer.warn(&warning);
        }
        if ready.is_paid() {
            self.pays_only_for_pages &= ready.way.blocks().is_some();
            daily_spend.budget.start(
                &ready.mount.name,
                ready.forecast(&daily_spend.budget, &context.settings),
            );
        }
        if let (AgentState::Untried(since), true) = (agent, ready.needs_agent()) {
            since.get_or_insert_with(std::time::Instant::now);
        }
        observer.started(&ready.mount.name, self.walk.due.len());
        if ready.way.makes_calls() || ready.way.blocks().is_some_and(|blocks| blocks.asked > 1) {
            daily_spend.counted_if_capped(&self.transaction)?;
        }
        let watched = &mut self.walk.sources.reader.watched;
        Job::prepare(
            context,
            ready,
            self.walk.now,
            Stakes::Publishing,
            &self.transaction,
            watched,
        )
    }

    /// Waits a moment for a render to end. Paid ones that have ended together are kept together.
    fn record_ended(&mut self, runner: &mut Runner) -> Result<()> {
        let mut recorded = Ok(());
        let mut patience = TICK;
        while recorded.is_ok()
            && let Some(done) = runner.wait(patience)
        {
            recorded = self.record(done);
            patience = Duration::ZERO;
            if self.walk.unkept.is_empty() {
                break;
            }
        }
        // Each keeping writes a pack, and each pack slows every later read. The end of the pass reports a failure.
        if self.walk.keep_recorded()? > 0 {
            let _ = self.pass.context.repo.repack_if_due();
        }
        recorded
    }

    /// Takes in a render that has ended.
    fn record(&mut self, done: Done) -> Result<()> {
        let Pass {
            daily_spend,
            agent,
            observer,
            report,
            ..
        } = self.pass;
        observer.finished(&done.ready.mount.name);
        daily_spend
            .budget
            .finish(&done.ready.mount.name, done.spent());
        report.bill = daily_spend.budget.bill();
        if matches!(agent, AgentState::Untried(_)) && done.ready.needs_agent() {
            *agent = AgentState::Working;
        }
        let recorded = self.walk.record(&mut self.transaction, done);
        self.walk
            .tally
            .warnings
            .drain(..)
            .for_each(|warning| observer.warn(&warning));
        if let Recorded::AgentUnavailable(why) = recorded? {
            *agent = AgentState::Unavailable(why);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.walk.keep_recorded()?;
        let (Ok(branch), false) = (&self.branch, self.walk.is_abandoned) else {
            return Ok(());
        };
        let context = self.pass.context;
        self.walk.sources.uncommitted.forget();
        let is_first = self.promotion.is_some() && self.transaction.dirs()?.is_empty();
        match branch.commit(
            &mut self.transaction,
            &self.walk.tally.message(self.promotion.is_some()),
        ) {
            Ok(landed) => {
                self.again |= landed.as_ref().is_some_and(|landed| landed.was_overtaken);
                self.pass.report.commit = landed
                    .map(|landed| landed.commit)
                    .or(self.pass.report.commit);
                if let Some(mirror) = self.promotion.take() {
                    mirror.finish(&self.transaction);
                }
                if is_first && context.repo.is_ignored(&context.root.world())? {
                    let warning = "`state/` is ignored by a .gitignore, and is committed all the same: clones resume from it";
                    self.pass.observer.warn(warning);
                }
                let rows = self.walk.tally.committed();
                let was_paid = rows.iter().any(|row| row.tokens.is_some());
                if let Some(side) = &branch.side
                    && rows.iter().any(|row| !row.files.is_empty())
                {
                    self.pass.report.waits_on = Some(side.name.clone());
                }
                rows.into_iter().for_each(|row| self.pass.tell(row));
                if was_paid {
                    self.pass.destination.landed(None);
                }
            }
            Err(store::Error::Overtaken) => self.walk.is_abandoned = true,
            Err(store::Error::Blocked(Blocked::InTheWay(paths))) if self.hold_owners(&paths) => {
                self.walk.is_abandoned = true
            }
            Err(store::Error::Blocked(why)) => self.block(why),
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Notes the nodes that own these paths, so that the next round holds them and commits the rest.
    fn hold_owners(&mut self, paths: &[String]) -> bool {
        let world = self.pass.context.root.world() + "/";
        let owners = paths
            .iter()
            .filter_map(|path| path.strip_prefix(&world)?.split('/').next())
            .filter(|dir| *dir != "@forme");
        owners
            .filter(|dir| self.pass.in_the_way.insert((*dir).into()))
            .count()
            > 0
    }

    fn block(&mut self, why: Blocked) {
        self.branch = Err(why);
        self.walk.sources.uncommitted.matters = false;
    }

    fn end(self) -> Result<Ended> {
        let Self {
            pass,
            branch,
            transaction,
            mut walk,
            unseen,
            mut again,
            saves_caches,
            ..
        } = self;
        let context = pass.context;
        let unsent = walk.unsent(&transaction)?;
        pass.unsent.clear();
        match &branch {
            _ if walk.is_abandoned => again = true,
            Ok(branch) => {
                again |= walk.needs_another_round || branch.tip()? != transaction.base;
                again |= !context.settings.leaves_queue
                    && Inbox::of(context).has_any(branch, &transaction)?;
                for (mount, count) in unsent
                    .iter()
                    .filter(|_| !context.settings.act && branch.side.is_none())
                {
                    walk.tally.warnings.push(format!(
                        "{}: {}",
                        mount.name,
                        actions::wait_for_act(*count)
                    ));
                }
                for (mount, _) in &unsent {
                    match unseen.refusal(mount) {
                        None => pass.unsent.push(mount.clone()),
                        Some(why) if context.settings.act => {
                            pass.report.put_off =
                                Some(format!("the actions of {} wait: {why}", mount.name));
                        }
                        Some(_) => {}
                    }
                }
                unseen.see_published(context, &walk.graph, &mut walk.sources.reader.watched)?;
            }
            Err(why) => {
                pass.report.put_off = transaction.has_changes().then(|| why.to_string());
                walk.tally.give_up(why);
            }
        }
        // Each is told once in a clone, and `status` goes on listing it.
        for answer in transaction.unused_answers(walk.now)? {
            let told = format!("answer-{}", answer.id().short());
            if context.cache().is_first_time(&told) {
                walk.tally.warnings.push(answer.describe_unused());
            }
        }
        walk.tally
            .warnings
            .iter()
            .for_each(|warning| pass.observer.warn(warning));
        if !again || pass.report.interrupted {
            // What an earlier round said of how nodes stand is out of date.
            pass.report.rows.retain(|row| !row.is_standing());
            let failed = pass
                .report
                .rows
                .iter()
                .filter(|row| row.outcome == Outcome::Failed);
            let failed: HashSet<_> = failed.map(|row| row.node.clone()).collect();
            let is_news = |row: &Row| row.outcome != Outcome::Failed || !failed.contains(&row.node);
            let asking = walk.tally.standing.extract_if(.., |row| row.gate.is_some());
            pass.report.asking = asking.collect();
            walk.tally
                .standing
                .drain(..)
                .filter(is_news)
                .for_each(|row| pass.tell(row));
        }
        let viewer = &mut walk.sources.reader.viewer;
        viewer
            .view_cache
            .save(&context.cache(), walk.scope.is_whole);
        if !transaction.has_changes() {
            if saves_caches {
                local::save_standings(&transaction)?;
                walk.memories.save(context, &transaction)?;
            }
            if let Some(walks) = walk.sources.reader.watched.walks_to_save() {
                context.cache().save("globs", walks);
            }
            if !again && !pass.report.interrupted && pass.report.problems.is_empty() {
                quiet::leave(context, &transaction, &walk, &unseen, !unsent.is_empty());
            }
        }
        if branch.is_ok() {
            walk.sources.vouched.save(context);
        }
        let ended = Ended {
            again,
            completed: !walk.is_abandoned,
            had_work: walk.tally.had_work || transaction.has_changes(),
        };
        store::drop_later(walk.graph.nodes().len(), walk.graph);
        Ok(ended)
    }
}

/// Lets the destination and the observer follow the questions that are put to the agent.
struct Questions<'q> {
    destination: &'q dyn Destination,
    observer: &'q mut dyn Observer,
}

impl Asker for Questions<'_> {
    fn begin(&mut self, node: &NodeName, queued: usize) -> Result<(), String> {
        self.destination
            .admit(Work::Question)
            .inspect(|()| self.observer.started(node, queued))
    }

    fn end(&mut self, node: &NodeName) {
        self.observer.finished(node);
    }
}
