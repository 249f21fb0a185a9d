//! The names of dependencies, and `prose.lock`.

use std::collections::{BTreeMap, BTreeSet};

use crate::pure::text::Objection;
use crate::pure::{ledger, text};

const SHORTHANDS: [&str; 2] = ["std/", "co/"];
const FIRST_PARTY: &str = "github.com/openprose/prose/packages/";

/// `host/owner/repo`. Each step is plain, so it is safe in a path, in a URL and as an argument.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin(String);

/// A contract in another repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle {
    pub origin: Origin,
    path: String,
}

#[derive(Default)]
pub struct Lock {
    /// Commit ids, of at least seven digits.
    pub pins: BTreeMap<Origin, String>,
    /// Which dependency calls into which, so that a clone can tell without having installed either.
    pub needs: BTreeSet<(Origin, Origin)>,
}

impl Origin {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The dependency that a path in the root lies in, and the rest of that path.
    pub fn of_path(path: &str) -> Option<(Self, &str)> {
        let path = path.strip_prefix("deps/")?;
        let (at, _) = path.match_indices('/').nth(2)?;
        Some((Self::parse(&path[..at])?, &path[at + 1..]))
    }

    fn parse(text: &str) -> Option<Self> {
        Some(Handle::parse(text)?.ok()?.origin).filter(|origin| origin.0 == text)
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl Handle {
    /// `None` if the text is not meant as one, and an error if it is and cannot be used.
    pub fn parse(text: &str) -> Option<Result<Self, Objection>> {
        let whole = if SHORTHANDS.iter().any(|short| text.starts_with(short)) {
            format!("{FIRST_PARTY}{text}")
        } else {
            text.to_owned()
        };
        let steps: Vec<_> = whole.split('/').collect();
        let has_host = steps[0].contains(['.', ':']) && !matches!(steps[0], "." | "..");
        (has_host && steps.len() > 1).then_some(())?;
        let is_plain = |step: &&str| {
            (1..=255).contains(&step.len())
                && !step.starts_with(['-', '.'])
                && text::is_plain(step, "-_.~+")
        };
        Some(match steps.len() >= 3 && steps.iter().all(is_plain) {
            true => Ok(Self {
                origin: Origin(steps[..3].join("/")),
                path: steps[3..].join("/"),
            }),
            false => Err(format!("`{text}` cannot name a dependency").into()),
        })
    }

    pub const HOW: &'static str = "write `host/owner/repo/path` in letters, digits, `-`, `_` and `.`, with no step that starts with `-` or `.`";

    /// What it names in its repository.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Whether it names a repository, and nothing in it.
    pub fn is_whole(&self) -> bool {
        self.path.is_empty()
    }

    /// Where in its repository the contract may be.
    pub fn files(&self) -> Vec<String> {
        let repository = self.origin.0.rsplit('/').next().unwrap_or_default();
        if self.path.is_empty() {
            vec![
                "index.prose.md".to_owned(),
                format!("{repository}.prose.md"),
            ]
        } else {
            files_for(&self.path)
        }
    }

    /// How the paths of a dependency's contracts start, relative to the root.
    pub fn dir(&self) -> String {
        format!("deps/{}", self.origin)
    }

    /// How the path of a copy under `src/` would end.
    pub(super) fn vendored(&self) -> Option<Vec<String>> {
        self.to_string().strip_prefix(FIRST_PARTY).map(files_for)
    }
}

pub fn files_for(name: &str) -> Vec<String> {
    if name.ends_with(".prose.md") {
        vec![name.to_owned()]
    } else {
        vec![format!("{name}.prose.md"), format!("{name}/index.prose.md")]
    }
}

impl std::fmt::Display for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}{}{}",
            self.origin,
            if self.path.is_empty() { "" } else { "/" },
            self.path
        )
    }
}

impl Lock {
    /// Also returns the number of the first line that could not be read.
    pub fn parse(bytes: &[u8]) -> (Self, Option<usize>) {
        let mut lock = Self::default();
        let mut bad = None;
        for (number, line) in ledger::lines(bytes) {
            let is_commit = |id: &str| {
                matches!(id.len(), 7..=64) && id.bytes().all(|byte| byte.is_ascii_hexdigit())
            };
            match String::from_utf8_lossy(line)
                .split_whitespace()
                .collect::<Vec<_>>()[..]
            {
                ["#", one, "needs", other] => lock
                    .needs
                    .extend(Origin::parse(one).zip(Origin::parse(other))),
                [comment, ..] if comment.starts_with('#') => {}
                [origin, id]
                    if is_commit(id)
                        && let Some(origin) = Origin::parse(origin)
                        && !lock.pins.contains_key(&origin) =>
                {
                    drop(lock.pins.insert(origin, id.to_lowercase()))
                }
                _ => bad = bad.or(Some(number)),
            }
        }
        (lock, bad)
    }

    /// The lines for a dependency and for all that it needs.
    pub fn closure(&self, origin: &Origin) -> String {
        let mut all = BTreeSet::new();
        let mut waiting = vec![origin];
        while let Some(origin) = waiting.pop() {
            if all.insert(origin) {
                waiting.extend(
                    self.needs
                        .iter()
                        .filter(|(one, _)| one == origin)
                        .map(|(_, other)| other),
                );
            }
        }
        all.into_iter()
            .filter_map(|origin| Some(format!("{origin} {}\n", self.pins.get(origin)?)))
            .collect()
    }
}

impl std::fmt::Display for Lock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.pins
            .iter()
            .try_for_each(|(origin, id)| writeln!(f, "{origin} {id}"))?;
        self.needs
            .iter()
            .try_for_each(|(one, other)| writeln!(f, "# {one} needs {other}"))
    }
}
