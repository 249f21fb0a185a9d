//! The site that a translated page is part of, as the commit has it, and so where the page's addresses must lead.

use std::cell::{OnceCell, RefCell};

use super::recall::Paths;
use crate::graph::Mount;
use crate::host::git::{self, join};
use crate::pass::Result;
use crate::pure::blocks::{Page, Repairs};
use crate::pure::compile::{FileSlot, Intent, paging};
use crate::pure::glob::{self, Glob};
use crate::pure::site::{Files, Job, Routes, Site, below};
use crate::pure::text;
use crate::store::Snapshot;

#[derive(Default)]
pub struct Links {
    pub repairs: Repairs,
    /// Names the files that the site's generator will not serve to the page.
    pub warning: Option<String>,
}

/// A job and the commit's files, by their paths from the top of the repository.
struct Committed<'a> {
    mount: &'a Mount,
    paths: &'a Paths,
    store: &'a Snapshot<'a>,
    sources: OnceCell<Vec<String>>,
    /// The first read that failed.
    error: RefCell<Option<git::Error>>,
}

pub fn links(mount: &Mount, source: &Page, paths: &Paths, store: &Snapshot) -> Result<Links> {
    if source.is_catalogue() {
        return Ok(Links::default());
    }
    let job = Committed {
        mount,
        paths,
        store,
        sources: OnceCell::new(),
        error: RefCell::default(),
    };
    let from = join(&store.root.project, &paths.source);
    let to = join(&store.root.project, &paths.target);
    let site = Site::around(&from, &to, &job);
    let routes = Routes::new(&job, site.as_ref(), &from, &to);
    let anchors = site.as_ref().map(|site| site.anchors).unwrap_or_default();
    let mut unserved = Vec::new();
    let repairs = Repairs::new(source, anchors, |address| {
        let lead = routes.lead(address)?;
        unserved.extend(lead.unserved);
        Some(lead.address)
    });
    if let Some(error) = job.error.take() {
        return Err(error.into());
    }
    let warning = site.filter(|_| !unserved.is_empty()).map(|site| {
        format!(
            "{} serves only the files in a language's own directory, so copy {} there",
            site.profile().name,
            text::list(&unserved, 3)
        )
    });
    Ok(Links { repairs, warning })
}

fn is_member(slot: &FileSlot, path: &str) -> bool {
    slot.each && Glob(&slot.glob).matches(path) && !glob::any_matches(&slot.except, path)
}

impl Committed<'_> {
    fn noting<T: Default>(&self, read: std::result::Result<T, git::Error>) -> T {
        read.unwrap_or_else(|error| {
            self.error.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    fn in_project<'p>(&self, path: &'p str) -> Option<&'p str> {
        below(&self.store.root.project, path)
    }

    /// This job, and the others that write pages in its language.
    fn jobs(&self) -> impl Iterator<Item = &Intent> {
        let own = self.mount.intent();
        let language = &own.runtime.language;
        let others = self.mount.graph.nodes().iter();
        let others =
            others.filter(move |it| language.is_some() && it.runtime.language == *language);
        [own].into_iter().chain(others)
    }
}

fn is_source(job: &Intent, path: &str) -> bool {
    let is_result = glob::any_matches(&job.runtime.publish, path);
    !is_result && job.files.iter().any(|slot| is_member(slot, path))
}

impl Files for Committed<'_> {
    fn has(&self, path: &str) -> bool {
        let entry = || self.noting(self.store.objects().entry(self.store.tree, path));
        path.is_empty() || entry().is_some()
    }

    fn read(&self, path: &str) -> String {
        let objects = self.store.objects();
        let entry = self.noting(objects.entry(self.store.tree, path));
        let bytes = self.noting(objects.read_entry(entry.filter(|entry| entry.is_file())));
        bytes.map_or(String::new(), |bytes| text::of_file(&bytes))
    }
}

impl Job for Committed<'_> {
    fn translation(&self, path: &str) -> Option<String> {
        let path = self.in_project(path)?;
        let target = if path == self.paths.source {
            self.paths.target.clone()
        } else {
            let is_page = [".md", ".mdx", ".markdown"]
                .iter()
                .any(|it| path.ends_with(it));
            let job = self.jobs().find(|job| is_page && is_source(job, path))?;
            paging::paths(job, Some(path)).ok()?.1
        };
        Some(join(&self.store.root.project, &target))
    }

    fn sources(&self) -> &[String] {
        self.sources.get_or_init(|| {
            let project = &self.store.root.project;
            let objects = self.store.objects();
            let slots = &self.mount.intent().files;
            let enter = |dir: &str| {
                slots
                    .iter()
                    .any(|it| it.each && Glob(&it.glob).may_enter(dir))
            };
            let tree = self.noting(objects.dir(self.store.tree, project));
            let files = objects.files_where(tree, "", &enter, &|path| {
                is_source(self.mount.intent(), path)
            });
            let paths = self.noting(files).into_iter();
            paths.map(|file| join(project, &file.path)).collect()
        })
    }

    fn copies(&self, file: &str, to: &str) -> bool {
        let (Some(file), Some(to)) = (self.in_project(file), self.in_project(to)) else {
            return false;
        };
        let copies = |node: &Intent| {
            node.runtime.command.is_some()
                && !node.runtime.by_block
                && node.files.iter().any(|slot| is_member(slot, file))
                && glob::any_matches(&node.runtime.publish, to)
        };
        self.mount.graph.nodes().iter().any(copies)
    }
}
