//! The commits since a mark, found so that a shallow clone gives the answer of a full one, or none.

use crate::host::git::Oid;
use crate::pass::Result;
use crate::store::Snapshot;

/// Past so many commits, a page is checked against the code as it stands. `--sync` fetches a few more than this.
const MAX_COMMITS: usize = 1000;
/// A mark has all of its nearest ancestors, and further ones at distances that double.
const NEAREST: usize = 16;
const FURTHEST: usize = 256;

pub enum Since {
    Found(Stretch),
    /// This clone is too shallow to tell.
    Shallow,
    /// History no longer leads back to the mark, or it is too far.
    Lost,
}

pub struct Stretch {
    /// Oldest first.
    pub commits: Vec<Oid>,
    /// The mark's commits that a rebase or the like has taken away. `commits` then begins before the mark.
    pub rewritten: Vec<Oid>,
}

/// A commit and some of its ancestors, along first parents.
pub fn trail(store: &Snapshot, head: Oid) -> Result<Vec<Oid>> {
    let mut trail = vec![head];
    let mut at = head;
    for distance in 1..=FURTHEST {
        let commit = store.objects().commit_if_here(at)?;
        let Some(parent) = commit.and_then(|it| it.parents.first().copied()) else {
            // The oldest commit that is known is the last resort.
            trail.extend((trail.last() != Some(&at)).then_some(at));
            break;
        };
        at = parent;
        trail.extend((distance <= NEAREST || distance.is_power_of_two()).then_some(at));
    }
    Ok(trail)
}

/// The commits up to `head` from the first of a trail that it descends from.
pub fn since(store: &Snapshot, trail: &[Oid], head: Oid) -> Result<Since> {
    let repo = store.repo;
    let tips = Tips::of(store, head)?;
    let mut start = None;
    // A repository that was converted to another hash has marks of the old one.
    let is_alike = |commit: &Oid| commit.to_string().len() == head.to_string().len();
    'trail: for (place, commit) in trail.iter().enumerate().filter(|(_, it)| is_alike(it)) {
        for tip in &tips.on_disk {
            if repo.reaches(*tip, *commit)? {
                start = Some(place);
                break 'trail;
            }
        }
    }
    if start.is_none() && !repo.is_shallow() {
        return Ok(Since::Lost);
    }
    let limit = format!("--max-count={}", MAX_COMMITS + 1);
    let mut commits = repo
        .git
        .command(["rev-list", "--topo-order", "--reverse", &limit])
        .args(tips.on_disk.iter().map(Oid::to_string))
        .args(start.map(|place| format!("^{}", trail[place])))
        .ids()?;
    if commits.len() > MAX_COMMITS {
        return Ok(Since::Lost);
    }
    for end in repo.shallow_ends().iter().filter(|it| commits.contains(it)) {
        if !store.objects().commit(*end)?.parents.is_empty() {
            return Ok(Since::Shallow);
        }
    }
    commits.extend(tips.in_memory.into_iter().rev());
    Ok(start.map_or(Since::Lost, |place| {
        let rewritten = trail[..place].to_vec();
        Since::Found(Stretch { commits, rewritten })
    }))
}

/// The newest commit along first parents that was made by this time, in seconds since 1970.
pub fn as_of(store: &Snapshot, head: Oid, time: i64) -> Result<Option<Oid>> {
    let until = format!("--min-age={time}");
    let tips = Tips::of(store, head)?.on_disk;
    let found = store
        .repo
        .git
        .command(["rev-list", "--first-parent", "--max-count=1", &until])
        .args(tips.iter().take(1).map(Oid::to_string))
        .ids()?;
    Ok(found.first().copied())
}

/// `plan` makes a merge in memory, where git cannot see it.
#[derive(Default)]
struct Tips {
    in_memory: Vec<Oid>,
    on_disk: Vec<Oid>,
}

impl Tips {
    fn of(store: &Snapshot, head: Oid) -> Result<Self> {
        let mut tips = Self::default();
        let mut waiting = vec![head];
        while let Some(id) = waiting.pop() {
            if store.objects().is_in_memory(id) {
                waiting.extend(store.objects().commit(id)?.parents.iter().rev());
                tips.in_memory.push(id);
            } else {
                tips.on_disk.push(id);
            }
        }
        Ok(tips)
    }
}
