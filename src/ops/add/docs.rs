//! Finds the pages that `add docs` keeps true, and the code that they are about.

use std::collections::BTreeSet;
use std::path::Path;

use super::Values;
use super::find::{Project, any_of, prefix};
use super::manual::NOT_PAGES;
use crate::pure::glob::{Glob, escaped};
use crate::pure::text::{self, Objection};

const ENDINGS: [&str; 4] = ["md", "mdx", "markdown", "rst"];
/// The pages at the top of a project that say how it is used and worked on.
const AT_THE_TOP: &str = "readme.md readme.rst contributing.md contributing.rst agents.md";
/// The pages, and directories of pages, that tell of older code or of no code.
const ASIDES: &str = "changelog changes releasehistory releasenotes whatsnew blog blogs posts sponsors \
    sponsor sponsorship sponsorships backers";

impl Project<'_> {
    pub(super) fn pages(&self, values: &mut Values) -> Result<(), Objection> {
        let code = self.given.get("code");
        let code = code.map(|glob| self.as_need(glob, |dir| format!("{dir}/**")));
        values.insert("code", code.transpose()?.unwrap_or("**".to_owned()));
        if let Some(glob) = self.given.get("pages") {
            values.insert("pages", self.as_need(glob, |dir| self.pages_below(dir))?);
            return Ok(());
        }
        let mut globs = Vec::new();
        if let Some(dir) = self.manual_dir() {
            let glob = self.pages_below(&dir);
            values.extend(dir.is_empty().then(|| ("not_pages", NOT_PAGES.to_owned())));
            values.extend(self.asides(&glob).map(|glob| ("asides", glob)));
            values.extend(self.translations_in(&dir, &[]).map(|glob| ("others", glob)));
            values.extend(
                self.translations_beside(&dir, &[])
                    .map(|glob| ("beside", glob)),
            );
            globs.push(glob);
        }
        // A link leads to a page that is counted already, and cannot be edited.
        let project = self.top.join(&self.context.root.project);
        let is_page = |path: &&String| {
            text::is_among(AT_THE_TOP, &path.to_lowercase())
                && !project.join(path).is_symlink()
                && !globs.iter().any(|glob| Glob(glob).matches(path))
        };
        let at_the_top: Vec<_> = self.paths.iter().filter(is_page).cloned().collect();
        globs.extend(at_the_top);
        values.extend((!globs.is_empty()).then(|| ("pages", any_of(&globs))));
        Ok(())
    }

    /// The manual's directory. One with no Markdown is where Sphinx has its settings, or has a usual name.
    fn manual_dir(&self) -> Option<String> {
        let sphinx = self
            .paths
            .iter()
            .filter_map(|path| path.strip_suffix("/conf.py"));
        let sphinx = sphinx.filter(|dir| dir.starts_with("doc"));
        let has_rst = |dir: &&str| self.has_match(&format!("{}/**/*.rst", escaped(dir)));
        let in_rst = || {
            sphinx
                .chain(["docs", "doc"])
                .find(has_rst)
                .map(str::to_owned)
        };
        self.manual().map(|manual| manual.dir).or_else(in_rst)
    }

    fn pages_below(&self, dir: &str) -> String {
        let glob = |endings: &str| format!("{}**/*.{endings}", prefix(&escaped(dir)));
        let found = ENDINGS.into_iter().filter(|it| self.has_match(&glob(it)));
        let found: Vec<_> = found.map(str::to_owned).collect();
        glob(&if found.is_empty() {
            "md".to_owned()
        } else {
            any_of(&found)
        })
    }

    /// The release notes, blogs and lists of sponsors among these pages, as a glob. A directory of them counts as one.
    fn asides(&self, pages: &str) -> Option<String> {
        let is_aside = |path: &&Path| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            text::is_among(ASIDES, &name.to_lowercase().replace(['-', '_', ' '], ""))
        };
        let below = |dir: &&Path| !Path::new(Glob(pages).stem()).starts_with(dir);
        let glob_for = |page: &String| {
            let above = Path::new(page).ancestors().take_while(below);
            let found = above.filter(is_aside).last()?.to_str()?;
            Some(escaped(found) + if found == page { "" } else { "/**" })
        };
        let pages = self.paths.iter().filter(|path| Glob(pages).matches(path));
        let globs: BTreeSet<_> = pages.filter_map(glob_for).collect();
        (!globs.is_empty()).then(|| any_of(&Vec::from_iter(globs)))
    }
}
