//! The roots under `examples/`, bundled in the binary: to play as stories, and for `init` to start from.

pub(super) mod globs;
mod scaffold;
mod stage;
mod story;

use std::io::Write;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
pub use scaffold::{Scaffold, Watch};
pub use stage::{Played, Stage};
pub use story::Story;

use crate::host::{disk, git};

pub(super) static BUNDLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");
const STORY: &str = "story.txt";

pub struct Example {
    pub name: String,
    pub story: Story,
    dir: &'static Dir<'static>,
}

/// A file to write, by its path in a root.
pub struct NewFile {
    pub path: PathBuf,
    pub text: String,
}

impl Example {
    /// Each bundled directory that has a story, by name.
    pub fn all() -> impl Iterator<Item = Self> {
        BUNDLE.dirs().filter_map(|dir| {
            let story = Story::parse(dir.get_file(dir.path().join(STORY))?.contents_utf8()?);
            Some(Self {
                name: dir.path().to_str()?.to_owned(),
                story,
                dir,
            })
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|example| example.name.eq_ignore_ascii_case(name))
    }

    /// The root, without its story.
    fn files(&self) -> Vec<NewFile> {
        let mut files = Vec::new();
        let mut entries = Vec::from_iter(self.dir.entries());
        while let Some(entry) = entries.pop() {
            let path = entry.path().iter().skip(1).collect::<PathBuf>();
            match entry {
                DirEntry::Dir(dir) => entries.extend(dir.entries()),
                DirEntry::File(_) if path == Path::new(STORY) => {}
                DirEntry::File(file) => files.push(NewFile {
                    path,
                    text: String::from_utf8_lossy(file.contents()).into(),
                }),
            }
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }
}

impl NewFile {
    /// Fails rather than overwrite.
    pub fn create_in(&self, dir: &Path) -> git::Result<()> {
        let path = dir.join(&self.path);
        disk::make_parent(&path)
            .and_then(|()| std::fs::File::create_new(&path)?.write_all(self.text.as_bytes()))
            .map_err(git::Error::io(&path))
    }
}
