//! The one place that starts `git`.

use std::ffi::OsStr;
use std::io::{IsTerminal, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::{Error, Oid, Result};

/// Set by git for its hooks, where they describe the user's command and not ours.
const NOT_INHERITED: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_PREFIX",
    "GIT_REFLOG_ACTION",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    git_dir: Option<PathBuf>,
    bare: bool,
}

#[must_use]
pub struct Call {
    command: Command,
    input: Option<Vec<u8>>,
    held_lock: Option<std::fs::File>,
}

impl Git {
    pub(super) fn new(git_dir: &Path, work_dir: Option<&Path>) -> Self {
        Self {
            dir: work_dir.unwrap_or(git_dir).to_owned(),
            git_dir: Some(git_dir.to_owned()),
            bare: work_dir.is_none(),
        }
    }

    /// git as a person would run it in `dir`, which need not be a repository yet.
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
            git_dir: None,
            bare: false,
        }
    }

    /// The files under its directory that git tracks or would offer to add.
    pub fn listed_files(&self) -> Result<Vec<String>> {
        self.command([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ])
        .records()
    }

    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Call {
        let mut command = Command::new("git");
        for name in NOT_INHERITED {
            command.env_remove(name);
        }
        if let Some(git_dir) = &self.git_dir {
            command.env("GIT_DIR", git_dir);
            if !self.bare {
                command.env("GIT_WORK_TREE", &self.dir);
            }
        }
        // We read some of git's messages, so they must be in English.
        command
            .current_dir(&self.dir)
            .env("LANGUAGE", "en")
            .args(args);
        // In a group of its own, git outlives a Ctrl-C or a kill aimed at us, and so never leaves
        // a lock file or half a checkout behind.
        command.process_group(0);
        Call {
            command,
            input: None,
            held_lock: None,
        }
    }
}

impl Call {
    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self
    }

    /// For a command that makes another repository.
    pub fn outside(mut self) -> Self {
        self.command
            .env_remove("GIT_DIR")
            .env_remove("GIT_WORK_TREE");
        self
    }

    /// For a command that may ask for a password, which only the terminal's own group can do.
    pub fn may_prompt(mut self) -> Self {
        if std::io::stderr().is_terminal() {
            self.command
                .process_group(rustix::process::getpgrp().as_raw_nonzero().get());
        }
        self
    }

    /// Gives git our lock as its standard output. If we die, the lock lasts until git is done.
    pub fn holding(mut self, lock: &std::fs::File) -> Self {
        self.held_lock = lock.try_clone().ok();
        self
    }

    /// Starts it with pipes for its input and output, and our lock as its standard error.
    pub fn converse(mut self, lock: &std::fs::File) -> Result<std::process::Child> {
        let lock = lock.try_clone().map_err(Error::io("git"))?;
        self.command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(lock)
            .spawn()
            .map_err(Error::io("git"))
    }

    /// Runs it, whatever its exit status.
    pub fn output(mut self) -> Result<Output> {
        let stdin = if self.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        };
        let stdout = self.held_lock.take().map_or_else(Stdio::piped, Stdio::from);
        let mut child = self
            .command
            .stdin(stdin)
            .stdout(stdout)
            .stderr(Stdio::piped())
            .spawn()
            .map_err(Error::io("git"))?;
        let feed = child.stdin.take().zip(self.input);
        let output = std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                // If git stops reading, its exit status says why.
                scope.spawn(move || stdin.write_all(&input));
            }
            child.wait_with_output()
        });
        output.map_err(Error::io("git"))
    }

    pub fn run(self) -> Result<Vec<u8>> {
        let mut words = self.command.get_args().map(OsStr::to_string_lossy);
        let command = words
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .unwrap_or_default()
            .into_owned();
        match self.output()? {
            output if output.status.success() => Ok(output.stdout),
            output => {
                let stderr = match output.status.signal() {
                    Some(signal_hook::consts::SIGXFSZ) => "File too large".to_owned(),
                    Some(_) => output.status.to_string(),
                    None => String::from_utf8_lossy(&output.stderr).trim().to_owned(),
                };
                Err(Error::Command { command, stderr })
            }
        }
    }

    /// Runs it while `holding` our lock.
    pub fn run_holding(self, lock: &std::fs::File) -> Result<()> {
        self.holding(lock).run().map(drop)
    }

    /// The object ids that it prints, one on each line.
    pub fn ids(self) -> Result<Vec<Oid>> {
        self.text()?.lines().map(str::parse).collect()
    }

    /// Its output, without the final newline.
    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .trim_end_matches('\n')
            .to_owned())
    }

    /// Its output, or `None` where a non-zero exit means "there is none".
    pub fn answer(self) -> Result<Option<String>> {
        match self.text() {
            Err(Error::Command { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    /// The records of a command run with `-z`.
    pub fn records(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.run()?)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }
}
