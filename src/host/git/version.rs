//! The oldest git that we can write with.

use parking_lot::Mutex;

use super::{Error, Git, Result};

/// Before it, `git update-ref --stdin` does not flush its answers, so we would wait for ever while it holds its locks.
const OLDEST: [u32; 3] = [2, 33, 1];

static SAID: Mutex<Option<String>> = Mutex::new(None);

impl Git {
    /// Fails if git is too old. It is asked once in a process.
    pub fn check_version(&self) -> Result<()> {
        let mut known = SAID.lock();
        let said = match &mut *known {
            Some(said) => said,
            unknown => unknown.insert(self.command(["version"]).text()?),
        };
        if is_too_old(said) {
            Err(Error::TooOld(said.clone()))
        } else {
            Ok(())
        }
    }

    /// Asks on another thread, so that the answer is there when `check_version` needs it.
    pub fn look_up_version(&self) {
        let git = self.clone();
        drop(std::thread::Builder::new().spawn(move || git.check_version()));
    }
}

/// A version that cannot be read is taken for a new one.
fn is_too_old(said: &str) -> bool {
    let version = said.strip_prefix("git version ").unwrap_or_default();
    let numbers: Vec<u32> = version
        .split(['.', ' ', '-'])
        .map_while(|number| number.parse().ok())
        .collect();
    numbers.len() >= 2 && numbers[..] < OLDEST[..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_compare_by_number() {
        for old in [
            "1.99.9",
            "2.9.5",
            "2.33.0",
            "2.33.0.windows.2",
            "2.32.1 (Apple Git-133)",
            "2.33.GIT",
        ] {
            assert!(super::is_too_old(&format!("git version {old}")), "{old}");
        }
        for new in ["2.33.1", "2.34.0-rc1", "2.100.0", "3.0.0", "unknown"] {
            assert!(!super::is_too_old(&format!("git version {new}")), "{new}");
        }
    }
}
