//! Two histories of a few nodes: reads from their receipts what each did to the files, and carries the verdict out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use serde::Deserialize;

use super::aside::OtherSide;
use super::{Aside, Group};
use crate::host::git::{Edits, Entry, Oid, Repo};
use crate::pure::blocks::Memory;
use crate::pure::id::{BlobId, Digest, NodeDir, NodeName, Slot, Token};
use crate::pure::ledger::{Ledger, Receipt, Status};
use crate::pure::merge::{Blobs, Change, File, Files, Merge, Needs, Rules, Side, Verdict, Which};
use crate::pure::plan::Blocked;
use crate::pure::truth::Texts;
use crate::store::logs::unite;
use crate::store::{NodeFiles, Overlay, Result, Snapshot, format};

pub(super) struct Meeting {
    /// The receipts of every node on both sides.
    pub ledger: Ledger,
    pub paths: BTreeSet<String>,
    /// Ours, and theirs.
    pub lines: [Line; 2],
    /// The commit that git would merge from. A fork that git has merged already has none.
    pub base: Option<Line>,
    /// For such a fork, the version that a file had there, where a person had changed it since its render.
    pub forks: BTreeMap<String, Oid>,
}

/// How one history has the nodes and their files.
#[derive(Default)]
pub(super) struct Line {
    pub nodes: BTreeMap<NodeDir, Node>,
    pub files: BTreeMap<String, Entry>,
    pub is_preferred: bool,
    /// The directory of its compiled graph.
    pub forme: Option<Oid>,
}

#[derive(Clone, Default)]
pub(super) struct Node {
    pub tip: Option<Digest>,
    /// Its directory.
    pub state: Option<Oid>,
    /// Every receipt that this history has for it.
    pub known: HashSet<Digest>,
}

pub(super) struct Settled {
    pub is_due: bool,
    pub conflicts: Vec<String>,
}

/// The blobs of a repository, as a merge reads them.
pub(super) struct Versions<'a>(pub &'a Repo);

impl Blobs for Versions<'_> {
    type Id = Oid;

    /// What even a full clone lacks, as after a squash, is gone for good. It reads as bytes that merge with nothing.
    fn read(&self, id: Oid) -> Option<Arc<Vec<u8>>> {
        self.0
            .objects
            .read(id)
            .ok()
            .or_else(|| (!self.0.is_shallow()).then(|| vec![0].into()))
    }

    fn write(&self, bytes: Vec<u8>) -> Option<Oid> {
        self.0.objects.put_blob(bytes).ok()
    }
}

impl Line {
    fn read(state: &Snapshot, group: &Group, all: &mut Ledger) -> Result<Self> {
        let mut line = Self {
            forme: state.node(&NodeName::forme().dir())?.tree,
            ..Self::default()
        };
        for dir in &group.dirs {
            let files = state.node(dir)?;
            let (ledger, _) = files.ledger()?;
            // Of a fork that no pass has joined yet, the side that the directory holds.
            let here = files.published()?.map(|published| published.world_model);
            let tip = ledger
                .tips()
                .into_iter()
                .rev()
                .max_by_key(|tip| tip.world_model == here)
                .map(|tip| tip.id);
            let known = ledger.receipts().iter().map(|receipt| receipt.id).collect();
            line.nodes.insert(
                dir.clone(),
                Node {
                    tip,
                    state: files.tree,
                    known,
                },
            );
            ledger
                .receipts()
                .iter()
                .for_each(|receipt| all.insert(receipt.clone()));
        }
        for path in &group.paths {
            line.files.extend(
                state
                    .project_file(path)?
                    .filter(|it| it.is_file())
                    .map(|entry| (path.clone(), entry)),
            );
        }
        Ok(line)
    }

    /// Its files, with these new versions.
    fn files_with(&self, versions: &Files<Oid>) -> Edits {
        let mut files: Edits = self
            .files
            .iter()
            .map(|(path, entry)| (path.clone(), Some(*entry)))
            .collect();
        for (path, id) in versions {
            let entry = id.map(|id| Entry {
                id,
                ..self.files.get(path).copied().unwrap_or(Entry::file(id))
            });
            files.insert(path.clone(), entry);
        }
        files
    }
}

/// Puts the files of some nodes back as `source` has them, but for what people did to them here.
pub(super) fn take_back(store: &mut Overlay, source: &Snapshot, group: &Group) -> Result<()> {
    let meeting = Meeting::of_states(group, [source, store, source])?;
    let rules = meeting.rules(store)?;
    let merge = Merge {
        blobs: &Versions(store.repo),
        rules,
    };
    let mut edited = merge
        .without_renders(&meeting.side(store, Which::Ours)?)
        .map_err(|Needs(_)| Blocked::Shallow)?;
    // A render may have taken people's work in from a page that was set aside, and then no version before it has that.
    if rules.by_block && (!edited.is_empty() || records_peoples_work(store, group)?) {
        meeting.keep_other_side(store, Which::Theirs, &Aside::Page)?;
    }
    // A file that the source lacks would be nobody's.
    let theirs = meeting.line(Which::Theirs);
    edited.retain(|path, _| theirs.files.contains_key(path));
    meeting.put_files(store, &theirs.files_with(&edited))
}

fn records_peoples_work(store: &Snapshot, group: &Group) -> Result<bool> {
    #[derive(Deserialize)]
    struct Calls {
        page: Memory,
    }
    for dir in &group.dirs {
        let calls = store.node(dir)?.calls()?.unwrap_or_default();
        if serde_json::from_slice(&calls).is_ok_and(|Calls { page }| page.has_peoples_work()) {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Meeting {
    pub fn of_states(group: &Group, [base, ours, theirs]: [&Snapshot; 3]) -> Result<Self> {
        let mut ledger = Ledger::default();
        let lines = [
            Line::read(ours, group, &mut ledger)?,
            Line::read(theirs, group, &mut ledger)?,
        ];
        let base = Some(Line::read(base, group, &mut ledger)?);
        let mut meeting = Self {
            ledger,
            paths: group.paths.clone(),
            lines,
            base,
            forks: BTreeMap::new(),
        };
        // Only a pass knows which side is current. One that followed a rename is likelier, and then the later.
        let rank = |line| {
            let renders: Vec<_> = group
                .dirs
                .iter()
                .filter_map(|dir| meeting.render(line, dir))
                .collect();
            (
                renders.iter().filter_map(|it| it.heir()).count(),
                renders.iter().map(|it| it.as_of).max(),
            )
        };
        meeting.lines[0].is_preferred = rank(&meeting.lines[0]) > rank(&meeting.lines[1]);
        Ok(meeting)
    }

    fn line(&self, which: Which) -> &Line {
        &self.lines[which as usize]
    }

    fn chain<'m>(
        &'m self,
        line: &Line,
        dir: &NodeDir,
    ) -> impl Iterator<Item = &'m Receipt> + use<'m> {
        let tip = line
            .nodes
            .get(dir)
            .and_then(|node| self.ledger.get(node.tip?));
        tip.into_iter().flat_map(|tip| self.ledger.chain(tip))
    }

    /// The render that a node stands on.
    fn render(&self, line: &Line, dir: &NodeDir) -> Option<&Receipt> {
        self.chain(line, dir)
            .find(|receipt| receipt.status == Status::Rendered)
    }

    /// Whether this side has taken a node to another render, and is not merely behind the other.
    fn has_moved(&self, which: Which, dir: &NodeDir) -> bool {
        let id = |line| self.render(line, dir).map(|receipt| receipt.id);
        let own = id(self.line(which));
        let other = id(self.line(which.other()));
        let Some(base) = self.base.as_ref().map(id) else {
            return true;
        };
        let is_news = other != base
            && other.is_some_and(|id| !self.line(which).nodes[dir].known.contains(&id));
        let is_behind = is_news
            && own.is_none_or(|id| {
                self.chain(self.line(which.other()), dir)
                    .any(|it| it.id == id)
            });
        own != other && own != base && !is_behind
    }

    fn rules(&self, store: &Snapshot) -> Result<Rules> {
        let dir = self.lines[0].nodes.keys().next();
        // A revert of a job's first renders takes the job out of that side's graph too.
        let graphs = [self.lines[0].forme, self.lines[1].forme];
        dir.map_or(Ok(Rules::default()), |dir| {
            Self::rules_of(store, dir, &graphs)
        })
    }

    /// Goes by the first graph that has the node: that of `store`, and then the `others`.
    pub fn rules_of(store: &Snapshot, dir: &NodeDir, others: &[Option<Oid>]) -> Result<Rules> {
        let forme = store.node(&NodeName::forme().dir())?;
        let path = format!("published/nodes/{}.json", NodeName::split(dir.as_str()).0);
        let bytes = [&forme.tree]
            .into_iter()
            .chain(others)
            .find_map(|tree| store.objects().file((*tree)?, &path).transpose())
            .transpose()?;
        let Some(intent) = bytes.and_then(|bytes| format::read_node(&bytes)) else {
            return Ok(Rules::default());
        };
        let is_judged =
            intent.runtime.check.is_some() || Texts::are_read_by(&intent.postconditions);
        Ok(Rules {
            by_block: intent.runtime.by_block,
            is_judged,
            is_changelog: intent.keeps_a_changelog(),
        })
    }

    fn side(&self, store: &Snapshot, which: Which) -> Result<Side<Oid>> {
        let line = self.line(which);
        let mut shared = HashSet::default();
        for dir in line.nodes.keys() {
            shared.extend(
                self.chain(self.line(which.other()), dir)
                    .map(|receipt| receipt.id),
            );
            shared.extend(
                self.base
                    .as_ref()
                    .and_then(|base| self.render(base, dir))
                    .map(|receipt| receipt.id),
            );
        }
        // A file that a node has now is followed first, since it may have come from any of the other paths.
        let mut starts = Vec::new();
        for tip in line
            .nodes
            .values()
            .filter_map(|node| self.ledger.get(node.tip?))
        {
            let has = |receipt: &Receipt, path: &String| receipt.left(path).is_some();
            let paths = self
                .paths
                .iter()
                .filter(|path| self.ledger.chain(tip).any(|receipt| has(receipt, path)));
            starts.extend(paths.map(|path| (!tip.files.contains_key(path), path, Some(tip))));
        }
        starts.sort_by_key(|(is_gone, ..)| *is_gone);
        let mut files = BTreeMap::new();
        for (_, path, tip) in starts
            .into_iter()
            .chain(self.paths.iter().map(|path| (true, path, None)))
        {
            let (origin, file) = self.follow(store, line, path, tip, &shared)?;
            let is_followed =
                tip.is_none() && files.values().any(|other: &File<Oid>| other.path == *path);
            if !is_followed {
                files.entry(origin).or_insert(file);
            }
        }
        let has_rendered = line.nodes.keys().any(|dir| self.has_moved(which, dir));
        Ok(Side {
            has_rendered,
            is_preferred: line.is_preferred,
            files,
        })
    }

    /// Follows a file back through renders and renames, to a receipt that is `shared`. Also returns its path there.
    fn follow(
        &self,
        store: &Snapshot,
        line: &Line,
        path: &str,
        tip: Option<&Receipt>,
        shared: &HashSet<Digest>,
    ) -> Result<(String, File<Oid>)> {
        let before = |receipt: &Receipt| self.ledger.get(receipt.prev?);
        let mut origin = path;
        let mut renders = Vec::new();
        let now = line.files.get(path).map(|entry| entry.id);
        // A pass deletes a page whose source is gone, and no person did.
        let state = tip.and_then(|tip| line.nodes.get(&tip.node.dir())?.state);
        if now.is_none()
            && (NodeFiles {
                objects: store.objects(),
                tree: state,
            })
            .entry("unpublished")?
            .is_some()
        {
            renders.push(Change {
                from: self.written(store, tip, path)?,
                to: None,
            });
        }
        let mut next = tip;
        while let Some(receipt) = next.filter(|receipt| !shared.contains(&receipt.id)) {
            next = before(receipt);
            let Some(change) = self.change(store, receipt, origin)? else {
                continue;
            };
            renders.push(change);
            if let Some(old) = receipt.moved_from(origin) {
                origin = old;
                let token = Token::of(receipt.id);
                let gave = |other: &&Receipt| {
                    other.key().token(Slot::RENAMED) == Some(&token) && other.is_render()
                };
                next = self
                    .ledger
                    .receipts()
                    .iter()
                    .find(gave)
                    .map_or(next, before);
            } else if change.from.is_none() {
                next = None;
            }
        }
        // Git's base has what people did before the two parted, but may be at another render, as in a rebase.
        let fork = next.and_then(|next| {
            self.ledger
                .chain(next)
                .find(|it| it.status == Status::Rendered)
        });
        let is_at_fork = |base: &&Line| {
            fork.is_none_or(|fork| {
                base.nodes
                    .keys()
                    .any(|dir| self.render(base, dir).is_some_and(|it| it.id == fork.id))
            })
        };
        let in_git = |base: &Line| base.files.get(origin).map(|entry| entry.id);
        // A revert puts back the version that the render started from. The corrections in that are no new edit.
        let is_put_back = |base: &Line| {
            let since = base.nodes.keys().flat_map(|dir| {
                self.chain(base, dir)
                    .take_while(|it| fork.is_some_and(|fork| fork.id != it.id))
            });
            let mut starts = since.filter_map(|it| it.from.get(origin)?.as_ref());
            renders.is_empty() && now.is_some() && starts.any(|id| id.as_str().parse().ok() == now)
        };
        let base = match self.base.as_ref().filter(is_at_fork) {
            Some(base) => in_git(base),
            None if self.base.as_ref().is_some_and(is_put_back) => now,
            None if let Some(version) = self.forks.get(origin) => Some(*version),
            None => self
                .written(store, fork, origin)?
                .or(self.base.as_ref().and_then(in_git)),
        };
        Ok((
            origin.to_owned(),
            File {
                path: path.to_owned(),
                base,
                renders,
                now,
            },
        ))
    }

    /// What a receipt's render did to a file. One from before 0.3 has only hashes, so its versions are searched for.
    fn change(
        &self,
        store: &Snapshot,
        receipt: &Receipt,
        path: &str,
    ) -> Result<Option<Change<Oid>>> {
        let parse = |id: Option<&BlobId>| id?.as_str().parse().ok();
        if !receipt.is_render() {
            return Ok(None);
        } else if !receipt.blobs.is_empty() || !receipt.from.is_empty() {
            let to = parse(receipt.blobs.get(path));
            return Ok(receipt.from.get(path).map(|from| Change {
                from: parse(from.as_ref()),
                to,
            }));
        }
        let earlier = receipt.prev.and_then(|id| self.ledger.get(id));
        let from = match receipt.edit.as_ref().filter(|edit| edit.path == path) {
            Some(edit) => edit.from.parse().ok(),
            None => self.written(store, earlier, path)?,
        };
        let to = self.written(store, Some(receipt), path)?;
        Ok((to.is_some() || receipt.left(path).is_none())
            .then_some(Change { from, to })
            .filter(|_| from != to))
    }

    /// The version of a file that a receipt names.
    pub fn written(
        &self,
        store: &Snapshot,
        receipt: Option<&Receipt>,
        path: &str,
    ) -> Result<Option<Oid>> {
        let Some((receipt, hash)) =
            receipt.and_then(|receipt| Some((receipt, receipt.left(path)?)))
        else {
            return Ok(None);
        };
        let render = self.ledger.chain(receipt).find(|it| it.is_render());
        store.written(path, hash, render.and_then(|render| render.blobs.get(path)))
    }

    pub fn decide(&self, store: &Snapshot) -> Result<Verdict<Oid>> {
        let merge = Merge {
            blobs: &Versions(store.repo),
            rules: self.rules(store)?,
        };
        Ok(merge.decide(
            &self.side(store, Which::Ours)?,
            &self.side(store, Which::Theirs)?,
        ))
    }

    pub fn settle(&self, store: &mut Overlay) -> Result<Settled> {
        self.carry_out(store, self.decide(store)?)
    }

    /// `store` has both sides' logs already.
    pub fn carry_out(&self, store: &mut Overlay, verdict: Verdict<Oid>) -> Result<Settled> {
        let is_take = matches!(verdict, Verdict::Take(_));
        let is_due = matches!(verdict, Verdict::Due { .. });
        let (on, files, unjudged, conflicts) = match verdict {
            Verdict::Needs(_) => return Err(Blocked::Shallow.into()),
            Verdict::Take(on) => (on, Files::new(), None, Vec::new()),
            Verdict::Merged { on, files } => (on, files, None, Vec::new()),
            Verdict::Due {
                on,
                files,
                unjudged,
                conflicts,
            } => (on, files, unjudged, conflicts),
        };
        let stands = self.line(on);
        let other = self.line(on.other());
        let by_block = self.rules(store)?.by_block;
        self.put_files(store, &stands.files_with(&files))?;
        let id = |line: &Line, dir: &NodeDir| self.render(line, dir).map(|receipt| receipt.id);
        let parted = |dir: &&NodeDir| self.base.is_none() || id(stands, dir) != id(other, dir);
        let parted: Vec<_> = stands.nodes.keys().filter(parted).collect();
        for &dir in &parted {
            let node = &stands.nodes[dir];
            store.take_state(dir, node.state)?;
            let (mut ledger, _) = store.node(dir)?.ledger()?;
            // The other side has reverted the render that stands, and its receipts with it.
            if node.tip.is_some_and(|tip| ledger.get(tip).is_none()) {
                let now = store.node(dir)?;
                let own = NodeFiles::at(now.objects, node.state);
                let united = unite(own, own, now)?;
                store.set_node(dir, united);
                (ledger, _) = store.node(dir)?.ledger()?;
            }
            let tips: Vec<_> = ledger.tips().iter().map(|tip| Some(tip.id)).collect();
            // Between two renders alone a pass chooses, since it knows which is current. Pages by block are all taken in.
            let is_left_open = is_take
                && !by_block
                && self.base.is_some()
                && stands.nodes.len() == 1
                && tips.contains(&node.tip);
            let is_as_recorded = tips == [node.tip] && files.is_empty();
            if let Some(mut join) = ledger
                .join(node.tip)
                .filter(|_| !is_left_open && !is_as_recorded)
            {
                join.blobs.extend(
                    files
                        .iter()
                        .filter_map(|(path, id)| Some((path.clone(), (*id)?.to_string().into()))),
                );
                store.append(dir, &mut join, None)?;
            }
        }
        if by_block
            && !parted.is_empty()
            && (is_due
                || other
                    .nodes
                    .keys()
                    .any(|dir| self.has_moved(on.other(), dir)))
        {
            self.keep_other_side(store, on, &Aside::Page)?;
        } else if !by_block {
            self.keep_other_side(store, on, &Aside::Calls)?;
        }
        if let Some(files) = unjudged.filter(|_| !by_block) {
            for (dir, render) in other
                .nodes
                .keys()
                .filter_map(|dir| Some((dir, self.render(other, dir)?)))
            {
                let merged = OtherSide {
                    state: other.nodes[dir].state,
                    files: other.files_with(&files),
                    base: None,
                };
                store.set_aside(dir, &Aside::Unjudged(&render.key()), &merged)?;
            }
        }
        Ok(Settled { is_due, conflicts })
    }

    /// A version that is gone for good leaves its file as it is.
    fn put_files(&self, store: &mut Overlay, files: &Edits) -> Result<()> {
        for path in &self.paths {
            let entry = files.get(path).copied().flatten();
            let here = store.project_file(path)?;
            if entry != here
                && here.is_none_or(Entry::is_file)
                && is_here(store, entry.map(|entry| entry.id))?
            {
                store.set_project_file(path, entry);
            }
        }
        Ok(())
    }

    /// Sets aside the calls of the side that does not stand. Its page goes with the node that has the page on this side.
    fn keep_other_side(&self, store: &mut Overlay, on: Which, kind: &Aside) -> Result<()> {
        let stands = self.line(on);
        let other = self.line(on.other());
        let has_files = |line, dir: &NodeDir| {
            self.chain(line, dir)
                .next()
                .is_some_and(|tip| !tip.files.is_empty())
        };
        for (dir, node) in &other.nodes {
            let calls = |state| {
                NodeFiles {
                    objects: store.objects(),
                    tree: state,
                }
                .entry("calls")
            };
            let Some(own) = calls(node.state)? else {
                continue;
            };
            if !matches!(kind, Aside::Page) {
                let base = self.base.as_ref().and_then(|base| base.nodes[dir].state);
                if ![calls(base)?, calls(store.node(dir)?.tree)?].contains(&Some(own)) {
                    store.set_aside(
                        dir,
                        kind,
                        &OtherSide {
                            state: node.state,
                            ..OtherSide::default()
                        },
                    )?;
                }
            } else if let Some(path) = self
                .chain(other, dir)
                .next()
                .and_then(|tip| tip.files.keys().next())
            {
                let page = if is_here(store, other.files.get(path).map(|it| it.id))? {
                    other.files.get(path)
                } else {
                    None
                };
                let base = self
                    .side(store, on)?
                    .files
                    .values()
                    .find_map(|file| file.base);
                let base = if is_here(store, base)? { base } else { None };
                let holder = [dir]
                    .into_iter()
                    .chain(stands.nodes.keys())
                    .find(|dir| has_files(stands, dir));
                let files = [(path.clone(), page.copied())].into();
                store.set_aside(
                    holder.unwrap_or(dir),
                    kind,
                    &OtherSide {
                        state: node.state,
                        files,
                        base,
                    },
                )?;
            }
        }
        Ok(())
    }
}

/// False for a version that is gone for good. If a deeper clone may have it, the merge must wait for that.
fn is_here(store: &Snapshot, version: Option<Oid>) -> Result<bool> {
    let is_here = version.is_none_or(|id| store.objects().read(id).is_ok());
    if !is_here && store.repo.is_shallow() {
        Err(Blocked::Shallow.into())
    } else {
        Ok(is_here)
    }
}
