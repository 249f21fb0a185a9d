//! `--sync`: a pass between a fetch and a push. It pushes nothing that came from an unpushed commit of the user's, forces no branch but a
//! side branch that holds a commit which its source has dropped, and loses no receipt or event to a push that is rejected.

mod catch_up;
mod claims;
mod destination;
mod probe;
mod propose;

use std::cell::{Cell, RefCell};
use std::time::Duration;

pub use self::claims::Claiming;
use self::claims::Claims;
use crate::host::git::{self, Oid, Push, Pushed};
use crate::host::shared_config;
use crate::local::{Branch, CommitLock, Context, Kept, PassLock, Side};
use crate::pass::{self, Observer, Pass, Report, Request};
use crate::pure::plan::Deferral;
use crate::store;

/// Where a remote keeps the renders that its branch refused, and where we fetch them to.
const SHARED_KEPT: &str = "refs/prose/kept/shared/";
const FETCHED_KEPT: &str = "refs/prose/kept/remote/";
/// Each lost race means that another runner got on, so many may be lost in good health.
const MAX_PUSHES: u32 = 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Pass(#[from] pass::Error),
    #[error("{0}")]
    Usage(String),
    #[error("cannot reach `{0}`, and all that is here is kept for the next `--sync`: {1}")]
    Unreachable(String, String),
    #[error(
        "this branch has {0} of your own that `{1}` lacks, and `--sync` never pushes those; push first"
    )]
    OwnCommits(String, String),
    #[error(
        "{0} was made from a commit of yours that `{1}` lacks, so `--sync` does not push it; push it yourself, or drop it \
         with `git reset --keep {1}`, after which a pass restores what is still current"
    )]
    MadeFromOwn(String, String),
    #[error(
        "`{remote}` refuses pushes to `{branch}` ({why}); {kept}. For a protected branch, use `--sync --to BRANCH`"
    )]
    Refused {
        remote: String,
        branch: String,
        why: String,
        kept: &'static str,
    },
    #[error(
        "`{0}` cannot be merged with its upstream, since both changed {1}; merge them by hand, and push"
    )]
    Conflict(String, String),
    #[error(
        "others kept pushing first; the state is committed here, and the next `--sync` pushes it"
    )]
    Contended,
    /// The upstream has another `prose.config`, so the pass must begin again with the settings of this commit.
    #[error("`prose.config` has changed on the remote; run the command again")]
    NewSettings(Oid),
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        Self::Pass(error.into())
    }
}

impl From<git::Error> for Error {
    fn from(error: git::Error) -> Self {
        Self::Pass(error.into())
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

pub struct Remote<'a> {
    context: &'a Context,
    name: String,
    /// Short names of branches there: the one we follow, and the one that gets the state if that is another.
    upstream: String,
    to: Option<String>,
    /// Where the pass commits.
    pub branch: Branch<'a>,
    /// Whether the remote takes pushes, once some work has had reason to ask.
    may_push: RefCell<Option<Result<()>>>,
    has_probed: Cell<bool>,
    pushes_early: Cell<bool>,
    /// How often history has been fetched for the old side of a change.
    deepened: Cell<usize>,
    /// What the branch that gets the state is known to hold there.
    pushed: Cell<Option<Oid>>,
    /// The local side branch holds work that may not be pushed yet.
    holds_back: Cell<bool>,
    claiming: Claiming,
    claims: RefCell<Claims>,
}

impl<'a> Remote<'a> {
    pub fn new(context: &'a Context, claiming: Claiming) -> Result<Self> {
        let to = context.settings.to.as_deref();
        let target = match to {
            Some(to) => Branch::beside(context, Side::new(context, to, true)?),
            None => Branch::current(context)?,
        };
        let branch = target
            .side
            .as_ref()
            .map_or(target.name.trim_start_matches("refs/heads/"), |side| {
                &side.source
            });
        let (name, upstream) = context.repo.upstream(branch).ok_or_else(|| {
            Error::Usage(format!("`{branch}` has no upstream to sync with; set one with `git push -u REMOTE {branch}`"))
        })?;
        if to == Some(&upstream) {
            return Err(Error::Usage(format!(
                "`{upstream}` is the upstream itself; leave out `--to`, or name the upstream with `--branch`"
            )));
        }
        Ok(Self {
            context,
            name,
            upstream,
            to: to.map(str::to_owned),
            branch: target,
            may_push: RefCell::default(),
            has_probed: Cell::new(false),
            pushes_early: Cell::new(true),
            deepened: Cell::new(0),
            pushed: Cell::new(None),
            holds_back: Cell::new(false),
            claiming,
            claims: Claims::new(context).into(),
        })
    }

    /// Fetches and moves onto the upstream, and returns where to commit.
    pub fn catch_up(&self) -> Result<Branch<'a>> {
        let _lock = PassLock::wait(self.context)?;
        self.follow()?;
        Ok(self.branch.clone())
    }

    /// Pushes what was committed since `catch_up`.
    pub fn push_all(&self) -> Result<()> {
        let _lock = PassLock::wait(self.context)?;
        for _ in 0..MAX_PUSHES {
            if self.push()? {
                return Ok(());
            }
            self.follow()?;
        }
        Err(Error::Contended)
    }

    pub fn reconcile(
        &self,
        observer: &mut dyn Observer,
        request: &Request,
        wait: bool,
    ) -> Result<Report> {
        // A pass that does not sync as this one does would never fetch or push for it. So the first of a
        // kind waits for its turn, and later ones hand over, knowing that one is on its way.
        let proposes = self.context.settings.proposes;
        let place = PassLock::open(self.context)?.try_place(&(&self.to, proposes))?;
        let wait = wait || place.is_some();
        let mut pass = Pass::new(self.context, self, observer);
        let work = if proposes {
            Self::work_and_propose
        } else {
            Self::work
        };
        let result = pass.locked(request, wait, |pass, requests| work(self, pass, requests));
        drop(place);
        if self.holds_back.get() {
            pass.observer.warn(&format!(
                "`{}` holds work from commits of yours that `{}` lacks; that work waits here until you push them",
                self.state_branch(),
                self.name
            ));
        }
        let mut report = pass.report;
        self.claims.borrow_mut().release_all(self);
        // What was rendered is still worth reporting, so these end the report and not the command.
        match result.and(self.may_push.take().unwrap_or(Ok(()))) {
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
        report.commit = report.commit.and(self.branch.tip()?);
        Ok(report)
    }

    /// A clone that only ever fetches must still learn that its work is now to wait for review.
    fn check_settings(&self) -> Result<()> {
        let Context {
            repo,
            root,
            settings,
        } = self.context;
        let (upstream, _) = self.fetched_tips()?;
        let there = repo.objects.entry(
            repo.objects.commit(upstream)?.tree,
            &root.path(shared_config::NAME),
        )?;
        if there.map(|entry| entry.id) == settings.shared_config {
            Ok(())
        } else {
            Err(Error::NewSettings(upstream))
        }
    }

    fn work(&self, pass: &mut Pass, requests: &[Request]) -> Result<()> {
        // Failed actions are retried in one turn only, however many this takes.
        let mut first_requests = requests;
        let (mut requests, mut lost) = (requests.to_vec(), 0);
        loop {
            self.follow()?;
            self.check_settings()?;
            pass.rounds(&requests)?;
            for deeper in ["--deepen=200", "--unshallow"] {
                if pass.report.lacks_history() {
                    self.fetch(&[deeper])?;
                    pass.rounds(&requests)?;
                }
            }
            // The next wave will know only that these were tried.
            for row in pass.report.rows.iter().filter(|_| self.works_in_waves()) {
                if let (Some(Deferral::Stopped(_)), Some(why)) = (&row.deferral, &row.reason) {
                    pass.observer.warn(&format!("{}: {why}", row.node));
                }
            }
            let more = self.claims.borrow_mut().end_wave(self);
            for request in &mut requests {
                request.duplicates.clear();
                (request.max_tokens, request.max_cost) = (None, None);
                request.retry &= more;
            }
            let mut moved = false;
            while !self.push()? {
                (lost, moved) = (lost + 1, true);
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
            lost = 0;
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
        self.claiming == Claiming::Required
    }

    /// Pushes the state, and at the end of a wave releases our claims in the same step. False if another was first.
    fn push(&self) -> Result<bool> {
        let branch = self.unpushed()?;
        // A command without `--sync` may have committed there meanwhile.
        if let (None, Some(side)) = (&branch, &self.branch.side)
            && side.holds_unshared(self.context)?
        {
            return Ok(false);
        }
        let releases = if self.works_in_waves() {
            self.claims.borrow().releases()
        } else {
            Vec::new()
        };
        let (tip, refs): (_, Vec<_>) = (
            branch.as_ref().and_then(|push| push.new),
            branch.into_iter().chain(releases).collect(),
        );
        if refs.is_empty() {
            return Ok(true);
        }
        match self.send(&refs)? {
            Pushed::Done => {
                tip.map(|tip| self.note_pushed(tip)).transpose()?;
                self.claims.borrow_mut().all_pushed(self);
                Ok(true)
            }
            Pushed::Overtaken => Ok(false),
            Pushed::Refused(why) => {
                let kept = if self.push_kept()? {
                    "paid renders are kept there under refs/prose/kept/"
                } else {
                    "the state is committed in this clone only"
                };
                Err(self.refused(why, kept))
            }
        }
    }

    /// The push of our commits, if they hold any state that the remote lacks.
    fn unpushed(&self) -> Result<Option<Push>> {
        let name = format!("refs/heads/{}", self.state_branch());
        if let Some(side) = &self.branch.side {
            let Some(tip) = side.unpushed(self.context)? else {
                return Ok(None);
            };
            let there = side.fetched_branch(self.context)?;
            let starts_anew = there
                .map(|there| self.context.repo.reaches(tip, there))
                .transpose()?
                == Some(false);
            return Ok(Some(Push {
                name,
                new: Some(tip),
                lease: starts_anew.then_some(there),
            }));
        }
        let (Some(tip), Some(there)) = (self.branch.tip()?, self.pushed.get()) else {
            return Ok(None);
        };
        if tip == there {
            return Ok(None);
        }
        // The user may have committed while the pass ran.
        self.check_all_ours(tip, there)?;
        Ok(Some(Push {
            name,
            new: Some(tip),
            lease: None,
        }))
    }

    fn note_pushed(&self, tip: Oid) -> Result<()> {
        self.pushed.set(Some(tip));
        self.claims.borrow_mut().note_pushed(self, tip);
        self.branch
            .side
            .iter()
            .try_for_each(|side| side.pushed(self.context, tip))?;
        self.keep_side_there();
        Ok(())
    }

    /// Leaves the side branch's tip under `refs/prose/` on the remote. A server that takes only branches does without.
    fn keep_side_there(&self) {
        let Some(side) = &self.branch.side else {
            return;
        };
        let name = self.fetched(&format!("side/{}", side.name));
        let (Ok(Some(tip)), Ok(kept)) = (
            side.fetched_branch(self.context),
            self.context.repo.resolve(&name),
        ) else {
            return;
        };
        let push = Push {
            name: side.keeper(),
            new: Some(tip),
            lease: Some(kept),
        };
        if kept != Some(tip)
            && matches!(
                self.context.repo.push(&self.name, &[push]),
                Ok(Pushed::Done)
            )
        {
            let repo = &self.context.repo;
            let _ = CommitLock::acquire(repo).map(|lock| repo.set_private_ref(&name, tip, &lock.0));
        }
    }

    /// A CI clone dies with its job, so what it paid for is left where the next runner will look.
    fn push_kept(&self) -> Result<bool> {
        let kept = Kept::load(self.context)?;
        for _ in 0..3 {
            let there = self
                .context
                .repo
                .resolve(&format!("{FETCHED_KEPT}renders"))?;
            let Some(commit) = kept.to_share(&self.branch.snapshot()?, there)? else {
                return Ok(there.is_some());
            };
            match self.send(&[Push {
                name: format!("{SHARED_KEPT}renders"),
                new: Some(commit),
                lease: Some(there),
            }])? {
                Pushed::Done => return Ok(true),
                Pushed::Overtaken => self.fetch(&[])?,
                Pushed::Refused(_) => break,
            }
        }
        Ok(false)
    }

    /// Pushes refs, after the LFS content that they point to.
    fn send(&self, refs: &[Push]) -> Result<Pushed> {
        let repo = &self.context.repo;
        let tips: Vec<_> = refs.iter().filter_map(|push| push.new).collect();
        let known: Vec<_> = self
            .pushed
            .get()
            .into_iter()
            .chain(repo.resolve(&self.fetched("upstream"))?)
            .collect();
        let pushed = repo
            .push_lfs_content(&self.name, &tips, &known)
            .and_then(|()| repo.push(&self.name, refs));
        pushed.map_err(|error| self.unreachable(error))
    }

    fn refused(&self, why: String, kept: &'static str) -> Error {
        Error::Refused {
            remote: self.name.clone(),
            branch: self.state_branch().to_owned(),
            why,
            kept,
        }
    }

    fn fetch(&self, options: &[&str]) -> Result<()> {
        let mut refspecs = vec![
            format!("+refs/heads/{}:{}", self.upstream, self.fetched("upstream")),
            format!("+{SHARED_KEPT}*:{FETCHED_KEPT}*"),
        ];
        refspecs.extend(
            self.branch
                .side
                .iter()
                .flat_map(|side| side.refspecs(self.context)),
        );
        refspecs.push(format!("+{}*:{}*", claims::PREFIX, self.fetched("claim/")));
        self.context
            .repo
            .fetch(&self.name, options, &refspecs)
            .map_err(|error| self.unreachable(error))
    }

    fn fetched(&self, name: &str) -> String {
        Side::fetched(self.context, name)
    }

    fn unreachable(&self, error: git::Error) -> Error {
        match error {
            git::Error::Command { stderr, .. } => {
                Error::Unreachable(self.name.clone(), crate::pure::text::one_line(&stderr))
            }
            other => other.into(),
        }
    }

    fn state_branch(&self) -> &str {
        self.to.as_ref().unwrap_or(&self.upstream)
    }
}
