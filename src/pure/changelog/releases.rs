//! Which tags are the releases of a changelog.

use super::document::Document;
use super::version::{find, parts};

fn is_preview(version: &str) -> bool {
    let (_, rest) = parts(version);
    !rest.is_empty() && !rest.starts_with("post") && !rest.starts_with('+')
}

/// What stands before the version in a tag, such as the name of one package of several. Empty for `v` and its like.
fn package(tag: &str) -> Option<&str> {
    let version = find(tag).filter(|found| found.end() == tag.len())?;
    let marks = ['-', '_', '/', '@', '.'];
    let name = tag[..version.start()].trim_end_matches(marks);
    let name = name.strip_suffix(['v', 'V']).unwrap_or(name);
    let name = name.trim_end_matches(marks);
    let is_plain = ["release", "releases", "rel", "version"].contains(&&*name.to_lowercase());
    Some(if is_plain { "" } else { name })
}

/// Tells the tags that are releases of one changelog from the rest.
pub struct Releases {
    package: String,
    /// The changelog gives previews, such as `2.0.0-rc.1`, headings of their own.
    has_previews: bool,
}

impl Releases {
    /// A package's tags may have the name of a directory in `path`, which is the changelog's.
    pub fn of(changelog: &Document, path: &str, tags: &[&str]) -> Self {
        let versions = changelog.versions();
        let packages = || tags.iter().filter_map(|tag| package(tag));
        let own_dir = packages().find(|name| {
            let last = name.rsplit('/').next().unwrap_or_default();
            !name.is_empty() && path.rsplit('/').any(|step| step == last)
        });
        let tagged_as = |version: &String| {
            let wanted = parts(version);
            let same = |tag: &&&str| find(tag).is_some_and(|it| parts(it.as_str()) == wanted);
            let packages = tags.iter().filter(same).filter_map(|tag| package(tag));
            packages.min_by_key(|name| name.len())
        };
        let only_one = packages()
            .next()
            .filter(|first| packages().all(|it| it == *first));
        let package = own_dir
            .or_else(|| versions.iter().find_map(tagged_as))
            .or(only_one);
        Self {
            package: package.unwrap_or_default().to_owned(),
            has_previews: versions.iter().take(3).any(|it| is_preview(it)),
        }
    }

    /// The version that a tag releases, if it is a release.
    pub fn version<'t>(&self, tag: &'t str) -> Option<&'t str> {
        let version = find(tag)?.as_str();
        (package(tag)? == self.package && (self.has_previews || !is_preview(version)))
            .then_some(version)
    }
}
