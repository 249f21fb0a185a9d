//! Which files say what a project does. Tests, lock files, generated files and prose do not.

use crate::pure::glob::Glob;
use crate::pure::text;
use crate::pure::view::{clean, extension};

/// Nobody wrote a larger file by hand.
pub const MAX_SOURCE_BYTES: u64 = 1 << 20;
/// Nor one whose lines are longer than this on average.
const MAX_MEAN_LINE_BYTES: usize = 500;
/// A generator signs its file within so many lines.
const HEADER_LINES: usize = 10;

const OTHER_DIRS: &str = "test tests __tests__ spec e2e testdata fixtures __fixtures__ snapshots \
    __snapshots__ __mocks__ vendor third_party node_modules dist .yarn";
const OTHER_NAMES: &str = "go.sum go.work.sum package-lock.json npm-shrinkwrap.json pnpm-lock.yaml \
    packages.lock.json package.resolved conftest.py prose.config .env .mailmap authors changelog \
    changes news license";
const OTHER_ENDINGS: &str = "md markdown mdx rst adoc po pot lock lockb lockfile snap map pem key svg \
    png jpg jpeg gif webp ico pdf woff woff2 ttf mp4 zip gz jar";

/// Judges a path that a glob matches by its names alone. What the glob itself spells out is wanted, whatever it is.
pub fn is_source(path: &str, glob: &str) -> bool {
    let below = path.strip_prefix(Glob(glob).stem()).unwrap_or(path);
    let path = below.trim_start_matches('/');
    let (dirs, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_test = stem.starts_with("test_")
        || stem == "tests"
        || [
            "_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests",
        ]
        .iter()
        .any(|end| stem.ends_with(end));
    let names_ending = glob
        .rsplit('/')
        .next()
        .is_some_and(|last| last.contains('.'));
    !is_test
        && !stem.ends_with(".min")
        && !dirs.split('/').any(|dir| text::is_among(OTHER_DIRS, dir))
        && !text::is_among(OTHER_NAMES, &name.to_lowercase())
        && (names_ending || !text::is_among(OTHER_ENDINGS, &extension(name)))
}

/// The text of a file, unless it is binary or generated.
pub fn source_text(bytes: &[u8]) -> Option<String> {
    // A file in an older encoding still has its names in ASCII.
    let lossy = String::from_utf8_lossy(bytes);
    let text = clean(lossy.as_bytes()).ok()?;
    let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() + 1;
    let is_signed = text.lines().take(HEADER_LINES).any(|line| {
        let line = line.to_ascii_lowercase();
        line.contains("@generated") || (line.contains("generated") && line.contains("do not edit"))
    });
    (!is_signed && text.len() / lines <= MAX_MEAN_LINE_BYTES).then(|| text.into_owned())
}
