//! git's `:(glob)` pathspecs.

use gix::glob::wildmatch::Mode;

#[derive(Clone, Copy)]
pub struct Glob<'a>(pub &'a str);

impl<'a> Glob<'a> {
    /// Whether it matches the path, or a directory above it.
    pub fn matches(self, path: &str) -> bool {
        let one = |path: &str| {
            self.0 == path || gix::glob::wildmatch(self.0.into(), path.into(), Mode::NO_MATCH_SLASH_LITERAL)
        };
        match path.strip_prefix(self.stem()) {
            None => false,
            Some(rest) if self.is_literal() => self.0.is_empty() || rest.is_empty() || rest.starts_with('/'),
            // As in git, a wildcard matches files only: `docs/*` leaves out `docs/deep/a.md`.
            Some(_) => one(path) || path.strip_prefix(self.0).is_some_and(|rest| rest.starts_with('/')),
        }
    }

    pub fn is_literal(self) -> bool {
        self.wildcard().is_none()
    }

    /// The path at or under which all matches lie.
    pub fn stem(self) -> &'a str {
        self.wildcard().map_or(self.0, |at| self.0[..at].rsplit_once('/').map_or("", |(dir, _)| dir))
    }

    /// Whether a directory under the stem can hold a match.
    pub fn may_enter(self, dir: &str) -> bool {
        let depth = |path: &str| path.matches('/').count();
        self.is_literal() || self.0.contains("**") || depth(dir) < depth(self.0) || dir.starts_with(self.0)
    }

    fn wildcard(self) -> Option<usize> {
        self.0.find(['*', '?', '[', '\\'])
    }
}

/// A pattern for `.git/info/`, anchored under a directory whose name is taken as it is.
pub fn literal_pattern(dir: &str, pattern: &str) -> String {
    let literal: String =
        dir.chars().flat_map(|c| "\\*?[".contains(c).then_some('\\').into_iter().chain([c])).collect();
    format!("/{}", super::join(&literal, pattern))
}

#[cfg(test)]
mod tests {
    use super::Glob;

    #[test]
    fn matches_as_git_does() {
        for (glob, path, matches) in [
            ("docs", "docs/deep/a.md", true),
            ("docs", "docs2/a.md", false),
            ("docs/*.md", "docs/a.md", true),
            ("docs/*", "docs/deep/a.md", false),
            ("docs/**/*.md", "docs/a.md", true),
            ("**/*.md", "a.md", true),
            ("*.md", "docs/a.md", false),
            ("pages/[id]", "pages/[id]/index.ts", true),
        ] {
            assert_eq!(Glob(glob).matches(path), matches, "{glob} against {path}");
        }
    }
}
