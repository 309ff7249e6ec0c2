//! Which pods and claims have which devices.

use std::collections::{BTreeSet, HashMap};

use super::links::PodId;
use super::node::Node;
use crate::preview::devices::allocator::Task;
use crate::preview::devices::inventory::Inventory;
use crate::preview::devices::{DeviceId, Request};
use crate::preview::scheduler::filters::dynamic_resources;
use crate::preview::scheduler::{NodeId, PodInfo, Scheduler};

/// The API's limit on a claim's `reservedFor`.
const MAX_CONSUMERS: i64 = 256;

/// The pods of one id on one node, by their own claims, or else a claim that pods name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder<'a> {
    Pods(PodId, NodeId),
    Claim(&'a str),
}

/// What one holder has.
#[derive(Clone, Default)]
pub struct Allocation {
    node: NodeId,
    /// A list for each pod, or one for a claim that is allocated.
    devices: Vec<Vec<DeviceId>>,
    consumers: i64,
}

/// All that are held.
pub struct Allocations<'a> {
    scheduler: &'a Scheduler<'a>,
    held: HashMap<Holder<'a>, Allocation>,
    /// By node, since a new node has devices of its own with the ids of those on the node that it is like.
    taken_on: Vec<Vec<DeviceId>>,
    /// Those that several nodes reach.
    taken_anywhere: BTreeSet<DeviceId>,
}

impl<'a> Allocations<'a> {
    /// As they are today. `pods` are by their ids.
    pub fn new(scheduler: &'a Scheduler<'a>, pods: &[&'a PodInfo]) -> Self {
        let mut all = Self {
            scheduler,
            held: HashMap::new(),
            taken_on: Vec::new(),
            taken_anywhere: BTreeSet::new(),
        };
        let inventory = all.inventory();
        let node_of = |id: &DeviceId| {
            scheduler
                .index
                .find(inventory.devices.get(*id)?.node.as_ref()?)
        };
        for (name, devices) in &inventory.of_claim {
            let node = devices
                .iter()
                .find_map(node_of)
                .unwrap_or(scheduler.index.existing);
            all.set(
                Holder::Claim(name),
                Allocation {
                    node,
                    devices: vec![devices.clone()],
                    consumers: 0,
                },
            );
        }
        for (pod, info) in pods.iter().enumerate() {
            for (node, devices) in &info.held_devices {
                let allocation = all.held.entry(Holder::Pods(pod, *node)).or_default();
                allocation.node = *node;
                allocation.devices.push(devices.clone());
            }
        }
        all
    }

    /// For a pod that is on its node today.
    pub fn add_consumer(&mut self, info: &'a PodInfo) {
        for (_, name) in info.devices.iter().flat_map(|it| &it.named) {
            self.held.entry(Holder::Claim(name)).or_default().consumers += 1;
        }
    }

    pub fn is_taken(&self, node: NodeId, device: DeviceId) -> bool {
        self.taken_on
            .get(node)
            .is_some_and(|it| it.contains(&device))
            || self.taken_anywhere.contains(&device)
    }

    /// A claim that the pod names, and whose devices it cannot use from this node.
    pub fn out_of_reach(&self, info: &'a PodInfo, node: &Node) -> Option<&'a str> {
        let reached = self.scheduler.index.nodes.get(node.place.like)?.devices;
        let mut named = info
            .devices
            .iter()
            .flat_map(|it| &it.named)
            .map(|(_, name)| &**name);
        named.find(|name| {
            self.allocation_of(name).is_some_and(|claim| {
                let is_near = |it: &DeviceId| {
                    reached.contains(it)
                        && (claim.node == node.place.id || !self.inventory().is_local(*it))
                };
                claim.consumers >= MAX_CONSUMERS || !claim.devices.iter().flatten().all(is_near)
            })
        })
    }

    pub fn fit(&self, info: &'a PodInfo, node: &Node) -> bool {
        info.devices.is_none()
            || (self.out_of_reach(info, node).is_none()
                && self
                    .with_task(info, node, |it| it.is_solvable())
                    .unwrap_or(true))
    }

    /// What it takes to put one such pod on the node.
    pub fn changes_to_add(
        &self,
        pod: PodId,
        info: &'a PodInfo,
        node: &Node,
    ) -> Vec<(Holder<'a>, Allocation)> {
        let mut found = self
            .with_task(info, node, |it| it.solve())
            .flatten()
            .unwrap_or_default();
        let mut changes = Vec::new();
        for (position, name) in info.devices.iter().flat_map(|it| &it.named) {
            let mut claim = self.get(Holder::Claim(name));
            if claim.devices.is_empty() {
                let own = found.extract_if(.., |(it, _)| it == position);
                (claim.node, claim.devices) =
                    (node.place.id, vec![own.map(|(_, it)| it).collect()]);
            }
            claim.consumers += 1;
            changes.push((Holder::Claim(name), claim));
        }
        let holder = Holder::Pods(pod, node.place.id);
        let mut own = Allocation {
            node: node.place.id,
            ..self.get(holder)
        };
        own.devices
            .push(found.into_iter().map(|(_, it)| it).collect());
        changes.push((holder, own));
        changes
    }

    /// A claim gives up its devices when its last pod has gone.
    pub fn changes_to_remove(
        &self,
        pod: PodId,
        info: &'a PodInfo,
        node: NodeId,
    ) -> Vec<(Holder<'a>, Allocation)> {
        let mut own = self.get(Holder::Pods(pod, node));
        own.devices.pop();
        let mut changes = vec![(Holder::Pods(pod, node), own)];
        for (_, name) in info.devices.iter().flat_map(|it| &it.named) {
            let mut claim = self.get(Holder::Claim(name));
            claim.consumers -= 1;
            if claim.consumers <= 0 {
                claim = Allocation::default();
            }
            changes.push((Holder::Claim(name), claim));
        }
        changes
    }

    /// Returns what the holder had before.
    pub fn set(&mut self, holder: Holder<'a>, allocation: Allocation) -> Allocation {
        let before = self.held.remove(&holder).unwrap_or_default();
        for device in before.devices.iter().flatten() {
            self.taken_anywhere.remove(device);
            if let Some(taken) = self.taken_on.get_mut(before.node) {
                taken.retain(|it| it != device);
            }
        }
        self.taken_on
            .resize(self.taken_on.len().max(allocation.node + 1), Vec::new());
        for device in allocation.devices.iter().flatten() {
            let is_local = self.inventory().is_local(*device);
            match self.taken_on.get_mut(allocation.node).filter(|_| is_local) {
                Some(taken) => taken.push(*device),
                None => _ = self.taken_anywhere.insert(*device),
            }
        }
        self.held.insert(holder, allocation);
        before
    }

    /// `None` if there is nothing to look for. The devices of a node that an autoscaler launches are not known.
    fn with_task<T>(
        &self,
        info: &'a PodInfo,
        node: &Node,
        work: impl FnOnce(Task) -> T,
    ) -> Option<T> {
        let devices = info.devices.as_ref().filter(|_| node.group.is_none())?;
        let like = self.scheduler.index.nodes.get(node.place.like)?;
        let is_due = |request: &Request| {
            let mut named = devices.named.iter();
            dynamic_resources::needs_devices(request, like.node)
                && !named.any(|(claim, name)| {
                    *claim == request.claim && self.allocation_of(name).is_some()
                })
        };
        Some(work(Task {
            requests: &devices.requests.as_ref()?.0,
            devices: like.devices,
            is_due: &is_due,
            is_taken: &|device| self.is_taken(node.place.id, device),
        }))
    }

    fn allocation_of(&self, claim: &'a str) -> Option<&Allocation> {
        self.held
            .get(&Holder::Claim(claim))
            .filter(|it| !it.devices.is_empty())
    }

    fn get(&self, holder: Holder<'a>) -> Allocation {
        self.held.get(&holder).cloned().unwrap_or_default()
    }

    fn inventory(&self) -> &'a Inventory {
        &self.scheduler.snapshot.devices.inventory
    }
}
