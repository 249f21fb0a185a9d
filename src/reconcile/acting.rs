//! The actuation boundary: a render's actions are counted against its invariants, committed, and only then carried out.

use super::round::Round;
use super::visit::Settlement;
use super::{Mount, Outcome, Pass, Result, Row, scripted};
use crate::id::{Instant, NodeDir};
use crate::ledger::{Acted, Action, Ending, Key, Outbox, Reason, Source, Wake};
use crate::perform::Performance;
use crate::render::{self, Delivery, Scratch};
use crate::store::{self, Store, Target, Watched};
use crate::text;

/// When each of a contract's actions was listed or sent. A family's instances count together.
pub(super) type Times = Vec<(String, Instant)>;

fn times(store: &Store, mount: &Mount, of: fn(Outbox) -> Times) -> Result<Times> {
    let (own, mut all) = (mount.intent().name.dir(), Times::new());
    let dirs: Vec<NodeDir> = if mount.intent().family { store.instance_dirs(&own)? } else { vec![own] };
    for dir in dirs {
        all.extend(of(store.node(&dir)?.outbox()?));
    }
    Ok(all)
}

impl Round<'_, '_> {
    /// Leaves out those that the ledger has, and says which invariant the rest would break.
    pub fn admit_actions(&mut self, mount: &Mount, actions: &mut Vec<Action>) -> Result<Option<Reason>> {
        if actions.is_empty() {
            return Ok(None);
        }
        let outbox = self.store.node(&mount.dir)?.outbox()?;
        actions.retain(|action| !outbox.knows(action));
        if !self.listings.contains_key(&mount.index) {
            self.listings.insert(mount.index, times(&self.store, mount, |outbox| outbox.listings)?);
        }
        let earlier = self.listings.entry(mount.index).or_default();
        for (rate, words) in mount.intent().rates() {
            let (new, old) =
                (actions.iter().filter(|it| rate.covers(&it.action)).count(), rate.counted(earlier, self.now).count());
            if new > 0 && new + old > rate.most {
                let message = format!(
                    "with {old} listed already, its {} would break an invariant, so none was sent: {words}",
                    text::count(new, "new action")
                );
                return Ok(Some(Reason { code: render::BROKEN.to_owned(), message, to: mount.intent().path.clone() }));
            }
        }
        earlier.extend(actions.iter().map(|it| (it.action.clone(), self.now)));
        Ok(None)
    }

    /// The nodes of this round that have actions with no outcome, and how many.
    pub fn unsent(&mut self) -> Result<Vec<(Mount, usize)>> {
        let (graph, mut all) = (self.graph.clone(), Vec::new());
        for index in (0..graph.nodes().len()).filter(|index| {
            !graph.nodes()[*index].actions.is_empty()
                && self.settlements[*index].is_some_and(|it| it != Settlement::Held)
        }) {
            for mount in self.reader.expand(Mount::of(&graph, index), &mut self.store)? {
                let count = self.store.node(&mount.dir)?.outbox()?.pending().count();
                all.extend((count > 0).then_some((mount, count)));
            }
        }
        Ok(all)
    }
}

impl Pass<'_> {
    /// Carries out what the last round left unsent, if this clone acts. Each outcome is committed at once,
    /// so that a crash repeats one action at most. Returns whether any was.
    pub fn act(&mut self) -> Result<bool> {
        let (unsent, before) = (std::mem::take(&mut self.unsent), self.report.commit);
        if unsent.is_empty() || !self.context.settings.act {
            return Ok(false);
        }
        let (target, mut store, scratch) = (self.target()?, self.store()?, Scratch::new()?);
        let mut sent = (usize::MAX, Times::new());
        for (mount, _) in &unsent {
            if sent.0 != mount.index {
                sent = (mount.index, times(&store, mount, |outbox| outbox.sendings)?);
            }
            match self.send_all(mount, &mut sent.1, &mut store, &target, &scratch) {
                Err(super::Error::Store(why @ (store::Error::Blocked(_) | store::Error::Overtaken))) => {
                    self.report.put_off = Some(format!("the actions of {} wait: {why}", mount.name));
                    break;
                }
                other => other?,
            }
        }
        self.report.interrupted |= render::interrupted();
        Ok(self.report.commit != before)
    }

    fn send_all(
        &mut self,
        mount: &Mount,
        sent: &mut Times,
        store: &mut Store,
        target: &Target,
        scratch: &Scratch,
    ) -> Result<()> {
        let (context, intent) = (self.context, mount.intent());
        let (settings, outbox) = (&context.settings, store.node(&mount.dir)?.outbox()?);
        for (action, listed_by) in outbox.pending().take_while(|_| !render::interrupted()) {
            let (now, standing) = (settings.now(), store.standing(&mount.dir)?);
            // After a merge, or a long wait for a clone that acts, more may be pending than a rate allows.
            let full = intent.rates().find(|(rate, _)| {
                rate.seconds.is_some() && rate.covers(&action.action) && rate.counted(sent, now).count() >= rate.most
            });
            let is_vouched = settings
                .signers
                .as_ref()
                .map_or(Ok(true), |signers| signers.stand_behind(listed_by, &mount.dir, intent.id.as_ref()))?;
            let plan = scripted::action(
                context,
                intent,
                &action.action,
                store,
                &mut Watched::new(store.repo, store.root, store.tree),
            )?;
            let lacking = plan.as_ref().map(|plan| plan.lacking(settings)).unwrap_or_default();
            let delivery = match (plan, full) {
                _ if standing.flaw.is_some() => return Ok(()),
                _ if !is_vouched => Delivery::Failed(
                    "no key in prose.signers vouches for the receipt that lists it".to_owned(),
                    Vec::new(),
                ),
                (None, _) => Delivery::Failed("it is no longer named under `### Shape`".to_owned(), Vec::new()),
                (_, Some((_, words))) => Delivery::Deferred(format!("it would break an invariant: {words}")),
                _ if !lacking.is_empty() => Delivery::Deferred(lacking.join("; ")),
                (Some(plan), None) => {
                    store.prepare_to_commit(target, &mount.dir)?;
                    Performance {
                        plan: &plan,
                        node: &mount.name,
                        now,
                        settings,
                        scratch,
                        time: render::SCRIPT_DEADLINE,
                        allowance: None,
                    }
                    .act(action)?
                }
            };
            let (message, stderr) = match delivery {
                Delivery::Done => (None, Vec::new()),
                Delivery::Failed(why, stderr) => (Some(why), stderr),
                Delivery::CutOff(why) => {
                    self.tell(Row::because(
                        &mount.name,
                        Outcome::Failed,
                        format!("the action {action} was cut off, and the next pass tries it again: {why}"),
                    ));
                    continue;
                }
                Delivery::Deferred(why) => {
                    self.report.put_off.get_or_insert(format!("the action {action} of {} waits: {why}", mount.name));
                    continue;
                }
            };
            let summary = text::one_line(&message.as_ref().map_or_else(
                || format!("did {action}"),
                |why| format!("the action {action} failed, and is not tried again: {why}"),
            ));
            let key = standing
                .key()
                .cloned()
                .unwrap_or(Key { contract: intent.contract_fingerprint, inputs: Default::default() });
            let mut receipt = standing.next(
                &mount.name,
                intent.id.as_ref(),
                now,
                key,
                Wake { source: Source::Clock, refs: vec![action.to_string()] },
            );
            let (status, outcome) =
                if message.is_some() { (Ending::Failed, Outcome::Failed) } else { (Ending::Done, Outcome::Acted) };
            receipt.semantic_diff.summary.clone_from(&summary);
            receipt.outcomes.push(Acted { action: action.action.clone(), key: action.key.clone(), status, message });
            store.append(&mount.dir, &mut receipt, None)?;
            let commit = store.commit(
                target,
                &format!("prose: act for {}\n\n{summary}", text::one_line(mount.name.as_str())),
                settings,
            )?;
            self.report.commit = commit.map(|(commit, _)| commit).or(self.report.commit);
            sent.push((action.action.clone(), now));
            self.tell(Row { stderr_tail: super::record::tail(&stderr), ..Row::because(&mount.name, outcome, summary) });
        }
        Ok(())
    }

    fn tell(&mut self, row: Row) {
        if row.outcome == Outcome::Failed {
            self.report.action_failed = true;
        }
        self.observer.row(&row);
        self.report.rows.push(row);
    }
}
