//! How many pods a controller is still trying to make.

use crate::document::Json;
use crate::kube::controller;
use crate::kube::meta::kind::WorkloadKind;
use crate::kube::pod::accessors::condition;
use crate::preview::snapshot::workloads::{WorkloadEntry, pods_in_status};

/// By the workload's status, or by its pods where those are more. A refusal during a rollout counts as one.
pub fn missing_pods(kind: WorkloadKind, object: &Json, entry: &WorkloadEntry) -> usize {
    let count = |field| {
        object
            .at(&["status", field])
            .as_i64()
            .and_then(|it| usize::try_from(it).ok())
    };
    let wanted = match kind {
        WorkloadKind::CronJob => 0,
        WorkloadKind::Job if object.at(&["spec", "suspend"]).is_true() => 0,
        WorkloadKind::Job => {
            let completions = object
                .at(&["spec", "completions"])
                .as_i64()
                .and_then(|it| usize::try_from(it).ok());
            let left = match (completions, count("succeeded").unwrap_or(0)) {
                (Some(completions), succeeded) => completions.saturating_sub(succeeded),
                (None, 0) => usize::MAX,
                // Such a Job makes no more pods once one has succeeded.
                (None, _) => 0,
            };
            controller::replicas(kind, object).min(left)
        }
        WorkloadKind::DaemonSet => count("desiredNumberScheduled").unwrap_or(0),
        WorkloadKind::Deployment
        | WorkloadKind::ReplicaSet
        | WorkloadKind::StatefulSet
        | WorkloadKind::Rollout
        | WorkloadKind::ReplicationController => controller::replicas(kind, object),
    };
    let present = pods_in_status(object).unwrap_or(0).max(entry.pods.len());
    wanted
        .saturating_sub(present)
        .max(usize::from(replica_failure(object).is_some()))
}

pub fn replica_failure<'o>(object: &'o Json<'o>) -> Option<&'o str> {
    let failure = condition(object.get("status"), "ReplicaFailure");
    (failure.text("status") == "True").then(|| failure.text("message"))
}
