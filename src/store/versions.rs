//! The versions that a node's truth has had since some moment. The ledger gives their order, and history their bytes.

use foldhash::{HashMap, HashSet};

use super::{History, Result, Snapshot, TRUTH};
use crate::host::git::Oid;
use crate::pure::id::{Digest, Facet, Instant, NodeDir};
use crate::pure::ledger::Receipt;
use crate::pure::truth::{Canonicalizer, Packed, json};

/// Of more versions than this, the latest are given.
const MAX_VERSIONS: usize = 500;
const MAX_COMMITS: usize = 20_000;

pub struct Version {
    pub as_of: Instant,
    /// Of the whole truth.
    pub fingerprint: Digest,
}

impl Snapshot<'_> {
    /// The versions after `since`, oldest first. Each differs from the one before it.
    pub fn versions_since(&self, dir: &NodeDir, since: &Version) -> Result<Vec<Version>> {
        let mut lineage = self.lineage(dir)?;
        let mut versions: Vec<Version> = Vec::new();
        while versions.len() < MAX_VERSIONS
            && let Some(receipt) = lineage.find(Receipt::is_render)?
            && let Some(&fingerprint) = receipt.fingerprints.get(Facet::ATOMIC)
        {
            let as_of = receipt.as_of;
            if as_of < since.as_of || (as_of == since.as_of && fingerprint == since.fingerprint) {
                break;
            }
            versions.pop_if(|later| later.fingerprint == fingerprint);
            versions.push(Version { as_of, fingerprint });
        }
        versions.pop_if(|first| first.fingerprint == since.fingerprint);
        versions.reverse();
        Ok(versions)
    }

    /// The blobs of the truths that have these fingerprints, as far as this clone has them.
    pub fn truth_blobs(
        &self,
        dir: &NodeDir,
        canonicalizer: &Canonicalizer,
        versions: &[&Version],
    ) -> Result<HashMap<Digest, Oid>> {
        let mut wanted: HashSet<_> = versions.iter().map(|it| it.fingerprint).collect();
        let mut found = HashMap::default();
        let path = format!("{}/{TRUTH}", self.root.node(dir));
        let mut history = History::of(self.objects(), path, self.base, MAX_COMMITS);
        let mut next = self.node(dir)?.truth_id()?;
        // Versions that differ only in what does not count lie between those that are wanted.
        for _ in 0..4 * MAX_VERSIONS {
            let Some(blob) = next else { break };
            let fingerprint = self
                .counted_truth(blob, canonicalizer)?
                .map(|truth| json::digest_of(truth.part()));
            if let Some(fingerprint) = fingerprint.filter(|it| wanted.remove(it)) {
                found.insert(fingerprint, blob);
            }
            if wanted.is_empty() {
                break;
            }
            next = history.next()?.map(|(_, entry)| entry.id);
        }
        Ok(found)
    }

    /// What counts of the truth in a blob, if this clone has it.
    pub fn counted_truth(
        &self,
        blob: Oid,
        canonicalizer: &Canonicalizer,
    ) -> Result<Option<Packed>> {
        let bytes = self.objects().read_if_here(blob)?;
        let truth = bytes.and_then(|bytes| json::stored_truth(&bytes));
        let before_any_lapse = Instant::from_unix(i64::MIN);
        Ok(truth.map(|truth| canonicalizer.apply(&truth, before_any_lapse).whole))
    }
}
