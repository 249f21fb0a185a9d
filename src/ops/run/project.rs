//! The files of the project that a function's arguments name: reading them, and writing its changes back.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::host::git::{self, Git};
use crate::local::{self, Context, ScratchFiles};
use crate::pass::{Error, Result};
use crate::pure::truth::Truth;
use crate::render::perform::{Files, RunContext, is_under};
use crate::store::Root;

/// What a function was lent, and where it came from.
#[derive(Default)]
pub struct Loan {
    pub run_context: RunContext,
    pub warnings: Vec<String>,
    before: Files,
    /// Each of the paths that it lends, on disk.
    sources: BTreeMap<String, PathBuf>,
}

pub struct Change {
    /// As the function knew it.
    pub path: String,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    pub(super) file: PathBuf,
}

impl Loan {
    /// An argument that names its file by an absolute path, or through `..`, becomes the path in the project.
    pub fn new(context: &Context, arguments: &mut Truth) -> Result<Self> {
        let Context {
            repo,
            root,
            settings,
        } = context;
        let mut loan = Self::default();
        let state = settings
            .var("XDG_STATE_HOME")
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute());
        loan.run_context.user_memory = state
            .or_else(|| settings.home(".local/state"))
            .map(|dir| dir.join("git-prose/memory"));
        loan.run_context.project_memory = root.on_disk(repo).map(|dir| dir.join(Root::MEMORIES));
        let Some(top) = &repo.work_dir else {
            return Ok(loan);
        };
        let project = top.join(&root.project);
        let runs = ScratchFiles::new(repo, root).run_dir("");
        let values = arguments.values_mut().flat_map(|value| match value {
            Value::Array(items) => items.as_mut_slice(),
            other => std::slice::from_mut(other),
        });
        for value in values {
            let Some(text) = value.as_str().filter(|text| !text.is_empty()) else {
                continue;
            };
            let places = [PathBuf::from(text), project.join(text), runs.join(text)];
            let Some(source) = places.iter().find_map(|place| place.canonicalize().ok()) else {
                continue;
            };
            let Some(inside) = source.strip_prefix(&project).ok().and_then(Path::to_str) else {
                loan.warnings.push(format!(
                    "`{text}` is outside the project, so the function gets only its name"
                ));
                continue;
            };
            let path = RunContext::plain_path(text).unwrap_or_else(|| inside.to_owned());
            if is_private(Path::new(inside)) || is_private(Path::new(&path)) {
                loan.warnings.push(format!(
                    "`{text}` may hold secrets, so the function gets only its name"
                ));
                continue;
            }
            let is_renamed = RunContext::plain_path(text).is_none();
            let is_unlisted = repo.is_apart || source.starts_with(&runs);
            if !loan.add(&path, &source, is_unlisted)? {
                loan.warnings.push(format!(
                    "`{text}` is past the limit of 10,000 files and 64 MiB, so the function gets only its name"
                ));
            } else if is_renamed {
                *value = if path.is_empty() {
                    ".".into()
                } else {
                    path.into()
                };
            }
        }
        loan.run_context.files.lock().clone_from(&loan.before);
        Ok(loan)
    }

    /// False if it is too much. A folder comes without links, and without what git ignores unless git does not list it.
    fn add(&mut self, path: &str, source: &Path, is_unlisted: bool) -> Result<bool> {
        let mut found = Vec::new();
        if is_unlisted || !source.is_dir() {
            found.extend(
                walkdir::WalkDir::new(source)
                    .into_iter()
                    .flatten()
                    .map(walkdir::DirEntry::into_path),
            );
        } else {
            let listed = Git::at(source).listed_files()?;
            found.extend(listed.iter().map(|name| source.join(name)));
        }
        let mut size: u64 = self.before.values().map(|bytes| bytes.len() as u64).sum();
        let mut files = Files::new();
        for file in found {
            let Ok(meta) = file.symlink_metadata() else {
                continue;
            };
            let Some(inside) = file.strip_prefix(source).ok().and_then(Path::to_str) else {
                continue;
            };
            if !meta.is_file()
                || is_private(Path::new(inside))
                || file.ancestors().any(Path::is_symlink)
            {
                continue;
            }
            size += meta.len();
            if size > RunContext::MAX_BYTES
                || self.before.len() + files.len() >= RunContext::MAX_FILES
            {
                return Ok(false);
            }
            let name = if inside.is_empty() {
                path.to_owned()
            } else {
                git::join(path, inside)
            };
            if meta.permissions().mode() & 0o100 != 0 {
                self.run_context.executables.push(name.clone());
            }
            files.insert(name, std::fs::read(&file).map_err(git::Error::io(&file))?);
        }
        self.before.append(&mut files);
        self.run_context.paths.push(path.to_owned());
        self.sources.insert(path.to_owned(), source.to_owned());
        Ok(true)
    }

    pub fn changes(&self) -> Vec<Change> {
        let after = self.run_context.files.lock();
        let added = after.keys().filter(|path| !self.before.contains_key(*path));
        let change = |path: &String| {
            let (given, source) = self
                .sources
                .iter()
                .rfind(|(given, _)| is_under(path, given))?;
            let file = source
                .iter()
                .chain(Path::new(path).strip_prefix(given).ok()?)
                .collect();
            Some(Change {
                path: path.clone(),
                old: self.before.get(path).cloned(),
                new: after.get(path).cloned(),
                file,
            })
        };
        self.before
            .keys()
            .chain(added)
            .filter(|path| self.before.get(*path) != after.get(*path))
            .filter_map(change)
            .collect()
    }
}

/// Whether a step of the path is `.git`, `.env` or one like `.env.local`.
fn is_private(path: &Path) -> bool {
    let mut steps = path
        .iter()
        .map(|step| step.to_string_lossy().to_lowercase());
    steps.any(|step| step == ".git" || step == ".env" || step.starts_with(".env."))
}

impl Change {
    /// Where the envelope keeps the file as it was.
    pub fn backup(&self) -> String {
        format!("workspace/before/{}", self.path)
    }

    pub(super) fn obstacle(&self, context: &Context, envelope: &Path) -> Option<&'static str> {
        let inside = context
            .repo
            .work_dir
            .as_ref()
            .and_then(|top| self.file.strip_prefix(top).ok());
        let is_ours =
            |path: &str| context.root.is_state(path) || is_under(path, &context.root.path("runs"));
        if inside.is_none_or(|path| is_private(path) || path.to_str().is_none_or(is_ours)) {
            Some("is not a file that a function may write")
        } else if self.file.ancestors().any(Path::is_symlink) {
            Some("is a link, or lies behind one")
        } else if self.old.is_none()
            && (self.file.exists() || self.file.ancestors().any(Path::is_file))
        {
            Some("would replace a file that the function was not given")
        } else if std::fs::read(&self.file).ok() != self.old {
            Some("has changed since the function read it")
        } else if std::fs::read(envelope.join(self.backup())).ok() != self.old {
            Some("could not be backed up")
        } else {
            None
        }
    }
}

/// If one fails, those before it are taken back. Deletions come last, since a file that is put back loses its mode.
pub(super) fn write_all(changes: &[Change]) -> Result<()> {
    let mut ordered: Vec<_> = changes.iter().collect();
    ordered.sort_by_key(|change| change.new.is_none());
    for (at, Change { file, old, new, .. }) in ordered.iter().enumerate() {
        let Err(error) = write(file, old.as_deref(), new.as_deref()) else {
            continue;
        };
        let is_stuck =
            |done: &&&Change| write(&done.file, done.new.as_deref(), done.old.as_deref()).is_err();
        let stuck: Vec<_> = ordered[..at]
            .iter()
            .filter(is_stuck)
            .map(|done| &done.path)
            .collect();
        return Err(Error::Refused(match &stuck[..] {
            [] => format!("{error}, so nothing was written"),
            _ => format!(
                "{error}, and {} could not be put back",
                crate::pure::text::list(&stuck, 8)
            ),
        }));
    }
    Ok(())
}

fn write(file: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
    match (old, new) {
        (_, None) => std::fs::remove_file(file).map_err(git::Error::io(file))?,
        (None, Some(bytes)) => local::create_file(file, bytes)?,
        (Some(_), Some(bytes)) => local::replace_file(file, bytes)?,
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{Change, write_all};

    #[test]
    fn a_write_that_fails_takes_back_those_before_it() {
        let dir = tempfile::tempdir().unwrap();
        let change = |path: &str, old: Option<&str>, new: Option<&str>| {
            let file = dir.path().join(path);
            old.into_iter()
                .for_each(|old| std::fs::write(&file, old).unwrap());
            Change {
                path: path.into(),
                old: old.map(Into::into),
                new: new.map(Into::into),
                file,
            }
        };
        let changes = [
            change("gone", Some("old"), None),
            change("edited", Some("old"), Some("new")),
            change("added", None, Some("new")),
            change("edited/below", None, Some("new")),
        ];
        assert!(
            write_all(&changes)
                .unwrap_err()
                .to_string()
                .contains("nothing was written")
        );
        assert!(
            changes
                .iter()
                .all(|change| std::fs::read(&change.file).ok() == change.old)
        );
    }
}
