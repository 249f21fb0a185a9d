//! What the user lets a confined render read and write, and what of the repository is kept from it.

use std::path::{Path, PathBuf};

use crate::host::git::Repo;

/// What a render's own git commands are told of the user's settings, which may also hold credentials.
const GIT_SETTINGS: [&str; 3] = ["user.name", "user.email", "init.defaultBranch"];

#[derive(Clone)]
pub struct Reach {
    /// `prose.allowRead`.
    pub read: Vec<PathBuf>,
    /// `prose.allowWrite`.
    pub write: Vec<PathBuf>,
    /// The repository's git directories, and the places of its `.env` files.
    pub private: Vec<PathBuf>,
    pub git_settings: Vec<(&'static str, String)>,
    /// About a path that was ignored.
    pub warning: Option<String>,
}

impl Reach {
    /// `dirs` are the root on disk, and the project directory.
    pub fn of(repo: &Repo, dirs: &[PathBuf], home: Option<&Path>) -> Self {
        let mut warning = None;
        let mut paths = |key: &str| {
            let mut paths = Vec::new();
            for text in repo.config_all(key) {
                match absolute(&text, home) {
                    Some(path) => paths.push(path),
                    None => {
                        warning = Some(format!(
                            "`{key}` {text} is ignored; start it with `/` or `~/`"
                        ))
                    }
                }
            }
            paths
        };
        let read = paths("prose.allowRead");
        let write = paths("prose.allowWrite");
        let mut private = vec![repo.git_dir.clone(), repo.common_dir.clone()];
        private.extend(env_files(repo, dirs));
        let git_settings = GIT_SETTINGS
            .into_iter()
            .filter_map(|key| Some((key, repo.config(key)?)))
            .collect();
        Self {
            read,
            write,
            private,
            git_settings,
            warning,
        }
    }

    /// Whether the user has opened this path by a setting.
    pub fn allows(&self, path: &Path) -> bool {
        self.read
            .iter()
            .chain(&self.write)
            .any(|allowed| path.starts_with(allowed))
    }
}

/// An absolute path, which may be given from `~/`.
pub fn absolute(text: &str, home: Option<&Path>) -> Option<PathBuf> {
    let path = match text.strip_prefix("~/") {
        Some(rest) => home?.join(rest),
        None => text.into(),
    };
    path.is_absolute().then_some(path)
}

/// A linked work tree's secrets are likely to be in the main work tree too.
fn env_files(repo: &Repo, dirs: &[PathBuf]) -> Vec<PathBuf> {
    let Some(top) = &repo.work_dir else {
        return Vec::new();
    };
    let mut files: Vec<_> = dirs
        .iter()
        .chain([top])
        .map(|dir| dir.join(".env"))
        .collect();
    if repo.common_dir != repo.git_dir && repo.common_dir.ends_with(".git") {
        let main = repo.common_dir.with_file_name("");
        let twins: Vec<_> = files
            .iter()
            .filter_map(|file| Some(main.join(file.strip_prefix(top).ok()?)))
            .collect();
        files.extend(twins);
    }
    files
}
