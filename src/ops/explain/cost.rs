//! What the ledgers and the kept renders say was spent, read one file at a time.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::diff::without_indexes;
use crate::graph::Graph;
use crate::local::{Context, Kept, OwnSpend};
use crate::pure::id::{Facet, Instant, NodeName};
use crate::pure::ledger::{self, Cost, Status, Tokens};
use crate::pure::price::{Dollars, Prices};
use crate::store::{Result, Snapshot, in_parallel};

/// One field must have been all that moved in this many renders, and in half of those that moved anything.
const MIN_NOISY: u64 = 3;

#[derive(Clone, Copy, clap::ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum By {
    Node,
    Cause,
    Model,
    Day,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Sum {
    pub renders: u64,
    pub moved_nothing: u64,
    pub failed: u64,
    /// Paid, with no count of tokens.
    pub unknown: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    pub usd: Dollars,
}

#[derive(Serialize)]
pub struct Noisy {
    pub node: NodeName,
    pub field: String,
    pub renders: u64,
    pub wakes: Vec<NodeName>,
    pub suggestion: String,
}

/// Every render and failure, summed as finely as any question asks.
#[derive(Default)]
pub struct Spend {
    cells: HashMap<Cell, Sum>,
    /// For each node, how often it moved, by the one field that did it, or else under the empty name.
    moves: BTreeMap<NodeName, BTreeMap<String, u64>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Cell {
    node: NodeName,
    day: i64,
    cause: &'static str,
    model: std::sync::Arc<str>,
}

/// The few fields that are needed. Ids are not checked here: `verify` does that.
#[derive(Deserialize)]
struct Line<'a> {
    id: &'a str,
    prev: Option<&'a str>,
    origin: Option<&'a str>,
    #[serde(borrow)]
    node: Cow<'a, str>,
    as_of: Instant,
    status: Status,
    #[serde(default)]
    semantic_diff: Paths,
    cost: Cost,
}

#[derive(Default, Deserialize)]
struct Paths {
    paths: Vec<String>,
    #[serde(default)]
    files: Vec<serde::de::IgnoredAny>,
}

/// A receipt, boiled down.
struct Spent {
    id: u64,
    cell: Cell,
    sum: Sum,
    moved: Option<String>,
}

impl Spend {
    pub fn read(context: &Context, store: &Snapshot, since: Option<Instant>) -> Result<Self> {
        let objects = store.objects();
        let dirs = store.dirs()?;
        store.prefetch(&dirs.iter().map(|(_, tree)| *tree).collect::<Vec<_>>())?;
        let files = store.ledger_files(&dirs)?;
        // A paid render that was overtaken, or whose commit was dropped, may be in no ledger.
        let kept = Kept::load(context)?.receipts()?;
        let own = OwnSpend::load(context, store)?;
        let prices = &context.settings.prices;
        let lines: Vec<_> = kept
            .iter()
            .chain(&own)
            .flat_map(crate::pure::truth::json::line)
            .collect();
        let mut kept: HashMap<_, _> = read(&lines, since, prices)
            .into_iter()
            .map(|spent| (spent.id, spent))
            .collect();
        let mut spend = Self::default();
        let mut seen = HashSet::default();
        let mut last = 0;
        for batch in files.chunks(128) {
            for ((place, _), read) in
                batch
                    .iter()
                    .zip(in_parallel(objects, batch, |objects, (_, file)| {
                        objects
                            .read(file.entry.id)
                            .map(|bytes| read(&bytes, since, prices))
                    })?)
            {
                // After a merge a ledger may hold a receipt twice.
                if std::mem::replace(&mut last, *place) != *place {
                    seen.clear();
                }
                for Spent {
                    id,
                    cell,
                    sum,
                    moved,
                } in read.into_iter().filter(|spent| seen.insert(spent.id))
                {
                    kept.remove(&id);
                    if let Some(field) = moved {
                        *spend
                            .moves
                            .entry(cell.node.clone())
                            .or_default()
                            .entry(field)
                            .or_default() += 1;
                    }
                    *spend.cells.entry(cell).or_default() += sum;
                }
            }
        }
        kept.into_values()
            .for_each(|spent| *spend.cells.entry(spent.cell).or_default() += spent.sum);
        Ok(spend)
    }

    /// Days in order, and anything else dearest first.
    pub fn by(&self, by: By) -> Vec<(String, Sum)> {
        let key = |cell: &Cell| match by {
            By::Node => cell.node.to_string(),
            By::Cause => cell.cause.to_owned(),
            By::Model => cell.model.to_string(),
            By::Day => day(cell.day),
        };
        let mut rows: Vec<_> = self.sum_by(key).into_iter().collect();
        if !matches!(by, By::Day) {
            rows.sort_by_key(|(_, sum)| std::cmp::Reverse((sum.tokens.fresh, sum.renders)));
        }
        rows
    }

    /// By days since 1970, and cause.
    pub(super) fn over_time(&self) -> BTreeMap<(i64, &'static str), Sum> {
        self.sum_by(|cell| (cell.day, cell.cause))
    }

    pub fn total(&self) -> Sum {
        self.sum_by(|_| ()).remove(&()).unwrap_or_default()
    }

    fn sum_by<K: Ord>(&self, key: impl Fn(&Cell) -> K) -> BTreeMap<K, Sum> {
        let mut sums = BTreeMap::<K, Sum>::new();
        for (cell, sum) in &self.cells {
            *sums.entry(key(cell)).or_default() += *sum;
        }
        sums
    }

    /// Nodes that keep waking others through one field that still counts.
    pub fn noisy(&self, graph: &Graph) -> Vec<Noisy> {
        let mut subscribers: HashMap<_, Vec<_>> = HashMap::default();
        for node in graph.nodes() {
            for edge in &node.edges {
                subscribers
                    .entry(&edge.producer)
                    .or_default()
                    .push((&node.name, &edge.facet));
            }
        }
        let noisy = |(node, moves): (&NodeName, &BTreeMap<String, u64>)| {
            let (field, &renders) = moves
                .iter()
                .filter(|(field, _)| !field.is_empty())
                .max_by_key(|(_, count)| **count)?;
            let rules = &graph.get(node.as_str())?.canonicalizer;
            let keys = field.split('.').collect::<Vec<_>>();
            let is_dropped = rules
                .all_rules()
                .filter(|rule| rule.effect == crate::pure::truth::Effect::Immaterial)
                .any(|rule| rule.field.matches(&keys));
            // No rule keeps a whole facet from its own subscribers.
            let hears = |facet: &Facet| {
                facet.as_str() == Facet::ATOMIC
                    || (keys.len() > 1 && facet.family().unwrap_or(facet.as_str()) == keys[0])
            };
            let mut wakes: Vec<_> = subscribers
                .get(node)?
                .iter()
                .filter(|(_, facet)| hears(facet))
                .map(|(name, _)| (*name).clone())
                .collect();
            wakes.dedup();
            (renders >= MIN_NOISY
                && renders * 2 >= moves.values().sum()
                && !is_dropped
                && !wakes.is_empty())
            .then(|| Noisy {
                node: node.clone(),
                field: field.clone(),
                renders,
                wakes,
                suggestion: format!("Immaterial: `{field}`."),
            })
        };
        self.moves.iter().filter_map(noisy).collect()
    }
}

fn read(bytes: &[u8], since: Option<Instant>, prices: &Prices) -> Vec<Spent> {
    let mut all = Vec::<Spent>::new();
    for line in ledger::lines(bytes)
        .filter_map(|(_, line)| serde_json::from_str::<Line>(str::from_utf8(line).ok()?).ok())
    {
        let Line {
            id,
            prev,
            origin,
            node,
            as_of,
            status,
            semantic_diff: Paths { paths, files },
            cost,
        } = line;
        let ran = (status != Status::Skipped || origin.is_some())
            && ![
                Cost::LAPSE,
                Cost::MANUAL,
                Cost::RENAME,
                Cost::SOURCE,
                "rules",
            ]
            .contains(&&*cost.provider);
        if !ran || since.is_some_and(|since| as_of < since) {
            continue;
        }
        let node = NodeName::split(&node).0;
        let rendered = status != Status::Failed;
        let model = cost.model.as_deref().unwrap_or(&cost.provider);
        // Nearly every line has the names of the one before.
        let like = all
            .last()
            .map(|last| &last.cell)
            .filter(|last| last.node.as_str() == node && &*last.model == model);
        let (node, model) = like.map_or_else(
            || (NodeName::from(node), model.into()),
            |last| (last.node.clone(), last.model.clone()),
        );
        let is_idle =
            status == Status::Rendered && prev.is_some() && paths.is_empty() && files.is_empty();
        let sum = Sum {
            renders: rendered.into(),
            moved_nothing: is_idle.into(),
            failed: (!rendered).into(),
            unknown: cost.unknown.into(),
            tokens: cost.tokens,
            usd: prices.of(&cost),
        };
        all.push(Spent {
            id: std::hash::BuildHasher::hash_one(
                &foldhash::quality::FixedState::default(),
                origin.unwrap_or(id),
            ),
            cell: Cell {
                node,
                day: as_of.unix().div_euclid(Instant::DAY),
                cause: cost.surprise_cause.as_str(),
                model,
            },
            moved: (prev.is_some() && !paths.is_empty())
                .then(|| only_field(&paths).unwrap_or_default()),
            sum,
        });
    }
    all
}

/// The path that all these changes share, or else the name that they all end in.
fn only_field(paths: &[String]) -> Option<String> {
    let plain: Vec<_> = paths.iter().map(|path| without_indexes(path)).collect();
    let first = plain.first()?;
    let name = plain.first()?.rsplit('.').next();
    let shared = if plain.iter().all(|path| path == first) {
        Some(first.as_str())
    } else {
        name
    };
    shared
        .filter(|_| plain.iter().all(|path| path.rsplit('.').next() == name))
        .map(str::to_owned)
}

pub(super) fn day(number: i64) -> String {
    Instant::from_unix(number * Instant::DAY)
        .timestamp()
        .strftime("%F")
        .to_string()
}

impl std::ops::AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.renders += other.renders;
        self.moved_nothing += other.moved_nothing;
        self.failed += other.failed;
        self.unknown += other.unknown;
        self.tokens += other.tokens;
        self.usd += other.usd;
    }
}
