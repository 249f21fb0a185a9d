//! Whose code a round may run. To start a pass is to agree to the contracts that it finds. To commit is not, so a round
//! that a hook asked for runs only code that was written in this clone, or that such a pass has seen.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Request, Result};
use crate::graph::{Graph, Loading, Mount};
use crate::host::git::{self, File, Oid};
use crate::local::{self, Context, PassLock, Seen};
use crate::pure::compile::{Intent, Scripted};
use crate::pure::plan::Deferral;
use crate::store::{Overlay, Snapshot, Watched};

/// A file with one of these endings is no script if the contract also watches it, as in `cat in.json`.
const DATA: [&str; 9] = [
    ".json", ".jsonl", ".csv", ".tsv", ".txt", ".md", ".rst", ".html", ".po",
];

/// Who stands behind a round.
#[derive(Clone, Copy)]
pub(super) struct Askers<'r> {
    /// Each that a person made agrees to the contracts that it covers.
    requests: &'r [Request],
    /// A hook asked for the round, or for the change that made it go round again.
    pub has_hook: bool,
}

impl<'r> Askers<'r> {
    /// A pass goes round again when the branch moves. If a hook waits for it then, what came is the hook's to judge.
    pub fn of(context: &Context, requests: &'r [Request], is_later_round: bool) -> Self {
        if is_later_round
            && PassLock::peek_marks::<Request>(context)
                .iter()
                .any(|mark| mark.by_hook)
        {
            return Self {
                requests: &[],
                has_hook: true,
            };
        }
        Self {
            requests,
            has_hook: requests.iter().any(|request| request.by_hook),
        }
    }
}

/// Whether the agent is not to be asked about contracts in this round, as one of them is unseen.
pub(super) fn withholds_questions(
    context: &Context,
    store: &Snapshot,
    askers: Askers,
) -> Result<bool> {
    if !askers.has_hook || !context.settings.pass_lowers() {
        return Ok(false);
    }
    let loading = Loading {
        distrusts: true,
        ..Loading::default()
    };
    let mut overlay = Overlay::from(context.snapshot_at(store.base)?);
    let mut watched = context.readable(store)?;
    let graph = loading.load(context, &mut overlay, &mut watched)?.graph;
    Ok(!Unseen::find(context, &graph, watched.tree, askers)?.is_empty())
}

/// The contracts that a round must not run.
pub(super) struct Unseen {
    /// By their places in the graph.
    refusals: HashMap<usize, Deferral>,
    /// The files that the round began with.
    tree: Oid,
}

impl Unseen {
    /// Also notes what the round's askers have now agreed to.
    pub fn find(context: &Context, graph: &Arc<Graph>, tree: Oid, askers: Askers) -> Result<Self> {
        let mut seen = Seen::load(&context.repo);
        let mut watched = Watched::new(&context.repo, &context.root, tree);
        let agreed = agreed_to(graph, askers.requests);
        let mut doubtful = Vec::new();
        for (index, intent) in graph.nodes().iter().enumerate() {
            if agreed.contains(&index) {
                code_of(context, intent, &mut watched)?
                    .iter()
                    .for_each(|file| seen.add(file));
            } else if askers.has_hook {
                doubtful.extend(
                    code_of(context, intent, &mut watched)?
                        .into_iter()
                        .map(|file| (index, file)),
                );
            }
        }
        doubtful.retain(|(_, file)| !seen.has(file));
        if !doubtful.is_empty() {
            let files: Vec<_> = doubtful.iter().map(|(_, file)| file.clone()).collect();
            local::written_here(context, &files, &seen)?
                .iter()
                .for_each(|file| seen.add(file));
        }
        seen.save();
        let mut refusals = HashMap::default();
        for (index, file) in doubtful.into_iter().filter(|(_, file)| !seen.has(file)) {
            let contract = context.root.path(&graph.nodes()[index].path);
            let script = Some(file.path).filter(|path| *path != contract);
            refusals
                .entry(index)
                .or_insert(Deferral::Unseen { contract, script });
        }
        Ok(Self { refusals, tree })
    }

    pub fn refusal(&self, mount: &Mount) -> Option<&Deferral> {
        self.refusals.get(&mount.index)
    }

    pub fn is_empty(&self) -> bool {
        self.refusals.is_empty()
    }

    /// At the end of the round: a script that one of its renders published is the work of code that was agreed to.
    pub fn see_published(
        &self,
        context: &Context,
        graph: &Graph,
        watched: &mut Watched,
    ) -> Result<()> {
        if watched.tree == self.tree {
            return Ok(());
        }
        let changed: HashSet<_> = context
            .repo
            .objects
            .changed_paths(self.tree, watched.tree)?
            .into_iter()
            .collect();
        let mut seen = Seen::load(&context.repo);
        for named in graph.nodes().iter().flat_map(|intent| &intent.named_files) {
            let path = git::join(&context.root.project, named);
            if changed.contains(&path)
                && let Some(entry) = watched.file(named)?
            {
                seen.add(&File { path, entry });
            }
        }
        seen.save();
        Ok(())
    }
}

/// The contracts that people's requests cover.
fn agreed_to(graph: &Arc<Graph>, requests: &[Request]) -> HashSet<usize> {
    let mut agreed = HashSet::default();
    for request in requests.iter().filter(|request| !request.by_hook) {
        let Some(names) = &request.nodes else {
            return (0..graph.nodes().len()).collect();
        };
        for mount in names
            .iter()
            .filter_map(|name| Mount::named(graph, name.as_str()).ok())
        {
            let covered = graph.with_producers(mount.intent());
            agreed.extend(
                covered
                    .iter()
                    .filter_map(|intent| graph.position(intent.name.as_str())),
            );
        }
    }
    agreed
}

/// The files that say what a contract runs, by their paths from the top of the repository. The contract comes first.
fn code_of(context: &Context, intent: &Intent, watched: &mut Watched) -> Result<Vec<File>> {
    let root = &context.root;
    let in_project = |path: &str| git::join(&root.project, path);
    let mut paths: Vec<_> = [&intent.path]
        .into_iter()
        .chain(&intent.calls)
        .map(|path| root.path(path))
        .collect();
    paths.extend(
        intent
            .named_files
            .iter()
            .filter(|path| !is_data(intent, path))
            .map(|path| in_project(path)),
    );
    if !intent.dependencies.is_empty() {
        paths.push(root.path("prose.lock"));
    }
    // A function or a session may ask for servers and skills of its own.
    let has_leaves = intent.scripted != Scripted::No;
    if has_leaves
        || intent
            .tools
            .iter()
            .any(|tool| tool.name.starts_with("mcp:"))
    {
        paths.extend([root.path(".mcp.json"), in_project(".mcp.json")]);
    }
    if has_leaves || !intent.skills.is_empty() {
        paths.extend([root.path("skills"), in_project("skills")]);
    }
    let objects = &context.repo.objects;
    let mut files = Vec::new();
    for path in paths {
        let Some((real, entry)) = watched.resolve(&path)? else {
            continue;
        };
        if real != path {
            // A link could be turned to another script that was agreed to for some other job.
            files.extend(objects.entry(watched.tree, &path)?.map(|entry| File {
                path: path.clone(),
                entry,
            }));
        }
        match entry.as_dir() {
            Some(dir) if path.ends_with("skills") => {
                files.extend(objects.files_where(dir, &real, &|_| true, &|_| true)?)
            }
            Some(_) => {}
            None => files.push(File { path: real, entry }),
        }
    }
    Ok(files)
}

/// Whether a file that a command names is what it reads or writes, and nothing that it runs.
fn is_data(intent: &Intent, path: &str) -> bool {
    let is_watched = intent.files.iter().any(|slot| Watched::matches(slot, path));
    intent.runtime.names_output(path)
        || (is_watched && DATA.iter().any(|ending| path.ends_with(ending)))
}
