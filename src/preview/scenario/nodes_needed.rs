//! Looks for the fewest nodes that would give every pod room, and checks that by playing the scenario with them.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::findings::{Cure, Findings};
use super::question::Scenario;
use super::run::{Queued, Run};
use super::sample::{self, Care};
use super::simulation::Simulation;
use crate::preview::cluster::Cluster;
use crate::preview::scheduler::{NodeId, Scheduler};

/// Each try adds what the worst run of the last one lacked.
const MAX_TRIES: usize = 12;
/// No cluster has more, so no number beyond it is worth giving.
const MAX_NODES: usize = 5000;
/// So many of the waiting pods are tried on each sort of node, to choose one.
const SAMPLE: usize = 48;
/// While more wait than this, one choice of a sort of node serves for several nodes.
const MANY_WORKLOADS: usize = 1000;
const NODES_PER_CHOICE: usize = 32;
/// A new node counts as full once it has refused the pods of so many workloads in a row.
const MAX_REFUSALS: usize = 500;

/// So many more nodes like this one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct NodesNeeded {
    pub like: String,
    pub count: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
}

impl NodesNeeded {
    pub fn all_of(cure: &Cure, scheduler: &Scheduler) -> Vec<Self> {
        let mut all = Vec::new();
        for (copy, count) in &cure.nodes {
            if let Some((node, like)) = scheduler
                .snapshot
                .copies
                .nodes
                .get(copy - scheduler.index.first_copy)
            {
                all.push(Self {
                    like: like.clone(),
                    count: *count,
                    zone: node.zone().map(str::to_owned),
                });
            }
        }
        all
    }

    /// `add 2 nodes like n4, in zone a`.
    pub fn advice(all: &[Self]) -> String {
        let mut parts = Vec::new();
        for Self { like, count, zone } in all {
            let nodes = if *count == 1 { "node" } else { "nodes" };
            let zone = zone
                .as_ref()
                .map(|zone| format!(" in zone {zone}"))
                .unwrap_or_default();
            parts.push(format!("{count} {nodes} like {like}{zone}"));
        }
        format!("add {}", parts.join(" and ").escape_debug())
    }
}

impl Simulation<'_, '_> {
    /// The cluster is as `disrupt` has left it, and gets the nodes.
    pub fn cure(&self, cluster: &mut Cluster, scenario: &Scenario, findings: &Findings) -> Cure {
        let mut cure = Cure::default();
        let mut worst_run = findings.sampled.worst_run;
        for _ in 0..MAX_TRIES {
            let arrivals = self.arrivals(cluster, scenario, findings);
            let effort = self.effort(cluster, scenario, findings, &arrivals, Care::Full);
            let fork = cluster.fork();
            let mut run = Run::new(cluster, &self.controllers, worst_run, effort.nodes_to_find);
            self.run(&mut run, scenario, findings, &arrivals);
            let more = self.add_until_all_fit(&mut run, scenario);
            cluster.revert(fork);
            if more.len() + cure.nodes.values().sum::<usize>() >= MAX_NODES {
                return Cure::default();
            }
            if more.is_empty() {
                break;
            }
            for copy in more {
                cluster.add_node(copy);
                *cure.nodes.entry(copy).or_default() += 1;
            }
            let arrivals = self.arrivals(cluster, scenario, findings);
            let effort = self.effort(cluster, scenario, findings, &arrivals, Care::Full);
            let sampled = sample::sample(cluster, &self.controllers, effort, &|run| {
                self.run(run, scenario, findings, &arrivals);
                // A pod that waits today takes a new node at once, and so is no stand-in for one that is evicted later.
                run.relieved.clear();
            });
            let was_short = findings
                .sampled
                .pods
                .iter()
                .filter(|(_, it)| it.short_runs > 0)
                .map(|(pod, _)| *pod);
            cure.pods = was_short
                .filter(|pod| sampled.pods.get(pod).is_none_or(|it| it.short_runs == 0))
                .collect();
            worst_run = sampled.worst_run;
            let left = sampled.pods.into_iter();
            cure.obstacles_left = left
                .filter_map(|(pod, it)| Some((pod, it.obstacle?)))
                .collect();
            if cure.obstacles_left.is_empty() {
                break;
            }
        }
        if cure.pods.is_empty() {
            cure.nodes.clear();
        }
        cure
    }

    /// Each time, it adds the sort of node that takes most of the pods. The largest pods go first.
    fn add_until_all_fit(&self, run: &mut Run, scenario: &Scenario) -> Vec<NodeId> {
        let first_copy = self.scheduler.index.first_copy;
        // Only a copy of a node that exists can be named.
        let copies = self.scheduler.snapshot.copies.of_node.values();
        let usable: BTreeSet<NodeId> = copies.map(|it| first_copy + it).collect();
        let usable = &usable - &scenario.closed_templates;
        let mut waiting: Vec<([i64; 2], Queued)> = Vec::new();
        for queued in run.waiting.keys() {
            if let Some(filter) = run.cluster.filter(queued.pod)
                && !run.controllers.of(queued.origin).is_stored
            {
                waiting.push((filter.info.requested, *queued));
            }
        }
        waiting.sort_by_key(|(requested, _)| Reverse(*requested));
        let mut added = Vec::new();
        while added.len() < MAX_NODES && !waiting.is_empty() {
            let sample: Vec<Queued> = waiting.iter().take(SAMPLE).map(|(_, it)| *it).collect();
            let mut best = None;
            if waiting.len() > MANY_WORKLOADS && added.len() % NODES_PER_CHOICE != 0 {
                best = best_copy(run, added.last(), &sample);
            }
            let best = best.or_else(|| best_copy(run, &usable, &sample));
            let Some((copy, node)) = best.and_then(|it| Some((it, run.cluster.add_node(it)?)))
            else {
                waiting.drain(..sample.len());
                continue;
            };
            added.push(copy);
            let mut refusals = 0;
            waiting.retain(|([cpu, _], queued)| {
                // These spare a look at each of thousands of pods, once the node is full.
                if refusals >= MAX_REFUSALS {
                    return true;
                }
                let is_too_large = run.cluster.node(node).is_some_and(|it| {
                    it.size[0] > 0 && it.size[0].saturating_sub(it.requested[0]) < *cpu
                });
                if is_too_large {
                    return true;
                }
                let (placed, any_waits) = run.fill(node, *queued);
                refusals = if placed == 0 { refusals + 1 } else { 0 };
                any_waits
            });
            if waiting.len() <= SAMPLE
                && waiting
                    .iter()
                    .any(|(_, it)| run.cluster.can_be_helped(it.pod))
            {
                run.arrive(&[]);
                waiting.retain(|(_, it)| run.waiting.contains_key(it));
            }
        }
        added
    }
}

/// Of two that take as many of these pods, it is the smaller.
fn best_copy<'u>(
    run: &mut Run,
    usable: impl IntoIterator<Item = &'u NodeId>,
    pods: &[Queued],
) -> Option<NodeId> {
    let mut best = None;
    for copy in usable {
        let counts = Vec::from_iter(
            pods.iter()
                .filter_map(|it| Some((*it, *run.waiting.get(it)?))),
        );
        let fork = run.cluster.fork();
        let Some(node) = run.cluster.add_node(*copy) else {
            continue;
        };
        let taken: usize = pods.iter().map(|it| run.fill(node, *it).0).sum();
        let size = run.cluster.node(node).map(|it| it.size);
        best = best.max((taken > 0).then_some((taken, Reverse(size), Reverse(*copy))));
        run.cluster.revert(fork);
        run.waiting.extend(counts);
    }
    best.map(|(.., Reverse(copy))| copy)
}
