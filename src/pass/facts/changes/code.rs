//! The code as it stands, for a page that is checked as a whole: one that is new, or that a person has edited.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::chooser;
use crate::host::git::{File, Objects};
use crate::pass::Result;
use crate::pass::facts::viewed::Viewed;
use crate::pure::view::View;
use crate::pure::view::changes::{Excerpts, Page};
use crate::store::{Listing, in_parallel};

/// What all pages of a job share.
pub struct Code {
    pub all: Listing,
    pub with_grammar: Arc<Listing>,
    /// Of the other files. The first render that needs it makes it.
    excerpts: Mutex<Option<Arc<Excerpts>>>,
}

/// What one page names of the code.
#[derive(Clone)]
pub struct Named {
    pub declarations: Viewed,
    pub page: Arc<Page>,
}

impl Code {
    pub fn new(all: Listing) -> Self {
        Self {
            with_grammar: all.without(&|path| !has_grammar(path)).into(),
            all,
            excerpts: Mutex::default(),
        }
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        let files = &self.all.files;
        let at = files.binary_search_by(|it| it.path.as_str().cmp(path));
        files.get(at.ok()?)
    }

    /// By path, the declarations that a page names, and of files with no grammar the lines that have its names.
    pub fn parts(&self, objects: &Objects, named: &Named) -> Result<BTreeMap<String, String>> {
        let excerpts = self.excerpts(objects)?;
        let excerpts = excerpts.for_page(&named.page).into_iter();
        let mut parts: BTreeMap<_, _> = excerpts.map(|(path, it)| (path.to_owned(), it)).collect();
        for File { path, .. } in &self.with_grammar.files {
            let selection = named.declarations.selection(objects, path)?;
            parts.extend(
                selection
                    .filter(|it| !it.is_empty())
                    .map(|it| (path.clone(), it)),
            );
        }
        Ok(parts)
    }

    fn excerpts(&self, objects: &Objects) -> Result<Arc<Excerpts>> {
        let mut known = self.excerpts.lock();
        if let Some(known) = &*known {
            return Ok(known.clone());
        }
        let files: Vec<_> = self
            .all
            .files
            .iter()
            .filter(|it| !has_grammar(&it.path))
            .collect();
        objects.prefetch(files.iter().map(|file| file.entry.id))?;
        let texts = in_parallel(objects, &files, |objects, file| {
            chooser::read(objects, file)
        })?;
        let mut excerpts = Excerpts::default();
        for (file, text) in files.into_iter().zip(texts) {
            text.into_iter()
                .for_each(|text| excerpts.add(&file.path, &text));
        }
        Ok(known.insert(Arc::new(excerpts)).clone())
    }
}

fn has_grammar(path: &str) -> bool {
    View::Api.format(path).is_some()
}
