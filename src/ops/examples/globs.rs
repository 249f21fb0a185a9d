//! Picks, from a project's paths, the globs that hold its code and its manual.

use std::collections::BTreeSet;

/// What the `api` view reads.
const CODE: [&str; 11] = [
    "rs", "py", "go", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts",
];
const PROSE: [&str; 6] = ["md", "mdx", "markdown", "rst", "adoc", "txt"];
const MANUALS: [&str; 7] = [
    "docs",
    "doc",
    "documentation",
    "manual",
    "book",
    "guide",
    "wiki",
];
const NOT_THE_API: [&str; 17] = [
    "__tests__",
    "bench",
    "benches",
    "benchmarks",
    "build",
    "dist",
    "example",
    "examples",
    "node_modules",
    "scripts",
    "target",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
    "venv",
];

pub fn code(paths: &[String]) -> BTreeSet<String> {
    let is_api = |dir: &str| {
        !dir.starts_with('.') && !is_one_of(dir, &NOT_THE_API) && !is_one_of(dir, &MANUALS)
    };
    let mut globs: BTreeSet<_> = paths
        .iter()
        .filter_map(|path| under_top_dir(path, &CODE, is_api))
        .collect();
    // Beside `src/`, a file at the top is a build script or a tool's settings.
    if !globs.iter().any(|glob| glob.starts_with("src/")) {
        let at_the_top = paths
            .iter()
            .filter(|path| !path.contains('/') && !path.starts_with('.'));
        globs.extend(at_the_top.filter_map(|path| Some(format!("*.{}", extension(path, &CODE)?))));
    }
    globs
}

pub fn manual(paths: &[String]) -> BTreeSet<String> {
    let pages = paths
        .iter()
        .filter_map(|path| under_top_dir(path, &PROSE, |dir| is_one_of(dir, &MANUALS)));
    let is_readme = |path: &&String| match path.split_once('.') {
        Some((stem, ending)) => is_one_of(stem, &["readme"]) && is_one_of(ending, &PROSE),
        None => is_one_of(path, &["readme"]),
    };
    pages
        .chain(
            paths
                .iter()
                .filter(is_readme)
                .map(|path| format!("./{path}")),
        )
        .collect()
}

fn under_top_dir(path: &str, extensions: &[&str], wanted: impl Fn(&str) -> bool) -> Option<String> {
    let (dir, _) = path.split_once('/').filter(|(dir, _)| wanted(dir))?;
    // `?` stands for any character that a glob or a contract would read as something else.
    let dir = dir.replace(
        |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && !"-_.".contains(c),
        "?",
    );
    Some(format!("{dir}/**/*.{}", extension(path, extensions)?))
}

fn extension<'a>(path: &'a str, known: &[&str]) -> Option<&'a str> {
    path.rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| known.contains(extension))
}

fn is_one_of(name: &str, names: &[&str]) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(name))
}
