//! A node with `by: block`: its source and its target, what must be asked, and its render.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::recall::{Paths, Rate, Recalled, Record};
use super::scripted::Left;
use super::{Ready, Result};
use crate::host::git::{Objects, join};
use crate::local::Context;
use crate::pure::blocks::{Answers, Ask, Authors, Page, Plan, Site, Slugs};
use crate::pure::id::{Digest, Slot};
use crate::pure::ledger::{Cost, Tokens};
use crate::pure::text;
use crate::pure::truth::json;
use crate::render::perform::Memo;
use crate::render::{self, BlockOrder, Order, Outcome, Workspace};
use crate::store::{Owners, Snapshot, Traces};

/// All that a render by block starts from.
pub struct Paged {
    pub paths: Paths,
    /// A file that the node never published is at its target.
    pub is_in_the_way: bool,
    /// The hash of a page that a person put at its target, and that the node takes over.
    pub given: Option<Digest>,
    pub lacks_history: bool,
    pub(super) plan: Plan,
    site: Site,
    /// The record of the page as it is published, and what that will say of the next.
    old: Option<Record>,
    new: Record,
    /// What attempts that published nothing have bought.
    memo: Memo,
    /// Tells the answers that are wanted now from those given under another contract, or before a `trigger`.
    occasion: Digest,
}

/// How many blocks a page has, and how many of them a render is asked for.
#[derive(Clone, Copy, Serialize)]
pub struct Blocks {
    pub asked: usize,
    pub total: usize,
}

impl Paged {
    /// The inner error says why the page cannot be rendered by block.
    pub fn new(context: &Context, ready: &Ready, store: &Snapshot) -> Result<Result<Self, String>> {
        let Ready {
            mount, due, inputs, ..
        } = ready;
        let (paths, file) = match Paths::of(mount, inputs) {
            Ok(found) => found,
            Err(why) => return Ok(Err(why)),
        };
        let source = match paths.cut_source(store.objects(), file.entry.id)? {
            Ok(source) => source,
            Err(why) => return Ok(Err(why)),
        };
        let mut recalled = match Recalled::read(
            context,
            mount,
            ready.predecessor.as_ref(),
            &paths,
            &source,
            store,
        )? {
            Ok(recalled) => recalled,
            Err(why) => return Ok(Err(why)),
        };
        let lacks_history = !recalled.catch_up(mount, &source, file.entry.id, store)?;
        let new = Record::of(
            mount,
            &due.key,
            inputs,
            file,
            recalled.record.as_ref(),
            store,
        )?;
        let kicks = [Slot::EVENTS, Slot::CLOCK].map(|slot| {
            due.key
                .token(slot)
                .filter(|_| due.moved.iter().any(|moved| moved.as_str() == slot))
        });
        // After a rejection, a kick asks for what was rejected, and the blocks that were accepted before stand.
        let is_rejected = ready.standing.rejected.is_some();
        let is_behind = recalled
            .record
            .as_ref()
            .is_some_and(|old| old.source != new.source);
        let is_kicked = kicks.iter().any(Option::is_some) && !(is_rejected && is_behind);
        let is_stale = is_kicked || !recalled.was_made_as(&new);
        let spares = recalled.spares(
            &new,
            if is_kicked || is_rejected {
                Authors::People
            } else {
                Authors::All
            },
        );
        let occasion = Digest::of(json::line(&(new.context, kicks)));
        let is_taken = store.project_file(&paths.target)?.is_some();
        let is_given =
            is_taken && recalled.is_given && Owners::read(store)?.of(&paths.target).is_empty();
        let site = site(&source, &paths, store)?;
        let plan = Plan::new(source, recalled.page, &recalled.memory, spares, is_stale);
        Ok(Ok(Self {
            is_in_the_way: is_taken && !is_given && !ready.held_files().contains_key(&paths.target),
            given: if is_given {
                store.project_hash(&paths.target)?
            } else {
                None
            },
            lacks_history,
            site,
            memo: Memo::new(
                occasion,
                &recalled.calls,
                Some(context.call_journal(&mount.dir)),
                false,
            ),
            plan,
            old: recalled.replaced.or(recalled.record),
            paths,
            new,
            occasion,
        }))
    }

    fn call(&self, ask: &Ask) -> Digest {
        Digest::of(json::line(&(self.occasion, ask.key)))
    }

    fn bought(&self, ask: &Ask) -> Option<&str> {
        self.memo.peek(self.call(ask))?.as_str()
    }

    fn unbought(&self) -> Vec<&Ask> {
        self.plan
            .asks
            .iter()
            .filter(|ask| self.bought(ask).is_none())
            .collect()
    }

    pub fn blocks(&self) -> Blocks {
        Blocks {
            asked: self.unbought().len(),
            total: self.plan.blocks(),
        }
    }

    /// Whether it has nothing to ask, so that nothing need run.
    pub fn is_free(&self) -> bool {
        self.plan.asks.iter().all(|ask| self.bought(ask).is_some())
    }

    /// What its blocks would cost, at the rate of those that were last paid for.
    pub fn estimate(&self) -> Option<Tokens> {
        Some(
            self.new
                .rate
                .filter(|_| !self.is_free())?
                .of(&self.unbought()),
        )
    }

    /// The same for a page that has no rate yet: the prompt, a token for three bytes of text, and more to answer in.
    pub(super) fn likely_tokens(&self) -> Tokens {
        let bytes: u64 = self
            .unbought()
            .iter()
            .map(|ask| ask.text.len() as u64)
            .sum();
        Tokens::billed(1000 + bytes / 3, bytes / 2, 0, 0)
    }

    pub(super) fn run(
        &self,
        workspace: &Workspace,
        order: &Order,
        objects: &Objects,
        journal: Option<PathBuf>,
    ) -> Result<(Outcome, Left)> {
        let mut memo = self.memo.clone().noting_in(journal);
        let known = self
            .plan
            .asks
            .iter()
            .filter_map(|ask| Some((ask.key, self.bought(ask)?.to_owned())));
        let mut answers: Answers = known.collect();
        let asks = self.unbought();
        let mut new = self.new.clone();
        let mut warnings = Vec::new();
        let mut block_order = BlockOrder {
            plan: &self.plan,
            source: &self.paths.source,
            target: &self.paths.target,
            asks: &asks,
            answers: &mut answers,
            note: &mut |passed| {
                memo.note_all(
                    "block",
                    passed
                        .iter()
                        .map(|(ask, result)| (self.call(ask), Value::from(*result))),
                )
            },
            splice: &mut |answers| {
                let spliced = self.plan.splice(answers, &self.site, &self.paths.source);
                new.written = Digest::of(&spliced.text);
                new.memory = spliced.memory;
                warnings =
                    self.plan
                        .warnings(&spliced.text, &self.paths.source, &self.paths.target);
                spliced.text
            },
        };
        let mut outcome = render::by_block(workspace, order, &mut block_order);
        let blocks = self.blocks();
        let traces = |memo: Memo, record: Option<&Record>| {
            Traces::store(
                objects,
                memo.with_page(record.map(json::to_value)).file(false),
                &Default::default(),
            )
        };
        // Until the page has landed, the old record is the one that fits it.
        let unlanded = traces(memo, self.old.as_ref())?;
        let Outcome::Rendered(output, cost) = &mut outcome else {
            return Ok((
                outcome,
                Left {
                    traces: unlanded,
                    ..Left::default()
                },
            ));
        };
        output.summary = Some(blocks.describe(true));
        output.warnings.extend(warnings);
        if cost.provider != Cost::SPLICE {
            new.rate = cost.is_paid().then(|| Rate::new(cost.tokens, &asks));
        }
        let traces = traces(Memo::new(self.occasion, &[], None, false), Some(&new))?;
        Ok((
            outcome,
            Left {
                traces,
                unlanded: Some(unlanded),
                ..Left::default()
            },
        ))
    }
}

impl Blocks {
    pub fn describe(self, is_done: bool) -> String {
        let total = text::count(self.total, "block");
        match (self.asked, is_done) {
            (0, true) => format!("asked for none of its {total}"),
            (0, false) => format!("free: none of its {total} to ask for"),
            (asked, true) => format!("asked for {asked} of {total}"),
            (asked, false) => format!("{asked} of {total} to ask for"),
        }
    }
}

/// What the repairs of links need, as the commit has it.
fn site(source: &Page, paths: &Paths, store: &Snapshot) -> Result<Site> {
    let (objects, project) = (store.objects(), &store.root.project);
    let from_top = join(project, &paths.source);
    let exists = |path: &str| -> Result<bool> {
        Ok(!path.is_empty() && objects.entry(store.tree, path)?.is_some())
    };
    let mut site = Site::default();
    for moved in source.moved_addresses(&from_top, &join(project, &paths.target)) {
        if exists(&moved.beside_source)? && !exists(&moved.beside_target)? {
            site.addresses.insert(moved.address, moved.repaired);
        }
    }
    let dirs =
        std::iter::once("").chain(from_top.match_indices('/').map(|(at, _)| &from_top[..at]));
    for dir in dirs {
        let tree = objects.dir(store.tree, dir)?;
        for (name, slugs) in [
            ("mkdocs.yml", Slugs::MkDocs),
            ("mkdocs.yaml", Slugs::MkDocs),
            (".vitepress", Slugs::VitePress),
        ] {
            if tree
                .map(|tree| objects.entry(tree, name))
                .transpose()?
                .flatten()
                .is_some()
            {
                site.slugs = slugs;
            }
        }
    }
    Ok(site)
}
