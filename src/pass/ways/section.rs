//! `section`: a render that may change one section of its member. In a changelog, code also files each entry under its
//! release, and a render with no new commit is free.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::way::{Given, Ran, Way};
use crate::host::git::{Commit, File, Mode, Oid, join};
use crate::local::Context;
use crate::pass::{Result, Task};
use crate::pure::changelog::{self, Document, Release, Traced};
use crate::pure::ledger::{Cost, Reason, Tokens};
use crate::pure::truth::{Packed, Truth, json};
use crate::render::{self, Order, Outcome};
use crate::store::{NewTag, Snapshot};

/// The key of the truth that lists the entries which may yet move.
const ENTRIES: &str = "entries";
/// Of a longer changelog, a render is given the open section and the latest releases.
const MAX_SHOWN_BYTES: usize = 8 << 10;
const RELEASES_SHOWN: usize = 2;

struct Section {
    title: String,
    member: File,
    /// Set for a changelog.
    history: Option<History>,
}

struct History {
    /// Those that the render is to write about, newest first.
    commits: Vec<String>,
    release: Option<NewTag>,
    is_latest: bool,
}

pub fn offer(task: &Task) -> Option<Box<dyn Way>> {
    let intent = task.mount.intent();
    let title = intent.runtime.section.clone()?;
    let member = task.editable.clone()?;
    let logs = &task.inputs.logs;
    let commits = logs.iter().flat_map(|log| log.new.iter().flatten());
    let history = intent.keeps_a_changelog().then(|| History {
        commits: commits.map(Oid::to_string).collect(),
        release: logs.iter().find_map(|log| log.tags.new.first().cloned()),
        is_latest: logs.iter().all(|log| !log.goes_past_tag),
    });
    Some(Box::new(Section {
        title,
        member,
        history,
    }))
}

fn listed(entries: Value) -> Vec<Traced> {
    serde_json::from_value(entries).unwrap_or_default()
}

impl Way for Section {
    fn is_free(&self) -> bool {
        self.history
            .as_ref()
            .is_some_and(|it| it.commits.is_empty())
    }

    fn estimate(&self, task: &Task) -> Option<Tokens> {
        let paid = task.standing.rendered.as_ref()?.paid;
        paid.filter(|_| !self.is_free())
    }

    /// An entry's commit may have been rebased or amended since. A release lacks it if it lacks what it became.
    fn load(&mut self, context: &Context, task: &Task, store: &Snapshot) -> Result<()> {
        let release = self.history.as_mut().and_then(|it| it.release.as_mut());
        let (Some(NewTag { later, .. }), Some(head)) = (release, store.base) else {
            return Ok(());
        };
        let repo = &context.repo;
        let mut truth = store.node(&task.mount.dir)?.truth()?.unwrap_or_default();
        let entries = listed(truth.remove(ENTRIES).unwrap_or_default());
        let ids = entries.iter().flat_map(|entry| &entry.commits);
        let ids: Vec<Oid> = ids.filter_map(|id| id.parse().ok()).collect();
        let gone = repo.commits_outside(&ids, &[head])?;
        if gone.is_empty() {
            return Ok(());
        }
        let mut lacking = Vec::new();
        for id in later.iter() {
            lacking.push(repo.objects.commit(*id)?);
        }
        for id in gone.into_iter().filter(|id| ids.contains(id)) {
            let old = repo.objects.commit(id)?;
            let replaces = |new: &Commit| {
                new.parents == old.parents
                    || new.message.lines().next() == old.message.lines().next()
            };
            later.extend(lacking.iter().any(replaces).then_some(id));
        }
        Ok(())
    }

    fn run(&self, given: &Given) -> Result<Ran> {
        given.in_workspace(|order| {
            let file = given.workspace.project().join(&self.member.path);
            let Ok(text) = String::from_utf8(std::fs::read(&file)?) else {
                let why = format!("`{}` is not UTF-8; save it as that", self.member.path);
                let reason = Reason::new(Reason::OUTPUT_INVALID, why, &order.intent.path);
                return Ok(Outcome::Failed(reason, Cost::free("none"), Vec::new()).into());
            };
            let before = Document::new(&text);
            let outcome = if self.is_free() {
                self.only_file_entries(given, order, &file, &before)?
            } else {
                self.ask(given, order, &file, &before)?
            };
            Ok(outcome.into())
        })
    }
}

impl Section {
    fn ask(&self, given: &Given, order: &Order, file: &Path, before: &Document) -> Result<Outcome> {
        let title = &self.title;
        let path = &self.member.path;
        let mut whole = before.clone();
        if changelog::is_unreleased(title) {
            whole.open();
        }
        let is_long = whole.to_string().len() > MAX_SHOWN_BYTES;
        let shown = if is_long && self.history.is_some() && order.intent.runtime.check.is_none() {
            whole.top(RELEASES_SHOWN)
        } else {
            whole.clone()
        };
        for copy in [file, &given.workspace.prior().join(path)] {
            if copy.exists() {
                std::fs::write(copy, shown.to_string())?;
            }
        }
        let read = |bytes: &[u8]| {
            let mut written = Document::new(&String::from_utf8_lossy(bytes));
            if written.count_unreleased() > shown.count_unreleased() {
                written.drop_empty_unreleased();
            }
            written
        };
        let confine = |_: &Truth| {
            let written = read(&std::fs::read(file).ok()?);
            (!shown.differs_only_in(title, &written)).then(|| {
                format!("it changed `{path}` outside the section \"{title}\"; leave all else, and that heading, as it was")
            })
        };
        let confined = Order {
            judge: Some(&confine),
            ..*order
        };
        let mut outcome = render::run(given.workspace, &confined);
        if let Outcome::Rendered(output, _) = &mut outcome
            && let Some(member) = output.files.iter_mut().find(|it| it.path == *path)
        {
            let unwritten = whole.clone();
            whole.take_section(title, &read(&member.bytes));
            if whole == unwritten {
                whole = before.clone();
            }
            if self.history.is_some() {
                let mut truth = output.truth.tree();
                self.file_entries(given, before, &mut whole, &mut truth)?;
                output.truth = Packed::of_truth(&truth);
                output.material = order.intent.canonicalizer.apply(&output.truth, order.now);
            }
            member.bytes = whole.to_string().into_bytes();
        }
        Ok(outcome)
    }

    fn only_file_entries(
        &self,
        given: &Given,
        order: &Order,
        file: &Path,
        before: &Document,
    ) -> Result<Outcome> {
        let mut changelog = before.clone();
        let prior = given.bundle.files(given.bundle.prior);
        let mut truth = prior.truth()?.unwrap_or_default();
        self.file_entries(given, before, &mut changelog, &mut truth)?;
        let is_program = self.member.entry.mode == Mode::Executable;
        let text = changelog.to_string().into_bytes();
        let mut files = vec![(file.to_owned(), Arc::new(text), is_program)];
        let mut documents = prior.projections()?;
        documents.push(("truth.json".to_owned(), json::line(&truth)));
        for (path, bytes) in documents {
            files.push((given.workspace.out().join(path), Arc::new(bytes), false));
        }
        Ok(match render::judge(given.workspace, order, &files) {
            Outcome::Rendered(output, _) => Outcome::Rendered(output, Cost::free("changelog")),
            refused => refused,
        })
    }

    /// Notes in the truth which commits each entry came from, and gives a new release its entries.
    fn file_entries(
        &self,
        given: &Given,
        before: &Document,
        changelog: &mut Document,
        truth: &mut Truth,
    ) -> Result<()> {
        let Some(history) = &self.history else {
            return Ok(());
        };
        let known = listed(json::to_value(&given.prior.get(ENTRIES)));
        let said = listed(truth.remove(ENTRIES).unwrap_or_default());
        let mut traced = changelog::trace(&known, before, changelog, &history.commits, &said);
        if let Some(NewTag {
            tag,
            version: Some(version),
            later,
        }) = &history.release
        {
            let objects = &given.bundle.objects;
            let path = join(&given.root.project, &self.member.path);
            let as_tagged = objects.file(objects.commit(tag.commit)?.tree, &path)?;
            let release = Release {
                tag: &tag.name,
                version,
                date: tag.date,
                lacks: &|id| id.parse().is_ok_and(|id: Oid| later.contains(&id)),
                changelog: Document::new(&String::from_utf8_lossy(&as_tagged.unwrap_or_default())),
                is_latest: history.is_latest,
            };
            changelog::close(changelog, &mut traced, &release);
        }
        truth.insert(ENTRIES.to_owned(), json::to_value(&traced));
        Ok(())
    }
}
