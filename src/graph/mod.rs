//! The contracts at a tree, as a linked graph: compiling, dependencies, lowering and promotion. It knows of no pass.

mod callables;
mod compiler;
pub mod deps;
mod error;
mod forme;
mod load;
pub mod lower;
mod mount;
mod new_readings;
mod renames;
mod work_tree;

pub use callables::{action, callables, committed};
pub use compiler::{Compiled, Compiler, lock};
pub use error::{Error, Result};
use foldhash::HashMap;
pub use forme::Mirror;
pub use load::{Loaded, Loading, current, promote};
pub use mount::{Mount, truths};
pub use new_readings::Agreed;
use serde::{Deserialize, Serialize};
pub use work_tree::work_tree;

use crate::pure::compile::{Intent, Program};
use crate::pure::id::{Digest, NodeName};

/// The version of the rules. Raise it in each release whose rules compile some contract differently.
const RULES: u32 = 4;

#[derive(Serialize, Deserialize)]
pub struct Graph {
    pub program: Program,
    rules: u32,
    /// The hash of each node's file, once it has been stored.
    hashes: Vec<Digest>,
    /// The hash of all its files, likewise.
    world_model: Option<Digest>,
    /// This clone has seen the contracts compile to it. Anyone who can commit could have written one that was only read.
    pub is_confirmed: bool,
    #[serde(skip)]
    places: std::sync::OnceLock<HashMap<NodeName, usize>>,
}

impl Graph {
    pub fn of(program: Program) -> Self {
        Self {
            program,
            rules: RULES,
            hashes: Vec::new(),
            world_model: None,
            is_confirmed: true,
            places: Default::default(),
        }
    }

    pub fn nodes(&self) -> &[Intent] {
        &self.program.nodes
    }

    /// An instance is found at its family.
    pub fn position(&self, name: &str) -> Option<usize> {
        let places = self.places.get_or_init(|| {
            self.nodes()
                .iter()
                .map(|node| node.name.clone())
                .zip(0..)
                .collect()
        });
        places
            .get(name)
            .or_else(|| places.get(NodeName::split(name).0))
            .copied()
    }

    pub fn get(&self, name: &str) -> Option<&Intent> {
        self.position(name).map(|at| &self.nodes()[at])
    }

    /// A node and all that it reads from, however indirectly.
    pub fn with_producers<'a>(&'a self, node: &'a Intent) -> Vec<&'a Intent> {
        let mut found = vec![node];
        let mut seen = foldhash::HashSet::from_iter([&node.name]);
        let mut next = 0;
        while let Some(node) = found.get(next) {
            found.extend(
                node.upstream()
                    .filter(|name| seen.insert(name))
                    .filter_map(|name| self.get(name.as_str())),
            );
            next += 1;
        }
        found
    }

    /// Whether a later release compiled it. Its rules may be better, so this one leaves it be.
    pub fn is_from_the_future(&self) -> bool {
        self.rules > RULES
    }

    /// Whether an earlier release compiled it, and today's rules have yet to be tried on its contracts.
    pub fn is_from_the_past(&self) -> bool {
        self.rules < RULES
    }
}
