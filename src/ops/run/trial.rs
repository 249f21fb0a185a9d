//! Tries one render from the work tree.

use crate::graph::Mount;
use crate::host::git::Oid;
use crate::local::{Context, DailySpend};
use crate::ops::explain::file_diff;
use crate::pass::{
    Error, Job, Made, Reader, Ready, Result, Stakes, Task, changed_files, moved_facets,
};
use crate::pure::compile::{self, Edge, Intent};
use crate::pure::edit::FileDiff;
use crate::pure::id::{Facet, NodeName};
use crate::pure::ledger::{Action, Cost, Event, Key, Reason, Source};
use crate::pure::plan::{self, Deferral, Due, Position, Verdict};
use crate::pure::truth::Truth;
use crate::render::{self, Scratch};
use crate::store::{NodeFiles, Overlay, Traces};

pub enum Trial {
    Passed {
        truth: Truth,
        projections: Vec<String>,
        /// What it would publish into the project.
        files: Vec<String>,
        /// How that would change the project.
        changes: Vec<FileDiff>,
        /// A pass with the same key will restore it. What it cost is counted from there.
        is_kept: bool,
        actions: Vec<Action>,
        moved: Vec<Facet>,
        paths: Vec<String>,
        wakes: Vec<NodeName>,
        cost: Cost,
        warnings: Vec<String>,
    },
    Failed(Reason, Cost, Vec<u8>),
    Deferred(String),
}

pub struct Tried {
    pub node: NodeName,
    pub trial: Trial,
    pub transcript: Vec<u8>,
}

/// Renders one node from the work tree, or each instance of a family, against the committed truths of its producers.
/// Producers that have no truth come first. Each of these nodes that takes events gets the `arguments` as one.
pub fn trial(
    context: &Context,
    named: &Mount,
    tree: Oid,
    arguments: Option<&Truth>,
) -> Result<Vec<Tried>> {
    let mut store = Overlay::from(context.snapshot()?);
    let mut order = Vec::new();
    line_up(context, named, &store, &mut order)?;
    if arguments.is_some() && !order.iter().any(|mount| mount.intent().fed_by_events) {
        return Err(Error::Refused(format!(
            "{} takes no arguments, and its producers have truths; run the one that takes them",
            named.name
        )));
    }
    let mut reader = Reader::new(context.watched(tree));
    let daily_spend = DailySpend::own(context, "run");
    let mut tried = Vec::<Tried>::new();
    for mount in &order {
        let arguments = arguments.filter(|_| mount.intent().fed_by_events);
        let is_producer = mount.index != named.index;
        tried.extend(try_each(
            context,
            &daily_spend,
            mount,
            Part {
                arguments,
                is_producer,
            },
            &mut store,
            &mut reader,
        )?);
        if tried
            .iter()
            .any(|it| !matches!(it.trial, Trial::Passed { .. }))
        {
            break;
        }
    }
    Ok(tried)
}

/// The keys that these nodes' callers supply. `None` if one of them takes events of any shape.
pub fn supplied_names(
    context: &Context,
    nodes: &[&Intent],
    tree: Oid,
) -> Result<Option<Vec<String>>> {
    let mut names = Vec::new();
    for node in nodes.iter().filter(|node| node.fed_by_events) {
        let bytes = context.root_file(tree, &node.path)?.unwrap_or_default();
        let draft = compile::draft(&node.path, &bytes);
        let supplied = draft.supplied_to(&node.name);
        if supplied.is_empty() || node.gateway || !node.routes.is_empty() {
            return Ok(None);
        }
        names.extend_from_slice(supplied);
    }
    Ok(Some(names))
}

/// What a node does in a trial.
#[derive(Clone, Copy)]
struct Part<'a> {
    arguments: Option<&'a Truth>,
    /// Later nodes of the trial read its truth.
    is_producer: bool,
}

/// Adds a node to `order`, after any of its producers that must render first. A node in a cycle is held, so this ends.
fn line_up(
    context: &Context,
    mount: &Mount,
    store: &Overlay,
    order: &mut Vec<Mount>,
) -> Result<()> {
    if let Some(problem) = mount.intent().hold() {
        return Err(Error::Refused(context.root.describe(problem)));
    }
    for producer in mount
        .intent()
        .edges
        .iter()
        .filter_map(|edge| mount.producer(&edge.producer))
    {
        let has_truth = store.standing(&producer.dir)?.world_model.is_some()
            || !store.instance_dirs(&producer.dir)?.is_empty();
        if !has_truth && order.iter().all(|known| known.index != producer.index) {
            line_up(context, &producer, store, order)?;
        }
    }
    order.push(mount.clone());
    Ok(())
}

fn try_each(
    context: &Context,
    daily_spend: &DailySpend,
    named: &Mount,
    part: Part,
    store: &mut Overlay,
    reader: &mut Reader,
) -> Result<Vec<Tried>> {
    let mut tried = Vec::new();
    for mount in reader
        .expand(named.clone(), store)?
        .into_iter()
        .take_while(|_| !render::interrupted())
    {
        if let Some(arguments) = part.arguments {
            let last = store.node(&mount.dir)?.last_event()?;
            let event = Event::new(
                None,
                last.as_ref().map(|it| &it.id),
                context.settings.now(),
                &arguments.clone().into(),
            );
            store.append_new_events(&mount.dir, &[event])?;
        }
        if part.is_producer && is_waiting(context, &mount, store, reader)? {
            continue;
        }
        let node = mount.name.clone();
        let mut transcript = Vec::new();
        let trial = try_one(
            context,
            daily_spend,
            mount,
            part,
            store,
            reader,
            &mut transcript,
        )?;
        if let Trial::Passed { cost, .. } | Trial::Failed(_, cost, _) = &trial
            && cost.is_paid()
        {
            daily_spend.budget.count(cost);
        }
        tried.push(Tried {
            node,
            trial,
            transcript,
        });
    }
    Ok(tried)
}

/// Whether a pass would leave it alone, because it has nothing to read.
fn is_waiting(
    context: &Context,
    mount: &Mount,
    store: &Overlay,
    reader: &mut Reader,
) -> Result<bool> {
    let standing = store.standing(&mount.dir)?;
    let inputs = reader.inputs(mount, store)?;
    let position = Position {
        intent: mount.intent(),
        standing: &standing,
        inputs: &inputs.tokens,
        producers_waiting: inputs
            .producers
            .iter()
            .all(|it| it.standing.world_model.is_none() && it.rolls.is_empty()),
        now: context.settings.now(),
        retry: true,
    };
    Ok(matches!(plan::compare(&position), Verdict::Waiting))
}

fn try_one(
    context: &Context,
    daily_spend: &DailySpend,
    mount: Mount,
    part: Part,
    store: &mut Overlay,
    reader: &mut Reader,
    transcript: &mut Vec<u8>,
) -> Result<Trial> {
    let Context {
        repo,
        root,
        settings,
    } = context;
    let graph = mount.graph.clone();
    let now = settings.now();
    let intent = &graph.nodes()[mount.index];
    let standing = store.standing(&mount.dir)?;
    let inputs = reader.inputs(&mount, store)?;
    let unborn: Vec<_> = inputs
        .producers
        .iter()
        .filter(|producer| producer.standing.world_model.is_none() && producer.rolls.is_empty())
        .map(|producer| &producer.mount.name)
        .collect();
    let mut lacking = Vec::new();
    if !unborn.is_empty() && unborn.len() == inputs.producers.len() {
        lacking.push(format!(
            "no truth is committed yet for {}, and it waits for an event; send one with `--arg` or `git prose trigger`",
            crate::pure::text::list(&unborn, 4)
        ));
    }
    lacking.extend(
        inputs
            .lacks_history()
            .then(|| Deferral::Shallow.to_string()),
    );
    if !lacking.is_empty() {
        return Ok(Trial::Deferred(lacking.join("; ")));
    }
    let due = match plan::compare(&Position {
        intent,
        standing: &standing,
        inputs: &inputs.tokens,
        producers_waiting: false,
        now,
        retry: true,
    }) {
        Verdict::Due(due) => due,
        _ => Due {
            key: Key {
                contract: intent.contract_fingerprint,
                inputs: inputs.tokens.clone(),
            },
            source: Source::External,
            contract_moved: false,
            moved: Vec::new(),
        },
    };
    render::watch_for_interrupts();
    let task = Task::new(context, mount, standing.clone(), inputs, due, reader, store)?;
    let ready = Ready::new(context, task, store)?;
    let lacking = ready.lacking(settings);
    if !lacking.is_empty() {
        return Ok(Trial::Deferred(lacking.join("; ")));
    }

    if (ready.needs_agent() || daily_spend.budget.bill() != Default::default())
        && let Some(why) = daily_spend.counted(store)?.shortage(Default::default())
    {
        return Ok(Trial::Deferred(why.to_string()));
    }
    let job = Job::prepare(
        context,
        ready,
        now,
        Stakes::Trial,
        store,
        &mut reader.watched,
    )?;
    let done = job.run(&Scratch::new()?, root, settings, &daily_spend.budget);
    // No pass will have the event that the arguments made.
    let kept = if part.arguments.is_some() {
        Ok(false)
    } else {
        done.keep(context, now)
    };
    if matches!(kept, Ok(true)) {
        // A kept render is counted from its own receipt, so it must not be noted as this clone's spend too.
        daily_spend.budget.take_costs();
    }
    *transcript = done.transcript;
    let mut rendered = match done.made? {
        Made::Rendered(rendered) => *rendered,
        Made::Failed(reason, ..) if done.left.gate.is_some_and(|it| it.question.is_some()) => {
            return Ok(Trial::Deferred(reason.message));
        }
        Made::Failed(reason, cost, stderr) => return Ok(Trial::Failed(reason, cost, stderr)),
        Made::Deferred(why) | Made::AgentUnavailable(why) => {
            return Ok(Trial::Deferred(why.to_string()));
        }
    };
    if part.is_producer {
        let mount = &done.ready.mount;
        let blank = done.ready.blank_receipt(now, Vec::new());
        let mut attempt = rendered
            .clone()
            .attempt(blank, &standing.pending, Traces::default());
        store.append(&mount.dir, &mut attempt.receipt, attempt.published.as_ref())?;
    }
    if let Err(error) = &kept {
        rendered.warnings.push(format!(
            "it could not be kept, so a pass will render it again: {error}"
        ));
    }
    for path in &rendered.diff.dropped_edits {
        rendered
            .warnings
            .push(format!("it would drop a person's edit to {path}"));
    }
    let mut changes = Vec::new();
    for (path, sides) in changed_files(&done.ready, rendered.published.outputs, &repo.objects)? {
        changes.push(file_diff(&repo.objects, &path, sides)?);
    }
    let files = NodeFiles {
        objects: &repo.objects,
        tree: Some(repo.objects.edit(None, &rendered.published.edits())?),
    };
    let moved = moved_facets(&standing.fingerprints, &rendered.fingerprints);
    let files_moved = standing.world_model != Some(rendered.published.world_model);
    let is_woken = |edge: &Edge| {
        edge.producer == intent.name
            && (moved.contains(&edge.facet) || (files_moved && edge.facet.as_str() == Facet::FILES))
    };
    let passed = Trial::Passed {
        truth: files.truth()?.unwrap_or_default(),
        projections: files
            .projections()?
            .into_iter()
            .map(|(path, _)| path)
            .collect(),
        files: rendered.files.into_keys().collect(),
        changes,
        is_kept: kept.unwrap_or(false),
        actions: rendered.actions,
        wakes: graph
            .nodes()
            .iter()
            .filter(|node| node.edges.iter().any(is_woken))
            .map(|node| node.name.clone())
            .collect(),
        moved,
        paths: rendered.diff.paths,
        cost: rendered.cost,
        warnings: rendered.warnings,
    };
    Ok(passed)
}
