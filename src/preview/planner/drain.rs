//! What would hold up `kubectl drain`, and what it would destroy. Where the pods go is in the plan's rows.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::workload_plan::WorkloadPlan;
use crate::document::Json;
use crate::kube::meta::owner::OwnerReference;
use crate::kube::pod::accessors::Pod;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::limits::DisruptionBudget;
use crate::preview::snapshot::stored_pod::Role;

pub const NO_CONTROLLER: &str = "it has no controller, so nothing makes it again";

/// What a drain does to a pod.
pub enum Eviction {
    /// A mirror pod, or a DaemonSet's.
    Stays,
    IsLost,
    IsReplaced,
}

/// The part of a plan that only a drain has.
#[derive(Default, Serialize)]
pub struct Drain {
    pub nodes: Vec<String>,
    /// What stops the drain, or makes it wait for ever.
    pub blocked: BTreeSet<DrainProblem>,
    pub lost: BTreeSet<DrainProblem>,
    /// The flags without which kubectl would refuse.
    pub flags: BTreeSet<&'static str>,
}

/// An object, and what is wrong with it.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct DrainProblem {
    pub object: String,
    pub reason: String,
}

/// The pods that one budget selects.
#[derive(Default)]
struct Covered {
    pods: usize,
    healthy: usize,
    evicted_healthy: usize,
    evicted_unready: usize,
    /// Of those that are evicted, how many would not run again.
    stranded: usize,
}

pub fn eviction_of(pod: &Json) -> Eviction {
    if Pod(pod).claims_to_be_mirror() || Pod(pod).is_daemon() {
        Eviction::Stays
    } else if OwnerReference::controller_of(pod).is_none() {
        Eviction::IsLost
    } else {
        Eviction::IsReplaced
    }
}

impl Drain {
    pub fn of(workloads: &[WorkloadPlan], snapshot: &Snapshot) -> Self {
        let mut drain = Self {
            nodes: snapshot.drained.iter().cloned().collect(),
            ..Self::default()
        };
        for workloads in workloads.chunk_by(|a, b| a.name.namespace == b.name.namespace) {
            for workload in workloads {
                drain.add_losses(workload);
            }
            if let Some(first) = workloads.first()
                && let Some(limits) = snapshot.limits.get(&*first.name.namespace)
            {
                drain.add_budgets(&first.name.namespace, workloads, &limits.budgets);
            }
        }
        drain
    }

    fn add_losses(&mut self, workload: &WorkloadPlan) {
        for old in workload
            .old
            .iter()
            .filter(|old| old.siblings.first.role == Role::Input)
        {
            let pod = old.siblings.first.unpack();
            let mut lose = |reason: &str, flag| {
                self.lost.insert(DrainProblem {
                    object: workload.name.to_string(),
                    reason: reason.to_owned(),
                });
                self.flags.insert(flag);
            };
            match eviction_of(&pod) {
                Eviction::Stays => {
                    if Pod(&pod).is_daemon() {
                        self.flags.insert("--ignore-daemonsets");
                    }
                    continue;
                }
                Eviction::IsLost => lose(NO_CONTROLLER, "--force"),
                Eviction::IsReplaced => {}
            }
            if pod
                .at(&["spec", "volumes"])
                .items()
                .iter()
                .any(|volume| !volume.get("emptyDir").is_null())
            {
                lose(
                    "the data in its emptyDir is deleted",
                    "--delete-emptydir-data",
                );
            }
        }
    }

    fn add_budgets(
        &mut self,
        namespace: &str,
        workloads: &[WorkloadPlan],
        budgets: &BTreeMap<String, DisruptionBudget>,
    ) {
        let mut covered: BTreeMap<&str, Covered> = BTreeMap::new();
        for workload in workloads {
            let failed = workload.batches.iter().map(|it| {
                if it.finding.outcome.is_failure() {
                    it.count.pods
                } else {
                    it.count.no_room
                }
            });
            let mut stranded: usize = failed.sum();
            for old in workload
                .old
                .iter()
                .filter(|old| !old.siblings.first.is_terminating)
            {
                let selects = |budget: &DisruptionBudget| {
                    budget
                        .selector
                        .as_ref()
                        .is_some_and(|it| it.matches(|key| old.siblings.footprint.info.label(key)))
                };
                let names: Vec<&str> = budgets
                    .iter()
                    .filter(|(_, it)| selects(it))
                    .map(|(name, _)| &**name)
                    .collect();
                let healthy = old.siblings.pods.iter().filter(|pod| pod.is_ready).count();
                let not_back = stranded.min(old.deleted);
                stranded -= not_back;
                if names.len() > 1 && old.deleted > 0 {
                    let reason = format!(
                        "its pods are under the budgets {}, and no pod under two can be evicted",
                        names.join(" and ")
                    );
                    self.blocked.insert(DrainProblem {
                        object: workload.name.to_string(),
                        reason,
                    });
                }
                for name in names {
                    let covered = covered.entry(name).or_default();
                    covered.pods += old.siblings.pods.len();
                    covered.healthy += healthy;
                    covered.stranded += not_back;
                    if old.deleted > 0 {
                        covered.evicted_healthy += healthy;
                        covered.evicted_unready += old.deleted - healthy;
                    }
                }
            }
        }
        for (name, covered) in covered {
            if let Some(reason) = budgets
                .get(name)
                .and_then(|budget| covered.why_it_blocks(budget))
            {
                self.blocked.insert(DrainProblem {
                    object: format!("PodDisruptionBudget {namespace}/{name}"),
                    reason,
                });
            }
        }
    }
}

impl Covered {
    fn why_it_blocks(&self, budget: &DisruptionBudget) -> Option<String> {
        let allowed = budget.disruptions_allowed(self.pods, self.healthy);
        let desired = budget.desired_healthy(self.pods);
        // A pod that is not ready goes regardless while the budget is met.
        let holds_unready =
            self.evicted_unready > 0 && !budget.always_evicts_unready && self.healthy < desired;
        if allowed == 0 && (self.evicted_healthy > 0 || holds_unready) {
            return Some(format!(
                "it allows no disruption: {} of its pods are healthy, and it needs {desired}",
                self.healthy
            ));
        }
        // Each pod that does not come back uses up a disruption for good.
        (self.stranded >= allowed && self.evicted_healthy > allowed).then(|| {
            format!("it lets {allowed} of the {} pods to evict be down at once, and {} would not come back", self.evicted_healthy, self.stranded)
        })
    }
}
