//! Files that an agent wrote in its directory and that nothing would publish. They were paid for, so none goes unnoticed.

use std::os::unix::fs::MetadataExt;

use foldhash::HashMap;

use super::perform::is_under;
use super::{Render, Workspace};
use crate::pure::{name, text};

/// Larger files are named, and not copied.
const MAX_BYTES: u64 = 1 << 20;
const MAX_KEPT: usize = 20;

/// The files in a render's directory, each with what tells whether it was written to.
#[derive(Default)]
pub(super) struct Stamps(HashMap<String, Stamp>);

#[derive(PartialEq)]
struct Stamp {
    size: u64,
    modified: [i64; 2],
}

impl Stamps {
    /// Hidden files are left out, since agents' own tools leave those.
    pub fn of(workspace: &Workspace) -> Self {
        let dir = workspace.project();
        let is_shown = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().as_encoded_bytes();
            !name.starts_with(b".") && name != b"__pycache__" && name != b"node_modules"
        };
        let stamp = |entry: walkdir::DirEntry| {
            let meta = entry
                .path()
                .symlink_metadata()
                .ok()
                .filter(std::fs::Metadata::is_file)?;
            let path = entry.path().strip_prefix(&dir).ok()?.to_str()?.to_owned();
            Some((
                path,
                Stamp {
                    size: meta.len(),
                    modified: [meta.mtime(), meta.mtime_nsec()],
                },
            ))
        };
        let walk = walkdir::WalkDir::new(&dir)
            .min_depth(1)
            .follow_root_links(false)
            .into_iter();
        Self(
            walk.filter_entry(is_shown)
                .flatten()
                .filter_map(stamp)
                .collect(),
        )
    }
}

impl Render<'_> {
    /// Saves what the agent wrote outside `publish`, and returns a warning that names it.
    ///
    /// A new file that the contract names joins the result's documents. Any other goes into the transcript.
    pub(super) fn save_strays(&self) -> Option<String> {
        let now = Stamps::of(self.workspace);
        let is_stray = |path: &&String| {
            let is_lent = self.workspace.lent.iter().any(|lent| is_under(path, lent));
            self.stamps.0.get(*path) != now.0.get(*path) && !self.publishes(path) && !is_lent
        };
        let mut strays: Vec<_> = now.0.keys().filter(is_stray).collect();
        strays.sort();
        let first = strays.first()?;
        let mut documents = Vec::new();
        for path in strays
            .iter()
            .filter(|path| now.0[**path].size <= MAX_BYTES)
            .take(MAX_KEPT)
        {
            let Ok(bytes) = std::fs::read(self.workspace.project().join(path)) else {
                continue;
            };
            let is_asked_for =
                !self.stamps.0.contains_key(*path) && self.order.contract.contains(path.as_str());
            if is_asked_for && self.add_document(path, &bytes) {
                documents.push(*path);
            } else {
                self.transcribe(&format!("it wrote {path} outside `publish`"), &bytes);
            }
        }
        let kept = match documents.len() {
            0 => "the transcript under `runs/` has the text".to_owned(),
            _ => format!(
                "the documents beside its truth have {}",
                text::list(&documents, 5)
            ),
        };
        let next = if self.order.is_call || self.order.within.is_some() {
            "a call or a session has no `publish`, and changes only what the arguments of `git prose run` name"
                .to_owned()
        } else {
            format!("to publish it, add \"- `publish`: `{first}`\" under `### Runtime`")
        };
        let wrote = text::list(&strays, 5);
        Some(self.scrub(&format!(
            "it wrote {wrote}, which the project does not get; {kept}; {next}"
        )))
    }

    /// False if the output directory cannot take the file. Nothing there is replaced, and no link is followed.
    fn add_document(&self, path: &str, bytes: &[u8]) -> bool {
        let out = self.workspace.out();
        let to = out.join(path);
        let has_link = to
            .ancestors()
            .take_while(|step| step.starts_with(&out))
            .any(std::path::Path::is_symlink);
        let is_free =
            path != "truth.json" && name::is_publishable_name(path) && !to.exists() && !has_link;
        is_free && self.workspace.put(&to, bytes, false).is_ok()
    }
}
