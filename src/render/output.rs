//! The part of the gate that looks at files: what a render left in `PROSE_OUT`.

use foldhash::HashMap;

use super::secrets::Secrets;
use super::{Fault, Workspace};
use crate::truth::{Truth, json};

const MAX_FILES: usize = 10_000;
const MAX_BYTES: u64 = 64 << 20;
/// With the directories above it, a longer path is more than a checkout on Windows can hold.
const MAX_PATH_BYTES: usize = 200;

type Projections = Vec<(String, Vec<u8>)>;

/// The truth, the projections and any warnings. `printed` stands in for a missing `truth.json`.
pub(super) fn collect(
    workspace: &Workspace,
    printed: Option<&[u8]>,
    secrets: &Secrets,
) -> Result<(Truth, Projections, Vec<String>), Fault> {
    let mut files = read_files(workspace)?;
    let written = files.iter().position(|(path, _)| path == "truth.json").map(|at| files.swap_remove(at).1);
    let (what, bytes) = match (&written, printed.filter(|printed| !printed.trim_ascii().is_empty())) {
        (Some(bytes), _) => ("truth.json", &bytes[..]),
        (None, Some(bytes)) => ("the printed truth", bytes),
        (None, None) => {
            return Err(Fault::new(
                "truth_missing",
                "the render wrote no truth; write a JSON object to $PROSE_OUT/truth.json",
            ));
        }
    };
    let truth = json::parse_truth(bytes).map_err(|error| {
        let code =
            if matches!(error, json::Error::TooLarge | json::Error::TooDeep) { "limit" } else { "truth_invalid" };
        Fault::new(code, format!("{what} {error}"))
    })?;
    // The truth is searched as it will be stored, whatever escapes the render chose.
    let stored = json::line(&truth);
    let mut warnings = Vec::new();
    for (path, bytes) in files.iter().map(|(path, bytes)| (&path[..], bytes)).chain([("truth.json", &stored)]) {
        if let Some(name) = secrets.find(path.as_bytes()).or_else(|| secrets.find(bytes)) {
            return Err(Fault::new(
                "secret",
                format!("{path} holds the value of {name}; leave it out, since state is committed"),
            ));
        }
    }
    if memchr::memmem::find(&stored, workspace.dir.as_os_str().as_encoded_bytes()).is_some() {
        warnings.push(
            "its truth holds the workspace's path, so it will move on every render; write relative paths".to_owned(),
        );
    }
    Ok((truth, files, warnings))
}

fn read_files(workspace: &Workspace) -> Result<Projections, Fault> {
    let out = workspace.out();
    let invalid = |message: String| Fault::new("output_invalid", message);
    let (mut found, mut bytes, mut folded) = (Vec::new(), 0, HashMap::default());
    folded.insert("truth.json".to_owned(), "truth.json".to_owned());
    for entry in walkdir::WalkDir::new(&out).min_depth(1).follow_root_links(false).sort_by_file_name() {
        let entry = entry.map_err(|error| invalid(format!("PROSE_OUT cannot be read: {error}")))?;
        let relative = entry.path().strip_prefix(&out).unwrap_or(entry.path());
        let (name, path) = (entry.file_name().to_str(), relative.to_string_lossy().into_owned());
        let is_portable = |name: &str| {
            crate::git::is_portable_name(name)
                && !name.to_lowercase().starts_with(".git")
                && !name.contains(char::is_control)
        };
        if !name.is_some_and(is_portable) || path.len() > MAX_PATH_BYTES {
            return Err(invalid(format!(
                "`{path}` is a name that not every checkout can hold; choose a short, plain one"
            )));
        }
        if let Some(twin) = folded.insert(path.to_lowercase(), path.clone()).filter(|twin| *twin != path) {
            return Err(invalid(format!(
                "`{path}` and `{twin}` differ only in case, which some disks cannot tell apart"
            )));
        }
        if entry.file_type().is_dir() && path != "truth.json" {
            continue;
        } else if !entry.file_type().is_file() {
            return Err(invalid(format!("`{path}` is not a plain file; copy what it points to instead")));
        }
        let size = entry.metadata().map_or(0, |meta| meta.len());
        bytes += size;
        if path == "truth.json" && size > json::MAX_TRUTH_BYTES as u64 {
            return Err(Fault::new("limit", format!("truth.json {}", json::Error::TooLarge)));
        } else if found.len() == MAX_FILES || bytes > MAX_BYTES {
            return Err(Fault::new("limit", "the render's output is past the limit of 10,000 files and 64 MiB"));
        }
        found.push(path);
    }
    let read = |path: String| match std::fs::read(out.join(&path)) {
        Ok(bytes) => Ok((path, bytes)),
        Err(error) => Err(invalid(format!("`{path}` cannot be read: {error}"))),
    };
    found.into_iter().map(read).collect()
}
