//! One request for blocks, as `PROSE_BLOCKS` has it.

use serde::Serialize;

use super::BlockOrder;
use crate::pure::blocks::{Ask, Hint, Term};
use crate::pure::id::Digest;
use crate::pure::truth::json;

/// The most text in one request: about 3,000 tokens of English, which some languages take three times as many to say.
pub const MAX_BYTES: usize = 12_000;
const MAX_BLOCKS: usize = 200;

#[derive(Serialize)]
pub struct Batch<'a> {
    path: &'a str,
    pub blocks: &'a [Item<'a>],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Context<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub terms: Vec<&'a Term>,
}

#[derive(Serialize)]
pub struct Item<'a> {
    pub id: String,
    #[serde(flatten)]
    pub ask: &'a Ask,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refused>,
    /// An earlier answer of sound form, which stands unless a better one comes.
    #[serde(skip)]
    pub doubted: Option<String>,
}

#[derive(Serialize)]
pub struct Refused {
    pub result: Option<String>,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Context<'a> {
    /// The ids of the blocks that it is about.
    pub of: Vec<&'a str>,
    #[serde(flatten)]
    pub hint: Hint,
}

impl<'a> Batch<'a> {
    pub fn new(order: &'a BlockOrder, blocks: &'a [Item<'a>]) -> Self {
        let asks = Vec::from_iter(blocks.iter().map(|item| item.ask));
        let with_ids = |hint: Hint| {
            let about = blocks
                .iter()
                .filter(|item| hint.keys.contains(&item.ask.key));
            Context {
                of: Vec::from_iter(about.map(|item| item.id.as_str())),
                hint,
            }
        };
        let hints = order.plan.hints(&asks, order.corrections);
        Self {
            path: order.source,
            blocks,
            context: Vec::from_iter(hints.into_iter().map(with_ids)),
            terms: order
                .plan
                .brief
                .glossary
                .held_by(asks.iter().map(|ask| ask.text.as_str())),
        }
    }

    pub fn file(&self) -> Vec<u8> {
        json::line(&json::to_value(self))
    }

    /// Names its recording. Context is left out, since it does not say what is asked for.
    pub fn key(&self, render: Digest) -> Digest {
        let asked = Self {
            context: Vec::new(),
            terms: self.terms.clone(),
            ..*self
        };
        Digest::of([render.hex().as_bytes(), &asked.file()].concat())
    }
}

pub fn batches(items: Vec<Item>, limit: usize) -> Vec<Vec<Item>> {
    let mut batches: Vec<Vec<Item>> = Vec::new();
    let mut bytes = 0;
    for item in items {
        bytes += item.ask.text.len();
        match batches.last_mut() {
            Some(batch) if bytes <= limit && batch.len() < MAX_BLOCKS => batch.push(item),
            _ => {
                bytes = item.ask.text.len();
                batches.push(vec![item]);
            }
        }
    }
    batches
}
