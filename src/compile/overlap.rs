//! Whether two globs can match one path. In doubt they can, which costs only an order between two nodes.

const WILD: [char; 5] = ['*', '?', '[', ']', '\\'];

pub fn overlap(one: &str, other: &str) -> bool {
    let (a, b) = (stem(one), stem(other));
    if !a.starts_with(b) && !b.starts_with(a) {
        return false;
    }
    let (one, other) = (steps(one), steps(other));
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

/// A plain path with no extension may be a directory. A final `**` needs at least one more name.
fn steps(glob: &str) -> Vec<&str> {
    let mut steps: Vec<_> = glob.split('/').collect();
    match steps.last() {
        Some(&"**") => steps.push("*"),
        Some(last) if !glob.contains(WILD) && !last.trim_start_matches('.').contains('.') => steps.push("**"),
        _ => {}
    }
    steps
}

fn names_meet(a: &str, b: &str) -> bool {
    let ends = |name: &'_ str| (stem(name).to_owned(), name.rsplit(WILD).next().unwrap_or_default().to_owned());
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
    use super::overlap;
    use crate::git::Glob;

    #[test]
    fn globs_that_share_a_path_overlap() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut join = |steps: &[&str], last: &[&str]| {
            let mut parts: Vec<_> = (0..random.usize(..3)).map(|_| steps[random.usize(..steps.len())]).collect();
            parts.push(last[random.usize(..last.len())]);
            parts.join("/")
        };
        for _ in 0..20_000 {
            let [one, other] =
                [(); 2].map(|()| join(&["a", "b", "*", "**"], &["a", "**", "*", "*.md", "x.*", "x.md", "[xy].rs"]));
            let path = join(&["a", "b"], &["x.md", "x.rs", "y.md"]);
            assert!(
                !(Glob(&one).matches(&path) && Glob(&other).matches(&path)) || overlap(&one, &other),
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
            ("README.md", "**/*.fr.md"),
        ] {
            assert!(!overlap(one, other), "{one} {other}");
        }
    }
}
