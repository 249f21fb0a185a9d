//! Keeps a checkout of the side branch from supplying `prose.config`.

use super::refs::Side;
use crate::host::git::Repo;
use crate::host::settings::{Error, Settings};
use crate::pure::id::Instant;

impl Side {
    /// The settings for a root. They are those of the default branch while `HEAD` is the side branch that it names.
    pub fn settings(repo: &Repo, root: &str, now: Option<Instant>) -> Result<Settings, Error> {
        let current = repo.branch()?;
        let current = current
            .as_deref()
            .map(|name| name.trim_start_matches("refs/heads/"));
        let remote = repo
            .upstream(current.unwrap_or("HEAD"))
            .map(|(remote, _)| format!("refs/remotes/{remote}/"));
        let remote = remote.unwrap_or_else(|| "refs/remotes/origin/".to_owned());
        let default = repo.symbolic_target(&format!("{remote}HEAD"))?;
        let default = default
            .as_deref()
            .and_then(|name| name.strip_prefix(&remote));
        let tip_of = |name: &str| match repo.resolve(&format!("refs/heads/{name}"))? {
            None => repo.resolve(&format!("{remote}{name}")),
            local => Ok(local),
        };
        for trunk in default.into_iter().chain(["main", "master"]) {
            if current == Some(trunk) {
                break;
            }
            let Some(tip) = tip_of(trunk)? else { continue };
            // A fault in another branch's file must not stop work on this one.
            let Ok(settings) = Settings::resolve_at(repo, Some(root), now, Some(tip)) else {
                break;
            };
            let Some(to) = &settings.to else { break };
            let is_on_side = match current {
                Some(current) => current == to,
                None => repo.resolve("HEAD")? == repo.resolve(&format!("{remote}{to}"))?,
            };
            if !is_on_side {
                break;
            }
            let source = settings
                .branch
                .as_deref()
                .map(tip_of)
                .transpose()?
                .flatten();
            return Settings::resolve_at(repo, Some(root), now, source.or(Some(tip)));
        }
        Settings::resolve(repo, Some(root), now)
    }
}
