//! Compiles the contracts of a tree, carrying over what agents have lowered.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Agreed, Graph, RULES, forme};
use crate::host::git::{Entry, File};
use crate::local::{Answers, Cache};
use crate::pure::compile::{self, Draft, Intent, Lowered, Program, Project};
use crate::pure::contract::MAX_BYTES;
use crate::pure::id::{Digest, NodeName, Token};
use crate::pure::ledger::{Cost, Key};
use crate::store::{
    self, Listing, NodeFiles, Result, Snapshot, Watched, format, in_parallel, merge,
};

const SOURCES: &str = "files:**/*.prose.md";

pub struct Compiler {
    /// The graph that `@forme` has published, if it can be read.
    pub previous: Option<Graph>,
    /// What was lowered on the other side of a merge, or in a graph that cannot be read.
    pub(super) earlier: Vec<Lowered>,
    /// Whether it may write to the cache.
    pub(super) save: bool,
    /// The jobs that are not held though an earlier release read them differently.
    pub agreed: Agreed,
}

/// A graph compiled from some tree, and the key that it answers to.
pub struct Compiled {
    pub graph: Graph,
    pub(super) key: Key,
    /// Of the agent's answers that are in it and not yet in any receipt.
    pub(super) cost: Cost,
}

impl Compiler {
    pub fn new(store: &Snapshot) -> Result<Self> {
        Self::after(
            store,
            forme::promoted(store, None, false)?.map(|(_, graph)| graph),
            false,
        )
    }

    pub(super) fn after(store: &Snapshot, previous: Option<Graph>, save: bool) -> Result<Self> {
        let earlier = if previous.is_some() {
            Vec::new()
        } else {
            lowerings(store.node(&NodeName::forme().dir())?)?
        };
        Ok(Self {
            previous,
            earlier,
            save,
            agreed: Agreed::None,
        })
    }

    /// Compiles a tree's contracts by rule, parsing only those that the cache has not seen.
    ///
    /// `answers` wait for `promote`. With `drop_stale`, a lowering that is out of date is let go, and no longer holds its node.
    pub fn compile(
        &self,
        store: &Snapshot,
        watched: &mut Watched,
        answers: Option<&Answers>,
        drop_stale: bool,
    ) -> Result<Compiled> {
        let previous = self.previous.as_ref();
        let contracts = contracts(store, watched)?;
        let drafts = drafts(store, &contracts, self.save)?;
        let shared = std::cell::RefCell::new(&mut *watched);
        let failure = std::cell::Cell::new(None);
        let script = |path: &str| {
            let entry = shared
                .borrow_mut()
                .file(path)
                .map_err(|error| failure.set(Some(error)))
                .ok()??;
            Some(format!("{} {}", entry.mode.octal(), entry.id))
        };
        // Once frozen, a zone stays, or each clone that recompiles would move the schedule to its own.
        let local_zone = |name: &NodeName| {
            let frozen = previous.and_then(|graph| {
                graph
                    .get(name.as_str())?
                    .timing
                    .schedules
                    .iter()
                    .find(|schedule| schedule.local)
            });
            frozen.map_or_else(
                || {
                    jiff::tz::TimeZone::system()
                        .iana_name()
                        .unwrap_or("UTC")
                        .to_owned()
                },
                |schedule| schedule.zone.clone(),
            )
        };
        let lowered = previous
            .iter()
            .flat_map(|old| old.nodes())
            .filter_map(compile::Lowered::of);
        let lowered: Vec<_> = lowered.chain(self.earlier.iter().cloned()).collect();
        let cost = std::cell::RefCell::new(Cost::free("rules"));
        let lowering = |node: &Intent| {
            let is_same = |old: &&compile::Lowered| {
                if old.id.is_some() && node.id.is_some() {
                    old.id == node.id
                } else {
                    old.name == node.name
                }
            };
            let earlier = || lowered.iter().filter(is_same).map(|old| &old.lowering);
            let standing = earlier().find(|old| old.basis == node.basis);
            match answers.and_then(|answers| answers.get(&node.name, node.basis)) {
                Some(answer)
                    if standing.is_none_or(|old| {
                        answer.replaces.contains(old) && answer.lowering != *old
                    }) =>
                {
                    cost.borrow_mut().add_step(&node.name, &answer.cost);
                    Some(answer.lowering.clone())
                }
                _ => standing
                    .or(earlier().next().filter(|_| !drop_stale))
                    .cloned(),
            }
        };
        let lock = lock(&mut shared.borrow_mut())?;
        let project = Project {
            lock: &lock,
            script: &script,
            matches: &Watched::matches,
            local_zone: &local_zone,
            promoted: &|node| same_node(previous?, node).cloned(),
            lowering: &lowering,
        };
        let mut program = link(&drafts, &project);
        // An earlier release recorded no essences, so they are worked out from the contracts that it compiled.
        if let Some(previous) = previous.filter(|graph| graph.is_from_the_past())
            && program.nodes.iter().any(|node| is_edited(previous, node))
        {
            let spent = cost.borrow().clone();
            let earlier = Graph::of(link(&drafts_when_promoted(store)?, &project));
            let promoted = |node: &Intent| {
                let old = same_node(previous, node)?;
                let read_today = same_node(&earlier, node)
                    .filter(|it| it.contract_fingerprint == old.contract_fingerprint);
                Some(read_today.unwrap_or(old).clone())
            };
            program = link(
                &drafts,
                &Project {
                    promoted: &promoted,
                    ..project
                },
            );
            *cost.borrow_mut() = spent;
        }
        failure.take().map_or(Ok(()), Err)?;
        if let Some(previous) = previous {
            super::new_readings::hold(&mut program, previous, &self.agreed, store)?;
        }
        let key = key(store, &contracts, &program.nodes, watched)?;
        store::drop_later(drafts.len(), drafts);
        Ok(Compiled {
            graph: Graph::of(program),
            key,
            cost: cost.into_inner(),
        })
    }

    /// Whether the promoted graph was compiled from the tree's contracts.
    pub(super) fn is_up_to_date(&self, store: &Snapshot, watched: &mut Watched) -> Result<bool> {
        let Some(graph) = &self.previous else {
            return Ok(false);
        };
        let standing = store.standing(&NodeName::forme().dir())?;
        let key = key(store, &contracts(store, watched)?, graph.nodes(), watched)?;
        Ok(standing.flaw.is_none()
            && standing
                .last_key()
                .is_some_and(|last| last.inputs == key.inputs))
    }
}

fn link(drafts: &[Arc<Draft>], project: &Project) -> Program {
    compile::link(
        &Vec::from_iter(drafts.iter().map(|draft| &**draft)),
        project,
    )
}

/// The node of a graph that has this one's name, or else its id.
fn same_node<'g>(graph: &'g Graph, node: &Intent) -> Option<&'g Intent> {
    graph.get(node.name.as_str()).or_else(|| {
        let id = node.id.as_ref()?;
        graph.nodes().iter().find(|old| old.id.as_ref() == Some(id))
    })
}

fn is_edited(previous: &Graph, node: &Intent) -> bool {
    same_node(previous, node)
        .is_some_and(|old| old.contract_fingerprint != node.contract_fingerprint)
}

/// The contracts of the last commit that changed `@forme`. A shallow clone may have only later ones.
fn drafts_when_promoted(store: &Snapshot) -> Result<Vec<Arc<Draft>>> {
    let Some(base) = store.base else {
        return Ok(Vec::new());
    };
    let forme = format!(
        ":(top,literal){}",
        store.root.node(&NodeName::forme().dir())
    );
    let last = store
        .repo
        .git
        .command(["rev-list", "-1", &base.to_string(), "--", &forme]);
    let Ok(commit) = last.text()?.trim().parse() else {
        return Ok(Vec::new());
    };
    let tree = store.objects().commit(commit)?.tree;
    let mut contracts = store.root.contracts(store.objects(), tree)?;
    contracts.retain(|file| file.entry.is_file());
    for File { path, .. } in &mut contracts {
        *path = store.root.inside(path).unwrap_or(path).to_owned();
    }
    drafts(store, &contracts, false)
}

/// What an agent has lowered on every side of a fork in `@forme`'s ledger.
pub(super) fn lowered_on_each_side(store: &Snapshot) -> Result<Vec<Lowered>> {
    let dir = NodeName::forme().dir();
    let mut lowered = Vec::new();
    for named in store
        .node(&dir)?
        .ledger()?
        .0
        .tips()
        .iter()
        .filter_map(|tip| tip.world_model)
    {
        if let Some(found) = merge::find_published(store, &dir, named)? {
            let tree = store.objects().edit(None, &found.edits())?;
            lowered.extend(lowerings(NodeFiles::at(store.objects(), tree))?);
        }
    }
    Ok(lowered)
}

fn lowerings(forme: NodeFiles) -> Result<Vec<Lowered>> {
    let mut found = Vec::new();
    for file in forme
        .published_files()?
        .iter()
        .filter(|file| file.entry.is_file())
    {
        found.extend(format::read_lowered(&forme.objects.read(file.entry.id)?));
    }
    Ok(found)
}

/// A line that cannot be read pins nothing, so what needs it is deferred.
pub fn lock(watched: &mut Watched) -> Result<compile::Lock> {
    let bytes = watched.read_in_root("prose.lock")?;
    Ok(compile::Lock::parse(&bytes.unwrap_or_default()).0)
}

/// The contracts, relative to the root, with links followed.
fn contracts(store: &Snapshot, watched: &mut Watched) -> Result<Vec<File>> {
    let mut contracts = Vec::new();
    for File { path, entry } in store.root.contracts(store.objects(), watched.tree)? {
        let entry = if entry.is_file() {
            Some(entry)
        } else {
            watched.file_in_repository(&path)?
        };
        let path = store.root.inside(&path).unwrap_or(&path).to_owned();
        contracts.extend(entry.map(|entry| File {
            path,
            entry: Entry::file(entry.id),
        }));
    }
    Ok(contracts)
}

fn drafts(store: &Snapshot, contracts: &[File], save: bool) -> Result<Vec<Arc<Draft>>> {
    let cache = Cache::of(store.repo, store.root);
    let known: Vec<(File, Arc<Draft>)> = cache.load("drafts").unwrap_or_default();
    let mut known: HashMap<_, _> = known
        .into_iter()
        .map(|(file, draft)| ((file.path, file.entry.id), draft))
        .collect();
    let key = |file: &File| (file.path.clone(), file.entry.id);
    let unknown: Vec<_> = contracts
        .iter()
        .filter(|file| !known.contains_key(&key(file)))
        .collect();
    store
        .objects()
        .prefetch(unknown.iter().map(|file| file.entry.id))?;
    let parsed = in_parallel(store.objects(), &unknown, |objects, file| -> Result<_> {
        // A render is given its contract, and one that is too large is refused by its length.
        let bytes = objects
            .read_to_keep(file.entry.id, MAX_BYTES)?
            .unwrap_or_else(|| vec![b'\n'; MAX_BYTES + 1].into());
        Ok(Arc::new(compile::draft(&file.path, &bytes)))
    })?;
    known.extend(unknown.iter().map(|file| key(file)).zip(parsed));
    let drafts: Vec<_> = contracts
        .iter()
        .filter_map(|file| known.remove(&key(file)))
        .collect();
    // A few stragglers parse faster than the cache can be written.
    if save && unknown.len() * 50 > contracts.len() {
        cache.save("drafts", &contracts.iter().zip(&drafts).collect::<Vec<_>>());
    }
    Ok(drafts)
}

fn key(
    store: &Snapshot,
    contracts: &[File],
    nodes: &[Intent],
    watched: &mut Watched,
) -> Result<Key> {
    let mut named = std::collections::BTreeSet::new();
    for node in nodes {
        named.extend(node.named_files.iter().filter(|path| {
            !node
                .files
                .iter()
                .any(|slot| slot.stands_for(path) && Watched::matches(slot, path))
        }));
    }
    let mut others = Vec::new();
    for path in named {
        others.extend(watched.file(path)?.map(|entry| File {
            path: path.clone(),
            entry,
        }));
    }
    let lock = watched.file_in_repository(&store.root.path("prose.lock"))?;
    others.extend(lock.map(|entry| File {
        path: "prose.lock".to_owned(),
        entry,
    }));
    let token = Token::of(Digest::of(format!(
        "{} {}",
        Listing::token_of(contracts),
        Listing::token_of(&others)
    )));
    Ok(Key {
        contract: Digest::of(format!("rules {RULES}")),
        inputs: [(SOURCES.into(), Some(token))].into(),
    })
}
