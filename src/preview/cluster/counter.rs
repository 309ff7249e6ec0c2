//! How many pods of some sort are in each domain.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::preview::scheduler::{NodeId, Place, Topology};

/// Counts the pods in each domain of a topology. Only domains that have any are kept.
pub struct Counter {
    pub topology: Arc<Topology>,
    counts: BTreeMap<NodeId, i64>,
    /// For each count, how many domains have it. Only a hard spread needs that.
    levels: Option<BTreeMap<i64, usize>>,
}

impl Counter {
    pub fn new(topology: Arc<Topology>, keeps_levels: bool) -> Self {
        Self {
            topology,
            counts: BTreeMap::new(),
            levels: keeps_levels.then(BTreeMap::new),
        }
    }

    /// `None` if the node is in no domain.
    pub fn at(&self, node: Place) -> Option<i64> {
        Some(self.in_domain(self.topology.domain_of(node)?))
    }

    pub fn in_domain(&self, domain: NodeId) -> i64 {
        self.counts.get(&domain).copied().unwrap_or(0)
    }

    pub fn occupied(&self) -> usize {
        self.counts.len()
    }

    /// The smallest count among so many domains.
    pub fn smallest(&self, domains: usize) -> i64 {
        let lowest = self.levels.iter().flat_map(BTreeMap::keys).next();
        lowest
            .copied()
            .filter(|_| self.occupied() >= domains)
            .unwrap_or(0)
    }

    pub fn add(&mut self, node: Place, pods: i64) {
        let Some(domain) = self.topology.domain_of(node) else {
            return;
        };
        let before = self.counts.remove(&domain).unwrap_or(0);
        let after = before.saturating_add(pods);
        if after != 0 {
            self.counts.insert(domain, after);
        }
        let Some(levels) = &mut self.levels else {
            return;
        };
        if let Some(domains @ 2..) = levels.remove(&before) {
            levels.insert(before, domains - 1);
        }
        if after != 0 {
            *levels.entry(after).or_default() += 1;
        }
    }
}
