//! The only module that knows gix or runs `git`.
//!
//! gix reads, and builds objects. The `git` binary writes refs, the index and the work tree, and
//! does all networking: it alone gets sparse indexes, racy timestamps and reftable right.

mod checkout;
mod config_file;
mod failure;
mod filters;
mod lfs;
mod objects;
mod own_lock;
mod pack;
mod parameters;
mod process;
mod ref_update;
mod refs;
mod remote;
mod repack;
mod signing;
mod tags;
mod tree;
mod version;

use std::path::{Path, PathBuf};

pub use crate::pure::name::join;
pub use checkout::Staged;
pub use config_file::{BadConfigLine, ConfigLine, config_lines};
pub use failure::Obstacle;
pub use filters::Filters;
pub use lfs::LFS_POINTER;
pub use objects::{Commit, Objects, Oid};
pub use process::Git;
pub use ref_update::RefUpdate;
pub use refs::{PRIVATE, RefEdit};
pub use remote::{Push, Pushed};
pub use signing::Signers;
pub use tags::{FETCHED_TAGS, Tag};
pub use tree::{Edits, Entry, File, Mode};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not in a git repository ({0})")]
    NoRepository(String),
    #[error("{} belongs to another user, and its contracts could run any command", .0.display())]
    Untrusted(PathBuf),
    #[error("`git {command}` failed: {stderr}")]
    Command { command: String, stderr: String },
    #[error("git-prose needs git 2.33.1 or later, and this is {0}")]
    TooOld(String),
    #[error("git object {0} is missing; try `git fetch`, or `git fsck`")]
    Missing(Oid),
    #[error("SSH signatures do not work here: {0}")]
    Signing(String),
    #[error("cannot read the repository: {0}")]
    Read(String),
    #[error("{}: {source}", path.display())]
    Io {
        path: PathBuf,
        source: std::io::Error,
    },
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io {
            path: path.into(),
            source,
        }
    }

    fn read(error: impl std::fmt::Display) -> Self {
        Self::Read(format!("{error:#}"))
    }
}

/// Who a commit is by.
#[derive(Clone)]
pub struct Author {
    name: String,
    email: String,
}

impl Author {
    /// Reads `Name <address>`.
    pub fn parse(text: &str) -> Option<Self> {
        let (name, email) = text.strip_suffix('>')?.split_once('<')?;
        let is_plain = |part: &str| {
            part.contains(char::is_alphanumeric)
                && !part.contains(|it: char| it.is_control() || "<>".contains(it))
        };
        (is_plain(name) && is_plain(email)).then(|| Self {
            name: name.trim().to_owned(),
            email: email.trim().to_owned(),
        })
    }
}

pub struct Repo {
    gix: gix::Repository,
    pub git: Git,
    pub objects: Objects,
    /// This work tree's own directory, and the one that all work trees share.
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub work_dir: Option<PathBuf>,
    /// It only stands in for a repository, in a directory that has none.
    pub is_apart: bool,
    reftable: bool,
    /// An operation that is over, though git has not yet removed its marks.
    over: Option<&'static str>,
}

impl Repo {
    /// The repository around `dir`, or the one that `GIT_DIR` names, as in a hook.
    pub fn discover(dir: &Path) -> Result<Self> {
        let mut repo = Self::new(
            gix::ThreadSafeRepository::discover_with_environment_overrides_opts(
                dir,
                Default::default(),
                parameters::apply,
            )
            .map(Into::into),
        )?;
        // Given only `GIT_DIR`, git takes the current directory for the work tree, as in the hooks of a
        // repository made with `--separate-git-dir`. gix finds none, and we would commit as in a bare one.
        let is_not_bare = repo.gix.config_snapshot().boolean("core.bare") == Some(false);
        if repo.work_dir.is_none() && is_not_bare && std::env::var_os("GIT_DIR").is_some() {
            repo.work_dir = Path::new(".")
                .canonicalize()
                .ok()
                .filter(|here| !here.starts_with(&repo.git_dir));
            repo.git = Git::new(&repo.git_dir, repo.work_dir.as_deref());
        }
        Ok(repo)
    }

    /// The repository around `dir`, whatever the environment says.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::new(
            gix::ThreadSafeRepository::discover_opts(dir, Default::default(), parameters::apply)
                .map(Into::into),
        )
    }

    fn new(opened: gix::Result<gix::Repository>) -> Result<Self> {
        let gix = opened.map_err(|error| Error::NoRepository(error.to_string()))?;
        let real = |path: &Path| path.canonicalize().map_err(Error::io(path));
        let git_dir = real(gix.git_dir())?;
        let common_dir = real(gix.common_dir())?;
        if gix.git_dir_trust() != gix::sec::Trust::Full {
            return Err(Error::Untrusted(git_dir));
        }
        let work_dir = gix.workdir().map(real).transpose()?;
        let git = Git::new(&git_dir, work_dir.as_deref());
        let objects = Objects::open(
            common_dir.join("objects"),
            gix.object_hash(),
            promisor(&gix).map(|remote| (git.clone(), remote)),
        )?;
        let reftable = gix
            .config_snapshot()
            .string("extensions.refStorage")
            .is_some_and(|format| format == "reftable");
        Ok(Self {
            gix,
            git,
            objects,
            git_dir,
            common_dir,
            work_dir,
            is_apart: false,
            reftable,
            over: None,
        })
    }

    /// Stands in for a repository around `work_dir`, and keeps all of its own files in `git_dir`.
    pub fn apart(git_dir: &Path, work_dir: &Path) -> Result<Self> {
        if !git_dir.join("info/exclude").exists() {
            let init = ["init", "--quiet", "--bare", "--template="];
            std::fs::create_dir_all(git_dir.join("info")).map_err(Error::io(git_dir))?;
            Git::at(git_dir).command(init).text()?;
            // The directory may be a home, which git must not search for files to add.
            std::fs::write(git_dir.join("info/exclude"), "*\n").map_err(Error::io(git_dir))?;
        }
        let mut repo = Self::new(gix::open(git_dir))?;
        repo.git = Git::new(&repo.git_dir, Some(work_dir));
        repo.work_dir = Some(work_dir.to_owned());
        repo.is_apart = true;
        Ok(repo)
    }

    /// A bare repository in the empty directory `dir` that can read all of our objects, and changes nothing here.
    pub fn scratch(&self, dir: &Path) -> Result<Self> {
        let format = match self.objects.hash_kind() {
            gix::hash::Kind::Sha1 => "",
            _ => "repositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n",
        };
        let config = format!(
            "[user]\nname = git-prose\nemail = git-prose@localhost\n[core]\nbare = true\nhooksPath = /dev/null\n{format}"
        );
        let alternate = self
            .common_dir
            .join("objects")
            .into_os_string()
            .into_encoded_bytes();
        for (path, bytes) in [
            ("HEAD", b"ref: refs/heads/main\n".to_vec()),
            ("config", config.into()),
            ("objects/info/alternates", alternate),
        ] {
            let made = ["refs", "objects/info"]
                .iter()
                .try_for_each(|inner| std::fs::create_dir_all(dir.join(inner)));
            made.and_then(|()| std::fs::write(dir.join(path), bytes))
                .map_err(Error::io(dir))?;
        }
        // In the file, `GIT_CONFIG_COUNT` would outrank these.
        let unsigned = gix::open::Options::default()
            .config_overrides(["commit.gpgSign=false", "prose.sign=false"]);
        let mut scratch = Self::new(gix::open_opts(dir, unsigned))?;
        scratch.objects = self.objects.fork(scratch.common_dir.join("objects"))?;
        Ok(scratch)
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.gix
            .config_snapshot()
            .string(key)
            .map(|value| value.to_string())
    }

    pub fn config_flag(&self, key: &str) -> bool {
        self.gix.config_snapshot().boolean(key).unwrap_or(false)
    }

    /// Every value of a key that may be given several times.
    pub fn config_all(&self, key: &str) -> Vec<String> {
        let values = self
            .gix
            .config_snapshot()
            .plumbing()
            .strings(key)
            .unwrap_or_default();
        values.iter().map(|value| value.to_string()).collect()
    }

    /// Whether `HEAD` or the index has this file of the work tree, or the file that it is a link to.
    pub fn tracks(&self, file: &Path) -> Result<bool> {
        let Some(top) = &self.work_dir else {
            return Ok(false);
        };
        let real = file.canonicalize().map_err(Error::io(file))?;
        let paths = [file, &real]
            .into_iter()
            .filter_map(|path| path.strip_prefix(top).ok()?.to_str());
        // On a disk that ignores case, a committed `.ENV` is the file `.env`.
        let pathspecs = paths.map(|path| format!(":(top,literal,icase){path}"));
        let head = self
            .resolve("HEAD")?
            .map(|commit| format!("--with-tree={commit}"));
        let listing = self
            .git
            .command(["ls-files", "-z"])
            .args(head)
            .args(["--"])
            .args(pathspecs);
        Ok(!listing
            .env("GIT_LITERAL_PATHSPECS", "0")
            .records()?
            .is_empty())
    }

    /// The commits whose parents a shallow clone lacks.
    pub fn shallow_ends(&self) -> Vec<Oid> {
        std::fs::read_to_string(self.common_dir.join("shallow"))
            .unwrap_or_default()
            .lines()
            .filter_map(|hex| hex.parse().ok())
            .collect()
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// Tells this work tree's private refs from those of the others.
    pub fn worktree_name(&self) -> String {
        match self
            .git_dir
            .file_name()
            .filter(|_| self.git_dir != self.common_dir)
        {
            Some(name) => {
                format!(
                    "wt-{}",
                    gix::validate::reference::name_partial_or_sanitize(
                        name.as_encoded_bytes().into()
                    )
                )
            }
            None => "main".to_owned(),
        }
    }

    /// Builds a commit in memory, as the user if they have an identity.
    pub fn commit(&self, tree: Oid, parents: &[Oid], message: &str, unix_time: i64) -> Result<Oid> {
        self.commit_by(None, tree, parents, message, unix_time)
    }

    /// The same with another author, if one is given. The user stays its committer.
    pub fn commit_by(
        &self,
        author: Option<&Author>,
        tree: Oid,
        parents: &[Oid],
        message: &str,
        unix_time: i64,
    ) -> Result<Oid> {
        let commit = gix::objs::Commit {
            tree: tree.0,
            parents: parents.iter().map(|parent| parent.0).collect(),
            author: self.author(author, unix_time),
            committer: self.identity(self.gix.committer(), unix_time),
            encoding: None,
            message: message.into(),
            extra_headers: Vec::new(),
        };
        let mut bytes = Vec::new();
        gix::objs::WriteTo::write_to(&commit, &mut bytes).map_err(Error::read)?;
        self.objects.put(gix::objs::Kind::Commit, bytes)
    }

    /// A copy of a commit with another tree and parent. Its author, date and message stay.
    pub fn commit_again(&self, commit: &Commit, tree: Oid, parent: Oid) -> Result<Oid> {
        let author = Some(Author {
            name: commit.author.clone(),
            email: commit.email.clone(),
        });
        if !self.config_flag("commit.gpgsign") {
            return self.commit_by(
                author.as_ref(),
                tree,
                &[parent],
                &commit.message,
                commit.time,
            );
        }
        self.objects.persist([tree, parent])?;
        self.signed_commit(
            author.as_ref(),
            tree,
            &[parent],
            &commit.message,
            commit.time,
        )
    }

    /// Has git write a signed commit, to disk. Its tree and parents must be there already.
    pub fn signed_commit(
        &self,
        author: Option<&Author>,
        tree: Oid,
        parents: &[Oid],
        message: &str,
        unix_time: i64,
    ) -> Result<Oid> {
        let mut command = self.git.command([
            "-c",
            "core.fsync=loose-object",
            "commit-tree",
            "-S",
            &tree.to_string(),
        ]);
        for parent in parents {
            command = command.args(["-p", &parent.to_string()]);
        }
        let committer = self.identity(self.gix.committer(), unix_time);
        for (role, who) in [
            ("AUTHOR", self.author(author, unix_time)),
            ("COMMITTER", committer),
        ] {
            command = (command.env(&format!("GIT_{role}_NAME"), who.name.to_string()))
                .env(&format!("GIT_{role}_EMAIL"), who.email.to_string())
                .env(
                    &format!("GIT_{role}_DATE"),
                    format!("@{} +0000", who.time.seconds),
                );
        }
        command.input(message).text()?.parse()
    }

    fn author(&self, given: Option<&Author>, unix_time: i64) -> gix::actor::Signature {
        let user = self.identity(self.gix.author(), unix_time);
        let Some(Author { name, email }) = given else {
            return user;
        };
        gix::actor::Signature {
            name: name.as_str().into(),
            email: email.as_str().into(),
            ..user
        }
    }

    fn identity(
        &self,
        configured: Option<gix::Result<gix::actor::SignatureRef>>,
        unix_time: i64,
    ) -> gix::actor::Signature {
        let clean = |text: &[u8]| {
            text.iter()
                .copied()
                .filter(|byte| !b"<>\n".contains(byte))
                .collect::<Vec<_>>()
        };
        let user = configured
            .and_then(Result::ok)
            .map(|who| (clean(who.name), clean(who.email)))
            .filter(|(name, _)| !name.is_empty());
        let (name, email) =
            user.unwrap_or_else(|| (b"git-prose".into(), b"git-prose@localhost".into()));
        gix::actor::Signature {
            name: name.into(),
            email: email.into(),
            time: gix::date::Time::new(unix_time.max(0), 0),
        }
    }
}

/// The remote that a partial clone fetches missing objects from.
fn promisor(repo: &gix::Repository) -> Option<String> {
    let config = repo.config_snapshot();
    let promises =
        |name: &String| config.boolean(format!("remote.{name}.promisor").as_str()) == Some(true);
    let named = config
        .string("extensions.partialClone")
        .map(|name| name.to_string());
    named.or_else(|| {
        repo.remote_names()
            .iter()
            .map(|name| name.to_string())
            .find(promises)
    })
}

pub fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-')
        && gix::validate::reference::branch_name(format!("refs/heads/{name}").as_str().into())
            .is_ok()
}
