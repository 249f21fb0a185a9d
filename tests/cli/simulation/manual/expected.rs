//! The promises, and the little that must be remembered to check them: what was paid for, and what people wrote.

use std::collections::BTreeSet;
use std::fmt;

use super::pages::{Pages, blocks, has, home, quote, quotes, topic};
use crate::simulation::run::fail;

/// A block that the agent was asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub text: String,
    /// The earlier translation that came with it, or nothing.
    pub was: String,
}

/// What a person did to the translation of the block with this text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Work {
    pub text: String,
    pub deed: Deed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    /// They put this mark in the block.
    Corrected(String),
    /// They put this block after it.
    Added(String),
    /// They put it after the block with this text, which follows it in the source.
    MovedAfter(String),
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let block = topic(&self.text);
        let version = self.text.rsplit(' ').next().unwrap().trim_end_matches('.');
        match &self.deed {
            Deed::Corrected(mark) => write!(f, "{mark} in {block} {version}"),
            Deed::Added(note) => write!(f, "{note} after {block} {version}"),
            Deed::MovedAfter(next) => write!(f, "{block} {version} after {}", topic(next)),
        }
    }
}

impl Work {
    fn is_on(&self, page: &str) -> bool {
        match &self.deed {
            Deed::Corrected(mark) => page
                .lines()
                .any(|line| line.contains(mark) && line.contains(&self.text)),
            Deed::Added(note) => page.contains(note),
            Deed::MovedAfter(next) => page
                .split_once(next)
                .is_some_and(|(_, rest)| rest.contains(&self.text)),
        }
    }

    pub fn is_in(&self, pages: &Pages) -> bool {
        pages.values().any(|page| self.is_on(page))
    }

    /// Whether the source still has the part that it was done to. A corrected block may have been edited.
    fn has_ground(&self, sources: &Pages) -> bool {
        let Some(name) = home(sources, &self.text) else {
            return false;
        };
        match &self.deed {
            Deed::MovedAfter(next) => blocks(&sources[name])
                .windows(2)
                .any(|pair| pair == [&self.text, next]),
            _ => true,
        }
    }
}

#[derive(Clone, Default)]
pub struct Expected {
    /// In tokens, of which each block costs one.
    pub spent: usize,
    /// The texts that the job has had a translation for, and must still know.
    pub bought: BTreeSet<String>,
    /// Those of them that a pass has found gone from the source, and those that a revert put back.
    retired: BTreeSet<String>,
    /// The requests that showed the agent a person's correction.
    shown: BTreeSet<Request>,
    pub work: BTreeSet<Work>,
    /// The name and text of each source whose render a person took back. Its translation may stay behind.
    verdicts: BTreeSet<(String, String)>,
    /// The topics of the pages whose translation a person put in another order.
    pub reordered: BTreeSet<String>,
    /// The sources, as the last pass found them.
    pub seen: Pages,
    /// The sources, as the state knows them where a revert took it back. A rename is told by likeness to these.
    pub reverted: Pages,
}

impl Expected {
    /// A person's own move made `after` of `before`.
    pub fn give_up(&mut self, before: &Pages, after: &Pages) {
        self.work
            .retain(|work| work.is_in(after) || !work.is_in(before));
    }

    /// A person took back the render of this source. What `kept` lacks of it may be bought again.
    pub fn take_back(&mut self, name: &str, source: &str, kept: &Pages) {
        self.verdicts.insert((name.to_owned(), source.to_owned()));
        self.bought
            .retain(|text| has(kept, text) || (!source.contains(text) && has(&self.seen, text)));
    }

    /// A revert put translations back, as one of an earlier revert does. The published pages are the job's memory, so
    /// it knows these texts again, though `take_back` has let them go.
    pub fn restore(&mut self, before: &Pages, after: &Pages) {
        let back = after.values().flat_map(|page| quotes(page));
        self.retired
            .extend(back.filter(|text| !has(before, text)).map(str::to_owned));
    }

    pub fn lift(&mut self, name: &str, source: &str) {
        self.verdicts.remove(&(name.to_owned(), source.to_owned()));
    }

    pub fn may_be_behind(&self, name: &str, source: &str) -> bool {
        self.verdicts
            .contains(&(name.to_owned(), source.to_owned()))
    }

    /// The product has seen these sources.
    pub fn meet(&mut self, sources: &Pages) {
        let seen = std::mem::take(&mut self.seen);
        for (name, old) in seen.into_iter().chain(self.reverted.clone()) {
            let Some(new_name) = home(sources, &old).filter(|new_name| **new_name != name) else {
                continue;
            };
            // A page that was both renamed and much rewritten may count as a new one, which gets only results.
            if is_much_rewritten(&blocks(&old), &sources[new_name]) {
                self.work.retain(|work| {
                    let follows =
                        matches!(work.deed, Deed::Corrected(_)) && has(sources, &work.text);
                    follows || home(sources, &work.text) != Some(new_name)
                });
            }
        }
        let gone = self.bought.iter().filter(|text| !has(sources, text));
        self.retired.extend(gone.cloned());
        self.work.retain(|work| work.has_ground(sources));
        self.seen = sources.clone();
    }

    /// History or state was taken back, and with it what was remembered of the texts that these sources lack.
    pub fn rewind(&mut self, sources: &Pages) {
        self.bought.retain(|text| has(sources, text));
    }

    /// A block is asked for again only to show the agent a correction of its older version.
    pub fn pay(&mut self, requests: &[Request]) {
        self.spent += requests.len();
        for request in requests {
            let is_news = request.was.contains('!') && self.shown.insert(request.clone());
            let is_called_for = is_news && quote(&request.was) != Some(&request.text);
            if !self.bought.insert(request.text.clone()) && !is_called_for {
                fail("bought twice", format!("{request:?}"));
            }
        }
    }

    /// The manual says that where people changed one block on both branches, one version stands and the pass names the
    /// block. So a correction may give way there, but only to another that the page has or that the agent saw.
    pub fn settle_rivals(&mut self, warnings: &str, translations: &Pages) {
        for (name, source) in &self.seen {
            for (line, number) in source.lines().zip(1..) {
                if !warnings.contains(&format!("corrected en/{name}:{number} on two branches")) {
                    continue;
                }
                let page = translations.get(name).map_or("", String::as_str);
                let shown = self.shown.iter().filter(|it| line.contains(&it.text));
                let rivals = Vec::from_iter(page.lines().chain(shown.map(|it| it.was.as_str())));
                self.work.retain(|work| {
                    let Deed::Corrected(mark) = &work.deed else {
                        return true;
                    };
                    let block = format!("{} ", topic(&work.text));
                    let is_rival =
                        |it: &&str| it.contains(&block) && it.contains('!') && !it.contains(mark);
                    work.is_on(page) || !line.contains(&block) || !rivals.iter().any(is_rival)
                });
            }
        }
    }

    /// After a pass that deferred nothing, no translation is stale and no work is lost.
    pub fn check(&mut self, translations: &Pages) {
        for (name, source) in &self.seen {
            let page = translations.get(name).map_or("", String::as_str);
            let mut wanted = blocks(source);
            let mut found = quotes(page);
            if self.reordered.contains(topic(source)) {
                wanted.sort_unstable();
                found.sort_unstable();
            }
            if wanted != found && !self.may_be_behind(name, source) {
                fail(
                    "stale",
                    format!("en/{name} is\n{source}and fr/{name} is\n{page}"),
                );
            }
        }
        self.reverted.retain(|name, old| {
            let page = translations.get(name);
            page.is_some_and(|page| quotes(page) == blocks(old))
        });
        for (name, page) in translations {
            let is_edited = page.contains('!') || self.reordered.contains(topic(page));
            if !self.seen.contains_key(name) && !is_edited && self.verdicts.is_empty() {
                fail("orphan", format!("fr/{name} has no source"));
            }
        }
        for work in self.work.clone() {
            let name = home(&self.seen, &work.text).unwrap();
            let page = translations.get(name).map_or("", String::as_str);
            let is_kept = if self.may_be_behind(name, &self.seen[name]) {
                // Work on a page whose first render was taken back waits in state, and is checked once the page is back.
                work.is_in(translations) || page.is_empty()
            } else {
                work.is_on(page)
            };
            if is_kept {
                continue;
            }
            if !self.was_passed_on(&work)
                && !self.has_gone_back(&work)
                && !self.is_left_behind(&work, &self.seen[name], translations)
            {
                fail("lost", format!("{work}, and fr/{name} is\n{page}"));
            }
            self.work.remove(&work);
        }
    }

    /// A correction ends when its block is asked for in another version, with the correction shown.
    fn was_passed_on(&self, work: &Work) -> bool {
        let Deed::Corrected(mark) = &work.deed else {
            return false;
        };
        self.shown
            .iter()
            .any(|request| request.was.contains(mark) && request.text != work.text)
    }

    /// A correction is retired when its block goes back to a version that the job remembers.
    fn has_gone_back(&self, work: &Work) -> bool {
        let is_back = |text: &String| topic(text) == topic(&work.text) && has(&self.seen, text);
        matches!(work.deed, Deed::Corrected(_))
            && !has(&self.seen, &work.text)
            && self.retired.iter().any(is_back)
    }

    /// A page that was both renamed and much rewritten may count as a new one, which gets only results. A correction of
    /// a text that it lacks is none, and stays in the old page.
    fn is_left_behind(&self, work: &Work, source: &str, translations: &Pages) -> bool {
        matches!(work.deed, Deed::Corrected(_))
            && !has(&self.seen, &work.text)
            && translations.iter().any(|(name, page)| {
                !self.seen.contains_key(name)
                    && work.is_on(page)
                    && is_much_rewritten(&quotes(page), source)
            })
    }

    /// Takes in what happened in a clone since it parted from this history at `base`.
    pub fn join(&mut self, base: &Self, theirs: &Self) {
        self.spent += theirs.spent - base.spent;
        self.bought = merged(&base.bought, &self.bought, &theirs.bought);
        self.work = merged(&base.work, &self.work, &theirs.work);
        self.retired.extend(theirs.retired.iter().cloned());
        self.shown.extend(theirs.shown.iter().cloned());
    }
}

fn is_much_rewritten(old: &[&str], page: &str) -> bool {
    let new = blocks(page);
    let same = new.iter().filter(|text| old.contains(text)).count();
    same * 3 < new.len().max(old.len()) * 2
}

/// What both sides have, and what either has gained.
fn merged<T: Ord + Clone>(
    base: &BTreeSet<T>,
    ours: &BTreeSet<T>,
    theirs: &BTreeSet<T>,
) -> BTreeSet<T> {
    let is_kept = |it: &&T| !base.contains(it) || (ours.contains(it) && theirs.contains(it));
    ours.union(theirs).filter(is_kept).cloned().collect()
}
