//! Prepares the pods that would replace those which a scenario may evict or preempt.

use super::context::{NewPods, Planner};
use super::drain::NO_CONTROLLER;
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::controller::decide;
use crate::document::Json;
use crate::kube::controller::PodIdentity;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::preview::PreviewError;
use crate::preview::admission::AdmissionChain;
use crate::preview::admission::dry_run::Admitted;
use crate::preview::diff::{Baseline, Comparison};
use crate::preview::snapshot::workloads::WorkloadEntry;
use crate::preview::workload::revision::{self, Revision};
use crate::preview::workload::{Workload, job};
use crate::split::Occupancy;

impl<'s> Planner<'s> {
    /// For those of the workload's old pods that `may_go`, and have none yet.
    pub fn plan_replacements(
        &self,
        plan: &mut WorkloadPlan<'s>,
        entry: &WorkloadEntry,
        may_go: &dyn Fn(&OldPods) -> bool,
    ) -> Result<(), PreviewError> {
        let is_due = |old: &OldPods| {
            let is_open = old.replacement.is_none()
                && old.not_replaced.is_none()
                && old.deleted < old.siblings.pods.len();
            is_open
                && !old.siblings.nodes.is_empty()
                && !old.siblings.first.is_terminating
                && !old.traits.is_mirror
                && may_go(old)
        };
        let due: Vec<usize> = (0..plan.old.len())
            .filter(|it| plan.old.get(*it).is_some_and(is_due))
            .collect();
        if due.is_empty() {
            return Ok(());
        }
        let snapshot = self.scheduler.snapshot;
        let current = Workload::stored_in(plan.name, entry, snapshot);
        let object = current.as_ref().map_or(&Json::Null, |it| &it.object);
        let sidecars = self.sidecars(plan.name, entry, current.as_ref())?;
        let is_job = *plan.name.kind == *WorkloadKind::Job.name();
        plan.evictions_survived = is_job.then(|| job::evictions_survived(object));
        plan.awaits_pod_end = plan.is_stateful_set() || (is_job && job::awaits_pod_end(object));
        let first_unready = plan.first_unready_ordinal().filter(|_| {
            plan.is_stateful_set()
                && object.at(&["spec", "podManagementPolicy"]).as_str() != Some("Parallel")
        });
        let mut pools = None;
        for position in due {
            let Some(old) = plan.old.get_mut(position) else {
                continue;
            };
            if old.traits.is_bare {
                old.not_replaced = Some(NO_CONTROLLER.to_owned());
                continue;
            }
            if let Some(unready) = first_unready.filter(|it| Some(*it) < old.ordinal) {
                let name = &plan.name.name;
                old.not_replaced = Some(format!(
                    "its StatefulSet makes pods in order, and so none while {name}-{unready} is not ready"
                ));
                continue;
            }
            let stored = Workload::of_pod(old.siblings.first.unpack(), snapshot);
            let revision = current
                .as_ref()
                .map(|it| revision::of(&stored.pod, it, entry, snapshot));
            let template = match &revision {
                Some(Revision::Current) => current.as_ref(),
                Some(Revision::Earlier(earlier)) => Some(&**earlier),
                Some(Revision::Unknown) | None => None,
            };
            let (written, guessed) = AdmissionChain::as_written(
                &stored,
                template,
                self.sets.in_force.map(|set| self.chain(set)),
            )?;
            let workload = template.unwrap_or(&stored);
            let is_tried = !matches!(revision, Some(Revision::Earlier(_) | Revision::Unknown));
            let new = self.admit(workload, written, &sidecars, is_tried)?;
            let pool = next_pool(&new, &stored.pod, plan, &mut pools);
            let released = new.released_for(&stored.pod, pool);
            let comparison = Comparison {
                new: &new,
                released: &released,
                pool,
                stored: Some(&stored.pod),
                baseline: Baseline::NoPolicy,
                exact: self.exact,
            };
            let pods = NewPods {
                workload,
                identity: PodIdentity::of(&stored.pod),
                count: 0,
                comparison,
                sidecars: &sidecars,
                split: None,
                guessed,
                is_replacement: true,
            };
            let mut batch = self.batch(plan, pods);
            batch.is_emptied = true;
            if is_job && current.is_none() {
                batch.unknown.push(
                    "whether its Job survives the loss of a pod, as the Job is not known"
                        .to_owned(),
                );
            }
            let namespace = &*plan.name.namespace;
            for (name, budget) in snapshot
                .limits
                .get(namespace)
                .into_iter()
                .flat_map(|it| &it.budgets)
            {
                if let Some(unknown) =
                    snapshot.unknown_field(Kind::DisruptionBudget, namespace, name)
                    && budget.selector.as_ref().is_some_and(|it| {
                        it.matches(|key| stored.pod.at(&["metadata", "labels"]).entry_text(key))
                    })
                {
                    batch.unknown.push(unknown);
                }
            }
            plan.batches.push(batch);
            if let Some(old) = plan.old.get_mut(position) {
                old.replacement = Some(plan.batches.len() - 1);
            }
        }
        Ok(())
    }
}

/// The controller's choice, once this pod has gone. That is the pod's own pool, unless the split has drifted.
fn next_pool<'n>(
    new: &'n Admitted,
    old: &Json,
    plan: &WorkloadPlan,
    pools: &mut Option<Vec<Option<usize>>>,
) -> Option<&'n str> {
    let split = new.pending_split()?;
    let pools = pools.get_or_insert_with(|| {
        let of_pod = |it: &OldPods| {
            std::iter::repeat_n(
                it.pool.as_deref().and_then(|name| split.find(name)),
                it.siblings.pods.len(),
            )
        };
        plan.old
            .iter()
            .filter(|it| !it.siblings.first.is_terminating)
            .flat_map(of_pod)
            .collect()
    });
    let own = split.pool_by_label(old);
    let open = split.open_to(&new.after);
    let due = split.slots().counts(pools.len(), &open);
    let is_surplus =
        |pool: usize| Some(&pools.iter().filter(|it| **it == Some(pool)).count()) > due.get(pool);
    if let Some(own) = own.filter(|it| !is_surplus(*it)) {
        return Some(split.name(own));
    }
    let mut occupancy = Occupancy::new(split.slots());
    for pool in &*pools {
        occupancy.add(*pool, None);
    }
    if let Some(own) = own {
        occupancy.remove(own);
    }
    decide::next_pool(split, &occupancy, &open, |_| false).map(|(pool, _)| split.name(pool))
}
