//! Finds the git command that a hook runs for, through any shells and hook managers in between.

use std::process::Command;

const MAX_DEPTH: usize = 16;

pub fn calling_git() -> Option<i32> {
    let mut process = rustix::process::getppid()?.as_raw_nonzero().get();
    for _ in 0..MAX_DEPTH {
        let (parent, words) = from_proc(process).or_else(|| from_ps(process))?;
        let is_git = words
            .first()
            .is_some_and(|program| program.rsplit('/').next() == Some("git"));
        // `git prose hook …` is a git process too, and ends when we do.
        if is_git && !words.windows(2).any(|pair| pair == ["prose", "hook"]) {
            return Some(process);
        }
        process = Some(parent).filter(|parent| *parent > 0)?;
    }
    None
}

/// A process's parent and its arguments.
fn from_proc(process: i32) -> Option<(i32, Vec<String>)> {
    let read = |file: &str| {
        Some(
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{process}/{file}")).ok()?)
                .into_owned(),
        )
    };
    // The name before the last parenthesis may hold anything; the state and the parent follow it.
    let parent = read("stat")?
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(1)?
        .parse()
        .ok()?;
    Some((
        parent,
        read("cmdline")?.split('\0').map(str::to_owned).collect(),
    ))
}

/// The same where there is no `/proc`, as on macOS.
fn from_ps(process: i32) -> Option<(i32, Vec<String>)> {
    let output = Command::new("ps")
        .args(["-o", "ppid=", "-o", "args=", "-p", &process.to_string()])
        .output()
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let mut words = text.split_whitespace();
    Some((
        words.next()?.parse().ok()?,
        words.map(str::to_owned).collect(),
    ))
}
