//! Finds the repository and the root, and resolves the settings.

use std::path::{Path, PathBuf};

use super::Global;
use super::error::{Error, Result};
use crate::host::git::{self, Oid, Repo};
use crate::host::settings::Settings;
use crate::local::{Branch, Context, Side};
use crate::pure::id::Digest;
use crate::store::{self, Root};

impl Global {
    pub fn open(&self) -> Result<Context> {
        self.open_from(None)
    }

    /// For a command that reads the state, which a fresh clone may have to fetch from the side branch.
    pub fn open_to_read(&self) -> Result<Context> {
        let context = self.open()?;
        if let Some(side) = Branch::current(&context)
            .ok()
            .and_then(|branch| branch.side)
        {
            side.look_for(&context, false)?;
        }
        Ok(context)
    }

    /// Looks for the root from `path` upwards, instead of from the current directory.
    pub fn open_from(&self, path: Option<&Path>) -> Result<Context> {
        if let Some(path) = path.filter(|path| !path.exists()) {
            return Err(Error::usage(format!("{} does not exist", path.display())));
        }
        let (repo, start) = self.repository(path)?;
        let root = Root::find(&repo, &start, self.root.is_some() || self.global)?;
        self.context(repo, root)
    }

    /// For a command that takes a contract, which may be a file or a handle where there is no root.
    pub fn open_for(&self, contract: &str) -> Result<Context> {
        let file =
            Some(Path::new(contract)).filter(|path| path.is_file() && store::is_contract(contract));
        let nearest = file.and_then(|file| self.open_from(Some(file)).ok());
        match nearest {
            Some(context) => Ok(context),
            None if file.is_some() || contract.contains('/') => {
                self.open_or(|_, start| Ok(start.to_owned()))
            }
            None => self.open(),
        }
    }

    /// For a command that needs no history. Outside a repository, the current directory or `--root` is the project.
    pub fn open_anywhere(&self, contract: Option<&str>) -> Result<Context> {
        let here = std::env::current_dir().unwrap_or_default();
        let (dir, _) = existing_part(&here.join(self.given_root()?.unwrap_or_default()));
        let is_outside =
            |dir: &Path| matches!(Repo::discover(dir), Err(git::Error::NoRepository(_)));
        let opened = contract.map_or_else(|| self.open(), |it| self.open_for(it));
        if opened.is_ok() || !is_outside(&dir) {
            return opened;
        }
        // The day's spend is counted there, so it must last from one run to the next.
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.filter(|dir| dir.is_absolute());
        let Some(state) = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))) else {
            return opened;
        };
        let name = Digest::of(dir.as_os_str().as_encoded_bytes()).short();
        self.open_apart(&state.join("git-prose/directories").join(name), &dir)
    }

    /// `dir` as a project, whatever repository is around it.
    pub fn open_apart(&self, git_dir: &Path, dir: &Path) -> Result<Context> {
        let repo = Repo::apart(git_dir, dir)?;
        let is_attached = dir.join(Root::ATTACHED).is_dir();
        let root = Root::new(if is_attached { Root::ATTACHED } else { "" });
        self.context(repo, root)
    }

    /// Where there is no root, `new` says where one is to be, given the current directory.
    pub fn open_or(&self, new: impl FnOnce(&Repo, &str) -> Result<String>) -> Result<Context> {
        let (repo, start) = self.repository(None)?;
        let root = match Root::find(&repo, &start, self.root.is_some() || self.global) {
            Err(store::Error::NoRoot(_)) => Root::new(&new(&repo, &start)?),
            found => found?,
        };
        self.context(repo, root)
    }

    fn context(&self, repo: Repo, root: Root) -> Result<Context> {
        // One command may open a root many times.
        static WARNED: std::sync::Once = std::sync::Once::new();
        let settings = Side::settings(&repo, &root.dir, self.now)?;
        if !settings.warnings.is_empty() {
            WARNED.call_once(|| {
                settings
                    .warnings
                    .iter()
                    .for_each(|warning| super::ui::Ui::new(self).warn(warning))
            });
        }
        Ok(Context {
            repo,
            root,
            settings,
        })
    }

    /// The repository, and the directory in it where the search for a root starts.
    pub fn repository(&self, path: Option<&Path>) -> Result<(Repo, String)> {
        let here = std::env::current_dir().map_err(|error| {
            Error::usage(format!("the current directory cannot be read: {error}"))
        })?;
        let given = self.given_root()?.or(path.map(Path::to_owned));
        let (existing, rest) = existing_part(
            &given
                .as_ref()
                .map_or_else(|| here.clone(), |dir| here.join(dir)),
        );
        let repo = if self.global {
            Repo::open(&existing)?
        } else {
            Repo::discover(&existing)?
        };
        let top = repo.top();
        let inside = match existing.strip_prefix(top) {
            Ok(inside) if given.is_some() || !existing.starts_with(&repo.git_dir) => {
                inside.join(rest)
            }
            _ if given.is_none() => PathBuf::new(),
            _ => {
                return Err(Error::usage(format!(
                    "{} is outside the repository at {}",
                    existing.display(),
                    top.display()
                )));
            }
        };
        let start = inside.to_string_lossy().trim_end_matches('/').to_owned();
        Ok((repo, start))
    }

    pub fn given_root(&self) -> Result<Option<PathBuf>> {
        let home =
            || std::env::home_dir().ok_or_else(|| Error::usage("`--global` needs HOME to be set"));
        if self.global {
            Ok(Some(home()?.join(Root::ATTACHED)))
        } else {
            Ok(self.root.clone())
        }
    }
}

/// The same root, with the `prose.config` of another commit.
pub fn with_settings_of(old: &Context, commit: Oid) -> Result<Context> {
    let repo = Repo::discover(old.repo.top())?;
    let mut settings = Settings::resolve_at(
        &repo,
        Some(&old.root.dir),
        old.settings.fixed_now(),
        Some(commit),
    )?;
    settings.leaves_queue = old.settings.leaves_queue;
    Ok(Context {
        repo,
        root: old.root.clone(),
        settings,
    })
}

/// In a sparse or bare repository, the end of a path may exist only in `HEAD`.
pub fn existing_part(path: &Path) -> (PathBuf, PathBuf) {
    let split = |dir: &Path| {
        Some((
            dir.canonicalize().ok().filter(|real| real.is_dir())?,
            path.strip_prefix(dir).ok()?.to_owned(),
        ))
    };
    path.ancestors().find_map(split).unwrap_or_default()
}
