//! Content filters, such as LFS: which files have one, and running them.

use std::path::PathBuf;

use foldhash::HashSet;

use super::{Git, Objects, Oid, Repo, Result, join};

/// Tells which files pass through a filter. It may be sent to another thread.
pub struct Filters {
    git: Git,
    work_dir: Option<PathBuf>,
    tree: Oid,
    /// The attribute files outside the tree. `None` if no filter is set up.
    outside: Option<Vec<PathBuf>>,
}

impl Repo {
    /// Whether any content filter is set up.
    pub fn has_filters(&self) -> bool {
        self.gix
            .config_snapshot()
            .plumbing()
            .sections_by_name("filter")
            .is_some_and(|mut all| all.next().is_some())
    }

    pub fn filters(&self, tree: Oid) -> Filters {
        let outside = self.has_filters().then(|| self.attribute_files());
        Filters {
            git: self.git.clone(),
            work_dir: self.work_dir.clone(),
            tree,
            outside,
        }
    }

    /// The places that gitattributes(5) names, with the system's under each usual prefix.
    fn attribute_files(&self) -> Vec<PathBuf> {
        let home = std::env::home_dir().unwrap_or_default();
        let settings = std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let own = match &self.config("core.attributesFile") {
            Some(named) if let Some(rest) = named.strip_prefix("~/") => home.join(rest),
            Some(named) => self.top().join(named),
            None => settings
                .map_or_else(|| home.join(".config"), PathBuf::from)
                .join("git/attributes"),
        };
        let system = ["", "/usr/local", "/opt/homebrew"]
            .map(|prefix| format!("{prefix}/etc/gitattributes").into());
        [self.common_dir.join("info/attributes"), own]
            .into_iter()
            .chain(system)
            .collect()
    }
}

impl Filters {
    /// Those of these paths from the top that have a filter. Many machines set up LFS for every repository, so git is
    /// started only if an attribute file that bears on them holds the word.
    pub fn among(&self, paths: &[String], objects: &Objects) -> Result<HashSet<String>> {
        let Some(outside) = self.outside.as_ref().filter(|_| !paths.is_empty()) else {
            return Ok(HashSet::default());
        };
        let names_one = |bytes: &[u8]| memchr::memmem::find(bytes, b"filter").is_some();
        let on_disk = |path: &PathBuf| std::fs::read(path).is_ok_and(|bytes| names_one(&bytes));
        let dirs = paths
            .iter()
            .flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
        let mut may_have = outside.iter().any(on_disk);
        for dir in dirs.chain([""]).collect::<HashSet<_>>() {
            let file = join(dir, ".gitattributes");
            may_have = may_have
                || self
                    .work_dir
                    .as_ref()
                    .is_some_and(|top| on_disk(&top.join(&file)))
                || objects
                    .file(self.tree, &file)?
                    .is_some_and(|bytes| names_one(&bytes));
        }
        let filtered = may_have
            .then(|| self.git.filtered(paths.iter().map(String::as_str)))
            .transpose()?;
        Ok(filtered.into_iter().flatten().collect())
    }
}

impl Git {
    fn filtered<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
        let input: String = paths.flat_map(|path| [path, "\0"]).collect();
        let records = self
            .command(["check-attr", "-z", "--stdin", "filter"])
            .input(input)
            .records()?;
        let (triples, _) = records.as_chunks::<3>();
        Ok(triples
            .iter()
            .filter(|[_, _, value]| value != "unspecified" && value != "unset")
            .map(|[path, ..]| path.clone())
            .collect())
    }

    /// Stores bytes as `git add` would at `path`, through its filters and line ends.
    pub fn clean(&self, path: &str, bytes: Vec<u8>) -> Result<Oid> {
        let hash = [
            "-c",
            "core.fsync=loose-object",
            "-c",
            "core.safecrlf=false",
            "hash-object",
            "-w",
            "--stdin",
            &format!("--path={path}"),
        ];
        self.command(hash).input(bytes).text()?.parse()
    }

    /// A blob as a checkout at `path` would have it.
    pub fn smudge(&self, path: &str, id: Oid) -> Result<Vec<u8>> {
        self.command([
            "cat-file",
            "--filters",
            &format!("--path={path}"),
            &id.to_string(),
        ])
        .run()
    }
}
