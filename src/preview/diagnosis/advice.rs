//! What to do about each cause, where nothing more particular is known.

use crate::preview::scheduler::Cause;

pub fn for_cause(cause: Cause) -> &'static str {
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
        Cause::Volume => "see to the claim, or add a node that can attach its volume",
        Cause::Quota => "raise the quota, or make the pod meet it",
        Cause::Denied => "change the pod template, or whatever refuses it",
        Cause::Gate => "see why the controller that set the gate has not lifted it",
        Cause::Stale => "delete the pod, so that it is made again from the current template",
        Cause::Scheduler => "see that the scheduler runs, and that schedulerName is right",
        Cause::Starting => "correct what the kubelet names; kubectl describe pod has the rest",
        Cause::Unknown => "see kubectl describe, and the log of its scheduler or controller",
    }
}
