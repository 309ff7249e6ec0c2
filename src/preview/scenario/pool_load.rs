//! What the pods ask of each pool, beside what its nodes have. It is a sum, and no promise of room.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::question::Question;
use super::workload_plan::WorkloadPlan;
use crate::kube::pod::field::PodField;
use crate::kube::scheduling::constraints::HOSTNAME;
use crate::policy::PolicySet;
use crate::preview::scheduler::{NodeId, Scheduler, SharedNodes, pools};
use crate::preview::snapshot::node::ClusterNode;

pub const RESOURCES: [&str; 4] = ["CPU", "memory", "GPUs", "devices"];

/// Pods, and what they ask for.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Load {
    pub pods: usize,
    /// In cores.
    pub cpu: f64,
    /// In bytes.
    pub memory: f64,
    pub gpus: f64,
    /// By claim.
    pub devices: f64,
}

/// One pool's line of the table.
#[derive(Default, Serialize)]
pub struct PoolLoad {
    pub name: String,
    pub nodes: usize,
    #[serde(rename = "spotNodes")]
    pub spot_nodes: usize,
    pub before: Load,
    pub after: Load,
    /// The sum over the nodes that are not cordoned.
    pub allocatable: Load,
    /// The same with those that the scenario closes.
    #[serde(skip)]
    pub allocatable_before: Load,
}

/// The table of pools.
#[derive(Default)]
pub struct PoolLoads {
    pub pools: Vec<PoolLoad>,
    /// For each set of pools that is too small for the pods which can go nowhere else.
    pub warnings: Vec<String>,
}

/// Loads, by the pools that they may be in. One that has a choice is shared out only at the end, so
/// that rounding cannot send every workload the same way.
type ByPools = BTreeMap<BTreeSet<usize>, Load>;

/// The sums so far.
struct Sums<'a> {
    scheduler: &'a Scheduler<'a>,
    closed: &'a BTreeSet<NodeId>,
    /// Each node's position in the table of pools.
    pool_of: Vec<usize>,
    pools_of: HashMap<SharedNodes, BTreeSet<usize>>,
    before: ByPools,
    after: ByPools,
    /// What can go only to these pools, and gets no new node.
    confined: ByPools,
}

impl Load {
    fn of([cpu, memory, gpus, devices]: [f64; 4], pods: usize) -> Self {
        let times = pods as f64;
        Self {
            pods,
            cpu: cpu * times,
            memory: memory * times,
            gpus: gpus * times,
            devices: devices * times,
        }
    }

    fn of_node(node: &ClusterNode, scheduler: &Scheduler) -> Self {
        let info = scheduler
            .index
            .find(node.name())
            .and_then(|it| scheduler.index.nodes.get(it));
        let inventory = &scheduler.snapshot.devices.inventory;
        let own = info
            .iter()
            .flat_map(|it| it.devices)
            .filter(|it| inventory.is_local(**it));
        let mut load = Self {
            devices: own.count() as f64,
            ..Self::default()
        };
        for (name, amount) in &node.allocatable {
            match &**name {
                "pods" => load.pods = amount.units() as usize,
                "cpu" => load.cpu = amount.units(),
                "memory" => load.memory = amount.units(),
                name if name.ends_with("/gpu") => load.gpus += amount.units(),
                _ => {}
            }
        }
        load
    }

    /// The amounts, in the order of [`RESOURCES`].
    pub fn amounts(self) -> [f64; 4] {
        [self.cpu, self.memory, self.gpus, self.devices]
    }

    fn add(&mut self, other: Self) {
        self.pods = self.pods.saturating_add(other.pods);
        self.cpu += other.cpu;
        self.memory += other.memory;
        self.gpus += other.gpus;
        self.devices += other.devices;
    }

    /// The largest share of `room` that it takes, with the resource's name.
    pub fn share_of(self, room: Self) -> Option<(f64, &'static str)> {
        let slots = ((self.pods as f64, room.pods as f64), "pod slots");
        let all = [slots].into_iter().chain(
            self.amounts()
                .into_iter()
                .zip(room.amounts())
                .zip(RESOURCES),
        );
        let known = all.filter(|((_, room), _)| *room > 0.0);
        known
            .map(|((amount, room), name)| (amount / room, name))
            .max_by(|a, b| a.0.total_cmp(&b.0))
    }
}

impl PoolLoads {
    pub(super) fn of(
        workloads: &[WorkloadPlan],
        scheduler: &Scheduler,
        policies: &PolicySet,
        closed: &BTreeSet<NodeId>,
        question: &Question,
    ) -> Self {
        let mut loads = Self::default();
        let mut sums = Sums {
            scheduler,
            pool_of: loads.add_nodes(scheduler, policies, closed, question),
            closed,
            pools_of: HashMap::new(),
            before: ByPools::new(),
            after: ByPools::new(),
            confined: ByPools::new(),
        };
        for workload in workloads {
            sums.add(workload);
        }
        for (pools, load) in &sums.before {
            loads.share_out(*load, pools, |pool| &mut pool.before);
        }
        for (pools, load) in &sums.after {
            loads.share_out(*load, pools, |pool| &mut pool.after);
        }
        loads.warnings = sums
            .confined
            .keys()
            .filter_map(|pools| loads.warning(pools, &sums.confined))
            .collect();
        loads
    }

    /// Returns each node's pool. Those that no provider has named go by the labels that the policy selects on.
    pub(super) fn add_nodes(
        &mut self,
        scheduler: &Scheduler,
        policies: &PolicySet,
        closed: &BTreeSet<NodeId>,
        question: &Question,
    ) -> Vec<usize> {
        let written = [PodField::NodeSelector, PodField::Affinity]
            .map(|field| policies.written_keys.get(&field));
        let selected: BTreeSet<&str> = written
            .iter()
            .flatten()
            .flat_map(|keys| keys.patterns())
            .filter(|key| *key != HOSTNAME)
            .collect();
        let mut positions = HashMap::new();
        let mut pool_of = vec![0; scheduler.index.existing];
        for node in scheduler.snapshot.nodes.values() {
            let name = pools::name_of(node, &selected);
            let position = *positions.entry(name.clone()).or_insert(self.pools.len());
            if position == self.pools.len() {
                self.pools.push(PoolLoad {
                    name,
                    ..PoolLoad::default()
                });
            }
            if let Some(pool) = self.pools.get_mut(position) {
                pool.nodes += 1;
                pool.spot_nodes += usize::from(question.is_spot(node));
                if !node.is_cordoned {
                    pool.allocatable_before.add(Load::of_node(node, scheduler));
                }
                if !node.is_cordoned
                    && scheduler
                        .index
                        .find(node.name())
                        .is_none_or(|id| !closed.contains(&id))
                {
                    pool.allocatable.add(Load::of_node(node, scheduler));
                }
            }
            if let Some(pool) = scheduler
                .index
                .find(node.name())
                .and_then(|id| pool_of.get_mut(id))
            {
                *pool = position;
            }
        }
        pool_of
    }

    /// Divides a load between pools, in proportion to their numbers of nodes.
    fn share_out(
        &mut self,
        load: Load,
        pools: &BTreeSet<usize>,
        side: fn(&mut PoolLoad) -> &mut Load,
    ) {
        let each = load
            .amounts()
            .map(|amount| amount / load.pods.max(1) as f64);
        let mut nodes_left: usize = pools
            .iter()
            .filter_map(|pool| self.pools.get(*pool))
            .map(|pool| pool.nodes)
            .sum();
        let mut pods_left = load.pods;
        for position in pools {
            if let Some(pool) = self.pools.get_mut(*position) {
                let pods = (pods_left
                    .saturating_mul(pool.nodes)
                    .saturating_add(nodes_left / 2))
                    / nodes_left.max(1);
                pods_left -= pods;
                nodes_left -= pool.nodes;
                side(pool).add(if pods == load.pods {
                    load
                } else {
                    Load::of(each, pods)
                });
            }
        }
    }

    fn warning(&self, pools: &BTreeSet<usize>, confined: &ByPools) -> Option<String> {
        let mut asked = Load::default();
        for (_, load) in confined.iter().filter(|(other, _)| other.is_subset(pools)) {
            asked.add(*load);
        }
        let mut room = Load::default();
        let mut names = Vec::new();
        for pool in pools.iter().filter_map(|pool| self.pools.get(*pool)) {
            room.add(pool.allocatable);
            names.push(&*pool.name);
        }
        // Not for a rounding error.
        let (share, resource) = asked
            .share_of(room)
            .filter(|(share, _)| *share > 1.000_001)?;
        let percent = (100.0 * share - 1e-6).ceil();
        Some(if names.len() > 1 && names.len() == self.pools.len() {
            format!("the pods ask for {percent:.0}% of the {resource} of all pools together")
        } else {
            format!(
                "the pods that fit only in the pool {} ask for {percent:.0}% of the {resource} there",
                names.join(" or ")
            )
        })
    }
}

impl Sums<'_> {
    fn add(&mut self, workload: &WorkloadPlan) {
        for old in &workload.old {
            let one = Load::of(old.siblings.footprint.info.totals, 1);
            for (position, node) in old.siblings.nodes.iter().enumerate() {
                let pool = self.pool(*node);
                if !old.are_judged
                    && position >= old.deleted
                    && !old.evicted.contains(node)
                    && !self.closed.contains(node)
                    && self
                        .scheduler
                        .index
                        .node(*node)
                        .is_some_and(|it| !it.is_cordoned)
                {
                    self.after.entry(pool.clone()).or_default().add(one);
                    self.confined.entry(pool.clone()).or_default().add(one);
                }
                self.before.entry(pool).or_default().add(one);
            }
        }
        for batch in &workload.batches {
            let pods = batch.count.pods;
            if let Some((nodes, totals)) = batch.before.as_deref() {
                let pools = self.pools(nodes);
                self.before
                    .entry(pools)
                    .or_default()
                    .add(Load::of(*totals, pods));
            }
            let Some(info) = batch.schedulable() else {
                continue;
            };
            for node in batch.current_nodes.iter().take(pods) {
                self.after
                    .entry(self.pool(*node))
                    .or_default()
                    .add(Load::of(info.totals, 1));
            }
            let pools = self.pools(&info.nodes);
            if info
                .nodes
                .starting_at(self.scheduler.index.existing)
                .next()
                .is_none()
                && pods > 0
            {
                self.confined
                    .entry(pools.clone())
                    .or_default()
                    .add(Load::of(info.totals, pods));
            }
            self.after.entry(pools).or_default().add(Load::of(
                info.totals,
                pods.saturating_sub(batch.current_nodes.len()),
            ));
        }
    }

    fn pool(&self, node: NodeId) -> BTreeSet<usize> {
        self.pool_of.get(node).copied().into_iter().collect()
    }

    fn pools(&mut self, nodes: &SharedNodes) -> BTreeSet<usize> {
        let work_out = || {
            nodes
                .iter()
                .filter(|node| !self.closed.contains(node))
                .filter_map(|node| self.pool_of.get(node))
                .copied()
                .collect()
        };
        self.pools_of
            .entry(nodes.clone())
            .or_insert_with(work_out)
            .clone()
    }
}
