//! Which of the new pods their namespaces' quotas admit. Workloads take their turns in name order.

use std::collections::HashMap;

use super::batch::Batch;
use super::workload_plan::WorkloadPlan;
use crate::preview::admission::quota::{Charges, QuotaUsage};
use crate::preview::advice;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::scheduler::{Cause, Obstacle};
use crate::preview::snapshot::Snapshot;

/// Returns the usage of each namespace that has a quota: as it is today, and with the new pods.
pub fn admit<'s>(
    workloads: &mut [WorkloadPlan<'s>],
    snapshot: &'s Snapshot,
) -> [HashMap<&'s str, QuotaUsage<'s>>; 2] {
    let [mut before, mut after] = [HashMap::new(), HashMap::new()];
    for workloads in workloads.chunk_by_mut(|a, b| a.name.namespace == b.name.namespace) {
        let Some(namespace) = workloads
            .first()
            .map(|it| &*it.name.namespace)
            .filter(|it| {
                snapshot
                    .limits
                    .get(*it)
                    .is_some_and(|it| !it.quotas.is_empty())
            })
        else {
            continue;
        };
        let old = workloads
            .iter()
            .flat_map(|it| &it.old)
            .map(|old| &old.siblings);
        let today = QuotaUsage::of(
            namespace,
            snapshot,
            old.map(|it| (&it.footprint.charges, it.pods.len())),
        );
        after.insert(
            namespace,
            admit_in_namespace(workloads, today.clone(), snapshot),
        );
        before.insert(namespace, today);
    }
    [before, after]
}

fn admit_in_namespace<'s>(
    workloads: &mut [WorkloadPlan<'s>],
    mut quota_usage: QuotaUsage<'s>,
    snapshot: &'s Snapshot,
) -> QuotaUsage<'s> {
    for workload in &mut *workloads {
        admit_objects(workload, &mut quota_usage, snapshot);
    }
    for workload in &*workloads {
        for old in &workload.old {
            quota_usage.refund(&old.siblings.footprint.charges, old.deleted);
        }
        if let Some(footprint) = workload
            .batches
            .iter()
            .find_map(|batch| batch.footprint.as_ref())
        {
            quota_usage.refund(&footprint.charges, workload.unlisted);
        }
    }
    // As it would be if every workload had all that it could get by going first.
    let mut after_all = quota_usage.clone();
    let at_first = quota_usage.clone();
    let most = |workload: &WorkloadPlan<'s>, change: &mut dyn FnMut(&Charges<'s>, usize)| {
        for batch in &workload.batches {
            if let Some(footprint) = &batch.footprint {
                change(
                    &footprint.charges,
                    batch.created.min(at_first.room_for(&footprint.charges)),
                );
            }
        }
    };
    for workload in &*workloads {
        most(workload, &mut |charges, pods| {
            after_all.charge(charges, pods)
        });
    }
    for workload in workloads {
        let mut after_others = after_all.clone();
        most(workload, &mut |charges, pods| {
            after_others.refund(charges, pods)
        });
        take_turn(workload, &mut quota_usage, after_others);
    }
    quota_usage
}

/// If a quota refuses the workload or its ReplicaSet, no pod is made and the old ones stay.
fn admit_objects<'s>(
    workload: &mut WorkloadPlan<'s>,
    quota_usage: &mut QuotaUsage<'s>,
    snapshot: &'s Snapshot,
) {
    for kind in workload.new_objects.clone() {
        let charges = Charges::of_object(kind, &workload.name.namespace, snapshot);
        let Some(why) = quota_usage.refusal(&charges) else {
            quota_usage.charge(&charges, 1);
            continue;
        };
        let finding = Finding {
            outcome: Outcome::Denied,
            details: vec![why],
            ..Finding::default()
        };
        let made = workload.batches.iter_mut().filter(|it| it.created > 0);
        let refused: Vec<_> = made
            .map(|batch| Batch {
                cause: Cause::Quota,
                ..batch.split_off(batch.created, finding.clone())
            })
            .collect();
        workload.batches.extend(refused);
        workload.rollout = None;
        for old in &mut workload.old {
            old.deleted = 0;
        }
        return;
    }
}

/// What is admitted now, but would not be after all the others, is at risk.
fn take_turn<'s>(
    workload: &mut WorkloadPlan<'s>,
    quota_usage: &mut QuotaUsage<'s>,
    mut after_others: QuotaUsage<'s>,
) {
    let mut refused = Vec::new();
    for batch in &mut workload.batches {
        let Some(footprint) = &batch.footprint else {
            continue;
        };
        let admitted = batch.created.min(quota_usage.room_for(&footprint.charges));
        let safe = admitted.min(after_others.room_for(&footprint.charges));
        quota_usage.charge(&footprint.charges, admitted);
        after_others.charge(&footprint.charges, admitted);
        if !batch.finding.outcome.is_failure() {
            batch.count.at_risk = admitted - safe;
            if safe < admitted {
                batch.reason = after_others
                    .refusal(&footprint.charges)
                    .map(|why| format!("if the other new pods are made first, {why}").into());
                batch.cause = Cause::Quota;
                batch.advice = Some(advice::for_obstacle(
                    &Obstacle::new(Cause::Quota, ""),
                    &workload.name.kind,
                ));
            }
        }
        if admitted < batch.created {
            let finding = Finding {
                outcome: Outcome::Denied,
                details: quota_usage
                    .refusal(&footprint.charges)
                    .into_iter()
                    .collect(),
                reason: None,
                launches: Vec::new(),
                ..(*batch.finding).clone()
            };
            refused.push(Batch {
                cause: Cause::Quota,
                ..batch.split_off(batch.created - admitted, finding)
            });
        }
    }
    workload.batches.extend(refused);
}
