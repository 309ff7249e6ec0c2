//! What to do about each cause, where nothing more particular is known.

use crate::kube::meta::kind::WorkloadKind;
use crate::preview::scheduler::{Cause, Obstacle};

/// For a pod of a workload of this kind.
pub fn for_obstacle(obstacle: &Obstacle, kind: &str) -> String {
    let for_kind = match (WorkloadKind::named(kind), obstacle.cause) {
        // It can run on one node alone, so another is no cure.
        (Some(WorkloadKind::DaemonSet), Cause::Room) => {
            "move a pod off that node, or give the DaemonSet a priority class that lets it preempt one"
        }
        (Some(WorkloadKind::DaemonSet), Cause::Size) => {
            "lower its requests, or keep the DaemonSet off such nodes"
        }
        (Some(WorkloadKind::DaemonSet), Cause::Port) => {
            "free the port on that node, or drop the hostPort"
        }
        (Some(WorkloadKind::Job), Cause::Controller) => {
            "let the Job finish first, or give it a podFailurePolicy that ignores DisruptionTarget"
        }
        (Some(WorkloadKind::StatefulSet), Cause::Controller) => "get its earlier pods ready first",
        _ => for_cause(obstacle.cause),
    };
    obstacle.cure.unwrap_or(for_kind).to_owned()
}

fn for_cause(cause: Cause) -> &'static str {
    match cause {
        Cause::Selector => {
            "add a node with those labels, or correct the pod's nodeSelector or node affinity"
        }
        Cause::Taint => "give the pod a toleration, or untaint or uncordon a node",
        Cause::Size => "lower its requests, or add a node that is large enough",
        Cause::Room => "add a node, lower its requests, or scale down other pods on its nodes",
        Cause::Port => "add a node, free the port, or drop the hostPort",
        Cause::Affinity => {
            "add a node, start or move the pods that the affinity is about, or make it a preference"
        }
        Cause::Spread => {
            "add a node with room in the emptiest domain, or set whenUnsatisfiable: ScheduleAnyway"
        }
        Cause::Volume => {
            "add a node that can reach its volume, keep a replica in another zone, or correct the claim"
        }
        Cause::Device => "add a node with such devices, free some, or correct the claim",
        Cause::Quota => "raise the quota, or make the pod meet it",
        Cause::Denied => "change the pod template, or whatever refuses it",
        Cause::Gate => "see why the controller that set the gate has not lifted it",
        Cause::Stale => "delete the pod, so that it is made again from the current template",
        Cause::Scheduler => "see that the scheduler runs, and that schedulerName is right",
        Cause::Starting => "correct what the kubelet names; kubectl describe pod has the rest",
        Cause::Node => "bring the node back, or delete the Node once its machine is off",
        Cause::Controller => {
            "run it under a controller that makes it again, or move it by hand first"
        }
        Cause::Unknown => "see kubectl describe, and the log of its scheduler or controller",
    }
}
