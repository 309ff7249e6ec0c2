//! How many pods of some sort are in each domain.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::node_index::Topology;
use super::node_set::{NodeId, SharedNodes};

/// Counts the pods in each domain of a topology. Only domains that have any are kept.
pub struct Counter {
    pub topology: Arc<Topology>,
    counts: BTreeMap<NodeId, i64>,
    /// For each count, how many domains have it.
    levels: BTreeMap<i64, usize>,
    /// For a spread, the domains that it compares.
    compared: Option<SharedNodes>,
    /// How many of those have no pod.
    unoccupied: usize,
}

impl Counter {
    pub fn new(topology: Arc<Topology>, compared: Option<SharedNodes>) -> Self {
        Self {
            topology,
            counts: BTreeMap::new(),
            levels: BTreeMap::new(),
            unoccupied: compared.as_ref().map_or(0, |domains| domains.len()),
            compared,
        }
    }

    /// `None` if the node is in no domain.
    pub fn at(&self, node: NodeId) -> Option<i64> {
        Some(self.in_domain(self.topology.domain(node)?))
    }

    pub fn in_domain(&self, domain: NodeId) -> i64 {
        self.counts.get(&domain).copied().unwrap_or(0)
    }

    pub fn occupied(&self) -> usize {
        self.counts.len()
    }

    pub fn total(&self) -> i64 {
        self.counts.values().sum()
    }

    /// The smallest count among a spread's domains. One that only a new node would be in counts once a
    /// pod is there.
    pub fn smallest(&self) -> i64 {
        if self.unoccupied > 0 {
            return 0;
        }
        self.levels.keys().next().copied().unwrap_or(0)
    }

    pub fn add(&mut self, node: NodeId, pods: i64) {
        let Some(domain) = self.topology.domain(node) else {
            return;
        };
        let before = self.counts.remove(&domain).unwrap_or(0);
        let after = before + pods;
        if after != 0 {
            self.counts.insert(domain, after);
        }
        let Some(compared) = &self.compared else {
            return;
        };
        if compared.contains(domain) {
            self.unoccupied = self.unoccupied + usize::from(after == 0) - usize::from(before == 0);
        }
        if let Some(domains @ 2..) = self.levels.remove(&before) {
            self.levels.insert(before, domains - 1);
        }
        if after != 0 {
            *self.levels.entry(after).or_default() += 1;
        }
    }
}
