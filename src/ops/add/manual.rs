//! Finds a project's manual, and the translations that it has.

use std::collections::BTreeSet;
use std::path::Path;

use super::find::{Project, any_of, prefix};
use crate::host::git::join;
use crate::pure::glob::escaped;
use crate::pure::language::{is_english, is_likely_code};
use crate::pure::site::{Files, Generator, Site, below};
use crate::pure::text;

const ENDINGS: [&str; 3] = ["md", "mdx", "markdown"];

/// The Markdown that is no part of a manual at the top of the project.
pub(super) const NOT_PAGES: &str = "{.*/**,**/*.prose.md}";

pub(super) struct Manual {
    pub dir: String,
    /// The site that builds it.
    pub site: Option<Site>,
}

impl Files for Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|it| below(path, it).is_some())
    }

    fn read(&self, path: &str) -> String {
        let bytes = std::fs::read(self.top.join(&self.context.root.project).join(path));
        text::of_file(&bytes.unwrap_or_default())
    }
}

impl Project<'_> {
    pub(super) fn has_pages(&self, dir: &str) -> bool {
        self.paths
            .iter()
            .any(|path| is_page(path) && Path::new(path).starts_with(dir))
    }

    /// The paths of the pages under a directory, from there.
    pub(super) fn pages_in(&self, dir: &str) -> BTreeSet<&str> {
        let prefix = prefix(dir);
        self.paths
            .iter()
            .filter(|path| is_page(path))
            .filter_map(|path| path.strip_prefix(&prefix))
            .collect()
    }

    /// The directories in this one that have pages.
    pub(super) fn dirs_in(&self, dir: &str) -> BTreeSet<&str> {
        self.pages_in(dir)
            .into_iter()
            .filter_map(|page| Some(page.split_once('/')?.0))
            .collect()
    }

    /// Whether at least half of the pages in another directory are named as pages of the manual are.
    /// Any directory may have an index, so that counts only if it is alone.
    pub(super) fn mirrors(&self, dir: &str, other: &str) -> bool {
        let manual = self.pages_in(dir);
        let mut pages = self.pages_in(other);
        let is_index = |page: &str| {
            ["index.", "_index.", "readme."]
                .iter()
                .any(|it| page.to_lowercase().starts_with(it))
        };
        if !pages.iter().all(|page| is_index(page)) {
            pages.retain(|page| !is_index(page));
        }
        !pages.is_empty() && pages.intersection(&manual).count() * 2 >= pages.len()
    }

    pub(super) fn sites(&self) -> Vec<Site> {
        let dirs: BTreeSet<_> = self
            .paths
            .iter()
            .filter_map(|it| Site::dir_shown_by(it))
            .collect();
        dirs.into_iter()
            .flat_map(|dir| Site::all_in(dir, self))
            .collect()
    }

    pub(super) fn manual(&self) -> Option<Manual> {
        let usual = [
            "docs",
            "doc",
            "documentation",
            "manual",
            "guide",
            "site/content",
            "content",
        ]
        .map(|dir| Manual {
            dir: dir.to_owned(),
            site: None,
        });
        let rank = |manual: &Manual| {
            let is_sample = manual
                .dir
                .split('/')
                .any(|step| step.starts_with("test") || step.starts_with("example"));
            let is_translation = manual.dir.split('/').any(is_other_language);
            (is_sample, is_translation, manual.dir.matches('/').count())
        };
        // Of two that rank the same, one that holds the whole project says less.
        let of_site = |site: Site| Manual {
            dir: site.pages.clone(),
            site: Some(site),
        };
        let configured = self
            .sites()
            .into_iter()
            .map(of_site)
            .filter(|it| self.has_pages(&it.dir));
        let configured = configured.min_by_key(|it| (rank(it), it.dir.is_empty()));
        let mut manual = configured
            .filter(|it| !rank(it).0)
            .or(usual.into_iter().find(|it| self.has_pages(&it.dir)))?;
        // In such a site, `en` is a translation or a section.
        let is_settled = manual.site.as_ref().is_some_and(|site| {
            site.generator == Generator::Docusaurus || !is_english(site.first_language())
        });
        if let Some(english) = self
            .dirs_in(&manual.dir)
            .into_iter()
            .find(|name| is_english(name) && !is_settled)
        {
            manual.dir = join(&manual.dir, english);
            manual
                .site
                .iter_mut()
                .for_each(|site| site.pages.clone_from(&manual.dir));
        }
        Some(manual)
    }

    /// The endings that the pages under a directory have, and those that its site may give new ones, as a glob.
    pub(super) fn endings(&self, dir: &str, site: Option<&Site>) -> String {
        let pages = self.pages_in(dir);
        let is_used = |ending: &&str| {
            *ending == "md"
                || (*ending == "mdx" && site.is_some_and(|site| site.profile().reads_mdx))
                || pages.iter().any(|page| page.ends_with(*ending))
        };
        any_of(&Vec::from_iter(
            ENDINGS.into_iter().filter(is_used).map(str::to_owned),
        ))
    }

    /// The directories of translations inside the manual's own, as a glob.
    pub(super) fn translations_in(&self, dir: &str, coming: &[&str]) -> Option<String> {
        let is_translation = |name: &&str| {
            (is_other_language(name) || is_english(name)) && self.mirrors(dir, &join(dir, name))
        };
        let codes: BTreeSet<_> = self
            .dirs_in(dir)
            .into_iter()
            .filter(is_translation)
            .chain(coming.iter().copied())
            .collect();
        match &Vec::from_iter(codes)[..] {
            [] => None,
            [one] => Some(join(&escaped(dir), one)),
            several => Some(join(&escaped(dir), &format!("{{{}}}", several.join(",")))),
        }
    }

    /// The translations that stand beside their pages, as `a.fr.md` does beside `a.md`, as a glob.
    pub(super) fn translations_beside(&self, dir: &str, coming: &[&str]) -> Option<String> {
        let pages = self
            .paths
            .iter()
            .filter(|path| is_page(path) && Path::new(path).starts_with(dir));
        let pages: BTreeSet<_> = pages
            .filter_map(|path| Some(path.rsplit_once('.')?.0))
            .collect();
        let has_source =
            |stem: &str| pages.contains(stem) || pages.contains(&*format!("{stem}.en"));
        let named = pages.iter().filter_map(|page| page.rsplit_once('.'));
        let named = named.filter(|(stem, code)| is_other_language(code) && has_source(stem));
        let codes: BTreeSet<_> = named
            .map(|(_, code)| code)
            .chain(coming.iter().copied())
            .map(escaped)
            .collect();
        let glob = |codes| {
            format!(
                "{}**/*.{codes}.{}",
                prefix(&escaped(dir)),
                self.endings(dir, None)
            )
        };
        (!codes.is_empty()).then(|| glob(any_of(&Vec::from_iter(codes))))
    }
}

pub(super) fn is_page(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, ending)| ENDINGS.contains(&ending))
}

pub(super) fn is_other_language(code: &str) -> bool {
    is_likely_code(code) && !is_english(code)
}
