//! One run of an upgrade: nodes are added, drained and deleted a few at a time, and pods stay where each step has put them.

use std::collections::{BTreeMap, BTreeSet};

use super::findings::Findings;
use super::question::Scenario;
use super::run::Run;
use super::simulation::Simulation;
use crate::preview::cluster::{NodeCondition, PodId};
use crate::preview::scheduler::NodeId;

impl Simulation<'_, '_> {
    pub fn upgrade(&self, run: &mut Run, scenario: &Scenario, findings: &Findings) {
        let not_made: BTreeSet<PodId> = findings.not_made.iter().map(|it| it.pod).collect();
        let mut nodes: Vec<NodeId> = scenario.upgraded.iter().copied().collect();
        run.dice.shuffle(&mut nodes);
        for step in nodes.chunks((scenario.surge + scenario.unavailable).max(1)) {
            let (surged, unavailable) = step.split_at(scenario.surge.min(step.len()));
            self.add_successors(run, surged);
            let down_before = self.waiting_by_budget(run);
            let mut arrivals: BTreeMap<PodId, usize> = BTreeMap::new();
            let mut asked: BTreeMap<usize, (usize, BTreeSet<NodeId>)> = BTreeMap::new();
            for node in step {
                for (pod, count) in run.cluster.residents(*node) {
                    run.cluster.add(pod, *node, -count);
                    if let Some(relieved) = run.relieved.get_mut(&pod) {
                        *relieved = relieved.saturating_sub(count as usize);
                        *arrivals.entry(pod).or_default() += count as usize;
                    }
                    let stays = self.old(pod).is_some_and(|it| {
                        !it.is_running() || it.traits.is_daemon || it.traits.is_mirror
                    });
                    let is_daemon = self.workload(pod).is_none_or(|it| it.is_daemon_set());
                    let Some(new) = run
                        .controllers
                        .of(pod)
                        .replacement
                        .filter(|_| !stays && !is_daemon && !not_made.contains(&pod))
                    else {
                        continue;
                    };
                    *arrivals.entry(new).or_default() += count as usize;
                    for budget in self.budgets_of(pod) {
                        let (evictions, nodes) = asked.entry(*budget).or_default();
                        *evictions += count as usize;
                        nodes.insert(*node);
                    }
                }
                run.cluster.set_condition(*node, NodeCondition::Cordoned);
            }
            run.arrive(&Vec::from_iter(arrivals));
            let down = self.waiting_by_budget(run);
            for (budget, (evictions, nodes)) in asked {
                let allowed = self.budgets.get(budget).map_or(0, |it| it.status.allowed);
                let [before, after] =
                    [&down_before, &down].map(|it| it.get(&budget).copied().unwrap_or(0));
                if after > 0 && after >= allowed && before + evictions > allowed {
                    run.stuck_at
                        .extend(nodes.iter().filter(|it| scenario.upgraded.contains(it)));
                }
            }
            for node in step {
                // A pod that tolerates the cordon has come back, and goes with the node.
                let mut again = Vec::new();
                for (pod, count) in run.cluster.residents(*node) {
                    run.cluster.add(pod, *node, -count);
                    again.extend(
                        run.controllers
                            .of(pod)
                            .replacement
                            .map(|new| (new, count as usize)),
                    );
                }
                run.cluster.set_condition(*node, NodeCondition::Deleted);
                if !again.is_empty() {
                    run.arrive(&again);
                }
            }
            self.add_successors(run, unavailable);
        }
        run.bound.clear();
    }

    fn add_successors(&self, run: &mut Run, nodes: &[NodeId]) {
        let index = &self.scheduler.index;
        let copies = &self.scheduler.snapshot.copies;
        for name in nodes
            .iter()
            .filter_map(|it| index.node(*it))
            .map(|it| it.name())
        {
            if let Some(position) = copies.successors.get(name).or(copies.of_node.get(name)) {
                run.cluster.add_node(index.first_copy + position);
            }
        }
        run.arrive(&[]);
    }

    fn waiting_by_budget(&self, run: &Run) -> BTreeMap<usize, usize> {
        let mut down = BTreeMap::new();
        for (queued, count) in run
            .waiting
            .iter()
            .filter(|(it, _)| !run.controllers.of(it.origin).is_stored)
        {
            for budget in self.budgets_of(queued.origin) {
                *down.entry(*budget).or_default() += count;
            }
        }
        down
    }
}
