//! What a failure of git or of the system means. git says it only in words, so they are read here, and the
//! layers above match on types.

use std::io::ErrorKind;
use std::path::PathBuf;

use super::Error;

/// A state of the machine that stops a write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    DiskFull,
    Denied,
}

/// For a ref or the index, git gives no reason.
const DISK_FULL: [&str; 6] = [
    "No space left",
    "Out of diskspace",
    "quota exceeded",
    "File too large",
    "couldn't write '",
    "nable to write new index",
];
/// None of these is in ssh's "Permission denied (publickey)".
const DENIED: [&str; 4] = [
    "Read-only file system",
    "Permission denied (os",
    "Permission denied\n",
    "insufficient permission",
];

fn says(stderr: &str, signs: &[&str]) -> bool {
    signs.iter().any(|sign| stderr.contains(sign))
}

impl Obstacle {
    pub fn of_io(error: &std::io::Error) -> Option<Self> {
        match error.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                Some(Self::DiskFull)
            }
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Some(Self::Denied),
            // A library that wraps an error may keep only its words.
            _ => Self::of_stderr(&error.get_ref()?.to_string()),
        }
    }

    /// From the words of git, here or on a remote, or those of gix.
    pub fn of_stderr(stderr: &str) -> Option<Self> {
        if says(stderr, &DISK_FULL) {
            Some(Self::DiskFull)
        } else if says(stderr, &DENIED) || stderr.ends_with("Permission denied") {
            Some(Self::Denied)
        } else {
            None
        }
    }
}

impl Error {
    pub fn obstacle(&self) -> Option<Obstacle> {
        match self {
            Self::Command { stderr, .. } | Self::Read(stderr) => Obstacle::of_stderr(stderr),
            Self::Io { source, .. } => Obstacle::of_io(source),
            _ => None,
        }
    }

    /// Whether `git` itself could not be started.
    pub fn is_git_missing(&self) -> bool {
        matches!(self, Self::Io { path, .. } if path.as_os_str() == "git")
    }

    /// Whether git could not make a commit. It is asked to only when the commit must be signed.
    pub fn is_failed_signature(&self) -> bool {
        matches!(self, Self::Command { command, .. } if command == "commit-tree")
    }

    pub fn is_failed_ref_update(&self) -> bool {
        matches!(self, Self::Command { command, .. } if command == "update-ref")
    }

    /// The lock of another git command, live or crashed, that made this one fail.
    pub fn lock_file(&self) -> Option<PathBuf> {
        let (path, _) = self
            .stderr()
            .split_once("Unable to create '")?
            .1
            .split_once("': File exists")?;
        Some(path.into())
    }

    /// Whether git failed for want of room or permission, and so may have left a file half written.
    pub fn is_failed_write(&self) -> bool {
        says(self.stderr(), &DISK_FULL) || says(self.stderr(), &["ermission denied", "Read-only"])
    }

    /// Whether `git read-tree` found a change of the person's in its way, in which case it has written nothing.
    pub fn is_refusal(&self) -> bool {
        self.is_stale_index()
            || says(
                self.stderr(),
                &[
                    "would be overwritten",
                    "would be removed",
                    "would lose untracked",
                ],
            )
    }

    /// Whether a file differs from what the index has noted of it, perhaps only in its time.
    pub(super) fn is_stale_index(&self) -> bool {
        says(self.stderr(), &["not uptodate"])
    }

    fn stderr(&self) -> &str {
        if let Self::Command { stderr, .. } = self {
            stderr
        } else {
            ""
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_obstacle_comes_from_the_cause_and_never_from_a_path() {
        let failed = |stderr: &str| {
            Error::Command {
                command: "fetch".to_owned(),
                stderr: stderr.to_owned(),
            }
            .obstacle()
        };
        assert_eq!(
            failed("fatal: write error: No space left on device"),
            Some(Obstacle::DiskFull)
        );
        assert_eq!(
            failed("error: cannot open '.git/FETCH_HEAD': Permission denied"),
            Some(Obstacle::Denied)
        );
        assert_eq!(failed("git@host: Permission denied (publickey)."), None);

        let io = |kind: ErrorKind| Error::io("File too large.txt")(kind.into()).obstacle();
        assert_eq!(io(ErrorKind::StorageFull), Some(Obstacle::DiskFull));
        assert_eq!(io(ErrorKind::ReadOnlyFilesystem), Some(Obstacle::Denied));
        assert_eq!(io(ErrorKind::NotFound), None);
    }
}
