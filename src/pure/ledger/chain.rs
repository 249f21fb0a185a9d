//! A ledger as a set of receipts linked by `prev`. After a merge, lines repeat and come in any order.

use foldhash::{HashMap, HashSet};

use super::{Receipt, Rendered, Source, Standing, Wake};
use crate::pure::id::{Digest, EventId, Slot};

#[derive(Default)]
pub struct Ledger {
    receipts: Vec<Receipt>,
    index: HashMap<Digest, usize>,
}

/// How many of the newest receipts a pass hashes again. `verify` hashes them all.
const RECENT: usize = 8;

impl Ledger {
    /// The end of the newest file of a ledger, if that alone tells where the node stands: the file has
    /// one tip, and a render is close behind it. A tip is never in an older file, since a file is
    /// moved aside only for a receipt that follows it.
    pub fn recent(file: &[u8]) -> Option<Self> {
        #[derive(serde::Deserialize)]
        struct Link<'a> {
            v: u8,
            id: &'a str,
            prev: Option<&'a str>,
            #[serde(default)]
            joins: Vec<&'a str>,
        }
        let lines: Vec<_> = super::lines(file).map(|(_, line)| line).collect();
        if lines.len() > RECENT {
            let link = |line| {
                serde_json::from_str::<Link>(str::from_utf8(line).ok()?)
                    .ok()
                    .filter(|link| link.v == 1)
            };
            let links = lines
                .iter()
                .copied()
                .map(link)
                .collect::<Option<Vec<_>>>()?;
            let cited: HashSet<_> = links
                .iter()
                .flat_map(|link| link.prev.iter().chain(&link.joins))
                .collect();
            links[..links.len() - 1]
                .iter()
                .all(|link| cited.contains(&link.id))
                .then_some(())?;
            (!cited.contains(&links.last()?.id)).then_some(())?;
        }
        let newest = &lines[lines.len().saturating_sub(RECENT)..];
        let mut ledger = Self {
            receipts: Vec::with_capacity(newest.len()),
            ..Self::default()
        };
        for line in newest {
            ledger.insert(Receipt::parse(line).ok()?);
        }
        let tells_all = matches!(ledger.tips()[..], [tip] if ledger.hasty_in_a_row(tip).is_some());
        tells_all.then_some(ledger)
    }

    pub fn insert(&mut self, receipt: Receipt) {
        self.index.entry(receipt.id).or_insert_with(|| {
            self.receipts.push(receipt);
            self.receipts.len() - 1
        });
    }

    /// Each receipt once, in the order of the files.
    pub fn receipts(&self) -> &[Receipt] {
        &self.receipts
    }

    pub fn get(&self, id: Digest) -> Option<&Receipt> {
        self.index.get(&id).map(|&at| &self.receipts[at])
    }

    /// The receipts that none follows or joins, latest first.
    pub fn tips(&self) -> Vec<&Receipt> {
        let cited: HashSet<_> = self.receipts.iter().flat_map(Receipt::parents).collect();
        let mut tips: Vec<_> = self
            .receipts
            .iter()
            .filter(|receipt| !cited.contains(&receipt.id))
            .collect();
        tips.sort_by_key(|tip| std::cmp::Reverse((tip.as_of, tip.id)));
        tips
    }

    /// From `tip` back along `prev`. Ids are hashes of `prev`, so there is no loop.
    pub fn chain<'a>(&'a self, tip: &'a Receipt) -> impl Iterator<Item = &'a Receipt> {
        std::iter::successors(Some(tip), |receipt| self.get(receipt.prev?))
    }

    /// How many of the last renders were hasty. `None` if it has no render, or lacks the earlier ones that would tell.
    fn hasty_in_a_row(&self, tip: &Receipt) -> Option<u32> {
        let mut renders = self.chain(tip).filter(|receipt| receipt.is_render());
        let mut render = renders.next()?;
        let mut count = 0;
        while count < Rendered::MAX_HASTY
            && render.cost.is_paid()
            && render.key().token(Slot::CLOCK).is_some()
        {
            let Some(before) = renders.next() else {
                return self.chain(tip).last()?.prev.is_none().then_some(count);
            };
            if !Rendered::is_hasty(render, before.as_of, &before.key_after()) {
                break;
            }
            render = before;
            count += 1;
        }
        Some(count)
    }

    /// Where the node stands if `tip` is its newest receipt, given all of its events in order.
    pub fn standing(&self, tip: Option<&Receipt>, events: &[EventId]) -> Standing {
        let chain: Vec<_> = tip.into_iter().flat_map(|tip| self.chain(tip)).collect();
        let last_render = chain
            .iter()
            .position(|receipt| receipt.is_render())
            .map_or(chain.len(), |at| at + 1);
        let mut standing = Standing::default();
        chain[..last_render]
            .iter()
            .rev()
            .for_each(|receipt| standing.advance(receipt));
        if let Some(rendered) = &mut standing.rendered {
            rendered.hasty_in_a_row = tip
                .and_then(|tip| self.hasty_in_a_row(tip))
                .unwrap_or_default();
        }
        standing.has_actions = self
            .receipts()
            .iter()
            .any(|receipt| !receipt.actions.is_empty());
        let consumed: HashSet<_> = chain.iter().flat_map(|receipt| &receipt.consumed).collect();
        standing.pending = events
            .iter()
            .filter(|id| !consumed.contains(id))
            .cloned()
            .collect();
        standing
    }

    /// The receipt that goes on from `kept`, or from nothing, and ends every other line. It is made of the ledger
    /// alone, so that any two clones write the same one.
    pub fn join(&self, kept: Option<Digest>) -> Option<Receipt> {
        let tips = self.tips();
        let latest = *tips.first()?;
        let standing = self.standing(kept.and_then(|id| self.get(id)), &[]);
        let mut others: Vec<_> = tips
            .iter()
            .map(|tip| tip.id)
            .filter(|id| Some(*id) != kept)
            .collect();
        others.sort();
        let wake = Wake {
            source: Source::Input,
            refs: others.iter().map(Digest::to_string).collect(),
        };
        let named = kept.and_then(|id| self.get(id)).unwrap_or(latest);
        let key = standing.key().cloned().unwrap_or_else(|| named.key());
        let mut join = standing.next(&named.node, named.node_id.as_ref(), latest.as_of, key, wake);
        join.semantic_diff.summary = match others.len() {
            0 => "merged a person's edit".to_owned(),
            others => format!("joined {} lines of history", others + 1),
        };
        join.joins = others;
        Some(join)
    }
}
