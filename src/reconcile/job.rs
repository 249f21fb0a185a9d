//! One render, on a thread of its own: fill a workspace from git, run it, and store what it made.

use serde_json::{Value, json};

use super::Result;
use super::bundle::Bundle;
use super::moved::{Causes, Detail};
use super::visit::Ready;
use crate::git::{self, Edits, Entry, Mode, Oid};
use crate::id::{Digest, Instant};
use crate::ledger::{Cost, Files, MAX_LISTED, Reason, SemanticDiff};
use crate::render::{self, Order, Scratch, Workspace, Written};
use crate::settings::Settings;
use crate::store::{Published, Root, Store, Watched};
use crate::truth::{self, Fingerprints, Material, Truth, json};

pub(super) struct Job {
    ready: Ready,
    causes: Causes,
    now: Instant,
    bundle: Bundle,
    head: Option<Oid>,
    own: Option<Oid>,
    contract: Option<Oid>,
    watched: Option<Oid>,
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
    pub files: Files,
    pub fingerprints: Fingerprints,
    pub diff: SemanticDiff,
    pub cost: Cost,
    pub warnings: Vec<String>,
}

impl Job {
    pub fn prepare(ready: Ready, now: Instant, store: &mut Store, watched: &mut Watched) -> Result<Self> {
        Ok(Self {
            causes: Causes::of(&ready, store)?,
            now,
            bundle: Bundle::new(&ready, store, watched)?,
            head: store.base,
            own: store.node(&ready.mount.dir)?.tree,
            contract: watched.file_in_repository(&store.root.path(&ready.mount.intent().path))?.map(|entry| entry.id),
            watched: ready.inputs.record(&ready.mount, store)?,
            ready,
        })
    }

    pub fn run(self, scratch: &Scratch, root: &Root, settings: &Settings) -> Done {
        let made =
            scratch.workspace().map_err(Into::into).and_then(|workspace| self.render(&workspace, root, settings));
        Done { ready: self.ready, causes: self.causes, made }
    }

    fn render(&self, workspace: &Workspace, root: &Root, settings: &Settings) -> Result<Made> {
        let (Ready { mount, standing, .. }, bundle) = (&self.ready, &self.bundle);
        let (intent, objects) = (mount.intent(), &bundle.objects);
        let given = match bundle.put_project(&self.ready, workspace, root)? {
            Ok(given) => given,
            Err(path) => {
                return Ok(Made::Deferred(format!(
                    "{path} is stored with Git LFS, which is not set up here; run `git lfs install`"
                )));
            }
        };
        let contract = self.contract.map(|id| objects.read(id)).transpose()?.unwrap_or_default();
        workspace.put(&workspace.contract(), &contract, false)?;
        let evidence = bundle.put_inputs(&self.ready, workspace)?;
        workspace.put(&workspace.events(), &json::line(&bundle.files(self.own).events(&standing.pending)?), false)?;
        workspace.put(&workspace.render(), &json::pretty(&self.description(workspace, root)?), false)?;

        let prior = bundle.files(bundle.prior).truth()?.map_or(Value::Null, Value::Object);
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
            given: &given,
            judge: None,
        };
        let (output, cost) = match render::run(workspace, &order) {
            render::Outcome::Rendered(output, cost) => (*output, cost),
            render::Outcome::Failed(reason, cost, stderr) => return Ok(Made::Failed(reason, cost, stderr)),
            render::Outcome::Deferred(why) => return Ok(Made::Deferred(why)),
            render::Outcome::AgentUnavailable(why) => return Ok(Made::AgentUnavailable(why)),
            render::Outcome::Interrupted => return Ok(Made::Interrupted),
        };
        let before = prior
            .as_object()
            .filter(|_| self.ready.predecessor.is_none())
            .map(|prior| intent.canonicalizer.apply(prior, self.now));
        let mut diff = semantic_diff(before.as_ref(), &output.material);
        diff.summary = output.summary.unwrap_or(diff.summary);
        let mut published =
            Published { watched: self.watched, ..Published::store(objects, &output.truth, output.projections)? };
        let files = self.store_files(output.files, root, &mut published)?;
        let fingerprints = output.material.fingerprints;
        Ok(Made::Rendered(Box::new(Rendered { published, files, fingerprints, diff, cost, warnings: output.warnings })))
    }

    /// Stores the files as `git add` would, so that none shows as changed once it is checked out.
    fn store_files(&self, written: Vec<Written>, root: &Root, published: &mut Published) -> Result<Files> {
        let (Bundle { objects, git, .. }, mut files, mut edits) = (&self.bundle, Files::new(), Edits::new());
        let paths: Vec<_> = written.iter().map(|file| git::join(&root.project, &file.path)).collect();
        let filtered = self.bundle.filtered(&paths)?;
        for (Written { path, bytes, executable }, from_top) in written.into_iter().zip(&paths) {
            published.bytes += bytes.len();
            let may_convert = filtered.contains(from_top) || (bytes.contains(&b'\r') && !bytes.contains(&0));
            let id = if may_convert { git.clean(from_top, bytes)? } else { objects.put_blob(bytes)? };
            files.insert(path.clone(), Digest::of(&**objects.read(id)?));
            edits.insert(path, Some(Entry { mode: if executable { Mode::Executable } else { Mode::File }, id }));
        }
        published.outputs = (!edits.is_empty()).then(|| objects.edit(None, &edits)).transpose()?;
        Ok(files)
    }

    /// `PROSE_RENDER`.
    fn description(&self, workspace: &Workspace, root: &Root) -> Result<Value> {
        let Ready { mount, due, .. } = &self.ready;
        let intent = mount.intent();
        let detail =
            Detail { objects: &self.bundle.objects, root, head: self.head, ready: &self.ready, causes: &self.causes };
        let attest = intent.postconditions.iter().filter(|condition| condition.cel.is_none());
        Ok(json!({
            "node": mount.name,
            "contract": workspace.contract().to_string_lossy(),
            "wake": { "source": due.source, "refs": self.causes.refs },
            "moved": detail.moved(&self.bundle.producers)?,
            "facets": intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
            "attest": attest.map(|condition| json!({ "id": condition.id, "text": condition.text })).collect::<Vec<_>>(),
        }))
    }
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
