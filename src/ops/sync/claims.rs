//! Runners share the work through the git server, where creating a ref has one winner.
//!
//! One push claims as many renders as may run at once. They are released when the pass ends. Under `--claim`, work goes
//! in waves instead: claim, render, then publish and release in one atomic push. An action is claimed likewise, and is
//! released only once its outcome is pushed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::error::{Error, Result};
use super::link::{CLAIMS, Link, Tips};
use crate::graph::Mount;
use crate::host::git::{Oid, Push, Pushed};
use crate::local::{Context, Teller};
use crate::pass::Ready;
use crate::pure::id::{Digest, Instant};
use crate::pure::ledger::Action;
use crate::render;
use crate::store::Snapshot;

/// A wave must also be committed and pushed, and runners' clocks differ.
const MARGIN: i64 = 5 * Instant::MINUTE;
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
}

impl Claims {
    pub fn new(claiming: Claiming) -> Self {
        Self {
            claiming,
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

    /// Claims a render, and with it the next ones in the queue that could run beside it.
    pub fn claim(
        &mut self,
        link: &Link,
        ready: &Ready,
        queue: &VecDeque<Ready>,
    ) -> Result<Claimed> {
        let hash = render_hash(link, ready);
        let jobs = link.context.settings.jobs;
        if self.is_unsupported {
            return Ok(Claimed::Unsupported);
        } else if self.held.contains_key(&hash) {
            // It was claimed along with another.
        } else if self.tried.contains(&hash) {
            return Ok(Claimed::No("this runner tried, and could not render it"));
        } else if self.is_taken(link, &hash) {
            return Ok(Claimed::No(TAKEN));
        } else if self.go_in_waves() && self.held.len() >= jobs {
            return Ok(Claimed::No("it waits for this runner's next turn"));
        } else {
            // A render of a person's unpushed commit could not be pushed, so it is not claimed either.
            if link.branch.side.is_none() {
                link.unpushed()?;
            }
            let room = if self.go_in_waves() {
                jobs - self.held.len()
            } else {
                jobs
            };
            let deadline = render::deadline(ready.mount.intent());
            let mut batch = vec![(hash.clone(), deadline)];
            for next in queue
                .iter()
                .filter(|next| self.go_in_waves() || !next.is_known_free())
            {
                if batch.len() >= room {
                    break;
                }
                let hash = render_hash(link, next);
                if !self.held.contains_key(&hash)
                    && !self.tried.contains(&hash)
                    && !self.is_taken(link, &hash)
                {
                    // It may have to wait for the first to end.
                    batch.push((
                        hash,
                        deadline.saturating_add(render::deadline(next.mount.intent())),
                    ));
                }
            }
            let mut claimed = self.take(link, &batch)?;
            if batch.len() > 1 && matches!(claimed, Claimed::No(_)) {
                claimed = self.take(link, &batch[..1])?;
            }
            if !matches!(claimed, Claimed::Yes) {
                return Ok(claimed);
            }
        }
        // Another runner may have published this render, and released its claim, since we last looked.
        if self.has_moved(link, &ready.mount)? {
            self.more = true;
            if self.go_in_waves() {
                self.give_up(link, &hash)?;
            }
            return Ok(Claimed::No(
                "its state or its inputs have moved on the remote",
            ));
        }
        self.started.insert(hash);
        Ok(Claimed::Yes)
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
        for (hash, deadline) in batch {
            let expires = now
                .plus(i64::try_from(deadline.as_secs()).unwrap_or(i64::MAX))
                .plus(MARGIN);
            // Pushing an object that is there already succeeds, so no two claims may be alike.
            let message = format!(
                "A claim by git-prose\n\nExpires: {expires}\nNonce: {:032x}\n",
                nonce()
            );
            let commit = repo.commit(
                repo.objects.edit(None, &Default::default())?,
                &[],
                &message,
                now.unix(),
            )?;
            claims.insert(hash.clone(), commit);
        }
        repo.objects.persist(claims.values().copied())?;
        let ours: Vec<_> = claims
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
        let message = link
            .context
            .repo
            .objects
            .commit(claim)
            .map(|commit| commit.message)
            .unwrap_or_default();
        let expires = message
            .lines()
            .find_map(|line| line.strip_prefix("Expires: ")?.parse::<Instant>().ok());
        !self.orphaned.contains(&claim)
            && expires.is_some_and(|expires| link.context.settings.now() < expires)
    }

    /// Whether anything that the node's key is made of has changed since the wave began.
    fn has_moved(&self, link: &Link, mount: &Mount) -> Result<bool> {
        let Context { repo, root, .. } = link.context;
        let after = link.fetched_tips()?;
        let Some(before) = self.tips else {
            return Ok(true);
        };
        // Nothing has been fetched since our own push.
        if before.upstream != after.upstream && repo.reaches(before.upstream, after.upstream)? {
            return Ok(false);
        }
        let intent = mount.intent();
        let producers = intent
            .upstream()
            .flat_map(|name| ["/", "@"].map(|end| root.node(&name.dir()) + end));
        let own: Vec<_> = producers.chain([root.node(&mount.dir) + "/"]).collect();
        // The other instances of a family publish beside this one all the time.
        let is_output = |path: &str| {
            root.in_project(path).is_some_and(|path| {
                intent
                    .runtime
                    .publish
                    .iter()
                    .any(|glob| crate::pure::glob::Glob(glob).matches(path))
            })
        };
        for (old, new) in [
            (before.upstream, after.upstream),
            (before.state, after.state),
        ] {
            let changed = repo.objects.changed_paths(
                repo.objects.commit(old)?.tree,
                repo.objects.commit(new)?.tree,
            )?;
            if changed.iter().any(|path| {
                !(root.is_state(path) || is_output(path))
                    || own.iter().any(|dir| path.starts_with(dir))
            }) {
                return Ok(true);
            }
        }
        Ok(false)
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
