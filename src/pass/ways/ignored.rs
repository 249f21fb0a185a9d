//! What a tool leaves beside a render's files, as the committed `.gitignore` files name it.
//!
//! A clone's own excludes are not read, so that every clone publishes the same.

use std::cell::RefCell;

use foldhash::HashMap;
use gix::glob::Pattern;
use gix::glob::pattern::Case;
use gix::glob::wildmatch::Mode;

use crate::host::git::{Objects, Oid, join};
use crate::pure::glob::Glob;

pub struct Ignored<'a> {
    objects: &'a Objects,
    tree: Oid,
    project: &'a str,
    /// The node's `publish` globs, without braces.
    globs: Vec<String>,
    /// The patterns of each directory that has been looked at, by its path from the top.
    patterns: RefCell<HashMap<String, Vec<Pattern>>>,
}

impl<'a> Ignored<'a> {
    pub fn new(objects: &'a Objects, tree: Oid, project: &'a str, publish: &[String]) -> Self {
        let globs = publish
            .iter()
            .flat_map(|glob| Glob(glob).alternatives())
            .collect();
        Self {
            objects,
            tree,
            project,
            globs,
            patterns: RefCell::default(),
        }
    }

    /// Whether a file of the project is ignored below the fixed part of each glob that matches it.
    pub fn holds(&self, path: &str) -> bool {
        let mut globs = self
            .globs
            .iter()
            .map(|glob| Glob(glob))
            .filter(|glob| glob.matches(path))
            .peekable();
        globs.peek().is_some() && globs.all(|glob| self.is_ignored_below(glob, path))
    }

    fn is_ignored_below(&self, glob: Glob, path: &str) -> bool {
        let wanted = if glob.is_literal() {
            format!("{}/*", glob.0)
        } else {
            glob.0.to_owned()
        };
        let wanted = join(self.project, &wanted);
        let ends = path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([path.len()]);
        ends.filter(|end| *end > glob.stem().len())
            .any(|end| self.is_named(&join(self.project, &path[..end]), end < path.len(), &wanted))
    }

    /// As in git, the last pattern of the nearest file decides. One that covers the `wanted` glob itself, as `site/*`
    /// covers `site/**`, names the output itself.
    fn is_named(&self, path: &str, is_dir: bool, wanted: &str) -> bool {
        let mut known = self.patterns.borrow_mut();
        for start in path.rmatch_indices('/').map(|(at, _)| at + 1).chain([0]) {
            let dir = &path[..start];
            let covers_output = |pattern| {
                wanted
                    .strip_prefix(dir)
                    .is_some_and(|wanted| matches(pattern, wanted, is_dir))
            };
            let patterns = known
                .entry(dir.to_owned())
                .or_insert_with(|| self.read(dir));
            if let Some(last) = patterns
                .iter()
                .rfind(|it| matches(it, &path[start..], is_dir) && !covers_output(it))
            {
                return !last.is_negative();
            }
        }
        false
    }

    /// A file that cannot be read ignores nothing, which loses no output.
    fn read(&self, dir: &str) -> Vec<Pattern> {
        let bytes = self
            .objects
            .file(self.tree, &format!("{dir}.gitignore"))
            .ok()
            .flatten()
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .filter(|line| !line.starts_with('#'));
        let lines = lines.map(|line| {
            if line.ends_with("\\ ") {
                line
            } else {
                line.trim_end_matches(' ')
            }
        });
        lines
            .filter_map(|line| Pattern::from_bytes(line.as_bytes()))
            .collect()
    }
}

fn matches(pattern: &Pattern, path: &str, is_dir: bool) -> bool {
    let name_at = path.rfind('/').map(|at| at + 1);
    pattern.matches_repo_relative_path(
        path.into(),
        name_at,
        Some(is_dir),
        Case::Sensitive,
        Mode::NO_MATCH_SLASH_LITERAL,
    )
}
