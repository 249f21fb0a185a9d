//! What the requests of one round ask for.

use foldhash::HashSet;

use super::Request;
use crate::graph::Mount;
use crate::pure::id::{EventId, NodeName};

#[derive(Default)]
pub(super) struct Scope {
    /// No nodes were named, so it covers all.
    pub is_whole: bool,
    pub named: HashSet<NodeName>,
    pub duplicates: Vec<(NodeName, EventId)>,
    /// The nodes that an earlier round has reported on.
    pub already_told: HashSet<NodeName>,
    retries_all: bool,
    retried: HashSet<NodeName>,
}

impl Scope {
    /// Each named node comes with whether its own request has `--retry`, which covers no other request's nodes.
    pub fn take_on(&mut self, requests: &[Request], named: &[(Mount, bool)]) {
        for request in requests {
            self.is_whole |= request.nodes.is_none();
            self.retries_all |= request.nodes.is_none() && request.retry;
            self.duplicates.extend_from_slice(&request.duplicates);
        }
        for (mount, retry) in named {
            self.named.insert(mount.name.clone());
            if *retry {
                let producers = mount
                    .graph
                    .with_producers(mount.intent())
                    .into_iter()
                    .skip(1);
                self.retried.extend(
                    producers
                        .map(|producer| producer.name.clone())
                        .chain([mount.name.clone()]),
                );
            }
        }
    }

    /// Whether the node is not to wait out its back-off.
    pub fn retries(&self, mount: &Mount) -> bool {
        self.retries_all
            || self.retried.contains(&mount.name)
            || self.retried.contains(&mount.intent().name)
    }
}
