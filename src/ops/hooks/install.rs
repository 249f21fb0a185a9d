//! Writes our scripts into the hooks directory, and takes them out again.
//!
//! A hook that is already there is moved, never edited, to a directory beside that one. So it keeps
//! its bytes, its mode, its name and the meaning of `..`, whatever language it is in.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use strum::VariantArray;

use super::{Error, Hook};
use crate::host::disk;
use crate::host::git::{self, Repo};
use crate::ops::launch::{Launch, sh_quote};

const SCRIPT: &str = include_str!("script.sh");
const SIGNATURE: &[u8] = b"#!/bin/sh\n# Written by `git prose hooks install`.\n";

pub struct HooksDir {
    pub path: PathBuf,
    /// Where the user's hooks are moved to. The script works this out in the same way.
    kept: PathBuf,
    /// It is inside this repository's `.git`, so it is neither tracked nor shared with another.
    pub is_private: bool,
}

#[derive(serde::Serialize)]
pub struct Installed {
    pub hook: &'static str,
    /// The user's own hook of this name.
    pub kept: Option<PathBuf>,
}

impl HooksDir {
    /// Where git looks for hooks.
    pub fn of(repo: &Repo) -> git::Result<Self> {
        let given = repo
            .git
            .command(["rev-parse", "--git-path", "hooks"])
            .text()?;
        Ok(Self::at(repo, &repo.top().join(given)))
    }

    /// Where git looks while `core.hooksPath` is not set.
    pub fn default_of(repo: &Repo) -> Self {
        Self::at(repo, &repo.common_dir.join("hooks"))
    }

    fn at(repo: &Repo, path: &Path) -> Self {
        let path: PathBuf = path.components().collect();
        let parent = path
            .parent()
            .filter(|_| path.file_name().is_some())
            .and_then(|dir| dir.canonicalize().ok());
        let is_private =
            !path.is_symlink() && parent.is_some_and(|dir| dir.starts_with(&repo.common_dir));
        Self {
            kept: path.with_added_extension("before-prose"),
            path,
            is_private,
        }
    }

    pub fn install(&self, hooks: &[Hook], launch: &Launch) -> Result<Vec<Installed>, Error> {
        hooks.iter().try_for_each(|hook| self.check(*hook))?;
        fs::create_dir_all(&self.path).map_err(git::Error::io(&self.path))?;
        let put = |&hook: &Hook| {
            self.put(hook, launch)
                .map_err(git::Error::io(self.path.join(hook.name())))?;
            Ok(Installed {
                hook: hook.name(),
                kept: self.earlier(hook),
            })
        };
        hooks.iter().map(put).collect()
    }

    /// Returns the hooks that were ours, with the place of each that was put back.
    pub fn uninstall(&self) -> Result<Vec<Installed>, Error> {
        let mut removed = Vec::new();
        for hook in Hook::VARIANTS
            .iter()
            .copied()
            .filter(|hook| !self.is_foreign(*hook))
        {
            let path = self.path.join(hook.name());
            let earlier = self.earlier(hook);
            match &earlier {
                Some(earlier) => fs::rename(earlier, &path),
                None if path.exists() => fs::remove_file(&path),
                None => continue,
            }
            .map_err(git::Error::io(&path))?;
            removed.push(Installed {
                hook: hook.name(),
                kept: earlier.map(|_| path),
            });
        }
        for path in disk::entries(&self.kept) {
            if self.is_our_link(&path) {
                fs::remove_file(&path).map_err(git::Error::io(path))?;
            }
        }
        // Whatever else is in there is the user's, and then the directory stays.
        let _ = fs::remove_dir(&self.kept);
        for hook in Hook::VARIANTS {
            self.check(*hook)?;
        }
        Ok(removed)
    }

    /// Fails if the user has two hooks of this name, since only they can say which one counts.
    fn check(&self, hook: Hook) -> Result<(), Error> {
        let path = self.path.join(hook.name());
        match self.earlier(hook).filter(|_| self.is_foreign(hook)) {
            Some(kept) if !is_copy(&kept, &path) => Err(Error::TwoHooks { hook: path, kept }),
            _ => Ok(()),
        }
    }

    fn put(&self, hook: Hook, launch: &Launch) -> std::io::Result<()> {
        let path = self.path.join(hook.name());
        let mut script = tempfile::NamedTempFile::new_in(&self.path)?;
        script.write_all(
            SCRIPT
                .replace("@HOOK@", hook.name())
                .replace("@PATH@", &sh_quote(&launch.path))
                .as_bytes(),
        )?;
        script
            .as_file()
            .set_permissions(fs::Permissions::from_mode(0o755))?;
        if self.is_foreign(hook) {
            fs::create_dir_all(&self.kept)?;
            fs::rename(&path, self.kept.join(hook.name()))?;
        }
        script
            .persist(path)
            .map(drop)
            .map_err(|failed| failed.error)
    }

    pub(super) fn has_ours(&self, hook: Hook) -> bool {
        self.path.join(hook.name()).exists() && !self.is_foreign(hook)
    }

    fn is_foreign(&self, hook: Hook) -> bool {
        let path = self.path.join(hook.name());
        let mut start = [0; SIGNATURE.len()];
        let read = fs::File::open(&path).and_then(|mut file| file.read_exact(&mut start));
        path.is_symlink() || (path.exists() && (read.is_err() || start != SIGNATURE))
    }

    fn earlier(&self, hook: Hook) -> Option<PathBuf> {
        Some(self.kept.join(hook.name()))
            .filter(|path| path.symlink_metadata().is_ok() && !self.is_our_link(path))
    }

    /// One of the links that the script makes. No hook of the user's can have had these targets.
    fn is_our_link(&self, path: &Path) -> bool {
        let beside = |dir: &Path| Path::new("..").join(dir.file_name().unwrap_or_default());
        path.read_link().is_ok_and(|target| {
            target == beside(&self.path).join(path.file_name().unwrap_or_default())
                || target.starts_with(beside(&self.kept))
        })
    }
}

/// As when a hook manager has written its script again, over ours.
fn is_copy(one: &Path, other: &Path) -> bool {
    fs::read(one).is_ok_and(|bytes| fs::read(other).is_ok_and(|others| others == bytes))
}
