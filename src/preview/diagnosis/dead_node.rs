//! A StatefulSet makes no pod while the old one exists, and on a dead node that one never finishes stopping.

use super::stuck::{Context, Stuck};
use crate::document::Json;
use crate::kube::controller::{self, number};
use crate::kube::meta::kind::WorkloadKind;
use crate::preview::scheduler::{Cause, Obstacle};
use crate::preview::snapshot::workloads::{WorkloadEntry, WorkloadName};

/// By the StatefulSet and the pods that have been read so far.
pub fn is_possible(name: &WorkloadName, entry: &WorkloadEntry) -> bool {
    let lacks_ready_pods = |set: Json| {
        !set.get("status").is_null()
            && number(set.at(&["status", "readyReplicas"])).unwrap_or(0)
                < controller::replicas(WorkloadKind::StatefulSet, &set)
    };
    *name.kind == *WorkloadKind::StatefulSet.name()
        && (entry.pods.iter().any(|it| it.is_terminating)
            || entry
                .stored
                .iter()
                .any(|(_, set)| lacks_ready_pods(set.unpack())))
}

pub fn diagnose(context: &Context) -> Vec<Stuck> {
    let mut found = Vec::new();
    for pod in
        context.entry.pods.iter().filter(|it| {
            it.is_terminating && *context.name.kind == *WorkloadKind::StatefulSet.name()
        })
    {
        if let Some(node) = pod.node.as_deref().filter(|it| {
            context
                .scheduler
                .snapshot
                .nodes
                .get(*it)
                .is_some_and(|it| it.is_unreachable)
        }) {
            let reason = format!(
                "{} cannot finish stopping, as its node {node} is unreachable, so no pod is made in its place",
                pod.name
            );
            found.push(Stuck {
                pod_names: vec![pod.name.to_string()],
                ..context.blank(1).because(Obstacle::new(Cause::Node, reason))
            });
        }
    }
    found
}
