//! Brings `@forme` up to date with the contracts, as far as this clone may.

use std::sync::Arc;

use super::lower::{Asked, Asker, Lower};
use super::{Agreed, Compiler, Error, Graph, Result, compiler, forme};
use crate::host::git::Oid;
use crate::host::settings::Promote;
use crate::local::{self, Answers, Branch, Context, DailySpend, PassLock, ScratchFiles};
use crate::pure::compile::{self, Diagnostic, Intent, Runtime, Severity};
use crate::pure::id::{Digest, NodeName};
use crate::pure::ledger::Flaw;
use crate::pure::plan::Damage;
use crate::pure::text::Objection;
use crate::store::merge::Mended;
use crate::store::{self, Overlay, Snapshot, Watched, merge, trust};

/// The cache that names the directory of `@forme` which was last found true to its contracts on a side branch.
const SIDE_GRAPH: &str = "side-graph";

#[derive(Default)]
pub struct Loading<'l, 'a> {
    /// It may write to the cache.
    pub save: bool,
    /// The contracts are compiled even if `@forme` says that it is up to date, since whoever can push can edit that.
    pub distrusts: bool,
    /// A graph that this clone has not confirmed is believed, so the caller must run nothing by it.
    pub takes_on_trust: bool,
    /// Every node is about to be looked at, so their standings are read meanwhile.
    pub with_standings: bool,
    /// With this, the agent is asked if the settings say so.
    pub asking: Option<(&'l DailySpend<'a>, &'l mut dyn Asker)>,
    /// In a test: nodes that print these truths instead of rendering.
    pub stand_ins: &'l [(NodeName, String)],
}

pub struct Loaded {
    pub graph: Arc<Graph>,
    /// It was compiled just now, and is among the overlay's changes.
    pub promoted: bool,
    /// Why `@forme` cannot be written to.
    pub problem: Option<Damage>,
    /// Why the agent could not be asked all that it should have been.
    pub put_off: Option<String>,
}

/// The graph that a pass over this state would use. The overlay gets what that pass would change for it.
pub fn current(context: &Context, store: &mut Overlay) -> Result<Arc<Graph>> {
    Ok(Loading::default()
        .load(context, store, &mut context.watched(store.tree))?
        .graph)
}

impl Loading<'_, '_> {
    pub fn load(
        self,
        context: &Context,
        store: &mut Overlay,
        watched: &mut Watched,
    ) -> Result<Loaded> {
        self.load_with(Agreed::None, context, store, watched)
    }

    pub fn load_with(
        self,
        agreed: Agreed,
        context: &Context,
        store: &mut Overlay,
        watched: &mut Watched,
    ) -> Result<Loaded> {
        let Self {
            save,
            distrusts,
            takes_on_trust,
            with_standings,
            mut asking,
            stand_ins,
        } = self;
        context.withhold(store, watched)?;
        let cache = context.cache();
        let cached = std::thread::scope(|scope| -> Result<_> {
            let thread = with_standings.then(|| scope.spawn(|| cache.load("graph")));
            if with_standings {
                local::load_standings(store)?;
            }
            Ok(thread.and_then(|thread| thread.join().ok()).flatten())
        })?;
        let (mut compiler, problem) = after_joining(store, cached, save)?;
        compiler.agreed = agreed;
        let loaded = |graph, promoted, put_off| {
            Ok(Loaded {
                graph: with_stand_ins(graph, stand_ins).into(),
                promoted,
                problem: problem.clone(),
                put_off,
            })
        };
        let is_from_the_future = compiler
            .previous
            .as_ref()
            .is_some_and(Graph::is_from_the_future);
        if problem.is_some() || !context.settings.pass_lowers() || is_from_the_future {
            asking = None;
        }
        let is_up_to_date = problem.is_none() && compiler.is_up_to_date(store, watched)?;
        let has_question = |node: &Intent| {
            node.wants_lowering() || node.lowering.is_some() != node.lowered().is_some()
        };
        let is_final = |graph: &mut Graph| {
            !graph.is_from_the_past()
                && (asking.is_none() || !graph.nodes().iter().any(has_question))
        };
        let is_confirmed = compiler.previous.as_ref().is_some_and(|it| it.is_confirmed);
        if is_up_to_date
            && !distrusts
            && compiler.earlier.is_empty()
            && compiler.agreed == Agreed::None
            && is_vouched_for(context, store, takes_on_trust || is_confirmed)?
            && let Some(graph) = compiler.previous.take_if(is_final)
        {
            return loaded(graph, false, None);
        }
        let Asked { compiled, put_off } = match asking {
            Some((daily_spend, asker)) => Lower {
                context,
                compiler: &compiler,
                retry: false,
            }
            .compile(store, watched, daily_spend, asker)?,
            None => Asked {
                compiled: compiler.compile(store, watched, None, false)?,
                put_off: None,
            },
        };
        let mut previous = compiler.previous;
        if let Some(mut graph) =
            previous.take_if(|graph| is_up_to_date && graph.program == compiled.graph.program)
        {
            if save && (graph.is_from_the_past() || !is_confirmed) {
                forme::confirm_promoted(store, &mut graph)?;
            }
            if save && store.source_tree.is_some() {
                cache.save(SIDE_GRAPH, &store.node(&NodeName::forme().dir())?.tree);
            }
            graph.is_confirmed = true;
            return loaded(graph, false, put_off);
        }
        let restraint = match context.settings.promote {
            _ if is_from_the_future => {
                Some("a later release compiled the others; upgrade git-prose")
            }
            Promote::Never => Some(
                "`prose.promote` is `never`; run `git prose compile`, then `git prose promote`",
            ),
            _ => None,
        };
        if restraint.is_some() || problem.is_some() {
            if distrusts || !is_vouched_for(context, store, is_confirmed)? {
                previous
                    .iter_mut()
                    .for_each(|previous| drop_forged(previous, &compiled.graph));
            }
            return loaded(
                unpromoted(compiled.graph, previous.as_ref(), restraint),
                false,
                put_off,
            );
        }
        let graph = forme::promote(store, compiled, previous.as_ref(), context.settings.now())?;
        store::drop_later(graph.nodes().len(), previous);
        loaded(graph, true, put_off)
    }
}

/// The graph holds commands. One that nobody vouches for is believed only if the contracts still compile to it.
/// On a side branch only this clone vouches, once it has compared this very graph and ledger with the contracts.
fn is_vouched_for(context: &Context, store: &Snapshot, is_confirmed: bool) -> Result<bool> {
    let forme = NodeName::forme().dir();
    if store.source_tree.is_some() {
        let compared: Option<Option<Oid>> = context.cache().load(SIDE_GRAPH);
        return Ok(compared == Some(store.node(&forme)?.tree));
    }
    let Some(signers) = &context.settings.signers else {
        return Ok(is_confirmed);
    };
    Ok(trust::vouch_for(
        signers,
        store.node(&forme)?,
        &forme,
        None,
    )?)
}

/// Joins any fork of `@forme`'s ledger, and starts from what it has published. Files that match no receipt count as none.
fn after_joining(
    store: &mut Overlay,
    cached: Option<(Oid, Graph)>,
    save: bool,
) -> Result<(Compiler, Option<Damage>)> {
    let name = NodeName::forme();
    let dir = NodeName::forme().dir();
    let known = forme::promoted(store, cached, save)?;
    let flaw = store
        .standing_with(
            &dir,
            known.as_ref().and_then(|(_, graph)| graph.world_model),
        )?
        .flaw
        .clone();
    let has_sides = matches!(flaw, Some(Flaw::Forked | Flaw::Mismatch));
    let mut earlier = if has_sides {
        compiler::lowered_on_each_side(store)?
    } else {
        Vec::new()
    };
    let mut problem = None;
    if let Some(flaw) = flaw.filter(|flaw| *flaw != Flaw::Mismatch) {
        match merge::mend(store, &dir, &name, &flaw, &|_| false)? {
            Mended::Not(_) | Mended::LacksHistory if flaw == Flaw::Forked => {
                merge::join_regardless(store, &dir)?
            }
            Mended::Not(damage) => problem = Some(damage),
            _ => {}
        }
    }
    let mut previous = None;
    if store.standing(&dir)?.flaw != Some(Flaw::Mismatch) {
        let trusted = Compiler::after(
            store,
            forme::promoted(store, known, save)?.map(|(_, graph)| graph),
            save,
        )?;
        previous = trusted.previous;
        earlier.extend(trusted.earlier);
    }
    Ok((
        Compiler {
            previous,
            earlier,
            save,
            agreed: Agreed::None,
        },
        problem,
    ))
}

/// Leaves out the nodes that would run, or be given, anything but what their contracts say.
fn drop_forged(promoted: &mut Graph, compiled: &Graph) {
    let runs_alike = |old: &Intent, new: &Intent| {
        old.path == new.path
            && old.runtime == new.runtime
            && old.scripted == new.scripted
            && old.named_files == new.named_files
            && old.calls == new.calls
            && old.dependencies == new.dependencies
            && old.actions == new.actions
            && old.environment == new.environment
            && old.tools == new.tools
            && old.skills == new.skills
    };
    let mut program = promoted.program.clone();
    program.nodes.retain(|old| {
        compiled
            .get(old.name.as_str())
            .is_some_and(|new| runs_alike(old, new))
    });
    *promoted = Graph {
        rules: promoted.rules,
        ..Graph::of(program)
    };
}

/// A graph that may not be promoted: its unchanged nodes are as they were promoted, and `restraint` holds the others.
fn unpromoted(mut graph: Graph, previous: Option<&Graph>, restraint: Option<&str>) -> Graph {
    for node in &mut graph.program.nodes {
        let promoted = previous.and_then(|old| old.get(node.name.as_str()));
        match (
            promoted.filter(|old| {
                old.wording() == node.wording() && old.id == node.id && old.edges == node.edges
            }),
            restraint,
        ) {
            (Some(old), _) => {
                let compiled = std::mem::replace(node, old.clone());
                // What today's rules hold must not go on running as an earlier release read it.
                let is_news = |found: &Diagnostic| {
                    found.holds && previous.is_some_and(Graph::is_from_the_past)
                };
                node.diagnostics
                    .extend(compiled.diagnostics.into_iter().filter(is_news));
            }
            (None, Some(why)) => hold(node, why),
            (None, None) => {}
        }
    }
    graph
}

/// Makes each of these nodes one that reads nothing, and prints its truth.
fn with_stand_ins(mut graph: Graph, stand_ins: &[(NodeName, String)]) -> Graph {
    for (name, truth) in stand_ins {
        let Some(node) = graph
            .position(name.as_str())
            .map(|at| &mut graph.program.nodes[at])
        else {
            continue;
        };
        let command = format!("cat <<'TRUTH'\n{truth}\nTRUTH");
        let Some(blank) = compile::alone(&node.path, "### Maintains") else {
            continue;
        };
        *node = Intent {
            name: name.clone(),
            id: node.id.clone(),
            contract_fingerprint: Digest::of(&command),
            essence: None,
            canonicalizer: node.canonicalizer.clone(),
            runtime: Runtime {
                command: Some(command),
                ..Default::default()
            },
            ..blank
        };
    }
    graph
}

fn hold(node: &mut Intent, help: &str) {
    node.diagnostics.push(Diagnostic {
        severity: Severity::Warning,
        code: "not_promoted".to_owned(),
        message: "its contract differs from the promoted one".to_owned(),
        help: help.to_owned(),
        path: node.path.clone(),
        line: 1,
        column: 1,
        width: 0,
        source_line: String::new(),
        holds: true,
    });
}

/// Commits what `compile` last wrote as `@forme`'s truth, if it is what the committed contracts say.
pub fn promote(context: &Context) -> Result<(Arc<Graph>, Option<Oid>)> {
    let Context {
        repo,
        root,
        settings,
    } = context;
    let _lock = PassLock::wait(context)?;
    let branch = Branch::current(context)?;
    let mut transaction = branch.begin()?;
    let mut watched = context.readable(&transaction)?;
    let (mut compiler, problem) = after_joining(&mut transaction, None, true)?;
    compiler.agreed = Agreed::All;
    if let Some(why) = problem {
        return Err(Error::Refused(why.to_string()));
    }
    // The manifest says which of the agent's answers, and which lapsed lowerings, the person has seen.
    let answers = Answers::load(context)?;
    let files = ScratchFiles::new(repo, root);
    let mut found = Err("".into());
    for (answers, drop_stale) in [
        (Some(&answers), true),
        (Some(&answers), false),
        (None, true),
    ] {
        if found.is_err() {
            let compiled = compiler.compile(&transaction, &mut watched, answers, drop_stale)?;
            found = files.check_next(&compiled.graph.program).map(|()| compiled);
        }
    }
    let compiled = found.map_err(|Objection(why)| Error::Refused(why))?;
    let is_up_to_date = compiler.is_up_to_date(&transaction, &mut watched)?;
    let graph = match compiler.previous {
        Some(graph) if is_up_to_date && graph.program == compiled.graph.program => graph,
        Some(graph) if graph.is_from_the_future() => {
            return Err(Error::Refused(
                "a later release compiled this root; upgrade git-prose".to_owned(),
            ));
        }
        previous => forme::promote(
            &mut transaction,
            compiled,
            previous.as_ref(),
            settings.now(),
        )?,
    };
    let landed = branch.commit(&mut transaction, "prose: promote the compiled contracts")?;
    let graph = Arc::new(graph);
    forme::Mirror::start(&transaction, graph.clone())?.finish(&transaction);
    Ok((graph, landed.map(|landed| landed.commit)))
}
