//! What the work tree's contracts would have cost, had a pass followed each past commit.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use crate::graph::{self, Mount};
use crate::host::git::{File, Objects, Oid, join};
use crate::local::{Context, ViewCache};
use crate::pass::{Chooser, Error, Inputs, Reader, Result};
use crate::pure::blocks::{self, Locale, Page};
use crate::pure::compile::{FileSlot, Intent, Scope, paging};
use crate::pure::id::{Instant, NodeName, Slot, Token};
use crate::pure::ledger::Tokens;
use crate::pure::price::Dollars;
use crate::store::{self, Commits, Snapshot, Watched};

/// The guesses that turn text into tokens, for a node that has no paid render to go by.
const BYTES_A_TOKEN: u64 = 4;
const INSTRUCTIONS: u64 = 2000;
const BLOCK_INSTRUCTIONS: u64 = 500;
const REPLY: u64 = 1000;
/// A month's cost is taken over at least so many days, since a short history may hold no due instant of a clock.
const MIN_DAYS: usize = 84;
/// The pages that so many commits change are cut into blocks together, on all cores.
const COMMITS_AT_ONCE: usize = 50;

type Span = (Instant, Instant);
/// The key and size of each block of a page.
type Cut = Arc<Vec<(blocks::Key, u64)>>;
/// A commit's tree, and the paths of the project that it changed. The first commit has none.
type Change = (Oid, Option<Vec<String>>);

pub enum Start {
    Commit(Oid),
    Time(Instant),
}

#[derive(Serialize)]
pub struct Quote {
    pub commits: usize,
    pub days: usize,
    /// This shallow clone has fewer commits than were asked for.
    pub is_cut_off: bool,
    pub nodes: Vec<Quoted>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Held>,
}

/// A node that cannot be quoted.
#[derive(Serialize)]
pub struct Held {
    pub node: NodeName,
    pub why: String,
}

#[derive(Serialize)]
pub struct Quoted {
    pub node: NodeName,
    /// The renders of the next pass, for nodes that have never rendered.
    pub first: usize,
    pub first_tokens: Tokens,
    pub first_usd: Dollars,
    /// Those that the commits would have caused.
    pub renders: usize,
    pub bytes: u64,
    pub tokens: Tokens,
    pub usd: Dollars,
    pub usd_per_month: Dollars,
    /// Otherwise `renders` is an upper bound, since a producer may render and move nothing.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    #[serde(skip)]
    pub needs_agent: bool,
}

/// One node as of the commit before.
#[derive(Default)]
struct Seen {
    tokens: BTreeMap<Slot, Option<Token>>,
    blobs: HashSet<Oid>,
}

/// One contract, over all the commits.
#[derive(Default)]
struct Course {
    seen: HashMap<NodeName, Seen>,
    /// For a job by block, the blocks that any of its pages has had, by the tokens of the other inputs at that time.
    known: HashMap<Vec<Option<Token>>, HashSet<blocks::Key>>,
    /// The numbers of the blocks that its state has results for, when the next pass is counted.
    remembered: HashSet<u64>,
    /// For each commit that woke any, the keys of the instances. A node that is no family has the empty key.
    woken: BTreeMap<usize, BTreeSet<String>>,
    bytes: u64,
    /// How many renders would have had new commits to read.
    with_commits: usize,
    /// Renders at due instants, its own or its producers', in each of the two spans.
    by_clock: [usize; 2],
}

struct Replay<'a> {
    store: &'a Snapshot<'a>,
    reader: Reader<'a>,
    /// By blob and path. All languages of a manual share them.
    cuts: HashMap<(Oid, String), Cut>,
}

impl Quote {
    pub fn of(context: &Context, names: &[String], start: Start) -> Result<Self> {
        let repo = &context.repo;
        let store = context.snapshot()?;
        let now = context.settings.now();
        let head = repo.resolve("HEAD")?.ok_or(store::Error::Unborn)?;
        let (graph, work_tree) = graph::work_tree(context, &store)?;
        let graph = Arc::new(graph);
        let named = names
            .iter()
            .map(|name| Ok(Mount::named(&graph, name)?.index))
            .collect::<Result<BTreeSet<_>>>()?;
        let mounts: Vec<_> = Mount::all(&graph).collect();
        let is_asked = |mount: &&Mount| named.is_empty() || named.contains(&mount.index);
        let held = |mount: &Mount| {
            Some(Held {
                node: mount.name.clone(),
                why: context.root.describe(mount.intent().hold()?),
            })
        };
        let held: Vec<_> = mounts.iter().filter(is_asked).filter_map(held).collect();
        if let Some(first) = held
            .first()
            .filter(|_| !named.is_empty() || held.len() == mounts.len())
        {
            return Err(Error::Refused(first.why.clone()));
        }
        let is_asked = |mount: &&Mount| is_asked(mount) && mount.intent().hold().is_none();
        let (line, is_cut_off) = history(context, head, &start)?;
        let since = match start {
            Start::Time(time) => time
                .max(Instant::from_unix(repo.objects.commit(line[0])?.time))
                .min(now),
            Start::Commit(_) => Instant::from_unix(repo.objects.commit(line[0])?.time).min(now),
        };
        let days = ((now.unix() - since.unix()) / Instant::DAY).max(1) as usize;
        let repeats = MIN_DAYS.div_ceil(days);
        let spans = [
            (since, now),
            (now.plus(-((days * repeats) as i64) * Instant::DAY), now),
        ];

        let mut replay = Replay {
            store: &store,
            reader: Reader::new(context.watched(store.tree)),
            cuts: HashMap::default(),
        };
        let mut courses: Vec<_> = mounts.iter().map(|_| Course::default()).collect();
        let mut matters = BTreeSet::new();
        let mut queue: Vec<_> = mounts.iter().filter(is_asked).cloned().collect();
        while let Some(mount) = queue.pop() {
            if mount.intent().hold().is_none() && matters.insert(mount.index) {
                queue.extend(
                    mount
                        .intent()
                        .upstream()
                        .filter_map(|name| mount.producer(name)),
                );
            }
        }
        let mut changes = Vec::<Change>::new();
        for commit in &line {
            let tree = repo.objects.commit(*commit)?.tree;
            let changed = changes
                .last()
                .map(|(before, _)| repo.objects.changed_paths(*before, tree))
                .transpose()?;
            let changed = changed.map(|paths| {
                paths
                    .iter()
                    .filter_map(|it| context.root.in_project(it))
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
            });
            changes.push((tree, changed));
        }
        let by_block = matters
            .iter()
            .map(|index| mounts[*index].intent())
            .filter(|intent| intent.runtime.by_block);
        let pages: Vec<_> = by_block
            .flat_map(|intent| &intent.files)
            .filter(|slot| slot.each)
            .collect();
        for (place, (commit, (tree, changed))) in line.iter().zip(&changes).enumerate() {
            if place % COMMITS_AT_ONCE == 0 {
                replay.cut_ahead(
                    &changes[place..changes.len().min(place + COMMITS_AT_ONCE)],
                    &pages,
                )?;
            }
            replay.reader.move_to(*tree);
            for (mount, course) in mounts
                .iter()
                .zip(&mut courses)
                .filter(|(it, _)| matters.contains(&it.index))
            {
                let (woken, bytes) = replay.step(mount, course, changed.as_deref(), &|_| true)?;
                // A node's own edit does not wake it.
                let is_own = || {
                    Ok::<_, Error>(
                        !mount.intent().runtime.edit.is_empty()
                            && store::is_ours(&repo.objects, *commit)?,
                    )
                };
                if place > 0 && !woken.is_empty() && !is_own()? {
                    course.woken.insert(place, woken);
                    course.bytes += if mount.intent().keeps_a_changelog() {
                        0
                    } else {
                        bytes
                    };
                }
            }
        }
        let mut is_added = vec![false; mounts.len()];
        for mount in mounts.iter().filter(is_asked) {
            let views = &mut replay.reader.viewer.view_cache;
            add_other_causes(
                &store,
                views,
                mount,
                &line,
                spans,
                &mut courses,
                &mut is_added,
            )?;
        }

        replay.reader.move_to(work_tree);
        let mut nodes = Vec::new();
        for mount in mounts.iter().filter(is_asked) {
            let is_new = |mount: &Mount| {
                store
                    .standing(&mount.dir)
                    .is_ok_and(|it| it.rendered.is_none())
            };
            let mut next = Course::default();
            if mount.intent().runtime.by_block {
                next.remembered = crate::pass::remembered_blocks(context, mount, &store)?;
            }
            let (first, mut first_bytes) = replay.step(mount, &mut next, None, &is_new)?;
            for page in first.iter().filter(|_| !mount.intent().changes.is_empty()) {
                first_bytes += replay.reader.code_bytes(&mount.instance(page), &store)?;
            }
            let intent = mount.intent();
            let course = &courses[mount.index];
            let [renders, in_the_long_run] = [(0, 1), (1, repeats)].map(|(span, times)| {
                let all = course.woken.values().map(BTreeSet::len).sum::<usize>() * times
                    + course.by_clock[span];
                let own = || ticks(intent, spans[span]) * course.seen.len().max(1);
                if intent.runtime.wakes_on_schedule {
                    own().min(all.saturating_sub(own()))
                } else {
                    all
                }
            });
            let contract = repo
                .objects
                .file(work_tree, &context.root.path(&intent.path))?
                .map_or(0, |it| it.len());
            let last = store.standing(&mount.dir)?.rendered.clone();
            let model = context.settings.model_for(intent);
            let model = model.or(last.as_ref().and_then(|last| last.model.as_deref()));
            let paid = last.as_ref().and_then(|last| last.paid);
            let mut bought = [first.len(), renders, in_the_long_run];
            // A changelog's render is free unless it has new commits.
            if intent.keeps_a_changelog() {
                bought = [0, course.with_commits, course.with_commits * repeats];
                for path in &first {
                    bought[0] += usize::from(has_commits(&store, &mount.instance(path))?);
                }
                first_bytes *= u64::from(bought[0] > 0);
            }
            let first_tokens = guess(intent, paid, bought[0], first_bytes, contract as u64);
            let tokens = guess(intent, paid, bought[1], course.bytes, contract as u64);
            let usd = context.settings.prices.of_tokens(model, tokens);
            let long_run = guess(
                intent,
                paid,
                bought[2],
                course.bytes * repeats as u64,
                contract as u64,
            );
            let long_run = context.settings.prices.of_tokens(model, long_run);
            nodes.push(Quoted {
                node: mount.name.clone(),
                first: first.len(),
                first_tokens,
                first_usd: context.settings.prices.of_tokens(model, first_tokens),
                renders,
                bytes: course.bytes,
                tokens,
                usd,
                usd_per_month: Dollars {
                    known: long_run.known * 30.0 / (days * repeats) as f64,
                    ..long_run
                },
                is_exact: intent.upstream().next().is_none() && !intent.runtime.wakes_on_schedule,
                needs_agent: intent.needs_agent(),
            });
        }
        Ok(Self {
            commits: line.len() - 1,
            days,
            is_cut_off,
            nodes,
            held,
        })
    }
}

/// The commits along first parents, oldest first, beginning with the one that stands for the first pass.
fn history(context: &Context, head: Oid, start: &Start) -> Result<(Vec<Oid>, bool)> {
    let repo = &context.repo;
    let range = match start {
        Start::Commit(id) => format!("^{id}"),
        Start::Time(time) => format!("--max-age={}", time.unix().max(0)),
    };
    let mut line = repo
        .git
        .command([
            "rev-list",
            "--first-parent",
            "--reverse",
            &head.to_string(),
            &range,
        ])
        .ids()?;
    let parent = line.first().map_or(Ok(Some(head)), |id| {
        repo.objects
            .commit(*id)
            .map(|it| it.parents.first().copied())
    })?;
    let is_here = parent
        .map(|id| repo.objects.commit_if_here(id))
        .transpose()?
        .flatten()
        .is_some();
    line.splice(..0, parent.filter(|_| is_here));
    Ok((line, parent.is_some() && !is_here))
}

/// Whether the next render of a changelog has commits to write about.
fn has_commits(store: &Snapshot, mount: &Mount) -> Result<bool> {
    let standing = store.standing(&mount.dir)?;
    for pathspec in &mount.intent().logs {
        let node = store.node(&mount.dir)?;
        let log = Commits::read(store, pathspec, &[], mount.key(), &standing, node)?;
        if log.new.is_none_or(|new| !new.is_empty()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A file that cannot be cut has no blocks.
fn cut(objects: &Objects, File { path, entry }: &File) -> store::Result<Cut> {
    let bytes = objects.read(entry.id)?;
    let text = str::from_utf8(&bytes)
        .ok()
        .filter(|text| text.len() <= Page::max_source_bytes(path))
        .unwrap_or_default();
    Ok(Arc::new(
        Page::cut_source(text, path, &Locale::default()).sizes(),
    ))
}

impl Replay<'_> {
    fn cut_ahead(&mut self, changes: &[Change], pages: &[&FileSlot]) -> Result<()> {
        let objects = self.store.objects();
        let mut files = Vec::new();
        for (tree, paths) in changes {
            for path in paths
                .iter()
                .flatten()
                .filter(|path| pages.iter().any(|slot| Watched::matches(slot, path)))
            {
                let entry = objects.entry(*tree, &join(&self.store.root.project, path))?;
                files.extend(entry.filter(|it| it.is_file()).map(|entry| File {
                    path: path.clone(),
                    entry,
                }));
            }
        }
        objects.prefetch(files.iter().map(|file| file.entry.id))?;
        let cuts = store::in_parallel(objects, &files, cut)?;
        self.cuts = files
            .into_iter()
            .map(|file| (file.entry.id, file.path))
            .zip(cuts)
            .collect();
        Ok(())
    }

    /// The keys that these changed paths wake among the wanted nodes, and how much text they are sent. With no
    /// paths, every node is looked at.
    fn step(
        &mut self,
        contract: &Mount,
        course: &mut Course,
        changed: Option<&[String]>,
        is_wanted: &dyn Fn(&Mount) -> bool,
    ) -> Result<(BTreeSet<String>, u64)> {
        let intent = contract.intent();
        let read_by = |each: bool| {
            let slots = intent.files.iter().filter(move |slot| slot.each == each);
            changed
                .into_iter()
                .flatten()
                .filter(move |path| slots.clone().any(|slot| Watched::matches(slot, path)))
        };
        let (members, is_all): (HashSet<_>, _) = (
            read_by(true).collect(),
            changed.is_none() || read_by(false).next().is_some(),
        );
        let mut woken = BTreeSet::new();
        let mut bytes = 0;
        if !is_all && members.is_empty() {
            return Ok((woken, bytes));
        }
        let mounts = self.reader.expand(contract.clone(), self.store)?;
        let present: HashSet<_> = mounts.iter().map(|mount| &mount.name).collect();
        course.seen.retain(|name, _| present.contains(name));
        for mount in mounts.iter().filter(|mount| is_wanted(mount)) {
            let key = mount.key().unwrap_or_default().to_owned();
            if !is_all && !members.contains(&key) {
                continue;
            }
            let inputs = self.reader.file_inputs(mount, self.store)?;
            let last = course.seen.get(&mount.name);
            if last.is_some_and(|last| last.tokens == inputs.tokens) {
                continue;
            }
            let (seen, sent) = match intent.runtime.by_block {
                true => self.by_block(mount, &inputs, course)?,
                false => self.whole(&inputs, last)?,
            };
            course.seen.insert(mount.name.clone(), seen);
            woken.extend(sent.map(|_| key));
            bytes += sent.unwrap_or_default();
        }
        Ok((woken, bytes))
    }

    /// A render is sent the files that are new to it, as its views show them.
    fn whole(&self, inputs: &Inputs, last: Option<&Seen>) -> Result<(Seen, Option<u64>)> {
        let is_new = |id: Oid| last.is_none_or(|last| !last.blobs.contains(&id));
        let blobs = inputs
            .listings
            .iter()
            .flat_map(|listing| &listing.files)
            .map(|file| file.entry.id)
            .collect();
        let seen = Seen {
            tokens: inputs.tokens.clone(),
            blobs,
        };
        Ok((seen, Some(inputs.size(self.store.objects(), &is_new)?)))
    }

    /// A render is sent the blocks that are new to its job. With none, no process starts.
    fn by_block(
        &mut self,
        mount: &Mount,
        inputs: &Inputs,
        course: &mut Course,
    ) -> Result<(Seen, Option<u64>)> {
        let seen = Seen {
            tokens: inputs.tokens.clone(),
            ..Seen::default()
        };
        let Ok((source, _)) = paging::paths(mount.intent(), mount.key()) else {
            return Ok((seen, None));
        };
        let holding = inputs
            .listings
            .iter()
            .find_map(|it| Some((it, it.files.iter().find(|file| file.path == source)?)));
        let Some((listing, file)) = holding else {
            return Ok((seen, None));
        };
        let name = (file.entry.id, source);
        let asks = self
            .cuts
            .get(&name)
            .cloned()
            .map_or_else(|| cut(self.store.objects(), file), Ok)?;
        self.cuts.insert(name, asks.clone());
        let others = seen
            .tokens
            .iter()
            .filter(|(slot, _)| **slot != listing.slot);
        let known = course
            .known
            .entry(others.map(|(_, token)| token.clone()).collect())
            .or_default();
        let mut new = Vec::from_iter(asks.iter());
        new.retain(|(key, _)| !known.contains(key) && !course.remembered.contains(&key.number()));
        known.extend(new.iter().map(|(key, _)| *key));
        let sent = (!new.is_empty()).then(|| new.iter().map(|(_, size)| size).sum());
        Ok((seen, sent))
    }
}

/// Adds to a contract's course what history, its clock and its producers would have caused.
fn add_other_causes(
    store: &Snapshot,
    views: &mut ViewCache,
    mount: &Mount,
    line: &[Oid],
    spans: [Span; 2],
    courses: &mut [Course],
    is_added: &mut [bool],
) -> Result<()> {
    if std::mem::replace(&mut is_added[mount.index], true) || mount.intent().hold().is_some() {
        return Ok(());
    }
    let intent = mount.intent();
    let key_of = |name: &NodeName| {
        NodeName::split(name.as_str())
            .1
            .unwrap_or_default()
            .to_owned()
    };
    let mut all: BTreeSet<_> = courses[mount.index].seen.keys().map(key_of).collect();
    all.extend(all.is_empty().then(String::new));
    let mut woken = Vec::new();
    for pathspec in &intent.logs {
        let touched = Commits::touching(store, pathspec, line[0], line[line.len() - 1])?;
        woken.extend(
            (1..line.len())
                .filter(|place| touched.contains(&line[*place]))
                .map(|place| (place, all.clone())),
        );
    }
    let places: BTreeSet<_> = woken.iter().map(|(place, _)| place).collect();
    courses[mount.index].with_commits = places.len() * all.len();
    if !intent.changes.is_empty() {
        let mut chooser = Chooser::new(mount);
        for (place, pair) in (1..).zip(line.windows(2)) {
            let sent = chooser.sent_between(store, views, pair[0], pair[1])?;
            courses[mount.index].bytes += sent.values().sum::<u64>();
            woken.push((place, sent.into_keys().collect()));
        }
    }
    let mut by_clock = spans.map(|span| ticks(intent, span));
    for producer in intent
        .upstream()
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(|name| mount.producer(name))
    {
        add_other_causes(store, views, &producer, line, spans, courses, is_added)?;
        let is_keyed = intent
            .edges
            .iter()
            .any(|edge| edge.producer == producer.name && edge.scope == Scope::Instance);
        let course = &courses[producer.index];
        // An editor's instance changes one file, which wakes only the instance that has it as a member.
        let shares_members = intent.family && !producer.intent().runtime.edit.is_empty();
        woken.extend(
            course
                .woken
                .iter()
                .map(|(place, keys)| match (is_keyed, shares_members) {
                    (true, _) => (*place, keys.clone()),
                    (_, true) if !keys.is_disjoint(&all) => (*place, keys & &all),
                    _ => (*place, all.clone()),
                }),
        );
        by_clock = [0, 1].map(|span| by_clock[span] + course.by_clock[span]);
    }
    let course = &mut courses[mount.index];
    woken
        .into_iter()
        .for_each(|(place, keys)| course.woken.entry(place).or_default().extend(keys));
    course.by_clock = by_clock.map(|count| count * all.len());
    Ok(())
}

/// How many due instants a span has.
fn ticks(intent: &Intent, (from, to): Span) -> usize {
    let beats = intent
        .timing
        .cadence_seconds
        .and_then(|period| ((to.unix() - from.unix()) as u64).checked_div(period));
    let fired = intent.timing.schedules.iter().map(|schedule| {
        std::iter::successors(schedule.next(from), |at| schedule.next(*at))
            .take_while(|at| *at <= to)
            .take(1 << 20)
            .count()
    });
    beats.unwrap_or_default() as usize + fired.sum::<usize>()
}

/// The tokens of so many renders that are sent so much text.
fn guess(
    intent: &Intent,
    last: Option<Tokens>,
    renders: usize,
    bytes: u64,
    contract: u64,
) -> Tokens {
    let count = renders as u64;
    let text = bytes / BYTES_A_TOKEN;
    match last {
        // A changed block is sent with its earlier text and result, and comes back once.
        _ if intent.runtime.by_block && intent.needs_agent() => Tokens::billed(
            count * (BLOCK_INSTRUCTIONS + contract / BYTES_A_TOKEN) + text * 2,
            text * 5 / 4,
            0,
            0,
        ),
        Some(last) => std::iter::repeat_n(last, renders).sum(),
        None if intent.needs_agent() => Tokens::billed(
            count * (INSTRUCTIONS + contract / BYTES_A_TOKEN) + text,
            count * REPLY,
            0,
            0,
        ),
        None => Tokens::default(),
    }
}
