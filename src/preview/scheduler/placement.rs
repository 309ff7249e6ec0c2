//! Puts pods that are all alike on nodes, each on the first that takes it. For such pods, the choice of node does not
//! change how many fit.

use std::collections::BTreeMap;

use super::node_set::NodeId;
use super::preemption::{self, Protection};
use crate::preview::cluster::{Cluster, Node, PodId};

/// Pods that bear on each other are placed one at a time, so one batch of them is held to this many.
pub const MAX_ONE_BY_ONE: usize = 20_000;
/// No cluster has so many nodes.
const MAX_ADDED_NODES: usize = 20_000;
/// Before it launches a node, a pod tries so many of those that were launched last.
const RECENT_NODES: usize = 32;

/// What may be done to find room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RoomSource {
    FreeRoom,
    /// Preemption, and new nodes.
    Any,
}

/// Places up to `wanted` pods, and returns how many found room.
pub fn place_pods(cluster: &mut Cluster, pod: PodId, wanted: usize, source: RoomSource) -> usize {
    let wanted = if is_one_by_one(cluster, pod) {
        wanted.min(MAX_ONE_BY_ONE)
    } else {
        wanted
    };
    let mut start = best_first_node(cluster, pod, wanted).unwrap_or(0);
    let mut placed = 0;
    while placed < wanted {
        let next = cluster.filter(pod).and_then(|filter| {
            cluster
                .nodes_for(filter.info, start)
                .find(|it| filter.fits(it))
                .map(|it| it.place.id)
        });
        let Some(node) =
            next.or_else(|| (source == RoomSource::Any).then(|| make_room(cluster, pod))?)
        else {
            break;
        };
        placed += fill(cluster, pod, node, wanted - placed).max(1);
        start = node;
    }
    placed
}

pub fn is_one_by_one(cluster: &Cluster, pod: PodId) -> bool {
    cluster.filter(pod).is_some_and(|it| it.is_one_by_one())
}

/// Returns how many of the `wanted` pods the node took.
pub fn fill(cluster: &mut Cluster, pod: PodId, node: NodeId, wanted: usize) -> usize {
    let mut placed = 0;
    while placed < wanted
        && let Some((filter, own)) = cluster.filter(pod).zip(cluster.node(node))
        && filter.fits(own)
    {
        let count = filter.copies(own).min(wanted - placed);
        cluster.add(pod, node, i64::try_from(count).unwrap_or(i64::MAX));
        placed += count;
    }
    placed
}

/// A node that an autoscaler has launched, or now launches, and that takes the pod.
pub fn launch_for(cluster: &mut Cluster, pod: PodId) -> Option<NodeId> {
    let filter = cluster.filter(pod)?;
    let info = filter.info;
    let takes_it = |node: &&Node| {
        info.allowed.contains(node.place.like)
            && node.is_open_to(info.tolerated)
            && filter.fits(node)
    };
    if let Some(node) = cluster
        .added_nodes()
        .iter()
        .rev()
        .take(RECENT_NODES)
        .find(takes_it)
    {
        return Some(node.place.id);
    }
    if cluster.added_nodes().len() >= MAX_ADDED_NODES {
        return None;
    }
    for template in info.nodes.starting_at(cluster.scheduler.index.existing) {
        let fork = cluster.fork();
        if let Some(node) = cluster
            .add_node(template)
            .filter(|node| cluster.fits(pod, *node))
        {
            return Some(node);
        }
        cluster.revert(fork);
    }
    None
}

fn make_room(cluster: &mut Cluster, pod: PodId) -> Option<NodeId> {
    let Some(candidate) =
        preemption::best_candidates(cluster, pod, &Protection::default(), 0).pop()
    else {
        return launch_for(cluster, pod);
    };
    for victim in candidate.victims {
        cluster.add(victim, candidate.node, -1);
    }
    Some(candidate.node)
}

/// The first of some pods that keep together picks the domain for all. It gets the one with most room.
fn best_first_node(cluster: &Cluster, pod: PodId, wanted: usize) -> Option<NodeId> {
    let filter = cluster.filter(pod)?;
    let topology = &filter
        .checks
        .iter()
        .find(|check| check.awaits_first_pod())?
        .counter
        .topology;
    let mut domains: BTreeMap<Option<NodeId>, (usize, NodeId)> = BTreeMap::new();
    for node in cluster
        .nodes_for(filter.info, 0)
        .filter(|node| filter.fits(node))
    {
        let (room, _) = domains
            .entry(topology.domain_of(node.place))
            .or_insert((0, node.place.id));
        *room += super::filters::node_resources_fit::copies(&filter.info.requests, &node.free)
            .min(wanted);
    }
    domains.into_values().max().map(|(_, node)| node)
}
