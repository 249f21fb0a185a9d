//! Every function and pattern, with its calls resolved. Linking builds one to judge scripts, and a
//! render builds one from the same files to run them, so the two cannot disagree.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::diagnostic::Code;
use super::handle::files_for;
use super::instance::Instance;
use super::routine::{self, Routine};
use super::{Diagnostic, Draft, Handle, Intent, cycles, gates};
use crate::pure::script::{self, Checked, Script, Signature, Surface};

/// A function or a pattern, a contract of no known kind that may be one, or a responsibility that is called.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Callable {
    /// How to render it in one piece.
    pub intent: Intent,
    pub routine: Routine,
    pub is_pattern: bool,
    pub is_node: bool,
    /// Known only in its own file.
    pub inline: bool,
    pub broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnitId(usize);

pub struct Unit {
    pub it: Arc<Callable>,
    /// Set if code can run it.
    pub script: Option<Script>,
    pub checked: Checked,
    /// By the names that its script calls.
    pub targets: HashMap<String, Target>,
    /// What it may call, whoever carries it out.
    mentions: Vec<UnitId>,
    foreign: Vec<Handle>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone)]
pub enum Target {
    Function(UnitId),
    Instance(Arc<Instance>),
    /// In a dependency that is not among the drafts.
    Foreign,
}

pub(super) enum Found {
    Unit(UnitId),
    Foreign(Handle),
}

#[derive(Default)]
pub struct Library {
    units: Vec<Unit>,
    /// By the file in which the name is known, or "" for all of the root's.
    names: HashMap<(String, String), UnitId>,
    /// By their paths, and for the root's own by each end of the path too.
    files: HashMap<String, UnitId>,
    /// The root's responsibilities that fill a slot. Only a pattern may call them.
    slotted: HashMap<String, UnitId>,
    /// Some unit has a gate, or names the standard library's.
    pub(super) has_gates: bool,
}

impl std::ops::Index<UnitId> for Library {
    type Output = Unit;
    fn index(&self, id: UnitId) -> &Unit {
        &self.units[id.0]
    }
}

impl Library {
    pub fn new(drafts: &[&Draft]) -> Self {
        let mut library = Self::default();
        drafts
            .iter()
            .flat_map(|draft| &draft.callables)
            .for_each(|it| library.shelve(it));
        let wanted: HashSet<_> = drafts
            .iter()
            .flat_map(|draft| draft.routines())
            .flat_map(Routine::slotted)
            .collect();
        for (draft, node) in drafts
            .iter()
            .flat_map(|draft| draft.nodes.iter().map(move |node| (draft, node)))
        {
            let name = node.intent.name.as_str();
            if is_foreign(&draft.path) {
                if draft.is_own(node) {
                    library.shelve(&draft.as_callable(node).into());
                }
            } else if wanted.contains(name)
                && !node.intent.gateway
                && library.find(&draft.path, name).is_none()
            {
                let id = library.push(draft.as_callable(node).into());
                library.slotted.insert(name.to_owned(), id);
            }
        }
        // An instance is checked against its pattern's script, and a script against its instances.
        let (patterns, functions): (Vec<_>, Vec<_>) =
            library.ids().partition(|id| library[*id].it.is_pattern);
        patterns
            .into_iter()
            .chain(functions)
            .for_each(|id| library.resolve(id));
        library.report_cycles();
        library.ids().for_each(|id| library.guard_gates(id));
        library
    }

    pub fn ids(&self) -> impl Iterator<Item = UnitId> + use<> {
        (0..self.units.len()).map(UnitId)
    }

    fn push(&mut self, it: Arc<Callable>) -> UnitId {
        let (checked, targets, mentions, foreign, diagnostics) = Default::default();
        self.units.push(Unit {
            it,
            script: None,
            checked,
            targets,
            mentions,
            foreign,
            diagnostics,
        });
        UnitId(self.units.len() - 1)
    }

    fn shelve(&mut self, it: &Arc<Callable>) {
        let id = self.push(it.clone());
        let path = &it.intent.path;
        let name = it.intent.name.to_string();
        if !it.inline {
            let ends = path
                .match_indices('/')
                .filter(|_| !is_foreign(path))
                .map(|(at, _)| &path[at + 1..])
                .filter(|end| *end != "index.prose.md");
            ends.for_each(|end| _ = self.files.entry(end.to_owned()).or_insert(id));
            self.files.insert(path.clone(), id);
        }
        let scope = if it.inline || is_foreign(path) {
            path.clone()
        } else {
            String::new()
        };
        let first = *self.names.entry((scope, name.clone())).or_insert(id);
        if first != id {
            let message = format!(
                "`{name}` is also the name of {}:{}",
                self[first].it.intent.path, self[first].it.routine.place.line
            );
            self.units[first.0].diagnostics.push(it.routine.place.say(
                path,
                Code::DUPLICATE_NAME,
                message,
                "rename one of the two",
            ));
        }
    }

    /// Adds a node, which nothing can call.
    pub fn mount(&mut self, intent: &Intent, routine: &Routine) -> UnitId {
        let id = self.push(Arc::new(Callable {
            intent: intent.clone(),
            routine: routine.clone(),
            is_pattern: false,
            is_node: true,
            inline: true,
            broken: false,
        }));
        self.resolve(id);
        self.guard_gates(id);
        id
    }

    fn guard_gates(&mut self, id: UnitId) {
        let fault = self.gate_fault(id);
        self.units[id.0].diagnostics.extend(fault);
    }

    /// What a name means in the file at `from`. A dependency sees nothing of the root.
    pub(super) fn find(&self, from: &str, name: &str) -> Option<Found> {
        let named = |scope: &str, name: &str| {
            self.names
                .get(&(scope.to_owned(), name.to_owned()))
                .copied()
        };
        let among =
            |paths: Vec<String>| paths.iter().find_map(|path| self.files.get(path)).copied();
        if let Some(handle) = Handle::parse(name) {
            let handle = handle.ok()?;
            let vendored = || {
                handle
                    .vendored()
                    .filter(|_| !is_foreign(from))
                    .and_then(among)
            };
            let installed = || {
                among(
                    handle
                        .files()
                        .iter()
                        .map(|file| format!("{}/{file}", handle.dir()))
                        .collect(),
                )
            };
            return Some(
                vendored()
                    .or_else(installed)
                    .map_or(Found::Foreign(handle), Found::Unit),
            );
        }
        let stem = name
            .rsplit('/')
            .next()
            .unwrap_or(name)
            .trim_end_matches(".prose.md");
        let own = |name| named("", name).filter(|_| !is_foreign(from));
        let by_path = || among(files_for(name)).filter(|_| !is_foreign(from));
        named(from, name)
            .or_else(|| own(name))
            .or_else(|| among(beside(from, name)))
            .or_else(by_path)
            .or_else(|| own(stem))
            .map(Found::Unit)
    }

    /// The action that a name means in the file at `from`.
    pub fn action(&self, from: &str, name: &str) -> Option<UnitId> {
        let Some(Found::Unit(id)) = self
            .find(from, name)
            .filter(|_| Handle::parse(name).is_none())
        else {
            return None;
        };
        let Callable {
            intent, is_pattern, ..
        } = &*self[id].it;
        (!is_pattern && intent.runtime.command.is_some() && intent.name.as_str() == name)
            .then_some(id)
    }

    /// The function or pattern that a person means.
    pub fn named(&self, name: &str) -> Option<UnitId> {
        match self.find("", name) {
            Some(Found::Unit(id)) => Some(id),
            Some(Found::Foreign(_)) => None,
            None => self
                .ids()
                .find(|id| self[*id].it.intent.name.as_str().eq_ignore_ascii_case(name)),
        }
    }

    fn resolve(&mut self, id: UnitId) {
        let it = self[id].it.clone();
        let (
            Callable {
                intent, routine, ..
            },
            mut unit,
        ) = (
            &*it,
            (HashMap::default(), Vec::new(), Vec::new(), Vec::new()),
        );
        let (targets, mentions, foreign, diagnostics) = &mut unit;
        for found in routine
            .calls
            .iter()
            .filter_map(|name| self.find(&intent.path, name))
        {
            match found {
                Found::Unit(other) => mentions.push(other),
                Found::Foreign(handle) => foreign.push(handle),
            }
        }
        mentions.extend(
            routine
                .shaped
                .iter()
                .filter(|_| it.is_node)
                .filter_map(|name| self.action(&intent.path, name)),
        );
        mentions.extend(
            routine
                .slotted()
                .iter()
                .filter_map(|name| self.slotted(&intent.path, name)),
        );
        let script = routine.script().filter(|_| {
            intent.runtime.command.is_none() && intent.runtime.writes().next().is_none()
        });
        let uses: HashMap<_, _> = script
            .iter()
            .flat_map(|script| &script.uses)
            .map(|(alias, name)| (alias, name))
            .collect();
        for (name, _) in script
            .iter()
            .flat_map(|script| &script.called)
            .filter(|(name, _)| routine.slots.iter().all(|slot| slot.name != *name))
        {
            targets.extend(
                self.function(&intent.path, uses.get(name).unwrap_or(&name))
                    .map(|target| (name.clone(), target)),
            );
        }
        for (declared, place) in routine.instances() {
            match self.instantiate(&intent.path, &declared, targets) {
                Ok(target) => drop(targets.insert(declared.name, target)),
                Err((message, help)) => {
                    diagnostics.push(place.say(
                        &intent.path,
                        Code::INSTANCE_INVALID,
                        message,
                        help,
                    ));
                    targets.insert(declared.name, Target::Foreign);
                }
            }
        }
        let declared = || {
            [&routine.parameters, &routine.slots, &routine.config]
                .into_iter()
                .flatten()
                .map(|it| it.name.clone())
                .chain(it.is_pattern.then(|| "config".to_owned()))
                .collect()
        };
        let surface = Surface {
            is_node: it.is_node,
            is_pattern: it.is_pattern,
            whole: routine.whole_truth(intent),
            implied: routine
                .maintained
                .iter()
                .chain(&routine.needed)
                .cloned()
                .collect(),
            environment: Vec::from_iter(intent.environment.iter().map(|it| it.name.clone())),
            inputs: if it.is_node {
                intent.variables().chain(routine.supplied.clone()).collect()
            } else {
                declared()
            },
            owes: intent
                .canonicalizer
                .facets
                .iter()
                .map(|facet| facet.key().to_owned())
                .collect(),
            target: &|name| Some(self.signature(targets.get(name)?)),
        };
        let checked = script
            .as_ref()
            .map(|script| script::check(script, &surface))
            .transpose();
        let checked = checked.unwrap_or_else(|problem| {
            diagnostics.push(routine::explain(
                &problem,
                &routine.place_of(problem.line),
                &intent.path,
            ));
            None
        });
        for stray in checked.iter().flat_map(|checked| &checked.strays) {
            let mut known = stray
                .known
                .iter()
                .chain(routine.maintained.iter().filter(|_| stray.is_prior));
            let is_declared = known.clone().any(|known| *known == stray.field);
            // Most short names are one letter from each other.
            let is_near = |known: &&String| {
                (known.len() > 3 || stray.field.starts_with(*known))
                    && super::words::is_typo(known, &stray.field)
            };
            if let Some(near) = known.find(is_near).filter(|_| !is_declared) {
                let message = format!("this value declares no `{}`, so that is null", stray.field);
                let help = format!("did you mean `{near}`?");
                diagnostics.push(routine.place_of(stray.line).say(
                    &intent.path,
                    Code::SCRIPT_FIELD,
                    message,
                    help,
                ));
            }
        }
        for (name, line) in script
            .iter()
            .filter(|_| checked.is_some())
            .flat_map(|script| &script.passed_on)
        {
            let message = format!(
                "`{name}` is no property in ProseScript, so it is told to the agent and not enforced"
            );
            let help = "what a session may use goes under `### Tools`, and what it should keep to under `shape:`";
            diagnostics.push(routine.place_of(*line).say(
                &intent.path,
                Code::SCRIPT_PROPERTY,
                message,
                help,
            ));
        }
        self.has_gates |= routine.gate.is_some() || foreign.iter().any(gates::is_human_gate);
        let own = &mut self.units[id.0];
        own.diagnostics.append(diagnostics);
        (own.targets, own.mentions, own.foreign, _) = unit;
        (own.script, own.checked) = (
            script.filter(|_| checked.is_some()),
            checked.unwrap_or_default(),
        );
    }

    /// The responsibility that a name in a slot means in the file at `from`.
    pub(super) fn slotted(&self, from: &str, name: &str) -> Option<UnitId> {
        self.slotted
            .get(name)
            .copied()
            .filter(|_| self.find(from, name).is_none() && !is_foreign(from))
    }

    pub(super) fn function(&self, from: &str, name: &str) -> Option<Target> {
        match self.find(from, name)? {
            Found::Unit(id) => (!self[id].it.is_pattern).then_some(Target::Function(id)),
            Found::Foreign(_) => Some(Target::Foreign),
        }
    }

    fn signature(&self, target: &Target) -> Signature {
        let returns = |id: UnitId| {
            Some(
                self[id]
                    .it
                    .routine
                    .returns
                    .iter()
                    .map(|it| it.name.clone())
                    .collect::<Vec<_>>(),
            )
            .filter(|names| !names.is_empty())
        };
        match target {
            Target::Function(id) => Signature {
                returns: returns(*id),
                parameters: Some(
                    self[*id]
                        .it
                        .routine
                        .parameters
                        .iter()
                        .map(|it| (it.name.clone(), !it.optional))
                        .collect(),
                ),
            },
            Target::Instance(_) | Target::Foreign => Signature::default(),
        }
    }

    fn report_cycles(&mut self) {
        let edges: Vec<Vec<_>> = self
            .units
            .iter()
            .map(|unit| {
                unit.targets
                    .values()
                    .flat_map(Target::units)
                    .map(|id| id.0)
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect()
            })
            .collect();
        for knot in cycles::knots(&edges) {
            let names: Vec<_> = knot
                .cycle
                .iter()
                .take(20)
                .chain(&knot.cycle[..1])
                .map(|at| self.units[*at].it.intent.name.to_string())
                .collect();
            for at in knot.members {
                let unit = &mut self.units[at];
                let message = format!(
                    "`{}` calls itself through the cycle {}",
                    unit.it.intent.name,
                    names.join(" → ")
                );
                unit.diagnostics.push(unit.it.routine.place.say(
                    &unit.it.intent.path,
                    Code::CALL_CYCLE,
                    message,
                    "remove one of these calls, or use a `loop`",
                ));
            }
        }
    }

    /// A unit, and then all that it may call, however indirectly.
    pub fn reach(&self, root: UnitId) -> Vec<UnitId> {
        Self::closure(root, |id| self[id].mentions.clone())
    }

    /// Those that run when code carries out `root`.
    pub fn performers(&self, root: UnitId) -> Vec<UnitId> {
        let of = |target: &Target| match target {
            Target::Instance(it) if self[it.pattern].script.is_none() => vec![it.pattern],
            _ => target.units(),
        };
        Self::closure(root, |id| {
            self[id]
                .script
                .iter()
                .flat_map(|_| self[id].targets.values())
                .flat_map(of)
                .collect()
        })
    }

    fn closure(root: UnitId, next: impl Fn(UnitId) -> Vec<UnitId>) -> Vec<UnitId> {
        let mut all = vec![root];
        let mut seen = HashSet::from_iter([root]);
        let mut at = 0;
        while let Some(&id) = all.get(at) {
            all.extend(next(id).into_iter().filter(|other| seen.insert(*other)));
            at += 1;
        }
        all[1..].sort_unstable();
        all
    }

    pub fn needs_agent(&self, root: UnitId) -> bool {
        self.performers(root)
            .into_iter()
            .map(|id| &self[id])
            .any(|unit| {
                unit.checked.asks
                    || (unit.script.is_none() && unit.it.intent.runtime.command.is_none())
            })
    }

    /// The dependencies that these units name and the drafts lack.
    pub fn foreign(&self, units: &[UnitId]) -> BTreeSet<&Handle> {
        units.iter().flat_map(|id| &self[*id].foreign).collect()
    }
}

impl Unit {
    /// Whether its own script asks a model anything.
    pub fn asks(&self) -> bool {
        self.checked.asks
    }

    /// The names that a pattern's script expects from whoever calls it.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        let parameters = self.it.routine.parameters.iter().map(|it| &it.name);
        self.checked.free.iter().chain(parameters)
    }

    pub fn is_broken(&self) -> bool {
        self.it.broken || self.diagnostics.iter().any(|found| found.holds)
    }
}

impl Target {
    pub(super) fn units(&self) -> Vec<UnitId> {
        match self {
            Self::Function(id) => vec![*id],
            Self::Foreign => Vec::new(),
            Self::Instance(it) => it.units.clone(),
        }
    }
}

pub fn is_foreign(path: &str) -> bool {
    path.starts_with("deps/")
}

/// The files that a name may mean, seen from another file.
pub fn beside(from: &str, name: &str) -> Vec<String> {
    let mut steps: Vec<_> = from.split('/').collect();
    steps.pop();
    for step in name.split('/') {
        match step {
            "." | "" => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    let path = steps.join("/");
    let stays_inside = !is_foreign(from) || path.split('/').take(4).eq(from.split('/').take(4));
    if stays_inside {
        files_for(&path)
    } else {
        Vec::new()
    }
}
