//! Logs as sets of lines: mending one from history, and merging two without git.

use foldhash::HashSet;

use super::node::ASIDE;
use super::{History, Log, NodeFiles, Overlay, Result};
use crate::host::git::{Entry, Oid};
use crate::pure::id::{Digest, NodeDir};
use crate::pure::ledger::{self, Event, Receipt};

#[derive(Default)]
pub struct Mended {
    pub dropped: usize,
    pub recovered: usize,
}

impl Log {
    /// A line's identity, if it can be read.
    fn id_of(self, line: &[u8]) -> Option<Digest> {
        match self {
            Self::Receipts => Receipt::parse(line).ok().map(|receipt| receipt.id),
            Self::Events => Event::parse(line)
                .ok()
                .map(|event| Digest::of(event.id.as_str())),
        }
    }
}

/// What a log already has: its files, its lines, and their ids.
#[derive(Default)]
struct Known {
    files: HashSet<Oid>,
    lines: HashSet<u128>,
    ids: HashSet<Digest>,
}

impl Known {
    /// The readable lines of another version that are new here.
    fn news(&mut self, other: NodeFiles, log: Log) -> Result<Vec<u8>> {
        let mut news = Vec::new();
        for file in other
            .log_files(log)?
            .into_iter()
            .filter(|file| self.files.insert(file.entry.id))
        {
            for (_, line) in ledger::lines(&other.objects.read(file.entry.id)?) {
                if self.lines.insert(Digest::of(line).prefix())
                    && log.id_of(line).is_some_and(|id| self.ids.insert(id))
                {
                    news.extend([line, b"\n"].concat());
                }
            }
        }
        Ok(news)
    }
}

/// Drops the lines that cannot be read, and brings back every line that history has and the logs lack.
pub fn mend_logs(store: &mut Overlay, dir: &NodeDir) -> Result<Mended> {
    let objects = store.objects();
    let mut mended = Mended::default();
    for log in Log::BOTH {
        for file in store.node(dir)?.log_files(log)? {
            let bytes = objects.read(file.entry.id)?;
            let (good, bad): (Vec<_>, Vec<_>) = ledger::lines(&bytes)
                .map(|(_, line)| line)
                .partition(|line| log.id_of(line).is_some());
            if !bad.is_empty() {
                mended.dropped += bad.len();
                let kept = objects.put_blob(
                    good.into_iter()
                        .flat_map(|line| [line, b"\n"].concat())
                        .collect::<Vec<_>>(),
                )?;
                store.edit_node(dir, &[(file.path, Some(Entry::file(kept)))].into())?;
            }
        }
        let mut known = Known::default();
        let mut lost = Vec::new();
        known.news(store.node(dir)?, log)?;
        let mut versions = History::of(objects, store.root.node(dir), store.base, usize::MAX);
        let owner = store.standing(dir)?.node_id.clone();
        while let Some((_, entry)) = versions.next()? {
            let old = NodeFiles::at(objects, entry.as_dir());
            let news = known.news(old, log)?;
            // Further back, the name may have belonged to another id.
            if !news.is_empty()
                && owner.is_some()
                && old.standing()?.node_id.is_some_and(|id| Some(id) != owner)
            {
                break;
            }
            lost.extend(news);
        }
        if !lost.is_empty() {
            mended.recovered += ledger::lines(&lost).count();
            store.edit_node(dir, &store.node(dir)?.extending(log, &lost)?)?;
        }
    }
    Ok(mended)
}

/// Both sides' logs and what both have set aside. The rest is theirs, unless only ours has changed it.
pub(super) fn unite(base: NodeFiles, ours: NodeFiles, theirs: NodeFiles) -> Result<Option<Oid>> {
    let objects = theirs.objects;
    let (Some(our_tree), Some(mut tree)) = (ours.tree, theirs.tree) else {
        return Ok(ours.tree.or(theirs.tree));
    };
    if theirs.published_tree()? == base.published_tree()?
        && theirs.entry("calls")? == base.entry("calls")?
    {
        tree = objects.edit(Some(tree), &theirs.state_of(ours)?)?;
    }
    let mut asides = super::delta(objects, base.tree.unwrap_or(objects.empty_tree()), our_tree)?;
    asides.retain(|path, _| path.split('/').next() == Some(ASIDE));
    tree = objects.edit(Some(tree), &asides)?;
    for log in Log::BOTH {
        // Files that both sides have hold nothing new, so they need not be read.
        let our_files: HashSet<_> = ours
            .log_files(log)?
            .iter()
            .map(|file| file.entry.id)
            .collect();
        let mut known = Known::default();
        known.files.extend(
            theirs
                .log_files(log)?
                .iter()
                .map(|file| file.entry.id)
                .filter(|id| our_files.contains(id)),
        );
        known.news(theirs, log)?;
        let news = known.news(ours, log)?;
        if !news.is_empty() {
            tree = objects.edit(
                Some(tree),
                &NodeFiles::at(objects, tree).extending(log, &news)?,
            )?;
        }
    }
    Ok(Some(tree))
}
