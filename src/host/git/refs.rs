//! Refs: read by gix, or by git where they are in a reftable. git writes all but our private ones.

use super::own_lock::OwnLock;
use super::{Error, Oid, Repo, Result};
use crate::host::disk;

pub const PRIVATE: &str = "refs/prose/kept/";

#[derive(Clone)]
pub struct RefEdit {
    pub name: String,
    /// `None` deletes it.
    pub new: Option<Oid>,
    /// If given, what it must hold now; `Some(None)` means that it must not exist.
    pub expected: Option<Option<Oid>>,
}

impl RefEdit {
    pub fn set(name: impl Into<String>, new: Option<Oid>) -> Self {
        Self {
            name: name.into(),
            new,
            expected: None,
        }
    }
}

impl Repo {
    /// The full name of the current branch, or `None` when `HEAD` is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        self.symbolic_target("HEAD")
    }

    /// The full name of the ref that a symbolic one names.
    pub fn symbolic_target(&self, name: &str) -> Result<Option<String>> {
        if self.reftable {
            return self.git.command(["symbolic-ref", "-q", name]).answer();
        }
        let found = self.gix.refs.try_find(name).map_err(Error::read)?;
        Ok(found.and_then(|found| Some(found.target.try_name()?.as_bstr().to_string())))
    }

    /// What `HEAD` or a full ref name points at.
    pub fn resolve(&self, name: &str) -> Result<Option<Oid>> {
        if self.reftable {
            return self.rev_parse(name);
        }
        match self
            .gix
            .refs
            .try_find(name)
            .map_err(Error::read)?
            .map(|found| found.target)
        {
            Some(gix::refs::Target::Object(id)) => Ok(Some(Oid(id))),
            Some(gix::refs::Target::Symbolic(_)) if name != "HEAD" => self.rev_parse(name),
            Some(gix::refs::Target::Symbolic(target)) => {
                self.resolve(&target.as_bstr().to_string())
            }
            None => Ok(None),
        }
    }

    /// Changes whenever `HEAD` or a branch moves. It starts no process, so it can be asked often.
    pub fn stamp(&self, branch: Option<&str>) -> Result<String> {
        if self.reftable {
            return Ok([&self.git_dir, &self.common_dir]
                .map(|dir| {
                    std::fs::read_to_string(dir.join("reftable/tables.list")).unwrap_or_default()
                })
                .concat());
        }
        let named = branch
            .map(|name| self.resolve(&format!("refs/heads/{name}")))
            .transpose()?;
        Ok(format!(
            "{:?} {:?} {named:?}",
            self.branch()?,
            self.resolve("HEAD")?
        ))
    }

    /// The commit that any revision means to git.
    pub fn rev_parse(&self, revision: &str) -> Result<Option<Oid>> {
        let call = self.git.command([
            "rev-parse",
            "-q",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ]);
        call.answer()?.map(|hex| hex.parse()).transpose()
    }

    /// The refs under a prefix that ends in `/`.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        if self.reftable {
            let lines = self
                .git
                .command(["for-each-ref", "--format=%(objectname) %(refname)", prefix])
                .text()?;
            return lines
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(id, name)| Ok((name.to_owned(), id.parse()?)))
                .collect();
        }
        let platform = self.gix.references().map_err(Error::read)?;
        let direct = |found: gix::Reference| {
            Some((
                found.name().as_bstr().to_string(),
                Oid(found.try_id()?.detach()),
            ))
        };
        Ok(platform
            .prefixed(prefix)
            .map_err(Error::read)?
            .flatten()
            .filter_map(direct)
            .collect())
    }

    /// Makes all the edits or none, durably.
    pub fn edit_refs(&self, edits: &[RefEdit], reflog: &str, lock: &std::fs::File) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.update_ref(reflog)
            .input(self.ref_script(edits) + "commit\0")
            .run_holding(lock)
    }

    pub(super) fn update_ref(&self, reflog: &str) -> super::process::Call {
        let options = [
            "-c",
            "core.fsync=reference",
            "-c",
            "core.filesRefLockTimeout=2000",
        ];
        self.git
            .command(options)
            .args(["update-ref", "-m", reflog, "-z", "--stdin"])
    }

    /// With `start`, input that our death cuts short changes nothing.
    pub(super) fn ref_script(&self, edits: &[RefEdit]) -> String {
        let hex = |id: Option<Oid>| id.unwrap_or(Oid(self.objects.hash_kind().null()));
        let line = |RefEdit {
                        name,
                        new,
                        expected,
                    }: &RefEdit| {
            format!(
                "update {name}\0{}\0{}\0",
                hex(*new),
                expected.map(|id| hex(id).to_string()).unwrap_or_default()
            )
        };
        std::iter::once("start\0".to_owned())
            .chain(edits.iter().map(line))
            .collect()
    }

    /// The full name of one of this work tree's private refs.
    pub fn private_ref(&self, name: &str) -> String {
        format!("{PRIVATE}{}/{name}", self.worktree_name())
    }

    /// Durably points one of our private refs at a commit. The caller's lock keeps out other writers of ours.
    /// A paid render does this three times, so where refs are plain files it starts no process.
    pub fn set_private_ref(&self, name: &str, commit: Oid, lock: &std::fs::File) -> Result<()> {
        let by_git = || self.edit_refs(&[RefEdit::set(name, Some(commit))], "prose", lock);
        if self.reftable || self.config("core.sharedRepository").is_some() {
            return by_git();
        }
        let path = self.common_dir.join(name);
        let dir = path.with_file_name("");
        let own = OwnLock::of(self, &path);
        own.remove_if_ours()?;
        // The lock is made by linking its witness, so there is no moment at which it is ours and cannot be told.
        let take_lock = || {
            let mut file = std::fs::File::create_new(&own.witness)?;
            std::io::Write::write_all(&mut file, format!("{commit}\n").as_bytes())?;
            file.sync_all()?;
            std::fs::create_dir_all(&dir)?;
            std::fs::hard_link(&own.witness, &own.path)
        };
        if take_lock().is_err() {
            // git waits for a lock that is another's, works without hard links, and names any other cause.
            own.forget();
            return by_git();
        }
        let renamed = std::fs::rename(&own.path, &path);
        own.remove_if_ours()?;
        renamed
            .and_then(|()| std::fs::File::open(dir)?.sync_all())
            .map_err(Error::io(&path))
    }

    /// Deletes one of our private refs, which a crash may bring back. git would lock `packed-refs` to do it, and a
    /// command of the person's may need that lock.
    pub fn remove_private_ref(&self, name: &str, lock: &std::fs::File) -> Result<()> {
        if !self.reftable {
            let _ = std::fs::remove_file(self.common_dir.join(name));
        }
        if self.resolve(name)?.is_some() {
            self.edit_refs(&[RefEdit::set(name, None)], "prose", lock)
        } else {
            Ok(())
        }
    }

    /// For the hook that git calls at the end of a `"merge"`, `"rebase"` or `"cherry-pick"`, before it clears up.
    pub fn regard_as_over(&mut self, operation: &'static str) {
        self.over = Some(operation);
    }

    /// The work tree that is on this branch, in a repository that has linked ones.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<String>> {
        if !self.common_dir.join("worktrees").exists() {
            return Ok(None);
        }
        let list = self
            .git
            .command(["worktree", "list", "--porcelain"])
            .text()?;
        let wanted = format!("branch {branch}");
        let is_on_it = |about: &&str| {
            about.lines().any(|line| line == wanted) && !about.contains("\nprunable")
        };
        let found = list.split("\n\n").find(is_on_it);
        Ok(found
            .and_then(|about| about.lines().next()?.strip_prefix("worktree "))
            .map(str::to_owned))
    }

    /// Whether a rebase in any work tree will set this branch when it ends. It fails then if the branch has moved.
    pub fn is_being_rebased(&self, branch: &str) -> bool {
        disk::entries(&self.common_dir.join("worktrees"))
            .chain([self.common_dir.clone()])
            .any(|dir| {
                let lists = [
                    "rebase-merge/head-name",
                    "rebase-merge/update-refs",
                    "rebase-apply/head-name",
                ];
                let mut lists = lists
                    .iter()
                    .filter_map(|file| std::fs::read_to_string(dir.join(file)).ok());
                lists.any(|list| list.lines().any(|line| line == branch))
            })
    }

    /// Whether a squash or a popped stash stopped at a conflict. Neither counts as under way.
    pub fn has_conflicts(&self) -> Result<bool> {
        let may_have = ["SQUASH_MSG", "AUTO_MERGE"]
            .iter()
            .any(|mark| self.git_dir.join(mark).exists());
        Ok(may_have
            && !self
                .git
                .command(["ls-files", "--unmerged"])
                .run()?
                .is_empty())
    }

    /// The operation, such as a merge, that a commit of ours would now disturb.
    pub fn operation_under_way(&self) -> Result<Option<&'static str>> {
        for (mark, operation) in [
            ("rebase-merge", "rebase"),
            ("rebase-apply", "rebase"),
            ("MERGE_HEAD", "merge"),
            ("CHERRY_PICK_HEAD", "cherry-pick"),
            ("REVERT_HEAD", "revert"),
            ("sequencer", "cherry-pick or revert"),
            ("BISECT_LOG", "bisect"),
        ] {
            if self.over.is_some_and(|over| operation.starts_with(over)) {
                continue;
            }
            let is_ref = self.reftable && matches!(mark, "CHERRY_PICK_HEAD" | "REVERT_HEAD");
            if self.git_dir.join(mark).exists() || (is_ref && self.rev_parse(mark)?.is_some()) {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }
}
