//! Tells a pass's news once: to `prose.notify`, and for `-q` in the report.
//!
//! The record is saved before the command runs and again after it, so a crash in between repeats one message at most.

use super::news::{Item, Newsroom};
use crate::graph;
use crate::local::{Context, KeptRecord, Teller, Told};
use crate::pass::Result;
use crate::pass::report::Outcome;
use crate::pass::request::Request;
use crate::pass::state::Pass;
use crate::pure::news::Record;
use crate::render;
use crate::store::{self, Overlay};

impl Pass<'_> {
    /// Before the first round: notes what counts as old if there is no record of news, and what `-q` need not repeat.
    pub(in crate::pass) fn note_old_news(&mut self, requests: &[Request]) -> Result<()> {
        if self.has_begun || !self.context.settings.has_listener() {
            return Ok(());
        }
        self.began_at = match self.destination.branch().and_then(|branch| branch.tip()) {
            Err(store::Error::Blocked(_)) => None,
            tip => tip?,
        };
        if self.context.settings.prints_news && !requests.iter().any(|request| request.retry) {
            let kept = Told::of(self.context).load(None)?.unwrap_or_default();
            self.known_troubles = kept.record.conditions.into_keys().collect();
        }
        Ok(())
    }

    /// After the last round, and with `--sync` after the push. Says who was to tell.
    pub fn tell_news(&mut self, requests: &[Request]) -> Result<Teller> {
        let context = self.context;
        if !context.settings.has_listener() || self.report.interrupted {
            return Ok(Teller::Us);
        }
        let mut store = match self.destination.branch().and_then(|it| it.snapshot()) {
            Err(store::Error::Blocked(_)) => return Ok(Teller::Us),
            snapshot => Overlay::from(snapshot?),
        };
        let graph = graph::current(context, &mut store)?;
        let is_whole = requests.iter().any(|request| request.nodes.is_none());
        let newsroom = Newsroom {
            store: &store,
            graph: &graph,
            report: &self.report,
            is_whole,
        };
        let told = Told::of(context);
        told.note_caught_up(None)?;
        // A pass that only prints must not use up news which another runner would send.
        let shares = context.settings.notify.is_some();
        let load = || {
            let shared = shares.then(|| self.destination.shared_news());
            Ok::<_, crate::pass::Error>(told.load(shared.transpose()?.flatten())?)
        };
        let mut before = load()?;
        let mut news = self.gather(&newsroom, before.clone())?;
        let has_work = news.kept != before.clone().unwrap_or_default()
            || !news.items.is_empty()
            || (shares && !news.kept.record.untold.is_empty());
        let mut teller = Teller::Us;
        if shares && has_work {
            teller = self.destination.claim_news();
            let latest = load()?;
            if latest != before {
                before = latest;
                news = self.gather(&newsroom, before.clone())?;
            }
        }
        match teller {
            Teller::Us | Teller::Alone => {}
            Teller::Another | Teller::Behind => return Ok(teller),
            Teller::Each => news.items.retain(|item| self.has_rendered(item)),
        }
        let News { mut kept, items } = news;
        if has_work {
            self.hand_over(&told, &mut kept, items, teller)?;
        }
        if shares && has_work && teller == Teller::Us {
            let newsroom = Newsroom {
                store: &store,
                graph: &graph,
                report: &self.report,
                is_whole,
            };
            let commit = told.to_share(&newsroom.for_others(&kept.record)?)?;
            if self.destination.share_news(commit) {
                kept.follows = Some(commit);
            }
        }
        if has_work || before.is_some() {
            told.save(&kept)?;
        }
        told.note_caught_up(kept.record.untold.is_empty().then_some(store.tree))?;
        Ok(teller)
    }

    /// Gives the items to whoever listens. What the command does not take stays in the record.
    fn hand_over(
        &mut self,
        told: &Told,
        kept: &mut KeptRecord,
        items: Vec<Item>,
        teller: Teller,
    ) -> Result<()> {
        let Context { repo, settings, .. } = self.context;
        if settings.prints_news {
            let printed = items.iter().filter(|item| !item.is_error);
            self.report.news.extend(printed.map(|it| it.text.clone()));
        }
        let Some(command) = &settings.notify else {
            return Ok(());
        };
        let texts: Vec<_> = items.into_iter().map(|it| it.text).collect();
        match teller {
            Teller::Alone => kept.record.add_private(texts),
            _ => kept.record.add_untold(texts),
        }
        if kept.record.untold.is_empty() {
            return Ok(());
        }
        told.save(kept)?;
        match render::notify(command, &kept.record.message(), repo.top(), settings) {
            Ok(()) => kept.record.note_all_told(),
            Err(why) => self.report.problems.push(format!(
                "prose.notify {why}; the news is kept, and the next pass tries again"
            )),
        }
        Ok(())
    }

    fn gather(&self, newsroom: &Newsroom, kept: Option<KeptRecord>) -> Result<News> {
        let mut kept = match kept {
            Some(kept) => kept,
            None => {
                let store = self.context.snapshot_at(self.began_at)?;
                let at_first = Newsroom {
                    store: &store,
                    ..*newsroom
                };
                let marks = at_first.marks()?.into_iter();
                let record = Record {
                    marks: marks.map(|(mount, mark)| (mount.name, mark)).collect(),
                    ..Record::default()
                };
                KeptRecord {
                    record,
                    follows: None,
                }
            }
        };
        let items = newsroom.advance(&mut kept.record)?;
        Ok(News { kept, items })
    }

    /// Whether this pass made the attempt that an item is about.
    fn has_rendered(&self, item: &Item) -> bool {
        self.report.rows.iter().any(|row| {
            let is_attempt = row.cause.is_some() && !row.is_standing();
            row.node == item.node && (is_attempt || row.is_action || row.outcome == Outcome::Held)
        })
    }
}

/// The record once it is up to date, and what was new to it.
struct News {
    kept: KeptRecord,
    items: Vec<Item>,
}
