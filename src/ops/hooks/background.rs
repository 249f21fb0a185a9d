//! The pass that a hook leaves behind to run agents, so that nobody's `git commit` waits for one.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, test_kill_process};

use super::Hook;
use crate::host::disk;
use crate::host::git::{Error, Repo, Result};
use crate::local::Context;

const MAX_LOG_BYTES: u64 = 1 << 20;
/// git's variables that are the user's own settings. The others describe the command that ran the hook.
const KEPT_VARIABLES: [&str; 6] = [
    "GIT_CONFIG",
    "GIT_COMMITTER_NAME",
    "GIT_COMMITTER_EMAIL",
    "GIT_SSH",
    "GIT_SSL",
    "GIT_EXEC_PATH",
];

/// Starts `hook --background`, and returns the file that it writes to.
pub fn detach(context: &Context, hook: Hook) -> Result<PathBuf> {
    let Context {
        repo,
        root,
        settings,
    } = context;
    let top = repo.top();
    let path = repo.git_dir.join("prose/background.log");
    let start = || {
        if path.metadata().is_ok_and(|meta| meta.len() > MAX_LOG_BYTES) {
            fs::rename(&path, path.with_added_extension("old"))?;
        }
        let mut log = disk::open_to_append(&path)?;
        writeln!(log, "== {} {}", settings.now(), hook.name())?;
        // Whoever started git may be waiting for the end of a pipe that it passed on.
        let mut command = Command::new("sh");
        command
            .args([
                "-c",
                "exec \"$0\" \"$@\" 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-",
            ])
            .arg(std::env::current_exe()?);
        command.args([
            "hook",
            "--background",
            &super::calling_git().unwrap_or(0).to_string(),
        ]);
        command
            .arg("--root")
            .arg(top.join(&root.dir))
            .arg(hook.name());
        let variables = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in variables.filter(|name| name.starts_with("GIT_")) {
            if !KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept)) {
                command.env_remove(name);
            }
        }
        if repo.work_dir.is_some() && !top.join(".git").exists() {
            command
                .env("GIT_DIR", &repo.git_dir)
                .env("GIT_WORK_TREE", top);
        }
        command
            .current_dir(top)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log)
            .spawn()
    };
    start().map_err(Error::io(&path))?;
    Ok(path)
}

/// Leaves the terminal's session, and gives git a while to put back a stash and clear up after itself.
/// `git` is its process, or 0. If it takes longer, the pass makes its own checks.
pub fn outlast_git(repo: &Repo, git: i32) -> Result<()> {
    // This fails only for a process that leads its own group, which no signal to git's will reach.
    let _ = rustix::process::setsid();
    for _ in 0..500 {
        let is_running =
            Pid::from_raw(git.max(0)).is_some_and(|git| test_kill_process(git).is_ok());
        if !is_running && repo.operation_under_way()?.is_none() {
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
