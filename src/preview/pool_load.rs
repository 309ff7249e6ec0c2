//! What the pods ask of each pool, beside what its nodes have. It is a sum, and no promise of room.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::fit::Constraints;
use super::fleet::{Fleet, Outlook};
use crate::kube::quantity::Quantity;

pub const RESOURCES: [&str; 3] = ["CPU", "memory", "GPUs"];

/// Pods, and what they ask for.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Load {
    pub pods: usize,
    /// In cores.
    pub cpu: f64,
    /// In bytes.
    pub memory: f64,
    pub gpus: f64,
}

/// One pool's line of the table.
#[derive(Default, Serialize)]
pub struct PoolLoad {
    pub name: String,
    pub nodes: usize,
    pub before: Load,
    pub after: Load,
    pub allocatable: Load,
}

/// The sums so far.
#[derive(Default)]
pub struct PoolLoads {
    pub pools: Vec<PoolLoad>,
    /// What can go only to these pools, and gets no new node.
    confined: BTreeMap<BTreeSet<usize>, Load>,
}

impl Load {
    fn of<'r>(amounts: impl Iterator<Item = (&'r str, Quantity)>, times: usize) -> Self {
        let mut load = Self {
            pods: times,
            ..Self::default()
        };
        for (name, amount) in amounts {
            let units = amount.times(times).units();
            match name {
                "cpu" => load.cpu += units,
                "memory" => load.memory += units,
                _ if name.ends_with("/gpu") => load.gpus += units,
                _ => {}
            }
        }
        load
    }

    /// In the order of [`RESOURCES`].
    pub fn amounts(self) -> [f64; 3] {
        [self.cpu, self.memory, self.gpus]
    }

    fn add(&mut self, other: Self) {
        self.pods = self.pods.saturating_add(other.pods);
        self.cpu += other.cpu;
        self.memory += other.memory;
        self.gpus += other.gpus;
    }

    /// The largest share of `room` that it takes, with each resource's name.
    pub fn share_of(self, room: Self) -> Option<(f64, &'static str)> {
        let known = self
            .amounts()
            .into_iter()
            .zip(room.amounts())
            .zip(RESOURCES)
            .filter(|((_, room), _)| *room > 0.0);
        known
            .map(|((amount, room), name)| (amount / room, name))
            .max_by(|a, b| a.0.total_cmp(&b.0))
    }
}

impl PoolLoads {
    pub fn new(fleet: &Fleet) -> Self {
        let mut pools: Vec<PoolLoad> = fleet
            .pool_names
            .iter()
            .map(|name| PoolLoad {
                name: name.clone(),
                ..PoolLoad::default()
            })
            .collect();
        for it in &fleet.nodes {
            if let Some(pool) = pools.get_mut(it.pool) {
                pool.nodes += 1;
                let amounts = it
                    .node
                    .allocatable
                    .iter()
                    .map(|(name, amount)| (&**name, *amount));
                let pods = it
                    .node
                    .room_for("pods")
                    .map_or(0, |pods| pods.units() as usize);
                pool.allocatable.add(Load {
                    pods,
                    ..Load::of(amounts, 1)
                });
            }
        }
        Self {
            pools,
            confined: BTreeMap::new(),
        }
    }

    /// `pools` are those that they could be in.
    pub fn add_before(&mut self, pod: &Constraints, count: usize, pools: &BTreeSet<usize>) {
        self.spread(pod, count, pools, |pool| &mut pool.before);
    }

    /// `staying` is the pool of a node that they are on, and that will still do.
    pub fn add_after(
        &mut self,
        pod: &Constraints,
        count: usize,
        outlook: &Outlook,
        staying: Option<usize>,
    ) {
        self.spread(
            pod,
            count,
            &staying.map_or_else(|| outlook.pools.clone(), |pool| [pool].into()),
            |pool| &mut pool.after,
        );
        if outlook.launches.is_empty() && !outlook.pools.is_empty() {
            self.confined
                .entry(outlook.pools.clone())
                .or_default()
                .add(Load::of(pod.requests.iter().copied(), count));
        }
    }

    /// Pods that have a choice are shared out by the pools' numbers of nodes.
    fn spread(
        &mut self,
        pod: &Constraints,
        count: usize,
        pools: &BTreeSet<usize>,
        side: fn(&mut PoolLoad) -> &mut Load,
    ) {
        let mut nodes_left: usize = pools
            .iter()
            .filter_map(|pool| self.pools.get(*pool))
            .map(|pool| pool.nodes)
            .sum();
        let mut pods_left = count;
        for index in pools {
            let Some(pool) = self.pools.get_mut(*index) else {
                continue;
            };
            let share = (pods_left * pool.nodes + nodes_left / 2) / nodes_left.max(1);
            (pods_left, nodes_left) = (pods_left - share, nodes_left - pool.nodes);
            side(pool).add(Load::of(pod.requests.iter().copied(), share));
        }
    }

    /// Each set of pools that is too small for the pods which can go nowhere else.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for set in self.confined.keys() {
            let (mut asked, mut room, mut names) = (Load::default(), Load::default(), Vec::new());
            for (_, load) in self
                .confined
                .iter()
                .filter(|(other, _)| other.is_subset(set))
            {
                asked.add(*load);
            }
            for pool in set.iter().filter_map(|pool| self.pools.get(*pool)) {
                room.add(pool.allocatable);
                names.push(&*pool.name);
            }
            // Not for a rounding error.
            if let Some((share, resource)) = asked.share_of(room)
                && share > 1.000_001
            {
                let percent = (100.0 * share).ceil();
                warnings.push(if names.len() > 1 && names.len() == self.pools.len() {
                    format!("the pods ask for {percent:.0}% of the {resource} of all pools together")
                } else {
                    format!(
                        "the pods that can only use {} ask for {percent:.0}% of the {resource} there",
                        names.join(" or ")
                    )
                });
            }
        }
        warnings
    }
}
