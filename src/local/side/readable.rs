//! The project's files as a pass on a side branch reads them.
//!
//! People who cannot push to the source may be able to push to the side branch. So every file comes from the source,
//! except those that the source's contracts let a render write.

use crate::host::git::{Edits, Oid};
use crate::local::context::Context;
use crate::pure::compile;
use crate::pure::contract::MAX_BYTES;
use crate::pure::glob::Glob;
use crate::pure::id::Token;
use crate::store::{self, Listing, Result, Snapshot, Watched};

impl Context {
    /// The files that the nodes of this state read.
    pub fn readable(&self, store: &Snapshot) -> Result<Watched<'_>> {
        let mut watched = self.watched(store.tree);
        self.withhold(store, &mut watched)?;
        Ok(watched)
    }

    /// Takes out of `watched` what a side branch has changed and no render may write.
    pub fn withhold(&self, store: &Snapshot, watched: &mut Watched) -> Result<()> {
        let Some(source) = store.source_tree else {
            return Ok(());
        };
        let (objects, root) = (store.objects(), store.root);
        let mut changed = objects.changed_paths(source, store.tree)?;
        changed.retain(|path| !root.is_state(path) || store::is_contract(path));
        if changed.is_empty() {
            return Ok(());
        }
        let globs = self.written_globs(source)?;
        let is_written = |path: &str| {
            globs.iter().any(|glob| Glob(glob).matches(path))
                && store::never_published(path, root, &[]).is_none()
        };
        let mut outputs = Edits::new();
        for path in changed {
            let entry = objects.entry(store.tree, &path)?;
            let is_plain = entry.is_none_or(|it| it.is_file());
            if is_plain && root.in_project(&path).is_some_and(is_written) {
                outputs.insert(path, entry);
            } else {
                watched.withheld.insert(path);
            }
        }
        if !watched.withheld.is_empty() {
            watched.move_to(objects.edit(Some(source), &outputs)?);
        }
        Ok(())
    }

    /// The `publish` and `edit` globs of a tree's contracts.
    fn written_globs(&self, tree: Oid) -> Result<Vec<String>> {
        let objects = &self.repo.objects;
        let mut watched = Watched::new(&self.repo, &self.root, tree);
        let mut contracts = self.root.contracts(objects, tree)?;
        for link in contracts.iter_mut().filter(|file| !file.entry.is_file()) {
            link.entry = watched
                .file_in_repository(&link.path)?
                .unwrap_or(link.entry);
        }
        contracts.retain(|file| file.entry.is_file());
        let token = Listing::token_of(&contracts);
        let cached = self.cache().load::<(Token, Vec<String>)>("written-globs");
        if let Some((_, globs)) = cached.filter(|(known, _)| *known == token) {
            return Ok(globs);
        }
        objects.prefetch(contracts.iter().map(|file| file.entry.id))?;
        let mut globs = Vec::new();
        for file in &contracts {
            let Some(bytes) = objects.read_to_keep(file.entry.id, MAX_BYTES)? else {
                continue;
            };
            let path = self.root.inside(&file.path).unwrap_or(&file.path);
            globs.extend(compile::draft(path, &bytes).writes().cloned());
        }
        self.cache().save("written-globs", &(token, &globs));
        Ok(globs)
    }
}
