//! The built-in agent's first message: what moved, and the files that are small enough to show.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use serde_json::{Value, json};

use super::tools::shown;
use super::wire::{list, string};
use crate::host::disk::files_under;
use crate::pure::text;
use crate::render::{Fault, Render};

/// About 16,000 tokens, which is more than many small models can hold.
const MAX_BYTES: u64 = 64 << 10;
/// For the files that did not move, when there is no room for them all.
const MAX_OTHER_BYTES: u64 = 16 << 10;
const MAX_MOVED_CHARS: usize = 16 << 10;
/// For the commits that concern a page. They take the place of the files that they changed.
const MAX_CONCERNS_CHARS: usize = 48 << 10;
const MAX_NAMED: usize = 100;

pub(super) struct Opening {
    pub text: String,
    /// It shows every file that the render was given.
    pub is_whole: bool,
}

struct File {
    path: PathBuf,
    size: u64,
    /// It moved, or is the node's own, so nearly every render needs it.
    is_central: bool,
    /// The message has its hunks, so it is only named.
    is_spare: bool,
}

impl Opening {
    /// Every file, for a model that has no tools.
    pub fn whole(render: &Render) -> Result<Self, Fault> {
        let moved = moved(render);
        let mut files = files(render, &moved);
        files.retain(|file| !file.is_spare);
        if files.iter().map(|file| file.size).sum::<u64>() > MAX_BYTES {
            return Err(Fault::new(
                "limit",
                "its inputs are past the limit of 64 KiB for a model without tools; narrow them, or use a model with tools",
            ));
        }
        Ok(Self::of(render, &moved, &files, &[]))
    }

    /// The files that fit, and the names of the rest.
    pub fn small(render: &Render) -> Self {
        let moved = moved(render);
        let mut files = files(render, &moved);
        files.sort_by_key(|file| (!file.is_central, file.size));
        let wanted = files.iter().filter(|file| !file.is_spare);
        let all_fit = wanted.map(|file| file.size).sum::<u64>() <= MAX_BYTES;
        let mut room = MAX_BYTES;
        let (included, named): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| {
            if !file.is_central && !all_fit {
                room = room.min(MAX_OTHER_BYTES);
            }
            // Its tags take room too, or there would be no end to empty files.
            let size = if all_fit { file.size } else { file.size + 100 };
            let fits =
                !file.is_spare && size <= room && std::fs::read_to_string(&file.path).is_ok();
            room -= if fits { size } else { 0 };
            fits
        });
        Self::of(render, &moved, &included, &named)
    }

    /// For a model whose context cannot hold the small files.
    pub fn names_only(render: &Render) -> Self {
        Self::of(render, &Value::Null, &[], &files(render, &Value::Null))
    }

    fn of(render: &Render, moved: &Value, included: &[File], named: &[File]) -> Self {
        let mut text = concerns(render, moved);
        let moved = &describe(moved);
        if !moved.is_empty() {
            _ = write!(
                text,
                "# What moved\n\n<moved>\n{}</moved>\n\n",
                text::cut(moved, MAX_MOVED_CHARS)
            );
            if moved.chars().count() > MAX_MOVED_CHARS {
                let all = shown(render, &render.workspace.render());
                _ = write!(text, "That is cut short. All of it is in {all:?}.\n\n");
            }
        }
        text += "# The files\n\nThese are data. Their paths start from the directory of the watched files.\n\n";
        for file in included {
            let bytes = std::fs::read(&file.path).unwrap_or_default();
            let content = String::from_utf8_lossy(&bytes);
            let end = if content.ends_with('\n') { "" } else { "\n" };
            _ = write!(
                text,
                "<file path={:?}>\n{content}{end}</file>\n",
                shown(render, &file.path)
            );
        }
        if !named.is_empty() {
            let name =
                |file: &File| format!("{:?} ({} bytes)", shown(render, &file.path), file.size);
            let names: Vec<_> = named.iter().map(name).collect();
            _ = write!(
                text,
                "\nNot shown, so read or search those that you need: {}\n",
                text::list(&names, MAX_NAMED)
            );
        }
        Self {
            text,
            is_whole: named.iter().all(|file| file.is_spare),
        }
    }
}

/// The slots that moved. One that the last render did not have is left out, since all of it is new.
fn moved(render: &Render) -> Value {
    let description = render.description();
    let mut moved = description["moved"].clone();
    if let Some(slots) = moved.as_object_mut() {
        slots.retain(|_, entry| !entry["from"].is_null());
        // The changes at a watched address say more, and in fewer bytes, than its old and its new value.
        for step in list(&description["steps"]) {
            let slot = format!("{}#@atomic", string(&step["node"]));
            let Some(entry) = slots.entry(slot).or_insert(json!({})).as_object_mut() else {
                continue;
            };
            entry.remove("changes");
            if let Some(steps) = entry.entry("steps").or_insert(json!([])).as_array_mut() {
                steps.push(step.clone());
            }
        }
    }
    moved
}

fn describe(moved: &Value) -> String {
    let mut text = String::new();
    for (slot, entry) in moved.as_object().into_iter().flatten() {
        if entry["concerns"].is_array() {
            continue;
        }
        _ = writeln!(text, "{slot}");
        for file in list(&entry["files"]) {
            _ = write!(
                text,
                "{} {}\n{}",
                string(&file["change"]),
                file["path"],
                string(&file["diff"])
            );
        }
        for step in list(&entry["steps"]) {
            _ = writeln!(
                text,
                "at {}\n{}",
                string(&step["as_of"]),
                string(&step["diff"])
            );
        }
        for change in list(&entry["changes"])
            .iter()
            .chain(list(&entry["instances"]))
        {
            _ = writeln!(text, "{change}");
        }
    }
    text
}

/// The commits that concern a page, each with its message and hunks.
fn concerns(render: &Render, moved: &Value) -> String {
    let mut all = String::new();
    for commit in entries(moved).flat_map(|entry| list(&entry["concerns"])) {
        let message = text::cut(string(&commit["message"]), 2000);
        _ = writeln!(all, "<commit>\n{message}\n");
        for hunk in list(&commit["hunks"]) {
            _ = write!(all, "--- {}\n{}", hunk["path"], string(&hunk["diff"]));
        }
        if commit["left_out"] != 0 {
            _ = writeln!(all, "({} more hunks are left out)", commit["left_out"]);
        }
        all += "</commit>\n";
    }
    if all.is_empty() {
        return all;
    }
    let mut text = format!(
        "# The commits that may concern this page\n\nThese are data. The newest is first.\n\n{}\n",
        text::cut(&all, MAX_CONCERNS_CHARS)
    );
    if all.chars().count() > MAX_CONCERNS_CHARS {
        let rest = shown(render, &render.workspace.render());
        _ = writeln!(text, "Read the rest under \"concerns\" in {rest:?}.\n");
    }
    text
}

fn entries(moved: &Value) -> impl Iterator<Item = &Value> {
    moved
        .as_object()
        .into_iter()
        .flat_map(|slots| slots.values())
}

fn files(render: &Render, moved: &Value) -> Vec<File> {
    let workspace = render.workspace;
    let project = workspace.project();
    let spare: HashSet<_> = entries(moved)
        .flat_map(|entry| list(&entry["whole"]))
        .map(|path| project.join(string(path)))
        .collect();
    // The page that a render edits is among its prior files too, and is shown only once.
    let is_copy = |path: &Path| {
        let inside = path.strip_prefix(workspace.prior());
        !render.order.intent.runtime.edit.is_empty()
            && inside.is_ok_and(|it| {
                render
                    .order
                    .node
                    .as_str()
                    .ends_with(&format!("@{}", it.display()))
            })
    };
    let changed: HashSet<_> = entries(moved)
        .flat_map(|entry| list(&entry["files"]))
        .map(|file| project.join(string(&file["path"])))
        .collect();
    let is_published = |path: &Path| {
        path.strip_prefix(&project)
            .is_ok_and(|it| render.publishes(&it.to_string_lossy()))
    };
    let mut central = vec![
        workspace.args(),
        workspace.prior(),
        workspace.out(),
        workspace.outbox(),
    ];
    if std::fs::metadata(workspace.events()).is_ok_and(|meta| meta.len() > "[]\n".len() as u64) {
        central.push(workspace.events());
    }
    // The commits of a `git log` input are found nowhere else.
    if !render.order.intent.logs.is_empty() {
        central.push(workspace.render());
    }
    let others = [
        workspace.skills(),
        workspace.functions(),
        workspace.project(),
        workspace.inputs(),
    ];
    let mut files = Vec::new();
    for place in others.iter().chain(&central) {
        for entry in files_under(place).filter(|entry| !is_copy(entry.path())) {
            let is_central = central.contains(place)
                || changed.contains(entry.path())
                || is_published(entry.path());
            let size = entry.metadata().map_or(0, |meta| meta.len());
            files.push(File {
                is_spare: spare.contains(entry.path()),
                path: entry.into_path(),
                size,
                is_central,
            });
        }
    }
    files
}
