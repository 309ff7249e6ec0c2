//! Looks for the fewest nodes that would give every pod room, and checks that by playing the scenario with them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::findings::{Cure, Findings};
use super::question::Scenario;
use super::run::{Queued, Run};
use super::simulation::Simulation;
use crate::preview::cluster::Cluster;
use crate::preview::scheduler::{NodeId, Scheduler};

/// Each try adds what the worst run of the last one lacked.
const MAX_TRIES: usize = 12;
const MAX_NODES: usize = 5000;
/// So many of the waiting pods are tried on each sort of node, to choose one.
const SAMPLE: usize = 48;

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
            let effort = self.effort(cluster, scenario, findings, &arrivals);
            let fork = cluster.fork();
            let mut run = Run::new(cluster, &self.controllers, worst_run, effort.nodes_to_find);
            self.run(&mut run, scenario, findings, &arrivals);
            let more = self.add_until_all_fit(&mut run, scenario);
            cluster.revert(fork);
            if more.is_empty() {
                break;
            }
            for copy in more {
                cluster.add_node(copy);
                *cure.nodes.entry(copy).or_default() += 1;
            }
            let sampled = self.sample(cluster, scenario, findings, usize::MAX);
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

    /// Each time, it adds the sort of node that takes most of the pods. Of two that take as many, it is the smaller.
    fn add_until_all_fit(&self, run: &mut Run, scenario: &Scenario) -> Vec<NodeId> {
        let index = &self.scheduler.index;
        let copies = &self.scheduler.snapshot.copies;
        // Only a copy of a node that exists can be named.
        let usable: BTreeMap<NodeId, _> = copies
            .of_node
            .values()
            .map(|it| index.first_copy + it)
            .filter(|it| !scenario.closed_templates.contains(it))
            .map(|it| (it, index.nodes.get(it).map(|it| it.size)))
            .collect();
        let mut waiting: Vec<Queued> = run
            .waiting
            .keys()
            .copied()
            .filter(|it| !run.controllers.of(it.origin).is_stored)
            .collect();
        waiting.sort_by_key(|it| Reverse(run.cluster.info(it.pod).map(|it| it.requested)));
        let mut added = Vec::new();
        let mut hopeless = 0;
        while added.len() < MAX_NODES && hopeless < waiting.len() {
            let sample: Vec<Queued> = waiting
                .iter()
                .skip(hopeless)
                .take(SAMPLE)
                .copied()
                .collect();
            let mut best = None;
            for (copy, size) in &usable {
                if !sample.iter().any(|it| {
                    run.cluster
                        .info(it.pod)
                        .is_some_and(|it| it.allowed.contains(*copy))
                }) {
                    continue;
                }
                let counts: Vec<_> = sample
                    .iter()
                    .filter_map(|it| Some((*it, *run.waiting.get(it)?)))
                    .collect();
                let fork = run.cluster.fork();
                let taken = run
                    .cluster
                    .add_node(*copy)
                    .map_or(0, |node| run.fill(node, &sample));
                run.cluster.revert(fork);
                run.waiting.extend(counts);
                best =
                    best.max(Some((taken, Reverse(*size), Reverse(*copy))).filter(|_| taken > 0));
            }
            let Some(node) = best.and_then(|(.., Reverse(copy))| {
                added.push(copy);
                run.cluster.add_node(copy)
            }) else {
                hopeless += sample.len();
                continue;
            };
            run.fill(node, waiting.get(hopeless..).unwrap_or_default());
            if waiting.len() <= SAMPLE && waiting.iter().any(|it| run.cluster.can_be_helped(it.pod))
            {
                run.arrive(&[]);
            }
            waiting.retain(|it| run.waiting.contains_key(it));
        }
        added
    }
}
