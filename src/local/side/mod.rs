//! The side branch: the source's tip with our state and files laid over it.
//!
//! Its tip is computed whenever it is asked for, so it never conflicts. A ref moves only when there is something to commit.

mod elsewhere;
mod lay;
mod readable;
mod shared_config;
mod unshared;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

pub use self::lay::Laid;
use super::{CommitLock, Context, Result};
use crate::host::git::{Oid, RefEdit, Repo};
use crate::pure::plan::Blocked;
use crate::store;

#[derive(Clone)]
pub struct Side {
    /// Its short name, and that of the branch that it follows.
    pub name: String,
    pub source: String,
    /// Where `--sync` commits while the local branch holds work that may not be pushed.
    apart_ref: String,
    /// Whether commits go there. Copies share it, since it is known only after a fetch.
    is_apart: Arc<AtomicBool>,
    /// The remote, and the source's name there.
    pub upstream: Option<(String, String)>,
    /// It follows what `--sync` has fetched, and not the local source.
    is_synced: bool,
}

/// All that the computed tip depends on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Tips {
    source: Oid,
    local: Option<Oid>,
    remote: Option<Oid>,
    /// `remote` is the branch as it has just been fetched, and not the last tip of one that was deleted.
    is_remote_live: bool,
    /// A pass has kept a tip of it, here or on the remote.
    is_kept: bool,
    /// The remote's tip when the local one last took it in.
    joined: Option<Oid>,
    /// The source's upstream, as last fetched.
    upstream: Option<Oid>,
}

impl Side {
    pub fn new(context: &Context, name: &str, is_synced: bool) -> Result<Self> {
        let Context { repo, settings, .. } = context;
        let mut side = Self {
            name: name.to_owned(),
            source: String::new(),
            apart_ref: format!("refs/prose/to/{}/{name}", repo.worktree_name()),
            is_apart: Arc::default(),
            upstream: None,
            is_synced,
        };
        let current = repo.branch()?.or_else(|| branch_left_for_a_while(repo));
        let current = current.map(|branch| branch.trim_start_matches("refs/heads/").to_owned());
        side.upstream = repo.upstream(current.as_deref().unwrap_or(name));
        let named = settings.branch.clone().filter(|branch| branch != name);
        let remote_default = side.remote_default(repo);
        let recorded = if named.is_none() {
            side.recorded_source(context, current.as_deref())?
        } else {
            None
        };
        let is_trunk = remote_default
            .as_ref()
            .map_or(["main", "master"].contains(&name), |it| it == name);
        // A trunk that is checked out has no source, or is the upstream, and either is said later.
        if is_trunk
            && named
                .as_ref()
                .or(current.as_ref())
                .is_some_and(|source| source != name)
        {
            return Err(Blocked::NoSide(side.name).into());
        }
        let current = current.filter(|branch| branch != name);
        let fallback =
            remote_default.filter(|_| current.is_none() && named.is_none() && recorded.is_none());
        // The source may have been renamed since.
        for candidate in named
            .into_iter()
            .chain(recorded)
            .chain(current)
            .chain(fallback)
            .filter(|branch| branch != name)
        {
            side.upstream = repo.upstream(&candidate);
            side.source = candidate;
            if side.local_source(context)?.is_some()
                || settings.branch.as_ref() == Some(&side.source)
            {
                return Ok(side);
            }
        }
        if is_synced && !side.source.is_empty() {
            Ok(side)
        } else {
            Err(Blocked::NoSource(side.name).into())
        }
    }

    /// The source that the branch's commits name. Whoever can push to the branch can write any name there. So one that
    /// no pass in this clone has followed counts only if it is the current or the default branch.
    fn recorded_source(&self, context: &Context, current: Option<&str>) -> Result<Option<String>> {
        let repo = &context.repo;
        let name_in = |tip: Option<Oid>| -> Result<_> {
            Ok(tip
                .map(|tip| lay::footing(&repo.objects, tip))
                .transpose()?
                .flatten()
                .map(|it| it.name))
        };
        if let followed @ Some(_) = name_in(repo.resolve(&self.keeper())?)? {
            return Ok(followed);
        }
        let tip = self
            .local(context)?
            .or(self.remote(context)?)
            .or(first_of(context, self.tracked(&self.name))?);
        let Some(name) = name_in(tip)? else {
            return Ok(None);
        };
        let is_default = self
            .remote_default(repo)
            .map_or(["main", "master"].contains(&&*name), |it| it == name);
        if is_default || current == Some(&name) || self.upstream.is_none() {
            return Ok(Some(name));
        }
        let refs = [format!("refs/heads/{name}")]
            .into_iter()
            .chain(self.tracked(&name));
        if first_of(context, refs)?.is_some() || current.is_none_or(|current| current == self.name)
        {
            return Err(Blocked::UnknownSource {
                side: self.name.clone(),
                followed: name,
            }
            .into());
        }
        Ok(None)
    }

    pub fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.name)
    }

    /// The ref that commits go to.
    pub fn own(&self) -> String {
        if self.is_apart() {
            self.apart_ref.clone()
        } else {
            self.branch_ref()
        }
    }

    fn is_apart(&self) -> bool {
        self.is_apart.load(Ordering::Relaxed)
    }

    fn remote_default(&self, repo: &Repo) -> Option<String> {
        let head = self.tracked("HEAD")?;
        Some(
            repo.symbolic_target(&head)
                .ok()??
                .strip_prefix(head.trim_end_matches("HEAD"))?
                .to_owned(),
        )
    }

    /// A clone of one branch does not know the remote's default. So before a branch that is there is first taken for a
    /// side branch, the remote is asked.
    pub fn check_there(&self, context: &Context) -> Result<()> {
        let (Some((remote, _)), Some(tip)) = (&self.upstream, self.fetched_branch(context)?) else {
            return Ok(());
        };
        if lay::footing(&context.repo.objects, tip)?
            .is_some_and(|footing| footing.name == self.source)
        {
            return Ok(());
        }
        let ask = context
            .repo
            .networked()
            .args(["ls-remote", "--symref", "--", remote, "HEAD"])
            .may_prompt();
        let is_default = ask
            .text()?
            .starts_with(&format!("ref: refs/heads/{}\t", self.name));
        if is_default {
            Err(Blocked::NoSide(self.name.clone()).into())
        } else {
            Ok(())
        }
    }

    /// A commit's message, with the source commit that it is laid over.
    pub fn signed_off(&self, message: &str, source: Oid) -> String {
        format!(
            "{}\n\n{}{source} {}",
            message.trim_end(),
            lay::SOURCE,
            self.source
        )
    }

    /// Holds its last tip, here and on the remote, so that deleting the branch loses nothing.
    pub fn keeper(&self) -> String {
        format!("refs/prose/side/{}", self.name)
    }

    /// Where a fetch puts the remote's refs.
    pub fn fetched(context: &Context, name: &str) -> String {
        format!("refs/prose/fetched/{}/{name}", context.repo.worktree_name())
    }

    /// Those for the branch and its keeper. As patterns, refs that are not there yet are no error.
    pub fn refspecs(&self, context: &Context) -> [String; 2] {
        let name = &self.name;
        [("refs/heads", "to"), ("refs/prose/side", "side")].map(|(there, here)| {
            format!(
                "+{there}/{name}*:{}*",
                Self::fetched(context, &format!("{here}/{name}"))
            )
        })
    }

    /// A clone of one branch does not fetch the side branch, and no clone fetches its keeper. It would buy again
    /// what waits there, so while it knows of none it asks the remote. One that cannot be reached is no error.
    /// A command that only reads asks once.
    pub fn look_for(&self, context: &Context, may_spend: bool) -> Result<()> {
        let Some((remote, _)) = &self.upstream else {
            return Ok(());
        };
        let fetches_all = context
            .repo
            .config_all(&format!("remote.{remote}.fetch"))
            .iter()
            .any(|it| it.contains('*'));
        let is_unknown = self.local(context)?.is_none() && self.remote(context)?.is_none();
        if is_unknown
            && (context.cache().is_first_time("side-looked-for") || (may_spend && !fetches_all))
        {
            let _ = context.repo.fetch(remote, &[], &self.refspecs(context));
            if context.repo.is_shallow()
                && !self
                    .laid(context)
                    .is_ok_and(|it| it.is_none_or(|it| !it.wants_history))
            {
                let _ = context.repo.fetch(remote, &["--deepen=1000"], &[]);
            }
        }
        Ok(())
    }

    fn local(&self, context: &Context) -> Result<Option<Oid>> {
        let keeper = (!self.is_apart()).then(|| self.keeper());
        first_of(context, [self.own()].into_iter().chain(keeper))
    }

    /// The remote's branch, as it was last fetched by `--sync`.
    pub fn fetched_branch(&self, context: &Context) -> Result<Option<Oid>> {
        first_of(
            context,
            [Self::fetched(context, &format!("to/{}", self.name))],
        )
    }

    /// Its tip on the remote, or its last one there if it was deleted.
    pub fn remote(&self, context: &Context) -> Result<Option<Oid>> {
        let tracking = self.tracked(&self.name).into_iter();
        let fetched =
            ["to", "side"].map(|kind| Self::fetched(context, &format!("{kind}/{}", self.name)));
        first_of(context, tracking.filter(|_| !self.is_synced).chain(fetched))
    }

    fn tracked_source(&self) -> Option<String> {
        self.tracked(&self.upstream.as_ref()?.1)
    }

    /// Where `git fetch` puts a branch of the remote.
    fn tracked(&self, branch: &str) -> Option<String> {
        self.upstream
            .as_ref()
            .map(|(remote, _)| format!("refs/remotes/{remote}/{branch}"))
    }

    fn local_source(&self, context: &Context) -> Result<Option<Oid>> {
        first_of(
            context,
            [format!("refs/heads/{}", self.source)]
                .into_iter()
                .chain(self.tracked_source()),
        )
    }

    fn joined(&self) -> String {
        let kind = if self.is_apart() {
            "joined-apart"
        } else {
            "joined"
        };
        format!("refs/prose/{kind}/{}", self.name)
    }

    fn tips(&self, context: &Context) -> Result<Option<Tips>> {
        let fetched = Self::fetched(context, "upstream");
        let source = if self.is_synced {
            first_of(context, [fetched.clone()])?
        } else {
            self.local_source(context)?
        };
        let Some(source) = source else {
            return Ok(None);
        };
        Ok(Some(Tips {
            source,
            local: self.local(context)?,
            remote: self.remote(context)?,
            is_remote_live: self.is_synced && self.fetched_branch(context)?.is_some(),
            is_kept: first_of(
                context,
                [
                    self.keeper(),
                    Self::fetched(context, &format!("side/{}", self.name)),
                ],
            )?
            .is_some(),
            joined: first_of(context, [self.joined()])?,
            upstream: first_of(
                context,
                self.tracked_source()
                    .into_iter()
                    .chain([fetched])
                    .filter(|_| !self.is_synced),
            )?,
        }))
    }

    /// Its tip as things stand. `None` while the source has no commit.
    pub fn laid(&self, context: &Context) -> Result<Option<Laid>> {
        let Some(tips) = self.tips(context)? else {
            return Ok(None);
        };
        let (cache, objects) = (context.cache(), &context.repo.objects);
        if let Some((_, laid)) = cache
            .load::<(Tips, Laid)>("side")
            .filter(|(known, _)| *known == tips)
            && objects.commit_if_here(laid.commit)?.is_some()
        {
            return Ok(Some(laid));
        }
        let laid = lay::join(&context.repo, self, tips)?;
        // git itself is asked about history, so it must find the commit. A deeper clone may come to another result.
        if objects.persist([laid.commit]).is_ok() && !laid.wants_history {
            cache.save("side", &(tips, &laid));
        }
        Ok(Some(laid))
    }

    /// Fails if a commit would now disturb a person, or take the branch back to older inputs.
    pub(super) fn check(&self, context: &Context) -> Result<()> {
        let repo = &context.repo;
        let here = match &repo.work_dir {
            Some(dir) if self.is_at_head(context)? => Some(dir.display().to_string()),
            _ => None,
        };
        if let Some(dir) = here.or(repo.checkout_of(&self.branch_ref())?) {
            return Err(Blocked::SideCheckedOut(dir).into());
        }
        self.check_source(context)
    }

    /// Whether the work tree is that of the side branch, detached or under any name. Settings, tools and skills are
    /// read from the work tree, so they would be those that were pushed there.
    fn is_at_head(&self, context: &Context) -> Result<bool> {
        let repo = &context.repo;
        let current = repo.branch()?;
        if current == Some(self.branch_ref()) {
            return Ok(true);
        } else if current == Some(format!("refs/heads/{}", self.source)) {
            return Ok(false);
        }
        let (Some(head), Some(tips)) = (repo.resolve("HEAD")?, self.tips(context)?) else {
            return Ok(false);
        };
        let Some(remote) = tips.remote else {
            return Ok(false);
        };
        // A `prose.config` there may have named a source that has this commit.
        if current.is_none()
            && head == remote
            && self
                .remote_default(repo)
                .is_some_and(|it| it != self.source)
        {
            return Ok(true);
        }
        let mut known = vec![tips.source];
        known.extend(tips.upstream.into_iter().chain(self.local_source(context)?));
        Ok(repo.reaches(remote, head)? && !repo.commits_outside(&[head], &known)?.is_empty())
    }

    /// Fails if the local source is behind what the branch follows.
    pub fn check_source(&self, context: &Context) -> Result<()> {
        match self.laid(context)? {
            Some(laid) if laid.is_ahead => Err(Blocked::Behind {
                side: self.name.clone(),
                followed: self.source.clone(),
            }
            .into()),
            _ => Ok(()),
        }
    }

    /// Commits a change on top of `head`, its computed tip, or with no change only that tip. `None` if it has moved.
    pub(super) fn commit(
        &self,
        context: &Context,
        lock: &CommitLock,
        head: Oid,
        change: Option<Change>,
    ) -> Result<Option<Oid>> {
        let Context { repo, settings, .. } = context;
        let (own, remote) = (repo.resolve(&self.own())?, self.remote(context)?);
        let Some(laid) = self.laid(context)?.filter(|laid| laid.commit == head) else {
            return Ok(None);
        };
        let make = |tree, parents: &[Oid], message: &str| {
            store::make_commit(
                repo,
                settings,
                tree,
                parents,
                &self.signed_off(message, laid.source),
            )
        };
        let mut tip = head;
        if laid.is_computed {
            let computed = repo.objects.commit(head)?;
            let message = lay::message(self, &laid.set_aside)
                + &self.made_from(context, &computed.parents)?;
            tip = make(computed.tree, &computed.parents, &message)?;
        }
        let mut reflog = "prose";
        if let Some(Change { tree, message, .. }) = change {
            tip = make(tree, &[tip], message)?;
            reflog = message.lines().next().unwrap_or(reflog);
        }
        repo.objects.persist(
            change
                .and_then(|change| change.also)
                .into_iter()
                .chain([tip]),
        )?;
        let mut edits = vec![RefEdit {
            name: self.own(),
            new: Some(tip),
            expected: Some(own),
        }];
        if !self.is_apart() {
            edits.push(RefEdit::set(self.keeper(), Some(tip)));
        }
        // Only `--sync` can tell a remote that went back from one that is out of date here.
        if let Some(remote) = remote
            && (self.is_synced
                || !repo
                    .resolve(&self.joined())?
                    .map_or(Ok(false), |it| repo.reaches(it, remote))?)
        {
            edits.push(RefEdit::set(self.joined(), Some(remote)));
        }
        match repo.edit_refs(&edits, reflog, &lock.0) {
            Err(_) if repo.resolve(&self.own())? != own => Ok(None),
            moved => Ok(moved.map(|()| Some(tip))?),
        }
    }

    /// Moves the ref where that cannot wait for the next render: the source has dropped a commit that the branch
    /// holds, the two would conflict, or this clone and the remote each have commits that the other lacks.
    /// Also keeps a person's commits.
    pub(super) fn settle(&self, context: &Context) -> Result<()> {
        let repo = &context.repo;
        if let Some(laid) = self.laid(context)?.filter(|laid| laid.is_urgent) {
            self.commit(context, &CommitLock::acquire(repo)?, laid.commit, None)?;
        }
        let Some(own) = repo.resolve(&self.own())?.filter(|_| !self.is_apart()) else {
            return Ok(());
        };
        // The source that the keeper names is believed, and a person may have pulled a commit that names another.
        if repo.resolve(&self.keeper())? != Some(own)
            && lay::footing(&repo.objects, own)?.is_none_or(|footing| footing.name == self.source)
        {
            repo.set_private_ref(&self.keeper(), own, &CommitLock::acquire(repo)?.0)?;
        }
        Ok(())
    }

    /// The local tip, if it holds anything that the remote lacks, and all of it may be pushed.
    pub fn unpushed(&self, context: &Context) -> Result<Option<Oid>> {
        let Some(tips) = self.tips(context)? else {
            return Ok(None);
        };
        let is_unpushed = self.laid(context)?.is_some_and(|laid| laid.is_unpushed);
        Ok(if is_unpushed && !self.is_unshared(context, tips)? {
            tips.local
        } else {
            None
        })
    }

    /// Notes that the remote has taken this tip. One that only puts back a deleted branch may be ahead of the local tip.
    pub fn pushed(&self, context: &Context, tip: Oid) -> Result<()> {
        let mut names = vec![Self::fetched(context, &format!("to/{}", self.name))];
        if let Some(local) = self.local(context)?
            && (local == tip || context.repo.reaches(local, tip)?)
        {
            names.insert(0, self.joined());
        }
        let lock = CommitLock::acquire(&context.repo)?;
        names
            .iter()
            .try_for_each(|name| Ok(context.repo.set_private_ref(name, tip, &lock.0)?))
    }
}

pub(super) struct Change<'m> {
    pub tree: Oid,
    pub message: &'m str,
    /// What this reaches is written to disk along with the commit.
    pub also: Option<Oid>,
}

/// The branch that a rebase or a bisection will return to.
fn branch_left_for_a_while(repo: &Repo) -> Option<String> {
    let read = |file: &&str| std::fs::read_to_string(repo.git_dir.join(file)).ok();
    let name = [
        "rebase-merge/head-name",
        "rebase-apply/head-name",
        "BISECT_START",
    ]
    .iter()
    .find_map(read)?;
    let name = format!(
        "refs/heads/{}",
        name.trim().trim_start_matches("refs/heads/")
    );
    repo.resolve(&name).ok()?.map(|_| name)
}

fn first_of(context: &Context, refs: impl IntoIterator<Item = String>) -> Result<Option<Oid>> {
    Ok(refs
        .into_iter()
        .find_map(|name| context.repo.resolve(&name).transpose())
        .transpose()?)
}
