//! git's hooks: putting ours in beside the user's, and what they need to know when they run.

mod amend;
mod background;
mod caller;
mod install;
mod moment;
mod staged;

pub use amend::{Amended, aim_fixup, move_amend, offer_their_message};
pub use background::{detach, outlast_git};
pub use caller::calling_git;
pub use install::{HooksDir, Installed};
pub use moment::{Moment, is_state_branch};
pub use staged::staged_errors;

use crate::host::git::{self, Repo};
use crate::local::Seen;

/// The roots that hooks serve, each relative to the repository's top.
const ROOTS: &str = "prose.hookRoot";
/// Stands for `--on-pull` where a hook manager has the scripts.
const ON_PULL: &str = "prose.onPull";

#[derive(
    Clone, Copy, Debug, PartialEq, clap::ValueEnum, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    PreCommit,
    PrepareCommitMsg,
    PostCommit,
    PostMerge,
    PostRewrite,
    PostCheckout,
    PostReceive,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Git(#[from] git::Error),
    #[error("{} has been replaced since the hooks were installed, and the hook from before is still at {}", hook.display(), kept.display())]
    TwoHooks {
        hook: std::path::PathBuf,
        kept: std::path::PathBuf,
    },
}

impl Hook {
    /// Those that this kind of repository needs.
    pub fn wanted(repo: &Repo, on_pull: bool) -> &'static [Self] {
        match (&repo.work_dir, on_pull) {
            (None, _) => &[Self::PostReceive],
            (_, false) => &[Self::PreCommit, Self::PrepareCommitMsg, Self::PostCommit],
            (_, true) => &[
                Self::PreCommit,
                Self::PrepareCommitMsg,
                Self::PostCommit,
                Self::PostMerge,
                Self::PostRewrite,
                Self::PostCheckout,
            ],
        }
    }

    /// Whether the user has agreed that this hook runs whatever others have pushed.
    pub fn trusts_pushers(self, repo: &Repo) -> bool {
        if self == Self::PostReceive {
            repo.work_dir.is_none()
        } else {
            follows_pulls(repo)
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The roots that `hooks install` was run for; `.` is the top.
pub fn roots(repo: &Repo) -> Vec<String> {
    repo.config_all(ROOTS)
}

pub fn add_root(repo: &Repo, dir: &str) -> git::Result<()> {
    let dir = spelled(dir);
    repo.git
        .command([
            "config",
            "--local",
            "--fixed-value",
            "--replace-all",
            "--",
            ROOTS,
            dir,
            dir,
        ])
        .run()
        .map(drop)
}

/// Takes one root off the list, or all of them. Returns those that are left.
pub fn remove_roots(repo: &Repo, only: Option<&str>) -> git::Result<Vec<String>> {
    let (gone, left): (Vec<_>, _) = roots(repo)
        .into_iter()
        .partition(|dir| only.is_none_or(|only| spelled(only) == dir));
    for dir in std::collections::BTreeSet::from_iter(gone) {
        repo.git
            .command([
                "config",
                "--local",
                "--fixed-value",
                "--unset-all",
                "--",
                ROOTS,
                &dir,
            ])
            .run()?;
    }
    Ok(left)
}

/// Whether the user has agreed to run the commands that other people's commits bring.
fn follows_pulls(repo: &Repo) -> bool {
    repo.config_flag(ON_PULL) || HooksDir::default_of(repo).has_ours(Hook::PostMerge)
}

/// Before a commit: notes if git prepared it from other commits, as `merge --squash` and `cherry-pick -n` do. The
/// reflog will not tell it from one that the user wrote.
pub fn note_borrowing(repo: &Repo) {
    if ["SQUASH_MSG", "MERGE_MSG"]
        .iter()
        .any(|file| repo.git_dir.join(file).exists())
        && let Ok(Some(parent)) = repo.resolve("HEAD")
    {
        let mut seen = Seen::load(repo);
        seen.note_borrowing(parent);
        seen.save();
    }
}

pub fn set_on_pull(repo: &Repo, on_pull: bool) -> git::Result<()> {
    let change: &[&str] = if on_pull {
        &[ON_PULL, "true"]
    } else {
        &["--unset-all", ON_PULL]
    };
    // To unset what is not set fails, and does no harm.
    repo.git
        .command(["config", "--local"])
        .args(change)
        .answer()
        .map(drop)
}

fn spelled(dir: &str) -> &str {
    if dir.is_empty() { "." } else { dir }
}
