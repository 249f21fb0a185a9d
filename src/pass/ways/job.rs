//! One render, on a thread of its own: fill a workspace from git, run it, and store what it made.

use std::collections::BTreeMap;

use super::bundle::Bundle;
use super::ready::Ready;
use super::way::{Given, Left};
use crate::host::git::{self, Edits, Entry, Mode, Oid};
use crate::host::settings::Settings;
use crate::local::{Attempt, Context};
use crate::pass::Result;
use crate::pass::facts::edited::Corrections;
use crate::pass::facts::moved::Causes;
use crate::pure::id::{Digest, EventId, Instant};
use crate::pure::ledger::{
    Cost, Files, MAX_LISTED, MemberEdit, Reason, Receipt, SemanticDiff, Status,
};
use crate::pure::plan::{Budget, Deferral};
use crate::pure::text;
use crate::pure::truth::{self, Canonicalizer, Fingerprints, Material, Packed};
use crate::render::{self, Scratch, Written};
use crate::store::{Published, Root, Snapshot, Traces, Watched};

pub struct Job {
    pub ready: Ready,
    causes: Causes,
    now: Instant,
    bundle: Bundle,
    corrections: Corrections,
    watched: Option<Oid>,
    journal: Option<std::path::PathBuf>,
}

/// What a render is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Stakes {
    Publishing,
    /// Nothing lands, and the calls of a script are not noted.
    Trial,
}

pub struct Done {
    pub ready: Ready,
    pub made: Result<Made>,
    /// What agents were told and said, without secrets.
    pub transcript: Vec<u8>,
    pub causes: Causes,
    pub left: Left,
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
    pub member_rules: Option<Box<Canonicalizer>>,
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
        receipt.member_rules = self.member_rules;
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
    pub fn prepare(
        context: &Context,
        mut ready: Ready,
        now: Instant,
        stakes: Stakes,
        store: &Snapshot,
        watched: &mut Watched,
    ) -> Result<Self> {
        ready.way.load(context, &ready.task, store)?;
        Ok(Self {
            journal: (stakes != Stakes::Trial).then(|| context.call_journal(&ready.mount.dir)),
            causes: Causes::of(&ready, store)?,
            now,
            bundle: Bundle::new(&ready, store, watched)?,
            corrections: Corrections::of(&ready, store)?,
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
        let ready = &self.ready;
        let bundle = &self.bundle;
        let workspace = &scratch.workspace()?;
        let intent = ready.mount.intent();
        let objects = &bundle.objects;
        let prior = bundle.files(bundle.prior).packed_truth()?;
        let given = Given {
            task: ready,
            bundle,
            causes: &self.causes,
            corrections: &self.corrections.all,
            events: bundle.files(bundle.node).events(&ready.standing.pending)?,
            prior: prior.as_ref().map(Packed::part).unwrap_or_default(),
            inputs: bundle.put_inputs(ready, workspace)?,
            now: self.now,
            journal: self.journal.clone(),
            budget,
            root,
            settings,
            scratch,
            workspace,
        };
        let ran = ready.way.run(&given)?;
        *left = ran.left;
        let (output, cost) = match ran.outcome {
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
        // The node does not own its member, so that is not among its files.
        let mut edit = None;
        if let Some(member) = &ready.editable {
            let path = &member.path;
            let Some((hash, outputs)) = files.remove(path).zip(published.outputs) else {
                let message = format!("it deleted `{path}`, which it may only edit");
                let reason = Reason::new(Reason::OUTPUT_INVALID, message, &intent.path);
                return Ok(Made::Failed(reason, cost, Vec::new()));
            };
            let new = objects.entry(outputs, path)?;
            edit = new
                .filter(|new| new.id != member.entry.id)
                .map(|_| MemberEdit {
                    path: path.clone(),
                    from: member.entry.id.to_string(),
                    hash,
                    inputs: Default::default(),
                });
        }
        diff.note_files(
            changed_files(ready, published.outputs, objects)?
                .into_keys()
                .collect(),
        );
        diff.summary = output.summary.unwrap_or(diff.summary);
        diff.dropped_edits = output.dropped_edits;
        let fingerprints = output.material.fingerprints;
        let has_many_items = intent.runtime.is_built_in() && fingerprints.len() > MAX_LISTED;
        Ok(Made::Rendered(Box::new(Rendered {
            member_rules: has_many_items.then(|| intent.canonicalizer.clone().into()),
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

    /// Stores the files as `git add` would, so that none shows as changed once it is checked out.
    fn store_files(
        &self,
        written: Vec<Written>,
        root: &Root,
        published: &mut Published,
    ) -> Result<Files> {
        let Bundle { objects, git, .. } = &self.bundle;
        let mut files = Files::new();
        let mut edits = Edits::new();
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
    let mut paths = Vec::new();
    let mut counts = Vec::new();
    let mut groups = 0;
    let mut last = String::new();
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
