//! How many of the pods that found room in one order might not in another.
//!
//! The scheduler takes pods in no fixed order, and breaks ties at random. So a pod is safe only if its
//! rivals, the other new pods that could use its nodes, are too few to keep it off all of them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use super::demand::{Demand, Room, typical_amounts};
use super::feasible::remember;
use super::filters::node_resources_fit::{self, Requests};
use super::node_set::NodeId;
use super::node_set::SharedNodes;
use super::placement::Placed;
use super::pod_info::PodInfo;
use super::state::{Check, PodId, State};
use super::worst_case::Contest;
use crate::system::parallel;
use crate::system::sync::lock;

/// Some new pods that are all alike.
pub struct Batch {
    pub pod: PodId,
    pub count: usize,
    /// How many could be created in some order. It is more than `count` where they share a quota.
    pub contenders: usize,
    /// Any number for each workload. `None` for pods that are only rivals.
    pub workload: Option<usize>,
}

/// A workload's batches that the filters cannot tell apart, such as a StatefulSet's pods.
struct Replicas<'a> {
    pod: PodId,
    info: &'a PodInfo,
    /// One pod's requests, with a unit for each disk.
    requests: Requests,
    batches: Vec<usize>,
    contenders: usize,
    placed: usize,
    is_reported: bool,
}

/// For a pod that has a node: those that its replacement could use. `None` if nothing would replace it.
pub type Remade<'r> = &'r dyn Fn(PodId) -> Option<SharedNodes>;

/// The most that preempted pods could ask of some nodes, once they are made again.
struct Victims {
    pods: usize,
    priority: i64,
    largest: BTreeMap<usize, i64>,
}

const MAX_RECENT_ROOMS: usize = 16;

type RoomByNode = Arc<[(NodeId, Room)]>;

/// On these nodes, for a pod with these requests, that may preempt pods below this priority.
type RoomQuestion = (SharedNodes, Requests, Option<i64>);

/// All the new pods.
struct Rivals<'s, 'a> {
    state: &'s State<'a>,
    typical: Vec<f64>,
    all: Vec<Replicas<'a>>,
    /// What the new pods ask for, by feasible nodes and then by priority.
    demands: Vec<(SharedNodes, BTreeMap<i64, Demand>)>,
    /// For each counter, the positions in `all` of those that it would count.
    counted: HashMap<usize, Vec<usize>>,
    demand_on: Mutex<HashMap<(SharedNodes, Option<i64>), Demand>>,
    room_for: Mutex<HashMap<RoomQuestion, Room>>,
    /// By question, and by the addresses of the checks' topologies. Each can be as long as the list of nodes,
    /// so only the latest are kept.
    recent_rooms: Mutex<HashMap<(RoomQuestion, Vec<usize>), RoomByNode>>,
}

/// For each batch. `state` has none of their pods, and `placed` says how they fared.
pub fn at_risk(state: &State, batches: &[Batch], placed: &[Placed], remade: Remade) -> Vec<usize> {
    let rivals = Rivals::new(state, batches, placed, remade);
    // Replicas with the same requests are taken together, so that they find each other's `recent_rooms`.
    let mut order: Vec<(&Requests, usize)> =
        rivals.all.iter().map(|it| &it.requests).zip(0..).collect();
    order.sort_unstable();
    let safe = parallel::map(&order, |(_, position)| rivals.safe(*position));
    let mut at_risk = vec![0; batches.len()];
    for ((_, position), safe) in order.iter().zip(safe) {
        let Some(replicas) = rivals.all.get(*position) else {
            continue;
        };
        let mut left = replicas.placed.saturating_sub(safe);
        for batch in replicas.batches.iter().rev() {
            if let (Some(at_risk), Some(placed)) = (at_risk.get_mut(*batch), placed.get(*batch)) {
                *at_risk = left.min(placed.pods);
                left -= *at_risk;
            }
        }
    }
    at_risk
}

impl<'s, 'a> Rivals<'s, 'a> {
    fn new(state: &'s State<'a>, batches: &[Batch], placed: &[Placed], remade: Remade) -> Self {
        let mut rivals = Self {
            state,
            typical: typical_amounts(&state.scheduler.index),
            all: group(state, batches, placed),
            demands: Vec::new(),
            counted: HashMap::new(),
            demand_on: Mutex::default(),
            room_for: Mutex::default(),
            recent_rooms: Mutex::default(),
        };
        rivals.all.retain(has_room_somewhere(state));
        let mut positions = HashMap::new();
        let mut add = |nodes: &SharedNodes, priority, requests: &Requests, pods| {
            let position = *positions.entry(nodes.clone()).or_insert_with(|| {
                rivals.demands.push((nodes.clone(), BTreeMap::new()));
                rivals.demands.len() - 1
            });
            if let Some((_, by_priority)) = rivals.demands.get_mut(position) {
                by_priority.entry(priority).or_default().add(&Demand::of(
                    requests,
                    pods,
                    &rivals.typical,
                ));
            }
        };
        for (position, replicas) in rivals.all.iter().enumerate() {
            add(
                &replicas.info.nodes,
                replicas.info.priority,
                &replicas.requests,
                replicas.contenders,
            );
            for counter in state
                .links(replicas.pod)
                .iter()
                .flat_map(|links| &links.counted_by)
            {
                rivals.counted.entry(*counter).or_default().push(position);
            }
        }
        for (nodes, victims) in victims(state, batches, placed, remade) {
            add(
                &nodes,
                victims.priority,
                &victims.largest.into_iter().collect(),
                victims.pods,
            );
        }
        rivals
    }

    /// How many of these replicas get a node in every order.
    fn safe(&self, position: usize) -> usize {
        let Some(replicas) = self
            .all
            .get(position)
            .filter(|it| it.is_reported && it.placed > 0)
        else {
            return 0;
        };
        let safe = self.safe_among(position, replicas, None);
        if safe >= replicas.placed || !replicas.info.may_preempt {
            return safe;
        }
        safe.max(self.safe_among(position, replicas, Some(replicas.info.priority)))
    }

    /// With a priority, the pods below it are taken to be no obstacle, since they can be preempted.
    fn safe_among(&self, position: usize, replicas: &Replicas, priority: Option<i64>) -> usize {
        let nodes = &replicas.info.nodes;
        let checks: Vec<Check> = self.state.checks(replicas.pod).collect();
        let contest = Contest {
            state: self.state,
            typical: &self.typical,
            nodes,
            requests: &replicas.requests,
            priority,
            own: Demand::of(&replicas.requests, replicas.contenders, &self.typical),
            all: remember(&self.demand_on, &(nodes.clone(), priority), || {
                self.demand(nodes, priority)
            }),
            checks: &checks,
            rivals_counted: &|checks| self.rivals_counted(position, nodes, checks),
        };
        let question = (nodes.clone(), replicas.requests.clone(), priority);
        if !checks.is_empty() {
            if lock(&self.recent_rooms).len() >= MAX_RECENT_ROOMS {
                lock(&self.recent_rooms).clear();
            }
            let topologies = checks
                .iter()
                .map(|it| Arc::as_ptr(&it.counter.topology).addr());
            let key = (question, topologies.collect());
            let rooms = remember(&self.recent_rooms, &key, || contest.room_by_node());
            return contest.safe_under_constraints(&rooms, replicas.placed);
        }
        contest.safe_in(
            remember(&self.room_for, &question, || contest.total_room()),
            replicas.placed,
        )
    }

    fn demand(&self, nodes: &SharedNodes, least_priority: Option<i64>) -> Demand {
        let mut total = Demand::default();
        for (others, by_priority) in &self.demands {
            if others.intersects(nodes) {
                for (_, demand) in by_priority.range(least_priority.unwrap_or(i64::MIN)..) {
                    total.add(demand);
                }
            }
        }
        total
    }

    /// How many rivals any of these checks would count.
    fn rivals_counted(&self, position: usize, nodes: &SharedNodes, checks: &[Check]) -> usize {
        let mut counted = BTreeMap::new();
        for check in checks {
            // A pod on a node that this one cannot use takes no port from it, for example.
            let is_local = check.constraint.is_exclusion() && check.counter.topology.is_per_node;
            for other in self.counted.get(&check.id).into_iter().flatten() {
                if let Some(rival) = self.all.get(*other)
                    && *other != position
                    && (!is_local || rival.info.nodes.intersects(nodes))
                {
                    counted.insert(other, rival.contenders);
                }
            }
        }
        counted.into_values().sum()
    }
}

/// The scheduler picks its victims partly at random, so any pod of a lower priority could be one.
fn victims(
    state: &State,
    batches: &[Batch],
    placed: &[Placed],
    remade: Remade,
) -> Vec<(SharedNodes, Victims)> {
    let mut preemptions: HashMap<(&SharedNodes, i64), usize> = HashMap::new();
    for (batch, placed) in batches.iter().zip(placed) {
        if placed.victims > 0
            && let Some(info) = state.info(batch.pod)
        {
            *preemptions.entry((&info.nodes, info.priority)).or_default() += placed.victims;
        }
    }
    let mut remade_on = HashMap::new();
    let mut all = Vec::new();
    for ((nodes, priority), most) in preemptions {
        let mut by_nodes = HashMap::new();
        for (pod, count) in nodes
            .iter()
            .flat_map(|node| state.residents_below(node, priority))
        {
            let (Some(info), Some(nodes)) = (
                state.info(pod),
                remade_on.entry(pod).or_insert_with(|| remade(pod)),
            ) else {
                continue;
            };
            let victims = by_nodes.entry(nodes.clone()).or_insert(Victims {
                pods: 0,
                priority: info.priority,
                largest: BTreeMap::new(),
            });
            victims.pods = most.min(victims.pods + usize::try_from(count).unwrap_or(0));
            victims.priority = victims.priority.max(info.priority);
            for (column, amount) in &info.requests {
                let largest = victims.largest.entry(*column).or_default();
                *largest = *amount.max(largest);
            }
        }
        all.extend(by_nodes);
    }
    all
}

fn group<'a>(state: &State<'a>, batches: &[Batch], placed: &[Placed]) -> Vec<Replicas<'a>> {
    let mut positions = HashMap::new();
    let mut all: Vec<Replicas> = Vec::new();
    for (index, (batch, placed)) in batches.iter().zip(placed).enumerate() {
        let Some(links) = state.links(batch.pod) else {
            continue;
        };
        let info = links.info;
        let mut requests = BTreeMap::new();
        requests.extend(info.requests.iter().copied());
        for column in info.disks.iter().map(|(column, _)| *column) {
            *requests.entry(column).or_default() += 1;
        }
        let requests: Requests = requests.into_iter().collect();
        let sort = (
            batch.workload,
            &info.nodes,
            requests.clone(),
            info.priority,
            &links.checks,
            &links.counted_by,
        );
        let position = *positions.entry(sort).or_insert(all.len());
        if position == all.len() {
            all.push(Replicas {
                pod: batch.pod,
                info,
                requests,
                batches: Vec::new(),
                contenders: 0,
                placed: 0,
                is_reported: batch.workload.is_some(),
            });
        }
        if let Some(replicas) = all.get_mut(position) {
            replicas.batches.push(index);
            replicas.contenders += batch.contenders;
            replicas.placed += placed.pods;
        }
    }
    all
}

/// A pod that is too large for what is free on each of its nodes is nobody's rival.
fn has_room_somewhere<'a>(state: &State<'a>) -> impl FnMut(&Replicas<'a>) -> bool {
    let mut known = HashMap::new();
    move |replicas| {
        let info = replicas.info;
        let preempts = info.may_preempt && info.priority > state.lowest_priority;
        let fits = |node| node_resources_fit::filter(&info.requests, state.free(node)).may_fit();
        replicas.placed > 0
            || preempts
            || *known
                .entry((&info.nodes, &info.requests))
                .or_insert_with(|| info.nodes.iter().any(fits))
    }
}
