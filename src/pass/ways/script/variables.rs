//! The variables that a node's script starts with, and those of the responsibilities in a mounted instance's slots.

use serde_json::{Value, json};

use crate::pass::Result;
use crate::pass::facts::viewed::selections;
use crate::pass::ways::way::Given;
use crate::pure::compile::{Edge, Intent, Routine, Scope, Unit};
use crate::pure::glob;
use crate::pure::id::{Facet, NodeName};
use crate::pure::truth::{Truth, json};
use crate::pure::view::View;
use crate::render::perform::{Callables, Slots, Subscriptions, Watched};
use crate::store;

impl Given<'_> {
    /// What the node reads, and if it is a mounted instance, the part of that which each slot's own needs name.
    pub(super) fn subscriptions(&self, callables: &Callables) -> Result<(Subscriptions, Slots)> {
        let mount = &self.task.mount;
        let library = &callables.library;
        let root = &library[callables.root];
        let mut own = self.read_for(root, mount.intent())?;
        let mut slots = Slots::new();
        if !root.it.routine.is_instance {
            return Ok((own, slots));
        }
        for id in library.reach(callables.root).split_off(1) {
            let unit = &library[id];
            let name = &unit.it.intent.name;
            let Some(wired) = mount.graph.get(name.as_str()).filter(|_| unit.it.is_node) else {
                continue;
            };
            let mut needs = wired.clone();
            let is_taken = |edge: &Edge| {
                mount
                    .intent()
                    .edges
                    .iter()
                    .any(|it| it.slot() == edge.slot())
            };
            needs.edges.retain(is_taken);
            let mut given = self.read_for(unit, &needs)?;
            // These are the instance's own, and would make each call a new one.
            for name in ["prior", "now", "events"] {
                given.variables.remove(name);
            }
            for (name, value) in &given.variables {
                own.variables.entry(name).or_insert_with(|| value.clone());
            }
            slots.insert(name.clone(), given);
        }
        for event in self.events.iter().rev() {
            let fields = serde_json::from_str::<Truth>(event.payload.get());
            for (name, value) in fields.unwrap_or_default() {
                own.variables.entry(name).or_insert(value);
            }
        }
        Ok((own, slots))
    }

    /// The values of `Intent::variables`, and the files for a session or a slot. Of two with one name, the later wins.
    fn read_for(&self, unit: &Unit, intent: &Intent) -> Result<Subscriptions> {
        let mount = &self.task.mount;
        let inputs = &self.task.inputs;
        let objects = &self.bundle.objects;
        let wants_copies = unit.asks() || unit.script.is_none();
        let is_slot = intent.name != mount.intent().name;
        let mut files = Truth::new();
        let mut commits = Vec::new();
        let routine = &unit.it.routine;
        let mut watched = Watched::default();
        let selections = selections(&inputs.listings, &inputs.views, objects)?;
        let reads_files = wants_copies
            || routine.may_read("files")
            || routine.labelled.iter().any(|(it, _)| routine.may_read(it));
        for file in inputs.files().filter(|_| reads_files) {
            let watches = |slot| store::Watched::matches(slot, &file.path);
            if is_slot && !intent.files.iter().any(watches) {
                continue;
            }
            let selection = selections.get(&file.path);
            let bytes = match selection {
                Some(Some(selection)) => selection.clone().into_bytes().into(),
                Some(None) => continue,
                None => self.bundle.content(
                    &crate::host::git::join(&self.root.project, &file.path),
                    file,
                )?,
            };
            let is_json = file.path.to_lowercase().ends_with(".json")
                || (selection.is_some() && View::Data(None).format(&file.path).is_some());
            let parsed = is_json.then(|| json::parse(&bytes).ok()).flatten();
            let value = parsed.unwrap_or_else(|| {
                String::from_utf8_lossy(&bytes)
                    .trim_start_matches('\u{feff}')
                    .replace("\r\n", "\n")
                    .into()
            });
            if wants_copies {
                watched.add(&file.path, bytes, &value);
            }
            files.insert(file.path.clone(), value);
        }
        let reads_logs = !intent.logs.is_empty();
        for log in inputs.logs.iter().filter(|_| reads_logs) {
            commits.extend(
                log.describe(objects, self.root)?
                    .as_array()
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        let is_read = |name: &str| {
            let (producer, _) = NodeName::split(name);
            intent
                .edges
                .iter()
                .any(|it| it.producer.as_str() == producer)
        };
        let truths: Value = (self.inputs.part().fields())
            .filter(|(name, _)| is_read(name))
            .map(|(name, truth)| (name, json::to_value(&truth)))
            .collect();
        let labelled = labelled(routine, intent, &files);
        let always = [
            (
                "inputs",
                if is_slot {
                    truths
                } else {
                    json::to_value(&self.inputs)
                },
            ),
            ("prior", json::to_value(&self.prior)),
            ("events", json::to_value(&self.events)),
            ("now", json!(self.now)),
            ("files", files.into()),
            ("commits", commits.into()),
            ("key", json!(mount.key())),
            ("outbox", json!([])),
        ];
        let mut all: Truth = always
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        all.extend(intent.edges.iter().map(|edge| {
            (
                edge.producer.to_string(),
                self.through(edge, &|truth| truth.clone()),
            )
        }));
        let of_facets = intent
            .edges
            .iter()
            .filter(|edge| !edge.field().starts_with('@'));
        for edge in &intent.edges {
            let Some(key) = &edge.key else { continue };
            let sharing: Vec<_> = intent
                .edges
                .iter()
                .filter(|other| other.key == edge.key)
                .collect();
            let value = match sharing[..] {
                _ if sharing.len() > 1
                    && sharing
                        .iter()
                        .any(|other| other.field() == key || other.producer.as_str() == key) =>
                {
                    continue;
                }
                [only] => self.taken(only),
                _ => sharing
                    .iter()
                    .map(|it| {
                        (
                            if it.facet.as_str() == Facet::ATOMIC {
                                it.producer.as_str()
                            } else {
                                it.field()
                            },
                            self.taken(it),
                        )
                    })
                    .collect(),
            };
            all.insert(key.clone(), value);
        }
        for edge in of_facets.filter(|edge| {
            intent
                .edges
                .iter()
                .all(|other| other.key.as_deref() != Some(edge.field()) || other.key == edge.key)
        }) {
            all.insert(edge.field().to_owned(), self.taken(edge));
        }
        let payloads: Vec<Value> = self
            .events
            .iter()
            .filter_map(|event| serde_json::from_str(event.payload.get()).ok())
            .collect();
        for name in &routine.supplied {
            let whole = payloads
                .iter()
                .rfind(|payload| !payload.is_null())
                .filter(|_| routine.supplied.len() == 1);
            all.insert(
                name.clone(),
                payloads
                    .iter()
                    .rev()
                    .find_map(|payload| payload.get(name))
                    .or(whole)
                    .cloned()
                    .unwrap_or_default(),
            );
        }
        for name in &unit.checked.free {
            let value = if routine.needed.contains(name) {
                // A need with no edge of its own is a field of what the node subscribes to, or else all of that.
                let taken: Vec<_> = intent.edges.iter().map(|edge| self.taken(edge)).collect();
                let whole = if let [only] = &taken[..] {
                    only
                } else {
                    &json::to_value(&self.inputs)
                };
                taken
                    .iter()
                    .find_map(|truth| truth.get(name))
                    .unwrap_or(whole)
                    .clone()
            } else {
                let is_whole = routine.whole_truth(intent) == Some(name);
                json::to_value(&self.prior.get(name).or(is_whole.then_some(self.prior)))
            };
            all.insert(name.clone(), value);
        }
        all.extend(labelled);
        all.retain(|name, value| {
            routine.may_read(name)
                || !(value.is_null() || *value == json!([]) || *value == json!({}))
        });
        Ok(Subscriptions {
            variables: all,
            files: watched,
        })
    }

    /// The value that an edge subscribes to.
    fn taken(&self, edge: &Edge) -> Value {
        self.through(edge, &|truth| match (&edge.key, edge.field()) {
            (Some(key), Facet::ATOMIC) if edge.rule == "unique field" => truth[key].clone(),
            (_, Facet::ATOMIC | Facet::FILES) => truth.clone(),
            (_, field) if edge.scope == Scope::Member => {
                truth[field][self.task.mount.key().unwrap_or_default()].clone()
            }
            (_, field) => truth[field].clone(),
        })
    }

    /// A part of a producer's truth, or for a whole family that of each instance by its key.
    fn through(&self, edge: &Edge, part: &dyn Fn(&Value) -> Value) -> Value {
        if edge.scope != Scope::All {
            return part(&json::to_value(
                &self.inputs.part().get(edge.producer.as_str()),
            ));
        }
        let prefix = format!("{}@", edge.producer);
        self.inputs
            .part()
            .fields()
            .filter_map(|(name, truth)| {
                Some((name.strip_prefix(&prefix)?, part(&json::to_value(&truth))))
            })
            .collect()
    }
}

/// Each label that stands for files: the file itself if it names one, and otherwise each by its path.
fn labelled(routine: &Routine, intent: &Intent, files: &Truth) -> Truth {
    let mut all = Truth::new();
    for (label, globs) in &routine.labelled {
        let is_an_edge = intent.edges.iter().any(|it| it.key.as_ref() == Some(label));
        let is_watched = intent.files.iter().any(|slot| globs.contains(&slot.glob));
        if is_an_edge || !is_watched {
            continue;
        }
        let value = match &globs[..] {
            [only] if let Some(file) = files.get(only) => file.clone(),
            _ => files
                .iter()
                .filter(|(path, _)| glob::any_matches(globs, path))
                .map(|(path, file)| (path.clone(), file.clone()))
                .collect(),
        };
        all.insert(label.clone(), value);
    }
    all
}
