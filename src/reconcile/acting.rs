//! The actuation boundary: a render's actions are counted against its invariants, committed, and only then carried out.

use super::round::Round;
use super::visit::Settlement;
use super::{Mount, Outcome, Pass, Result, Row, scripted};
use crate::id::{Instant, NodeDir, NodeName};
use crate::ledger::{Acted, Action, Ending, Key, Outbox, Reason, Receipt, Source, Wake};
use crate::perform::Performance;
use crate::render::{self, Delivery, Scratch};
use crate::store::{self, Store, Target, Tries, Watched};
use crate::text;

/// Each try may have had its effect, so they must end.
const MAX_TRIES: u32 = 3;

/// When each of a contract's actions was listed or sent. A family's instances count together.
pub(super) type Times = Vec<(String, Instant)>;

fn dirs(store: &Store, mount: &Mount) -> Result<Vec<NodeDir>> {
    let own = mount.intent().name.dir();
    Ok(if mount.intent().family { store.instance_dirs(&own)? } else { vec![own] })
}

fn times(store: &Store, mount: &Mount, of: fn(Outbox) -> Times) -> Result<Times> {
    let mut all = Times::new();
    for dir in dirs(store, mount)? {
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
        for index in
            (0..graph.nodes().len()).filter(|index| self.settlements[*index].is_some_and(|it| it != Settlement::Held))
        {
            // One that names no action any more may still have some waiting.
            if !graph.nodes()[index].actions.is_empty() || self.has_listed.contains(&index) {
                all.extend(waiting(&mut self.store, &Mount::of(&graph, index))?);
            }
        }
        Ok(all)
    }

    /// When the contracts have changed: says which actions have lost their node.
    pub fn warn_of_orphans(&mut self) -> Result<()> {
        let nodes = self.graph.nodes();
        let named: foldhash::HashSet<_> =
            nodes.iter().filter(|node| !node.family).map(|node| node.name.dir()).collect();
        let families: Vec<_> =
            nodes.iter().filter(|node| node.family).map(|node| format!("{}@", node.name.dir())).collect();
        let is_gone = |dir: &NodeDir| {
            !named.contains(dir)
                && dir.as_str() != "@forme"
                && !families.iter().any(|family| dir.as_str().starts_with(family))
        };
        for (dir, _) in self.store.dirs()?.into_iter().filter(|(dir, _)| is_gone(dir)) {
            let count = outbox(&mut self.store, &dir)?.pending().count();
            if count > 0 {
                self.pass.observer.warn(&format!(
                    "{dir} is no node any more, so its {} will not be sent",
                    text::count(count, "waiting action")
                ));
            }
        }
        Ok(())
    }
}

fn outbox(store: &mut Store, dir: &NodeDir) -> Result<Outbox> {
    Ok(if store.standing(dir)?.has_actions { store.node(dir)?.outbox()? } else { Outbox::default() })
}

/// Those of a contract's nodes that have actions with no outcome, and how many. An instance whose member has gone is one.
pub(super) fn waiting(store: &mut Store, mount: &Mount) -> Result<Vec<(Mount, usize)>> {
    let mut all = Vec::new();
    for dir in dirs(store, mount)? {
        let outbox = outbox(store, &dir)?;
        let Some((_, listed_by)) = outbox.pending().next() else { continue };
        let key = NodeName::split(listed_by.node.as_str()).1.filter(|_| mount.is_family());
        all.push((key.map_or_else(|| mount.clone(), |key| mount.instance(key)), outbox.pending().count()));
    }
    Ok(all)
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
            let (now, standing, note) =
                (settings.now(), store.standing(&mount.dir)?, store.sent_note(&mount.dir, action));
            if standing.flaw.is_some() {
                return Ok(());
            }
            let Tries { cut_off, outcome } = note.read();
            let delivery =
                match (outcome, self.objection(mount, action, &outbox.listed_with(listed_by), listed_by, sent)?) {
                    (Some(Acted { message, .. }), _) => {
                        message.map_or(Delivery::Done, |why| Delivery::Failed(why, Vec::new()))
                    }
                    (None, Some(objection)) => objection,
                    (None, None) => self.send(mount, action, store, target, scratch)?,
                };
            let (message, stderr) = match delivery {
                Delivery::Done => (None, Vec::new()),
                Delivery::Failed(why, stderr) => (Some(why), stderr),
                Delivery::CutOff(why) if cut_off + 1 >= MAX_TRIES => {
                    (Some(format!("it was cut off {MAX_TRIES} times: {why}")), Vec::new())
                }
                Delivery::CutOff(why) => {
                    note.write(&Tries { cut_off: cut_off + 1, outcome: None })?;
                    let why = format!("the action {action} was cut off, and the next pass tries it again: {why}");
                    self.tell(Row::because(&mount.name, Outcome::Failed, why));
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
            let acted = Acted { action: action.action.clone(), key: action.key.clone(), status, message };
            note.write(&Tries { cut_off, outcome: Some(acted.clone()) })?;
            receipt.outcomes.push(acted);
            store.append(&mount.dir, &mut receipt, None)?;
            let commit = store.commit(
                target,
                &format!("prose: act for {}\n\n{summary}", text::one_line(mount.name.as_str())),
                settings,
            )?;
            note.clear();
            self.report.commit = commit.map(|(commit, _)| commit).or(self.report.commit);
            sent.push((action.action.clone(), now));
            self.tell(Row { stderr_tail: super::record::tail(&stderr), ..Row::because(&mount.name, outcome, summary) });
        }
        Ok(())
    }

    /// What may have come to stand against an action since `listed_by` passed the gate.
    fn objection(
        &self,
        mount: &Mount,
        action: &Action,
        list: &[&Action],
        listed_by: &Receipt,
        sent: &Times,
    ) -> Result<Option<Delivery>> {
        let (settings, intent) = (&self.context.settings, mount.intent());
        let (now, refuse) = (settings.now(), |why: String| Ok(Some(Delivery::Failed(why, Vec::new()))));
        if let Some(signers) = &settings.signers
            && !signers.stand_behind(listed_by, &mount.dir, intent.id.as_ref())?
        {
            return refuse("no key in prose.signers vouches for the receipt that lists it".to_owned());
        }
        if listed_by.key().contract != intent.contract_fingerprint
            && let Some(words) = render::newly_broken(intent, list, listed_by.as_of)
        {
            return refuse(format!("the list that it is in breaks an invariant: {words}"));
        }
        // After a merge, or a long wait for a clone that acts, more may be pending than a rate allows.
        let full = intent.rates().find(|(rate, _)| {
            rate.seconds.is_some() && rate.covers(&action.action) && rate.counted(sent, now).count() >= rate.most
        });
        Ok(full.map(|(_, words)| Delivery::Deferred(format!("it would break an invariant: {words}"))))
    }

    fn send(
        &self,
        mount: &Mount,
        action: &Action,
        store: &mut Store,
        target: &Target,
        scratch: &Scratch,
    ) -> Result<Delivery> {
        let (settings, mut watched) = (&self.context.settings, Watched::new(store.repo, store.root, store.tree));
        let Some(plan) = scripted::action(self.context, mount.intent(), &action.action, store, &mut watched)? else {
            return Ok(Delivery::Failed("it is no longer named under `### Shape`".to_owned(), Vec::new()));
        };
        let lacking = plan.lacking(settings);
        if !lacking.is_empty() {
            return Ok(Delivery::Deferred(lacking.join("; ")));
        }
        store.prepare_to_commit(target, &mount.dir)?;
        let (node, now, time) = (&mount.name, settings.now(), render::SCRIPT_DEADLINE);
        Ok(Performance { plan: &plan, node, now, settings, scratch, time, allowance: None }.act(action)?)
    }

    fn tell(&mut self, row: Row) {
        if row.outcome == Outcome::Failed {
            self.report.action_failed = true;
        }
        self.observer.row(&row);
        self.report.rows.push(row);
    }
}
