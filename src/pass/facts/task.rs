//! A node that is due, with all that its render starts from.

use std::sync::Arc;

use super::inputs::Inputs;
use super::succession::Predecessor;
use crate::graph::Mount;
use crate::host::git::{File, Objects, join};
use crate::local::{Attempt, Context};
use crate::pass::{Error, Reader, Result};
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Instant};
use crate::pure::ledger::{Files, Paused, Receipt, Standing, Wake};
use crate::pure::plan::{Due, Hold};
use crate::pure::text::shell_word;
use crate::pure::truth::Texts;
use crate::render::perform::Callables;
use crate::store::{self, Snapshot, Watched};

pub struct Task {
    pub mount: Mount,
    pub standing: Arc<Standing>,
    pub inputs: Inputs,
    pub due: Due,
    /// The files that it has published, as they are now, with those of its predecessor.
    pub own: Vec<File>,
    /// Its member, if it may edit that.
    pub editable: Option<File>,
    /// The instance that its member had before it was renamed.
    pub predecessor: Option<Predecessor>,
    /// Set if it has a script or a dependency.
    pub callables: Option<Arc<Callables>>,
    pub target: Option<Target>,
    /// Its way to render keeps what people did to its files, so the gate need not.
    pub keeps_edits: bool,
    /// Only commits that this shallow clone lacks can say what a person did to its files.
    pub lacks_history: bool,
    /// What a person said as they rejected a render.
    pub review: Option<String>,
}

/// A file that code puts together, so that its path is known before anything is bought.
pub struct Target {
    pub path: String,
    /// The hash of a file that a person put there, and that the node takes over.
    pub given: Option<Digest>,
    /// Some other file that the node never published is there.
    pub is_in_the_way: bool,
}

impl Task {
    /// [`Error::Held`] is a fault that shows only once the node's dependencies are looked at.
    pub fn new(
        context: &Context,
        mount: Mount,
        standing: Arc<Standing>,
        mut inputs: Inputs,
        due: Due,
        reader: &mut Reader,
        store: &Snapshot,
    ) -> Result<Self> {
        let callables = reader.callables(context, &mount, store)?;
        if let Some(callables) = &callables {
            if let Some(found) = callables.diagnostics().find(|found| found.holds) {
                return Err(unfit(store.root.describe(found)));
            } else if let Some(path) = callables.broken() {
                return Err(unfit(format!("it calls {path}, which has an error")));
            }
        }
        if let Some(changes) = inputs.changes.as_mut().filter(|it| !it.explain(&due)) {
            reader.show_code(&mount, changes, store)?;
        }
        let mut predecessor = reader.predecessor(&mount, store)?;
        if let Some(old) = &mut predecessor
            && mount.intent().runtime.by_block
        {
            old.follow_page(&mount, store)?;
        }
        let mut task = Self {
            own: Vec::new(),
            editable: editable(&mount, &reader.watched, store)?,
            target: None,
            keeps_edits: false,
            lacks_history: false,
            review: standing.rejected.as_ref().and_then(|it| it.review.clone()),
            callables,
            predecessor,
            mount,
            standing,
            inputs,
            due,
        };
        task.own = store.own_files(&task.held_files())?;
        Ok(task)
    }

    /// Its receipt, before anything is known of the result.
    pub fn blank_receipt(&self, now: Instant, refs: Vec<String>) -> Receipt {
        let wake = Wake {
            source: self.due.source,
            refs,
        };
        let mut receipt = self.mount.receipt(&self.standing, now, wake);
        receipt.set_key(self.due.key.clone());
        receipt.wording = self.mount.intent().wording;
        receipt
    }

    /// The occasion that its render goes on with, if an earlier attempt at it met a gate.
    pub fn resumed(&self) -> Option<&Paused> {
        let paused = self.standing.paused.as_deref();
        paused.filter(|it| it.is_resumed_by(&self.due.key))
    }

    /// Whether a check or a postcondition reads its files, so that lines may not be mixed without asking that.
    pub fn is_judged(&self) -> bool {
        let intent = self.mount.intent();
        intent.runtime.check.is_some() || Texts::are_read_by(&intent.postconditions)
    }

    /// The files that its commands name.
    pub fn scripts(&self, watched: &mut Watched) -> Result<Vec<File>> {
        let mut scripts = Vec::new();
        for path in self.mount.intent().named_files.iter().cloned() {
            scripts.extend(watched.file(&path)?.map(|entry| File { path, entry }));
        }
        Ok(scripts)
    }

    /// Why its page could not land, which is known before any block is bought.
    pub fn in_the_way(&self, reader: &Reader) -> Option<String> {
        let target = &self.target.as_ref().filter(|it| it.is_in_the_way)?.path;
        let next = format!(
            "`git prose adopt {}` takes it over; or remove it",
            shell_word(self.mount.name.as_str())
        );
        (!reader.is_moving(&self.mount, target))
            .then(|| format!("it would replace `{target}`, which it never published; {next}"))
    }

    /// The files that its render starts from and replaces.
    pub fn held_files(&self) -> Files {
        let mut files = self.standing.files.clone();
        if let Some(old) = &self.predecessor {
            files.extend(old.files.clone());
        }
        if let Some(target) = &self.target {
            files.extend(target.given.map(|hash| (target.path.clone(), hash)));
        }
        files
    }

    /// Notes in the receipt of a result its calls, which version of each file it started from, and which it left.
    pub fn note_versions(&self, attempt: &mut Attempt, objects: &Objects) -> Result<()> {
        let receipt = &mut attempt.receipt;
        if let Some(calls) = attempt.traces.calls {
            receipt.calls = Some(Digest::of(&**objects.read(calls)?));
        }
        let Some(published) = &attempt.published else {
            return Ok(());
        };
        let id = |file: &File| file.entry.id.to_string().into();
        let left = published
            .outputs
            .map(|tree| objects.files(tree))
            .transpose()?
            .unwrap_or_default();
        receipt.blobs = left
            .iter()
            .map(|file| (file.path.clone(), id(file)))
            .collect();
        receipt.from = left.iter().map(|file| (file.path.clone(), None)).collect();
        let given = || self.own.iter().chain(&self.editable);
        receipt
            .from
            .extend(given().map(|file| (file.path.clone(), Some(id(file)))));
        receipt
            .from
            .retain(|path, from| from.as_ref() != receipt.blobs.get(path));
        for file in given().filter(|file| !receipt.blobs.contains_key(&file.path)) {
            let moved = self
                .moved(&file.path)
                .filter(|path| receipt.blobs.contains_key(path));
            receipt
                .from
                .extend(moved.map(|path| (path, Some(id(file)))));
        }
        Ok(())
    }

    /// Where its render finds a file that goes to another path, after a rename or a change of `publish`.
    pub fn moved(&self, path: &str) -> Option<String> {
        let old = self.predecessor.as_ref();
        if old.is_some_and(|old| !old.files.contains_key(path)) {
            return None;
        }
        let target = self.target.as_ref().map(|target| target.path.clone());
        target
            .or_else(|| old?.new_path(path, &self.mount))
            .filter(|new| new != path)
    }

    /// The files of the project that its render may replace.
    pub fn replaceable(&self) -> Vec<String> {
        self.held_files()
            .into_keys()
            .chain(self.editable.iter().map(|file| file.path.clone()))
            .collect()
    }
}

/// Holds a node that cannot be rendered as its contract says.
pub fn unfit(why: String) -> Error {
    Error::Held(Hold::Contract(why))
}

/// Whether publishing a result here would vouch for it.
pub fn signs(context: &Context) -> bool {
    context.settings.signers.is_some() || context.repo.config_flag("prose.sign")
}

/// The instance's member, unless that is outside its `edit` globs, is reached through a link, or can never be published.
fn editable(mount: &Mount, watched: &Watched, store: &Snapshot) -> Result<Option<File>> {
    let (intent, Some(path)) = (mount.intent(), mount.key()) else {
        return Ok(None);
    };
    if !intent
        .runtime
        .edit
        .iter()
        .any(|glob| Glob(glob).matches(path))
        || !intent
            .files
            .iter()
            .any(|slot| slot.each && Watched::matches(slot, path))
        || store::never_published(path, store.root, mount.graph.nodes()).is_some()
    {
        return Ok(None);
    }
    let entry = store
        .objects()
        .entry(watched.tree, &join(&store.root.project, path))?;
    Ok(entry.filter(|entry| entry.is_file()).map(|entry| File {
        path: path.to_owned(),
        entry,
    }))
}
