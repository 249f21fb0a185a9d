//! The part of the gate that looks at files: what a render left in `PROSE_OUT`, and under its `publish` globs.

pub(super) mod vetting;

use foldhash::HashMap;

use super::{Fault, Order, Render, Workspace};
use crate::pure::id::Digest;
use crate::pure::truth::{Packed, json};
use crate::pure::{name, text};

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;

pub struct Written {
    pub path: String,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

pub(super) struct Collected {
    pub truth: Packed,
    pub projections: Vec<(String, Vec<u8>)>,
    pub files: Vec<Written>,
    pub warnings: Vec<String>,
}

/// The files of the project that a render started with, each with its hash if it may be published.
pub(super) struct Found(HashMap<String, Option<Digest>>);

impl Found {
    pub fn in_project(workspace: &Workspace, is_output: impl Fn(&str) -> bool) -> Self {
        let dir = workspace.project();
        let file = |entry: walkdir::DirEntry| {
            let path = entry
                .path()
                .strip_prefix(&dir)
                .ok()?
                .to_str()
                .filter(|_| entry.file_type().is_file())?;
            let bytes = is_output(path)
                .then(|| std::fs::read(entry.path()).ok())
                .flatten();
            Some((path.to_owned(), bytes.map(Digest::of)))
        };
        Self(
            walkdir::WalkDir::new(&dir)
                .into_iter()
                .flatten()
                .filter_map(file)
                .collect(),
        )
    }

    /// What the render did in the place of leaving a page, if it left none.
    pub fn lack(&self, render: &Render, files: &[Written]) -> Option<String> {
        if files.iter().all(|file| file.bytes.trim_ascii().is_empty()) {
            return Some(
                if files.is_empty() {
                    "left no file"
                } else {
                    "left only empty files"
                }
                .to_owned(),
            );
        } else if files
            .iter()
            .any(|file| self.0.get(&file.path) != Some(&Some(Digest::of(&file.bytes))))
        {
            return None;
        }
        let is_page = |path: &str| {
            files
                .iter()
                .any(|file| file.path.rsplit('/').next() == path.rsplit('/').next())
        };
        let now = Self::in_project(render.workspace, |_| false).0.into_keys();
        let stray = now
            .filter(|path| !self.0.contains_key(path) && is_page(path))
            .min()?;
        Some(format!("wrote `{stray}`, and changed no file"))
    }
}

/// `printed` stands in for a missing `truth.json`, and is given only for a command.
pub(super) fn collect(render: &Render, printed: Option<&[u8]>) -> Result<Collected, Fault> {
    let workspace = render.workspace;
    let secrets = &render.environment.secrets;
    let publishes = !render.order.intent.runtime.publish.is_empty();
    let mut ignored = Vec::new();
    let mut outputs = if publishes {
        read_files(&workspace.project(), Some(render), &mut ignored)?
    } else {
        Vec::new()
    };
    // An input that lies under those globs, and is as it was given, was not written.
    let given: HashMap<_, _> = render
        .order
        .given
        .iter()
        .filter_map(|(path, hash)| Some((path, (*hash)?)))
        .collect();
    outputs.retain(|file| {
        given
            .get(&file.path)
            .is_none_or(|hash| *hash != Digest::of(&file.bytes))
    });
    let listed = || {
        json::line(
            &serde_json::json!({ "files": outputs.iter().map(|file| (&file.path, Digest::of(&file.bytes))).collect::<std::collections::BTreeMap<_, _>>() }),
        )
    };
    let listed = (publishes && printed.is_some()).then(listed);
    let mut files: Vec<_> = read_files(&workspace.out(), None, &mut ignored)?
        .into_iter()
        .map(|file| (file.path, file.bytes))
        .collect();
    let written = files
        .iter()
        .position(|(path, _)| path == "truth.json")
        .map(|at| files.swap_remove(at).1);
    let (what, bytes) = match (
        &written,
        printed.filter(|printed| !printed.trim_ascii().is_empty()),
    ) {
        (Some(bytes), _) => ("truth.json", &bytes[..]),
        (None, Some(bytes)) => ("the printed truth", bytes),
        (None, None) if let Some(listed) = &listed => ("the list of its files", &listed[..]),
        (None, None) => {
            return Err(Fault::new(
                "truth_missing",
                "the render wrote no truth; write a JSON object to $PROSE_OUT/truth.json",
            ));
        }
    };
    let truth = json::pack_truth(bytes).map_err(|error| {
        let code = if error.is_limit() {
            "limit"
        } else {
            "truth_invalid"
        };
        Fault::new(code, format!("{what} {error}"))
    })?;
    drop(written);
    // The truth is searched as it will be stored, whatever escapes the render chose.
    let stored = json::line(&truth);
    let mut warnings = Vec::new();
    if !ignored.is_empty() {
        warnings.push(render.scrub(&format!(
            "left out {}, which .gitignore names",
            text::list(&ignored, 3)
        )));
    }
    let published = outputs.iter().map(|file| (&file.path[..], &file.bytes));
    for (path, bytes) in files
        .iter()
        .map(|(path, bytes)| (&path[..], bytes))
        .chain(published)
        .chain([("truth.json", &stored)])
    {
        if let Some(name) = secrets
            .find(path.as_bytes())
            .or_else(|| secrets.find(bytes))
        {
            return Err(Fault::new(
                "secret",
                format!("{path} holds the value of {name}; leave it out, since state is committed"),
            ));
        }
    }
    if let Some(originals) = workspace.originals.get() {
        originals.vet(render, &outputs, &files)?;
    }
    if memchr::memmem::find(&stored, workspace.dir.as_os_str().as_encoded_bytes()).is_some() {
        warnings.push(
            "its truth holds the workspace's path, so it will move on every render; write relative paths".to_owned(),
        );
    }
    Ok(Collected {
        truth,
        projections: files,
        files: outputs,
        warnings,
    })
}

/// All under `out`, or only what this render may publish. The names of what it leaves out go into `ignored`.
fn read_files(
    out: &std::path::Path,
    only: Option<&Render>,
    ignored: &mut Vec<String>,
) -> Result<Vec<Written>, Fault> {
    let invalid = |message: String| Fault::new("output_invalid", message);
    let mut found = Vec::new();
    let mut bytes = 0;
    let mut folded = HashMap::default();
    folded.extend(
        only.is_none()
            .then(|| ("truth.json".to_owned(), "truth.json".to_owned())),
    );
    for entry in walkdir::WalkDir::new(out)
        .min_depth(1)
        .follow_root_links(false)
        .sort_by_file_name()
    {
        let entry =
            entry.map_err(|error| invalid(format!("its output cannot be read: {error}")))?;
        let relative = entry.path().strip_prefix(out).unwrap_or(entry.path());
        let path = name::from_bytes(relative.as_os_str().as_encoded_bytes()).into_owned();
        let is_dir = entry.file_type().is_dir();
        // A link where a directory of the output should be would hide all that was written through it.
        let leads_there = |render: &Render| {
            entry.path_is_symlink()
                && render
                    .order
                    .intent
                    .runtime
                    .publish
                    .iter()
                    .any(|glob| crate::pure::glob::Glob(glob).goes_through(&path))
        };
        if only.is_some_and(|render| is_dir || !(render.publishes(&path) || leads_there(render))) {
            continue;
        }
        if let Some(Order {
            is_ignored: Some(is_ignored),
            given,
            ..
        }) = only.map(|render| render.order)
            && is_ignored(&path)
            && given.iter().all(|(known, _)| *known != path)
        {
            ignored.push(name::shown(&path).to_string());
            continue;
        }
        if !name::is_text(&path) {
            return Err(invalid(format!(
                "the name `{}` is not UTF-8; choose one that is",
                name::shown(&path)
            )));
        }
        if !relative.to_str().is_some_and(name::is_publishable_name) {
            return Err(invalid(format!(
                "`{path}` is a name that not every checkout can hold; choose a short, plain one"
            )));
        }
        if let Some(twin) = folded
            .insert(path.to_lowercase(), path.clone())
            .filter(|twin| *twin != path)
        {
            return Err(invalid(format!(
                "`{path}` and `{twin}` differ only in case, which some disks cannot tell apart"
            )));
        }
        if is_dir && path != "truth.json" {
            continue;
        } else if !entry.file_type().is_file() {
            return Err(invalid(format!(
                "`{path}` is not a plain file; copy what it points to instead"
            )));
        }
        let (size, mode) = entry.path().symlink_metadata().map_or((0, 0), |meta| {
            (meta.len(), std::os::unix::fs::MetadataExt::mode(&meta))
        });
        bytes += size;
        if path == "truth.json" && size > json::MAX_TRUTH_BYTES as u64 {
            return Err(Fault::new(
                "limit",
                format!("truth.json {}", json::Error::TooLarge),
            ));
        } else if found.len() == MAX_FILES || bytes > MAX_BYTES {
            return Err(Fault::new(
                "limit",
                "the render's output is past the limit of 10,000 files and 64 MiB",
            ));
        }
        found.push((path, mode & 0o100 != 0));
    }
    let read = |(path, executable): (String, bool)| match std::fs::read(out.join(&path)) {
        Ok(bytes) => Ok(Written {
            path,
            bytes,
            executable,
        }),
        Err(error) => Err(invalid(format!("`{path}` cannot be read: {error}"))),
    };
    found.into_iter().map(read).collect()
}
