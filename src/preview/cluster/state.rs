//! Which pods are on which nodes, kept in the form that the filters ask about. Every change can be undone.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::allocations::{Allocation, Allocations, Holder};
use super::constraint::Constraint;
use super::counter::Counter;
use super::daemon::Daemon;
use super::domains::DomainIndex;
use super::links::{self, Links, PodId};
use super::node::{Node, NodeCondition};
use crate::preview::scheduler::filters::pod_topology_spread::Spread;
use crate::preview::scheduler::filters::taint_toleration::Tolerated;
use crate::preview::scheduler::filters::{node_resources_fit, node_volume_limits};
use crate::preview::scheduler::{NodeId, PodInfo, Scheduler};
use crate::preview::snapshot::storage::Disk;

/// The nodes and templates of the index come first, under their ids there. Nodes that are added follow.
pub struct Cluster<'a> {
    pub scheduler: &'a Scheduler<'a>,
    pub(super) pods: Vec<Links<'a>>,
    pub(super) counters: Vec<(Constraint<'a>, Counter)>,
    pub(super) nodes: Vec<Node>,
    /// What each autoscaler's group may still add: resources by column, and nodes.
    pub(super) groups: Vec<(Vec<i128>, usize)>,
    /// How many pods use a disk on a node.
    pub(super) attached: HashMap<(NodeId, &'a Disk), i64>,
    pub allocations: Allocations<'a>,
    daemons: Vec<(PodId, &'a Daemon)>,
    /// No pod on any node has a lower one.
    pub lowest_priority: i64,
    log: Vec<Change<'a>>,
    /// How many nodes have been added, or are in a changed condition.
    changed: usize,
    domains: RefCell<DomainIndex<'a>>,
}

/// One step of the undo log.
enum Change<'a> {
    Pods(PodId, NodeId, i64),
    Terminating(PodId, NodeId, i64),
    /// With the condition that it had before.
    Condition(NodeId, NodeCondition),
    NodeAdded,
    /// With what it had before.
    Allocation(Holder<'a>, Box<Allocation>),
}

/// A moment that a cluster can be put back to.
#[derive(Clone, Copy)]
#[must_use]
pub struct Fork(usize);

impl<'a> Cluster<'a> {
    /// `pods` are all that will ever be added, and `bound` says where they are today.
    pub fn new(
        scheduler: &'a Scheduler<'a>,
        pods: &[&'a PodInfo],
        bound: impl Iterator<Item = (PodId, NodeId)>,
        daemons: &'a [Daemon],
    ) -> Self {
        let all: Vec<&PodInfo> = pods
            .iter()
            .copied()
            .chain(daemons.iter().map(|it| &it.info))
            .collect();
        let (links, counters) = links::of(scheduler, &all);
        let nodes = scheduler.index.nodes.iter().enumerate();
        let mut cluster = Self {
            scheduler,
            pods: links,
            counters,
            nodes: nodes.map(|(id, info)| Node::new(id, id, info)).collect(),
            groups: scheduler.index.groups.clone(),
            attached: HashMap::new(),
            allocations: Allocations::new(scheduler, pods),
            daemons: (pods.len()..).zip(daemons).collect(),
            lowest_priority: i64::MAX,
            log: Vec::new(),
            changed: 0,
            domains: RefCell::default(),
        };
        for (pod, node) in bound {
            cluster.apply(pod, node, 1);
            if let Some(info) = pods.get(pod) {
                cluster.allocations.add_consumer(info);
            }
        }
        cluster.add_leftover_attachments();
        for (pod, daemon) in (pods.len()..).zip(daemons) {
            for node in &daemon.missing {
                if node_resources_fit::filter(&daemon.info.requests, cluster.free(*node)).may_fit()
                {
                    cluster.apply(pod, *node, 1);
                }
            }
        }
        cluster
    }

    pub fn fork(&self) -> Fork {
        Fork(self.log.len())
    }

    pub fn revert(&mut self, Fork(length): Fork) {
        while self.log.len() > length
            && let Some(change) = self.log.pop()
        {
            match change {
                Change::Pods(pod, node, count) => self.apply(pod, node, -count),
                Change::Terminating(pod, node, count) => {
                    self.count(pod, node, count, |it| it.spread().is_some())
                }
                Change::Condition(node, before) => _ = self.change_condition(node, before),
                Change::Allocation(holder, before) => _ = self.allocations.set(holder, *before),
                Change::NodeAdded => self.remove_last_node(),
            }
        }
    }

    /// Puts so many of this pod on a node. A negative count takes them off.
    pub fn add(&mut self, pod: PodId, node: NodeId, count: i64) {
        self.log.push(Change::Pods(pod, node, count));
        self.apply(pod, node, count);
        let has_devices = |it: &&PodInfo| it.devices.is_some() || !it.held_devices.is_empty();
        let Some((info, own)) = self.info(pod).filter(has_devices).zip(self.nodes.get(node)) else {
            return;
        };
        for _ in 0..count.abs() {
            let changes = if count > 0 {
                self.allocations.changes_to_add(pod, info, own)
            } else {
                self.allocations.changes_to_remove(pod, info, node)
            };
            for (holder, allocation) in changes {
                let before = self.allocations.set(holder, allocation);
                self.log.push(Change::Allocation(holder, Box::new(before)));
            }
        }
    }

    /// Pods that never finish stopping count for all but spreads. Nothing else may then be done to them or their node.
    pub fn leave_terminating(&mut self, pod: PodId, node: NodeId, count: i64) {
        self.log.push(Change::Terminating(pod, node, count));
        self.count(pod, node, -count, |it| it.spread().is_some());
    }

    pub fn set_condition(&mut self, node: NodeId, condition: NodeCondition) {
        let before = self.change_condition(node, condition);
        self.log.push(Change::Condition(node, before));
    }

    /// A node like a template, with its DaemonSets' pods. `None` if there can be no more of those.
    pub fn add_node(&mut self, template: NodeId) -> Option<NodeId> {
        let info = self
            .scheduler
            .index
            .nodes
            .get(template)
            .filter(|_| self.condition(template) != NodeCondition::Deleted)?;
        if let Some((_, more_nodes)) = info.group_position.and_then(|it| self.groups.get_mut(it)) {
            *more_nodes = more_nodes.checked_sub(1)?;
        }
        let id = self.nodes.len();
        let node = Node::new(id, template, info);
        self.domains.get_mut().add(&node, 1);
        self.nodes.push(node);
        self.log.push(Change::NodeAdded);
        self.changed += 1;
        for (pod, daemon) in self.daemons.clone() {
            if daemon.nodes.contains(template) {
                self.add(pod, id, 1);
            }
        }
        Some(id)
    }

    pub fn info(&self, pod: PodId) -> Option<&'a PodInfo> {
        self.pods.get(pod).map(|links| links.info)
    }

    pub fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(id)
    }

    pub fn condition(&self, node: NodeId) -> NodeCondition {
        self.nodes
            .get(node)
            .map_or(NodeCondition::Deleted, |it| it.condition)
    }

    pub fn free(&self, node: NodeId) -> &[i128] {
        self.nodes.get(node).map_or(&[], |it| &it.free)
    }

    pub fn residents(&self, node: NodeId) -> Vec<(PodId, i64)> {
        self.nodes
            .get(node)
            .into_iter()
            .flat_map(|it| &it.residents)
            .map(|(pod, count)| (*pod, *count))
            .collect()
    }

    pub fn added_nodes(&self) -> &[Node] {
        self.nodes
            .get(self.scheduler.index.nodes.len()..)
            .unwrap_or_default()
    }

    /// The nodes that would take the pod if they were empty. The walk begins at `start`, and goes round.
    pub fn nodes_for<'c>(
        &'c self,
        info: &'c PodInfo,
        start: NodeId,
    ) -> impl Iterator<Item = &'c Node> {
        let existing = self.scheduler.index.existing;
        let from = move |first, end| {
            info.allowed
                .starting_at(first)
                .take_while(move |id| *id < end)
                .filter_map(|id| self.nodes.get(id))
        };
        let added = self
            .added_nodes()
            .iter()
            .filter(|it| info.allowed.contains(it.place.like));
        from(start, existing)
            .chain(added)
            .chain(from(0, start.min(existing)))
            .filter(|it| it.is_open_to(info.tolerated))
    }

    /// Each of a spread's domains once, by one of its nodes.
    pub fn domains_of<'c>(
        &'c self,
        spread: &'c Spread,
        counter: &'c Counter,
    ) -> impl Iterator<Item = &'c Node> {
        let mut seen = HashSet::new();
        self.real_nodes().filter(move |node| {
            node.counts_for(spread)
                && counter
                    .topology
                    .domain_of(node.place)
                    .is_some_and(|it| counter.topology.is_hostname || seen.insert(it))
        })
    }

    pub fn domain_count(&self, spread: &'a Spread, counter: &Counter) -> usize {
        if self.changed == 0 {
            return spread.domains.len();
        }
        let mut index = self.domains.borrow_mut();
        index
            .of(
                spread,
                spread.tolerated,
                &counter.topology,
                self.real_nodes(),
            )
            .count
    }

    /// Whether a domain in which this pod could get a node has at most so many pods. It spares a look at every node.
    pub(super) fn has_open_domain(
        &self,
        info: &PodInfo,
        spread: &'a Spread,
        counter: &Counter,
        most: i64,
    ) -> bool {
        if self.changed == 0 || counter.topology.is_hostname {
            return true;
        }
        let mut index = self.domains.borrow_mut();
        let open = index.of(spread, info.tolerated, &counter.topology, self.real_nodes());
        open.sizes.keys().any(|it| counter.in_domain(*it) <= most)
    }

    /// Whether the scenario has left this domain any node that is open to all.
    pub fn has_unchanged_node(
        &self,
        spread: &'a Spread,
        counter: &Counter,
        domain: Option<NodeId>,
    ) -> bool {
        let mut index = self.domains.borrow_mut();
        let open = index.of(
            spread,
            Tolerated::default(),
            &counter.topology,
            self.real_nodes(),
        );
        domain.is_some_and(|it| open.sizes.contains_key(&it))
    }

    /// All but the templates.
    fn real_nodes(&self) -> impl Iterator<Item = &Node> {
        let existing = self.nodes.iter().take(self.scheduler.index.existing);
        existing.chain(self.added_nodes())
    }

    fn remove_last_node(&mut self) {
        let Some(node) = self.nodes.pop() else {
            return;
        };
        if let Some((_, more_nodes)) = node.group.and_then(|it| self.groups.get_mut(it)) {
            *more_nodes += 1;
        }
        self.domains.get_mut().add(&node, -1);
        self.changed -= 1;
    }

    /// A spread may count the node's pods in one condition and not in the other.
    fn change_condition(&mut self, node: NodeId, condition: NodeCondition) -> NodeCondition {
        let before = self.condition(node);
        let residents = self.residents(node);
        for (pod, count) in &residents {
            self.count(*pod, node, -count, |it| it.spread().is_some());
        }
        let index = &self.scheduler.index;
        let is_template = (index.existing..index.nodes.len()).contains(&node);
        if let Some(node) = self.nodes.get_mut(node) {
            let domains = self.domains.get_mut();
            domains.add(node, -isize::from(!is_template));
            node.condition = condition;
            domains.add(node, isize::from(!is_template));
        }
        for (pod, count) in &residents {
            self.count(*pod, node, *count, |it| it.spread().is_some());
        }
        self.changed += usize::from(before == NodeCondition::Unchanged);
        self.changed -= usize::from(condition == NodeCondition::Unchanged);
        before
    }

    /// A disk that is attached with no pod to use it still counts.
    fn add_leftover_attachments(&mut self) {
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

    fn apply(&mut self, pod: PodId, node: NodeId, count: i64) {
        let Some(info) = self.info(pod) else {
            return;
        };
        self.count(pod, node, count, |_| true);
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
        let Some(node) = self.nodes.get_mut(node) else {
            return;
        };
        // These wrap, so that a sum too large to mean anything can still be undone.
        let sums = node
            .requested
            .iter_mut()
            .zip(info.requested)
            .chain(node.non_zero.iter_mut().zip(info.non_zero));
        for (sum, amount) in sums {
            *sum = sum.wrapping_add(amount.wrapping_mul(count));
        }
        let after = node.residents.remove(&pod).unwrap_or(0) + count;
        if after != 0 {
            node.residents.insert(pod, after);
        }
    }

    fn count(
        &mut self,
        pod: PodId,
        node: NodeId,
        count: i64,
        is_wanted: impl Fn(Constraint) -> bool,
    ) {
        let (Some(links), Some(node)) = (self.pods.get(pod), self.nodes.get(node)) else {
            return;
        };
        for id in &links.counted_by {
            if let Some((constraint, counter)) = self.counters.get_mut(*id)
                && is_wanted(*constraint)
                && constraint
                    .spread()
                    .is_none_or(|spread| node.counts_for(spread))
            {
                counter.add(node.place, count);
            }
        }
    }

    fn take(&mut self, node: NodeId, column: usize, amount: i128) {
        let Some(node) = self.nodes.get_mut(node) else {
            return;
        };
        let of_group = node
            .group
            .and_then(|it| self.groups.get_mut(it)?.0.get_mut(column));
        for free in node.free.get_mut(column).into_iter().chain(of_group) {
            *free -= amount;
        }
    }
}
