//! Disruption budgets, and the API server's rules for an eviction.

use std::collections::BTreeSet;

use super::workload_plan::WorkloadPlan;
use crate::preview::cluster::PodId;
use crate::preview::snapshot::Snapshot;
use crate::preview::snapshot::limits::{BudgetStatus, DisruptionBudget};
use crate::preview::snapshot::selectors::SelectorIndex;

/// One budget, as it stands today.
pub struct Budget<'s> {
    pub namespace: &'s str,
    pub name: &'s str,
    pub status: BudgetStatus,
    pub always_evicts_unready: bool,
}

/// What a drain asks of one budget.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evictions {
    pub ready: usize,
    /// They run, but are not ready. A pod in the phase Pending goes whatever its budget says.
    pub unready: usize,
    /// Of the ready ones, how many would not run again.
    pub stranded: usize,
}

/// All the budgets, and for each pod's id the positions of its own. `first_ids` has each workload's first.
pub fn all<'s>(
    workloads: &[WorkloadPlan],
    first_ids: &[PodId],
    pods: usize,
    snapshot: &'s Snapshot,
) -> (Vec<Budget<'s>>, Vec<Vec<usize>>) {
    let mut written: Vec<(&str, &str, &DisruptionBudget)> = Vec::new();
    for (namespace, limits) in &snapshot.limits {
        written.extend(
            limits
                .budgets
                .iter()
                .map(|(name, budget)| (&**namespace, &**name, budget)),
        );
    }
    written.sort_by_key(|(namespace, name, _)| (*namespace, *name));
    let mut index = SelectorIndex::default();
    for (position, (namespace, _, budget)) in written.iter().enumerate() {
        if let Some(selector) = &budget.selector {
            index.add(namespace, selector.clone(), position);
        }
    }
    let mut budgets_of = vec![Vec::new(); if written.is_empty() { 0 } else { pods }];
    // For each budget: its pods, those that are healthy, and the workloads that they are of.
    let mut covered = vec![(0, 0, BTreeSet::new()); written.len()];
    for (number, (workload, first_id)) in workloads
        .iter()
        .zip(first_ids)
        .enumerate()
        .filter(|_| !written.is_empty())
    {
        let of_old = workload
            .old
            .iter()
            .map(|old| (Some(&old.siblings.footprint.info), Some(&old.siblings)));
        let of_new = workload
            .batches
            .iter()
            .map(|batch| (batch.schedulable(), None));
        for ((info, siblings), own) in of_old
            .chain(of_new)
            .zip(budgets_of.iter_mut().skip(*first_id))
        {
            let Some(info) = info.filter(|it| !it.is_terminating) else {
                continue;
            };
            own.extend(
                index
                    .matching(&info.namespace, &Vec::from_iter(info.labels()))
                    .iter()
                    .map(|(_, position)| *position),
            );
            for (position, siblings) in own.iter().filter_map(|it| Some((*it, siblings?))) {
                if let Some((pods, healthy, owners)) = covered.get_mut(position) {
                    *pods += siblings.pods.len();
                    *healthy += if siblings.first.is_ready {
                        siblings.pods.len()
                    } else {
                        0
                    };
                    owners.insert(number);
                }
            }
        }
    }
    let mut budgets = Vec::new();
    for ((namespace, name, budget), (pods, healthy, owners)) in written.into_iter().zip(covered) {
        let replicas = owners
            .iter()
            .filter_map(|it| workloads.get(*it))
            .map(|it| it.replicas)
            .sum();
        budgets.push(Budget {
            namespace,
            name,
            status: budget.status(pods, healthy, replicas),
            always_evicts_unready: budget.always_evicts_unready,
        });
    }
    (budgets, budgets_of)
}

impl Budget<'_> {
    pub fn why_it_blocks(&self, evictions: Evictions) -> Option<String> {
        let BudgetStatus {
            healthy,
            desired,
            allowed,
        } = self.status;
        let spares_unready = self.always_evicts_unready || (healthy >= desired && desired > 0);
        let needed = evictions.ready + if spares_unready { 0 } else { evictions.unready };
        if allowed == 0 && needed > 0 {
            let are = if healthy == 1 { "is" } else { "are" };
            return Some(format!(
                "it allows no disruption: {healthy} of its pods {are} healthy, and it needs {desired}"
            ));
        }
        // Each pod that does not come back uses up a disruption for good.
        let stranded = evictions.stranded;
        (stranded >= allowed && evictions.ready > allowed).then(|| {
            format!("it lets {allowed} of the {} pods to evict be down at once, and {stranded} would not come back", evictions.ready)
        })
    }

    pub fn title(&self) -> String {
        format!("PodDisruptionBudget {}/{}", self.namespace, self.name)
    }
}
