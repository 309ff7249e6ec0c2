//! Which pods are on which nodes, kept in the form that the filters ask about. Changes can be undone.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::constraint::{Constraint, IndexKey};
use super::counter::Counter;
use super::feasible::Scheduler;
use super::filters::{node_resources_fit, node_volume_limits};
use super::node_set::NodeId;
use super::pod_info::PodInfo;
use super::status::Status;
use crate::preview::snapshot::storage::Disk;

/// A pod's position in the list that a state was made with.
pub type PodId = usize;

/// The nodes are empty at first.
pub struct State<'a> {
    pub scheduler: &'a Scheduler<'a>,
    pods: Vec<PodCounters<'a>>,
    counters: Vec<(Constraint<'a>, Counter)>,
    /// The free resources, by node and then by column.
    free: Vec<Vec<i128>>,
    /// By node: how many there are of each pod.
    residents: Vec<BTreeMap<PodId, i64>>,
    /// How many pods use a disk on a node.
    attached: HashMap<(NodeId, &'a Disk), i64>,
    /// No pod on any node has a lower one.
    pub lowest_priority: i64,
    /// What `undo` takes back.
    log: Vec<(PodId, NodeId, i64)>,
}

/// A pod, and the counters that it has to do with.
pub(super) struct PodCounters<'a> {
    pub info: &'a PodInfo,
    /// The counters that can keep it off a node.
    pub checks: Vec<usize>,
    /// The counters that count it, in order.
    pub counted_by: Vec<usize>,
}

/// One constraint, as it bears on one pod.
#[derive(Clone, Copy)]
pub(super) struct Check<'s, 'a> {
    pub id: usize,
    pub constraint: Constraint<'a>,
    pub counter: &'s Counter,
    pub counts_itself: bool,
}

/// A moment that a state can be put back to.
#[derive(Clone, Copy)]
pub struct Checkpoint(usize);

impl<'a> State<'a> {
    /// `pods` are all that will ever be added.
    pub fn new(scheduler: &'a Scheduler<'a>, pods: &[&'a PodInfo]) -> Self {
        let nodes = &scheduler.index.nodes;
        let mut state = Self {
            scheduler,
            pods: Vec::with_capacity(pods.len()),
            counters: Vec::new(),
            free: nodes.iter().map(|info| info.allocatable.clone()).collect(),
            residents: vec![BTreeMap::new(); nodes.len()],
            attached: HashMap::new(),
            lowest_priority: i64::MAX,
            log: Vec::new(),
        };
        state.make_counters(pods);
        state.link_pods_to_counters();
        state
    }

    pub fn info(&self, pod: PodId) -> Option<&'a PodInfo> {
        self.pods.get(pod).map(|links| links.info)
    }

    /// Puts so many of this pod on a node. A negative count takes them off.
    pub fn add(&mut self, pod: PodId, node: NodeId, count: i64) {
        self.log.push((pod, node, count));
        self.apply(pod, node, count);
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint(self.log.len())
    }

    pub fn undo(&mut self, Checkpoint(length): Checkpoint) {
        while self.log.len() > length
            && let Some((pod, node, count)) = self.log.pop()
        {
            self.apply(pod, node, -count);
        }
    }

    /// Once the pods are on their nodes: a disk that is attached with no pod to use it still counts.
    pub fn add_leftover_attachments(&mut self) {
        let scheduler = self.scheduler;
        for (name, disk) in scheduler.snapshot.storage.attached_disks() {
            if let Some(node) = scheduler.index.find(name)
                && let Some(column) = scheduler
                    .index
                    .column(&node_volume_limits::resource_of(&disk.driver))
                && !self.attached.contains_key(&(node, disk))
            {
                self.attached.insert((node, disk), 1);
                self.take(node, column, 1);
            }
        }
    }

    /// The filters that go by other pods. The node is taken to be one of the pod's feasible nodes.
    pub fn status(&self, pod: PodId, node: NodeId) -> Status<'a> {
        let room = self.room_status(pod, node);
        if !room.may_fit() {
            return room;
        }
        for check in self.checks(pod) {
            let status = check.status(node);
            if !status.may_fit() {
                return status;
            }
        }
        Status::Fits
    }

    pub(super) fn room_status(&self, pod: PodId, node: NodeId) -> Status<'a> {
        let Some(info) = self.info(pod) else {
            return Status::Fits;
        };
        match node_resources_fit::filter(&info.requests, self.free(node)) {
            Status::Fits => node_volume_limits::filter(&info.disks, self.free(node), |disk| {
                self.attached.contains_key(&(node, disk))
            }),
            other => other,
        }
    }

    pub fn free(&self, node: NodeId) -> &[i128] {
        self.free.get(self.room_of(node)).map_or(&[], Vec::as_slice)
    }

    /// What would be free if the pods of a lower priority were gone.
    pub(super) fn free_for(&self, node: NodeId, priority: i64) -> Vec<i128> {
        let mut free = self.free(node).to_vec();
        for (pod, count) in self.residents_below(node, priority) {
            for (column, amount) in self.info(pod).iter().flat_map(|info| &info.requests) {
                if let Some(free) = free.get_mut(*column) {
                    *free += i128::from(*amount) * i128::from(count);
                }
            }
        }
        free
    }

    pub(super) fn residents_below(&self, node: NodeId, priority: i64) -> Vec<(PodId, i64)> {
        let mut lower = Vec::new();
        for (pod, count) in self.residents.get(node).into_iter().flatten() {
            if self.info(*pod).is_some_and(|info| info.priority < priority) {
                lower.push((*pod, *count));
            }
        }
        lower
    }

    pub(super) fn links(&self, pod: PodId) -> Option<&PodCounters<'a>> {
        self.pods.get(pod)
    }

    pub(super) fn checks(&self, pod: PodId) -> impl Iterator<Item = Check<'_, 'a>> {
        self.pods.get(pod).into_iter().flat_map(|links| {
            links.checks.iter().filter_map(|id| {
                let (constraint, counter) = self.counters.get(*id)?;
                Some(Check {
                    id: *id,
                    constraint: *constraint,
                    counter,
                    counts_itself: links.counted_by.binary_search(id).is_ok(),
                })
            })
        })
    }

    fn apply(&mut self, pod: PodId, node: NodeId, count: i64) {
        let Some(links) = self.pods.get(pod) else {
            return;
        };
        let info = links.info;
        for id in &links.counted_by {
            match self.counters.get_mut(*id) {
                Some((Constraint::Spread(spread), _)) if !spread.nodes.contains(node) => {}
                Some((_, counter)) => counter.add(node, count),
                None => {}
            }
        }
        self.lowest_priority = self.lowest_priority.min(info.priority);
        for (column, amount) in &info.requests {
            self.take(node, *column, i128::from(*amount) * i128::from(count));
        }
        for (column, disk) in &info.disks {
            let before = self.attached.remove(&(node, disk)).unwrap_or(0);
            let after = before + count;
            if after != 0 {
                self.attached.insert((node, disk), after);
            }
            self.take(
                node,
                *column,
                i128::from(after != 0) - i128::from(before != 0),
            );
        }
        if let Some(residents) = self.residents.get_mut(node) {
            let after = residents.remove(&pod).unwrap_or(0) + count;
            if after != 0 {
                residents.insert(pod, after);
            }
        }
    }

    fn take(&mut self, node: NodeId, column: usize, amount: i128) {
        let row = self.room_of(node);
        if let Some(free) = self.free.get_mut(row).and_then(|row| row.get_mut(column)) {
            *free -= amount;
        }
    }

    fn room_of(&self, node: NodeId) -> NodeId {
        self.scheduler
            .index
            .nodes
            .get(node)
            .map_or(node, |info| info.room_of)
    }

    /// A pod that has its node needs no counter, but its anti-affinity still binds others.
    fn make_counters(&mut self, pods: &[&'a PodInfo]) {
        let scheduler = self.scheduler;
        let each_node = Arc::new(scheduler.index.each_node());
        let whole_cluster = Arc::new(scheduler.index.whole_cluster());
        let new_counter = |constraint| match constraint {
            Constraint::HostPort(_) => Counter::new(Arc::clone(&each_node), None),
            Constraint::SinglePodClaim(..) => Counter::new(Arc::clone(&whole_cluster), None),
            Constraint::AntiAffinity(term) | Constraint::OthersAntiAffinity(term) => {
                Counter::new(scheduler.topology(&term.key), None)
            }
            Constraint::Affinity(key, _) => Counter::new(scheduler.topology(key), None),
            Constraint::Spread(spread) => Counter::new(
                scheduler.topology(&spread.key),
                Some(spread.domains.clone()),
            ),
        };
        let mut ids = HashMap::new();
        let mut id_of = |constraint: Constraint<'a>| {
            *ids.entry(constraint).or_insert_with(|| {
                self.counters.push((constraint, new_counter(constraint)));
                self.counters.len() - 1
            })
        };
        for info in pods {
            let mut checks = Vec::new();
            if !info.nodes.is_empty() {
                checks.extend(Constraint::all_of(info).into_iter().map(&mut id_of));
            }
            let held = info
                .anti_affinity
                .iter()
                .map(Constraint::OthersAntiAffinity);
            let counted_by = held.map(&mut id_of).collect();
            self.pods.push(PodCounters {
                info,
                checks,
                counted_by,
            });
        }
    }

    fn link_pods_to_counters(&mut self) {
        if self.counters.is_empty() {
            return;
        }
        let mut by_key: HashMap<IndexKey, Vec<(usize, Constraint)>> = HashMap::new();
        for (id, (constraint, _)) in self.counters.iter().enumerate() {
            for key in constraint.index_keys() {
                by_key.entry(key).or_default().push((id, *constraint));
            }
        }
        for PodCounters {
            info,
            checks,
            counted_by,
        } in &mut self.pods
        {
            for key in IndexKey::all_of(info) {
                for (id, constraint) in by_key.get(&key).into_iter().flatten() {
                    if !constraint.concerns(info) {
                        continue;
                    }
                    if !matches!(constraint, Constraint::OthersAntiAffinity(_)) {
                        counted_by.push(*id);
                    } else if !info.nodes.is_empty() && !info.names_its_node {
                        checks.push(*id);
                    }
                }
            }
            for ids in [checks, counted_by] {
                ids.sort_unstable();
                ids.dedup();
            }
        }
    }
}

impl<'a> Check<'_, 'a> {
    pub fn status(&self, node: NodeId) -> Status<'a> {
        self.constraint
            .filter(self.counter, node, self.counts_itself)
    }

    /// Whether this is an affinity to the pod's own sort, of which there is none yet.
    pub fn awaits_first_pod(&self) -> bool {
        matches!(self.constraint, Constraint::Affinity(..))
            && self.counts_itself
            && self.counter.occupied() == 0
    }
}
