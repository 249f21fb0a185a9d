//! Works out which commits each page of a job has yet to be given.
//!
//! A page's token is that of its last render, with each such commit hashed into it. So a wake stays until a render
//! has taken it, and it does not matter how many commits a pass finds.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::chooser::{Choice, Chooser};
use super::code::{Code, Named};
use super::history::{self, Since, Stretch};
use super::input::{Changes, seen_commit};
use crate::graph::Mount;
use crate::host::git::{File, Oid};
use crate::local::ViewCache;
use crate::pass::Result;
use crate::pass::facts::viewed::Viewer;
use crate::pure::compile::FileSlot;
use crate::pure::id::{Digest, Slot, Token};
use crate::pure::ledger::{Key, Standing};
use crate::pure::view::View;
use crate::store::{Judged, Mark, SeenCommit, Snapshot};

/// For one contract, at one commit.
pub struct Judge {
    chooser: Chooser,
    slot: Slot,
    head: Oid,
    code: Arc<Code>,
    /// The record of the job's latest render.
    latest: Arc<Judged>,
    /// By the commits of a mark.
    stretches: HashMap<Vec<Oid>, Arc<Since>>,
    /// What each render of this pass records.
    marks: Arc<Vec<Mark>>,
}

struct Verdict {
    token: Token,
    wakes: Vec<Arc<Choice>>,
    is_lost: bool,
    lacks_history: bool,
    /// Unless the page is settled: how it is listed as it stands, and the mark that it was judged from.
    start: Option<(String, Mark)>,
}

impl Verdict {
    fn settled(token: Token) -> Self {
        Self {
            token,
            wakes: Vec::new(),
            is_lost: false,
            lacks_history: false,
            start: None,
        }
    }

    fn take_in(&mut self, what: impl std::fmt::Display) {
        self.token = Token::of(Digest::of(format!("{} {what}", self.token)));
    }
}

impl Judge {
    /// `head` is the commit whose code counts.
    pub fn new(
        family: &Mount,
        members: &[Mount],
        head: Oid,
        store: &Snapshot,
        views: &mut ViewCache,
    ) -> Result<Self> {
        let chooser = Chooser::new(family);
        let code = Code::new(chooser.listing(store, store.objects().commit(head)?.tree)?);
        views.keep(&code.with_grammar.files);
        let slot = code.all.slot.clone();
        let mut judge = Self {
            latest: latest(members, &slot, store)?.into(),
            code: code.into(),
            stretches: HashMap::default(),
            marks: Arc::default(),
            chooser,
            slot,
            head,
        };
        judge.marks = judge.marks(members, store, views)?.into();
        Ok(judge)
    }

    /// The present mark, and then the earlier ones that pages which are due must still be judged from.
    fn marks(
        &mut self,
        members: &[Mount],
        store: &Snapshot,
        views: &mut ViewCache,
    ) -> Result<Vec<Mark>> {
        let mut present = Mark {
            code: self.code.all.token.clone(),
            commits: history::trail(store, self.head)?,
            settled: Vec::new(),
        };
        let mut earlier = BTreeMap::new();
        for member in members {
            let verdict = self.verdict(member, store, views)?;
            if !verdict.lacks_history {
                let page = member.key().unwrap_or_default();
                present.settled.push(Judged::entry(page, &verdict.token));
            }
            if let Some((entry, mark)) = verdict.start {
                earlier
                    .entry(mark.commits.clone())
                    .or_insert(mark)
                    .settled
                    .push(entry);
            }
        }
        let mut marks = Vec::from_iter(std::iter::once(present).chain(earlier.into_values()));
        marks.iter_mut().for_each(|mark| mark.settled.sort());
        Ok(marks)
    }

    pub fn changes(
        &mut self,
        page: &Mount,
        store: &Snapshot,
        views: &mut ViewCache,
    ) -> Result<Changes> {
        let verdict = self.verdict(page, store, views)?;
        Ok(Changes {
            slot: self.slot.clone(),
            token: verdict.token,
            page: page.key().unwrap_or_default().to_owned(),
            wakes: verdict.wakes,
            is_lost: verdict.is_lost,
            lacks_history: verdict.lacks_history,
            code: self.code.clone(),
            named: None,
            generation: self.latest.generation + 1,
            marks: self.marks.clone(),
        })
    }

    /// Has a render get what its page names of the code.
    pub fn show_code(
        &mut self,
        changes: &mut Changes,
        page: &File,
        store: &Snapshot,
        viewer: &mut Viewer,
    ) -> Result<()> {
        let slot = FileSlot::new(self.slot.to_string(), false, 0);
        let listing = self.code.with_grammar.clone();
        let declarations = viewer.view(store, &slot, &View::Api, listing, Some(page))?;
        let words = self.chooser.words(store, std::slice::from_ref(page))?.pop();
        changes.named = words.map(|page| Named { declarations, page });
        Ok(())
    }

    fn verdict(
        &mut self,
        page: &Mount,
        store: &Snapshot,
        views: &mut ViewCache,
    ) -> Result<Verdict> {
        let path = page.key().unwrap_or_default();
        let standing = store.standing(&page.dir)?;
        let token_in = |key: &Key| key.token(self.slot.as_str()).cloned();
        let rendered = standing.last_key().and_then(token_in);
        let rejected = standing.rejected.as_ref().and_then(|it| token_in(&it.key));
        let Some(last) = rendered.clone().or(rejected.clone()) else {
            // A first render checks the page against the code as it stands.
            return Ok(Verdict::settled(Token::of(Digest::of("changes"))));
        };
        let own = || Judged::recorded(store.node(&page.dir)?, &self.slot);
        let start_in = |judged: &Judged, token: &Token| {
            let mark = judged.mark_of(&Judged::entry(path, token))?;
            Some((token.clone(), without_pages(mark)))
        };
        let mut tokens = rendered.iter().chain(&rejected);
        let mut start = tokens.find_map(|token| start_in(&self.latest, token));
        if start.is_none() {
            start = own()?.and_then(|own| start_in(&own, &last));
        }
        if start.is_none() && rendered.is_none() {
            start = self
                .mark_of_rejection(&standing, store)?
                .map(|mark| (last.clone(), mark));
        }
        let Some((token, mark)) = start else {
            return Ok(self.lost(Verdict::settled(last)));
        };
        let mut verdict = Verdict::settled(token.clone());
        if mark.code == self.code.all.token {
            return Ok(verdict);
        }
        match &*self.since(&mark, store)? {
            Since::Shallow => verdict.lacks_history = true,
            Since::Lost => verdict = self.lost(verdict),
            Since::Found(stretch) => self.follow(&mut verdict, page, stretch, store, views)?,
        }
        // What a person has rejected is not waited for.
        let is_due = verdict.token != token && Some(&verdict.token) != rejected.as_ref();
        if is_due || verdict.lacks_history {
            verdict.start = Some((Judged::entry(path, &token), mark));
        }
        Ok(verdict)
    }

    /// A first render that was taken back has left no record, so only the time says what code it saw.
    fn mark_of_rejection(&self, standing: &Standing, store: &Snapshot) -> Result<Option<Mark>> {
        let time = standing.rejected.as_ref().map_or(0, |it| it.as_of.unix());
        let Some(commit) = history::as_of(store, self.head, time)? else {
            return Ok(None);
        };
        let tree = store.objects().commit(commit)?.tree;
        Ok(Some(Mark {
            code: self.chooser.listing(store, tree)?.token,
            commits: history::trail(store, commit)?,
            settled: Vec::new(),
        }))
    }

    fn lost(&self, mut verdict: Verdict) -> Verdict {
        verdict.take_in(&self.code.all.token);
        verdict.is_lost = true;
        verdict
    }

    fn since(&mut self, mark: &Mark, store: &Snapshot) -> Result<Arc<Since>> {
        if let Some(known) = self.stretches.get(&mark.commits) {
            return Ok(known.clone());
        }
        let since = Arc::new(history::since(store, &mark.commits, self.head)?);
        self.stretches.insert(mark.commits.clone(), since.clone());
        Ok(since)
    }

    /// Takes in the commits that concern a page. After a rebase, its renders have been given some of them already.
    fn follow(
        &mut self,
        verdict: &mut Verdict,
        page: &Mount,
        stretch: &Stretch,
        store: &Snapshot,
        views: &mut ViewCache,
    ) -> Result<()> {
        let mut seen = Vec::new();
        if !stretch.rewritten.is_empty() {
            let own = Judged::recorded(store.node(&page.dir)?, &self.slot)?;
            seen = own.map(|it| it.seen).unwrap_or_default();
        }
        for commit in &stretch.commits {
            let choice = self.chooser.choose(store, views, *commit)?;
            let is_same = |it: &SeenCommit| it.change == seen_commit(&choice).change;
            if let Some(at) = seen.iter().rposition(is_same) {
                seen.remove(at);
            } else if choice.pages.contains_key(page.key().unwrap_or_default()) {
                verdict.take_in(choice.digest);
                verdict.wakes.push(choice);
            }
        }
        // The page may tell of a change that has been dropped.
        for gone in seen
            .iter()
            .filter(|it| stretch.rewritten.contains(&it.commit))
        {
            verdict.take_in(&gone.change);
            verdict.is_lost = true;
        }
        Ok(())
    }
}

fn without_pages(mark: &Mark) -> Mark {
    Mark {
        code: mark.code.clone(),
        commits: mark.commits.clone(),
        settled: Vec::new(),
    }
}

fn latest(members: &[Mount], slot: &Slot, store: &Snapshot) -> Result<Judged> {
    let nodes = members.iter().map(|member| store.node(&member.dir));
    let nodes = nodes.collect::<Result<Vec<_>, _>>()?;
    Judged::prefetch(store.objects(), &nodes)?;
    let mut latest = None;
    for node in nodes {
        let generation = Judged::generation(node, slot)?;
        if generation > latest.and_then(|(generation, _)| generation) {
            latest = Some((generation, node));
        }
    }
    let record = latest.map(|(_, node)| Judged::recorded(node, slot));
    Ok(record.transpose()?.flatten().unwrap_or_default())
}
