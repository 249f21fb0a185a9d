//! The files under `snapshots/`: what each test's steps rendered, and the recordings of its agent.

use std::path::{Path, PathBuf};

use super::Finding;
use crate::host::git::Error;
use crate::host::tape::Recordings;
use crate::local::replace_file;
use crate::pass::{self, Result};
use crate::pure::id::NodeName;
use crate::pure::text;
use crate::pure::truth::json;

pub const HEADER: &str = "# Written by `git prose test --update`.\n";

pub struct Snapshot {
    /// Relative to the root.
    pub path: String,
    file: PathBuf,
}

impl Snapshot {
    pub fn of(root: &Path, test: &str) -> Self {
        let path = format!("{}/{}.snap", super::SNAPSHOTS, NodeName::from(test).dir());
        Self {
            file: root.join(&path),
            path,
        }
    }

    fn tape_file(&self) -> PathBuf {
        self.file.with_extension("recorded.json")
    }

    pub fn recordings(&self) -> Result<Recordings> {
        let Ok(bytes) = std::fs::read(self.tape_file()) else {
            return Ok(Recordings::new());
        };
        let read = json::parse(&bytes).and_then(|value| Ok(serde_json::from_value(value)?));
        read.map_err(|error| {
            pass::Error::Refused(format!(
                "{} {error}; restore it, or delete it and record again",
                self.tape_file().display()
            ))
        })
    }

    pub fn keep(&self, recordings: &Recordings) -> Result<()> {
        if recordings.is_empty() {
            _ = std::fs::remove_file(self.tape_file())
        } else {
            replace_file(&self.tape_file(), &json::pretty(recordings))?
        }
        Ok(())
    }

    /// Says how `text` differs from what is stored. With `update` it is stored, and `Ok(true)` says that this changed it.
    pub fn compare(&self, text: &str, update: bool) -> Result<Result<bool, Finding>> {
        let old = read(&self.file);
        let finding = |message: &str| Finding::at(&self.path, 1, message.to_owned());
        Ok(match old {
            Some(old) if old.trim_end() == text.trim_end() => Ok(false),
            Some(old) if is_foreign(&old) => {
                Err(finding("this is another tool's snapshot; rename the test"))
            }
            _ if update => replace_file(&self.file, text.as_bytes()).map(|()| Ok(true))?,
            None => Err(finding(
                "there is no snapshot yet; `git prose test --update` writes it",
            )),
            Some(old) => {
                let diff = similar::TextDiff::configure()
                    .timeout(std::time::Duration::from_secs(2))
                    .diff_lines(&old, text);
                let diff = diff
                    .unified_diff()
                    .context_radius(5)
                    .header("snapshot", "now")
                    .to_string();
                Err(Finding {
                    diff: Some(diff),
                    ..finding(
                        "the snapshot differs; if that is meant, `git prose test --update` accepts it",
                    )
                })
            }
        })
    }
}

/// Snapshots that none of these tests owns. With `update`, those that we wrote are deleted instead.
pub fn orphans(root: &Path, tests: &[&str], update: bool) -> Result<Vec<Finding>> {
    let owned: foldhash::HashSet<_> = tests
        .iter()
        .map(|test| Snapshot::of(root, test).file)
        .collect();
    let listing = walkdir::WalkDir::new(root.join(super::SNAPSHOTS))
        .max_depth(1)
        .sort_by_file_name();
    let mut found = Vec::new();
    for entry in listing.into_iter().flatten().filter(|entry| {
        entry
            .path()
            .extension()
            .is_some_and(|ending| ending == "snap")
    }) {
        let orphan = Snapshot {
            path: format!("{}/{}", super::SNAPSHOTS, entry.file_name().display()),
            file: entry.into_path(),
        };
        match read(&orphan.file).filter(|text| !is_foreign(text) && !owned.contains(&orphan.file)) {
            Some(text) if update && text.starts_with(HEADER) => {
                std::fs::remove_file(&orphan.file).map_err(Error::io(&orphan.file))?;
                orphan.keep(&Recordings::new())?;
            }
            Some(_) => found.push(Finding::at(
                &orphan.path,
                1,
                "no test has this snapshot; delete it, or run `git prose test --update`".to_owned(),
            )),
            None => {}
        }
    }
    Ok(found)
}

/// insta keeps files with the same ending in a directory of the same name.
fn is_foreign(text: &str) -> bool {
    text.starts_with("---\n")
}

fn read(path: &Path) -> Option<String> {
    Some(text::of_file(&std::fs::read(path).ok()?))
}
