//! A side branch's source, and the refs that hold its tips here and on the remote.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::trail;
use crate::host::git::{Oid, Repo};
use crate::local::context::Context;
use crate::pure::plan::Blocked;
use crate::store::{Error, Result};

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
    pub(super) is_synced: bool,
}

/// All that the computed tip depends on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Tips {
    pub source: Oid,
    pub local: Option<Oid>,
    pub remote: Option<Oid>,
    /// The branch has not been deleted: on the remote under `--sync`, and otherwise here.
    pub exists: bool,
    /// A pass has kept a tip of it, here or on the remote.
    pub is_kept: bool,
    /// The remote's tip when the local one last took it in.
    pub joined: Option<Oid>,
    /// The source's upstream, as last fetched.
    pub upstream: Option<Oid>,
}

impl Side {
    pub fn new(context: &Context, name: &str, is_synced: bool) -> Result<Self> {
        let Context { repo, settings, .. } = context;
        let current = repo.branch()?.or_else(|| branch_left_for_a_while(repo));
        let current = current.map(|branch| branch.trim_start_matches("refs/heads/").to_owned());
        let mut side = Self {
            name: name.to_owned(),
            source: String::new(),
            apart_ref: format!("refs/prose/to/{}/{name}", repo.worktree_name()),
            is_apart: Arc::default(),
            upstream: repo.upstream(current.as_deref().unwrap_or(name)),
            is_synced,
        };
        let current = current.filter(|branch| branch != name);
        let named = settings.branch.clone().filter(|branch| branch != name);
        // A trunk that is checked out has no source, or is the upstream, and either is said later.
        if side.is_trunk(repo, name) && (named.is_some() || current.is_some()) {
            return Err(Error::NoSide(side.name));
        }
        let mut candidates = match named {
            Some(named) => vec![named],
            None => Vec::from_iter(side.recorded_source(repo, current.as_deref())?),
        };
        // The source may have been renamed since.
        candidates.extend(current);
        if candidates.is_empty() {
            candidates.extend(side.remote_default(repo));
        }
        for candidate in candidates.into_iter().filter(|branch| branch != name) {
            side.upstream = repo.upstream(&candidate);
            side.source = candidate;
            let is_named = settings.branch.as_ref() == Some(&side.source);
            if is_named || side.local_source(repo)?.is_some() {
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
    fn recorded_source(&self, repo: &Repo, current: Option<&str>) -> Result<Option<String>> {
        let name_in = |tip| -> Result<_> {
            let Some(tip) = tip else { return Ok(None) };
            Ok(trail::footing(&repo.objects, tip)?.map(|it| it.name))
        };
        if let followed @ Some(_) = name_in(repo.resolve(&self.keeper())?)? {
            return Ok(followed);
        }
        let tracked = first_of(repo, self.tracked(&self.name))?;
        let Some(name) = name_in(self.local(repo)?.or(self.remote(repo)?).or(tracked))? else {
            return Ok(None);
        };
        if self.is_trunk(repo, &name) || current == Some(&name) || self.upstream.is_none() {
            return Ok(Some(name));
        }
        if current.is_some() && self.tip_of(repo, &name, &name)?.is_none() {
            return Ok(None);
        }
        Err(Blocked::UnknownSource {
            side: self.name.clone(),
            followed: name,
        }
        .into())
    }

    fn is_trunk(&self, repo: &Repo, name: &str) -> bool {
        match self.remote_default(repo) {
            Some(default) => default == name,
            None => ["main", "master"].contains(&name),
        }
    }

    pub(super) fn remote_default(&self, repo: &Repo) -> Option<String> {
        let target = repo.symbolic_target(&self.tracked("HEAD")?).ok()??;
        target.strip_prefix(&self.tracked("")?).map(str::to_owned)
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

    pub(super) fn is_apart(&self) -> bool {
        self.is_apart.load(Ordering::Relaxed)
    }

    pub(super) fn set_apart(&self, is_apart: bool) {
        self.is_apart.store(is_apart, Ordering::Relaxed);
    }

    pub(super) fn unsynced(&self) -> Self {
        Self {
            is_synced: false,
            ..self.clone()
        }
    }

    pub(super) fn joined(&self) -> String {
        let kind = if self.is_apart() { "-apart" } else { "" };
        format!("refs/prose/joined{kind}/{}", self.name)
    }

    /// A commit's message, with the source commit that it is laid over.
    pub fn signed_off(&self, message: &str, source: Oid) -> String {
        let message = message.trim_end();
        format!("{message}\n\n{}{source} {}", trail::SOURCE, self.source)
    }

    /// Holds its last tip, here and on the remote, so that deleting the branch loses nothing.
    pub(super) fn keeper(&self) -> String {
        format!("refs/prose/side/{}", self.name)
    }

    /// The keeper on the remote, and the branch that stands in for it on a server that takes only branches. Each comes
    /// with the ref that it is fetched to.
    pub fn keepers_there(&self, repo: &Repo) -> [(String, String); 2] {
        let spare = format!("{}-kept", self.name);
        [
            (
                self.keeper(),
                Self::fetched(repo, &format!("side/{}", self.name)),
            ),
            (
                format!("refs/heads/{spare}"),
                Self::fetched(repo, &format!("to/{spare}")),
            ),
        ]
    }

    /// Where a fetch puts the remote's refs.
    pub fn fetched(repo: &Repo, name: &str) -> String {
        format!("refs/prose/fetched/{}/{name}", repo.worktree_name())
    }

    pub(super) fn fetched_ref(&self, repo: &Repo) -> String {
        Self::fetched(repo, &format!("to/{}", self.name))
    }

    /// Those for the branch and its keepers. As patterns, refs that are not there yet are no error.
    pub fn refspecs(&self, repo: &Repo) -> [String; 2] {
        let [keeper, _] = self.keepers_there(repo);
        let branch = (self.branch_ref(), self.fetched_ref(repo));
        [branch, keeper].map(|(there, here)| format!("+{there}*:{here}*"))
    }

    pub(super) fn local(&self, repo: &Repo) -> Result<Option<Oid>> {
        let keeper = (!self.is_apart()).then(|| self.keeper());
        first_of(repo, [self.own()].into_iter().chain(keeper))
    }

    /// The remote's branch, as it was last fetched by `--sync`.
    pub fn fetched_branch(&self, repo: &Repo) -> Result<Option<Oid>> {
        Ok(repo.resolve(&self.fetched_ref(repo))?)
    }

    /// Its tip on the remote, or its last one there if it was deleted.
    pub fn remote(&self, repo: &Repo) -> Result<Option<Oid>> {
        let live = self.live_there(repo)?;
        Ok(if live.is_some() {
            live
        } else {
            self.kept_there(repo)?
        })
    }

    fn live_there(&self, repo: &Repo) -> Result<Option<Oid>> {
        let tracking = self.tracked(&self.name).filter(|_| !self.is_synced);
        first_of(repo, tracking.into_iter().chain([self.fetched_ref(repo)]))
    }

    fn kept_there(&self, repo: &Repo) -> Result<Option<Oid>> {
        first_of(repo, self.keepers_there(repo).map(|(_, fetched)| fetched))
    }

    /// Where `git fetch` puts a branch of the remote.
    fn tracked(&self, branch: &str) -> Option<String> {
        let (remote, _) = self.upstream.as_ref()?;
        Some(format!("refs/remotes/{remote}/{branch}"))
    }

    fn source_there(&self) -> &str {
        self.upstream.as_ref().map_or("", |(_, name)| name)
    }

    /// The tip of a local branch, or else of the remote's.
    fn tip_of(&self, repo: &Repo, here: &str, there: &str) -> Result<Option<Oid>> {
        let local = format!("refs/heads/{here}");
        first_of(repo, [local].into_iter().chain(self.tracked(there)))
    }

    pub(super) fn local_source(&self, repo: &Repo) -> Result<Option<Oid>> {
        self.tip_of(repo, &self.source, self.source_there())
    }

    /// `None` while the source has no commit.
    pub(super) fn tips(&self, repo: &Repo) -> Result<Option<Tips>> {
        let fetched = repo.resolve(&Self::fetched(repo, "upstream"))?;
        let source = if self.is_synced {
            fetched
        } else {
            self.local_source(repo)?
        };
        let Some(source) = source else {
            return Ok(None);
        };
        let own = repo.resolve(&self.own())?;
        let kept = repo.resolve(&self.keeper())?;
        let live = self.live_there(repo)?;
        let kept_there = self.kept_there(repo)?;
        let mut tips = Tips {
            source,
            local: own.or(kept.filter(|_| !self.is_apart())),
            remote: live.or(kept_there),
            exists: live.is_some(),
            is_kept: kept.or(kept_there).is_some(),
            joined: repo.resolve(&self.joined())?,
            upstream: None,
        };
        if !self.is_synced {
            tips.exists = own.is_some();
            tips.upstream = first_of(repo, self.tracked(self.source_there()))?.or(fetched);
        }
        Ok(Some(tips))
    }
}

impl Tips {
    /// Commits that the remote has, or had, when `source` is what `--sync` fetched.
    pub fn shared(&self) -> Vec<Oid> {
        let all = [Some(self.source), self.remote, self.joined];
        all.into_iter().flatten().collect()
    }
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

fn first_of(repo: &Repo, refs: impl IntoIterator<Item = String>) -> Result<Option<Oid>> {
    let mut found = refs
        .into_iter()
        .filter_map(|name| repo.resolve(&name).transpose());
    Ok(found.next().transpose()?)
}
