//! Whose turn is next, and how each turn ended. A contract's turn comes once those of all its producers are over.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::inputs::Inputs;
use crate::graph::{Graph, Mount};
use crate::pass::{Error, Result};
use crate::pure::compile::Scope;
use crate::pure::id::NodeName;
use crate::pure::plan::{Turn, Upstream};
use crate::store::Snapshot;

/// Contracts go by their places in the graph.
#[derive(Default)]
pub struct Turns {
    subscribers: Vec<Vec<usize>>,
    /// How many of each contract's producers have yet to end their turns.
    awaited: Vec<usize>,
    ready: VecDeque<usize>,
    ended: Vec<Option<Turn>>,
    families: HashMap<usize, Family>,
}

/// A family's turn is over when that of each instance is.
struct Family {
    left: usize,
    /// For a subscriber of all of it.
    whole: Turn,
    instances: HashMap<NodeName, Turn>,
}

impl Turns {
    /// Over these nodes and all that they read from, or else over the whole graph.
    pub fn new(graph: &Graph, wanted: Option<Vec<usize>>) -> Self {
        let count = graph.nodes().len();
        let mut subscribers = vec![Vec::new(); count];
        let mut awaited = vec![0; count];
        let mut included = vec![false; count];
        let mut stack = wanted.unwrap_or_else(|| (0..count).rev().collect());
        while let Some(index) = stack.pop() {
            // Every node on a cycle is held, so leaving out the edges of held nodes leaves none.
            let node = &graph.nodes()[index];
            if std::mem::replace(&mut included[index], true) || node.hold().is_some() {
                continue;
            }
            for producer in node
                .upstream()
                .filter_map(|name| graph.position(name.as_str()))
            {
                subscribers[producer].push(index);
                awaited[index] += 1;
                stack.push(producer);
            }
        }
        let ready = (0..count)
            .filter(|index| included[*index] && awaited[*index] == 0)
            .collect();
        Self {
            subscribers,
            awaited,
            ready,
            ended: vec![None; count],
            families: HashMap::default(),
        }
    }

    pub fn next(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    pub fn is_awaited(&self, index: usize) -> bool {
        !self.subscribers[index].is_empty()
    }

    pub fn of_contract(&self, index: usize) -> Option<Turn> {
        self.ended[index]
    }

    pub fn of(&self, mount: &Mount) -> Option<Turn> {
        match (self.families.get(&mount.index), mount.key()) {
            (Some(family), Some(_)) => family.instances.get(&mount.name).copied(),
            _ => self.ended[mount.index],
        }
    }

    /// A producer, or a publisher of the node's files, whose turn ended so.
    pub fn upstream<'m>(
        &self,
        mount: &'m Mount,
        inputs: &'m Inputs,
        turn: Turn,
    ) -> Option<&'m NodeName> {
        let producer = inputs
            .producers
            .iter()
            .map(|it| &it.mount)
            .find(|it| self.of(it) == Some(turn));
        producer.map(|it| &it.name).or_else(|| {
            self.publishers(mount)
                .find(|(_, how)| *how == turn)
                .map(|(name, _)| name)
        })
    }

    /// The nodes whose files this one may watch, where they have more to publish.
    fn publishers<'m>(&self, mount: &'m Mount) -> impl Iterator<Item = (&'m NodeName, Turn)> {
        let all = mount
            .intent()
            .after
            .iter()
            .filter_map(|name| Some((name, self.ended[mount.graph.position(name.as_str())?]?)));
        all.filter(|(_, turn)| matches!(turn, Turn::Deferred | Turn::Due))
    }

    /// What the turns above a family add up to. [`Error::Held`] holds every instance, and so is said once.
    pub fn above_family(&self, store: &Snapshot, family: &Mount) -> Result<Turn> {
        let mut whole = if family.intent().files.is_empty() {
            Turn::Waiting
        } else {
            Turn::Current
        };
        for edge in &family.intent().edges {
            let Some(producer) = family.producer(&edge.producer) else {
                continue;
            };
            let turn = self.ended[producer.index].unwrap_or(Turn::Current);
            let is_shared =
                edge.scope != Scope::Instance || !self.families.contains_key(&producer.index);
            if is_shared
                && let Some(why) =
                    Upstream::new(&producer.name, turn, &*store.standing(&producer.dir)?, &[])
                        .hold()
            {
                return Err(Error::Held(why));
            }
            whole = whole.and(if turn == Turn::Held {
                Turn::Current
            } else {
                turn
            });
        }
        let publishers = self.publishers(family);
        Ok(publishers.fold(whole, |whole, (_, turn)| whole.and(turn)))
    }

    pub fn open_family(&mut self, family: &Mount, members: usize, whole: Turn) {
        // The family itself counts as one more, so that an empty one ends too.
        self.families.insert(
            family.index,
            Family {
                left: members + 1,
                whole,
                instances: HashMap::default(),
            },
        );
    }

    /// An instance that is held matters to its family's subscribers only if it `has_truth`, which they would read.
    pub fn end(&mut self, mount: &Mount, mut turn: Turn, has_truth: bool) {
        if let Some(family) = self.families.get_mut(&mount.index) {
            family.instances.insert(mount.name.clone(), turn);
            family.whole = family.whole.and(if turn == Turn::Held && !has_truth {
                Turn::Current
            } else {
                turn
            });
            family.left -= 1;
            if family.left > 0 {
                return;
            }
            turn = family.whole;
        }
        self.ended[mount.index] = Some(turn);
        for subscriber in std::mem::take(&mut self.subscribers[mount.index]) {
            self.awaited[subscriber] -= 1;
            if self.awaited[subscriber] == 0 {
                self.ready.push_back(subscriber);
            }
        }
    }
}
