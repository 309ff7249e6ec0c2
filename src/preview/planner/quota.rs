//! Which of the new pods their namespaces' quotas admit. Workloads take their turns in name order.

use std::collections::HashMap;

use super::workload_plan::WorkloadPlan;
use crate::preview::admission::quota::QuotaUsage;
use crate::preview::diff::{Finding, Outcome};
use crate::preview::snapshot::Snapshot;

/// Returns each namespace's quota usage as it is today.
pub fn admit<'s>(
    workloads: &mut [WorkloadPlan<'s>],
    snapshot: &'s Snapshot,
) -> HashMap<&'s str, QuotaUsage<'s>> {
    let mut quota_usages = HashMap::new();
    for workloads in workloads.chunk_by_mut(|a, b| a.name.namespace == b.name.namespace) {
        let Some(namespace) = workloads.first().map(|it| &*it.name.namespace) else {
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
        admit_in_namespace(workloads, today.clone());
        quota_usages.insert(namespace, today);
    }
    quota_usages
}

fn admit_in_namespace<'s>(workloads: &mut [WorkloadPlan<'s>], mut quota_usage: QuotaUsage<'s>) {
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
    for workload in &mut *workloads {
        for batch in &mut workload.batches {
            if let Some(footprint) = &batch.footprint {
                batch.contenders = batch.created.min(quota_usage.room_for(&footprint.charges));
                after_all.charge(&footprint.charges, batch.contenders);
            }
        }
    }
    for workload in workloads {
        let mut after_others = after_all.clone();
        for batch in &workload.batches {
            if let Some(footprint) = &batch.footprint {
                after_others.refund(&footprint.charges, batch.contenders);
            }
        }
        take_turn(workload, &mut quota_usage, after_others);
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
            refused.push(batch.split_off(batch.created - admitted, finding));
        }
    }
    workload.batches.extend(refused);
}
