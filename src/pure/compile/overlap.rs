//! Whether two globs can match one path. Their text does not say whether `docs/v1.2` is a file or a directory.

use super::requires::has_known_extension;
use crate::pure::glob::Glob;

const WILD: [char; 5] = ['*', '?', '[', ']', '\\'];

impl super::Draft {
    /// The globs under which the nodes of this file may change the project.
    pub fn writes(&self) -> impl Iterator<Item = &String> {
        self.nodes
            .iter()
            .flat_map(|node| node.intent.runtime.writes())
    }
}

/// How far to go in taking a path for a directory.
#[derive(Clone, Copy)]
pub enum Doubt {
    /// Only if it has no extension, or the other glob names something in it.
    Plainly,
    /// Unless it ends as files do, like `README.md`, and the other glob has a `**`, which reaches under any name.
    Likely,
    Possibly,
}

/// Whether they can match one path at all.
pub fn overlap(one: &str, other: &str) -> bool {
    Doubt::Possibly.overlap(one, other)
}

impl Doubt {
    pub fn overlap(self, one: &str, other: &str) -> bool {
        if !Glob(one).has_braces() && !Glob(other).has_braces() {
            return meet(one, other, self);
        }
        let others = Glob(other).alternatives();
        Glob(one)
            .alternatives()
            .iter()
            .any(|one| others.iter().any(|other| meet(one, other, self)))
    }

    fn is_directory(self, glob: &str, other: &str) -> bool {
        let name = glob.rsplit('/').next().unwrap_or(glob);
        let is_plain = !glob.contains(WILD) && !name.trim_start_matches('.').contains('.');
        let is_entered = || {
            other
                .replace('\\', "")
                .strip_prefix(glob)
                .is_some_and(|rest| rest.starts_with('/'))
        };
        match self {
            _ if glob.contains('*') => false,
            Self::Plainly => is_plain || is_entered(),
            Self::Likely => !has_known_extension(name) || !other.contains("**") || is_entered(),
            Self::Possibly => true,
        }
    }
}

fn meet(one: &str, other: &str, doubt: Doubt) -> bool {
    let a = stem(one);
    let b = stem(other);
    if !a.starts_with(b) && !b.starts_with(a) {
        return false;
    }
    let (one, other) = (
        steps(one, doubt.is_directory(one, other)),
        steps(other, doubt.is_directory(other, one)),
    );
    // `meets[i][j]`: the steps from `i` and from `j` on can match the same rest of a path.
    let mut meets = vec![vec![false; other.len() + 2]; one.len() + 2];
    for i in (0..=one.len()).rev() {
        for j in (0..=other.len()).rev() {
            meets[i][j] = match (one.get(i), other.get(j)) {
                (None, None) => true,
                (Some(&"**"), _) | (_, Some(&"**")) => meets[i + 1][j] || meets[i][j + 1],
                (Some(a), Some(b)) => meets[i + 1][j + 1] && names_meet(a, b),
                _ => false,
            };
        }
    }
    meets[0][0]
}

fn stem(glob: &str) -> &str {
    &glob[..glob.find(WILD).unwrap_or(glob.len())]
}

/// A final `**` needs at least one more name.
fn steps(glob: &str, is_directory: bool) -> Vec<&str> {
    let mut steps: Vec<_> = glob.split('/').collect();
    if steps.last() == Some(&"**") {
        steps.push("*");
    } else if is_directory {
        steps.push("**");
    }
    steps
}

fn names_meet(a: &str, b: &str) -> bool {
    let ends = |name: &'_ str| {
        (
            stem(name).to_owned(),
            name.rsplit(WILD).next().unwrap_or_default().to_owned(),
        )
    };
    let ((a_start, a_end), (b_start, b_end)) = (ends(a), ends(b));
    match (a.contains(WILD), b.contains(WILD)) {
        (false, false) => a == b,
        (true, false) => b.starts_with(&a_start) && b.ends_with(&a_end),
        (false, true) => names_meet(b, a),
        (true, true) => {
            (a_start.starts_with(&b_start) || b_start.starts_with(&a_start))
                && (a_end.ends_with(&b_end) || b_end.ends_with(&a_end))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Doubt, overlap};
    use crate::pure::glob::Glob;

    #[test]
    fn globs_that_share_a_path_overlap() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut join = |steps: &[&str], last: &[&str]| {
            let mut parts: Vec<_> = (0..random.usize(..3))
                .map(|_| steps[random.usize(..steps.len())])
                .collect();
            parts.push(last[random.usize(..last.len())]);
            parts.join("/")
        };
        for _ in 0..20_000 {
            let [one, other] = [(); 2].map(|()| {
                join(
                    &["a", "v1.2", "{a,x.md}", "*", "**"],
                    &[
                        "a",
                        "v1.2",
                        "[id]",
                        "**",
                        "*",
                        "*.{md,rs}",
                        "x.*",
                        "x.md",
                        "[xy].rs",
                    ],
                )
            });
            let path = join(&["a", "v1.2", "x.md", "[id]"], &["x.md", "x.rs", "y.md"]);
            assert!(
                !(Glob(&one).matches(&path) && Glob(&other).matches(&path))
                    || overlap(&one, &other),
                "{one} {other} {path}"
            );
        }
    }

    #[test]
    fn plainly_different_globs_do_not() {
        for (one, other) in [
            ("docs/en/**", "docs/fr/**"),
            ("**/*.md", "out/*.json"),
            ("docs/*.md", "docs/fr/**"),
            ("d/*.{md,txt}", "d/*.{json,csv}"),
            ("README.md", "**/*.fr.md"),
        ] {
            assert!(!Doubt::Likely.overlap(one, other), "{one} {other}");
        }
    }
}
