//! Sorts what was read under one name into what is judged, and what only takes room.

use super::context::Planner;
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::meta::owner::OwnerReference;
use crate::preview::PreviewError;
use crate::preview::residents::Siblings;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::pods_in_status;
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};
use crate::preview::workload::spec::why_no_rolling_restart;
use crate::preview::workload::{RollingUpdate, Sidecars, Workload};

impl<'s> Planner<'s> {
    pub fn plan_workload(
        &self,
        name: &'s WorkloadName,
        entry: &'s WorkloadEntry,
    ) -> Result<WorkloadPlan<'s>, PreviewError> {
        let snapshot = self.scheduler.snapshot;
        let mut plan = WorkloadPlan::new(name);
        let mut stored = None;
        if entry.has_input() {
            stored = Workload::stored_in(name, entry, snapshot);
        }
        let sidecars = Sidecars::of(entry, stored.as_ref());
        // A pod's manifest adds to its owner's pods. Any other takes the place of the live object.
        let is_superseded = entry
            .manifests
            .iter()
            .any(|(kind, _)| kind.name() == &*name.kind);
        for (siblings, json) in Siblings::all_in(entry, self.scheduler) {
            let is_input = siblings.first.role == Role::Input && !is_superseded;
            let mut old = OldPods::of(siblings, &json, self.scheduler);
            if is_input {
                self.plan_stored(
                    &mut plan,
                    &mut old,
                    Workload::of_pod(json, snapshot),
                    stored.as_ref(),
                    &sidecars,
                )?;
            }
            plan.old.push(old);
        }
        plan.delete_stranded_pods_if_restarted();
        let mut wanted = Vec::new();
        for (kind, packed) in &entry.manifests {
            wanted.push(Workload::of(*kind, packed.unpack(), snapshot));
        }
        if !snapshot.knows_pods()
            && let Some(stored) = &stored
        {
            plan.unlisted = pods_in_status(&stored.object).unwrap_or(0);
        }
        let mut strategy = stored
            .as_ref()
            .map(|it| it.object.clone())
            .unwrap_or_default();
        if !is_superseded
            && matches!(entry.stored, Some((Role::Input, _)))
            && !self.is_covered(stored.as_ref(), &plan)
        {
            wanted.push(stored);
        }
        for workload in wanted {
            let Some(workload) = workload else {
                plan.unknown
                    .insert("its pods, which only its own controller can make".to_owned());
                continue;
            };
            self.plan_written(&mut plan, &workload, &sidecars)?;
            strategy = workload.object;
        }
        if let Some(kind) = WorkloadKind::named(&name.kind) {
            if !strategy.is_null() {
                plan.no_restart = why_no_rolling_restart(kind, &strategy);
            }
            if snapshot.drained.is_empty() && plan.is_restarted() {
                let replicas = plan.batches.iter().map(|batch| batch.count.pods).sum();
                plan.rollout = RollingUpdate::of(kind, &strategy, replicas);
            }
        }
        plan.old.shrink_to_fit();
        plan.batches.shrink_to_fit();
        Ok(plan)
    }

    /// Whether a stored workload has nothing to add to what its pods have shown.
    fn is_covered(&self, stored: Option<&Workload>, plan: &WorkloadPlan) -> bool {
        let Some(workload) = stored else {
            return false;
        };
        // A CronJob stands for its Jobs, and a Job that has pods may have all that it still needs.
        let is_owned = OwnerReference::all_of(&workload.object)
            .iter()
            .any(|it| it.workload().is_some());
        (workload.kind == Some(WorkloadKind::Job) && (is_owned || !plan.old.is_empty()))
            || self.chain(self.sets.policies).leaves_out(&workload.pod)
    }
}
