//! A node that is due, with all that its render starts from.

use std::sync::Arc;

use super::inputs::Inputs;
use super::paged::{Blocks, Paged};
use super::succession::Predecessor;
use super::{Reader, Result};
use crate::graph::Mount;
use crate::host::git::{File, Objects, Oid};
use crate::host::settings::{Agent, Settings};
use crate::local::{Attempt, Context};
use crate::pure::ledger::{Files, Standing, Tokens};
use crate::pure::plan::{Amount, Budget, Due, Forecast, Want};
use crate::pure::text::shell_word;
use crate::render;
use crate::render::perform::Callables;
use crate::store::merge::Aside;
use crate::store::{Root, Snapshot};

/// The tokens of a conversation of a few turns.
const LIKELY_INPUT: u64 = 30_000;
const LIKELY_OUTPUT: u64 = 5_000;

/// A node that is due, and waits for its turn to render.
pub struct Ready {
    pub mount: Mount,
    pub standing: Arc<Standing>,
    pub inputs: Inputs,
    pub due: Due,
    /// The files that it has published, as they are now, with those of its predecessor.
    pub own: Vec<File>,
    /// Its member, if it may edit that.
    pub editable: Option<File>,
    /// The instance that its member had before it was renamed.
    pub predecessor: Option<Predecessor>,
    /// Set if it has a script or a dependency.
    pub callables: Option<Arc<Callables>>,
    /// A render for this key that a merge has mixed with a person's edit, and that only the gate need see.
    pub(super) unjudged: Option<Oid>,
    /// Set if it has `by: block`. The error says why its page cannot be cut.
    pub(super) paged: Option<Result<Box<Paged>, String>>,
}

impl Ready {
    pub fn new(
        context: &Context,
        mount: Mount,
        standing: Arc<Standing>,
        inputs: Inputs,
        due: Due,
        reader: &mut Reader,
        store: &Snapshot,
    ) -> Result<Self> {
        let mut predecessor = reader.predecessor(&mount, store)?;
        if let Some(old) = predecessor
            .as_mut()
            .filter(|_| mount.intent().runtime.by_block)
        {
            old.follow_page(&mount, store)?;
        }
        // Publishing it would sign it, and nobody has vouched for what a merge set aside.
        let signs = context.settings.signers.is_some() || context.repo.config_flag("prose.sign");
        let unjudged = store
            .node(&mount.dir)?
            .asides(&Aside::Unjudged(&due.key))?
            .pop()
            .filter(|_| !signs);
        let mut ready = Self {
            unjudged: unjudged.and_then(|aside| aside.tree),
            paged: None,
            own: store.own_files(&held_files(&standing, predecessor.as_ref()))?,
            callables: reader.callables(context, &mount, store)?,
            editable: super::member::editable(&mount, &reader.watched, store)?,
            predecessor,
            mount,
            standing,
            inputs,
            due,
        };
        ready.plan_blocks(context, store)?;
        Ok(ready)
    }

    /// Works out which blocks it must ask for, from the history that this clone has now.
    pub(super) fn plan_blocks(&mut self, context: &Context, store: &Snapshot) -> Result<()> {
        if self.mount.intent().runtime.by_block {
            self.paged = None;
            self.paged = Some(Paged::new(context, self, store)?.map(Box::new));
            self.own = store.own_files(&self.held_files())?;
        }
        Ok(())
    }

    pub(super) fn page(&self) -> Option<&Paged> {
        self.paged.as_ref()?.as_deref().ok()
    }

    pub(super) fn blocks(&self) -> Option<Blocks> {
        self.page().map(Paged::blocks)
    }

    fn has_nothing_to_ask(&self) -> bool {
        self.unjudged.is_some() || self.page().is_some_and(Paged::is_free)
    }

    /// Why its page could not land, which is known before any block is bought.
    pub(super) fn in_the_way(&self, reader: &Reader) -> Option<String> {
        let target = &self.page().filter(|page| page.is_in_the_way)?.paths.target;
        let next = format!(
            "`git prose adopt {}` takes it over; or remove it",
            shell_word(self.mount.name.as_str())
        );
        (!reader.is_moving(&self.mount, target))
            .then(|| format!("it would replace `{target}`, which it never published; {next}"))
    }

    /// The files that its render starts from and replaces.
    pub fn held_files(&self) -> Files {
        let mut files = held_files(&self.standing, self.predecessor.as_ref());
        files.extend(
            self.page()
                .and_then(|page| Some((page.paths.target.clone(), page.given?))),
        );
        files
    }

    /// Notes in the receipt of a result which version of each file it started from, and which it left.
    pub(super) fn note_versions(&self, attempt: &mut Attempt, objects: &Objects) -> Result<()> {
        let Attempt {
            receipt,
            published: Some(published),
            ..
        } = attempt
        else {
            return Ok(());
        };
        let id = |file: &File| file.entry.id.to_string().into();
        let left = published
            .outputs
            .map(|tree| objects.files(tree))
            .transpose()?
            .unwrap_or_default();
        receipt.blobs = left
            .iter()
            .map(|file| (file.path.clone(), id(file)))
            .collect();
        receipt.from = left.iter().map(|file| (file.path.clone(), None)).collect();
        let given = || self.own.iter().chain(&self.editable);
        receipt
            .from
            .extend(given().map(|file| (file.path.clone(), Some(id(file)))));
        receipt
            .from
            .retain(|path, from| from.as_ref() != receipt.blobs.get(path));
        for file in given().filter(|file| !receipt.blobs.contains_key(&file.path)) {
            let moved = self
                .moved(&file.path)
                .filter(|path| receipt.blobs.contains_key(path));
            receipt
                .from
                .extend(moved.map(|path| (path, Some(id(file)))));
        }
        Ok(())
    }

    /// Where its render finds a file that goes to another path, after a rename or a change of `publish`.
    pub(super) fn moved(&self, path: &str) -> Option<String> {
        let old = self.predecessor.as_ref();
        if old.is_some_and(|old| !old.files.contains_key(path)) {
            return None;
        }
        let target = self.page().map(|page| page.paths.target.clone());
        target
            .or_else(|| old?.new_path(path, &self.mount))
            .filter(|new| new != path)
    }

    /// The files of the project that its render may replace.
    pub fn replaceable(&self) -> Vec<String> {
        self.held_files()
            .into_keys()
            .chain(self.editable.iter().map(|file| file.path.clone()))
            .collect()
    }

    pub fn is_scripted(&self) -> bool {
        let is_promoted = self.mount.intent().scripted != crate::pure::compile::Scripted::No;
        is_promoted
            && self.paged.is_none()
            && self.unjudged.is_none()
            && self.callables.as_ref().is_some_and(|it| it.is_scripted())
    }

    pub fn needs_agent(&self) -> bool {
        if self.paged.is_some() || self.unjudged.is_some() {
            return self.mount.intent().runtime.command.is_none() && !self.has_nothing_to_ask();
        }
        self.callables
            .as_ref()
            .map_or_else(|| self.mount.intent().needs_agent(), |it| it.needs_agent())
    }

    /// What keeps this clone from rendering it.
    pub fn lacking(&self, settings: &Settings) -> Vec<String> {
        if self.has_nothing_to_ask() {
            return Vec::new();
        }
        self.callables.as_ref().map_or_else(
            || render::lacking(self.mount.intent(), settings),
            |it| it.lacking(settings),
        )
    }

    /// An error that shows only once its dependencies are looked at.
    pub fn fault(&self, root: &Root) -> Option<String> {
        if let Some(Err(why)) = &self.paged {
            return Some(why.clone());
        }
        let callables = self.callables.as_ref()?;
        let described = callables
            .diagnostics()
            .find(|found| found.holds)
            .map(|found| root.describe(found));
        described.or_else(|| {
            callables
                .broken()
                .map(|path| format!("it calls {path}, which has an error"))
        })
    }

    /// Whether it is likely to cost money.
    pub fn is_paid(&self) -> bool {
        if self.has_nothing_to_ask() {
            return false;
        }
        self.needs_agent()
            || self.estimate().is_some()
            || self
                .standing
                .failure
                .as_ref()
                .is_some_and(|last| last.paid_in_a_row > 0)
    }

    /// Whether it is a command whose last attempt was a free render.
    pub fn is_known_free(&self) -> bool {
        if self.has_nothing_to_ask() {
            return true;
        }
        !self.is_paid() && self.standing.failure.is_none() && self.standing.rendered.is_some()
    }

    /// What its last render cost, if that was paid. For blocks, that is scaled to the text that it must ask for.
    pub fn estimate(&self) -> Option<Tokens> {
        if let Some(page) = self.page() {
            return page.estimate();
        }
        self.standing.rendered.as_ref()?.paid
    }

    /// The same as a budget counts it, if the render reported any tokens.
    pub fn expected(&self, budget: &Budget) -> Option<Amount> {
        Some(budget.amount(
            self.last_model(),
            self.estimate().filter(|tokens| tokens.fresh > 0)?,
        ))
    }

    /// What to expect of it while it runs. The built-in agent cannot pass a cap, so a likely cost will do for it. Any
    /// other render may have spent all that it is allowed by the time that it says so.
    pub fn forecast(&self, budget: &Budget, settings: &Settings) -> Forecast {
        if let Some(expected) = self.expected(budget) {
            return Forecast::Known(expected);
        }
        let intent = self.mount.intent();
        let model = settings.model_for(intent);
        if !self.asks_provider(settings) {
            let fresh = intent
                .runtime
                .max_tokens
                .unwrap_or(settings.max_tokens_per_render);
            return Forecast::Guess(budget.amount(
                model,
                Tokens {
                    fresh,
                    ..Tokens::default()
                },
            ));
        }
        match self.page() {
            Some(page) => Forecast::Known(budget.amount(model, page.likely_tokens())),
            None => Forecast::Guess(
                budget.amount(model, Tokens::billed(LIKELY_INPUT, LIKELY_OUTPUT, 0, 0)),
            ),
        }
    }

    fn asks_provider(&self, settings: &Settings) -> bool {
        self.needs_agent() && matches!(settings.agent, Some(Agent::OpenAi | Agent::Anthropic))
    }

    /// Whether its render waits for a provider and starts no program, so that it needs no core.
    pub(super) fn only_waits(&self, settings: &Settings) -> bool {
        let intent = self.mount.intent();
        self.asks_provider(settings)
            && !self.is_scripted()
            && intent.tools.is_empty()
            && intent.runtime.check.is_none()
    }

    fn last_model(&self) -> Option<&str> {
        self.standing.rendered.as_ref()?.model.as_deref()
    }

    /// What a budget needs to know of it.
    pub fn want<'a>(&'a self, settings: &'a Settings) -> Want<'a> {
        let named = settings.model_for(self.mount.intent());
        let model = if self.needs_agent() {
            named
        } else {
            self.last_model().or(named)
        };
        let cut_short = self
            .standing
            .failure
            .as_ref()
            .filter(|last| last.key.same_but_for_clock(&self.due.key));
        Want {
            model: (!self.is_scripted()).then_some(model),
            had: cut_short.and_then(|last| last.room),
        }
    }
}

/// The node's own, and its predecessor's.
fn held_files(standing: &Standing, predecessor: Option<&Predecessor>) -> Files {
    let mut files = standing.files.clone();
    files.extend(predecessor.iter().flat_map(|old| old.files.clone()));
    files
}
