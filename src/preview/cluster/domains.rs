//! Which domains of a spread still have nodes, kept up as a scenario adds and closes nodes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::node::Node;
use crate::preview::scheduler::filters::pod_topology_spread::Spread;
use crate::preview::scheduler::filters::taint_toleration::Tolerated;
use crate::preview::scheduler::{NodeId, SharedNodes, Topology};

/// Each is kept up at every change to a node. Beyond so many, it costs less to count them again when asked.
const MAX_KEPT: usize = 64;

/// By the spread's nodes and key, and by the closed nodes that still count.
#[derive(Default)]
pub struct DomainIndex<'a>(HashMap<(SharedNodes, &'a str, Tolerated), Domains>);

/// The domains that have any node which counts.
pub struct Domains {
    topology: Arc<Topology>,
    pub count: usize,
    /// How many nodes each has. It is left empty where each node is a domain.
    pub sizes: BTreeMap<NodeId, usize>,
}

impl<'a> DomainIndex<'a> {
    pub fn of<'n>(
        &mut self,
        spread: &'a Spread,
        tolerated: Tolerated,
        topology: &Arc<Topology>,
        nodes: impl Iterator<Item = &'n Node>,
    ) -> &Domains {
        let key = (spread.nodes.clone(), &*spread.key, tolerated);
        self.0.entry(key).or_insert_with(|| {
            let mut domains = Domains {
                topology: Arc::clone(topology),
                count: 0,
                sizes: BTreeMap::new(),
            };
            for node in
                nodes.filter(|it| spread.nodes.contains(it.place.like) && it.is_open_to(tolerated))
            {
                domains.add(node, 1);
            }
            domains
        })
    }

    /// Counts a node in with 1, or out with -1.
    pub fn add(&mut self, node: &Node, step: isize) {
        if self.0.len() > MAX_KEPT {
            self.0.clear();
        }
        for ((nodes, _, tolerated), domains) in &mut self.0 {
            if nodes.contains(node.place.like) && node.is_open_to(*tolerated) {
                domains.add(node, step);
            }
        }
    }
}

impl Domains {
    fn add(&mut self, node: &Node, step: isize) {
        let Some(domain) = self.topology.domain_of(node.place) else {
            return;
        };
        if self.topology.is_hostname {
            self.count = self.count.saturating_add_signed(step);
            return;
        }
        let size = self
            .sizes
            .remove(&domain)
            .unwrap_or(0)
            .saturating_add_signed(step);
        if size > 0 {
            self.sizes.insert(domain, size);
        }
        self.count = self.sizes.len();
    }
}
