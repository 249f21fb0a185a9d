//! `prose.config`: the settings that a team commits in the root.
//!
//! Whoever can commit writes this file, so it holds only keys that cannot run a program, name an address or raise a cap.

use crate::host::git::{self, BadConfigLine, ConfigLine, Oid, Repo};
use crate::pure::text;

pub const NAME: &str = "prose.config";
const MAX_BYTES: u64 = 64 << 10;
const SAFE_KEYS: [&str; 11] = [
    "prose.to",
    "prose.branch",
    "prose.author",
    "prose.commitSuffix",
    "prose.commitSubject",
    "prose.pullRequestTitle",
    "prose.model",
    "prose.maxRenders",
    "prose.maxTokensPerDay",
    "prose.maxCostPerDay",
    "prose.maxTokensPerRender",
];

#[derive(Clone, Default)]
pub struct SharedConfig {
    /// From the top of the repository.
    pub path: String,
    /// The file that was read, if the commit has one.
    pub blob: Option<Oid>,
    safe: Vec<ConfigLine>,
    ignored: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0}:{1}: this is not git's config syntax; write `[prose]`, and under it lines such as `to = prose`"
    )]
    Syntax(String, usize),
    #[error("{0} must be a plain file of at most 64 KiB")]
    NotPlain(String),
    #[error(transparent)]
    Git(#[from] git::Error),
}

impl SharedConfig {
    /// The file in the root of this commit. One that cannot be read is an error, since it may ask for a review.
    pub fn at(repo: &Repo, commit: Option<Oid>, root: &str) -> Result<Self, Error> {
        let mut config = Self {
            path: git::join(root, NAME),
            ..Self::default()
        };
        let Some(commit) = commit else {
            return Ok(config);
        };
        let tree = repo.objects.commit(commit)?.tree;
        let Some(entry) = repo.objects.entry(tree, &config.path)? else {
            return Ok(config);
        };
        if !entry.is_file() || repo.objects.size(entry.id)? > MAX_BYTES {
            return Err(Error::NotPlain(config.path));
        }
        config.blob = Some(entry.id);
        let lines = git::config_lines(&repo.objects.read(entry.id)?)
            .map_err(|BadConfigLine(number)| Error::Syntax(config.path.clone(), number))?;
        for line in lines {
            if SAFE_KEYS
                .iter()
                .any(|key| key.eq_ignore_ascii_case(&line.key))
            {
                config.safe.push(line);
            } else {
                config
                    .ignored
                    .push(format!("`{}`", text::one_line(&line.key)));
            }
        }
        Ok(config)
    }

    /// The last value of a key, as in git, on one line.
    pub fn get(&self, key: &str) -> Option<String> {
        let line = self
            .safe
            .iter()
            .rfind(|line| line.key.eq_ignore_ascii_case(key))?;
        Some(text::one_line(&line.value)).filter(|value| !value.is_empty())
    }

    pub fn warning(&self) -> Option<String> {
        if self.ignored.is_empty() {
            return None;
        }
        let keys = text::list(&self.ignored, 20);
        Some(format!(
            "{}: ignored {keys}, which a committed file cannot set; use `git config`",
            self.path
        ))
    }
}
