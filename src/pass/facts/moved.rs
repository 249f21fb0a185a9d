//! What moved since a node's last render: as causes for its receipt, and in detail for the render.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::inputs::{Inputs, Producer, Roll, only};
use super::task::Task;
use super::viewed::{FileChange, Viewed};
use crate::host::git::{File, Objects, Oid, join};
use crate::pass::Result;
use crate::pure::edit;
use crate::pure::id::{Facet, NodeName, Slot, Token};
use crate::pure::ledger::MAX_LISTED;
use crate::pure::text;
use crate::pure::truth::{self, Truth};
use crate::store::{History, Listing, NodeFiles, Root, Snapshot};

/// The old side of a change is nearly always in the commit before it.
const MAX_COMMITS: usize = 100;
/// A node that waits for its schedule may have let many commits and truths go by.
const MAX_COMMITS_WAITED: usize = 20_000;
const MAX_CHANGES: usize = 100;
const MAX_VALUE_BYTES: usize = 1 << 20;

/// These come from the state alone, never from history, so that every clone finds the same.
pub struct Causes {
    pub refs: Vec<String>,
    pub words: String,
    /// For each file slot that moved, if the node recorded what it matched before.
    files: BTreeMap<Slot, Vec<FileChange>>,
    /// For each slot of a whole family that moved, the instances that came, changed or went.
    instances: BTreeMap<Slot, Vec<NodeName>>,
}

impl Causes {
    pub fn of(task: &Task, store: &Snapshot) -> Result<Self> {
        let Task {
            mount,
            standing,
            inputs,
            due,
            ..
        } = task;
        let mut instances = BTreeMap::new();
        let mut refs = Vec::new();
        let mut words = Vec::new();
        let mut files = BTreeMap::new();
        if due.contract_moved {
            refs.extend(
                store
                    .standing(&NodeName::forme().dir())?
                    .fingerprinted
                    .map(|(id, _)| id.to_string()),
            );
            words.push("its contract changed".to_owned());
        }
        for slot in &due.moved {
            if slot.as_str() == Slot::EVENTS {
                refs.extend(
                    standing
                        .pending
                        .iter()
                        .take(MAX_LISTED)
                        .map(ToString::to_string),
                );
                words.push(text::count(standing.pending.len(), "event"));
            } else if slot.as_str() == Slot::ANSWERS {
                words.push("an answer".to_owned());
            } else if slot.as_str() == Slot::BLOCKS {
                words.push("its adopted page lacks parts of its source".to_owned());
            } else if slot.as_str() == Slot::PLACE {
                words.push("its page belongs at another path".to_owned());
            } else if slot.as_str() == Slot::LABELS {
                words.push("its `labels` changed".to_owned());
            } else if slot.as_str() == Slot::MERGED {
                words.push("a merge left blocks to take in".to_owned());
            } else if let Some(instant) = due
                .key
                .token(Slot::CLOCK)
                .filter(|_| slot.as_str() == Slot::CLOCK)
            {
                refs.push(instant.to_string());
                words.push(format!("due at {instant}"));
            } else if let Some(changes) = inputs.changes(slot) {
                refs.extend(changes.refs());
                words.push(changes.cause());
            } else if let Some(listing) = inputs.listing(slot) {
                let old = standing.last_key().and_then(|key| key.token(slot.as_str()));
                let changes = changed_files(inputs, listing, store.node(&mount.dir)?, old)?;
                let mut paths: Vec<_> = changes
                    .iter()
                    .flatten()
                    .map(|change| &change.path[..])
                    .collect();
                if paths.is_empty() {
                    paths.push(slot.as_str().trim_start_matches("files:"));
                }
                refs.extend(paths.iter().take(MAX_LISTED).map(ToString::to_string));
                let names: Vec<_> = changes
                    .iter()
                    .flatten()
                    .flat_map(|change| &change.names)
                    .collect();
                refs.extend(names.iter().take(MAX_LISTED).map(ToString::to_string));
                let which = if names.is_empty() {
                    String::new()
                } else {
                    format!(" ({})", text::list(&names, 3))
                };
                words.push(format!("{} changed{which}", text::list(&paths, 3)));
                files.extend(changes.map(|changes| (slot.clone(), changes)));
            } else if let Some(commits) = inputs.logs.iter().find(|commits| commits.slot == *slot) {
                refs.extend(
                    commits
                        .new
                        .iter()
                        .flatten()
                        .take(MAX_LISTED)
                        .map(ToString::to_string),
                );
                words.push(text::count(
                    commits.new.as_ref().map_or(0, Vec::len),
                    "commit",
                ));
            } else if let Some(commits) = inputs.logs.iter().find(|it| it.tags.slot == *slot) {
                let names = commits.tags.new_names();
                refs.extend(names.iter().map(ToString::to_string));
                words.push(format!("{} was tagged", text::list(&names, 3)));
            } else if let Some(roll) = inputs
                .producers
                .iter()
                .flat_map(|producer| &producer.rolls)
                .find(|roll| roll.slot == *slot)
            {
                // By name and not by receipt, since `prune` may delete an instance's ledger.
                let changed = changed_instances(roll, task, store)?;
                refs.extend(
                    changed
                        .iter()
                        .take(MAX_LISTED)
                        .map(|name| text::cut(name.as_str(), 1000).into_owned()),
                );
                words.push(format!("{} changed", text::list(&changed, 3)));
                instances.insert(slot.clone(), changed);
            } else if let Some((producer, facet)) = producer_of(slot, task) {
                let receipt = producer
                    .standing
                    .fingerprinted
                    .map(|(id, _)| id.to_string());
                refs.extend(receipt.filter(|id| refs.last() != Some(id)));
                words.push(if facet == Facet::ATOMIC {
                    format!("{} changed", producer.mount.name)
                } else if facet == Facet::RETURNED {
                    format!("{} changed and changed back", producer.mount.name)
                } else {
                    format!("{slot} changed")
                });
            }
        }
        let words = if standing.rendered.is_none() {
            "first render".to_owned()
        } else {
            text::list(&words, 3)
        };
        refs.truncate(MAX_LISTED);
        Ok(Self {
            refs,
            words,
            files,
            instances,
        })
    }
}

fn producer_of<'a>(slot: &'a Slot, task: &'a Task) -> Option<(&'a Producer, &'a str)> {
    let (name, facet) = slot.edge()?;
    let producers = &task.inputs.producers;
    let first = producers.partition_point(|producer| {
        producer.mount.intent().name.as_str() < NodeName::split(name).0
    });
    Some((
        producers[first..]
            .iter()
            .take(8)
            .find(|producer| producer.mount.name.as_str() == name)?,
        facet,
    ))
}

fn changed_instances(roll: &Roll, task: &Task, store: &Snapshot) -> Result<Vec<NodeName>> {
    let last = task.standing.rendered.as_ref();
    let recorded = last
        .and_then(|last| last.key.token(roll.slot.as_str()))
        .map(|old| store.node(&task.mount.dir)?.watched_section(old));
    let recorded = recorded.transpose()?.flatten();
    let mut changed = Vec::new();
    let mut old: BTreeMap<String, _> = (recorded.iter().flat_map(|text| text.lines()))
        .filter_map(|line| {
            line.split_once(' ')
                .and_then(|(token, key)| Some((serde_json::from_str(key).ok()?, token)))
        })
        .collect();
    for (instance, token) in &roll.instances {
        let is_changed = match &recorded {
            Some(_) => old.remove(instance.key().unwrap_or_default()) != Some(token.as_str()),
            // A family too large to record leaves only the times to go by.
            None => {
                store
                    .standing(&instance.dir)?
                    .fingerprinted
                    .map(|(_, at)| at)
                    >= last.map(|last| last.as_of)
            }
        };
        changed.extend(is_changed.then(|| instance.name.clone()));
    }
    let family = NodeName::from(NodeName::split(roll.slot.as_str()).0);
    Ok(changed
        .into_iter()
        .chain(old.keys().map(|key| family.instance(key)))
        .collect())
}

fn changed_files(
    inputs: &Inputs,
    listing: &Listing,
    node: NodeFiles,
    old: Option<&Token>,
) -> Result<Option<Vec<FileChange>>> {
    if let Some(viewed) = inputs.view(&listing.slot) {
        return viewed.changes(node, old);
    }
    let Some(mut old) = old.map_or(Ok(Some(BTreeMap::new())), |token| {
        listing.recorded(node, token)
    })?
    else {
        return Ok(None);
    };
    let mut changes = Vec::new();
    for file in &listing.files {
        let old = old.remove(&file.path);
        if old.as_ref().is_none_or(|(mode, id)| {
            *id != file.entry.id || *mode != file.entry.mode.octal().to_string()
        }) {
            changes.push(FileChange::new(
                file.path.clone(),
                old.map(|(_, id)| id),
                Some(file.entry.id),
            ));
        }
    }
    changes.extend(
        old.into_iter()
            .map(|(path, (_, id))| FileChange::new(path, Some(id), None)),
    );
    changes.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Some(changes))
}

/// The version that a slot of one file had under the token `from`, if history reaches it.
fn earlier_version(
    objects: &Objects,
    root: &Root,
    head: Option<Oid>,
    file: &File,
    from: Option<&Token>,
) -> Result<Option<Oid>> {
    let Some(from) = from else { return Ok(None) };
    let mut history = History::of(objects, join(&root.project, &file.path), head, MAX_COMMITS);
    while let Some((_, entry)) = history.next()? {
        let tokens = [
            Listing::token_of(&[File {
                path: file.path.clone(),
                entry,
            }]),
            Listing::token_of_content(entry),
        ];
        if tokens.contains(from) {
            return Ok(Some(entry.id));
        }
    }
    Ok(None)
}

/// Whether this is a shallow clone that lacks the old side of a watched file that changed.
pub fn lacks_old_sides(task: &Task, store: &Snapshot) -> Result<bool> {
    if !store.repo.is_shallow() {
        return Ok(false);
    }
    if super::steps::lacks_any(&task.inputs, &task.standing, store)? {
        return Ok(true);
    }
    let objects = store.objects();
    for listing in task
        .inputs
        .listings
        .iter()
        .filter(|listing| task.due.moved.contains(&listing.slot))
    {
        let from = task
            .standing
            .last_key()
            .and_then(|key| key.token(listing.slot.as_str()));
        let changes = changed_files(&task.inputs, listing, store.node(&task.mount.dir)?, from)?;
        for (old, _) in changes
            .iter()
            .flatten()
            .take(MAX_CHANGES)
            .filter_map(|change| change.old.zip(change.new))
        {
            // Commits that a partial clone fetches come without their files.
            if !objects.is_partial() && objects.read_if_here(old)?.is_none() {
                return Ok(true);
            }
        }
        if let (None, Some(file)) = (changes, listing.only_file())
            && earlier_version(objects, store.root, store.base, file, from)?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Looks up old sides for `PROSE_RENDER`.
pub struct Detail<'a> {
    pub objects: &'a Objects,
    pub root: &'a Root,
    pub head: Option<Oid>,
    pub task: &'a Task,
    pub causes: &'a Causes,
}

impl Detail<'_> {
    /// `moved`: for each slot its two tokens, and a diff where the old side can still be found.
    pub fn moved(&self, producers: &[Option<Oid>]) -> Result<Value> {
        let Task {
            standing,
            inputs,
            due,
            ..
        } = self.task;
        let mut moved = Truth::new();
        for (place, slot) in due.moved.iter().enumerate() {
            let from = standing.last_key().and_then(|key| key.token(slot.as_str()));
            let mut entry = json!({ "from": from, "to": due.key.token(slot.as_str()) });
            if slot.as_str() == Slot::EVENTS {
                entry["events"] = json!(standing.pending);
            } else if let Some(changes) = inputs.changes(slot) {
                changes.describe(&mut entry);
            } else if let Some(listing) = inputs.listing(slot) {
                entry["files"] = self.files(listing, from)?;
                if let Some(viewed) = inputs.view(slot) {
                    entry["view"] = json!(viewed.view);
                }
            } else if let Some(commits) = inputs.logs.iter().find(|commits| commits.slot == *slot) {
                entry["commits"] = commits.describe(self.objects, self.root)?;
                entry["last_release"] = json!(commits.tags.last_release);
            } else if let Some(commits) = inputs.logs.iter().find(|it| it.tags.slot == *slot) {
                entry["tags"] = json!(commits.tags.new_names());
                // The commits of a release come here while later ones wait.
                entry["commits"] = match due.moved.contains(&commits.slot) {
                    true => json!([]),
                    false => commits.describe(self.objects, self.root)?,
                };
            } else if let Some(instances) = self.causes.instances.get(slot) {
                entry["instances"] = json!(instances);
            } else if let Some(((producer, facet), from)) = producer_of(slot, self.task)
                .zip(from)
                .filter(|_| place < MAX_CHANGES)
            {
                let current = inputs
                    .producers
                    .element_offset(producer)
                    .and_then(|at| producers[at]);
                entry["changes"] = self.fields(producer, current, facet, from)?;
            }
            moved.insert(slot.to_string(), entry);
        }
        Ok(moved.into())
    }

    fn files(&self, listing: &Listing, from: Option<&Token>) -> Result<Value> {
        let viewed = self.task.inputs.view(&listing.slot);
        if let Some(changes) = self.causes.files.get(&listing.slot) {
            return changes
                .iter()
                .enumerate()
                .map(|(place, change)| self.file(change, viewed, place < MAX_CHANGES))
                .collect();
        }
        let Some(file) = listing.only_file() else {
            return Ok(Value::Null);
        };
        match earlier_version(self.objects, self.root, self.head, file, from)? {
            Some(old) => {
                let change = FileChange::new(file.path.clone(), Some(old), Some(file.entry.id));
                Ok(json!([self.file(&change, viewed, true)?]))
            }
            None => Ok(json!([{ "path": file.path, "change": "modified" }])),
        }
    }

    fn file(&self, change: &FileChange, viewed: Option<&Viewed>, with_diff: bool) -> Result<Value> {
        let FileChange {
            path,
            old,
            new,
            names,
            ..
        } = change;
        let kind = if old.is_none() {
            "added"
        } else if new.is_none() {
            "deleted"
        } else {
            "modified"
        };
        let mut entry = json!({ "path": path, "change": kind });
        if let Some(viewed) = viewed {
            entry["names"] = json!(names);
            if with_diff && let Some(diff) = viewed.diff(self.objects, change)? {
                entry["diff"] = diff.into();
            }
        } else if with_diff
            && let Some((old, new)) = old.zip(*new)
            && let Some((old, new)) = self
                .objects
                .read_if_here(old)?
                .zip(self.objects.read_if_here(new)?)
            && let Some(diff) = edit::unified(&old, &new)
        {
            entry["diff"] = diff.into();
        }
        Ok(entry)
    }

    /// The material fields that differ between a producer's truth now and the one that had this token.
    fn fields(
        &self,
        producer: &Producer,
        current: Option<Oid>,
        facet: &str,
        from: &Token,
    ) -> Result<Value> {
        let canonicalizer = &producer.mount.intent().canonicalizer;
        let current = NodeFiles {
            objects: self.objects,
            tree: current,
        };
        let Some((_, taken_at)) = producer
            .standing
            .fingerprinted
            .filter(|_| ![Facet::FILES, Facet::RETURNED].contains(&facet))
        else {
            return Ok(Value::Null);
        };
        let old_at = self
            .task
            .standing
            .rendered
            .as_ref()
            .map_or(taken_at, |last| last.as_of);
        let path = format!(
            "{}/{}",
            self.root.node(&producer.mount.dir),
            crate::store::TRUTH
        );
        let waits = self.task.mount.intent().runtime.wakes_on_schedule;
        let commits = if waits {
            MAX_COMMITS_WAITED
        } else {
            MAX_COMMITS
        };
        let versions = if waits { MAX_COMMITS_WAITED } else { 4 };
        let mut history = History::of(self.objects, path, self.head, commits);
        for _ in 0..versions {
            let Some((_, entry)) = history.next()? else {
                break;
            };
            let old = self
                .objects
                .read_if_here(entry.id)?
                .and_then(|bytes| truth::json::stored_truth(&bytes));
            let Some(old) = old.map(|old| canonicalizer.apply(&old, old_at)) else {
                continue;
            };
            if old.fingerprints.get(facet).map(Token::of).as_ref() == Some(from) {
                let new =
                    canonicalizer.apply(&current.packed_truth()?.unwrap_or_default(), taken_at);
                let [old, new] =
                    [old.whole, new.whole].map(|side| only(&side, &[facet.into()]).unwrap_or(side));
                let mut changes = Vec::new();
                truth::changes(old.part(), new.part(), &mut |change| {
                    changes.extend((changes.len() < MAX_CHANGES).then(|| described(change)))
                });
                return Ok(changes.into());
            }
        }
        Ok(Value::Null)
    }
}

/// Takes the diffs out of the commits under `moved`, and gives them by commit. A command that searches `moved`
/// for a subject then finds no line of a file.
pub fn take_diffs(moved: &mut Value) -> Truth {
    let slots = moved.as_object_mut().into_iter().flatten();
    let lists = slots.filter_map(|(_, slot)| slot.get_mut("commits")?.as_array_mut());
    let mut diffs = Truth::new();
    for commit in lists.flatten().filter_map(Value::as_object_mut) {
        if let Some(Value::String(diff)) = commit.remove("diff")
            && let Some(Value::String(id)) = commit.get("id")
        {
            // Two needs may follow different files of one commit.
            let known = diffs.get(id).and_then(Value::as_str).unwrap_or_default();
            if !known.contains(&diff) {
                diffs.insert(id.clone(), format!("{known}{diff}").into());
            }
        }
    }
    diffs
}

/// A value that is too large to repeat is left out. The render has the new one among its inputs.
fn described(change: truth::Change) -> Value {
    if [change.old, change.new]
        .iter()
        .flatten()
        .any(|side| side.size() > MAX_VALUE_BYTES)
    {
        json!({ "path": change.path, "too_large": true })
    } else {
        json!(change)
    }
}
