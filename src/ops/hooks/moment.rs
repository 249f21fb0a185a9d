//! Whether the moment at which git calls a hook is one for a pass.

use super::Hook;
use crate::host::git::{Repo, Result};
use crate::host::settings::Settings;
use crate::local::{Branch, Context};

pub enum Moment {
    Pass,
    /// Nothing to do, and nothing to say.
    Skip,
    /// git calls no hook at the end of this rebase, so the pass has to wait for it in the background.
    AfterGit,
    /// A pass is owed, and this is why it cannot run now.
    Later(&'static str),
}

impl Moment {
    /// `args` are git's for the hook, and `pushed` is what it gives `post-receive` to read.
    pub fn of(context: &mut Context, hook: Hook, args: &[String], pushed: &str) -> Result<Self> {
        match (hook, args.first().map(String::as_str)) {
            // A squash moves no branch. The commit that follows has its own hook.
            (Hook::PostMerge, Some("1")) => return Ok(Self::Skip),
            (Hook::PostMerge, _) => context.repo.regard_as_over("merge"),
            (Hook::PostRewrite, Some("rebase")) => context.repo.regard_as_over("rebase"),
            (Hook::PostRewrite, _) => return Ok(Self::Skip),
            (Hook::PostCheckout, _) => {
                let Context { repo, settings, .. } = &*context;
                let is_owed =
                    is_rebasing_state_branch(repo, settings)? && starts_rebase_without_picks(repo)?;
                return Ok(if is_owed { Self::AfterGit } else { Self::Skip });
            }
            (Hook::PostCommit, _)
                if ends_cherry_pick(&context.repo)? && super::follows_pulls(&context.repo) =>
            {
                context.repo.regard_as_over("cherry-pick");
            }
            _ => {}
        }
        let Context { repo, settings, .. } = &*context;
        if hook == Hook::PostRewrite && is_rebasing_state_branch(repo, settings)? {
            return Ok(Self::AfterGit);
        }
        let Ok(target) = Branch::current(context) else {
            return Ok(Self::Skip);
        };
        let followed = target.side.as_ref().map_or(target.name.clone(), |side| {
            format!("refs/heads/{}", side.source)
        });
        let was_pushed = || {
            pushed
                .lines()
                .any(|line| line.split(' ').nth(2) == Some(&followed))
        };
        Ok(match hook {
            _ if repo.operation_under_way()?.is_some()
                || target.tip().is_ok_and(|tip| tip.is_none()) =>
            {
                Self::Skip
            }
            Hook::PostReceive
                if !repo.config_flag("core.bare")
                    || !(pushed.trim().is_empty() || was_pushed()) =>
            {
                Self::Skip
            }
            _ if target.side.is_none() && autostash_has_state(context, hook)? => {
                Self::Later("git is about to put back your edits to state/")
            }
            _ => Self::Pass,
        })
    }
}

pub fn is_state_branch(repo: &Repo, settings: &Settings) -> bool {
    Branch::name_for_state(repo, settings).is_ok()
}

/// Whether the commit just made is the last that a cherry-pick has to make. Its list still holds that one.
fn ends_cherry_pick(repo: &Repo) -> Result<bool> {
    let todo = std::fs::read_to_string(repo.git_dir.join("sequencer/todo")).unwrap_or_default();
    Ok(repo.operation_under_way()? == Some("cherry-pick") && todo.lines().count() <= 1)
}

/// A rebase that only fast-forwards or drops commits rewrites none, and so never calls `post-rewrite`.
fn starts_rebase_without_picks(repo: &Repo) -> Result<bool> {
    const PICKS: [&str; 10] = [
        "pick", "p", "reword", "r", "edit", "e", "squash", "s", "fixup", "f",
    ];
    if let Ok(todo) = std::fs::read(repo.git_dir.join("rebase-merge/git-rebase-todo")) {
        let is_pick = |line: &str| {
            line.split_whitespace()
                .next()
                .is_some_and(|verb| PICKS.contains(&verb))
        };
        return Ok(!String::from_utf8_lossy(&todo).lines().any(is_pick));
    }
    // `rebase --apply` has left no mark yet but its line in the reflog.
    let last_move = repo
        .git
        .command([
            "log",
            "-g",
            "-1",
            "--no-show-signature",
            "--format=%gs",
            "HEAD",
            "--",
        ])
        .answer()?;
    if !last_move.is_some_and(|line| line.contains("(start): checkout ")) {
        return Ok(false);
    }
    let picks = [
        "rev-list",
        "-1",
        "--cherry-pick",
        "--right-only",
        "--no-merges",
        "HEAD...ORIG_HEAD",
        "--",
    ];
    Ok(repo.git.command(picks).run()?.is_empty())
}

/// A rebase works on a detached `HEAD`, and with `--apply` is still there when it calls `post-rewrite`.
fn is_rebasing_state_branch(repo: &Repo, settings: &Settings) -> Result<bool> {
    let Some(branch) = &settings.branch else {
        return Ok(repo.branch()?.is_none());
    };
    Ok(repo.branch()?.is_none()
        && repo.resolve(&format!("refs/heads/{branch}"))? == repo.resolve("ORIG_HEAD")?)
}

/// git applies an autostash after the hook. Edits elsewhere go on top of our commit; these would conflict.
fn autostash_has_state(context: &Context, hook: Hook) -> Result<bool> {
    let Context { repo, root, .. } = context;
    let stash = match hook {
        Hook::PostRewrite => {
            let id = std::fs::read_to_string(repo.git_dir.join("rebase-merge/autostash"));
            id.ok().map(|id| id.trim().parse()).transpose()?
        }
        _ => repo.resolve("MERGE_AUTOSTASH")?,
    };
    let Some(stash) = stash.map(|id| repo.objects.commit(id)).transpose()? else {
        return Ok(false);
    };
    let Some(&base) = stash.parents.first() else {
        return Ok(false);
    };
    let changed = repo
        .objects
        .changed_paths(repo.objects.commit(base)?.tree, stash.tree)?;
    Ok(changed.iter().any(|path| root.is_state(path)))
}
