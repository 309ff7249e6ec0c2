//! DefaultPreemption: a node will do if the pod passes there once the pods of a lower priority are gone.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::filters::node_resources_fit;
use super::node_set::NodeId;
use super::pod_info::PodInfo;
use crate::preview::cluster::{Cluster, Node, PodId};

/// The scheduler looks at more in a large cluster, which can only find it cheaper victims.
const MAX_CANDIDATES: usize = 100;

/// The disruption budgets, as far as they steer the choice of victims. They protect nobody.
#[derive(Default)]
pub struct Protection {
    /// By pod: the positions of its budgets.
    pub budgets_of: Vec<Vec<usize>>,
    pub allowed: Vec<usize>,
}

/// A node, and the pods that would have to leave it.
pub struct Candidate {
    pub node: NodeId,
    pub victims: Vec<PodId>,
    violations: usize,
}

/// The nodes that are the least costly, of those that a search from `start` finds. It changes nothing.
pub fn best_candidates(
    cluster: &mut Cluster,
    pod: PodId,
    protection: &Protection,
    start: NodeId,
) -> Vec<Candidate> {
    let Some(info) = cluster
        .info(pod)
        .filter(|it| it.may_preempt && it.priority > cluster.lowest_priority)
    else {
        return Vec::new();
    };
    let nodes = cluster
        .nodes_for(info, start)
        // Preemption frees no device.
        .filter(|node| could_make_room(cluster, info, node) && cluster.allocations.fit(info, node));
    let nodes: Vec<NodeId> = nodes
        .map(|it| it.place.id)
        .take(10 * MAX_CANDIDATES)
        .collect();
    let found = nodes
        .into_iter()
        .filter_map(|node| victims_on(cluster, pod, info.priority, node, protection));
    let mut candidates: Vec<Candidate> = found.take(MAX_CANDIDATES).collect();
    let cost = |candidate: &Candidate| {
        let priorities = candidate
            .victims
            .iter()
            .filter_map(|it| cluster.info(*it))
            .map(|it| i128::from(it.priority));
        (
            candidate.violations,
            priorities.clone().max(),
            priorities.map(|it| it + (1 << 31)).sum::<i128>(),
            candidate.victims.len(),
        )
    };
    let least = candidates.iter().map(cost).min();
    candidates.retain(|it| Some(cost(it)) == least);
    candidates
}

/// Whether its requests would fit, with or without the pods of a lower priority.
pub fn could_make_room(cluster: &Cluster, info: &PodInfo, node: &Node) -> bool {
    if node_resources_fit::fits(&info.requests, &node.free) {
        return true;
    }
    if !info.may_preempt || info.priority <= cluster.lowest_priority {
        return false;
    }
    let lower = || {
        node.residents
            .iter()
            .filter_map(|(pod, count)| Some((cluster.info(*pod)?, *count)))
            .filter(|(it, _)| it.priority < info.priority)
    };
    info.requests.iter().all(|(column, amount)| {
        let held = |(other, count): (&PodInfo, i64)| {
            other
                .requests
                .iter()
                .find(|it| it.0 == *column)
                .map_or(0, |it| i128::from(it.1) * i128::from(count))
        };
        node.free
            .get(*column)
            .is_none_or(|free| free + lower().map(held).sum::<i128>() >= i128::from(*amount))
    })
}

/// All the lower pods are taken off, and as many as can be are put back: first those that a budget covers, and then the
/// most important.
fn victims_on(
    cluster: &mut Cluster,
    pod: PodId,
    priority: i64,
    node: NodeId,
    protection: &Protection,
) -> Option<Candidate> {
    let mut lower = cluster.residents(node);
    lower.retain(|(other, _)| {
        cluster
            .info(*other)
            .is_some_and(|it| it.priority < priority && !it.is_terminating)
    });
    lower.sort_by_key(|(other, _)| Reverse(cluster.info(*other).map(|it| it.priority)));
    let fork = cluster.fork();
    for (other, count) in &lower {
        cluster.add(*other, node, -count);
    }
    let mut candidate = None;
    if !lower.is_empty() && cluster.fits(pod, node) {
        let mut spent: HashMap<usize, usize> = HashMap::new();
        let mut pods = Vec::new();
        for other in lower
            .iter()
            .flat_map(|(other, count)| (0..*count).map(move |_| *other))
        {
            let mut violates = false;
            for budget in protection.budgets_of.get(other).into_iter().flatten() {
                let spent = spent.entry(*budget).or_default();
                *spent += 1;
                violates |= Some(&*spent) > protection.allowed.get(*budget);
            }
            pods.push((other, violates));
        }
        pods.sort_by_key(|(_, violates)| !violates);
        let found = candidate.insert(Candidate {
            node,
            victims: Vec::new(),
            violations: 0,
        });
        for (other, violates) in pods {
            cluster.add(other, node, 1);
            if !cluster.fits(pod, node) {
                cluster.add(other, node, -1);
                found.victims.push(other);
                found.violations += usize::from(violates);
            }
        }
    }
    cluster.revert(fork);
    candidate
}
