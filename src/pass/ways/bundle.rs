//! Fills a workspace from git: the project's files, the inputs, and the prior truth.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;

use crate::host::git::{self, File, Filters, Git, LFS_POINTER, Mode, Objects, Oid};
use crate::pass::facts::inputs::{Producer, only};
use crate::pass::facts::steps::{Step, steps};
use crate::pass::facts::succession::Predecessor;
use crate::pass::facts::viewed::selections;
use crate::pass::{Error, Result, Task};
use crate::pure::compile::Scripted;
use crate::pure::glob::Glob;
use crate::pure::id::{Digest, Facet};
use crate::pure::ledger::Cause;
use crate::pure::truth::{Packed, json};
use crate::render::Workspace;
use crate::store::{NodeFiles, Root, Snapshot, Watched, in_parallel};

/// All that a render is given, as objects, so that another thread can write it out.
pub struct Bundle {
    pub objects: Objects,
    pub git: Git,
    filters: Filters,
    pub head: Option<Oid>,
    pub tree: Oid,
    pub contract: Option<Oid>,
    /// The node's directory.
    pub node: Option<Oid>,
    /// The directory of the node, or of its predecessor.
    pub prior: Option<Oid>,
    /// Each producer's directory, in the order of the inputs.
    pub producers: Vec<Option<Oid>>,
    /// For each producer, its truth if part of that is left out, or else the directories of its instances.
    parts: Vec<(Option<Packed>, Vec<Option<Oid>>)>,
    /// Each change at the addresses that it reads, since its last render.
    pub steps: Vec<Step>,
    scripts: Vec<File>,
    functions: Vec<File>,
}

/// The files that were put under the node's `publish` globs, with their hashes if they are not its own.
pub type Given = Vec<(String, Option<Digest>)>;

impl Bundle {
    pub fn new(task: &Task, store: &Snapshot, watched: &mut Watched) -> Result<Self> {
        let intent = task.mount.intent();
        let root = store.root;
        let mut producers = Vec::new();
        let mut parts = Vec::new();
        for producer in &task.inputs.producers {
            let files = store.node(&producer.mount.dir)?;
            let part = (producer.rolls.is_empty() && hides_some(producer))
                .then(|| store.truth(files))
                .transpose()?;
            let instances = producer.instances().map(|it| Ok(store.node(&it.dir)?.tree));
            parts.push((
                part.map(|truth| shown(&truth, producer)),
                instances.collect::<Result<_>>()?,
            ));
            producers.push(files.tree);
        }
        let mut functions = Vec::new();
        for path in &intent.calls {
            functions.extend(
                watched
                    .file_in_repository(&root.path(path))?
                    .map(|entry| File {
                        path: path.clone(),
                        entry,
                    }),
            );
        }
        let predecessor = task.predecessor.as_ref();
        let contract = watched.file_in_repository(&root.path(&intent.path))?;
        Ok(Self {
            head: store.base,
            tree: store.tree,
            contract: contract.map(|entry| entry.id),
            node: store.node(&task.mount.dir)?.tree,
            objects: store.objects().clone(),
            git: store.repo.git.clone(),
            filters: store.repo.filters(store.tree),
            prior: store
                .node(&predecessor.map_or(&task.mount, |old| &old.mount).dir)?
                .tree,
            producers,
            parts,
            steps: steps(&task.inputs, &task.standing, store)?,
            scripts: task.scripts(watched)?,
            functions,
        })
    }

    pub fn files(&self, tree: Option<Oid>) -> NodeFiles<'_> {
        NodeFiles {
            objects: &self.objects,
            tree,
        }
    }

    /// Those of these paths from the top that pass through a content filter.
    pub fn filtered(&self, paths: &[String]) -> Result<HashSet<String>> {
        Ok(self.filters.among(paths, &self.objects)?)
    }

    /// [`Error::NotInstalled`] names a file that is only a pointer to its content.
    pub fn put_project(&self, task: &Task, workspace: &Workspace, root: &Root) -> Result<Given> {
        let changes = task.inputs.changes.iter();
        let watched = task
            .inputs
            .files()
            .chain(changes.flat_map(|it| it.whole_files()));
        let files: Vec<_> = watched
            .chain(&self.scripts)
            .chain(&task.own)
            .chain(&task.editable)
            .collect();
        let paths: Vec<_> = files
            .iter()
            .map(|file| git::join(&root.project, &file.path))
            .collect();
        self.objects
            .prefetch(files.iter().map(|file| file.entry.id))?;
        let filtered = self.filtered(&paths)?;
        let mut selections = selections(&task.inputs.listings, &task.inputs.views, &self.objects)?;
        let is_input = |script: &&File| {
            task.mount
                .intent()
                .files
                .iter()
                .any(|slot| slot.glob == script.path)
        };
        for whole in self
            .scripts
            .iter()
            .filter(|script| !is_input(script))
            .chain(&task.own)
            .chain(&task.editable)
        {
            selections.remove(&whole.path);
        }
        if let Some(changes) = &task.inputs.changes {
            let taken: HashSet<_> = files.iter().map(|file| &file.path).collect();
            for (path, part) in changes.parts(&self.objects)? {
                if !taken.contains(&path) {
                    workspace.put(&workspace.project().join(path), part.as_bytes(), false)?;
                }
            }
        }
        // Of two versions of a path, the later is the newer.
        let files = Vec::from_iter(BTreeMap::from_iter(paths.iter().zip(files)));
        let git = &self.git;
        let put = |objects: &Objects, &(path, file): &(&String, &File)| -> Result<_> {
            // A file that was taken from the work tree has been through its filter already.
            let is_filtered = filtered.contains(path) && !objects.is_in_memory(file.entry.id);
            let bytes = match selections.get(&file.path) {
                Some(Some(selection)) => Arc::new(selection.clone().into_bytes()),
                Some(None) => return Ok(None),
                None if is_filtered => Arc::new(git.smudge(path, file.entry.id)?),
                None => objects.read(file.entry.id)?,
            };
            if bytes.starts_with(LFS_POINTER) {
                return Err(Error::NotInstalled(format!(
                    "{path} is stored with Git LFS, which is not set up here; run `git lfs install`"
                )));
            }
            put_file(task, workspace, file, &bytes)
        };
        let put = in_parallel(&self.objects, &files, put)?;
        let mut given: Given = put.into_iter().flatten().collect();
        if let Some(member) = &task.editable {
            let project = workspace.project().join(&member.path);
            workspace.put(
                &workspace.prior().join(&member.path),
                &std::fs::read(project)?,
                false,
            )?;
            given.retain(|(path, _)| *path != member.path);
            given.push((member.path.clone(), None));
        }
        self.put_all(workspace, &workspace.functions(), &self.functions)?;
        if let Some(callables) = &task.callables {
            callables.put_contracts(
                &callables
                    .texts
                    .keys()
                    .filter(|path| crate::pure::compile::is_foreign(path))
                    .cloned()
                    .collect::<Vec<_>>(),
                workspace,
            )?;
        }
        self.put_all(
            workspace,
            &workspace.prior(),
            &self.files(self.prior).published_files()?,
        )?;
        Ok(given)
    }

    /// One watched file, as a checkout at this path from the top would have it.
    pub fn content(&self, path: &str, file: &File) -> Result<Arc<Vec<u8>>> {
        let is_filtered = !self.objects.is_in_memory(file.entry.id)
            && !self.filtered(&[path.to_owned()])?.is_empty();
        Ok(if is_filtered {
            Arc::new(self.git.smudge(path, file.entry.id)?)
        } else {
            self.objects.read(file.entry.id)?
        })
    }

    fn put_all(&self, workspace: &Workspace, dir: &Path, files: &[File]) -> Result<()> {
        for file in files.iter().filter(|file| file.entry.is_file()) {
            workspace.put(
                &dir.join(&file.path),
                &self.objects.read(file.entry.id)?,
                false,
            )?;
        }
        Ok(())
    }

    /// Puts each producer's truth in place, and returns them as postconditions see them.
    pub fn put_inputs(&self, task: &Task, workspace: &Workspace) -> Result<Packed> {
        let conditions = &task.mount.intent().postconditions;
        let is_read = task.mount.intent().scripted != Scripted::No
            || !task.mount.intent().actions.is_empty()
            || conditions.iter().any(|condition| {
                condition
                    .cel
                    .as_ref()
                    .is_some_and(|source| source.contains("inputs"))
            });
        let mut evidence = Vec::new();
        for ((producer, tree), (part, instances)) in task
            .inputs
            .producers
            .iter()
            .zip(&self.producers)
            .zip(&self.parts)
        {
            let members = producer.instances().zip(instances);
            for (mount, tree) in
                members.chain(producer.rolls.is_empty().then_some((&producer.mount, tree)))
            {
                let dir = workspace.inputs().join(mount.dir.as_str());
                let node = self.files(*tree);
                let own_part = (part.is_none() && hides_some(producer))
                    .then(|| node.packed_truth())
                    .transpose()?
                    .flatten()
                    .map(|truth| shown(&truth, producer));
                let part = part.as_ref().or(own_part.as_ref());
                match (node.truth_id()?, part) {
                    (None, _) => continue,
                    _ if producer
                        .facets
                        .iter()
                        .any(|facet| facet.as_str() == Facet::FILES) =>
                    {
                        self.put_all(workspace, &dir, &node.published_files()?)?
                    }
                    (_, Some(part)) => {
                        workspace.put(&dir.join("truth.json"), &json::pretty(part), false)?
                    }
                    (Some(id), None) => {
                        workspace.put(&dir.join("truth.json"), &self.objects.read(id)?, false)?
                    }
                }
                if is_read {
                    // A contract cannot know its key, so the one instance that has it goes by its family's name.
                    let name = if producer.rolls.is_empty() {
                        &mount.intent().name
                    } else {
                        &mount.name
                    };
                    let truth = part
                        .cloned()
                        .map_or_else(|| node.packed_truth(), |part| Ok(Some(part)))?;
                    evidence.push((name.as_str(), truth.unwrap_or_else(|| Packed::object([]))));
                }
            }
        }
        Ok(Packed::object(
            evidence.iter().map(|(name, truth)| (*name, truth.part())),
        ))
    }
}

/// Puts a file of the project in its place, and returns its entry among those that the render is `Given`, if it has one.
fn put_file(
    task: &Task,
    workspace: &Workspace,
    file: &File,
    bytes: &[u8],
) -> Result<Option<(String, Option<Digest>)>> {
    let is_executable = file.entry.mode == Mode::Executable;
    if let Some(old) = task
        .predecessor
        .as_ref()
        .filter(|old| old.files.contains_key(&file.path))
    {
        workspace.put(&workspace.prior().join(&file.path), bytes, is_executable)?;
        let Some(moved) = moved_path(task, old, &file.path) else {
            return Ok(None);
        };
        workspace.put(&workspace.project().join(&moved), bytes, is_executable)?;
        return Ok(Some((moved, None)));
    }
    // What it published for the member that had its name before gives way to the predecessor's file.
    if let Some(old) = task
        .predecessor
        .as_ref()
        .filter(|_| task.standing.files.contains_key(&file.path))
        && old
            .files
            .keys()
            .any(|path| moved_path(task, old, path).as_ref() == Some(&file.path))
    {
        return Ok(None);
    }
    workspace.put(&workspace.project().join(&file.path), bytes, is_executable)?;
    let may_publish = task
        .mount
        .intent()
        .runtime
        .publish
        .iter()
        .any(|glob| Glob(glob).matches(&file.path));
    let is_own = task.standing.files.contains_key(&file.path)
        || task.target.as_ref().is_some_and(|it| it.path == file.path);
    Ok(may_publish.then(|| (file.path.clone(), (!is_own).then(|| Digest::of(bytes)))))
}

/// Where a predecessor's file goes in the render's directory.
fn moved_path(task: &Task, old: &Predecessor, path: &str) -> Option<String> {
    // A render that spells the new name in another letter case fails beside our copy, so its retry gets none.
    if task
        .standing
        .failure
        .as_ref()
        .is_some_and(|failure| failure.cause == Cause::Output)
    {
        return None;
    }
    let moved = old.new_path(path, &task.mount)?;
    let is_input = task.inputs.files().any(|file| file.path == moved);
    (!is_input).then_some(moved)
}

fn hides_some(producer: &Producer) -> bool {
    let declared = &producer.mount.intent().canonicalizer.facets;
    !producer
        .facets
        .iter()
        .any(|facet| [Facet::ATOMIC, Facet::FILES].contains(&facet.as_str()))
        && declared.iter().any(|facet| {
            !producer.facets.contains(&facet.name) || facet.name.as_str().contains(':')
        })
}

/// A truth without the facets that the subscriber has not asked for. One that takes a member gets nothing else.
fn shown(truth: &Packed, producer: &Producer) -> Packed {
    let part = only(truth, &producer.facets).unwrap_or_default();
    let takes_a_member = producer
        .facets
        .iter()
        .any(|facet| facet.as_str().contains(':'));
    let declared: HashSet<_> = producer
        .mount
        .intent()
        .canonicalizer
        .facets
        .iter()
        .map(|facet| facet.key())
        .collect();
    let rest = truth
        .part()
        .fields()
        .filter(|(key, _)| !takes_a_member && !declared.contains(key));
    Packed::object(part.part().fields().chain(rest))
}
