//! A remote as a pass's destination: it checks that work can be pushed before that starts, and pushes what was paid for
//! soon after it is committed.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use super::claims::{Claimed, Claiming, Claims};
use super::error::{Error, Result};
use super::link::{Link, NEWS};
use super::pace::EarlyPushes;
use crate::graph::Mount;
use crate::host::git::{Oid, Push, Pushed};
use crate::host::shared_config;
use crate::local::{Branch, Context, PassLock, Teller};
use crate::pass::{self, Destination, Observer, Pass, Report, Request, Work};
use crate::pure::ledger::Action;
use crate::pure::plan::Deferral;
use crate::store::{self, Reverts};

/// Each lost race means that another runner got on, so many may be lost in good health.
const MAX_PUSHES: u32 = 30;
/// If the remote keeps moving, the news is left to a later pass.
const MAX_TRIES_TO_TELL: u32 = 3;

pub struct Remote<'a> {
    pub(super) link: Link<'a>,
    claims: RefCell<Claims>,
    /// Why the remote takes no pushes, once some work has had reason to ask.
    refusal: RefCell<Option<Error>>,
    has_probed: Cell<bool>,
    /// `None` once one of them has failed.
    early_pushes: RefCell<Option<EarlyPushes>>,
    /// Whether a deeper history showed a revert that the round had not seen, once a render has had reason to look.
    missed_revert: Cell<Option<bool>>,
}

impl<'a> Remote<'a> {
    pub fn new(context: &'a Context, claiming: Claiming) -> Result<Self> {
        Ok(Self {
            link: Link::new(context)?,
            claims: Claims::new(claiming).into(),
            refusal: RefCell::default(),
            has_probed: Cell::new(false),
            early_pushes: Some(EarlyPushes::from_now()).into(),
            missed_revert: Cell::default(),
        })
    }

    /// Fetches and moves onto the upstream, and returns where to commit.
    pub fn catch_up(&self) -> Result<Branch<'a>> {
        let _lock = PassLock::wait(self.link.context)?;
        self.link.follow()?;
        Ok(self.link.branch.clone())
    }

    /// Takes a step after `catch_up`, and fetches the history that it lacks.
    pub fn deepening<T>(&self, step: impl Fn() -> pass::Result<T>) -> Result<T> {
        self.link.deepening(step)
    }

    /// Pushes what was committed since `catch_up`.
    pub fn push_all(&self) -> Result<()> {
        let _lock = PassLock::wait(self.link.context)?;
        for _ in 0..MAX_PUSHES {
            if self.push()? {
                return Ok(());
            }
            self.link.follow()?;
        }
        Err(Error::Contended)
    }

    pub fn reconcile(
        &self,
        observer: &mut dyn Observer,
        request: &Request,
        wait: bool,
    ) -> Result<Report> {
        let link = &self.link;
        let settings = &link.context.settings;
        // A pass that does not sync as this one does would never fetch or push for it. So the first of a
        // kind waits for its turn, and later ones hand over, knowing that one is on its way.
        let place = PassLock::open(link.context)?.try_place(&(&settings.to, settings.proposes))?;
        let mut pass = Pass::new(link.context, self, observer);
        let work = if settings.proposes {
            Self::work_and_propose
        } else {
            Self::work
        };
        let wait = wait || place.is_some();
        let result = pass.locked(request, wait, |pass, requests| work(self, pass, requests));
        drop(place);
        if link.holds_back.get() {
            pass.observer.warn(&format!(
                "`{}` holds work from commits of yours that `{}` lacks; that work waits here until you push them",
                link.state_branch(),
                link.name
            ));
        }
        let mut report = pass.report;
        self.claims.borrow_mut().release_all(link);
        // What was rendered is still worth reporting, so these end the report and not the command.
        match result.and(self.refusal.take().map_or(Ok(()), Err)) {
            Ok(()) => {}
            Err(Error::Pass(pass::Error::Store(store::Error::Blocked(why))))
                if !report.rows.is_empty() =>
            {
                report.put_off = Some(why.to_string());
            }
            Err(error @ (Error::Pass(_) | Error::Usage(_) | Error::NewSettings(_))) => {
                return Err(error);
            }
            Err(error @ (Error::OwnCommits(..) | Error::MadeFromOwn(..) | Error::Contended)) => {
                report.put_off = Some(error.to_string())
            }
            Err(error) => report.problems.push(error.to_string()),
        }
        // A replayed commit has a new id.
        report.commit = report.commit.and(link.branch.tip()?);
        Ok(report)
    }

    fn follow(&self) -> Result<()> {
        self.link.follow()?;
        if self.works_in_waves() {
            self.early_pushes
                .replace(Some(EarlyPushes::for_wave(Instant::now())));
        }
        self.claims.borrow_mut().begin_wave(&self.link)
    }

    /// A clone that only ever fetches must still learn that its work is now to wait for review.
    fn check_settings(&self) -> Result<()> {
        let Context {
            repo,
            root,
            settings,
        } = self.link.context;
        let upstream = self.link.fetched_tips()?.upstream;
        let tree = repo.objects.commit(upstream)?.tree;
        let there = repo.objects.entry(tree, &root.path(shared_config::NAME))?;
        if there.map(|entry| entry.id) != settings.shared_config {
            return Err(Error::NewSettings(upstream));
        }
        Ok(())
    }

    pub(super) fn work(&self, pass: &mut Pass, requests: &[Request]) -> Result<()> {
        let mut requests = requests.to_vec();
        for _ in 0..MAX_TRIES_TO_TELL {
            self.render_and_push(pass, &requests)?;
            if pass.tell_news(&requests)? != Teller::Behind {
                break;
            }
            requests = requests.iter().map(Request::again).collect();
        }
        Ok(())
    }

    fn render_and_push(&self, pass: &mut Pass, requests: &[Request]) -> Result<()> {
        // Failed actions are retried in one turn only, however many this takes.
        let mut first_requests = requests;
        let mut requests = requests.to_vec();
        loop {
            self.follow()?;
            self.check_settings()?;
            let mut was_shallow = self.link.context.repo.is_shallow();
            pass.rounds(&requests)?;
            if self.missed_revert.get() == Some(true) {
                self.missed_revert.set(Some(false));
                pass.rounds(&requests)?;
            }
            // Another node's render may have fetched the rest of history, after this one was deferred.
            while pass.report.lacks_history() && (self.link.deepen()? || was_shallow) {
                was_shallow = false;
                pass.rounds(&requests)?;
            }
            // The next wave will know only that these were tried.
            for row in pass.report.rows.iter().filter(|_| self.works_in_waves()) {
                if let (Some(Deferral::Stopped(_)), Some(why)) = (&row.deferral, &row.reason) {
                    pass.observer.warn(&format!("{}: {why}", row.node));
                }
            }
            let more = self.claims.borrow_mut().end_wave();
            for request in &mut requests {
                request.duplicates.clear();
                request.max_tokens = None;
                request.max_cost = None;
                request.retry &= more;
            }
            let mut moved = false;
            let mut lost = 0;
            while !self.push()? {
                lost += 1;
                moved = true;
                if lost == MAX_PUSHES {
                    return Err(Error::Contended);
                }
                std::thread::sleep(Duration::from_millis(fastrand::u64(..=2 << lost.min(8))));
                self.follow()?;
                // Forks are joined before anyone sees them, unless claims are waiting to be released.
                if !self.works_in_waves() && !pass.report.interrupted {
                    pass.rounds(&requests)?;
                    moved = false;
                }
            }
            // Only now is every action on the remote, and their outcomes need another push.
            let acting = if moved {
                Default::default()
            } else {
                pass.act(std::mem::take(&mut first_requests))?
            };
            let acted = acting.has_acted;
            if acted && self.push()? && !more && !acting.was_overtaken {
                return Ok(());
            }
            if pass.report.interrupted || !(more || moved || acted) {
                return Ok(());
            }
        }
    }

    fn works_in_waves(&self) -> bool {
        self.claims.borrow().go_in_waves()
    }

    /// Pushes the state, and at the end of a wave releases our claims in the same step. False if another was first.
    fn push(&self) -> Result<bool> {
        let link = &self.link;
        let branch = link.unpushed()?;
        let tip = branch.as_ref().and_then(|push| push.new);
        // A command without `--sync` may have committed there meanwhile.
        if let (None, Some(side)) = (tip, &link.branch.side)
            && side.holds_unshared(link.context)?
        {
            return Ok(false);
        }
        let mut refs = Vec::from_iter(branch);
        if self.works_in_waves() {
            refs.extend(self.claims.borrow().releases());
        }
        if refs.is_empty() {
            return Ok(true);
        }
        match link.send(&refs)? {
            Pushed::Done => {
                self.note_pushed(tip)?;
                self.claims.borrow_mut().all_pushed();
                Ok(true)
            }
            Pushed::Overtaken => Ok(false),
            Pushed::Refused(_)
                if let Some(side) = &link.branch.side
                    && side.rejoin(link.context)? =>
            {
                self.push()
            }
            Pushed::Refused(why) if link.push_kept()? => {
                Err(link.refused(why, "paid renders are kept there under refs/prose/kept/"))
            }
            Pushed::Refused(why) => {
                Err(link.refused(why, "the state is committed in this clone only"))
            }
        }
    }

    fn note_pushed(&self, tip: Option<Oid>) -> Result<()> {
        let Some(tip) = tip else { return Ok(()) };
        self.claims.borrow_mut().note_pushed(&self.link, tip);
        self.link.note_pushed(tip)
    }

    /// Before the first render, a shallow clone fetches the history that may hold a revert.
    fn has_missed_revert(&self) -> Result<bool> {
        if let Some(known) = self.missed_revert.get() {
            return Ok(known);
        }
        let mut is_missed = false;
        if self.link.context.repo.is_shallow() {
            let store = self.link.branch.snapshot()?;
            let mut reverts = Reverts::read(&store)?;
            while reverts.may_be_partial && self.link.deepen_in_place() {
                reverts = Reverts::read(&store)?;
                is_missed = reverts.has_unrecorded(&store)?;
            }
        }
        self.missed_revert.set(Some(is_missed));
        Ok(is_missed)
    }

    fn claim(&self, work: Work) -> Result<Claimed> {
        let link = &self.link;
        let mut claims = self.claims.borrow_mut();
        let claimed = match work {
            Work::Render(..) if self.has_missed_revert()? => {
                Claimed::No("it waits until a revert is recorded")
            }
            Work::Render(ready, _) if ready.is_known_free() && !claims.go_in_waves() => {
                Claimed::Yes
            }
            Work::Render(ready, queue) => claims.claim(link, ready, queue)?,
            Work::Action(mount, action, time) => {
                return claims.claim_action(link, mount, action, time);
            }
            Work::Question => Claimed::Unsupported,
        };
        if matches!(claimed, Claimed::Unsupported) && !self.has_probed.replace(true) {
            link.probe()?;
        }
        Ok(claimed)
    }
}

impl Destination for Remote<'_> {
    fn branch(&self) -> store::Result<Branch<'_>> {
        Ok(self.link.branch.clone())
    }

    /// Once the remote has refused, it is not asked again, and the error is kept for the end of the pass.
    fn admit(&self, work: Work) -> Result<(), String> {
        let mut refusal = self.refusal.borrow_mut();
        if refusal.is_none() {
            match self.claim(work) {
                Ok(Claimed::No(why)) => return Err(why.to_owned()),
                Ok(_) => return Ok(()),
                Err(error) => *refusal = Some(error),
            }
        }
        Err(format!("this clone cannot push to `{}`", self.link.name))
    }

    fn deepen(&self) -> bool {
        self.link.deepen_in_place()
    }

    fn shared_news(&self) -> store::Result<Option<Oid>> {
        let name = format!("news/{}", self.link.news_name());
        Ok(self.link.context.repo.resolve(&self.link.fetched(&name))?)
    }

    fn claim_news(&self) -> Teller {
        let claimed = self.claims.borrow_mut().claim_news(&self.link);
        claimed.unwrap_or_else(|error| {
            self.refusal.borrow_mut().get_or_insert(error);
            Teller::Another
        })
    }

    /// If the push fails, this clone's own record still knows what was told.
    fn share_news(&self, record: Oid) -> bool {
        let name = format!("{NEWS}{}", self.link.news_name());
        let Ok(there) = self.shared_news() else {
            return false;
        };
        let push = Push::replacing(name, there, Some(record));
        matches!(self.link.send(&[push]), Ok(Pushed::Done))
    }

    /// A runner can vanish at any moment, and a claim can expire. If a push fails here, the one at the end sorts it out.
    fn landed(&self, action: Option<(&Mount, &Action)>) {
        if let Some((mount, action)) = action {
            if self
                .claims
                .borrow_mut()
                .note_sent(&self.link, mount, action)
            {
                let _ = self.push();
            }
        } else {
            if let Some(early) = &mut *self.early_pushes.borrow_mut() {
                early.is_owed = true;
            }
            self.tick();
        }
    }

    fn tick(&self) {
        let mut early = self.early_pushes.borrow_mut();
        if early.as_mut().is_some_and(|it| it.take(Instant::now()))
            && let Ok(Some(push)) = self.link.unpushed()
        {
            match (push.new, self.link.send(&[push])) {
                (tip, Ok(Pushed::Done)) => drop(self.note_pushed(tip)),
                _ => *early = None,
            }
        }
    }
}
