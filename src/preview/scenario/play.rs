//! The steps of one scenario.

use super::findings::Findings;
use super::order::Arrival;
use super::question::Scenario;
use super::run::Run;
use super::sample::{self, Care, Effort};
use super::simulation::Simulation;
use crate::preview::cluster::Cluster;
use crate::preview::scheduler::Cause;

impl Simulation<'_, '_> {
    /// The cluster is left as it was found.
    pub fn play(&self, cluster: &mut Cluster, scenario: &Scenario) -> Findings {
        let fork = cluster.fork();
        let mut findings = self.try_once(cluster, scenario, Care::Full);
        if findings.sampled.is_any_short() {
            findings.cure = self.cure(cluster, scenario, &findings);
        }
        for (pod, obstacle) in &findings.cure.obstacles_left {
            if let Some(results) = findings.sampled.pods.get_mut(pod)
                && results
                    .obstacle
                    .as_ref()
                    .is_some_and(|it| it.cause == Cause::Room)
                && obstacle.cause != Cause::Room
            {
                results.obstacle = Some(obstacle.clone());
            }
        }
        cluster.revert(fork);
        self.weigh(scenario, &mut findings);
        findings
    }

    /// Takes the pods off their nodes, and leaves it so. Then it samples what becomes of their replacements.
    pub fn try_once(&self, cluster: &mut Cluster, scenario: &Scenario, care: Care) -> Findings {
        self.queued_with_room.get_or_init(|| {
            let has_room = |(pod, _): &Arrival| {
                cluster.filter(*pod).is_some_and(|it| {
                    it.info
                        .nodes
                        .starting_at(self.scheduler.index.existing)
                        .next()
                        .is_some()
                        || cluster.nodes_for(it.info, 0).any(|node| it.has_room(node))
                })
            };
            self.queued.iter().copied().filter(has_room).collect()
        });
        let mut findings = self.disrupt(cluster, scenario);
        let arrivals = self.arrivals(cluster, scenario, &findings);
        let effort = self.effort(cluster, scenario, &findings, &arrivals, care);
        findings.sampled = sample::sample(cluster, &self.controllers, effort, &|run| {
            self.run(run, scenario, &findings, &arrivals)
        });
        findings
    }

    pub fn effort(
        &self,
        cluster: &Cluster,
        scenario: &Scenario,
        findings: &Findings,
        arrivals: &[Arrival],
        care: Care,
    ) -> Effort {
        if scenario.upgraded.is_empty() {
            return Effort::for_arrivals(cluster, arrivals, care);
        }
        // A pod may move twice.
        Effort::for_pods(
            cluster,
            2 * findings.replacements.values().sum::<usize>() + arrivals.len(),
            care,
        )
    }

    pub fn run(
        &self,
        run: &mut Run,
        scenario: &Scenario,
        findings: &Findings,
        arrivals: &[Arrival],
    ) {
        run.arrive(arrivals);
        if !scenario.upgraded.is_empty() {
            self.upgrade(run, scenario, findings);
        }
    }
}
