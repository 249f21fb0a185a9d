//! Runners share the work through the git server, where creating a ref has one winner.
//!
//! One push claims a batch of renders, as `pace` sizes it. They are released when the pass ends. Under `--claim`, work goes
//! in waves instead: claim, render, then publish and release in one atomic push. An action is claimed likewise, and is
//! released only once its outcome is pushed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::error::{Error, Result};
use super::link::{CLAIMS, Link, Tips};
use super::pace::Batches;
use crate::graph::Mount;
use crate::host::git::{Oid, Push, Pushed};
use crate::local::{Context, Teller};
use crate::pass::Ready;
use crate::pure::glob;
use crate::pure::id::{Digest, Instant};
use crate::pure::ledger::Action;
use crate::render;
use crate::store::Snapshot;

/// A wave must also be committed and pushed, and runners' clocks differ.
const MARGIN: i64 = 5 * Instant::MINUTE;
/// After so many lost races for a batch, a render is claimed alone.
const MAX_RACES: usize = 3;
const MOVED: &str = "its state or its inputs have moved on the remote";
const TAKEN: &str = "another runner has claimed it";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Claiming {
    /// Work that may cost money is claimed, unless the server refuses such refs.
    #[default]
    WhereAllowed,
    /// All work is claimed, and none starts on a server that refuses.
    Required,
}

pub(super) enum Claimed {
    Yes,
    /// With the reason to leave the work alone.
    No(&'static str),
    /// The server takes no claims, and none is required.
    Unsupported,
}

#[derive(Default)]
pub(super) struct Claims {
    claiming: Claiming,
    /// The claims on the server, by key hash, as last fetched.
    there: BTreeMap<String, Oid>,
    held: BTreeMap<String, Oid>,
    /// Those of an earlier run in this clone. We hold the pass lock, so that run is dead.
    orphaned: Vec<Oid>,
    /// The renders that this wave has started.
    started: BTreeSet<String>,
    /// Started in an earlier wave. A render that left no receipt is not tried twice.
    tried: BTreeSet<String>,
    /// Those that we hold on actions that were carried out. Only the push of their outcomes may release them.
    sent: BTreeSet<String>,
    /// What was fetched when the wave began.
    tips: Option<Tips>,
    more: bool,
    is_unsupported: bool,
    batches: Batches,
    /// The most renders in this batch or wave, unless more can run at once.
    batch_size: usize,
    /// Tells our claims from those of others.
    runner: String,
    /// The other runners whose claims this pass has seen.
    rivals: BTreeSet<String>,
}

impl Claims {
    pub fn new(claiming: Claiming) -> Self {
        Self {
            claiming,
            runner: format!("{:032x}", nonce()),
            ..Self::default()
        }
    }

    pub fn go_in_waves(&self) -> bool {
        self.claiming == Claiming::Required
    }

    pub fn begin_wave(&mut self, link: &Link) -> Result<()> {
        if self.tips.replace(link.fetched_tips()?).is_none() {
            self.orphaned = link.context.cache().load("claims").unwrap_or_default();
        }
        self.look(link)
    }

    fn look(&mut self, link: &Link) -> Result<()> {
        let prefix = link.fetched("claim/");
        let fetched = link.context.repo.refs_under(&prefix)?;
        self.there = fetched
            .into_iter()
            .map(|(name, id)| (name[prefix.len()..].to_owned(), id))
            .collect();
        // One of ours may have expired and been taken over.
        self.held
            .retain(|hash, id| self.there.get(hash) == Some(id));
        for claim in BTreeSet::from_iter(self.there.values().copied()) {
            let runner = field(link, claim, "Runner").filter(|runner| *runner != self.runner);
            if self.is_live(link, claim) {
                self.rivals.extend(runner);
            }
        }
        Ok(())
    }

    /// Whether another wave could get further.
    pub fn end_wave(&mut self) -> bool {
        let more = std::mem::take(&mut self.more);
        if !self.go_in_waves() {
            return more;
        }
        self.tried.append(&mut self.started);
        more || !self.held.is_empty()
    }

    /// Claims a render, and with it the next ones in the queue.
    pub fn claim(
        &mut self,
        link: &Link,
        ready: &Ready,
        queue: &VecDeque<Ready>,
    ) -> Result<Claimed> {
        let hash = render_hash(link, ready);
        if self.is_unsupported {
            return Ok(Claimed::Unsupported);
        } else if !self.covers(link, &hash, ready) {
            let claimed = self.claim_batch(link, ready, queue)?;
            if !matches!(claimed, Claimed::Yes) {
                return Ok(claimed);
            }
        }
        // Another runner may have published this render, and released its claim, since we last looked.
        if touches(link, &self.moved_paths(link)?, &ready.mount) {
            self.more = true;
            return Ok(Claimed::No(MOVED));
        }
        self.batches.note_started();
        self.started.insert(hash);
        Ok(Claimed::Yes)
    }

    /// Whether we hold a claim that outlasts the render. One at the end of a slow batch may not.
    fn covers(&self, link: &Link, hash: &str, ready: &Ready) -> bool {
        let now = link.context.settings.now();
        let needed = plus(now, render::deadline(ready.mount.intent())).plus(MARGIN / 2);
        let expires = self.held.get(hash).and_then(|claim| expiry(link, *claim));
        expires >= Some(needed)
    }

    fn claim_batch(
        &mut self,
        link: &Link,
        ready: &Ready,
        queue: &VecDeque<Ready>,
    ) -> Result<Claimed> {
        let hash = render_hash(link, ready);
        let settings = &link.context.settings;
        let at_once = if ready.only_waits(settings) {
            settings.jobs_with_waiting
        } else {
            settings.jobs
        };
        let in_wave = if self.go_in_waves() {
            self.held.len()
        } else {
            0
        };
        let is_new = !self.held.contains_key(&hash);
        if is_new && self.tried.contains(&hash) {
            return Ok(Claimed::No("this runner tried, and could not render it"));
        }
        for races in 0..=MAX_RACES {
            if !self.held.contains_key(&hash) && self.is_taken(link, &hash) {
                break;
            } else if is_new && in_wave >= self.batch_size.max(at_once) {
                return Ok(Claimed::No("it waits for this runner's next turn"));
            }
            let moved = self.moved_paths(link)?;
            if touches(link, &moved, &ready.mount) {
                self.more = true;
                return Ok(Claimed::No(MOVED));
            }
            // A render of a person's unpushed commit could not be pushed, so it is not claimed either.
            if link.branch.side.is_none() {
                link.unpushed()?;
            }
            if races == 0 && in_wave == 0 {
                self.batch_size = self.batches.next_size(std::time::Instant::now());
            }
            let size = self.batch_size.min(self.share(queue)).max(at_once);
            let room = if races < MAX_RACES {
                size.saturating_sub(in_wave + 1)
            } else {
                0
            };
            let deadline = render::deadline(ready.mount.intent());
            let mut batch = vec![(hash.clone(), deadline)];
            for next in queue {
                if batch.len() > room {
                    break;
                } else if self.wants(link, next) && !touches(link, &moved, &next.mount) {
                    // It may have to wait for the first to end.
                    let time = deadline.saturating_add(render::deadline(next.mount.intent()));
                    batch.push((render_hash(link, next), time));
                }
            }
            match self.take(link, &batch)? {
                Claimed::No(_) => link.fetch(&[]).and_then(|()| self.look(link))?,
                claimed => return Ok(claimed),
            }
        }
        Ok(Claimed::No(TAKEN))
    }

    /// Our part of the renders that are due, among the runners that are at work.
    fn share(&self, queue: &VecDeque<Ready>) -> usize {
        (queue.len() + 1).div_ceil(self.rivals.len() + 1)
    }

    /// Whether a render that waits should be claimed, or have its claim renewed.
    fn wants(&self, link: &Link, next: &Ready) -> bool {
        if !self.go_in_waves() && next.is_known_free() {
            return false;
        }
        let hash = render_hash(link, next);
        if self.held.contains_key(&hash) {
            return !self.covers(link, &hash, next);
        }
        !self.tried.contains(&hash) && !self.is_taken(link, &hash)
    }

    pub fn claim_action(
        &mut self,
        link: &Link,
        mount: &Mount,
        action: &Action,
        deadline: Duration,
    ) -> Result<Claimed> {
        let hash = action_hash(link, mount, action);
        if self.is_unsupported {
            return Ok(Claimed::Unsupported);
        } else if !self.held.contains_key(&hash) {
            if self.is_taken(link, &hash) {
                return Ok(Claimed::No(TAKEN));
            }
            let claimed = self.take(link, &[(hash.clone(), deadline)])?;
            if !matches!(claimed, Claimed::Yes) {
                return Ok(claimed);
            }
        }
        // Another runner may have pushed an outcome, and released its claim, since we last looked.
        let there = link.context.snapshot_at(Some(link.fetched_tips()?.state))?;
        let outcomes = |store: &Snapshot| {
            Ok::<_, Error>(
                store
                    .node(&mount.dir)?
                    .outbox()?
                    .ending(action)
                    .map(|it| it.count),
            )
        };
        if outcomes(&there)? > outcomes(&link.branch.snapshot()?)? {
            self.give_up(link, &hash)?;
            return Ok(Claimed::No("another runner has just carried it out"));
        }
        Ok(Claimed::Yes)
    }

    /// Claims the telling of the news, and fetches the record of what others have told.
    pub fn claim_news(&mut self, link: &Link) -> Result<Teller> {
        let hash = format!("news-{}", link.news_name());
        if self.is_unsupported {
            return Ok(Teller::Each);
        } else if !self.held.contains_key(&hash) {
            if self.is_taken(link, &hash) {
                return Ok(Teller::Another);
            }
            match self.take(link, &[(hash, Duration::ZERO)])? {
                Claimed::Yes => {}
                Claimed::No(_) => return Ok(Teller::Another),
                Claimed::Unsupported => return Ok(Teller::Each),
            }
        }
        // Against a record that was made from later state, ours would look like news.
        if link.pushed.get() == Some(link.fetched_tips()?.state) {
            Ok(Teller::Us)
        } else {
            Ok(Teller::Behind)
        }
    }

    /// Says whether we hold a claim on the action.
    pub fn note_sent(&mut self, link: &Link, mount: &Mount, action: &Action) -> bool {
        let hash = action_hash(link, mount, action);
        let is_held = self.held.contains_key(&hash);
        self.sent.insert(hash);
        is_held
    }

    /// What we have pushed ourselves is no news of another runner.
    pub fn note_pushed(&mut self, link: &Link, tip: Oid) {
        if let Some(tips) = &mut self.tips {
            tips.state = tip;
            if link.branch.side.is_none() {
                tips.upstream = tip;
            }
        }
    }

    fn is_taken(&self, link: &Link, hash: &str) -> bool {
        self.there
            .get(hash)
            .is_some_and(|holder| self.is_live(link, *holder))
    }

    /// Pushes these claims, each for so long, and then fetches. It takes all of them or none.
    fn take(&mut self, link: &Link, batch: &[(String, Duration)]) -> Result<Claimed> {
        let Context { repo, settings, .. } = link.context;
        let now = settings.now();
        let mut claims = BTreeMap::new();
        let mut by_deadline = BTreeMap::new();
        for (hash, deadline) in batch {
            if !by_deadline.contains_key(deadline) {
                // Pushing an object that is there already succeeds, so no two pushes may have the same.
                let message = format!(
                    "A claim by git-prose\n\nExpires: {}\nRunner: {}\nNonce: {:032x}\n",
                    plus(now, *deadline).plus(MARGIN),
                    self.runner,
                    nonce()
                );
                let empty = repo.objects.edit(None, &Default::default())?;
                by_deadline.insert(deadline, repo.commit(empty, &[], &message, now.unix())?);
            }
            claims.insert(hash.clone(), by_deadline[deadline]);
        }
        repo.objects.persist(by_deadline.into_values())?;
        let ours: BTreeSet<_> = claims
            .values()
            .chain(self.held.values())
            .chain(self.orphaned.iter().take(1000))
            .collect();
        link.context.cache().save("claims", &ours);
        let push = |(hash, commit): (&String, &Oid)| {
            Push::replacing(
                format!("{CLAIMS}{hash}"),
                self.there.get(hash).copied(),
                Some(*commit),
            )
        };
        match link.send(&claims.iter().map(push).collect::<Vec<_>>())? {
            Pushed::Done => self.held.extend(claims),
            Pushed::Overtaken => return Ok(Claimed::No(TAKEN)),
            Pushed::Refused(why) if self.go_in_waves() => {
                return Err(Error::Unreachable(
                    link.name.clone(),
                    format!("it refuses refs under {CLAIMS} ({why})"),
                ));
            }
            Pushed::Refused(_) => {
                self.is_unsupported = true;
                return Ok(Claimed::Unsupported);
            }
        }
        link.fetch(&[])?;
        self.look(link)?;
        Ok(Claimed::Yes)
    }

    fn give_up(&mut self, link: &Link, hash: &str) -> Result<()> {
        if let Some(claim) = self.held.get(hash) {
            link.send(&[release(hash, *claim)])?;
        }
        self.held.remove(hash);
        self.there.remove(hash);
        Ok(())
    }

    fn is_live(&self, link: &Link, claim: Oid) -> bool {
        !self.orphaned.contains(&claim) && expiry(link, claim) > Some(link.context.settings.now())
    }

    /// The paths that have changed on the remote since the wave began.
    fn moved_paths(&self, link: &Link) -> Result<Vec<String>> {
        let repo = &link.context.repo;
        let after = link.fetched_tips()?;
        let before = self.tips.unwrap_or(after);
        let mut paths = Vec::new();
        // Nothing has been fetched since our own push.
        if before.upstream != after.upstream && repo.reaches(before.upstream, after.upstream)? {
            return Ok(paths);
        }
        for (old, new) in [
            (before.upstream, after.upstream),
            (before.state, after.state),
        ] {
            paths.extend(repo.objects.changed_paths(
                repo.objects.commit(old)?.tree,
                repo.objects.commit(new)?.tree,
            )?);
        }
        Ok(paths)
    }

    pub fn releases(&self) -> Vec<Push> {
        self.held
            .iter()
            .map(|(hash, id)| release(hash, *id))
            .collect()
    }

    /// Notes that the remote has all of our state, and at the end of a wave has released our claims.
    pub fn all_pushed(&mut self) {
        if self.go_in_waves() {
            self.there.retain(|hash, _| !self.held.contains_key(hash));
            self.held.clear();
        }
        self.sent.clear();
    }

    /// Lets go of what we still hold, and clears away what dead runners left. They expire if this fails.
    pub fn release_all(&mut self, link: &Link) {
        let dead = self
            .there
            .iter()
            .filter(|(hash, id)| !self.held.contains_key(*hash) && !self.is_live(link, **id));
        let ours = self
            .held
            .iter()
            .filter(|(hash, _)| !self.sent.contains(*hash));
        for pushes in [
            ours.map(|(hash, id)| release(hash, *id))
                .collect::<Vec<_>>(),
            dead.map(|(hash, id)| release(hash, *id)).collect(),
        ] {
            if !pushes.is_empty() {
                let _ = link.send(&pushes);
            }
        }
    }
}

/// Whether any of these paths may be a part of the node's key.
fn touches(link: &Link, paths: &[String], mount: &Mount) -> bool {
    let root = &link.context.root;
    let intent = mount.intent();
    let producers = intent
        .upstream()
        .flat_map(|name| ["/", "@"].map(|end| root.node(&name.dir()) + end));
    let own: Vec<_> = producers.chain([root.node(&mount.dir) + "/"]).collect();
    // The other instances of a family publish beside this one all the time.
    let is_output = |path: &str| {
        root.in_project(path)
            .is_some_and(|path| glob::any_matches(&intent.runtime.publish, path))
    };
    paths.iter().any(|path| {
        !(root.is_state(path) || is_output(path)) || own.iter().any(|dir| path.starts_with(dir))
    })
}

/// A line `NAME: VALUE` of a claim.
fn field(link: &Link, claim: Oid, name: &str) -> Option<String> {
    let message = link.context.repo.objects.commit(claim).ok()?.message;
    let mut fields = message.lines().filter_map(|line| line.split_once(": "));
    let (_, value) = fields.find(|(found, _)| *found == name)?;
    Some(value.to_owned())
}

fn expiry(link: &Link, claim: Oid) -> Option<Instant> {
    field(link, claim, "Expires")?.parse().ok()
}

fn plus(now: Instant, time: Duration) -> Instant {
    now.plus(i64::try_from(time.as_secs()).unwrap_or(i64::MAX))
}

fn hash(link: &Link, mount: &Mount, work: &str) -> String {
    Digest::of(format!("{} {work}", link.context.root.node(&mount.dir))).hex()[..32].to_owned()
}

fn render_hash(link: &Link, ready: &Ready) -> String {
    hash(link, &ready.mount, &ready.due.key.digest().to_string())
}

fn action_hash(link: &Link, mount: &Mount, action: &Action) -> String {
    hash(
        link,
        mount,
        &format!("action {} {}", action.action, action.key),
    )
}

fn release(hash: &str, claim: Oid) -> Push {
    Push::replacing(format!("{CLAIMS}{hash}"), Some(claim), None)
}

/// The standard hasher's keys come from the system's randomness; pods that start together share all else.
pub fn nonce() -> u128 {
    let half = || {
        u128::from(std::hash::BuildHasher::hash_one(
            &std::hash::RandomState::new(),
            0,
        ))
    };
    half() << 64 | half()
}
