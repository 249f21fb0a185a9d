//! The events that this clone has committed to a branch, kept under a private ref so that they come back if the
//! branch drops them. The ref's tree has each node's event logs as the branch had them, so it shares their blobs.

use foldhash::HashSet;

use super::context::Holder;
use super::{Branch, Context, Result, Side};
use crate::host::git::{Edits, Entry, Oid};
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::Event;
use crate::pure::truth::json;
use crate::store::{Log, NodeFiles, Overlay, Snapshot};

const PREFIX: &str = "received-";

pub(super) struct Committed<'a> {
    pub holder: Holder<'a>,
    branch: Branch<'a>,
}

impl<'a> Committed<'a> {
    pub fn of(branch: &Branch<'a>) -> Self {
        let own = branch
            .side
            .as_ref()
            .map_or_else(|| branch.name.clone(), Side::own);
        Self {
            holder: holder(branch.context, &own),
            branch: branch.clone(),
        }
    }

    /// A branch that has none yet starts with the events of its source, or with those that it had under another name.
    fn tree(&self) -> Result<Option<Oid>> {
        if let own @ Some(_) = self.holder.tree()? {
            return Ok(own);
        }
        let context = self.branch.context;
        let repo = &context.repo;
        let kept = repo.refs_under(&repo.private_ref(""))?;
        if !kept.iter().any(|(name, _)| name.contains(PREFIX)) {
            return Ok(None);
        }
        let name = match &self.branch.side {
            Some(side) => format!("refs/heads/{}", side.source),
            None => self.branch.name.clone(),
        };
        // A branch need not have a reflog.
        let reflog = [
            "log",
            "-g",
            "--format=%gs",
            "--grep-reflog=^Branch: renamed ",
            &name,
            "--",
        ];
        let renames = repo.git.command(reflog).text().unwrap_or_default();
        let earlier = renames.lines().filter_map(|line| line.split(' ').nth(2));
        let mut names = [name.as_str()].into_iter().chain(earlier);
        names
            .find_map(|name| holder(context, name).tree().transpose())
            .transpose()
    }

    /// The nodes whose event logs are not as they were kept, each with the kept ones.
    pub fn changed_logs<'s>(&self, store: &Snapshot<'s>) -> Result<Vec<(NodeDir, NodeFiles<'s>)>> {
        let objects = store.objects();
        let mut changed = Vec::new();
        for (dir, entry) in objects.children(self.tree()?)? {
            let dir = NodeDir::from(dir);
            let kept = NodeFiles::at(objects, entry.as_dir());
            if event_entries(kept)? != event_entries(store.node(&dir)?)? {
                changed.push((dir, kept));
            }
        }
        Ok(changed)
    }

    /// Appends the events that no log has any more. Returns the nodes whose logs should be kept afresh.
    pub fn bring_back(&self, store: &mut Overlay) -> Result<Vec<NodeDir>> {
        let mut stale = Vec::new();
        for (dir, kept) in self.changed_logs(store)? {
            let lost = absent(kept, store.node(&dir)?)?;
            let is_pruned = store.node(&dir)?.tree.is_none() && store.pruned()?.contains(&dir);
            if let Some(last) = lost.last().filter(|_| !is_pruned) {
                match new_home(store, last, &dir)? {
                    Some(moved) => stale.push(moved),
                    None => drop(store.append_events(&dir, &lost)?),
                }
            }
            stale.push(dir);
        }
        Ok(stale)
    }

    /// The kept tree, with these nodes' event logs as they are now.
    pub fn with_logs_of(&self, store: &Snapshot, dirs: &[NodeDir]) -> Result<Oid> {
        let mut edits = Edits::new();
        for dir in dirs {
            let [file, folder] = event_entries(store.node(dir)?)?;
            edits.insert(format!("{dir}/{}", Log::Events.file()), file);
            edits.insert(format!("{dir}/{}", Log::Events.folder()), folder);
        }
        Ok(store.objects().edit(self.tree()?, &edits)?)
    }
}

fn holder<'a>(context: &'a Context, branch: &str) -> Holder<'a> {
    let id = Digest::of(json::line(&(&context.root.dir, branch))).short();
    Holder::new(
        &context.repo,
        &format!("{PREFIX}{id}"),
        "Events that were committed, kept by git-prose\n",
    )
}

/// Where a rename has taken this event of `dir`: a directory that has it, and whose ledger began under another name.
fn new_home(store: &Snapshot, event: &Event, dir: &NodeDir) -> Result<Option<NodeDir>> {
    let line = json::line(event);
    for (other, tree) in store.dirs()?.into_iter().filter(|(other, _)| other != dir) {
        let files = NodeFiles::at(store.objects(), tree);
        for file in files.log_files(Log::Events)? {
            if memchr::memmem::find(&store.objects().read(file.entry.id)?, &line).is_some() {
                let (ledger, _) = files.ledger()?;
                if ledger
                    .receipts()
                    .first()
                    .is_none_or(|first| first.node.dir() != other)
                {
                    return Ok(Some(other));
                }
            }
        }
    }
    Ok(None)
}

fn event_entries(files: NodeFiles) -> Result<[Option<Entry>; 2]> {
    Ok([
        files.entry(Log::Events.file())?,
        files.entry(Log::Events.folder())?,
    ])
}

/// The events of `kept` that `present` lacks. Files that both have are not read.
fn absent(kept: NodeFiles, present: NodeFiles) -> Result<Vec<Event>> {
    let mut ours = kept.log_files(Log::Events)?;
    let mut theirs = present.log_files(Log::Events)?;
    let blobs: HashSet<_> = ours.iter().map(|file| file.entry.id).collect();
    let shared: HashSet<_> = theirs
        .iter()
        .map(|file| file.entry.id)
        .filter(|id| blobs.contains(id))
        .collect();
    ours.retain(|file| !shared.contains(&file.entry.id));
    theirs.retain(|file| !shared.contains(&file.entry.id));
    let mut known = HashSet::default();
    let mut events = Vec::new();
    present.scan(&theirs, Event::parse, |event| _ = known.insert(event.id))?;
    kept.scan(&ours, Event::parse, |event| {
        events.extend(known.insert(event.id.clone()).then_some(event))
    })?;
    Ok(events)
}
