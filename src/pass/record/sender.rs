//! Carries out the actions that are committed. Each outcome is committed at once, so that a crash repeats one action at most.

use crate::graph::{self, Mount};
use crate::local::{Branch, Kept, SentNote, Tries, Uncommitted};
use crate::pass::facts::actions::{Times, dirs, lister, outbox, times};
use crate::pass::report::tail;
use crate::pass::{Error, Outcome, Pass, Request, Result, Row, Work};
use crate::pure::id::NodeName;
use crate::pure::ledger::{Acted, Action, Ending, Outbox, Receipt, Source, Wake};
use crate::pure::plan::Blocked;
use crate::pure::text;
use crate::render::perform::Performance;
use crate::render::{self, Delivery, Scratch};
use crate::store::{self, Overlay, Transaction, trust};

/// Each try may have had its effect, so they must end.
const MAX_TRIES: u32 = 3;

#[derive(Default)]
pub struct Acting {
    pub has_acted: bool,
    /// The branch got a commit of another's meanwhile.
    pub was_overtaken: bool,
}

struct Sender<'p, 'a> {
    pass: &'p mut Pass<'a>,
    branch: Branch<'a>,
    transaction: Transaction<'a>,
    scratch: Scratch,
    /// When the actions of the present contract were sent.
    sent: Times,
    acting: Acting,
}

/// What came of trying an action.
enum Tried {
    /// With its standard error.
    Ended(Acted, Vec<u8>),
    CutOff(String),
    Waits(String),
}

impl Pass<'_> {
    /// If this clone acts: carries out what the last round left unsent, and the failed actions that `requests` retry.
    pub fn act(&mut self, requests: &[Request]) -> Result<Acting> {
        let mut mounts = std::mem::take(&mut self.unsent);
        let retries = requests.iter().any(|request| request.retry);
        let has_work = self.context.settings.act && (retries || !mounts.is_empty());
        let (true, Ok(branch)) = (has_work, self.destination.branch()) else {
            return Ok(Acting::default());
        };
        if retries {
            mounts.extend(to_retry(&branch, requests)?);
        }
        mounts.sort_by(|a, b| (a.index, &a.dir).cmp(&(b.index, &b.dir)));
        mounts.dedup_by(|a, b| a.dir == b.dir);
        let transaction = Transaction::begin(branch.snapshot()?);
        let acting = Acting::default();
        let mut sender = Sender {
            pass: self,
            branch,
            transaction,
            scratch: Scratch::new()?,
            sent: Times::new(),
            acting,
        };
        let mut contract = None;
        for mount in &mounts {
            if contract.replace(mount.index) != Some(mount.index) {
                sender.sent = times(&sender.transaction, mount, Outbox::sendings)?;
                sender.sent.extend(sender.sent_elsewhere(mount)?);
            }
            match sender.send_all(mount, asks_retry(requests, mount)) {
                Err(Error::Store(why @ (store::Error::Blocked(_) | store::Error::Overtaken))) => {
                    sender.pass.report.put_off =
                        Some(format!("the actions of {} wait: {why}", mount.name));
                    break;
                }
                other => other?,
            }
        }
        sender.pass.report.interrupted |= render::interrupted();
        sender.acting.was_overtaken &= !sender.pass.report.interrupted;
        Ok(sender.acting)
    }
}

impl Sender<'_, '_> {
    /// When this clone sent those of a contract's actions that the branch knows nothing of, as after a reset.
    fn sent_elsewhere(&self, mount: &Mount) -> Result<Times> {
        let context = self.pass.context;
        let mut times = Times::new();
        let Some(span) = mount
            .intent()
            .rates()
            .filter_map(|(rate, _)| rate.seconds)
            .max()
        else {
            return Ok(times);
        };
        let since = context.settings.now().plus(-span.cast_signed());
        let contract = mount.intent().name.dir();
        let mut notes = SentNote::all(context)?;
        notes.retain(|(dir, _, as_of)| {
            *as_of > since && NodeName::split(dir.as_str()).0 == contract.as_str()
        });
        notes.sort_by(|a, b| a.0.cmp(&b.0));
        for notes in notes.chunk_by(|a, b| a.0 == b.0) {
            let outbox = self.transaction.node(&notes[0].0)?.outbox()?;
            for (_, Acted { action, key, .. }, as_of) in notes.iter().cloned() {
                let action = Action {
                    action,
                    key,
                    arguments: Default::default(),
                };
                if !outbox.knows(&action) {
                    times.push((action.action, as_of));
                }
            }
        }
        Ok(times)
    }

    fn send_all(&mut self, mount: &Mount, retry: bool) -> Result<()> {
        let outbox = self.transaction.node(&mount.dir)?.outbox()?;
        let accepted = self
            .branch
            .source()?
            .map(|source| source.node(&mount.dir)?.outbox())
            .transpose()?;
        for (action, listed_by) in outbox.listed() {
            // Its arguments must be the accepted ones too, since a receipt on the side branch may list others.
            if accepted
                .as_ref()
                .is_some_and(|accepted| accepted.listed().iter().all(|(it, _)| it != action))
            {
                continue;
            }
            if render::interrupted() || self.transaction.standing(&mount.dir)?.flaw.is_some() {
                break;
            }
            let ending = outbox.ending(action);
            if ending.is_some() && !(retry && may_retry(&outbox, action)) {
                continue;
            }
            // For a rate, a retry takes the place of the try that failed.
            let earlier = ending.map(|ended| (action.action.clone(), ended.as_of));
            let mut others = self.sent.clone();
            if let Some(at) = others.iter().position(|it| Some(it) == earlier.as_ref()) {
                others.swap_remove(at);
            }
            let objection = self.objection(
                mount,
                action,
                &outbox.listed_with(listed_by),
                listed_by,
                &others,
            )?;
            if ending.is_some() && matches!(objection, Some(Tried::Ended(..))) {
                continue;
            }
            match self.deliver(mount, action, objection, retry)? {
                Tried::Ended(acted, stderr) => {
                    let row = self.record(mount, acted, action)?;
                    others.push((action.action.clone(), self.pass.context.settings.now()));
                    self.sent = others;
                    self.pass.destination.landed(Some((mount, action)));
                    self.tell(Row {
                        stderr_tail: tail(&stderr),
                        ..row
                    });
                }
                Tried::CutOff(why) => {
                    let next = if ending.is_some() {
                        "`--retry`"
                    } else {
                        "the next pass"
                    };
                    let why = format!(
                        "the action {action} was cut off, and {next} tries it again: {why}"
                    );
                    self.tell(Row::because(&mount.name, Outcome::Failed, why));
                }
                Tried::Waits(why) => {
                    self.pass.report.put_off.get_or_insert(format!(
                        "the action {action} of {} waits: {why}",
                        mount.name
                    ));
                }
            }
        }
        Ok(())
    }

    /// Runs the action, unless this clone has done so before or there is an objection, and remembers how it went.
    fn deliver(
        &mut self,
        mount: &Mount,
        action: &Action,
        objection: Option<Tried>,
        retry: bool,
    ) -> Result<Tried> {
        let context = self.pass.context;
        let store = &self.transaction;
        let Some(mut note) = SentNote::open(context, &mount.dir, action)? else {
            return Ok(Tried::Waits(
                "a pass in another work tree is carrying it out".to_owned(),
            ));
        };
        let Tries {
            cut_off, outcome, ..
        } = note.read()?;
        if let Some(outcome) = outcome.filter(|outcome| outcome.status == Ending::Done || !retry) {
            return Ok(Tried::Ended(outcome, Vec::new()));
        } else if let Some(objection) = objection {
            return Ok(objection);
        }
        let mut accepted = context.watched(store.source_tree.unwrap_or(store.tree));
        let Some(callables) = graph::action(
            context,
            mount.intent(),
            &action.action,
            store,
            &mut accepted,
        )?
        else {
            let cancelled = outcome_of(
                action,
                Some("it is no longer named under `### Shape`".to_owned()),
            );
            return Ok(Tried::Ended(
                Acted {
                    cancelled: true,
                    ..cancelled
                },
                Vec::new(),
            ));
        };
        let settings = &context.settings;
        let time = render::SCRIPT_DEADLINE;
        let lacking = callables.lacking(settings);
        if !lacking.is_empty() {
            return Ok(Tried::Waits(lacking.join("; ")));
        }
        self.branch.check_before_work()?;
        if Uncommitted::new(context, self.branch.is_head).in_state(store, &mount.dir)? {
            return Err(
                store::Error::from(Blocked::InTheWay(vec![context.root.node(&mount.dir)])).into(),
            );
        }
        Kept::load(context)?.prepare()?;
        if let Err(why) = self
            .pass
            .destination
            .admit(Work::Action(mount, action, time))
        {
            return Ok(Tried::Waits(why));
        }
        let node = &mount.name;
        let now = settings.now();
        let scratch = &self.scratch;
        let tried = match (Performance {
            run_context: None,
            gates: None,
            slots: &Default::default(),
            callables: &callables,
            node,
            now,
            settings,
            scratch,
            time,
            budget: &self.pass.daily_spend.budget,
        })
        .act(action)?
        {
            Delivery::Done => Tried::Ended(outcome_of(action, None), Vec::new()),
            Delivery::Failed(why, stderr) => Tried::Ended(outcome_of(action, Some(why)), stderr),
            Delivery::CutOff(why) if cut_off + 1 >= MAX_TRIES => {
                failed(action, format!("it was cut off {MAX_TRIES} times: {why}"))
            }
            Delivery::CutOff(why) => Tried::CutOff(why),
            Delivery::Deferred(why) => Tried::Waits(why),
        };
        match &tried {
            Tried::Ended(acted, _) => note.write(&Tries {
                cut_off: 0,
                outcome: Some(acted.clone()),
                ended: Some((mount.dir.clone(), now)),
            })?,
            Tried::CutOff(_) => note.write(&Tries {
                cut_off: cut_off + 1,
                ..Tries::default()
            })?,
            Tried::Waits(_) => {}
        }
        Ok(tried)
    }

    /// Commits the receipt of an outcome.
    fn record(&mut self, mount: &Mount, acted: Acted, action: &Action) -> Result<Row> {
        let outcome = if acted.message.is_some() {
            Outcome::Failed
        } else {
            Outcome::Acted
        };
        let summary = text::one_line(&match &acted.message {
            None => format!("did {action}"),
            Some(why) if acted.cancelled => format!("the action {action} is not sent: {why}"),
            Some(why) => format!(
                "the action {action} failed, and is not tried again without `--retry`: {why}"
            ),
        });
        let standing = self.transaction.standing(&mount.dir)?;
        let mut receipt = mount.receipt(
            &standing,
            self.pass.context.settings.now(),
            Wake::by(Source::Clock, action),
        );
        receipt.semantic_diff.summary.clone_from(&summary);
        receipt.outcomes.push(acted);
        self.transaction.append(&mount.dir, &mut receipt, None)?;
        let message = format!(
            "prose: act for {}\n\n{summary}",
            text::one_line(mount.name.as_str())
        );
        if let Some(landed) = self.branch.commit(&mut self.transaction, &message)? {
            self.pass.report.commit = Some(landed.commit);
            self.acting.has_acted = true;
            self.acting.was_overtaken |= landed.was_overtaken;
        }
        Ok(Row::because(&mount.name, outcome, summary))
    }

    /// What may have come to stand against an action since `listed_by` passed the gate.
    fn objection(
        &self,
        mount: &Mount,
        action: &Action,
        list: &[&Action],
        listed_by: &Receipt,
        sent: &Times,
    ) -> Result<Option<Tried>> {
        let settings = &self.pass.context.settings;
        let intent = mount.intent();
        let now = settings.now();
        let refuse = |why: String| Ok(Some(failed(action, why)));
        if let Some(signers) = &settings.signers
            && !trust::stand_behind(signers, listed_by, &mount.dir, intent.id.as_ref())?
        {
            return refuse(
                "no key in prose.signers vouches for the receipt that lists it".to_owned(),
            );
        }
        if listed_by.key().contract != intent.contract_fingerprint
            && let Some(words) = render::newly_broken(intent, list, listed_by.as_of)
        {
            return refuse(format!(
                "the list that it is in breaks an invariant: {words}"
            ));
        }
        // After a merge, or a long wait for a clone that acts, more may be pending than a rate allows.
        let full = intent.rates().find(|(rate, _)| {
            rate.seconds.is_some()
                && rate.covers(&action.action)
                && rate.counted(sent, now).count() >= rate.most
        });
        Ok(full.map(|(_, words)| Tried::Waits(format!("it would break an invariant: {words}"))))
    }

    fn tell(&mut self, row: Row) {
        self.pass.report.action_failed |= row.outcome == Outcome::Failed;
        self.pass.tell(Row {
            is_action: true,
            ..row
        });
    }
}

fn outcome_of(action: &Action, failure: Option<String>) -> Acted {
    let status = if failure.is_some() {
        Ending::Failed
    } else {
        Ending::Done
    };
    Acted {
        action: action.action.clone(),
        key: action.key.clone(),
        status,
        message: failure,
        cancelled: false,
    }
}

fn failed(action: &Action, why: String) -> Tried {
    Tried::Ended(outcome_of(action, Some(why)), Vec::new())
}

/// Whether `--retry` sends the action again: it failed, and not because a person cancelled it.
fn may_retry(outbox: &Outbox, action: &Action) -> bool {
    let outcome = outbox.ending(action).map(|ended| &ended.outcome);
    outcome.is_some_and(|it| it.status == Ending::Failed && !it.cancelled)
}

/// Whether a request with `--retry` covers all nodes, or names this one or its family.
fn asks_retry(requests: &[Request], mount: &Mount) -> bool {
    let means_it = |name: &NodeName| {
        let named = Mount::named(&mount.graph, name.as_str());
        named.is_ok_and(|named| {
            named.dir == mount.dir || (named.is_family() && named.index == mount.index)
        })
    };
    requests.iter().any(|request| {
        request.retry
            && request
                .nodes
                .as_ref()
                .is_none_or(|names| names.iter().any(means_it))
    })
}

/// The nodes with failed actions that these requests ask to retry.
fn to_retry(branch: &Branch, requests: &[Request]) -> Result<Vec<Mount>> {
    let mut store = Overlay::from(branch.snapshot()?);
    let graph = graph::current(branch.context, &mut store)?;
    let mut all = Vec::new();
    for mount in Mount::all(&graph) {
        if mount.intent().hold().is_some() || mount.intent().actions.is_empty() {
            continue;
        }
        for dir in dirs(&store, &mount)? {
            let outbox = outbox(&store, &dir)?;
            let failed = outbox
                .listed()
                .iter()
                .find(|(action, _)| may_retry(&outbox, action));
            all.extend(
                failed
                    .map(|(_, listed_by)| lister(&mount, listed_by))
                    .filter(|it| asks_retry(requests, it)),
            );
        }
    }
    Ok(all)
}
