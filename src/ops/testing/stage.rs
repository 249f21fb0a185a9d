//! Plays a test's steps as real passes, in a bare repository of its own that borrows our objects.

use std::sync::Arc;

use serde_json::Value;

use super::case::{Case, Fixture};
use crate::graph::{self, Graph, Mount};
use crate::host::git::{Edits, Entry, Oid, RefEdit, join};
use crate::host::tape::Tape;
use crate::local::{Branch, CommitLock, Context, Delivery, Inbox};
use crate::pass::{Outcome, Pass, Reader, Request, Result, Row};
use crate::pure::compile::{Code, Diagnostic, Intent, normal_glob};
use crate::pure::glob::Glob;
use crate::pure::id::{Instant, NodeName};
use crate::pure::truth::{Packed, Truth, json};
use crate::store::Watched;

/// 2026-01-05T09:00:00Z, a Monday. Snapshots depend on it.
pub const START: i64 = 1_767_603_600;

pub enum Action {
    Write(String, String),
    Delete(String),
    Send(NodeName, Option<Value>),
    StandIn(NodeName, String),
    Wait(i64),
}

pub struct Stage {
    pub context: Context,
    tape: Arc<Tape>,
    stand_ins: Vec<(NodeName, String)>,
    /// The tree to start from, until the first step has committed it.
    first: Option<Oid>,
    _dir: tempfile::TempDir,
}

impl Action {
    pub fn of(
        fixture: &Fixture,
        case: &Case,
        subject: &Intent,
        graph: &Graph,
        watched: &mut Watched,
    ) -> Result<Self, Box<Diagnostic>> {
        let key = fixture.key.as_str();
        let wrong = |message: String, help: &str| {
            Box::new(
                fixture
                    .place
                    .say(&case.path, Code::TEST_INVALID, message, help),
            )
        };
        if key.eq_ignore_ascii_case("wait") {
            return fixture.seconds().map(Self::Wait).ok_or_else(|| {
                wrong(
                    "this is no length of time".to_owned(),
                    "write \"- `wait`: `25h`\"",
                )
            });
        }
        let involved = graph.with_producers(subject);
        if let Some(node) = involved.iter().find(|node| node.name.as_str() == key) {
            return match fixture.json() {
                payload if node.fed_by_events || node.name == subject.name => Ok(Self::Send(
                    node.name.clone(),
                    (!fixture.value.is_empty()).then_some(payload),
                )),
                truth @ Value::Object(_) => Ok(Self::StandIn(node.name.clone(), truth.to_string())),
                _ => Err(wrong(
                    format!("the truth that stands in for `{key}` is no JSON object"),
                    "write it as `{\"facet\": …}`",
                )),
            };
        }
        let is_read = |path: &String| {
            let reads = |node: &Intent| {
                node.named_files.contains(path)
                    || node.files.iter().any(|slot| {
                        Watched::matches(slot, path) || Glob(&slot.glob).goes_through(path)
                    })
            };
            graph.nodes().iter().any(reads) || involved.iter().any(|node| node.reads_history())
        };
        let path = normal_glob(key)
            .filter(|path| path.split('/').all(crate::pure::name::is_portable_name));
        match path
            .filter(|path| is_read(path) || watched.file(path).is_ok_and(|found| found.is_some()))
        {
            Some(path)
                if !fixture.is_literal
                    && fixture
                        .value
                        .trim_end_matches('.')
                        .eq_ignore_ascii_case("deleted") =>
            {
                Ok(Self::Delete(path))
            }
            Some(path) => Ok(Self::Write(path, fixture.value.clone())),
            None => {
                let names: Vec<_> = involved.iter().map(|node| &node.name).collect();
                let help = format!(
                    "name a file that a contract reads, `wait`, or one of these nodes: {}",
                    crate::pure::text::list(&names, 8)
                );
                Err(wrong(
                    format!("`{key}` is nothing that `{}` depends on", subject.name),
                    &help,
                ))
            }
        }
    }
}

impl Stage {
    /// Of all state only `@forme` comes along, since it holds what agents have lowered.
    pub fn new(real: &Context, tree: Oid, tape: &Arc<Tape>) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let root = real.root.clone();
        let objects = &real.repo.objects;
        let forme = root.node(&NodeName::forme().dir());
        let edits = [
            (root.path("state"), None),
            (root.path(super::SNAPSHOTS), None),
            (forme.clone(), objects.entry(tree, &forme)?),
        ];
        let first = Some(objects.edit(Some(tree), &edits.into())?);
        let context = Context {
            repo: real.repo.scratch(dir.path())?,
            root,
            settings: real.settings.for_test(Instant::from_unix(START), tape),
        };
        Ok(Self {
            context,
            tape: tape.clone(),
            stand_ins: Vec::new(),
            first,
            _dir: dir,
        })
    }

    /// Does what a step says, runs a pass, and returns the rows that tell what came of it, by name.
    pub fn play(
        &mut self,
        name: &str,
        actions: &[Action],
        subject: &NodeName,
        graph: &Graph,
    ) -> Result<Vec<Row>> {
        let mut now = self.context.settings.now();
        for action in actions {
            match action {
                Action::Wait(seconds) => now = now.plus(*seconds),
                Action::StandIn(node, truth) => self.stand_ins.push((node.clone(), truth.clone())),
                _ => {}
            }
        }
        self.context.settings = self.context.settings.for_test(now, &self.tape);
        self.commit_files(name, actions, graph)?;
        for action in actions {
            if let Action::Send(node, payload) = action {
                let delivery = Delivery {
                    node: node.clone(),
                    dir: node.dir(),
                    id: None,
                    payload: payload.clone(),
                };
                Inbox::of(&self.context)
                    .receive(&delivery, Some(&Branch::current(&self.context)?))?;
            }
        }
        let mut unwatched = ();
        let mut pass = Pass::new(&self.context, &self.context, &mut unwatched);
        pass.stand_ins.clone_from(&self.stand_ins);
        let mut rows = pass
            .reconcile(
                &Request {
                    nodes: Some(vec![NodeName::split(subject.as_str()).0.into()]),
                    ..Request::default()
                },
                true,
            )?
            .rows;
        let stood_in = |row: &Row| {
            row.outcome == Outcome::Rendered
                && self.stand_ins.iter().any(|(node, _)| *node == row.node)
        };
        rows.retain(|row| row.outcome != Outcome::Skipped && !stood_in(row));
        rows.sort_by(|a, b| a.node.cmp(&b.node));
        Ok(rows)
    }

    fn commit_files(&mut self, name: &str, actions: &[Action], graph: &Graph) -> Result<()> {
        let Context {
            repo,
            root,
            settings,
        } = &self.context;
        let store = self.context.snapshot()?;
        let objects = &repo.objects;
        let mut tree = self.first.unwrap_or(store.tree);
        // The state that owns the project's published files was left behind, so they must be too.
        let published = graph.nodes().iter().flat_map(|node| {
            node.runtime
                .publish
                .iter()
                .filter(|glob| !node.files.iter().any(|slot| Glob(glob).covers(&slot.glob)))
        });
        let cleared: Vec<_> = self
            .first
            .take()
            .map(|_| published.cloned().map(Action::Delete))
            .into_iter()
            .flatten()
            .collect();
        // Deleting a directory leaves the contracts and scripts in it.
        let stays = |path: &str| {
            let is_script = |inside: &str| {
                graph
                    .nodes()
                    .iter()
                    .any(|node| node.named_files.iter().any(|named| named == inside))
            };
            crate::store::is_contract(path)
                || root.is_state(path)
                || root.in_project(path).is_some_and(is_script)
        };
        for action in cleared.iter().chain(actions) {
            let edits: Edits = match action {
                Action::Write(path, text) => [(
                    join(&root.project, path),
                    Some(Entry::file(objects.put_blob(text.as_str())?)),
                )]
                .into(),
                Action::Delete(path) => {
                    let glob = join(&root.project, path);
                    let doomed =
                        |path: &str| path == glob || (Glob(&glob).matches(path) && !stays(path));
                    objects
                        .files_where(tree, "", &|_| true, &doomed)?
                        .into_iter()
                        .map(|file| (file.path, None))
                        .collect()
                }
                _ => continue,
            };
            tree = objects.edit(Some(tree), &edits)?;
        }
        let commit = repo.commit(
            tree,
            store.base.as_slice(),
            &format!("{name}\n"),
            settings.now().unix(),
        )?;
        objects.persist([commit])?;
        let target = Branch::current(&self.context)?;
        repo.edit_refs(
            &[RefEdit::set(&target.name, Some(commit))],
            "prose",
            &CommitLock::acquire(repo)?.0,
        )?;
        Ok(())
    }

    /// A node's truth, and the part of it that counts.
    pub fn truth(&self, graph: &Arc<Graph>, node: &NodeName) -> Result<Option<(Truth, Value)>> {
        let mount = Mount::named(graph, node.as_str())?;
        let store = &self.context.snapshot()?;
        let material = |truth: &Truth| {
            json::to_value(
                &mount
                    .intent()
                    .canonicalizer
                    .apply(&Packed::of_truth(truth), self.context.settings.now())
                    .whole,
            )
        };
        if !mount.is_family() {
            return Ok(store
                .node(&mount.dir)?
                .truth()?
                .map(|truth| (truth.clone(), material(&truth))));
        }
        let members = Reader::new(self.context.watched(store.tree)).expand(mount.clone(), store)?;
        let truths = graph::truths(store, &members)?;
        let materials: Truth = truths
            .iter()
            .filter_map(|(key, truth)| Some((key.clone(), material(truth.as_object()?))))
            .collect();
        Ok(Some((truths, materials.into())))
    }
}
