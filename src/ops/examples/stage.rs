//! Plays a story's steps in a new repository, where none of the user's settings reach.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::Example;
use super::story::Step;
use crate::host::git::{Error, Result};
use crate::pure::id::Instant;

/// Variables that could change what git or a pass does, or where.
const SHUT_OUT: [&str; 4] = ["GIT_", "OPENPROSE_", "PROSE_", "XDG_CONFIG_HOME"];
/// The empty `prose.branch` overrides a global one, for when the user explores.
const SET_UP: &str =
    "git init -q && git symbolic-ref HEAD refs/heads/main && git config prose.branch ''";

pub struct Stage {
    dir: PathBuf,
    /// Stands in for the home directory, and holds the clone and a link to this binary.
    scratch: TempDir,
    now: Instant,
}

pub struct Played {
    /// `None` if a signal ended it.
    pub exit: Option<i32>,
    /// Standard output and error, as a terminal would show them.
    pub output: String,
}

impl Stage {
    /// Makes the empty directory `dir` a repository with the example's files. The story ends at `now`.
    pub fn set(example: &Example, dir: &Path, now: Instant) -> Result<Self> {
        let temp = std::path::absolute(std::env::temp_dir()).map_err(Error::io("TMPDIR"))?;
        let scratch = tempfile::tempdir_in(&temp).map_err(Error::io(temp))?;
        let link = scratch.path().join("git-prose");
        std::env::current_exe()
            .and_then(|binary| std::os::unix::fs::symlink(binary, &link))
            .map_err(Error::io(link))?;
        let stage = Self {
            dir: dir.to_owned(),
            scratch,
            now,
        };
        match stage.play(&Step {
            command: SET_UP,
            ..Step::default()
        })? {
            Played { exit: Some(0), .. } => example
                .files()
                .iter()
                .try_for_each(|file| file.create_in(dir))
                .map(|()| stage),
            Played {
                exit: Some(127), ..
            } => Err(Error::io("git")(std::io::ErrorKind::NotFound.into())),
            Played { output, .. } => Err(Error::Command {
                command: "init".to_owned(),
                stderr: output,
            }),
        }
    }

    pub fn play(&self, step: &Step) -> Result<Played> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &format!("exec 2>&1; {}", step.command)])
            .current_dir(&self.dir)
            .stdin(Stdio::null());
        for (name, _) in std::env::vars_os().filter(|(name, _)| name != "GIT_EXEC_PATH") {
            if SHUT_OUT
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            {
                shell.env_remove(name);
            }
        }
        let now = self
            .now
            .plus(0i64.saturating_sub_unsigned(step.seconds_ago));
        shell
            .env("PATH", self.path())
            .env("HOME", self.scratch.path())
            .env("CLONE", self.scratch.path().join("clone"));
        shell
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("OPENPROSE_NOW", now.to_string());
        for role in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{role}_NAME"), "git-prose")
                .env(format!("GIT_{role}_EMAIL"), "git-prose@localhost");
            shell.env(
                format!("GIT_{role}_DATE"),
                format!("@{} +0000", now.unix().max(0)),
            );
        }
        let done = shell.output().map_err(Error::io("/bin/sh"))?;
        Ok(Played {
            exit: done.status.code(),
            output: String::from_utf8_lossy(&done.stdout).into(),
        })
    }

    /// With the link first, `git prose` is this very binary, installed or not.
    fn path(&self) -> OsString {
        let rest = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        [self.scratch.path().as_os_str(), &rest].join(":".as_ref())
    }
}
