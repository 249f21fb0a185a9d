//! git's `:(glob)` pathspecs, with a shell's `{a,b}` besides.

use std::ops::Range;

use gix::glob::wildmatch::Mode;

#[derive(Clone, Copy)]
pub struct Glob<'a>(pub &'a str);

/// A glob in which a brace is only a brace.
#[derive(Clone, Copy)]
struct Pathspec<'a>(&'a str);

impl<'a> Glob<'a> {
    pub const MAX_ALTERNATIVES: usize = 256;

    /// Whether it matches the path, or a directory above it. A name that itself holds `{a,b}` is matched too.
    pub fn matches(self, path: &str) -> bool {
        Pathspec(self.0).matches(path)
            || (self.has_braces()
                && self
                    .alternatives()
                    .iter()
                    .any(|one| Pathspec(one).matches(path)))
    }

    /// Whether it is plainly as wide as another glob: it matches that glob's text, taken as a path.
    pub fn covers(self, other: &str) -> bool {
        Glob(other)
            .alternatives()
            .iter()
            .all(|one| self.matches(one))
    }

    /// Whether it names this directory on its way.
    pub fn goes_through(self, dir: &str) -> bool {
        self.alternatives()
            .iter()
            .any(|one| one != dir && is_under(one, dir))
    }

    /// The path at or under which all matches lie.
    pub fn stem(self) -> &'a str {
        match braces(self.0) {
            Some((span, _)) => Pathspec(
                self.0[..span.start]
                    .rsplit_once('/')
                    .map_or("", |(dir, _)| dir),
            )
            .stem(),
            None => Pathspec(self.0).stem(),
        }
    }

    /// Whether a directory under the stem can hold a match.
    pub fn may_enter(self, dir: &str) -> bool {
        Pathspec(self.0).may_enter(dir)
            || (self.has_braces()
                && self
                    .alternatives()
                    .iter()
                    .any(|one| Pathspec(one).may_enter(dir)))
    }

    /// It has no wildcard, so it names its paths outright.
    pub fn is_literal(self) -> bool {
        Pathspec(self.0).wildcard().is_none()
    }

    pub fn has_braces(self) -> bool {
        braces(self.0).is_some()
    }

    /// The globs without `{a,b}` that it stands for. If they are too many, it stands for itself.
    pub fn alternatives(self) -> Vec<String> {
        self.expand().unwrap_or_else(|| vec![self.0.to_owned()])
    }

    /// `None` if there are more than [`Self::MAX_ALTERNATIVES`].
    pub fn expand(self) -> Option<Vec<String>> {
        let mut done = Vec::new();
        let mut waiting = vec![self.0.to_owned()];
        while let Some(glob) = waiting.pop() {
            if let Some((span, choices)) = braces(&glob) {
                let with = |choice: &&str| {
                    [&glob[..span.start], choice.trim(), &glob[span.end..]].concat()
                };
                waiting.extend(choices.iter().rev().map(with));
            } else {
                let steps: Vec<_> = glob
                    .split('/')
                    .filter(|step| !matches!(*step, "" | "."))
                    .collect();
                done.push(steps.join("/"));
            }
            if done.len() + waiting.len() > Self::MAX_ALTERNATIVES {
                return None;
            }
        }
        Some(done)
    }
}

/// The first pair of braces that has a comma directly inside it, and the choices there.
fn braces(glob: &str) -> Option<(Range<usize>, Vec<&str>)> {
    memchr::memchr(b'{', glob.as_bytes())?;
    // For each brace that is still open: where it is, and then where its commas are.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut first: Option<Vec<usize>> = None;
    let mut bytes = glob.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' => {
                let Some(mut marks) = open.pop() else {
                    continue;
                };
                if marks.len() > 1 && first.as_ref().is_none_or(|first| marks[0] < first[0]) {
                    marks.push(at);
                    first = Some(marks);
                }
            }
            _ => {}
        }
    }
    let marks = first?;
    let choices = marks
        .windows(2)
        .map(|pair| &glob[pair[0] + 1..pair[1]])
        .collect();
    Some((marks[0]..marks[marks.len() - 1] + 1, choices))
}

impl<'a> Pathspec<'a> {
    fn matches(self, path: &str) -> bool {
        if is_under(path, self.0) {
            return true;
        }
        // As in git, a wildcard matches files only: `docs/*` leaves out `docs/deep/a.md`.
        self.wildcard().is_some()
            && path.starts_with(self.stem())
            && gix::glob::wildmatch(self.0.into(), path.into(), Mode::NO_MATCH_SLASH_LITERAL)
    }

    fn stem(self) -> &'a str {
        self.wildcard().map_or(self.0, |at| {
            self.0[..at].rsplit_once('/').map_or("", |(dir, _)| dir)
        })
    }

    fn may_enter(self, dir: &str) -> bool {
        let depth = |path: &str| path.matches('/').count();
        if !is_under(dir, self.stem()) {
            return is_under(self.stem(), dir);
        }
        self.0.contains("**") || depth(dir) < depth(self.0) || is_under(dir, self.0)
    }

    fn wildcard(self) -> Option<usize> {
        self.0.find(['*', '?', '[', '\\'])
    }
}

pub fn any_matches(globs: &[String], path: &str) -> bool {
    globs.iter().any(|glob| Glob(glob).matches(path))
}

/// Whether `path` is `dir` or lies in it.
pub fn is_under(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir)
        .is_some_and(|rest| dir.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

/// A pattern for `.git/info/`, anchored under a directory whose name is taken as it is.
pub fn literal_pattern(dir: &str, pattern: &str) -> String {
    format!("/{}", super::name::join(&escaped(dir), pattern))
}

/// The glob that matches this path.
pub fn escaped(path: &str) -> String {
    path.chars()
        .flat_map(|c| "\\*?[".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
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
            ("pages/[id]/*.md", "pages/[id]/a.md", false),
            (r"pages/\[id\]/*.md", "pages/[id]/a.md", true),
            ("d/*.{md,txt}", "d/a.txt", true),
            ("d/*.{md, txt}", "d/a.txt", true),
            ("d/*.{md,txt}", "d/a.rs", false),
            ("{docs/,src/{a,b}}", "src/b/deep/c.rs", true),
            ("{docs/,src/{a,b}}", "docs/a.md", true),
            ("{docs/,src/{a,b}}", "src/c/a.rs", false),
            ("d/{,old/}*.md", "d/a.md", true),
            ("*/{a,b}/c", "d/b/c", true),
            ("{{name}}/*.md", "{{name}}/a.md", true),
            ("a{1,2}/b", "a{1,2}/b", true),
            (r"a\{1,2\}", "a1", false),
        ] {
            assert_eq!(Glob(glob).matches(path), matches, "{glob} against {path}");
            let stem = Glob(glob).stem();
            let mut dirs = path
                .match_indices('/')
                .map(|(at, _)| &path[..at])
                .filter(|dir| dir.len() > stem.len());
            let is_reached =
                super::is_under(path, stem) && dirs.all(|dir| Glob(glob).may_enter(dir));
            assert!(is_reached || !matches, "a walk for {glob} misses {path}");
        }
    }
}
