//! Fetching and pushing, through git, so that the user's credentials and settings apply.

use super::{Error, Oid, Repo, Result};

/// One ref of a push.
pub struct Push {
    pub name: String,
    /// `None` deletes it.
    pub new: Option<Oid>,
    /// For our own refs only: replace it if it holds this. Without a lease it must fast-forward.
    pub lease: Option<Option<Oid>>,
}

impl Push {
    pub fn replacing(name: String, old: Option<Oid>, new: Option<Oid>) -> Self {
        Self {
            name,
            new,
            lease: Some(old),
        }
    }
}

#[derive(Debug)]
pub enum Pushed {
    Done,
    /// Someone else moved a ref first.
    Overtaken,
    /// The server said no, as it does for a protected branch.
    Refused(String),
}

impl Repo {
    /// A server that stalls would hold the pass lock for ever, so unless the user has set one, there is a limit.
    pub fn networked(&self) -> super::process::Call {
        let limit = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];
        self.git.command(
            limit
                .into_iter()
                .filter(|_| self.config("http.lowSpeedTime").is_none()),
        )
    }

    /// Fetches by refspec, pruning what the remote no longer has. A shallow clone stays shallow.
    pub fn fetch(&self, remote: &str, options: &[&str], refspecs: &[String]) -> Result<()> {
        self.fetch_with_tags(remote, &[options, &["--no-tags"]].concat(), refspecs)
    }

    /// The same, with the tags of the commits that this clone then has. git replaces no tag that is here already.
    pub fn fetch_with_tags(
        &self,
        remote: &str,
        options: &[&str],
        refspecs: &[String],
    ) -> Result<()> {
        let fetch = [
            "fetch",
            "-q",
            "--prune",
            // `fetch.pruneTags` would otherwise delete the user's unpushed tags.
            "--no-prune-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
        ];
        let call = self.networked().args(fetch).args(options);
        call.args(["--", remote])
            .args(refspecs)
            .may_prompt()
            .run()?;
        self.objects.reopen()
    }

    /// Pushes all of the refs or none. An `Err` means that the remote did not answer.
    pub fn push(&self, remote: &str, refs: &[Push]) -> Result<Pushed> {
        let hex = |id: Option<Oid>| id.map(|id| id.to_string()).unwrap_or_default();
        // `pre-push` hooks are about the user's own commits, and none of those is pushed.
        let call = self.networked().args([
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--recurse-submodules=no",
        ]);
        let output = call
            .args((refs.len() > 1).then_some("--atomic"))
            .args(refs.iter().filter_map(|push| {
                Some(format!(
                    "--force-with-lease={}:{}",
                    push.name,
                    hex(push.lease?)
                ))
            }))
            .args(["--", remote])
            .args(
                refs.iter()
                    .map(|push| format!("{}:{}", hex(push.new), push.name)),
            )
            .may_prompt()
            .output()?;
        let stdout = String::from_utf8_lossy(&output.stdout);
        let stderr = String::from_utf8_lossy(&output.stderr);
        let rejections: Vec<_> = stdout
            .lines()
            .filter(|line| line.starts_with('!'))
            .collect();
        // A server that loses a race for a ref's lock reports it as its own refusal.
        let raced = [
            "cannot lock ref",
            "incorrect old value",
            "reference already exists",
        ];
        // It says the same of `a` while it has `a/b`, which no second try mends.
        let says = |sign: &str| stderr.contains(sign) || stdout.contains(sign);
        if output.status.success() {
            Ok(Pushed::Done)
        } else if rejections.is_empty() {
            Err(Error::Command {
                command: "push".to_owned(),
                stderr: stderr.trim().to_owned(),
            })
        } else if rejections.iter().any(|line| line.contains("\t[rejected]"))
            || (raced.into_iter().any(says) && !says("exists; cannot create"))
        {
            Ok(Pushed::Overtaken)
        } else {
            let said = stderr
                .lines()
                .filter_map(|line| line.strip_prefix("remote: "))
                .map(str::trim);
            let reasons: Vec<_> = said
                .chain(
                    rejections
                        .iter()
                        .filter_map(|line| line.rsplit('\t').next())
                        .take(1),
                )
                .collect();
            Ok(Pushed::Refused(reasons.join("; ")))
        }
    }

    pub fn merge_base(&self, one: Oid, other: Oid) -> Result<Option<Oid>> {
        self.git
            .command(["merge-base", &one.to_string(), &other.to_string()])
            .answer()?
            .map(|hex| hex.parse())
            .transpose()
    }

    /// Whether `tip` is that commit or descends from it, as far as this clone can see.
    pub fn reaches(&self, tip: Oid, commit: Oid) -> Result<bool> {
        let is_here = || Ok::<_, Error>(self.objects.commit_if_here(commit)?.is_some());
        Ok(tip == commit || (is_here()? && self.merge_base(tip, commit)? == Some(commit)))
    }

    /// The remote that a branch follows, and the name of its branch there.
    pub fn upstream(&self, branch: &str) -> Option<(String, String)> {
        let remote = self
            .config(&format!("branch.{branch}.remote"))
            .filter(|name| name != ".");
        let name = remote
            .as_ref()
            .and_then(|_| self.config(&format!("branch.{branch}.merge")));
        let name = name
            .as_deref()
            .unwrap_or(branch)
            .trim_start_matches("refs/heads/")
            .to_owned();
        Some((
            remote.or_else(|| {
                self.config("remote.origin.url")
                    .map(|_| "origin".to_owned())
            })?,
            name,
        ))
    }

    /// The commits that `tip` has and `known` lacks, newest first.
    pub fn commits_beyond(&self, tip: Oid, known: Oid) -> Result<Vec<Oid>> {
        self.commits_outside(&[tip], &[known])
    }

    /// The commits that some of `tips` have and all of `known` lack, newest first. A commit that this clone lacks is passed over.
    pub fn commits_outside(&self, tips: &[Oid], known: &[Oid]) -> Result<Vec<Oid>> {
        if tips.iter().all(|tip| known.contains(tip)) {
            return Ok(Vec::new());
        }
        let range = tips
            .iter()
            .map(Oid::to_string)
            .chain(known.iter().map(|id| format!("^{id}")));
        self.git
            .command(["rev-list", "--topo-order", "--ignore-missing"])
            .args(range)
            .ids()
    }
}
