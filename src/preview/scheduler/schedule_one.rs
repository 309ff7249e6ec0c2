//! Chooses one pod's node as kube-scheduler does: filter until enough nodes are found, score those, and take the best.

use std::collections::BTreeSet;

use super::node_set::NodeId;
use super::pod_info::PodInfo;
use super::preferences::WeightedNodes;
use super::scores::node_resources::{self, Strategy};
use super::scores::{
    image_locality, inter_pod_affinity, node_affinity, pod_topology_spread, taint_toleration,
};
use crate::preview::cluster::{Cluster, Constraint, Node, PodId};

const FEWEST_TO_FIND: usize = 100;

/// The scheduler's settings, and where its last search ended.
#[derive(Clone, Copy)]
pub struct Profile {
    pub strategy: Strategy,
    pub nodes_to_find: usize,
    pub next_start: NodeId,
}

/// By the default of `percentageOfNodesToScore`.
pub fn nodes_to_find(nodes: usize) -> usize {
    let percent = 50_usize.saturating_sub(nodes / 125).max(5);
    (nodes * percent / 100).max(FEWEST_TO_FIND)
}

/// The nodes that share the highest score. The scheduler takes any of them.
pub fn best_nodes(cluster: &Cluster, pod: PodId, profile: &mut Profile) -> Vec<NodeId> {
    let Some(filter) = cluster
        .filter(pod)
        .filter(|it| it.closed_spread().is_none())
    else {
        return Vec::new();
    };
    let mut feasible: Vec<&Node> =
        Vec::with_capacity(profile.nodes_to_find.min(filter.info.allowed.len()));
    feasible.extend(
        cluster
            .nodes_for(filter.info, profile.next_start)
            .filter(|node| filter.fits(node))
            .take(profile.nodes_to_find),
    );
    if let Some(last) = feasible
        .last()
        .filter(|_| feasible.len() == profile.nodes_to_find)
    {
        profile.next_start = last.place.id + 1;
    }
    let mut totals = vec![0; feasible.len()];
    if feasible.len() > 1 {
        add_scores(
            &mut totals,
            cluster,
            pod,
            filter.info,
            &feasible,
            profile.strategy,
        );
    }
    let best = totals.iter().max();
    feasible
        .iter()
        .zip(&totals)
        .filter(|(_, total)| Some(*total) == best)
        .map(|(node, _)| node.place.id)
        .collect()
}

fn add_scores(
    totals: &mut [i64],
    cluster: &Cluster,
    pod: PodId,
    info: &PodInfo,
    nodes: &[&Node],
    strategy: Strategy,
) {
    let plus = |[a, b]: [i64; 2], [c, d]: [i64; 2]| [a.saturating_add(c), b.saturating_add(d)];
    for (total, node) in totals.iter_mut().zip(nodes) {
        *total = node_resources::fit(strategy, plus(node.non_zero, info.non_zero), node.size);
        if info.requested != [0; 2] {
            *total += node_resources::balanced(plus(node.requested, info.requested), node.size);
        }
    }
    let Some(preferences) = &info.preferences else {
        return;
    };
    let mut add = |weight: i64, mut raw: Vec<i64>, normalize: &dyn Fn(&mut [i64])| {
        normalize(&mut raw);
        for (total, score) in totals.iter_mut().zip(raw) {
            *total += weight * score;
        }
    };
    // A plugin with nothing to go by gives every node the same.
    let by_node = |sets: &WeightedNodes| {
        Vec::from_iter(
            nodes
                .iter()
                .take_while(|_| !sets.is_empty())
                .map(|it| sets.at(it.place.like)),
        )
    };
    add(
        taint_toleration::WEIGHT,
        by_node(&preferences.untolerated_taints),
        &taint_toleration::normalize,
    );
    add(
        node_affinity::WEIGHT,
        by_node(&preferences.node_affinity),
        &node_affinity::normalize,
    );
    add(1, by_node(&preferences.images), &|raw| {
        for score in raw {
            *score = image_locality::score(*score, preferences.containers);
        }
    });
    add(
        pod_topology_spread::WEIGHT,
        spread_sums(cluster, pod, nodes, preferences.are_spreads_default),
        &pod_topology_spread::normalize,
    );
    add(
        inter_pod_affinity::WEIGHT,
        affinity_sums(cluster, pod, nodes),
        &inter_pod_affinity::normalize,
    );
}

/// Under the default constraints, a node that lacks a key only does without that term.
fn spread_sums(cluster: &Cluster, pod: PodId, nodes: &[&Node], are_default: bool) -> Vec<i64> {
    let spreads: Vec<_> = cluster
        .scores(pod)
        .filter_map(|(constraint, counter)| Some((constraint.spread()?, counter)))
        .collect();
    if spreads.is_empty() {
        return Vec::new();
    }
    let is_ignored = |node: &Node| {
        !are_default
            && spreads
                .iter()
                .any(|(_, counter)| counter.topology.domain_of(node.place).is_none())
    };
    let mut sums = vec![0.0; nodes.len()];
    for (spread, counter) in &spreads {
        let counted = nodes.iter().filter(|it| !is_ignored(it));
        let mut domains = BTreeSet::new();
        let count = if counter.topology.is_hostname {
            counted.count()
        } else {
            counted
                .filter(|it| domains.insert(counter.topology.domain_of(it.place)))
                .count()
        };
        let weight = pod_topology_spread::weight_of_a_pod(count);
        for (sum, node) in sums.iter_mut().zip(nodes) {
            if let Some(pods) = counter.at(node.place) {
                *sum += pod_topology_spread::raw(pods, weight, spread.max_skew);
            }
        }
    }
    let rounded = |(sum, node): (f64, &&Node)| {
        if is_ignored(node) {
            pod_topology_spread::IGNORED
        } else {
            (sum + 0.5) as i64
        }
    };
    sums.into_iter().zip(nodes).map(rounded).collect()
}

fn affinity_sums(cluster: &Cluster, pod: PodId, nodes: &[&Node]) -> Vec<i64> {
    let mut sums = Vec::new();
    for (constraint, counter) in cluster
        .scores(pod)
        .filter(|(_, counter)| counter.occupied() > 0)
    {
        if let Constraint::Preference((weight, _)) | Constraint::OthersPreference((weight, _)) =
            constraint
        {
            sums.resize(nodes.len(), 0_i64);
            for (sum, node) in sums.iter_mut().zip(nodes) {
                *sum =
                    sum.saturating_add(weight.saturating_mul(counter.at(node.place).unwrap_or(0)));
            }
        }
    }
    sums
}
