//! One render, on a thread of its own: fill a workspace from git, run it, and store what it made.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::bundle::Bundle;
use super::edited::Edit;
use super::ignored::Ignored;
use super::moved::{Causes, Detail};
use super::scripted::{Given, Left, Start};
use super::{Ready, Result, member};
use crate::host::git::{self, Edits, Entry, Mode, Oid};
use crate::host::settings::Settings;
use crate::local::{Attempt, Context};
use crate::pure::compile::Scripted;
use crate::pure::id::{Digest, EventId, Instant};
use crate::pure::ledger::{
    Cost, Files, MAX_LISTED, MemberEdit, Reason, Receipt, SemanticDiff, Status,
};
use crate::pure::plan::{Budget, Deferral};
use crate::pure::text;
use crate::pure::truth::{self, Fingerprints, Material, Packed, json};
use crate::render::{self, Order, Scratch, Workspace, Written};
use crate::store::{Published, Root, Snapshot, Traces, Watched};

pub struct Job {
    pub(super) ready: Ready,
    causes: Causes,
    now: Instant,
    bundle: Bundle,
    head: Option<Oid>,
    tree: Oid,
    edits: Vec<Edit>,
    own: Option<Oid>,
    contract: Option<Oid>,
    watched: Option<Oid>,
    script: Option<Start>,
    /// Where its paid calls are noted as they end.
    journal: Option<std::path::PathBuf>,
}

pub struct Done {
    pub ready: Ready,
    pub made: Result<Made>,
    /// What agents were told and said, without secrets.
    pub transcript: Vec<u8>,
    pub(super) causes: Causes,
    pub(super) left: Left,
}

pub enum Made {
    Rendered(Box<Rendered>),
    Failed(Reason, Cost, Vec<u8>),
    Deferred(Deferral),
    AgentUnavailable(Deferral),
}

#[derive(Clone)]
pub struct Rendered {
    pub published: Published,
    pub files: Files,
    pub edit: Option<MemberEdit>,
    pub fingerprints: Fingerprints,
    pub diff: SemanticDiff,
    pub actions: Vec<crate::pure::ledger::Action>,
    pub cost: Cost,
    pub warnings: Vec<String>,
}

impl Done {
    /// What it cost, if it was paid for.
    pub fn spent(&self) -> Option<&Cost> {
        let cost = match &self.made {
            Ok(Made::Rendered(rendered)) => &rendered.cost,
            Ok(Made::Failed(_, cost, _)) => cost,
            _ => return None,
        };
        cost.is_paid().then_some(cost)
    }
}

impl Rendered {
    /// Fills in the receipt of a render that was given these events.
    pub fn attempt(self, mut receipt: Receipt, events: &[EventId], traces: Traces) -> Attempt {
        receipt.status = Status::Rendered;
        receipt.cost = self.cost;
        receipt.semantic_diff = self.diff;
        receipt.fingerprints = self.fingerprints;
        receipt.world_model = Some(self.published.world_model);
        receipt.consumed = events.to_vec();
        receipt.files = self.files;
        receipt.edit = self.edit;
        receipt.actions = self.actions;
        Attempt {
            receipt,
            published: Some(self.published),
            traces,
        }
    }
}

impl Job {
    /// A trial notes no calls but a page's blocks, which outlast an edit of their source.
    pub fn prepare(
        context: &Context,
        ready: Ready,
        now: Instant,
        notes_calls: bool,
        store: &Snapshot,
        watched: &mut Watched,
    ) -> Result<Self> {
        let dir = &ready.mount.dir;
        let journal = (notes_calls || ready.page().is_some()).then(|| context.call_journal(dir));
        let start = |callables| -> Result<_> {
            Ok(Start {
                callables,
                memory: store.memory(dir)?,
                calls: super::recall::trusted_calls(context, dir, store)?,
                journal: journal.clone(),
            })
        };
        Ok(Self {
            script: ready
                .callables
                .clone()
                .filter(|_| ready.is_scripted())
                .map(start)
                .transpose()?,
            journal,
            causes: Causes::of(&ready, store)?,
            now,
            bundle: Bundle::new(&ready, store, watched)?,
            head: store.base,
            tree: store.tree,
            edits: Edit::all(&ready, store)?,
            own: store.node(&ready.mount.dir)?.tree,
            contract: watched
                .file_in_repository(&store.root.path(&ready.mount.intent().path))?
                .map(|entry| entry.id),
            watched: ready.inputs.record(&ready.mount, store)?,
            ready,
        })
    }

    pub fn run(self, scratch: &Scratch, root: &Root, settings: &Settings, budget: &Budget) -> Done {
        let mut left = Left::default();
        let made = self.render(scratch, root, settings, budget, &mut left);
        let transcript = scratch.transcripts.take(&self.ready.mount.name);
        Done {
            transcript,
            ready: self.ready,
            causes: self.causes,
            made,
            left,
        }
    }

    fn render(
        &self,
        scratch: &Scratch,
        root: &Root,
        settings: &Settings,
        budget: &Budget,
        left: &mut Left,
    ) -> Result<Made> {
        let (ready, bundle, workspace) = (&self.ready, &self.bundle, &scratch.workspace()?);
        let (intent, objects) = (ready.mount.intent(), &bundle.objects);
        let prior = bundle.files(bundle.prior).packed_truth()?;
        let (events, inputs) = (
            bundle.files(self.own).events(&ready.standing.pending)?,
            bundle.put_inputs(ready, workspace)?,
        );
        let given = Given {
            ready,
            bundle,
            events,
            prior: prior.as_ref().map(Packed::part).unwrap_or_default(),
            inputs,
            now: self.now,
            budget,
        };
        let outcome;
        (outcome, *left) = match &self.script {
            Some(script) => script.run(&given, scratch, root, settings)?,
            None => self.in_one_piece(&given, workspace, root, settings)?,
        };
        let (output, cost) = match outcome {
            render::Outcome::Rendered(output, cost) => (*output, cost),
            render::Outcome::Failed(reason, cost, stderr) => {
                return Ok(Made::Failed(reason, cost, stderr));
            }
            render::Outcome::Deferred(why) => return Ok(Made::Deferred(Deferral::Stopped(why))),
            render::Outcome::AgentUnavailable(why) => {
                return Ok(Made::AgentUnavailable(Deferral::Stopped(why)));
            }
            render::Outcome::Interrupted => return Ok(Made::Deferred(Deferral::Interrupted)),
        };
        drop(given);
        let before = prior.filter(|_| ready.predecessor.is_none());
        let mut diff = semantic_diff(
            before
                .map(|it| intent.canonicalizer.apply(&it, self.now))
                .as_ref(),
            &output.material,
        );
        drop(output.material.whole);
        let mut published = Published {
            watched: self.watched,
            ..Published::store(objects, &output.truth, output.projections)?
        };
        let mut files = self.store_files(output.files, root, &mut published)?;
        let edit = match member::take_edit(ready, &mut files, &published, objects)? {
            Ok(edit) => edit,
            Err(reason) => return Ok(Made::Failed(reason, cost, Vec::new())),
        };
        diff.note_files(
            changed_files(ready, published.outputs, objects)?
                .into_keys()
                .collect(),
        );
        diff.summary = output.summary.unwrap_or(diff.summary);
        for edit in &self.edits {
            diff.dropped_edits
                .extend(edit.dropped(&files, published.outputs, objects)?);
        }
        let fingerprints = output.material.fingerprints;
        Ok(Made::Rendered(Box::new(Rendered {
            published,
            files,
            edit,
            fingerprints,
            diff,
            cost,
            actions: output.actions,
            warnings: output.warnings,
        })))
    }

    /// By its command or by the agent.
    fn in_one_piece(
        &self,
        Given {
            ready,
            bundle,
            events,
            prior,
            inputs,
            now,
            budget,
        }: &Given,
        workspace: &Workspace,
        root: &Root,
        settings: &Settings,
    ) -> Result<(render::Outcome, Left)> {
        let given = match bundle.put_project(ready, workspace, root)? {
            Ok(given) => given,
            Err(path) => {
                let why = format!(
                    "{path} is stored with Git LFS, which is not set up here; run `git lfs install`"
                );
                return Ok((render::Outcome::Deferred(why), Left::default()));
            }
        };
        let contract = self
            .contract
            .map(|id| bundle.objects.read(id))
            .transpose()?
            .unwrap_or_default();
        workspace.put(&workspace.contract(), &contract, false)?;
        workspace.put(&workspace.events(), &json::line(events), false)?;
        workspace.put(
            &workspace.render(),
            &self.description(workspace, root)?,
            false,
        )?;
        let (intent, node) = (ready.mount.intent(), &ready.mount.name);
        // What is installed may have shown that code cannot run its script after all.
        let mut intent = std::borrow::Cow::Borrowed(intent);
        if intent.scripted != Scripted::No {
            intent.to_mut().scripted = Scripted::No;
        }
        let ignored = Ignored::new(
            &bundle.objects,
            self.tree,
            &root.project,
            &ready.mount.intent().runtime.publish,
        );
        ready
            .editable
            .iter()
            .for_each(|file| member::let_write(intent.to_mut(), file));
        let order = Order {
            intent: &intent,
            node,
            key: Digest::of(json::line(&(
                node,
                &ready.due.key,
                &ready.standing.fingerprints,
            ))),
            now: *now,
            settings,
            budget,
            contract: &String::from_utf8_lossy(&contract),
            cause: &self.causes.words,
            prior: *prior,
            inputs: inputs.part(),
            given: &given,
            is_ignored: Some(&|path| ignored.holds(path)),
            judge: None,
            is_call: false,
            within: None,
        };
        if let Some(aside) = ready.unjudged.map(|tree| bundle.files(Some(tree))) {
            let mut files = Vec::new();
            for (dir, part) in [
                (workspace.project(), aside.outputs()?),
                (workspace.out(), aside.published_files()?),
            ] {
                for file in part.iter().filter(|file| file.entry.is_file()) {
                    let bytes = bundle.content(&git::join(&root.project, &file.path), file)?;
                    files.push((
                        dir.join(&file.path),
                        bytes,
                        file.entry.mode == Mode::Executable,
                    ));
                }
            }
            return Ok((render::judge(workspace, &order, &files), Left::default()));
        }
        if let Some(follow) = &intent.runtime.follow {
            let read = |scratch: &std::path::Path| {
                super::other_repository::read(follow, settings, scratch)
            };
            return Ok((
                render::follow(workspace, &order, &follow.source, read),
                Left::default(),
            ));
        }
        match ready.page() {
            Some(page) => page.run(workspace, &order, &bundle.objects, self.journal.clone()),
            None => Ok((render::run(workspace, &order), Left::default())),
        }
    }

    /// Stores the files as `git add` would, so that none shows as changed once it is checked out.
    fn store_files(
        &self,
        written: Vec<Written>,
        root: &Root,
        published: &mut Published,
    ) -> Result<Files> {
        let (Bundle { objects, git, .. }, mut files, mut edits) =
            (&self.bundle, Files::new(), Edits::new());
        let paths: Vec<_> = written
            .iter()
            .map(|file| git::join(&root.project, &file.path))
            .collect();
        let filtered = self.bundle.filtered(&paths)?;
        for (
            Written {
                path,
                bytes,
                executable,
            },
            from_top,
        ) in written.into_iter().zip(&paths)
        {
            published.bytes += bytes.len();
            let may_convert =
                filtered.contains(from_top) || (bytes.contains(&b'\r') && !bytes.contains(&0));
            let id = if may_convert {
                git.clean(from_top, bytes)?
            } else {
                objects.put_blob(bytes)?
            };
            files.insert(path.clone(), Digest::of(&**objects.read(id)?));
            edits.insert(
                path,
                Some(Entry {
                    mode: if executable {
                        Mode::Executable
                    } else {
                        Mode::File
                    },
                    id,
                }),
            );
        }
        published.outputs = (!edits.is_empty())
            .then(|| objects.edit(None, &edits))
            .transpose()?;
        Ok(files)
    }

    /// `PROSE_RENDER`.
    fn description(&self, workspace: &Workspace, root: &Root) -> Result<Vec<u8>> {
        #[derive(Serialize)]
        struct Description<'a> {
            #[serde(flatten)]
            rest: Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            functions: Option<Vec<Function<'a>>>,
        }
        #[derive(Serialize)]
        struct Function<'a> {
            file: &'a str,
            name: &'a str,
        }
        let Ready {
            mount, due, inputs, ..
        } = &self.ready;
        let intent = mount.intent();
        let detail = Detail {
            objects: &self.bundle.objects,
            root,
            head: self.head,
            ready: &self.ready,
            causes: &self.causes,
        };
        let attest = intent
            .postconditions
            .iter()
            .filter(|condition| condition.cel.is_none());
        let rest = json!({
            "node": mount.name,
            "contract": workspace.contract().to_string_lossy(),
            "wake": { "source": due.source, "refs": self.causes.refs },
            "moved": detail.moved(&self.bundle.producers)?,
            "review": self.ready.standing.rejected.as_ref().and_then(|rejected| rejected.review.as_ref()),
            "edited": self.edits.iter().map(Edit::describe).collect::<Vec<_>>(),
            "facets": intent.canonicalizer.facets.iter().map(|facet| &facet.name).collect::<Vec<_>>(),
            "attest": attest.map(|condition| json!({ "id": condition.id, "text": condition.text })).collect::<Vec<_>>(),
        });
        // An agent reads the files, and would pay for this list too.
        let mut functions = None;
        if intent.runtime.command.is_some()
            && inputs.views.iter().any(|viewed| viewed.view.reads_code())
        {
            let all: BTreeSet<_> = inputs
                .views
                .iter()
                .flat_map(|viewed| viewed.functions())
                .collect();
            functions = Some(
                all.into_iter()
                    .map(|(file, name)| Function { file, name })
                    .collect(),
            );
        }
        Ok(json::pretty(&Description { rest, functions }))
    }
}

/// The files that differ between what a render was given and its `outputs`, each with both versions.
pub fn changed_files(
    ready: &Ready,
    outputs: Option<Oid>,
    objects: &git::Objects,
) -> Result<BTreeMap<String, [Option<Entry>; 2]>> {
    let mut sides: BTreeMap<_, _> = ready
        .own
        .iter()
        .chain(&ready.editable)
        .map(|file| (file.path.clone(), [Some(file.entry), None]))
        .collect();
    for file in outputs
        .map(|tree| objects.files(tree))
        .transpose()?
        .unwrap_or_default()
    {
        sides.entry(file.path).or_default()[1] = Some(file.entry);
    }
    sides.retain(|_, [old, new]| old != new);
    Ok(sides)
}

/// The material fields that changed, counted by their top-level key.
pub fn semantic_diff(before: Option<&Material>, after: &Material) -> SemanticDiff {
    const NAMED: usize = 5;
    let (mut paths, mut counts, mut groups, mut last) = (Vec::new(), Vec::new(), 0, String::new());
    let before_whole = before.map(|before| before.whole.part()).unwrap_or_default();
    truth::changes(before_whole, after.whole.part(), &mut |change| {
        if paths.len() < MAX_LISTED {
            paths.push(text::cut(change.path, 200).into_owned());
        }
        let top = change.path.split(['.', '[']).next().unwrap_or_default();
        if groups == 0 || top != last {
            groups += 1;
            top.clone_into(&mut last);
            counts.extend((groups <= NAMED).then(|| (text::cut(top, 60).into_owned(), 0)));
        }
        if let Some((_, count)) = counts.get_mut(groups - 1) {
            *count += 1;
        }
    });
    let counts: Vec<_> = counts
        .iter()
        .map(|(top, count)| format!("{top}: {count} changed"))
        .collect();
    let summary = match before {
        None => "first truth".to_owned(),
        Some(_) if groups == 0 => SemanticDiff::NOTHING.to_owned(),
        Some(_) => text::list_of(&counts, groups),
    };
    SemanticDiff {
        summary,
        paths,
        ..SemanticDiff::default()
    }
}
