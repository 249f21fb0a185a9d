//! A budget, together with what the ledgers say was spent in the last day.

use std::sync::Arc;

use super::spenders::Spenders;
use super::{Context, Kept, OwnSpend, Result};
use crate::pure::id::Instant;
use crate::pure::ledger::{Cost, Receipt};
use crate::pure::plan::{Amount, Budget, Neighbours};
use crate::store::{Log, Snapshot};

pub struct DailySpend<'a> {
    context: &'a Context,
    pub budget: Arc<Budget>,
    /// The command that spends from it, if that writes no receipts.
    command: Option<&'static str>,
    /// Whether it shares the day's caps with the commands that run beside it. A survey spends nothing, and does not.
    pub is_shared: bool,
}

impl<'a> DailySpend<'a> {
    pub fn new(context: &'a Context) -> Self {
        Self {
            context,
            budget: context.settings.budget().into(),
            command: None,
            is_shared: false,
        }
    }

    /// What is spent from it is noted as this clone's own.
    pub fn own(context: &'a Context, command: &'static str) -> Self {
        let mut daily_spend = Self::new(context);
        daily_spend.command = Some(command);
        daily_spend.is_shared = true;
        daily_spend
    }

    /// The budget, ready to be asked what is left. The ledgers are read only if there is a daily cap.
    pub fn counted(&self, store: &Snapshot) -> Result<&Budget> {
        self.note();
        if self.budget.lacks_day() {
            if self.command.is_some() && self.context.settings.caps.per_day.is_some() {
                super::lock::wait_to_spend(&self.context.repo)?;
            }
            if self.is_shared {
                // A git directory that cannot be written to leaves it with the ledgers alone.
                self.budget.join(|| {
                    Some(Box::new(Spenders::join(self.context).ok()?) as Box<dyn Neighbours>)
                });
            }
            let since = self.context.settings.now().plus(-Instant::DAY);
            self.budget
                .count_day(|| spent_since(self.context, store, since, &self.budget))?;
        }
        Ok(&self.budget)
    }

    /// The same for work that is not expected to cost anything, for which a default is no reason to read the ledgers.
    pub fn counted_if_capped(&self, store: &Snapshot) -> Result<&Budget> {
        if self.context.settings.caps.per_day.is_some() {
            self.counted(store)
        } else {
            Ok(&self.budget)
        }
    }

    /// For a question of a pass that was paid for and not answered, and so gets no receipt.
    pub fn note_unrecorded(&self, cost: Cost) {
        self.budget.count(&cost);
        if self.command.is_none() {
            OwnSpend::add(self.context, OwnSpend::COMPILE, vec![cost]);
        }
    }

    fn note(&self) {
        let costs = self.budget.take_costs();
        if let Some(command) = self.command {
            OwnSpend::add(self.context, command, costs);
            self.budget.all_recorded();
        }
    }
}

impl Drop for DailySpend<'_> {
    fn drop(&mut self) {
        self.note();
    }
}

/// What was spent after an instant: in every ledger, on whichever side of a merge, in the kept renders
/// that no ledger has, and by this clone's other commands.
fn spent_since(
    context: &Context,
    store: &Snapshot,
    since: Instant,
    budget: &Budget,
) -> Result<Amount> {
    let mut spent = Amount::default();
    let mut seen = foldhash::HashSet::default();
    let mut add = |receipt: &Receipt| {
        if receipt.as_of > since && seen.insert(receipt.attempt()) {
            spent = spent + budget.amount_of(&receipt.cost);
        }
    };
    for (dir, _) in store.dirs()? {
        if store
            .standing(&dir)?
            .tip
            .is_none_or(|(_, as_of)| as_of <= since)
        {
            continue;
        }
        let files = store.node(&dir)?;
        for file in files.log_files(Log::Receipts)?.into_iter().rev() {
            let mut any_recent = false;
            files.scan(&[file], Receipt::parse, |receipt| {
                any_recent |= receipt.as_of > since;
                add(&receipt);
            })?;
            if !any_recent {
                break;
            }
        }
    }
    Kept::load(context)?
        .receipts()?
        .iter()
        .chain(&OwnSpend::load(context, store)?)
        .for_each(add);
    Ok(spent)
}
