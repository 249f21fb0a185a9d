//! How to start this program later, from a hook or a timer that has none of the user's environment.

use std::path::{Path, PathBuf};

use crate::host::git;
use crate::pure::text;

pub struct Launch {
    pub program: PathBuf,
    /// The program's directory, and the absolute ones of today's `PATH`, where renders find their tools.
    pub path: String,
}

impl Launch {
    pub fn current() -> git::Result<Self> {
        let real = std::env::current_exe().and_then(|path| path.canonicalize());
        let real = real.map_err(git::Error::io("git-prose"))?;
        // git puts a directory of its own first, whose name may change with its version.
        let gits_own = std::env::var_os("GIT_EXEC_PATH").map(PathBuf::from);
        let mut dirs: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
            .filter(|dir| dir.is_absolute() && dir.is_dir() && Some(dir) != gits_own.as_ref())
            .collect();
        // A package manager's link outlives the versioned file that it points to.
        let mut links = dirs.iter().map(|dir| dir.join("git-prose"));
        let program = links
            .find(|link| link.canonicalize().is_ok_and(|target| target == real))
            .unwrap_or(real);
        dirs.extend(program.parent().map(Path::to_owned));
        let mut seen = foldhash::HashSet::default();
        let dirs: Vec<_> = dirs
            .iter()
            .filter_map(|dir| dir.to_str())
            .filter(|dir| seen.insert(*dir))
            .collect();
        Ok(Self {
            path: dirs.join(":"),
            program,
        })
    }
}

/// One word for `sh`, which means the same in a crontab: there a bare `%` ends the line, and some
/// crons read two backslashes as one.
pub fn sh_quote(text: &str) -> String {
    if !text.is_empty() && text::is_plain(text, "/._-:+,@") {
        return text.to_owned();
    }
    let escape = |c: char| match c {
        '\'' | '%' => format!("'\\{c}'"),
        '\\' => "\\''".to_owned(),
        _ => c.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_is_one_word_to_sh_and_to_cron() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..8))
                .filter_map(|_| random.choice("a '\"%\\$#é".chars().collect::<Vec<_>>()))
                .collect();
            let quoted = super::sh_quote(&text);
            assert!(
                !quoted.contains("\\\\") && !quoted.replace("\\%", "").contains('%'),
                "{quoted}"
            );
            for line in [quoted.replace("\\%", "%"), quoted] {
                assert_eq!(shlex::split(&line), Some(vec![text.clone()]), "{line}");
            }
        }
    }
}
