//! The most pods of one workload that could run even on empty nodes, when they must keep apart or
//! together. Those above it have no node, where others only have no room.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::feasible::Scheduler;
use super::node_set::NodeId;
use super::obstacle::HONOR_TAINTS;
use super::pod_info::PodInfo;

/// The lowest limit, and its reason. `pods` has each sort of pod that the workload makes.
pub fn of(
    scheduler: &Scheduler,
    pods: &[&PodInfo],
    is_daemon_set: bool,
) -> Option<(usize, String)> {
    let first = pods.first().filter(|pod| !pod.names_its_node)?;
    let sets: HashSet<_> = pods.iter().map(|pod| &pod.nodes).collect();
    let nodes: BTreeSet<NodeId> = sets.into_iter().flat_map(|set| set.iter()).collect();
    // How many of the nodes are in each domain, and under `None` how many are in none.
    let domain_sizes = |key: &str| {
        let topology = scheduler.topology(key);
        let mut sizes: BTreeMap<Option<NodeId>, usize> = BTreeMap::new();
        for node in &nodes {
            *sizes.entry(topology.domain(*node)).or_default() += 1;
        }
        (sizes.remove(&None).unwrap_or(0), sizes)
    };
    let mut limits = Vec::new();
    for term in &first.anti_affinity {
        if !pods
            .iter()
            .all(|pod| pod.anti_affinity.contains(term) && pod.matches(&term.pods))
        {
            continue;
        }
        let (outside, sizes) = domain_sizes(&term.key);
        let why = format!("its anti-affinity allows one pod for each {}", term.key);
        if is_daemon_set {
            limits.push((outside + sizes.len(), why));
        } else if outside == 0 {
            limits.push((
                sizes.len(),
                format!("{why}, and it can use {}", sizes.len()),
            ));
        }
    }
    for term in &first.affinity {
        if is_daemon_set
            && pods
                .iter()
                .all(|pod| pod.affinity.contains(term) && pod.matches(&term.pods))
        {
            let (_, sizes) = domain_sizes(&term.key);
            let largest = sizes.into_values().max().unwrap_or(0);
            limits.push((
                largest,
                format!("its affinity keeps all pods in one {}", term.key),
            ));
        }
    }
    for spread in &first.spreads {
        if !pods
            .iter()
            .all(|pod| pod.spreads.contains(spread) && pod.matches(&spread.pods))
        {
            continue;
        }
        let (outside, sizes) = domain_sizes(&spread.key);
        let unusable = spread
            .domains
            .iter()
            .filter(|domain| !sizes.contains_key(&Some(*domain)))
            .count();
        let usable = sizes.len();
        let counted = spread.min_domains.max(usable + unusable);
        if outside == 0 && usable < counted {
            let mut why = format!(
                "its spread by {} counts {counted} domains, and it can use {usable}",
                spread.key
            );
            if spread.counts_tainted_domains {
                why = format!("{why}; {HONOR_TAINTS}");
            }
            limits.push((
                usable.saturating_mul(usize::try_from(spread.max_skew).unwrap_or(1)),
                why,
            ));
        }
    }
    limits.into_iter().min()
}
