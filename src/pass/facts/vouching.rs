//! `prose.signers`: a truth that no listed key vouches for holds its subscribers.

use foldhash::HashSet;

use super::inputs::Inputs;
use crate::local::Context;
use crate::pass::Result;
use crate::pure::id::{Digest, NodeName};
use crate::pure::truth::json;
use crate::store::{Snapshot, trust};

/// The node directories that were found good, since asking costs two processes.
#[derive(Default)]
pub struct Vouched {
    known: Option<HashSet<Digest>>,
    seen: HashSet<Digest>,
}

impl Vouched {
    /// The first of these producers whose truth cannot be used.
    pub fn first_unvouched(
        &mut self,
        context: &Context,
        store: &Snapshot,
        inputs: &Inputs,
    ) -> Result<Option<NodeName>> {
        let Some(signers) = &context.settings.signers else {
            return Ok(None);
        };
        let known = self
            .known
            .get_or_insert_with(|| context.cache().load("vouched").unwrap_or_default());
        for producer in &inputs.producers {
            for mount in producer.instances().chain([&producer.mount]) {
                let files = store.node(&mount.dir)?;
                let id = mount.intent().id.as_ref();
                let mark = Digest::of(json::line(&(signers.digest, &mount.dir, id, files.tree)));
                if !self.seen.contains(&mark)
                    && !known.contains(&mark)
                    && !trust::vouch_for(signers, files, &mount.dir, id)?
                {
                    return Ok(Some(mount.name.clone()));
                }
                self.seen.insert(mark);
            }
        }
        Ok(None)
    }

    pub fn save(&self, context: &Context) {
        if self
            .known
            .as_ref()
            .is_some_and(|known| !self.seen.is_subset(known))
        {
            context.cache().save("vouched", &self.seen);
        }
    }
}
