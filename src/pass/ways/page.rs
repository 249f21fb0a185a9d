//! A node with `by: block`: its source and its target, what must be asked, and its render.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use super::brief;
use super::holder::Holder;
use super::memory::{Memories, Seeker};
use super::recall::{Paths, Rate, Recalled, Record};
use super::site::{self, Links};
use super::way::{Given, Left, Ran, Way};
use crate::host::git::Objects;
use crate::local::Context;
use crate::pass::facts::task::{Target, unfit};
use crate::pass::report::Blocks;
use crate::pass::{Result, Task};
use crate::pure::blocks::{Answers, Ask, Authors, Doubted, Key, Known, Memory, Plan};
use crate::pure::id::{Digest, NodeDir, Slot};
use crate::pure::ledger::{Cost, Tokens};

use crate::pure::text;
use crate::pure::truth::json;
use crate::render::perform::Memo;
use crate::render::{self, BlockOrder, Order, Outcome, Workspace};
use crate::store::{Owners, Snapshot, Traces};

/// All that a render by block starts from.
struct Paged {
    paths: Paths,
    plan: Plan,
    links: Links,
    /// The record of the page as it is published, and what that will say of the next.
    old: Option<Record>,
    new: Record,
    /// What attempts that published nothing have bought.
    memo: Memo,
    /// Where blocks are noted as they are bought. Even a trial's outlast an edit of their source.
    journal: PathBuf,
    /// Tells the answers that are wanted now from those given under another contract, or before a `trigger`.
    occasion: Digest,
    /// The results that the page knows. Those that its next version lacks are retired.
    known: Vec<Known>,
    /// The blocks that other pages of this pass are about to ask for, and those pages.
    lent: HashMap<Key, NodeDir>,
    /// Other pages that have corrections to show as examples.
    corrected: Vec<Arc<Holder>>,
}

pub fn offer(
    context: &Context,
    task: &mut Task,
    memories: &mut Memories,
    store: &Snapshot,
) -> Result<Option<Box<dyn Way>>> {
    if !task.mount.intent().runtime.by_block {
        return Ok(None);
    }
    task.target = None;
    let Task {
        mount, due, inputs, ..
    } = &*task;
    let (paths, file) = Paths::of(mount, inputs, store)?;
    let source = paths.cut_source(&store.objects().read(file.entry.id)?)?;
    let predecessor = task.predecessor.as_ref();
    let mut recalled = Recalled::read(context, mount, predecessor, &paths, &source, store)?;
    let mut lacks_history = !recalled.catch_up(mount, &source, file.entry.id, store)?;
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
    let is_rejected = task.standing.rejected.is_some();
    let is_behind = recalled
        .record
        .as_ref()
        .is_some_and(|old| old.source != new.source);
    // A kick that a merge has made pending again was paid for, and the page that was set aside has its results.
    let is_served = matches!(kicks, [Some(_), None]) && has_served_events(task, store)?;
    let has_kick = kicks.iter().any(Option::is_some) && !is_served;
    let is_kicked = has_kick && !(is_rejected && is_behind);
    let is_as_made = recalled.was_made_as(&new);
    let has_spare = recalled.others.iter().any(|other| !other.is_rejected);
    let is_stale = is_kicked || !is_as_made || (is_served && has_spare);
    let authors = Authors::people_if(has_kick);
    let spares = recalled.spares(&new, Authors::people_if(is_kicked));
    let own = Authors::people_if(is_stale);
    let mut known = recalled.known(&source, Some(file.entry.id), own, new.context, store)?;
    let mut usable = known.clone();
    usable.retain(|known| authors.include(known));
    recalled.forget_dropped(&mut known, store)?;
    let occasion = Digest::of(json::line(&(new.context, kicks)));
    let is_taken = store.project_file(&paths.target)?.is_some();
    let is_given =
        is_taken && recalled.is_given && Owners::read(store)?.of(&paths.target).is_empty();
    let links = site::links(mount, &source, &paths, store)?;
    let mut plan = Plan::new(source, recalled.page, &recalled.memory, spares, is_stale);
    plan.heed(brief::read(mount, inputs, store)?);
    let seeker = Seeker {
        mount,
        predecessor: predecessor.map(|old| &old.mount.dir),
        context: new.context,
        authors,
    };
    plan.relink(&usable);
    let found = memories.find(context, &seeker, &plan, store)?;
    plan.recall(&usable, &found.known);
    if has_kick && is_rejected && (is_behind || recalled.record.is_none()) {
        let accepted = memories.find_accepted(context, &seeker, &plan, store)?;
        plan.recall(&usable, &accepted);
    }
    lacks_history |= found.lacks_history;
    refuse_long_block(&plan, &paths.source)?;
    refuse_unwritable(&plan, &paths)?;
    let review = brief::review_note(mount, store)?;
    let mut corrected = Vec::new();
    if !plan.asks.is_empty() {
        corrected = memories.corrected_pages(context, &seeker, store)?;
    }
    memories.begin(&mount.dir);
    let mut lent = HashMap::default();
    for ask in plan.asks.iter().filter(|_| authors == Authors::All) {
        lent.extend(
            memories
                .claim(&seeker, plan.words_of(ask))
                .map(|lender| (ask.key, lender)),
        );
    }
    let journal = context.call_journal(&mount.dir);
    let given = if is_given {
        store.project_hash(&paths.target)?
    } else {
        None
    };
    task.target = Some(Target {
        path: paths.target.clone(),
        given,
        is_in_the_way: is_taken && !is_given && !task.held_files().contains_key(&paths.target),
    });
    task.keeps_edits = true;
    task.lacks_history = lacks_history;
    task.review = review;
    task.own = store.own_files(&task.held_files())?;
    Ok(Some(Box::new(Paged {
        memo: Memo::new(occasion, &recalled.calls, Some(journal.clone()), false),
        old: recalled.replaced.or(recalled.record),
        journal,
        links,
        plan,
        paths,
        new,
        occasion,
        known,
        lent,
        corrected,
    })))
}

/// Whether a render that no longer stands has taken each of the events that are pending.
fn has_served_events(task: &Task, store: &Snapshot) -> Result<bool> {
    let (ledger, _) = store.node(&task.mount.dir)?.ledger()?;
    let renders = ledger.receipts().iter().filter(|it| it.is_render());
    let served: HashSet<_> = renders.flat_map(|it| &it.consumed).collect();
    Ok(task.standing.pending.iter().all(|id| served.contains(id)))
}

/// Holds the node before anything is bought for a page that could never be finished.
fn refuse_long_block(plan: &Plan, source: &str) -> Result<()> {
    let limit = render::MAX_BLOCK_BYTES;
    match plan.asks.iter().find(|ask| ask.text.len() > limit) {
        Some(ask) => Err(unfit(format!(
            "the block at {source}:{} has {} bytes, past the limit of {limit} for one request; split it with a blank line",
            ask.line,
            ask.text.len()
        ))),
        None => Ok(()),
    }
}

fn refuse_unwritable(plan: &Plan, Paths { source, target, .. }: &Paths) -> Result<()> {
    match plan.obstacle() {
        Some(why) => Err(unfit(format!(
            "`{target}` cannot take the layout of `{source}`: {why}"
        ))),
        None => Ok(()),
    }
}

impl Paged {
    /// Names an answer. One that was made with other terms is another.
    fn call(&self, ask: &Ask) -> Digest {
        let mut name = json::line(&(self.occasion, ask.key));
        for term in self.plan.brief.glossary.keys(&ask.text) {
            name.extend(json::line(&term));
        }
        Digest::of(name)
    }

    fn bought(&self, ask: &Ask) -> Option<&str> {
        // This is asked many times for each block, and naming a call takes a hash.
        if self.memo.is_empty() {
            return None;
        }
        self.memo.peek(self.call(ask))?.as_str()
    }

    fn unbought(&self) -> Vec<&Ask> {
        self.plan
            .asks
            .iter()
            .filter(|ask| self.bought(ask).is_none())
            .collect()
    }

    /// Those of them that no other page is about to ask for.
    fn to_buy(&self) -> Vec<&Ask> {
        let mut asks = self.unbought();
        asks.retain(|ask| !self.lent.contains_key(&ask.key));
        asks
    }

    fn count(&self) -> Blocks {
        Blocks {
            asked: self.to_buy().len(),
            total: self.plan.blocks(),
        }
    }

    /// A warning of the answers that are published in doubt.
    fn doubted(
        &self,
        order: &Order,
        memory: &Memory,
        page: &str,
        answers: &Answers,
    ) -> Option<String> {
        let mut doubts = memory.doubts(page, &self.paths.source);
        doubts.retain(|doubt| doubt.is_among(answers));
        let describe =
            |doubt: &Doubted| format!("{}:{}: {}", self.paths.target, doubt.line, doubt.reason);
        let doubts = Vec::from_iter(doubts.iter().map(describe));
        let node = text::shell_word(order.node.as_str());
        let next = format!("edit what is wrong, or run `git prose adopt {node}` if all is right");
        (!doubts.is_empty()).then(|| format!("in doubt: {}; {next}", text::list(&doubts, 3)))
    }

    fn render(&self, workspace: &Workspace, order: &Order, objects: &Objects) -> Result<Ran> {
        let mut memo = self.memo.clone().noting_in(Some(self.journal.clone()));
        let known = self
            .plan
            .asks
            .iter()
            .filter_map(|ask| Some((ask.key, self.bought(ask)?.to_owned())));
        let mut answers: Answers = known.collect();
        let asks = self.unbought();
        let mut new = self.new.clone();
        let mut warnings = Vec::new();
        let others = self.corrected.iter().flat_map(|page| &page.known);
        let examples = self.known.iter().chain(others);
        let corrections = examples.filter(|_| !asks.is_empty()).collect();
        let mut block_order = BlockOrder {
            plan: &self.plan,
            source: &self.paths.source,
            target: &self.paths.target,
            asks: &asks,
            answers: &mut answers,
            corrections: &corrections,
            note: &mut |passed| {
                memo.note_all(
                    "block",
                    passed
                        .iter()
                        .map(|(ask, result)| (self.call(ask), Value::from(*result))),
                )
            },
            splice: &mut |answers| {
                let spliced = self
                    .plan
                    .splice(answers, &self.links.repairs, &self.paths.source);
                new.written = Digest::of(&spliced.text);
                new.memory = spliced.memory;
                warnings =
                    self.plan
                        .warnings(&spliced.text, &self.paths.source, &self.paths.target);
                warnings.extend(self.doubted(order, &new.memory, &spliced.text, answers));
                spliced.text
            },
        };
        let mut outcome = render::by_block(workspace, order, &mut block_order);

        let traces = |memo: Memo, record: Option<&Record>| {
            Traces::store(
                objects,
                memo.with_page(record.map(json::to_value)).file(false),
                &Default::default(),
            )
        };
        // Until the page has landed, the old record is the one that fits it.
        let unlanded = traces(memo, self.old.as_ref())?;
        let mut left = Left {
            traces: unlanded,
            ..Left::default()
        };
        if let Outcome::Rendered(output, cost) = &mut outcome {
            output.summary = Some(self.count().describe(true));
            output.warnings.extend(warnings);
            output.warnings.extend(self.links.warning.clone());
            new.memory.retire(&self.known);
            if cost.provider != Cost::SPLICE {
                new.rate = cost.is_paid().then(|| Rate::new(cost.tokens, &asks));
            }
            left.traces = traces(Memo::new(self.occasion, &[], None, false), Some(&new))?;
            left.unlanded = Some(unlanded);
        }
        Ok(Ran { outcome, left })
    }
}

impl Way for Paged {
    fn is_free(&self) -> bool {
        self.to_buy().is_empty()
    }

    fn lenders(&self) -> Vec<NodeDir> {
        let lenders = self
            .unbought()
            .into_iter()
            .filter_map(|ask| self.lent.get(&ask.key));
        lenders.cloned().collect()
    }

    /// An earlier page is restored with all that the job has learnt since, and never in place of a correction.
    fn restorable(&self, traces: Traces, objects: &Objects) -> Result<Option<Traces>> {
        let calls = traces.calls.map(|id| objects.read(id)).transpose()?;
        let Some(mut record) = calls.and_then(|calls| Memo::page::<Record>(&calls)) else {
            return Ok(Some(traces));
        };
        let before = json::to_value(&record);
        if !record.memory.go_back_from(&self.known) {
            return Ok(None);
        }
        let after = json::to_value(&record);
        if after == before || record.context != self.new.context {
            return Ok(Some(traces));
        }
        let memo = Memo::new(self.occasion, &[], None, false).with_page(Some(after));
        let traces = Traces::store(objects, memo.file(false), &Default::default())?;
        Ok(Some(traces))
    }

    /// At the rate of the blocks that were last paid for.
    fn estimate(&self, _: &Task) -> Option<Tokens> {
        let rate = self.new.rate.filter(|_| !self.is_free())?;
        Some(rate.of(&self.to_buy()))
    }

    /// The prompt, a token for three bytes of text, and more to answer in.
    fn likely_tokens(&self) -> Option<Tokens> {
        let asks = self.to_buy();
        let bytes: u64 = asks.iter().map(|ask| ask.text.len() as u64).sum();
        Some(Tokens::billed(1000 + bytes / 3, bytes / 2, 0, 0))
    }

    fn blocks(&self) -> Option<Blocks> {
        Some(self.count())
    }

    fn needs_agent(&self, task: &Task) -> bool {
        task.mount.intent().runtime.command.is_none()
    }

    fn run(&self, given: &Given) -> Result<Ran> {
        given.in_workspace(|order| self.render(given.workspace, order, &given.bundle.objects))
    }
}
