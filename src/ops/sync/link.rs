//! The way to the remote: what is fetched from there, and what is pushed.

use std::cell::Cell;

use super::error::{Error, Result};
use crate::host::git::{self, Oid, Push, Pushed};
use crate::local::{Branch, CommitLock, Context, Kept, Side};
use crate::pure::id::Digest;
use crate::store;

pub const CLAIMS: &str = "refs/prose/claim/";
/// Where a remote keeps the renders that its branch refused, and where we fetch them to.
pub const SHARED_KEPT: &str = "refs/prose/kept/shared/";
pub const FETCHED_KEPT: &str = "refs/prose/kept/remote/";
/// Where a remote keeps each root's record of the news that was told.
pub const NEWS: &str = "refs/prose/news/";
/// The steps by which a shallow clone fetches history.
const DEPTHS: [&str; 3] = ["--deepen=300", "--deepen=1000", "--unshallow"];

pub struct Link<'a> {
    pub context: &'a Context,
    /// The remote's name, and the short name of the branch that we follow there.
    pub name: String,
    pub upstream: String,
    /// Where the pass commits.
    pub branch: Branch<'a>,
    /// What the branch that gets the state is known to hold there.
    pub pushed: Cell<Option<Oid>>,
    /// The local side branch holds work that may not be pushed yet.
    pub holds_back: Cell<bool>,
    /// How many of `DEPTHS` have been fetched.
    deepened: Cell<usize>,
}

impl<'a> Link<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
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
            branch: target,
            pushed: Cell::default(),
            holds_back: Cell::default(),
            deepened: Cell::default(),
        })
    }

    /// The short name of the branch that gets the state there.
    pub fn state_branch(&self) -> &str {
        self.context.settings.to.as_ref().unwrap_or(&self.upstream)
    }

    pub fn fetch(&self, options: &[&str]) -> Result<()> {
        let repo = &self.context.repo;
        let mut refspecs = vec![
            format!("+refs/heads/{}:{}", self.upstream, self.fetched("upstream")),
            format!("+{SHARED_KEPT}*:{FETCHED_KEPT}*"),
        ];
        refspecs.extend(self.branch.side.iter().flat_map(|side| side.refspecs(repo)));
        refspecs.push(format!("+{CLAIMS}*:{}*", self.fetched("claim/")));
        if self.context.settings.notify.is_some() {
            refspecs.push(format!("+{NEWS}*:{}*", self.fetched("news/")));
        }
        // Either value of `tagOpt` keeps git from fetching just the tags that are new.
        let fetched = if repo
            .config(&format!("remote.{}.tagOpt", self.name))
            .is_some()
        {
            refspecs.push(format!("+refs/tags/*:{}*", git::FETCHED_TAGS));
            repo.fetch(&self.name, options, &refspecs)
        } else {
            repo.fetch_with_tags(&self.name, options, &refspecs)
        };
        fetched.map_err(|error| self.unreachable(error))
    }

    /// Fetches more history. False if this clone has all of it.
    pub fn deepen(&self) -> Result<bool> {
        let Some(depth) = self.next_depth(&DEPTHS) else {
            return Ok(false);
        };
        self.fetch(&[depth]).map(|()| true)
    }

    /// The same during a round, when no ref may move. It stops short of the whole history, and a failure is no error.
    pub fn deepen_in_place(&self) -> bool {
        let branch = [format!("refs/heads/{}", self.upstream)];
        let fetch = |depth| {
            self.context
                .repo
                .fetch(&self.name, &[depth, "--refmap="], &branch)
        };
        self.next_depth(&DEPTHS[..2])
            .is_some_and(|depth| fetch(depth).is_ok())
    }

    fn next_depth(&self, depths: &[&'static str]) -> Option<&'static str> {
        let depth = depths.get(self.deepened.get())?;
        self.deepened.update(|steps| steps + 1);
        self.context.repo.is_shallow().then_some(depth)
    }

    pub fn fetched(&self, name: &str) -> String {
        Side::fetched(&self.context.repo, name)
    }

    /// The name of the record of news for this root and upstream, under [`NEWS`].
    pub fn news_name(&self) -> String {
        Digest::of(format!("{} {}", self.upstream, self.context.root.dir)).short()
    }

    /// The upstream, and the branch that gets the state. A side branch that is not there yet stands at the upstream.
    pub fn fetched_tips(&self) -> Result<Tips> {
        let repo = &self.context.repo;
        let upstream = repo
            .resolve(&self.fetched("upstream"))?
            .ok_or(store::Error::Unborn)?;
        let state = match &self.branch.side {
            Some(side) => side.remote(repo)?.unwrap_or(upstream),
            None => upstream,
        };
        Ok(Tips { upstream, state })
    }

    /// A push that fast-forwards the branch that gets the state.
    pub fn push_of(&self, tip: Oid) -> Push {
        let name = format!("refs/heads/{}", self.state_branch());
        Push {
            name,
            new: Some(tip),
            lease: None,
        }
    }

    /// Pushes refs, after the LFS content that they point to.
    pub fn send(&self, refs: &[Push]) -> Result<Pushed> {
        let repo = &self.context.repo;
        let tips: Vec<_> = refs.iter().filter_map(|push| push.new).collect();
        let mut known = Vec::from_iter(self.pushed.get());
        known.extend(repo.resolve(&self.fetched("upstream"))?);
        let pushed = repo.push_lfs_content(&self.name, &tips, &known);
        let pushed = pushed.and_then(|()| repo.push(&self.name, refs));
        pushed.map_err(|error| self.unreachable(error))
    }

    pub fn note_pushed(&self, tip: Oid) -> Result<()> {
        self.pushed.set(Some(tip));
        if let Some(side) = &self.branch.side {
            side.pushed(&self.context.repo, tip)?;
            self.keep_there(side)?;
        }
        Ok(())
    }

    /// Leaves the side branch's tip under its keeper on the remote. Work goes on if the remote will not have it.
    pub fn keep_there(&self, side: &Side) -> Result<()> {
        let repo = &self.context.repo;
        let Some(tip) = side.fetched_branch(repo)? else {
            return Ok(());
        };
        for (name, fetched) in side.keepers_there(repo) {
            let kept = repo.resolve(&fetched)?;
            if kept == Some(tip) {
                break;
            }
            match repo.push(&self.name, &[Push::replacing(name, kept, Some(tip))]) {
                Ok(Pushed::Refused(_)) => continue,
                Ok(Pushed::Done) => {
                    repo.set_private_ref(&fetched, tip, &CommitLock::acquire(repo)?.0)?
                }
                Ok(Pushed::Overtaken) | Err(_) => {}
            }
            break;
        }
        Ok(())
    }

    /// A CI clone dies with its job, so what it paid for is left where the next runner will look.
    pub fn push_kept(&self) -> Result<bool> {
        let kept = Kept::load(self.context)?;
        for _ in 0..3 {
            let there = self
                .context
                .repo
                .resolve(&format!("{FETCHED_KEPT}renders"))?;
            let Some(commit) = kept.to_share(&self.branch.snapshot()?, there)? else {
                return Ok(there.is_some());
            };
            let push = Push::replacing(format!("{SHARED_KEPT}renders"), there, Some(commit));
            match self.send(&[push])? {
                Pushed::Done => return Ok(true),
                Pushed::Overtaken => self.fetch(&[])?,
                Pushed::Refused(_) => break,
            }
        }
        Ok(false)
    }

    pub fn write_commit(&self, tree: Oid, parents: &[Oid], message: &str) -> Result<Oid> {
        let Context { repo, settings, .. } = self.context;
        Ok(store::write_commit(
            repo, settings, tree, parents, message, None,
        )?)
    }

    pub fn refused(&self, why: String, kept: &'static str) -> Error {
        Error::Refused {
            remote: self.name.clone(),
            branch: self.state_branch().to_owned(),
            why,
            kept,
        }
    }

    fn unreachable(&self, error: git::Error) -> Error {
        match error {
            git::Error::Command { stderr, .. } => {
                Error::Unreachable(self.name.clone(), crate::pure::text::one_line(&stderr))
            }
            other => other.into(),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Tips {
    pub upstream: Oid,
    pub state: Oid,
}
