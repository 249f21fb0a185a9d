//! `check`: a shell line that judges what a render left. It runs in a copy of the workspace, so nothing that it writes
//! is published, or seen by a second try.

use std::io;

use super::process::End;
use super::sandbox::Sandbox;
use super::{Cause, Fault, Render, Stop, Workspace, Written};
use crate::host::disk::is_executable;

/// Of what a check printed, the agent is shown this much from the start and from the end.
const SHOWN_BYTES: usize = 4000;

/// The files as the workspace holds them now. Paths that are no files are passed over.
pub(super) fn read_now<'a>(
    workspace: &Workspace,
    paths: impl Iterator<Item = &'a String>,
) -> Vec<Written> {
    let read = |path: &String| {
        let file = workspace.project().join(path);
        Some(Written {
            path: path.clone(),
            bytes: std::fs::read(&file).ok()?,
            executable: is_executable(&file),
        })
    };
    paths.filter_map(read).collect()
}

pub(super) fn run(render: &Render, is_agent: bool) -> Result<(), Stop> {
    let Some(line) = &render.order.intent.runtime.check else {
        return Ok(());
    };
    // An agent has been paid by now, so its render fails where a command's is only deferred.
    let cannot_run = |why: String| {
        let why = format!("its check cannot run: {why}");
        if is_agent {
            Stop::Failed(Fault::new("check_failed", why).because(Cause::CannotCheck))
        } else {
            Stop::Missing(why)
        }
    };
    let copy = copy(render).map_err(|error| cannot_run(error.to_string()))?;
    let sandbox = Sandbox::new(&copy, None, render.order.settings);
    let checker = Render {
        started: render.started,
        sandbox,
        ..Render::new(&copy, render.order).map_err(|why| cannot_run(why.0))?
    };
    let mut process = checker.process("/bin/sh");
    process.command.args(["-c", line]);
    let ran = process.run();
    let printed = render
        .environment
        .secrets
        .redact(&[ran.stdout, ran.stderr].concat());
    let printed = String::from_utf8_lossy(&printed).replace(
        &format!("{}/", copy.dir.display()),
        &format!("{}/", render.workspace.dir.display()),
    );
    let (how, cause) = match ran.end {
        End::Exited(0) => return Ok(()),
        End::Interrupted => return Err(Stop::Interrupted),
        End::NotStarted(why) => return Err(cannot_run(why)),
        End::Exited(127) => {
            let said = printed.lines().last().unwrap_or_default();
            return Err(cannot_run(format!(
                "a program is missing here (exit 127): {said}"
            )));
        }
        End::Exited(status) => (format!("exited with status {status}"), Cause::Other),
        End::Signalled(signal) => (format!("was ended by signal {signal}"), Cause::Other),
        End::TimedOut => (
            "ran past the render's `timeout`".to_owned(),
            Cause::CannotCheck,
        ),
    };
    let message = format!("its check `{}` {how}", crate::pure::text::cut(line, 200));
    Err(Stop::Failed(Fault {
        printed: shortened(printed),
        ..Fault::new("check_failed", message).because(cause)
    }))
}

/// The render may have changed the check's own scripts, so the copy gets those as they were given.
fn copy<'a>(render: &Render<'a>) -> io::Result<Workspace<'a>> {
    let original = render.workspace;
    let copy = render.workspace.scratch.workspace()?;
    for script in &render.scripts {
        copy.put(
            &copy.project().join(&script.path),
            &script.bytes,
            script.executable,
        )?;
    }
    let is_wanted = |entry: &walkdir::DirEntry| {
        ![original.temp(), original.skills(), original.servers()]
            .iter()
            .any(|path| path == entry.path())
            && !entry.file_name().eq_ignore_ascii_case(".git")
    };
    for entry in walkdir::WalkDir::new(&original.dir)
        .into_iter()
        .filter_entry(is_wanted)
    {
        let entry = entry?;
        let target = copy.dir.join(
            entry
                .path()
                .strip_prefix(&original.dir)
                .map_err(io::Error::other)?,
        );
        if target.exists() {
            continue;
        } else if entry.file_type().is_dir() {
            std::fs::create_dir(target)?;
        } else if entry.file_type().is_file() {
            copy.put(
                &target,
                &std::fs::read(entry.path())?,
                is_executable(entry.path()),
            )?;
        }
    }
    Ok(copy)
}

fn shortened(text: String) -> String {
    if text.len() <= 2 * SHOWN_BYTES {
        return text;
    }
    let start = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let end = &text[text.ceil_char_boundary(text.len() - SHOWN_BYTES)..];
    format!("{start}\n[left out]\n{end}")
}
