//! What a node reads, as things stand.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::changes::Changes;
use super::viewed::Viewed;
use crate::graph::Mount;
use crate::host::git::{File, Objects, Oid};
use crate::pass::Result;
use crate::pure::compile::Intent;
use crate::pure::id::{Facet, NodeName, Slot, Token};
use crate::pure::ledger::{Key, Standing};
use crate::pure::text;
use crate::pure::truth::Packed;
use crate::store::{self, Commits, Judged, Listing, Sketch, Snapshot};

#[derive(Default)]
pub struct Inputs {
    pub tokens: BTreeMap<Slot, Option<Token>>,
    pub listings: Vec<Arc<Listing>>,
    /// For those listings that have a view. A listing's own token is that of its bytes, and is then not the slot's.
    pub views: Vec<Viewed>,
    pub logs: Vec<Commits>,
    pub changes: Option<Changes>,
    /// In the order of their contracts' names.
    pub producers: Vec<Producer>,
}

pub struct Producer {
    pub mount: Mount,
    /// Blank for a whole family.
    pub standing: Arc<Standing>,
    /// What is subscribed to.
    pub facets: Vec<Facet>,
    /// For a whole family: each facet's roll, in the same order.
    pub rolls: Vec<Arc<Roll>>,
}

/// The instances of a family that have a truth, with their tokens for one facet.
pub struct Roll {
    pub slot: Slot,
    pub token: Token,
    pub instances: Vec<(Mount, Token)>,
}

impl Producer {
    /// For a whole family, the instances that have a truth.
    pub fn instances(&self) -> impl Iterator<Item = &Mount> {
        self.rolls
            .iter()
            .take(1)
            .flat_map(|roll| &roll.instances)
            .map(|(instance, _)| instance)
    }
}

impl Roll {
    pub fn line((instance, token): &(Mount, Token)) -> String {
        format!("{token} {}\n", serde_json::Value::from(instance.key()))
    }
}

impl Inputs {
    /// The files of every slot.
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.listings.iter().flat_map(|listing| &listing.files)
    }

    pub fn listing(&self, slot: &Slot) -> Option<&Listing> {
        let found = self.listings.iter().find(|listing| listing.slot == *slot);
        found.map(Arc::as_ref)
    }

    /// The bytes of the files that count, as a render is shown them.
    pub fn size(&self, objects: &Objects, counts: &dyn Fn(Oid) -> bool) -> Result<u64> {
        let mut size = 0;
        for listing in &self.listings {
            let viewed = self.view(&listing.slot);
            for file in listing.files.iter().filter(|file| counts(file.entry.id)) {
                let selection = viewed
                    .map(|it| it.selection(objects, &file.path))
                    .transpose()?
                    .flatten();
                size += selection
                    .map_or_else(|| objects.size(file.entry.id), |text| Ok(text.len() as u64))?;
            }
        }
        Ok(size)
    }

    pub fn view(&self, slot: &Slot) -> Option<&Viewed> {
        self.views
            .iter()
            .find(|viewed| viewed.listing.slot == *slot)
    }

    /// A changelog renders once for each release, and a rejection names only the last of those keys. While nothing else
    /// has moved, this takes that key, so that none of them is bought again.
    pub(super) fn heed_rejection(&mut self, intent: &Intent, standing: &Standing) {
        let is_at_rest = standing.pending.is_empty() && intent.clocks().next().is_none();
        let Some(rejected) = standing.rejected.as_ref().filter(|_| is_at_rest) else {
            return;
        };
        let mut last = Key {
            contract: intent.contract_fingerprint,
            inputs: self.tokens.clone(),
        };
        let logs = self.logs.iter().filter(|log| log.has_more);
        last.inputs.extend(logs.flat_map(Commits::final_tokens));
        let events = standing.last_key().and_then(|key| key.token(Slot::EVENTS));
        last.inputs
            .extend(events.map(|token| (Slot::EVENTS.into(), Some(token.clone()))));
        if rejected.key == last {
            self.tokens = last.inputs;
        }
    }

    pub fn changes(&self, slot: &Slot) -> Option<&Changes> {
        self.changes.as_ref().filter(|it| it.slot == *slot)
    }

    /// Whether this shallow clone lacks commits that the node reads.
    pub fn lacks_history(&self) -> bool {
        self.logs.iter().any(|commits| commits.new.is_none())
            || self.changes.as_ref().is_some_and(|it| it.lacks_history)
    }

    /// What a person should know of the files that a render is about to be given.
    pub fn warnings(&self, node: &NodeName) -> impl Iterator<Item = String> {
        self.listings.iter().filter_map(move |listing| {
            let slot = &listing.slot;
            if listing.left_out.is_empty() {
                return listing.files.is_empty().then(|| format!("{node}: {slot} matches no committed file"));
            }
            let paths = text::list(&listing.left_out, 3);
            Some(format!(
                "{node}: {slot} leaves out a submodule, or a link to something that is not committed: {paths}"
            ))
        })
    }

    /// `watched.txt`, by which every clone names the same causes in the next receipt.
    pub fn record(&self, mount: &Mount, store: &Snapshot) -> Result<Option<Oid>> {
        let section = |listing: &Arc<Listing>| match self.view(&listing.slot) {
            Some(viewed) => viewed.record(self.tokens.get(&listing.slot)?.as_ref()?),
            None => listing.record(),
        };
        let mut text: String = self.listings.iter().filter_map(section).collect();
        for roll in self
            .producers
            .iter()
            .flat_map(|producer| &producer.rolls)
            .filter(|roll| (1..=store::MAX_RECORDED).contains(&roll.instances.len()))
        {
            text.extend(
                std::iter::once(format!("# {}\n", roll.slot))
                    .chain(roll.instances.iter().map(Roll::line)),
            );
        }
        // A family that follows this one may be the one with files to move after a rename.
        if let Some(key) = mount.key()
            && let Some(file) = self
                .listings
                .iter()
                .filter_map(|it| it.only_file())
                .find(|file| file.path == key)
            && mount
                .graph
                .nodes()
                .iter()
                .any(|node| node.family && !node.runtime.publish.is_empty())
        {
            text += &Sketch::of(&store.objects().read(file.entry.id)?).record();
        }
        for commits in &self.logs {
            text += &commits.note(
                store,
                &mount.intent().runtime.publish,
                commits.token.as_ref(),
            )?;
            text += &commits.tags.note();
        }
        if let Some(changes) = &self.changes {
            text += &changes.record(Judged::recorded(store.node(&mount.dir)?, &changes.slot)?);
        }
        Ok((!text.is_empty())
            .then(|| store.objects().put_blob(text))
            .transpose()?)
    }
}

/// These facets and members of a truth. `None` means all of it.
pub fn only(truth: &Packed, facets: &[Facet]) -> Option<Packed> {
    let truth = truth.part();
    let mut wholes = Vec::new();
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for facet in facets {
        let name = facet.as_str();
        let whole = facet.family().unwrap_or(facet.as_str());
        let member = || {
            name.match_indices(':')
                .find_map(|(at, _)| Some((at, truth.get(&name[..at])?.get(&name[at + 1..])?)))
        };
        if name == Facet::ATOMIC {
            return None;
        } else if let Some((at, value)) = member() {
            members
                .entry(&name[..at])
                .or_default()
                .push((&name[at + 1..], value));
        } else {
            wholes.extend(truth.get(whole).map(|value| (whole, value)));
        }
    }
    let families: Vec<_> = members
        .into_iter()
        .map(|(family, members)| (family, Packed::object(members)))
        .collect();
    Some(Packed::object(
        families
            .iter()
            .map(|(family, members)| (*family, members.part()))
            .chain(wholes),
    ))
}
