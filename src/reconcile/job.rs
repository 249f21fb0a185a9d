//! One render, on a thread of its own: fill a workspace from git, run it, and store what it made.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Result;
use super::mount::Producer;
use super::moved::{Causes, Detail};
use super::visit::Ready;
use crate::git::{self, File, Git, Mode, Objects, Oid};
use crate::id::{Digest, Facet, Instant};
use crate::ledger::{Cost, MAX_LISTED, Reason, SemanticDiff};
use crate::render::{self, Order, Scratch, Workspace};
use crate::settings::Settings;
use crate::store::{Listing, NodeFiles, Published, Root, Store, Watched};
use crate::truth::{self, Fingerprints, Material, Truth, json};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

pub(super) struct Job {
    ready: Ready,
    causes: Causes,
    now: Instant,
    objects: Objects,
    /// Set where some files may need a content filter.
    filters: Option<Git>,
    head: Option<Oid>,
    own: Option<Oid>,
    /// For each producer: its directory, and its truth if part of that is to be left out.
    producers: Vec<(Option<Oid>, Option<Truth>)>,
    scripts: Vec<File>,
    contract: Option<Oid>,
    functions: Vec<File>,
}

pub(super) struct Done {
    pub ready: Ready,
    pub causes: Causes,
    pub made: Result<Made>,
}

pub(super) enum Made {
    Rendered(Box<Rendered>),
    Failed(Reason, Cost, Vec<u8>),
    Deferred(String),
    AgentUnavailable(String),
    Interrupted,
}

pub(super) struct Rendered {
    pub published: Published,
    pub fingerprints: Fingerprints,
    pub diff: SemanticDiff,
    pub cost: Cost,
    pub warnings: Vec<String>,
}

impl Job {
    pub fn prepare(ready: Ready, now: Instant, store: &mut Store, watched: &mut Watched) -> Result<Self> {
        let (intent, root) = (ready.mount.intent(), store.root);
        let mut producers = Vec::new();
        for producer in &ready.inputs.producers {
            let files = store.node(&producer.mount.dir)?;
            let hidden = hidden_facets(producer);
            let truth = (!hidden.is_empty()).then(|| store.truth(files)).transpose()?;
            let shown = |truth: Arc<Truth>| {
                truth
                    .iter()
                    .filter(|(key, _)| !hidden.contains(&&key[..]))
                    .map(|(key, value)| (key.clone(), value.clone()))
                    .collect()
            };
            producers.push((files.tree, truth.map(shown)));
        }
        let (mut scripts, mut functions) = (Vec::new(), Vec::new());
        for path in &intent.named_files {
            scripts.extend(watched.file(path)?.map(|entry| File { path: path.clone(), entry }));
        }
        for path in &intent.calls {
            functions
                .extend(watched.file_in_repository(&root.path(path))?.map(|entry| File { path: path.clone(), entry }));
        }
        Ok(Self {
            causes: Causes::of(&ready, store)?,
            now,
            objects: store.objects().clone(),
            filters: store.repo.has_filters().then(|| store.repo.git.clone()),
            head: store.base,
            own: store.node(&ready.mount.dir)?.tree,
            contract: watched.file_in_repository(&root.path(&intent.path))?.map(|entry| entry.id),
            producers,
            scripts,
            functions,
            ready,
        })
    }

    pub fn run(self, scratch: &Scratch, root: &Root, settings: &Settings) -> Done {
        let made =
            scratch.workspace().map_err(Into::into).and_then(|workspace| self.render(&workspace, root, settings));
        Done { ready: self.ready, causes: self.causes, made }
    }

    fn render(&self, workspace: &Workspace, root: &Root, settings: &Settings) -> Result<Made> {
        let Ready { mount, inputs, .. } = &self.ready;
        let (intent, own) = (mount.intent(), self.files(self.own));
        if let Some(path) = self.put_project(workspace, root)? {
            return Ok(Made::Deferred(format!(
                "{path} is stored with Git LFS, which is not set up here; run `git lfs install`"
            )));
        }
        let contract = self.contract.map(|id| self.objects.read(id)).transpose()?.unwrap_or_default();
        workspace.put(&workspace.contract(), &contract, false)?;
        self.put_all(workspace, &workspace.functions(), &self.functions)?;
        self.put_all(workspace, &workspace.prior(), &own.published_files()?)?;
        let evidence = self.put_inputs(workspace)?;
        workspace.put(&workspace.events(), &json::line(&own.events(&self.ready.standing.pending)?), false)?;
        workspace.put(&workspace.render(), &json::pretty(&self.description(workspace, root)?), false)?;

        let prior = own.truth()?.map_or(Value::Null, Value::Object);
        let contract = String::from_utf8_lossy(&contract);
        let order = Order {
            intent,
            node: &mount.name,
            key: Digest::of(json::line(&(&mount.name, &self.ready.due.key, &self.ready.standing.fingerprints))),
            now: self.now,
            settings,
            contract: &contract,
            cause: &self.causes.words,
            prior: &prior,
            inputs: &evidence,
            judge: None,
        };
        let (output, cost) = match render::run(workspace, &order) {
            render::Outcome::Rendered(output, cost) => (*output, cost),
            render::Outcome::Failed(reason, cost, stderr) => return Ok(Made::Failed(reason, cost, stderr)),
            render::Outcome::Deferred(why) => return Ok(Made::Deferred(why)),
            render::Outcome::AgentUnavailable(why) => return Ok(Made::AgentUnavailable(why)),
            render::Outcome::Interrupted => return Ok(Made::Interrupted),
        };
        let before = prior.as_object().map(|prior| intent.canonicalizer.apply(prior, self.now));
        let mut diff = semantic_diff(before.as_ref(), &output.material);
        diff.summary = output.summary.unwrap_or(diff.summary);
        let mut published = Published::store(&self.objects, &output.truth, output.projections)?;
        published.watched = Listing::record(&inputs.listings).map(|text| self.objects.put_blob(text)).transpose()?;
        let fingerprints = output.material.fingerprints;
        Ok(Made::Rendered(Box::new(Rendered { published, fingerprints, diff, cost, warnings: output.warnings })))
    }

    fn files(&self, tree: Option<Oid>) -> NodeFiles<'_> {
        NodeFiles { objects: &self.objects, tree }
    }

    /// Puts the watched files and scripts in place. Returns one that is only a pointer to its content.
    fn put_project(&self, workspace: &Workspace, root: &Root) -> Result<Option<String>> {
        let watched = self.ready.inputs.listings.iter().flat_map(|listing| &listing.files);
        let files: Vec<_> =
            watched.chain(&self.scripts).map(|file| (git::join(&root.project, &file.path), file)).collect();
        self.objects.prefetch(files.iter().map(|(_, file)| file.entry.id))?;
        let filters = self.filters.as_ref().filter(|_| !files.is_empty());
        let filtered =
            filters.map(|git| git.filtered(files.iter().map(|(path, _)| &path[..]))).transpose()?.unwrap_or_default();
        let filtered: foldhash::HashSet<_> = filtered.into_iter().collect();
        for (path, file) in files {
            // A file that was taken from the work tree has been through its filter already.
            let bytes = match filters.filter(|_| filtered.contains(&path) && !self.objects.is_in_memory(file.entry.id))
            {
                Some(git) => Arc::new(git.smudge(&path, file.entry.id)?),
                None => self.objects.read(file.entry.id)?,
            };
            if bytes.starts_with(LFS_POINTER) {
                return Ok(Some(path));
            }
            workspace.put(&workspace.project().join(&file.path), &bytes, file.entry.mode == Mode::Executable)?;
        }
        Ok(None)
    }

    fn put_all(&self, workspace: &Workspace, dir: &Path, files: &[File]) -> Result<()> {
        for file in files.iter().filter(|file| file.entry.is_file()) {
            workspace.put(&dir.join(&file.path), &self.objects.read(file.entry.id)?, false)?;
        }
        Ok(())
    }

    /// Puts each producer's truth in place, and returns them as postconditions see them.
    fn put_inputs(&self, workspace: &Workspace) -> Result<Value> {
        let conditions = &self.ready.mount.intent().postconditions;
        let is_read =
            conditions.iter().any(|condition| condition.cel.as_ref().is_some_and(|source| source.contains("inputs")));
        let mut evidence = Truth::new();
        for (producer, (tree, part)) in self.ready.inputs.producers.iter().zip(&self.producers) {
            let (dir, node) = (workspace.inputs().join(producer.mount.dir.as_str()), self.files(*tree));
            let wants_files = producer.facets.iter().any(|facet| facet.as_str() == Facet::FILES);
            match (node.truth_id()?, part) {
                (None, _) => continue,
                _ if wants_files => self.put_all(workspace, &dir, &node.published_files()?)?,
                (_, Some(part)) => workspace.put(&dir.join("truth.json"), &json::pretty(part), false)?,
                (Some(id), None) => workspace.put(&dir.join("truth.json"), &self.objects.read(id)?, false)?,
            }
            if is_read {
                let truth = part.clone().map_or_else(|| node.truth(), |part| Ok(Some(part)))?;
                evidence.insert(producer.mount.name.to_string(), truth.unwrap_or_default().into());
            }
        }
        Ok(evidence.into())
    }

    /// `PROSE_RENDER`.
    fn description(&self, workspace: &Workspace, root: &Root) -> Result<Value> {
        let Ready { mount, due, .. } = &self.ready;
        let intent = mount.intent();
        let detail = Detail { objects: &self.objects, root, head: self.head, ready: &self.ready, causes: &self.causes };
        let attest = intent.postconditions.iter().filter(|condition| condition.cel.is_none());
        Ok(json!({
            "node": mount.name,
            "contract": workspace.contract().to_string_lossy(),
            "wake": { "source": due.source, "refs": self.causes.refs },
            "moved": detail.moved(&self.producers.iter().map(|(tree, _)| *tree).collect::<Vec<_>>())?,
            "facets": intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
            "attest": attest.map(|condition| json!({ "id": condition.id, "text": condition.text })).collect::<Vec<_>>(),
        }))
    }
}

/// The keys of the producer's facets that the subscriber has not asked for.
fn hidden_facets(producer: &Producer) -> Vec<&str> {
    if producer.facets.iter().any(|facet| [Facet::ATOMIC, Facet::FILES].contains(&facet.as_str())) {
        return Vec::new();
    }
    let declared = producer.mount.intent().canonicalizer.facets.iter();
    declared.filter(|facet| !producer.facets.contains(&facet.name)).map(|facet| facet.key()).collect()
}

/// The material fields that changed, counted by their top-level key.
pub fn semantic_diff(before: Option<&Material>, after: &Material) -> SemanticDiff {
    let nothing = Truth::new();
    let changes = truth::changes(before.map_or(&nothing, |before| &before.whole), &after.whole);
    let top = |change: &truth::Change| change.path.split(['.', '[']).next().unwrap_or_default().to_owned();
    let groups = changes.chunk_by(|a, b| top(a) == top(b));
    let counts: Vec<_> =
        groups.map(|group| format!("{}: {} changed", crate::text::cut(&top(&group[0]), 60), group.len())).collect();
    let summary = match before {
        None => "first truth".to_owned(),
        Some(_) if counts.is_empty() => "nothing material changed".to_owned(),
        Some(_) => crate::text::list(&counts, 5),
    };
    SemanticDiff {
        summary,
        paths: changes.iter().take(MAX_LISTED).map(|change| crate::text::cut(&change.path, 200).into_owned()).collect(),
    }
}
