//! Gathers all that a node or a function may call, from the project and from its dependencies.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::host::settings::Settings;
use crate::pure::compile::{
    self, Diagnostic, Draft, Handle, Intent, Library, Origin, Persist, Requirement, UnitId,
};
use crate::pure::id::Digest;
use crate::pure::script::Expr;
use crate::render::{self, Grants, Workspace};

/// Finds a file that a command names, by its path in the project.
type ReadScript<'a, E> = dyn FnMut(&str) -> Result<Option<Source>, E> + 'a;

#[derive(Clone)]
pub struct Source {
    pub bytes: Arc<Vec<u8>>,
    pub executable: bool,
}

/// The files of other repositories, at their pinned commits.
pub trait Dependencies {
    type Error;

    /// A file by its path in the root.
    fn file(&mut self, path: &str) -> Result<Option<Source>, Self::Error>;

    /// Why no file of a repository can be had, if none can.
    fn lack(&mut self, origin: &Origin) -> Option<Missing>;
}

/// Contracts, by their paths in the root.
#[derive(Default)]
pub struct Shelf {
    pub drafts: Vec<Draft>,
    pub texts: BTreeMap<String, Arc<Vec<u8>>>,
    /// Those that are asked for and cannot be had.
    pub missing: BTreeMap<Handle, Missing>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}; {}", self.cause(), self.help())]
pub enum Missing {
    Unpinned(Origin),
    Absent(Origin),
    Unknown(Handle),
}

/// All that a node or a function may call, with the files that each call needs.
pub struct Callables {
    pub library: Library,
    pub root: UnitId,
    pub texts: BTreeMap<String, Arc<Vec<u8>>>,
    is_node: bool,
    missing: Vec<Missing>,
    kits: HashMap<UnitId, Kit>,
}

/// All that the render of one function is given, beside its arguments.
pub(super) struct Kit {
    pub intent: Intent,
    pub contract: String,
    pub scripts: Vec<(String, Source)>,
    pub fingerprint: Digest,
}

impl Missing {
    fn cause(&self) -> String {
        match self {
            Self::Unpinned(origin) => format!("the dependency {origin} is not in prose.lock"),
            Self::Absent(origin) => format!("the dependency {origin} is not installed"),
            Self::Unknown(handle) => format!("there is no contract {handle} at the pinned commit"),
        }
    }

    fn help(&self) -> &'static str {
        match self {
            Self::Unpinned(_) => "run `git prose install`, and commit that file",
            Self::Absent(_) => "run `git prose install`",
            Self::Unknown(_) => "check the name, or run `git prose install --update`",
        }
    }

    /// For a handle that a person typed, which no contract may name.
    pub fn for_handle(&self, given: &str) -> String {
        if let Self::Unpinned(_) = self {
            format!(
                "{}; run `git prose install {given}`, and commit that file",
                self.cause()
            )
        } else {
            self.to_string()
        }
    }

    pub fn diagnostic(&self, place: &compile::Place, path: &str) -> Diagnostic {
        place.say(
            path,
            compile::Code::DEPENDENCY_MISSING,
            self.cause(),
            self.help(),
        )
    }
}

impl Shelf {
    pub fn replace(&mut self, path: &str, bytes: Arc<Vec<u8>>) {
        self.texts.remove(path);
        self.drafts.retain(|draft| draft.path != path);
        self.add(path, bytes);
    }

    pub fn add(&mut self, path: &str, bytes: Arc<Vec<u8>>) {
        if !self.texts.contains_key(path) {
            self.drafts.push(compile::draft(path, &bytes));
            self.texts.insert(path.to_owned(), bytes);
        }
    }

    /// Adds the dependencies' contracts that those here may call, and `wanted`. Starts no process.
    pub fn add_dependencies<D: Dependencies>(
        &mut self,
        wanted: Option<&Handle>,
        installed: &mut D,
    ) -> Result<(), D::Error> {
        let mut seen = HashSet::default();
        let mut next = 0;
        if let Some(handle) = wanted {
            self.add_handle(handle, installed)?;
        }
        while let Some(draft) = self.drafts.get(next) {
            next += 1;
            let from = draft.path.clone();
            let names = draft.calls().cloned().collect::<Vec<_>>();
            for name in names {
                match Handle::parse(&name) {
                    Some(Ok(handle)) if seen.insert(handle.to_string()) => {
                        self.add_handle(&handle, installed)?
                    }
                    None if compile::is_foreign(&from) => {
                        for path in compile::beside(&from, &name) {
                            if let Some(found) = installed.file(&path)? {
                                self.add(&path, found.bytes);
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn add_handle<D: Dependencies>(
        &mut self,
        handle: &Handle,
        installed: &mut D,
    ) -> Result<(), D::Error> {
        for path in handle
            .files()
            .iter()
            .map(|file| format!("{}/{file}", handle.dir()))
        {
            if let Some(found) = installed.file(&path)? {
                self.add(&path, found.bytes);
                return Ok(());
            }
        }
        self.missing.insert(
            handle.clone(),
            installed
                .lack(&handle.origin)
                .unwrap_or(Missing::Unknown(handle.clone())),
        );
        Ok(())
    }

    pub fn library(&self) -> Library {
        Library::new(&self.drafts.iter().collect::<Vec<_>>())
    }
}

impl Callables {
    /// `None` if the node calls nothing and has no script.
    pub fn for_node<D: Dependencies>(
        shelf: Shelf,
        intent: &Intent,
        installed: &mut D,
        script: &mut ReadScript<D::Error>,
    ) -> Result<Option<Self>, D::Error> {
        let Some(routine) = shelf
            .drafts
            .iter()
            .filter(|draft| draft.path == intent.path)
            .find_map(|draft| draft.routine_of(&intent.name))
        else {
            return Ok(None);
        };
        let mut library = shelf.library();
        let root = library.mount(intent, routine);
        Self::new(shelf, library, root, installed, script).map(|it| {
            Some(Self {
                is_node: true,
                ..it
            })
        })
    }

    /// `script` reads a file of the project.
    pub fn new<D: Dependencies>(
        mut shelf: Shelf,
        library: Library,
        root: UnitId,
        installed: &mut D,
        script: &mut ReadScript<D::Error>,
    ) -> Result<Self, D::Error> {
        let reach = library.reach(root);
        let mut kits = HashMap::default();
        let missing = library
            .foreign(&reach)
            .into_iter()
            .map(|handle| {
                shelf
                    .missing
                    .get(handle)
                    .cloned()
                    .unwrap_or(Missing::Unknown(handle.clone()))
            })
            .collect();
        for id in library
            .performers(root)
            .into_iter()
            .filter(|id| library[*id].script.is_none())
        {
            let it = &library[id].it;
            let mut scripts = Vec::new();
            let home = it
                .intent
                .path
                .split('/')
                .take(4)
                .collect::<Vec<_>>()
                .join("/");
            for path in &it.intent.named_files {
                let found = if compile::is_foreign(&home) {
                    installed.file(&format!("{home}/{path}"))?
                } else {
                    script(path)?
                };
                scripts.extend(found.map(|found| (path.clone(), found)));
            }
            // An agent carries out the calls of what it is given, and a pattern's are those of its instance.
            let mut called = match () {
                _ if !it.intent.needs_agent() => Vec::new(),
                _ if it.is_pattern => reach[1..].to_vec(),
                _ => library.reach(id).split_off(1),
            };
            called.retain(|id| library[*id].it.routine.gate.is_none());
            let mut parts: Vec<_> = called
                .iter()
                .map(|id| library[*id].it.intent.contract_fingerprint)
                .collect();
            parts.sort_unstable();
            let hashes: Vec<_> = scripts
                .iter()
                .map(|(path, script)| (path, Digest::of(&**script.bytes), script.executable))
                .collect();
            let fingerprint = Digest::of(crate::pure::truth::json::line(&(
                &it.intent.name,
                it.intent.contract_fingerprint,
                parts,
                hashes,
            )));
            let text = shelf.texts.get(&it.intent.path).map(|bytes| {
                crate::pure::contract::parse(&it.intent.path, bytes)
                    .text_from(it.routine.place.line, it.inline)
                    .to_owned()
            });
            let intent = Intent {
                calls: called
                    .iter()
                    .map(|id| library[*id].it.intent.path.clone())
                    .collect(),
                ..it.intent.clone()
            };
            kits.insert(
                id,
                Kit {
                    intent,
                    contract: text.unwrap_or_default(),
                    scripts,
                    fingerprint,
                },
            );
        }
        let paths: HashSet<_> = reach
            .iter()
            .map(|id| &library[*id].it.intent.path)
            .collect();
        shelf.texts.retain(|path, _| paths.contains(path));
        Ok(Self {
            texts: shelf.texts,
            is_node: false,
            missing,
            kits,
            library,
            root,
        })
    }

    pub(super) fn kit(&self, id: UnitId) -> Option<&Kit> {
        self.kits.get(&id)
    }

    pub(super) fn is_node(&self, id: UnitId) -> bool {
        self.is_node && id == self.root
    }

    /// The node or function that all the others are reached from.
    pub fn intent(&self) -> &Intent {
        &self.library[self.root].it.intent
    }

    pub fn is_scripted(&self) -> bool {
        self.library[self.root].script.is_some()
    }

    /// The functions that it may call and that keep a memory in the project.
    pub fn rememberers(&self) -> impl Iterator<Item = &Intent> {
        let performers = self.library.performers(self.root).into_iter();
        performers
            .map(|id| &self.library[id])
            .filter(|unit| unit.script.is_none())
            .filter(|unit| unit.it.routine.persist == Some(Persist::Project))
            .map(|unit| &unit.it.intent)
    }

    pub fn needs_agent(&self) -> bool {
        self.library.needs_agent(self.root)
    }

    /// What the scripts and instances that it reaches have to be told.
    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.library
            .reach(self.root)
            .into_iter()
            .flat_map(|id| &self.library[id].diagnostics)
    }

    pub fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let own = &self.library[self.root].it;
        self.missing
            .iter()
            .map(|missing| missing.diagnostic(&own.routine.place, &own.intent.path))
    }

    /// The file of something that it may call and that has an error.
    pub fn broken(&self) -> Option<&str> {
        self.library
            .reach(self.root)
            .into_iter()
            .map(|id| &self.library[id])
            .find(|unit| unit.is_broken())
            .map(|unit| &*unit.it.intent.path)
    }

    pub fn put_contracts(&self, paths: &[String], workspace: &Workspace) -> std::io::Result<()> {
        paths
            .iter()
            .filter_map(|path| self.texts.get_key_value(path))
            .try_for_each(|(path, bytes)| {
                workspace.put(&workspace.functions().join(path), bytes, false)
            })
    }

    /// What this clone lacks for any part of it.
    pub fn grants(&self, settings: &Settings) -> Grants {
        self.lacks(&|intent| Grants::of(intent, settings))
    }

    /// What keeps it from starting.
    pub fn lacking(&self, settings: &Settings) -> Vec<String> {
        self.lacks(&|intent| Grants::without(render::lacking(intent, settings)))
            .required
    }

    fn lacks(&self, of: &dyn Fn(&Intent) -> Grants) -> Grants {
        let mut all = Grants::without(self.missing.iter().map(ToString::to_string).collect());
        for unit in self
            .library
            .performers(self.root)
            .into_iter()
            .map(|id| &self.library[id])
        {
            let mut intent = unit.it.intent.clone();
            if let Some(script) = &unit.script {
                intent.scripted = if unit.asks() {
                    compile::Scripted::WithAgent
                } else {
                    compile::Scripted::ByCommands
                };
                let lists = script
                    .agents
                    .iter()
                    .flat_map(|agent| &agent.properties)
                    .filter_map(|(name, value)| match value {
                        Expr::List(skills) if name == "skills" => Some(skills),
                        _ => None,
                    });
                intent
                    .skills
                    .extend(
                        lists
                            .flatten()
                            .filter_map(Expr::as_word)
                            .map(|name| Requirement {
                                name: name.to_owned(),
                                optional: false,
                                secret: false,
                            }),
                    );
            }
            let Grants {
                required, optional, ..
            } = of(&intent);
            all.required.extend(required);
            all.optional.extend(optional);
        }
        for list in [&mut all.required, &mut all.optional] {
            list.sort();
            list.dedup();
        }
        all
    }
}
