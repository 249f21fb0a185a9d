//! Refs: read by gix, or by git where they are in a reftable. git writes all but our private ones.

use super::{Error, Oid, Repo, Result};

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
        Self { name: name.into(), new, expected: None }
    }
}

impl Repo {
    /// The full name of the current branch, or `None` when `HEAD` is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        if self.reftable {
            return self.git.command(["symbolic-ref", "-q", "HEAD"]).answer();
        }
        let head = self.gix.refs.find("HEAD").map_err(Error::read)?;
        Ok(head.target.try_name().map(|name| name.as_bstr().to_string()))
    }

    /// What `HEAD` or a full ref name points at.
    pub fn resolve(&self, name: &str) -> Result<Option<Oid>> {
        if self.reftable {
            return self.rev_parse(name);
        }
        match self.gix.refs.try_find(name).map_err(Error::read)?.map(|found| found.target) {
            Some(gix::refs::Target::Object(id)) => Ok(Some(Oid(id))),
            Some(gix::refs::Target::Symbolic(_)) if name != "HEAD" => self.rev_parse(name),
            Some(gix::refs::Target::Symbolic(target)) => self.resolve(&target.as_bstr().to_string()),
            None => Ok(None),
        }
    }

    /// Changes whenever `HEAD` or a branch moves. It starts no process, so it can be asked often.
    pub fn stamp(&self, branch: Option<&str>) -> Result<String> {
        if self.reftable {
            return Ok([&self.git_dir, &self.common_dir]
                .map(|dir| std::fs::read_to_string(dir.join("reftable/tables.list")).unwrap_or_default())
                .concat());
        }
        let named = branch.map(|name| self.resolve(&format!("refs/heads/{name}"))).transpose()?;
        Ok(format!("{:?} {:?} {named:?}", self.branch()?, self.resolve("HEAD")?))
    }

    /// The commit that any revision means to git.
    pub fn rev_parse(&self, revision: &str) -> Result<Option<Oid>> {
        let call =
            self.git.command(["rev-parse", "-q", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
        call.answer()?.map(|hex| hex.parse()).transpose()
    }

    /// The refs under a prefix that ends in `/`.
    pub fn refs_under(&self, prefix: &str) -> Result<Vec<(String, Oid)>> {
        if self.reftable {
            let lines = self.git.command(["for-each-ref", "--format=%(objectname) %(refname)", prefix]).text()?;
            return lines
                .lines()
                .filter_map(|line| line.split_once(' '))
                .map(|(id, name)| Ok((name.to_owned(), id.parse()?)))
                .collect();
        }
        let platform = self.gix.references().map_err(Error::read)?;
        let direct = |found: gix::Reference| Some((found.name().as_bstr().to_string(), Oid(found.try_id()?.detach())));
        Ok(platform.prefixed(prefix).map_err(Error::read)?.flatten().filter_map(direct).collect())
    }

    /// Makes all the edits or none, durably.
    pub fn edit_refs(&self, edits: &[RefEdit], reflog: &str, lock: &std::fs::File) -> Result<()> {
        if edits.is_empty() {
            return Ok(());
        }
        self.update_ref(reflog).input(self.ref_script(edits) + "commit\0").holding(lock).run().map(drop)
    }

    pub(super) fn update_ref(&self, reflog: &str) -> super::process::Call {
        let options = ["-c", "core.fsync=reference", "-c", "core.filesRefLockTimeout=2000"];
        self.git.command(options).args(["update-ref", "-m", reflog, "-z", "--stdin"])
    }

    /// With `start`, input that our death cuts short changes nothing.
    pub(super) fn ref_script(&self, edits: &[RefEdit]) -> String {
        let hex = |id: Option<Oid>| id.unwrap_or(Oid(self.objects.hash_kind().null()));
        let line = |RefEdit { name, new, expected }: &RefEdit| {
            format!("update {name}\0{}\0{}\0", hex(*new), expected.map(|id| hex(id).to_string()).unwrap_or_default())
        };
        std::iter::once("start\0".to_owned()).chain(edits.iter().map(line)).collect()
    }

    /// Durably points one of our private refs at a commit. The caller's lock keeps out other writers of ours.
    /// A paid render does this three times, so where refs are plain files it starts no process.
    pub fn set_private_ref(&self, name: &str, commit: Oid, lock: &std::fs::File) -> Result<()> {
        if self.reftable || self.config("core.sharedRepository").is_some() {
            return self.edit_refs(&[RefEdit::set(name, Some(commit))], "prose", lock);
        }
        let (path, locked) = (self.common_dir.join(name), self.common_dir.join(format!("{name}.lock")));
        let write = || {
            let dir = path.with_file_name("");
            let create = || std::fs::create_dir_all(&dir).and_then(|()| std::fs::File::create_new(&locked));
            // `git pack-refs` holds this lock for a moment. One that stays is our own, from a crash.
            let mut created = create();
            for tries in (0..100).rev() {
                if created.as_ref().is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists) {
                    if tries == 0 {
                        std::fs::remove_file(&locked)?
                    } else {
                        std::thread::sleep(std::time::Duration::from_millis(10))
                    }
                    created = create();
                }
            }
            let mut file = created?;
            let written =
                std::io::Write::write_all(&mut file, format!("{commit}\n").as_bytes()).and_then(|()| file.sync_all());
            written
                .and_then(|()| std::fs::rename(&locked, &path))
                .inspect_err(|_| drop(std::fs::remove_file(&locked)))?;
            std::fs::File::open(dir)?.sync_all()
        };
        write().map_err(Error::io(&path))
    }

    /// For the hook that git calls at the end of a `"merge"` or `"rebase"`, before it clears up.
    pub fn regard_as_over(&mut self, operation: &'static str) {
        self.over = Some(operation);
    }

    /// The work tree that is on this branch, in a repository that has linked ones.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<String>> {
        if !self.common_dir.join("worktrees").exists() {
            return Ok(None);
        }
        let (list, wanted) =
            (self.git.command(["worktree", "list", "--porcelain"]).text()?, format!("branch {branch}"));
        let is_on_it = |about: &&str| about.lines().any(|line| line == wanted) && !about.contains("\nprunable");
        let found = list.split("\n\n").find(is_on_it);
        Ok(found.and_then(|about| about.lines().next()?.strip_prefix("worktree ")).map(str::to_owned))
    }

    /// Whether a squash or a popped stash stopped at a conflict. Neither counts as under way.
    pub fn has_conflicts(&self) -> Result<bool> {
        let may_have = ["SQUASH_MSG", "AUTO_MERGE"].iter().any(|mark| self.git_dir.join(mark).exists());
        Ok(may_have && !self.git.command(["ls-files", "--unmerged"]).run()?.is_empty())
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
            if self.over == Some(operation) {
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
