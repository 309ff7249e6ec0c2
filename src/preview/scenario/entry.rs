//! Sorts what was read under one name into what is judged, and what only takes room.

use super::context::Planner;
use super::workload_plan::{OldPods, WorkloadPlan};
use crate::document::Json;
use crate::kube::controller;
use crate::kube::meta::kind::{Kind, WorkloadKind};
use crate::kube::meta::metadata::OwnerReference;
use crate::preview::PreviewError;
use crate::preview::admission::quota::Charges;
use crate::preview::residents::Siblings;
use crate::preview::snapshot::stored_pod::Role;
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName, pods_in_status};
use crate::preview::workload::replicas::missing_pods;
use crate::preview::workload::spec::{is_recreated, why_no_rolling_restart};
use crate::preview::workload::{RollingUpdate, Sidecars, Workload, revision};

impl<'s> Planner<'s> {
    pub fn plan_workload(
        &self,
        name: &'s WorkloadName,
        entry: &'s WorkloadEntry,
    ) -> Result<WorkloadPlan<'s>, PreviewError> {
        let snapshot = self.scheduler.snapshot;
        let mut plan = WorkloadPlan::new(name);
        let mut stored = None;
        let replicas = self.replicas.get(name).copied();
        let mut sidecars = Sidecars::default();
        if entry.has_input() || replicas.is_some() {
            stored = Workload::stored_in(name, entry, snapshot);
            sidecars = self.sidecars(name, entry, stored.as_ref())?;
        }
        if snapshot
            .limits
            .get(&*name.namespace)
            .is_some_and(|it| !it.budgets.is_empty())
        {
            plan.replicas = replicas_for_budgets(name, entry);
        }
        let scaled = |kind: Kind, mut object: Json<'static>| {
            if let Some(replicas) = replicas {
                let field = if kind == Kind::Workload(WorkloadKind::Job) {
                    "parallelism"
                } else {
                    "replicas"
                };
                revision::set_replicas(&mut object, field, replicas);
            }
            Workload::of(kind, object, snapshot)
        };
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
            wanted.push(scaled(
                *kind,
                revision::as_applied(*kind, packed.unpack(), name, entry, snapshot),
            ));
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
        if let (Some(replicas), Some(workload), false) = (replicas, &stored, is_superseded) {
            plan.delete_pods_beyond(replicas);
            wanted.push(
                workload
                    .kind
                    .and_then(|kind| scaled(Kind::Workload(kind), workload.object.clone()))
                    .map(|it| Workload {
                        is_stored: true,
                        ..it
                    }),
            );
        } else if !is_superseded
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
            if plan.is_restarted() {
                let replicas = plan.batches.iter().map(|batch| batch.count.pods).sum();
                plan.rollout = RollingUpdate::of(kind, &strategy, replicas);
                plan.is_interrupted = is_recreated(&strategy)
                    || plan.rollout.is_some_and(|it| {
                        it.unavailable >= replicas && kind != WorkloadKind::DaemonSet
                    });
            }
            if is_superseded && entry.stored.is_none() && entry.pods.is_empty() {
                plan.new_objects
                    .extend([Some(kind), kind.child()].into_iter().flatten());
            } else if plan.is_restarted() && kind == WorkloadKind::Deployment {
                plan.new_objects.push(WorkloadKind::ReplicaSet);
            }
            if kind == WorkloadKind::StatefulSet && plan.no_restart.is_none() {
                hold_ordered_update(&mut plan, &strategy);
            }
        }
        if plan.batches.is_empty() {
            plan.missing = self.missing(name, entry)?;
        }
        plan.old.shrink_to_fit();
        plan.batches.shrink_to_fit();
        Ok(plan)
    }

    /// Only under a quota, and only if nothing else refuses them.
    fn missing(
        &self,
        name: &WorkloadName,
        entry: &WorkloadEntry,
    ) -> Result<Option<Box<(Charges<'s>, usize)>>, PreviewError> {
        let snapshot = self.scheduler.snapshot;
        let limits = snapshot.limits.get(&*name.namespace);
        if limits.is_none_or(|it| it.quotas.is_empty()) {
            return Ok(None);
        }
        let Some(workload) = Workload::stored_in(name, entry, snapshot) else {
            return Ok(None);
        };
        let pods = workload
            .kind
            .map_or(0, |kind| missing_pods(kind, &workload.object, entry));
        if pods == 0 {
            return Ok(None);
        }
        let admitted = self
            .chain(self.sets.policies)
            .admit(&workload, workload.pod.clone())?;
        let charges = Charges::of(&admitted.released(None), snapshot);
        Ok(admitted.denial.is_none().then(|| Box::new((charges, pods))))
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

/// The disruption controller asks each pod's controller for its scale. It finds none for a Job, a DaemonSet or a bare pod.
fn replicas_for_budgets(name: &WorkloadName, entry: &WorkloadEntry) -> usize {
    match (WorkloadKind::named(&name.kind), &entry.stored) {
        (Some(WorkloadKind::Job | WorkloadKind::DaemonSet), _) => 0,
        (Some(kind), Some((_, object))) => controller::replicas(kind, &object.unpack()),
        _ if *name.kind == *Kind::Pod.name() => 0,
        _ => entry.pods.iter().filter(|it| !it.is_terminating).count(),
    }
}

/// Under OrderedReady, the controller replaces no pod while one is not ready, and that includes the pod itself.
fn hold_ordered_update(plan: &mut WorkloadPlan, set: &Json) {
    let is_ordered = set.at(&["spec", "podManagementPolicy"]).as_str() != Some("Parallel");
    let replicas = controller::replicas(WorkloadKind::StatefulSet, set);
    let is_due = plan
        .old
        .iter()
        .any(|it| it.are_outdated && it.ordinal < Some(replicas))
        && plan
            .batches
            .iter()
            .all(|it| !it.finding.outcome.is_failure());
    if let Some(ordinal) = plan
        .first_unready_ordinal()
        .filter(|it| is_ordered && is_due && *it < replicas)
    {
        let pod = format!("{}-{ordinal}", plan.name.name);
        plan.stalls = Some(format!(
            "its update would not begin, as its controller waits for {pod} to be ready; delete that pod once the change is applied"
        ));
        for batch in &mut plan.batches {
            batch.replaces_running |= batch.created > 0;
        }
    }
}
