//! Puts pods on nodes, each on the first that takes it.

use std::collections::{BTreeMap, HashMap};

use super::filters::node_resources_fit::{self, Requests};
use super::node_set::{NodeId, SharedNodes};
use super::pod_info::PodInfo;
use super::state::{PodId, State};

/// Pods that bear on each other are placed one at a time, so one batch of them is held to this many.
pub const MAX_ONE_BY_ONE: usize = 20_000;

/// Where some pods have gone.
#[derive(Default)]
pub struct Placed {
    pub pods: usize,
    /// How many on each node or template.
    pub nodes: BTreeMap<NodeId, usize>,
    /// How many took the place of other pods.
    pub by_preemption: usize,
    /// How many pods they took the place of.
    pub victims: usize,
}

/// What may be done to find room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RoomSource {
    FreeRoom,
    Preemption,
    /// Preemption, and new nodes.
    Launch,
}

/// It remembers how far each sort of pod has searched, so nobody else may free room while it is in use.
#[derive(Default)]
pub struct Placer<'a> {
    /// For some nodes and requests, the first node that may still have the room. With a priority, the
    /// room that preemption could make counts.
    first_with_room: HashMap<(SharedNodes, &'a Requests, Option<i64>), NodeId>,
}

impl<'a> Placer<'a> {
    /// Goes on until `placed` has `wanted` pods, or no more fit.
    pub fn place(
        &mut self,
        state: &mut State<'a>,
        pod: PodId,
        wanted: usize,
        source: RoomSource,
        placed: &mut Placed,
    ) {
        let Some(info) = state.info(pod) else {
            return;
        };
        let is_one_by_one = is_one_by_one(state, pod);
        let wanted = if is_one_by_one {
            wanted.min(MAX_ONE_BY_ONE)
        } else {
            wanted
        };
        let existing = state.scheduler.index.existing;
        if wanted > placed.pods
            && let Some(node) = best_first_node(state, pod, info, wanted)
        {
            put(state, pod, node, 1, placed);
        }
        // Under a spread, pods in one domain can open another that was passed over.
        while placed.pods < wanted {
            let before = placed.pods;
            let start = self.first_with_room(state, info, None);
            let nodes = info
                .nodes
                .starting_at(start)
                .take_while(|node| *node < existing);
            fill(state, pod, nodes, wanted, placed);
            if placed.pods == before && source != RoomSource::FreeRoom {
                self.preempt(state, pod, info, wanted, placed);
            }
            if placed.pods == before && source == RoomSource::Launch {
                fill(state, pod, info.nodes.starting_at(existing), wanted, placed);
            }
            if placed.pods == before {
                return;
            }
        }
    }

    /// DefaultPreemption: a node will do if the pod passes there once the pods of a lower priority are
    /// gone.
    fn preempt(
        &mut self,
        state: &mut State<'a>,
        pod: PodId,
        info: &'a PodInfo,
        wanted: usize,
        placed: &mut Placed,
    ) {
        if !info.may_preempt || info.priority <= state.lowest_priority {
            return;
        }
        let existing = state.scheduler.index.existing;
        let start = self.first_with_room(state, info, Some(info.priority));
        let before = placed.pods;
        for node in info
            .nodes
            .starting_at(start)
            .take_while(|node| *node < existing)
        {
            while placed.pods < wanted
                && let Some(victims) = evict_for(state, pod, info.priority, node)
            {
                put(state, pod, node, 1, placed);
                placed.by_preemption += 1;
                placed.victims += victims;
            }
            if placed.pods == wanted {
                break;
            }
        }
        // A victim may have been larger than the pod that took its place.
        if placed.pods > before {
            self.first_with_room
                .retain(|(.., priority), _| priority.is_some());
        }
    }

    /// No node before this one has the room that the pod requests.
    pub fn first_with_room(
        &mut self,
        state: &State,
        info: &'a PodInfo,
        priority: Option<i64>,
    ) -> NodeId {
        let has_room = |node: &NodeId| match priority {
            None => node_resources_fit::filter(&info.requests, state.free(*node)).may_fit(),
            Some(priority) => {
                node_resources_fit::filter(&info.requests, &state.free_for(*node, priority))
                    .may_fit()
            }
        };
        let first = self
            .first_with_room
            .entry((info.nodes.clone(), &info.requests, priority))
            .or_default();
        *first = info
            .nodes
            .starting_at(*first)
            .find(has_room)
            .unwrap_or(NodeId::MAX);
        *first
    }
}

/// Places up to `wanted` pods with a search of their own, and returns how many found room.
pub fn place_pods(state: &mut State, pod: PodId, wanted: usize, source: RoomSource) -> usize {
    let mut placed = Placed::default();
    Placer::default().place(state, pod, wanted, source, &mut placed);
    placed.pods
}

pub fn is_one_by_one(state: &State, pod: PodId) -> bool {
    state.checks(pod).any(|check| check.counts_itself)
}

fn fill(
    state: &mut State,
    pod: PodId,
    nodes: impl Iterator<Item = NodeId>,
    wanted: usize,
    placed: &mut Placed,
) {
    let Some(info) = state.info(pod) else {
        return;
    };
    let is_one_by_one = is_one_by_one(state, pod);
    for node in nodes {
        while placed.pods < wanted && state.status(pod, node).may_fit() {
            let mut count = 1;
            if !is_one_by_one {
                count = node_resources_fit::copies(&info.requests, state.free(node))
                    .min(wanted - placed.pods);
            }
            put(state, pod, node, count, placed);
        }
        if placed.pods == wanted {
            return;
        }
    }
}

fn put(state: &mut State, pod: PodId, node: NodeId, count: usize, placed: &mut Placed) {
    state.add(pod, node, i64::try_from(count).unwrap_or(i64::MAX));
    placed.pods += count;
    *placed.nodes.entry(node).or_default() += count;
}

/// The first of some pods that keep together picks the domain for all. It gets the one with most room.
fn best_first_node(state: &State, pod: PodId, info: &PodInfo, wanted: usize) -> Option<NodeId> {
    let topology = &state
        .checks(pod)
        .find(|check| check.awaits_first_pod())?
        .counter
        .topology;
    let mut domains: BTreeMap<NodeId, (usize, NodeId)> = BTreeMap::new();
    for node in info.nodes.iter() {
        if state.scheduler.index.exists(node)
            && let Some(domain) = topology.domain(node)
            && state.status(pod, node).may_fit()
        {
            let (room, _) = domains.entry(domain).or_insert((0, node));
            *room += node_resources_fit::copies(&info.requests, state.free(node)).min(wanted);
        }
    }
    domains.into_values().max().map(|(_, node)| node)
}

/// Takes as few pods off the node as will let this one on, sparing the highest priorities first. If no
/// number will, it leaves the node as it was.
fn evict_for(state: &mut State, pod: PodId, priority: i64, node: NodeId) -> Option<usize> {
    let mut lower = state.residents_below(node, priority);
    if lower.is_empty() || state.status(pod, node).may_fit() {
        return None;
    }
    let checkpoint = state.checkpoint();
    for (other, count) in &lower {
        state.add(*other, node, -count);
    }
    if !state.status(pod, node).may_fit() {
        state.undo(checkpoint);
        return None;
    }
    lower.sort_by_key(|(other, _)| std::cmp::Reverse(state.info(*other).map(|info| info.priority)));
    let mut victims = 0;
    for (other, count) in lower {
        for _ in 0..count {
            state.add(other, node, 1);
            if !state.status(pod, node).may_fit() {
                state.add(other, node, -1);
                victims += 1;
            }
        }
    }
    Some(victims)
}
