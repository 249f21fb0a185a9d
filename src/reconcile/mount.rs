//! A contract, mounted: a name and a directory of its own, and the inputs that it reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Error, Result};
use crate::compile::{Edge, Intent};
use crate::id::{Facet, NodeDir, NodeName, Slot, Token};
use crate::ledger::Standing;
use crate::store::{Graph, Listing, Store, Watched};

#[derive(Clone)]
pub struct Mount {
    graph: Arc<Graph>,
    pub index: usize,
    pub name: NodeName,
    pub dir: NodeDir,
}

/// All that a node reads, as it stands now.
pub struct Inputs {
    pub tokens: BTreeMap<Slot, Option<Token>>,
    pub listings: Vec<Arc<Listing>>,
    pub producers: Vec<Producer>,
}

pub struct Producer {
    pub mount: Mount,
    pub standing: Arc<Standing>,
    /// What is subscribed to.
    pub facets: Vec<Facet>,
}

impl Mount {
    pub fn of(graph: &Arc<Graph>, index: usize) -> Self {
        let name = graph.nodes()[index].name.clone();
        Self { graph: graph.clone(), index, dir: name.dir(), name }
    }

    /// The node that a person means: by its name in any letter case, its id, or its contract's path.
    pub fn named(graph: &Arc<Graph>, name: &str) -> Result<Self> {
        let means = |node: &Intent| {
            node.name.as_str().eq_ignore_ascii_case(name) || node.id.as_ref().is_some_and(|id| id.as_str() == name)
        };
        let index = graph.position(name).or_else(|| graph.nodes().iter().position(means));
        let index =
            index.or_else(|| graph.nodes().iter().position(|node| std::path::Path::new(name).ends_with(&node.path)));
        index.map(|index| Self::of(graph, index)).ok_or_else(|| {
            let names: Vec<_> = graph.nodes().iter().map(|node| &node.name).collect();
            let known =
                if names.is_empty() { "none that is committed".to_owned() } else { crate::text::list(&names, 12) };
            Error::UnknownNode { name: name.to_owned(), known }
        })
    }

    pub fn intent(&self) -> &Intent {
        &self.graph.nodes()[self.index]
    }

    pub fn inputs(&self, store: &mut Store, watched: &mut Watched) -> Result<Inputs> {
        let intent = self.intent();
        let listings = intent.files.iter().map(|slot| watched.list(slot)).collect::<Result<Vec<_>, _>>()?;
        let mut tokens: BTreeMap<_, _> =
            listings.iter().map(|listing| (listing.slot.clone(), Some(listing.token.clone()))).collect();
        let mut producers = Vec::new();
        for edges in intent.edges.chunk_by(|a, b| a.producer == b.producer) {
            let Some(index) = self.graph.position(edges[0].producer.as_str()) else { continue };
            let mount = Self::of(&self.graph, index);
            let standing = store.standing(&mount.dir)?;
            tokens.extend(edges.iter().map(|edge| (edge.slot(), token(edge, &standing))));
            producers.push(Producer { mount, standing, facets: edges.iter().map(|edge| edge.facet.clone()).collect() });
        }
        Ok(Inputs { tokens, listings, producers })
    }
}

fn token(edge: &Edge, producer: &Standing) -> Option<Token> {
    match edge.facet.as_str() {
        Facet::FILES => producer.world_model.map(Token::of),
        facet => producer.fingerprints.get(facet).map(Token::of),
    }
}
