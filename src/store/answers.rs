//! People's answers to gates. Each is a file of its own, so that no merge can lose one.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry as Known;

use super::{Overlay, Result, Root, Snapshot};
use crate::host::git::{Entry, Oid};
use crate::pure::id::{Digest, Instant};
use crate::pure::ledger::{Answer, Answers, Receipt};
use crate::pure::truth::json;

/// For how long an answer that nothing has used is worth telling of.
const DAYS_TOLD: i64 = 30;

impl Snapshot<'_> {
    pub fn answers(&self, occasion: Digest) -> Result<Answers> {
        let tree = self.answers_in(self.trusted_tree())?;
        self.read_answers(self.objects().dir(tree, &occasion.short())?)
    }

    /// Whether this side branch has other answers than its source.
    pub fn has_unlanded_answers(&self) -> Result<bool> {
        Ok(self.answers_in(self.tree)? != self.answers_in(self.trusted_tree())?)
    }

    /// The recent answers that no attempt has gone on with, and that are not to a question which is still open.
    pub fn unused_answers(&self, now: Instant) -> Result<Vec<Answer>> {
        let since = now.plus(-DAYS_TOLD * Instant::DAY);
        let all = self.read_answers(self.answers_in(self.trusted_tree())?)?;
        let mut unused = Vec::new();
        let mut ledgers = BTreeMap::new();
        for answer in all.iter().filter(|it| it.answered_at >= since) {
            let dir = answer.node.dir();
            let standing = self.standing(&dir)?;
            let open = standing
                .paused
                .as_ref()
                .and_then(|it| it.asking()?.question);
            if standing.tip.is_none() || open.is_some_and(|it| it.id == answer.question) {
                continue;
            }
            let meaning = answer.meaning();
            let has_used = |receipt: &Receipt| {
                let gate = receipt.gate.as_ref();
                gate.is_some_and(|it| it.answers.contains(&meaning))
            };
            let ledger = match ledgers.entry(dir.clone()) {
                Known::Occupied(known) => known.into_mut(),
                Known::Vacant(place) => place.insert(self.node(&dir)?.ledger()?.0),
            };
            // What the side of a merge that was passed over went on with is in no result.
            let tip = standing.tip.and_then(|(id, _)| ledger.get(id));
            if !tip.is_some_and(|tip| ledger.chain(tip).any(has_used)) {
                unused.push(answer.clone());
            }
        }
        Ok(unused)
    }

    /// Whoever can push to a side branch must not be able to answer.
    fn trusted_tree(&self) -> Oid {
        self.source_tree.unwrap_or(self.tree)
    }

    fn answers_in(&self, tree: Oid) -> Result<Option<Oid>> {
        let path = self.root.path(Root::ANSWERS.trim_end_matches('/'));
        Ok(self.objects().dir(tree, &path)?)
    }

    /// A file that is no answer approves nothing, so its question stays open.
    fn read_answers(&self, tree: Option<Oid>) -> Result<Answers> {
        let mut all = Vec::new();
        for file in self.objects().files(tree)? {
            if file.entry.is_file() {
                let bytes = self.objects().read(file.entry.id)?;
                all.extend(serde_json::from_slice::<Answer>(&bytes).ok());
            }
        }
        Ok(Answers::among(all))
    }
}

impl Overlay<'_> {
    pub fn put_answer(&mut self, occasion: Digest, answer: &Answer) -> Result<()> {
        let name = format!("{}/{}.json", occasion.short(), answer.id().short());
        let path = self.root.path(&format!("{}{name}", Root::ANSWERS));
        let file = Entry::file(self.objects().put_blob(json::pretty(answer))?);
        self.snapshot.changes.others.insert(path, Some(file));
        Ok(())
    }
}
