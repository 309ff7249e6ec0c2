//! Once it is known which pods come back: which budgets would hold a drain up, and which workloads go down.

use std::collections::BTreeMap;

use super::budgets::Evictions;
use super::drain::DrainProblem;
use super::findings::{Evicted, Findings};
use super::question::Scenario;
use super::simulation::Simulation;
use crate::preview::cluster::PodId;

impl Simulation<'_, '_> {
    pub fn weigh(&self, scenario: &Scenario, findings: &mut Findings) {
        let stranded = self.stranded(findings);
        // An upgrade asks a budget for one node's pods at a time.
        let mut asked: BTreeMap<(usize, Option<usize>), Evictions> = BTreeMap::new();
        let mut gone_under: BTreeMap<usize, (usize, Vec<usize>)> = BTreeMap::new();
        let mut of_workload: BTreeMap<usize, (Vec<Evicted>, usize)> = BTreeMap::new();
        for (evicted, stranded) in findings.evicted.iter().zip(stranded) {
            let Some((old, owner)) = self.old(evicted.pod).zip(self.owner(evicted.pod)) else {
                continue;
            };
            let budgets = self.budgets_of(evicted.pod);
            let step = Some(evicted.node).filter(|node| scenario.upgraded.contains(node));
            let meets_budgets = evicted.is_voluntary && !old.siblings.first.is_pending;
            if meets_budgets && budgets.len() > 1 {
                let names: Vec<&str> = budgets
                    .iter()
                    .filter_map(|it| self.budgets.get(*it))
                    .map(|it| it.name)
                    .collect();
                findings.drain.blocked.insert(DrainProblem {
                    object: self
                        .workloads
                        .get(owner)
                        .map(|it| it.name.to_string())
                        .unwrap_or_default(),
                    reason: format!(
                        "its pods are under the budgets {}, and no pod under two can be evicted",
                        names.join(" and ")
                    ),
                });
                findings.sampled.stuck_at.extend(step);
            }
            for budget in budgets.iter().filter(|_| meets_budgets) {
                let asked = asked.entry((*budget, step)).or_default();
                if old.is_ready() {
                    asked.ready += evicted.count;
                    asked.stranded += stranded;
                } else {
                    asked.unready += evicted.count;
                }
            }
            if old.is_ready() {
                let (all, not_back) = of_workload.entry(owner).or_default();
                all.push(*evicted);
                *not_back += stranded;
                for budget in budgets
                    .iter()
                    .filter(|_| stranded > 0 && !evicted.is_voluntary)
                {
                    let (count, owners) = gone_under.entry(*budget).or_default();
                    *count += stranded;
                    owners.push(owner);
                }
            }
        }
        for ((budget, step), evictions) in asked {
            if let Some(budget) = self.budgets.get(budget)
                && let Some(reason) = budget.why_it_blocks(evictions)
            {
                findings.drain.blocked.insert(DrainProblem {
                    object: budget.title(),
                    reason,
                });
                findings.sampled.stuck_at.extend(step);
            }
        }
        for (budget, (count, owners)) in gone_under {
            if self
                .budgets
                .get(budget)
                .is_some_and(|it| it.status.healthy < it.status.desired + count)
            {
                findings.down.extend(owners);
            }
        }
        for (owner, (evicted, not_back)) in of_workload {
            let Some(workload) = self.workloads.get(owner) else {
                continue;
            };
            let ready: usize = workload
                .old
                .iter()
                .filter(|it| it.is_ready())
                .map(|it| it.siblings.pods.len())
                .sum();
            let is_held_back = evicted.iter().any(|it| {
                it.is_voluntary
                    && self.budgets_of(it.pod).iter().any(|it| {
                        self.budgets
                            .get(*it)
                            .is_some_and(|it| it.status.desired > 0)
                    })
            });
            if not_back >= ready && !is_held_back {
                findings.down.insert(owner);
            } else if self.most_down_at_once(&evicted, scenario) >= ready
                && workload.evictions_survived.is_none()
            {
                findings.interrupted.insert(owner);
            }
        }
        let is_dead = |node: &&usize| {
            self.scheduler
                .index
                .node(**node)
                .is_some_and(|it| it.is_unreachable)
        };
        findings
            .sampled
            .stuck_at
            .extend(scenario.upgraded.iter().filter(is_dead));
    }

    /// For each entry of `evicted`, how many of its pods would not run again in the median run.
    fn stranded(&self, findings: &Findings) -> Vec<usize> {
        let mut left: BTreeMap<PodId, usize> = BTreeMap::new();
        for it in &findings.not_made {
            *left.entry(it.pod).or_default() += it.count;
        }
        for (pod, count) in &findings.replacements {
            let can_run = self
                .batch(*pod)
                .is_some_and(|it| it.schedulable().is_some());
            let short = findings
                .sampled
                .pods
                .get(pod)
                .map_or(0, |it| it.median.short);
            left.insert(*pod, if can_run { short } else { *count });
        }
        let mut all = Vec::new();
        for evicted in &findings.evicted {
            let mut stranded = 0;
            for id in [Some(evicted.pod), self.replacement(evicted.pod)]
                .into_iter()
                .flatten()
            {
                if let Some(left) = left.get_mut(&id) {
                    let taken = (*left).min(evicted.count - stranded);
                    *left -= taken;
                    stranded += taken;
                }
            }
            all.push(stranded);
        }
        all
    }
}
