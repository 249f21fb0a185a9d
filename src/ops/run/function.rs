//! What a person means by a name, a path or a handle: a node, or a function that can be run from the work tree.

use std::path::Path;
use std::sync::Arc;

use crate::graph::deps::Installed;
use crate::graph::{self, Graph, Mount};
use crate::host::disk;
use crate::host::git::{self, Oid};
use crate::host::settings::Settings;
use crate::local::{Context, DailySpend};
use crate::pass::{Error, Result};
use crate::pure::compile::{Diagnostic, Handle, Intent, Parameter};
use crate::pure::text::Objection;
use crate::pure::truth::Truth;
use crate::render::perform::{Callables, Memo, Performance, Performed, RunContext, Shelf, Source};
use crate::render::{self, Scratch};
use crate::store::{self, Snapshot, Watched};

pub enum Subject {
    Node(Mount),
    Function(Box<Function>),
}

pub struct Function {
    pub callables: Callables,
    pub warnings: Vec<Diagnostic>,
}

/// `graph` and `tree` are the work tree's.
pub fn subject(context: &Context, graph: &Arc<Graph>, tree: Oid, given: &str) -> Result<Subject> {
    let Context { repo, root, .. } = context;
    let file = Path::new(given)
        .canonicalize()
        .ok()
        .filter(|file| file.is_file() && store::is_contract(given));
    let inside = file
        .as_ref()
        .zip(root.on_disk(repo))
        .and_then(|(file, dir)| Some(file.strip_prefix(dir).ok()?.to_str()?.to_owned()));
    let source = graph
        .program
        .sources
        .iter()
        .find(|source| Some(&source.path) == inside.as_ref());
    let name = source
        .and_then(|source| source.name.as_deref())
        .unwrap_or(given);
    let is_elsewhere = file.is_some() && source.is_none();
    if let (Ok(mount), false) = (Mount::named(graph, name), is_elsewhere) {
        return Ok(Subject::Node(mount));
    }

    let store = context.snapshot()?;
    let mut watched = Watched::new(repo, root, tree);
    let mut shelf = Shelf::default();
    let mut wanted = name.to_owned();
    match file.filter(|_| source.is_none()) {
        // A file from elsewhere may call those beside it.
        Some(file) => {
            wanted = file
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
            for entry in store::contracts_on_disk(&file.with_file_name(""), false) {
                shelf.add(
                    &entry.file_name().to_string_lossy(),
                    store::read_contract(entry.path())?.into(),
                );
            }
        }
        None => {
            for source in graph
                .program
                .sources
                .iter()
                .filter(|source| source.kind != "test")
            {
                if let Some(bytes) = watched.read_in_root(&source.path)? {
                    shelf.add(&source.path, bytes);
                }
            }
        }
    }
    let handle = Handle::parse(&wanted)
        .filter(|_| !store::is_contract(given) || !Path::new(given).exists())
        .transpose()
        .map_err(|why| Error::Refused(format!("{why}; {}", Handle::HOW)))?;
    let mut installed = Installed::new(context, graph::lock(&mut watched)?);
    shelf.add_dependencies(handle.as_ref(), &mut installed)?;
    let library = shelf.library();
    let Some(id) = library.named(&wanted) else {
        return Err(
            match handle.and_then(|handle| shelf.missing.remove(&handle)) {
                Some(missing) => Error::NotInstalled(missing.for_handle(given)),
                None if is_elsewhere => Error::Refused(format!(
                    "{given} is no function, and a node must be among the root's contracts"
                )),
                None => Error::unknown(
                    given,
                    graph.nodes().iter().map(|node| &node.name).chain(
                        library
                            .ids()
                            .map(|id| &library[id].it)
                            .filter(|it| !it.is_pattern)
                            .map(|it| &it.intent.name),
                    ),
                ),
            },
        );
    };
    if library[id].it.is_pattern {
        return Err(Error::Refused(format!(
            "`{given}` is a pattern, which cannot be run; declare an instance of it, and call that"
        )));
    }
    let project = repo.work_dir.as_ref().map(|top| top.join(&root.project));
    let mut script = |path: &str| -> store::Result<_> {
        let on_disk = project
            .as_ref()
            .map(|dir| dir.join(path))
            .filter(|file| file.is_file());
        if let Some(file) = on_disk {
            let executable = disk::is_executable(&file);
            return Ok(Some(Source {
                bytes: std::fs::read(&file).map_err(git::Error::io(file))?.into(),
                executable,
            }));
        }
        graph::committed(&store, &mut watched, path)
    };
    let own: Vec<_> = shelf
        .drafts
        .iter()
        .flat_map(|draft| draft.diagnostics.iter())
        .cloned()
        .collect();
    let callables = Callables::new(shelf, library, id, &mut installed, &mut script)?;
    if let Some(path) = callables.broken() {
        let found = callables
            .diagnostics()
            .chain(&own)
            .find(|found| found.holds && found.path == path);
        return Err(Error::Refused(found.map_or_else(
            || format!("{path} has an error"),
            |found| root.describe(found),
        )));
    }
    let warnings = own
        .iter()
        .filter(|found| callables.texts.contains_key(&found.path))
        .chain(callables.diagnostics())
        .cloned()
        .collect();
    Ok(Subject::Function(
        Function {
            callables,
            warnings,
        }
        .into(),
    ))
}

/// The names of the root's functions that no contract calls.
pub fn uncalled(context: &Context, graph: &Graph, tree: Oid) -> Result<Vec<String>> {
    let mut shelf = Shelf::default();
    for source in graph
        .program
        .sources
        .iter()
        .filter(|source| source.kind != "test")
    {
        if let Some(bytes) = context.root_file(tree, &source.path)? {
            shelf.add(&source.path, bytes);
        }
    }
    let mut called: Vec<_> = shelf
        .drafts
        .iter()
        .flat_map(|draft| draft.calls())
        .map(|name| name.to_string())
        .collect();
    called.extend(
        graph
            .nodes()
            .iter()
            .flat_map(|node| &node.actions)
            .map(|action| action.name.clone()),
    );
    let functions = graph
        .program
        .sources
        .iter()
        .filter(|source| source.kind == "function");
    Ok(functions
        .filter_map(|source| source.name.clone())
        .filter(|name| !called.contains(name))
        .collect())
}

impl Function {
    pub fn intent(&self) -> &Intent {
        self.callables.intent()
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.callables.library[self.callables.root]
            .it
            .routine
            .parameters
    }

    pub fn missing(&self, arguments: &Truth) -> Vec<&Parameter> {
        self.parameters()
            .iter()
            .filter(|it| !it.optional && !arguments.contains_key(&it.name))
            .collect()
    }

    /// Runs it once. The inner error says why it could not start.
    pub fn call(
        &self,
        context: &Context,
        settings: &Settings,
        store: &Snapshot,
        arguments: Truth,
        scratch: &Scratch,
        run_context: Option<&RunContext>,
    ) -> Result<Result<Performed, Objection>> {
        let intent = self.intent();
        let daily_spend = DailySpend::own(context, "run");
        let mut lacking = self.callables.lacking(settings);
        let is_limited = settings.tape.is_none() && self.callables.needs_agent();
        let budget = if is_limited {
            daily_spend.counted(store)?
        } else {
            daily_spend.counted_if_capped(store)?
        };
        lacking.extend(
            budget
                .shortage(Default::default())
                .filter(|_| is_limited)
                .map(|why| why.to_string()),
        );
        if !lacking.is_empty() {
            return Ok(Err(lacking.join("; ").into()));
        }
        render::watch_for_interrupts();
        let time = intent
            .runtime
            .timeout_seconds
            .map_or(render::SCRIPT_DEADLINE, std::time::Duration::from_secs);
        let stage = Performance {
            callables: &self.callables,
            node: &intent.name,
            now: settings.now(),
            settings,
            scratch,
            time,
            budget,
            run_context,
            gates: None,
            slots: &Default::default(),
        };
        Ok(Ok(stage.run(
            arguments,
            Default::default(),
            Memo::default(),
            Default::default(),
        )?))
    }
}
